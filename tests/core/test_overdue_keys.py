"""`overdue` for keys. All data is simulated."""

import random

import numpy as np
import pytest

from streamphi import Event, Learner

START = 1.7e9


def learner_of(**settings):
    return Learner(**{"time": "arrival", "timezone": "UTC", "alerts": ["overdue"]} | settings)


def devices(seconds=3000, stalled=range(0)):
    """Ten of them beat about every ten seconds, but for the first while it is stalled."""
    rng = random.Random(0)
    return [
        Event("beat", key=str(n % 10), arrival=START + n + rng.random())
        for n in range(seconds)
        if n % 10 or n not in stalled
    ]


def told(alerts):
    return [(alert.state, alert.key) for alert in alerts if alert.key is not None]


def test_a_stalled_key_is_named_until_it_comes_back():
    learner = learner_of(false_alarm_interval="1d")
    alerts = learner.learn(devices(6000, range(3000, 5000))).alerts
    assert told(alerts) == [("raised", "0"), ("cleared", "0")]
    assert alerts[0].time - alerts[0].silent_seconds == pytest.approx(START + 2990.5, abs=0.5)


def test_an_alert_clears_when_its_key_closes():
    learner = learner_of(false_alarm_interval="1d", key_timeout="2000s")
    alerts = learner.learn(devices(6000, range(3000, 6000))).alerts
    assert told(alerts) == [("raised", "0"), ("cleared", "0")]


def test_a_stalled_key_has_the_highest_score():
    learner = learner_of(false_alarm_interval="1d")
    learner.learn(devices(5000, range(3000, 5000)))
    scores = learner._pipeline.overdue_keys.scores(learner.clock.now)
    assert np.flatnonzero(scores >= 1).tolist() == [learner._pipeline.keys.slot("0")]
    assert np.count_nonzero(scores < 1) == 9


def test_batches_snapshots_and_timers_change_no_alert():
    events = devices(2500, range(1000, 2400))
    live, alerts = learner_of(false_alarm_interval="1h"), []
    for n, event in enumerate(events):
        while live.next_due < event.arrival:
            alerts += live.advance(live.next_due)
        alerts += live.learn([event]).alerts
        live = live if n % 200 else Learner.restore(live.snapshot())
    assert learner_of(false_alarm_interval="1h").learn(events).alerts == alerts != []


def test_keys_that_simply_end_raise_no_flood():
    events = [Event(str(n % 20), key=str(n // 20), arrival=START + n) for n in range(10_000)]
    learner = learner_of()
    alerts = learner.learn(events).alerts + learner.advance(START + 86_400)
    assert len(told(alerts)) <= 8


def test_downtime_stalls_no_key():
    learner, events = learner_of(false_alarm_interval="1h"), devices(20_000)
    learner.learn(events[:2000])
    learner.interrupt()
    assert told(learner.learn(events[19_000:]).alerts) == []
