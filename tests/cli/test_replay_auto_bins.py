"""`replay` of recorded messages whose inputs have `bins = "auto"`, and the daemon after it."""

import json

import pytest

from streamphi.store import Store
from streamphi.store.journal import Commit
from tests.cli.replaying import report, written
from tests.wire.decoding import Wire

CONFIG = """
[[inputs]]
topic = "watts/+"
bins = "auto"
[[inputs]]
topic = "door"
side.heat = { topic = "heat", bins = "auto" }
"""


def readings(topic, values, times):
    return [(topic, value) for value in values * times]


@pytest.fixture
def replay(tmp_path):
    """Trains a stored stream, and gives the report and the symbols that it learnt."""

    def run(messages, stream="watts/a"):
        lines = [json.dumps({"topic": topic, "payload": str(value)}) for topic, value in messages]
        predictions = tmp_path / "predictions.jsonl"
        found = report(
            *(written(tmp_path, "\n".join(lines), "m.jsonl"), "--stream", stream),
            *("-c", written(tmp_path, CONFIG, "a.toml"), "--state-dir", tmp_path / "state"),
            *("--predictions", predictions),
        )
        return found, [json.loads(line)["symbol"] for line in predictions.read_text().splitlines()]

    return run


def daemons_inputs(folder):
    with Store(folder / "state") as store:
        return Wire(CONFIG, store.remembered())


@pytest.mark.parametrize("times", [3, 50])
def test_every_reading_is_learnt_and_the_daemon_names_it_alike(replay, tmp_path, times):
    found, symbols = replay(readings("watts/a", [0, 100], times))
    assert symbols == ["0..50", "50..130"] * times and found["skipped"] == {}
    assert any("fewer readings" in note for note in found["notes"]) == (times == 3)
    assert daemons_inputs(tmp_path).each("watts/a", 0, 100) == symbols[:2]


def test_a_long_recording_gets_the_bins_of_a_live_run(replay):
    values = [n * n % 97 + n for n in range(400)]
    live = [symbol for symbol in Wire(CONFIG).each("watts/a", *values) if symbol != "!held"]
    assert replay(readings("watts/a", values, 1))[1] == live


def test_another_stream_is_left_to_choose_its_own(replay, tmp_path):
    replay(readings("watts/a", [0, 100], 3) + readings("watts/b", [1, 2], 3) + [("heat", 20)])
    wire = daemons_inputs(tmp_path)
    assert wire("watts/b", "1") == wire("heat", "20") == ["!held"]


def test_stored_bins_hold_for_a_later_recording(replay):
    replay(readings("watts/a", [0, 100], 3))
    assert replay(readings("watts/a", [60, 70], 3))[1] == ["50..130"] * 6


def test_readings_that_the_daemon_held_come_out_live_and_once(replay, tmp_path):
    wire = Wire(CONFIG)
    assert wire.each("watts/a", 10, 90) == ["!held"] * 2
    with Store(tmp_path / "state") as store:
        store.commit(Commit(remembered=wire.stored))
    assert replay(readings("watts/a", [0, 100], 3))[0]["events"] == 6
    wire = daemons_inputs(tmp_path)
    assert wire("watts/a", "5") == ["0..50", "50..130", "0..50"]
    assert wire.restarted()("watts/a", "5") == ["0..50"]


def test_a_side_values_bins_are_stored_too(replay, tmp_path):
    replay([("heat", 0), ("door", "open"), ("heat", 100), ("door", "shut")] * 3, "door")
    wire = daemons_inputs(tmp_path)
    wire("heat", "100")
    assert wire.event("door", "open").side == {"heat": "50..130"}
