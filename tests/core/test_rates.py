"""`rate`, `new_symbol`, and `unusual` at the wrong hour. All data is simulated."""

import random

import numpy as np
import pytest

from streamphi import Event, Learner
from tests import naive_rates

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
START = 19_681 * DAY  # A Monday, at midnight.
SHARES = {"view": 0.6, "cart": 0.25, "pay": 0.14, "error": 0.01}


def traffic(days, *changes, each_minute=3.0, shop=False):
    """A change is a start, a length, a factor and any symbols. A shop has nights and weekends."""
    rng, minutes, pairs = np.random.default_rng(0), np.arange(int(days * 1440)), []
    rates = np.full(len(minutes), each_minute)
    if shop:
        rates[(minutes % 1440 < 480) | (minutes % 1440 >= 1200) | (minutes // 1440 % 7 >= 5)] /= 10
    for symbol, share in SHARES.items():
        own = rates * share
        for start, length, factor, *only in changes:
            own[start // 60 : (start + length) // 60] *= factor if symbol in (only or SHARES) else 1
        starts = np.repeat(minutes, rng.poisson(own))
        pairs += [(time, symbol) for time in (60 * (starts + rng.random(len(starts)))).tolist()]
    return timed(pairs)


def timed(pairs):
    return [Event(symbol, arrival=float(START + time)) for time, symbol in sorted(pairs)]


def learner_of(kind="rate", **settings):
    return Learner(**{"alerts": [kind], "timezone": "UTC", "max_depth": 1} | settings)


def told(events, since=0, learner=None):
    alerts = (learner or learner_of()).learn(events).alerts
    return [alert for alert in alerts if alert.time >= START + since]


def raised(alerts):
    return [alert for alert in alerts if alert.state == "raised"]


@pytest.mark.parametrize(
    ("change", "blamed", "within"),
    [
        ((100,), None, MINUTE),
        ((100, "error"), "error", 30 * MINUTE),
        ((20, "view"), "view", 5 * MINUTE),
        ((30, "cart", "pay"), "cart", 5 * MINUTE),
        ((0.1,), None, HOUR),
        ((0.1, "view"), "view", 2 * HOUR),
    ],
)
def test_a_flood_or_a_drop_is_one_alert_that_stands_while_it_lasts(change, blamed, within):
    start, length = 2 * DAY, 3 * HOUR
    alert, cleared = told(traffic(2.5, (start, length, *change)))
    assert (alert.kind, alert.symbol, cleared.alert_ids) == ("rate", blamed, [alert.alert_id])
    assert 0 < alert.time - START - start < within
    assert 0 < cleared.time - START - start - length < HOUR and cleared.message is None
    assert 1 / 3 < alert.count / alert.usual / change[0] < 3
    assert f"{alert.count} " in alert.message and (blamed or "events") in alert.message


@pytest.mark.parametrize("period", [0.05, 0.3, 6, 11])
def test_a_change_is_found_when_the_naive_twin_finds_it(period):
    times = [*range(2 * HOUR), *(2 * HOUR + period * n for n in range(1500))]
    alert = raised(told(timed((time, "beat") for time in times)))[0]
    expected = naive_rates.first_change(times, 1.0, 2 * HOUR) - 2 * HOUR
    assert alert.time - START - 2 * HOUR == pytest.approx(expected, rel=0.15)  # Grades are coarse.


def test_a_flood_is_found_in_a_streams_first_minutes_and_ends_in_silence():
    learner = learner_of()
    (alert,) = told(traffic(11 / 1440, (600, 60, 100), each_minute=60), learner=learner)
    assert alert.time < START + 620
    (cleared,) = learner.advance(START + HOUR)
    assert cleared.time < START + 1000 and learner.raised() == []


@pytest.mark.parametrize(
    "change",
    [
        (16 * DAY + 2 * HOUR, 2 * HOUR, 10),
        (20 * DAY + 12 * HOUR, 2 * HOUR, 10),
        (16 * DAY + 11 * HOUR, 4 * HOUR, 0.1),
    ],
    ids=["the day's rate at night", "a weekday's on Sunday", "a Sunday's on Wednesday"],
)
def test_what_is_usual_depends_on_the_hour_and_the_weekday(change):
    (alert,) = raised(told(traffic(21, change, shop=True), since=WEEK))
    assert 0 < alert.time - START - change[0] < change[1]


def test_hours_are_local_when_the_clocks_change():
    spring = 125 * DAY  # Paris's clocks go forward a week after this Sunday.
    events = traffic(28, shop=True)
    for event in events:
        event.arrival += spring - 13 * DAY
        event.arrival -= HOUR if event.arrival < START + spring + WEEK + 2 * HOUR else 2 * HOUR
    events.sort(key=lambda event: event.arrival)
    assert raised(told(events, spring - 5 * DAY, learner_of(timezone="Europe/Paris"))) == []


@pytest.mark.parametrize("again", [DAY, WEEK])
def test_a_flood_is_not_learnt(again):
    floods = [(start, HOUR, 20) for start in (8 * DAY, 8 * DAY + again)]
    assert len(raised(told(traffic(16, *floods, each_minute=1)))) == 2


def test_a_new_nightly_job_becomes_usual():
    jobs = [(day * DAY + 2 * HOUR, 10 * MINUTE, 100, "pay") for day in range(9, 25)]
    assert len(raised(told(traffic(25, *jobs, each_minute=1)))) == 2


@pytest.mark.parametrize("factor", [6, 1 / 6])
def test_a_lasting_change_becomes_normal_with_a_notice(factor):
    alert, notice = told(traffic(26, (15 * DAY, WEEK * 2, factor), each_minute=1.5))
    assert DAY < notice.time - alert.time < 3 * DAY and "taken as normal" in notice.message


def test_a_symbol_that_dwindles_and_goes_for_good_leaves_no_alert_standing():
    changes = (2 * DAY, 3 * HOUR, 0.1, "view"), (2 * DAY + 3 * HOUR, DAY, 0, "view")
    alert, cleared, *_ = told(traffic(2.4, *changes))
    assert (alert.symbol, cleared.alert_ids, cleared.message) == ("view", [alert.alert_id], None)


def test_a_later_flood_of_another_symbol_has_its_own_alert():
    floods = (DAY, 3 * HOUR, 100, "error"), (DAY + HOUR, HOUR, 30, "pay")
    assert [alert.symbol for alert in raised(told(traffic(1.3, *floods)))] == ["error", "pay"]


@pytest.mark.parametrize("interrupted", [False, True])
@pytest.mark.parametrize(("start", "end"), [(5 * HOUR, 10 * HOUR), (8 * DAY, 12 * DAY)])
def test_one_silence_is_no_drop_and_teaches_no_flood(interrupted, start, end):
    events, learner = traffic(20), learner_of()
    alerts = told([event for event in events if event.arrival < START + start], learner=learner)
    if interrupted:
        learner.interrupt()
    later = [event for event in events if event.arrival > START + end + 1234]
    assert alerts + told(later, learner=learner) == []


@pytest.mark.parametrize("how", ["excused", "frozen", "learnt"])
def test_an_excused_or_frozen_period_teaches_nothing(how):
    events, learner = traffic(6, *[(day * DAY, HOUR, 20) for day in (2, 3, 4, 5)]), learner_of()
    if how == "excused":
        learner.excuse([(START + 2 * DAY, START + 4.5 * DAY)])
    for first, last in (0, 2), (2, 4.5), (4.5, 6):
        learner.frozen = how == "frozen" and first == 2
        part = [event for event in events if first * DAY <= event.arrival - START < last * DAY]
        alerts = raised(told(part, learner=learner))
    assert len(alerts) == (how != "learnt")


def test_cases_that_follow_one_another_in_a_file_are_no_flood():
    cases = [(str(n), START + n % 50 * DAY + step * DAY) for n in range(400) for step in range(5)]
    events = [Event("step", key=key, time=float(time)) for key, time in cases]
    assert told(events, learner=learner_of(time="event")) == []


@pytest.mark.parametrize("limits", [{}, {"max_symbols": 4}])
def test_batches_snapshots_and_timers_change_no_alert(limits):
    events = traffic(0.5, (5 * HOUR, 600, 40), (8 * HOUR, 2 * HOUR, 0.1), each_minute=6)
    for n, event in enumerate(events):
        event.symbol = f"new {n // 900} {n % 3}" if n % 450 < 5 else event.symbol
    settings = {"alerts": ["rate", "new_symbol", "unusual"]} | limits
    live, whole, alerts = learner_of(**settings), learner_of(**settings), []
    for n, event in enumerate(events):
        while live.next_due < event.arrival:
            alerts += live.advance(live.next_due)
        alerts += live.learn([event]).alerts
        live = live if n % 97 else Learner.restore(live.snapshot())
    ours = [alert for alert in whole.learn(events).alerts if alert.kind != "unusual"]
    assert ours == [alert for alert in alerts if alert.kind != "unusual"]
    assert len(raised(ours)) > 4 and {alert.kind for alert in ours} == {"rate", "new_symbol"}
    for section in ("rates", "new_symbols", "unusual"):
        assert whole.snapshot()[section] == live.snapshot()[section]


def test_new_symbols_of_a_few_minutes_are_one_alert():
    odd = [(3001, "oops"), (3031, "worse"), (3041, "oops"), (6001, "later"), (7001, "worse")]
    events = timed([(time, "ab"[time % 20 // 10]) for time in range(0, 9000, 10)] + odd)
    alerts = told(events, learner=learner_of("new_symbol"))
    assert [alert.symbols for alert in alerts] == [["oops", "worse"], None, ["later"], None]
    assert (alerts[0].time, alerts[0].message) == (START + 3121, "never seen before: oops, worse")
    assert "new_symbol" not in {alert.kind for alert in Learner().learn(events).alerts}


@pytest.mark.parametrize("frozen", [False, True])
def test_new_symbols_need_no_times_and_are_told_once(frozen):
    learner = Learner()
    learner.learn_many("abc" * 100)
    learner = Learner.restore(learner.snapshot(), learner_of("new_symbol").settings)
    learner.frozen = frozen
    alerts = learner.learn([Event(symbol) for symbol in "abcx" * 100]).alerts
    assert [(alert.seq, alert.symbols) for alert in alerts] == [(354, ["x"]), (404, None)]


def home(days, seed=0):
    """Doors by day, and a bed at any hour."""
    dice, hours = random.Random(seed), {"door": (8, 22), "fridge": (7, 21), "bed": (0, 24)}
    return [
        (day * DAY + dice.uniform(*span) * HOUR, symbol)
        for day in range(days)
        for symbol, span in hours.items()
        for _ in range(4)
    ]


def at_wrong_hours(pairs, **settings):
    alerts = raised(told(timed(pairs), learner=learner_of("unusual", **settings)))
    return [alert for alert in alerts if "usually" in alert.message]


def test_a_door_at_night_is_unusual_until_it_is_a_habit():
    nights = [(day * DAY + 4.5 * HOUR, s) for day in range(14, 21) for s in ("door", "bed")]
    alerts = at_wrong_hours(home(21) + nights)
    assert [(alert.time - START, alert.symbol) for alert in alerts] == nights[:6:2]
    assert alerts[0].message.startswith("door came at 04:30, and does not usually come between 2")


@pytest.mark.parametrize("seed", range(3))
def test_wrong_hours_are_those_of_the_naive_twin(seed):
    dice = random.Random(seed)
    strays = [(dice.uniform(0, 40 * DAY), dice.choice(["door", "fridge"])) for _ in range(25)]
    pairs = sorted(home(40, seed) + [each for each in strays if each[0] > 5 * DAY])
    expected = list(naive_rates.wrong_hours(pairs))
    alerts = at_wrong_hours(pairs, warm_up=0, false_alarm_interval="1s")
    assert expected and [alert.time - START for alert in alerts] == pytest.approx(expected)
