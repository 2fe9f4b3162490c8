"""Tables: arrays of state that are declared once, as the fields of a `NamedTuple`.

A declaration says what a table's rows stand for, and which of its fields point at other rows.
Growing, closing up, recoding and sizing follow from that, and `packing.py` saves and checks by it.

>>> class Visits(NamedTuple):
...     keys: Annotated[Array, Table(layout(last="<i4"), by=KEY, refers={"last": POOL})]
...     times: Annotated[Array, Table("<f8", by=POOL)]
>>> visits = resized(new(Visits), POOL, 4)
>>> visits.keys["last"][0], visits.times[3] = 3, 9.5
>>> visits = kept(visits, POOL, np.array([0, 3]), 2)
>>> visits.keys["last"].tolist(), visits.times.tolist()
([1, 0], [0.0, 9.5])
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Annotated, Any, Generic, NamedTuple, TypeVar, get_origin

import numpy as np

from streamphi.core.kit.compiling import Array, Item, layout

__all__ = ["KEY", "POOL", "SYMBOL", "Axis", "Holder", "Recodings", "Table", "layout"]

Tables = TypeVar("Tables", bound=tuple[Any, ...])
Recodings = dict[int, Array]
"""Each old code's new one: under 0 for the symbols, and under n for the nth side field."""


class Axis(NamedTuple):
    """What the rows of some tables stand for. Those tables all have one length."""

    name: str
    first_length: int
    nothing: int = 0  # The row to point at in place of one that was dropped.
    about_keys: bool = False


KEY = Axis("key", 2, nothing=1, about_keys=True)
POOL = Axis("pool", 1, about_keys=True)  # Items that keys take and give back.
SYMBOL = Axis("symbol", 16)


@dataclass(frozen=True)
class Table:
    """One table's declaration. In a table without fields, the name "" stands for all of it."""

    dtype: Any
    by: Axis | None = None
    length: int = 1  # Of a table without an axis. With 0, its owner gives it a shape and checks it.
    blank: Mapping[str, float] = field(default_factory=dict)  # What a new row holds, if not 0.
    refers: Mapping[str, Axis] = field(default_factory=dict)
    codes: Sequence[str] = ()  # The fields that hold symbols' codes.
    stored: bool = True

    @cached_property
    def first(self) -> Array:
        return self.blanks((self.by.first_length if self.by else self.length,))

    def blanks(self, shape: tuple[int, ...]) -> Array:
        rows = np.zeros(shape, self.dtype)
        for name, value in self.blank.items():
            column(rows, name)[...] = value
        return rows


def column(rows: Array, name: str) -> Array:
    return rows[name] if name else rows


@cache
def declared(kind: type) -> dict[str, Table]:
    hints = getattr(kind, "__annotations__", {}).items()
    return {name: hint.__metadata__[0] for name, hint in hints if get_origin(hint) is Annotated}


def new(kind: type[Tables], **given: Array) -> Tables:
    """Blank tables, but for those that are given."""
    blank = {name: _copy(each.first) for name, each in declared(kind).items() if name not in given}
    return kind(**blank, **given)


def _whole(rows: Array) -> Array:
    """Records as plain bytes, since numpy copies them field by field, which is far slower."""
    return rows.view(f"V{rows.itemsize}")


def _copy(rows: Array) -> Array:
    return np.ndarray(rows.shape, rows.dtype, bytearray(rows.tobytes()))


def _replaced(tables: Tables, changes: Mapping[str, Array]) -> Tables:
    replaced: Tables = tables._replace(**changes) if changes else tables  # type: ignore[attr-defined]
    return replaced


def _taken(table: Table, rows: Array, taken: Array | slice, length: int) -> Array:
    some, result = _whole(rows)[taken], table.blanks((length, *rows.shape[1:]))
    _whole(result)[: len(some)] = some
    return result


def length_of(tables: tuple[Any, ...], axis: Axis) -> int:
    """How many rows an axis has, or 0 if no table runs along it."""
    names = (name for name, table in declared(type(tables)).items() if table.by == axis)
    return next((len(getattr(tables, name)) for name in names), 0)


