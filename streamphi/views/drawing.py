"""Maps and predictions for a terminal. Symbols are never read as markup or control codes."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from rich.text import Text
from rich.tree import Tree

from streamphi.core.map_report import MapReport, StateCounts
from streamphi.reports.wording import (
    TIMES,
    amount,
    counted,
    habitual,
    percent,
    printable,
    sequence,
    state_words,
    symbol_words,
)

_SHOWN_ACTIONS = 4  # As many as fit a line.


class _Rule(NamedTuple):
    context: list[str | None]
    line: Text


def likeliest(weights: Mapping[str, float], most: int = 3, total: float | None = None) -> Text:
    """The heaviest symbols with their shares of `total`, by default of all the weights.

    >>> likeliest({"jam": 2, "restart": 23}).plain, likeliest({"46": 1}).plain
    ('restart 92%, jam 8%', '46 (100%)')
    """
    total = total or sum(weights.values()) or 1.0
    ranked = sorted(weights.items(), key=lambda item: -item[1])[:most]
    share = " ({})" if any(symbol[-1:].isdigit() for symbol, _ in ranked) else " {}"
    return Text(", ").join(
        Text.assemble(
            (symbol_words(symbol), "" if rank else "bold"),
            share.format(percent(weight / total)),
        )
        for rank, (symbol, weight) in enumerate(ranked)
    )


def tree(report: MapReport, most: int = 30, current: str | None = None) -> Tree:
    """The `most` used states of a map and what follows each.

    A suffix tree branches on the last event, then on the one before it, and so on. Each state
    shows its count, unless there is a `current` one to light instead.
    """
    title = Text.assemble((printable(report.name), "bold"), f": {counted(report.states, 'state')}")
    root = Tree(title.append(f", {printable(report.description)}", "dim"), guide_style="dim")
    states, rules = habitual(report), []
    for state in states[:most]:
        lit = state.state == current
        condition = (state_words(report, state).condition, "reverse cyan" if lit else "cyan")
        line = Text.assemble(condition, " → ", _outcomes(state))
        if current is None:
            line.append(f"  {sum(state.counts.values()):,.0f}{TIMES}", "dim")
        elif lit:
            line.append(" ◀ now", "bold green")
        rules.append(_Rule(state.context or [], line))
    _branch(root, rules, depth=0)
    if report.states > len(rules) and (len(states) > most or report.shortened):
        root.add(Text(f"and {report.states - len(rules):,} less used", "dim"))
    return root


def _outcomes(state: StateCounts) -> Text:
    """What followed a state, or in control mode the mean reward of its best actions."""
    if state.actions:
        ranked = sorted(state.actions.items(), key=lambda item: -item[1].mean)[:_SHOWN_ACTIONS]
        return Text(", ".join(f"{symbol_words(a)} pays {amount(paid.mean)}" for a, paid in ranked))
    if len(state.counts) == 1 and sum(state.counts.values()) <= 1:
        return Text(f"{symbol_words(next(iter(state.counts)))} (once)")
    return likeliest(state.counts)


def _branch(node: Tree, rules: list[_Rule], depth: int) -> None:
    """Add rules that share their latest `depth` symbols, grouped by the symbol before those."""
    groups = defaultdict(list)
    for place, rule in enumerate(rules):
        groups[rule.context[-depth - 1] if len(rule.context) > depth else place].append(rule)
    for group in groups.values():
        if len(group) == 1:
            node.add(group[0].line)
        elif depth and len(groups) == 1:
            _branch(node, group, depth + 1)
        else:
            shared = sequence(group[0].context[-depth - 1 :])
            _branch(node.add(Text(f"after …, {shared}", "dim")), group, depth + 1)
