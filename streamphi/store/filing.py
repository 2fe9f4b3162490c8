"""Writes the history of alerts, within the transaction that writes the journal."""

import sqlite3
from collections.abc import Iterator, Sequence

import msgspec

from streamphi.core.values import Alert
from streamphi.store.database import for_each, put
from streamphi.store.journal import Commit
from streamphi.stream.entries import Entry, Standing, Told, stands

_encode = msgspec.json.Encoder().encode
_RAISED = "alerts (stream, kind, key, time, alert_id, filed, standing, muted, body)"
_ROW_BYTES = 275  # What SQLite adds to an alert, with its indexes. The benchmark measures it.
_TRIMMED_AT_ONCE = 1000  # A few milliseconds' work, for which a commit's messages wait.
_SIZE = f"length(CAST({{0}}.body AS BLOB)) + 2 * coalesce(length({{0}}.key), 0) + {_ROW_BYTES}"
_OLDEST = "SELECT id FROM alerts WHERE NOT standing ORDER BY id LIMIT ?"
# The writer's own helpers. Rows that are put into `clearings` end their alerts, many a statement.
_HELPERS = f"""
    CREATE TEMP TRIGGER grown AFTER INSERT ON alerts
        BEGIN UPDATE history SET bytes = bytes + {_SIZE.format("new")}; END;
    CREATE TEMP TRIGGER shrunk AFTER DELETE ON alerts
        BEGIN UPDATE history SET bytes = bytes - ({_SIZE.format("old")}); END;
    CREATE TEMP VIEW clearings (stream, alert_id, time, came_true) AS SELECT 0, 0, 0, 0;
    CREATE TEMP TRIGGER cleared INSTEAD OF INSERT ON clearings BEGIN
        UPDATE alerts SET standing = 0, cleared = new.time, came_true = new.came_true
        WHERE stream = new.stream AND alert_id = new.alert_id AND +standing;
    END;
"""


class Filing:
    """`most_bytes` bounds the history. Past it the oldest alerts go, unless they stand."""

    def __init__(self, db: sqlite3.Connection, most_bytes: int) -> None:
        self._db, self._most_bytes = db, most_bytes
        db.executescript(_HELPERS)

    def remove(self, streams: list[int]) -> None:
        for table in ("alerts", "labels", "filed"):
            for_each(self._db, f"DELETE FROM {table} WHERE stream IN (?)", streams)

    def write(self, commit: Commit) -> None:
        db = self._db
        if commit.entries:
            self._file(commit.entries)
        for number, (time, note) in commit.acknowledged.items():
            db.execute(
                "UPDATE alerts SET acknowledged = ?, note = coalesce(?, note) WHERE id = ?",
                (time, note, number),
            )
        if commit.expired_before is not None:
            db.execute(
                f"DELETE FROM alerts WHERE id IN ({_OLDEST}) AND filed < ?",
                (_TRIMMED_AT_ONCE, commit.expired_before),
            )
        if commit.entries or commit.expired_before is not None:
            self._trim(len(commit.entries) + _TRIMMED_AT_ONCE)

    def _trim(self, most: int) -> None:
        """Delete up to so many of the oldest alerts, while the history is too large."""
        db = self._db
        size, count = db.execute("SELECT bytes FROM history").fetchone()[0], 0
        while most > 0 and size > self._most_bytes:
            count = min(most, 1 + (size - self._most_bytes) // (4 * _ROW_BYTES))
            if not db.execute(f"DELETE FROM alerts WHERE id IN ({_OLDEST})", (count,)).rowcount:
                return
            size, most = db.execute("SELECT bytes FROM history").fetchone()[0], most - count

    def _file(self, entries: list[tuple[str, Entry]]) -> None:
        known = self._streams({name for name, _ in entries})
        raised: list[Sequence[object]] = []
        cleared: list[Sequence[object]] = []
        last: dict[int, int] = {}
        for name, entry in entries:
            stream, filed = known[name]
            if filed is not None and entry.number <= filed:  # This commit is being repeated.
                continue
            last[stream] = entry.number
            if isinstance(entry, Standing):
                self._flush(raised, cleared)
                self._settle(stream, entry)
            elif entry.alert.state == "raised":
                raised.append(_row(stream, entry))
            else:
                cleared += _clearings(stream, entry.alert)
        self._flush(raised, cleared)
        put(self._db, "filed", list(last.items()))

    def _streams(self, names: set[str]) -> dict[str, tuple[int, int | None]]:
        """Each stream's id, and the number of the last entry that was filed for it."""
        query = (
            "SELECT json_group_array(json_array(name, streams.id, number)) FROM json_each(?)"
            " CROSS JOIN streams ON name = value LEFT JOIN filed ON stream = streams.id"
        )
        (found,) = self._db.execute(query, (_encode(names).decode(),)).fetchone()
        return {name: (stream, filed) for name, stream, filed in msgspec.json.decode(found)}

    def _flush(self, raised: list[Sequence[object]], cleared: list[Sequence[object]]) -> None:
        put(self._db, _RAISED, raised)
        put(self._db, "clearings", cleared)
        raised.clear()
        cleared.clear()

    def _settle(self, stream: int, entry: Standing) -> None:
        """Make the history agree with the stream on what stands, what is muted, and the labels."""
        db = self._db
        query = (
            "SELECT json_group_object(alert_id, muted) FROM alerts INDEXED BY alerts_standing"
            " WHERE standing AND stream = ?"
        )
        stored = msgspec.json.decode(db.execute(query, (stream,)).fetchone()[0])
        standing = {alert.alert_id: alert for alert in entry.alerts}
        self._flush(
            [
                _row(stream, Told(entry.number, alert, entry.at, name in entry.muted))
                for name, alert in standing.items()
                if name not in stored
            ],
            [(stream, name, entry.at, None) for name in stored if name not in standing],
        )
        released = [name for name in standing if stored.get(name) and name not in entry.muted]
        mine = f"stream = {stream} AND +standing AND alert_id IN (?)"
        # They are published only now, and Alertmanager is told of what was published lately.
        published = f"muted = 0, filed = max(filed, {entry.at!r})"
        for_each(db, f"UPDATE alerts SET {published} WHERE {mine}", released)
        db.execute("DELETE FROM labels WHERE stream = ?", (stream,))
        put(db, "labels", [(stream, *label) for label in entry.labels.items()])


def _row(stream: int, told: Told) -> tuple[object, ...]:
    alert = told.alert
    if alert.time is None:
        alert = msgspec.structs.replace(alert, time=told.at)
    return (
        *(stream, alert.kind, alert.key, alert.time, alert.alert_id, told.at),
        *(stands(alert), told.muted, _encode((alert, told.trail)).decode()),
    )


def _clearings(stream: int, alert: Alert) -> Iterator[tuple[object, ...]]:
    return ((stream, name, alert.time, alert.came_true) for name in alert.alert_ids or ())
