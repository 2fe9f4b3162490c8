"""The flow between symbols, and the moves and words of a map's document."""

import random
from collections import Counter
from itertools import pairwise

import pytest
from rich.console import Console

from streamphi import Learner
from streamphi.core.export import dot, mermaid
from streamphi.reports.wording import printable, symbol_words
from streamphi.views.drawing import tree
from streamphi.views.map_document import active_map

WAITS = {"order": 60, "pack": 600, "check": 0}


def orders():
    """Simulated orders that overlap in time, as (time, key, symbol)."""
    chance, events = random.Random(1), []
    for key in range(200):
        time = 1.7e9 + 100 * key
        for symbol in ["order", *["pack", "check"] * chance.randint(1, 3), "ship"]:
            events.append((time, key, symbol))
            time += WAITS.get(symbol, 0)
    return sorted(events, key=lambda event: event[0])


def test_the_flow_counts_each_keys_moves_and_survives_a_restart():
    times, keys, symbols = zip(*(events := orders()), strict=True)
    learner = Learner(time="event")
    learner.learn_many(symbols, keys=keys, times=times)
    by_key = sorted(events, key=lambda event: event[1])
    pairs = Counter((a[2], b[2]) for a, b in pairwise(by_key) if a[1] == b[1])

    flow = learner.flow(16)
    names = [each.symbol for each in flow.symbols]
    assert {(names[m.source], names[m.target]): m.count for m in flow.moves} == pairs
    assert {s.symbol: s.starts for s in flow.symbols if s.starts} == {"order": 200}
    assert {s.symbol: s.ends for s in flow.symbols if s.ends} == {"ship": 200}
    waits = {s.symbol: s.wait_seconds for s in flow.symbols}
    assert waits.pop("ship") is None
    assert waits == pytest.approx(WAITS)
    assert Learner.restore(learner.snapshot()).flow(16) == flow

    cut = learner.flow(2)
    assert (len(cut.symbols), cut.all_symbols, cut.all_moves) == (2, 4, pairs.total())


def test_a_small_process_has_its_ways_out_and_each_arrows_share_of_the_time():
    chance, learner, waited = (
        random.Random(0),
        Learner(time="event", end_symbols=["ok", "no"]),
        Counter(),
    )
    for key in range(100):
        last = "no" if key % 5 == 0 else "ok"
        wait = chance.uniform(100, 200) * (20 if last == "no" else 1)
        times = [1.7e9 + 5000 * key + since for since in (0, 10, 10 + wait)]
        learner.learn_many(["apply", "check", last], keys=[key] * 3, times=times)
        waited.update({"check": 10, last: wait})
    learner.learn_one("apply", key="open", time=times[-1] + 1)
    document = active_map(Learner.restore(learner.snapshot()))
    moves = {document.flow.symbols[move.target].symbol: move for move in document.flow.moves}
    shares = {symbol: seconds / waited.total() for symbol, seconds in waited.items()}
    assert {symbol: move.time_share for symbol, move in moves.items()} == pytest.approx(shares)
    assert moves["no"].count == 20 and moves["no"].mean_seconds == pytest.approx(waited["no"] / 20)
    assert all(document.move_waits) and not document.waits
    assert "ok" in [each.symbol for each in learner.flow(2).symbols]


def test_a_large_map_is_exported_by_its_busiest_states():
    learner = Learner(candidates=["trees"])
    learner.learn_many([*range(100)] * 30)
    report = learner.report()
    assert dot(report).count("[label") - dot(report).count("->") == 40
    assert "40 busiest of 101 states, with 40%" in dot(report) and "40 busiest" in mermaid(report)


def test_a_rule_has_its_long_names_whole():
    names, learner = [f"{'x' * 50} {middle} {'y' * 50}" for middle in ("on", "off")], Learner()
    learner.learn_many(names * 50)
    assert sorted(rule.mentions for rule in active_map(learner).rules) == [[names[1]], [names[0]]]


def test_a_new_learner_and_one_in_control_mode_have_no_flow():
    assert Learner().flow(16) is None
    assert Learner(mode="control", actions=["a", "b"]).flow(16) is None


def test_a_map_with_side_fields_lists_only_moves_that_happened():
    chance, learner, symbols = random.Random(1), Learner(), ["up", "up"]
    clock = [at // 2 % 12 for at in range(5000)]
    for hour in clock:
        # Some hours look further back than others, so that the tree is uneven.
        echoes = [0.9 if symbols[-lag] == "up" else 0.1 for lag in (1, 2)]
        odds = [0.02, 0.98, *echoes][hour * 7 % 12 // 3]
        symbols.append("up" if chance.random() < odds else "down")
    learner.learn_many(symbols[2:], sides=[{"hour": hour} for hour in clock])
    report = learner.report()
    assert report.fields == ["hour"]
    hours = {
        state.id: [int(item.value) for item in state.meaning.items if item and item.field][-1:]
        for state in report.contexts
    }
    moves = [hours[move.source_id] + hours[move.target_id] for move in report.transitions]
    assert {(move[1] - move[0]) % 12 for move in moves if len(move) == 2} == {0, 1}


def test_binned_rewards_give_a_mean():
    learner = Learner(mode="control", actions=["a", "b"], reward_edges=[50])
    for reward in [101, 103] * 20:
        learner.learn_one("x", action="a", reward=reward)
    with (console := Console(width=200)).capture() as drawn:
        console.print(tree(learner.report()))
    assert "a pays 102" in drawn.get()


def test_joiners_stay_and_overrides_show():
    for typed in ("\u0645\u06cc\u200c\u0631\u0648\u0645", "👩\u200d🔧"):
        assert printable(typed) == typed
    assert printable("a\u202eb\n") == "a\\u202eb\\n"


def test_long_symbols_keep_their_ends():
    assert [symbol_words("x" * 80 + end)[-4:] for end in (":on", ":off")] == ["x:on", ":off"]
