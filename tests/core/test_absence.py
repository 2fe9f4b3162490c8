"""`silence`, and `overdue` for symbols. All data is simulated."""

import math
import random
from datetime import datetime, timedelta
from itertools import accumulate
from zoneinfo import ZoneInfo

import pytest
from msgspec import msgpack

from streamphi import Event, Learner
from streamphi.core.migrations import format2
from streamphi.core.migrations import lookout1 as format1
from streamphi.core.values import DamagedSnapshot
from tests import naive_absence
from tests.core.test_snapshots import repacked

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
START = 19_681 * DAY  # A Monday, at midnight.


def learner_of(kind, **settings):
    return Learner(alerts=[kind], timezone="UTC", **settings)


def timed(pairs):
    return [Event(symbol, arrival=float(time)) for time, symbol in sorted(pairs)]


def beats(start, end, period, symbol="beat"):
    return [(time, symbol) for time in range(START + start, START + end, period)]


def raised(alerts):
    return [alert for alert in alerts if alert.state == "raised"]


def next_limit(learner, pairs):
    """The seconds of silence after these events that raise the alert."""
    learner.learn(timed(pairs))
    (alert,) = learner.advance(max(pairs)[0] + WEEK)
    return alert.silent_seconds


def home(days, seed=0):
    """Somebody is up from 7 to 23, and sets off one of five sensors in bursts of on and off."""
    rng, pairs = random.Random(seed), []
    for day in range(days):
        time = START + day * DAY + 7 * HOUR + rng.randrange(HOUR)
        while time < START + day * DAY + 23 * HOUR:
            sensor = rng.choices("abcde", [8, 4, 2, 1, 1])[0]
            for _ in range(rng.choice([1, 1, 2, 20])):
                pairs += [(time, f"{sensor}:on"), (time + 3, f"{sensor}:off")]
                time += 10
            time += int(rng.expovariate(1 / (20 * MINUTE)))
    return pairs


