"""The `reading` alert, on simulated sensors."""

import math
import re

import numpy as np
import pytest

from streamphi import Event, Learner
from streamphi.reports.forecasts import coming_next, headline, prediction_line
from streamphi.views.terminal import line

MONDAY, DAY = 1_700_438_400, 288  # A day has so many readings, at the usual gap.
TIMED = {"time": "event", "timezone": "UTC", "alerts": ["reading"]}


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def events_of(values, gap=300, keys=(None,), **others):
    return [
        Event(
            key=keys[n % len(keys)],
            time=MONDAY + gap * n if gap else None,
            readings={"temp": float(value), **{name: each[n] for name, each in others.items()}},
        )
        for n, value in enumerate(values)
    ]


def alerts_of(values, gap=300, keys=(None,), **settings):
    return Learner(**TIMED | settings).learn(events_of(values, gap, keys)).alerts


def raised(alerts, after=0):
    return [alert for alert in alerts if alert.state == "raised" and alert.seq > after]


def shifted(count, *spells, by=60):
    values = 60 + noise(count) / 2
    for start, stop in spells:
        values[start:stop] += by
    return values


@pytest.mark.parametrize("gap", [1, 60, None])
def test_a_jump_stands_as_one_alert_until_it_is_over(gap):
    learner = Learner(**TIMED)
    events = events_of(shifted(1500, (500, 900)), gap, ["pump"], flow=noise(1500, 1).tolist())
    (alert,) = learner.learn(events[:900]).alerts
    assert (alert.seq, alert.key, alert.readings) == (501, "pump", ["temp"])
    said = re.fullmatch(r"temp is (.*), and usually (.*) to (.*)\.", alert.message)
    assert [*map(float, said.groups())] == pytest.approx([120, 58.5, 61.5], abs=1)
    readings = learner.predict("pump").readings
    assert readings["temp"]["abnormal"] and not readings["flow"]["abnormal"]
    assert readings["temp"]["next"][1] == pytest.approx(120, abs=1)
    (cleared,) = learner.learn(events[900:]).alerts
    assert cleared.alert_ids == [alert.alert_id] and cleared.seq < 930 and not cleared.message


@pytest.mark.parametrize("length", [1, 100])
def test_a_fault_that_comes_again_is_raised_again(length):
    starts = [1000, 1500, 2000, 2500]
    alerts = alerts_of(shifted(3000, *((at, at + length) for at in starts)), gap=60)
    assert [alert.seq - 1 for alert in raised(alerts, 900)] == starts


def test_a_lasting_change_becomes_normal_after_a_day_with_a_notice():
    values = shifted(2000, (500, 2000))
    values[1500] = 110
    first, notice, second, _ = [alert for alert in alerts_of(values) if alert.seq > 500][:4]
    assert notice.seq - first.seq == pytest.approx(DAY, abs=2)
    assert notice.readings == ["temp"] and "new normal: temp is 1" in notice.message
    assert second.seq == 1501 and "usually 11" in second.message


@pytest.mark.parametrize("breakdowns", [[5], [5, 45]])
def test_a_sensor_that_was_broken_for_days_is_watched_as_closely_once_repaired(breakdowns):
    fault = (breakdowns[-1] + 10) * DAY
    values = shifted(fault + 100, (fault, fault + 100), by=8)
    for day in breakdowns:
        values[day * DAY : (day + 4) * DAY] = -127
    assert [alert.seq for alert in raised(alerts_of(values), fault)] == [fault + 1]


def test_a_machine_that_rests_at_weekends_is_normal_within_three_weeks():
    running = np.arange(42 * DAY) // DAY % 7 < 5
    alerts = alerts_of(20 + 60 * running + noise(len(running)))
    assert len(raised(alerts)) >= 3 and not raised(alerts, 21 * DAY)


def test_a_machine_that_starts_each_morning_is_soon_normal():
    running = np.arange(20 * DAY) % DAY > DAY / 2
    alerts = alerts_of(20 + 60 * running + noise(len(running)))
    assert 1 <= len(raised(alerts)) <= 5 and len(raised(alerts, 5 * DAY)) <= 1


def test_a_return_to_nearly_the_old_level_ends_the_alert_with_a_notice():
    values = shifted(1500, (500, 700))
    values[700:] += 3
    _, notice = alerts_of(values, gap=1)
    assert notice.seq < 720 and "new normal" in notice.message


@pytest.mark.parametrize(
    ("change", "within", "words"),
    [
        (lambda values: values + 1.2, 20, "averaged"),
        (lambda values: values + np.arange(len(values)) / 200, 250, "usually"),
        (lambda values: values * 0 + 60.25, 30, "stuck at 60.25"),
    ],
    ids=["shift", "drift", "stuck"],
)
def test_a_change_within_the_range_is_found(change, within, words):
    values = shifted(2400)
    values[2000:] = change(values[2000:])
    (alert,) = raised(alerts_of(values, gap=60), 2000)
    assert alert.seq <= 2000 + within and words in alert.message


def test_a_sudden_step_is_found_in_a_reading_that_wanders():
    values = 60 + noise(2400).cumsum() / 10
    values[2000:] += 1.5 * np.sign(values[:2000].mean() - values[1999])
    (alert,) = raised(alerts_of(values, gap=60), 1900)
    assert alert.seq == 2001 and "jumped to" in alert.message


