"""`rate`, `new_symbol` and the wrong hour: what they find, and how often they are wrong."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque

import numpy as np

from benchmarks import streams
from benchmarks.absence import DAY, HOUR, WEEK, learner_for, raised
from streamphi import Event, Learner

FLOODS = {"`chpasswd 75`": "2017-03-29T10:32:51", "Failed logins": "2017-03-30T15:54:23"}
LABELLED = ("log_auth", "cases_fines", "cases_receipt", "cases_loans")
DOORS = {"home_kasteren_a": "Frontdoor", "home_kasteren_b": "fridge"}
WINDOW, WARM_UP, NIGHTS = 600, 100, 14
MONDAY = 19_681 * DAY


def timed_events(folder, name):
    """In order of time, without keys. Times without a zone are read as UTC."""
    rows = streams.rows(folder, name)
    if "time" not in rows[0]:
        return []
    seconds = streams.seconds if "T" in rows[0]["time"] else float
    events = [Event(row["symbol"], time=seconds(row["time"])) for row in rows]
    return sorted(events, key=lambda event: event.time)


def ours(events, kind="rate"):
    return raised(Learner(timezone="UTC", alerts=[kind]).learn(events).alerts, kind)


def new_maximum(events):
    """The simple rule's alert times: a symbol's count in ten minutes is twice any earlier one's.

    It needs 30 events, and then rests for an hour.
    """
    recent, most, settled, times = defaultdict(deque), Counter(), deque(), []
    for at, event in enumerate(events):
        window = recent[event.symbol]
        window.append(event.time)
        while window[0] <= event.time - WINDOW:
            window.popleft()
        settled.append((event.time, event.symbol, len(window)))
        while settled[0][0] <= event.time - WINDOW:
            _, symbol, count = settled.popleft()
            most[symbol] = max(most[symbol], count)
        rested = not times or event.time > times[-1] + HOUR
        if at >= WARM_UP and rested and len(window) >= max(30, 2 * most[event.symbol]):
            times.append(event.time)
    return times


def both(events):
    return [alert.time for alert in ours(events)], new_maximum(events)


def found(times, start, seconds=HOUR):
    during = [time - start for time in times if start <= time < start + seconds]
    return f"{during[0]:,.0f} s, {len(during)}" if during else "missed"


def shop(days, change=None, seed=0):
    """Simulated: 600 events an hour by day, 60 by night, and a fifth of that at weekends.

    `change` is a start, an end, a factor and the symbol that it holds for, or None for all.
    """
    rng, minutes, events = np.random.default_rng(seed), np.arange(days * 1440), []
    rates = np.where((minutes % 1440 >= 480) & (minutes % 1440 < 1200), 10.0, 1.0)
    rates *= np.where(minutes // 1440 % 7 >= 5, 0.2, 1.0)
    for symbol, share in {"view": 0.6, "cart": 0.25, "pay": 0.14, "error": 0.01}.items():
        own = rates * share
        if change and change[3] in (None, symbol):
            own[int(change[0]) // 60 : int(change[1]) // 60] *= change[2]
        starts = np.repeat(minutes, rng.poisson(own))
        times = MONDAY + 60 * (starts + rng.random(len(starts)))
        events += [Event(symbol, time=time) for time in times.tolist()]
    return sorted(events, key=lambda event: event.time)


def simulated(days):
    noon = (days - 5) * DAY + 12 * HOUR
    for title, start, factor, symbol in [
        ("All events, 100 times as often", noon, 100, None),
        ("All events, 5 times as often", noon, 5, None),
        ("A rare symbol, 100 times as often", noon, 100, "error"),
        ("All events, a tenth as often", noon, 0.1, None),
        ("One symbol of four, a tenth as often", noon, 0.1, "cart"),
        ("The day's rate at 02:00", noon - 10 * HOUR, 10, None),
        ("A weekday's rate on Sunday", noon + 4 * DAY, 5, None),
    ]:
        events = shop(days, (start, start + 2 * HOUR, factor, symbol))
        yield [title, *(found(times, MONDAY + start, 3 * HOUR) for times in both(events))]
    counts = ([int((time - MONDAY) // WEEK) for time in times] for times in both(shop(days)))
    weeks = range(days // 7)
    yield ["No change: alerts in each week", *(str([*map(c.count, weeks)])[1:-1] for c in counts)]


def at_night(events, door):
    """On how many of the last nights the door is flagged at 04:30. Each night is tried alone."""
    times, learner, done, flagged = [event.time for event in events], learner_for(events), 0, 0
    last = times[-1] // DAY * DAY + 4.5 * HOUR
    simple = 0
    for time in np.arange(last - (NIGHTS - 1) * DAY, last + 1, DAY).tolist():
        learner.learn(events[done : (done := bisect_left(times, time))])
        alerts = Learner.restore(learner.snapshot()).learn([Event(door, time=time)]).alerts
        flagged += bool(raised(alerts, "unusual"))
        simple += not any(e.symbol == door and e.time % DAY // HOUR == 4 for e in events[:done])
    return f"{flagged} of {NIGHTS}", f"{simple} of {NIGHTS}"


def new_hours(events):
    """The simple rule for the wrong hour: after a week, a known symbol's first time in an hour."""
    hours, count = defaultdict(set), 0
    for event in events:
        seen, hour = hours[event.symbol], event.time % DAY // HOUR
        count += bool(seen) and hour not in seen and event.time > events[0].time + WEEK
        seen.add(hour)
    return count


def weekly(name, events):
    weeks = (events[-1].time - events[0].time) / WEEK
    odd = [alert for alert in ours(events, "unusual") if alert.message]
    counts = (*map(len, both(events)), len(odd), new_hours(events))
    return [f"`{name}`", f"{weeks:.1f}", *(f"{count / weeks:.2f}" for count in counts)]


def main(options):
    labelled, most = options.folder.parent / "labelled", 3000 if options.quick else None
    files = [(options.folder, name) for name in streams.names(options.folder)]
    files += [(labelled, name) for name in LABELLED if name in streams.names(labelled)]
    timed = {
        name: events[:most] for folder, name in files if (events := timed_events(folder, name))
    }
    header = ["Delay, and alerts", "streamphi", "A new maximum"]
    if log := timed.get("log_auth"):
        times = both(log)
        starts = {title: streams.seconds(start) for title, start in FLOODS.items()}
        lines = ([title, *(found(each, at) for each in times)] for title, at in starts.items())
        streams.print_table(header, lines)
        alerts = ours(log, "new_symbol")
        later = {event.symbol for event in log} - {event.symbol for event in log[:WARM_UP]}
        told = sum(len(alert.symbols) for alert in alerts)
        print(f"`new_symbol` named {told} of {len(later)} templates, in {len(alerts)} alerts.\n")
    streams.print_table(header, simulated(7 if options.quick else 21))
    streams.print_table(
        ["A door at 04:30", "streamphi", "A new hour"],
        (
            [f"`{name}`: `{door}`", *at_night(timed[name], door)]
            for name, door in DOORS.items()
            if name in timed
        ),
    )
    streams.print_table(
        [
            "Untouched, alerts a week",
            "Weeks",
            "`rate`",
            "A new maximum",
            "Wrong hour",
            "A new hour",
        ],
        (weekly(name, events) for name, events in timed.items()),
    )
