"""Streams move from a state directory and back with all that they knew."""

import pickle
import shutil
import subprocess
import sys

import pytest

from streamphi.core.values import Event
from streamphi.flink.moving import SeededValues, Seeds, write_state_dir
from streamphi.settings import Settings
from streamphi.store import Store, StoreError, upgrading
from streamphi.store.journal import Commit
from streamphi.stream import records
from streamphi.stream.stream import Stream
from streamphi.wire.decoder import Decoder
from tests.store import sample_daemon
from tests.store.test_formats import FORMATS
from tests.store.writing import Writer

SETTINGS = Settings.model_validate(
    {"inputs": [{"topic": "door", "stream": "door", "changes_only": True}]}
)
LEARN = records.Learn([Event(symbol) for symbol in "abcabd" * 5], records.Heard())


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def loaded(seeds, name):
    return Stream.load(name, seeds.get(name), SETTINGS.limits)


def fill(store):
    """A snapshot, a journal after it, and a last value for `changes_only`."""
    writer = Writer(store)
    writer.begin("door", SETTINGS.for_stream("door"))
    writer.apply("door", LEARN)
    writer.snapshot("door")
    writer.apply("door", LEARN)
    heard = Decoder(SETTINGS).decode("door", b"open", False, 1.0)
    store.commit(Commit(remembered=dict(heard.remembered) | {"other": b"7"}))
    return writer.streams["door"]


@pytest.fixture
def state(tmp_path):
    with Store(tmp_path / "my state?") as store:
        fill(store)
    return store.folder


@pytest.mark.parametrize("killed", [False, True])
def test_a_seed_goes_on_as_its_stream_would_and_no_file_changes(tmp_path, killed):
    folder = tmp_path / "state"
    with Store(folder) as store:
        original = fill(store)
        if killed:  # Its commits are still in SQLite's log.
            folder = shutil.copytree(folder, tmp_path / "killed")
    before, seeds = files(folder), Seeds(folder, SETTINGS)
    assert seeds.get("window") is None
    assert loaded(seeds, "door").apply(LEARN).outputs == original.apply(LEARN).outputs
    seeds.close()
    assert files(folder) == before


def test_format_1_opens_with_its_journal_and_stays_as_it_was(tmp_path):
    shutil.unpack_archive(FORMATS / "1-daemon" / "state.zip", tmp_path)
    own = {name: s.model_dump(exclude_unset=True) for name, s in sample_daemon.SETTINGS.items()}
    before, seeds = files(tmp_path), Seeds(tmp_path, Settings.model_validate({"streams": own}))
    assert seeds.get("doors") is not None
    assert {loaded(seeds, name).learner.seq for name in own} == {sample_daemon.STORED}
    seeds.close()
    assert files(tmp_path) == before


def test_another_process_reads_at_the_same_time(state):
    seeds = Seeds(state, SETTINGS)
    unopened = pickle.dumps(seeds)
    assert seeds.remembered("other") == b"7"
    code = "import pickle, sys; print(int(pickle.load(sys.stdin.buffer).remembered('other')))"
    assert subprocess.check_output([sys.executable, "-c", code], input=unopened).strip() == b"7"


def test_a_daemon_and_a_move_keep_each_other_out(state):
    seeds = Seeds(state, SETTINGS)
    with Store(state):
        with pytest.raises(StoreError, match="in use"):
            seeds.get("door")
        with pytest.raises(StoreError, match="in use"):
            write_state_dir([], state, SETTINGS)
    seeds.get("door")
    with pytest.raises(StoreError, match="in use"):
        Store(state)


def test_a_mistyped_directory_is_named_and_not_made(tmp_path):
    with pytest.raises(StoreError, match="holds no stored streams"):
        Seeds(tmp_path / "stat", SETTINGS).get("door")
    assert not any(tmp_path.iterdir())


def test_an_input_goes_on_from_the_daemons_last_value(state):
    decoder = Decoder(SETTINGS, SeededValues(10, Seeds(state, SETTINGS)))
    heard = [decoder.decode("door", value, False, 2.0) for value in (b"open", b"shut", b"open")]
    assert [each.skips for each in heard] == [["unchanged"], [], []]


def test_a_forgotten_entry_stays_forgotten_after_a_restart_and_on_the_way_back(state):
    seeds = Seeds(state, SETTINGS)
    first, second = SeededValues(10, seeds), SeededValues(10, seeds)
    assert first.get("other") == 7
    first.forget("other")
    second.recall(changes := first.changes())
    assert second.get("other") is None
    items = [("door", seeds.get("door"), changes)]
    seeds.close()
    write_state_dir(items, state, SETTINGS)
    assert seeds.remembered("other") is None


def test_seeded_entries_give_way_at_the_limit(state):
    memory = SeededValues(1, Seeds(state, SETTINGS))
    memory.get("other")
    memory.put("new", 1)
    assert (len(memory), memory.evicted) == (1, 1)


@pytest.mark.parametrize("into", ["my state?", "new"])
def test_the_way_back_opens_as_a_daemon_opens_it(state, into):
    seeds, target = Seeds(state, SETTINGS), state.parent / into
    stream = loaded(seeds, "door")
    seeds.close()
    stream.apply(LEARN)
    assert write_state_dir([("door", stream.save(), [("new", b"1")])], target, SETTINGS) == 1
    with Store(target) as store:
        upgrading.migrate(store, SETTINGS, accept_loss=False)
        assert upgrading.reconfigured(store, SETTINGS, accept_loss=False) == []
        back = store.stream("door", SETTINGS.for_stream("door"))
        assert store.catalogue.tail("door").summary.totals.events == 90
        assert back.apply(LEARN).outputs == stream.apply(LEARN).outputs
        remembered = dict(store.remembered())
        assert (remembered["new"], "other" in remembered) == (b"1", target == state)
