// The words of each row. They wrap, so that a narrow window cuts nothing off.

/** @import { Row } from "./types.js" */
/** @import { Scene } from "./diagram.js" */
import { classes, el } from "./dom.js";
import { isTraffic } from "./trace.js";
import { foldText, grouped, isOwnNews, news, objections, seconds, trigger } from "./words.js";

/** A message longer than this is only named in its row. The panel has it in full. */
const LONGEST_MESSAGE = 80;
/** Any other line is abridged past this length, so that no row fills the window. */
const LONGEST_LINE = 400;

/** @param {string} line */
function abridged(line) {
  return line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
}

/**
 * @param {Scene} scene
 * @param {Row} row
 */
export function rowLabel(scene, row) {
  const { trace, view, rows, isDimmed } = scene;
  if (row.violation) {
    const { rule, message, micros } = row.violation;
    const [first, ...rest] = message.split("\n");
    const more = rest.length > 0 && el("i", {}, " (continued in the panel)");
    const text = el("span", {}, el("b", {}, `✕ ${rule} fails: `), abridged(first), more);
    const time = el("time", {}, seconds(micros, 3));
    return el("div", { role: "option", class: "row violation" }, time, text);
  }
  if (row.is === "fold") {
    const text = el("span", {}, `▸ ${foldText(trace, rows.stepsIn(row))}`);
    return el("div", { role: "option", class: "row fold", title: "Unfold" }, el("time"), text);
  }
  const index = row.first;
  const { micros, stop } = trace.steps[index];
  const current = index === view.step;
  const style = classes("row step", !current && !stop && isDimmed(index) && "dim");
  return el(
    "div",
    { role: "option", id: `step-${index}`, class: style, "aria-selected": String(current) },
    el("time", {}, seconds(micros, 3) || grouped(trace.number(index))),
    el("div", { class: "words" }, stepWords(scene, index)),
  );
}

/**
 * @param {Scene} scene
 * @param {number} index
 */
function stepWords({ trace, causes }, index) {
  const step = trace.steps[index];
  const [lines, against] = [news(trace, index), objections(trace, index)];
  const { brief, whole } = trigger(trace, index);
  const upset = !isTraffic(step) && step.is !== "start";
  const major = step.events ?? step.update?.phase ?? step.update?.beliefs;
  const stressed = major !== undefined && (causes?.bearsOn(step) ?? true);
  /** @type {(style: string, lines: string[]) => HTMLElement | false} */
  const block = (style, lines) =>
    lines.length > 0 &&
    el(
      "span",
      { class: style },
      lines.map((line) => el("div", {}, abridged(line))),
    );
  return [
    step.node !== undefined && el("span", { class: "who" }, trace.names[step.node]),
    el(
      "span",
      { class: classes(upset ? "upset" : "trigger", stressed && isOwnNews(step) && "stressed") },
      abridged(lines.length > 0 || whole.length > LONGEST_MESSAGE ? brief : whole),
    ),
    block(classes("news", stressed && "stressed"), lines),
    step.is === "crash" && block("news", step.disk ?? []),
    causes?.evidence.includes(index) && el("span", { class: "tag evidence" }, "evidence"),
    trace.repeats(index) && el("span", { class: "tag repeats" }, "repeats"),
    block("objections", against),
  ];
}
