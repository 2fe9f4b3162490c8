// Polls the API, and shows what the address asks for. A poll starts only after the one before has
// ended, so a slow browser just sees fewer updates.

const POLL_MS = 500;
const HUNG_MS = 4000; // A poll that takes longer is no longer live, though its answer may yet come.
const main = document.getElementById("view");

function setStatus(kind, text) {
  const status = document.getElementById("status");
  status.className = `status ${kind}`;
  update(status, text);
}

// Says whether there is such an element.
function focusOn(selector) {
  const node = document.querySelector(selector);
  node?.focus();
  return node != null;
}

function showLive() {
  const search = el("input", { type: "search", placeholder: "Find a stream or key", "aria-label": "Search the streams and keys" });
  const [found, keysLike] = [el("div", { id: "found" }), slowly("found")];
  const everything = el("a", { href: "#alerts", id: "everything" }, "Alerts of all streams");
  const streams = card("streams", "Streams", "", search, found);
  const skipped = card("skipped", "Skipped messages");
  const [pane, message] = [el("div", { id: "pane" }), el("section", { class: "card", id: "empty" })];
  main.className = "live";
  main.replaceChildren(el("aside", {}, everything, streams, skipped), pane);
  let open = null;
  let wake = () => {};
  let arrived = null; // Puts the focus in its place, once the view that a link led to is shown.
  const shortcuts = Object.entries({ keys: "Skip to the open keys", history: "Skip to the alerts" }).map(([id, text]) =>
    Object.assign(el("button", { type: "button", class: "shortcut" }, text), { target: id, onclick: () => focusOn(`#${id} :is(a, .body[tabindex])`) }));
  document.body.prepend(...shortcuts);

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
    const [chosen, settle] = [asked.get("stream"), arrived];
    const overview = await api("overview", { search: search.value, name: chosen });
    if (chosen == null && !asked.has("alerts") && overview.first != null) {
      window.history.replaceState(null, "", location.pathname + location.search + linkTo(overview.first));
      return poll();
    }
    streams.hidden = everything.hidden = overview.notice != null;
    everything.ariaCurrent = chosen == null ? "page" : null;
    update(streams.body, lay(overview.streams));
    update(found, lay(search.value.trim() ? await keysLike({ search: search.value }) : []));
    update(skipped.body, lay(overview.skipped));
    if (overview.notice) showNotice(overview.notice);
    else await showPane(chosen, asked.get("key") || null);
    for (const each of shortcuts) each.hidden = document.getElementById(each.target)?.hidden ?? true;
    if (settle && settle === arrived) {
      arrived = null;
      settle();
    }
    setStatus(overview.ready ? "good" : "bad", overview.status);
    main.classList.remove("outdated");
    return overview.now;
  }

  async function keepPolling() {
    let answered = null;
    function showOutage(cause) {
      main.classList.add("outdated");
      setStatus("bad", answered == null ? cause : `${cause}. Shown as of ${clockTime(answered)}`);
    }
    for (;;) {
      const woken = new Promise((resolve) => (wake = resolve));
      const watchdog = setTimeout(showOutage, HUNG_MS, "No answer from the daemon; waiting");
      try {
        if (!document.hidden) answered = await poll();
      } catch (error) {
        console.error(error);
        showOutage(error instanceof Refusal ? causeOf(error) : `${causeOf(error)}; retrying`);
      }
      clearTimeout(watchdog);
      await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, POLL_MS))]);
    }
  }

  // A key's view is read from its heading. Coming back, the keyboard goes on from that key's link.
  window.onhashchange = ({ oldURL }) => {
    const [left, ofKey] = [new URL(oldURL).hash, new URLSearchParams(location.hash.slice(1)).has("key")];
    const stays = !ofKey && !pane.contains(document.activeElement);
    arrived = () => stays || (!ofKey && focusOn(`#keys a[href="${CSS.escape(left)}"]`)) || focusOn("#heading");
    scrollTo(0, 0);
    wake();
  };
  obeyButtons(() => wake());
  search.oninput = window.onresize = document.onvisibilitychange = () => wake();
  keepPolling();
}

showLive();
