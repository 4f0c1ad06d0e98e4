// A selector for each label that tells the samples apart.
"use strict";

/** In their order. Any other label is behind "More filters". */
const MAIN_LABELS = new Map([
  ["state", "State"],
  ["thread_name", "Thread"],
  ["endpoint", "Endpoint"],
  ["dependency", "Dependency"],
  ["victim_endpoint", "Waiting endpoint"],
  ["allocation_class", "Class"],
]);
const MOST_LABELS = 32;
const MOST_CHOICES = 500;

class Selectors {
  /** @param {Model} model @param {(key: string, value: string | null) => void} onChoose null: any value */
  constructor(model, onChoose) {
    const keys = new Set(MAIN_LABELS.keys());
    for (const labels of model.labelSets) for (const key of labels.keys()) keys.add(key);

    this.showsAll = false;
    this.selectors = [...keys].slice(0, MOST_LABELS).map((key) => {
      const select = element("select", { name: key });
      select.onchange = () => onChoose(key, select.selectedIndex ? select.value : null);
      return { key, select, label: element("label", {}, `${MAIN_LABELS.get(key) ?? key} `, select) };
    });
    byId("selectors").append(...this.selectors.map(({ label }) => label));
  }

  /** @param {Slice} slice */
  show(slice) {
    const offered = this.selectors.map(({ key }) => slice.choices(key));
    const isUseful = (/** @type {number} */ i) => offered[i].some(([value]) => value);
    const hasMain = this.selectors.some(({ key }, i) => MAIN_LABELS.has(key) && isUseful(i));
    let heldBack = 0;

    this.selectors.forEach(({ key, select, label }, i) => {
      const chosen = slice.filters.get(key);
      const isHeldBack = hasMain && !this.showsAll && !MAIN_LABELS.has(key);

      label.hidden = chosen === undefined && (!isUseful(i) || isHeldBack);
      if (label.hidden && isUseful(i)) heldBack++;
      if (!label.hidden) fillSelect(select, offered[i], chosen);
    });
    byId("more").hidden = !heldBack;
    byId("clear").hidden = !slice.filters.size;
  }
}

/** @param {HTMLSelectElement} select @param {[string, number][]} choices @param {string | undefined} chosen */
function fillSelect(select, choices, chosen) {
  const total = sum(choices.map(([, value]) => value));
  const shown = choices.filter(([value], rank) => rank < MOST_CHOICES || value === chosen);

  if (chosen !== undefined && !shown.some(([value]) => value === chosen)) shown.push([chosen, 0]);
  select.replaceChildren(
    new Option("all"),
    ...shown.map(
      ([value, weight]) =>
        new Option(`${value || "(none)"} \u00b7 ${shareText(weight, total)}`, value, false, value === chosen),
    ),
  );
  if (choices.length > shown.length)
    select.append(element("option", { disabled: true }, `and ${choices.length - shown.length} smaller`));
  select.classList.toggle("chosen", chosen !== undefined);
}
