import os
import random
import sqlite3
import stat
import zlib
from contextlib import closing

import pytest

from streamphi import Event, Learner, ModelSettings
from streamphi.store import Store, StoreError, snapshots
from streamphi.store.journal import Commit
from streamphi.stream.records import Advance, Configure, Freeze, Interrupt, Learn, Shrink, stored
from streamphi.stream.stream import Stream
from tests.store.writing import Writer, knows_ids

SETTINGS = ModelSettings(
    time="arrival", timezone="UTC", targets=[{"name": "soon", "symbols": ["c"], "within": "1m"}]
)


def events(start, count=100):
    rng = random.Random(start)
    symbols = rng.choices("abc", [6, 3, 1], k=count)
    return Learn([Event(y, n, arrival=7.0 * n) for n, y in enumerate(symbols, start)])


def same(one, other):
    return (one.predict(), one.report(), one.frozen) == (
        other.predict(),
        other.report(),
        other.frozen,
    )


def sql(folder, statement):
    with closing(sqlite3.connect(folder / "journal.sqlite")) as db, db:
        return db.execute(statement).fetchall()


@pytest.fixture(autouse=True)
def _snapshots_as_files(monkeypatch):
    """These streams are small. `tests/daemon/test_sleep.py` has theirs in the database."""
    monkeypatch.setattr("streamphi.store.store._LARGEST_IN_DATABASE", 0)


@pytest.fixture
def learner(tmp_path):
    """The stream `s` as it was written: three snapshots, with every kind of record among them."""
    with Store(tmp_path) as store:
        writer = Writer(store)
        writer.begin("s", SETTINGS)
        for changes in (
            [events(0)],
            [events(100), Advance(1500.0), Interrupt()],
            [
                events(300),
                Shrink(),
                Configure(stored(SETTINGS.model_copy(update={"top": 2})).values),
            ],
        ):
            writer.apply("s", *changes)
            writer.snapshot("s")
        writer.apply("s", events(400), Advance(3600.0), Freeze(True), events(600, 5))
    return writer.streams["s"].learner


def snapshot_files(folder):
    return sorted((folder / "snapshots").iterdir())


def test_a_stream_comes_back_the_same_with_its_ids(tmp_path, learner):
    with Store(tmp_path) as store:
        found = store.load(store.catalogue.tail("s"))
    assert same(found.stream.learner, learner)
    assert knows_ids(found.stream, events(0).events + events(400).events)


def test_only_two_snapshots_and_the_rows_since_the_older_are_kept(tmp_path, learner):
    assert [path.name for path in snapshot_files(tmp_path)] == ["1-5.snapshot", "1-7.snapshot"]
    assert sql(tmp_path, "SELECT position FROM journal") == [(6,), (7,), (8,)]


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: path.write_bytes(path.read_bytes()[::-1]),
        lambda path: path.write_bytes(b""),
        lambda path: path.unlink(),
    ],
)
def test_a_damaged_snapshot_loses_nothing_even_twice(tmp_path, learner, spoil):
    for _ in range(2):
        with Store(tmp_path) as store:
            spoil(tmp_path / "snapshots" / store.catalogue.tail("s").files[0])
            found = store.load(store.catalogue.tail("s"))
            assert (len(found.damaged), found.lost) == (1, None)
            assert same(found.stream.learner, learner)
            store.save(found.stream)


@pytest.mark.parametrize("what", ["snapshots", "row", "gap"])
def test_a_real_loss_needs_consent(tmp_path, learner, what):
    if what == "snapshots":
        for path in snapshot_files(tmp_path):
            path.write_bytes(b"?")
    elif what == "row":
        sql(tmp_path, "UPDATE journal SET records = replace(records, '\"a\"', '\"b\"')")
    else:
        sql(tmp_path, "UPDATE journal SET position = 9 WHERE position = 8")
    with Store(tmp_path) as store:
        with pytest.raises(StoreError, match="--accept-loss"):
            store.load(store.catalogue.tail("s"))
        store.save(store.stream("s", SETTINGS, accept_loss=True))
        assert store.load(store.catalogue.tail("s")).stream.learner.seq > 100


def test_a_trained_learner_replaces_the_stream_and_keeps_its_ids(tmp_path, learner):
    with Store(tmp_path) as store:
        trained = store.stream("s", learner.settings)
        trained.learner.learn_many("abc")
        store.save(trained)
        store.save(Stream("new", Learner()))
        assert store.stream("absent", SETTINGS) is None
    with Store(tmp_path, write=False) as store:
        assert store.names() == ["s", "new"]
        found = store.load(store.catalogue.tail("s"))
    assert same(found.stream.learner, trained.learner)
    assert knows_ids(found.stream, events(0).events)


