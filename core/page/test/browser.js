// Makes pages with the stepwell binary that STEPWELL names, and opens them in the browser that
// BROWSER_NAME names: chromium, by default, or firefox-esr.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium, firefox } from "playwright-core";

export const root = fileURLToPath(new URL("../../..", import.meta.url));
export const scratch = mkdtempSync(join(tmpdir(), "stepwell-page-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));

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

/** The shrunk run of one seed, in which a stale Dead overwrites a newer Alive. */
export const staleDead = () => simulate(1, "--bug", "stale-dead", "--seed", "6");

export const browserName = process.env.BROWSER_NAME ?? "chromium";

export function launch() {
  const path = execFileSync("sh", ["-c", 'command -v "$0"', browserName], { encoding: "utf8" });
  const executablePath = path.trim();
  // This channel speaks WebDriver BiDi, so it needs no Firefox that Playwright has patched.
  if (browserName !== "chromium") return firefox.launch({ executablePath, channel: "moz-firefox" });
  return chromium.launch({ executablePath, args: ["--disable-gpu"] });
}

/** Opens `url` for `use`, and fails if the page logs anything, throws or makes a request. */
export async function visit(browser, url, use, { prepare, ...options } = {}) {
  const viewport = { width: 1400, height: 900 };
  const page = await browser.newPage({ viewport, offline: true, ...options });
  page.setDefaultTimeout(20_000);
  const problems = [];
  page.on("console", (message) => problems.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("request", (request) => {
    if (request.url() !== url.split("#")[0]) problems.push(`request: ${request.url()}`);
  });
  try {
    const prepared = await prepare?.(page);
    await page.goto(url);
    return await use(page, prepared);
  } finally {
    await page.close();
    assert.deepEqual(problems, []);
  }
}
