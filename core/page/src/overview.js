/** @import { View } from "./types.js" */
/** @import { Trace } from "./trace.js" */
import { classes, el } from "./dom.js";

/** Up to so many nodes get a strip with words, or else a thin one. */
const MOST_STRIPS = { wordy: 6, thin: 32 };
/** Faults that overlap are stacked, up to this many. */
const MOST_FAULT_STRIPS = 3;
/** Nothing is drawn finer than this share of the run. */
const GRAIN = 1 / 500;

/** The whole run from left to right, with the slider over it. */
export class Overview {
  #strips = el("div", { "aria-hidden": "true" });

  /**
   * @param {Trace} trace
   * @param {(index: number) => void} go
   */
  constructor(trace, go) {
    this.trace = trace;
    const range = { min: trace.number(0), max: trace.number(trace.steps.length - 1) };
    this.slider = el("input", { type: "range", "aria-label": "Step", ...range });
    this.slider.addEventListener("input", () => go(this.slider.valueAsNumber - range.min));
    this.element = el("section", { class: "overview" }, this.#strips, this.slider);
  }

  /** @param {View} view */
  draw(view) {
    const { trace } = this;
    const nodes = [...trace.nodes.keys()].filter((node) => !view.hiddenNodes.has(node));
    const wordy = nodes.length <= MOST_STRIPS.wordy;
    const strips = (nodes.length > MOST_STRIPS.thin ? [] : nodes).map((node) => {
      const { look } = trace.nodes[node];
      const pieces = [];
      for (let begin = 0; begin < trace.steps.length; ) {
        const at = look.indexAt(begin);
        const changes = look.steps[at + 1] ?? trace.steps.length;
        const end = Math.max(changes, begin + Math.floor(trace.steps.length * GRAIN));
        const { style, word } = look.values[at];
        pieces.push(this.#piece(begin, end, style, wordy ? word : ""));
        begin = end;
      }
      return wordy ? strip(trace.names[node], pieces) : strip("", pieces, "thin");
    });
    const failures = [...trace.violationsAt].map(([index, [{ property }]]) => {
      const late = index > trace.steps.length / 2;
      const text = late ? `${property} ✕` : `✕ ${property}`;
      const [begin, end] = late ? [0, index + 1] : [index, trace.steps.length];
      return this.#piece(begin, end, classes("failure", late && "late"), text);
    });
    strips.push(...this.#faultStrips());
    if (failures.length > 0) strips.push(strip("fails", failures));
    this.#strips.replaceChildren(...(strips.length > 0 ? strips : [strip("run", [])]));
  }

  #faultStrips() {
    /** @type {{ end: number, pieces: HTMLElement[] }[]} */
    const stack = [];
    for (const { begin, end, text } of this.trace.faults) {
      const free = stack.find((level) => level.end <= begin);
      if (!free && stack.length < MOST_FAULT_STRIPS) stack.push({ end, pieces: [] });
      const level = free ?? stack[stack.length - 1];
      level.end = end;
      level.pieces.push(this.#piece(begin, end, "struck", text));
    }
    return stack.map(({ pieces }, at) => strip(at === 0 ? "faults" : "", pieces));
  }

  /**
   * @param {number} begin
   * @param {number} end
   * @param {string} style
   * @param {string} text
   */
  #piece(begin, end, style, text) {
    const percent = 100 / this.trace.steps.length;
    const place = `left:${begin * percent}%;width:${(end - begin) * percent}%`;
    return el("span", { class: style, style: place }, text);
  }
}

/**
 * @param {string} name
 * @param {HTMLElement[]} pieces
 */
function strip(name, pieces, style = "") {
  return el(
    "div",
    { class: `strip ${style}` },
    el("b", { title: name }, name),
    el("div", {}, pieces),
  );
}
