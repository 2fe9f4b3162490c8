// A replay's report: its opening, a list of contents, a card for each section, and then the map.

const TRACE = { height: 150, left: 52, right: 8, top: 8, bottom: 22 };

// One reading over the whole file: its values, the range that was forecast, and its abnormal spells.
function tracePlot({ title, ticks: across, stretches }, width) {
  const [first, last] = [across[0][0], across.at(-1)[0]];
  const [lowest, highest] = [Math.min(...stretches.map((s) => s.lowest)), Math.max(...stretches.map((s) => s.highest))];
  const room = highest / 10 - lowest / 10 || Math.abs(highest) / 10 || 1;
  const [low, high] = [Math.max(lowest - room, -1e300), Math.min(highest + room, 1e300)];
  const [right, bottom] = [width - TRACE.right, TRACE.height - TRACE.bottom];
  const x = (at) => TRACE.left + ((at - first) / (last - first || 1)) * (right - TRACE.left);
  const y = (value) => bottom - Math.min(Math.max((value - low) / (high - low), 0), 1) * (bottom - TRACE.top);
  const outline = (list, under, over) =>
    [...list.map((s) => [x(s.at), y(s[over])]), ...list.map((s) => [x(s.at), y(s[under])]).reverse()].join(" ");
  const spell = (s, i) => s.abnormal &&
    svg("rect", { class: "abnormal", x: x(s.at), y: TRACE.top, width: Math.max(x((stretches[i + 1] ?? s).at) - x(s.at), 2), height: bottom - TRACE.top });
  const figure = (value) => (Math.abs(value) < 1e6 ? value.toLocaleString("en", { maximumSignificantDigits: 6 }) : brief(value));

  return el("figure", { class: "trace" }, el("h3", {}, lay(title)),
    svg("svg", { class: "chart", width, height: TRACE.height, viewBox: `0 0 ${width} ${TRACE.height}`, role: "img", "aria-label": "A reading's values and their forecast range" },
      stretches.map(spell),
      ticks(low, high, 4).map((value) => [
        svg("line", { class: "grid", x1: TRACE.left, x2: right, y1: y(value), y2: y(value) }),
        svg("text", { x: TRACE.left - 7, y: y(value) + 4, "text-anchor": "end" }, figure(value)),
      ]),
      across.map(([at, label], i) => svg("text", { x: x(at), y: bottom + 16, "text-anchor": ["start", "middle", "end"][i] }, label)),
      svg("polygon", { class: "forecast", points: outline(stretches.filter((s) => s.low !== null), "low", "high") }),
      svg("polygon", { class: "values", points: outline(stretches, "lowest", "highest") })));
}

function tracePlots(plots, width) {
  const entry = (tone, label) => el("span", {}, el("span", { class: `swatch ${tone}` }), label);
  const legend = el("p", { class: "legend" }, entry("values", "values"), entry("forecast", "forecast, p10 to p90"), entry("abnormal", "abnormal"));
  return plots.length ? [legend, ...plots.map((each) => tracePlot(each, width))] : [];
}

function contents(cards) {
  const entry = (each) => el("li", {}, el("a", { href: `#${each.id}` }, each.querySelector("h2").textContent));
  return el("nav", { class: "card contents", "aria-label": "Contents" }, el("h2", {}, "Contents"), el("ol", {}, cards.map(entry)));
}

function showReport({ report, map, coverage, plots }) {
  const sections = report.content.map(({ id, content: [title, ...content] }) =>
    Object.assign(card(`report-${id}`, lay(title), ""), { content }));
  const mapCards = mapView({ whole: true });
  const [opening, ...cards] = [...sections, ...(map ? [mapCards.map, mapCards.rules] : [])];
  const [caution, traces] = [el("div", { class: "coverage" }), el("div", {})];
  mapCards.map.firstChild.after(caution);
  cards.find((each) => each.id === "report-readings")?.append(traces);
  document.title = `${opening.firstChild.textContent} · streamphi report`;
  document.body.className = "report";
  document.getElementById("status").textContent = "Report of a replay";
  document.getElementById("view").replaceChildren(opening, ...(cards.length > 1 ? [contents(cards)] : []), ...cards);
  window.onresize = () => {
    for (const { body, content } of sections) drawParts(body, content);
    traces.replaceChildren(...tracePlots(plots, traces.clientWidth));
    if (coverage) drawParts(caution, [coverage]);
    if (map) mapCards.show(map);
  };
  window.onresize();
}

showReport(JSON.parse(document.getElementById("saved").textContent));
