"""Removes streams from a state directory, or asks the daemon that has it to."""

import time
from contextlib import closing
from pathlib import Path

from streamphi.store import database
from streamphi.store.catalogue import Removal
from streamphi.store.database import StoreError, explained, put, transaction
from streamphi.store.store import InUse, Store

_PATIENCE_SECONDS = 30  # A daemon looks every second, once it has started.


def remove(folder: Path, removals: list[Removal]) -> None:
    """Returns when they are gone. A daemon keeps any that has had an event after `idle_since`."""
    try:
        with Store(folder) as store:
            for removal in removals:
                if tail := store.catalogue.tail(removal.name):
                    store.journal.remove(tail)
            store.commit(store.journal.take())
    except InUse:
        with explained(folder):
            _ask_daemon(folder, removals)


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
