// The active map as rules: what followed each state.

// What is `sought` always shows.
const outcomes = (rule, name, sought) =>
  rule.outcomes.filter(([text, , shown]) => shown || sought(text)).map(([text, words], rank) =>
    el("span", { class: `outcome ${rank ? "muted" : "likely"}${sought(text) ? " sought" : ""}` }, name(text), el("span", { class: "chance" }, words)));

function ruleList({ rules, notes }, current, search, { whole: uncut = false } = {}) {
  const sought = (text) => search !== "" && text.toLowerCase().includes(search.toLowerCase());
  const names = ruleSymbols(rules);
  const [name, shorten] = [namer(names), phraseShortener(names)];
  const hits = rules.filter((rule) => !search || [rule.condition, ...rule.mentions, ...ruleSymbols([rule])].some(sought));
  const rows = hits.map((rule) => {
    const condition = sought(rule.condition) ? rule.condition : shorten(rule.condition);
    // What was sought may lie in the part of a long name that the condition leaves out.
    const hidden = sought(rule.condition) ? [] : rule.mentions.filter(sought);
    const shown = (text) => (sought(text) ? el("bdi", { class: "named" }, visibleText(text)) : name(text));
    return el("li", { class: rule.state === current ? "rule lit" : "rule" },
      el("span", {}, el("bdi", { title: rule.condition }, condition), hidden.map((text) => [" (", shown(text), ")"]).flat(), ": ", joined(outcomes(rule, shown, sought), ", ")),
      el("small", { title: `${whole(rule.seen)}×` }, `${brief(Math.round(rule.seen))}×`));
  });
  if (!search && current != null && rules.length && !rules.some(({ state }) => state === current)) {
    rows.unshift(el("li", { class: "rule lit" }, el("span", {}, "Now in ", el("bdi", {}, visibleText(shorten(current))), ", which has no rule among these")));
  }
  return [
    rows.length ? el("ol", { class: uncut && "whole" }, rows) : note(search ? "No rule here mentions that." : "No rules yet."),
    notes.rules && note(notes.rules),
  ];
}

const ruleSymbols = (rules) => rules.flatMap((rule) => rule.outcomes.map(([text]) => text));

// Gives a function that shortens each of `names` wherever it stands in a phrase.
function phraseShortener(names) {
  const short = shortNames(names);
  const long = [...short.keys()].filter((name) => cellsOf(name) > ROOMY_CELLS).sort((a, b) => b.length - a.length);
  const any = new RegExp(long.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "g");
  return (phrase) => (long.length ? phrase.replace(any, (name) => short.get(name)) : phrase);
}
