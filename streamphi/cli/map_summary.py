"""The part of a replay's printed report that is about the map, and what it expects next."""

from collections.abc import Iterator
from itertools import islice

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text
from rich.tree import Tree

from streamphi.cli.figures import table
from streamphi.cli.playback import Result
from streamphi.core.map_report import MapReport
from streamphi.reports.wording import counted, printable
from streamphi.views.drawing import likeliest, tree

_CANDIDATES = 4  # Enough to show how close the choice was.
_MAP_LINES = 24  # A terminal's usual height.
_LIKELY_NOVEL = 0.05  # A new symbol always has some chance, which is no news below this.
_STEPS_AHEAD, _ACTIONS = 10, 5  # The JSON has the rest.


def map_parts(result: Result, console: Console) -> Iterator[RenderableType]:
    yield ""
    yield _drawn(result.map, console)
    yield ""
    yield _candidates(result.map)
    yield Text(f"\nThe active map switched {counted(result.switches, 'time')}.")
    if result.changes:
        changed = counted(result.changes, "time")
        yield Text(f"The source seemed to change {changed}, so the map forgot earlier events.")
    yield from _forecast(result) if result.mean_reward is None else _advice(result)


def _drawn(report: MapReport, console: Console) -> Tree:
    """As many of the most used states as fit. One of a deep tree takes many lines."""
    for most in range(_MAP_LINES, 1, -1):
        if len(console.render_lines(drawing := tree(report, most))) <= _MAP_LINES:
            return drawing
    return tree(report, 1)


def _candidates(report: MapReport) -> Table:
    rows = table("Candidate", "States", "Cost, bits", "Data", "Penalty")
    for rank, rival in enumerate(report.candidates):
        active = rival.name == report.name
        if active or rank < _CANDIDATES:
            remarks = ["active"] * active + ["unbounded memory"] * (not rival.within_theorem)
            name = printable(rival.name) + (f" ({', '.join(remarks)})" if remarks else "")
            bits = (f"{b:,.0f}" for b in (rival.cost_bits, rival.data_bits, rival.penalty_bits))
            rows.add_row(Text(name), f"{rival.states:,}", *bits, style="bold" * active)
    return rows


def _forecast(result: Result) -> Iterator[Text]:
    long_run, prediction = result.map.long_run, result.prediction
    yield Text.assemble(
        "In the long run: " if prediction.key is None else "If a key never ended: ",
        likeliest(long_run.frequencies, 3, 1.0),
        "" if long_run.mean_value is None else f"; mean value {long_run.mean_value:.4g} an event",
    )
    novel = {"a new symbol": prediction.novel} if prediction.novel >= _LIKELY_NOVEL else {}
    coming = likeliest(prediction.probabilities | novel, 3, 1.0)
    yield Text.assemble(f"Next{_for_key(result)}: ", coming)
    for step, ahead in islice(enumerate(prediction.ahead or (), 1), 1, _STEPS_AHEAD):
        yield Text.assemble(f"  at step {step}: ", likeliest(ahead, 3, 1.0))


def _advice(result: Result) -> Iterator[Text]:
    prediction = result.prediction
    yield Text(f"Mean reward of the file's actions: {result.mean_reward:.4g} an event")
    best = sorted((prediction.action_values or {}).items(), key=lambda item: -item[1])[:_ACTIONS]
    values = ", ".join(f"{printable(action)} {value:.3g}" for action, value in best)
    action = printable(prediction.action or "")
    yield Text(f"Advised next{_for_key(result)}: {action} (action values: {values})")


def _for_key(result: Result) -> str:
    key = result.prediction.key
    if result.prediction.key_known is False:
        return " for a new key"
    return "" if key is None else f" for key {printable(key, 40)}"
