// Shows the run that the URL names.

/** @import { Run } from "./types.js" */
import { el } from "./dom.js";
import { closeMenus, pressKey } from "./keys.js";
import { notices } from "./notices.js";
import { intervalChart } from "./operations.js";
import { violationBox } from "./panel.js";
import { Tabs } from "./tabs.js";
import { Trace } from "./trace.js";
import { indexInFragment, readView } from "./view.js";
import { Viewer } from "./viewer.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const scripts = [...document.querySelectorAll("script[type='application/json']")];
/** @type {Run[]} */
const runs = scripts.map((script) => JSON.parse(script.textContent ?? ""));
/** @type {Viewer | undefined} */
let viewer;

const tabs = new Tabs(runs);

function showFragment() {
  const at = indexInFragment("run", 1, runs.length) ?? 0;
  if (viewer?.view.run === at) return viewer.show(readView(viewer.trace, at));
  if (viewer) tabs.remember(viewer);
  viewer = undefined;
  main.replaceChildren();
  const run = runs[at];
  if (!run) return;
  tabs.select(at);
  const trace = new Trace(run);
  main.append(notices(trace));
  if (run.steps.length > 0) {
    viewer = new Viewer(trace, readView(trace, at), main);
  } else if (run.operations.length > 0) {
    const chart = intervalChart(run.operations, (line) => `line ${line}`);
    main.append(el("div", { class: "panel", tabindex: 0 }, chart));
    chart.querySelector(".conflict")?.scrollIntoView({ block: "center" });
  } else {
    const note = el("p", { class: "note" }, "There are no steps to show.");
    main.append(el("div", { class: "panel" }, run.violations.map(violationBox), note));
  }
}

main.before(tabs.element);
// A diagram comes first, and the summary is a click above it.
const drawn = runs[0]?.steps.length > 0 || runs[0]?.operations.length > 0;
if (drawn) document.querySelector("#summary")?.removeAttribute("open");
addEventListener("hashchange", showFragment);
addEventListener("keydown", (event) => viewer && pressKey(viewer, event));
addEventListener("click", ({ target }) => {
  closeMenus(target);
  // A link to the fragment that the URL still holds would do nothing.
  if (!(viewer && target instanceof Element && target.closest("a"))) return;
  viewer.settleUrl();
  tabs.remember(viewer);
});
showFragment();
