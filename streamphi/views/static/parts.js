// Makes elements of a report's parts, which come worded. `reports/layout.py` describes them.

const TAGS = {
  strong: "b", small: "small", code: "code", sentence: "p", title: "h1", heading: "h3", group: "div",
  list: "ol", item: "li", row: "tr", cell: "td",
};

const linkTo = (stream, key) => `#${new URLSearchParams(key == null ? { stream } : { stream, key })}`;

// In the browser's time zone, as 2026-12-31 16:35:56. Swedish happens to write it so.
const clockTime = (seconds) => new Date(1000 * seconds).toLocaleString("sv");

const symbolsIn = (content) => [content].flat().flatMap((part) =>
  (part?.kind === "symbol" ? part.content : part?.content ? symbolsIn(part.content) : []));

// `content` is text, a part or a list of them. `name` shows a symbol, and `width` is the room for a plot.
function lay(content, { name = namer(symbolsIn(content)), width } = {}) {
  function node(part) {
    if (typeof part === "string") return part;
    const { kind, content: inner = [], tone, hint, id, data } = part;
    const attributes = { class: tone, title: hint, "data-key": id };
    switch (kind) {
      case "name": {
        const text = visibleText(inner.join(""));
        return el("bdi", { class: `named ${tone ?? ""}` }, tone === "prose" ? text : breakable(text));
      }
      case "symbol":
        return el("span", attributes, name(inner[0]));
      case "clock":
        return clockTime(data);
      case "link":
        return el("a", { href: linkTo(data.stream, data.key), "aria-current": tone && "page" }, inner.map(node));
      case "button":
        return el("button", { type: "button", "data-request": JSON.stringify(data) }, inner);
      case "meter":
        return el("span", { class: "meter" }, Object.entries(data).map(([piece, share]) =>
          el("i", { class: piece, style: { width: `${100 * Math.max(0, Math.min(1, share))}%` } })));
      case "fold":
        return el("details", {}, el("summary", {}, node(inner[0])), inner.slice(1).map(node));
      case "table":
        return el("table", {},
          el("thead", {}, el("tr", {}, inner[0].content.map((cell) => el("th", { scope: "col", class: cell.tone }, cell.content?.map(node))))),
          el("tbody", {}, inner.slice(1).map(node)));
      case "plot":
        return plot(hint, data, width);
      case "trace":
        return tracePlot(hint, data, width);
      default:
        return el(TAGS[kind] ?? "span", attributes, inner.map(node));
    }
  }
  return [content ?? []].flat().map(node);
}

// Lays content out anew only when it or the node's width has changed.
const drawParts = (node, content) => draw(node, (parts, width) => lay(parts, { width }), content);
