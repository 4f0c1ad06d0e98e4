// Small helpers for collections, figures and elements. Names from a profile only ever become text nodes.
"use strict";

/** @param {Iterable<number>} numbers */
function sum(numbers) {
  let total = 0;
  for (const number of numbers) total += number;
  return total;
}

/** @param {number} number @param {number} least @param {number} most */
function clamp(number, least, most) {
  return Math.max(least, Math.min(number, most));
}

/** @template K, V @param {Map<K, V>} map @param {K} key @param {() => V} make */
function fetchOrAdd(map, key, make) {
  if (!map.has(key)) map.set(key, make());
  return /** @type {V} */ (map.get(key));
}

/** @template T @param {T[]} items @param {(item: T) => unknown} keyOf */
function groupBy(items, keyOf) {
  /** @type {Map<unknown, T[]>} */
  const groups = new Map();

  for (const item of items) fetchOrAdd(groups, keyOf(item), () => /** @type {T[]} */ ([])).push(item);
  return [...groups.values()];
}

/** @type {Map<string, [number, string][]>} */
const UNITS = new Map([
  [
    "nanoseconds",
    [
      [1e9, "s"],
      [1e6, "ms"],
      [1e3, "us"],
      [1, "ns"],
    ],
  ],
  [
    "bytes",
    [
      [1e9, "GB"],
      [1e6, "MB"],
      [1e3, "kB"],
      [1, "B"],
    ],
  ],
]);

/** The units of counts that have fractions. */
const PARTS_OF_A_COUNT = new Map([
  ["thousandths", 1e3],
  ["millionths", 1e6],
  ["billionths", 1e9],
]);

/**
 * For a unit that is not in UNITS.
 * @param {number} value @param {string} unit
 */
function countText(value, unit) {
  const parts = PARTS_OF_A_COUNT.get(unit);
  const count = value / (parts ?? 1);
  const size = Math.abs(count);
  const digits = parts && size < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: size < 10 ? 1 : 0 };
  // Past 2^53 the last digits would be made up.
  const text = size > Number.MAX_SAFE_INTEGER ? count.toExponential(2) : count.toLocaleString("en", digits);
  const isPlainCount = unit === "count" || parts || !value;

  return isPlainCount ? text : `${text} ${unit}`.trim();
}

/**
 * As on the terminal: 1.25 s, 31.0 MB, 12,345.
 * @param {number} value @param {string} unit
 */
function amountText(value, unit) {
  const steps = UNITS.get(unit);
  if (!steps || !value) return countText(value, unit);
  const [size, name] = steps.find(([least]) => Math.abs(value) >= least) ?? steps[steps.length - 1];
  const scaled = Math.abs(value / size);
  const decimals = scaled >= 100 || size === 1 ? 0 : scaled >= 10 ? 1 : 2;

  return `${(value / size).toFixed(decimals)} ${name}`;
}

/** @param {number} part @param {number} whole */
function shareText(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** @param {number} before @param {number} after @param {string} unit */
function changeElement(before, after, unit) {
  const sign = after > before ? "+" : "";
  const relative = !before ? "new" : !after ? "gone" : sign + shareText(after - before, before);
  const className = after > before ? "slower" : after < before ? "faster" : "";

  return element("span", { className }, `${sign}${amountText(after - before, unit)} (${relative})`);
}

/** @param {{file: string, line: number}} place */
function placeText({ file, line }) {
  return line > 0 ? `${file}:${line}` : file;
}

/**
 * The end of a path says most. What Ruby puts around some paths stays.
 * @param {{file: string, line: number}} place @param {string} uniquePlace an end of it that must be shown
 */
function shortPlaceElement(place, uniquePlace = "") {
  const text = placeText(place);
  const parts = text.split("/");
  const kept = Math.max(uniquePlace.split("/").length, 3);
  const lead = parts.length > kept ? (/^(\(eval at |<internal:)/.exec(text)?.[0] ?? "") : "";
  return element("span", { className: "quiet", title: text }, lead + parts.slice(-kept).join("/"));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Partial<HTMLElementTagNameMap[Tag]>} properties @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * For any control: an input has all that is used of a button or a select.
 * @param {string} id
 */
function control(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/** @param {string} colour a variable of style.css */
function swatch(colour) {
  const made = element("span", { className: "swatch" });
  made.style.background = `var(--${colour})`;
  return made;
}

/** @param {string} id @param {[string, string][]} entries colours and their meanings */
function showLegend(id, entries) {
  byId(id).replaceChildren(...entries.map(([colour, text]) => element("span", {}, swatch(colour), text)));
}

/**
 * Runs the action that a key has, unless the key is a shortcut of the browser's.
 * @param {KeyboardEvent} event @param {Record<string, () => void>} actions
 */
function actOnKey(event, actions) {
  if (event.ctrlKey || event.metaKey || event.altKey || !actions[event.key]) return;
  event.preventDefault();
  actions[event.key]();
}
