// Building elements. Text only ever enters the page as a text node.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    // The content security policy allows styles through the object model alone.
    if (name === "style") Object.assign(node.style, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return node;
}

const el = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const drawn = new WeakMap();

// Redraws only when the data or the width changed, so that selections and tooltips survive a poll.
function draw(node, build, ...data) {
  const key = JSON.stringify([node.clientWidth, data]);
  if (drawn.get(node) === key) return;
  drawn.set(node, key);
  const content = fill(document.createDocumentFragment(), {}, [build(...data, node.clientWidth)]);
  node.replaceChildren(content);
}

// A titled box. Its `body` is what gets redrawn.
function card(id, title, hint, ...extras) {
  const body = el("div", { class: "body" });
  const head = el("div", { class: "head" }, el("h2", {}, title), hint && el("p", {}, hint));
  return Object.assign(el("section", { class: "card", id }, head, extras, body), { body });
}

const note = (...text) => el("p", { class: "note" }, text);
const joined = (items, glue) => items.flatMap((item, i) => (i ? [glue, item] : [item]));
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

// Figures on the axes and arrows of drawings, whose number and place depend on the width.
const whole = (number) => Math.round(number).toLocaleString("en");
const brief = (number) => number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

function percent(p) {
  if (p > 0 && p < 0.005) return "<1%";
  return p >= 0.995 && p < 1 ? ">99%" : `${Math.round(100 * p)}%`;
}
