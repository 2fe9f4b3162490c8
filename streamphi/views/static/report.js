// A replay's report: a card for each of its sections, and then the map.

function showReport({ report, map }) {
  const sections = report.content.map(({ id, content: [title, ...content] }) =>
    Object.assign(card(`report-${id}`, lay(title), ""), { content }));
  const mapCards = mapView({ whole: true });
  document.title = `${sections[0].firstChild.textContent} · streamphi report`;
  document.body.className = "report";
  document.getElementById("status").textContent = "Report of a replay";
  document.getElementById("view").replaceChildren(...sections, ...(map ? [mapCards.map, mapCards.rules] : []));
  window.onresize = () => {
    for (const { body, content } of sections) drawParts(body, content);
    if (map) mapCards.show(map);
  };
  window.onresize();
}

showReport(JSON.parse(document.getElementById("saved").textContent));
