"""Brings stored streams up to this release, and up to a changed config."""

import logging
from contextlib import suppress
from functools import cache

import msgspec

from streamphi.core.options import ModelSettings
from streamphi.settings import Settings
from streamphi.store.database import Damaged
from streamphi.store.store import Store
from streamphi.stream.records import stored

log = logging.getLogger("streamphi")


def migrate(store: Store, settings: Settings, *, accept_loss: bool) -> None:
    """Store anew each stream of format 1, which kept no summaries.

    Each is one transaction, and both formats can be read, so an interruption loses nothing.
    A damaged one stays as it is and is tried at the next start. That raises if all are damaged.
    """
    if store.catalogue.notes().get("migrated"):
        return
    query = "SELECT name FROM streams WHERE id NOT IN (SELECT stream FROM summaries)"
    if names := store.catalogue.rows(query):
        log.info("Converting %d stream(s) from an earlier release, once", len(names))
    damaged = []
    for (name,) in names:
        try:
            _store_anew(store, name, settings.for_stream(name), accept_loss)
        except Damaged as error:
            damaged.append(error)
    if damaged and len(damaged) == store.journal.count:
        raise damaged[0]
    for problem in damaged:
        log.error("Not converted: %s", problem)
    if not damaged:
        store.journal.next.notes["migrated"] = True


def _store_anew(store: Store, name: str, settings: ModelSettings, accept_loss: bool) -> None:
    tail = store.catalogue.tail(name)
    assert tail is not None
    found = store.load(tail, settings, accept_loss=accept_loss)
    if found.damaged or found.lost:
        store.set_aside(found)
    for fault in found.faults:
        log.error("Stream %.100r: a fault in streamphi", name, exc_info=fault)
    store.save(found.stream)


def models_note(settings: Settings) -> list[list[str]]:
    """The note `models`: the settings that the stored streams were last found to fit."""
    return [[name, stored(table).fingerprint] for name, table in settings.models()]


def reconfigured(store: Store, settings: Settings, *, accept_loss: bool) -> list[int]:
    """The ids of the streams that this config changes. Raises `StoreError` if that loses anything.

    It looks at no stream if the config is as before, and loads only those that might lose.
    """
    catalogue = store.catalogue
    if catalogue.notes().get("models") == models_note(settings):
        return []
    known = dict(catalogue.rows("SELECT * FROM settings"))

    @cache
    def before(fingerprint: str) -> ModelSettings:
        return ModelSettings.model_validate(msgspec.json.decode(known[fingerprint]))

    changed = []
    for number, name, fingerprint in catalogue.rows("SELECT stream, name, settings FROM summaries"):
        wanted = settings.for_stream(name)
        if fingerprint != stored(wanted).fingerprint:
            changed.append(number)
            if not accept_loss and before(fingerprint).may_lose(wanted):
                with suppress(Damaged):  # It stays unreadable until a loss is accepted.
                    store.stream(name, wanted)
    return changed
