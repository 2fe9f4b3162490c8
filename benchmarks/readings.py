"""Readings: alerts and forecasts on labelled series, each beside a simple rule; speed and size."""

import math
import time
from collections import defaultdict

import numpy as np
from river import anomaly

from benchmarks import streams
from streamphi import Event, Learner
from streamphi.core.values import Outcome

HOUR, WEEK = 3600, 604_800
PUMP_START, NO_FAULT = 400, "anomaly-free/anomaly-free"
PUMP = {"warm_up": PUMP_START, "false_alarm_interval": "10m"}
TIMED = {"time": "event", "timezone": "UTC"}
REST = 30  # Readings for which a simple rule keeps quiet after an alert.
HALVES = {"all": slice(None), "first, third, ...": slice(0, None, 2), "others": slice(1, None, 2)}


def tables(folder, name, by):
    """For each value of the column `by`, the other columns as arrays."""
    found = defaultdict(lambda: defaultdict(list))
    for row in streams.rows(folder, name):
        table = found[row.pop(by)]
        for column, text in row.items():
            table[column].append(float(text or "nan"))
    return {key: {c: np.array(each) for c, each in table.items()} for key, table in found.items()}


def events_of(table, timed=True, key=None):
    names = [name for name in table if name not in ("time", "window", "fault")]
    rows = zip(*(table[name].tolist() for name in ("time", *names)), strict=True)
    return [
        Event(key=key, time=at if timed else None, readings=dict(zip(names, values, strict=True)))
        for at, *values in rows
    ]


def learnt(events, predictions=None, **settings):
    """The rows that raised an alert, and for each row whether one stood."""
    learner = Learner(**(TIMED if events[0].time else {}), **settings)
    alerts = learner.learn(events, into=Outcome(predictions=predictions)).alerts
    turns, raised = np.zeros(len(events), int), []
    for alert in (alert for alert in alerts if alert.kind == "reading"):
        turns[alert.seq - 1] += 1 if alert.state == "raised" else -1
        raised += [alert.seq - 1] * (alert.state == "raised")
    return raised, turns.cumsum() > 0


def new_extremes(values):
    """The simple rule: the rows with a new minimum or maximum."""
    highs, lows = np.fmax.accumulate(values), np.fmin.accumulate(values)
    return np.flatnonzero((values[1:] > highs[:-1]) | (values[1:] < lows[:-1])) + 1


def rested(rows):
    kept = []
    for row in rows:
        if not kept or row > kept[-1] + REST:
            kept.append(row)
    return kept


# NAB


def probation(table):
    return min(int(0.15 * len(table["time"])), 750)


def nab_points(table, raised):
    """The points of the standard profile, and the number of windows."""

    def sigmoid(x):
        return -1.0 if x > 3 else 2 / (1 + math.exp(5 * x)) - 1

    marks, start = table["window"], probation(table)
    windows = [np.flatnonzero(marks == mark)[[0, -1]] for mark in np.unique(marks) if mark]
    earned, points = {end: -1.0 for _, end in windows if end >= start}, 0.0
    for row in (row for row in raised if row >= start):
        first, last = next(((a, b) for a, b in reversed(windows) if a <= row), (None, None))
        if first is None:
            points -= 0.11
        elif row > last:
            points += 0.11 * sigmoid((row - last) / (last - first))
        elif earned[last] == -1:
            earned[last] = sigmoid(-(last - row + 1) / (last - first + 1)) / sigmoid(-1)
    return points + sum(earned.values()), len(earned)


def nab_score(scored):
    points, windows = np.sum(scored, axis=0)
    return f"{100 * (points + windows) / max(2 * windows, 1):.1f}"


def forecast_figures(table, predictions, span):
    """The absolute error over persistence's, and the share of values from p10 to p90."""
    times, values = table["time"], table["value"]
    asked = np.arange(probation(table), len(times) - 1)
    later = asked + 1
    if span != "next":
        later = np.minimum(np.searchsorted(times, times[asked] + HOUR), len(times) - 1)
        near = abs(times[later] - times[asked] - HOUR) <= HOUR / 6
        asked, later = asked[near], later[near]
    # A forecast that is missing counts as persistence, and as a value outside its range.
    said = [predictions[n].readings["value"][span] or [math.inf, values[n], 0] for n in asked]
    (low, middle, high), came = np.transpose(said), values[later]
    ratio = abs(middle - came).sum() / abs(values[asked] - came).sum()
    return ratio, np.mean((low <= came) & (came <= high))


def nab_rows(series):
    timed, untimed, rule, forecasts = [], [], [], defaultdict(list)
    for name, table in series.items():
        predictions = [] if name.startswith("real") else None
        raised, _ = learnt(events_of(table), predictions, reading_horizons=["1h"])
        timed.append(nab_points(table, raised))
        untimed.append(nab_points(table, learnt(events_of(table, timed=False))[0]))
        rule.append(nab_points(table, new_extremes(table["value"])))
        for span in ("next", "1h") if predictions else ():
            forecasts[span].append(forecast_figures(table, predictions, span))
    for half, part in HALVES.items():
        yield [f"NAB's standard profile: {half}", nab_score(timed[part]), nab_score(rule[part])]
    yield ["The same, all, without times", nab_score(untimed), nab_score(rule)]
    for span, figures in forecasts.items():
        ratios, inside = np.transpose(figures)
        means = "; ".join(f"{ratios[part].mean():.3f}" for part in HALVES.values())
        yield [f"Error over persistence's, `{span}`: mean of all; of each half", means, "1"]
        yield ["The same, the worst series", f"{ratios.max():.2f}", "1"]
        spread = f"{inside.mean():.1%} ({inside.min():.0%} to {inside.max():.0%})"
        yield [f"Values inside p10 to p90, `{span}`: mean (by series)", spread, "-"]


