// Finds things in a lane. Its stretches are in order of their ends, and one may contain those just before it.
"use strict";

/** @typedef {{lane: LaneData, index: number}} Stretch */

/** Each is also a colour in style.css. */
const STATES = ["running", "gc", "runnable", "gvl_wait", "lock", "io", "sleep", "wait", "stopped", "unknown"];
/** As in analysis/lanes.c. */
const MOST_NESTED = 256;

/** @param {string | undefined} state */
function stateColour(state) {
  return STATES.find((known) => known === state) ?? "unknown";
}

/** @param {Stretch} stretch */
function startOf({ lane, index }) {
  return lane.end[index] - lane.length[index];
}

/** @param {Stretch} stretch */
function middleOf({ lane, index }) {
  return lane.end[index] - lane.length[index] / 2;
}

/** @param {LaneData} lane @param {number} time */
function firstEndingAfter({ end }, time) {
  let low = 0;
  for (let high = end.length; low < high; ) {
    const middle = (low + high) >>> 1;
    if (end[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The stretches that touch a range of time.
 * @param {LaneData} lane @param {number} from @param {number} to
 */
function stretchesIn(lane, from, to) {
  const last = Math.min(firstEndingAfter(lane, to) + MOST_NESTED, lane.end.length - 1);
  const found = [];

  for (let index = firstEndingAfter(lane, from); index <= last; index++) found.push({ lane, index });
  return found.filter((stretch) => startOf(stretch) <= to);
}

/**
 * Visits the parts of a stretch that are not within another.
 * @param {Stretch} stretch @param {(from: number, to: number) => void} visit
 */
function eachPart(stretch, visit) {
  const { lane } = stretch;
  const start = startOf(stretch);
  let end = lane.end[stretch.index];

  for (let index = stretch.index - 1; index >= 0 && lane.end[index] > start; index--) {
    if (lane.end[index] < end) visit(lane.end[index], end);
    end = Math.min(end, startOf({ lane, index }));
  }
  if (start < end) visit(start, end);
}

/** @param {Stretch} stretch */
function ownLength(stretch) {
  let length = 0;

  eachPart(stretch, (from, to) => (length += to - from));
  return length;
}
