// An arrow for each message that a row in sight sent or received.

/** @import { Scene } from "./diagram.js" */
import { classes, svg } from "./dom.js";
import { WORDY } from "./lanes.js";
import { kindOf } from "./trace.js";

/** The length of an arrow whose other end has no lane. */
const STUB = 30;
/** The space between an arrow's head and the mark that it points at. */
const GAP = 6;

/** @param {Scene} scene */
export function drawArrows(scene) {
  const { trace, visible } = scene;
  /** @type {Set<number>} */
  const received = new Set();
  const drawn = [];
  for (const { is, first: index } of visible) {
    if (is !== "step") continue;
    if (trace.steps[index].from !== undefined) received.add(index);
    for (const arrival of trace.arrivals.get(index) ?? []) received.add(arrival);
    drawn.push(...drawLosses(scene, index));
  }
  return [...[...received].flatMap((index) => drawArrival(scene, index) ?? []), ...drawn];
}

/**
 * @param {Scene} scene
 * @param {number} index
 */
function drawArrival({ trace, view, rows, lanes, pitch, causes, top, isDimmed }, index) {
  const { node, from, cause, is, text } = trace.steps[index];
  const kind = trace.kinds[index] ?? "";
  if (node === undefined || from === undefined) return undefined;
  if (view.hiddenKinds.has(kind) && index !== view.step) return undefined;
  const [source, target] = [lanes.get(from), lanes.get(node)];
  const side = from < node ? STUB : -STUB;
  const [sent, arrived] = [rows.y(cause ?? index) - top, rows.y(index) - top];
  /** @type {[number, number, number, number]} */
  let ends;
  if (source !== undefined && target !== undefined) ends = [source, sent, target, arrived];
  else if (target !== undefined) ends = [target - side, arrived - 8, target, arrived];
  else if (source !== undefined) ends = [source, sent, source + side, sent + 8];
  else return undefined;

  const current = view.step === index || view.step === cause;
  const fatal = causes?.chain.has(index);
  const shown = rows.hasOwnRow(index);
  const { expected, sends = [] } = trace.steps[cause ?? -1] ?? {};
  const unlogged = expected && !sends.some(([to, sent]) => to === node && sent === text);
  const style = classes(
    "arrow",
    (cause === undefined || unlogged) && "unsourced",
    fatal ? "fatal" : current ? "current" : !shown && "faint",
    !current && isDimmed(index) && "dim",
  );
  const labelled = pitch >= WORDY && shown && is === "receive" && from !== node;
  const word = unlogged ? `model's ${kind}` : kind;
  return svg("g", { class: style }, line(...ends), labelled && label(word, ends));
}

/**
 * A lost packet stops short of its target, at a cross.
 * @param {Scene} scene
 * @param {number} index
 */
function drawLosses({ trace, view, rows, lanes, pitch, top, isDimmed }, index) {
  const { node = -1, sends = [] } = trace.steps[index];
  const source = lanes.get(node);
  if (source === undefined) return [];
  return sends.flatMap(([to, text, lost]) => {
    if (lost === null || view.hiddenKinds.has(kindOf(text))) return [];
    const side = to < node ? -1 : 1;
    const target = to === node ? undefined : lanes.get(to);
    const x = target === undefined ? source + side * STUB : target - side * pitch * 0.3;
    const y = rows.y(index) - top;
    return svg(
      "g",
      { class: classes("arrow lost", isDimmed(index) && "dim") },
      svg("title", {}, `${text} to ${trace.names[to]} lost: ${lost}`),
      svg("path", { class: "shaft", d: `M${source} ${y}L${x} ${y + 6}` }),
      svg("path", { class: "cross", d: `M${x - 4} ${y + 2}l8 8m0-8l-8 8` }),
      pitch >= WORDY && svg("text", { x, y: y + 16, "text-anchor": "middle" }, "lost"),
    );
  });
}

/**
 * @param {number} x1
 * @param {number} y1
 * @param {number} x2
 * @param {number} y2
 */
function line(x1, y1, x2, y2) {
  // A message that a node sends itself bows out of its lane. Others end nearly level, so that one
  // that was long on its way does not run along the lane that it joins.
  const [cx, cy] =
    x1 === x2 ? [x1 - 34, y2 - 10] : [(x1 + x2) / 2, y2 - Math.min((y2 - y1) / 2, 24)];
  const angle = Math.atan2(y2 - cy, x2 - cx);
  const [x, y] = [x2 - GAP * Math.cos(angle), y2 - GAP * Math.sin(angle)];
  const place = `translate(${x} ${y}) rotate(${(angle * 180) / Math.PI})`;
  return [
    svg("path", { class: "shaft", d: `M${x1} ${y1}Q${cx} ${cy} ${x} ${y}` }),
    svg("path", { class: "head", d: "M1 0L-7 3.5V-3.5Z", transform: place }),
  ];
}

/**
 * A word beside an arrow's head.
 * @param {string} text
 * @param {number[]} ends
 */
function label(text, [x1, , x2, y2]) {
  const [x, anchor] = x1 < x2 ? [x2 - 16, "end"] : [x2 + 16, "start"];
  return svg("text", { x, y: y2 - 10, "text-anchor": anchor }, text);
}
