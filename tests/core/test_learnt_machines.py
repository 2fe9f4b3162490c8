"""Learnt machines, as a user meets them. Simulated data."""

import random

import numpy as np
import pytest

from streamphi import Event, Learner
from streamphi.core import export
from streamphi.core.kit.packing import Section, pack
from streamphi.core.map_report import Learnt
from streamphi.core.symbols.engine import past
from streamphi.core.symbols.growing.search import MOST_EDGES
from streamphi.core.values import DamagedSnapshot, Outcome
from tests import sources
from tests.automata import END, Automaton, latched

SOURCE = Automaton("deterministic", seed=3, states=9, symbols=5)


def cases(strings, first=0, open_cases=7):
    """The strings as keys, several of them under way at any time."""
    rng, running, events = random.Random(0), [], []
    waiting = [(str(key), list(each)) for key, each in enumerate(strings, first)]
    while waiting or running:
        if waiting and len(running) < open_cases:
            running.append(waiting.pop())
        key, rest = running[at := rng.randrange(len(running))]
        events.append(Event(rest.pop(0), key=key))
        if not rest:
            del running[at]
    return events


@pytest.fixture(scope="module")
def events():
    return cases(SOURCE.strings(3000, seed=0))[:16_000]


@pytest.fixture(scope="module")
def stored(events):
    learner = Learner(end_symbols=[END], alerts=[])
    learner.learn(events)
    return learner.snapshot()


@pytest.mark.parametrize("alike", [False, True])
def test_a_mode_has_two_states_named_after_its_switches(alike):
    learner = Learner()
    learner.learn_many([*latched(3000, seed=1, alike=alike), "stop", "start", *"abcde" * 20])
    report = learner.report()
    assert {state.state for state in report.contexts} == {"via start", "via stop"}
    assert learner.predict().state == learner.explain().next.state == "via start"
    assert report.states == 2 and report.memory is None and not report.within_theorem
    assert "via start" in export.dot(report) and "via stop" in export.mermaid(report)
    on = next(state for state in report.contexts if state.state == "via start")
    assert isinstance(on.meaning, Learnt) and on.meaning.way[-1] == "start"


def test_a_frozen_stream_predicts_as_its_source_does(stored):
    learner = Learner.restore(stored)
    assert learner.report().states == SOURCE.states
    learner.frozen = True
    tests = SOURCE.strings(300, seed=1)
    bits = sum(learner.learn(cases(tests, first=10_000)).surprise_bits)
    assert bits / sum(map(SOURCE.bits, tests)) == pytest.approx(1, abs=0.01)


def test_one_endless_stream_gives_its_machine_too():
    source, learner = Automaton("deterministic", seed=3, states=6, symbols=4, ends=False), Learner()
    learner.learn_many(source.strings(1, seed=0, longest=8000)[0])
    report = learner.report()
    assert report.name.startswith("learnt") and report.states <= source.states


def test_noise_gets_one_state_however_often_a_machine_is_grown():
    learner = Learner()
    for seed in range(8):
        learner.learn_many(sources.noise(6, 300, seed))
        learner.select()
        assert learner.totals().map_states == 1


def test_the_counts_are_those_of_all_events_in_their_states(stored, events):
    """Also of those that came before the machine, and of keys that were open at its switch."""
    report = Learner.restore(stored).report()
    moves = {(move.source, move.symbol): move.target for move in report.transitions}
    counts, states = {state.state: {} for state in report.contexts}, {}
    start = Learner.restore(stored).predict("new").state
    for event in events:
        row = counts[state := states.get(event.key, start)]
        row[event.symbol] = row.get(event.symbol, 0) + 1
        states[event.key] = moves[state, event.symbol]
    assert counts == {state.state: state.counts for state in report.contexts}


def test_batches_and_snapshots_change_nothing(events):
    settings = {"end_symbols": [END], "alerts": [], "horizon": 2}
    whole, parted, said = Learner(**settings), Learner(**settings), []
    wanted = whole.learn(events[:1500], into=Outcome(predictions=[]))
    for first in range(0, 1500, 300):
        parted = Learner.restore(parted.snapshot())
        said += parted.learn(events[first : first + 300], into=Outcome(predictions=[])).predictions
    assert said == wanted.predictions and said[-1].map.startswith("learnt")
    whole.learn(events[1500:])
    for part in (events[1500:8192], events[8192:9000], events[9000:]):
        parted = Learner.restore(parted.snapshot())
        parted.learn(part)
    assert parted.report() == whole.report()


