// The two cards of the active map: its diagram and its rules.

const UNSEARCHED_RULES = 14; // So few can be read at a glance, and need no search box.
const FEWEST_IN_FLOW = 4; // With fewer symbols, the states say more than the flow does.

let statesOpen = false;

// A small map as its states. A large one, or a process with ends, as the flow between symbols,
// with its states a step further in.
function diagram(map, current, width) {
  const { flow, report } = map;
  // Moves that each came once are no process.
  const flows = flow && (flow.has_ends || flow.symbols.length >= FEWEST_IN_FLOW) && flow.moves.some(({ count }) => count >= 2);
  if (!flows) return ringDiagram(map, current, width);
  const latest = report.contexts.find(({ state }) => state === current)?.context?.at(-1);
  const [summary, holder] = [el("summary", {}, "The most used states"), el("div", {})];
  const states = el("details", { class: "states", open: statesOpen && "" }, summary, holder);
  const fillIn = () => holder.replaceChildren(statesOpen ? ringDiagram(map, current, width) : "");
  states.ontoggle = () => {
    if (states.open === statesOpen) return;
    statesOpen = states.open;
    fillIn();
  };
  fillIn();
  if (document.activeElement?.matches(".states summary")) queueMicrotask(() => summary.focus({ preventScroll: true }));
  return [flowDiagram(map, latest, width), states];
}

function mapCaption({ caption, report, rules }, current) {
  const now = rules.find(({ state }) => state === current)?.condition ?? current;
  return [
    lay(caption),
    report.states > 1 && now != null && ["Now: ", el("b", { class: "likely", title: now }, el("bdi", {}, visibleText(phraseShortener(ruleSymbols(rules))(now))))],
  ];
}

// Gives the cards `map` and `rules`, and `show(map, current)`, which brings them up to date.
// With `whole`, every rule is listed and nothing scrolls, for printing.
function mapView({ whole: uncut = false } = {}) {
  const caption = el("p", { class: "caption" });
  const search = el("input", { type: "search", placeholder: "Find a symbol", "aria-label": "Find a symbol in the rules" });
  const cards = { map: card("map", "The active map", "", caption), rules: card("rules", "As rules", "most used first", search) };
  function show(map, current = null) {
    search.hidden = map.rules.length <= UNSEARCHED_RULES && !search.value;
    search.oninput = () => show(map, current);
    draw(caption, mapCaption, map, current);
    draw(cards.map.body, diagram, map, current);
    draw(cards.rules.body, ruleList, map, current, search.value, { whole: uncut });
  }
  return { ...cards, show };
}
