// Builds the page from nodes and text. Nothing here, or anywhere else, parses a string as HTML.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat().filter((child) => child || child === 0);

// el takes a tag with its classes, as in "span.pill.good", and children that may be text, lists or false.
export function el(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElement(tag);
  node.className = classes.join(" ");
  node.append(...present(children));
  return node;
}

// fill leaves a part of the page alone while the reader has selected text in it, or is tabbing through it.
export function fill(target, ...children) {
  const selection = getSelection();
  if ((!selection.isCollapsed && target.contains(selection.anchorNode)) || target.querySelector(":focus-visible")) return;
  target.replaceChildren(...present(children));
}

export const empty = (text) => el("p.empty", text);

export const pill = (tone, text) => el(`span.pill.${tone}`, text);

export function meter(tint, share) {
  const bar = el("i");
  bar.style.width = `${100 * Math.min(1, share || 0)}%`;
  return el(`span.meter.${tint}`, bar);
}

// facts takes [name, value] pairs, and skips those without a value.
export const facts = (...pairs) =>
  el("dl", pairs.filter(([, value]) => value).flatMap(([name, value]) => [el("dt", name), el("dd", value)]));

// table takes columns as { heading: (row) => content }.
export function table(rows, columns, whenEmpty) {
  if (!rows?.length) return empty(whenEmpty);
  const cells = (row) => Object.values(columns).map((content) => el("td", content(row)));
  return el("table",
    el("thead", el("tr", Object.keys(columns).map((heading) => el("th", heading)))),
    el("tbody", rows.map((row) => el("tr", cells(row)))));
}
