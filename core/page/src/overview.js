/** @import { Span, View } from "./types.js" */
/** @import { Trace } from "./trace.js" */
import { classes, el } from "./dom.js";
import { grouped, seconds } from "./words.js";

/** Up to so many nodes get a strip with words, or else a thin one. */
const MOST_STRIPS = { wordy: 6, thin: 32 };
/** Faults that overlap are stacked, up to this many. */
const MOST_FAULT_STRIPS = 4;
/** Nothing is drawn finer than this share of the run. */
const GRAIN = 1 / 500;
/** The shares of the run at which the axis has a label. */
const TICKS = [0, 0.25, 0.5, 0.75, 1];

/** The whole run from left to right, with the slider over it. */
export class Overview {
  #strips = el("div", { "aria-hidden": "true" });
  #legend = el("p", { class: "legend" });

  /**
   * @param {Trace} trace
   * @param {(index: number) => void} go
   */
  constructor(trace, go) {
    this.trace = trace;
    const range = { min: trace.number(0), max: trace.number(trace.steps.length - 1) };
    this.slider = el("input", { type: "range", "aria-label": "Step", ...range });
    this.slider.addEventListener("input", () => go(this.slider.valueAsNumber - range.min));
    this.element = el(
      "section",
      { class: "overview" },
      el("div", {}, this.#strips, this.slider),
      this.#legend,
    );
  }

  /** @param {View} view */
  draw(view) {
    const { trace } = this;
    const nodes = [...trace.nodes.keys()].filter((node) => !view.hiddenNodes.has(node));
    const wordy = nodes.length <= MOST_STRIPS.wordy;
    /** @type {Map<string, string>} */
    const styles = new Map();
    const strips = (nodes.length > MOST_STRIPS.thin ? [] : nodes).map((node) => {
      const { look } = trace.nodes[node];
      const pieces = [];
      for (let begin = 0; begin < trace.steps.length; ) {
        const at = look.indexAt(begin);
        const changes = look.steps[at + 1] ?? trace.steps.length;
        const end = Math.max(changes, begin + Math.floor(trace.steps.length * GRAIN));
        const { style, word } = look.values[at];
        pieces.push(this.#piece(begin, end, style, wordy ? word : ""));
        styles.set(word, style);
        begin = end;
      }
      return wordy ? strip(trace.names[node], pieces, "node") : strip("", pieces, "thin");
    });
    strips.push(...this.#faultStrips());
    const { loopAfter = Infinity, steps } = trace.run;
    if (trace.repeats(steps.length - 1)) {
      strips.push(
        strip("loop", [this.#piece(loopAfter + 1, steps.length, "struck fault", "for ever")]),
      );
    }
    if (trace.violationsAt.size > 0) strips.push(this.#failureStrip());
    this.#strips.replaceChildren(...strips, this.#axis());
    const chips = [...styles].map(([word, style]) => el("span", { class: `chip ${style}` }, word));
    this.#legend.replaceChildren(...chips);
  }

  /** Steps are evenly spaced, and so times are not. */
  #axis() {
    const { trace } = this;
    const places = (trace.steps.at(-1)?.micros ?? 0) < 5e6 ? 3 : 1;
    const last = trace.steps.length - 1;
    const ticks = [...new Set(TICKS.map((share) => Math.round(share * last)))].map((index) => {
      const text = seconds(trace.steps[index].micros, places) || grouped(trace.number(index));
      return el(
        "time",
        { style: `left:${index === last ? 100 : (index * 100) / (last + 1)}%` },
        text,
      );
    });
    return strip(trace.steps[0].micros === undefined ? "step" : "time", ticks, "axis");
  }

  /** Each rule is named in the room between its mark and the one before, or after if it is last. */
  #failureStrip() {
    const { violationsAt, steps } = this.trace;
    const places = [...violationsAt.keys()].sort((a, b) => a - b);
    const pieces = places.map((index, at) => {
      const rules = (violationsAt.get(index) ?? []).map(({ rule }) => rule).join(", ");
      const begin = (places[at - 1] ?? -1) + 1;
      const after = at === places.length - 1 && steps.length - index > index + 1 - begin;
      const [from, to] = after ? [index, steps.length] : [begin, index + 1];
      return this.#piece(from, to, classes("failure", !after && "late"), rules);
    });
    return strip("fails", pieces);
  }

  #faultStrips() {
    /** @type {Span[][]} */
    const stack = [];
    for (const span of this.trace.faults) {
      const free = stack.find((level) => level[level.length - 1].end <= span.begin);
      if (!free && stack.length < MOST_FAULT_STRIPS) stack.push([]);
      (free ?? stack[stack.length - 1]).push(span);
    }
    return stack.map((level, nth) => {
      // The words of a short fault run on until the next begins.
      const pieces = level.flatMap(({ begin, end, text }, at) => [
        this.#piece(Math.max(0, begin), end, "struck", ""),
        this.#piece(
          Math.max(0, begin),
          level[at + 1]?.begin ?? this.trace.steps.length,
          "fault",
          text,
        ),
      ]);
      return strip(nth === 0 ? "faults" : "", pieces);
    });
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
