// The commands, and their keys.

/** @import { Viewer } from "./viewer.js" */

/**
 * @typedef {object} Command
 * @property {string[]} keys As `KeyboardEvent.key` names them, after "Shift+" for an arrow.
 * @property {string} help
 * @property {(viewer: Viewer) => void} run
 */

/** @satisfies {Record<string, Command>} */
export const COMMANDS = {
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
  cause: { keys: ["c"], help: "The step that led to this one", run: (v) => v.goToCause() },
  evidence: { keys: ["e"], help: "Back through the evidence", run: (v) => v.goToEvidence() },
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
  // The slider, and a part that scrolls, have their own use for some keys.
  if (target.matches("[type=range]") && /Left|Right/.test(key)) return;
  if (/^(Arrow|Page|Home|End)/.test(key) && scrolls(target)) return;
  const name = event.shiftKey && key.length > 1 ? `Shift+${key}` : key;
  const command = Object.values(COMMANDS).find(({ keys }) => keys.includes(name));
  if (!command) return;
  event.preventDefault();
  command.run(viewer);
}

/**
 * Whether an element is in a part that scrolls, other than the diagram's rows.
 * @param {Element | null} element
 * @returns {boolean}
 */
function scrolls(element) {
  if (!element || element.matches("body, .scroller")) return false;
  const { scrollHeight, clientHeight, scrollWidth, clientWidth } = element;
  const overflows = scrollHeight > clientHeight || scrollWidth > clientWidth;
  const own = overflows && getComputedStyle(element).overflow.includes("auto");
  return own || scrolls(element.parentElement);
}

/** @param {EventTarget | null} except A menu that holds this stays open. */
export function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!(except instanceof Node && menu.contains(except))) menu.removeAttribute("open");
  }
}

/** @param {string[]} keys */
export function keyNames(keys) {
  const arrows = { ArrowDown: "↓", ArrowUp: "↑", ArrowLeft: "←", ArrowRight: "→" };
  return Object.entries(arrows).reduce(
    (text, [key, sign]) => text.replace(key, sign),
    keys.join(" "),
  );
}
