"""The replay of a recording for all of a config's streams: how many alerts each would raise."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from streamphi.reports.layout import Content, Part, group, name, note, section, sentence, table
from streamphi.reports.replay import doubts, span_notes
from streamphi.reports.replay_alerts import TITLES, alert_sections
from streamphi.reports.result import DAY, Result, per_week, weekly
from streamphi.reports.sessions import left_out
from streamphi.reports.tallies import AlertTally
from streamphi.reports.wording import counted, percent

_LISTED = 50  # Streams in the table. The JSON has them all.
_SETTLED_DAYS = 14  # Hours and weekdays take this long to show.


class RecordingResult(Struct, kw_only=True):
    """The report of a whole recording. `docs/replay.md` explains each field."""

    events: int
    alerts: dict[str, int]
    alerts_per_week: float | None
    timezone: str | None
    first_time: float | None
    last_time: float | None
    skipped: dict[str, int]
    notes: list[str]
    warnings: list[str]
    streams: list[Result]


def recording_result(
    streams: list[Result],
    span: tuple[float, float] | None,
    skipped: dict[str, int],
    notes: list[str],
    warnings: list[str],
) -> RecordingResult:
    """Sums up the streams, the noisiest first. `span` is that of the messages."""
    alerts = sum((Counter(each.alerts) for each in streams), Counter[str]())
    for each in streams:
        each.alerts_per_week = per_week(each.alerts, span)
    first_time, last_time = span or (None, None)
    return RecordingResult(
        events=sum(each.events for each in streams),
        alerts=dict(alerts),
        alerts_per_week=per_week(alerts, span),
        timezone=streams[0].timezone,
        first_time=first_time,
        last_time=last_time,
        skipped=skipped,
        notes=notes,
        warnings=warnings,
        streams=sorted(streams, key=lambda each: (-sum(each.alerts.values()), each.stream)),
    )


def printed_recording(result: RecordingResult) -> Iterator[Content]:
    yield _facts(result), _verdict(result)
    yield _streams(result)


def paged_recording(result: RecordingResult, alerts: AlertTally) -> Part:
    opening = section("opening", "All streams", _verdict(result), _facts(result))
    listed = alert_sections(alerts, result.timezone, TITLES, streams=True)
    return group(opening, _streams(result), listed)


def _facts(result: RecordingResult) -> Iterator[Content]:
    yield note(f"{counted(result.events, 'event')} in {counted(len(result.streams), 'stream')}")
    yield span_notes(result.first_time, result.last_time, result.timezone)
    yield doubts(result.notes, result.warnings)


def _verdict(result: RecordingResult) -> Iterator[Content]:
    raised = counted(sum(result.alerts.values()), "alert")
    if result.alerts_per_week is None or result.first_time is None or result.last_time is None:
        yield sentence(f"This config would have raised {raised}.", tone="verdict")
        yield sentence("The messages span no time, so that is no rate: record them with -F %j.")
        return
    rate = weekly(result.alerts_per_week)
    yield sentence(f"This config would raise {rate} alerts a week.", tone="verdict")
    yield sentence(
        f"It raised {raised} in all", bool(result.alerts) and f": {_kinds(result.alerts)}", "."
    )
    if result.last_time - result.first_time < _SETTLED_DAYS * DAY:
        yield sentence("In under two weeks streams are still learning, so that is a rough guide.")


def _streams(result: RecordingResult) -> Part:
    rows: list[list[Content]] = [
        [
            name(each.stream),
            f"{each.events:,}",
            percent(max(each.skill, 0)) if each.skill is not None and each.scores_symbols else "",
            "" if each.alerts_per_week is None else weekly(each.alerts_per_week),
            _kinds(each.alerts),
        ]
        for each in result.streams[:_LISTED]
    ]
    header = ["Stream", "Events", "Skill", "Alerts a week", "Alerts"]
    return section(
        "streams",
        "Streams",
        table(header, rows, numbers=(1, 2, 3)),
        left_out(len(result.streams) - len(rows), "stream"),
        note("--stream NAME gives one stream's whole report."),
    )


def _kinds(alerts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in sorted(alerts.items()))
