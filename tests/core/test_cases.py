"""Deadlines, attributes and readings as inputs of targets. Simulated data."""

import math
import random
from collections import defaultdict

import numpy as np
import pytest

from benchmarks import cases as simulated
from streamphi import Event, Learner, ModelSettings
from streamphi.core.attributes.kernel import NUMBER, OWN_TRAITS, deviations
from streamphi.core.values import Outcome
from streamphi.core.waits.traits import PLACES, trait_odds

START, HOUR = 1.7e9, 3600.0
TIMED = {"time": "event", "timezone": "UTC", "end_symbols": ["done"]}
LATE = {"name": "late", "late_after": "10h", "threshold": 0.6}


def orders(count, due=False):
    """A rush order takes 1 to 3 hours, and a slow one 2 to 22. One begins each hour."""
    rng, events = random.Random(0), []
    for case in range(count):
        kind, start = rng.choice(["rush", "slow"]), START + HOUR * case
        hours = rng.uniform(1, 3) if kind == "rush" else rng.uniform(2, 22)
        events.append(
            Event(kind, key=str(case), time=start, due=start + 10 * HOUR if due else None)
        )
        events.append(Event("done", key=str(case), time=start + hours * HOUR))
    return sorted(events, key=lambda event: event.time)


@pytest.mark.parametrize("late_after", ["10h", "due"])
def test_the_chance_of_being_late_follows_the_case_and_rises_as_time_passes(late_after):
    learner = Learner(targets=[LATE | {"late_after": late_after}], **TIMED)
    events = orders(800, due=True)
    assert learner.learn(events[:3], into=Outcome(predictions=[])).predictions[0].targets == {
        "late": None
    }
    learner.learn(events[3:])
    now = events[-1].time + 1
    for kind in ("rush", "slow"):
        learner.learn_one(kind, key=kind, time=now, due=now + 10 * HOUR)
    assert learner.predict("rush").targets["late"] < 0.1
    assert learner.predict("slow").targets["late"] == pytest.approx(0.6, abs=0.12)
    assert [each.key for each in learner.keys("late")] == ["slow", "rush"]
    chances = []
    for hours in (3, 6, 9, 10.1):
        learner.advance(now + hours * HOUR)
        chances.append(learner.predict("slow").targets["late"])
    assert chances == sorted(chances) and chances[2] > 0.85 and chances[3] == 1
    assert "slow" in [alert.key for alert in learner.raised() if alert.target]
    assert "deadline has passed" in learner.explain("slow").targets["late"].text


def test_a_deadlines_record_is_a_naive_count_of_its_alerts():
    learner, events = Learner(targets=[LATE], alerts=["target"], **TIMED), orders(600)
    alerts, times = learner.learn(events).alerts, defaultdict(list)
    for event in events:
        times[event.key].append(event.time)
    late = {key for key, (first, last) in times.items() if last - first > 10 * HOUR}
    warned = {alert.key for alert in alerts if alert.came_true}
    (score,) = learner.target_scores()
    assert score.episodes == len(late) and score.episodes_warned > 0.9 * len(late)
    assert warned == late and learner.raised() == []
    assert score.lead_unit == "seconds" and score.log_loss_bits < 0.8 * score.base_log_loss_bits
    assert score.calibration_error < 0.1 and score.open_questions == 0


def test_a_key_without_a_due_time_has_no_chance_of_missing_it():
    learner = Learner(targets=[LATE | {"late_after": "due"}], **TIMED)
    learner.learn(events := orders(200))
    learner.learn_one("slow", key="new", time=events[-1].time)
    assert learner.predict("new").targets == {"late": None}


def test_a_changed_deadline_applies_to_the_open_keys():
    learner = Learner(targets=[LATE], **TIMED)
    learner.learn(events := orders(400))
    learner.learn_one("slow", key="new", time=(now := events[-1].time))
    settings = ModelSettings(targets=[LATE | {"late_after": "1h"}], **TIMED)
    learner = Learner.restore(learner.snapshot(), settings)
    learner.advance(now + 1.5 * HOUR)
    assert learner.predict("new").targets == {"late": 1}


@pytest.mark.parametrize(
    "wrong",
    [
        {"late_after": "1h", "within": 3},
        {"late_after": "soon"},
        {"late_after": "1h", "symbols": ["a"]},
        {"reading": "heat", "within": 3},
        {"reading": "heat", "above": 1, "below": 0, "within": 3},
        {"symbols": ["a"], "above": 1, "within": 3},
    ],
)
def test_a_target_that_asks_two_things_or_none_is_refused(wrong):
    with pytest.raises(ValueError, match="targets"):
        Learner(targets=[{"name": "t"} | wrong])


def test_an_outcome_is_unknown_while_only_the_quick_cases_have_ended():
    """Those that don't pay at once go to collection, 300 hours later."""
    rng, events = random.Random(0), []
    for case in range(1200):
        steps = [("paid", 1)] if rng.random() < 0.4 else [("remind", 5), ("collect", 300)]
        for symbol, hours in [("fine", 0), *steps, ("done", steps[-1][1])]:
            events.append(Event(symbol, key=str(case), time=START + HOUR * (case + hours)))
    events.sort(key=lambda event: event.time)
    target = {"name": "collect", "symbols": ["collect"], "within": "end"}
    learner, early = Learner(targets=[target], **TIMED), START + 290 * HOUR
    said = learner.learn([e for e in events if e.time < early], into=Outcome(predictions=[]))
    assert {each.targets["collect"] for each in said.predictions if each.key_known} == {None}
    assert learner.target_scores()[0].open_questions > learner.target_scores()[0].questions
    said = learner.learn([e for e in events if e.time >= early], into=Outcome(predictions=[]))
    last = {each.symbol: each.targets["collect"] for each in said.predictions}
    assert last["remind"] > 0.9 and last["fine"] == pytest.approx(0.6, abs=0.2)


