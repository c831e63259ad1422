// Every node's state after a step, with what the step changed.

/** @import { View } from "./types.js" */
/** @import { Link } from "./panel.js" */
/** @import { Series } from "./history.js" */
/** @import { Trace } from "./trace.js" */
import { classes, el } from "./dom.js";
import { kindOf } from "./trace.js";

/** The most nodes in a table. */
const MOST_NODES = 32;
/** A matrix of more nodes than this shows a letter for each belief. */
const MOST_IN_WORDS = 6;

/**
 * @param {Trace} trace
 * @param {View} view
 * @param {number[]} blamed The nodes of the violation.
 * @param {Link} link
 */
export function stateTables(trace, view, blamed, link) {
  const { node, from, update } = trace.steps[view.step];
  const shown = [...trace.nodes.keys()].filter((id) => id === node || !view.hiddenNodes.has(id));
  const peers = (update?.beliefs ?? []).map(([peer]) => peer);
  const candidates = new Set(shown);
  const byInterest = [...new Set([node ?? -1, from ?? -1, ...blamed, ...peers, ...shown])];
  const nodes = byInterest.filter((id) => candidates.has(id)).slice(0, MOST_NODES);
  nodes.sort((a, b) => a - b);
  const note = `Showing ${nodes.length} of ${shown.length} nodes. Filter by node to choose which.`;
  return [
    nodes.length < shown.length && el("p", { class: "note" }, note),
    ...(trace.beliefStyles.size > 0 ? beliefMatrix(trace, view.step, nodes, link) : []),
    el("h3", {}, "State after this step"),
    fieldTable(trace, view.step, nodes, link),
  ];
}

/**
 * A value, after the one that the step replaced. An older value links to the step that set it.
 * @param {Series<string | null> | Series<string> | undefined} series
 * @param {number} index
 * @param {Link} link
 */
function valueCell(series, index, link, style = "") {
  const [before, after] = [series?.at(index - 1) ?? "", series?.at(index) ?? ""];
  if (before === after) return el("td", { class: style }, link(series?.setAt(index), after));
  const old = before !== "" && el("del", {}, link(series?.setAt(index - 1), before));
  return el("td", { class: `${style} changed` }, old, el("ins", {}, after || "none"));
}

/**
 * @param {string} name
 * @param {HTMLElement[]} rows
 */
function table(name, rows) {
  const more = el("p", { class: "note more", hidden: true }, "Scroll for more columns →");
  return el("div", {}, more, el("div", { class: "wide" }, el("table", { class: name }, rows)));
}

/**
 * Says which tables are wider than the panel, since many systems hide scroll bars.
 * @param {HTMLElement} panel
 */
export function markWideTables(panel) {
  for (const { scrollWidth, clientWidth, previousElementSibling } of panel.querySelectorAll(
    ".wide",
  )) {
    previousElementSibling?.toggleAttribute("hidden", scrollWidth <= clientWidth + 1);
  }
}

/**
 * A few nodes go across, as their lanes do. More go down.
 * @param {Trace} trace
 * @param {number} index
 * @param {number[]} nodes
 * @param {Link} link
 */
function fieldTable(trace, index, nodes, link) {
  const names = ["", "phase", ...trace.fieldNames].map((name) => el("th", {}, name));
  const columns = nodes.map((node) => {
    const { phase, look, fields } = trace.nodes[node];
    const { word, style } = look.at(index) ?? {};
    const running = word === phase.at(index);
    return [
      el("th", {}, trace.names[node]),
      running ? valueCell(phase, index, link, style) : el("td", { class: style }, word),
      ...[...trace.fieldNames].map((name) => valueCell(fields.get(name), index, link)),
    ];
  });
  const across = () => names.map((name, at) => [name, ...columns.map((column) => column[at])]);
  const rows = nodes.length <= MOST_IN_WORDS ? across() : [names, ...columns];
  return table(
    "states",
    rows.map((cells) => el("tr", {}, cells)),
  );
}

/**
 * @param {Trace} trace
 * @param {number} index
 * @param {number[]} nodes
 * @param {Link} link
 */
function beliefMatrix(trace, index, nodes, link) {
  const wordy = nodes.length <= MOST_IN_WORDS;
  /** @param {number} node */
  const name = (node) => (wordy ? trace.names[node] : trace.run.nodes[node]);
  const renewed = nodes.map((node) => newIdentity(trace, index, node));
  const rows = nodes.map((node) => {
    const { beliefs, look } = trace.nodes[node];
    const cells = nodes.map((peer, column) => {
      const series = beliefs.get(peer);
      const belief = series?.at(index) ?? "";
      const named = / as ([^;]+)/.exec(belief)?.[1];
      const held = named ?? trace.run.nodes[peer];
      const former = belief !== "" && held !== (renewed[column] ?? held);
      const remark = former && `of ${named ? "an" : `${held}, an`} earlier identity`;
      const usual = trace.beliefStyles.get(kindOf(belief)) ?? (node === peer ? "self" : "");
      const style = former ? "former" : usual;
      if (wordy) {
        const cell = valueCell(series, index, link, style);
        if (remark) cell.append(el("small", {}, remark));
        return cell;
      }
      const changed = belief !== (series?.at(index - 1) ?? "");
      const words = [belief || "unknown", remark].filter(Boolean).join(", ");
      const title = `${trace.names[node]} holds ${trace.names[peer]}: ${words}`;
      const letter = link(series?.setAt(index), [...belief][0] ?? "");
      // Tab would take a thousand presses to get past them.
      if (letter instanceof HTMLElement) letter.tabIndex = -1;
      return el("td", { class: classes(style, changed && "changed"), title }, letter);
    });
    const { word, style } = look.at(index) ?? {};
    const down = style === "down";
    const head = el("th", { scope: "row" }, name(node), down && wordy && el("small", {}, word));
    return el("tr", { class: classes(down && "stale") }, head, cells);
  });
  const heads = nodes.map((node, column) => {
    const now = wordy && renewed[column] && el("small", {}, `now ${renewed[column]}`);
    return el("th", { scope: "col" }, name(node), now);
  });
  const corner = el("th", {}, wordy && el("small", {}, "↓ holds →"));
  const words = [...trace.beliefStyles].map(([word, style]) =>
    el("span", { class: `chip ${style}` }, word),
  );
  if (renewed.some(Boolean)) words.push(el("span", { class: "chip former" }, "earlier identity"));
  return [
    el("h3", {}, "What each node (row) believes of each other (column)"),
    table(classes("beliefs", !wordy && "letters", nodes.length > MOST_NODES / 2 && "dense"), [
      el("tr", {}, corner, heads),
      ...rows,
    ]),
    !wordy && el("p", { class: "note" }, "By first letter: ", words),
  ];
}

/**
 * A node's `identity` field, if that is not just its name.
 * @param {Trace} trace
 * @param {number} index
 * @param {number} node
 */
function newIdentity(trace, index, node) {
  const identity = trace.nodes[node].fields.get("identity")?.at(index);
  return identity && identity !== trace.run.nodes[node] ? identity : undefined;
}
