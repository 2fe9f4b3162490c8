"""An incident must not silence its own `unusual` alerts."""

import random

import pytest

from streamphi import Event, Learner

GOOD, BAD = ["login", "work", "logout"], ["login", "CRASH", "logout"]


def raised(learner, symbols):
    alerts = learner.learn([Event(symbol) for symbol in symbols]).alerts
    return [alert.symbol for alert in alerts if (alert.kind, alert.state) == ("unusual", "raised")]


def test_a_frozen_stream_flags_every_broken_session():
    learner = Learner()
    learner.learn_many(GOOD * 5000)
    learner.frozen = True
    assert raised(learner, BAD * 200).count("CRASH") == 200
    assert raised(learner, BAD * 3000).count("CRASH") == 3000


def test_so_does_a_frozen_controller():
    learner = Learner(mode="control", actions=["go"])
    learner.learn([Event("on", action="go", reward=1.0)] * 1500)
    learner.frozen = True
    learner.learn([Event("on", action="go", reward=-50.0)] * 200)
    assert learner.totals().unusual == 200


@pytest.mark.parametrize("rounds", [40, 150])
def test_an_incident_does_not_raise_a_learning_streams_threshold(rounds):
    rng, learner, steps = random.Random(0), Learner(), [f"step {n}" for n in range(100)]
    learner.learn_many(steps * rounds)
    incident = [y for _ in range(150) for y in steps[rng.randrange(90) :][:10]]  # Out of order.
    bits = Learner.restore(learner.snapshot()).learn_many(incident)
    assert len(raised(learner, incident)) >= 0.9 * (bits > 8).sum() > 75
    learner.learn_many(steps * 10)
    assert "step 50" in raised(learner, ["step 0", "step 50"])


def test_a_snapshot_in_mid_incident_changes_nothing():
    symbols = random.Random(0).choices(range(300), [1 / (n + 1) ** 2 for n in range(300)], k=4000)
    unbroken, broken = Learner(false_alarm_rate=0.01), Learner(false_alarm_rate=0.01)
    for at in range(0, 4000, 80):
        part = list(map(str, symbols[at : at + 80]))
        assert raised(broken, part) == raised(unbroken, part)
        broken = Learner.restore(broken.snapshot())


@pytest.mark.parametrize("rate", [0.001, 0.01])
def test_a_steady_stream_keeps_its_false_alarm_rate(rate):
    symbols = random.Random(0).choices(range(20), [0.6**n for n in range(20)], k=100_000)
    learner = Learner(false_alarm_rate=rate, max_depth=2)
    learner.learn_many(symbols)
    assert 0.6 * rate < learner.totals().unusual / len(symbols) < 1.3 * rate


def test_a_lasting_change_becomes_normal():
    rng, learner = random.Random(0), Learner(max_depth=2)
    learner.learn_many(GOOD * 3000)
    wide = [str(rng.randrange(500)) for _ in range(20_000)]
    assert len(raised(learner, wide[:10_000])) > 500
    assert len(raised(learner, wide[10_000:])) < 30
