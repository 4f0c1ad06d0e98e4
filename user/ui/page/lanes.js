// Finds things in a lane. Its segments are in order of their ends, and one may contain those just before it.
"use strict";

/** @typedef {{lane: LaneData, index: number}} Segment */

/** Each is also a colour in style.css. */
const STATES = ["running", "gc", "runnable", "gvl_wait", "lock", "io", "sleep", "wait", "stopped", "unknown"];
/** As in analysis/lanes.c. */
const MOST_NESTED = 256;

/** @param {string | undefined} state */
function stateColour(state) {
  return STATES.find((known) => known === state) ?? "unknown";
}

/** @param {Segment} segment */
function startOf({ lane, index }) {
  return lane.end[index] - lane.length[index];
}

/** @param {Segment} segment */
function middleOf({ lane, index }) {
  return lane.end[index] - lane.length[index] / 2;
}

/** @param {LaneData} lane @param {number} time */
function firstEndingAfter({ end }, time) {
  let low = 0;
  for (let high = end.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (end[middle] < time) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The segments that touch a range of time.
 * @param {LaneData} lane @param {number} from @param {number} to
 */
function segmentsIn(lane, from, to) {
  const last = Math.min(firstEndingAfter(lane, to) + MOST_NESTED, lane.end.length - 1);
  const found = [];

  for (let index = firstEndingAfter(lane, from); index <= last; index++) found.push({ lane, index });
  return found.filter((segment) => startOf(segment) <= to);
}

/**
 * Visits the parts of a segment that are not within another.
 * @param {Segment} segment @param {(from: number, to: number) => void} visit
 */
function eachPart(segment, visit) {
  const { lane } = segment;
  const start = startOf(segment);
  let end = lane.end[segment.index];

  for (let index = segment.index - 1; index >= 0 && lane.end[index] > start; index--) {
    if (lane.end[index] < end) visit(lane.end[index], end);
    end = Math.min(end, startOf({ lane, index }));
  }
  if (start < end) visit(start, end);
}

/** @param {Segment} segment */
function ownLength(segment) {
  let length = 0;

  eachPart(segment, (from, to) => (length += to - from));
  return length;
}
