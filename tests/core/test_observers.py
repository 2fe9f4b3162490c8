"""The timeline and its observers: memory, codes, freezing and changed settings. Simulated data."""

import gc
import random
import tracemalloc
import weakref
from itertools import product

import pytest

from streamphi import Event, Learner, ModelSettings
from streamphi.core.values import WouldLose

START = 1.7e9
SOON = {"name": "soon", "symbols": ["fault"], "within": "1m", "threshold": 0.5}
NEXT = SOON | {"name": "next", "within": 1}
MACHINE = {"name": "m", "start": "a", "transitions": {"a": {"fault": "b"}, "b": {"*": "a"}}}
CONTROL = {"mode": "control", "actions": ["go"]}


def events(count, keys=5, symbols=("run", "warn", "fault")):
    rng = random.Random(0)
    return [
        Event(
            rng.choice(symbols),
            key=str(n % keys),
            side={"shift": str(n % 2)},
            time=START + 10 * n,
            action="go",
            reward=n % 2,
        )
        for n in range(count)
    ]


@pytest.mark.parametrize(
    "settings",
    [{}, CONTROL, {"targets": [SOON, NEXT], "horizon": 2, "machines": [MACHINE], "time": "event"}],
    ids=["plain", "control", "targets"],
)
def test_a_dropped_learner_is_freed_without_the_garbage_collector(settings):
    def use():
        learner = Learner(**settings)
        learner.learn(events(200))
        for each in (learner, Learner.restore(learner.snapshot())):
            each.advance(START + 10**5), each.predict("1"), each.forecast(2), each.report()
            each.select(), each.shrink(), each.predict()
        return weakref.ref(learner._model)

    use()  # Loading kernels leaves garbage of its own.
    gc.collect()
    gc.disable()
    try:
        assert use()() is None
        assert gc.collect() == 0
    finally:
        gc.enable()


@pytest.mark.parametrize("targets", [[], [SOON], [NEXT]], ids=["none", "timed", "counted"])
@pytest.mark.parametrize("prefix", ["", "k" * 1000, "ключ" * 100], ids=["short", "long", "wide"])
def test_memory_counts_keys_and_their_text(prefix, targets):
    learner, count = Learner(targets=targets), 500
    learner.learn([Event("a", key="first", arrival=START)] * 200)
    before = learner.memory_bytes
    tracemalloc.start()
    for n in range(count):
        learner.learn([Event("a", key=f"{prefix}{n}", arrival=START + n / count)])
    learner.snapshot()
    traced, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert learner.memory_bytes - before == pytest.approx(traced, rel=0.25)


def test_shrinking_drops_the_idlest_keys_only_where_they_fill_the_memory():
    few, many = Learner(), Learner(targets=[NEXT], warm_up=0)
    few.learn(events(1000))
    assert few.shrink() == [] and (few.totals().keys, few.totals().prunes) == (5, 1)

    keys = [f"{n:01000}" for n in range(1000)]
    many.learn_many(["fault"] * 2000, keys=keys * 2)
    before = many.memory_bytes
    cleared = many.shrink()
    assert [(alert.key, alert.state) for alert in cleared] == [(k, "cleared") for k in keys[:500]]
    assert {alert.key for alert in many.raised()} == set(keys[500:])
    assert many.memory_bytes < 0.75 * before and many.totals().prunes == 0


def test_a_frozen_stream_keeps_its_threshold_of_silence():
    learner = Learner()
    learner.learn([Event("beat", arrival=START + 10 * n) for n in range(2000)])
    learner.frozen = True
    slower = [Event("beat", arrival=START + 20_000 + 100 * n) for n in range(1, 51)]
    alerts = learner.learn(slower).alerts
    assert [alert.state for alert in alerts if alert.kind == "silence"] == [
        "raised",
        "cleared",
    ] * 50


def test_a_timed_target_follows_its_symbols_to_their_new_codes():
    learner, now = Learner(targets=[SOON], max_symbols=8, timezone="UTC"), START
    learner.learn([Event(f"early{n}", arrival=now) for n in range(5)])
    for symbol in random.Random(0).choices(["run", "warn"], k=300):
        learner.learn([Event(symbol, arrival=(now := now + 100))])
        if symbol == "warn":
            learner.learn([Event("fault", arrival=now + 10)])
    codes = dict(learner._model.alphabet.codes)

    def after(symbol):
        copy = Learner.restore(learner.snapshot())
        copy.learn([Event(symbol, arrival=now + 100)])
        return copy.predict().targets["soon"]

    before = {name: after(name) for name in ("run", "warn")}
    learner.learn([Event("new", key="other", arrival=now + 11)])
    assert any(learner._model.alphabet.codes[name] != codes[name] for name in before)
    assert {name: after(name) for name in before} == pytest.approx(before, abs=0.02)
    assert before["warn"] > 0.9 and before["run"] < 0.1


def test_settings_that_may_not_lose_never_do():
    choices = [
        *({}, CONTROL, {"max_keys": 2}, {"max_contexts": 1000}, {"machines": [MACHINE]}),
        *({"targets": [SOON]}, {"targets": [NEXT]}, {"targets": [SOON | {"within": "2m"}]}),
        {"targets": [SOON, SOON | {"name": "twin", "within": "60s", "symbols": ["fault"] * 2}]},
        {"max_depth": 2, "max_symbols": 2, "max_side_fields": 0, "alerts": []},
    ]
    snapshots = []
    for each in choices:
        learner = Learner(**each)
        learner.learn(events(400))
        snapshots.append((learner.settings, learner.snapshot()))
    for (old, snapshot), each in product(snapshots, choices):
        new = ModelSettings(**each)
        try:
            Learner.restore(snapshot, new)
        except WouldLose:
            assert old.may_lose(new), (old, new)
        else:
            assert not old.may_lose(new) or new.max_contexts < old.max_contexts, (old, new)
