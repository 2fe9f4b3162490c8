// The flow between symbols, from start to end: what came right after what, how often and how soon.

const ROW_GAP = 38;
const EXTRA_MOVES = 6; // Beyond each symbol's main way in and out. More would hide the path.

// A stream of one history has no start or end worth drawing, and opens with its commonest symbol.
function flowGraph({ symbols, moves, histories }, waits) {
  const first = histories > 1 ? 1 : 0;
  const nodes = symbols.map((each, at) => ({
    ...each, wait: waits[at], repeats: moves.find(({ source, target }) => source === at && target === at)?.count,
  }));
  const edges = moves.filter(({ source, target }) => source !== target)
    .map(({ source, target, count }) => ({ from: source + first, to: target + first, count }));
  if (first) {
    nodes.unshift({ terminal: "start", count: histories });
    const end = nodes.push({ terminal: "end, so far", count: histories }) - 1;
    symbols.forEach(({ starts, ends }, at) => edges.push({ from: 0, to: at + 1, count: starts }, { from: at + 1, to: end, count: ends }));
  }
  return { nodes, edges: edges.filter(({ count }) => count >= 0.5).sort((a, b) => b.count - a.count) };
}

// The moves worth drawing. The `main` ones make the downward path that carries the most.
function chosenMoves(order, edges) {
  const down = edges.filter(({ from, to }) => order.indexOf(from) < order.indexOf(to));
  const best = new Map([[order[0], []]]);
  const carried = (path) => sum(path.map(({ count }) => count));
  const heaviestPath = (paths) => paths.sort((a, b) => carried(b) - carried(a))[0];
  for (const node of order.slice(1)) {
    const path = heaviestPath(down.filter(({ from, to }) => to === node && best.has(from)).map((edge) => [...best.get(edge.from), edge]));
    if (path) best.set(node, path);
  }
  const main = heaviestPath([...best.values()]);
  const way = (end, node) => down.find((edge) => edge[end] === node) ?? edges.find((edge) => edge[end] === node);
  const kept = new Set([...main, ...order.flatMap((node) => [way("from", node), way("to", node)]).filter(Boolean)]);
  const extra = edges.filter((edge) => !kept.has(edge)).slice(0, EXTRA_MOVES);
  return [...kept, ...extra].map((edge) => ({ ...edge, main: main.includes(edge) }));
}

function flowBox(node, short, narrow, row) {
  const lines = wrappedLines(node.terminal ?? short.get(node.symbol), narrow ? 18 : 28);
  const facts = [`${whole(node.count)}×`, node.repeats >= 0.5 && `↻ ${whole(node.repeats)}`].filter(Boolean).join(" · ");
  const parts = node.wait == null ? [facts] : [facts, node.wait];
  const details = node.terminal ? [] : narrow ? parts : [parts.join(" · ")];
  const width = 16 + Math.max(...lines.map((line) => LETTER_WIDTH * cellsOf(line)), ...details.map((line) => 5.9 * line.length));
  return { ...node, row, lines, details, width, height: 10 + LINE_HEIGHT * (lines.length + details.length) };
}

// Where an edge meets a box. Those on one side are spread out, in the order of where they lead.
function portOf(box, edge, edges, end) {
  const toward = ({ stops }) => stops.at(end ? -2 : 1).x;
  const sharing = edges.filter(({ stops }) => stops.at(end) === box).sort((a, b) => toward(a) - toward(b) || a.from - b.from);
  const step = Math.min(44, (box.width - 16) / sharing.length);
  return box.x + step * (sharing.indexOf(edge) - (sharing.length - 1) / 2);
}

