"""Figures that must stay possible through stray times and changed settings. Simulated data."""

import math
import random
from collections import Counter

import pytest

from streamphi import Event, Learner, ModelSettings
from streamphi.core.values import WouldLose

START = 1.7e9
DAY = 86_400


@pytest.mark.parametrize("at", [1, 2, 3])
@pytest.mark.parametrize("stray", [600, 3600, -3600])
def test_no_wait_is_negative_after_an_early_stray_time(at, stray):
    target = {"name": "t", "symbols": ["c"], "within": "1m"}
    learner, rng, waits = Learner(time="event", targets=[target]), random.Random(0), []
    for n in range(100):
        now, key = START + 20 * n, str(n % 3)
        learner.learn([Event(rng.choice("aabbc"), None, key, None, now + stray * (n == at), now)])
        prediction = learner.predict(key)
        waits += filter(None, [*prediction.targets_in["t"], *prediction.next_in])
        learner.advance(now + 10)
    assert len(waits) > 100 and min(waits) > 0


def test_a_target_with_enough_evidence_warns_during_warm_up():
    """A machine has 75 events a year, and stops an hour after each `warn`."""
    target = {"name": "stop", "symbols": ["stop"], "within": "2h", "threshold": 0.5}
    learner, events = Learner(time="event", targets=[target], timezone="UTC"), []
    for cycle in range(25):
        start = START + 14.6 * DAY * cycle
        events += [Event("run", time=start), Event("warn", time=start + 7 * DAY)]
        events.append(Event("stop", time=start + 7 * DAY + 3600))
    alerts = learner.learn(events).alerts
    warned = [each.seq for each in alerts if (each.kind, each.state) == ("target", "raised")]
    assert learner.predict().warming_up
    assert len(warned) >= 15 and {events[seq - 1].symbol for seq in warned} == {"warn"}


def test_a_target_in_events_waits_for_evidence_but_not_for_warm_up():
    target = {"name": "stop", "symbols": ["stop"], "within": 1, "threshold": 0.5}
    alerts = Learner(targets=[target]).learn([*map(Event, ["stop", "run", "warn"] * 30)]).alerts
    assert 20 < alerts[0].seq < 30


@pytest.mark.parametrize("later", ["never", "auto"])
@pytest.mark.parametrize("predictor", ["blend", "active"])
def test_probabilities_sum_to_one_after_counts_have_stopped_ageing(later, predictor):
    rng, learner = random.Random(0), Learner(forget=20, top=0, predictor=predictor)
    learner.learn_many([*"uvwxyz", *rng.choices("abc", k=60)])
    settings = ModelSettings(forget=later, top=0, predictor=predictor)
    for symbol in rng.choices("abc", k=30):
        learner = Learner.restore(learner.snapshot(), settings)
        prediction = learner.predict()
        assert sum(prediction.probabilities.values()) + prediction.novel == pytest.approx(1)
        learner.learn_one(symbol)


@pytest.mark.parametrize("many", ["symbols", "sides"])
def test_lowering_max_symbols_below_what_was_learnt_is_refused(many):
    texts, learner = [str(n % 30) for n in range(300)], Learner()
    if many == "symbols":
        learner.learn_many(texts)
    else:
        learner.learn_many("ab" * 150, sides=[{"x": text} for text in texts])
    lower = ModelSettings(max_symbols=10)
    assert learner.settings.may_lose(lower)
    with pytest.raises(WouldLose, match="max_symbols"):
        Learner.restore(learner.snapshot(), lower)
    assert Learner.restore(learner.snapshot(), lower, accept_loss=True).seq == 300
    assert Learner.restore(learner.snapshot(), ModelSettings(max_symbols=30)).seq == 300


def batched_decisions(batches=60, size=20):
    """A coin decides each batch of cases, and a clerk enters a batch's decisions together."""
    rng = random.Random(0)
    for batch in range(batches):
        keys, decision = [f"{batch}-{n}" for n in range(size)], rng.choice(["yes", "no"])
        for symbol in ("open", decision, "end"):
            yield from (Event(symbol, key=key) for key in keys)


@pytest.mark.parametrize("size", [1, 7, 5000])
def test_the_scores_are_those_of_the_predictions_that_were_published(size):
    events, published, tally = [*batched_decisions()], {}, Counter()
    follower, learner = (Learner(end_symbols=["end"], top=0) for _ in range(2))
    for event in events:
        if prediction := published.get(event.key):
            chance = prediction.probabilities.get(event.symbol, prediction.novel)
            tally["scored"] += 1
            tally["bits"] -= math.log2(chance)
            tally["hits"] += prediction.next == event.symbol
            tally["confidence"] += prediction.probabilities[prediction.next]
        follower.learn([event])
        published[event.key] = follower.predict(event.key)
    for start in range(0, len(events), size):
        learner.learn(events[start : start + size])
        learner = Learner.restore(learner.snapshot()) if start % 700 == 0 else learner
    totals, (_, bins) = learner.totals(), learner.calibration()
    assert totals.hits == tally["hits"] < 0.85 * tally["scored"]
    assert totals.scored == totals.judged == tally["scored"] == 2400
    assert totals.surprise_bits == pytest.approx(tally["bits"], rel=1e-5)
    assert sum(each.count * each.predicted for each in bins) == pytest.approx(tally["confidence"])


def test_a_symbol_that_was_new_to_the_published_prediction_is_new_to_its_rivals_too():
    """All cases open, and then all end in a way that none had before."""
    learner, keys = Learner(), range(500)
    learner.learn_many(["open"] * 500 + ["check"] * 500 + ["close"] * 500, keys=[*keys] * 3)
    totals = learner.totals()
    assert min(totals.active_bits, totals.baseline_bits) > totals.surprise_bits > 2000


def test_slow_cases_that_are_still_open_keep_the_chance_of_being_late_from_falling():
    """One opens each hour. A third each end within 20 days, after 50 to 60, and after 300."""
    rng, events = random.Random(0), []
    for case in range(2200):
        start = START + 3600 * case
        days = rng.choice([rng.uniform(0, 20), rng.uniform(50, 60), 300])
        events += [
            Event(y, key=str(case), time=start + DAY * d) for y, d in [("a", 0), ("z", days)]
        ]
    events = sorted((e for e in events if e.time < START + 90 * DAY), key=lambda e: e.time)
    late = {"name": "late", "late_after": "88d"}
    learner = Learner(time="event", timezone="UTC", end_symbols=["z"], targets=[late])
    learner.learn([*events, Event("a", key="new", time=START + 90 * DAY)])
    assert learner.predict("new").targets["late"] == pytest.approx(1 / 3, abs=0.12)
