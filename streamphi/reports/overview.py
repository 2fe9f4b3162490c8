"""The side of the daemon's page: the list of streams and the skipped messages."""

from collections.abc import Mapping
from typing import Any

from streamphi.reports.documents import Row
from streamphi.reports.layout import (
    Content,
    Part,
    code,
    heading,
    item,
    joined,
    link,
    name,
    note,
    part,
    sentence,
    small,
    span,
    strong,
    symbol,
)
from streamphi.reports.wording import ago, counted, pace, percent

_PLACES = {"topic": " on ", "stream": " in stream ", "field": ", field ", "limit": ", past "}


def overview(
    status: Mapping[str, Any], listed: Mapping[str, Any], chosen: str | None
) -> dict[str, object]:
    """The words for the answers of `/api/status` and `/api/streams`.

    A `notice` takes the place of a stream's cards while there is no stream to show.
    """
    now, rows = status["now"], listed["streams"]
    streams = [part("list", (_stream(row, row.stream == chosen, now) for row in rows))]
    if not rows:
        streams = [note("No stream matches.")]
    elif unlisted := listed["matched"] - len(rows):
        streams.append(note(f"and {unlisted:,} more: search to find them"))
    skips = [_skip(skip, now) for skip in status["skipped"]]
    return {
        "now": now,
        "ready": status["ready"],
        "status": "Live" if status["ready"] else f"Not ready: {status['problem']}",
        "first": rows[0].stream if rows else None,
        "streams": streams,
        "skipped": part("list", skips) if skips else note("None."),
        "notice": None if status["started"] and listed["total"] else _notice(status),
    }


def _stream(row: Row, chosen: bool, now: float) -> Part:
    activity = "idle" if row.rate is None else pace(row.rate)
    if row.last_event_time is not None and (row.stale or row.rate is None):
        activity = ago(row.last_event_time, now)
    skill = row.skill is not None and f"skill {percent(row.skill)}"
    content = (
        span(symbol(row.stream), tone="name"),
        span(row.alerts > 0 and span(counted(row.alerts, "alert"), tone="badge hot")),
        small(activity),
        small("warming up" if row.warming_up else skill),
    )
    linked = link(row.stream, None, content, current=chosen)
    return item(linked, tone="stale" * row.stale, id=row.stream)


def found_keys(found: list[tuple[str, str]], most: int) -> list[Part]:
    """Links to the keys that a search found, each given after its stream's name."""
    links = (
        item(
            link(stream, key, span(name(key), tone="name"), small(symbol(stream))), id=stream + key
        )
        for stream, key in found[:most]
    )
    rest = [note("and more: type more of the key")] * (len(found) > most)
    return [heading("Keys"), part("list", links), *rest] if found else []


def _skip(skip: Mapping[str, Any], now: float) -> Part:
    def source(each: Mapping[str, Any]) -> Part:
        places: list[Content] = [
            [words, name(each[field])] for field, words in _PLACES.items() if each.get(field)
        ]
        when = ago(each["time"], now)
        if (first := ago(each["since"], now)) != when:
            when = f"from {first} to {when}"
        return small(f"{each['count']:,}", places, f", {when}", tone="latest")

    since = skip["since"] is not None and small("Since ", part("clock", data=skip["since"]))
    told = [code(skip["reason"]), strong(f"{skip['count']:,}"), small(skip["explanation"]), since]
    others = skip["more_sources"] and small("and other publishers")
    return item(told, map(source, skip["sources"]), others, id=skip["reason"])


def _notice(status: Mapping[str, Any]) -> list[Part]:
    if not status["started"]:
        said = (
            "The daemon is opening its stored streams. A first start also compiles for some time."
        )
        return [part("title", "Starting"), sentence(said)]
    check = code("streamphi check")
    advice = [
        sentence("No message has become an event yet. ", check, " shows what becomes of each.")
    ]
    if example := status["example"]:
        advice = [sentence("Publish any word, and its stream appears here:")]
        advice.append(code(example, tone="command"))
    listening = note("Listening on ", joined(", ", map(code, status["subscriptions"])))
    return [part("title", "Waiting for a first event"), *advice, listening]
