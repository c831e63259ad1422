/** @import { Row, View } from "./types.js" */
/** @import { Causes } from "./causes.js" */
/** @import { Rows } from "./rows.js" */
/** @import { Trace } from "./trace.js" */
import { drawArrows } from "./arrows.js";
import { classes, el, patch, svg } from "./dom.js";
import { rowLabel } from "./labels.js";
import { drawFaults, drawLanes, drawLoop, drawMark, WORDY } from "./lanes.js";
import { count } from "./words.js";

/**
 * The part of a diagram that is in sight.
 * @typedef {object} Scene
 * @property {Trace} trace
 * @property {View} view
 * @property {Rows} rows
 * @property {Causes | undefined} causes
 * @property {Row[]} visible
 * @property {number} first The first step in sight.
 * @property {number} last The last step in sight.
 * @property {Map<number, number>} lanes The centre of each shown node's lane.
 * @property {number} pitch The distance between lanes.
 * @property {number} width
 * @property {number} top The height in the diagram at which the drawing begins.
 * @property {(height: number) => number} y A height in the diagram, clipped to the drawing.
 * @property {(index: number) => boolean} isDimmed
 */

const PITCH = { least: 14, upright: 24, most: 104 };
/** The space on each side of the lanes. */
const GUTTER = 10;
/** The share of the width that lanes take before they get narrow, and before they scroll. */
const LANE_SHARE = { usual: 0.42, most: 0.58 };
/** How much is drawn out of sight, so that scrolling uncovers no blank. */
const OVERSCAN = 120;

