"""The metrics that have a `stream` label. The oldest streams get their own; the rest share one.

They come from summaries, so a scrape wakes no stream.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple, get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from streamphi.core.options import Target
from streamphi.core.values import AlertKind
from streamphi.reports.readings_card import horizons
from streamphi.settings import Settings
from streamphi.stream.summary import Figures, Summary

OTHER = "#other"
"""The label that the rest share. No stream has this name, since a topic can't hold a #."""

# Each metric's field of `Totals`, and its help.
_COUNTERS = {
    "events": ("events", "Events learnt."),
    "surprise": ("surprise_bits", "Surprise of the predictions, in bits."),
    "active_surprise": ("active_bits", "Surprise of the active map alone, in bits."),
    "baseline_surprise": ("baseline_bits", "Surprise of symbol frequencies alone, in bits."),
    "judged_events": ("judged", "Events that had a prediction."),
    "hits": ("hits", "Events that were the likeliest symbol."),
    "new_symbols": ("symbols", "Different symbols seen."),
    "unusual_events": ("unusual", "Events found unusual."),
    "map_switches": ("switches", "Changes of the active map."),
    "source_changes": ("changes", "Times that the source was found to have changed."),
    "symbols_overflowed": ("overflowed", "Events with a new symbol, past max_symbols."),
    "side_values_overflowed": ("side_overflowed", "Side values past a limit."),
    "readings_skipped": ("readings_skipped", "Readings with a name past max_readings."),
    "context_prunes": ("prunes", "Times that contexts were pruned."),
    "keys_evicted": ("keys_evicted", "Keys dropped at max_keys."),
    "keys_expired": ("keys_expired", "Keys dropped for having been idle."),
    "sessions_judged": ("sessions_judged", "Sessions that got a verdict."),
    "sessions_flagged": ("sessions_flagged", "Sessions found abnormal."),
    "session_kinds_admitted": ("kinds_admitted", "Kinds of session that became the new normal."),
}
_GAUGES = {
    "map_states": ("map_states", "States of the active map."),
    "map_cost": ("map_cost_bits", "Cost of the active map at the last selection, in bits."),
    "contexts": ("contexts", "Contexts held."),
    "keys": ("keys", "Keys held."),
    "model_bytes": ("memory_bytes", "Memory that the model holds while it is awake."),
    "warming_up": ("warming_up", "1 while warming up."),
}
_TIMES = {
    "last_event_timestamp_seconds": ("last_event_time", "When the last event came."),
    "last_switch_timestamp_seconds": ("last_switch_time", "When the active map last changed."),
}
_ALERTS = {kind: f"alerts/{kind}" for kind in get_args(AlertKind)}
_OF_READINGS = {"value": "A reading's latest value.", "abnormal": "1 while a reading is abnormal."}
_MATCHES = "matches/"
_PIECE = 200  # Series between two chances to rest.

_PERCENTILES = ("10", "50", "90")

_Series = tuple[Sequence[str], float | None]


def _threshold(summary: Summary, target: Target) -> float | None:
    warned = summary.warned.get(target.name)
    return warned.threshold if warned and target.budget else target.threshold


_OF_TARGETS: dict[str, tuple[str, Callable[[Summary, Target], float | None]]] = {
    "target_threshold": ("The probability at which a target now raises an alert.", _threshold),
    "target_expected_timestamp_seconds": (
        "By when a target is as likely as not to have happened.",
        lambda s, t: s.expected(t.name)[1],
    ),
    "target_episodes_total": (
        "Times that a target happened.",
        lambda s, t: s.warned[t.name].episodes if t.name in s.warned else None,
    ),
    "target_episodes_warned_total": (
        "Times that a target happened while its warning stood.",
        lambda s, t: s.warned[t.name].episodes_warned if t.name in s.warned else None,
    ),
}


class Rest(NamedTuple):
    """The streams without a label: the latest few of them, and the sums over all streams."""

    sums: Figures
    latest: list[Summary]


