// What a reader must know of a run before its steps.

/** @import { Run } from "./types.js" */
/** @import { Trace } from "./trace.js" */
import { el } from "./dom.js";
import { count, grouped } from "./words.js";

/** The most nodes that the notice of a stopped replay names. */
const MOST_STOPS = 4;

/**
 * How the run was found, how to run it again, and what the page leaves out.
 * @param {Trace} trace
 */
export function notices(trace) {
  const { run } = trace;
  const command = run.command ? [" Run it again: ", el("code", {}, run.command)] : [];
  return el(
    "div",
    { class: "notices" },
    run.notes.length + command.length > 0 &&
      el("p", { class: "origin" }, run.notes.join(" "), command),
    run.omittedBefore + run.omittedAfter > 0 && omissionNotice(run),
    run.loopAfter !== undefined && loopNotice(trace, run.loopAfter),
    trace.stops.length > 0 && run.steps.length > 0 && stopNotice(trace),
  );
}

/** @param {Run} run */
function omissionNotice({ steps, omittedBefore, omittedAfter, violations }) {
  const parts = [
    omittedBefore > 0 && `${count(omittedBefore, "earlier step")}`,
    omittedAfter > 0 && `${count(omittedAfter, "later step")}`,
  ];
  const which = violations.length > 0 ? "around the failure" : "at its end";
  const kept = `This run is too long for one page, which keeps ${count(steps.length, "step")}`;
  const text = `${kept} ${which}. Left out: ${parts.filter(Boolean).join(" and ")}.`;
  return el("p", { class: "notice" }, text);
}

/**
 * @param {Trace} trace
 * @param {number} after
 */
function loopNotice(trace, after) {
  const length = trace.steps.length - 1 - after;
  const step = `step ${grouped(trace.number(after))}`;
  const text =
    length > 0
      ? `After ${step}, with no more faults, a loop of ${count(length, "step")} returns to the same state, and can repeat for ever.`
      : `After ${step}, with no more faults, nothing more need happen.`;
  return el("p", { class: "notice loop" }, text);
}

/** @param {Trace} trace */
function stopNotice(trace) {
  const stops = trace.stops.map(({ node, last, left }) => {
    const own = trace.steps[last]?.stop || trace.violationsAt.has(last);
    const step = `step ${grouped(trace.number(last))}`;
    const where = last < 0 ? "before the steps shown" : `${own ? "at" : "after"} ${step}`;
    return `${trace.names[node]} ${where}${left > 0 ? `, with ${count(left, "action")} left` : ""}`;
  });
  if (stops.length > MOST_STOPS) {
    stops.splice(MOST_STOPS, Infinity, count(stops.length - MOST_STOPS, "more node"));
  }
  return el("p", { class: "notice stopped" }, `Replay stopped for ${stops.join("; ")}.`);
}