// An edge's path, and the places where its count may stand.
function flowPath(edge, edges, bands) {
  const { stops } = edge;
  const [top, bottom] = [stops[0], stops.at(-1)];
  const down = top.index === edge.from;
  const xs = stops.map((stop) => (stop === top ? portOf(top, edge, edges, 0) : stop === bottom ? portOf(bottom, edge, edges, -1) : stop.x));
  const points = stops.flatMap((stop, at) => {
    const { y, height } = bands[stop.row];
    const ys = stop === top ? [y + top.height / 2 + (down ? 0 : 4)] : stop === bottom ? [y - bottom.height / 2 - (down ? 4 : 0)] : [y - height / 2, y + height / 2];
    return ys.map((each) => ({ x: xs[at], y: each }));
  });
  if (!down) points.reverse();
  const legs = points.slice(1).map((to, at) => ({ from: points[at], to, y: (points[at].y + to.y) / 2 }));
  return {
    d: `M${points[0].x},${points[0].y}${legs.map(({ from, to, y }) => `C${from.x},${y} ${to.x},${y} ${to.x},${to.y}`).join("")}`,
    places: legs.map(({ from, to, y }) => ({ x: (from.x + to.x) / 2, y: y + (down ? -5 : 5) })),
  };
}

function flowCounts(arrows) {
  const placed = [];
  for (const { places, count } of arrows.toSorted((a, b) => b.count - a.count)) {
    const text = whole(count);
    const free = places.find(({ x, y }) => placed.every((other) =>
      Math.abs(other.y - y) > 12 || Math.abs(other.x - x) > 3.2 * (text.length + other.text.length) + 2));
    if (free) placed.push({ ...free, text });
  }
  return placed.map(({ x, y, text }) => svg("text", { class: "count", x, y }, text));
}

function flowDiagram({ flow, waits }, latest, width) {
  const { nodes, edges: all } = flowGraph(flow, waits);
  const order = flowOrder(nodes.length, all);
  const edges = chosenMoves(order, all);
  const narrow = width < 480;
  const rows = rowsOf(order, edges, narrow ? 1 : 2);
  if (nodes.at(-1).terminal) rows[nodes.length - 1] = Math.max(...rows.slice(0, -1)) + 1;
  const short = shortNames(flow.symbols.map((each) => each.symbol));
  const boxes = nodes.map((node, index) => ({ index, ...flowBox(node, short, narrow, rows[index]) }));
  const { left, right } = placeRows(boxes, edges, narrow ? 11 : 20);
  let height = 2 - ROW_GAP;
  const bands = Array.from({ length: Math.max(...rows) + 1 }, (_, row) => {
    const tallest = Math.max(0, ...boxes.filter((box) => box.row === row).map((box) => box.height));
    height += ROW_GAP + tallest;
    return { y: height - tallest / 2, height: tallest };
  });
  const arrows = edges.map((edge) => ({ ...edge, ...flowPath(edge, edges, bands) })).sort((a, b) => a.main - b.main);
  const named = (at) => nodes[at].terminal ?? visibleText(nodes[at].symbol);
  const across = right - left + 32;
  const between = edges.filter(({ from, to }) => !nodes[from].terminal && !nodes[to].terminal);
  const shown = sum([...between.map(({ count }) => count), ...nodes.map(({ repeats }) => repeats ?? 0)]);
  return [
    svg("svg", {
      class: "diagram flow", width: Math.min(across, width || across), viewBox: `${left - 16} 0 ${across} ${height + 2}`,
      role: "img", "aria-label": "The flow between symbols",
    },
    svg("defs", {}, arrowhead("flow-arrow"), arrowhead("main-arrow")),
    arrows.map(({ d, count, main, from, to }) =>
      svg("path", { class: main ? "edge main" : "edge", d, "stroke-width": 0.8 + 3.2 * Math.sqrt(count / all[0].count) },
        svg("title", {}, `${named(from)} → ${named(to)}: ${whole(count)}×`))),
    boxes.map((box) => nodeShape({ ...box, y: bands[box.row].y }, box.terminal ? "terminal" : box.symbol === latest && "lit", named(box.index))),
    flowCounts(arrows)),
    note(`What came right after what. The coloured path carries the most, ↻ counts repeats, and waits are typical ones. Drawn: ${percent(Math.min(1, shown / flow.all_moves))} of all moves`,
      flow.all_symbols > flow.symbols.length && `, between the commonest ${flow.symbols.length} of ${whole(flow.all_symbols)} symbols`, "."),
  ];
}
