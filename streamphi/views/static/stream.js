// The two panes of the live page: one stream, or the alerts of all streams.
// Each gives its `node`, and `refresh`, which is false if its stream does not exist.

const MOST_NAMES = 500; // Enough to see what a stream's names share.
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

// A card with a <select> in its head.
function choiceCard(id, title, hint, label, wake) {
  const [node, choice] = [card(id, title, hint), el("select", { "aria-label": label })];
  choice.onchange = wake;
  node.firstChild.append(choice);
  return Object.assign(node, { choice });
}

function alertCard(title, show, wake) {
  const [node, alertsOf] = [choiceCard("history", title, "newest first", "Kind of alert", wake), slowly("alerts")];
  node.body.tabIndex = 0;
  async function refresh(query) {
    const { kinds = [], list } = (await alertsOf({ ...query, kind: node.choice.value })) ?? {};
    offer(node.choice, [["", "All kinds"], ...kinds.map((kind) => [kind, kind])]);
    node.choice.hidden = kinds.length < 2 && !node.choice.value;
    show(node.body, list);
  }
  return { node, refresh };
}

function alertsPane(wake) {
  const history = alertCard("Recent alerts of all streams", updater(), wake);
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
  const history = alertCard("Recent alerts", show, wake);
  const keys = choiceCard("keys", "Open keys", " ", "Rank the keys by", wake);
  const next = card("next", "What comes next");
  const targets = card("targets", "Targets");
  const recent = card("recent", "Recent events", "newest first");
  const loss = card("loss", "Log loss", "bits an event; lower is better");
  const rivals = card("costs", "Candidates", "Cost in bits; the least wins");
  const calibration = card("calibration", "Calibration", "best on the line");
  const [hint, active] = [el("small", {}), mapView()];
  const workings = el("details", { id: "workings", open: showsWorkings && "" },
    el("summary", {}, el("h2", {}, "Inside the model"), hint),
    tiles, el("div", { class: "cards" }, active.map, active.rules, loss, rivals, calibration));
  const node = el("article", {}, heading, alerts, el("div", { class: "cards outlook" }, history.node, next, keys, targets, recent), workings);
  const places = { heading, alerts, tiles, hint, next: next.body, targets: targets.body, recent: recent.body };
  const [keysOf, mapOf] = [slowly("keys"), slowly("map")];
  let [ranked, map] = [null, null];
  keys.hidden = true;
  workings.ontoggle = () => {
    showsWorkings = workings.open;
    wake();
  };

  async function refreshKeys({ orders }, key) {
    offer(keys.choice, orders);
    ranked = orders.length ? { key, ...(await keysOf({ name, key, by: keys.choice.value })) } : null;
    keys.hidden = !ranked?.list;
    show(keys.querySelector(".head p"), ranked?.caption);
    show(keys.body, ranked?.list);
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
    const stream = await api("stream", { name, key, since: ranked?.key === key ? ranked.since : null });
    if (!stream) return false;
    document.title = `${name} · streamphi`;
    node.classList.toggle("stale", stream.stale);
    targets.hidden = !stream.cards.targets.length;
    for (const [id, place] of Object.entries(places)) show(place, stream.cards[id]);
    await Promise.all([history.refresh({ name, key }), refreshKeys(stream, key), workings.open && node.isConnected && refreshWorkings(stream)]);
    return true;
  }
  return { node, refresh };
}
