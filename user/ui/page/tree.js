// Call trees. A profile may have millions of frames, so a call's children are only worked out when it is drawn.
"use strict";

/** The stacks that have a value, with links down as well as up. */
class Forest {
  /**
   * @param {Slice} slice
   * @param {(stack: number) => boolean} isKept a frame that is not is left out, except as the leaf of a sample
   */
  constructor({ model, own }, isKept = () => true) {
    const { parent } = model.stacks;

    this.up = new Int32Array(parent.length);
    this.total = own.slice();
    this.firstRoot = NO_STACK;
    this.firstChild = new Int32Array(parent.length).fill(NO_STACK);
    this.nextSibling = new Int32Array(parent.length);

    for (let stack = 0; stack < parent.length; stack++) {
      const above = parent[stack];
      this.up[stack] = above === NO_STACK || isKept(above) ? above : this.up[above];
    }
    for (let stack = parent.length - 1; stack >= 0; stack--) {
      const up = this.up[stack];

      if (!this.total[stack]) continue;
      this.nextSibling[stack] = this.childOf(up);
      if (up === NO_STACK) {
        this.firstRoot = stack;
      } else {
        this.firstChild[up] = stack;
        this.total[up] += this.total[stack];
      }
    }
  }

  /** @param {number} stack NO_STACK for the first root */
  childOf(stack) {
    return stack === NO_STACK ? this.firstRoot : this.firstChild[stack];
  }

  /**
   * The value under each key, such as a method. A sample counts once, however often its stack has the key. So the walk
   * goes depth first, counts how often each key is open on the way down, and adds a subtree only to a key that is not.
   * @param {Int32Array} keys by stack @param {number} count @param {(root: number) => boolean} includes
   */
  totalsBy(keys, count, includes) {
    const totals = new Float64Array(count);
    const open = new Int32Array(count);
    /**
     * A stack to enter, or its complement to leave it.
     * @type {number[]}
     */
    const pending = [];

    for (let root = this.firstRoot; root !== NO_STACK; root = this.nextSibling[root])
      if (includes(root)) pending.push(root);
    for (let stack = pending.pop(); stack !== undefined; stack = pending.pop()) {
      if (stack < 0) {
        open[keys[~stack]]--;
        continue;
      }
      if (!open[keys[stack]]++) totals[keys[stack]] += this.total[stack];
      pending.push(~stack);
      for (let child = this.firstChild[stack]; child !== NO_STACK; child = this.nextSibling[child]) pending.push(child);
    }
    return totals;
  }
}

const NO_METHOD = -1;

/** One box of the flame graph: the stacks that have the same methods on their way to it. */
class Call {
  /** @param {Call | null} parent @param {number} method */
  constructor(parent, method) {
    this.parent = parent;
    this.method = method;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** Where it starts, as a value. */
    this.offset = 0;
    /** In a comparison, that of both profiles. */
    this.total = 0;
    this.before = 0;
    /** @type {number[]} */
    this.stacks = [];
    /** @type {number[]} */
    this.weights = [];
    /** @type {Call[] | null} */
    this.children = null;
  }
}

class CallTree {
  /** @param {Slice} slice @param {boolean} inverted @param {(stack: number) => boolean} [isKept] */
  constructor(slice, inverted, isKept) {
    this.slice = slice;
    this.inverted = inverted;
    this.forest = new Forest(slice, isKept);
    /** By method: its place among the children being collected, plus 1. */
    this.slots = new Int32Array(slice.model.methods.length);
    this.root = new Call(null, NO_METHOD);
    this.root.stacks.push(NO_STACK);
    this.root.total = slice.total;
    this.root.before = sum(slice.own.subarray(0, slice.model.firstAfter));
  }

  /**
   * The largest first.
   * @param {Call} call
   */
  childrenOf(call) {
    if (call.children) return call.children;
    const { stacks, firstAfter } = this.slice.model;
    /** @type {Call[]} */
    const children = [];

    this.eachStep(call, (stack, weight) => {
      const method = stacks.method[stack];
      this.slots[method] ||= children.push(new Call(call, method));
      const child = children[this.slots[method] - 1];

      child.total += weight;
      if (stack < firstAfter) child.before += weight;
      child.stacks.push(stack);
      if (this.inverted) child.weights.push(weight);
    });
    let offset = call.offset;
    for (const child of children.sort((a, b) => b.total - a.total)) {
      this.slots[child.method] = 0;
      child.offset = offset;
      offset += child.total;
    }
    call.stacks = call.weights = [];
    return (call.children = children);
  }

  /** @param {Call} call @param {(stack: number, weight: number) => void} visit gets each frame of the next row */
  eachStep(call, visit) {
    const { forest } = this;

    if (!this.inverted) {
      for (const stack of call.stacks)
        for (let child = forest.childOf(stack); child !== NO_STACK; child = forest.nextSibling[child])
          visit(child, forest.total[child]);
    } else if (call === this.root) {
      this.slice.own.forEach((weight, stack) => weight && visit(stack, weight));
    } else {
      call.stacks.forEach((stack, i) => forest.up[stack] !== NO_STACK && visit(forest.up[stack], call.weights[i]));
    }
  }

  /**
   * The call with the same way to it as one of another tree, or as much of that way as there is.
   * @param {Call} other
   */
  find(other) {
    let call = this.root;

    for (const { method } of pathTo(other).slice(1)) {
      const child = this.childrenOf(call).find((candidate) => candidate.method === method);
      if (!child) break;
      call = child;
    }
    return call;
  }
}

/**
 * From the root.
 * @param {Call} call
 */
function pathTo(call) {
  const path = [call];
  for (let above = call.parent; above; above = above.parent) path.push(above);
  return path.reverse();
}

/**
 * Keeps the application's frames, what they call directly, roots, bracketed frames and matches.
 * @param {Model} model @param {boolean[] | null} hits
 */
function foldingLibraries({ methods, stacks: { parent, method } }, hits) {
  const isApp = methods.map(({ origin }) => origin === "app");
  const always = methods.map(({ origin }, id) => isApp[id] || origin === "none" || Boolean(hits?.[id]));

  return (/** @type {number} */ stack) =>
    always[method[stack]] || parent[stack] === NO_STACK || isApp[method[parent[stack]]];
}
