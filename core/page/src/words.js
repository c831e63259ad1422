// Steps in words, so that no mark needs a legend.

/** @import { Sent, Step } from "./types.js" */
/** @import { Trace } from "./trace.js" */
import { isTraffic, isWarning, kindOf } from "./trace.js";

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
 * What a step was, without its node: in brief, where an arrow tells the rest, and in full.
 * @param {Trace} trace
 * @param {number} index
 */
export function trigger(trace, index) {
  const { is, text, from, node } = trace.steps[index];
  const peer = from === undefined ? "" : ` from ${trace.names[from]}`;
  if (is === "receive") {
    return {
      brief: `gets ${from === node ? "own " : ""}${kindOf(text)}`,
      whole: `gets${peer}: ${text}`,
    };
  }
  const brief = is === "timer" ? `timer: ${text}` : text;
  return { brief, whole: brief + (peer && `,${peer}`) };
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
 * Whether a step's text says what it changed, as a logged change of view does.
 * @param {Step} step
 */
export function isOwnNews({ is, events, update }) {
  return is === "local" && !events && update?.beliefs !== undefined;
}

/** The most lines of news in a row. The panel has the rest. */
const MOST_LINES = 3;

/**
 * @param {Trace} trace
 * @param {Sent[]} sends
 */
function sendsInWords(trace, sends) {
  const words = sends.map(
    ([to, text, why]) => `${kindOf(text)} to ${trace.names[to]}${why ? ` (${why})` : ""}`,
  );
  if (words.length > 5) words.splice(4, Infinity, `${words.length - 4} more`);
  return words.join(", ");
}

/**
 * What a guest wrote to its standard error, if a logged line is of that.
 * @param {string} line
 */
export function standardError(line) {
  return /^(?:INFO|DEBUG) stderr: (.*)/s.exec(line)?.[1];
}

/** @param {string} line */
function logLine(line) {
  const written = standardError(line);
  return written === undefined ? `logs ${line}` : `stderr: ${written}`;
}

/**
 * The news of a step, a line for each item. The node's own words come before a list of changes.
 * @param {Trace} trace
 * @param {number} index
 */
export function news(trace, index) {
  const step = trace.steps[index];
  const { events, update, sends = [], logs = [] } = step;
  const { phase, beliefs } = changesOf(trace, index);
  // That a node which stops forgets what it believed is no news.
  const untold = isOwnNews(step) || step.is === "crash" || step.is === "leave";
  const lines = [...(events ?? (untold ? [] : beliefs))];
  if (lines.length + beliefs.length === 0 && isTraffic(step) && update) {
    const fields = (update.fields ?? []).map(([name, value]) => `${name}: ${value || "none"}`);
    lines.push((phase.length > 0 ? phase : fields).join("; "));
  }
  const lost = sends.filter(([, , why]) => why !== null);
  if (lost.length > 0) lines.push(`lost: ${sendsInWords(trace, lost)}`);
  // No arrow shows a message that was still on its way.
  if (trace.unseen[index] > 0 && (trace.violationsAt.has(index) || step.expected)) {
    const flying = sends.filter(([, , why]) => why === null);
    lines.push(`sends ${sendsInWords(trace, flying)}`);
  }
  lines.push(...(lines.length > 0 ? logs.filter(isWarning) : logs).map(logLine));
  if (lines.length <= MOST_LINES) return lines;
  return [...lines.slice(0, MOST_LINES - 1), `and ${grouped(lines.length - MOST_LINES + 1)} more`];
}

/**
 * Where the model does not agree with a logged step, a line for each point.
 * @param {Trace} trace
 * @param {number} index
 */
export function objections(trace, index) {
  const { compared = -1, expected, sends = [], stop } = trace.steps[index];
  const lines = (trace.run.comparisons[compared] ?? [])
    .filter(([, model, recorded]) => model !== recorded)
    .map(([field, model, recorded]) => `≠ ${field}: ${recorded}, but the model expects ${model}`);
  const all = expected?.sends?.length ?? 0;
  if (all > sends.length) lines.push(`the log has ${sends.length} of the model's ${all} sends`);
  if (stop) lines.push(`replay stops here${lines.length > 0 ? "" : `: ${stop}`}`);
  return lines;
}

/**
 * What a fold holds.
 * @param {Trace} trace
 * @param {number[]} indexes
 */
export function foldText(trace, indexes) {
  const kinds = new Set();
  let [lost, unseen, logged] = [0, 0, 0];
  for (const index of indexes) {
    kinds.add(trace.kinds[index]);
    lost += trace.lost[index];
    unseen += trace.unseen[index];
    logged += trace.steps[index].logs?.length ?? 0;
  }
  const parts = [
    `${count(indexes.length, "routine step")}: ${[...kinds].join(", ")}`,
    lost > 0 && `${count(lost, "more packet")} lost`,
    unseen > 0 && `${count(unseen, "message")} not seen to arrive`,
    logged > 0 && count(logged, "log line"),
  ];
  return parts.filter(Boolean).join(" · ");
}
