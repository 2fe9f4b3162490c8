"""At `max_symbols`, unused symbols make room, and what is forgotten doesn't flatter the scores."""

import math
import random
import zipfile
from pathlib import Path

import pytest

from streamphi import Event, Learner
from streamphi.core.symbols.engine.contexts import context_of, counts_of
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.symbols.engine.trie import NODES, ROOT
from tests import naive, sources

CYCLE = ["fill", "cap", "label", "pack"]


def dead(count, first=0):
    return [f"GET /item/{n}" for n in range(first, first + count)]


def assert_recovers(learner):
    assert learner.learn_many(CYCLE * 1000)[-400:].mean() < 0.02
    assert learner.predict().next == "fill"
    assert [max(step, key=step.get) for step in learner.forecast(4)] == CYCLE
    (alert, *_) = learner.learn([Event("never seen")]).alerts[::-1]
    assert (alert.kind, alert.symbol) == ("unusual", "never seen")


@pytest.mark.parametrize(("limit", "count"), [(4096, 4096), (4096, 9000), (10, 1000)])
def test_a_stream_recovers_from_dead_symbols(limit, count):
    learner = Learner(max_symbols=limit)
    learner.learn_many(dead(count))
    assert learner.totals().symbols <= limit
    learner.learn_many(CYCLE * 8000)  # Until the flood's own surprises are no longer recent.
    assert_recovers(learner)


def test_a_snapshot_that_was_stuck_on_overflow_recovers():
    """The first release wrote it, with `max_symbols = 10`, after `dead(300)` and 25 cycles."""
    with zipfile.ZipFile(Path(__file__).with_name("overflowed.zip")) as sections:
        learner = Learner.restore({name: sections.read(name) for name in sections.namelist()})
    assert learner.seq == 400
    assert "(overflow)" not in learner.predict().probabilities
    assert_recovers(Learner.restore(learner.snapshot()))


def test_a_flood_of_new_symbols_scores_badly():
    learner = Learner(max_symbols=64)
    learner.learn_many(dead(64))
    bits = learner.learn([Event(symbol) for symbol in dead(3000, 64)]).surprise_bits
    totals, prediction = learner.totals(), learner.predict()
    assert min(bits) >= math.log2(64)
    assert (totals.hits, totals.repeats, totals.overflowed) == (0, 0, 3000)
    assert prediction.novel > 0.9 and "(overflow)" not in prediction.probabilities
    learner.frozen = True
    assert learner.learn_one("never seen") >= math.log2(64)


def test_noise_past_the_limit_is_not_predicted_better_than_it_can_be():
    bits = Learner(max_symbols=50).learn_many(sources.noise(80, 10_000, seed=0))
    assert bits[2000:].mean() > math.log2(80) - 0.1


def test_symbols_in_use_or_named_in_a_target_outlast_a_flood():
    target = {"name": "soon", "symbols": ["alarm"], "within": 3}
    learner = Learner(max_symbols=20, targets=[target], top=0)
    learner.learn_many(["alarm", *(y for junk in dead(600) for y in (junk, *CYCLE))])
    assert {"alarm", *CYCLE} <= learner.predict().probabilities.keys()
    assert learner.learn_many(["junk", *CYCLE])[1:].max() < 0.2


def test_the_counts_that_stay_are_exact():
    rng, learner = random.Random(0), Learner(max_symbols=12, max_depth=4, forget="never")
    symbols = [*dead(6), *rng.choices("abc", k=150), *dead(2, 6), "z", *rng.choices("abcz", k=150)]
    symbols += ["last", *rng.choices("abcz", k=500)]
    learner.learn_many(symbols)
    trie, names = learner._model.engine.state.trie, [None, *learner._model.alphabet.names[1:]]
    assert learner.totals().overflowed == 1 and names.index("z") < 7 and "last" not in names
    exact = naive.context_counts(symbols, 4)
    nodes = [n for n in range(trie.used[NODES]) if trie.nodes["family"][n] == ROOT]
    rows = {context_of(trie, node): row for node, row in counts_of(trie, nodes).items()}
    assert len(rows) > 200
    for context, row in rows.items():
        if UNSEEN not in context:
            expected = exact[tuple(names[code] for code in context)]
            kept = {symbol: count for symbol, count in expected.items() if symbol in names}
            assert {names[code]: count for code, count in row.items()} == kept


def test_side_values_make_room():
    rng, learner = random.Random(0), Learner(max_symbols=10)
    learner.learn_many(rng.choices("ab", k=300), sides=[{"x": value} for value in dead(300)])
    hints = rng.choices("ab", k=2001)
    bits = learner.learn_many(hints[:-1], sides=[{"x": hint} for hint in hints[1:]])
    assert bits[-200:].mean() < 0.05
    assert learner.report().fields == ["x"]


def test_observations_make_room():
    rng, learner = random.Random(0), Learner(mode="control", actions=["l", "r"], max_symbols=8)
    learner.learn([Event(seen, action="l", reward=0.0) for seen in dead(60)])
    cue = "l"
    for _ in range(800):
        action, paid, cue = rng.choice("lr"), cue, rng.choice("lr")
        learner.learn_one(cue, action=action, reward=action == paid)
    learner.frozen = True
    for cue in "lr":
        learner.learn_one(cue, action="l", reward=0)
        assert learner.predict().action == cue
