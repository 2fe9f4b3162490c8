// The two panes of the live page: one stream, or the alerts of all streams.
// Each gives its `node`, and `refresh`, which is false if its stream does not exist.

const MOST_NAMES = 500; // Enough to see what a stream's names share.
const [PLOT_WIDTH, PLOT_GAP] = [320, 20]; // The least, and as page.css has it.
let showsWorkings = false; // Carried from one stream to the next.

// Gives a function that brings a node up to date with some content. It remembers the symbols that
// it has shown, so that a short name stays as it is between polls.
function updater() {
  const known = new Set();
  let name = namer([]);
  return (node, content) => {
    const before = known.size;
    for (const each of symbolsIn(content)) if (known.size < MOST_NAMES) known.add(each);
    if (known.size > before) name = namer([...known]);
    update(node, lay(content, { name }));
  };
}

// Lays out a legend and its plots, in as many columns as fit.
function sideBySide(parts, room) {
  const columns = Math.max(1, Math.min(parts.length - 1, Math.floor(room / PLOT_WIDTH)));
  return lay(parts, { width: Math.max(0, Math.floor((room + PLOT_GAP) / columns) - PLOT_GAP - 1) });
}

function alertsPane(wake) {
  const history = alertCard("Alerts of all streams", updater(), wake);
  async function refresh() {
    document.title = "Alerts · streamphi";
    await history.refresh({});
    return true;
  }
  return { node: el("div", { id: "all-alerts" }, history.node), refresh };
}

function streamPane(name, wake) {
  const show = updater();
  const [heading, alerts, tiles] = ["heading", "alerts", "tiles"].map((id) => el("div", { id }));
  const history = alertCard("History of alerts", show, wake);
  const keys = choiceCard("keys", "Open keys", " ", "Rank the keys by", wake);
  const outlook = {
    next: card("next", "What comes next"),
    readings: card("readings", "Readings"),
    events: card("events", "Its events", "newest first"),
    reasons: card("reasons", "Why this forecast"),
    targets: card("targets", "Targets", " "),
    week: card("week", "How it has gone"),
    orders: card("orders", "Mutes and labels"),
    recent: card("recent", "Recent events", "newest first"),
  };
  const { next, readings, events, reasons, targets, week, orders, recent } = outlook;
  const traces = card("traces", "Recent readings", "as they were published");
  const loss = card("loss", "Log loss", "bits an event; lower is better");
  const rivals = card("costs", "Candidates", "Cost in bits; the least wins");
  const calibration = card("calibration", "Calibration", "best on the line");
  const [hint, active] = [el("small", {}), mapView()];
  const workings = el("details", { id: "workings", open: showsWorkings && "" },
    el("summary", {}, el("h2", {}, "Inside the model"), hint),
    tiles, el("div", { class: "cards" }, active.map, active.rules, loss, rivals, calibration));
  const node = el("article", {}, heading, alerts,
    el("div", { class: "cards outlook" }, readings, traces, history.node, next, events, reasons, keys, targets, week, orders, recent), workings);
  const [keysOf, tracesOf, mapOf] = ["keys", "traces", "map"].map(slowly);
  let map = null;
  heading.tabIndex = -1;
  keys.hidden = traces.hidden = true;
  workings.ontoggle = () => {
    showsWorkings = workings.open;
    wake();
  };

  async function refreshKeys(stream, key) {
    offer(keys.choice, stream.orders);
    const ranked = stream.orders.length ? await keysOf({ name, key, by: keys.choice.value }) : null;
    keys.hidden = !ranked?.list;
    show(keys.querySelector(".head p"), ranked?.caption);
    show(keys.body, ranked?.list);
  }

  async function refreshTraces(stream, key) {
    const plots = (stream.cards.readings.length && (await tracesOf({ name, key }))) || [];
    traces.hidden = !plots.length;
    draw(traces.body, sideBySide, plots);
  }

  async function refreshWorkings(stream) {
    drawParts(loss.body, stream.cards.loss);
    drawParts(calibration.body, stream.cards.calibration);
    if (map?.report.seq !== stream.events || map.report.name !== stream.map) map = await mapOf({ name }, stream.map);
    if (!map) return;
    // Just after a switch, the current state belongs to a map whose report has not come yet.
    active.show(map, map.report.name === stream.map ? stream.state : null);
    drawParts(rivals.body, map.rivals);
  }

  async function refresh(key) {
    const stream = await api("stream", { name, key });
    if (!stream) return false;
    document.title = `${name} · streamphi`;
    node.classList.toggle("stale", stream.stale);
    for (const [id, place] of Object.entries({ heading, alerts, tiles, hint })) show(place, stream.cards[id]);
    for (const [id, each] of Object.entries(outlook)) {
      each.hidden = !stream.cards[id].length;
      show(each.body, stream.cards[id]);
    }
    show(targets.querySelector(".head p"), stream.cards.targets_hint);
    await Promise.all([history.refresh({ name, key }), refreshKeys(stream, key), refreshTraces(stream, key), workings.open && node.isConnected && refreshWorkings(stream)]);
    return true;
  }
  return { node, refresh };
}