class StreamMetrics:
    """The shared label's counters grow by what its streams gained since the last scrape.

    A plain sum would fall when a stream is reset or removed, which Prometheus reads as a restart.
    """

    def __init__(self) -> None:
        self._before: Figures = {}
        self._others: Figures = {}

    def families(
        self, labelled: dict[str, Summary], rest: Rest | None, settings: Settings
    ) -> Iterator[Metric | None]:
        """Pieces of families, and None wherever the caller may rest."""
        rows: dict[str, Figures] = {}
        sums: Counter[str] = Counter(rest.sums if rest else {})
        for name, summary in labelled.items():
            rows[name] = summary.figures()
            if rest:
                sums.subtract(rows[name])
            rows[name] |= {field: getattr(summary, field) or 0 for field, _ in _TIMES.values()}
            yield None
        if rest:
            rows[OTHER] = {**sums, **self._steady(dict(sums), rest.latest)}
        yield from _row_families(rows)
        yield from _next_event_family(labelled)
        yield from _target_families(labelled, settings)
        yield from _reading_families(labelled)

    def _steady(self, now: Figures, latest: list[Summary]) -> Figures:
        """The shared label's counters and times, which never fall."""
        others = self._others
        patterns = [field for field in now if field.startswith(_MATCHES)]
        for field in (*(field for field, _ in _COUNTERS.values()), *_ALERTS.values(), *patterns):
            gained = now.get(field, 0) - self._before.get(field, 0)
            others[field] = others.get(field, 0) + max(0, gained)
        for field, _ in _TIMES.values():
            others[field] = max([others.get(field, 0), *(getattr(s, field) or 0 for s in latest)])
        self._before = now
        return others


def _next_event_family(labelled: dict[str, Summary]) -> Iterable[Metric]:
    return _pieces(
        "next_event_timestamp_seconds",
        "By when the next event is expected, with this percent chance.",
        (
            ([name, percentile], time)
            for name, s in labelled.items()
            for percentile, time in zip(_PERCENTILES, s.expected(), strict=True)
        ),
        "percentile",
    )


def _target_families(labelled: dict[str, Summary], settings: Settings) -> Iterator[Metric]:
    yield from _pieces(
        "target_probability",
        "A target's highest probability among the open keys.",
        (([name, target], p) for name, s in labelled.items() for target, p in s.targets.items()),
        "target",
    )
    targets = [
        (name, summary, target)
        for name, summary in labelled.items()
        for target in settings.for_stream(name).targets
    ]
    for metric, (meaning, read) in _OF_TARGETS.items():
        series = (([name, target.name], read(s, target)) for name, s, target in targets)
        yield from _pieces(metric, meaning, series, "target")


def _reading_families(labelled: dict[str, Summary]) -> Iterator[Metric]:
    """Only of streams without keys. With keys, a series would jump from one key to another."""
    readings = [
        ([stream, name], reading)
        for stream, summary in labelled.items()
        if summary.prediction.key is None
        for name, reading in (summary.prediction.readings or {}).items()
    ]
    for field, meaning in _OF_READINGS.items():
        values = ((labels, reading.get(field)) for labels, reading in readings)
        series = ((labels, value) for labels, value in values if not isinstance(value, list))
        yield from _pieces(f"reading_{field}", meaning, series, "reading")
    forecasts = (
        ([*labels, horizon, percentile], value)
        for labels, reading in readings
        for horizon in horizons(reading)
        if isinstance(quantiles := reading[horizon], list)
        for percentile, value in zip(_PERCENTILES, quantiles, strict=True)
    )
    meaning = "What a reading is expected to stay under, with this percent chance."
    yield from _pieces("reading_forecast", meaning, forecasts, "reading", "horizon", "percentile")


def _row_families(rows: dict[str, Figures]) -> Iterator[Metric]:
    counters = {f"{name}_total": about for name, about in _COUNTERS.items()}
    for name, (field, meaning) in (counters | _GAUGES).items():
        yield from _pieces(
            name, meaning, (([label], row.get(field, 0)) for label, row in rows.items())
        )
    for name, (field, meaning) in _TIMES.items():
        yield from _pieces(
            name, meaning, (([label], row[field] or None) for label, row in rows.items())
        )
    yield from _pieces(
        "alerts_total",
        "Alerts raised, and not muted.",
        (
            ([label, kind], row.get(field, 0))
            for label, row in rows.items()
            for kind, field in _ALERTS.items()
        ),
        "kind",
    )
    yield from _pieces(
        "alerts_standing",
        "Alerts raised and not yet cleared.",
        (
            ([label, *field.split("/", 2)[1:]], count)
            for label, row in rows.items()
            for field, count in row.items()
            if count and field.startswith("standing/")
        ),
        "kind",
        "target",
    )
    yield from _pieces(
        "pattern_matches_total",
        "Matches of a pattern.",
        (
            ([label, field.removeprefix(_MATCHES)], count)
            for label, row in rows.items()
            for field, count in row.items()
            if field.startswith(_MATCHES)
        ),
        "pattern",
    )


def _pieces(name: str, meaning: str, series: Iterator[_Series], *labels: str) -> Iterable[Metric]:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    while piece := list(islice(series, _PIECE)):
        family = kind(f"streamphi_{name}", meaning, labels=["stream", *labels])
        for values, value in piece:
            if value is not None:
                family.add_metric(values, value)
        yield family
