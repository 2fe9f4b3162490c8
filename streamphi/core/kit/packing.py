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
from typing import Any, TypeVar

import msgspec
import numpy as np

from streamphi.core.kit.compiling import Array
from streamphi.core.kit.tables import Tables, column, declared, length_of, new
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


def stored_columns(tables: tuple[Any, ...]) -> dict[str, Array]:
    """The columns of declared tables, for `Section.tables` to read back."""
    columns: dict[str, Array] = {}
    for name, table in declared(type(tables)).items():
        if table.stored:
            items = getattr(tables, name)
            columns |= columns_of(name, items) if items.dtype.names else {name: items}
    return columns


def pack(version: int, values: object, columns: Mapping[str, Array]) -> bytes:
    """A section's bytes. `values` is anything that msgspec can encode."""
    kinds = {name: (items.dtype.str, items.shape) for name, items in columns.items()}
    header = msgspec.msgpack.encode((version, values, kinds))
    parts = [len(header).to_bytes(_LENGTH_BYTES, "little"), header]
    for items in columns.values():
        if items.nbytes <= _PIECE_BYTES:
            parts.append(items.tobytes() if len(items) == 1 else items.copy().tobytes())
        else:
            pieces = np.array_split(items, items.nbytes // _PIECE_BYTES + 1)
            parts += [piece.copy().tobytes() for piece in pieces]
    return b"".join(parts)


def require(holds: object, what: str) -> None:
    if not holds:
        raise DamagedSnapshot(f"the snapshot's {what} don't fit the rest")


def below(indexes: Array, limit: int) -> bool:
    """Whether all are from 0 to just below the limit. Read as unsigned, negative ones are huge."""
    return not indexes.size or int(indexes.view(f"u{indexes.itemsize}").max()) < limit


def newer(what: str) -> NewerFormat:
    return NewerFormat(f"its snapshot ({what}) was written by a newer streamphi")


def _header_of(body: bytes) -> tuple[_Header, int]:
    """A section's header, and where its columns begin."""
    end = _LENGTH_BYTES + int.from_bytes(body[:_LENGTH_BYTES], "little")
    return _decode_header(memoryview(body)[_LENGTH_BYTES:end]), end


def version_of(body: bytes) -> int:
    return _header_of(body)[0].version


class Section:
    """A section being read. Take what you know from it, then call `finish`.

    Damage raises a ValueError or a KeyError.
    """

    def __init__(self, snapshot: Snapshot, name: str, version: int) -> None:
        self._name, body = name, snapshot[name]
        header, at = _header_of(body)
        if header.version > version:
            raise newer(f"{name} has version {header.version}")
        require(header.version == version, name)
        self._values, self._columns = header.values, {}
        try:
            for title, (kind, shape) in header.columns.items():
                found = self._columns[title] = np.ndarray(shape, kind, body, at)
                require(found.dtype.kind in "iuf", name)
                at += found.nbytes
        except TypeError as error:
            raise DamagedSnapshot(f"the snapshot's {name} can't be read: {error}") from error
        require(at == len(body), name)

    def values(self, kind: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(self._values, type=kind)
        except msgspec.ValidationError as error:
            if "unknown field" in str(error):
                raise newer(f"{self._name}: {error}") from error
            raise

    def length(self, title: str) -> int:
        return int(self._columns[title].shape[0])

    def take(self, title: str) -> Array:
        """A column that has no default. It is read-only, and may not be aligned."""
        return self._columns.pop(title)

    def take_all(self) -> dict[str, Array]:
        """For a migration, which passes most columns on as they are."""
        columns, self._columns = self._columns, {}
        return columns

    def fill(self, table: str, items: Array, fields: Iterable[str] | None = None) -> None:
        """The reverse of `columns_of`. A field that is not stored stays as it is."""
        for field in fields or items.dtype.names or ():
            found = self._columns.pop(f"{table}.{field}", None)
            if found is not None:
                place = items[field]
                require(found.shape == place.shape, table)
                place[...] = found

    def tables(self, kind: type[Tables]) -> Tables:
        """All its columns as declared tables, in which no pointer leads astray."""
        found, declarations = {}, declared(kind)
        lengths = {title.partition(".")[0]: each.shape[:1] for title, each in self._columns.items()}
        for name, table in declarations.items():
            if name in self._columns:
                found[name] = np.array(self.take(name), table.dtype)
            elif name in lengths:
                self.fill(name, found.setdefault(name, table.blanks(lengths[name])))
        self.finish()
        tables = new(kind, **found)
        for name, table in declarations.items():
            items = getattr(tables, name)
            length = length_of(tables, table.by) if table.by else table.length
            require(items.ndim and (len(items) == length > 0 or not length), self._name)
            for pointer, axis in table.refers.items():
                require(below(column(items, pointer), length_of(tables, axis)), self._name)
            require(all(below(column(items, each), 1 << 16) for each in table.codes), self._name)
        return tables

    def finish(self) -> None:
        if self._columns:
            raise newer(f"{self._name} has {', '.join(self._columns)}")


def values_of(snapshot: Snapshot, name: str, version: int, kind: type[T]) -> T:
    """All of a section that has no columns."""
    section = Section(snapshot, name, version)
    section.finish()
    return section.values(kind)
