// Bringing part of the page up to date in place, so that focus, a selection, a click under way and
// an opened <details> survive a poll. An element with `data-key` keeps its identity as its list is reordered.

function update(node, ...children) {
  const focused = document.activeElement;
  matchChildren(node, fill(document.createDocumentFragment(), {}, children));
  // An element that is moved loses the focus.
  if (focused !== document.activeElement && focused?.isConnected) focused.focus({ preventScroll: true });
}

function matchChildren(node, wanted) {
  const identity = (child) => `${child.nodeName} ${child.dataset?.key ?? ""}`;
  const spare = new Map();
  for (const child of [...node.childNodes].reverse()) {
    if (!spare.has(identity(child))) spare.set(identity(child), []);
    spare.get(identity(child)).push(child);
  }
  const children = [...wanted.childNodes].map((fresh) => {
    const old = spare.get(identity(fresh))?.pop();
    return old ? matchNode(old, fresh) : fresh;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  let place = node.firstChild;
  for (const child of children) {
    if (child === place) place = place.nextSibling;
    else node.insertBefore(child, place);
  }
}

function matchNode(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (old.nodeType === Node.TEXT_NODE) return Object.assign(old, { data: fresh.data });
  for (const name of old.getAttributeNames()) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  matchChildren(old, fresh);
  return old;
}

// A <select> of [value, text] pairs. It is hidden while there is nothing to choose between.
function offer(select, choices) {
  update(select, choices.map(([value, text]) => el("option", { value, "data-key": value }, text)));
  select.hidden = choices.length < 2;
}
