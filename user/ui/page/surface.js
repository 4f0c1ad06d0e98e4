// A canvas as large as the visible part of a scrolling element, for content of any height.
"use strict";

const ROW_PX = 18;
const FONT = "12px system-ui, sans-serif";
const LEAST_CHARACTER_PX = 3;

class Surface {
  /**
   * @param {HTMLElement} scroller
   * @param {{draw: () => void, resize: () => void, describe: (x: number, y: number) => Node[]}} view
   *   `describe` gives the tooltip for a point of the canvas
   */
  constructor(scroller, view) {
    this.scroller = scroller;
    this.canvas = element("canvas", {});
    this.content = element("div", {}, this.canvas);
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    /** @type {Map<string, string>} */
    this.colours = new Map();
    this.width = this.height = 0;

    scroller.append(this.content);
    scroller.addEventListener("scroll", view.draw);
    new ResizeObserver(() => {
      const changed = scroller.clientWidth !== this.width || scroller.clientHeight !== this.height;
      if (changed && scroller.clientWidth) view.resize();
    }).observe(scroller);
    this.canvas.addEventListener("mousemove", (event) =>
      showTooltip(view.describe(event.offsetX, event.offsetY), event),
    );
    this.canvas.addEventListener("mouseleave", hideTooltip);
  }

  /** @param {number} height of the content */
  setHeight(height) {
    this.content.style.height = `${height}px`;
  }

  /** Empties the canvas, at the size and in the theme of the moment. */
  clear() {
    this.width = this.scroller.clientWidth;
    this.height = this.scroller.clientHeight;
    this.canvas.width = this.width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    this.canvas.style.width = `${this.width}px`;
    this.canvas.style.height = `${this.height}px`;
    this.context.scale(devicePixelRatio, devicePixelRatio);
    this.context.font = FONT;
    this.context.textBaseline = "middle";
    this.colours.clear();
    hideTooltip();
  }

  /** @param {string} name a variable of style.css */
  colour(name) {
    return fetchOrAdd(this.colours, name, () => getComputedStyle(this.scroller).getPropertyValue(`--${name}`));
  }

  /** @param {string} colour @param {number} x @param {number} y @param {number} width @param {number} height */
  fill(colour, x, y, width, height, opacity = 1) {
    this.context.fillStyle = this.colour(colour);
    this.context.globalAlpha = opacity;
    this.context.fillRect(x, y, width, height);
    this.context.globalAlpha = 1;
  }

  /**
   * Around part of a row.
   * @param {string} colour @param {number} x @param {number} y @param {number} width
   */
  outline(colour, x, y, width) {
    this.context.strokeStyle = this.colour(colour);
    this.context.lineWidth = 2;
    this.context.strokeRect(x, y, Math.max(width, 2), ROW_PX - 1);
  }

  /**
   * Writes in a row. Text that is too long loses its start, since a method's name is at the end.
   * @param {string} colour @param {string} text @param {number} x @param {number} y @param {number} width
   */
  write(colour, text, x, y, width) {
    let kept = Math.min(text.length, Math.floor(width / LEAST_CHARACTER_PX));

    while (kept >= Math.min(text.length, 3) && kept > 0) {
      const shown = kept < text.length ? `\u2026${text.slice(-kept)}` : text;
      const needed = this.context.measureText(shown).width;

      if (needed <= width) {
        this.context.fillStyle = this.colour(colour);
        this.context.fillText(shown, x, y + ROW_PX / 2);
        return;
      }
      kept = Math.min(kept - 1, Math.floor((kept * width) / needed));
    }
  }

  /**
   * Scrolls no further than it takes to show a row.
   * @param {number} y @param {number} covered pixels at the top
   */
  reveal(y, covered = 0) {
    this.scroller.scrollTop = clamp(
      this.scroller.scrollTop,
      y + 2 * ROW_PX - this.scroller.clientHeight,
      y - covered - ROW_PX,
    );
  }
}

/** @param {Node[]} content @param {MouseEvent} event */
function showTooltip(content, event) {
  const tooltip = byId("tooltip");

  tooltip.replaceChildren(...content);
  tooltip.hidden = !content.length;
  const below = event.clientY + 18;
  tooltip.style.left = "0";
  tooltip.style.left = `${clamp(event.clientX + 12, 0, innerWidth - tooltip.offsetWidth - 8)}px`;
  const fitsBelow = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.top = `${fitsBelow ? below : event.clientY - tooltip.offsetHeight - 8}px`;
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}
