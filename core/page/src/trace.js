/** @import { Look, Run, Step, Update, Violation } from "./types.js" */
import { faultSpans } from "./faults.js";
import { entry, Series } from "./history.js";
import { operationsOf } from "./operations.js";

/** The numbers of `hue-N` and `belief-N` classes in the style sheet. */
const HUES = { phase: 7, belief: 5 };

/** @type {Record<string, Look>} */
const HALTED = {
  unstarted: { word: "not started", style: "down" },
  crash: { word: "crashed", style: "down" },
  leave: { word: "left", style: "down" },
  pause: { word: "paused", style: "paused" },
};

const UNREPLAYED = { word: "not replayed", style: "unknown" };

/** @type {[string, Look][]} The phases that the drivers give a node which takes no step. */
const STOPPED = [
  ["down", { word: "down", style: "down" }],
  ["paused", HALTED.pause],
  ["no log", { word: "no log", style: "unknown" }],
  [UNREPLAYED.word, UNREPLAYED],
];

/** Beliefs whose colour a reader expects. Others are coloured as they come. */
const USUAL_BELIEFS = ["alive", "suspect", "dead"];

/**
 * Names to show. Long ones lose what they all begin with, so that a narrow lane tells them apart.
 * @param {string[]} names
 */
function shortNames(names) {
  const [first = "", ...others] = names;
  let shared = 0;
  while (shared < first.length && others.every((name) => name[shared] === first[shared])) shared++;
  // Only whole words go, and never the last one.
  const cut = /^.*[^\p{L}\p{N}]/su.exec(first.slice(0, Math.min(shared, first.length - 1)));
  const long = others.length > 0 && names.some((name) => name.length > 12);
  const skip = long && cut && cut[0].length > 3 ? cut[0].length : 0;
  return names.map((name) => {
    if (/^\d+$/.test(name)) return `node ${name}`;
    return skip > 0 ? `…${name.slice(skip)}` : name;
  });
}

/**
 * The first word of a text, which names its kind.
 * @param {string} text
 */
