// Thread lanes, coloured by state.
"use strict";

const AXIS_PX = 22;
const LEAST_RANGE_NS = 1e4;
const LEAST_DRAG_PX = 5;
/** A click this near a wait means the wait, which may be too thin to hit. */
const REACH_PX = 2;

class TimelineView {
  /** @param {Model} model @param {TimelineData} data */
  constructor(model, data) {
    this.model = model;
    this.data = data;
    this.whole = data.lanes.reduce((most, { end }) => Math.max(most, end[end.length - 1]), LEAST_RANGE_NS);
    this.range = { from: 0, to: this.whole };
    this.stateOfSet = model.labelSets.map((labels) => STATES.indexOf(stateColour(labels.get("state"))));
    this.manyProcesses = data.lanes.some((lane) => !sameProcess(lane, data.lanes[0]));
    /**
     * By label set.
     * @type {boolean[]}
     */
    this.passes = [];
    /** @type {LaneData[]} */
    this.lanes = [];
    /** @type {Segment | null} */
    this.chosen = null;
    /** @type {{from: number, to: number} | null} */
    this.drag = null;
    this.panel = new SegmentPanel(model, data, (wait) => this.focusOn(wait));
    /** @type {Surface} */
    this.surface = new Surface(byId("lanes"), {
      draw: () => this.draw(),
      resize: () => this.draw(),
      describe: (x, y) => this.panel.headline(this.drag ? null : this.segmentAt(x, y)),
    });

    const { compare } = new Intl.Collator("en", { numeric: true });
    data.lanes.sort((a, b) => a.pid - b.pid || a.instance - b.instance || compare(a.name, b.name) || a.id - b.id);
    showLegend(
      "timeline-legend",
      STATES.map((state) => [state, state]),
    );
    this.listen();
  }

