// Pages of runs with clients.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { launch, makePage, scratch, visit } from "./browser.js";
import { count, inSight, text, texts } from "./reader.js";

const browser = await launch();
after(() => browser.close());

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
