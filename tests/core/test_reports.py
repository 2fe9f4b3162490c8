"""A report says as structure what its names say as text."""

import gc
import random
import weakref

import msgspec
import pytest

from streamphi import Learner, MapReport
from streamphi.core.map_report import Context, Item, RewardBin
from streamphi.core.options import ModelSettings
from streamphi.core.symbol_model import SymbolModel
from streamphi.core.symbols.readout.reports import shorten
from streamphi.views.map_document import map_document


def test_a_side_value_keeps_its_field_apart_and_a_prediction_finds_its_state():
    rng, learner, lamp = random.Random(0), Learner(), "on"
    for _ in range(500):
        symbol, lamp = lamp, rng.choice(["on", "b=off"])
        learner.learn_one(symbol, side={"a=b": lamp})
    report = learner.report()
    (now,) = (state for state in report.contexts if state.state == learner.predict().state)
    assert now.meaning == Context([Item(lamp, "a=b")])
    assert now.context == [f"a=b={lamp}"]
    assert msgspec.json.decode(msgspec.json.encode(report), type=MapReport) == report


def test_ids_hold_in_a_shortened_report():
    learner = Learner(candidates=["trees"])
    learner.learn_many([str(n) for n in range(30)] * 40)
    whole, short = learner.report(), learner.report(limit=5)
    assert short == shorten(whole, 5, 5)
    assert [state.id for state in whole.contexts] == list(range(31))
    for move in whole.transitions:
        ends = (whole.contexts[at].state for at in (move.source_id, move.target_id))
        assert (move.source, move.target) == tuple(ends)


def test_actions_that_share_a_bin_have_their_own_means():
    learner = Learner(mode="control", actions=["a: 1", "b"], reward_edges=[0, 5])
    assert learner.report().contexts == []
    for action, reward in [("a: 1", 1), ("b", 4), ("b", 102)] * 2:
        learner.learn_one("o", action=action, reward=reward)
    report = learner.report()
    assert report.rewards == [
        RewardBin("<0", None, 0, None),
        RewardBin("0..5", 0, 5, 2.5),
        RewardBin(">=5", 5, None, 102),
    ]
    assert report.contexts[0].actions["b"].counts == {"0..5": 2, ">=5": 2}
    assert map_document(report).rules[0].rewards == pytest.approx({"a: 1": 1, "b": 53})
    moves = {(move.action, move.reward) for move in report.transitions}
    assert moves == {("a: 1", "0..5"), ("b", "0..5"), ("b", ">=5")}


def test_a_dropped_reader_is_freed_without_the_collector():
    model = SymbolModel(ModelSettings(), {})
    model.reader.prediction(model.reader.told(0), 0, 0, None, None)
    reader = weakref.ref(model.reader)
    gc.disable()
    try:
        del model
        assert reader() is None
    finally:
        gc.enable()