  listen() {
    const { canvas, scroller } = this.surface;

    byId("zoom-in").onclick = () => this.zoomBy(0.5);
    byId("zoom-out").onclick = () => this.zoomBy(2);
    byId("zoom-all").onclick = () => this.setRange(0, this.whole);
    scroller.addEventListener("keydown", (event) =>
      actOnKey(event, {
        ArrowLeft: () => this.step(-1, () => true),
        ArrowRight: () => this.step(1, () => true),
        ArrowUp: () => this.changeLane(-1),
        ArrowDown: () => this.changeLane(1),
        w: () => this.step(1, (segment) => this.panel.isWait(segment)),
        "+": () => this.zoomBy(0.5),
        "=": () => this.zoomBy(0.5),
        "-": () => this.zoomBy(2),
        Escape: () => this.setRange(0, this.whole),
      }),
    );
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      canvas.setPointerCapture(event.pointerId);
      this.drag = { from: event.offsetX, to: event.offsetX };
    });
    canvas.addEventListener("pointermove", (event) => {
      if (!this.drag) return;
      this.drag.to = event.offsetX;
      this.draw();
    });
    canvas.addEventListener("pointerup", (event) => this.endDrag(event));
    canvas.addEventListener("pointercancel", () => (this.drag = null));
  }

  /** @param {WheelEvent} event */
  onWheel(event) {
    const { from, to } = this.range;
    const shift = this.timeAt(event.deltaX) - this.timeAt(0);

    if (event.ctrlKey) this.zoomBy(2 ** clamp(event.deltaY / 100, -1, 1), this.timeAt(event.offsetX));
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.setRange(from + shift, to + shift);
    else return;
    event.preventDefault();
  }

  /** @param {PointerEvent} event */
  endDrag(event) {
    if (!this.drag) return;
    const [left, right] = [this.drag.from, event.offsetX].sort((a, b) => a - b);

    this.drag = null;
    if (right - left >= LEAST_DRAG_PX) this.setRange(this.timeAt(left), this.timeAt(right));
    else this.choose(this.segmentAt(event.offsetX, event.offsetY));
  }

  /** @param {Filters} filters */
  show(filters) {
    this.passes = this.model.labelSets.map((labels) => passesFilters(labels, filters));
    this.lanes = this.data.lanes.filter(({ sample }) =>
      sample.some((id) => this.passes[this.model.samples.labels[id]]),
    );
    this.surface.setHeight(AXIS_PX + (this.lanes.length + 1) * ROW_PX);
    this.panel.showLongestWaits(this.lanes, this.passes);
    this.choose(this.chosen && this.lanes.includes(this.chosen.lane) ? this.chosen : null);
  }

  get namesPx() {
    return Math.round(Math.min(240, this.surface.width / 4));
  }

  /** @param {number} x */
  timeAt(x) {
    return (
      this.range.from + ((x - this.namesPx) / (this.surface.width - this.namesPx)) * (this.range.to - this.range.from)
    );
  }

  /**
   * Kept within the lanes.
   * @param {number} time
   */
  xOf(time) {
    return (
      this.namesPx +
      clamp((time - this.range.from) / (this.range.to - this.range.from), 0, 1) * (this.surface.width - this.namesPx)
    );
  }

  /** @param {number} row */
  yOf(row) {
    return AXIS_PX + row * ROW_PX - this.surface.scroller.scrollTop;
  }

  /** @param {number} x @param {number} y */
  segmentAt(x, y) {
    const lane = this.lanes[Math.floor((y - this.yOf(0)) / ROW_PX)];
    if (!lane || x < this.namesPx || y < AXIS_PX) return null;
    const near = segmentsIn(lane, this.timeAt(x - REACH_PX), this.timeAt(x + REACH_PX));
    const waits = near.filter((segment) => this.panel.isWait(segment));

    return (waits.length ? waits : near).sort((a, b) => lane.length[b.index] - lane.length[a.index])[0] ?? null;
  }

  /** @param {number} from @param {number} to */
  setRange(from, to) {
    const length = clamp(to - from, LEAST_RANGE_NS, this.whole);
    const start = clamp(from, 0, this.whole - length);

    this.range = { from: start, to: start + length };
    this.draw();
  }

  /** @param {number} factor @param {number} fixed the time that stays in its place */
  zoomBy(factor, fixed = this.chosen ? middleOf(this.chosen) : (this.range.from + this.range.to) / 2) {
    this.setRange(fixed - (fixed - this.range.from) * factor, fixed + (this.range.to - fixed) * factor);
  }

  /** @param {Segment | null} segment */
  choose(segment) {
    this.chosen = segment;
    this.panel.show(segment);
    if (!segment) return this.draw();
    const { from, to } = this.range;
    const { lane, index } = segment;
    const isInSight = lane.end[index] >= from && startOf(segment) <= to;
    const shift = isInSight ? 0 : middleOf(segment) - (from + to) / 2;

    this.surface.reveal(AXIS_PX + this.lanes.indexOf(lane) * ROW_PX, AXIS_PX);
    this.setRange(from + shift, to + shift);
  }

  /** @param {Segment} segment */
  focusOn(segment) {
    const margin = 2.5 * segment.lane.length[segment.index];

    this.setRange(middleOf(segment) - margin, middleOf(segment) + margin);
    this.choose(segment);
  }

  /** @param {number} direction @param {(segment: Segment) => boolean} isWanted */
  step(direction, isWanted) {
    const { lane, index: start } = this.chosen ?? { lane: this.lanes[0], index: -1 };

    for (let index = start + direction; lane && index >= 0 && index < lane.end.length; index += direction)
      if (isWanted({ lane, index })) return this.choose({ lane, index });
  }

  /** @param {number} direction */
  changeLane(direction) {
    const lane = this.lanes[this.chosen ? this.lanes.indexOf(this.chosen.lane) + direction : 0];
    const time = this.chosen ? clamp(middleOf(this.chosen), this.range.from, this.range.to) : this.range.from;

    if (lane) this.choose({ lane, index: Math.min(firstEndingAfter(lane, time), lane.end.length - 1) });
  }

  draw() {
    const { surface, range } = this;
    const first = Math.floor(surface.scroller.scrollTop / ROW_PX);

    surface.clear();
    this.lanes.slice(first, first + surface.height / ROW_PX + 1).forEach((lane, i) => this.drawLane(lane, first + i));
    if (this.chosen) this.drawChoice(this.chosen);
    if (this.drag) surface.fill("accent", this.drag.from, 0, this.drag.to - this.drag.from, surface.height, 0.2);
    this.drawAxis();
    byId("timeline-range").textContent = `${amountText(range.to - range.from, "nanoseconds")} shown`;
    control("zoom-out").disabled = control("zoom-all").disabled = range.to - range.from >= this.whole;
  }

  /**
   * Where several segments fall in one pixel, their states share its height.
   * @param {LaneData} lane @param {number} row
   */
  drawLane(lane, row) {
    const { surface } = this;
    const y = this.yOf(row),
      height = ROW_PX - 2;
    const covered = new Float32Array((surface.width + 1) * STATES.length);

    for (const segment of segmentsIn(lane, this.range.from, this.range.to)) {
      const labels = this.model.samples.labels[lane.sample[segment.index]];

      if (!this.passes[labels]) continue;
      eachPart(segment, (from, to) => {
        const left = this.xOf(from),
          right = this.xOf(to);
        for (let x = Math.floor(left); x < right; x++)
          covered[x * STATES.length + this.stateOfSet[labels]] += Math.min(right, x + 1) - Math.max(left, x);
      });
    }
    for (let x = this.namesPx; x < surface.width; x++) {
      let bottom = y + height;

      STATES.forEach((colour, state) => {
        const tall = height * covered[x * STATES.length + state];
        if (tall) surface.fill(colour, x, (bottom -= tall), 1, tall);
      });
    }
    const startsProcess = this.manyProcesses && !sameProcess(lane, this.lanes[row - 1]);
    const indent = this.manyProcesses ? 60 : 0;
    if (startsProcess) {
      surface.fill("quiet", 0, y - 1.5, surface.width, 1);
      surface.write("quiet", String(lane.pid), 0, y, indent);
    }
    surface.write("text", lane.name, indent, y, this.namesPx - indent - 6);
  }

  /**
   * Marks the segment, and its holders' lanes for the same time.
   * @param {Segment} segment
   */
  drawChoice(segment) {
    const { lane, index } = segment;
    const left = this.xOf(startOf(segment)),
      width = this.xOf(lane.end[index]) - left;
    const holders = this.panel.holdersOf(segment).map(({ id }) => id);

    this.lanes.forEach((other, row) => {
      if (!sameProcess(other, lane) || !holders.includes(other.id)) return;
      this.surface.fill("accent", 0, this.yOf(row) - 1, this.namesPx - 3, ROW_PX - 1, 0.25);
      this.surface.outline("accent", left, this.yOf(row) - 0.5, width);
    });
    const y = this.yOf(this.lanes.indexOf(lane));
    this.surface.fill("text", 0, y - 1, this.namesPx - 3, ROW_PX - 1, 0.15);
    this.surface.outline("text", left, y - 0.5, width);
  }

  drawAxis() {
    const { surface } = this;
    const least = this.timeAt(90) - this.timeAt(0);
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
    const decimals = clamp(-Math.floor(Math.log10(step / 1e9)), 0, 9);

    surface.fill("page", 0, 0, surface.width, AXIS_PX - 2);
    for (let time = Math.ceil(this.range.from / step) * step; step > 0 && time < this.range.to; time += step) {
      surface.fill("quiet", Math.round(this.xOf(time)), 4, 1, AXIS_PX - 6);
      surface.write("quiet", `${(time / 1e9).toFixed(decimals)} s`, this.xOf(time) + 4, 0, 90);
    }
  }
}

/** @param {LaneData} a @param {LaneData | undefined} b */
function sameProcess(a, b) {
  return a.pid === b?.pid && a.instance === b.instance;
}
