// Makes pages with the stepwell binary that STEPWELL names, and opens them in Chromium.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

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

export function launch() {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" });
  return chromium.launch({ executablePath: executablePath.trim(), args: ["--disable-gpu"] });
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
