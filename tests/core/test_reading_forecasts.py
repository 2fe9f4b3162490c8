"""Forecasts of readings, and the bookkeeping of their series, on simulated streams."""

import math
import random

import numba
import numpy as np
import pytest

from streamphi import Event, Learner
from streamphi.core.kit.packing import Section, pack
from streamphi.core.readings import normal, profiles, regression
from streamphi.core.readings.state import INPUTS, QUICK, REGRESSION, VALUE
from streamphi.core.values import DamagedSnapshot, Outcome
from tests import naive_readings as naive

MONDAY = 1_700_438_400
TIMED = {"time": "event", "timezone": "UTC"}


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def events_of(values, gap=300, key=None):
    times = (MONDAY + gap * n if gap else None for n in range(len(values)))
    return [
        Event(key=key, time=t, readings={"x": float(v)}) for t, v in zip(times, values, strict=True)
    ]


def told(learner, events):
    return learner.learn(events, into=Outcome(predictions=[]))


def forecasts(values, span="next", gap=300, **settings):
    said = told(Learner(**TIMED, **settings), events_of(values, gap)).predictions
    return np.array([each.readings["x"][span] or [math.nan] * 3 for each in said])


def scores(values, said, steps=1):
    """Over the last half: the error over persistence's, and the share from p10 to p90."""
    start = len(values) // 2
    came, (low, middle, high) = values[start + steps :], said[start:-steps].T
    ratio = abs(came - middle).sum() / abs(came - values[start:-steps]).sum()
    return ratio, np.mean((low <= came) & (came <= high))


def series_of(learner):
    return learner._pipeline.readings.tables.series[1]


def test_the_regression_agrees_with_its_twin():
    dice, fit = np.random.default_rng(1), np.zeros(1, REGRESSION)[0]
    truth, rows = dice.normal(size=INPUTS) / 2, dice.normal(size=(200, INPUTS)).astype("f4")
    examples = [(row.astype(float), row @ truth + dice.standard_t(2)) for row in rows]
    refit = numba.njit(lambda *given: regression.refit(*given))
    for row, (_, outcome) in zip(rows, examples, strict=True):
        refit(fit, row, outcome)
    twin = naive.least_absolute_weights(examples, regression.FIRST_DOUBT, regression.SMALL_ERROR)
    assert fit["weights"] == pytest.approx(twin, abs=0.03)  # The twin's weights don't drift.
    assert np.corrcoef(twin, truth)[0, 1] > 0.9


def test_what_is_normal_agrees_with_its_twin():
    times = MONDAY + 600 * np.arange(1200)
    values = 50 + 5 * np.sin(times / 86_400 * math.tau) + noise(len(times))
    learner = Learner(**TIMED, warm_up=10_000, false_alarm_interval="100000d")
    learner.learn_many(None, times=times, readings={"x": values})
    series = series_of(learner)
    skipped = len(values) - series["learnt"]  # The first steps have nothing to be measured by.
    times, values = times[skipped:], values[skipped:] - series["origin"]
    assert 0 < skipped < 10
    assert series["day"] == pytest.approx(
        naive.day_profile(times, values, profiles.DAY_RATE), abs=1e-4
    )
    assert series["signs"][QUICK] == pytest.approx(naive.fading_mean(values, normal.QUICK_RATE))
    found = [series[field][VALUE] for field in ("lows", "highs", "centres", "variances")]
    assert found == pytest.approx([values.min(), values.max(), values.mean(), values.var()], 1e-5)
    assert series["step_squares"] == pytest.approx((np.diff(values) ** 2).sum() / len(values))


@pytest.mark.parametrize(
    ("values", "most"),
    [
        (noise(3000), 0.75),  # The best possible is 0.707.
        (noise(3000).cumsum(), 1.02),
        (1e9 + np.arange(3000) * 3 + noise(3000) / 10, 0.1),
        (1e-9 * (np.sin(np.arange(3000) / 4) + noise(3000) / 100), 0.3),
    ],
    ids=["noise", "walk", "counter", "wave"],
)
@pytest.mark.parametrize("gap", [300, None])
def test_the_next_value_is_forecast_at_least_as_well_as_by_persistence(values, most, gap):
    ratio, inside = scores(values, forecasts(values, gap=gap))
    assert ratio < most and 0.76 < inside < 0.84


def test_a_horizon_follows_the_day():
    values = 10 * np.sin(np.arange(3000) / 288 * math.tau) + noise(3000) / 3
    ratio, inside = scores(values, forecasts(values, "3h", reading_horizons=["1h", "3h"]), 36)
    assert ratio < 0.15 and 0.7 < inside < 0.9


def test_a_forecast_without_evidence_is_unknown():
    said = told(Learner(**TIMED, reading_horizons=["1h"]), events_of(noise(15))).predictions
    assert said[0].readings == {
        "x": {"value": noise(1)[0], "abnormal": False, "next": None, "1h": None}
    }
    assert said[-1].readings["x"]["next"] and said[-1].readings["x"]["1h"] is None
    assert np.isnan(forecasts(noise(200), "1h", gap=None, reading_horizons=["1h"])).all()


def test_a_device_that_reports_changes_is_expected_to_hold_its_value():
    values = np.arange(200) % 2 * 10.0
    assert forecasts(values, "1h", 6 * 3600, reading_horizons=["1h"])[-1] == pytest.approx([10] * 3)
    assert forecasts(values, "next", 6 * 3600)[-1][1] == pytest.approx(0, abs=0.5)


