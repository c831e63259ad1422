// Steps in words, so that no mark needs a legend.

/** @import { Trace } from "./trace.js" */
import { kindOf } from "./trace.js";

const NUMBER = new Intl.NumberFormat("en");

/** @param {number} number */
export function grouped(number) {
  return NUMBER.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function count(number, noun) {
  return `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/**
 * @param {number | undefined} micros
 * @param {number} [places] By default, as many as are needed.
 */
export function seconds(micros, places) {
  if (micros === undefined) return "";
  return `${places === undefined ? micros / 1e6 : (micros / 1e6).toFixed(places)}s`;
}

/**
 * What a step was, without its node.
 * @param {Trace} trace
 * @param {number} index
 */
export function trigger(trace, index) {
  const { is, text, from } = trace.steps[index];
  const peer = from === undefined ? "" : ` from ${trace.names[from]}`;
  const kind = kindOf(text);
  if (is === "receive") return `gets ${kind}${peer}${text === kind ? "" : `: ${detail(text)}`}`;
  return (is === "timer" ? `timer: ${text}` : text) + (peer && `,${peer}`);
}

/**
 * A text without its first word.
 * @param {string} text
 */
function detail(text) {
  return text.slice(kindOf(text).length).replace(/^[\s:,]+/, "");
}

/**
 * What a step changed in its node's state.
 * @param {Trace} trace
 * @param {number} index
 */
export function changesOf(trace, index) {
  const { node: id, update } = trace.steps[index];
  if (id === undefined || !update) return { phase: [], beliefs: [], fields: [] };
  const { phase, fields, beliefs } = trace.nodes[id];
  /** @type {(before: string | null | undefined, after: string | null) => string} */
  const change = (before, after) => `${before ? `${before} → ` : ""}${after || "none"}`;
  return {
    phase: update.phase === undefined ? [] : [change(phase.at(index - 1), update.phase)],
    beliefs: (update.beliefs ?? []).map(
      ([peer, value]) => `${trace.names[peer]}: ${change(beliefs.get(peer)?.at(index - 1), value)}`,
    ),
    fields: (update.fields ?? []).map(
      ([name, value]) => `${name}: ${change(fields.get(name)?.at(index - 1), value)}`,
    ),
  };
}

/**
 * The news of a step, for its row.
 * @param {Trace} trace
 * @param {number} index
 */
export function outcome(trace, index) {
  const { events = [], sends = [] } = trace.steps[index];
  const { phase, beliefs, fields } = changesOf(trace, index);
  const lost = sends.filter(([, , why]) => why !== null);
  const losses = lost.map(([to, text]) => `${kindOf(text)} to ${trace.names[to]} lost`);
  const detailed = [beliefs, events, fields].find((news) => news.length > 0) ?? [];
  return {
    major: [...phase, ...(detailed === fields ? [] : detailed)].join("; "),
    minor: [...(detailed === fields ? fields : []), ...losses].join("; "),
  };
}

/**
 * What a fold holds.
 * @param {Trace} trace
 * @param {number[]} indexes
 */
export function foldText(trace, indexes) {
  const kinds = new Set(indexes.map((index) => trace.kinds[index]));
  let lost = 0;
  for (const index of indexes) {
    for (const [, , why] of trace.steps[index].sends ?? []) if (why !== null) lost++;
  }
  const losses = lost > 0 ? ` (${count(lost, "more packet")} lost)` : "";
  return `${count(indexes.length, "routine step")}${losses}: ${[...kinds].join(", ")}`;
}
