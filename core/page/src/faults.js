/** @import { Run, Span } from "./types.js" */

/** @type {Partial<Record<string, string>>} What each kind of step does to its node. */
const HALTS = { crash: "crashes", leave: "leaves", pause: "is paused" };

/**
 * The faults of the network and of nodes, in the order in which they begin.
 * @param {Run} run
 * @param {string[]} names
 */
export function faultSpans({ steps, initial, earlierFaults, omittedBefore }, names) {
  /** @type {Span[]} */
  const spans = [];
  /** @type {Map<string, Span>} */
  const inForce = new Map();
  /** @type {(key: string, index: number) => void} */
  const end = (key, index) => {
    const span = inForce.get(key);
    if (span) span.end = index;
    inForce.delete(key);
  };
  /** @type {(key: string, index: number, nodes: number[], text: string) => void} */
  const begin = (key, index, nodes, text) => {
    end(key, index);
    const span = { begin: index, end: steps.length, nodes, text, halts: key.startsWith("node") };
    spans.push(span);
    inForce.set(key, span);
  };
  for (const { id, nodes = [], text } of earlierFaults) begin(`fault ${id}`, -1, nodes, text);
  for (const [node, { phase }] of initial.entries()) {
    const stopped = omittedBefore > 0 && (phase === "down" || phase === "paused");
    if (stopped) begin(`node ${node}`, -1, [node], `${names[node]} is ${phase}`);
  }
  for (const [index, { is, id, node = 0, nodes = [], text }] of steps.entries()) {
    if (is === "fault") begin(`fault ${id}`, index, nodes, text);
    else if (is === "repair") end(`fault ${id}`, index);
    else if (is === "start" || is === "resume") end(`node ${node}`, index);
    else if (HALTS[is]) begin(`node ${node}`, index, [node], `${names[node]} ${HALTS[is]}`);
  }
  return spans;
}
