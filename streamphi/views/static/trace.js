// Draws a `TracePlot` of `reports/plots.py`: a reading's values, their forecast range and its abnormal spells.

const TRACE = { height: 140, left: 56, right: 8, top: 8, bottom: 22 };

function tracePlot(title, { ticks: across, stretches }, width) {
  const { height } = TRACE;
  const [first, last] = [across[0][0], across.at(-1)[0]];
  const [lowest, highest] = [Math.min(...stretches.map((s) => s.lowest)), Math.max(...stretches.map((s) => s.highest))];
  const room = highest / 10 - lowest / 10 || Math.abs(highest) / 10 || 1;
  const [low, high] = [Math.max(lowest - room, -1e300), Math.min(highest + room, 1e300)];
  const [right, bottom] = [width - TRACE.right, height - TRACE.bottom];
  const x = (at) => TRACE.left + ((at - first) / (last - first || 1)) * (right - TRACE.left);
  const y = (value) => bottom - Math.min(Math.max((value - low) / (high - low), 0), 1) * (bottom - TRACE.top);
  const outline = (list, under, over) =>
    [...list.map((s) => [x(s.at), y(s[over])]), ...list.map((s) => [x(s.at), y(s[under])]).reverse()].join(" ");
  const spell = (s, i) => s.abnormal &&
    svg("rect", { class: "abnormal", x: x(s.at), y: TRACE.top, width: Math.max(x((stretches[i + 1] ?? s).at) - x(s.at), 2), height: bottom - TRACE.top });
  const figure = (value) => (Math.abs(value) < 1e6 ? value.toLocaleString("en", { maximumSignificantDigits: 6 }) : brief(value));

  return svg("svg", { class: "chart", width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    stretches.map(spell),
    ticks(low, high, 4).map((value) => [
      svg("line", { class: "grid", x1: TRACE.left, x2: right, y1: y(value), y2: y(value) }),
      svg("text", { x: TRACE.left - 7, y: y(value) + 4, "text-anchor": "end" }, figure(value)),
    ]),
    across.map(([at, label], i) => svg("text", { x: x(at), y: bottom + 16, "text-anchor": ["start", "middle", "end"][i] }, label)),
    svg("polygon", { class: "forecast", points: outline(stretches.filter((s) => s.low !== null), "low", "high") }),
    svg("polygon", { class: "values", points: outline(stretches, "lowest", "highest") }));
}
