"""A replay's report, for a terminal or as JSON. The HTML report takes its words from here."""

from collections.abc import Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

import msgspec
import typer
from rich.console import Console, RenderableType
from rich.text import Text

from streamphi.cli.figures import Rows, filled, points, table
from streamphi.cli.map_summary import map_parts
from streamphi.cli.playback import Result
from streamphi.cli.session_summary import session_parts
from streamphi.cli.target_summary import target_parts
from streamphi.files.source import ROUTINE
from streamphi.reports.wording import counted, percent, printable

_ENOUGH_EVENTS = 100  # A stream's default warm-up.
_CLEAR_GAIN = 0.02  # The share of a baseline's log loss that counts as beating it.
_SMALLEST_BIN = 20  # Events. With fewer, the share that came true is mostly chance.


def print_json(result: Result) -> None:
    typer.echo(msgspec.json.encode(result))
    for warning in result.warnings:
        typer.echo(f"streamphi: warning: {printable(warning)}", err=True)


def print_report(result: Result, to_stderr: bool) -> None:
    console = Console(stderr=to_stderr, highlight=False)
    for part in _parts(result, console):
        console.print(part)


def verdict(result: Result) -> str:
    """Whether the model is any good, in a sentence."""
    what = _predicted(result)
    if result.symbols < 2:
        return f"There is only one {what}, so there is nothing to predict."
    if result.unscored:
        return result.unscored
    skipped = sum(count for reason, count in result.skipped.items() if reason not in ROUTINE)
    if skipped > result.events:
        share = percent(skipped / (skipped + result.events))
        return f"Most rows were skipped ({share}), so the scores say little about this file."
    if result.events < _ENOUGH_EVENTS:
        return "There are too few events to judge the model."
    if result.skill is None or result.skill < _CLEAR_GAIN:
        if result.numeric:
            return "As symbols, these numbers show no pattern. For readings, give --bins auto."
        return f"No pattern found: the {what}s' frequencies alone predict about as well."
    said = (
        f"Skill {percent(result.skill)}: that much less surprise than by the {what}s' frequencies."
    )
    if what == "reward":
        return said
    gain = 1 - result.log_loss_bits / result.baselines.last_symbol_bits
    if gain < _CLEAR_GAIN:
        return f"{said}\nThe last symbol alone tells about as much."
    return f"{said}\nThat is {percent(gain)} less than by the last symbol alone."


def _predicted(result: Result) -> str:
    """In control mode the model predicts rewards, and every score is about those."""
    return "symbol" if result.mean_reward is None else "reward"


def size(result: Result) -> str:
    return f"{counted(result.events, 'event')}, {counted(result.symbols, _predicted(result))}"


def local(result: Result, time: float) -> datetime:
    return datetime.fromtimestamp(time, ZoneInfo(result.timezone or "UTC"))


def span(result: Result) -> list[str]:
    if result.first_time is None or result.last_time is None:
        return []
    first, last = local(result, result.first_time), local(result, result.last_time)
    return [
        f"From {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M}",
        f"Time zone: {first.tzinfo}, for hours, weekdays and times without a zone",
    ]


def notes(result: Result) -> list[str]:
    return [f"Note: {printable(note)}" for note in result.notes]


def warnings(result: Result) -> list[str]:
    """All but the one that is the verdict."""
    return [f"Warning: {printable(each)}" for each in result.warnings if each != result.unscored]


def scores(result: Result) -> Rows:
    baselines, what = result.baselines, _predicted(result)
    by_last = ["frequencies after the last symbol", f"{baselines.last_symbol_bits:.3f}", ""]
    return [
        ["Predictor", "Log loss, bits an event", "Right first guess"],
        ["streamphi", f"{result.log_loss_bits:.3f}", f"{result.accuracy:.1%}"],
        ["its active map alone", f"{result.active_log_loss_bits:.3f}", ""],
        *([by_last] if what == "symbol" else []),
        ["frequencies", f"{baselines.frequencies_bits:.3f}", ""],
        [f"all {what}s alike", f"{baselines.uniform_bits:.3f}", ""],
        ["same as last", "", f"{baselines.same_as_last_accuracy:.1%}"],
    ]


def frozen_part(result: Result) -> str | None:
    if not (frozen := result.frozen):
        return None
    return (
        f"Frozen for the last {counted(frozen.events, 'event')}: {frozen.log_loss_bits:.3f} "
        f"bits an event, and {frozen.accuracy:.1%} right."
    )


def raised(result: Result) -> str | None:
    counts = ", ".join(f"{count:,} {kind}" for kind, count in sorted(result.alerts.items()))
    return f"Alerts that would have been raised: {counts}" if counts else None


def _parts(result: Result, console: Console) -> Iterator[RenderableType]:
    yield Text.assemble((printable(result.stream), "bold"), f": {size(result)}")
    yield from map(Text, span(result))
    yield from (Text(note, "dim") for note in notes(result))
    yield from (Text(warning, "yellow") for warning in warnings(result))
    yield Text(f"\n{verdict(result)}\n", "bold")
    if result.unscored:
        return
    compared = filled(scores(result))
    compared.rows[0].style = "bold"
    yield compared
    if frozen := frozen_part(result):
        yield Text(frozen)
    yield from _calibration(result)
    for target in result.targets:
        yield from target_parts(target)
    if result.sessions:
        yield from session_parts(result.sessions)
    if alerts := raised(result):
        yield Text(f"\n{alerts}")
    yield from map_parts(result, console)


def _calibration(result: Result) -> Iterator[RenderableType]:
    if not (bins := [b for b in result.calibration if b.count >= _SMALLEST_BIN]):
        return
    off = points(result.calibration_error)
    yield Text(f"\nCalibration: the first guess's probability is {off}.")
    rows = table("it said", *(percent(b.predicted) for b in bins))
    rows.add_row("came true", *(percent(b.observed) for b in bins))
    rows.add_row(
        "events", *(f"{b.count}" if b.count < 1e4 else f"{b.count / 1e3:.0f}k" for b in bins)
    )
    yield rows
