// A replay's report: its opening, a list of contents, a card for each section, and then the map.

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
    drawParts(traces, plots);
    if (coverage) drawParts(caution, [coverage]);
    if (map) mapCards.show(map);
  };
  window.onresize();
}

showReport(JSON.parse(document.getElementById("saved").textContent));
