// Polls the API, and shows what the address asks for. A poll starts only after the one before has
// ended, so a slow browser just sees fewer updates.

const POLL_MS = 500;
const main = document.getElementById("view");

function setStatus(kind, text) {
  const status = document.getElementById("status");
  status.className = `status ${kind}`;
  update(status, text);
}

function showLive() {
  const search = el("input", { type: "search", placeholder: "Search", "aria-label": "Search the streams" });
  const everything = el("a", { href: "#alerts", id: "everything" }, "Alerts of all streams");
  const streams = card("streams", "Streams", "", search);
  const skipped = card("skipped", "Skipped messages");
  const [pane, message] = [el("div", { id: "pane" }), el("section", { class: "card", id: "empty" })];
  main.className = "live";
  main.replaceChildren(el("aside", {}, everything, streams, skipped), pane);
  let open = null;
  let wake = () => {};

  function showNotice(content) {
    if (!message.isConnected) pane.replaceChildren(message);
    update(message, lay(content));
    open = null;
  }

  // A `name` of null stands for all streams.
  async function showPane(name, key) {
    if (open?.name !== name) open = { name, ...(name == null ? alertsPane(() => wake()) : streamPane(name, () => wake())) };
    if (!(await open.refresh(key))) showNotice({ kind: "title", content: ["No such stream"] });
    else if (!open.node.isConnected) pane.replaceChildren(open.node);
  }

  async function poll() {
    const asked = new URLSearchParams(location.hash.slice(1));
    const chosen = asked.get("stream");
    const overview = await api("overview", { search: search.value, name: chosen });
    if (chosen == null && !asked.has("alerts") && overview.first != null) {
      window.history.replaceState(null, "", location.pathname + location.search + linkTo(overview.first));
      return poll();
    }
    streams.hidden = everything.hidden = overview.notice != null;
    everything.ariaCurrent = chosen == null ? "page" : null;
    search.placeholder = overview.search;
    update(streams.body, lay(overview.streams));
    update(skipped.body, lay(overview.skipped));
    if (overview.notice) showNotice(overview.notice);
    else await showPane(chosen, asked.get("key") || null);
    setStatus(overview.ready ? "good" : "bad", overview.status);
    main.classList.remove("outdated");
    return overview.now;
  }

  async function keepPolling() {
    let answered = null;
    for (;;) {
      const woken = new Promise((resolve) => (wake = resolve));
      try {
        if (!document.hidden) answered = await poll();
      } catch (error) {
        console.error(error);
        main.classList.add("outdated");
        const cause = error instanceof Refusal ? error.message.trim() : "No answer from the daemon; retrying";
        setStatus("bad", answered == null ? cause : `${cause}. Shown as of ${clockTime(answered)}`);
      }
      await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, POLL_MS))]);
    }
  }

  window.onhashchange = () => {
    scrollTo(0, 0);
    wake();
  };
  search.oninput = window.onresize = document.onvisibilitychange = () => wake();
  keepPolling();
}

showLive();
