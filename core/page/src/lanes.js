// The lanes, the faults that lie over them, and the mark of each step.

/** @import { Row, Step } from "./types.js" */
/** @import { Scene } from "./diagram.js" */
import { classes, svg } from "./dom.js";

/** Lanes narrower than this have no room for words. */
export const WORDY = 54;
/** About the width of a letter in the name of a phase. */
const LETTER = 7;

/** @type {Partial<Record<Step["is"], string>>} Paths around the origin. */
const SHAPES = {
  receive: "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
  timer: "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0M0-3.5V0H3",
  local: "M0-5L5 0L0 5L-5 0Z",
  start: "M-6-4H6L0 6Z",
  resume: "M-6-4H6L0 6Z",
  crash: "M-6-6L6 6M6-6L-6 6",
  leave: "M-5-5H5V5H-5Z",
  pause: "M-3-5V5M3-5V5",
};

/**
 * Each lane, in one piece for each phase that it passes through.
 * @param {Scene} scene
 */
export function drawLanes({ trace, rows, lanes, pitch, first, last, y }) {
  const width = Math.min(16, pitch - 6);
  return [...lanes].flatMap(([node, x]) => {
    const { look } = trace.nodes[node];
    const pieces = [];
    for (let at = look.indexAt(first - 1); look.steps[at] <= last; at++) {
      const top = y(rows.y(look.steps[at]));
      const height = y(rows.y(look.steps[at + 1] ?? Infinity)) - top;
      if (height === 0) continue;
      const { style, word } = look.values[at];
      const box = { x: x - width / 2, y: top, width, height, class: `lane ${style}` };
      pieces.push(svg("rect", box, svg("title", {}, `${trace.names[node]}: ${word}`)));
    }
    return pieces;
  });
}

/**
 * A fault hatches the lanes that it singles out, and walls them off from the others.
 * @param {Scene} scene
 */
export function drawFaults({ trace, rows, lanes, pitch, first, last, y }) {
  const inSight = trace.faults.filter((it) => !it.halts && it.begin <= last && it.end >= first);
  return inSight.flatMap(({ begin, end, nodes, text }) => {
    const top = y(rows.y(begin));
    const box = { y: top, height: y(rows.y(end)) - top, class: "struck" };
    const struck = new Set(nodes.map((node) => lanes.get(node)));
    // A fault of the whole network runs down the margin.
    const bands = nodes.length === 0 ? [{ x: 1, width: 6 }] : [];
    for (const x of lanes.values()) {
      if (!struck.has(x)) continue;
      if (struck.has(x - pitch)) bands[bands.length - 1].width += pitch;
      else bands.push({ x: x - pitch / 2, width: pitch });
    }
    return bands.map((band) => svg("rect", { ...box, ...band }, svg("title", {}, text)));
  });
}

/**
 * An arrow in the margin, from the end of a loop back to its start.
 * @param {Scene} scene
 */
export function drawLoop({ trace, rows, top, width }) {
  const last = trace.steps.length - 1;
  if (!trace.repeats(last)) return undefined;
  const [from, to] = [rows.y(last) + 10 - top, rows.y(trace.run.loopAfter ?? 0) + 10 - top];
  const x = width - 4;
  const d = `M${x - 14} ${from}H${x}V${to}H${x - 14}m6-4l-6 4l6 4`;
  return svg("path", { class: "loop", d });
}

/**
 * A row's mark, and the name of the phase that it enters.
 * @param {Scene} scene
 * @param {Row} row
 */
export function drawMark({ trace, lanes, pitch, width, y, isDimmed }, row) {
  const middle = y(row.top + row.height / 2);
  if (row.violation) {
    const places = row.violation.nodes.flatMap((node) => lanes.get(node) ?? []);
    return places.map((x) =>
      svg(
        "g",
        { class: "blame", transform: `translate(${x} ${middle})` },
        svg("circle", { r: 9 }),
        svg("text", {}, "!"),
      ),
    );
  }
  if (row.is === "fold") return [];
  const { is, node, stop } = trace.steps[row.first];
  if (node === undefined) return [svg("path", { class: "rule", d: `M0 ${middle}H${width}` })];
  const x = lanes.get(node);
  if (x === undefined) return [];
  const { look } = trace.nodes[node];
  const now = look.at(row.first);
  const entered = pitch >= WORDY && now !== look.at(row.first - 1);
  const place = `translate(${x} ${middle})`;
  // A word that would run past the last lane goes before it.
  const fits = x + 10 + LETTER * (now?.word.length ?? 0) <= width;
  const side = fits || x < width / 2 ? { x: 10 } : { x: -10, "text-anchor": "end" };
  return [
    svg(
      "g",
      { class: classes("mark", is, isDimmed(row.first) && "dim"), transform: place },
      svg("path", { d: SHAPES[is] ?? SHAPES.local }),
      stop !== undefined && svg("path", { class: "stop", d: "M-10 9H10" }),
      entered && svg("text", { ...side, y: 4, class: "phase" }, now?.word),
    ),
  ];
}
