// Builds elements. Strings only ever become text nodes, so a run's text cannot become markup.

/** @typedef {Node | string | false | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

/** Characters that are invisible, or that reorder the text around them. */
const UNPRINTABLE = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  for (const child of children) {
    if (typeof child === "string") {
      element.append(child.replace(UNPRINTABLE, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`));
    } else if (child) {
      element.append(child);
    }
  }
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function el(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children.flat());
}

/**
 * @template {keyof SVGElementTagNameMap} T
 * @param {T} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(element, attributes, children.flat());
}

/**
 * Makes the children of `old` like those of `fresh`, and touches only what differs. The browser
 * then need not lay out a large table again for one cell.
 * @param {Node} old
 * @param {Node} fresh
 */
export function patch(old, fresh) {
  const [had, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  for (const extra of had.slice(wanted.length)) extra.remove();
  for (const [at, child] of wanted.entries()) {
    const own = had[at];
    if (!own) old.appendChild(child);
    else if (own.isEqualNode(child)) continue;
    else if (own.cloneNode().isEqualNode(child.cloneNode())) patch(own, child);
    else own.replaceWith(child);
  }
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = el("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", action);
  return element;
}

/**
 * A class attribute of the names that apply.
 * @param {(string | false | undefined)[]} names
 */
export function classes(...names) {
  return names.filter(Boolean).join(" ");
}
