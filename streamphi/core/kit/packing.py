"""The bytes of one section of a snapshot: a version, named values and named columns of numbers.

Nothing is found by its position. What a reader doesn't know was written by a newer release, and
what it misses keeps its default. So a new field needs no migration, and a changed meaning does.

>>> points = np.array([(1, 2.5)], [("x", "<i4"), ("y", "<f8")])
>>> snapshot = {"plot": pack(1, "title", columns_of("points", points))}
>>> section = Section(snapshot, "plot", version=1)
>>> wider = np.zeros(section.length("points.x"), [("z", "<u2"), ("y", "<f8"), ("x", "<i8")])
>>> section.fill("points", wider)
>>> section.values(str), wider.tolist()
('title', [(0, 2.5, 1)])
"""

from collections.abc import Iterable, Mapping
from typing import TypeVar

import msgspec
import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.values import DamagedSnapshot, NewerFormat, Snapshot

T = TypeVar("T")
_LENGTH_BYTES = 4
_PIECE_BYTES = 1 << 20  # `tobytes` holds the GIL for a millisecond a megabyte, and `join` doesn't.


class _Header(msgspec.Struct, array_like=True):
    version: int
    values: msgspec.Raw
    columns: dict[str, tuple[str, tuple[int, ...]]]  # The type and shape of each, in their order.


_decode_header = msgspec.msgpack.Decoder(_Header).decode


def columns_of(table: str, items: Array, fields: Iterable[str] | None = None) -> dict[str, Array]:
    """Some or all fields of a structured array, each named `table.field`."""
    return {f"{table}.{field}": items[field] for field in fields or items.dtype.names or ()}


def pack(version: int, values: object, columns: Mapping[str, Array]) -> bytes:
    """`values` is anything that msgspec can encode."""
    kinds = {name: (column.dtype.str, column.shape) for name, column in columns.items()}
    header = msgspec.msgpack.encode((version, values, kinds))
    parts = [len(header).to_bytes(_LENGTH_BYTES, "little"), header]
    for column in columns.values():
        if column.nbytes <= _PIECE_BYTES:
            parts.append(column.tobytes() if len(column) == 1 else column.copy().tobytes())
        else:
            pieces = np.array_split(column, column.nbytes // _PIECE_BYTES + 1)
            parts += [piece.copy().tobytes() for piece in pieces]
    return b"".join(parts)


def require(holds: object, what: str) -> None:
    if not holds:
        raise DamagedSnapshot(f"the snapshot's {what} don't fit the rest")


def newer(what: str) -> NewerFormat:
    return NewerFormat(f"its snapshot ({what}) was written by a newer streamphi")


def _header_of(body: bytes) -> tuple[_Header, int]:
    """And where the columns begin."""
    end = _LENGTH_BYTES + int.from_bytes(body[:_LENGTH_BYTES], "little")
    return _decode_header(memoryview(body)[_LENGTH_BYTES:end]), end


def version_of(body: bytes) -> int:
    return _header_of(body)[0].version


class Section:
    """Take what you know from it, then call `finish`. Damage raises a ValueError or KeyError."""

    def __init__(self, snapshot: Snapshot, name: str, version: int) -> None:
        self._name, body = name, snapshot[name]
        header, at = _header_of(body)
        if header.version > version:
            raise newer(f"{name} has version {header.version}")
        require(header.version == version, name)
        self._values, self._columns = header.values, {}
        try:
            for column, (kind, shape) in header.columns.items():
                found = self._columns[column] = np.ndarray(shape, kind, body, at)
                require(found.dtype.kind in "iuf", name)
                at += found.nbytes
        except TypeError as error:
            raise DamagedSnapshot(f"the snapshot's {name} can't be read: {error}") from error
        require(at == len(body), name)

    def values(self, kind: type[T]) -> T:
        """A Struct with `forbid_unknown_fields` refuses a newer one's fields."""
        try:
            return msgspec.msgpack.decode(self._values, type=kind)
        except msgspec.ValidationError as error:
            if "unknown field" in str(error):
                raise newer(f"{self._name}: {error}") from error
            raise

    def length(self, column: str) -> int:
        return int(self._columns[column].shape[0])

    def take(self, column: str) -> Array:
        """A column that has no default. It is read-only, and may not be aligned."""
        return self._columns.pop(column)

    def take_all(self) -> dict[str, Array]:
        """For a migration, which passes most columns on as they are."""
        columns, self._columns = self._columns, {}
        return columns

    def fill(self, table: str, items: Array, fields: Iterable[str] | None = None) -> None:
        """The reverse of `columns_of`. A field that is not stored stays as it is."""
        for field in fields or items.dtype.names or ():
            column, place = self._columns.pop(f"{table}.{field}", None), items[field]
            if column is not None:
                require(column.shape == place.shape, table)
                place[...] = column

    def finish(self) -> None:
        if self._columns:
            raise newer(f"{self._name} has {', '.join(self._columns)}")


def values_of(snapshot: Snapshot, name: str, version: int, kind: type[T]) -> T:
    """All of a section that has no columns."""
    section = Section(snapshot, name, version)
    section.finish()
    return section.values(kind)
