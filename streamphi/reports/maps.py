"""The active map in words: its size, what follows each state, and its rivals' Costs."""

from collections.abc import Iterator

from msgspec import Struct

from streamphi.core.flow import Flow, FlowMove
from streamphi.core.map_report import Candidate, MapReport, StateCounts
from streamphi.reports.forecasts import share_form
from streamphi.reports.layout import (
    Content,
    Part,
    bar,
    group,
    name,
    note,
    small,
    span,
    strong,
    table,
)
from streamphi.reports.plots import legend
from streamphi.reports.wording import amount, counted, duration, heaviest, percent

_FEW_TIMES = 5  # Below this, a share would claim more than is known, so counts are given.
SHOWN_SYMBOLS, _SHOWN_ACTIONS = 3, 4  # As many as fit a line.
_SHOWN_SHARE = 0.03  # Any symbol but the likeliest needs this much.
_TOLD_TIME_SHARE = 0.01  # Smaller ones would only crowd the arrows.
_TABLED_RIVALS, _CHARTED_RIVALS = 4, 7  # Enough to show how close the choice was.


class Outcome(Struct, array_like=True, gc=False):
    """A symbol that followed a state, or an action that was taken there, and the words after it."""

    symbol: str
    words: str
    shown: bool  # If not, only a search brings it up.


def outcomes(state: StateCounts, most: int) -> list[Outcome]:
    """What followed a state, or in control mode what each action paid there. The best is first."""
    if state.actions:
        paid = heaviest({action: each.mean for action, each in state.actions.items()})
        return [
            Outcome(action, f" pays {amount(mean)}", rank < _SHOWN_ACTIONS)
            for rank, (action, mean) in enumerate(paid)
        ]
    seen, ranked = sum(state.counts.values()), heaviest(state.counts)[:most]
    form, found = share_form(ranked[:SHOWN_SYMBOLS]), []
    for rank, (text, count) in enumerate(ranked):
        words = form.format(percent(count / seen))
        if seen < _FEW_TIMES:
            words = f" ({round(count)} times)" if round(count) > 1 else " (once)"
        shown = not rank or (rank < SHOWN_SYMBOLS and count >= _SHOWN_SHARE * seen)
        found.append(Outcome(text, words, shown))
    return found


def map_title(report: MapReport) -> Part:
    size = counted(report.states, "state")
    return span(strong(name(report.name)), f": {size}, ", name(report.description, tone="muted"))


def map_caption(report: MapReport, rules: int) -> Part:
    """The title, and what accounts for a number of rules that is not the number of states."""
    said = ". "
    if rules > report.states:
        said += f"With those for a history's first events, it has {counted(rules, 'rule')}. "
    elif 0 < rules < report.states:
        said += f"{rules:,} of them have a rule so far. "
    if not report.within_theorem:
        said += "Its memory is unbounded, so the consistency theorem does not cover it. "
    return span(map_title(report), said)


def less_used(states: int, share: float) -> str:
    """The states that are left out, with their share of the events."""
    return f"and {states:,} less used" + (f", with {percent(share)} of the events" if share else "")


def ring_note(report: MapReport, drawn: list[StateCounts], rules: int) -> str:
    """What a ring of the busiest states leaves out."""
    said = f"The {len(drawn)} busiest of {rules:,}"
    return f"{said}, which had {percent(min(1, report.share_of(drawn)))} of the events."


def rules_note(listed: int, rules: int) -> str | None:
    """What the list of rules leaves out, if anything."""
    cut = f"The list and its search cover the {listed:,} most used of {rules:,}."
    return cut if rules > listed else None


def flow_note(flow: Flow) -> str:
    """How to read the flow. The page chooses the arrows, and puts their share for `{drawn}`."""
    said = "What came right after what. "
    said += "The coloured path takes the commonest step each time, and ↻ counts repeats. "
    if any(map(move_wait, flow.moves)):
        said += "An arrow has its mean wait and that wait's share of all the time; "
        said += "the dashed ones take the most. "
    elif any(each.wait_seconds is not None for each in flow.symbols):
        said += "Waits are typical ones. "
    said += "Drawn: {drawn} of all moves"
    if flow.all_symbols > len(flow.symbols):
        said += f", between the commonest {len(flow.symbols)} of {flow.all_symbols:,} symbols"
    return f"{said}."


def move_wait(move: FlowMove) -> str | None:
    """The mean wait on an arrow of the flow, and its share of all the time."""
    if move.mean_seconds is None:
        return None
    if not move.mean_seconds:
        return "at once"
    wait, share = duration(move.mean_seconds), move.time_share or 0.0
    return f"{wait} · {percent(share)}" if share >= _TOLD_TIME_SHARE else wait


def next_after(seconds: float | None) -> str | None:
    """The typical wait after a symbol of the flow."""
    if seconds is None:
        return None
    return f"next in {duration(seconds)}" if seconds else "next at once"


def rivals_table(report: MapReport) -> Part:
    def row(rival: Candidate) -> list[Content]:
        bits = (rival.cost_bits, rival.data_bits, rival.penalty_bits)
        remarks = ", ".join(_remarks(report, rival))
        label = name(rival.name), bool(remarks) and f" ({remarks})"
        return [label, f"{rival.states:,}", *(f"{each:,.0f}" for each in bits)]

    header = ["Candidate", "States", "Cost, bits", "Data", "Penalty"]
    return table(header, map(row, _rivals(report, _TABLED_RIVALS)))


def rivals_chart(report: MapReport) -> Iterator[Part]:
    """Each rival's Cost as a bar of two pieces, with how much dearer it is than the cheapest."""
    if not (rivals := _rivals(report, _CHARTED_RIVALS)):
        yield note("Candidates are compared after a few more events.")
        return
    costs = [rival.cost_bits for rival in rivals]
    least, most = min(costs), max(1, *costs)

    def row(rival: Candidate) -> Part:
        remarks = ", ".join([*_remarks(report, rival), counted(rival.states, "state")])
        shares = {"data": rival.data_bits / most, "penalty": rival.penalty_bits / most}
        cost = f"{least:,.0f}" if rival.cost_bits == least else f"+{rival.cost_bits - least:,.0f}"
        tone = "first" * (rival.name == report.name)
        made = bar([name(rival.name), small(remarks)], shares, cost, tone)
        made.hint = f"{rival.data_bits:,.0f} data bits + {rival.penalty_bits:,.0f} penalty bits"
        return made

    yield group(map(row, rivals), tone="bars costs")
    yield legend({"data": "data: how badly it fits", "penalty": "penalty: how big it is"})


def _rivals(report: MapReport, most: int) -> list[Candidate]:
    """The cheapest candidates, and the active one wherever it ranks."""
    ranked = enumerate(report.candidates)
    return [rival for rank, rival in ranked if rank < most or rival.name == report.name]


def _remarks(report: MapReport, rival: Candidate) -> list[str]:
    unbounded = ["unbounded memory"] * (not rival.within_theorem)
    return ["active"] * (rival.name == report.name) + unbounded