def test_a_symbol_moves_the_forecast_to_its_level():
    learner, dice = Learner(), random.Random(1)
    for symbol, level in [("idle", 2), ("run", 30)] * 20:
        learner.learn_one(symbol)
        expected = learner.predict().readings
        for _ in range(dice.randint(10, 30)):
            learner.learn_one(None, readings={"amps": dice.gauss(level, 0.3)})
    assert expected["amps"]["next"][1] == pytest.approx(30, abs=2)


@pytest.mark.parametrize("bad", [math.nan, math.inf, 1e308, -1e308, 4294967295.0, 65535.0])
@pytest.mark.parametrize("at", [0, 1, 30, 400])
def test_a_bad_value_does_no_lasting_harm(bad, at):
    values = 60 + noise(1500)
    values[at], values[1400:] = bad, values[1400:] + 15
    outcome = told(Learner(**TIMED), events_of(values))
    assert outcome.predictions[1399].readings["x"]["next"] == pytest.approx([58.7, 60, 61.3], abs=1)
    assert 1401 in [alert.seq for alert in outcome.alerts if alert.kind == "reading"]


def mixed_events(seed, count=2500):
    dice, events, time = random.Random(seed), [], MONDAY
    for n in range(count):
        time += dice.choice([0, 60, 60, 600]) + 86_400 * (dice.random() < 0.002)
        key = dice.choice([None, "a", "a", "b", f"brief {n // 9}"])
        shift = 40 * (key == "a" and n % 900 > 700)
        names = dice.sample("uvwx", dice.randint(0, 4)) if n > 5 else []
        readings = {name: dice.gauss(shift, 1) if n % 50 else math.nan for name in names}
        ends = key not in (None, "a") and dice.random() < (0.002 if key == "b" else 0.5)
        symbol = "END" if ends else dice.choice(["on", None, None, None])
        events.append(Event(symbol, key=key, time=time, readings=readings or None))
    return events


@pytest.mark.parametrize("seed", range(2))
def test_results_depend_on_neither_batches_nor_snapshots(seed):
    settings = {"end_symbols": ["END"], "reading_horizons": ["1h"], "alerts": ["reading"], **TIMED}
    events, whole, parts = mixed_events(seed), Learner(**settings), Learner(**settings)
    expected, predictions, alerts = told(whole, events), [], []
    for n, event in enumerate(events):
        alerts += parts.learn([event]).alerts
        predictions.append(parts.predict(event.key).readings)
        if n % 311 == 3:
            parts = Learner.restore(parts.snapshot())
    assert predictions == [each.readings for each in expected.predictions]
    assert alerts == expected.alerts and len(alerts) > 1
    assert parts.snapshot()["readings"] == whole.snapshot()["readings"]
    values = [each and {name: said["value"] for name, said in each.items()} for each in predictions]
    assert values == list(naive.last_values(events, "END"))


def test_keys_that_go_give_their_room_back():
    learner, keys = Learner(end_symbols=["END"]), np.arange(400)
    for turn in range(8):
        learner.learn_many(None, keys=keys, readings={"x": keys + noise(400, turn)})
    full, kept = learner._pipeline.readings.sizes()[0], learner.predict(399).readings
    assert full / 400 < 2048
    learner.learn_many(["END"] * 398, keys=keys[:398])
    assert learner._pipeline.readings.sizes()[0] < full / 4
    assert Learner.restore(learner.snapshot()).predict(399).readings == kept


def test_names_past_the_limit_are_counted_until_there_is_room():
    learner = Learner(max_readings=2, end_symbols=["END"])
    learner.learn_one(None, key="old", readings={"c": 1, "b": 2, "a": 3})
    learner.learn_one(None, key="new", readings={"d": 4})
    assert [*learner.predict("old").readings] == ["a", "b"] and not learner.predict("new").readings
    learner.learn_one("END", key="old")
    learner.learn_one(None, key="new", readings={"d": 5})
    assert learner.predict("new").readings["d"]["value"] == 5
    assert learner._pipeline.readings.skipped == 2


def test_a_name_that_has_long_been_silent_makes_room():
    learner = Learner(**TIMED, max_readings=1)
    for hour in range(800):
        learner.learn_one(None, time=MONDAY + 3600 * hour, readings={"ab"[hour > 5]: hour})
    assert [*learner.predict().readings] == ["b"]


def test_new_horizons_keep_what_was_learnt_for_the_others():
    learner = Learner(**TIMED, reading_horizons=["1h", "2h"])
    learner.learn(events_of(noise(200)))
    settings = learner.settings.model_copy(update={"reading_horizons": ("30m", "2h")})
    before = learner.predict().readings["x"]
    after = Learner.restore(learner.snapshot(), settings).predict().readings["x"]
    assert before.pop("1h") and after == {**before, "30m": None}


@pytest.mark.parametrize(
    ("column", "wrong"), [("series.next", 1), ("series.half_hour", 999), ("head.series", 0)]
)
def test_a_snapshot_that_would_lead_a_kernel_astray_is_refused(column, wrong):
    learner = Learner()
    learner.learn_one(None, readings={"x": 1, "y": 2})
    snapshot = learner.snapshot()
    section = Section(snapshot, "readings", 1)
    columns = section.take_all()
    columns[column] = np.full_like(columns[column], wrong)
    with pytest.raises(DamagedSnapshot):
        Learner.restore({**snapshot, "readings": pack(1, section.values(dict), columns)})
