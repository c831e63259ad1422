// The parts of the viewer that need no browser, on runs drawn from seeds.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Causes } from "../src/causes.js";
import { Rows } from "../src/rows.js";
import { Trace } from "../src/trace.js";
import { news } from "../src/words.js";

const NODES = 4;
const SEEDS = Array.from({ length: 200 }, (_, seed) => seed + 1);

function traceOf(steps, violations = []) {
  const nodes = Array.from({ length: NODES }, (_, node) => String(node));
  const initial = nodes.map(() => ({ phase: "new" }));
  return new Trace({
    nodes,
    initial,
    steps,
    violations,
    omittedBefore: 0,
    earlierFaults: [],
    unreplayed: [],
  });
}

function drawn(seed) {
  let state = seed;
  const below = (bound) => {
    state = (state * 48271) % 0x7fffffff;
    return state % bound;
  };
  const steps = [];
  for (let index = 0; index < 60; index++) {
    const step = { is: "timer", text: "tick", node: below(NODES) };
    if (index > 0 && below(4) === 0) {
      const cause = below(index);
      Object.assign(step, { is: "receive", text: "hello", cause, from: steps[cause].node });
    }
    if (below(5) === 0) step.update = { fields: [["count", String(index)]] };
    steps.push(step);
  }
  const violation = { property: "p", evidence: [], nodes: [below(NODES)], step: below(60) };
  if (below(2) && violation.step > 0) violation.evidence.push(below(violation.step));
  return { trace: traceOf(steps, [violation]), violation, below };
}

test("the causal past is what happened before a violation or its evidence, by program order and by message", () => {
  for (const seed of SEEDS) {
    const { trace, violation } = drawn(seed);
    const expected = new Uint8Array(trace.steps.length);
    const reach = (node, last) => {
      for (const [index, step] of trace.steps.entries()) {
        if (index > last || step.node !== node || expected[index]) continue;
        expected[index] = 1;
        if (step.cause !== undefined) reach(step.from, step.cause);
      }
    };
    reach(violation.nodes[0], violation.step);
    for (const cited of violation.evidence) reach(trace.steps[cited].node, cited);
    assert.deepEqual(new Causes(trace, violation).past, expected, `seed ${seed}`);
  }
});

test("a missed deadline blames no message", () => {
  const steps = [
    { is: "timer", text: "tick", node: 0, micros: 1 },
    { is: "receive", text: "hello", node: 1, from: 0, cause: 0, micros: 2 },
  ];
  const chain = (micros) => [
    ...new Causes(traceOf(steps), { nodes: [1], step: 1, micros, evidence: [] }).chain,
  ];
  assert.deepEqual([chain(2), chain(3)], [[1, 0], []]);
});

test("each step that passes the filters is in one row, and news is never folded", () => {
  for (const seed of SEEDS) {
    const { trace, violation, below } = drawn(seed);
    const hiddenNodes = new Set([below(NODES + 1)]);
    const hiddenKinds = new Set(below(2) ? ["hello"] : []);
    const view = { step: below(60), fold: true, hiddenNodes, hiddenKinds };
    const rows = new Rows(trace, view, new Set());
    const inRow = (row) => ({ step: [row.first], fold: rows.stepsIn(row), violation: [] })[row.is];
    const passes = ({ node, text }) => !hiddenNodes.has(node) && !hiddenKinds.has(text);
    const shown = [...trace.steps.keys()].filter((i) => passes(trace.steps[i]) || i === view.step);
    assert.deepEqual(rows.list.flatMap(inRow), shown, `seed ${seed}`);
    for (const index of shown) {
      const news = "update" in trace.steps[index] || [violation.step, view.step].includes(index);
      assert.equal(rows.hasOwnRow(index), news, `seed ${seed}, step ${index}`);
    }
  }
});

test("a node's state at a step is that of its last update", () => {
  for (const seed of SEEDS) {
    const { trace } = drawn(seed);
    const latest = [];
    for (const [index, { node, update }] of trace.steps.entries()) {
      if (update) latest[node] = update.fields[0][1];
      for (const [id, { fields }] of trace.nodes.entries()) {
        assert.equal(fields.get("count")?.at(index), latest[id]);
      }
    }
  }
});

test("of the packets that a link loses in a row, only the first is news", () => {
  const send = (to, lost) => ({ is: "timer", text: "tick", node: 0, sends: [[to, "hi", lost]] });
  const steps = [send(1, "cut"), send(1, "cut"), send(2, "cut"), send(1, null), send(1, "cut")];
  const trace = traceOf(steps);
  assert.deepEqual(trace.routine, [false, true, false, true, false]);
  assert.deepEqual(news(trace, 2), ["lost: hi to node 2 (cut)"]);
});

test("a report that a node repeats is routine", () => {
  const report = (node, event) => ({ is: "timer", text: "tick", node, events: [event] });
  const steps = [report(0, "a"), report(1, "a"), report(0, "a"), report(0, "b")];
  assert.deepEqual(traceOf(steps).routine, [false, false, true, false]);
});

test("a lane shows a late start, a pause and a crash", () => {
  const kinds = ["start", "pause", "resume", "crash", "start"];
  const { look } = traceOf(kinds.map((is) => ({ is, text: is, node: 0 }))).nodes[0];
  const words = [-1, 0, 1, 2, 3, 4].map((index) => look.at(index).word);
  assert.deepEqual(words, ["not started", "new", "paused", "new", "crashed", "new"]);
});
