"""How soon `silence` and `overdue` tell of what didn't happen, and how often they are wrong."""

from bisect import bisect_left
from collections import Counter
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median
from zoneinfo import ZoneInfo

import numpy as np

from benchmarks import streams
from streamphi import Event, Learner

HOUR, DAY, WEEK = 3600, 86_400, 604_800
CUT_AT, FIRST_NIGHT = 3 * HOUR, 8
AWAY = 18 * HOUR  # In a longer gap somebody was away, and an alert is no mistake.
ACTIVE_GAP = 12 * HOUR  # A night or a day's work. Of a longer gap, only this much counts as active.
PATIENCE = 30 * DAY


def events_of(folder, name):
    """In order of time. The files' times are local, and are read as UTC."""
    rows = streams.rows(folder, name)
    if "time" not in rows[0] or not name.startswith(("home", "alarm", "process")):
        return []
    events = [Event(r["symbol"], key=r.get("case"), time=streams.seconds(r["time"])) for r in rows]
    return sorted(events, key=lambda event: event.time)


def learner_for(events, **settings):
    ends = ["END"] if any(event.symbol == "END" for event in events) else []
    return Learner(timezone="UTC", end_symbols=ends, **settings)


def raised(alerts, kind):
    return [alert for alert in alerts if alert.kind == kind and alert.state == "raised"]


def hours_to_silence(events):
    """For each night, from the cut until the alert. A night is left out if it stood by then."""
    times, learner, done = [event.time for event in events], learner_for(events), 0
    first = times[0] // DAY * DAY + FIRST_NIGHT * DAY + CUT_AT
    for cut in range(int(first), int(times[-1]), DAY):
        learner.learn(events[done : (done := bisect_left(times, cut))])
        copy = Learner.restore(learner.snapshot())
        copy.advance(cut + PATIENCE)
        alerts = raised(copy.raised(), "silence")
        if (time := alerts[0].time if alerts else float("inf")) > cut:
            yield (time - cut) / HOUR


def hours_to_overdue(events):
    """The busiest symbol, and the hours from its removal to its alert: in all, and active."""
    busiest = Counter(event.symbol for event in events).most_common(1)[0][0]
    half = (events[0].time + events[-1].time) / 2
    left = [event for event in events if event.time < half or event.symbol != busiest]
    learner = learner_for(left)
    learner.learn(left)
    named = [alert.time for alert in learner.raised() if alert.symbol == busiest]
    if not named:
        return busiest, "never", "never"
    times = [half, *(event.time for event in left if half < event.time <= named[0])]
    active = sum(min(later - time, ACTIVE_GAP) for time, later in pairwise(times))
    return busiest, f"{(named[0] - half) / HOUR:.1f}", f"{active / HOUR:.1f}"


def weekly(events, **settings):
    """Silences in gaps under `AWAY`, all silences, overdue symbols and overdue keys."""
    learner = learner_for(events, **settings)
    alerts = learner.learn(events).alerts
    weeks = (events[-1].time - events[0].time) / WEEK
    silences, overdue = raised(alerts, "silence"), raised(alerts, "overdue")
    gaps = [events[alert.seq].time - events[alert.seq - 1].time for alert in silences]
    symbols = sum(alert.symbol is not None for alert in overdue)
    counts = (sum(gap < AWAY for gap in gaps), len(gaps), symbols, len(overdue) - symbols)
    return [f"{weeks:.1f}", *(f"{count / weeks:.2f}" for count in counts)]


def home(name, events):
    hours = list(hours_to_silence(events))
    late = f"{sum(hour > 24 for hour in hours)} of {len(hours)}"
    return [name, f"{median(hours):.1f}", late, *hours_to_overdue(events)]


def shop(gap, weeks):
    """Simulated: open from 9 to 17 on weekdays in Paris, over the night that the clocks go back.

    The simple rule alerts when a gap is a quarter longer than any so far.
    """
    rng, monday = (
        np.random.default_rng(0),
        datetime(2023, 9, 25, 9, tzinfo=ZoneInfo("Europe/Paris")),
    )
    days = [(monday + timedelta(day)).timestamp() for day in range(7 * weeks + 3) if day % 7 < 5]
    each = [day + rng.uniform(0, 8 * HOUR, rng.poisson(8 * HOUR / gap)) for day in days[:-1]]
    times = np.sort(np.concatenate(each))
    learner = Learner(timezone="Europe/Paris", alerts=["silence"])
    alerts = learner.learn([Event("sale", arrival=time) for time in times.tolist()]).alerts
    gaps = np.diff(times)
    silent = [gaps[alert.seq - 1] for alert in raised(alerts, "silence")]
    simple = times[-1] + 1.25 * gaps.max()
    hours = (f"{(due - days[-1]) / HOUR:.1f}" for due in (learner.next_due, simple))
    weekends = sum(gap > 2 * DAY for gap in silent)
    return [f"{gap // 60} min", f"{weekends} of {weeks}", str(len(silent) - weekends), *hours]


def main(options):
    streams.print_table(
        [
            *("A shop's mean gap", "Weekends alerted", "Other alerts"),
            *("Hours to a dead Wednesday's alert", "By the longest gap"),
        ],
        (shop(gap, 2 if options.quick else 8) for gap in (60, 300, 1200)),
    )
    timed = {name: events_of(options.folder, name) for name in streams.names(options.folder)}
    timed = {name: events[: 2000 if options.quick else None] for name, events in timed.items()}
    long_enough = (FIRST_NIGHT + 2) * DAY
    timed = {name: e for name, e in timed.items() if e and e[-1].time - e[0].time > long_enough}
    streams.print_table(
        [
            *("Home", "Median hours to `silence`", "Nights over 24 h"),
            *("Sensor removed", "Hours to `overdue`", "Of them active"),
        ],
        (home(name, events) for name, events in timed.items() if name.startswith("home")),
    )
    streams.print_table(
        [
            *("Untouched, alerts a week", "`time`", "Weeks", "`silence`, gaps under 18 h"),
            *("`silence`, all", "`overdue` symbols", "`overdue` keys"),
        ],
        (
            [name, time, *weekly(events, time=time)]
            for name, events in timed.items()
            for time in ("none", "event")
            if time == "none" or events[0].key is not None
        ),
    )
