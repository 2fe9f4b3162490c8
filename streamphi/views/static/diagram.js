// The active map as a ring of its most used states. One more node stands for all the others,
// so that a map of any size stays readable and the ring holds still while the current state moves.

const LINE_HEIGHT = 14;
const MOST_LINES = 4; // Of a label on the ring. Its title has the rest.
const LETTER_WIDTH = 7.3; // Pixels, in the diagram's 12px fixed-width font.
const FAINTEST_EDGE = 0.04; // A probability. Rarer moves would only clutter the ring.
const EDGES_PER_NODE = 3;

// How hard an order round the ring is to read: its crossings, and the length of its heavy edges.
function clutter(order, edges) {
  const count = order.length;
  const chords = edges.map(({ from, to, p }) => [order.indexOf(from), order.indexOf(to), p]);
  let total = 0;
  for (const [from, to, p] of chords) {
    const ahead = (to - from + count) % count;
    total += p * Math.min(ahead, count - ahead + 0.3);
    for (const [a, b] of chords) total += 0.4 * ((a - from) * (a - to) * (b - from) * (b - to) < 0);
  }
  return total;
}

// Follows the likeliest path from `first`, then moves one node at a time while that helps.
function orderFrom(first, count, edges) {
  let order = [first];
  while (order.length < count) {
    const onward = edges.find(({ from, to }) => from === order.at(-1) && !order.includes(to));
    order.push(onward?.to ?? [...Array(count).keys()].find((node) => !order.includes(node)));
  }
  let least = clutter(order, edges);
  for (let before = Infinity; least < before; ) {
    before = least;
    for (let from = 0; from < count; from++) {
      for (let to = 0; to < count; to++) {
        const moved = order.toSpliced(from, 1).toSpliced(to, 0, order[from]);
        const score = clutter(moved, edges);
        if (score < least - 0.05) [order, least] = [moved, score];
      }
    }
  }
  return { order, least };
}

function ringOrder(count, edges) {
  const between = edges.filter(({ from, to }) => from !== to);
  const tries = Array.from({ length: count }, (_, first) => orderFrom(first, count, between));
  return tries.reduce((best, each) => (each.least < best.least ? each : best)).order;
}

// Arrows between the same two nodes become one edge. Faint edges are left out.
function ringEdges(arrows, nodeOf, shown) {
  const merged = new Map();
  for (const { source, symbols, target, probability } of arrows) {
    const [from, to] = [nodeOf(source), nodeOf(target)];
    if (from >= shown || from < 0 || to < 0) continue;
    const edge = merged.get(`${from} ${to}`) ?? { from, to, p: 0, symbols: [] };
    merged.set(`${from} ${to}`, { ...edge, p: edge.p + probability, symbols: [...edge.symbols, ...symbols] });
  }
  const edges = [...merged.values()].sort((a, b) => b.p - a.p);
  const rank = (edge, end) => edges.filter((e) => e[end] === edge[end] && e.from !== e.to).indexOf(edge);
  // Each node keeps its likeliest way in and out, however rare, so that none floats free.
  return edges.filter((edge) => rank(edge, "from") === 0 || rank(edge, "to") === 0 ||
    (edge.p >= FAINTEST_EDGE && rank(edge, "from") < EDGES_PER_NODE));
}

// Nodes are wide and low, so they are spaced evenly in height down each side of the ring.
function ringPlace(place, count, width, height, widest, margin) {
  if (count === 1) return { x: width / 2, y: height / 2 };
  const turn = place / count;
  const level = 1 - Math.abs(1 - 2 * turn);
  const lowest = count % 2 ? 1 - 1 / count : 1;
  const out = Math.sin(2 * Math.PI * turn);
  const reach = Math.min(width / 2 - widest / 2 - 4, 0.62 * height);
  return {
    x: width / 2 + Math.sign(out) * Math.abs(out) ** 0.7 * reach,
    y: margin + (level / lowest) * (height - 2 * margin),
  };
}

// Where the line from a node's centre towards `point` leaves the node.
function rim(node, point, gap) {
  const [dx, dy] = [point.x - node.x, point.y - node.y];
  const share = Math.min((node.width / 2 + gap) / Math.abs(dx), (node.height / 2 + gap) / Math.abs(dy), 1);
  return { x: node.x + share * dx, y: node.y + share * dy };
}

function along([start, control, end], t) {
  const at = (axis) => (1 - t) ** 2 * start[axis] + 2 * t * (1 - t) * control[axis] + t ** 2 * end[axis];
  return { x: at("x"), y: at("y") };
}

