"""Waits and targets: the kernels against their twins, and what users get. Simulated data."""

import math
import random
from itertools import accumulate, pairwise

import msgspec
import numpy as np
import pytest

from streamphi import Event, Learner, ModelSettings
from streamphi.core.kit.tables import KEY
from streamphi.core.migrations import curves1 as format1
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import CLOSE
from streamphi.core.values import DamagedSnapshot, WouldLose
from streamphi.core.waits import shaping, state
from streamphi.core.waits.curve import Curve
from streamphi.core.waits.quantiles import CHANCES, QUANTILES
from tests import naive_waiting
from tests.core.rows import rows_of

TIMED = {"time": "event", "timezone": "UTC"}


def target(name, within, **more):
    return {"name": name, "symbols": ["fault"], "within": within} | more


def random_steps(seed, count):
    rng, steps = random.Random(seed), Rows(count).table
    steps["time"] = steps["now"] = list(accumulate(rng.expovariate(1 / 90) for _ in steps))
    steps["minute"] = steps["time"] // 60
    for name, values in {"slot": (2, 3, 9), "symbol": (1, 1, 2, 3, 4), "state": (5, 6)}.items():
        steps[name] = rng.choices(values, k=count)
    steps["ends"] = [rng.random() < 0.05 for _ in steps]
    return steps


class Traced(Curve):
    def __init__(self, awaits, spans=()):
        super().__init__(shaping.new(awaits, True, spans, False))
        self.resize(KEY, 16)
        self.traces = []

    def hear_trace(self, rows, trace):
        self.traces.append(trace[0].copy())


def followed(curve, steps):
    rows = rows_of(**{name: steps[name] for name in steps.dtype.names})
    curve.take(rows, (steps["symbol"] == 4).astype(np.int32))


@pytest.mark.parametrize(("seed", "onset"), [(0, 0), (1, 400)])
def test_a_timed_target_agrees_with_its_twin(seed, onset):
    steps, twin = random_steps(seed, 300), naive_waiting.TimedTarget(600.0, {4}, onset)
    curve = Traced(state.TARGET, spans=[600.0])
    curve.head.onset = onset
    for step in steps[["slot", "time", "symbol", "state", "ends"]].tolist():
        twin.event(*step)
    followed(curve, steps)
    trace = np.concatenate(curve.traces)
    trace = trace[trace["flags"] & state.CLOSED == 0]
    asked = np.array(trace[["slot", "position", "probability"]].tolist())
    told = ~np.isnan(asked[:, 2])
    assert told.sum() > 400 and not told[:20].any()
    assert asked[told] == pytest.approx(np.array(twin.told)[told], abs=1e-4)


def test_waits_are_counted_as_in_a_life_table():
    steps, curve, waits, last = random_steps(2, 500), Traced(state.NEXT), [], {}
    followed(curve, steps)
    for slot, time, ends in steps[["slot", "time", "ends"]].tolist():
        waits += [(time - last.pop(slot), True)] if slot in last else []
        last |= {} if ends else {slot: time}
    for slot in last:
        curve.take(rows_of(CLOSE, slot=[slot], time=[time + 5000]))
    waits += [(time + 5000 - then, False) for then in last.values()]
    expected = naive_waiting.life_table(waits, curve.tables.edges.tolist())
    assert curve.tables.counts[state.BASE] == pytest.approx(expected) and last


def cases(count, seed=0):
    """A rush order is packed in a minute and a slow one in an hour. Half of the slow ones fail."""
    rng, events = random.Random(seed), []
    for case in range(count):
        kind, start = rng.choice(["rush", "slow"]), 500.0 * case
        packed = start + (60 if kind == "rush" else 3600)
        steps = [(kind, start), ("packed", packed), ("done", packed + 600)]
        steps += [("fault", packed + 300)] * (kind == "slow" and rng.random() < 0.5)
        events += [Event(y, key=str(case), time=time) for y, time in steps]
    return sorted(events, key=lambda event: event.time)


def after(learner, *symbols):
    copy, now = Learner.restore(learner.snapshot()), learner.clock.now
    copy.learn([Event(y, key="new", time=now) for y in symbols])
    return copy.predict("new")


def test_waits_are_unknown_at_first_and_then_follow_the_key():
    learner = Learner(end_symbols=["done"], targets=[target("ever", "end")], **TIMED)
    learner.learn(cases(600)[:9])
    first = after(learner, "rush")
    assert first.next_in == first.end_in == [None] * 3 and first.targets == {"ever": None}
    learner.learn(cases(600)[9:])
    rush, slow = after(learner, "rush"), after(learner, "slow")
    assert (rush.next_in, slow.next_in) == ([60] * 3, [3600] * 3)
    assert [*rush.end_in, *slow.end_in] == pytest.approx([660] * 3 + [4200] * 3, rel=0.1)
    assert rush.targets["ever"] < 0.05 and slow.targets["ever"] == pytest.approx(0.5, abs=0.15)
    assert learner.predict("never seen").next_in == [None] * 3
    assert Learner().predict().next_in is Learner(**TIMED).predict().end_in is None