def test_an_amount_on_the_first_event_decides_by_its_size_and_is_named():
    learner, events = simulated.amount_learner(), simulated.amounts(1500)
    learner.learn(events)
    for key, amount in (("small", 431.07), ("large", 577.31)):
        learner.learn_one("open", key=key, side={"amount": amount}, time=events[-1].time)
        learner.learn_one("check", key=key, time=events[-1].time)
    assert learner.predict("small").targets["bad"] < 0.5 < learner.predict("large").targets["bad"]
    words = learner.explain("large").targets["bad"].factors[0].text.split()
    assert words[:2] == ["amount", "over"] and 480 < float(words[2]) < 520


def test_traits_are_a_naive_running_standardisation():
    rng, seen = random.Random(0), defaultdict(list)
    learner = Learner(targets=[{"name": "t", "symbols": ["x"], "within": "end"}])
    for _ in range(25):
        key, amount, heat = rng.choice("ab"), rng.uniform(-50, 900), rng.gauss(20, 3)
        learner.learn_one("x", key=key, side={"amount": amount}, readings={"heat": heat})
        seen["size"].append(math.copysign(math.log1p(abs(amount)), amount))
        seen["heat"].append(heat)
        traits = learner._pipeline.attributes.tables.traits[learner._pipeline.keys.slot(key)]
        for name, trait in (("size", OWN_TRAITS + 1), ("heat", OWN_TRAITS + 2)):
            if len(values := np.array(seen[name])) > 1:
                wanted = np.clip((values[-1] - values.mean()) / values.std(), -4, 4)
                assert deviations(int(traits[trait])) == pytest.approx(wanted, abs=0.005)


def test_a_numbers_weight_counts_by_its_distance_from_the_mean():
    weights = np.zeros((PLACES, 2))
    weights[33 * 5, 0] = 2
    assert trait_odds(weights, 5, NUMBER + 640, 1) == pytest.approx(2 * 128.5 / 128)
    assert trait_odds(weights, 5, 640, 1) == 0


def warming_pumps(count):
    """Every 200 readings a pump warms by 1.5 degrees a reading, until it has been past 90."""
    rng = random.Random(0)
    for n in range(count):
        heat = 60 + rng.gauss(0, 1) + 1.5 * max(n % 200 - 174, 0)
        yield Event(key="pump", time=START + 60 * n, readings={"heat": heat})


@pytest.mark.parametrize("within", ["10m", 10])
def test_a_target_on_a_reading_warns_once_of_each_time_that_it_is_passed(within):
    target = {"name": "hot", "reading": "heat", "above": 90, "within": within, "threshold": 0.5}
    learner = Learner(time="event", targets=[target], alerts=["target"])
    learner.learn([*warming_pumps(6000)])
    (score,) = learner.target_scores()
    assert 30 <= score.episodes <= 34 and score.episodes_warned >= 25
    assert score.warnings <= 45 and score.time_under_warning < 0.15


def test_warnings_recover_when_the_sure_sign_changes():
    rng, events, faults = random.Random(0), [], []
    for spell in range(150):
        start, (sign, noise) = START + 7200 * spell, "XY" if spell < 90 else "YX"
        events += [
            Event(rng.choice("abcdefgh"), time=start + rng.uniform(0, 7200)) for _ in range(40)
        ]
        faults.append(start + rng.uniform(300, 7000))
        events += [Event(sign, time=faults[-1] - 300), Event("fault", time=faults[-1])]
        events.append(Event(noise, time=start + rng.uniform(0, 7200)))
    target = {"name": "fault", "symbols": ["fault"], "within": "10m", "threshold": 0.4}
    learner = Learner(time="event", timezone="UTC", targets=[target], alerts=["target"])
    alerts = learner.learn(sorted(events, key=lambda event: event.time)).alerts
    spans = [(a.time, b.time) for a, b in zip(alerts[::2], alerts[1::2], strict=False)]
    warned = [any(start < fault <= end for start, end in spans) for fault in faults]
    assert sum(warned[90:120]) >= sum(warned[:30]) - 3 and sum(warned[120:]) >= 27


def test_the_chance_of_being_late_is_the_share_of_like_cases_that_were():
    """The twin counts, among the slow orders that lasted so long, those that were late."""
    learner, times = Learner(targets=[LATE | {"late_after": "16h"}], **TIMED), defaultdict(list)
    learner.learn(events := orders(1500))
    for event in events:
        times[event.key].append((event.symbol, event.time))
    lasted = [
        (last - first) / HOUR for (kind, first), (_, last) in times.values() if kind == "slow"
    ]
    learner.learn_one("slow", key="new", time=(now := events[-1].time))
    for hours in (0, 4, 8, 12, 15):
        learner.advance(now + hours * HOUR + 1)
        share = sum(each > 16 for each in lasted) / sum(each > hours for each in lasted)
        assert learner.predict("new").targets["late"] == pytest.approx(share, abs=0.15)
