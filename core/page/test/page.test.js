// Pages that the stepwell binary wrote, used as a reader would use them.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import {
  browserName,
  failedSweep,
  makePage,
  scratch,
  simulate,
  staleDead,
  visit,
} from "./browser.js";
import { atStep, count, press, step, text, texts } from "./reader.js";
import { validation } from "./recovery.js";
import { browser } from "./shared.js";

const pages = {
  "recovery logs": makePage(0, ...validation()),
  "a SWIM seed": simulate(0, "--scenario", "lossy-crash", "--seed", "1"),
};
const invalid = makePage(1, ...validation({ openKind: "Failover" }));
const sweep = failedSweep();

for (const [name, url] of Object.entries(pages)) {
  test(`${name}: keys, mouse and slider step through the run`, () =>
    visit(browser, url, async (page) => {
      assert.match(await text(page, "header strong"), /Passed/);
      const last = await step(page);
      assert.equal(await press(page, "ArrowDown"), last);
      assert.equal(await press(page, "Home"), 1);
      assert.equal(await press(page, "ArrowDown"), 2);
      assert.equal(await press(page, "k"), 1);
      await page.locator("#step-1 time").click();
      await atStep(page, 2);
      await page.getByRole("button", { name: "Back" }).click();
      await atStep(page, 1);
      await page.getByRole("slider").fill("12");
      await atStep(page, 12);
      assert.equal(await press(page, "ArrowRight"), 13);
      assert.equal(await count(page, "#step-12[aria-selected=true]"), 1);
      assert((await press(page, "ArrowDown")) > 13);
      await page.getByRole("listbox").focus();
      assert.equal(await press(page, "End"), last);
    }));

  test(`${name}: routine steps fold, and open by mouse or key`, () =>
    visit(browser, `${url}#step=1`, async (page) => {
      const folded = Number(/\d+/.exec(await text(page, ".row.fold"))[0]);
      await page.locator(".row.fold span").first().click();
      const first = await step(page);
      for (let at = 1; at < folded; at++) assert.equal(await press(page, "j"), first + at);
      assert((await count(page, ".row.fold")) > 0);
      await press(page, "f");
      assert.equal(await count(page, ".row.fold"), 0);
      await press(page, "f");
      await press(page, "Home");
      for (let at = 2; at <= first; at++) assert.equal(await press(page, "Shift+ArrowDown"), at);
    }));

  test(`${name}: filters hide nodes and kinds, and the URL keeps them`, () =>
    visit(browser, url, async (page) => {
      const others = ".row.step[aria-selected=false]";
      const [node, second] = await texts(page, ".heads b");
      assert((await texts(page, `${others} .who`)).includes(second));
      await page.getByText("Nodes: all").click();
      await page.getByRole("button", { name: `Only ${node}` }).click();
      assert.deepEqual(await texts(page, ".heads b"), [node]);
      assert.deepEqual(new Set(await texts(page, `${others} .who`)), new Set([node]));

      await page.getByText("Kinds: all").click();
      await press(page, "f");
      const received = (await texts(page, `${others} .trigger`)).join("\n");
      const kind = /^gets (?:own |from [^:]*: )?([\w-]+)/m.exec(received)[1];
      const ofKind = new RegExp(`^gets (own |from [^:]*: )?${kind}( |$)`, "m");
      await page.getByRole("checkbox", { name: new RegExp(`^${kind} `) }).uncheck();
      assert.doesNotMatch((await texts(page, `${others} .trigger`)).join("\n"), ofKind);

      await page.waitForURL(/hide-kind/);
      await page.reload();
      assert.deepEqual(await texts(page, ".heads b"), [node]);
      assert.doesNotMatch((await texts(page, `${others} .trigger`)).join("\n"), ofKind);
    }));

  test(`${name}: links lead from a message to its sending, and back`, () =>
    visit(browser, `${url}#step=3`, async (page) => {
      await atStep(page, 3);
      while (!(await page.getByText("Sent at").isVisible())) await press(page, "j");
      const arrival = await step(page);
      const link = page.locator("dt:text('Sent at') + dd a");
      const sending = Number(/\d+/.exec(await link.textContent())[0]);
      assert(sending < arrival);
      await page.waitForURL(new RegExp(`#step=${arrival}$`));
      await link.press("Enter");
      await atStep(page, sending);
      await page.goBack();
      await atStep(page, arrival);
      assert.equal(await press(page, "c"), sending);
      await page.getByRole("link", { name: `step ${arrival}`, exact: true }).click();
      await atStep(page, arrival);
    }));
}