/** The space-time diagram. Only the rows in sight are drawn, so a run's length does not matter. */
export class Diagram {
  #heads = el("div", { class: "heads" });
  #drawing = svg("svg", { "aria-hidden": "true" });
  #lanes = el("div", { class: "lanes" }, this.#drawing);
  #labels = el("div", { class: "labels", role: "listbox", "aria-label": "Steps", tabindex: 0 });
  #sheet = el("div", { class: "sheet" }, this.#labels, this.#lanes);
  #scroller = el("div", { class: "scroller", tabindex: -1 }, this.#sheet);
  #pan = el("div", { class: "pan" }, this.#heads);
  #hidden = el("p", { class: "note" });
  #top = el("div", { class: "top" }, this.#pan, this.#hidden);
  /** How far the diagram was scrolled when it was last drawn. */
  #drawnAt = 0;
  element = el("section", { class: "diagram", "aria-label": "Diagram" }, this.#top, this.#scroller);

  /**
   * @param {Trace} trace
   * @param {Rows} rows
   * @param {Causes | undefined} causes
   * @param {(row: Row) => void} choose
   */
  constructor(trace, rows, causes, choose) {
    this.trace = trace;
    this.rows = rows;
    this.causes = causes;
    this.#scroller.addEventListener("scroll", () => {
      if (Math.abs(this.#scroller.scrollTop - this.#drawnAt) > OVERSCAN / 2) this.draw();
      else this.#drawHeads(this.#scene());
    });
    this.#pan.addEventListener("scroll", () => {
      this.#lanes.scrollLeft = this.#pan.scrollLeft;
      this.#drawHeads(this.#scene());
    });
    this.#lanes.addEventListener("wheel", ({ deltaX }) => this.#pan.scrollBy(deltaX, 0), {
      passive: true,
    });
    this.#sheet.addEventListener("click", ({ clientY }) => {
      const y = clientY - this.#sheet.getBoundingClientRect().top;
      const [row] = this.rows.between(y, y + 1);
      if (row) choose(row);
    });
    new ResizeObserver(() => this.element.isConnected && this.reveal()).observe(this.#scroller);
  }

  /**
   * Takes new rows, and keeps the step `anchor` where it is on the screen.
   * @param {Rows} rows
   * @param {number} anchor
   */
  setRows(rows, anchor) {
    const top = this.#scroller.scrollTop + rows.y(anchor) - this.rows.y(anchor);
    this.rows = rows;
    this.#sheet.style.height = `${rows.height}px`;
    this.#scroller.scrollTop = top;
  }

  /** Draws the current step in sight. After a jump, most of the room goes to what came before it. */
  reveal() {
    const { rows } = this;
    const { scrollTop, clientHeight } = this.#scroller;
    const y = rows.y(rows.view.step);
    const far = y < scrollTop - OVERSCAN / 2 || y > scrollTop + clientHeight + OVERSCAN / 2;
    if (far) this.#scroller.scrollTop = y - clientHeight * 0.8;
    const own = rows.list[rows.position(rows.view.step)];
    this.#write(own);
    // Its violations come into sight with it, and the row itself wins if they do not all fit.
    const last = rows.list[rows.position(rows.view.step + 1) - 1];
    const margin = Math.min(36, clientHeight / 10);
    const least = last.top + last.height + margin - clientHeight;
    const top = Math.min(Math.max(this.#scroller.scrollTop, least), own.top - margin);
    this.#scroller.scrollTop = top;
    const x = this.draw(own).lanes.get(this.trace.steps[rows.view.step].node ?? -1);
    const { scrollLeft, clientWidth } = this.#pan;
    if (x !== undefined && (x < scrollLeft + GUTTER || x > scrollLeft + clientWidth - GUTTER)) {
      this.#pan.scrollLeft = x - clientWidth / 2;
    }
  }

  /** @param {Row} [anchor] The row that stays in place if others turn out taller or shorter. */
  draw(anchor) {
    const { scrollTop } = this.#scroller;
    const scene = this.#write(anchor ?? this.rows.between(scrollTop, scrollTop + 50)[0]);
    this.#drawnAt = this.#scroller.scrollTop;
    const { visible, width, top, y } = scene;
    this.#drawing.style.cssText = `top:${top}px;width:${width}px;height:${y(Infinity)}px`;
    this.#drawing.replaceChildren(
      hatching(),
      svg("g", {}, drawFaults(scene), drawLanes(scene), drawArrows(scene), drawLoop(scene)),
      ...visible.flatMap((row) => drawMark(scene, row)),
    );
    this.#drawHeads(scene);
    return scene;
  }

  /**
   * Writes the rows in sight, and gives each the height that its words take.
   * @param {Row | undefined} anchor
   * @returns {Scene}
   */
  #write(anchor) {
    const scene = this.#scene();
    const { rows, visible, width } = scene;
    const room = Math.min(width, this.#scroller.clientWidth * LANE_SHARE.most);
    this.element.style.setProperty("--lanes", `${room}px`);
    const labels = visible.map((row) => rowLabel(scene, row));
    patch(this.#labels, el("div", {}, labels));
    this.#labels.style.top = `${visible[0]?.top ?? 0}px`;
    this.#labels.setAttribute("aria-activedescendant", `step-${scene.view.step}`);
    const offset = (anchor?.top ?? 0) - this.#scroller.scrollTop;
    const heights = [...this.#labels.children].map((it) => it.getBoundingClientRect().height);
    if (!rows.resize(visible, heights.map(Math.round))) return scene;
    this.#sheet.style.height = `${rows.height}px`;
    this.#scroller.scrollTop = (anchor?.top ?? 0) - offset;
    // Other rows may be in sight now.
    return this.#write(anchor);
  }

  /** @returns {Scene} */
  #scene() {
    const { trace, rows, causes } = this;
    const { view } = rows;
    const { scrollTop, clientHeight, clientWidth } = this.#scroller;
    const top = Math.max(0, scrollTop - OVERSCAN);
    const bottom = Math.min(rows.height, scrollTop + clientHeight + OVERSCAN);
    const visible = rows.between(top, bottom);
    const nodes = [...trace.nodes.keys()].filter((node) => !view.hiddenNodes.has(node));
    const fair = 2 * Math.floor((clientWidth * LANE_SHARE.usual) / nodes.length / 2);
    const pitch = Math.max(PITCH.least, Math.min(PITCH.most, fair));
    // Words go to the right of a lane, so the last needs more room than the first.
    const start = GUTTER + Math.min(pitch / 2, 30);
    return {
      trace,
      view,
      rows,
      causes,
      visible,
      first: visible[0]?.first ?? 0,
      last: visible.at(-1)?.last ?? 0,
      lanes: new Map(nodes.map((node, at) => [node, start + at * pitch])),
      pitch,
      width: nodes.length * pitch + 2 * GUTTER,
      top,
      y: (height) => Math.max(top, Math.min(bottom, height)) - top,
      isDimmed: (index) => view.dim && causes !== undefined && !causes.past[index],
    };
  }

  /**
   * Names each lane, and its phase where it comes into sight.
   * @param {Scene} scene
   */
  #drawHeads({ trace, rows, lanes, pitch, width }) {
    const { scrollTop } = this.#scroller;
    const [row] = rows.between(scrollTop, scrollTop + 50);
    const above = row ? row.first - Number(rows.y(row.first) > scrollTop) : -1;
    const wordy = pitch >= WORDY;
    const heads = [...lanes].map(([node, x]) => {
      const look = trace.nodes[node].look.at(above);
      const left = x - Math.min(pitch / 2, 30);
      return el(
        "div",
        { style: `left:${left}px;width:${pitch - 2}px`, title: trace.names[node] },
        el("b", {}, wordy ? trace.names[node] : trace.run.nodes[node]),
        wordy && el("span", { class: `chip ${look?.style}` }, look?.word),
      );
    });
    this.#heads.className = classes("heads", pitch < PITCH.upright && "narrow");
    this.#heads.style.width = `${width}px`;
    this.#heads.replaceChildren(...heads);
    const { scrollLeft, clientWidth } = this.#pan;
    const left = [...lanes.values()].filter((x) => x < scrollLeft).length;
    const right = [...lanes.values()].filter((x) => x > scrollLeft + clientWidth).length;
    const sides = [
      left && `← ${count(left, "more lane")}`,
      right && `${count(right, "more lane")} →`,
    ];
    this.#hidden.textContent = sides.filter(Boolean).join(", ");
  }
}

function hatching() {
  const tile = { width: 7, height: 7, patternUnits: "userSpaceOnUse" };
  const stripe = svg("path", { d: "M1 0V7" });
  return svg("pattern", { id: "hatch", patternTransform: "rotate(45)", ...tile }, stripe);
}
