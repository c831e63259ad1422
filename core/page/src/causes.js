/** @import { Step, Violation } from "./types.js" */
/** @import { Trace } from "./trace.js" */

/** How many of the messages that led straight to a violation are kept out of folds. */
const CHAIN = 6;

/** What could have caused a violation. */
export class Causes {
  /**
   * @param {Trace} trace
   * @param {Violation} violation
   */
  constructor(trace, violation) {
    const { steps, nodes, beliefStyles } = trace;
    this.violation = violation;
    const end = violation.step ?? -1;
    // If time passed after the last step, that step is not to blame.
    const missedDeadline = (violation.micros ?? 0) > (steps[end]?.micros ?? Infinity);
    // Nor is any one step of a loop, or any one node.
    const loops = trace.repeats(end);
    const actor = loops ? undefined : steps[end]?.node;
    // A deadline can pass during a step of any node, so the nodes that it names come first.
    const named =
      violation.nodes.length > 0 ? violation.nodes : [actor ?? [...nodes.keys()]].flat();

    /** @type {Set<number>} The failing step, the step that sent its message, and so on. */
    this.chain = new Set();
    /** @type {number | undefined} */
    let link = !missedDeadline && named.includes(actor ?? -1) ? end : undefined;
    while (link !== undefined && this.chain.size < CHAIN) {
      this.chain.add(link);
      link = steps[link].cause;
    }

    const changed = this.chain.has(end) ? steps[end].update?.beliefs : undefined;
    /** Where nodes hold beliefs: whom the violation is about. */
    this.subjects = beliefStyles.size > 0 ? (changed?.map(([peer]) => peer) ?? named) : undefined;

    const replaced = (changed ?? []).map(([peer]) => nodes[actor ?? 0].beliefs.get(peer));
    const setters = replaced.map((series) => series?.setAt(end - 1) ?? -1);
    const cited = new Set(violation.evidence.length > 0 ? violation.evidence : setters);
    /** The steps that its checker cites or else, those that set the beliefs that it overwrote. */
    this.evidence = [...cited].filter((at) => at >= 0 && at !== end).sort((a, b) => a - b);

    /** For each node, its last step in the causal past. */
    const frontier = nodes.map((_, node) => (named.includes(node) ? end : -1));
    /** @param {number} index */
    const reach = (index) => {
      const { node } = steps[index];
      if (node !== undefined) frontier[node] = Math.max(frontier[node], index);
    };
    this.evidence.forEach(reach);
    /** Whether each step is a fault, or happened in Lamport's sense, before the violation or its evidence. */
    this.past = new Uint8Array(steps.length);
    for (let index = Math.max(end, this.evidence.at(-1) ?? end); index >= 0; index--) {
      const { is, node, cause } = steps[index];
      if (is === "crash" || is === "pause" || is === "leave") this.past[index] = 1;
      if (node !== undefined && index > frontier[node]) continue;
      this.past[index] = 1;
      if (cause !== undefined) reach(cause);
    }
  }

  /**
   * Whether a step's news may be part of the story. News of other nodes is not.
   * @param {Step} step
   */
  bearsOn({ node = -1, update }) {
    const about = update?.beliefs?.map(([peer]) => peer) ?? [];
    if (update?.fields || about.length === 0) about.push(node);
    return this.subjects?.some((subject) => about.includes(subject)) ?? true;
  }
}

/**
 * The step that sent a step's message. Without one, it is the latest earlier step that is evidence,
 * or at which the node had news that bears on the violation.
 * @param {Trace} trace
 * @param {Causes | undefined} causes
 * @param {number} index
 */
export function causeOf({ steps, routine }, causes, index) {
  const { node, cause } = steps[index];
  if (cause !== undefined) return cause;
  for (let at = index - 1; at >= 0; at--) {
    const news = steps[at].node === node && !routine[at] && (causes?.bearsOn(steps[at]) ?? true);
    if (news || causes?.evidence.includes(at)) return at;
  }
  return index;
}
