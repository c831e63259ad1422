// How long a page of 100,000 steps takes to open and to step. Prints a Markdown table.

import { statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { launch, makePage, scratch, visit } from "./browser.js";
import { validation } from "./recovery.js";

const OPENINGS = 5;
const MOVES = 100;

function swim(nodes, seconds) {
  const file = join(scratch, `${nodes}.toml`);
  const loss = '[[faults]]\nkind = "loss"\nrate = "5%"\n';
  writeFileSync(file, `nodes = ${nodes}\nduration = "${seconds}s"\ncalm = false\n${loss}`);
  return makePage(0, "simulate", "--scenario", file, "--seed", "1");
}

const pages = {
  "SWIM, 5 nodes": () => swim(5, 6000),
  "SWIM, 32 nodes": () => swim(32, 1000),
  "SWIM, 128 nodes": () => swim(128, 220),
  "Recovery logs, invalid": () =>
    makePage(1, ...validation({ retries: 25_000, openKind: "Failover" })),
};

/** Runs in the page: the time from navigation until the first frame has been painted. */
async function opened() {
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return performance.now();
}

/** Runs in the page: for each move, the time of its script, style, layout and paint. */
async function timeMoves({ key, moves }) {
  const slider = document.querySelector("[type=range]");
  const times = [];
  for (let move = 0; move < moves; move++) {
    await new Promise(requestAnimationFrame);
    const start = performance.now();
    if (key) {
      document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
    } else {
      slider.value = Number(slider.min) + ((move * 61_803) % (slider.max - slider.min));
      slider.dispatchEvent(new Event("input"));
    }
    await new Promise((done) => setTimeout(done));
    times.push(performance.now() - start);
  }
  return times;
}

/** The median and the 95th percentile. */
function spread(times) {
  times.sort((a, b) => a - b);
  const at = (share) => times[Math.floor(times.length * share)].toFixed(0);
  return `${at(0.5)} (${at(0.95)})`;
}

/** Starts a clock of the main thread's processor time, which other work on the machine spares. */
async function startCpuClock(page) {
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable", { timeDomain: "threadTicks" });
  return async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    return metrics.find(({ name }) => name === "ThreadTime").value * 1000;
  };
}

const browser = await launch();
console.log(`Chromium ${browser.version()}; milliseconds, as median (95th percentile)\n`);
console.log(
  "| Run | Steps | MB | Open | Step | Slider jump | Open, CPU | Step, mean CPU |\n|---|---|---|---|---|---|---|---|",
);
for (const [name, make] of Object.entries(pages)) {
  const url = make();
  const openings = [];
  while (openings.length < OPENINGS) {
    // With a clock, each opening has a tab of its own, in which nothing is compiled yet.
    openings.push(
      await visit(browser, url, (page) => page.evaluate(opened), { prepare: startCpuClock }),
    );
  }
  const measure = async (page, cpuTime) => {
    await page.evaluate(opened);
    const openCpu = await cpuTime();
    const keys = await page.evaluate(timeMoves, { key: "K", moves: MOVES });
    const stepCpu = ((await cpuTime()) - openCpu) / MOVES;
    const jumps = await page.evaluate(timeMoves, { moves: MOVES });
    const steps = await page.getByRole("slider").evaluate(({ min, max }) => max - min + 1);
    const megabytes = (statSync(new URL(url)).size / 1e6).toFixed(1);
    const times = [...[openings, keys, jumps].map(spread), ...[openCpu, stepCpu].map(Math.round)];
    console.log(`| ${[name, steps, megabytes, ...times].join(" | ")} |`);
  };
  await visit(browser, url, measure, { prepare: startCpuClock });
}
await browser.close();
