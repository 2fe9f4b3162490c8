"""Moves streams from a daemon's state directory into the job, and back. It needs no Flink."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import msgpack

from streamphi.core.values import Snapshot
from streamphi.flink.entries import Entry
from streamphi.settings import Settings
from streamphi.store import Store
from streamphi.stream.stream import Stream
from streamphi.wire.remembered import Change, RememberedValues

_FORGOTTEN = b"null"  # It reads as an absent entry does, but the seeds aren't asked again.


class Seeds:
    """A stopped daemon's streams. Any number of processes may read them, and no file changes.

    The directory opens at the first question, and no daemon can start on it until `close`.
    Each question may raise `StoreError`.

    What the inputs remember is named by a hash, so no entry can be attributed to a stream, and
    `get` gives none. Look them up with `remembered`, or give the decoder a `SeededValues`.
    """

    def __init__(self, directory: Path | str, settings: Settings) -> None:
        self._directory, self._settings = Path(directory).absolute(), settings

    @cached_property
    def _store(self) -> Store:
        return Store(self._directory, write=False, at_rest=True, limits=self._settings.limits)

    def close(self) -> None:
        if store := vars(self).pop("_store", None):
            store.close()

    def get(self, name: str) -> Snapshot | None:
        """For `Stream.load`: the stream with its journal applied, under the config's settings."""
        stream = self._store.stream(name, self._settings.for_stream(name))
        return None if stream is None else stream.save()

    def remembered(self, entry: str) -> bytes | None:
        return self._store.catalogue.remembered(entry)


class SeededValues(RememberedValues):
    """Takes an entry that it lacks from the seeds, and lists that among its `changes`."""

    def __init__(self, size: int, seeds: Seeds) -> None:
        super().__init__(size)
        self._seeds = seeds

    def get(self, name: str) -> Any:
        self._take(name)
        return super().get(name)

    def put(self, name: str, value: object) -> bool:
        self._take(name)
        return super().put(name, value)

    def forget(self, name: str) -> None:
        evicting = len(self._entries) > self._size
        if evicting or self._seeds.remembered(name) is None:
            super().forget(name)
        else:
            super().put(name, None)

    def _take(self, name: str) -> None:
        if name not in self._holding(name) and (stored := self._seeds.remembered(name)):
            self._changes.append((name, stored))
            self.recall([(name, stored)])


class Exported(NamedTuple):
    """What left the job under one name. Inputs may remember something before there is a stream."""

    name: str
    snapshot: Snapshot | None
    remembered: list[Change]


def returning(exports: Iterable[bytes]) -> Iterator[Exported]:
    """Reads what `Keeper.export` wrote."""
    for name, entry in map(msgpack.Decoder(tuple[str, Entry]).decode, exports):
        yield Exported(name, entry.snapshot, entry.remembered)


def write_state_dir(items: Iterable[Exported], directory: Path | str, settings: Settings) -> int:
    """Store the items for a daemon, and return how many streams there were.

    A stream replaces any of its name, and the directory's others stay. So writing into the seeds'
    directory keeps what the job never touched, and an interrupted move can be run again.
    Raises `StoreError`, as for a directory that a daemon or a job holds.
    """
    count = 0
    with Store(Path(directory), limits=settings.limits) as store:
        for name, snapshot, remembered in items:
            changes = {entry: None if value == _FORGOTTEN else value for entry, value in remembered}
            store.journal.next.remembered.update(changes)
            if snapshot is not None:
                store.save(Stream.load(name, snapshot, settings.limits))
                count += 1
        store.commit(store.journal.take())
    return count
