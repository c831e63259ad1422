// Shows the run that the URL names.

/** @import { Run } from "./types.js" */
import { closeMenus, pressKey } from "./controls.js";
import { el } from "./dom.js";
import { violationBox } from "./panel.js";
import { Trace } from "./trace.js";
import { indexInFragment, readView } from "./view.js";
import { Viewer } from "./viewer.js";
import { count } from "./words.js";

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const scripts = [...document.querySelectorAll("script[type='application/json']")];
/** @type {Run[]} */
const runs = scripts.map((script) => JSON.parse(script.textContent ?? ""));
/** @type {Viewer | undefined} */
let viewer;

/**
 * Names the runs of a sweep, whose own verdict does not.
 * @param {number} current
 */
function runList(current) {
  const links = runs.map(({ title, violations }, at) =>
    el(
      "a",
      { href: `#run=${at + 1}`, "aria-current": at === current && "page" },
      violations.length > 0 && el("b", {}, `✕ ${violations[0].property} `),
      (at === current || violations.length === 0) && title,
    ),
  );
  return el("nav", { "aria-label": "Runs" }, links);
}

/** @param {Run} run */
function omissionNotice({ steps, omittedBefore, omittedAfter, violations }) {
  const parts = [
    omittedBefore > 0 && `${count(omittedBefore, "earlier step")}`,
    omittedAfter > 0 && `${count(omittedAfter, "later step")}`,
  ];
  const which = violations.length > 0 ? "around the failure" : "at its end";
  const kept = `This run is too long for one page, which keeps ${count(steps.length, "step")}`;
  const text = `${kept} ${which}. Left out: ${parts.filter(Boolean).join(" and ")}.`;
  return el("p", { class: "notice" }, text);
}

function showFragment() {
  const at = indexInFragment("run", 1, runs.length) ?? 0;
  if (viewer?.view.run === at) return viewer.show(readView(viewer.trace, at));
  viewer = undefined;
  main.replaceChildren();
  const run = runs[at];
  if (!run) return;
  if (runs.length > 1 || run.title !== document.querySelector("#title")?.textContent) {
    main.append(runList(at));
  }
  if (run.omittedBefore + run.omittedAfter > 0) main.append(omissionNotice(run));
  if (run.steps.length === 0) {
    const note = el("p", { class: "note" }, "There are no steps to show.");
    return main.append(el("div", { class: "panel" }, run.violations.map(violationBox), note));
  }
  const trace = new Trace(run);
  viewer = new Viewer(trace, readView(trace, at), main);
}

// A diagram comes first, and the summary is a click above it.
if (runs[0]?.steps.length > 0) document.querySelector("#summary")?.removeAttribute("open");
addEventListener("hashchange", showFragment);
addEventListener("keydown", (event) => viewer && pressKey(viewer, event));
addEventListener("click", ({ target }) => {
  closeMenus(target);
  // A link to the fragment that the URL still holds would do nothing.
  if (target instanceof Element && target.closest("a")) viewer?.settleUrl();
});
showFragment();
