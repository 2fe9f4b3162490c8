"""Side values that stay with their key, and fields that must earn their place. Simulated data."""

import random

import numpy as np
import pytest

from streamphi import Event, Learner
from streamphi.core.symbols.fields.audition import Audition
from streamphi.core.symbols.fields.values import ABSENT, value_of
from streamphi.core.values import Outcome

SETTINGS = {"end_symbols": ["good", "bad"], "alerts": []}


def orders(count, noise, decides="amount"):
    """Ten at a time. The first event has every attribute, and one of them decides the last."""
    rng, events = random.Random(0), []
    for first in range(0, count, 10):
        cases = []
        for key in range(first, first + 10):
            side = {
                "amount": str(rng.randrange(1000)),
                "shop": rng.choice(["north", "south", "web"]),
            }
            is_bad = int(side["amount"]) > 500 if decides == "amount" else side["shop"] == "web"
            side = {decides: side[decides]}
            side |= {f"noise {n}": "x" * (n % 2) + str(rng.randrange(2**n)) for n in range(noise)}
            steps = ["pack", "check", "bad" if is_bad else "good"]
            cases.append(
                [Event("order", side=side, key=str(key)), *(Event(y, key=str(key)) for y in steps)]
            )
        events += [event for step in zip(*cases, strict=True) for event in step]
    return events


def said(learner, events):
    return learner.learn(events, into=Outcome(predictions=[])).predictions


def share_right(events, predictions):
    guesses = {each.key: each.next for each in predictions if each.symbol == "check"}
    ends = [each for each in events if each.symbol in ("good", "bad")][-300:]
    return np.mean([guesses[each.key] == each.symbol for each in ends])


@pytest.mark.parametrize("noise", [0, 29])
def test_a_number_on_the_first_event_is_compared_by_size_and_named(noise):
    events, learner = orders(1000, noise), Learner(**SETTINGS)
    assert share_right(events, said(learner, events)) >= 0.97
    learner.learn_many(
        ["order", "pack", "check"], keys="kkk", sides=[{"amount": 777.5}, None, None]
    )
    why = learner.explain("k").next
    assert why.symbol == "bad" and ("amount over 50" in why.text or "amount over 49" in why.text)
    assert learner.report().fields == ["amount"]


@pytest.mark.parametrize("noise", [0, 29])
def test_a_name_stays_with_its_key(noise):
    events, learner = orders(600, noise, decides="shop"), Learner(**SETTINGS)
    assert share_right(events, said(learner, events)) == 1
    assert any("shop=web" in state.state for state in learner.report().contexts)


def test_thirty_fields_of_noise_enter_no_map_and_take_little_memory():
    rng, bare, wide = random.Random(0), Learner(), Learner()
    symbols = rng.choices("abc", k=3000)
    sides = [
        {"count": at, **{str(n): rng.randrange(2**n) for n in range(29)}} for at in range(3000)
    ]
    bits = [bare.learn_many(symbols), wide.learn_many(symbols, sides=sides)]
    assert bits[1].mean() < 1.01 * bits[0].mean() and not wide._model.columns.questions
    assert wide.memory_bytes < 1.5 * bare.memory_bytes and not wide.totals().side_overflowed


def test_batches_and_snapshots_change_nothing():
    events = orders(200, 6, decides="shop")
    wanted, learner, found = said(Learner(**SETTINGS), events), Learner(**SETTINGS), []
    for first in range(0, len(events), 77):
        learner = Learner.restore(learner.snapshot())
        found += said(learner, events[first : first + 1]) + said(
            learner, events[first + 1 : first + 77]
        )
    assert found == wanted and "shop=" in "".join(each.state for each in found)


def test_the_kernel_holds_and_answers_as_a_dict_would():
    events, learner = orders(300, 6), Learner(**SETTINGS)
    learner.learn(events[:-10])
    model, held = learner._model, {}
    for event in events[:-10]:
        held.setdefault(event.key, {}).update(event.side or {})
    (question,) = model.columns.questions
    for key in map(str, range(290, 300)):
        slot = learner._slot(key)
        row = {
            name: model._waiting.tables.keys[slot, at] for name, at in model._waiting.places.items()
        }
        assert row == {name: np.float32(value_of(text)) for name, text in held[key].items()}
        answer = question.item(model.engine.state.histories[slot, question.column, 0]).value
        assert answer.startswith("over") == (int(held[key]["amount"]) > question.edge)


def test_an_edge_is_found_exactly_among_absent_values_and_texts():
    rng = np.random.default_rng(0)
    values = rng.integers(0, 1000, 2000).astype(np.float32)
    came = 1 + (values > 123)
    values[::7], values[::11] = ABSENT, value_of("n/a")
    question = Audition(np.zeros(2000), came).by_size("x", values)
    is_number = (values >= 0) & (values < 1000)
    assert (question.answers(values) == np.where(is_number, came + 1, 1)).all()