export function kindOf(text) {
  return /^[^\s:,({]*/.exec(text)?.[0] || text;
}

/**
 * Whether a step is a message, a timer or the like, and not a fault.
 * @param {Step} step
 */
export function isTraffic(step) {
  return step.is === "receive" || step.is === "timer" || step.is === "local";
}

/**
 * Whether a line that a node logged is a warning or an error.
 * @param {string} line
 */
export function isWarning(line) {
  return /^(WARN|ERROR)\b/.test(line);
}

/** One node's state, at every step. */
class NodeHistory {
  /** @type {Series<string>} */
  phase = new Series();
  /** @type {Series<Look>} */
  look = new Series();
  /** @type {Map<string, Series<string | null>>} */
  fields = new Map();
  /** @type {Map<number, Series<string | null>>} */
  beliefs = new Map();
  /**
   * While the run is being read: how the node looks, if it is not running.
   * @type {Look | undefined}
   */
  halted;
}

/** A run, indexed so that no question about a step needs a scan of the others. */
export class Trace {
  /** @type {Map<number, number[]>} The steps at which each step's messages arrived. */
  arrivals = new Map();
  /** @type {Map<number, Violation[]>} */
  violationsAt = new Map();
  /** @type {{ node: number, last: number, left: number }[]} Where a replay gave up on a node. */
  stops = [];
  /** @type {Map<string, number>} The number of steps of each kind. */
  kindCounts = new Map();
  /** @type {Set<string>} */
  fieldNames = new Set();
  /** @type {Map<string, Look>} */
  #phaseLooks = new Map(STOPPED);
  /** @type {Map<string, string>} */
  beliefStyles = new Map();

  /** @param {Run} run */
  constructor(run) {
    this.run = run;
    this.steps = run.steps;
    this.names = shortNames(run.nodes);
    this.nodes = run.nodes.map(() => new NodeHistory());
    /** The kind of each step, by which it can be filtered. A fault has none. */
    this.kinds = run.steps.map((step) => (isTraffic(step) ? kindOf(step.text) : undefined));
    for (const violation of run.violations) {
      if (violation.step === undefined) continue;
      entry(this.violationsAt, violation.step, () => []).push(violation);
    }
    this.#readStates();
    this.#readMessages();
    this.#readStops();
    this.faults = faultSpans(run, this.names);
    this.operations = operationsOf(run.steps);
    this.routine = this.#findRoutine();
    /** How many of each step's messages were lost. */
    this.lost = Uint32Array.from(
      this.steps,
      ({ sends = [] }) => sends.filter(([, , why]) => why !== null).length,
    );
    /** How many others were not seen to arrive. */
    this.unseen = this.lost.map((lost, index) => {
      const arrived = this.arrivals.get(index)?.length ?? 0;
      return Math.max(0, (this.steps[index].sends?.length ?? 0) - lost - arrived);
    });
  }

  #readStates() {
    /** @type {Map<number | undefined, Step>} */
    const firstSteps = new Map();
    for (const step of this.steps) entry(firstSteps, step.node, () => step);
    for (const [id, node] of this.nodes.entries()) {
      const { initial, omittedBefore } = this.run;
      const isDown = firstSteps.get(id)?.is === "start" || initial[id]?.phase === "down";
      // If steps were left out, it may have run in those.
      if (isDown && omittedBefore === 0) node.halted = HALTED.unstarted;
      this.#update(node, -1, initial[id]);
    }
    for (const [index, step] of this.steps.entries()) {
      if (step.node === undefined) continue;
      const node = this.nodes[step.node];
      node.halted = HALTED[step.is] ?? node.halted;
      if (step.is === "start" || step.is === "resume") node.halted = undefined;
      if (step.update || !isTraffic(step)) this.#update(node, index, step.update);
    }
  }

  /**
   * @param {NodeHistory} node
   * @param {number} index
   * @param {Update} update
   */
  #update(node, index, update = {}) {
    if (update.phase !== undefined) node.phase.set(index, update.phase);
    const word = node.phase.values.at(-1) || "up";
    const hue = (this.#phaseLooks.size - STOPPED.length) % HUES.phase;
    const look = () => ({ word, style: `hue-${hue}` });
    node.look.set(index, node.halted ?? entry(this.#phaseLooks, word, look));
    for (const [name, value] of update.fields ?? []) {
      this.fieldNames.add(name);
      entry(node.fields, name, () => new Series()).set(index, value);
    }
    for (const [peer, value] of update.beliefs ?? []) {
      entry(node.beliefs, peer, () => new Series()).set(index, value);
      if (value === null) continue;
      entry(this.beliefStyles, kindOf(value), () => {
        const usual = USUAL_BELIEFS.indexOf(kindOf(value).toLowerCase());
        return `belief-${usual >= 0 ? usual : this.beliefStyles.size % HUES.belief}`;
      });
    }
  }

  #readMessages() {
    for (const [index, step] of this.steps.entries()) {
      if (step.cause !== undefined) entry(this.arrivals, step.cause, () => []).push(index);
      const kind = this.kinds[index];
      if (kind !== undefined) this.kindCounts.set(kind, (this.kindCounts.get(kind) ?? 0) + 1);
      // A kind of message that never arrives can still be filtered.
      for (const [, text] of step.sends ?? []) entry(this.kindCounts, kindOf(text), () => 0);
    }
  }

  /** Past the last step that a replay took of a node, the page knows nothing of it. */
  #readStops() {
    for (const [node, left] of this.run.unreplayed.entries()) {
      const last = this.steps.findLastIndex((step) => step.node === node);
      if (left > 0 || this.steps[last]?.stop) this.stops.push({ node, last, left });
      if (left > 0) this.nodes[node].look.set(last + 1, UNREPLAYED);
    }
  }

  /**
   * Only the first is news of the packets that a link loses in a row for one reason, and of the
   * reports that a node repeats.
   */
  #findRoutine() {
    /** @type {Map<number, string | null>} */
    const lastFates = new Map();
    /** @type {Map<number | undefined, string>} */
    const lastReports = new Map();
    return this.steps.map((step, index) => {
      let newLoss = false;
      for (const [to, , lost] of step.sends ?? []) {
        const link = (step.node ?? 0) * this.nodes.length + to;
        newLoss ||= lost !== null && lost !== lastFates.get(link);
        lastFates.set(link, lost);
      }
      const report = [...(step.events ?? []), ...(step.logs?.filter(isWarning) ?? [])].join("\n");
      const newReport = report !== "" && report !== lastReports.get(step.node);
      if (newReport) lastReports.set(step.node, report);
      const news = newLoss || newReport || step.update || this.violationsAt.has(index);
      const marked =
        step.stop || step.expected || step.request !== undefined || this.repeats(index);
      return isTraffic(step) && !news && !marked;
    });
  }

  /**
   * Whether a step is in the loop that a counterexample ends in.
   * @param {number} index
   */
  repeats(index) {
    return index > (this.run.loopAfter ?? Infinity);
  }

  /**
   * A step's number in the whole run, from 1.
   * @param {number} index
   */
  number(index) {
    return this.run.omittedBefore + index + 1;
  }
}
