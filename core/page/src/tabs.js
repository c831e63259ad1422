/** @import { Run } from "./types.js" */
/** @import { Viewer } from "./viewer.js" */
import { el } from "./dom.js";
import { fragmentOf } from "./view.js";

/** A link to each run of a sweep. They stay as the run changes, and so the focus does. */
export class Tabs {
  /** @type {Set<number>} */
  #visited = new Set();

  /** @param {Run[]} runs */
  constructor(runs) {
    this.links = runs.map(({ title, violations: [first] }, at) =>
      el("a", { href: `#run=${at + 1}`, title }, first ? el("b", {}, `✕ ${first.rule}`) : title),
    );
    this.element = el("nav", { "aria-label": "Runs", hidden: runs.length < 2 }, this.links);
  }

  /** @param {number} current */
  select(current) {
    for (const [at, link] of this.links.entries()) {
      if (at === current) link.setAttribute("aria-current", "page");
      else link.removeAttribute("aria-current");
    }
  }

  /**
   * Makes a run's tab lead back to its view. Runs not yet seen take the filters that suit any run.
   * @param {Viewer} viewer
   */
  remember({ trace, view }) {
    const fragment = fragmentOf(trace, view);
    this.#visited.add(view.run);
    this.links[view.run].href = fragment;
    const filters = new URLSearchParams(fragment.slice(1));
    for (const name of ["step", "violation", "hide-node"]) filters.delete(name);
    for (const [at, link] of this.links.entries()) {
      filters.set("run", String(at + 1));
      if (!this.#visited.has(at)) link.href = `#${filters}`;
    }
  }
}
