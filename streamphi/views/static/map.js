// The active map in words, and its rivals' Costs.

const SHOWN_CANDIDATES = 7;
const UNSEARCHED_RULES = 14; // So few can be read at a glance, and need no search box.
const FEWEST_IN_FLOW = 4; // With fewer symbols, the states say more than the flow does.

let statesOpen = false;

// A small map as its states. A large one as the flow between symbols, with its states a step further in.
function diagram(map, current, width) {
  const { flow, report } = map;
  // Moves that each came once are no process.
  const flows = flow && flow.symbols.length >= FEWEST_IN_FLOW && flow.moves.some(({ count }) => count >= 2);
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
  return [flowDiagram(flow, latest, width), states];
}

// Accounts for the difference between the map's size and its number of rules.
function ruleCount({ states }, rules) {
  if (rules > states) return `With those for a history's first events, it has ${counted(rules, "rule")}. `;
  return rules > 0 && rules < states && `${whole(rules)} of them have a rule so far. `;
}

function mapCaption({ report, rules, all_rules: all }, current) {
  const now = rules.find(({ state }) => state === current)?.condition ?? current;
  return [
    el("b", {}, counted(report.states, "state")), ` in ${report.name}: ${report.description}. `,
    ruleCount(report, all),
    !report.within_theorem && "Its memory is unbounded, so the consistency theorem does not cover it. ",
    report.states > 1 && now != null && ["Now: ", el("b", { class: "likely", title: now }, el("bdi", {}, visibleText(phraseShortener(ruleSymbols(rules))(now))))],
  ];
}

function costs({ candidates, name: active }) {
  if (!candidates.length) return note("Candidates are compared after a few more events.");
  const shown = candidates.filter(({ name }, rank) => rank < SHOWN_CANDIDATES || name === active);
  const least = Math.min(...shown.map((each) => each.cost_bits));
  const most = Math.max(1, ...shown.map((each) => each.cost_bits));
  return [
    el("div", { class: "bars costs" }, shown.map(({ name, states, cost_bits, data_bits, penalty_bits }) =>
      el("div", {
        class: name === active ? "bar first" : "bar",
        title: `${whole(data_bits)} data bits + ${whole(penalty_bits)} penalty bits`,
      },
      el("span", { class: "name" }, symbol(name), el("small", {}, `${name === active ? "active, " : ""}${counted(states, "state")}`)),
      meter(["data", data_bits / most], ["penalty", penalty_bits / most]),
      el("span", { class: "value" }, cost_bits === least ? whole(least) : `+${whole(cost_bits - least)}`)))),
    legend(["data", "data: how badly it fits"], ["penalty", "penalty: how big it is"]),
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
