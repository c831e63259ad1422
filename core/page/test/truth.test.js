// A page shows what happened, and marks what only the model did.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { makePage, scratch, simulate, staleDead, visit } from "./browser.js";
import { count, press, runs, text, texts } from "./reader.js";
import { editedQuorum, neverOpens } from "./recovery.js";
import { browser } from "./shared.js";

const CURRENT = ".row[aria-selected=true]";
const fact = (name) => `dt:text-is('${name}') + dd > div`;

test("a step that differs is drawn as recorded, with the model's version marked", () =>
  visit(browser, makePage(1, ...editedQuorum(neverOpens)), async (page) => {
    assert.doesNotMatch(
      (await texts(page, ".news, .lanes, .overview, .states")).join(),
      /Opening|quorum/i,
    );
    assert.match(
      await text(page, `${CURRENT} .objections`),
      /post: Voting, but the model expects Opening/,
    );
    assert.deepEqual(await texts(page, fact("The model")), ["opening by quorum"]);
    assert.equal(await count(page, fact("Reports")), 0);
  }));

test("a log that ends within a step shows only the sends that it has", () =>
  visit(browser, makePage(1, ...editedQuorum((lines) => lines.slice(0, 9))), async (page) => {
    assert.equal(await count(page, fact("Sends")), 1);
    assert.equal(await count(page, fact("The model")), 4);
    assert.match(await text(page, CURRENT), /sends vote to b.*1 of the model's 4 sends/);
  }));

test("the arrow of a send that only the model made says so", () => {
  const edit = (lines, node) => (node === "a" ? lines.slice(0, 4) : lines);
  return visit(browser, `${makePage(1, ...editedQuorum(edit))}#step=1&fold=no`, async (page) => {
    assert((await texts(page, ".arrow.unsourced text")).includes("model's gossip"));
  });
});

test("a node without a log is not called down", () =>
  visit(browser, makePage(1, ...editedQuorum((lines) => lines, ["a", "c"])), async (page) => {
    assert.equal((await texts(page, ".heads .chip"))[1], "no log");
    assert.doesNotMatch(await page.locator("main").innerText(), /\bdown\b/);
  }));

test("a stopped replay has a notice, and a mark on each mismatch", () => {
  const url = makePage(1, "validate-trace", "--wait-ms", "0", "fixtures/recovery/wrong-choice");
  return visit(browser, url, async (page) => {
    assert.match(
      await text(page, ".stopped"),
      /Replay stopped for a at step \d+.*; b at .*; c at /,
    );
    await press(page, "End");
    assert.equal(await count(page, ".mark .stop"), 3);
    assert.equal(await count(page, ".objections:has-text('≠ chosen')"), 3);
    assert.match(await text(page, ".cited b"), /expected "b", recorded "c"/);
  });
});

test("a belief about an earlier identity says so", () =>
  visit(browser, simulate(0, "--scenario", "rolling-restart", "--seed", "1"), async (page) => {
    const [{ steps }] = await runs(page);
    const renewal = steps.findIndex(({ text }) => text === "start under a new identity");
    await page.getByRole("slider").fill(String(renewal + 1));
    const { node } = steps[renewal];
    const column = await texts(page, `.beliefs td:nth-child(${node + 2}):not(:empty)`);
    assert(column.length > 0);
    for (const cell of column) assert.match(cell, /earlier identity/);
    assert.match((await texts(page, ".beliefs th[scope=col]"))[node], /now \d#1/);
  }));

test("a shrunk run says so, and how to run it again", () =>
  visit(browser, staleDead(), async (page) => {
    assert.match(await text(page, "#title"), /seed \d+, shrunk/);
    assert.match(await text(page, ".origin"), /Shrunk from .* stepwell replay \S+\.toml$/);
    assert.match(await text(page, "#summary pre"), /Steps that led to it/);
  }));

test("a run that passes with a fork says so, and a number is not taken for a count", () => {
  const run = ["--protocol", "recovery", "--scenario", "multiple-timeout", "--seed", "1"];
  return visit(browser, simulate(0, ...run), async (page) => {
    assert.match(await text(page, "header"), /Passed.*the service forked: nodes 0, 1 and 2 each/s);
    const voters = await texts(page, ".states tr:has(th:text-is('voters')) td");
    assert(voters.some((cell) => /^node \d/.test(cell)));
    assert(voters.every((cell) => !/^\d/.test(cell)));
  });
});

test("logs that pass with a fork say so", () => {
  const url = makePage(0, "validate-trace", "--wait-ms", "0", "fixtures/recovery/fork");
  return visit(browser, url, async (page) => {
    assert.match(await text(page, ".warnings"), /the service forked: nodes a and b/);
  });
});

test("a run that fails as expected does not say that nothing failed", () => {
  const expected = ["--expect", "monotonic-view", "--expect", "hygiene"];
  const url = simulate(0, "--bug", "stale-dead", "--seed", "6", ...expected);
  return visit(browser, url, async (page) => {
    assert.match(await text(page, "h1"), /^nothing unexpected failed/);
    assert.match(await text(page, ".remarks"), /monotonic-view\S* failed in seed 6, as expected/);
    assert.match(await text(page, ".warnings"), /hygiene is expected to fail, but no longer/);
  });
});

test("a node that left, crashed or never started is called so", () => {
  const scenario = join(scratch, "gone.toml");
  const faults = [
    "{ kind = 'leave', at = '2s', nodes = [2] }",
    "{ kind = 'crash', at = '3s', nodes = [3] }",
    "{ kind = 'absent', nodes = [4] }",
  ];
  writeFileSync(scenario, `nodes = 5\nduration = '4s'\ncalm = false\nfaults = [${faults}]`);
  return visit(browser, simulate(0, "--scenario", scenario, "--seed", "1"), async (page) => {
    assert.deepEqual(await texts(page, ".states .down"), ["left", "crashed", "not started"]);
    assert((await texts(page, ".overview .fault")).includes("node 2 leaves"));
    assert.doesNotMatch(await text(page, ".row:has(.upset:text-is('crash'))"), /→/);
  });
});
