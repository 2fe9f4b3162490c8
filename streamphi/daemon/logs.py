"""A log that no publisher can flood."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

from streamphi.daemon.status import SKIPS, SkipSource, Status
from streamphi.wire.skips import REASONS, ROUTINE, Skips

log = logging.getLogger("streamphi")

_WINDOW_SECONDS = 60
_KEPT_CHARACTERS = 300  # Of a topic: enough to find its publisher.
_KEPT_SOURCES = 100  # Of each reason, so that a few busy publishers don't push out the others.


class RateLimit(logging.Filter):
    """Passes `lines` a minute of each format string, and of each `extra={"kind": ...}` in it."""

    def __init__(self, lines: int, status: Status) -> None:
        super().__init__()
        self._lines, self._status = lines, status
        self._windows: dict[object, tuple[float, int]] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        kind = record.msg, getattr(record, "kind", None)
        since, count = self._windows.get(kind, (record.created, 0))
        if not 0 <= record.created - since < _WINDOW_SECONDS:
            if count > self._lines:
                record.msg = f"{record.msg} ({count - self._lines} more like this were left out)"
            since, count = record.created, 0
        self._windows[kind] = since, count + 1
        self._status.suppressed_log_lines += count >= self._lines
        return count < self._lines


@contextmanager
def limited(lines: int, status: Status) -> Iterator[None]:
    limit = RateLimit(lines, status)
    log.addFilter(limit)
    try:
        yield
    finally:
        log.removeFilter(limit)


def log_skips(status: Status, reasons: list[str], where: str) -> None:
    """Count what gave no event on a topic or in a stream, and tell of what is not routine."""
    status.skips.update(reasons)
    causes = reasons.causes if isinstance(reasons, Skips) else {}
    for reason in {*reasons}:
        source = _source(status, reason, where[:_KEPT_CHARACTERS])
        source.count += reasons.count(reason)
        source.cause = causes.get(reason)
        if reason not in ROUTINE:
            why = SKIPS.get(reason) or REASONS[reason]
            log.warning("Skipped on %.100r, %s: %s", where, reason, why, extra={"kind": reason})


def _source(status: Status, reason: str, where: str) -> SkipSource:
    """The record of this source, which becomes the reason's latest."""
    now, sources = time.time(), status.skip_sources.setdefault(reason, {})
    status.skips_since.setdefault(reason, now)
    source = sources[where] = sources.pop(where) if where in sources else SkipSource(where, now)
    source.time = now
    if len(sources) > _KEPT_SOURCES:
        del sources[next(iter(sources))]
    return source


def log_faults(status: Status, faults: list[Exception], stream: str) -> None:
    status.faults += len(faults)
    for fault in faults:
        log.error("Stream %.100r: a fault in streamphi", stream, exc_info=fault)


def log_unreadable(problem: str) -> None:
    log.error("%s. Its events are kept, and learnt once it can be loaded", problem)


def log_store_problem(status: Status, what: str, error: Exception | None) -> None:
    """Note that the journal's or the snapshots' last write failed, or worked."""
    if error:
        status.store_failures += 1
        if what not in status.store_problems:
            log.error("Cannot write %s, and will keep trying: %s", what, error)
        status.store_problems[what] = f"cannot write {what}: {error}"
    elif status.store_problems.pop(what, None):
        log.info("Writing %s again", what)
