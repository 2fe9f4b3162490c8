// One stream: what needs attention, then what comes next, then the model.

const SURPRISE_STEPS_BITS = [1, 3, 6]; // One chance in 2, 8 and 64.
const MOST_NAMES = 500; // Enough to see what a stream's names share.

function streamTitle({ summary, frozen }, key, now) {
  const { stream, last_event_time: last } = summary;
  return el("div", { class: "title" },
    el("h1", {}, el("bdi", {}, stream), summary.warming_up && el("span", { class: "badge" }, "warming up"),
      frozen && el("span", { class: "badge" }, "frozen")),
    el("small", {}, counted(summary.events, "event"),
      summary.stale ? `, none for ${span(now - last)}` : summary.rate != null && `, ${pace(summary.rate)}`),
    key != null && el("a", { href: linkTo(stream) }, "Back to all keys"));
}

function recentEvents(recent, name) {
  if (!recent.length) return note("None since the daemon started.");
  const chips = recent.toReversed().map(({ symbol: seen, surprise_bits: bits, key, action, reward }) => {
    const chance = `${action == null ? "had" : "its reward had"} ${percent(2 ** -bits)}`;
    const label = name(seen);
    label.removeAttribute("title");
    return el("li", {
      class: `chip surprise-${SURPRISE_STEPS_BITS.filter((step) => bits > step).length}`,
      title: `${seen}${key == null ? "" : ` for ${key}`}: ${chance}, ${bits.toFixed(1)} bits of surprise`,
    }, action != null && [symbol(action), " → "], label, Boolean(reward) && `, ${reward > 0 ? "+" : ""}${exact(reward)}`);
  });
  return el("ol", { class: "chips" }, chips);
}

// Gives a function from more names to a `namer` of all so far, so that a short name stays as it is between polls.
function growingNamer() {
  const known = new Set();
  let name = namer([]);
  return (names) => {
    const before = known.size;
    for (const each of names) if (each != null && known.size < MOST_NAMES) known.add(each);
    if (known.size > before) name = namer([...known]);
    return name;
  };
}

const symbolsIn = ({ detail, prediction, alerts, ranked }) => [
  ...Object.keys(prediction.probabilities), prediction.symbol, ...detail.recent.map((seen) => seen.symbol),
  ...detail.targets.flatMap((target) => target.symbols),
  ...detail.target_scores.flatMap((score) => score.precursors.map((each) => each.symbol)),
  ...(alerts ?? []).flatMap((alert) => [alert.symbol, ...Object.keys(alert.expected ?? {})]),
  ...(ranked?.keys ?? []).flatMap((open) => open.symbols),
];

// Gives the view's element, the controls that decide what is fetched, and `show`, which brings it up to date.
function streamView() {
  const [top, banners] = ["heading", "alerts"].map((id) => el("div", { id }));
  const [history, keys, workings, named] = [alertCard("Recent alerts"), keyCard(), workingsView(), growingNamer()];
  const [next, targets] = [card("next", "What comes next"), card("targets", "Targets")];
  const recent = card("recent", "Recent events", "newest first", legend(
    ["surprise-0", "expected"], ["surprise-1", "plausible"], ["surprise-2", "unlikely"], ["surprise-3", "surprising"]));
  const node = el("article", {}, top, banners,
    el("div", { class: "cards outlook" }, history.node, next, keys.node, targets, recent), workings.node);

  // `key` is the one that was asked for, if any. `alerts`, `ranked` and `map` may come later.
  function show(data) {
    const { detail, prediction, key, alerts, ranked, map, now } = data;
    const { summary } = detail;
    const name = named(symbolsIn(data));
    const since = prediction.key === detail.prediction.key ? summary.last_event_time
      : ranked?.keys.find((open) => open.key === key)?.last_time;
    document.title = `${summary.stream} · streamphi`;
    node.classList.toggle("stale", summary.stale);
    update(top, streamTitle(detail, key, now), headline(prediction, { since, now, name }));
    update(banners, standingAlerts(detail, now, name));
    if (alerts) history.show(alerts, now, { stream: summary.stream, key, name });
    update(next.body, comingNext(prediction, name));
    keys.show(ranked, detail, { stream: summary.stream, chosen: key, now, name });
    targets.hidden = !detail.targets.length;
    update(targets.body, targetPanels(prediction, detail.targets, detail.target_scores, name));
    update(recent.body, recentEvents(detail.recent, name));
    workings.show(detail, prediction, map);
  }
  return { node, show, order: keys.order, workings: workings.node };
}
