// The card that pages through the history of alerts.

// A card with a <select> in its head.
function choiceCard(id, title, hint, label, wake) {
  const [node, choice] = [card(id, title, hint), el("select", { "aria-label": label })];
  choice.onchange = wake;
  node.firstChild.append(choice);
  return Object.assign(node, { choice });
}

// `show` brings a node up to date with some content, and `wake` asks for a poll.
function alertCard(title, show, wake) {
  const [node, alertsOf] = [choiceCard("history", title, "newest first", "Kind of alert", wake), slowly("alerts")];
  const [newer, older, place] = [el("button", { type: "button" }, "Newer"), el("button", { type: "button" }, "Older"), el("small", {})];
  const pager = el("div", { class: "buttons pager", hidden: "" }, newer, older, place);
  let [search, turned, shown] = [null, [], {}]; // `turned` has the pages before this one.
  node.body.tabIndex = 0;
  node.append(pager);

  function turn(pages) {
    [turned, shown] = [pages, {}];
    node.body.scrollTop = 0;
    wake();
  }
  newer.onclick = () => turn(turned.slice(0, -1));
  older.onclick = () => shown.more && turn([...turned, shown]);

  async function refresh(query) {
    const wanted = { ...query, kind: node.choice.value };
    if (search !== JSON.stringify(wanted)) [search, turned] = [JSON.stringify(wanted), []];
    const asked = turned;
    const { kinds = [], list, count = 0, more, may_change } = (await alertsOf({ ...wanted, before: asked.at(-1)?.more })) ?? {};
    if (asked !== turned) return;
    shown = { count, more };
    offer(node.choice, [["", "All kinds"], ...kinds]);
    node.choice.hidden = kinds.length < 2 && !node.choice.value;
    document.body.classList.toggle("may-change", Boolean(may_change) && !isFramedByAnother());
    show(node.body, list);
    const skipped = sum(turned.map((page) => page.count));
    pager.hidden = !more && !turned.length;
    // Unlike `disabled`, this leaves the keyboard's focus where it is.
    [newer.ariaDisabled, older.ariaDisabled] = [String(!turned.length), String(!more)];
    update(place, `${whole(skipped + 1)} to ${whole(skipped + count)}${more ? "; there are older ones" : ", the oldest"}`);
  }
  return { node, refresh };
}
