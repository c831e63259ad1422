/** @import { Row, View } from "./types.js" */
/** @import { Trace } from "./trace.js" */
import { partitionPoint } from "./history.js";

/** The heights of rows of one line. A row is measured once it comes into sight. */
const HEIGHTS = { step: 24, fold: 15, violation: 28 };
const MARGIN = 8;

/** Which steps are shown, and where. */
export class Rows {
  /** @type {Row[]} */
  list = [];
  height = MARGIN;

  /**
   * @param {Trace} trace
   * @param {View} view
   * @param {Set<number>} unfolded Routine steps that get a row anyway.
   */
  constructor(trace, view, unfolded) {
    this.trace = trace;
    this.view = view;
    /** @type {number | undefined} The current step, if that alone is why it has a row. */
    this.guest = undefined;
    for (let index = 0; index < trace.steps.length; index++) {
      const passes = this.passes(index);
      const shown = passes && !(view.fold && trace.routine[index] && !unfolded.has(index));
      const previous = this.list.at(-1);
      if (!shown && index === view.step) this.guest = index;
      if (shown || index === view.step) this.#add("step", index);
      else if (passes && previous?.is === "fold") previous.last = index;
      else if (passes) this.#add("fold", index);
      if (trace.routine[index]) continue;
      for (const violation of trace.violationsAt.get(index) ?? []) {
        this.#add("violation", index).violation = violation;
      }
    }
    this.height += MARGIN;
  }

  /**
   * @param {Row["is"]} is
   * @param {number} index
   */
  #add(is, index) {
    /** @type {Row} */
    const row = { is, first: index, last: index, top: this.height, height: HEIGHTS[is] };
    this.list.push(row);
    this.height += row.height;
    return row;
  }

  /**
   * Gives rows the heights that their text takes, and says whether any moved.
   * @param {Row[]} rows
   * @param {number[]} heights
   */
  resize(rows, heights) {
    if (rows.every((row, at) => row.height === heights[at])) return false;
    for (const [at, row] of rows.entries()) row.height = heights[at];
    this.height = MARGIN;
    for (const row of this.list) {
      row.top = this.height;
      this.height += row.height;
    }
    this.height += MARGIN;
    return true;
  }

  /**
   * Whether a step passes the filters.
   * @param {number} index
   */
  passes(index) {
    const { hiddenNodes, hiddenKinds } = this.view;
    if (hiddenNodes.size + hiddenKinds.size === 0) return true;
    const kind = this.trace.kinds[index];
    if (hiddenNodes.has(this.trace.steps[index].node ?? -1)) return false;
    return kind === undefined || !hiddenKinds.has(kind);
  }

  /**
   * The steps in a fold.
   * @param {Row} row
   */
  stepsIn({ first, last }) {
    const indexes = [];
    for (let index = first; index <= last; index++) if (this.passes(index)) indexes.push(index);
    return indexes;
  }

  /**
   * The position in the list of a step's row or, if it is filtered out, of the next row.
   * @param {number} index
   */
  position(index) {
    return partitionPoint(this.list, (row) => row.last < index);
  }

  /** @param {number} index */
  hasOwnRow(index) {
    const row = this.list[this.position(index)];
    return row?.is === "step" && row.first === index;
  }

  /**
   * The height at which a step is drawn.
   * @param {number} index
   */
  y(index) {
    if (index < 0) return 0;
    const row = this.list[this.position(index)];
    if (!row) return this.height;
    return row.first <= index ? row.top + row.height / 2 : row.top;
  }

  /**
   * The rows between two heights.
   * @param {number} top
   * @param {number} bottom
   */
  between(top, bottom) {
    const first = partitionPoint(this.list, (row) => row.top + row.height <= top);
    const end = partitionPoint(this.list, (row) => row.top < bottom);
    return this.list.slice(first, end);
  }

  /**
   * The step that is so many shown steps from the current one, or as far as there are any.
   * @param {number} distance
   */
  neighbour(distance) {
    const direction = Math.sign(distance);
    let [found, left] = [this.view.step, Math.abs(distance)];
    for (let at = this.position(found) + direction; left > 0 && this.list[at]; at += direction) {
      if (this.list[at].is === "step") [found, left] = [this.list[at].first, left - 1];
    }
    return found;
  }
}
