// Clients' operations, as intervals.

/** @import { Interval, Step, Violation } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { classes, el } from "./dom.js";
import { partitionPoint } from "./history.js";

const ROLES = { conflict: "✕ cannot be ordered", source: "wrote what was seen" };
/** How many of the latest operations a step's panel shows, besides those that are cited. */
const LATEST = 6;

/**
 * Each request of a run, from the step that first receives it to the first that answers it.
 * @param {Step[]} steps
 */
export function operationsOf(steps) {
  /** @type {Map<number, Interval>} */
  const byId = new Map();
  for (const [index, { request, replies = [], text }] of steps.entries()) {
    if (request !== undefined && !byId.has(request)) {
      byId.set(request, { text, begin: index, failed: false });
    }
    for (const [id, response] of replies) {
      const open = byId.get(id);
      if (!open || open.end !== undefined) continue;
      Object.assign(open, { end: index, failed: response === null });
      if (response !== null) open.text += ` → ${response}`;
    }
  }
  return [...byId.values()];
}

/**
 * The operations that a violation cites, and the latest to have begun by a step.
 * @param {Interval[]} operations
 * @param {number} index
 * @param {Violation} [violation]
 * @returns {Interval[]}
 */
export function operationsAt(operations, index, violation) {
  const { unordered = [], evidence = [] } = violation ?? {};
  const begun = partitionPoint(operations, ({ begin }) => begin <= index);
  return operations.flatMap((operation, at) => {
    if (unordered.includes(operation.begin)) return { ...operation, role: "conflict" };
    const isSource = unordered.length > 0 && evidence.includes(operation.begin);
    if (isSource) return { ...operation, role: "source" };
    return begun - LATEST <= at && at < begun ? operation : [];
  });
}

/**
 * A bar for each operation. Only the order of their ends matters, so those are evenly spaced.
 * @param {Interval[]} intervals
 * @param {(position: number) => Child} place Names a line or a step.
 */
export function intervalChart(intervals, place) {
  const ends = new Set(intervals.flatMap(({ begin, end }) => [begin, end ?? begin]));
  const ranks = new Map([...ends].sort((a, b) => a - b).map((position, rank) => [position, rank]));
  /** @param {number} position */
  const percent = (position) => ((ranks.get(position) ?? 0) * 100) / ranks.size;
  const rows = intervals.map(({ text, begin, end, failed, role }) => {
    const right = end === undefined ? 100 : percent(end) + 50 / ranks.size;
    const until = end === undefined ? [", with no answer"] : [" to ", place(end)];
    const span = end === begin ? [] : until;
    const bar = el("div", {
      class: classes("bar", end === undefined && "open", failed && "failed"),
      style: `left:${percent(begin)}%;width:${right - percent(begin)}%`,
    });
    const when = el("small", {}, place(begin), span, failed && ", failed");
    const words = el("div", {}, `${text} `, when, role && el("b", {}, ` ${ROLES[role]}`));
    return el(
      "li",
      { class: role === "source" ? "writer" : role },
      words,
      el("div", { class: "track" }, bar),
    );
  });
  return el("ol", { class: "operations", "aria-label": "Operations" }, rows);
}
