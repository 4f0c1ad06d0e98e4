// The table of methods. A row opens to show its lines.
"use strict";

/**
 * @typedef {{self: number, total: number, selfBefore: number, totalBefore: number}} Figures
 * @typedef {Figures & {line: number}} LineRow
 * @typedef {Figures & {method: Method, id: number, lines: LineRow[]}} MethodRow
 * @typedef {{title: string, value: (row: Figures) => number, cell: (row: Figures) => (Node | string)[]}} FigureColumn
 */

const METHODS_AT_A_TIME = 200;

class MethodsView {
  /** @param {Model} model @param {(name: string) => void} showInFlameGraph */
  constructor(model, showInFlameGraph) {
    this.model = model;
    this.showInFlameGraph = showInFlameGraph;
    /** @type {Slice | null} */
    this.slice = null;
    /** @type {MethodRow[]} */
    this.all = [];
    /** @type {MethodRow[]} */
    this.rows = [];
    this.shown = 0;
    this.figures = model.isDiff
      ? this.comparisonColumns()
      : [this.shareColumn("Self", "self"), this.shareColumn("Total", "total")];
    this.sorting = { column: 0, descending: true };

    const titles = [...this.figures.map(({ title }) => title), "Method", "Hottest line"];
    this.headers = titles.map((title, column) =>
      element(
        "th",
        { className: this.figures[column] ? "number" : "" },
        element("button", { className: "link", onclick: () => this.sortBy(column) }, title),
      ),
    );
    byId("method-columns").append(...this.headers);
    byId("more-methods").onclick = () => this.showMore();
  }

  /** @param {number} value */
  amount(value) {
    return amountText(value, this.slice?.unit ?? "");
  }

  /** @param {string} title @param {"self" | "total"} key @returns {FigureColumn} */
  shareColumn(title, key) {
    const share = (/** @type {Figures} */ row) =>
      element("span", { className: "quiet" }, shareText(row[key], this.slice?.total ?? 0));
    return { title, value: (row) => row[key], cell: (row) => [this.amount(row[key]), " ", share(row)] };
  }

  /** @returns {FigureColumn[]} */
  comparisonColumns() {
    const change = (/** @type {number} */ before, /** @type {number} */ after) =>
      before || after ? [changeElement(before, after, this.slice?.unit ?? "")] : [];
    return [
      {
        title: "Change in self",
        value: (row) => row.self - row.selfBefore,
        cell: (row) => change(row.selfBefore, row.self),
      },
      {
        title: "Change in total",
        value: (row) => row.total - row.totalBefore,
        cell: (row) => change(row.totalBefore, row.total),
      },
      { title: "Total before", value: (row) => row.totalBefore, cell: (row) => [this.amount(row.totalBefore)] },
      { title: "Total after", value: (row) => row.total, cell: (row) => [this.amount(row.total)] },
    ];
  }

  /** @param {Slice} slice @param {boolean[] | null} hits */
  show(slice, hits) {
    if (slice !== this.slice) this.all = methodRows(slice);
    this.slice = slice;
    this.rows = this.all.filter(({ id }) => !hits || hits[id]);
    this.sort();
  }

  /** @param {number} column */
  sortBy(column) {
    const descending = column === this.sorting.column ? !this.sorting.descending : column < this.figures.length;
    this.sorting = { column, descending };
    this.sort();
  }

