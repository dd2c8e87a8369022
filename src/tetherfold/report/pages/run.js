// The table of targets, and the plots of their accuracy.
"use strict";

const summary = JSON.parse(byId("summary").textContent);
const targets = summary.rows.map((row, index) => ({ index, ...Object.fromEntries(summary.columns.map((name, k) => [name, row[k]])) }));
const scored = targets.filter((target) => target.gdt_mm !== null);
const HEADINGS = {
  target: "target", status: "status", length: "length", plddt: "pLDDT", template: "template", identity: "identity", coverage: "coverage",
  ...(scored.length ? { gdt_mm: "GDT-MM", lddt_ca: "CA lDDT" } : {}), message: "message",
};
const PAGE = 15;
const view = { sort: null, sign: 1, start: 0, chosen: null };

function inOrder(a, b) {
  const [first, second] = [a[view.sort], b[view.sort]];
  if (first === null || second === null) return (first === null) - (second === null);
  return view.sign * (typeof first === "number" ? first - second : first.localeCompare(second, "en", { numeric: true }));
}

function drawTable(changes = {}) {
  Object.assign(view, changes);
  const wanted = byId("filter").value.trim().toLowerCase();
  const rows = targets.filter((t) => [t.target, t.status, t.templates, t.message].join(" ").toLowerCase().includes(wanted));
  if (view.sort) rows.sort(inOrder);
  const heading = ([key, text]) => html("th",
    { class: targets.some((t) => typeof t[key] === "number") ? "number" : "", "aria-sort": key !== view.sort ? "none" : view.sign > 0 ? "ascending" : "descending" },
    html("button", { onclick: () => drawTable({ sort: key, sign: key === view.sort ? -view.sign : 1, start: 0 }) }, text));
  const line = (target) => html("tr",
    { class: `${target === view.chosen ? "chosen" : ""} ${["failed", "faulty"].includes(target.status) ? "bad" : ""}`, onclick: () => choose(target) },
    html("td", {}, html("button", {}, target.target)), Object.keys(HEADINGS).slice(1).map((key) => cell(target[key])));
  show("targets", html("table", {}, html("thead", {}, html("tr", {}, Object.entries(HEADINGS).map(heading))),
    html("tbody", {}, rows.slice(view.start, view.start + PAGE).map(line))));
  show("range", `${Math.min(view.start + 1, rows.length)} to ${Math.min(view.start + PAGE, rows.length)} of ${rows.length}`);
  byId("earlier").disabled = view.start === 0;
  byId("later").disabled = view.start + PAGE >= rows.length;
}

async function choose(target) {
  drawTable({ chosen: target });
  const packed = byId(`page-${target.index}`), page = packed && (await unpack(packed.textContent));
  if (view.chosen !== target) return;
  byId("target").hidden = false;
  byId("details").hidden = !page;
  show("name", target.target);
  show("message", target.message ?? (page ? "" : "This run is too large for the report to draw every model; see its folder."));
  if (page) showTarget(page);
  byId("target").dataset.shown = target.target;
}

function accuracyPlots() {
  const scatter = (label, value) => plot([label, 100], ["GDT-MM", 100], (x, y) => scored.map((t) =>
    svg("circle", { cx: x(value(t)), cy: y(t.gdt_mm), r: 4, fill: "#0053d6", opacity: 0.55, onclick: () => choose(t) }, svg("title", {}, t.target))));
  const counts = Array(20).fill(0);
  for (const t of scored) counts[Math.min(Math.floor(t.gdt_mm / 5), 19)]++;
  const mean = scored.reduce((sum, t) => sum + t.gdt_mm, 0) / scored.length;
  const histogram = plot([`GDT-MM (mean ${mean.toFixed(1)})`, 100], ["targets", 1.05 * Math.max(...counts)], (x, y) =>
    counts.map((count, k) => svg("rect", { x: x(5 * k), y: y(count), width: 18, height: y(0) - y(count), fill: "#0053d6" })));
  return [histogram, scatter("identity to the first template, %", (t) => 100 * t.identity), scatter("pLDDT", (t) => t.plddt)]
    .map((figure) => html("div", { style: "flex-basis:18rem" }, figure));
}

const tally = {};
for (const { status } of targets) tally[status] = (tally[status] ?? 0) + 1;
show("counts", `${Object.entries(tally).map(([status, count]) => `${count} ${status}`).join(", ")}. Click a target to see it, or a heading to sort.`);
byId("filter").oninput = () => drawTable({ start: 0 });
byId("earlier").onclick = () => drawTable({ start: view.start - PAGE });
byId("later").onclick = () => drawTable({ start: view.start + PAGE });
byId("accuracy").hidden = !scored.length;
if (scored.length) show("plots", accuracyPlots());
choose(targets.find((target) => byId(`page-${target.index}`)) ?? targets[0]);
