// Clients' operations, as intervals.

/** @import { Interval } from "./types.js" */
/** @import { Child } from "./dom.js" */
import { classes, el } from "./dom.js";

const ROLES = { conflict: "✕ cannot be ordered", source: "wrote what was seen" };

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
    const span = end === undefined ? [", with no answer"] : [" to ", place(end)];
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
