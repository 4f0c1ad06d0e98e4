// The flame graph, with its root at the top. In a comparison a box is as wide as both profiles' values together.
"use strict";

const LEAST_BOX_PX = 1;
/** A change by this share of the larger value has the full colour. */
const FULL_CHANGE = 0.6;

class FlameView {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.hasOrigins = model.methods.some(({ origin }) => origin !== "none");
    this.isFolded = false;
    /** @type {CallTree | null} */
    this.tree = null;
    /** @type {boolean[] | null} */
    this.hits = null;
    this.zoomed = this.chosen = new Call(null, NO_METHOD);
    /**
     * The calls that are wide enough to draw, by depth.
     * @type {Call[][]}
     */
    this.rows = [];
    /** @type {Surface} */
    this.surface = new Surface(byId("flame-graph"), {
      draw: () => this.draw(),
      resize: () => this.zoom(this.zoomed),
      describe: (x, y) => this.describe(this.callAt(x, y)),
    });

    this.surface.canvas.addEventListener("click", (event) => {
      const call = this.callAt(event.offsetX, event.offsetY);
      if (call) this.zoom((this.chosen = call));
    });
    this.surface.scroller.addEventListener("keydown", (event) => this.onKey(event));
    byId("unzoom").onclick = () => this.unzoom();
    showLegend("flame-legend", this.legend());
  }

  /** @returns {[string, string][]} */
  legend() {
    if (this.model.isDiff)
      return [
        ["slower", "more after"],
        ["same", "the same"],
        ["faster", "less after"],
      ];
    if (!this.hasOrigins) return [];
    const present = new Set(this.model.methods.map(({ origin }) => origin));
    return ORIGINS.filter((origin) => present.has(origin)).map((origin) => [
      origin,
      origin === "none" ? "other" : origin,
    ]);
  }

  /** @param {Slice} slice @param {boolean[] | null} hits @param {{inverted: boolean, folded: boolean}} shape */
  show(slice, hits, { inverted, folded }) {
    const old = this.tree;
    const tree = new CallTree(slice, inverted, folded ? foldingLibraries(this.model, hits) : undefined);
    const carryOver = (/** @type {Call} */ call) => (old?.inverted === inverted ? tree.find(call) : tree.root);
    const zoomed = carryOver(this.zoomed);

    this.tree = tree;
    this.hits = hits;
    this.isFolded = folded;
    this.chosen = carryOver(this.chosen);
    this.zoom(zoomed.depth === this.zoomed.depth ? zoomed : tree.root);
  }

  /** @param {Call} zoomed */
  zoom(zoomed) {
    const { tree } = this;
    if (!tree) return;
    const least = (zoomed.total * LEAST_BOX_PX) / (this.surface.scroller.clientWidth || 1);
    const below = (/** @type {Call[]} */ row) =>
      row.flatMap((call) => tree.childrenOf(call).filter(({ total }) => total >= least));

    this.zoomed = zoomed;
    this.rows = pathTo(zoomed).map((call) => [call]);
    for (let row = below([zoomed]); row.length; row = below(row)) this.rows.push(row);
    this.surface.setHeight((this.rows.length + 1) * ROW_PX);
    control("unzoom").disabled = zoomed === tree.root;
    if (!this.rows[this.chosen.depth]?.includes(this.chosen)) this.chosen = zoomed;
    this.draw();
  }

  unzoom() {
    if (this.tree) this.zoom(this.tree.root);
  }

  /** @param {Call | null | undefined} call */
  choose(call) {
    if (!call) return;
    this.chosen = call;
    this.surface.reveal(call.depth * ROW_PX);
    this.draw();
  }

  /** Goes to the next smaller box that matches the search. */
  chooseNextMatch() {
    const matches = this.rows
      .flat()
      .filter(({ method }) => this.hits?.[method])
      .sort((a, b) => b.total - a.total);
    this.choose(matches[(matches.indexOf(this.chosen) + 1) % matches.length]);
  }

  /** @param {KeyboardEvent} event */
  onKey(event) {
    const { chosen } = this;
    const row = this.rows[chosen.depth];

    actOnKey(event, {
      ArrowUp: () => this.choose(chosen.parent),
      ArrowDown: () => this.choose(this.rows[chosen.depth + 1]?.find(({ parent }) => parent === chosen)),
      ArrowLeft: () => this.choose(row[row.indexOf(chosen) - 1]),
      ArrowRight: () => this.choose(row[row.indexOf(chosen) + 1]),
      Home: () => this.choose(this.rows[0][0]),
      Enter: () => this.zoom(chosen),
      Escape: () => this.unzoom(),
    });
  }

  /** @param {Call} call */
  boxOf(call) {
    const { width, scroller } = this.surface;
    const y = call.depth * ROW_PX - scroller.scrollTop;
    const scale = width / this.zoomed.total;

    if (call.depth <= this.zoomed.depth) return { x: 0, y, width };
    return { x: (call.offset - this.zoomed.offset) * scale, y, width: call.total * scale };
  }

  /** @param {number} x @param {number} y */
  callAt(x, y) {
    return this.rows[Math.floor((y + this.surface.scroller.scrollTop) / ROW_PX)]?.find((call) => {
      const box = this.boxOf(call);
      return x >= box.x && x < box.x + box.width;
    });
  }

  draw() {
    const { surface } = this;
    const first = Math.floor(surface.scroller.scrollTop / ROW_PX);

    surface.clear();
    for (const row of this.rows.slice(first, first + surface.height / ROW_PX + 2))
      row.forEach((call) => this.drawCall(call));
    if (this.chosen.parent) {
      const { x, y, width } = this.boxOf(this.chosen);
      surface.outline("text", x + 1, y, width - 2);
    }
    byId("flame-details").replaceChildren(...this.describe(this.chosen));
  }

  /** @param {Call} call */
  drawCall(call) {
    const { surface } = this;
    const { x, y, width } = this.boxOf(call);
    const isHit = this.hits?.[call.method];
    const isFaint = call.depth < this.zoomed.depth || (this.hits !== null && !isHit);
    const fill = (/** @type {string} */ colour, /** @type {number} */ opacity) =>
      surface.fill(colour, x, y, width > 3 ? width - 1 : width, ROW_PX - 1, opacity * (isFaint ? 0.45 : 1));

    if (this.model.isDiff) {
      const after = call.total - call.before;
      const change = (after - call.before) / (Math.max(after, call.before) || 1);
      fill("same", 1);
      fill(change > 0 ? "slower" : "faster", Math.min(Math.abs(change) / FULL_CHANGE, 1));
    } else {
      fill(isHit ? "match" : this.colourOf(call), 1);
    }
    const text = `${this.nameOf(call)}  ${this.model.methods[call.method]?.uniquePlace ?? ""}`.trimEnd();
    surface.write(isFaint ? "quiet" : "text", text, x + 4, y, width - 8);
  }

  /**
   * A folded file has no paths, so there the colours only tell neighbours apart.
   * @param {Call} call
   */
  colourOf({ parent, method }) {
    if (!parent) return "none";
    return this.hasOrigins ? this.model.methods[method].origin : ORIGINS[method % (ORIGINS.length - 1)];
  }

  /** @param {Call} call */
  nameOf(call) {
    if (call.parent) return this.model.methods[call.method].name;
    return call.total ? "all" : "No samples match";
  }

  /** @param {Call | undefined} call */
  describe(call) {
    if (!call || !this.tree) return [];
    const { unit, total, negatives } = this.tree.slice;
    const figures = element("div", {});
    const place = call.parent ? placeText(this.model.methods[call.method]) : "";

    if (this.model.isDiff) {
      const after = call.total - call.before;
      figures.append(
        `${amountText(call.before, unit)} before, ${amountText(after, unit)} after: `,
        changeElement(call.before, after, unit),
      );
    } else {
      const self = call.total - sum(this.tree.childrenOf(call).map((child) => child.total));
      figures.append(`${amountText(call.total, unit)}, ${shareText(call.total, total)} of all`);
      if (call.parent && !this.tree.inverted) figures.append(`; self ${amountText(self, unit)}`);
    }
    if (this.isFolded && !call.parent) figures.append("; library calls are folded");
    if (negatives && !call.parent) figures.append(`; without ${negatives} negative samples`);
    return [
      element("div", {}, element("b", {}, this.nameOf(call)), " ", element("span", { className: "quiet" }, place)),
      figures,
    ];
  }
}
