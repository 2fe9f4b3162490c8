"""The alert book: stages report what they find, and the book owns ids, what stands, and clearing.

Every alert that is raised is ended by exactly one clearing, but for a pattern's, which never
stands. An id follows from the events alone, so it is the same live, after a crash and in a replay.

>>> book = Book({})
>>> for seq in (7, 9):
...     book.add(Alert(kind="session", state="raised", seq=seq, key=f"order {seq}"))
>>> book.add(Alert(kind="session", state="cleared", seq=60))
>>> book.settle(origin=0.0)
>>> [alert.alert_id or alert.alert_ids for alert in book.drain()]
['7-57fea704', '9-d622876a', ['7-57fea704', '9-d622876a']]
"""

import math
from collections import defaultdict
from collections.abc import Container
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from streamphi.core.kit.packing import newer, pack, values_of
from streamphi.core.values import Alert, AlertKind, Snapshot, Stored

SECTION, VERSION = "alerts", 1
MOST_TOGETHER = 1000  # Alerts that one clearing ends. An incident with more is told in parts.
_ALERT_BYTES = 600  # About, by tracemalloc.

Group = tuple[AlertKind, str]
"""A kind, with a target's name, or for `overdue` with "key" or "symbol"."""
Standing = dict[str | None, list[Alert]]
"""A group's alerts, by the key or symbol that a clearing names, or else under None."""


class _Saved(Stored):
    standing: list[dict[str, Any]]
    untold: list[dict[str, Any]] = []
    recent_ids: list[str] = []


def _subject(alert: Alert) -> tuple[Group, str | None]:
    if alert.kind == "target":
        return (alert.kind, alert.target or ""), alert.key
    if alert.kind in ("reading", "rate"):
        return (alert.kind, ""), alert.key if alert.kind == "reading" else alert.symbol
    if alert.kind != "overdue":
        return (alert.kind, ""), None
    if alert.symbol is None:
        return (alert.kind, "key"), alert.key
    return (alert.kind, "symbol"), alert.symbol


def alert_id(alert: Alert, repeat: int = 0) -> str:
    """`repeat` tells apart alerts about one thing that have no event between them."""
    about = (alert.kind, alert.target, alert.pattern, alert.key, alert.symbol, repeat)
    return f"{alert.seq}-{blake2b(ascii(about).encode(), digest_size=4).hexdigest()}"


def _alerts(stored: list[dict[str, Any]]) -> list[Alert]:
    for name in {name for fields in stored for name in fields}.difference(Alert.__struct_fields__):
        raise newer(f"an alert has the field {name}")
    return msgspec.convert(stored, list[Alert])


class Book:
    """`fresh` is what the stages added for the present rows, and `untold` what is to be told."""

    def __init__(self, snapshot: Snapshot) -> None:
        saved = values_of(snapshot, SECTION, VERSION, _Saved) if SECTION in snapshot else _Saved([])
        self._groups: dict[Group, Standing] = defaultdict(dict)
        for alert in _alerts(saved.standing):
            group, subject = _subject(alert)
            self._groups[group].setdefault(subject, []).append(alert)
        self._count = len(saved.standing)
        self._recent_ids = {each: int(each.partition("-")[0]) for each in saved.recent_ids}
        self.fresh: list[tuple[Alert, bool]] = []
        self.untold = _alerts(saved.untold)

    def saved(self) -> bytes:
        standing, untold = map(msgspec.to_builtins, (self.raised(), self.untold))
        return pack(VERSION, _Saved(standing, untold, sorted(self._recent_ids)), {})

    def standing(self, kind: AlertKind, name: str = "") -> Standing:
        """A group's alerts, as a view that stays up to date. Only the book changes it."""
        return self._groups[kind, name]

    def raised(self) -> list[Alert]:
        groups = (standing for _, standing in sorted(self._groups.items()))
        return [alert for standing in groups for alerts in standing.values() for alert in alerts]

    def add(self, alert: Alert, *, between: bool = False) -> None:
        """Raise an alert, or clear those about the same thing. Its time is on the rows' axis.

        `between` says that it fell due in the silence after event `seq`, and not with that event.
        A clearing that ends nothing is dropped, unless it has a message of its own.
        """
        group, subject = _subject(alert)
        standing = self._groups[group]
        if alert.state == "cleared":
            alert.alert_ids = [each.alert_id or "" for each in standing.pop(subject, ())]
            self._count -= len(alert.alert_ids)
            if not (alert.alert_ids or alert.message):
                return
        else:
            repeat = 0
            while (name := alert_id(alert, repeat)) in self._recent_ids:
                repeat += 1
            alert.alert_id, self._recent_ids[name] = name, alert.seq
            if len(standing.get(subject, ())) >= MOST_TOGETHER:
                self.end(standing[subject][0], alert.seq, alert.time, between=between)
            if alert.kind != "pattern":
                standing.setdefault(subject, []).append(alert)
                self._count += 1
        self.fresh.append((alert, between))

    def end(self, raised: Alert, seq: int, time: float | None, *, between: bool = False) -> None:
        """Clear a standing alert, and any that stand with it, with nothing more to say."""
        cleared = Alert(kind=raised.kind, state="cleared", seq=seq, time=time)
        if raised.kind in ("target", "overdue", "reading", "rate"):
            cleared = replace(cleared, key=raised.key, target=raised.target, symbol=raised.symbol)
        self.add(cleared, between=between)

    def keep_only(self, groups: Container[Group], seq: int, time: float) -> None:
        """Clear the alerts of every other group, which no stage would ever clear."""
        for group, standing in list(self._groups.items()):
            for alerts in [] if group in groups else list(standing.values()):
                self.end(alerts[0], seq, time)

    def settle(self, origin: float) -> None:
        """Put the fresh alerts in an order that doesn't show how events were batched."""
        for alert, _ in self.fresh:
            time = math.nan if alert.time is None else alert.time + origin
            alert.time = None if math.isnan(time) else time
        self.fresh.sort(key=_place)
        self.untold += [alert for alert, _ in self.fresh]
        # The silence before a doubted event is judged after that event.
        oldest = self.fresh[-1][0].seq - 1
        self._recent_ids = {name: seq for name, seq in self._recent_ids.items() if seq >= oldest}
        self.fresh.clear()

    def drain(self) -> list[Alert]:
        untold, self.untold = self.untold, []
        return untold

    @property
    def memory_bytes(self) -> int:
        return _ALERT_BYTES * self._count


def _place(entry: tuple[Alert, bool]) -> tuple[int, bool, float]:
    alert, between = entry
    return alert.seq, between, -math.inf if alert.time is None else alert.time
