"""The paper's results on seeded, simulated sources. docs/paper.md says which test shows which."""

import random
from statistics import fmean

import pytest

from streamphi import Event, Learner
from streamphi.core.symbols.engine.user_machine import memory
from streamphi.core.symbols.selection.maps import Tree
from tests import naive, sources

pytestmark = pytest.mark.slow

CRITERIA = ("conditional", "cost", "icost", "ocost")


def leaves(learner):
    contexts = (state.context for state in learner.report().contexts)
    return {"".join(context) for context in contexts if None not in context}


@pytest.mark.parametrize("penalty", ["sparse_bic", "bic"])
@pytest.mark.parametrize("tree", [sources.UNCLOSED, sources.OTHER_TREE])
def test_theorem_26_a_sources_tree_is_selected_and_kept(tree, penalty):
    kept = 0
    for seed in range(20):
        symbols, _ = sources.tree_source(tree, 20_000, seed)
        learner = Learner(penalty=penalty, candidates=["trees"])
        learner.learn_many(symbols[:8000])
        switches = learner.totals().switches
        assert leaves(learner) == tree.keys(), seed
        learner.learn_many(symbols[8000:])
        kept += learner.totals().switches == switches
    assert kept >= 19  # The theorem is about the limit. Before it, chance can pay for one split.


def test_machines_do_not_displace_a_sources_tree():
    for seed in range(10):
        learner = Learner()
        learner.learn_many(sources.tree_source(sources.UNCLOSED, 20_000, seed)[0])
        assert leaves(learner) == sources.UNCLOSED.keys(), seed


@pytest.mark.parametrize("alphabet", [2, 200])
def test_theorem_26_noise_gets_one_state(alphabet):
    for seed in range(20):
        symbols, learner = sources.noise(alphabet, 10_000, seed), Learner()
        learner.learn_many(symbols[:2000])
        switches = learner.totals().switches
        assert learner.totals().map_states == 1, seed
        learner.learn_many(symbols[2000:])
        assert learner.totals().switches == switches, seed


@pytest.mark.parametrize("seed", range(3))
def test_theorem_26_a_timer_gets_its_machine(seed):
    (symbols, own_bits), learner = sources.alarm_timer(30_000, seed), Learner()
    assert learner.learn_many(symbols).mean() <= 1.015 * own_bits
    report = learner.report()
    assert (report.name, report.kind, report.states) == ("since-alarm-8", "machine", 9)


def test_a_merged_machine_beats_its_tree():
    symbols, _ = sources.twin_symbols(20_000, seed=0)
    both, trees = Learner(), Learner(candidates=["trees"])
    for learner in (both, trees):
        learner.learn_many(symbols)
    assert (both.report().states, trees.report().states) == (2, 6)
    assert both.report().cost_bits < trees.report().cost_bits - 100
    assert both.totals().active_bits < trees.totals().active_bits


def test_proposition_27_a_tree_of_memory_20_is_found():
    tree = {"1" + "0" * k: 0.08 for k in range(20)} | {"0" * 20: 0.7}
    learner = Learner(max_depth=32, candidates=["trees"])
    learner.learn_many(sources.tree_source(tree, 100_000, seed=0)[0])
    assert leaves(learner) == tree.keys()
    assert learner.report().memory == 20


def test_memory_follows_the_data_and_not_the_depth():
    shallow, deep = Learner(max_depth=24), Learner(max_depth=64)
    for learner in (shallow, deep):
        learner.learn_many(sources.noise(4, 5000, seed=0))
    assert deep.totals().contexts == shallow.totals().contexts < 4 * 5000


def test_closure_gives_a_transition_function():
    codes, tree = [1, 1, 1, 1], Tree((0,), [(), (2,), (2, 1)])
    state = tree.locate([codes])
    for code in random.Random(0).choices([1, 2], k=200):
        state, codes = tree.step(state, [code]), [code, *codes]
        assert tree.source(state) == naive.tree(tree.inner)(tuple(codes))


def test_definition_24_memory():
    last_two = [[0, 1], [2, 3], [0, 1], [2, 3]]
    latch = [[0, 1, 0], [0, 1, 1]]  # The third symbol leaves the state as it is.
    assert [memory(moves) for moves in ([[0, 0]], last_two, latch)] == [0, 2, None]


def parity_source(count):
    def chances(history):
        return {"a": 0.3, "odd" if history.count("a") % 2 else "even": 0.2, "b": 0.5}

    return sources.drawn(chances, count, seed=0)[0]


PARITY = {"name": "parity", "start": 0, "transitions": {0: {"a": 1}, 1: {"a": 0}}}


