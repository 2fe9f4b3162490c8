"""The part of a replay's report that is about one target."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from streamphi.cli.figures import Rows, duration, filled, points
from streamphi.core.values import TargetScore
from streamphi.reports.wording import counted, percent, printable

_PRECURSORS = 5  # The JSON has more.
_LONGEST_NAME = 32  # So that a precursor's row fits in 80 columns.


def target_parts(score: TargetScore) -> Iterator[RenderableType]:
    yield Text.assemble("\nTarget ", (printable(score.name), "bold"), f": {outcome(score)}")
    for part in _details(score):
        yield Padding(part, (0, 0, 0, 2), expand=False)


def outcome(score: TargetScore) -> str:
    if not score.episodes:
        return "it never happened, so there is nothing to foresee."
    said = f"{score.episodes_warned:,} of {counted(score.episodes, 'episode')} warned of"
    if score.time_under_warning is None:
        return f"{said}."
    return f"{said}, with a warning standing for {score.time_under_warning:.1%} of {whole(score)}."


def whole(score: TargetScore) -> str:
    return "the time" if score.lead_unit == "seconds" else "the events"


def verdict(score: TargetScore) -> str | None:
    if not score.episodes:
        return None
    if score.foreseeable is None:
        return "There are too few episodes to tell whether it can be foreseen."
    if not score.foreseeable:
        said = "It can't be foreseen from these events: no threshold beats warning at random"
        return f"{said} for the same share of {whole(score)}."
    if score.beats_chance:
        return f"Warning at random for as long would catch {score.episodes_by_chance:,.1f}."
    advice = "Raise its budget." if score.budget else "Set a budget, or take one from the table."
    return f"That could be chance, but other thresholds do better. {advice}"


def doubtful(score: TargetScore) -> bool:
    return not (score.foreseeable and score.beats_chance)


def record(score: TargetScore) -> Iterator[str]:
    """How its warnings did."""
    limit = f"At a threshold of {percent(score.threshold)}"
    if score.budget:
        limit = f"With a budget of {percent(score.budget)}"
    said = f"{limit}: {counted(score.warnings, 'warning')}"
    if score.warnings:
        said += f", {score.false_alarms:,} false"
        if score.false_alarms_per_day is not None:
            said += f" ({score.false_alarms_per_day:.2f} false alarms a day)"
    yield f"{said}."
    if score.lead is not None:
        yield f"Mean lead time of a true warning: {_length(score.lead, score.lead_unit)}."


def forecasts(score: TargetScore) -> Iterator[str]:
    """How its probabilities did."""
    if not score.questions:
        yield "No forecast has run its course, so its probabilities have no score."
        return
    yield f"{counted(score.questions, 'forecast')}, {points(score.calibration_error)}."
    yield (
        f"Log loss {score.log_loss_bits:.3f} bits, against {score.base_log_loss_bits:.3f} "
        f"by its base rate of {percent(score.base_rate)}."
    )


def sweep(score: TargetScore) -> Rows:
    """The thresholds that would have warned at all. Empty if there are none."""
    header = ["Threshold", "Warned of", "By chance", "Under warning", "Lead", "False alarms"]
    rows = [
        [
            percent(row.threshold),
            f"{row.episodes_warned:,}",
            f"{row.episodes_by_chance:,.1f}",
            f"{row.time_under_warning or 0:.1%}",
            _length(row.lead, score.lead_unit),
            f"{row.false_alarms:,}",
        ]
        for row in score.sweep
        if row.warnings
    ]
    return [header, *rows] if rows and score.episodes else []


def precursors(score: TargetScore, longest_name: int | None = None) -> Rows:
    if not score.precursors:
        return []
    usual = percent(score.precursors[0].base_rate)
    return [["Comes before it", f"Followed (usually {usual})", "Mean wait"]] + [
        [
            printable(each.symbol, longest_name),
            f"{each.followed:,} of {each.count:,}, {percent(each.share)}",
            _length(each.lead, each.lead_unit),
        ]
        for each in score.precursors[:_PRECURSORS]
    ]


def _details(score: TargetScore) -> Iterator[RenderableType]:
    if said := verdict(score):
        yield Text(said, "yellow" * doubtful(score))
    yield from map(Text, record(score))
    yield from map(filled, filter(None, [sweep(score), precursors(score, _LONGEST_NAME)]))
    yield from map(Text, forecasts(score))


def _length(length: float | None, unit: str) -> str:
    if length is None:
        return ""
    return duration(length) if unit == "seconds" else f"{length:.1f} events"
