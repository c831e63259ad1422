// A reader can follow a failure back to its causes, and never loses their place.

import assert from "node:assert/strict";
import { test } from "node:test";
import { failsThrice, makePage, scratch, staleDead, visit } from "./browser.js";
import { atStep, count, press, step, text, texts } from "./reader.js";
import { browser } from "./shared.js";

const stale = staleDead();
const sweep = failsThrice();
const numberIn = (words) => Number(/\d+/.exec(words.replaceAll(",", ""))[0]);

test("c keeps going back, and the browser's Back retraces it", () =>
  visit(browser, stale, async (page) => {
    const trail = [await step(page)];
    while (trail.length < 4) {
      trail.push(await press(page, "c"));
      assert(trail.at(-1) < trail.at(-2));
    }
    for (const number of trail.slice(0, -1).reverse()) {
      await page.evaluate(() => history.back());
      await atStep(page, number);
    }
  }));

test("e visits each piece of evidence, and then the violation", () =>
  visit(browser, stale, async (page) => {
    const failing = await step(page);
    const evidence = (await texts(page, ".trail a")).map(numberIn);
    assert(evidence.length > 0);
    for (const number of evidence.reverse()) {
      assert.equal(await press(page, "e"), number);
      assert.equal(await count(page, ".row[aria-selected=true] .evidence"), 1);
    }
    assert.equal(await press(page, "e"), failing);
  }));

test("a belief links to the step that set it", () =>
  visit(browser, stale, async (page) => {
    const link = page.locator(".beliefs del a").first();
    const [belief, title] = [await link.textContent(), await link.getAttribute("title")];
    await link.click();
    await atStep(page, numberIn(title));
    assert((await texts(page, ".beliefs ins")).includes(belief));
  }));

test("a part that scrolls keeps the keys that scroll it", () => {
  const check = async (page) => {
    const failing = await step(page);
    await page.getByText("Summary", { exact: true }).click();
    for (const part of ["#summary pre", "aside.panel"]) {
      await page.locator(part).focus();
      for (const key of ["ArrowUp", "ArrowLeft", "Home", "PageUp", "End"]) {
        assert.equal(await press(page, key), failing, `${key} in ${part}`);
      }
      await page.waitForFunction((part) => document.querySelector(part).scrollTop > 0, part);
    }
    assert((await press(page, "k")) < failing);
  };
  return visit(browser, stale, check, { viewport: { width: 1280, height: 600 } });
});

test("switching tabs keeps the focus, each run's step and the filters", () =>
  visit(browser, sweep, async (page) => {
    const open = async (nth) => {
      await page.locator("nav a").nth(nth).press("Enter");
      await page.locator(`nav a:nth-child(${nth + 1})[aria-current]:focus`).waitFor();
    };
    await press(page, "f");
    const chosen = await press(page, "PageUp");
    await open(1);
    assert.equal(await page.getByLabel("Fold routine").isChecked(), false);
    assert((await count(page, ".failure-box")) > 0);
    await open(0);
    assert.equal(await step(page), chosen);
    assert.equal(await page.getByLabel("Fold routine").isChecked(), false);
  }));

test("a link keeps the violation that it is about", () =>
  visit(browser, sweep, async (page) => {
    const at = 1;
    await page.locator("nav a").nth(at).click();
    await page.locator(`nav a:nth-child(${at + 1})[aria-current]`).waitFor();
    await press(page, "v");
    await page.waitForURL(/violation=2/);
    await press(page, "Home");
    const about = await text(page, ".trail");
    await page.waitForURL(/step=1$/);
    await page.reload();
    assert.equal(await text(page, ".trail"), about);
    await page.goto(`${sweep}#run=${at + 1}&step=1`);
    await page.locator(".trail", { hasNotText: about }).waitFor();
  }));

test("a counterexample shows its loop, with the story's numbers", () => {
  const search = ["--protocol", "recovery", "--scenario", "no-timeouts", "--out", scratch];
  const url = makePage(1, "explore", ...search, "--bug", "short-announcement");
  return visit(browser, url, async (page) => {
    const story = await text(page, "#summary pre");
    const [first, last] = [/for ever:\s+(\d+)/, /After (\d+) steps/].map((it) =>
      Number(it.exec(story)[1]),
    );
    assert.equal(await step(page), last);
    assert.match(await text(page, ".notice.loop"), new RegExp(`After step ${first - 1},`));
    assert.equal(await count(page, ".row .repeats"), last - first + 1);
    assert.deepEqual([await count(page, "path.loop"), await count(page, ".fatal")], [1, 0]);
    assert.match(await text(page, ".origin"), /stepwell replay/);
  });
});
