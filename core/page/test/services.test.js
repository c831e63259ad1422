// Pages of runs with clients.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import { makePage, scratch, visit } from "./browser.js";
import { atStep, count, inSight, text, texts } from "./reader.js";
import { browser } from "./shared.js";

/** The page of a history whose events are each a process, a type, a function, a key and a value. */
function history(status, events) {
  const file = join(scratch, "history.jsonl");
  const line = ([process, type, f, key, value]) => JSON.stringify({ process, type, f, key, value });
  writeFileSync(file, events.map(line).join("\n"));
  return makePage(status, "check-history", file);
}

const write = (key, value) => ["invoke", "ok"].map((type) => [0, type, "write", key, value]);
const staleRead = [
  ...write("a", 1),
  [2, "invoke", "write", "a", "<b>"],
  ...write("other", 7),
  ...write("a", 2),
  [1, "invoke", "read", "a", null],
  [1, "ok", "read", "a", 1],
];

test("a history shows the operations that cannot be ordered, as intervals", () =>
  visit(browser, history(1, staleRead), async (page) => {
    const conflict = await texts(page, ".operations .conflict");
    assert.equal(conflict.length, 2);
    assert.match(conflict[1], /process 1, .*read 1 line 8 to line 9.*cannot be ordered/);
    assert.match(await text(page, ".operations .writer"), /line 1 to line 2/);
    assert.match(await text(page, ".operations li:has(.open)"), /<b>.*no answer/);
    assert.match(await text(page, ".origin"), /4 of 5 operations/);
    const box = (nth) => page.locator(".conflict .bar").nth(nth).boundingBox();
    const [first, second] = [await box(0), await box(1)];
    assert(first.x + first.width < second.x);
    assert(await inSight(page, ".conflict .bar"));
  }));

test("a long history that passes shows its end, and says so", () => {
  const events = Array.from({ length: 150 }, (_, value) => write("a", value)).flat();
  return visit(browser, history(0, events), async (page) => {
    assert.match(await text(page, ".origin"), /100 of 150 operations/);
    assert.deepEqual([await count(page, ".bar"), await count(page, ".conflict")], [100, 0]);
  });
});

/** A page with these steps of one node. No built-in protocol has clients or a disk. */
function pageOf(steps, violations) {
  const html = readFileSync(new URL(history(0, write("a", 1))), "utf8");
  const file = join(scratch, "store.html");
  const run = { nodes: ["0"], initial: [{ phase: "up" }], operations: [], steps, violations };
  const edit = (json) => JSON.stringify({ ...JSON.parse(json), ...run });
  writeFileSync(file, html.replace(/(?<=application\/json">).*(?=<\/script>)/, edit));
  return pathToFileURL(file).href;
}

const request = (id, what) => ({
  is: "local",
  node: 0,
  text: `request ${id}: ${what}`,
  request: id,
});
const answer = (id, response) => ({
  is: "timer",
  node: 0,
  text: "sync",
  replies: [[id, response]],
});

test("a run shows its clients' operations, the writes that a crash lost, and a step's logs", () => {
  const steps = [
    request(0, "write 1"),
    answer(0, "null"),
    { is: "crash", node: 0, text: "crash", disk: ['file "log" loses 1 unsynced change'] },
    { is: "start", node: 0, text: "start" },
    { is: "timer", node: 0, text: "tick", logs: ["WARN the log is short\n  by one entry"] },
    request(1, "write 2"),
    request(2, "read"),
    answer(2, "null"),
  ];
  const cited = { evidence: [0, 1, 6, 7], unordered: [0, 6] };
  const violation = { rule: "linearizable/order", message: "", nodes: [0], step: 7, ...cited };
  return visit(browser, pageOf(steps, [violation]), async (page) => {
    const conflict = await texts(page, ".operations .conflict");
    assert.equal(conflict.length, 2);
    assert.match(conflict[1], /^request 2: read → null step 7 to step 8/);
    assert.match(await text(page, ".operations li:has(.open)"), /^request 1/);
    assert.match(await text(page, "#step-2"), /crash.*"log" loses 1 unsynced change/);
    await page.locator("#step-4", { hasText: "WARN the log is short" }).locator("time").click();
    assert.match(await page.locator(".log.warning").innerText(), /short\n {2}by one/);
    await page.locator(".conflict a").first().click();
    await atStep(page, 1);
  });
});

test("a guest's standard error shows in its step's row, and whole in the panel", () => {
  const written = ["panic: <b>no</b> leader", "", `    main.go:7 ${"x".repeat(400)}`];
  const logs = written.map((line) => `INFO stderr: ${line}`);
  const steps = [
    { is: "start", node: 0, text: "start" },
    { is: "timer", node: 0, text: "wake", logs },
  ];
  const violation = { rule: "guest/exit", message: "", nodes: [0], step: 1, evidence: [] };
  const check = async (page) => {
    assert.match(await text(page, "#step-1"), /wake.*stderr: panic: <b>no<\/b> leader/);
    const box = page.locator("h3:text('Standard error') + .stderr");
    assert.equal(await box.textContent(), written.join("\n"));
    assert(await box.evaluate((it) => it.scrollWidth <= it.clientWidth));
    assert.equal(await count(page, ".log"), 1);
  };
  return visit(browser, pageOf(steps, [violation]), check, {
    viewport: { width: 683, height: 650 },
  });
});
