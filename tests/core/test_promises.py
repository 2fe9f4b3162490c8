"""What every learner promises, whatever its settings and whichever kind of map is active."""

import math
import random

import msgspec
import pytest

from streamphi import Event, Learner
from streamphi.core.values import Outcome
from tests import sources

COUNT = 1500
DOOR = {"name": "door", "start": 0, "transitions": {0: {"a": 1}, 1: {"b": 0}}}
TARGETS = [
    {"name": "soon", "symbols": ["alarm"], "within": 3, "threshold": 0.6},
    {"name": "timed", "symbols": ["alarm"], "within": "1m", "threshold": 0.6},
]


def events(symbols, **makers):
    rng = random.Random(0)
    return [
        Event(y, **{n: make(rng, t) for n, make in makers.items()}) for t, y in enumerate(symbols)
    ]


def with_sides():
    pairs = zip(*sources.noisy_copy(COUNT, seed=0), strict=True)
    return [Event(y, side={name: str(value) for name, value in side.items()}) for y, side in pairs]


def steps():
    rng, world = random.Random(0), sources.CueMaze(0)
    taken = [(action, *world.step(action)) for action in rng.choices(world.actions, k=COUNT)]
    return [Event(seen, action=action, reward=reward) for action, seen, reward in taken]


TIMER = sources.alarm_timer(COUNT, seed=0)[0]
RUNS = [y for k in range(COUNT // 21) for y in ("ab"[k % 2] * 14 + "c" * 7)]
# The timer's symbols are renamed twice, and dead ones come between them.
CROWDED = [f"{y}{t // 550}" if t % 25 else f"dead{t}" for t, y in enumerate(TIMER)]
CASES = {
    "tree": ({}, events(sources.tree_source(sources.UNCLOSED, COUNT, seed=0)[0])),
    "since": ({"horizon": 3}, events(TIMER)),
    "run": ({"max_depth": 2, "predictor": "active"}, events(RUNS)),
    "merged": ({"horizon": 2}, events(sources.twin_symbols(COUNT, seed=0)[0])),
    "table": ({"machines": [DOOR]}, events(TIMER)),
    "side": ({"horizon": 2}, with_sides()),
    "icost": ({"criterion": "icost"}, with_sides()),
    "half-life": ({"forget": 200}, events(TIMER)),
    "deep": ({"max_depth": 64, "penalty": "cubic"}, events(TIMER)),
    "pruned": ({"max_contexts": 1000, "max_symbols": 30}, events(sources.noise(40, COUNT, 0))),
    "crowded": ({"max_symbols": 12, "horizon": 2}, events(CROWDED)),
    "crowded sides": (
        {"max_symbols": 12, "criterion": "icost"},
        events(CROWDED, side=lambda rng, t: {"x": str(t // 40 + rng.randrange(3))}),
    ),
    "crowded control": (
        {"mode": "control", "actions": ["left", "right"], "max_symbols": 2},
        steps(),
    ),
    "keys": (
        {"max_keys": 20, "end_symbols": ["alarm"], "key_timeout": "5m", "targets": TARGETS},
        events(TIMER, key=lambda rng, _: str(rng.randrange(30)), arrival=lambda _, t: 1e9 + 7 * t),
    ),
    "time": (
        {"time": "arrival", "timezone": "UTC", "targets": TARGETS},
        events(TIMER, arrival=lambda _, t: None if t % 400 > 380 else 1e9 + t // 10 * 50),
    ),
    "keyed batches": (
        {
            "time": "event",
            "timezone": "Europe/Paris",
            "max_keys": 25,
            "end_symbols": ["alarm"],
            "key_timeout": "5m",
        },
        events(
            TIMER,
            key=lambda rng, _: str(rng.randrange(30)),
            time=lambda rng, t: (
                None
                if t % 700 > 690
                else 1e9 + 7 * t + 900 * (t // 400) - 60 * (rng.random() < 0.01)
            ),
        ),
    ),
    "cases": (
        {
            "time": "event",
            "timezone": "UTC",
            "max_keys": 25,
            "end_symbols": ["alarm"],
            "targets": [
                {"name": "late", "late_after": "5m", "budget": 0.2},
                {"name": "due", "late_after": "due", "threshold": 0.6},
                {"name": "hot", "reading": "heat", "above": 0.9, "within": "2m", "threshold": 0.2},
            ],
        },
        events(
            TIMER,
            key=lambda rng, _: str(rng.randrange(27)),
            time=lambda _, t: None if t % 700 > 690 else 1e9 + 7 * t + 9000 * (t // 400),
            due=lambda rng, t: (
                1e9 + 7 * t + 9000 * (t // 400) + 400 if rng.random() < 0.3 else None
            ),
            side=lambda rng, t: {"amount": str(rng.randrange(900))} if t % 5 == 0 else None,
            readings=lambda rng, t: {"heat": rng.random()} if t > 50 and t % 3 else None,
        ),
    ),
    "batches": ({}, events(TIMER, arrival=lambda _, t: 1e9 + t // 50 + 100 * (t > 1400))),
    "control": ({"mode": "control", "actions": ["left", "right"]}, steps()),
}
each_case = pytest.mark.parametrize(("settings", "stream"), CASES.values(), ids=CASES)


def all_said(learner):
    key = learner.latest_key
    said = learner.predict(key), learner.forecast(3, key), learner.report(), learner.raised()
    return *said, learner.target_scores(), learner.calibration(), learner.next_due


@each_case
def test_probabilities_sum_to_one_and_are_what_the_next_event_pays(settings, stream):
    learner = Learner(top=0, **settings)
    for event in stream[:600]:
        prediction = learner.predict(event.key)
        listed = prediction.probabilities
        assert sum(listed.values()) + prediction.other + prediction.novel == pytest.approx(1)
        assert list(listed.values()) == sorted(listed.values(), reverse=True)
        assert not prediction.ahead or prediction.ahead[0] == listed
        expired = learner.totals().keys_expired
        (bits,) = learner.learn([event]).surprise_bits
        if event.action is None and learner.totals().keys_expired == expired:
            kinds = learner.settings.max_symbols if learner.totals().overflowed else 1
            paid = listed.get(event.symbol) or prediction.novel / kinds
            assert bits == pytest.approx(-math.log2(paid), abs=1e-6)


@pytest.mark.slow
@each_case
def test_batches_equal_single_events_and_reading_changes_nothing(settings, stream):
    singly, whole, outcomes = Learner(**settings), Learner(**settings), []
    for count, event in enumerate(stream):
        outcomes.append(singly.learn([event]))
        singly.predict(event.key)
        if count % 300 == 0:
            all_said(singly)
    outcome = whole.learn(stream)
    for field in ("surprise_bits", "active_bits", "switches", "alerts"):
        assert getattr(outcome, field) == [x for each in outcomes for x in getattr(each, field)]
    assert all_said(whole) == all_said(singly)


@each_case
def test_a_batch_can_give_the_prediction_after_each_of_its_events(settings, stream):
    singly, whole, predictions = Learner(**settings), Learner(**settings), []
    for event in stream[:900]:
        singly.learn([event])
        predictions.append(singly.predict(event.key))
    outcome = whole.learn(stream[:900], into=Outcome([], [], [], predictions=[]))
    assert outcome.predictions == predictions
    assert all_said(whole) == all_said(singly)


@each_case
def test_a_restored_snapshot_continues_identically(settings, stream):
    unbroken, broken, start = Learner(**settings), Learner(**settings), 0
    for end in (0, 1, 40, 700, len(stream)):
        assert broken.learn(stream[start:end]) == unbroken.learn(stream[start:end])
        broken, start = Learner.restore(broken.snapshot()), end
        assert all_said(broken) == all_said(unbroken)


@each_case
def test_a_frozen_learner_follows_but_does_not_learn(settings, stream):
    learner = Learner(**settings)
    learner.learn(stream[:800])
    learner.frozen, before = True, learner.report()
    learner.learn([*stream[800:1000], msgspec.structs.replace(stream[1000], symbol="strange")])
    learner = Learner.restore(learner.snapshot())
    assert learner.frozen and learner.seq == 1001
    assert all_said(learner)[2].contexts == before.contexts
    learner.frozen = False
    assert math.isfinite(sum(learner.learn(stream[1001:]).surprise_bits))
    assert all_said(learner)[2].cost_bits != before.cost_bits


@each_case
def test_a_shrunk_learner_goes_on(settings, stream):
    learner = Learner(**settings)
    learner.learn(stream[:800])
    for _ in range(12):
        learner.shrink()
        all_said(learner)
    assert math.isfinite(sum(learner.learn(stream[800:]).surprise_bits))
    assert b"null" not in msgspec.json.encode(learner.predict(learner.latest_key).probabilities)


@pytest.mark.parametrize("kind", ["tree", "since", "run", "merged"])
def test_those_cases_do_reach_each_kind_of_map(kind):
    settings, stream = CASES[kind]
    switches = Learner(**settings).learn(stream).switches
    assert any(switch.name.startswith(kind) for switch in switches)


def test_the_three_ways_to_learn_agree():
    symbols = [*TIMER, 6, 6.0, "6", True]
    one, many = Learner(), Learner()
    assert [one.learn_one(y) for y in symbols] == many.learn_many(iter(symbols)).tolist()
    assert one.predict() == many.predict()
    assert one.raised() == many.raised()
    assert one.totals().symbols == 6


@pytest.mark.parametrize("change", [Learner.select, Learner.shrink])
def test_a_prediction_is_not_reused_after_the_model_has_changed(change):
    asked, unasked = (Learner(switch_margin_bits=0) for _ in range(2))
    for at in range(0, 1200, 7):
        asked.predict()
        change(asked), change(unasked)
        assert [*asked.learn_many(TIMER[at : at + 7])] == [*unasked.learn_many(TIMER[at : at + 7])]


def test_learning_can_stop_at_a_switch():
    learner, stream = Learner(), CASES["tree"][1]
    outcome = learner.learn(stream, until_switch=True)
    assert [switch.seq for switch in outcome.switches] == [len(outcome.surprise_bits)]
    assert learner.seq == outcome.switches[0].seq < len(stream)


def test_a_learner_without_events_says_so():
    learner = Learner()
    prediction = learner.predict()
    assert (prediction.next, prediction.probabilities, prediction.novel) == (None, {}, 1)
    assert learner.learn_many([]).tolist() == []
    assert (learner.select(), learner.report().cost_bits) == (None, 0)