def erratic(seed, count=300):
    """Three symbols that come and go, with gaps of every scale."""
    rng, time, pairs, symbols = random.Random(seed), START, [], "abc"
    for n in range(count):
        time += int(rng.choice([0, 5, 5, 5, 40]) * rng.paretovariate(1.5) * (1 + n // 200 * 30))
        if n > 80 and rng.random() < 0.05:
            symbols = rng.choice(["ab", "bc", "a", "abc", "abc"])
        pairs.append((time, rng.choice(symbols)))
    return [Event(symbol, arrival=float(time)) for time, symbol in pairs]


@pytest.mark.parametrize("seed", range(3))
def test_silences_are_those_of_the_naive_twin(seed):
    events = erratic(seed)
    alerts = learner_of("silence", warm_up=0, false_alarm_interval="1h").learn(events).alerts
    expected = list(naive_absence.silences([(e.arrival, e.symbol) for e in events], HOUR))
    assert expected
    assert [alert.time for alert in raised(alerts)] == pytest.approx(expected, abs=1e-3)


def test_silences_of_a_slow_beat_are_the_twins_before_and_after_its_first_short_gap():
    gaps = [300] * 60 + [2000] + [300] * 40 + [5] + [300] * 40 + [900, 300]
    events = [Event("a", arrival=float(time)) for time in accumulate(gaps, initial=START)]
    alerts = learner_of("silence", warm_up=0, false_alarm_interval="1d").learn(events).alerts
    expected = list(naive_absence.silences([(e.arrival, e.symbol) for e in events], 24 * HOUR))
    assert len(expected) == 2
    assert [alert.time for alert in raised(alerts)] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_overdue_symbols_are_those_of_the_naive_twin(seed):
    events = [event for event in erratic(seed, 900) if event.arrival < START + WEEK]
    alerts = learner_of("overdue", warm_up=0, false_alarm_interval="1h").learn(events).alerts
    expected = list(naive_absence.overdue([(e.arrival, e.symbol) for e in events], HOUR))
    assert expected and [(alert.time, alert.symbol) for alert in raised(alerts)] == expected


@pytest.mark.parametrize("limits", [{}, {"max_symbols": 2}])
def test_batches_snapshots_and_timers_change_no_alert(limits):
    settings = {"alerts": ["silence", "overdue"], "warm_up": 0, "false_alarm_interval": "1h"}
    events, live, alerts = erratic(1, 900), Learner(**settings | limits), []
    for n, event in enumerate(events):
        if live.next_due < event.arrival:
            alerts += live.advance(live.next_due)
        alerts += live.learn([event]).alerts
        live = live if n % 50 else Learner.restore(live.snapshot())
    replayed = Learner(**settings | limits)
    assert replayed.learn(events).alerts == alerts != []
    assert replayed.next_due == live.next_due


def test_a_heartbeat_is_missed_within_minutes_of_its_start():
    assert next_limit(learner_of("silence"), beats(0, 2 * MINUTE, 1)) < 2 * MINUTE
    assert next_limit(learner_of("silence"), beats(0, HOUR, 1)) < 20


def test_a_busy_service_is_missed_within_seconds():
    rng = random.Random(0)
    times = accumulate(rng.expovariate(100) for _ in range(30_000))
    assert next_limit(learner_of("silence"), [(START + time, "get") for time in times]) < MINUTE


def test_silence_knows_the_hour():
    days = [pair for day in range(15) for pair in beats(day * DAY + 7 * HOUR, (day + 1) * DAY, 300)]
    learner = learner_of("silence")
    alerts = raised(learner.learn(timed(days)).alerts)
    assert alerts and alerts[-1].time < START + 8 * DAY
    (morning,) = learner.advance(START + 16 * DAY)
    assert 7 * HOUR < morning.time - START - 15 * DAY < 11 * HOUR
    noon = [pair for pair in days if pair[0] < START + 14 * DAY + 12 * HOUR]
    assert next_limit(learner_of("silence"), noon) < 3 * HOUR


def local(day, hour):
    """A time in Paris. Day 0 is a Monday, and the clocks go back on day 34 and forward on 188."""
    return (
        datetime(2023, 9, 25, tzinfo=ZoneInfo("Europe/Paris")) + timedelta(day, hour * HOUR)
    ).timestamp()


def shop(days, closed=()):
    opened = (day for day in days if day % 7 < 5 and day not in closed)
    return [(local(day, 9) + 4 * MINUTE * n, "sale") for day in opened for n in range(120)]


def in_paris(**settings):
    return Learner(alerts=["silence"], timezone="Europe/Paris", **settings)


def test_a_shop_is_missed_on_its_first_weekend_only_and_soon_on_a_dead_wednesday():
    learner = in_paris()
    alerts = raised(learner.learn(timed(shop(range(44)))).alerts)
    assert local(5, 9) < alerts[-1].time < local(5, 11)
    assert local(44, 9) < learner.next_due < local(44, 10.5)


def test_a_holiday_closes_nothing_and_a_sunday_visit_opens_nothing():
    learner, visit = in_paris(), (local(20, 12), "sale")
    learner.learn(timed([*shop(range(23), closed=[16]), visit]))
    assert learner.next_due < local(23, 10.5)
    assert raised(learner.learn(timed(shop(range(23, 30)))).alerts) == []


@pytest.mark.parametrize("hour", [2.5, 6])
def test_a_daily_job_in_local_time_is_not_late_when_the_clocks_change(hour):
    learner, days = in_paris(), range(-200, 200)
    alerts = learner.learn(timed((local(day, hour), "backup") for day in days)).alerts
    assert alerts == [] and learner.next_due < local(200, hour + 5)


def test_a_heartbeat_is_missed_as_soon_when_the_clocks_go_back():
    change = int(local(34, 0)) + 3 * HOUR
    assert next_limit(in_paris(), [(time, "beat") for time in range(change - HOUR, change)]) < 20


@pytest.mark.parametrize("kind", ["silence", "overdue"])
def test_an_excused_period_teaches_nothing(kind):
    def alerts_after(excused):
        learner = learner_of(kind)
        learner.excuse([(START + 2 * HOUR, START + DAY)] * excused)
        pairs = beats(0, 2 * HOUR, 20, "a") + beats(2 * HOUR, DAY, HOUR, "a")
        pairs += beats(DAY, DAY + HOUR, 20, "a") + beats(DAY + 90 * MINUTE, DAY + 2 * HOUR, 20, "a")
        others = beats(1, DAY + 2 * HOUR, 10) if kind == "overdue" else []
        return [
            a for a in raised(learner.learn(timed(pairs + others)).alerts) if a.time > START + DAY
        ]

    assert (len(alerts_after(True)), len(alerts_after(False))) == (1, 0)


def test_keys_that_stall_in_an_excused_period_use_up_no_alerts():
    def alerts_after(excused):
        learner, events = learner_of("overdue", time="arrival"), []
        learner.excuse([(START + 2 * HOUR, START + 12 * HOUR)] * excused)
        for key in range(40):
            last = {0: 12 * HOUR}.get(key, 2 * HOUR if key <= 10 else DAY)
            times = range(START + key, START + last, 150)
            events += [Event("beat", key=str(key), arrival=float(time)) for time in times]
        alerts = learner.learn(sorted(events, key=lambda event: event.arrival)).alerts
        return [alert.key for alert in raised(alerts) if alert.time > START + 12 * HOUR]

    assert (alerts_after(True), alerts_after(False)) == (["0"], [])


def hours_to_name_a_dead_key(pauses, excused):
    """Five devices report about every half hour, but not in the pauses. One dies on day 36."""
    rng, learner, events = random.Random(0), learner_of("overdue", time="event"), []
    pauses = [(START + start * DAY, START + end * DAY) for start, end in pauses]
    learner.excuse(pauses * excused)
    for key in range(5):
        last = START + (40 if key else 36) * DAY
        for time in accumulate((rng.uniform(1500, 2100) for _ in range(2000)), initial=START):
            if time < last and not any(start < time < end for start, end in pauses):
                events.append(Event("ok", key=str(key), time=time))
    alerts = raised(learner.learn(sorted(events, key=lambda event: event.time)).alerts)
    named = (alert for alert in alerts if alert.key == "0" and alert.time > START + 36 * DAY)
    return next((alert.silent_seconds / HOUR for alert in named), math.inf)


def test_excused_weekends_leave_a_dead_key_named_as_soon():
    weekends = [(7 * week + 5, 7 * week + 7) for week in range(5)]
    assert hours_to_name_a_dead_key(weekends, excused=True) < 3
    assert hours_to_name_a_dead_key(weekends, excused=False) > 48


@pytest.mark.parametrize("days", [1, 7])
def test_an_outage_of_all_keys_does_not_hide_a_dead_one_later(days):
    assert hours_to_name_a_dead_key([(25, 25 + days)], excused=False) < 12


def test_silence_knows_what_came_last():
    rng, pairs, time = random.Random(0), [], 0
    for _ in range(250):
        pairs += [*beats(time, time + 500, 10, "run"), (START + time + 500, "stop")]
        time += 500 + rng.randrange(2000, 3000)
    assert next_limit(learner_of("silence"), pairs) > 3000
    assert next_limit(learner_of("silence"), pairs[:-1]) < 120


def test_an_alerted_silence_and_downtime_teach_nothing():
    usual = next_limit(learner_of("silence"), beats(0, 3000, 10))
    learner = learner_of("silence")
    learner.learn(timed(beats(0, 2000, 10)))
    learner.learn(timed(beats(2 * WEEK, 2 * WEEK + 500, 10)))
    learner.interrupt()
    assert next_limit(learner, beats(3 * WEEK, 3 * WEEK + 510, 10)) == pytest.approx(usual, rel=0.5)


def test_format_1s_gaps_and_standing_alert_carry_over():
    learner = learner_of("silence")
    learner.learn(timed([(START, "beat")]))
    standing = {"kind": "silence", "state": "raised", "seq": 1, "time": START + 17.0}
    old = format1._Silence({14: 5000.0}, START, True, standing)  # Gaps of about 10 s.
    empty = {"names": [], "slots": [], "free": [], "touched": [], "times": [], "eras": []}
    sections = {
        "observer.silence": format1._silence(old),
        "timeline.keys": empty | {"unkeyed": None},
    }
    migrated = format2.migrate(
        {n: msgpack.encode(s) for n, s in sections.items()}, learner.settings
    )
    learner = Learner.restore(learner.snapshot() | {n: migrated[n] for n in ("silence", "alerts")})
    assert [alert.time for alert in learner.raised()] == [START + 17]
    assert [alert.state for alert in learner.learn(timed(beats(99, 100, 1))).alerts] == ["cleared"]
    assert 10 < learner.next_due - (START + 99) < 60


def test_a_slower_rhythm_becomes_normal():
    learner = learner_of("silence")
    alerts = raised(learner.learn(timed(beats(0, 5000, 1) + beats(5000, 50_000, 600))).alerts)
    assert 3 <= len(alerts) <= 8
    assert 600 < learner.next_due - (START + 49_400) < 6 * HOUR


@pytest.mark.parametrize("kind", ["silence", "overdue"])
def test_random_events_raise_about_one_alert_an_interval_at_most(kind):
    rng = random.Random(0)
    times = accumulate(rng.expovariate(1 / 10) for _ in range(20_000))
    events = timed((START + time, str(rng.randrange(100))) for time in times)
    alerts = learner_of(kind, false_alarm_interval="5000s").learn(events).alerts
    assert 1 <= len(raised(alerts)) <= 1.5 * 40


def test_a_dead_sensor_is_named_until_it_comes_back():
    dead = range(START + 8 * DAY, START + 12 * DAY)
    pairs = [(time, y) for time, y in home(13) if not (time in dead and y.startswith("a"))]
    alerts = learner_of("overdue").learn(timed(pairs)).alerts
    alerts = [alert for alert in alerts if alert.symbol == "a:on" and alert.time > dead.start]
    assert [alert.state for alert in alerts] == ["raised", "cleared"]
    assert alerts[0].time < dead.start + DAY and alerts[0].silent_seconds > 7 * HOUR
    assert alerts[1].time == min(time for time, y in pairs if y == "a:on" and time > dead.start)


def test_an_empty_house_names_no_sensor():
    pairs = [(time + (time > START + 10 * DAY) * 3 * WEEK, y) for time, y in home(11)]
    alerts = raised(learner_of("overdue").learn(timed(pairs)).alerts)
    assert [alert for alert in alerts if alert.time > START + 10 * DAY] == []


def test_symbols_that_retire_raise_no_flood():
    pairs = [(START + n, f"{n // 1000}/{n % 20}") for n in range(10_000)]
    assert 1 <= len(learner_of("overdue").learn(timed(pairs)).alerts) <= 8


def test_a_symbol_that_slows_down_becomes_normal():
    pairs = beats(0, DAY, 10) + beats(1, HOUR, 20, "slow") + beats(HOUR, DAY, 1800, "slow")
    assert len(raised(learner_of("overdue").learn(timed(pairs)).alerts)) == 2


def test_a_frozen_stream_learns_no_slower_symbol():
    learner = learner_of("overdue")
    learner.learn(timed(beats(0, HOUR, 10) + beats(1, HOUR, 20, "slow")))
    learner.frozen = True
    later = beats(HOUR, 5 * HOUR, 10) + beats(HOUR, 5 * HOUR, HOUR, "slow")
    assert len(raised(learner.learn(timed(later)).alerts)) == 4


def test_an_alert_clears_though_its_symbol_lost_its_code():
    learner = learner_of("overdue", max_symbols=4)
    pairs = beats(0, 20_000, 2) + beats(1, 1000, 4, "gone")
    pairs += [(START + 2001 + 4 * n, str(n // 10)) for n in range(4000)]
    learner.learn(timed(pairs))
    assert "gone" in [alert.symbol for alert in learner.raised()]
    learner.learn(timed(beats(20_000, 30_000, 2, "gone")))
    assert "gone" not in [alert.symbol for alert in learner.raised()]


def test_a_table_of_the_wrong_size_is_refused():
    def shorten(_, columns):
        columns |= {name: items[8:] for name, items in columns.items() if name.startswith("cells")}

    (learner := Learner()).learn_one("a", time=START)
    with pytest.raises(DamagedSnapshot):
        Learner.restore(repacked(learner.snapshot(), "silence", shorten))


@pytest.mark.parametrize(
    ("symbols", "late"), [(["a", "b", "c"], ["c"]), (["<71", "71..82", ">=82"], [])]
)
def test_a_range_of_a_number_is_never_overdue(symbols, late):
    events = [(START + 60 * n, symbols[n % (3 if n < 3000 else 2)]) for n in range(6000)]
    alerts = learner_of("overdue").learn(timed(events)).alerts
    assert [alert.symbol for alert in alerts] == late
