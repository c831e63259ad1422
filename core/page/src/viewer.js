/** @import { Row, View } from "./types.js" */
/** @import { Trace } from "./trace.js" */
import { Causes } from "./causes.js";
import { Toolbar } from "./controls.js";
import { Diagram } from "./diagram.js";
import { el, patch } from "./dom.js";
import { Overview } from "./overview.js";
import { stepPanel } from "./panel.js";
import { Rows } from "./rows.js";
import { fragmentOf } from "./view.js";

/** Browsers limit how often a page may change its URL, so it waits for a pause in stepping. */
const URL_DELAY_MS = 100;

/** One run on the screen. It holds the view, and keeps each part in line with it. */
export class Viewer {
  /** @type {Set<number>} The steps of the folds that the reader opened. */
  #unfolded = new Set();
  #panel = el("aside", { class: "panel", "aria-label": "Current step", tabindex: 0 });
  #urlTimer = 0;
  /** @type {string | undefined} The fragment that the view has moved on from. */
  #staleHash;

  /**
   * @param {Trace} trace A run with at least one step.
   * @param {View} view
   * @param {HTMLElement} parent
   */
  constructor(trace, view, parent) {
    this.trace = trace;
    this.view = view;
    const violation = trace.run.violations.find(({ step }) => step !== undefined);
    this.causes = violation && new Causes(trace, violation);
    this.rows = this.#layOut();
    this.diagram = new Diagram(trace, this.rows, this.causes, (row) => this.#choose(row));
    this.overview = new Overview(trace, (index) => this.go(index));
    this.toolbar = new Toolbar(this);
    const body = el("div", { class: "body" }, this.diagram.element, this.#panel);
    parent.append(this.overview.element, this.toolbar.element, body);
    this.show(view);
    this.#staleHash = undefined;
  }

  /** @param {View} view */
  show(view) {
    if (view.fold !== this.view.fold) this.#unfolded.clear();
    this.view = view;
    this.overview.draw(view);
    this.#update(true);
  }

  /** @param {number} index */
  go(index) {
    this.view.step = Math.max(0, Math.min(index, this.trace.steps.length - 1));
    this.#update(this.rows.guest !== undefined || !this.rows.hasOwnRow(this.view.step));
  }

  /** @param {number} distance In shown steps. */
  move(distance) {
    this.go(this.rows.neighbour(distance));
  }

  goToCause() {
    this.go(this.trace.steps[this.view.step].cause ?? this.view.step);
  }

  goToViolation() {
    const steps = [...this.trace.violationsAt.keys()].sort((a, b) => a - b);
    this.go(steps.find((step) => step > this.view.step) ?? steps[0] ?? this.view.step);
  }

  /** Writes the view to the URL, unless the reader has followed a link or gone back meanwhile. */
  settleUrl() {
    if (location.hash !== this.#staleHash) return;
    this.#staleHash = undefined;
    history.replaceState(null, "", fragmentOf(this.trace, this.view));
  }

  /** @param {Row} row */
  #choose(row) {
    if (row.is !== "fold") return this.go(row.first);
    const steps = this.rows.stepsIn(row);
    for (const index of steps) this.#unfolded.add(index);
    this.go(steps[0]);
  }

  #layOut() {
    const unfolded = new Set([...this.#unfolded, ...(this.causes?.chain ?? [])]);
    return new Rows(this.trace, this.view, unfolded);
  }

  /** @param {boolean} rowsChanged */
  #update(rowsChanged) {
    const { trace, view, diagram } = this;
    const [violation] = trace.violationsAt.get(view.step) ?? [];
    const refocused = violation !== undefined && violation !== this.causes?.violation;
    if (refocused) diagram.causes = this.causes = new Causes(trace, violation);
    if (rowsChanged || refocused) {
      this.rows = this.#layOut();
      diagram.setRows(this.rows, view.step);
    }
    this.toolbar.update();
    this.overview.slider.valueAsNumber = trace.number(view.step);
    diagram.reveal();
    // A link that was followed by keyboard may be about to go, and the focus must not go with it.
    const focused = this.#panel.contains(document.activeElement);
    patch(this.#panel, stepPanel(trace, view, this.causes));
    if (focused && !this.#panel.contains(document.activeElement)) this.#panel.focus();
    clearTimeout(this.#urlTimer);
    this.#staleHash = location.hash;
    this.#urlTimer = setTimeout(() => this.settleUrl(), URL_DELAY_MS);
  }
}
