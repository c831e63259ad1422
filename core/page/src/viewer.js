/** @import { Row, View } from "./types.js" */
/** @import { Trace } from "./trace.js" */
import { Causes, causeOf } from "./causes.js";
import { Toolbar } from "./controls.js";
import { Diagram } from "./diagram.js";
import { el, patch } from "./dom.js";
import { Overview } from "./overview.js";
import { stepPanel } from "./panel.js";
import { Rows } from "./rows.js";
import { markWideTables } from "./states.js";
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
    /** @type {Causes | undefined} */
    this.causes = undefined;
    this.rows = this.#layOut();
    this.diagram = new Diagram(trace, this.rows, this.causes, (row) => this.#choose(row));
    this.overview = new Overview(trace, (index) => this.go(index));
    this.toolbar = new Toolbar(this);
    const body = el("div", { class: "body" }, this.diagram.element, this.#panel);
    parent.append(this.overview.element, this.toolbar.element, body);
    this.show(view);
    this.#staleHash = undefined;
    new ResizeObserver(() => markWideTables(this.#panel)).observe(body);
  }

  /** @param {View} view */
  show(view) {
    if (view.fold !== this.view.fold) this.#unfolded.clear();
    this.view = view;
    this.overview.draw(view);
    this.#update(true);
  }

  /**
   * A step that fails brings its own violation into view.
   * @param {number} index
   */
  go(index) {
    const { trace, view } = this;
    const step = Math.max(0, Math.min(index, trace.steps.length - 1));
    const own = trace.run.violations.findIndex((violation) => violation.step === step);
    if (own >= 0 && step !== this.causes?.violation.step) view.violation = own;
    this.#select(step);
  }

  /** @param {number} distance In shown steps. */
  move(distance) {
    this.go(this.rows.neighbour(distance));
  }

  goToCause() {
    this.#jump(causeOf(this.trace, this.causes, this.view.step));
  }

  /** Goes to the evidence before the current step, and from the first back to the violation. */
  goToEvidence() {
    const { evidence = [], violation } = this.causes ?? {};
    const { step } = this.view;
    const earlier = step === violation?.step ? evidence : evidence.filter((at) => at < step);
    this.#jump(earlier.at(-1) ?? violation?.step ?? step);
  }

  /** Goes to the violation in view or, from there, to the next. */
  goToViolation() {
    const { violations } = this.trace.run;
    const first = this.view.violation + Number(this.view.step === this.causes?.violation.step);
    for (let at = first; at < first + violations.length; at++) {
      const { step } = violations[at % violations.length];
      if (step !== undefined) return this.#jump(step, at % violations.length);
    }
  }

  /** Writes the view to the URL, unless the reader has followed a link or gone back meanwhile. */
  settleUrl() {
    if (location.hash !== this.#staleHash) return;
    this.#staleHash = undefined;
    history.replaceState(null, "", fragmentOf(this.trace, this.view));
  }

  /** @param {number} index */
  #select(index) {
    this.view.step = index;
    this.#update(this.rows.guest !== undefined || !this.rows.hasOwnRow(index));
  }

  /**
   * Moves as a link does, so that the browser's Back returns.
   * @param {number} step
   */
  #jump(step, violation = this.view.violation) {
    if (step === this.view.step && violation === this.view.violation) return;
    this.settleUrl();
    this.view.violation = violation;
    history.pushState(null, "", fragmentOf(this.trace, { ...this.view, step }));
    this.#select(step);
  }

  /** @param {Row} row */
  #choose(row) {
    if (row.violation) this.view.violation = this.trace.run.violations.indexOf(row.violation);
    if (row.is !== "fold") return row.violation ? this.#select(row.first) : this.go(row.first);
    const steps = this.rows.stepsIn(row);
    for (const index of steps) this.#unfolded.add(index);
    this.go(steps[0]);
  }

  #layOut() {
    const { chain = [], evidence = [] } = this.causes ?? {};
    const unfolded = new Set([...this.#unfolded, ...chain, ...evidence]);
    return new Rows(this.trace, this.view, unfolded);
  }

  /** @param {boolean} rowsChanged */
  #update(rowsChanged) {
    const { trace, view, diagram } = this;
    const violation = trace.run.violations[view.violation];
    const refocused = violation?.step !== undefined && violation !== this.causes?.violation;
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
    markWideTables(this.#panel);
    if (focused && !this.#panel.contains(document.activeElement)) this.#panel.focus();
    clearTimeout(this.#urlTimer);
    this.#staleHash = location.hash;
    this.#urlTimer = setTimeout(() => this.settleUrl(), URL_DELAY_MS);
  }
}
