"""One state directory.

Each stream has two snapshots and the journal's rows since the older, so losing either snapshot
loses nothing. Small snapshots lie in the database. A large one is a file, which is on the disk
before the database names it, and is deleted only after the database has stopped naming it and no
reader is at work.
"""

import logging
import sqlite3
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Self

import msgspec

from streamphi.core.options import ModelSettings
from streamphi.core.values import NewerFormat, Snapshot, WouldLose
from streamphi.settings import Limits
from streamphi.store import database, disk, snapshots
from streamphi.store.catalogue import Catalogue
from streamphi.store.database import (
    BEHIND,
    RECONFIGURED,
    Damaged,
    StoreError,
    explained,
    for_each,
    put,
    transaction,
)
from streamphi.store.filing import Filing
from streamphi.store.journal import Commit, Journal, Tail
from streamphi.store.recovery import Recovered, recover
from streamphi.stream.stream import Stream
from streamphi.stream.telling import catching_up

log = logging.getLogger("streamphi")

_DEFAULTS, _LIMITS = ModelSettings(), Limits()
_SMALLEST_DATABASE = 512  # Bytes: one page. SQLite takes a file of no bytes for a new database.
_LARGEST_IN_DATABASE = 128 << 10  # Bytes. A larger one would hold up the commit that events await.
_REPAIR = "restore a backup, or move the folder away to start afresh"
# Deletes a table's rows that the older of a stream's two snapshots makes needless.
_BEFORE_PREVIOUS = (
    "DELETE FROM {0} WHERE rowid IN (SELECT {0}.rowid FROM streams"
    " JOIN {0} ON stream = id AND position {1} previous WHERE id IN (?))"
)


class InUse(StoreError):
    """Another process writes to the state directory."""


