// The toolbar and the keys.

/** @import { Viewer } from "./viewer.js" */
import { button, el } from "./dom.js";
import { grouped } from "./words.js";

/**
 * @typedef {object} Command
 * @property {string[]} keys As `KeyboardEvent.key` names them, after "Shift+" for an arrow.
 * @property {string} help
 * @property {(viewer: Viewer) => void} run
 */

/** @satisfies {Record<string, Command>} */
const COMMANDS = {
  next: { keys: ["ArrowDown", "ArrowRight", "j"], help: "Next shown step", run: (v) => v.move(1) },
  back: { keys: ["ArrowUp", "ArrowLeft", "k"], help: "Previous one", run: (v) => v.move(-1) },
  into: {
    keys: ["Shift+ArrowDown", "Shift+ArrowRight", "J"],
    help: "Next step, even if hidden",
    run: (v) => v.go(v.view.step + 1),
  },
  backInto: {
    keys: ["Shift+ArrowUp", "Shift+ArrowLeft", "K"],
    help: "Previous one",
    run: (v) => v.go(v.view.step - 1),
  },
  down: { keys: ["PageDown"], help: "Twenty shown steps on", run: (v) => v.move(20) },
  up: { keys: ["PageUp"], help: "Twenty back", run: (v) => v.move(-20) },
  first: { keys: ["Home"], help: "First step", run: (v) => v.go(0) },
  last: { keys: ["End"], help: "Last step", run: (v) => v.go(Infinity) },
  cause: { keys: ["c"], help: "The step that sent this message", run: (v) => v.goToCause() },
  violation: { keys: ["v"], help: "The next violation", run: (v) => v.goToViolation() },
  fold: {
    keys: ["f"],
    help: "Fold or unfold routine steps",
    run: (v) => v.show({ ...v.view, fold: !v.view.fold }),
  },
};

/**
 * @param {Viewer} viewer
 * @param {KeyboardEvent} event
 */
export function pressKey(viewer, event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
  if (key === "Escape") closeMenus(null);
  // The slider, and text that scrolls, have their own use for the keys along their length.
  const scrolls = target.matches("pre, .panel") && target.scrollHeight > target.clientHeight;
  if (target.matches("[type=range]") ? /Left|Right/.test(key) : scrolls && /Up|Down/.test(key))
    return;
  const name = event.shiftKey && key.length > 1 ? `Shift+${key}` : key;
  const command = Object.values(COMMANDS).find(({ keys }) => keys.includes(name));
  if (!command) return;
  event.preventDefault();
  command.run(viewer);
}

/** @param {EventTarget | null} except A menu that holds this stays open. */
export function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!(except instanceof Node && menu.contains(except))) menu.removeAttribute("open");
  }
}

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
      position,
      this.#switch("Fold routine steps", "fold"),
      failed && this.#switch("Dim all but the causal past", "dim"),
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

/** @param {string[]} keys */
function keyNames(keys) {
  const arrows = { ArrowDown: "↓", ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→" };
  return Object.entries(arrows).reduce(
    (text, [key, sign]) => text.replace(key, sign),
    keys.join(" "),
  );
}