def test_a_slow_drift_stands():
    values = shifted(5000)
    values[1000:] += np.arange(4000) / 1000
    last = alerts_of(values, gap=10)[-1]
    assert last.state == "raised" and last.seq < 3300 and "drifted to 6" in last.message


def test_a_counter_that_restarts_each_day_is_soon_normal():
    assert len(raised(alerts_of(np.arange(10 * DAY) % DAY))) <= 2


def test_an_absurd_value_is_never_accepted():
    (alert,) = alerts_of([*shifted(500), *[1e308] * 1000])
    assert alert.message.startswith("temp is 1e+308, and usually 5")


def test_a_wave_that_fades_out_is_found_after_a_few_days():
    values = 5 * np.sin(np.arange(5 * DAY) / DAY * math.tau) + noise(5 * DAY) / 3
    values[4 * DAY :] = noise(DAY, 1) / 3
    (alert,) = raised(alerts_of(values))
    assert 4 * DAY < alert.seq < 4 * DAY + 24


def test_a_missing_daily_pattern_is_found():
    values = 20 + 10 * np.sin(np.arange(9 * DAY) / DAY * math.tau).clip(0) + noise(9 * DAY) / 3
    values[8 * DAY :] = 20 + noise(DAY, 1) / 3
    (alert,) = raised(alerts_of(values), 8 * DAY)
    assert alert.seq < 8 * DAY + 24 and "at this time of day" in alert.message


def test_a_value_that_is_normal_while_running_is_not_while_idle():
    dice, learner = np.random.default_rng(1), Learner(alerts=["reading"])

    def spell(symbol, level):
        values = level + dice.normal(size=dice.integers(20, 40)) / 3
        return learner.learn([Event(symbol), *events_of(values, None)]).alerts

    for _ in range(20):
        assert not [*spell("idle", 2), *spell("run", 30)] or learner.seq < 600
    (alert,) = spell("idle", 30)
    assert alert.message.endswith("after idle.")


@pytest.mark.parametrize(
    ("values", "keys"),
    [
        (noise(20_160), [None]),
        (noise(20_160), [str(n) for n in range(60)]),
        (noise(20_160).cumsum(), [None]),
        (abs(noise(20_160)).cumsum(), [None]),
        (np.full(20_160, 21.0), [None]),
        (100.0 - np.arange(20_160) // 2000, [None]),
    ],
    ids=["noise", "keys", "walk", "counter", "constant", "battery"],
)
def test_two_normal_weeks_raise_about_one_alert_a_week_at_most(values, keys):
    assert len(raised(alerts_of(values, 60, keys))) <= 3


def test_a_gap_of_a_year_neither_raises_nor_accepts():
    events = events_of(shifted(900, (600, 900)), gap=60)
    for start in (400, 700):
        for event in events[start:]:
            event.time += 365 * 86_400
    assert [alert.seq for alert in Learner(**TIMED).learn(events).alerts] == [601]


def test_many_keys_that_fail_together_are_all_raised():
    keys = [str(n) for n in range(50)]
    values = shifted(15_000, (10_000, 10_500))
    values[14_000] += 15  # That incident doesn't deafen the stream.
    found = [alert.seq - 1 for alert in raised(alerts_of(values, 1, keys))]
    assert found == [*range(10_000, 10_050), 14_000]


@pytest.mark.parametrize("how", ["ends", "idle", "evicted"])
def test_an_alert_ends_with_its_key(how):
    learner = Learner(**TIMED, end_symbols=["END"], key_timeout="1h", max_keys=1)
    (alert,) = learner.learn(events_of(shifted(300, (290, 300)), 1, ["pump"])).alerts
    if how == "idle":
        (cleared,) = learner.advance(MONDAY + 7200)
    else:
        last = Event("END", key="pump") if how == "ends" else Event("on", key="other")
        (cleared,) = learner.learn([last]).alerts
    assert cleared.alert_ids == [alert.alert_id] and not learner.predict("pump").readings
    assert not learner.learn(events_of(shifted(40, (0, 40)), None, ["pump"])).alerts


def test_a_frozen_learner_alerts_and_accepts_nothing():
    learner, events = Learner(**TIMED), events_of(shifted(1500, (500, 1500)))
    learner.learn(events[:400])
    learner.frozen = True
    assert [alert.seq for alert in learner.learn(events[400:]).alerts] == [501]


def test_an_alert_follows_the_setting_that_turns_it_on_and_off():
    learner, events = Learner(**TIMED | {"alerts": []}), events_of(shifted(520, (500, 520)))
    assert not learner.learn(events[:510]).alerts and learner.predict().readings["temp"]["abnormal"]
    on = Learner.restore(learner.snapshot(), Learner(**TIMED).settings)
    (alert,) = on.learn(events[510:]).alerts
    (cleared,) = Learner.restore(on.snapshot(), learner.settings).cleared()
    assert cleared.alert_ids == [alert.alert_id]


def test_a_prediction_of_readings_alone_is_worded_without_symbols():
    learner, events = Learner(), events_of([*shifted(300), 120], None, ["pump"])
    learner.learn(events[:-1])
    said = learner.predict("pump")
    assert line(headline(said, None, 0.0)).plain == "No reading is abnormal for pump."
    assert "→" not in line(prediction_line(said)).plain and not [*coming_next(said)]
    learner.learn(events[-1:])
    said = learner.predict("pump")
    assert line(headline(said, None, 0.0)).plain == "Abnormal for pump: temp at 120."