def test_a_wait_that_may_never_end_has_no_late_quantiles():
    learner = Learner(end_symbols=["done"], targets=[target("soon", "10m")], **TIMED)
    learner.learn(cases(600))
    assert after(learner, "slow", "packed").targets_in["soon"][::2] == [300, None]


def test_waits_that_are_cut_short_still_count():
    """Keys expire after 130 s, so the waits that are seen to end are the shorter half."""
    rng, learner = random.Random(0), Learner(key_timeout="130s", **TIMED)
    starts = [(10.0 * n, rng.expovariate(1 / 150), str(n)) for n in range(2000)]
    events = [Event("ask", key=key, time=time) for time, _, key in starts]
    events += [Event("reply", key=key, time=t + wait) for t, wait, key in starts if wait < 130]
    learner.learn(sorted(events, key=lambda event: event.time))
    low, median, high = after(learner, "ask").next_in
    assert (low, median) == pytest.approx((150 * math.log(10 / 9), 150 * math.log(2)), rel=0.2)
    assert high is None


def test_an_unusual_wait_has_a_small_chance_and_its_time_can_be_found():
    rng, learner = random.Random(0), Learner(**TIMED)
    times = list(accumulate(rng.expovariate(1 / 100) for _ in range(5000)))
    assert learner._pipeline.waits.survival(0) is None
    learner.learn_many("a" * len(times), times=times)
    survival = learner._pipeline.waits.survival(0)
    for wait in (50, 100, 300):
        assert survival.at(times[-1] + wait) == pytest.approx(math.exp(-wait / 100), rel=0.25)
    for level in (0.5, 0.01, 1e-6):
        assert survival.at(survival.falls_to(level)) == pytest.approx(level)


def test_horizons_never_contradict_each_other():
    spans = {"a": "2m", "b": "5m", "c": "6m", "d": "2h"}, {"e": 1, "f": 2, "g": "end"}
    targets = [target(*each) for kind in spans for each in kind.items()]
    learner, compared = Learner(end_symbols=["done"], targets=targets, **TIMED), 0
    for event in cases(150):
        learner.learn([event])
        told = learner.predict(event.key).targets
        for low, high in (pair for kind in spans for pair in pairwise(map(told.get, kind))):
            if None not in (low, high) and event.symbol != "done":
                compared += 1
                assert low <= high
    assert compared > 1000


def test_changing_within_loses_nothing():
    old = ModelSettings(end_symbols=["done"], targets=[target("soon", "2m")], **TIMED)
    learner = Learner(old)
    events = cases(620)
    learner.learn(events[:-60])
    new = ModelSettings(end_symbols=["done"], targets=[target("later", "7m")], **TIMED)
    changed = Learner.restore(learner.snapshot(), new)
    changed.learn(events[-60:])
    (score,) = changed.target_scores()
    assert not old.may_lose(new) and score.log_loss_bits < 0.6 * score.base_log_loss_bits
    other = ModelSettings(targets=[target("soon", "2m", onset="1h")], **TIMED)
    assert old.may_lose(other)
    with pytest.raises(WouldLose, match="soon"):
        Learner.restore(learner.snapshot(), other)


def alarms(hours):
    rng = random.Random(0)
    times = [rng.uniform(0, 3600 * hours) for _ in range(60 * hours)]
    events = [Event(f"alarm{rng.randrange(10)}", time=time) for time in times]
    for hour in range(hours):
        time = 3600.0 * hour + rng.uniform(0, 2000)
        events += [Event("sign", time=time), Event("fault", time=time + 300)]
        events += [Event("fault", time=time + 310 + 10 * n) for n in range(3)]
    return sorted(events, key=lambda event: event.time)


def test_one_sign_among_noise_warns_of_each_onset_and_is_named():
    learner = Learner(targets=[target("stop", "10m", onset="5m", threshold=0.5)], **TIMED)
    events = alarms(150)
    learner.learn(events)
    (score,) = learner.target_scores()
    assert score.episodes == 150 and score.episodes_warned >= 135
    assert score.time_under_warning < 1.25 * 300 / 3600  # From each sign to its fault.
    now = events[-1].time + 4000
    learner.learn([Event(y, time=now + t) for t, y in ((0, "sign"), (100, "alarm1"), (180, "x"))])
    learner.advance(now + 181)
    told = learner.explain().targets["stop"]
    assert told.factors[0].text == "sign came 3 min ago"
    odds = 2 ** (sum(factor.bits for factor in told.factors) + told.other_bits)
    assert odds / (1 + odds) == pytest.approx(told.probability, abs=0.01)


