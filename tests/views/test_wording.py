"""The words for each kind of state, with maps from a real learner."""

import random

import pytest

from streamphi import Learner
from streamphi.reports.wording import TIMES
from streamphi.views.map_document import map_document


def learnt(step, events=8000):
    chance, past, learner = random.Random(1), ["b", "c"], Learner()
    for _ in range(events):
        past.append(step(past, chance))
    learner.learn_many(past)
    return map_document(learner.report())


def words(document):
    return {r.label.replace(TIMES, "x"): r.condition.replace(TIMES, "x") for r in document.rules}


def test_states_that_count_events_since_a_symbol():
    def step(past, chance):
        due = "fire alarm" not in past[-3:] and chance.random() < 0.6
        return "fire alarm" if due else chance.choice("abc")

    assert words(learnt(step)) == {
        "fire alarm": "right after fire alarm",
        "1 since fire alarm": "1 event after fire alarm",
        "2 since fire alarm": "2 events after fire alarm",
        "3+ since fire alarm": "3 or more events after fire alarm",
    }


def test_states_that_count_a_run():
    def step(past, chance):
        return chance.choices("abcd", [8, 1, 1, 1] if past[-1] == past[-2] else [1, 2, 4, 4])[0]

    found = words(learnt(step))
    assert (found["a x1"], found["a x2+"]) == ("after a x1 exactly", "after a x2 or more")


def test_merged_states_name_their_members_and_keep_a_spaced_symbol_whole():
    symbols = ["door open", "b", "c", "d", "e"]

    def step(past, chance):
        if past[-1] == "b":
            return chance.choices(symbols, [9, 1, 1, 1, 1] if past[-2] == "c" else [1, 1, 9, 1, 1])[
                0
            ]
        return chance.choices(
            symbols, [1, 1, 1, 9, 1] if past[-1] == symbols[0] else [1, 5, 3, 1, 1]
        )[0]

    found = words(learnt(step))
    assert found["door open"] == "after door open"
    assert found["c, b"] == "after c, b"
    assert any(
        " or " in condition and condition.endswith("2 others") for condition in found.values()
    )


def test_shares_and_arrows_count_the_symbols_that_the_lists_leave_out():
    document = learnt(lambda past, chance: "a" if past[-1] != "a" else str(chance.randrange(900)))
    rule = document.rules[0]
    assert document.report.shortened["counts"] > 300
    assert rule.seen == pytest.approx(4000, abs=2)
    leaving = [arrow.probability for arrow in document.arrows if arrow.source == rule.state]
    assert sum(leaving) == pytest.approx(1)
