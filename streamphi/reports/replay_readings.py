"""A replay's readings in words: how well each was forecast, beside persistence."""

from collections.abc import Iterator
from statistics import fmean

from streamphi.reports.forecasts import for_key
from streamphi.reports.layout import Content, Part, name, note, table
from streamphi.reports.plots import trace_plot, under_their_legend
from streamphi.reports.reading_scores import (
    NEXT,
    ForecastScore,
    ReadingScore,
    ReadingTally,
    Trace,
)
from streamphi.reports.replay_alerts import local
from streamphi.reports.result import DAY
from streamphi.reports.wording import UNKNOWN, amount, counted, percent

_ENOUGH_FORECASTS = 30
_CLEAR_GAIN = 0.02  # The share of persistence's error that counts as a difference.
_PLOTS = 12  # Three printed pages.


def readings_verdict(readings: list[ReadingScore]) -> str:
    """Whether the next values were forecast better than by persistence, in a sentence."""
    scores = [each.forecasts[NEXT] for each in readings]
    if max(score.scored for score in scores) < _ENOUGH_FORECASTS:
        return "There are too few forecasts of readings to judge them."
    ratios = [score.error_ratio for score in scores if score.error_ratio is not None]
    if not ratios:
        return "No reading ever changed, so there is nothing to forecast."
    gain = 1 - fmean(ratios)
    whose = "The next value was" if len(readings) == 1 else "On average, a reading's next value was"
    if abs(gain) < _CLEAR_GAIN:
        return f"{whose} forecast about as well as by repeating the last one."
    less = f"{abs(gain):.0%} {'less' if gain > 0 else 'more'}"
    return f"{whose} forecast with {less} error than by repeating the last one."


def readings_report(readings: list[ReadingScore]) -> Iterator[Part]:
    """A row for each reading and each reach of its forecasts."""
    header = ["Reading", "Ahead", "Error", "Persistence", "Ratio", "In range", "Alerts"]
    rows = [
        [name(each.name), reach, *_figures(score), f"{each.alerts:,}" * (reach == NEXT)]
        for each in readings
        for reach, score in each.forecasts.items()
    ]
    yield table(header, rows, numbers=range(2, len(header)))
    scores = [score for each in readings for score in each.forecasts.values()]
    unknown = sum(score.unknown for score in scores)
    yield note(
        "The error is the mean distance of the published p50 from the value that came. "
        "Persistence repeats the last value. The range from p10 to p90 should hold 80%.",
        unknown > 0 and f" Not scored: {counted(unknown, 'forecast')} that had no evidence.",
    )


def reading_plots(tally: ReadingTally, timezone: str | None) -> list[Part]:
    """Plots of some keys' readings: first those that were abnormal for the longest."""

    def abnormal(whose: tuple[str | None, str]) -> float:
        return fmean(stretch.abnormal for stretch in tally.traces[whose].stretches)

    drawable = [whose for whose, trace in tally.traces.items() if len(trace.stretches) > 1]
    shown = sorted(drawable, key=abnormal, reverse=True)[:_PLOTS]
    return under_their_legend(
        _plot([name(reading), for_key(key)], tally.traces[key, reading], timezone)
        for key, reading in shown
    )


def _plot(title: Content, trace: Trace, timezone: str | None) -> Part:
    def label(at: float, span: float) -> str:
        form = "%Y-%m-%d" if span > 4 * DAY else "%m-%d %H:%M"
        return local(at, timezone, form) if trace.timed else f"event {at:,.0f}"

    return trace_plot(title, trace.stretches, label)


def _figures(score: ForecastScore) -> list[Content]:
    if score.error is None or score.persistence_error is None:
        return [UNKNOWN, "", "", ""]
    ratio = "" if score.error_ratio is None else f"{score.error_ratio:.2f}"
    return [amount(score.error), amount(score.persistence_error), ratio, percent(score.inside)]