test("an invalid trace opens at its mismatch, with the line and both values", () =>
  visit(browser, invalid, async (page) => {
    assert.match(await text(page, "header"), /Failed.*open_kind/s);
    assert.deepEqual(await texts(page, ".differs > *"), ["open_kind", "Quorum", "≠", "Failover"]);
    assert.match(await text(page, ".source cite"), /0\.out:22$/);
    assert.match(await text(page, ".source pre"), /"open_kind":"Failover"/);
    assert.deepEqual(await texts(page, ".states .changed:has(del:has-text('Voting')) ins"), [
      "Opening",
    ]);
    const failing = await step(page);
    await press(page, "Home");
    assert.equal(await count(page, ".failure-box"), 0);
    assert.equal(await press(page, "v"), failing);
  }));

test("a step outside the causal past of the violation is dimmed, and says so", () =>
  visit(browser, `${invalid}#fold=no`, async (page) => {
    assert.deepEqual(await texts(page, ".row.dim .who"), ["bob"]);
    await page.locator(".row.dim time").click();
    assert.match(await text(page, ".panel h2"), /outside the causal past/);
    await press(page, "k");
    assert.match(await text(page, ".panel h2"), /in the causal past/);
    await page.getByLabel("Dim all but").uncheck();
    assert.equal(await count(page, ".dim"), 0);
  }));

test("a sweep has its summary, and opens each shrunk failure at its violation", () =>
  visit(browser, sweep, async (page) => {
    await page.getByText("Summary", { exact: true }).click();
    assert.match(await page.locator("#summary pre").innerText(), /8 seeds/);
    await page.getByText("Summary", { exact: true }).click();
    const properties = await texts(page, "nav b");
    assert(properties.length > 1);
    for (const property of properties.reverse()) {
      await page.locator("nav a", { hasText: property }).click();
      await page.locator(".failure-box", { hasText: property }).waitFor();
      const row = await page.locator(".row.violation", { hasText: property }).boundingBox();
      assert(row.y > 0 && row.y + row.height <= page.viewportSize().height);
    }
  }));

test("a stale verdict shows as a change in the matrix, after a marked arrow", () =>
  visit(browser, staleDead(), async (page) => {
    assert.match(await text(page, ".beliefs .changed:has(del) ins"), /^Dead/);
    assert((await count(page, ".arrow.fatal")) > 0);
  }));

test("lost packets, partitions and crashes are marked and named", async () => {
  await visit(browser, simulate(0, "--scenario", "split-brain", "--seed", "1"), async (page) => {
    await press(page, "Home");
    while (!/lost \(partition\)/.test(await text(page, ".panel"))) await press(page, "j");
    assert((await count(page, ".arrow.lost")) > 0);
    assert.match(await text(page, "rect.struck"), /^partition/);
    assert.match(await text(page, "dt:text('Faults') + dd"), /^partition/);
  });
  await visit(browser, pages["a SWIM seed"], async (page) => {
    assert.equal(await count(page, ".lane.down"), 1);
    assert((await texts(page, ".states td")).includes("crashed"));
    assert.equal(await count(page, ".beliefs td:has-text('Dead')"), 4);
  });
});

test("SWIM logs open at the record that breaks a rule", () => {
  const logs = ["--protocol", "swim", "--wait-ms", "0", "fixtures/swim/early-death"];
  return visit(browser, makePage(1, "validate-trace", ...logs), async (page) => {
    assert.match(await text(page, ".failure-box"), /justified-death/);
    assert.match(await text(page, ".source pre"), /"dead"/);
    assert.deepEqual(await texts(page, ".beliefs .changed > *"), ["Suspect at 1", "Dead at 1"]);
  });
});

test("a record that waits in vain, or cannot be read, is the failing step", async () => {
  const read = (node) => readFileSync(`../../fixtures/recovery/quorum/${node}.out`, "utf8");
  const received = /"source":"b","txid":"[\d.]+"/;
  for (const [edit, rule] of [
    ['"source":"b","txid":"9.9"', /delivery/],
    ['"source":9.9', /record/],
  ]) {
    const log = join(scratch, "edited.out");
    writeFileSync(log, read("a").replace(received, edit) + read("b") + read("c"));
    await visit(browser, makePage(1, "validate-trace", "--wait-ms", "0", log), async (page) => {
      assert.match(await text(page, ".failure-box"), rule);
      assert((await text(page, ".source pre")).includes(edit));
    });
  }
});

