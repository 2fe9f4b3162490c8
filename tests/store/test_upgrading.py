"""A state directory of the first release becomes one of this release, and loses nothing."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from streamphi import Learner
from streamphi.settings import Settings
from streamphi.store import Store, StoreError, database, upgrading
from streamphi.store.journal import Commit
from streamphi.stream.stream import Stream


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(Path(__file__).parent / "formats" / "1" / "state", tmp_path / "state")


def knowledge(folder):
    with Store(folder, write=False) as store:
        streams = (store.load(store.catalogue.tail(name)).stream for name in store.names())
        return [(stream.name, stream.learner.predict(), stream.own.ids) for stream in streams]


def test_reading_changes_nothing(folder):
    before = (folder / database.FILE).read_bytes()
    assert len(knowledge(folder)) == 3
    assert (folder / database.FILE).read_bytes() == before


@pytest.mark.parametrize("statements", [0, 3, 8, 15, 25, 10**6])
def test_an_interrupted_migration_loses_nothing_and_goes_on(folder, monkeypatch, statements):
    def failing(*arguments):
        if next(budget, None) is None:
            raise OSError("interrupted")
        database.put(*arguments)

    before, budget = knowledge(folder), iter(range(statements))
    with monkeypatch.context() as patch, Store(folder) as store:
        patch.setattr("streamphi.store.store.put", failing)
        try:
            upgrading.migrate(store, Settings(), accept_loss=False)
        except StoreError:
            assert statements < 10**6
    assert knowledge(folder) == before
    with Store(folder) as store:
        upgrading.migrate(store, Settings(), accept_loss=False)
        assert store.journal.sums["events"] == 900
    assert knowledge(folder) == before


def test_a_damaged_stream_waits_for_a_repair_and_the_others_are_converted(folder, caplog):
    def converted():
        with Store(folder) as store:
            upgrading.migrate(store, Settings(), accept_loss=False)
            store.commit(store.journal.take())
            return len(store.catalogue.latest(10))

    def change_checksums(by):
        with closing(sqlite3.connect(folder / database.FILE)) as db, db:
            db.execute("UPDATE journal SET checksum = checksum + ? WHERE stream = 1", [by])

    before = knowledge(folder)
    change_checksums(1)
    assert converted() == 2
    assert f"Not converted: stream {before[0][0]!r}" in caplog.text
    change_checksums(-1)
    assert converted() == 3
    assert knowledge(folder) == before


@pytest.mark.parametrize("name", ["+", "other"])
def test_a_change_to_the_model_is_found_whatever_tables_streams_have(tmp_path, name):
    old, new = (Settings(model={"top": top}, streams={name: {"top": 9}}) for top in (1, 2))
    with Store(tmp_path) as store:
        store.save(Stream("a/b", Learner(old.for_stream("a/b"))))
        store.commit(Commit(notes={"models": upgrading.models_note(old)}))
        assert upgrading.reconfigured(store, old, accept_loss=False) == []
        assert upgrading.reconfigured(store, new, accept_loss=False) == [1]
