"""Removes streams from a state directory, or asks the daemon that has it to."""

import sqlite3
import time
from contextlib import closing
from pathlib import Path

from streamphi.store import database
from streamphi.store.catalogue import Removal
from streamphi.store.database import StoreError, explained, put, transaction
from streamphi.store.store import InUse, Store
from streamphi.wire.held import held_for

_PATIENCE_SECONDS = 30  # A daemon looks every second, once it has started.


def remove(folder: Path, removals: list[Removal]) -> int:
    """Remove the streams, leaving no copy of their events, and return how many went.

    A daemon keeps any that has had an event after its `idle_since`.
    """
    try:
        with Store(folder) as store:
            for removal in removals:
                if tail := store.catalogue.tail(removal.name):
                    store.journal.remove(tail)
            held = held_for({removal.name for removal in removals}, store.remembered())
            store.journal.next.remembered = dict.fromkeys(held)
            store.commit(store.journal.take())
    except InUse:
        with explained(folder):
            _ask_daemon(folder, removals)
    with explained(folder), closing(database.connect(folder / database.FILE, upgrade=False)) as db:
        kept = {number for (number,) in db.execute("SELECT id FROM streams")}
        gone = {str(removal.id) for removal in removals if removal.id not in kept}
        _erase(folder, db, gone)
    return len(gone)


def _erase(folder: Path, db: sqlite3.Connection, ids: set[str]) -> None:
    """Rewrite the database, whose free space and log hold deleted rows, and delete the files."""
    _delete(folder / "damaged", ids)
    db.executescript("PRAGMA temp_store = FILE; VACUUM;")
    deadline = time.monotonic() + _PATIENCE_SECONDS
    # The log can be emptied only once every reader that could see those streams has finished.
    while db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
        if time.monotonic() > deadline:
            raise StoreError(
                f"the streams are removed, but another process still reads {folder}: "
                "when it has finished, erase their remains with: inspect --remove --idle 9999d"
            )
        time.sleep(0.1)
    _delete(folder / "snapshots", ids)


def _delete(folder: Path, ids: set[str]) -> None:
    for path in folder.glob("*.snapshot"):
        if path.name.partition("-")[0] in ids:
            path.unlink(missing_ok=True)


def _ask_daemon(folder: Path, removals: list[Removal]) -> None:
    with closing(database.connect(folder / database.FILE, upgrade=False)) as db:
        if database.version(db) < database.VERSION:
            raise StoreError(f"{folder} is in use by an earlier release of streamphi: stop it")
        with transaction(db):
            put(db, "removals", removals)
        left, deadline = len(removals) + 1, 0.0
        while waiting := db.execute("SELECT count(stream) FROM removals").fetchone()[0]:
            if waiting < left:
                left, deadline = waiting, time.monotonic() + _PATIENCE_SECONDS
            elif time.monotonic() > deadline:
                db.execute("DELETE FROM removals WHERE stream IS NOT NULL")
                raise StoreError(
                    f"{folder} is in use, but no daemon answers: {waiting:,} stream(s) were kept"
                )
            time.sleep(0.1)