function edgeShape(from, to, nodes, centre) {
  if (from === to) {
    const side = from.y > centre.y + 1 ? 1 : -1;
    const outward = from.x < centre.x - 1 ? -1 : 1;
    const x = from.x + outward * Math.max(0, from.width / 2 - 24);
    const y = from.y + (side * from.height) / 2;
    return {
      d: `M${x - 9},${y}C${x - 20},${y + side * 28} ${x + 20},${y + side * 28} ${x + 10},${y + side * 3}`,
      label: { x: x - outward * 30, y: y + side * 13 },
    };
  }
  // A slight bend to the left keeps the two directions between a pair apart. An edge that would
  // then pass behind a node bends towards the middle instead, as far as it takes.
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const length = Math.hypot(dx, dy);
  const middle = { x: (from.x + to.x) / 2, y: (from.y + to.y) / 2 };
  const inward = Math.sign((centre.x - middle.x) * dy - (centre.y - middle.y) * dx) || 1;
  const curves = [0, 50, 90, 130, 170, 210].map((detour) => {
    const bend = (Math.min(0.25 * length, 22) + inward * detour) / length;
    const control = { x: middle.x + bend * dy, y: middle.y - bend * dx };
    return [rim(from, control, 1), control, rim(to, control, 4)];
  });
  const covers = (node, { x, y }) =>
    Math.abs(x - node.x) < node.width / 2 + 6 && Math.abs(y - node.y) < node.height / 2 + 6;
  const clear = (curve) => nodes.every((node) => node === from || node === to ||
    [1, 2, 3, 4, 5, 6, 7, 8, 9].every((tenth) => !covers(node, along(curve, tenth / 10))));
  const curve = curves.find(clear) ?? curves[0];
  const [start, control, end] = curve.map(({ x, y }) => `${x},${y}`);
  const label = along(curve, 0.5);
  // A short edge would vanish under its label.
  if (Math.hypot(curve[2].x - curve[0].x, curve[2].y - curve[0].y) < 60) label.x += (24 * dy) / length;
  return { d: `M${start}Q${control} ${end}`, label };
}

const arrowhead = (id) =>
  svg("marker", { id, refX: 7, refY: 4.5, markerWidth: 10, markerHeight: 9, orient: "auto", markerUnits: "userSpaceOnUse" },
    svg("path", { d: "M0,0L10,4.5L0,9z" }));

// A box with its `lines`, and any `details` in small print below them.
function nodeShape({ x, y, width, height, lines, details = [] }, kind, title) {
  const all = [...lines, ...details];
  return svg("g", { class: kind ? `node ${kind}` : "node" },
    svg("title", {}, title),
    svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 9 }),
    all.map((line, at) => svg("text", { class: at >= lines.length && "details", x, y: y + LINE_HEIGHT * (at - (all.length - 1) / 2) }, line)));
}

let ring = { key: null, order: [] };

function ringDiagram({ report, rules, all_rules: listed, arrows: moves, notes }, current, width) {
  if (!rules.length) return note("No state has been visited yet.");
  const room = width < 480 ? 10 : 14;
  const states = rules.slice(0, listed > room ? room - 1 : room).sort((a, b) => (a.state < b.state ? -1 : 1));
  const others = listed - states.length;
  const nodeOf = (name) => {
    const index = states.findIndex(({ state }) => state === name);
    return index < 0 && others ? states.length : index;
  };
  const lit = current == null ? -1 : nodeOf(current);
  const shorten = phraseShortener(ruleSymbols(rules));
  const names = states.map(({ label }) => shorten(label));
  if (others) names.push(`${whole(others)} more${listed === report.states ? "" : " rules"}`);
  const edges = ringEdges(moves, nodeOf, states.length);
  const key = JSON.stringify([report.name, states.map(({ state }) => state)]);
  if (ring.key !== key) ring = { key, order: ringOrder(names.length, edges) };

  const letters = Math.floor(Math.min(26, (0.39 * width - 22) / LETTER_WIDTH));
  const nodes = names.map((name) => {
    let lines = wrappedLines(name, Math.max(letters, 4));
    // The end of a label is the latest event.
    if (lines.length > MOST_LINES) lines = [lines[0], "…", ...lines.slice(2 - MOST_LINES)];
    return { name, lines, width: Math.max(48, 22 + LETTER_WIDTH * Math.max(...lines.map(cellsOf))), height: 16 + LINE_HEIGHT * lines.length };
  });
  const tallest = Math.max(...nodes.map((node) => node.height));
  const height = 70 + tallest + (tallest + (width < 480 || names.length > 10 ? 34 : 52)) * Math.floor(names.length / 2);
  const widest = Math.max(...nodes.map((node) => node.width));
  ring.order.forEach((index, place) =>
    Object.assign(nodes[index], ringPlace(place, nodes.length, width, height, widest, 31 + tallest / 2)));
  const arrows = edges.map((edge) => ({
    ...edge,
    ...edgeShape(nodes[edge.from], nodes[edge.to], nodes, { x: width / 2, y: height / 2 }),
    lit: edge.from === lit,
  })).sort((a, b) => a.lit - b.lit);

  const drawing = svg("svg", { class: "diagram", width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "The active map's states" },
    svg("defs", {}, arrowhead("arrow"), arrowhead("lit-arrow")),
    arrows.map(({ d, p, symbols, lit }) =>
      svg("path", { class: lit ? "edge lit" : "edge", d, "stroke-width": 0.8 + 2.4 * p },
        svg("title", {}, `${symbols.slice(0, 8).map(visibleText).join(", ")}: ${percent(p)}`))),
    nodes.map((node, index) =>
      nodeShape(node, [index === lit && "lit", index === states.length && "others"].filter(Boolean).join(" "), states[index]?.condition ?? node.name)),
    arrows.filter(({ lit }) => lit).map(({ label, p }) => svg("text", { class: "share", ...label }, percent(p))));
  return el("div", {}, drawing, others > 0 && note(notes.rings[states.length]));
}
