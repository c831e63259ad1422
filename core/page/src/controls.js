/** @import { Command } from "./keys.js" */
/** @import { Viewer } from "./viewer.js" */
import { button, el } from "./dom.js";
import { COMMANDS, keyNames } from "./keys.js";
import { grouped } from "./words.js";

/** The buttons, switches and filters. */
export class Toolbar {
  /** @type {(() => void)[]} Each brings one control in line with the view. */
  #updates = [];

  /** @param {Viewer} viewer */
  constructor(viewer) {
    this.viewer = viewer;
    const { trace } = viewer;
    /** @type {(label: string, command: Command) => HTMLElement} */
    const action = (label, { run, keys }) =>
      button(label, () => run(viewer), { title: `Key: ${keyNames(keys)}` });
    const failed = trace.violationsAt.size > 0;
    const position = el("output");
    const total = trace.number(trace.steps.length - 1) + trace.run.omittedAfter;
    this.#updates.push(() => {
      position.value = `Step ${grouped(trace.number(viewer.view.step))} of ${grouped(total)}`;
    });
    const kinds = [...trace.kindCounts].sort(([, a], [, b]) => b - a);
    const help = Object.values(COMMANDS).map(({ keys, help }) =>
      el("div", {}, el("kbd", {}, keyNames(keys)), help),
    );
    this.element = el(
      "section",
      { class: "toolbar", "aria-label": "Controls" },
      action("↑ Back", COMMANDS.back),
      action("↓ Next", COMMANDS.next),
      failed && action("✕ Violation", COMMANDS.violation),
      action("Cause", COMMANDS.cause),
      position,
      this.#switch("Fold routine", "fold"),
      failed && this.#switch("Dim all but causes", "dim"),
      this.#filter("Nodes", [...trace.names.entries()], () => viewer.view.hiddenNodes),
      this.#filter(
        "Kinds",
        kinds.map(([kind, number]) => [kind, `${kind} (${grouped(number)})`]),
        () => viewer.view.hiddenKinds,
      ),
      el("details", { class: "menu" }, el("summary", {}, "Keys"), el("div", {}, help)),
    );
  }

  update() {
    for (const update of this.#updates) update();
  }

  /**
   * @param {string} label
   * @param {() => boolean} get
   * @param {(on: boolean) => void} set
   */
  #checkbox(label, get, set) {
    const box = el("input", { type: "checkbox" });
    box.addEventListener("change", () => set(box.checked));
    this.#updates.push(() => {
      box.checked = get();
    });
    return el("label", {}, box, label);
  }

  /**
   * @param {string} label
   * @param {"fold" | "dim"} name
   */
  #switch(label, name) {
    const { viewer } = this;
    const get = () => viewer.view[name];
    return this.#checkbox(label, get, (on) => viewer.show({ ...viewer.view, [name]: on }));
  }

  /**
   * @template T
   * @param {string} name
   * @param {[T, string][]} choices
   * @param {() => Set<T>} hidden
   */
  #filter(name, choices, hidden) {
    /** @param {(choice: T) => boolean} shows */
    const choose = (shows) => {
      for (const [choice] of choices) {
        if (shows(choice)) hidden().delete(choice);
        else hidden().add(choice);
      }
      this.viewer.show(this.viewer.view);
    };
    const items = choices.map(([own, label]) => {
      /** @param {boolean} on */
      const set = (on) => choose((choice) => (choice === own ? on : !hidden().has(choice)));
      const only = () => choose((choice) => choice === own);
      return el(
        "div",
        {},
        this.#checkbox(label, () => !hidden().has(own), set),
        button("only", only, { "aria-label": `Only ${label}` }),
      );
    });
    const summary = el("summary");
    this.#updates.push(() => {
      const shown = choices.length - hidden().size;
      summary.textContent = `${name}: ${hidden().size ? `${shown} of ${choices.length}` : "all"}`;
    });
    const all = button(`All ${name.toLowerCase()}`, () => choose(() => true));
    return el("details", { class: "menu" }, summary, el("div", {}, all, items));
  }
}
