"""Migrates format 1's `lookout` section to format 2's sections of the clock, keys and observers.

The classes are frozen copies of format 1's layouts. What comes out is plain data, so that no live
class has to know of them.
"""

import math
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct, msgpack
from msgspec.structs import asdict

from streamphi.core.absence.silence_kernel import CELL, CELLS, EDGES, STEPS
from streamphi.core.migrations.curves1 import Record, curve_of
from streamphi.core.migrations.warnings1 import OldWatch, carried_over
from streamphi.core.rows.week import minute_of_week
from streamphi.core.values import Snapshot

Fields = dict[str, Any]  # Stored by name, and the same in format 2.
_CALM_SECONDS = 300.0  # How long format 1's unusual alert stood.


class _Clock(Struct):
    now: float | None
    offset: float
    has_arrivals: bool
    interrupted: bool
    highest: float | None
    listened: float


class _Case(Struct, array_like=True):
    slot: int
    touched: float
    time: float | None
    era: int


class _Keys(Struct):
    unkeyed: _Case
    cases: list[tuple[str, _Case]]
    free: list[int]
    evicted: int
    expired: int
    era: int


class _Silence(Struct):
    gaps: dict[int, float]  # Counts, by the upper edge of a quarter of a doubling.
    since: float | None
    whole: bool
    standing: Fields | None


class _Unusual(Struct):
    standing: Fields | None


class _Lookout(Struct):
    clock: _Clock
    keys: _Keys
    unusual: _Unusual
    silence: _Silence
    targets: dict[str, Record]


class _Section(Struct):
    lookout: _Lookout
    latest: Fields


def migrate(lookout: bytes, zone: ZoneInfo | None) -> Snapshot:
    """Raises ValueError if the old one is damaged."""
    section = msgpack.decode(lookout, type=_Section)
    old, now = section.lookout, section.lookout.clock.now
    raised_at = (old.unusual.standing or {}).get("time")
    week = minute_of_week(now, zone) - math.floor(now / 60) if now else 0
    sections = {
        "timeline.clock": {
            # Format 1 believed every time, so its highest may be a stray one.
            "clock": asdict(old.clock) | {"believed": now, "highest": now},
            "latest": section.latest,
        },
        "timeline.keys": _keys(old.keys),
        "observer.patterns": {},
        "observer.precursors": {},
        "observer.silence": _silence(old.silence),
        "observer.overdue_symbols": {},
        "observer.overdue_keys": {},
        "observer.unusual": {
            "standing": old.unusual.standing,
            "calm_at": math.inf if raised_at is None else raised_at + _CALM_SECONDS,
        },
        "observer.counted_targets": _targets(old.targets, False, now, week),
        "observer.timed_targets": _targets(old.targets, True, now, week),
        "observer.waits": {},
    }
    return {name: msgpack.encode(fields) for name, fields in sections.items()}


def _silence(old: _Silence) -> Fields:
    """Each gap counts as a trial in every step that it reached."""
    cells, seconds = np.zeros(CELLS, CELL), 0.0
    for rank, count in old.gaps.items():
        gap = 2 ** (rank / 4)
        step = min(int(np.searchsorted(EDGES[1:], gap)), STEPS - 1)
        cells["trials"][: step + 1] += count
        cells["ended"][step] += count
        seconds += count * gap
    return _without(old, "gaps") | {"cells": cells.tobytes(), "seconds": seconds}


def _keys(old: _Keys) -> Fields:
    return _without(old, "cases") | {
        "unkeyed": asdict(old.unkeyed),
        "names": [name for name, _ in old.cases],
        "slots": [case.slot for _, case in old.cases],
        "touched": [case.touched for _, case in old.cases],
        "times": [case.time for _, case in old.cases],
        "eras": [case.era for _, case in old.cases],
    }


def _targets(records: dict[str, Record], timed: bool, now: float | None, week: int) -> Fields:
    shared: dict[tuple[str, ...], dict[str, Record]] = {}
    for name, old in records.items():
        if old.timed == timed:
            shared.setdefault(tuple(old.symbols), {})[name] = old
    curves = []
    for symbols, named in shared.items():
        # Of two that asked the same, the one that had been asked more stands for both.
        by_span = {old.span: old for old in sorted(named.values(), key=lambda old: old.offered)}
        body = curve_of([by_span[span] for span in sorted(by_span)], now, week)
        warnings = [(name, old.span, _warnings(old)) for name, old in named.items()]
        awaited = (symbols, "", 0.0, timed)
        curves.append({"awaited": awaited, "body": body, "warnings": warnings, "precious": timed})
    return {"curves": curves}


def _warnings(old: Record) -> bytes:
    watches = [
        OldWatch(slot, each.last, each.warned, each.over_since, each.alert)
        for slot, each in old.watches.items()
    ]
    return carried_over(old.warnings, old.false_alarms, old.lead, watches, old.timed)


def _without(old: Struct, name: str) -> Fields:
    return {other: value for other, value in asdict(old).items() if other != name}
