"""How many stops are warned of, counted from `replay --alerts` beside the report's own count."""

import csv
import json
import random
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks import streams
from benchmarks.questions import replay

TURBINES = "alarm_windturbine_wtphm"
HOUR = 3600


def turbines(folder):
    faults = (folder.parent / "labelled" / "turbine_fault_codes.txt").read_text().split()
    rows = streams.rows(folder, TURBINES)
    return [(row["symbol"], streams.seconds(row["time"]), row["case"]) for row in rows], faults


def simulated(days, seed=0):
    """One of 30 alarms a minute, at random. About every four hours `A30` comes, then a fault."""
    rng, events, start = random.Random(seed), [], 1_770_000_000
    time = start
    while (time := time + rng.expovariate(1 / 60)) < start + days * 24 * HOUR:
        events.append((f"A{rng.randrange(30)}", round(time), "machine"))
    time = start
    while (time := time + 900 + rng.expovariate(1 / (3.75 * HOUR))) < events[0][1] + days * 86_000:
        events += [("A30", round(time), "machine"), ("fault", round(time) + 300, "machine")]
    return sorted(events, key=lambda event: event[1]), ["fault"]


def counted(events, faults, onset, alerts):
    """For each stop its lead time or None, and the share of the keys' time under warning."""
    first, last, last_fault, stops = {}, events[-1][1], {}, []
    for seq, (symbol, time, key) in enumerate(events, 1):
        first.setdefault(key, time)
        if symbol in faults:
            if key not in last_fault or time - last_fault[key] >= onset:
                stops.append((seq, time, key))
            last_fault[key] = time
    spans = defaultdict(list)
    for alert in (alert for alert in alerts if alert["kind"] == "target"):
        if alert["state"] == "raised":
            spans[alert["key"]].append([alert["time"], last, len(events)])
        else:
            spans[alert["key"]][-1][1:] = alert["time"], alert["seq"]

    def lead(seq, time, key):
        # An event at the stop's own second may have cleared the warning just before it.
        stood = (
            start
            for start, end, cleared_by in spans[key]
            if start < time < end or (start < time == end and cleared_by >= seq)
        )
        return next((time - start for start in stood), None)

    under = sum(end - start for each in spans.values() for start, end, _ in each)
    return [lead(*stop) for stop in stops], under / sum(last - time for time in first.values())


def line(name, events, faults, minutes):
    target = f'name = "stop", symbols = {json.dumps(faults)}, budget = 0.05'
    target += f', within = "{minutes}m", onset = "{minutes}m"'
    with tempfile.TemporaryDirectory() as scratch:
        file, told = Path(scratch, "events.csv"), Path(scratch, "alerts.jsonl")
        with file.open("w", newline="") as out:
            csv.writer(out).writerows([("symbol", "time", "key"), *events])
        options = ["--time", "time", "--key", "key", "--set", f"targets=[{{{target}}}]"]
        [score] = replay(file, *options, "--alerts", told)["targets"]
        alerts = map(json.loads, told.read_text().splitlines())
        leads, share = counted(events, faults, 60 * minutes, alerts)
    warned = sorted(lead for lead in leads if lead is not None)
    return [
        name,
        f"{len(warned)} of {len(leads)} ({len(warned) / len(leads):.1%})",
        f"{share:.1%}",
        f"{score['episodes_warned']} of {score['episodes']}, {score['time_under_warning']:.1%}",
        f"{score['episodes_by_chance']:.1f}",
        f"{warned[len(warned) // 2] / 60:.1f} min" if warned else "",
        f"{score['false_alarms_per_day']:.1f}",
        next((f"`{precursor['symbol']}`" for precursor in score["precursors"]), "none"),
    ]


def lines(options):
    if TURBINES in streams.names(options.folder):
        yield line("Turbine stops, within 1 h", *turbines(options.folder), 60)
    events, faults = simulated(3 if options.quick else 60)
    yield line("Simulated, within 10 min", events, faults, 10)


def main(options):
    header = ["Stops", "Warned of", "Time under warning", "The report says", "By chance"]
    header += ["Median lead", "False alarms a day", "First precursor"]
    streams.print_table(header, lines(options))
