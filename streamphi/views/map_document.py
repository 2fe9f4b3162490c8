"""The JSON document behind the page's diagram and rules, as `docs/page.md` describes it."""

from collections.abc import Callable
from itertools import islice

from msgspec import Struct

from streamphi.core.flow import Flow
from streamphi.core.learner import Learner
from streamphi.core.map_report import (
    Context,
    Learnt,
    MapReport,
    Meaning,
    Merged,
    Named,
    Run,
    Since,
    StateCounts,
)
from streamphi.core.symbols.readout.reports import shorten
from streamphi.reports import maps
from streamphi.reports.layout import Part
from streamphi.reports.wording import habitual, state_words

LISTED = 300
"""The longest list of states, transitions or symbols."""

_LISTED_SUCCESSORS = 12  # A rule shows three, and the search finds it by the others too.
_DRAWN_STATES = 14  # As many as `diagram.js` fits on its ring,
_DRAWN_ON_A_PHONE = 10  # and on a narrow one.
_FLOW_SYMBOLS = 16  # Their flow fits one printed page.
_ARROW_SYMBOLS = 8  # As many as an arrow's tooltip lists.


class Rule(Struct):
    """One state in words, with the shares of what followed it the `seen` times that it held.

    In control mode, `rewards` holds each action's mean reward there.
    """

    id: int
    state: str
    label: str
    condition: str
    seen: float
    shares: dict[str, float]
    rewards: dict[str, float] | None
    outcomes: list[maps.Outcome]  # The shares or rewards in words.
    mentions: list[str]  # The names in its condition, whole, for a search.


class Arrow(Struct):
    """All the transitions from one state to another. A `target` of None is any undrawn state."""

    source: str
    target: str | None
    probability: float = 0.0
    symbols: list[str] = []


class Notes(Struct):
    """The small print under the diagrams and the rules."""

    rings: dict[int, str]  # By the number of states that are drawn beside one for all others.
    flow: str | None
    rules: str | None


class MapDocument(Struct):
    """A map of any size in a bounded answer. `rules` has the most used of `all_rules`."""

    report: MapReport
    rules: list[Rule]
    all_rules: int
    arrows: list[Arrow]
    flow: Flow | None
    caption: Part
    notes: Notes
    rivals: list[Part]
    waits: list[str | None]  # In words, for each of the flow's symbols,
    move_waits: list[str | None]  # or else for each of its moves.


def active_map(learner: Learner) -> MapDocument:
    """The document for a learner's active map. It is as slow as `Learner.report`."""
    return map_document(learner.report(), learner.flow)


def map_document(
    report: MapReport, flow: Callable[[int], Flow | None] | None = None
) -> MapDocument:
    """The document for a report, which must be whole: shares of shortened lists would be wrong.

    It has the `flow` of a stream with ends, and of a map with more states than can be drawn.
    """
    states = habitual(report)
    rules = [_rule(report, state) for state in states[:LISTED]]
    arrows = _arrows(report, {state.id for state in states[:_DRAWN_STATES]})
    symbols = flow(_FLOW_SYMBOLS) if flow else None
    if symbols and not symbols.has_ends and len(states) <= _DRAWN_STATES:
        symbols = None
    move_waits = list(map(maps.move_wait, symbols.moves)) if symbols else []
    waits = [maps.next_after(each.wait_seconds) for each in symbols.symbols] if symbols else []
    rings = (room - 1 for room in (_DRAWN_ON_A_PHONE, _DRAWN_STATES) if len(states) > room)
    return MapDocument(
        report=shorten(report, LISTED, _LISTED_SUCCESSORS),
        rules=rules,
        all_rules=len(states),
        arrows=arrows,
        flow=symbols,
        caption=maps.map_caption(report, len(states)),
        notes=Notes(
            {drawn: maps.ring_note(report, states[:drawn], len(states)) for drawn in rings},
            maps.flow_note(symbols) if symbols else None,
            maps.rules_note(len(rules), len(states)),
        ),
        rivals=[*maps.rivals_chart(report)],
        waits=[] if any(move_waits) else waits,
        move_waits=move_waits,
    )


def _rule(report: MapReport, state: StateCounts) -> Rule:
    words, seen = state_words(report, state), sum(state.counts.values())
    shares = {y: count / seen for y, count in islice(state.counts.items(), _LISTED_SUCCESSORS)}
    rewards = {action: paid.mean for action, paid in (state.actions or {}).items()}
    named = state.id, state.state, words.label, words.condition
    outcomes = maps.outcomes(state, _LISTED_SUCCESSORS)
    return Rule(*named, seen, shares, rewards or None, outcomes, _mentions(state.meaning))


def _mentions(meaning: Meaning) -> list[str]:
    match meaning:
        case Context(items):
            return [item.text for item in items if item]
        case Merged(members):
            return [
                *{item.text: 0 for each in members[:_LISTED_SUCCESSORS] for item in each if item}
            ]
        case Learnt(way):
            return [symbol for symbol in way if symbol is not None]
        case Since(name) | Run(name) | Named(name):
            return [name]
    return []


def _arrows(report: MapReport, drawn: set[int]) -> list[Arrow]:
    arrows: dict[tuple[str, str | None], Arrow] = {}
    for move in report.transitions:
        if move.source_id in drawn:
            ends = (move.source, move.target if move.target_id in drawn else None)
            arrow = arrows.setdefault(ends, Arrow(*ends))
            arrow.probability = min(1.0, arrow.probability + move.probability)
            if len(arrow.symbols) < _ARROW_SYMBOLS:
                arrow.symbols.append(move.symbol)
    return list(arrows.values())
