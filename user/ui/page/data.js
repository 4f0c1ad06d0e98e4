// What ui/html.c writes into the page, and the model that the views read. Tables are columns of equal length.
"use strict";

/**
 * @typedef {object} PageData
 * @property {string} summary
 * @property {{kind: string, title: string, details: {role: string, text: string}[]}[]} findings
 * @property {Record<string, {type: string, state?: string}>} [flameViews] what shows the cause of each kind of finding
 * @property {number} type the sample type to open on
 * @property {ProfileData[]} profiles one, or before and after
 * @property {TimelineData} [timeline]
 *
 * @typedef {object} ProfileData
 * @property {string} name
 * @property {number} scale
 * @property {number} startMs
 * @property {number} durationNs
 * @property {string[]} notes on what its figures leave out
 * @property {string[]} strings
 * @property {{name: number[], file: number[], line: number[], match?: number[]}} functions
 *   in a comparison, the same code has one `match`
 * @property {[number, string][]} namesakes the functions that share a name, each with the place that tells it apart
 * @property {{function: number[], line: number[], origin: number[]}} locations
 * @property {{up: number[], location: number[]}} stacks a stack's parent is `up` rows before it
 * @property {{stack: number[], labels: number[]}} samples
 * @property {(number | string)[][]} labelSets keys and values by turns; a number is an index of `strings`
 * @property {{name: string, unit: string, values: number[]}[]} types
 *
 * @typedef {object} TimelineData
 * @property {number} type
 * @property {LaneData[]} lanes
 * @property {number[]} chargeSample a charge is a blame sample, filed under the wait that it explains
 * @property {number[]} chargeHolder a thread's id; 0 if only its name is known
 * @property {number[]} chargeNs
 *
 * @typedef {object} LaneData a thread's segments in order of their ends; each is where one sample lies in time
 * @property {string} name
 * @property {number} pid
 * @property {number} instance tells apart processes with one PID
 * @property {number} id
 * @property {number[]} sample
 * @property {number[]} end
 * @property {number[]} length
 * @property {[number, number, number][]} blamed a wait's segment, its first charge, and how many it has
 *
 * @typedef {object} Method
 * @property {string} name
 * @property {string} file
 * @property {number} line
 * @property {string} origin whose code it is: one of ORIGINS
 * @property {string} uniquePlace the end of its place that tells it from others of its name; "" if there are none
 */

/** In the order of enum rbp_origin_kind. Each is also a colour in style.css. */
const ORIGINS = ["app", "gem", "core", "native", "none"];
const NO_STACK = -1;

/** One profile, or two whose rows follow one another. Only their methods are shared. */
class Model {
  /** @param {ProfileData[]} profiles */
  constructor(profiles) {
    const stacks = sum(profiles.map((profile) => profile.stacks.up.length));
    const samples = sum(profiles.map((profile) => profile.samples.stack.length));

    this.isDiff = profiles.length > 1;
    /** The stacks below this belong to the profile from before. */
    this.firstAfter = this.isDiff ? profiles[0].stacks.up.length : 0;
    /** @type {Method[]} */
    this.methods = [];
    /** @type {{method: number, line: number}[]} */
    this.locations = [];
    /** @type {Map<string, string>[]} */
    this.labelSets = [];
    /** A stack's parent comes before it. */
    this.stacks = { parent: new Int32Array(stacks), method: new Int32Array(stacks), location: new Int32Array(stacks) };
    this.samples = { stack: new Int32Array(samples), labels: new Int32Array(samples) };
    this.types = profiles[0].types.map(({ name, unit }) => ({ name, unit, values: new Float64Array(samples) }));

    const methodIds = new Map();
    profiles.forEach((profile, side) => {
      this.addStacks(profile, side ? this.firstAfter : 0, methodIds);
      this.addSamples(profile, side ? this.firstAfter : 0, side ? profiles[0].samples.stack.length : 0);
    });
  }

  /** @param {ProfileData} profile @param {number} first @param {Map<number, number>} methodIds */
  addStacks({ strings, functions, namesakes, locations, stacks }, first, methodIds) {
    const firstLocation = this.locations.length;
    const places = new Map(namesakes);

    locations.function.forEach((id, index) => {
      const name = strings[functions.name[id]] || "[unknown]";
      const file = strings[functions.file[id]];
      const method = fetchOrAdd(methodIds, functions.match?.[id] ?? id, () => this.methods.length);
      const uniquePlace = places.get(id) ?? "";

      this.methods[method] = {
        name,
        file,
        line: functions.line[id],
        origin: ORIGINS[locations.origin[index]],
        uniquePlace,
      };
      this.locations.push({ method, line: locations.line[index] });
    });
    for (let id = 0; id < stacks.up.length; id++) {
      const location = firstLocation + stacks.location[id];

      this.stacks.parent[first + id] = stacks.up[id] === id ? NO_STACK : first + id - stacks.up[id];
      this.stacks.location[first + id] = location;
      this.stacks.method[first + id] = this.locations[location].method;
    }
  }

  /** @param {ProfileData} profile @param {number} firstStack @param {number} first */
  addSamples({ strings, samples, labelSets, types, scale }, firstStack, first) {
    const firstSet = this.labelSets.length;
    const text = (/** @type {number | string} */ entry) => (typeof entry === "string" ? entry : strings[entry]);

    for (const entries of labelSets) {
      const labels = new Map();
      for (let i = 0; i < entries.length; i += 2) labels.set(text(entries[i]), text(entries[i + 1]));
      this.labelSets.push(labels);
    }
    for (let i = 0; i < samples.stack.length; i++) {
      this.samples.stack[first + i] = firstStack + samples.stack[i];
      this.samples.labels[first + i] = firstSet + samples.labels[i];
      for (let type = 0; type < types.length; type++)
        this.types[type].values[first + i] = types[type].values[i] * scale;
    }
  }

  /**
   * "" if the sample has no such label.
   * @param {number} sample @param {string} key
   */
  label(sample, key) {
    return this.labelSets[this.samples.labels[sample]].get(key) ?? "";
  }

  /**
   * The leaf comes first.
   * @param {number} sample
   */
  framesOf(sample) {
    const frames = [];

    for (let stack = this.samples.stack[sample]; stack !== NO_STACK; stack = this.stacks.parent[stack]) {
      const { method, line } = this.locations[this.stacks.location[stack]];
      frames.push({ ...this.methods[method], line });
    }
    return frames;
  }
}
