"""A stream's figures as the JSON API gives them. `docs/page.md` describes each field."""

import heapq

from msgspec import Struct

from streamphi.core.options import Target
from streamphi.core.values import (
    Alert,
    CalibrationBin,
    Prediction,
    Switch,
    TargetScore,
    Totals,
)
from streamphi.reports.scores import scores
from streamphi.stream.history import CurvePoint, Seen
from streamphi.stream.stream import Stream
from streamphi.stream.summary import Summary
from streamphi.stream.week import DAY_HOURS, WEEK_HOURS

_LISTED_ALERTS = 50
# A stream looks stale after ten of its mean gaps, which chance alone seldom gives, but not so soon
# that it flickers. Where its gaps are unknown, ten minutes will do.
_STALE_GAPS, _LEAST_STALE_SECONDS, _UNKNOWN_GAP_SECONDS = 10, 10.0, 60.0


class Row(Struct):
    """One row of the list of streams."""

    stream: str
    events: int
    rate: float | None
    last_event_time: float | None
    log_loss_bits: float | None
    skill: float | None
    map: str
    states: int
    warming_up: bool
    alerts: int
    stale: bool


class Question(Struct):
    """A target as it was set."""

    name: str
    symbols: tuple[str, ...]
    within: int | str
    threshold: float | None
    late_after: str | None = None
    reading: str | None = None
    above: float | None = None
    below: float | None = None


class Detail(Struct):
    """All that the page shows of one stream, except its map."""

    summary: Row
    totals: Totals
    frozen: bool
    prediction: Prediction
    targets: list[Question]
    target_scores: list[TargetScore]
    alerts: list[Alert]
    recent: list[Seen]
    curve: list[CurvePoint]
    switches: list[Switch]
    calibration_error: float
    calibration: list[CalibrationBin]
    last_day: dict[str, int]
    last_week: dict[str, int]


def row(name: str, summary: Summary, now: float) -> Row:
    totals = summary.totals
    score = scores(totals)
    return Row(
        stream=name,
        events=totals.events,
        rate=summary.rate.per_second(now) if summary.rate else None,
        last_event_time=summary.last_event_time,
        log_loss_bits=score.log_loss_bits if score else None,
        skill=score.skill if score else None,
        map=totals.map,
        states=totals.map_states,
        warming_up=summary.prediction.warming_up,
        alerts=summary.alerts,
        stale=_is_stale(summary, now),
    )


def _is_stale(summary: Summary, now: float) -> bool:
    last, rate = summary.last_event_time, summary.rate
    if last is None:
        return False
    gap = (last - rate.since) / rate.events if rate else _UNKNOWN_GAP_SECONDS
    due = summary.expected()[-1] or last  # A wait that the model itself expects is no sign.
    return now > max(due, last + _LEAST_STALE_SECONDS, last + _STALE_GAPS * gap)


def detail(stream: Stream, now: float) -> Detail:
    """A stream's figures at the time `now`. The prediction is for the key of the latest event."""
    learner, history, summary = stream.learner, stream.own.history, stream.summary()
    error, bins = learner.calibration()
    return Detail(
        summary=row(stream.name, summary, now),
        totals=summary.totals,
        frozen=learner.frozen,
        prediction=learner.predict(learner.latest_key),
        targets=[_question(target) for target in learner.settings.targets],
        target_scores=learner.target_scores(),
        alerts=heapq.nlargest(_LISTED_ALERTS, learner.raised(), lambda alert: alert.seq),
        recent=list(history.recent),
        curve=history.curve(learner.seq),
        switches=history.switches,
        calibration_error=error,
        calibration=bins,
        last_day=stream.own.week.sums(DAY_HOURS, now),
        last_week=stream.own.week.sums(WEEK_HOURS, now),
    )


def _question(target: Target) -> Question:
    return Question(*(getattr(target, field) for field in Question.__struct_fields__))
