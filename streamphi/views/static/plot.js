// Draws a plot of `reports/plots.py` at its real size, so that its text stays legible.

const PLOT_HEIGHT = 200;
const MARGIN = { left: 40, right: 14, top: 12, bottom: 24 };
const LABEL_ROOM = { across: 34, up: 13 }; // Pixels that a dot's label takes.

function ticks(low, high, most) {
  const rough = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step);
}

function plot(title, { across: [low, high], up, shares, marks }, width) {
  const [right, bottom] = [width - MARGIN.right, PLOT_HEIGHT - MARGIN.bottom];
  const x = (value) => MARGIN.left + ((value - low) / (high - low)) * (right - MARGIN.left);
  const y = (value) => bottom - (Math.min(value, up) / up) * (bottom - MARGIN.top);
  const acrossTicks = ticks(low, high, Math.max(2, width / 90)).filter((value) => shares || Number.isInteger(value));
  const acrossText = shares ? percent : high - low > high / 4 ? brief : whole;
  const labelled = [];

  function shapeOf({ shape, tone, points, hint, label, radius = 4 }) {
    const [places, tip] = [points.map(([a, b]) => [x(a), y(b)]), hint && svg("title", {}, hint)];
    if (shape === "line") return svg("polyline", { class: tone, points: places.join(" ") });
    const [[cx, cy]] = places;
    if (shape === "flag") return svg("path", { class: tone, d: `M${cx},${cy}V${y(up)}l-3,-6h6l-3,6` }, tip);
    const crowded = labelled.some((other) => Math.abs(cx - other.cx) < LABEL_ROOM.across && Math.abs(cy - other.cy) < LABEL_ROOM.up);
    if (label && !crowded) labelled.push({ cx, cy, label });
    return svg("circle", { class: tone, cx, cy, r: radius }, tip);
  }

  return svg("svg", { class: "chart", width, height: PLOT_HEIGHT, viewBox: `0 0 ${width} ${PLOT_HEIGHT}`, role: "img", "aria-label": title },
    ticks(0, up, 4).map((value) => [
      svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: MARGIN.left - 7, y: y(value) + 4, "text-anchor": "end" }, (shares ? percent : brief)(value)),
    ]),
    acrossTicks.map((value) => svg("text", { x: x(value), y: bottom + 17, "text-anchor": "middle" }, acrossText(value))),
    marks.map(shapeOf),
    labelled.map(({ cx, cy, label }) => svg("text", { class: "label", x: cx + 4, y: cy - 9, "text-anchor": "middle" }, label)));
}
