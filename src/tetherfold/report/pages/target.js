// One target's views, from the data that report/target_page.py packs.
"use strict";

const BANDS = [[90, "#0053d6", "pLDDT over 90"], [70, "#65cbf3", "70 to 90"], [50, "#ffdb13", "50 to 70"], [-1, "#ff7d45", "under 50"]];
const TEMPLATE_COLOURS = ["#7b3294", "#1b9e77", "#e7298a", "#a6761d", "#444444", "#66a61e", "#d95f02", "#1f78b4", "#b2abd2", "#b3b300"];
const bandColour = (plddt) => BANDS.find(([least]) => plddt > least)[1];
const templateColour = (rank) => TEMPLATE_COLOURS[rank % TEMPLATE_COLOURS.length];
const place = (tenths, k) => ({ x: tenths[3 * k] / 10, y: tenths[3 * k + 1] / 10, z: tenths[3 * k + 2] / 10 });
let viewer;

async function unpack(text) {
  const bytes = Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function backboneAtoms(chain) {
  const atoms = [];
  [...chain.sequence].forEach((_, i) => {
    if (chain.backbone[12 * i] === null) return;
    const state = { H: "h", G: "h", I: "h", E: "s" }[chain.structure[i]] ?? "c";
    ["N", "CA", "C", "O"].forEach((atom, slot) => atoms.push({
      ...place(chain.backbone, 4 * i + slot), atom, elem: atom[0], resn: "GLY", resi: i + 1, chain: chain.label,
      b: chain.plddt[i], ss: state, ssbegin: chain.structure[i] !== chain.structure[i - 1],
      ssend: chain.structure[i] !== chain.structure[i + 1], bonds: [], bondOrder: [],
    }));
  });
  return atoms;
}

function drawModel(page) {
  try {
    viewer ??= $3Dmol.createViewer(byId("viewer"), { backgroundColor: "white", antialias: true });
    viewer.clear();
  } catch {
    viewer = null;
    return show("viewer", html("p", {}, "The 3D view needs WebGL, which this browser does not offer."));
  }
  const model = viewer.addModel();
  model.addAtoms(page.chains.flatMap(backboneAtoms));
  model.setStyle({}, { cartoon: { colorfunc: (atom) => bandColour(atom.b), arrows: true } });
  for (const { elements, xyz } of page.ligands) {
    const lines = elements.map((element, k) => [element, ...Object.values(place(xyz, k))].join(" "));
    const style = elements.length > 1 ? { stick: { colorscheme: "greenCarbon" } } : { sphere: { scale: 0.6 } };
    viewer.addModel([elements.length, "", ...lines].join("\n"), "xyz").setStyle({}, style);
  }
  viewer.zoomTo();
}

function drawTemplates(chain, ranks) {
  if (!viewer) return;
  viewer.removeAllShapes();
  for (const rank of ranks) {
    const { trace } = chain.templates[rank], shape = viewer.addShape({ color: templateColour(rank) });
    for (let i = 1; i < chain.sequence.length; i++) {
      const [start, end] = [place(trace, i - 1), place(trace, i)];
      const step = Math.hypot(start.x - end.x, start.y - end.y, start.z - end.z);
      if (trace[3 * i] !== null && trace[3 * i - 3] !== null && step < 4.5) shape.addCylinder({ start, end, radius: 0.1 });
    }
  }
  viewer.render();
}

function overlays(chain) {
  const boxes = chain.templates.filter(({ trace }) => trace.length).map(() => html("input", { type: "checkbox" }));
  const redraw = () => drawTemplates(chain, [...boxes.keys()].filter((rank) => boxes[rank].checked));
  boxes.forEach((box, rank) => Object.assign(box, { checked: rank === 0, onchange: redraw }));
  redraw();
  return boxes.map((box, rank) => html("label", {}, box, swatch(templateColour(rank)), chain.templates[rank].name));
}

// The [start, stop, value] of each stretch of equal values.
function stretches(values) {
  const starts = [...values.keys()].filter((i) => i === 0 || values[i] !== values[i - 1]);
  return starts.map((start, k) => [start, starts[k + 1] ?? values.length, values[start]]);
}

function coverage(chain) {
  const length = chain.sequence.length, x = (i) => 130 + (1050 * i) / length;
  const bar = (start, stop, y, height, fill, title) =>
    svg("rect", { x: x(start), y, width: x(stop) - x(start), height, fill, "shape-rendering": "crispEdges" }, svg("title", {}, title));
  const label = (y, text) => svg("text", { x: 122, y, "text-anchor": "end" }, text.slice(0, 18));
  const span = (start, stop) => `${chain.numbers[start]} to ${chain.numbers[stop - 1]}`;
  const bottom = 104 + 15 * chain.templates.length;
  return svg("svg", { viewBox: `0 0 1200 ${bottom + 20}`, role: "img", "aria-label": "Coverage by templates" },
    label(10, "100"), label(40, "pLDDT"), label(70, "0"),
    chain.plddt.map((value, i) =>
      bar(i, i + 1, 70 - 0.68 * value, 0.68 * value, bandColour(value), `${chain.sequence[i]}${chain.numbers[i]}: ${value}`)),
    label(89, "source"),
    stretches(chain.sources).filter(([, , rank]) => rank >= 0).map(([start, stop, rank]) =>
      bar(start, stop, 77, 15, templateColour(rank), `${span(start, stop)}: ${chain.templates[rank].name}`)),
    chain.templates.map(({ name, row }, rank) => [
      label(110 + 15 * rank, name),
      stretches([...row].map((letter) => letter !== "-")).filter(([, , has]) => has).map(([start, stop]) =>
        bar(start, stop, 102 + 15 * rank, 8, templateColour(rank), span(start, stop))),
    ]),
    ticks(length, 12).map((i) => svg("text", { x: x(Math.max(i, 1) - 0.5), y: bottom + 12, "text-anchor": "middle" }, chain.numbers[Math.max(i, 1) - 1])));
}

function alignment(chain) {
  const width = 100, lines = [], name = (text) => text.slice(0, 19).padEnd(20);
  for (let start = 0; start < chain.sequence.length; start += width) {
    lines.push(name(`target ${chain.numbers[start]}`), chain.sequence.slice(start, start + width), "\n");
    for (const template of chain.templates) {
      const letters = [...template.row.slice(start, start + width)].map((letter, k) => {
        const shown = letter === chain.sequence[start + k] ? html("b", {}, letter) : letter;
        return template.insertions.includes(start + k) ? html("u", {}, shown) : shown;
      });
      if (letters.some((letter) => letter !== "-")) lines.push(name(template.name), letters, "\n");
    }
    lines.push("\n");
  }
  return html("span", {}, lines);
}

function restraintMap(chain, given) {
  const [first, second, violated] = chain.restraints, length = chain.sequence.length;
  const axis = ["residue", length, (i) => chain.numbers[Math.max(i, 1) - 1]];
  const position = (text) => chain.numbers.findIndex((number, i) => `${chain.label}:${chain.sequence[i]}${number}` === text);
  const own = given.map(([, , a, b, , , , , broken]) => [position(a), position(b), broken]).filter(([a, b]) => a >= 0 && b >= 0);
  show("map-note", swatch("#8b97a8"), `${first.length} CA pairs are expected within 10 Å. `, swatch("#b3261e"),
    `The model violates ${violated.filter(Boolean).length} of them.`, own.length ? " Rings are your restraints, red if violated." : "");
  return plot(axis, axis, (x, y) => {
    const size = Math.max(380 / length, 1), square = (i, j, side) => `M${x(i)} ${y(j + 1)}h${side}v${side}h${-side}z`;
    const squares = (kind, side) => first.map((i, k) => (violated[k] === kind ? square(i, second[k], side) + square(second[k], i, side) : "")).join("");
    return [
      svg("path", { d: squares(0, size), fill: "#8b97a8" }), svg("path", { d: squares(1, Math.max(size, 3)), fill: "#b3261e" }),
      own.map(([a, b, broken]) => svg("circle", { cx: x(a + 0.5), cy: y(b + 0.5), r: 6, fill: "none", "stroke-width": 2, stroke: broken ? "#b3261e" : "#1b9e77" })),
    ];
  });
}

function geometry(page, chain) {
  const named = (positions) => positions.map((i) => chain.sequence[i] + chain.numbers[i]).join(" ") || "none";
  return plainTable([["check", "result"],
    ["Missing atoms, broken bonds, D-residues, clashes, threaded rings, new knots", page.faults || "none"],
    ["Ramachandran outliers", named(chain.outliers)], ["Residues after a cis peptide bond", named(chain.cis)]]);
}

function showTarget(page) {
  const titles = { templates: "Templates", ligands: "Ligands and their pockets", violations: "Your restraints", costs: "Undertaker's costs", operators: "Undertaker's operators", cluster: "Cluster" };
  const showChain = (chain) => {
    show("overlays", overlays(chain));
    show("map", restraintMap(chain, (page.tables.violations ?? []).slice(1)));
    show("coverage", coverage(chain));
    show("alignment", alignment(chain));
    show("geometry", geometry(page, chain));
  };
  drawModel(page);
  show("confidence", BANDS.map(([, colour, text]) => html("span", {}, swatch(colour), text)));
  show("tables", Object.entries(page.tables).filter(([, table]) => table.length > 1).map(([name, table]) => [html("h3", {}, titles[name]), plainTable(table)]));
  show("chain", page.chains.map((chain) => html("option", {}, chain.label)));
  byId("chain-choice").hidden = page.chains.length === 1;
  byId("chain").onchange = (event) => showChain(page.chains[event.target.selectedIndex]);
  showChain(page.chains[0]);
}
