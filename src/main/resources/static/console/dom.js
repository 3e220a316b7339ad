// Everything is built from nodes, never from markup, so a module's names stay text.

const SVG = "http://www.w3.org/2000/svg";

const present = (children) => children.flat(Infinity).filter((child) => child !== null && child !== undefined && child !== false);

function build(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false) node.setAttribute(name, value);
  }
  return fill(node, children);
}

/** Replaces a node's children. Lists are flattened, and null and false are left out. */
export function fill(node, ...children) {
  node.replaceChildren(...present(children));
  return node;
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) => build(document.createElementNS(SVG, tag), attributes, children);

export const byId = (id) => document.getElementById(id);

export const hint = (...text) => html("p", { class: "hint" }, text);

export const bar = (...children) => html("div", { class: "bar" }, children);

export const problemBox = (...text) => html("div", { class: "problem", role: "alert" }, text);

export const button = (text, onclick, attributes = {}) => html("button", { type: "button", onclick, ...attributes }, text);

export const link = (text, onclick, attributes = {}) => button(text, onclick, { class: "link", ...attributes });

/** A narrow screen shows each cell with its heading. */
export const tableRow = (headings, cells) => html("tr", {}, cells.map((cell, i) => html("td", { "data-label": headings[i] }, cell)));

export function table(headings, rows) {
  return html("table", {},
    html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)))),
    html("tbody", {}, rows.map((cells) => tableRow(headings, cells))));
}

export function choice(label, options, selected, onchange) {
  const select = html("select", { onchange: () => onchange(select.value) },
    options.map(([value, text]) => html("option", { value, selected: String(value) === String(selected) }, text)));
  return html("label", {}, label, " ", select);
}

/** Has a button open a file input. The input is emptied, or the same file could not be chosen again after an edit. */
export function onFiles(opener, input, take) {
  opener.addEventListener("click", () => input.click());
  input.addEventListener("change", () => {
    const files = [...input.files];
    input.value = "";
    if (files.length) take(files);
  });
}

export function save(name, blob) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
