// The samples that the controls choose, summed by stack.
"use strict";

/** @typedef {Map<string, string>} Filters the value that each label must have; "" for none */

class Slice {
  /** @param {Model} model @param {number} type @param {Filters} filters */
  constructor(model, type, filters) {
    const { values, unit } = model.types[type];

    this.model = model;
    this.filters = filters;
    this.unit = unit;
    /** By label set. */
    this.passes = model.labelSets.map((labels) => passesFilters(labels, filters));
    /** By label set, whatever the filters. */
    this.setTotals = new Float64Array(model.labelSets.length);
    /** By stack: the value of the samples that end there. */
    this.own = new Float64Array(model.stacks.parent.length);
    this.negatives = 0;

    for (let i = 0; i < values.length; i++) {
      const labels = model.samples.labels[i];

      if (values[i] < 0) this.negatives++;
      if (values[i] <= 0) continue;
      this.setTotals[labels] += values[i];
      if (this.passes[labels]) this.own[model.samples.stack[i]] += values[i];
    }
    this.total = sum(this.own);
  }

  /**
   * The values that a label has under the other filters, the largest first.
   * @param {string} key
   */
  choices(key) {
    /** @type {Map<string, number>} */
    const totals = new Map();
    const others = new Map([...this.filters].filter(([other]) => other !== key));

    this.model.labelSets.forEach((labels, id) => {
      const value = labels.get(key) ?? "";
      if (this.setTotals[id] && passesFilters(labels, others))
        totals.set(value, (totals.get(value) ?? 0) + this.setTotals[id]);
    });
    return [...totals].sort((a, b) => b[1] - a[1]);
  }

  /**
   * The value of the samples with a match anywhere on their stack, before and after.
   * @param {boolean[]} hits by method
   */
  matched(hits) {
    const { parent, method } = this.model.stacks;
    const under = new Uint8Array(parent.length);
    const totals = { before: 0, after: 0 };

    for (let stack = 0; stack < parent.length; stack++) {
      if (!hits[method[stack]] && (parent[stack] === NO_STACK || !under[parent[stack]])) continue;
      under[stack] = 1;
      totals[stack < this.model.firstAfter ? "before" : "after"] += this.own[stack];
    }
    return totals;
  }

  /** How many frames a typical sample has. */
  meanDepth() {
    const { parent } = this.model.stacks;
    const depth = new Int32Array(parent.length);

    parent.forEach((above, stack) => (depth[stack] = above === NO_STACK ? 1 : depth[above] + 1));
    return this.own.reduce((total, value, stack) => total + value * depth[stack], 0) / (this.total || 1);
  }
}

/** @param {Map<string, string>} labels @param {Filters} filters */
function passesFilters(labels, filters) {
  for (const [key, value] of filters) if ((labels.get(key) ?? "") !== value) return false;
  return true;
}

/**
 * Which methods have the text in their name or file, in either case; null for no text. Throws for a bad /regexp/.
 * @param {Model} model @param {string} text
 */
function searchMethods(model, text) {
  if (!text) return null;
  const source = /^\/(.+)\/$/.exec(text)?.[1] ?? escapeRegExp(text);
  const pattern = new RegExp(source, "i");

  return model.methods.map(({ name, file }) => pattern.test(name) || pattern.test(file));
}

/** @param {string} text */
function escapeRegExp(text) {
  return text.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&");
}
