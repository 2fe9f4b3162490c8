"""Forecasts and long-run figures, against closed forms and brute-force enumeration."""

import math
import re
from itertools import product

import pytest

from streamphi import Learner
from streamphi.core import export
from streamphi.core.symbols.readout import long_run
from tests import naive, sources


def learnt(symbols, **settings):
    learner = Learner(top=0, **settings)
    learner.learn_many(symbols)
    learner.select()
    return learner


def entropy(p):
    return -p * math.log2(p) - (1 - p) * math.log2(1 - p)


@pytest.mark.slow
def test_a_two_state_chain_agrees_with_its_closed_forms():
    up, down = 0.1, 0.3
    symbols, _ = sources.tree_source({"0": up, "1": 1 - down}, 60_000, seed=0)
    target = {"name": "soon", "symbols": ["1"], "within": 5}
    learner = learnt(
        [*symbols, "0"], horizon=6, targets=[target], values={"1": 8}, predictor="active"
    )
    prediction, share = learner.predict(), up / (up + down)
    expected = [share * (1 - (1 - up - down) ** k) for k in range(1, 7)]
    assert [step["1"] for step in prediction.ahead] == pytest.approx(expected, abs=0.01)
    assert prediction.targets["soon"] == pytest.approx(1 - (1 - up) ** 5, abs=0.01)
    averages = learner.report().long_run
    assert averages.frequencies["1"] == pytest.approx(share, abs=0.01)
    assert averages.mean_value == pytest.approx(8 * averages.frequencies["1"])
    rate = (1 - share) * entropy(up) + share * entropy(down)
    assert averages.entropy_rate_bits == pytest.approx(rate, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["tree", "since", "merged"])
def test_forecasts_agree_with_enumeration(kind):
    symbols, state_of = {
        "tree": (
            sources.tree_source(sources.UNCLOSED, 5000, 0)[0],
            naive.tree({(), ("1",), ("1", "0")}),
        ),
        "since": (sources.alarm_timer(5000, 0)[0], naive.since("alarm", 8)),
        "merged": (sources.twin_symbols(5000, 0)[0], lambda past: past[0] in ("a", "c", "e")),
    }[kind]
    wanted, steps = symbols[0], 4
    learner = learnt(
        symbols, horizon=steps, targets=[{"name": "t", "symbols": [wanted], "within": steps}]
    )
    prediction, counts = learner.predict(), naive.state_counts(symbols, state_of)
    assert prediction.map.startswith(kind)

    def chance(sequence):
        past, total = naive.past(symbols, len(symbols))[:20], prediction.probabilities[sequence[0]]
        for k in range(1, len(sequence)):
            row = counts[state_of((*sequence[:k][::-1], *past))]
            total *= row[sequence[k]] / row.total()
        return total

    table = {sequence: chance(sequence) for sequence in product(set(symbols), repeat=steps)}
    near = {"abs": prediction.novel + 1e-3}
    for k, step in enumerate(prediction.ahead):
        assert step[wanted] == pytest.approx(
            sum(p for s, p in table.items() if s[k] == wanted), **near
        )
    assert prediction.targets["t"] == pytest.approx(
        sum(p for s, p in table.items() if wanted in s), **near
    )
    assert learner.forecast(steps) == prediction.ahead
    found = learner.continuations(steps, 3)
    assert [p for _, p in found] == pytest.approx(sorted(table.values())[:-4:-1], rel=0.01)
    for sequence, p in found:
        assert learner.sequence_probability(sequence) == pytest.approx(p)
        assert table[tuple(sequence)] == pytest.approx(p, rel=0.01)


@pytest.mark.parametrize("direct_states", [0, long_run.DIRECT_STATES])
def test_periodic_and_reducible_chains(direct_states, monkeypatch):
    monkeypatch.setattr(long_run, "DIRECT_STATES", direct_states)
    cycle = learnt("abac" * 100)
    assert cycle.report().long_run.frequencies == pytest.approx({"a": 0.5, "b": 0.25, "c": 0.25})
    assert cycle.report().long_run.entropy_rate_bits == pytest.approx(0)
    assert [max(step, key=step.get) for step in cycle.forecast(8)] == [*"abacabac"]
    trapped = learnt("ab" * 200 + "xyz" * 50).report().long_run.frequencies
    assert trapped == pytest.approx(dict.fromkeys("xyz", 1 / 3))


def test_a_cycle_too_long_to_solve_directly_is_still_even():
    cycle = [str(n) for n in range(long_run.DIRECT_STATES + 100)]
    frequencies = learnt(cycle * 8).report().long_run.frequencies
    assert frequencies == pytest.approx(dict.fromkeys(cycle, 1 / len(cycle)), rel=0.02)


def test_a_forecast_averages_over_side_values_to_come():
    symbols, sides = sources.noisy_copy(5000, seed=0)
    learner = Learner(horizon=2)
    learner.learn_many([*symbols, "0"], sides=[*sides, {"x": 1}])
    assert [step["1"] for step in learner.predict().ahead] == pytest.approx([0.9, 0.5], abs=0.06)


def test_a_shortened_report_says_so():
    report = learnt([str(n) for n in range(30)] * 40, candidates=["trees"]).report(limit=5)
    assert len(report.contexts) == len(report.transitions) == 5
    assert report.shortened["contexts"] == 31


def test_diagrams_keep_symbols_as_text():
    report = learnt(['a"]; x -> y', "b\\", "<c>|\n"] * 50).report()
    for text, arrow in ((export.dot(report), " -> "), (export.mermaid(report), "-->")):
        bare = re.sub(r'"(\\.|[^"\\\n])*"', "", text)
        assert bare.count(arrow) == len(report.transitions) == 4
        assert not {*bare} & {*'"<\\'}


def test_a_long_top_lists_the_same_as_a_short_one():
    symbols = sources.noise(150, 2000, 0)
    short, long = (Learner(top=top) for top in (5, 100))
    for learner in (short, long):
        learner.learn_many(symbols)
    few, many = short.predict(), long.predict()
    assert len(many.probabilities) == 100
    assert [*many.probabilities.items()][:5] == [*few.probabilities.items()]
    assert sum(many.probabilities.values()) + many.other + many.novel == pytest.approx(1)
