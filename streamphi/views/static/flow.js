// The flow between symbols, from start to end: what came right after what, how often and how soon.

const ROW_GAP = 46;
const HEAVIEST_MOVES = 16; // Beside the main path, the ways out and the slow moves. More would hide those.
const WAY_OUT_SHARE = 0.02; // Of all keys.
const SLOW_SHARE = 0.05; // Of all the time.

// A stream of one history has no start or end worth drawing, and opens with its commonest symbol.
function flowGraph({ symbols, moves, histories }, waits, moveWaits) {
  const first = histories > 1 ? 1 : 0;
  const all = moves.map(({ source, target, count, time_share: timeShare }, at) => ({
    from: source + first, to: target + first, count, wait: moveWaits[at], slow: timeShare >= SLOW_SHARE,
    out: symbols[target].closes && count >= WAY_OUT_SHARE * histories,
  }));
  const nodes = symbols.map((each, at) => {
    const loop = all.find(({ from, to }) => from === to && to === at + first);
    return { ...each, repeats: loop?.count, wait: waits[at] ?? (loop?.slow ? `↻ ${loop.wait}` : null) };
  });
  const edges = all.filter(({ from, to }) => from !== to);
  if (first) {
    nodes.unshift({ terminal: "start", count: histories });
    const end = nodes.push({ terminal: "end, so far", count: histories }) - 1;
    symbols.forEach(({ starts, ends }, at) => edges.push(
      { from: 0, to: at + 1, count: starts }, { from: at + 1, to: end, count: ends, out: ends >= WAY_OUT_SHARE * histories }));
  }
  return { nodes, edges: edges.filter(({ count }) => count >= 0.5).sort((a, b) => b.count - a.count) };
}

// The moves worth drawing, from `edges` with the heaviest first. The `main` ones follow the heaviest way down.
function chosenMoves(order, edges) {
  const down = edges.filter(({ from, to }) => order.indexOf(from) < order.indexOf(to));
  const main = [];
  for (let next = down.find(({ from }) => from === order[0]); next; next = down.find(({ from }) => from === next.to)) main.push(next);
  const kept = new Set([...main, ...edges.filter(({ out, slow }) => out || slow)]);
  for (const edge of edges.filter((each) => !kept.has(each)).slice(0, HEAVIEST_MOVES)) kept.add(edge);
  // No symbol is left without a way in and a way out.
  for (const node of order) {
    for (const end of ["from", "to"]) kept.add([...kept, ...edges].find((edge) => edge?.[end] === node));
  }
  return [...kept].filter(Boolean).map((edge) => ({ ...edge, main: main.includes(edge) }));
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

// Each arrow's count, with its wait below, where there is room. The slow ones choose first.
function flowCounts(arrows, boxes) {
  const placed = [];
  const isOn = ({ x, y, text }) => (box) => Math.abs(box.y - y) < box.height / 2 + 4 && Math.abs(box.x - x) < box.width / 2 + 3 * text.length;
  const isFree = ({ x, y, text }) => !boxes.some(isOn({ x, y, text })) && placed.every((other) =>
    Math.abs(other.y - y) > 11 || Math.abs(other.x - x) > 3 * (text.length + other.text.length) + 2);
  for (const { places, count, wait, slow } of arrows.toSorted((a, b) => !!b.slow - !!a.slow || b.count - a.count)) {
    const text = whole(count);
    const withWait = wait ? places.map(({ x, y }) => [{ x, y: y - 6, text }, { x, y: y + 6, text: wait, slow }]) : [];
    placed.push(...([...withWait, ...places.map((place) => [{ ...place, text }])].find((lines) => lines.every(isFree)) ?? []));
  }
  return placed.map(({ x, y, text, slow }) => svg("text", { class: slow ? "count slow" : "count", x, y }, text));
}

function flowDiagram({ flow, waits, move_waits: moveWaits, notes }, latest, width) {
  const { nodes, edges: all } = flowGraph(flow, waits, moveWaits);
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
  for (const box of boxes) box.y = bands[box.row].y;
  const arrows = edges.map((edge) => ({ ...edge, ...flowPath(edge, edges, bands) })).sort((a, b) => a.main - b.main);
  const named = (at) => nodes[at].terminal ?? visibleText(nodes[at].symbol);
  const margin = moveWaits.some(Boolean) ? 40 : 16;
  const across = right - left + 2 * margin;
  const between = edges.filter(({ from, to }) => !nodes[from].terminal && !nodes[to].terminal);
  const shown = sum([...between.map(({ count }) => count), ...nodes.map(({ repeats }) => repeats ?? 0)]);
  return [
    svg("svg", {
      class: "diagram flow", width: Math.min(across, width || across), viewBox: `${left - margin} 0 ${across} ${height + 2}`,
      role: "img", "aria-label": "The flow between symbols",
    },
    svg("defs", {}, arrowhead("flow-arrow"), arrowhead("main-arrow")),
    arrows.map(({ d, count, main, slow, wait, from, to }) =>
      svg("path", { class: `edge${main ? " main" : ""}${slow ? " slow" : ""}`, d, "stroke-width": 0.8 + 3.2 * Math.sqrt(count / all[0].count) },
        svg("title", {}, `${named(from)} → ${named(to)}: ${whole(count)}×${wait ? `, ${wait}` : ""}`))),
    boxes.map((box) => nodeShape(box, box.terminal ? "terminal" : box.symbol === latest && "lit", named(box.index))),
    flowCounts(arrows, boxes)),
    note(notes.flow.replace("{drawn}", percent(Math.min(1, shown / flow.all_moves)))),
  ];
}