test("faults that began before the kept steps still show", () => {
  const scenario = join(scratch, "stopped.toml");
  const faults = [
    "{ kind = 'crash', nodes = [8] }",
    "{ kind = 'pause', at = '2s', nodes = [9] }",
    "{ kind = 'loss', rate = '1%' }",
    "{ kind = 'loss', rate = '2%', for = '1s' }",
  ];
  writeFileSync(
    scenario,
    `nodes = 10\nduration = '2h'\ncalm = false\nsettings = {}\nfaults = [${faults}]`,
  );
  return visit(browser, simulate(0, "--scenario", scenario, "--seed", "1"), async (page) => {
    assert.match(await text(page, ".notice"), /earlier steps/);
    assert.deepEqual(await texts(page, ".overview .fault"), [
      "lose 1% of packets",
      "node 8 is down",
      "node 9 is paused",
    ]);
    assert.equal(await count(page, "rect.struck"), 1);
    assert.deepEqual([await count(page, ".lane.down"), await count(page, ".lane.paused")], [1, 1]);
  });
});

test("a sweep that proves nothing is called unfinished", () => {
  const scenario = join(scratch, "idle.toml");
  writeFileSync(scenario, "nodes = 2\nfaults = [{ kind = 'absent', nodes = [0, 1] }]");
  return visit(browser, simulate(2, "--scenario", scenario, "--seed", "1"), async (page) => {
    assert.match(await text(page, "header"), /Unfinished.*no packet/s);
  });
});

test("long names lose the words that they all begin with", () => {
  const names = ["ccf-recovery-node-10.west", "ccf-recovery-node-11.west"];
  return visit(browser, makePage(0, ...validation({ names })), async (page) => {
    assert.deepEqual(await texts(page, ".heads b"), ["…10.west", "…11.west"]);
  });
});

test("in a large cluster, the current step's lane is in sight", () => {
  const url = simulate(0, "--scenario", "lossy-crash", "--nodes", "70", "--seed", "1");
  return visit(browser, `${url}#step=66`, async (page) => {
    const node = /\d+/.exec(await text(page, ".headline b"))[0];
    assert(node > 50);
    const head = await page.locator(`.heads [title="node ${node}"]`).boundingBox();
    assert(head.x + head.width < (await page.locator(".pan").boundingBox()).width);
    assert.match(await text(page, ".panel .note:not(.more)"), /32 of 70 nodes/);
    assert.match(await text(page, ".top .note"), /← \d+ more lanes/);
  });
});

test("names that hold markup stay text", async () => {
  const names = [`</script><img src=x onerror="alert('a')">`, "<!--<script>&amp;\"'__proto__"];
  await visit(
    browser,
    makePage(1, ...validation({ names, openKind: "Failover" })),
    async (page) => {
      assert.deepEqual((await texts(page, ".heads b")).sort(), names.toSorted());
      assert((await text(page, "h1")).includes(names[0]));
      assert((await text(page, ".failure-box")).includes(names[0]));
      for (let at = await step(page); at > 1; ) at = await press(page, "k");
      assert.deepEqual([await count(page, "img"), await count(page, "script")], [0, 2]);
    },
  );
});

test("a fragment that names no step or run still opens the page", async () => {
  const url = pages["recovery logs"];
  await visit(browser, `${url}#step=9999&run=7&hide-node=x&hide-kind=%`, async (page) => {
    assert.equal(await step(page), Number(await page.getByRole("slider").getAttribute("max")));
    assert.equal(await count(page, ".heads b"), 2);
    await page.goto(`${url}#step=1&hide-node=0&hide-node=1`);
    await atStep(page, 1);
  });
});

test("a log that cannot be replayed has a page with its error", () => {
  const log = join(scratch, "broken.out");
  writeFileSync(log, "RDP_TRACE {nonsense}\n");
  return visit(browser, makePage(1, "validate-trace", "--wait-ms", "0", log), async (page) => {
    assert.match(await page.locator("body").innerText(), /Failed.*broken\.out:1/s);
  });
});

test("past its limit, a page keeps the steps up to the failure and says so", () => {
  const url = makePage(1, ...validation({ retries: 25_100, openKind: "Failover" }));
  return visit(browser, url, async (page) => {
    const notice = await text(page, ".notice");
    const numbers = /keeps (\d+) steps .* (\d+) earlier steps/.exec(notice.replaceAll(",", ""));
    const [kept, omitted] = numbers.slice(1).map(Number);
    assert(kept > 99_000 && kept <= 100_000);
    assert.equal(await count(page, ".differs"), 1);
    assert.equal(await step(page), omitted + kept);
    assert.equal(await press(page, "Home"), omitted + 1);
    await press(page, "f");
    assert((await count(page, ".row")) < 100);
  });
});

const skip = browserName !== "chromium" && "Playwright cannot turn scripts off in this browser";
test("the verdict shows where scripts are blocked", { skip }, () => {
  const check = async (page) => {
    assert.match(await page.locator("body").innerText(), /Failed.*8 seeds.*scripts are blocked/s);
  };
  return visit(browser, sweep, check, { javaScriptEnabled: false });
});
