// Holds what the user chose, keeps it in the address, and brings the visible view up to date.
"use strict";

/**
 * @typedef {object} Choices
 * @property {string} view
 * @property {number} type
 * @property {Filters} filters
 * @property {string} search
 * @property {boolean} inverted
 * @property {boolean} folded
 */

const VIEWS = ["summary", "flame", "methods", "timeline"];
/** Stacks deeper than this do not fit on a screen, and start out folded. */
const DEEP_STACK = 40;
const FILTER_PREFIX = "label.";

const TYPE_MEANINGS = new Map([
  ["samples", "ticks on a CPU"],
  ["cpu", "time on a CPU"],
  ["wall", "time in any state"],
  ["gvl_blame", "who held the GVL"],
  ["lock_blame", "who held a lock"],
  ["gc_count", "collections"],
  ["alloc_objects", "objects allocated"],
  ["alloc_space", "bytes allocated"],
  ["inuse_objects", "objects still alive"],
  ["inuse_space", "bytes still alive"],
  ["requests", "requests and jobs"],
  ["request_time", "their exact time"],
  ["queue_time", "their time in a queue"],
  ["kept_requests", "those that kept their stacks"],
  ["kept_wall", "the time of those"],
  ["kept_blame", "who held those up"],
  ["kept_calls", "the calls of those"],
  ["calls", "calls to dependencies"],
  ["call_time", "the time of those calls"],
]);

class Page {
  /** @param {PageData} data */
  constructor(data) {
    this.data = data;
    this.model = new Model(data.profiles);
    this.views = this.model.isDiff ? VIEWS.filter((view) => view !== "timeline") : VIEWS;
    this.slice = new Slice(this.model, data.type, new Map());
    this.sliceType = data.type;
    const canFold = this.model.methods.some(({ origin }) => origin === "app");
    /** @type {Choices} */
    this.defaults = {
      view: "flame",
      type: data.type,
      filters: this.slice.filters,
      search: "",
      inverted: false,
      folded: canFold && this.slice.meanDepth() > DEEP_STACK,
    };
    this.selectors = new Selectors(this.model, (key, value) => this.filter(key, value));
    this.flame = new FlameView(this.model);
    this.methods = new MethodsView(this.model, (name) => this.find(name));
    this.timeline = data.timeline && new TimelineView(this.model, data.timeline);

    this.showFixedParts();
    this.listen();
    this.choices = this.fromAddress();
    this.enter(this.choices.view);
  }

  /** What the profile is, or which two are compared. */
  aboutText() {
    const { profiles } = this.data;
    const [{ startMs, durationNs }] = profiles;
    const words = [];

    if (this.model.isDiff) {
      const isScaled = profiles.some(({ scale }) => scale !== 1);
      return profiles.map(({ name }) => name).join(" \u2192 ") + (isScaled ? ", per second" : "");
    }
    if (durationNs > 0) words.push(amountText(durationNs, "nanoseconds"));
    if (startMs > 0) words.push(`from ${new Date(startMs).toISOString().slice(0, 19).replace("T", " ")} UTC`);
    return words.join(" ");
  }

  /** @param {PageData["findings"][number]} finding */
  findingElement({ kind, title, details: [cause] }) {
    const link = element("button", { className: "link" }, element("b", {}, kind.toUpperCase()), title);
    const detail = element("span", { className: "quiet" }, cause ? ` \u2014 ${cause.role}: ${cause.text}` : "");

    link.title = "Show the cause in the flame graph";
    link.onclick = () => this.showCause(kind);
    return element("li", {}, link, detail);
  }

  /** The parts of the page that never change. */
  showFixedParts() {
    const { profiles, summary, findings } = this.data;
    const about = this.aboutText();

    byId("about").textContent = about;
    document.title = `rbperf ${about}`;
    byId("summary-text").textContent = summary;
    byId("findings").append(...findings.map((finding) => this.findingElement(finding)));
    profiles.forEach(({ notes }, side) => {
      const prefix = this.model.isDiff ? ["Before: ", "After: "][side] : "";
      byId("notes").append(...notes.map((note) => element("li", {}, prefix + note)));
    });
    this.model.types.forEach(({ name }, index) => {
      const meaning = TYPE_MEANINGS.get(name);
      byId("type").append(new Option(meaning ? `${name}: ${meaning}` : name, String(index)));
    });
    byId("tab-timeline").hidden = this.model.isDiff;
    byId("no-timeline").hidden = Boolean(this.timeline);
    byId("timeline-bar").hidden = byId("timeline-body").hidden = !this.timeline;
  }

  listen() {
    const keys = /** @type {HTMLDialogElement} */ (byId("keys"));
    const darkSystem = matchMedia("(prefers-color-scheme: dark)");

    for (const view of this.views) byId(`tab-${view}`).onclick = () => this.change({ view });
    byId("type").onchange = () => this.change({ type: Number(control("type").value) });
    byId("inverted").onchange = () => this.change({ inverted: control("inverted").checked });
    byId("folded").onchange = () => this.change({ folded: control("folded").checked });
    byId("search").oninput = () => this.change({ search: control("search").value });
    byId("search").onkeydown = (event) => actOnKey(event, { Enter: () => this.flame.chooseNextMatch() });
    byId("clear").onclick = () => this.change({ filters: new Map() });
    byId("more").onclick = () => {
      this.selectors.showsAll = true;
      this.change({});
    };
    byId("show-keys").onclick = () => keys.showModal();
    byId("theme").onclick = () => this.setDark(document.documentElement.dataset.theme !== "dark");
    darkSystem.onchange = () => this.setDark(darkSystem.matches);
    this.setDark(darkSystem.matches);
    addEventListener("hashchange", () => this.change(this.fromAddress()));
    addEventListener("keydown", (event) => {
      if (event.target === byId("search") || event.target instanceof HTMLSelectElement || keys.open) return;
      actOnKey(event, {
        ...Object.fromEntries(this.views.map((view, index) => [index + 1, () => this.enter(view)])),
        "/": () => control("search").select(),
        "?": () => keys.showModal(),
        i: () => this.change({ inverted: !this.choices.inverted }),
        f: () => this.change({ folded: !this.choices.folded }),
      });
    });
  }

