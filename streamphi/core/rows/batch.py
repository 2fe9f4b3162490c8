"""Events as columns on their way in, and the rows that the model and every stage take."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, Self

import numpy as np
from msgspec import Struct

from streamphi.core.kit.compiling import Array
from streamphi.core.kit.tables import records
from streamphi.core.options import Awaited
from streamphi.core.rows.layout import BLANK_ROW, EVENTS, ROW
from streamphi.core.values import BareEvents, Event, Events, Prediction, Scalar

Closing = Literal["idle", "evicted", "forgotten"]
"""Why a key closed: nothing came for too long, or its room was needed, or was while it rested."""
ALL, PROMPT, WAITING = range(3)
"""Which stages hear some rows. They are parted only while an event's time is in doubt."""
NO_SIDES, NO_MARKS = np.zeros((0, 1), np.uint16), np.zeros(0, np.int32)
NO_TRAITS = np.zeros((1, 0), np.uint16)
_MOST_COLUMNS = 256
_BLANK_BYTES = BLANK_ROW.tobytes()


def none_for_nan(numbers: list[float]) -> list[float | None]:
    return [None if number != number else number for number in numbers]


class Batch(Struct, gc=False):
    """Events to learn, as columns. A column is None where no event has that field."""

    symbols: Sequence[str | None]
    keys: list[str | None] | None = None
    sides: list[dict[str, str] | None] | None = None
    times: list[float | None] | None = None
    arrivals: list[float | None] | None = None
    events: Sequence[Event] | None = None  # For their other fields, which are seldom read.
    judged: bool = True  # Whether the scores need each event's likeliest symbol.
    readings: dict[str, Array] | None = None  # By name. NaN where an event has no such reading.
    dues: list[float | None] | None = None
    ends: list[bool] | None = None

    @classmethod
    def of(cls, events: Events) -> Self:
        """The first of these events: all, unless their readings have very many names."""
        if isinstance(events, BareEvents):
            return cls(events.symbols, arrivals=[events.arrival] * len(events))
        keys, sides = [each.key for each in events], [each.side for each in events]
        batch = cls(
            [each.symbol for each in events],
            keys if keys.count(None) < len(keys) else None,
            sides if any(sides) else None,
            [each.time for each in events],
            [each.arrival for each in events],
            events,
        )
        for at, event in enumerate(events):
            if event.readings or event.end or event.due is not None:
                if at and len(batch.readings or ()) > _MOST_COLUMNS:
                    return cls.of(events[:at])
                batch._add_rarer_fields(at, event)
        return batch

    def _add_rarer_fields(self, at: int, event: Event) -> None:
        count = len(self.symbols)
        self.readings = self.readings or ({} if event.readings else None)
        for name, value in (event.readings or {}).items():
            assert self.readings is not None
            if name not in self.readings:
                self.readings[name] = np.full(count, math.nan)
            self.readings[name][at] = value
        if event.end:
            self.ends = self.ends or [False] * count
            self.ends[at] = True
        if event.due is not None:
            self.dues = self.dues or [None for _ in range(count)]
            self.dues[at] = event.due


class Rows:
    """Some rows of one kind. Each stage reads what earlier ones wrote, and may add to it.

    `table` has the columns that kernels read, and `first` is its first row. The rest is for Python.
    Rows may be filled anew afterwards, so a stage keeps no part of them.
    """

    kind, heard_by, frozen = EVENTS, ALL, False
    why: Closing | None = None
    batch, start = Batch([]), 0  # Where the events came from.
    symbols: Sequence[str | None] = ()
    keys: Sequence[str | None] = (None,)
    names: Sequence[str | None] = ()  # By slot, the keys as they were before these rows.
    sides = NO_SIDES  # [field, row]: each side value's code.
    traits = NO_TRAITS  # [row, trait]: what is known of its key, as `attributes/kernel.py` says.
    end_curves: Array | None = None  # [row, edge]: its key's chance to end so soon, if wanted.
    expected: dict[int, dict[str, float]] | None = None  # By row, where an event was unusual.
    chains: dict[str, Array] | None = None  # By target, its probability by the active map.
    predictions: list[Prediction] | None = None  # If they are wanted, one after each row.

    def __init__(self, count: int = 1) -> None:
        self.count = count
        self.table = np.frombuffer(bytearray(_BLANK_BYTES) * count, ROW)
        self.first = records(self.table[:1])[0]
        self.marks: dict[Any, Array] = {}

    def cut(self, count: int) -> None:
        """Keep only the first so many."""
        self.count, self.table = count, self.table[:count]
        self.symbols, self.keys = self.symbols[:count], self.keys[:count]

    # numpy takes a microsecond a call, so these reach a lone row directly.

    def put(self, name: str, values: Iterable[Any], at: Iterable[int] | None = None) -> None:
        """Write a column, or only some of its rows. None is NaN."""
        if self.count == 1:
            (value,) = values
            setattr(self.first, name, math.nan if value is None else value)
        elif at is not None:
            self.table[name][list(at)] = list(values)
        else:
            self.table[name] = np.fromiter(values, ROW[name], self.count)

    def column(self, name: str) -> list[Any]:
        return [getattr(self.first, name)] if self.count == 1 else self.table[name].tolist()

    def where(self, name: str) -> list[int]:
        """The rows in which a column isn't 0."""
        if self.count == 1:
            return [0] if getattr(self.first, name) else []
        found: list[int] = self.table[name].nonzero()[0].tolist()
        return found

    def at(self, row: int, name: str) -> Any:
        return getattr(self.first, name) if self.count == 1 else self.table[name].item(row)

    def readings(self) -> dict[str, Array]:
        """By name, these rows' part of the batch's readings. A number that isn't finite is none."""
        part = slice(self.start, self.start + self.count)
        return {name: values[part] for name, values in (self.batch.readings or {}).items()}

    def dues(self) -> Array:
        """Each row's due time in Unix seconds, or NaN."""
        dues = self.batch.dues
        part = dues[self.start : self.start + self.count] if dues else [None] * self.count
        return np.array(part, float)

    def id_at(self, row: int) -> Scalar | None:
        return self.batch.events[self.start + row].id if self.batch.events else None

    def key_in(self, slot: int, seq: int) -> str | None:
        """The key that had this slot after event `seq`."""
        if self.kind == EVENTS and seq >= self.first.seq:
            heard = self.table["slot"][: seq - self.first.seq + 1]
            if len(own := np.flatnonzero(heard == slot)):
                return self.keys[int(own[-1])]
        return self.names[slot]

    def marks_of(self, awaited: Awaited) -> Array:
        """By row, 1 where what a target awaits came, plus twice the steps its pattern has matched.

        The patterns' stage writes those of each pattern, under its rule.
        """
        symbols, rule, _, _ = awaited
        if (marks := self.marks.get(rule or symbols)) is None:
            came = map(frozenset(symbols).__contains__, self.symbols)
            marks = self.marks[rule or symbols] = np.fromiter(came, np.int32, self.count)
        return marks