# The pump and the flat


def beyond_three_deviations(table):
    """The simple rule: the rows in which any sensor is that far from its mean at the start."""
    values = np.transpose([each for name, each in table.items() if name not in ("time", "fault")])
    start = values[:PUMP_START]
    far = (abs(values - start.mean(axis=0)) > 3 * start.std(axis=0)).any(axis=1)
    return far & (np.arange(len(far)) >= PUMP_START)


def pump_score(stood, runs):
    alerted = np.concatenate([each[PUMP_START:] for each in stood])
    fault = np.concatenate([table["fault"][PUMP_START:] > 0 for table in runs])
    f1 = 2 * (alerted & fault).sum() / (alerted.sum() + fault.sum())
    return f"{f1:.3f}, {alerted[~fault].mean():.1%}"


def pump_rows(runs, sound):
    ours = [learnt(events_of(table), **PUMP)[1] for table in runs]
    rule = list(map(beyond_three_deviations, runs))
    for half, part in HALVES.items():
        scores = (pump_score(stood[part], runs[part]) for stood in (ours, rule))
        yield [f"The pump's F1, and normal rows under an alert: {half}", *scores]
    untimed = [learnt(events_of(table, timed=False), **PUMP)[1] for table in runs]
    yield ["The same, all, without times", pump_score(untimed, runs), pump_score(rule, runs)]
    (raised, stood), far = learnt(events_of(sound), **PUMP), beyond_three_deviations(sound)
    yield [
        "The pump without a fault: alerts, and rows under one",
        f"{len(raised)}, {stood.mean():.1%}",
        f"{(np.diff(far.astype(int)) > 0).sum()}, {far.mean():.1%}",
    ]


def flat_row(rooms):
    events = [event for key, table in rooms.items() for event in events_of(table, key=key)]
    events.sort(key=lambda event: event.time)
    weeks = (events[-1].time - events[0].time) / WEEK
    sensors = [table[name] for table in rooms.values() for name in ("temperature", "humidity")]
    rule = sum(row >= 100 for each in sensors for row in rested(new_extremes(each[each == each])))
    counts = (len(learnt(events)[0]), rule)
    return ["The flat as one stream: alerts a week", *(f"{n / weeks:.2f}" for n in counts)]


# Speed and size


def speed_row(title, table, rounds, timed):
    readings = {name: each for name, each in table.items() if name not in ("time", "fault")}
    some = [event.readings for event in events_of(table)[:2000]]
    limits = {name: (each.min(), each.max()) for name, each in readings.items()}
    ours, theirs = [], []
    for _ in range(rounds):
        learner, trees = (
            Learner(**(TIMED if timed else {})),
            anomaly.HalfSpaceTrees(limits=limits, seed=1),
        )
        trees.learn_one(some[0])  # This builds its trees.
        began = time.process_time()
        learner.learn_many(None, readings=readings, times=table["time"] if timed else None)
        between = time.process_time()
        for values in some:
            trees.score_one(values)
            trees.learn_one(values)
        ours.append(len(table["time"]) * len(readings) / (between - began))
        theirs.append(len(some) * len(readings) / (time.process_time() - between))
    ratio = streams.spread(np.divide(ours, theirs))
    title += " with times" if timed else " without"
    return [f"Readings a second, {title}", f"{max(ours):,.0f}: {ratio}", f"{max(theirs):,.0f}"]


def size_row(keys, horizons):
    """All that the learner holds, over its series."""
    learner, dice = Learner(reading_horizons=horizons, **TIMED), np.random.default_rng(1)
    rows = np.arange(20 * keys)
    readings = {name: dice.normal(size=len(rows)) for name in "abcd"}
    learner.learn_many(None, keys=rows % keys, times=1.7e9 + rows, readings=readings)
    size = learner.memory_bytes / (keys * len(readings))
    return [
        f"Bytes for each key and reading, with `reading_horizons = {horizons}`",
        f"{size:,.0f}",
        "-",
    ]


def main(options):
    folder = options.folder.parent / "labelled"
    if not {"readings_nab", "readings_pump", "readings_flat"} <= {*streams.names(folder)}:
        print(f"{folder} lacks the files of readings, so their table is left out.\n")
        return
    series, runs = tables(folder, "readings_nab", "series"), tables(folder, "readings_pump", "run")
    rooms, sound = tables(folder, "readings_flat", "room"), runs.pop(NO_FAULT)
    taxi = {name: series["realKnownCause/nyc_taxi"][name] for name in ("time", "value")}
    step, rounds, keys = (7, 1, 100) if options.quick else (1, 5, 1000)
    rows = [
        *nab_rows(dict([*series.items()][::step])),
        *pump_rows([*runs.values()][::step], sound),
        flat_row(rooms),
        *(speed_row("one an event,", taxi, rounds, timed) for timed in (False, True)),
        *(speed_row("eight an event,", sound, rounds, timed) for timed in (False, True)),
        size_row(keys, []),
        size_row(keys, ["1h"]),
    ]
    streams.print_table(["", "streamphi", "The simple rule, or River"], rows)