  /** @param {boolean} dark */
  setDark(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    byId("theme").textContent = dark ? "Light" : "Dark";
    this.flame.draw();
    this.timeline?.draw();
  }

  /**
   * Shows a view and gives it the keyboard.
   * @param {string} view
   */
  enter(view) {
    this.change({ view });
    /** @type {HTMLElement} */ (byId(view).querySelector(".scroller, th button") ?? byId(view)).focus();
  }

  /** @param {string} key @param {string | null} value */
  filter(key, value) {
    const filters = new Map(this.choices.filters);

    if (value === null) filters.delete(key);
    else filters.set(key, value);
    this.change({ filters });
  }

  /** @param {string} name of a method */
  find(name) {
    this.choices = { ...this.choices, search: `/^${escapeRegExp(name)}$/` };
    this.flame.unzoom();
    this.enter("flame");
    this.flame.chooseNextMatch();
  }

  /** @param {string} kind of finding */
  showCause(kind) {
    const { type, state } = this.data.flameViews?.[kind] ?? {};

    this.flame.unzoom();
    this.change({
      view: "flame",
      type: this.typeCalled(type),
      filters: new Map(state ? [["state", state]] : []),
      search: "",
    });
  }

  /** @param {string | null | undefined} wanted */
  typeCalled(wanted) {
    const type = this.model.types.findIndex(({ name }) => name === wanted);
    return type < 0 ? this.defaults.type : type;
  }

  /** @returns {Choices} */
  fromAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    const flag = (/** @type {"inverted" | "folded"} */ key) =>
      given.has(key) ? given.get(key) === "true" : this.defaults[key];
    /** @type {Filters} */
    const filters = new Map();

    for (const [key, value] of given)
      if (key.startsWith(FILTER_PREFIX)) filters.set(key.slice(FILTER_PREFIX.length), value);
    return {
      view: this.views.find((view) => view === given.get("view")) ?? this.defaults.view,
      type: this.typeCalled(given.get("type")),
      filters,
      search: given.get("search") ?? "",
      inverted: flag("inverted"),
      folded: flag("folded"),
    };
  }

  toAddress() {
    const { choices, defaults } = this;
    const given = new URLSearchParams();

    for (const key of /** @type {const} */ (["view", "search", "inverted", "folded"]))
      if (choices[key] !== defaults[key]) given.set(key, String(choices[key]));
    if (choices.type !== defaults.type) given.set("type", this.model.types[choices.type].name);
    for (const [key, value] of choices.filters) given.set(FILTER_PREFIX + key, value);
    history.replaceState(null, "", `#${given}`);
  }

  /** @param {Partial<Choices>} changes */
  change(changes) {
    this.choices = { ...this.choices, ...changes };
    const { view, filters } = this.choices;
    const type = view === "timeline" && this.data.timeline ? this.data.timeline.type : this.choices.type;

    if (type !== this.sliceType || filters !== this.slice.filters) this.slice = new Slice(this.model, type, filters);
    this.sliceType = type;
    this.showControls();
    const hits = this.search();
    if (view === "flame") this.flame.show(this.slice, hits, this.choices);
    if (view === "methods") this.methods.show(this.slice, hits);
    if (view === "timeline") this.timeline?.show(filters);
    this.toAddress();
  }

  showControls() {
    const { view, type, search, inverted, folded } = this.choices;

    for (const other of VIEWS) {
      byId(other).hidden = other !== view;
      byId(`tab-${other}`).setAttribute("aria-selected", String(other === view));
    }
    byId("findings").hidden = view !== "flame" || !this.data.findings.length;
    byId("notes").hidden = view === "summary" || !byId("notes").childElementCount;
    byId("controls").hidden = view === "summary" || (view === "timeline" && !this.timeline);
    byId("type-label").hidden = view === "timeline";
    byId("searching").hidden = view === "timeline" || view === "summary";
    control("type").value = String(type);
    control("search").value = search;
    control("inverted").checked = inverted;
    control("folded").checked = folded;
    this.selectors.show(this.slice);
    hideTooltip();
  }

  /** Says how much matches, and returns which methods do. */
  search() {
    const { slice } = this;
    const matched = byId("matched");
    let hits;

    matched.textContent = "";
    try {
      hits = searchMethods(this.model, this.choices.search);
    } catch {
      matched.textContent = "Not a valid regexp";
    }
    if (!hits) return null;
    const { before, after } = slice.matched(hits);
    if (!before && !after) matched.append("No match");
    else if (this.model.isDiff) matched.append(changeElement(before, after, slice.unit));
    else matched.append(`${amountText(after, slice.unit)}, ${shareText(after, slice.total)}`);
    return hits;
  }
}

addEventListener("DOMContentLoaded", () => new Page(JSON.parse(byId("data").textContent ?? "")));