def test_a_machine_follows_a_change_and_a_new_symbol_leaves_its_state_alone():
    learner, other = Learner(), {"start": "open", "stop": "close"}
    learner.learn_many([*latched(3000, seed=0), "start", "never seen"])
    assert learner.predict().state == "via start"
    swapped = {"a": "c", "c": "a", **other}
    learner.learn_many([swapped.get(symbol, symbol) for symbol in latched(20_000, seed=1)])
    assert {"via open", "via close"} <= {state.state for state in learner.report().contexts}


def test_a_stream_stored_without_a_past_keeps_its_map_and_then_finds_a_cheaper():
    symbols, old = latched(3000, seed=0), Learner(candidates=["trees"])
    old.learn_many(symbols)
    snapshot = old.snapshot()
    columns = Section(snapshot, "counts", 1).take_all()
    older = {name: each for name, each in columns.items() if not name.startswith(("past", "moves"))}
    snapshot["counts"] = pack(1, None, older)
    learner = Learner.restore(snapshot, Learner().settings)
    assert learner.predict() == old.predict()
    learner.learn_many(latched(1000, seed=1))
    assert learner.report().states == 2


def test_the_past_is_bounded_and_a_machine_is_charged_for_what_it_missed():
    learner = Learner(max_contexts=1000, forget="never")
    bits = learner.learn_many(latched(3 * past.STRIDE, seed=0)).sum()
    assert len(learner._model.engine.past) == past.STRIDE
    learner.select()
    assert learner.report().cost_bits == pytest.approx(bits, rel=0.02)
    assert learner.report().states == 2


def test_a_machine_outlives_the_forgetting_of_symbols():
    symbols, learner = latched(4000, seed=0), Learner(max_symbols=16)
    rare = [y if at % 40 or len(y) > 1 else f"rare {at}" for at, y in enumerate(symbols)]
    learner.learn_many([*rare, "start", "a"])
    assert learner.totals().overflowed > 0 and learner.predict().state == "via start"


@pytest.mark.parametrize("settings", [{}, {"forget": 300}, {"penalty": "cubic"}, {"max_depth": 0}])
def test_a_machine_outlives_a_flood_of_new_symbols(settings):
    learner = Learner(**settings)
    learner.learn_many(latched(1500, seed=0))
    assert learner.predict().map.startswith("learnt")
    learner.learn_many(range(5000))
    learner.select()
    assert Learner.restore(learner.snapshot()).predict() == learner.predict()
    assert learner._model.engine.state.moves.size <= MOST_EDGES


def test_moves_that_lead_nowhere_are_refused(stored):
    learner = Learner.restore(stored)
    learner._model.engine.state.moves[2, 1] = 999
    with pytest.raises(DamagedSnapshot):
        Learner.restore(learner.snapshot())


def test_the_blend_does_not_learn_to_lean_on_what_other_keys_just_did():
    """Cases are decided in batches, all one way, and the next batch opens right after."""
    rng, learner, hits = random.Random(0), Learner(end_symbols=["yes", "no"], alerts=[]), []
    for batch in range(120):
        keys, verdict = [f"{batch}-{n}" for n in range(25)], rng.choice(["yes", "yes", "yes", "no"])
        learner.learn_many(["open"] * len(keys), keys=keys)
        hits.append(-np.log2(learner.predict(keys[0]).probabilities.get(verdict, 1e-3)))
        learner.learn_many([verdict] * len(keys), keys=keys)
    assert np.mean(hits[40:]) < 1.0  # The entropy is 0.81 bits.


def test_a_frozen_stream_trusts_the_map_at_a_start_and_the_blend_where_states_are_hidden():
    strings = Automaton("hidden", 102).strings(4000, seed=1)
    learner = Learner(end_symbols=[END])
    keys = [key for key, string in enumerate(strings) for _ in string]
    learner.learn_many([symbol for string in strings for symbol in string], keys=keys)
    learner.frozen = True
    at_start = learner.explain("new").next.blend_weight
    learner.learn_many(max(strings, key=len)[:9], keys=["new"] * 9)
    assert at_start < 0.2 and learner.explain("new").next.blend_weight > 0.4
