"""What any release stored opens, whole."""

import json
import shutil
from pathlib import Path

import msgspec
import numpy as np
import pytest

from streamphi import Learner
from streamphi.core.symbols.engine.pruning import scale_counts
from streamphi.core.symbols.engine.weights import first_weights, input_names
from streamphi.store import Store
from tests.store import sample, sample_daemon
from tests.store.sample_daemon import SETTINGS, STORED, paid
from tests.store.writing import knows_ids

FORMATS = Path(__file__).parent / "formats"
EXPECTED = json.loads((FORMATS / "1-daemon" / "expected.json").read_text())
PAYLOADS = sample_daemon.streams()


def test_a_stored_directory_opens_with_all_that_it_knew(tmp_path):
    kept = FORMATS / "1"
    expected = json.loads((kept / "expected.json").read_text())
    with Store(shutil.copytree(kept / "state", tmp_path / "state")) as store:
        assert set(store.names()) == expected.keys()
        for name, settings, events in sample.streams():
            stream = store.stream(name, settings.model_copy(update={"top": 0}))
            known = sample.knowledge(stream.learner)
            assert known.pop("chances") == pytest.approx(expected[name].pop("chances"), abs=0.02)
            assert known == expected[name]
            assert knows_ids(stream, events[:1]) == (events[0].id is not None)
            assert len(stream.learner.learn(events).surprise_bits) == len(events)


@pytest.fixture
def store(tmp_path):
    """What the first release's daemon left when it was killed."""
    shutil.unpack_archive(FORMATS / "1-daemon" / "state.zip", tmp_path / "state")
    with Store(tmp_path / "state") as opened:
        yield opened


def ratios(name, learner):
    """Each log loss on the next events, over what the release that stored it paid."""
    losses = paid(learner, PAYLOADS[name][STORED:])
    return {what: losses[what] / bits for what, bits in EXPECTED["bits"][name].items()}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_killed_daemons_streams_predict_as_well_as_they_did(store, name):
    learner = store.stream(name, SETTINGS[name]).learner
    assert (learner.seq, learner.totals().map) == (STORED, EXPECTED["maps"][name])
    assert max(ratios(name, Learner.restore(learner.snapshot())).values()) < 1.01


def test_what_the_blend_has_gained_starts_with_small_steps(store):
    blend = store.stream("logs", SETTINGS["logs"]).learner._model.engine.state.blend
    squares, lane = blend.weights[0, :, 1].ravel(), input_names(48).index("bag of 10")
    assert squares[lane] > 0.5 * squares[:12].mean() > 4
    assert np.median(blend.biases[1::2, 1]) == pytest.approx(5, abs=1)


def test_its_ids_receipts_and_remembered_values_are_there(store):
    assert set(store.names()) == {*SETTINGS, "doors"}
    assert msgspec.to_builtins(dict(store.remembered())) == EXPECTED["remembered"]
    assert max(count for count, _ in store.catalogue.receipts()) == EXPECTED["receipts"]
    sent = [sample_daemon.event_of(PAYLOADS["orders"][at]) for at in (0, STORED - 1)]
    assert knows_ids(store.stream("orders", SETTINGS["orders"]), sent)


def wipe_weights(state):
    state.blend.weights[:] = first_weights(len(state.blend.weights), len(state.blend.extras))


def wipe_slots(state):
    state.blend.slots[:], state.head["slots"] = (0, 0), 0


def wipe_counts(state):
    scale_counts(state.trie, 0.0, 0)


@pytest.mark.parametrize(
    ("name", "wipe"), [("logs", wipe_weights), ("logs", wipe_slots), ("press", wipe_counts)]
)
def test_the_check_notices_what_is_wiped(store, name, wipe):
    learner = store.stream(name, SETTINGS[name]).learner
    wipe(learner._model.engine.state)
    assert ratios(name, learner)["symbols"] > 1.01


def test_the_check_notices_a_wiped_target(store):
    settings = SETTINGS["orders"]
    snapshot = store.stream("orders", settings).learner.snapshot()
    without = Learner.restore(
        snapshot, settings.model_copy(update={"targets": ()}), accept_loss=True
    )
    assert ratios("orders", Learner.restore(without.snapshot(), settings))["soon"] > 1.01
