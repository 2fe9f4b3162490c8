"""Plots of scores and of readings, as points with their labels. The page scales and draws them."""

import math
from collections.abc import Callable, Iterable, Iterator
from statistics import fmean
from typing import Literal

from msgspec import Struct

from streamphi.core.values import CalibrationBin, Switch, TargetScore, ThresholdScore
from streamphi.reports.layout import Content, Part, group, heading, note, part, sentence, span
from streamphi.reports.reading_scores import Stretch
from streamphi.reports.wording import counted, off_by, percent
from streamphi.stream.history import CurvePoint

_SMOOTHED_EVENTS = 200  # Single events would show only noise.


class Mark(Struct, omit_defaults=True):
    """A line through `points`, a dot at one point, or a flag that stands on one."""

    shape: Literal["line", "dot", "flag"]
    tone: str
    points: list[tuple[float, float]]
    hint: str | None = None
    label: str | None = None
    radius: float = 4


class Plot(Struct):
    """Marks between two axes. The one `across` has a first and last value, and `up` starts at 0."""

    across: tuple[float, float]
    up: float
    shares: bool  # Whether both axes show shares.
    marks: list[Mark]


class TracePlot(Struct):
    """One reading's values. `ticks` label the first, middle and last place."""

    ticks: list[tuple[float, str]]
    stretches: list[Stretch]


def trace_plot(
    title: Content, stretches: list[Stretch], label: Callable[[float, float], str]
) -> Part:
    """A reading with its range and its alerts. `label` words a place, given the plot's span."""
    places = [stretch.at for stretch in stretches]
    first, last = min(places), max(places)
    ticks = [(at, label(at, last - first)) for at in (first, (first + last) / 2, last)]
    hint = "A reading's values and their forecast range"
    drawing = part("trace", hint=hint, data=TracePlot(ticks, stretches))
    return group(heading(title), drawing, tone="trace")


def under_their_legend(traces: Iterable[Part]) -> list[Part]:
    labels = {"values": "values", "forecast": "forecast, p10 to p90", "abnormal": "abnormal"}
    return [legend(labels), *drawn] if (drawn := list(traces)) else []


def legend(labels: dict[str, str]) -> Part:
    """A swatch and a label for each tone."""
    entries = (span(span(tone=f"swatch {tone}"), label) for tone, label in labels.items())
    return sentence(entries, tone="legend")


def loss_plot(curve: list[CurvePoint], switches: list[Switch]) -> Iterator[Part]:
    """Log loss by event number, with the switches of the map."""
    if len(curve) < 4:
        yield note("The curve starts after a few more events.")
        return
    step = curve[1].seq - curve[0].seq
    reach = min(16, max(3, math.ceil(_SMOOTHED_EVENTS / step)))

    def line(tone: str, field: str) -> Mark:
        bits = [getattr(point, field) for point in curve]
        means = (fmean(bits[max(0, n + 1 - reach) : n + 1]) for n in range(len(bits)))
        return Mark("line", tone, [(at.seq, mean) for at, mean in zip(curve, means, strict=True)])

    lines = [
        line("baseline", "baseline_bits"),
        line("active", "active_bits"),
        line("loss", "log_loss_bits"),
    ]
    across = curve[0].seq - step, max([curve[-1].seq, *(each.seq for each in switches)])
    top = 1.1 * max(0.1, *(bits for each in lines for _, bits in each.points))
    shown = (each for each in switches if each.seq >= across[0])
    flags = [Mark("flag", "switch", [(each.seq, 0)], switched(each)) for each in shown]
    plot = Plot(across, top, shares=False, marks=flags + lines)
    yield part("plot", hint="Log loss by event number", data=plot)
    labels = {"loss": "prediction", "active": "active map alone"}
    yield legend(labels | {"baseline": "baseline", "switch": "switch"})
    for last in switches[-1:]:
        size = counted(last.states, "state")
        yield note(f"Last switch at event {last.seq:,}, to a map of {size}.")


def switched(switch: Switch) -> str:
    return f"event {switch.seq:,}: switched to {switch.name}, {counted(switch.states, 'state')}"


def calibration_plot(bins: list[CalibrationBin], error: float) -> Iterator[Part]:
    """How often the first guess came true, by the probability that it had."""
    if not bins:
        yield note("No prediction has been judged yet.")
        return
    marks, most = [Mark("line", "ideal", [(0, 0), (1, 1)])], max(each.count for each in bins)
    for each in bins:
        came = f"came {percent(each.observed)} of {counted(each.count, 'time')}"
        hint = f"Said {percent(each.predicted)}, {came}"
        radius = 2.5 + 7 * math.sqrt(each.count / most)
        marks.append(Mark("dot", "", [(each.predicted, each.observed)], hint, radius=radius))
    title = "How often the likeliest symbol came, by its probability"
    yield part("plot", hint=title, data=Plot((0, 1), 1, shares=True, marks=marks))
    yield note(f"Across: what was said. Up: how often it came. It is {off_by(error)}.")


def sweep_plot(score: TargetScore, whole: str) -> Iterator[Part]:
    """Each threshold's catch against its cost, which is a share of the `whole` time or events."""

    def dot(row: ThresholdScore | TargetScore, tone: str) -> Mark:
        point = row.time_under_warning or 0.0, row.episodes_warned / score.episodes
        caught = f"{row.episodes_warned:,} of {counted(score.episodes, 'episode')}"
        mark = Mark("dot", tone, [point], f"At {percent(row.threshold)}: {caught}")
        if row is score:
            mark.radius = 7
        else:
            mark.label = percent(row.threshold)
        return mark

    dots = [*(dot(row, "swept") for row in score.sweep if row.warnings), dot(score, "own")]
    points = [each.points[0] for each in dots]
    high = min(1, 1.1 * max(0.05, *(cost for cost, _ in points)))
    lines = [Mark("line", "ideal", [(0, 0), (high, high)]), Mark("line", "loss", points[:-1])]
    title = "Episodes warned of against the time under warning, for each threshold"
    yield part("plot", hint=title, data=Plot((0, high), 1, shares=True, marks=lines + dots))
    labels = {"loss": "fixed thresholds, as labelled", "switch": "this target's setting"}
    yield legend(labels | {"baseline": "warning at random"})
    yield note(f"Up: the share of episodes warned of. Across: the share of {whole} under warning.")
