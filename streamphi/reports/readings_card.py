"""A prediction's readings in words: each one's value and forecasts, as a table, a line or plots."""

from collections.abc import Iterator

from streamphi.core.values import Prediction, Reading
from streamphi.reports.forecasts import for_key
from streamphi.reports.layout import Content, Part, name, note, small, span, strong, table
from streamphi.reports.plots import trace_plot, under_their_legend
from streamphi.reports.reading_scores import Stretch
from streamphi.reports.wording import UNKNOWN, ago, amount

_ON_A_LINE = 4  # Readings. The abnormal ones come first.
_PLOTS = 12  # A screen or two.


def horizons(reading: Reading) -> list[str]:
    """The names of a reading's forecasts: `next`, and each of `reading_horizons`."""
    return [field for field in reading if field not in ("value", "abnormal")]


def readings_card(prediction: Prediction) -> Iterator[Part]:
    if not (readings := prediction.readings):
        return
    ahead = [*dict.fromkeys(each for reading in readings.values() for each in horizons(reading))]
    header = ["Reading", "Now", *("Next" if each == "next" else f"In {each}" for each in ahead)]
    rows = (
        [
            [name(title), bool(reading.get("abnormal")) and span("abnormal", tone="badge hot")],
            strong(_value(reading)),
            *(_forecast(reading.get(each)) for each in ahead),
        ]
        for title, reading in readings.items()
    )
    yield table(header, rows)
    whose = prediction.key is not None and span("These are", for_key(prediction.key), ". ")
    yield note(whose, "A range in brackets holds 8 values in 10.")


def traces_card(traces: dict[str, list[Stretch]], key: str | None, now: float) -> list[Part]:
    """Plots of a key's recent readings: first those that were abnormal."""
    drawable = [title for title, stretches in traces.items() if len(stretches) > 1]
    drawable.sort(key=lambda title: not any(each.abnormal for each in traces[title]))
    return under_their_legend(
        trace_plot([name(title), for_key(key)], traces[title], lambda at, _: ago(at, now))
        for title in drawable[:_PLOTS]
    )


def readings_line(prediction: Prediction) -> Iterator[Content]:
    """What `watch` adds to a prediction's line."""
    readings = sorted((prediction.readings or {}).items(), key=lambda r: not r[1].get("abnormal"))
    for title, reading in readings[:_ON_A_LINE]:
        yield "; ", name(title, tone="key"), " ", strong(_value(reading))
        yield bool(reading.get("abnormal")) and span(" abnormal", tone="raised")
        for each in horizons(reading):
            yield ", next " if each == "next" else f", in {each} ", _forecast(reading[each])
    if len(readings) > _ON_A_LINE:
        yield small(f"; {len(readings) - _ON_A_LINE} more")


def _value(reading: Reading) -> str:
    return amount(value) if isinstance(value := reading.get("value"), float | int) else UNKNOWN


def _forecast(quantiles: object) -> Content:
    if not isinstance(quantiles, list):
        return small(UNKNOWN)
    low, median, high = map(amount, quantiles)
    return [median, low != high and small(f" ({low} to {high})", tone="range")]