def test_a_users_machine_competes_and_may_lie_outside_the_theorem():
    symbols, learner = parity_source(3000), Learner(machines=[PARITY])
    learner.learn_many(symbols)
    report = learner.report()
    assert (report.name, report.memory, report.within_theorem) == ("parity", None, False)
    assert report.cost_bits == pytest.approx(naive.cost(symbols, lambda past: past.count("a") % 2))


def test_a_late_candidate_neither_wins_nor_loses_by_the_events_that_it_missed():
    def beat_every_tree():
        """A learnt machine finds parity too, and without missing any event."""
        costs = learner.report().candidates
        tree = min(each.cost_bits for each in costs if each.kind == "tree")
        return {each.name for each in costs if each.cost_bits < tree - 2} & {"useless", "parity"}

    symbols, learner = parity_source(3000), Learner(candidates=["trees"])
    learner.learn_many(symbols[:2000])
    useless = PARITY | {"name": "useless", "transitions": {0: {"b": 1}, 1: {"b": 0}}}
    settings = Learner(machines=[useless, PARITY]).settings
    learner = Learner.restore(learner.snapshot(), settings)
    learner.learn_many(symbols[2000:2010])
    assert not beat_every_tree()
    learner.learn_many(symbols[2010:])
    assert beat_every_tree() == {"parity"}


def test_a_late_side_field_wins_only_if_it_helps():
    symbols, sides = sources.noisy_copy(6000, seed=0)
    for name, fields in (("junk", []), ("x", ["x"])):
        learner = Learner()
        learner.learn_many(symbols[:5000])
        learner.learn_many(symbols[5000:], sides=[{name: side[name]} for side in sides[5000:]])
        learner.select()
        assert learner.report().fields == fields


def test_all_criteria_agree_without_side_information():
    symbols, _ = sources.tree_source(sources.UNCLOSED, 3000, seed=0)
    plain = Learner(candidates=["trees"])
    plain.learn_many(symbols)
    for criterion in CRITERIA:
        # A constant side value makes the criteria run on the closure, with nothing to tell.
        learner = Learner(criterion=criterion, candidates=["trees"])
        learner.learn_many(symbols, sides=[{"x": 0}] * len(symbols))
        assert leaves(learner) == sources.UNCLOSED.keys()
        assert learner.report().data_bits == pytest.approx(plain.report().data_bits)


def test_theorem_29_icost_selects_the_map_that_the_symbols_need():
    for seed in range(3):
        symbols, _ = sources.tree_source(sources.OTHER_TREE, 8000, seed)
        learner = Learner(criterion="icost", candidates=["trees"])
        learner.learn_many(symbols, sides=[{"junk": x} for x in sources.noise(2, 8000, 99)])
        assert leaves(learner) == sources.OTHER_TREE.keys()


def test_a_noisy_copy_is_used_by_default_and_missed_by_icost():
    symbols, sides = sources.noisy_copy(10_000, seed=0)
    default, hidden = Learner(), Learner(criterion="icost")
    bits = default.learn_many(symbols, sides=sides).mean()
    hidden.learn_many(symbols, sides=sides)
    assert (default.report().states, default.report().fields) == (2, ["x"])
    assert bits <= 0.469 + 0.03
    assert hidden.report().states == 1


def test_a_missing_side_value_is_a_value_of_its_own():
    symbols, sides = sources.noisy_copy(2000, seed=0)
    learner = Learner()
    learner.learn_many(symbols, sides=[{"x": side["x"] or None} for side in sides])
    assert {"x=1", "x=(missing)"} <= {state.state for state in learner.report().contexts}


def changed_source(seed):
    before, _ = sources.tree_source(sources.UNCLOSED, 50_000, seed)
    after, _ = sources.tree_source(sources.OTHER_TREE, 12_000, seed)
    return [Event(y) for y in before + after], sources.tree_source(sources.OTHER_TREE, 10**5, 0)[1]


@pytest.mark.parametrize("seed", range(3))
def test_the_active_map_follows_a_change(seed):
    stream, entropy = changed_source(seed)
    auto, never = (Learner(forget=how).learn(stream).active_bits for how in ("auto", "never"))
    assert fmean(auto[58_000:]) <= entropy + 0.06 < fmean(never[58_000:])


def test_a_stationary_source_is_never_taken_for_a_change():
    makers = (
        lambda seed: sources.tree_source(sources.UNCLOSED, 100_000, seed)[0],
        lambda seed: sources.alarm_timer(100_000, seed)[0],
        lambda seed: sources.twin_symbols(100_000, seed)[0],
        lambda seed: sources.noise(30, 100_000, seed),
    )
    for seed in range(20):
        learner = Learner()
        learner.learn_many(makers[seed % len(makers)](seed))
        assert learner.totals().changes == 0, seed