def test_a_backup_is_one_moment_although_the_writer_goes_on(tmp_path):
    with Store(tmp_path / "live") as store:
        writer = Writer(store)
        writer.begin("s", SETTINGS)
        writer.apply("s", events(0))
        writer.snapshot("s")
        with Store(tmp_path / "live", write=False) as reader:
            for start in (100, 200, 300):
                writer.apply("s", events(start))
                writer.snapshot("s")
            reader.back_up(tmp_path / "copy")
            with pytest.raises(StoreError, match="not empty"):
                reader.back_up(tmp_path / "copy")
        writer.snapshot("s")
        assert len(snapshot_files(tmp_path / "live")) == 2
    with Store(tmp_path / "copy") as copy:
        found = copy.load(copy.catalogue.tail("s"))
    assert (found.stream.learner.seq, found.damaged) == (100, {})


def test_what_the_inputs_remember_is_kept_and_deleted(tmp_path):
    with Store(tmp_path) as store:
        store.commit(Commit(remembered={"a": b"1", "b": b"2", "c": b"3"}))
        store.commit(Commit(remembered={"a": b"4", "b": None}))
        assert store.remembered() == [("c", b"3"), ("a", b"4")]


def test_a_second_writer_is_refused_until_the_first_has_closed(tmp_path):
    with Store(tmp_path), pytest.raises(StoreError, match="in use"):
        Store(tmp_path)
    Store(tmp_path).close()


def test_a_new_directory_is_private(tmp_path):
    Store(folder := tmp_path / "state").close()
    for path in (folder, folder / "snapshots", folder / "journal.sqlite"):
        assert not path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: sql(folder, "PRAGMA user_version = 99"), "newer streamphi"),
        (lambda folder: (folder / "journal.sqlite").write_bytes(b"?" * 5000), "restore a backup"),
        (lambda folder: (folder / "journal.sqlite").write_bytes(b""), "restore a backup"),
    ],
)
def test_a_database_that_cannot_be_read_is_refused_and_nothing_is_deleted(
    tmp_path, learner, spoil, cause
):
    spoil(tmp_path)
    for write in (False, True):
        with pytest.raises(StoreError, match=cause if write else None):
            Store(tmp_path, write=write)
    assert len(snapshot_files(tmp_path)) == 2


@pytest.mark.parametrize("left", [b"", b"S"])
def test_an_emptied_database_never_passes_for_a_new_directory(tmp_path, left):
    with Store(tmp_path) as store:
        Writer(store).begin("s", SETTINGS)  # It has no snapshot file to give it away.
    (tmp_path / "journal.sqlite").write_bytes(left)
    for write in (False, True):
        with pytest.raises(StoreError, match="restore a backup"):
            Store(tmp_path, write=write)


def test_a_first_start_that_fails_leaves_a_directory_that_opens(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("streamphi.store.database._STEPS", ("no SQL;",))
        with pytest.raises(StoreError):
            Store(tmp_path)
    Store(tmp_path).close()


@pytest.mark.parametrize("newer", ["file", "section", "record"])
def test_what_a_newer_release_wrote_is_no_damage_and_is_never_given_up(tmp_path, learner, newer):
    for path in snapshot_files(tmp_path):
        if newer == "file":
            path.write_bytes(b"streamphi snapshot 99\n" + path.read_bytes().partition(b"\n")[2])
        elif newer == "section":
            sections = snapshots.unpack(path.read_bytes()) | {"format": b"99"}
            path.write_bytes(b"".join(snapshots.pack(sections)))
    if newer == "record":
        row, checksum = '[["novel"]]', zlib.crc32(b'[["novel"]]')
        sql(tmp_path, f"UPDATE journal SET records = '{row}', checksum = {checksum}")
    with Store(tmp_path) as store, pytest.raises(StoreError, match="newer streamphi: upgrade"):
        store.load(store.catalogue.tail("s"), accept_loss=True)


def test_the_name_of_every_new_folder_is_made_durable(tmp_path, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino))
    Store(folder := tmp_path / "new" / "state").close()
    assert {path.stat().st_ino for path in (tmp_path, folder.parent, folder)} <= synced
