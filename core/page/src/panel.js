// All that is known of the current step.

/** @import { Step, View, Violation } from "./types.js" */
/** @import { Child } from "./dom.js" */
/** @import { Causes } from "./causes.js" */
/** @import { Trace } from "./trace.js" */
import { classes, el } from "./dom.js";
import { stateTables } from "./states.js";
import { fragmentOf } from "./view.js";
import { changesOf, grouped, seconds, trigger } from "./words.js";

/**
 * @param {Trace} trace
 * @param {View} view
 * @param {Causes | undefined} causes
 */
export function stepPanel(trace, view, causes) {
  const index = view.step;
  const step = trace.steps[index];
  /** @param {number} to */
  const link = (to) => {
    const href = fragmentOf(trace, { ...view, step: to });
    return el("a", { href }, `step ${grouped(trace.number(to))}`);
  };
  const violations = trace.run.violations.filter(({ step = index }) => step === index);
  const who = step.node !== undefined && el("b", {}, `${trace.names[step.node]} `);
  const faults = trace.faults.filter(({ begin, end }) => begin < index && index < end);
  const relation = causes?.past[index] ? "in the causal past of" : "outside the causal past of";
  const failing = causes?.violation.step;
  return el(
    "div",
    {},
    el(
      "h2",
      {},
      `Step ${grouped(trace.number(index))}`,
      step.micros !== undefined && ` at ${seconds(step.micros)}`,
      failing !== undefined && failing !== index && el("small", {}, ` ${relation} `, link(failing)),
    ),
    el("p", { class: "headline", "aria-live": "polite" }, who, trigger(trace, index).whole),
    // Each part keeps its place among its siblings, which `patch` goes by.
    el("div", {}, violations.map(violationBox), comparisonTable(trace, step)),
    el(
      "dl",
      {},
      step.cause !== undefined && facts("Sent at", [link(step.cause)]),
      facts("Changes", Object.values(changesOf(trace, index)).flat()),
      facts("Reports", step.events ?? []),
      facts("Sends", sendList(trace, index, link)),
      facts("Logs", step.logs ?? []),
      facts(
        "Faults",
        faults.map(({ begin, text }) => [`${text}, since `, link(begin)]),
      ),
    ),
    sourceLines(trace, step),
    el("div", {}, stateTables(trace, view, causes?.violation.nodes ?? [])),
  );
}

/** @param {Violation} violation */
export function violationBox({ property, message, micros }) {
  const when = micros !== undefined && ` at ${seconds(micros)}`;
  return el("div", { class: "failure-box" }, el("b", {}, `✕ ${property} fails`, when), message);
}

/**
 * @param {string} name
 * @param {(Child | Child[])[]} items
 */
function facts(name, items) {
  if (items.length === 0) return [];
  const list = items.map((item) => el("div", {}, item));
  return [el("dt", {}, name), el("dd", {}, list)];
}

/**
 * Each message that a step sent, with its fate.
 * @param {Trace} trace
 * @param {number} index
 * @param {(to: number) => HTMLElement} link
 */
function sendList(trace, index, link) {
  const arrivals = trace.arrivals.get(index) ?? [];
  return (trace.steps[index].sends ?? []).map(([to, text, lost]) => {
    const own = arrivals.filter(
      (at) => trace.steps[at].node === to && trace.steps[at].text === text,
    );
    const arrived = own.flatMap((at, nth) => [nth ? " and " : "arrives at ", link(at)]);
    const missing = lost === null ? "not seen to arrive" : el("b", {}, `✕ lost (${lost})`);
    const fate = el("small", {}, own.length > 0 ? arrived : missing);
    return [`to ${trace.names[to]}: ${text} `, fate];
  });
}

/**
 * @param {Trace} trace
 * @param {Step} step
 */
function comparisonTable(trace, { compared }) {
  if (compared === undefined) return undefined;
  const heads = ["", "model expects", "", "log records"].map((name) => el("th", {}, name));
  const rows = trace.run.comparisons[compared].map(([field, expected, recorded]) => {
    const differs = expected !== recorded;
    const cells = [expected, differs ? "≠" : "=", recorded].map((text) => el("td", {}, text));
    return el("tr", { class: classes(differs && "differs") }, el("th", {}, field), cells);
  });
  return el("table", { class: "comparisons" }, el("tr", {}, heads), rows);
}

/**
 * @param {Trace} trace
 * @param {Step} step
 */
function sourceLines(trace, { source = [] }) {
  const lines = source.map(([file, line, text]) => [
    el("cite", {}, `${trace.run.files[file]}:${line}`),
    el("pre", {}, text),
  ]);
  return el("div", { class: "source" }, lines.flat());
}