def test_a_target_in_events_learns_what_the_map_cannot_hold():
    learner = Learner(targets=[target("next", 12)], max_depth=1, candidates=["trees"])
    events = alarms(300)
    learner.learn(events)
    learner.learn_many(["alarm1", "alarm4"] * 15)
    assert learner.predict().targets["next"] < 0.5
    learner.learn_many(["sign", "alarm2", "alarm3"])
    assert learner.predict().targets["next"] > 0.8


def test_a_pattern_is_forecast_from_how_far_it_has_come():
    rng = random.Random(0)
    learner = Learner(
        patterns=[{"name": "thrice", "steps": ["jam"], "times": 3}],
        targets=[{"name": "soon", "pattern": "thrice", "within": 2}],
    )
    told, jams = {0: [], 1: [], 2: []}, 0
    for symbol in rng.choices(["jam", *"abcdefgh"], k=4000):
        learner.learn_one(symbol)
        jams += symbol == "jam"
        told[jams % 3].append(learner.predict().targets["soon"])
    last = {steps: np.mean(each[-200:]) for steps, each in told.items()}
    assert last[0] < 0.03 and last[2] == pytest.approx(1 - (8 / 9) ** 2, abs=0.06)


def test_batches_snapshots_and_shrinking_change_nothing():
    targets = [target("a", "2m", threshold=0.3), target("b", "1h"), target("c", "end")]
    settings = ModelSettings(end_symbols=["done"], targets=targets, max_keys=4, **TIMED)
    whole, broken, events = Learner(settings), Learner(settings), cases(200)
    for start in range(0, len(events), 97):
        part = events[start : start + 97]
        alerts = [alert for event in part for alert in broken.learn([event]).alerts]
        assert whole.learn(part).alerts == alerts
        halves = whole.worth_halving()
        assert whole.shrink(halves) == broken.shrink(halves)
        broken = Learner.restore(broken.snapshot())
        assert [whole.predict(e.key) for e in part] == [broken.predict(e.key) for e in part]
    assert whole.target_scores() == broken.target_scores()


def test_open_questions_are_bounded():
    curve, steps = Traced(state.TARGET, spans=[1.0]), Rows(50_000).table
    steps["time"] = steps["now"] = np.arange(len(steps)) / 5
    followed(curve, steps)
    assert curve.head.questions < 300


@pytest.mark.parametrize(
    ("table", "field"),
    [("questions", "next"), ("slots", "late"), ("slots", "known"), ("horizons", "edge")],
)
def test_a_curve_that_points_outside_itself_is_refused(table, field):
    curve = Traced(state.TARGET, spans=[600.0])
    followed(curve, random_steps(0, 100))
    shaping.loaded(shaping.saved(curve.tables))
    getattr(curve.tables, table)[field] += 1000
    with pytest.raises(DamagedSnapshot):
        shaping.loaded(shaping.saved(curve.tables))


def test_format_1s_models_of_two_horizons_become_one_curve():
    def record(span, counts):
        model = {"counts": counts, "weights": [], "squares": []}
        figures = dict.fromkeys(("bits", "open", "offered", "warnings", "false_alarms", "lead"), 0)
        fields = {"symbols": ["a"], "span": span, "timed": True, "model": model, "watches": {}}
        return msgspec.convert(fields | figures | {"calibration": [[0] * 3] * 10}, format1.Record)

    records = [record(60, {(): [900, 100]}), record(600, {(): [200, 300]})]
    curve = Curve(shaping.loaded(format1.curve_of(records, 0.0, 0)))
    assert curve.read(0, CHANCES)[3:] == pytest.approx([0.1, 0.6], abs=0.002)
    assert math.isnan(curve.read(0, QUANTILES)[2])


def test_an_aftermath_gives_no_probability_of_hits_that_do_not_count():
    short, long = (target(name, name, onset="5m") for name in ("1m", "10m"))
    learner, events = Learner(targets=[short, long], **TIMED), alarms(40)
    last = max(at for at, event in enumerate(events) if event.symbol == "fault")
    learner.learn(events[: last + 1])
    prediction = learner.predict()
    assert prediction.targets == {"1m": 0.0, "10m": None}
    assert prediction.targets_in["10m"] == [None] * 3
    learner.learn_one("alarm1", time=events[last].time + 301)
    assert all(0 < chance < 0.5 for chance in learner.predict().targets.values())


def test_a_steady_beat_is_told_exactly_and_a_new_rhythm_is_still_learnt():
    learner = Learner(**TIMED)
    learner.learn_many(["a"] * 2000, times=60.0 * np.arange(2000))
    assert learner.predict().next_in == pytest.approx([60] * 3)
    learner.learn_many("bc" * 300, times=120_000 + np.cumsum([600, 5] * 300))
    assert learner.predict().next_in[1] == pytest.approx(600)
    learner.learn_one("b", time=120_000 + 605 * 300 + 600)
    assert learner.predict().next_in[1] == pytest.approx(5)