class Store:
    """Opens `folder` for one writer, or for reading a consistent view while a daemon writes.

    A reader `at_rest` changes no file, so the disk may be read-only. It keeps any writer out.
    """

    def __init__(
        self, folder: Path, *, write: bool = True, at_rest: bool = False, limits: Limits = _LIMITS
    ) -> None:
        self.folder, self.limits = folder, limits
        self._snapshots = folder / "snapshots"
        self._unused: set[str] = set()  # Snapshot files that wait for readers to finish.
        with explained(folder), ExitStack() as held:
            if write:
                disk.make_folder(folder)
                disk.make_folder(self._snapshots)
            elif not _has_database(folder):
                raise StoreError(f"{folder} holds no stored streams: check --state-dir")
            held.callback(_lock(folder, write=write, at_rest=at_rest).close)
            if write:
                self._create_privately()
            self._db = database.connect(folder / database.FILE, upgrade=write, at_rest=at_rest)
            held.callback(self._db.close)
            self.catalogue = Catalogue(self._db, folder)
            if write:
                self._filing = Filing(self._db, limits.history_bytes)
                self._delete(filter(self._is_stray, self._snapshots.iterdir()))
            else:
                self._db.execute("BEGIN")  # The next read fixes the view.
            query = "SELECT coalesce(max(id), 0), count(*) FROM streams"
            ((last_id, count),) = self.catalogue.rows(query)
            self.journal = Journal(last_id, count, self.catalogue.notes().get("sums", {}))
            self._held = held.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._held.close()

    def another_catalogue(self) -> Catalogue:
        """One with a connection of its own, which shows each commit and waits for none."""
        with explained(self.folder):
            db = database.connect(self.folder / database.FILE, upgrade=False)
        return Catalogue(self._held.enter_context(closing(db)), self.folder)

    # Reading

    def names(self) -> list[str]:
        """Every stream, oldest first."""
        return [name for (name,) in self.catalogue.rows("SELECT name FROM streams ORDER BY id")]

    def remembered(self) -> list[tuple[str, bytes | None]]:
        """What the inputs remember, least lately changed first."""
        return self.catalogue.rows("SELECT * FROM remembered ORDER BY rowid")

    def load(
        self,
        tail: Tail,
        settings: ModelSettings = _DEFAULTS,
        *,
        accept_loss: bool = False,
        catalogue: Catalogue | None = None,
        published: int | None = None,
    ) -> Recovered:
        """The stream as of the tail's position. See `recover` for `settings` and `published`."""
        published = tail.position if published is None else published
        catalogue = catalogue or self.catalogue
        try:
            with explained(self.folder):
                found = recover(catalogue, self._snapshots, tail, self.limits, settings, published)
        except NewerFormat as error:
            raise StoreError(f"stream {tail.name!r}: {error}: upgrade this one") from None
        if found.lost and not accept_loss:
            raise Damaged(
                f"stream {tail.name!r}: {found.lost}; "
                "restore a backup, or go on with what is left with --accept-loss"
            )
        return found

    def stream(
        self, name: str, settings: ModelSettings, *, accept_loss: bool = False
    ) -> Stream | None:
        """The stream under these settings, or None if there is no such stream."""
        if (tail := self.catalogue.tail(name)) is None:
            return None
        stream = self.load(tail, settings, accept_loss=accept_loss).stream
        try:
            stream.configure(settings, accept_loss=accept_loss)
        except WouldLose as error:
            raise StoreError(
                f"stream {name!r}: {str(error).rstrip('.')}; "
                "change the setting back, or start once with --accept-loss"
            ) from None
        return stream

    # Writing

    def commit(self, commit: Commit) -> None:
        """Write all of it durably, or none of it."""
        db, removed = self._db, list(commit.removed)
        with explained(self.folder):
            with transaction(db):
                for_each(db, "DELETE FROM streams WHERE id IN (?)", removed)
                put(db, "streams", list(commit.streams.values()))
                put(db, "journal", commit.journal)
                put(db, "snapshots", commit.snapshots)
                trimmed = [number for number, *_, previous in commit.streams.values() if previous]
                for_each(db, _BEFORE_PREVIOUS.format("journal", "<="), trimmed)
                for_each(db, _BEFORE_PREVIOUS.format("snapshots", "<"), trimmed)
                mark = f"UPDATE summaries SET due = {RECONFIGURED} WHERE due IS NOT {BEHIND}"
                for_each(db, f"{mark} AND stream IN (?)", commit.reconfigured)
                if commit.all_timers_due:
                    db.execute(f"{mark} AND due IS NOT NULL")
                put(db, "summaries", commit.summaries)
                put(db, "settings", list(commit.settings.items()))
                for table in ("journal", "snapshots", "summaries"):
                    for_each(db, f"DELETE FROM {table} WHERE stream IN (?)", removed)
                for_each(db, "DELETE FROM removals WHERE name IN (?)", commit.removals_done)
                put(db, "removals", [(name, None, None) for name in commit.removed.values()])
                self._filing.remove(removed)
                self._filing.write(commit)
                self._write_shared(commit)
            self._delete(self._snapshots / file for file in commit.unused_files)

    def _write_shared(self, commit: Commit) -> None:
        """What belongs to no one stream: remembered values, receipts and notes."""
        db, remembered = self._db, commit.remembered.items()
        put(db, "remembered", [(name, value) for name, value in remembered if value is not None])
        forgotten = [name for name, value in remembered if value is None]
        for_each(db, "DELETE FROM remembered WHERE name IN (?)", forgotten)
        put(db, "receipts", [commit.receipts] if commit.receipts else [])
        if "settled" in commit.notes:
            db.execute("DELETE FROM receipts WHERE count <= ?", (commit.notes["settled"],))
        put(db, "notes", [(name, msgspec.json.encode(v)) for name, v in commit.notes.items()])

    def write_snapshot(self, tail: Tail, position: int, sections: Snapshot) -> bytes | None:
        """The slow half of a snapshot, for any thread. Returns the body for `Journal.adopt`."""
        parts = snapshots.pack(sections)
        if sum(map(len, parts)) <= _LARGEST_IN_DATABASE:
            return b"".join(parts)
        with explained(self.folder):
            self._unused.discard(tail.file(position))  # A crash may have left one of this name.
            disk.write(self._snapshots / tail.file(position), parts)
            disk.sync_folder(self._snapshots)
        return None

    def save(self, stream: Stream) -> None:
        """Store the stream, in place of any snapshots and journal of its name."""
        journal = self.journal
        tail = self.catalogue.tail(stream.name) or journal.add(stream.name)
        entries = catching_up(stream.own, stream.learner, self.catalogue.filed(tail))
        journal.next.entries += [(stream.name, entry) for entry in entries]
        stream.own.alerts.added = entries[-1].number if entries else 0
        sections = stream.save()
        for _ in ("previous", "latest"):
            position = journal.seal(tail)
            body = self.write_snapshot(tail, position, sections)
            journal.adopt(tail, position, tail.new_bytes, body)
        journal.use_settings(tail, stream.learner.settings)
        journal.summarise(tail, stream.summary())
        journal.untrack(tail)
        journal.next.notes["models"] = None  # The daemon's config may have other settings.
        self.commit(journal.take())

    def set_aside(self, found: Recovered) -> None:
        """Keep a copy of the damaged snapshots, and tell of them. The stream needs two new ones."""
        aside = self.folder / "damaged"
        with explained(self.folder):
            for file, data in found.damaged.items():
                disk.make_folder(aside)
                disk.write(aside / file, [data])
        log.error(
            "Stream %r: %s",
            found.stream.name,
            f"goes on with what is left, as {found.lost}"
            if found.lost
            else f"rebuilt from the journal, with nothing lost. The damaged snapshot is in {aside}",
        )

    def back_up(self, target: Path) -> None:
        """Copy this view into a new state directory."""
        with explained(target):
            disk.make_folder(target)
            if any(target.iterdir()):
                raise StoreError(f"{target} is not empty: name a new folder for the backup")
            disk.make_folder(target / "snapshots")
            for path in self._snapshots.iterdir():
                if not self._is_stray(path):
                    disk.write(target / "snapshots" / path.name, [path.read_bytes()])
            disk.sync_folder(target / "snapshots")
            # The database comes last and by renaming, so half a backup never passes for one.
            unfinished = target / "unfinished"
            unfinished.touch(0o600)
            with closing(sqlite3.connect(unfinished)) as copy:
                self._db.backup(copy)
                copy.execute("VACUUM")  # Its free pages may hold what has been deleted.
            unfinished.rename(target / database.FILE)
            disk.sync_folder(target)

    def _is_stray(self, path: Path) -> bool:
        """Whether the database names no such snapshot."""
        number, _, position = path.stem.partition("-")
        query = "SELECT 1 FROM streams WHERE id = ? AND CAST(? AS INTEGER) IN (latest, previous)"
        return not self.catalogue.rows(query, number, position)

    def _create_privately(self) -> None:
        """Make the database under another name, so that an empty one can only be damage."""
        path, new = self.folder / database.FILE, self.folder / "new.sqlite"
        if _has_database(self.folder):
            return
        if any(self._snapshots.iterdir()) or Path(f"{path}-wal").exists():
            raise StoreError(f"{path} is missing, although its other files are there: {_REPAIR}")
        new.unlink(missing_ok=True)
        new.touch(0o600)
        database.connect(new, upgrade=True).close()
        new.rename(path)
        disk.sync_folder(self.folder)

    def _delete(self, paths: Iterable[Path]) -> None:
        self._unused.update(path.name for path in paths if path.exists())
        if self._unused and (lock := database.lock(self.folder / "readers.lock")):
            with closing(lock):
                while self._unused:
                    (self._snapshots / self._unused.pop()).unlink(missing_ok=True)


def _lock(folder: Path, *, write: bool, at_rest: bool) -> sqlite3.Connection:
    if at_rest:
        lock = database.keep_out(folder / "writer.lock")
    elif write:
        lock = database.lock(folder / "writer.lock")
    else:
        lock = database.lock(folder / "readers.lock", shared=True)
    if lock is None:
        raise InUse(f"{folder} is in use by another streamphi: stop it, or use another --state-dir")
    return lock


def _has_database(folder: Path) -> bool:
    path = folder / database.FILE
    if path.exists() and path.stat().st_size < _SMALLEST_DATABASE:
        raise StoreError(f"{path} has lost its contents: {_REPAIR}")
    return path.exists()
