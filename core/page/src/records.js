// What the logs say of a step, beside what the model says.

/** @import { Step } from "./types.js" */
/** @import { Trace } from "./trace.js" */
import { classes, el } from "./dom.js";

/**
 * @param {Trace} trace
 * @param {Step} step
 */
export function comparisonTable(trace, { compared }) {
  if (compared === undefined) return undefined;
  const heads = ["", "model expects", "", "log records"].map((name) => el("th", {}, name));
  const all = trace.run.comparisons[compared];
  const differing = all.filter(([, expected, recorded]) => expected !== recorded);
  const rows = [...new Set([...differing, ...all])].map(([field, expected, recorded]) => {
    const differs = expected !== recorded;
    const cells = [expected, differs ? "≠" : "=", recorded].map((text) => el("td", {}, text));
    return el("tr", { class: classes(differs && "differs") }, el("th", {}, field), cells);
  });
  return el("table", { class: "comparisons" }, el("tr", {}, heads), rows);
}

/**
 * A step's log lines: those at fault, each with the reason, and the others.
 * @param {Trace} trace
 * @param {Step} step
 */
export function sourceLines({ run }, { source = [] }) {
  const [cited, others] = [el("div", { class: "source cited" }), el("div", { class: "source" })];
  for (const [file, line, text] of source) {
    const citation = run.citations.find((it) => it[0] === file && it[1] === line);
    const label = citation && el("b", {}, `✕ ${citation[2] || "this line"} `);
    const place = el("cite", {}, `${run.files[file]}:${line}`);
    (citation ? cited : others).append(el("div", {}, label, place, el("pre", {}, text)));
  }
  return { cited, others };
}
