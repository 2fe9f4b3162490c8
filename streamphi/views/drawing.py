"""A map as a tree of its rules, for a terminal."""

from collections import defaultdict
from typing import NamedTuple

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from streamphi.core.map_report import MapReport, StateCounts
from streamphi.reports.layout import joined, symbol
from streamphi.reports.maps import SHOWN_SYMBOLS, less_used, map_title, outcomes
from streamphi.reports.wording import TIMES, habitual, sequence, state_words
from streamphi.views import terminal

_SCREEN_LINES = 24  # A terminal's usual height.


class _Rule(NamedTuple):
    context: list[str | None]
    line: Text


def fitted_tree(report: MapReport, console: Console) -> Tree:
    """As many of the most used states as fit a screen. One of a deep tree takes many lines."""
    for most in range(_SCREEN_LINES, 1, -1):
        if len(console.render_lines(drawing := tree(report, most))) <= _SCREEN_LINES:
            return drawing
    return tree(report, 1)


def tree(report: MapReport, most: int = 30, current: str | None = None) -> Tree:
    """The `most` used states of a map and what follows each.

    A suffix tree branches on the last event, then on the one before it, and so on. Each state
    shows its count, unless there is a `current` one to light instead.
    """
    root = Tree(terminal.line(map_title(report)), guide_style="dim")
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
        share = 1 - report.share_of(states[:most])
        root.add(Text(less_used(report.states - len(rules), share), "dim"))
    return root


def _outcomes(state: StateCounts) -> Text:
    shown = (each for each in outcomes(state, SHOWN_SYMBOLS) if each.shown)
    return terminal.line(joined(", ", ((symbol(each.symbol), each.words) for each in shown)))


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
