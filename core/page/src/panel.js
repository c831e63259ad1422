// All that is known of the current step.

/** @import { View, Violation } from "./types.js" */
/** @import { Child } from "./dom.js" */
/** @import { Causes } from "./causes.js" */
/** @import { Trace } from "./trace.js" */
import { classes, el } from "./dom.js";
import { intervalChart, operationsAt } from "./operations.js";
import { comparisonTable, sourceLines } from "./records.js";
import { stateTables } from "./states.js";
import { isWarning } from "./trace.js";
import { fragmentOf } from "./view.js";
import { changesOf, grouped, seconds, standardError, trigger } from "./words.js";

/**
 * Makes a link to a step, or only its text if the page lacks that step.
 * @typedef {(index: number | undefined, text?: string) => Child} Link
 */

/**
 * @param {Trace} trace
 * @param {View} view
 * @returns {Link}
 */
export function linker(trace, view) {
  // A large matrix has a thousand links, and only the step differs among them.
  const [before, after] = fragmentOf(trace, view).split(/(?<=[#&]step=)\d+/);
  return (index = -1, text) => {
    if (index < 0 || text === "") return text ?? "before the first step shown";
    const name = `step ${grouped(trace.number(index))}`;
    const href = before + trace.number(index) + after;
    return el("a", { href, title: text && `Set at ${name}` }, text ?? name);
  };
}

/**
 * @param {Trace} trace
 * @param {View} view
 * @param {Causes | undefined} causes
 */
export function stepPanel(trace, view, causes) {
  const index = view.step;
  const step = trace.steps[index];
  const link = linker(trace, view);
  const violations = trace.run.violations.filter(({ step = index }) => step === index);
  const who = step.node !== undefined && el("b", {}, `${trace.names[step.node]} `);
  const faults = trace.faults.filter(({ begin, end }) => begin < index && index < end);
  const relation = causes?.past[index] ? "in the causal past of" : "outside the causal past of";
  const elsewhere = causes !== undefined && causes.violation.step !== index;
  const { cited, others } = sourceLines(trace, step);
  const { events = [], sends = [] } = step.expected ?? {};
  const modelled = sends.map(([to, text]) => `sends to ${trace.names[to]}: ${text}`);
  const operations = operationsAt(trace.operations, index, causes?.violation);
  const clients = [el("h3", {}, "Clients' operations"), intervalChart(operations, link)];
  return el(
    "div",
    {},
    // Each part keeps its place among its siblings, which `patch` goes by.
    el("div", {}, violations.map(violationBox), causes && evidenceList(causes, index, link)),
    el(
      "h2",
      {},
      `Step ${grouped(trace.number(index))}`,
      step.micros !== undefined && ` at ${seconds(step.micros)}`,
      elsewhere && el("small", {}, ` ${relation} the violation at `, link(causes.violation.step)),
    ),
    el("p", { class: "headline", "aria-live": "polite" }, who, trigger(trace, index).whole),
    el("div", {}, cited, comparisonTable(trace, step)),
    el("div", {}, operations.length > 0 ? clients : []),
    el(
      "dl",
      {},
      step.cause !== undefined && facts("Sent at", [link(step.cause)]),
      facts("Changes", Object.values(changesOf(trace, index)).flat()),
      facts("Reports", step.events ?? []),
      facts("Disk", step.disk ?? []),
      facts("Sends", sendList(trace, index, link)),
      facts("The model", [...events, ...modelled]),
      facts("Replay", step.stop ? [`stops here: ${step.stop}`] : []),
      facts(
        "Faults",
        faults.map(({ begin, text }) => [`${text}, since `, link(begin)]),
      ),
    ),
    logBoxes(step.logs ?? []),
    others,
    el("div", {}, stateTables(trace, view, causes?.violation.nodes ?? [], link)),
  );
}

/**
 * What a node logged, and what a guest wrote to its standard error.
 * @param {string[]} lines
 */
function logBoxes(lines) {
  const written = lines.flatMap((line) => standardError(line) ?? []);
  const logs = lines
    .filter((line) => standardError(line) === undefined)
    .map((line) => el("pre", { class: classes("log", isWarning(line) && "warning") }, line));
  const stderr = el("pre", { class: "log stderr" }, written.join("\n"));
  return el(
    "div",
    {},
    logs.length > 0 ? [el("h3", {}, "Logged in this step"), ...logs] : [],
    written.length > 0 ? [el("h3", {}, "Standard error"), stderr] : [],
  );
}

/** @param {Violation} violation */
export function violationBox({ rule, message, micros }) {
  const when = micros !== undefined && ` at ${seconds(micros)}`;
  return el("div", { class: "failure-box" }, el("b", {}, `✕ ${rule} fails`, when), message);
}

/**
 * The way to the violation and to its evidence, from any step.
 * @param {Causes} causes
 * @param {number} index
 * @param {Link} link
 */
function evidenceList({ violation, evidence }, index, link) {
  const { rule, step } = violation;
  const links = evidence.flatMap((at, nth) => [
    nth ? ", " : "Evidence: ",
    at === index ? el("b", {}, "this step") : link(at),
  ]);
  const failure = step === index ? [] : [el("b", {}, `✕ ${rule}`), " fails at ", link(step), ". "];
  return el("p", { class: "trail" }, failure, links);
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
 * @param {Link} link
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
