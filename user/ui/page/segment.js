// The panel beside the timeline: what the chosen segment was, who it waited for, and the longest waits.
"use strict";

const LONGEST_WAITS = 10;
const LEAST_HOLDER_SHARE = 0.02;

class SegmentPanel {
  /** @param {Model} model @param {TimelineData} data @param {(wait: Segment) => void} goTo */
  constructor(model, data, goTo) {
    this.model = model;
    this.data = data;
    this.goTo = goTo;
  }

  /** @param {Segment} segment */
  stateOf({ lane, index }) {
    return this.model.label(lane.sample[index], "state");
  }

  /** @param {Segment} segment */
  isWait(segment) {
    return ["gvl_wait", "lock"].includes(this.stateOf(segment));
  }

  /**
   * The threads that held what a wait was for, the most blamed first, each in its most blamed method and state.
   * @param {Segment} segment
   */
  holdersOf({ lane, index }) {
    const [, first, count] = lane.blamed.find(([wait]) => wait === index) ?? [index, 0, 0];
    const { chargeSample, chargeHolder, chargeNs } = this.data;
    const charges = Array.from({ length: count }, (_, i) => first + i);
    const weigh = (/** @type {number[]} */ group) => sum(group.map((charge) => chargeNs[charge]));
    const total = weigh(charges);
    /** @param {number[]} group @param {(charge: number) => unknown} keyOf */
    const ranked = (group, keyOf) => groupBy(group, keyOf).sort((a, b) => weigh(b) - weigh(a));

    return ranked(charges, (charge) => chargeHolder[charge] || this.model.label(chargeSample[charge], "thread_name"))
      .filter((own, rank) => !rank || weigh(own) >= LEAST_HOLDER_SHARE * total)
      .map((own) => {
        const [inMethod] = ranked(own, (charge) => mainFrame(this.model.framesOf(chargeSample[charge])).name);
        const [[inState]] = ranked(own, (charge) => this.model.label(chargeSample[charge], "state"));
        const [[heaviest]] = ranked(inMethod, (charge) => this.model.samples.stack[chargeSample[charge]]);
        const sample = chargeSample[heaviest];
        const state = this.model.label(chargeSample[inState], "state");

        return {
          id: chargeHolder[heaviest],
          thread: this.model.label(sample, "thread_name"),
          share: shareText(weigh(own), total) + (state && `, mostly ${state}`),
          sample,
        };
      });
  }

  /** @param {Segment} segment @returns {(Node | string)[]} */
  title(segment) {
    const state = this.stateOf(segment);

    return [
      swatch(stateColour(state)),
      `${state} ${amountText(ownLength(segment), "nanoseconds")}, ${segment.lane.name}`,
    ];
  }

  /**
   * For a tooltip.
   * @param {Segment | null} segment
   */
  headline(segment) {
    if (!segment) return [];
    const [holder] = this.holdersOf(segment);
    const nameAt = (/** @type {number} */ sample) => mainFrame(this.model.framesOf(sample)).name;

    return [
      element("div", {}, element("b", {}, ...this.title(segment))),
      element("div", {}, `in ${nameAt(segment.lane.sample[segment.index])}`),
      element("div", {}, holder ? `held by ${holder.thread} in ${nameAt(holder.sample)}` : ""),
    ];
  }

  /** @param {Segment | null} segment */
  show(segment) {
    const panel = byId("segment");
    if (!segment)
      return panel.replaceChildren(
        element("h2", {}, "Choose a wait to see its holder"),
        element("p", { className: "quiet" }, "Drag to zoom."),
      );
    const { lane, index } = segment;
    const sample = lane.sample[index];
    const { values, unit } = this.model.types[this.data.type];
    const start = (startOf(segment) / 1e9).toFixed(3);
    const note = (/** @type {string} */ text) => element("p", { className: "quiet" }, text);

    panel.replaceChildren(
      element("h2", {}, ...this.title(segment)),
      note(`From ${start} s${lane.id ? `; PID ${lane.pid}, thread ${lane.id}` : ""}`),
    );
    if (values[sample] > 1.5 * lane.length[index])
      panel.append(note(`This sample stands for ${amountText(values[sample], unit)} in all.`));
    panel.append(...this.sampleElements(sample));
    if (!this.isWait(segment)) return;

    const holders = this.holdersOf(segment);
    panel.append(element("h2", {}, this.stateOf(segment) === "lock" ? "The lock was held by" : "The GVL was held by"));
    if (!holders.length)
      panel.append(
        note("No holder was sampled for this wait. Short waits are only blamed in sum: see the flame graph."),
      );
    for (const { thread, share, sample: held } of holders)
      panel.append(
        element("div", { className: "holder" }, element("b", {}, thread), ` ${share}`, ...this.sampleElements(held)),
      );
  }

  /** @param {number} sample */
  sampleElements(sample) {
    const frames = this.model.framesOf(sample);
    const frameContent = (/** @type {Method} */ frame) => [
      swatch(frame.origin),
      frame.name,
      " ",
      shortPlaceElement(frame),
    ];
    const labels = ["endpoint", "span_id"].filter((key) => this.model.label(sample, key));

    return [
      element("p", {}, ...frameContent(mainFrame(frames))),
      ...labels.map((key) =>
        element("p", {}, element("span", { className: "quiet" }, `${key} `), this.model.label(sample, key)),
      ),
      element(
        "details",
        {},
        element("summary", {}, "Stack"),
        element("ol", {}, ...frames.map((frame) => element("li", {}, ...frameContent(frame)))),
      ),
    ];
  }

  /** @param {LaneData[]} lanes @param {boolean[]} passes by label set */
  showLongestWaits(lanes, passes) {
    const waits = lanes
      .flatMap((lane) => lane.blamed.map(([index]) => ({ lane, index })))
      .filter(({ lane, index }) => passes[this.model.samples.labels[lane.sample[index]]])
      .map((wait) => ({ ...wait, length: ownLength(wait) }))
      .sort((a, b) => b.length - a.length);
    const item = (/** @type {Segment} */ wait) =>
      element("li", {}, element("button", { className: "link", onclick: () => this.goTo(wait) }, ...this.title(wait)));

    byId("longest").replaceChildren();
    for (const [state, title] of [
      ["gvl_wait", "Longest GVL waits"],
      ["lock", "Longest lock waits"],
    ]) {
      const longest = waits.filter((wait) => this.stateOf(wait) === state).slice(0, LONGEST_WAITS);
      if (longest.length) byId("longest").append(element("h2", {}, title), element("ol", {}, ...longest.map(item)));
    }
  }
}

/**
 * The frame that says most about a stack: the application's innermost, or else the leaf.
 * @param {Method[]} frames
 */
function mainFrame(frames) {
  return frames.find(({ origin }) => origin === "app") ?? frames[0];
}
