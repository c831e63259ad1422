// Makes pages with the stepwell binary that STEPWELL names, and opens them in the browser that
// BROWSER_NAME names: chromium, by default, or firefox-esr.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

export const root = fileURLToPath(new URL("../../..", import.meta.url));
export const scratch = mkdtempSync(join(tmpdir(), "stepwell-page-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

// A file, since a browser starts another process for `about:blank`.
const BLANK = pathToFileURL(join(scratch, "blank.html")).href;
writeFileSync(new URL(BLANK), "<!doctype html>");

let pages = 0;

/** Runs stepwell from the repository's root, and returns the URL of the page that it wrote. */
export function makePage(status, ...args) {
  assert(process.env.STEPWELL, "set STEPWELL to the path of a stepwell binary");
  const file = join(scratch, `${pages++}.html`);
  const options = { cwd: root, encoding: "utf8" };
  const result = spawnSync(resolve(process.env.STEPWELL), [...args, "--html", file], options);
  assert.equal(result.status, status, result.error ?? result.stdout + result.stderr);
  return pathToFileURL(file).href;
}

export const simulate = (status, ...args) =>
  makePage(status, "simulate", "--out", scratch, ...args);

/** Makes a page only when it is first asked for. */
function once(make) {
  let url;
  return () => (url ??= make());
}

/** The shrunk run of one seed, in which a stale Dead overwrites a newer Alive. */
export const staleDead = once(() => simulate(1, "--bug", "stale-dead", "--seed", "6"));

/** A sweep in which several rules fail. */
export const failedSweep = once(() =>
  simulate(1, "--bug", "accuser-only-timer", "--seeds", "0..8", "--keep-going"),
);

/** That sweep, where each run also fails at two neighbouring steps, whatever its seed gives. */
export const failsThrice = once(() => {
  const addViolations = (json) => {
    const run = JSON.parse(json);
    const [first] = run.violations;
    const middle = Math.floor(first.step / 2);
    const others = [middle, middle + 1].map((step) => {
      return { ...first, rule: `another-rule/at-${step}`, step, evidence: [] };
    });
    return JSON.stringify({ ...run, violations: [first, ...others] }).replaceAll("<", "\\u003c");
  };
  const file = join(scratch, "thrice.html");
  const html = readFileSync(new URL(failedSweep()), "utf8");
  writeFileSync(file, html.replace(/(?<=application\/json">).*(?=<\/script>)/g, addViolations));
  return pathToFileURL(file).href;
});

export const browserName = process.env.BROWSER_NAME ?? "chromium";

export function launch() {
  const path = execFileSync("sh", ["-c", 'command -v "$0"', browserName], { encoding: "utf8" });
  const executablePath = path.trim();
  // This channel speaks WebDriver BiDi, so it needs no Firefox that Playwright has patched.
  if (browserName !== "chromium") return firefox.launch({ executablePath, channel: "moz-firefox" });
  return chromium.launch({ executablePath, args: ["--disable-gpu"] });
}

/** A new tab costs more than most tests do, so those that ask only for a size share one. */
let sharedTab;

/** Opens `url` for `use`, and fails if the page logs anything, throws or makes a request. */
export async function visit(browser, url, use, options = {}) {
  const { prepare, viewport = { width: 1400, height: 900 }, ...others } = options;
  const shares = !prepare && Object.keys(others).length === 0;
  const page = (shares && sharedTab) || (await browser.newPage({ offline: true, ...others }));
  if (shares) sharedTab = page;
  page.setDefaultTimeout(20_000);
  const problems = [];
  const listeners = Object.entries({
    console: (message) => problems.push(`console: ${message.text()}`),
    pageerror: (error) => problems.push(error.stack),
    request: (request) => {
      if (request.url() !== url.split("#")[0]) problems.push(`request: ${request.url()}`);
    },
  });
  for (const [event, listener] of listeners) page.on(event, listener);
  try {
    await page.setViewportSize(viewport);
    const prepared = await prepare?.(page);
    await page.goto(url);
    return await use(page, prepared);
  } finally {
    for (const [event, listener] of listeners) page.off(event, listener);
    // Otherwise the next visit to the same file would only change the fragment.
    await (shares ? page.goto(BLANK) : page.close());
    assert.deepEqual(problems, []);
  }
}