def resized(tables: Tables, axis: Axis, length: int) -> Tables:
    """The tables with so many rows along an axis. New rows are blank."""
    changes = {
        name: _taken(table, rows, slice(length), length)
        for name, table in declared(type(tables)).items()
        if table.by == axis and len(rows := getattr(tables, name)) != length
    }
    return _replaced(tables, changes)


def kept(tables: Tables, axis: Axis, rows: Array, length: int) -> Tables:
    """The tables with only these rows of an axis, in this order, and then blanks up to `length`."""
    numbers = np.full(max(length_of(tables, axis), rows.max(initial=0) + 1), axis.nothing)
    numbers[rows] = np.arange(len(rows))
    changes = {}
    for name, table in declared(type(tables)).items():
        items = getattr(tables, name)
        if table.by == axis:
            items = changes[name] = _taken(table, items, rows, length)
        for pointer in (each for each, to in table.refers.items() if to == axis):
            column(items, pointer)[...] = numbers[column(items, pointer)]
    return _replaced(tables, changes)


def recoded(tables: Tables, codes: Array) -> Tables:
    """The tables after symbols were forgotten. The others' new codes have no gaps."""
    for name, table in declared(type(tables)).items():
        for each in table.codes:
            held = column(getattr(tables, name), each)
            held[...] = codes[held]
    if not (length := length_of(tables, SYMBOL)):
        return tables
    old = np.flatnonzero(codes[:length] < min(length, len(codes) - 1))
    return kept(tables, SYMBOL, old[np.argsort(codes[old])], length)


@cache
def _structure(dtype: np.dtype[Any], length: int) -> Any:
    return np.ctypeslib.as_ctypes_type(dtype) * length


def records(rows: Array) -> Item:
    """A view in which Python reads and writes fields as attributes, as a kernel does, and fast."""
    # As plain bytes, or numpy would first describe each field in text.
    return _structure(rows.dtype, len(rows)).from_buffer(rows.view(np.uint8))


class Holder(Generic[Tables]):
    """The owner of some tables, or of `parts` that own some. `tables` is replaced as it changes."""

    tables: Tables = ()  # type: ignore[assignment]
    parts: Sequence["Holder[Any]"] = ()

    def adopt(self, tables: Tables) -> None:
        """Take new tables. An owner that keeps views or indexes of them renews those here."""
        self.tables = tables

    def _change(self, tables: Tables) -> None:
        if tables is not self.tables:
            self.adopt(tables)

    def resize(self, axis: Axis, length: int) -> None:
        self._change(resized(self.tables, axis, length))
        for part in self.parts:
            part.resize(axis, length)

    def keep_keys(self, slots: Array, length: int) -> None:
        """Close up the keys' rows: the one in `slots[n]` moves to slot n."""
        self._change(kept(self.tables, KEY, slots, length))
        for part in self.parts:
            part.keep_keys(slots, length)

    def recode(self, recodings: Recodings) -> None:
        if self.tables and 0 in recodings:
            self.adopt(recoded(self.tables, recodings[0]))
        for part in self.parts:
            part.recode(recodings)

    def shrink(self) -> None:
        """Free about half of what isn't about one key."""
        for part in self.parts:
            part.shrink()

    def sizes(self) -> tuple[int, int]:
        """The bytes that it holds about keys, and its other bytes."""
        tables, keyed, other = self.tables, 0, 0
        for name, about_keys in _sized(type(tables)):
            if about_keys:
                keyed += getattr(tables, name).nbytes
            else:
                other += getattr(tables, name).nbytes
        for more_keyed, more in [part.sizes() for part in self.parts]:
            keyed, other = keyed + more_keyed, other + more
        return keyed, other


@cache
def _sized(kind: type) -> list[tuple[str, bool]]:
    """Scratch is left out. It is small, and its size would show how events were batched."""
    tables = declared(kind).items()
    return [(name, bool(each.by and each.by.about_keys)) for name, each in tables if each.stored]
