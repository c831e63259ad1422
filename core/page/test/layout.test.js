// A page can be read in any window.

import assert from "node:assert/strict";
import { test } from "node:test";
import { failedSweep, failsThrice, makePage, simulate, staleDead, visit } from "./browser.js";
import { count, inSight, press, text, texts } from "./reader.js";
import { editedQuorum, neverOpens, validation } from "./recovery.js";
import { browser } from "./shared.js";

const sized = (width, height) => ({ viewport: { width, height } });
const sweep = failedSweep();
const failing = [staleDead(), sweep, makePage(1, ...editedQuorum(neverOpens))];
const fiveNodes = simulate(0, "--scenario", "lossy-crash", "--seed", "1");

/** Runs in the page: the rows whose words do not fit, or that are not level with their marks. */
function faultyRows() {
  const rows = [...document.querySelectorAll(".row")];
  const isCut = (part) => part.scrollWidth > part.clientWidth + 1 && part.clientWidth > 0;
  const middle = (element) => {
    const { y, height } = element.getBoundingClientRect();
    return y + height / 2;
  };
  const marks = [...document.querySelectorAll(".mark > path:first-child")].map(middle);
  const { top, bottom } = document.querySelector(".scroller").getBoundingClientRect();
  const isAdrift = (row) =>
    middle(row) > top &&
    middle(row) < bottom &&
    row.querySelector(".who") &&
    !marks.some((y) => Math.abs(y - middle(row)) < 2);
  const faulty = rows.filter(
    (row) => [row, ...row.querySelectorAll("*")].some(isCut) || isAdrift(row),
  );
  return faulty.map((row) => row.textContent);
}

for (const [width, height] of [
  [640, 700],
  [683, 650],
  [960, 700],
  [1280, 800],
]) {
  test(`at ${width}×${height}, no row is cut and the violation is in sight`, async () => {
    for (const url of [...failing, fiveNodes]) {
      const check = async (page) => {
        const parts =
          url === fiveNodes ? [] : [".failure-box b", ".row[aria-selected=true] ~ .violation"];
        for (const part of [...parts, ".row[aria-selected=true]", ".panel h2"]) {
          assert(await inSight(page, part), part);
        }
        for (const key of ["k", "PageUp", "Home"]) {
          assert.deepEqual(await page.evaluate(faultyRows), []);
          await press(page, key);
          assert(await inSight(page, ".row[aria-selected=true]"));
        }
        if (url !== fiveNodes) assert(await inSight(page, ".trail b"));
      };
      await visit(browser, url, check, sized(width, height));
    }
  });
}

test("each tab of a sweep has its count and its command", () =>
  visit(browser, sweep, async (page) => {
    for (const tab of await page.locator("nav a").all()) {
      const rule = (await tab.textContent()).slice(2);
      await tab.click();
      await page.locator(".origin", { hasText: `${rule} failed in ` }).waitFor();
      assert.match(await text(page, ".origin"), /in \d+ of 8 seeds.*stepwell replay/);
      assert(await inSight(page, ".origin"));
    }
  }));

test("of a step's several lines, the failing one is marked and in sight", () => {
  const last = '"sequence":10,"target":"c","txid":"2.21"';
  const edit = (lines) => lines.map((line) => line.replace(last, last.replace('"c"', '"a"')));
  const check = async (page) => {
    assert.match(await text(page, ".cited cite"), /b\.out:12$/);
    assert(await inSight(page, ".cited pre"));
    assert.equal(await count(page, ".source pre"), 4);
  };
  return visit(browser, makePage(1, ...editedQuorum(edit)), check, sized(1280, 800));
});

test("32 nodes fit, with their crash, their times and the names of their colours", () => {
  const url = simulate(0, "--scenario", "lossy-crash", "--nodes", "32", "--seed", "1");
  const check = async (page) => {
    assert(await inSight(page, ".heads > :last-child"));
    assert(await inSight(page, ".beliefs th[scope=col]:last-child"));
    assert((await texts(page, ".overview .fault")).includes("node 31 crashes"));
    assert.match(await text(page, "dt:text('Faults') + dd"), /node 31 crashes/);
    assert.match((await texts(page, ".axis time")).join(" "), /^0\.0s( [\d.]+s){4}$/);
    assert.match(await page.locator(".legend").innerText(), /member/);
    await page.setViewportSize({ width: 640, height: 700 });
    await page.locator(".top .note", { hasText: "more lane" }).waitFor();
  };
  return visit(browser, url, check, sized(1280, 800));
});

test("long names leave the recorded value in the window", () => {
  const names = ["a", "b"].map((first) => first + "x".repeat(90));
  const check = async (page) => {
    while ((await count(page, ".comparisons th:text('chosen')")) === 0) await press(page, "k");
    const cell = await page
      .locator("tr:has(th:text('chosen')) td:last-child")
      .first()
      .boundingBox();
    assert(cell.x + cell.width <= 960);
    assert.deepEqual(await page.evaluate(faultyRows), []);
  };
  return visit(browser, makePage(0, ...validation({ names })), check, sized(960, 700));
});

/** Runs in the page: the contrast of an element's text with the page, as WCAG defines it. */
function contrast(element) {
  const luminance = (colour) => {
    const linear = (c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4);
    const [r, g, b] = colour.match(/[\d.]+/g).map((part) => linear(part / 255));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  for (let part = element; part; part = part.parentElement) {
    if (getComputedStyle(part).opacity !== "1") return 0;
  }
  const ink = luminance(getComputedStyle(element).color);
  const paper = luminance(getComputedStyle(document.body).backgroundColor);
  return Math.max(ink / paper, paper / ink);
}

test("dimmed rows can be read in both schemes", () =>
  visit(browser, failing[2], async (page) => {
    for (const scheme of ["light", "dark"]) {
      await page
        .locator("html")
        .evaluate((html, to) => html.style.setProperty("color-scheme", to), scheme);
      assert((await page.locator(".row.dim .trigger").first().evaluate(contrast)) >= 4.5, scheme);
    }
  }));

/** Runs in the page: where each element's text is drawn, as far as its box shows it. */
function extents(elements) {
  return elements.map((element) => {
    const range = document.createRange();
    range.selectNodeContents(element);
    const [words, box] = [range, element].map((it) => it.getBoundingClientRect());
    return [Math.max(words.left, box.left), Math.min(words.right, box.right)];
  });
}

test("the overview's names of violations do not overlap", () =>
  visit(browser, failsThrice(), async (page) => {
    const names = await page.locator(".overview .failure").evaluateAll(extents);
    assert.equal(names.length, 3);
    names.sort(([a], [b]) => a - b);
    for (const at of [1, 2]) assert(names[at - 1][1] <= names[at][0] + 1);
  }));

test("the name of the last lane's phase is not cut", () => {
  const check = async (page) => {
    const lanes = await page.locator(".lanes").boundingBox();
    const phases = await page.locator("text.phase").evaluateAll(extents);
    assert(phases.length >= 3);
    for (const [, right] of phases) assert(right <= lanes.x + lanes.width);
  };
  return visit(browser, `${failing[2]}#step=1`, check, sized(960, 700));
});

test("a table with columns out of sight says so", () => {
  const check = async (page) => {
    assert.equal(await count(page, ".more:visible + .wide .states"), 1);
    await page.setViewportSize({ width: 780, height: 700 });
    await page.locator(".more").last().waitFor({ state: "hidden" });
  };
  const url = simulate(0, "--scenario", "lossy-crash", "--nodes", "6", "--seed", "1");
  return visit(browser, url, check, sized(960, 700));
});
