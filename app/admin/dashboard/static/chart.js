import { el, empty } from "./dom.js";

const shortestSpan = 60; // seconds
const height = 150, top = 10, bottom = height - 20, left = 48;

function svg(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// ceiling is a round number whose half is round too.
function ceiling(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find((step) => step * power >= value);
}

// runs splits a series where it has no value, so that a gap is drawn as one.
function runs(points) {
  const all = [[]];
  for (const point of points) {
    if (Number.isFinite(point.high)) all.at(-1).push(point);
    else all.push([]);
  }
  return all.filter((run) => run.length);
}

function layers(history, series, stacked) {
  const floor = history.map(() => 0);
  return series.map((one) => history.map((moment, i) => {
    const low = floor[i], high = low + (one.value(moment) ?? NaN);
    if (stacked) floor[i] = high;
    return { time: moment.time, low, high };
  }));
}

function axes(width, y, most, shown, format) {
  const levels = [0, most / 2, most].flatMap((value) => [
    svg("line", { class: "grid", x1: left, x2: width, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 7, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  return [...levels,
    svg("text", { x: left, y: height - 3 }, `${+(shown / 60).toFixed(1)} min ago`),
    svg("text", { x: width, y: height - 3, "text-anchor": "end" }, "now")];
}

// chart draws series of { name, tint, value(moment), bound } over the history. Its legend gives the
// latest values, or those under the pointer.
export function chart(target, history, { series, format, stacked, whenEmpty }) {
  const stack = layers(history, series, stacked);
  const highs = (layer) => layer.map((point) => point.high || 0);
  if (!stack.some((layer, i) => !series[i].bound && Math.max(...highs(layer)) > 0)) {
    return target.replaceChildren(empty(whenEmpty));
  }
  const width = target.clientWidth, now = history.at(-1).time, most = ceiling(Math.max(...stack.flatMap(highs)));
  const shown = Math.max(shortestSpan, now - history[0].time);
  const x = (time) => width - ((now - time) / shown) * (width - left);
  const y = (value) => bottom - (value / most) * (bottom - top);
  const trace = (run, edge) => run.map((point) => `${x(point.time).toFixed(1)},${y(point[edge]).toFixed(1)}`).join("L");

  // From the top down, so that a layer with nothing in it hides under the one below.
  const shapes = stack.flatMap((layer, i) => runs(layer).flatMap((run) => {
    const { tint, bound } = series[i], line = `M${trace(run, "high")}h0`;
    return [svg("path", { class: `line ${tint} ${bound ? "bound" : ""}`, d: line }),
      ...(stacked ? [svg("path", { class: `area ${tint}`, d: `${line}L${trace(run.toReversed(), "low")}Z` })] : [])];
  })).reverse();

  const legend = el("div.legend"), cursor = svg("line", { class: "cursor", y1: top, y2: bottom });
  const point = (at) => {
    const distance = (moment) => Math.abs(x(moment.time) - at);
    const moment = at ? history.reduce((a, b) => (distance(a) < distance(b) ? a : b)) : history.at(-1);
    for (const end of ["x1", "x2"]) cursor.setAttribute(end, at ? x(moment.time) : -1);
    legend.replaceChildren(...series.map((one) => el(`span.${one.tint}`, el("i.swatch"), one.name, el("b", format(one.value(moment))))));
  };
  target.onpointermove = (event) => point(target.pointerAt = event.clientX - target.getBoundingClientRect().left);
  target.onpointerleave = () => point(target.pointerAt = 0);
  point(target.pointerAt);
  target.replaceChildren(legend, svg("svg", { "aria-hidden": true }, ...axes(width, y, most, shown, format), ...shapes, cursor));
}
