// Elements, tables and axes. Strings only ever become text nodes.
"use strict";

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) node.append(child ?? "");
  return node;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const show = (id, ...children) => byId(id).replaceChildren(...children.flat(Infinity));
const swatch = (colour) => html("span", { class: "swatch", style: `background:${colour}` });

function cell(value) {
  if (typeof value !== "number") return html("td", {}, typeof value === "boolean" ? (value ? "yes" : "no") : value);
  return html("td", { class: "number" }, value && Math.abs(value) < 1e-3 ? value.toExponential(1) : value);
}

function plainTable([columns, ...rows]) {
  const heading = (name, k) => html("th", { class: typeof rows[0]?.[k] === "number" ? "number" : "" }, name);
  return html("div", { class: "wide" }, html("table", {},
    html("tr", {}, columns.map(heading)), rows.map((row) => html("tr", {}, row.map(cell)))));
}

// About `count` round values from 0 to `top`.
function ticks(top, count) {
  const power = 10 ** Math.floor(Math.log10(top / count));
  const step = Math.max(1, power * [1, 2, 5, 10].find((factor) => top / (factor * power) <= count));
  return Array.from({ length: Math.floor(top / step) + 1 }, (_, k) => k * step);
}

// A square plot. `draw` gets the functions from data to the page; an axis is [label, top, name of a tick].
function plot([xLabel, xTop, xName = String], [yLabel, yTop, yName = String], draw) {
  const [x, y] = [(value) => 50 + (380 * value) / xTop, (value) => 390 - (380 * value) / yTop];
  return svg("svg", { viewBox: "0 0 445 435", role: "img", "aria-label": `${yLabel} against ${xLabel}` },
    svg("rect", { x: 50, y: 10, width: 380, height: 380, fill: "none", stroke: "#b9c1cd" }),
    ticks(xTop, 6).map((value) => svg("text", { x: x(value), y: 406, "text-anchor": "middle" }, xName(value))),
    ticks(yTop, 6).map((value) => svg("text", { x: 44, y: y(value) + 4, "text-anchor": "end" }, yName(value))),
    svg("text", { x: 240, y: 428, "text-anchor": "middle" }, xLabel),
    svg("text", { transform: "translate(12 200) rotate(-90)", "text-anchor": "middle" }, yLabel),
    draw(x, y));
}
