"""Entries: what a stream gives to the history of alerts. And an alert as that history lists it.

A stream numbers its entries, and applying its records again gives the same numbers. The store
keeps the last number that it has filed, so each entry is filed once, however often it is killed.
"""

from msgspec import Struct, to_builtins

from streamphi.core.values import Alert


def stands(raised: Alert) -> bool:
    """Whether a clearing will end it."""
    return raised.kind != "pattern"


def for_json(alert: Alert) -> object:
    """What to encode. A `rate` alert says with a null `symbol` that it is the whole stream's.

    >>> for_json(Alert(kind="rate", state="cleared", seq=9))
    {'kind': 'rate', 'state': 'cleared', 'seq': 9, 'symbol': None}
    """
    return to_builtins(alert) | {"symbol": alert.symbol} if alert.kind == "rate" else alert


class Told(Struct):
    """An alert was raised or cleared, at the wall clock's time `at`."""

    number: int
    alert: Alert
    at: float
    muted: bool = False
    trail: list[str] | None = None  # Its key's latest symbols.


class Standing(Struct):
    """Exactly these alerts stand, those in `muted` unpublished, and these labels hold."""

    number: int
    alerts: list[Alert]
    at: float
    muted: frozenset[str]
    labels: dict[str, bool]


Entry = Told | Standing


class Filed(Alert, kw_only=True):
    """A raised alert, with what has become of it. `docs/alerts.md` describes the fields."""

    standing: bool
    acknowledged: bool
    muted: bool
    cleared_time: float | None = None
    acknowledged_time: float | None = None
    note: str | None = None
    label: str | None = None
    trail: list[str] | None = None


class Page(Struct):
    """Some of the history, the last first. If it was cut, `more` is the next page's `before`."""

    alerts: list[Filed]
    more: str | None = None
