"""The questions that can be put to the database about streams. None of them loads one."""

import sqlite3
import threading
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from streamphi.store.database import BEHIND, explained
from streamphi.store.journal import ROW_BYTES, Tail
from streamphi.stream.summary import Summary

_decode = msgspec.msgpack.Decoder(Summary).decode
_LISTED = "SELECT stream, name, summary FROM summaries"


class Listed(NamedTuple):
    id: int
    name: str
    summary: Summary | None  # None for a stream that has only just begun.


class Removal(NamedTuple):
    """A stream to remove, unless it has had an event after `idle_since`.

    Without an `id` it is gone already, but for its retained messages.
    """

    name: str
    id: int | None
    idle_since: float | None


class Catalogue:
    """Threads may share it. Raises `StoreError`."""

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self._db, self._folder = db, folder
        self._lock = threading.Lock()  # An open cursor would hold other threads to its old view.

    def rows(self, query: str, *values: object) -> list[Any]:
        with self._lock, explained(self._folder):
            return self._db.execute(query, values).fetchall()

    def named_rows(self, query: str, values: dict[str, Any]) -> list[Any]:
        with self._lock, explained(self._folder):
            return self._db.execute(query, values).fetchall()

    def filed(self, tail: Tail) -> int | None:
        """The number of the stream's last entry in the history of alerts."""
        query = "SELECT number FROM filed WHERE stream = ?"
        return next((number for (number,) in self.rows(query, tail.id)), None)

    def tail(self, name: str) -> Tail | None:
        found = self.rows(
            "SELECT id, latest, previous, settings, due, summary,"
            " (SELECT max(position) FROM journal WHERE stream = id)"
            " FROM streams LEFT JOIN summaries ON stream = id WHERE streams.name = ?",
            name,
        )
        if not found:
            return None
        number, latest, previous, settings, due, summary, last = found[0]
        position = max(last or 0, latest or 0)
        return Tail(
            number, name, latest, previous, position, settings or "", due, _summary(summary)
        )

    def snapshot(self, tail: Tail, position: int) -> bytes | None:
        query = "SELECT CAST(body AS BLOB) FROM snapshots WHERE stream = ? AND position = ?"
        return next((body for (body,) in self.rows(query, tail.id, position)), None)

    def journal(self, tail: Tail, after: int) -> list[tuple[int, int, bytes]]:
        """Positions, checksums and bodies, up to the tail's position."""
        return self.rows(
            "SELECT position, checksum, CAST(records AS BLOB) FROM journal"
            " WHERE stream = ? AND position > ? AND position <= ? ORDER BY position",
            *(tail.id, after, tail.position),
        )

    def journal_bytes(self, tail: Tail, until: int) -> int:
        query = "SELECT total(length(records) + ?) FROM journal WHERE stream = ? AND position <= ?"
        return int(self.rows(query, ROW_BYTES, tail.id, until)[0][0])

    def oldest(self, limit: int, after: int = 0) -> list[Listed]:
        return self._listed("WHERE stream > ? ORDER BY stream LIMIT ?", after, limit)

    def latest(self, limit: int, after: int = 0) -> list[Listed]:
        """The streams that changed last, among those with a higher id than `after`."""
        # The + keeps SQLite off the index on `stream`, after which it would have to sort.
        return self._listed("WHERE +stream > ? ORDER BY rowid DESC LIMIT ?", after, limit)

    def page(self, search: str, offset: int, limit: int) -> tuple[int, list[Listed]]:
        """How many names hold `search`, and some of them: those with alerts first."""
        where, search = "WHERE instr(folded, ?)", search.casefold()
        ((matched,),) = self.rows(f"SELECT count(*) FROM summaries {where}", search)
        return matched, self._listed(
            f"{where} ORDER BY calm, name LIMIT ? OFFSET ?", search, limit, offset
        )

    def due(self, until: float, limit: int) -> list[str]:
        """The streams that have work to do by then, the most overdue first."""
        # As one value, since each row would queue for the GIL again.
        inner = "SELECT name FROM summaries WHERE due <= ? ORDER BY due LIMIT ?"
        ((names,),) = self.rows(f"SELECT json_group_array(name) FROM ({inner})", until, limit)
        return msgspec.json.decode(names, type=list[str])

    def behind(self, limit: int) -> list[str]:
        return self.due(BEHIND, limit)

    def removals(self, limit: int, *, gone: bool) -> list[Removal]:
        query = "SELECT * FROM removals WHERE (stream IS NULL) = ? LIMIT ?"
        return [Removal(*row) for row in self.rows(query, gone, limit)]

    def notes(self) -> dict[str, Any]:
        return {
            name: msgspec.json.decode(value) for name, value in self.rows("SELECT * FROM notes")
        }

    def remembered(self, entry: str) -> bytes | None:
        query = "SELECT value FROM remembered WHERE name = ?"
        return next((value for (value,) in self.rows(query, entry)), None)

    def receipts(self) -> list[tuple[int, bytes]]:
        return self.rows("SELECT * FROM receipts ORDER BY count")

    def _listed(self, rest: str, *values: object) -> list[Listed]:
        rows = self.rows(f"{_LISTED} {rest}", *values)
        return [Listed(number, name, _summary(body)) for number, name, body in rows]


def _summary(body: bytes | None) -> Summary | None:
    """A damaged summary costs nothing: the stream makes another when it wakes."""
    try:
        return _decode(body) if body else None
    except (ValueError, TypeError):
        return None