  sort() {
    const { column, descending } = this.sorting;
    const { compare } = new Intl.Collator("en");
    const value = this.figures[column]?.value;
    const key = column === this.figures.length ? "name" : "file";

    this.rows.sort((a, b) => {
      const order = value ? value(a) - value(b) : compare(a.method[key], b.method[key]);
      return (descending ? -order : order) || b.total - a.total;
    });
    for (const header of this.headers) header.setAttribute("aria-sort", "none");
    this.headers[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
    byId("method-rows").replaceChildren();
    this.shown = 0;
    this.showMore();
  }

  showMore() {
    const more = this.rows.slice(this.shown, this.shown + METHODS_AT_A_TIME);

    byId("method-rows").append(...more.map((row) => this.methodElement(row)));
    this.shown += more.length;
    byId("more-methods").hidden = this.shown === this.rows.length;
    byId("more-methods").textContent = `Show more of the other ${amountText(this.rows.length - this.shown, "count")}`;
  }

  /** @param {MethodRow} row */
  methodElement(row) {
    const { method, lines } = row;
    const hottest = lines.reduce((best, next) => (compareHeat(next, best) < 0 ? next : best), lines[0]);
    const place = { file: method.file, line: hottest?.line ?? (method.uniquePlace ? method.line : 0) };
    const name = element("button", { className: "link", title: method.name }, swatch(method.origin), method.name);
    const made = element(
      "tr",
      {},
      ...this.figures.map(({ cell }) => element("td", { className: "number" }, ...cell(row))),
      element("td", {}, name),
      element("td", {}, shortPlaceElement(place, method.uniquePlace)),
    );
    /** @type {HTMLElement[]} */
    let opened = [];

    name.setAttribute("aria-expanded", "false");
    name.onclick = () => {
      opened.forEach((line) => line.remove());
      opened = opened.length ? [] : this.lineElements(row);
      made.after(...opened);
      name.setAttribute("aria-expanded", String(opened.length > 0));
    };
    return made;
  }

  /** @param {MethodRow} row */
  lineElements({ method, lines }) {
    // Lines move between two versions of a program, so a comparison gives only the later figure for them.
    const hasFigure = (/** @type {number} */ column) => !this.model.isDiff || column === this.figures.length - 1;
    const cells = (/** @type {LineRow | null} */ line) =>
      this.figures.map(({ cell }, column) =>
        element("td", { className: "number" }, ...(line && hasFigure(column) ? cell(line) : [])),
      );
    const row = (/** @type {LineRow | null} */ line, /** @type {Node | string} */ content) =>
      element("tr", { className: "line" }, ...cells(line), element("td", { colSpan: 2 }, content));

    return [
      ...lines
        .sort(compareHeat)
        .slice(0, METHODS_AT_A_TIME)
        .map((line) => row(line, placeText({ file: method.file, line: line.line }))),
      row(null, element("button", { onclick: () => this.showInFlameGraph(method.name) }, "Find in the flame graph")),
    ];
  }
}

/** @param {LineRow} a @param {LineRow} b */
function compareHeat(a, b) {
  return b.self - a.self || b.total - a.total;
}

/** @param {Slice} slice @returns {MethodRow[]} */
function methodRows(slice) {
  const { methods, locations, stacks, firstAfter } = slice.model;
  const forest = new Forest(slice);
  const isAfter = (/** @type {number} */ stack) => stack >= firstAfter;
  const before = forest.totalsBy(stacks.method, methods.length, (root) => !isAfter(root));
  const after = forest.totalsBy(stacks.method, methods.length, isAfter);
  const lineTotals = forest.totalsBy(stacks.location, locations.length, isAfter);
  const lineSelves = new Float64Array(locations.length);
  /** @type {MethodRow[]} */
  const rows = methods.map((method, id) => ({
    method,
    id,
    lines: [],
    self: 0,
    total: after[id],
    selfBefore: 0,
    totalBefore: before[id],
  }));

  slice.own.forEach((value, stack) => {
    if (!value) return;
    rows[stacks.method[stack]][isAfter(stack) ? "self" : "selfBefore"] += value;
    lineSelves[stacks.location[stack]] += value;
  });
  locations.forEach(({ method, line }, id) => {
    if (line > 0 && lineTotals[id])
      rows[method].lines.push({ line, self: lineSelves[id], total: lineTotals[id], selfBefore: 0, totalBefore: 0 });
  });
  return rows.filter(({ total, totalBefore }) => total || totalBefore);
}
