// The URL's fragment, such as `#run=2&step=120&hide-kind=gossip`.

/** @import { View } from "./types.js" */
/** @import { Trace } from "./trace.js" */

/**
 * The index that the fragment's `name` gives, counted from `first` and kept below `length`.
 * @param {string} name
 * @param {number} first
 * @param {number} length
 */
export function indexInFragment(name, first, length) {
  const text = new URLSearchParams(location.hash.slice(1)).get(name) ?? "";
  return /^\d+$/.test(text) ? Math.max(0, Math.min(Number(text) - first, length - 1)) : undefined;
}

/**
 * By default, a run opens at its first violation, or else at its end.
 * @param {Trace} trace
 * @param {number} run
 * @returns {View}
 */
export function readView(trace, run) {
  const fragment = new URLSearchParams(location.hash.slice(1));
  const { steps, violations } = trace.run;
  const linked = indexInFragment("step", trace.number(0), steps.length);
  const atLinked = Math.max(
    0,
    violations.findIndex(({ step }) => linked !== undefined && step === linked),
  );
  const violation = indexInFragment("violation", 1, violations.length) ?? atLinked;
  const nodes = fragment.getAll("hide-node").map(Number);
  return {
    run,
    step: linked ?? violations[violation]?.step ?? steps.length - 1,
    violation,
    fold: fragment.get("fold") !== "no",
    dim: fragment.get("dim") !== "no",
    hiddenNodes: new Set(nodes.filter((node) => node in trace.nodes)),
    hiddenKinds: new Set(fragment.getAll("hide-kind").filter((kind) => trace.kindCounts.has(kind))),
  };
}

/**
 * @param {Trace} trace
 * @param {View} view
 */
export function fragmentOf(trace, view) {
  const fragment = new URLSearchParams();
  if (view.run > 0) fragment.set("run", String(view.run + 1));
  if (trace.run.violations.length > 1) fragment.set("violation", String(view.violation + 1));
  fragment.set("step", String(trace.number(view.step)));
  if (!view.fold) fragment.set("fold", "no");
  if (!view.dim) fragment.set("dim", "no");
  for (const node of view.hiddenNodes) fragment.append("hide-node", String(node));
  for (const kind of view.hiddenKinds) fragment.append("hide-kind", kind);
  return `#${fragment}`;
}
