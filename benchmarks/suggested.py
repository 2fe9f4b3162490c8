"""What the config from `suggest` gives in a real flat: its alerts, and how soon it names a sensor.

The flat's readings are sent as Zigbee2MQTT would send them, each with the sensor's whole state.
"""

import json
import math
import tomllib
from bisect import bisect_left
from collections import Counter, defaultdict
from statistics import median

from benchmarks import streams
from streamphi import Learner
from streamphi.settings import Settings
from streamphi.stream.records import Learn
from streamphi.stream.stream import Stream
from streamphi.suggest import Hearing, config_text, plan
from streamphi.suggest.homes import HEARTBEATS
from streamphi.wire.decoder import Decoder

HOUR, DAY, WEEK = 3600, 86_400, 604_800
BETWEEN_CUTS = 53 * HOUR  # So that the cuts fall at every hour of the day.
PATIENCE = 2 * DAY
KINDS = ("reading", "silence", "overdue", "new_normal")


def recording(rows):
    states = defaultdict(lambda: {"battery": 100, "voltage": 3005})
    for number, row in enumerate(rows):
        state = states[row["room"]]
        state |= {name: float(row[name]) for name in ("temperature", "humidity") if row[name]}
        payload = json.dumps(state | {"linkquality": 60 + number * 7 % 40}).encode()
        yield f"zigbee2mqtt/{row['room']}", payload, False, float(row["time"])


def suggested(messages):
    """The settings that `suggest` writes after the first day."""
    hearing = Hearing(Settings())
    for message in messages:
        if message[-1] < messages[0][-1] + DAY:
            hearing.hear(*message)
    config = tomllib.loads(config_text(plan(hearing), hearing, Settings()))
    config["model"]["timezone"] = "Europe/Berlin"
    return Settings.model_validate(config)


def events_by_stream(settings, messages):
    decoder, events = Decoder(settings), defaultdict(list)
    for message in messages:
        for stream, batch in decoder.decode(*message).batches:
            events[stream] += batch
    return events


def raised(learner, events):
    effects = Stream("flat", learner).apply(Learn(events), predict=False, report=False)
    return [each for each in effects.outputs if each.state == "raised"]


def cuts(events):
    return range(int(events[0].arrival + WEEK), int(events[-1].arrival - PATIENCE), BETWEEN_CUTS)


def hours_to_be_named(settings, events):
    """For each cut and each sensor in turn, from the cut to the first alert that names it."""
    times, sensors = [event.arrival for event in events], sorted({event.symbol for event in events})
    learner, done = Learner(settings), 0
    for cut in cuts(events):
        start, stop = bisect_left(times, cut), bisect_left(times, cut + PATIENCE)
        learner.learn(events[done:start])
        done, snapshot = start, learner.snapshot()
        for sensor in sensors:
            others = [event for event in events[start:stop] if event.symbol != sensor]
            alerts = raised(Learner.restore(snapshot), others)
            named = [alert.time for alert in alerts if alert.symbol == sensor]
            yield max(min(named, default=math.inf) - cut, 0) / HOUR


def by_longest_gap(events):
    """The alerts and the hours of a simple rule: a sensor is silent for longer than ever before."""
    last, longest, alerts, hours = {}, defaultdict(float), 0, []
    coming = list(cuts(events))
    for event in events:
        if coming and coming[0] <= event.arrival:
            cut = coming.pop(0)
            hours += [max(last[name] + longest[name] - cut, 0) / HOUR for name in last]
        gap = event.arrival - last.get(event.symbol, event.arrival)
        alerts += gap > longest[event.symbol] and event.arrival > events[0].arrival + DAY
        last[event.symbol], longest[event.symbol] = event.arrival, max(longest[event.symbol], gap)
    return alerts, hours


def delays(hours):
    missed = sum(hour > PATIENCE / HOUR for hour in hours)
    return [f"{median(hours):.1f}", f"{missed} of {len(hours)}"]


def main(options):
    rows = streams.rows(options.folder.parent / "labelled", "readings_flat")
    messages = [*recording(rows[: 9000 if options.quick else None])]
    weeks = (messages[-1][-1] - messages[0][-1]) / WEEK
    settings = suggested(messages)
    events = events_by_stream(settings, messages)
    kinds = Counter(
        alert.kind
        for stream, own in events.items()
        for alert in raised(Learner(settings.for_stream(stream)), own)
    )
    hours = [*hours_to_be_named(settings.for_stream(HEARTBEATS), events[HEARTBEATS])]
    rule_alerts, rule_hours = by_longest_gap(events[HEARTBEATS])
    weekly = [f"{n / weeks:.2f}" for n in (kinds.total(), *(kinds[kind] for kind in KINDS))]
    rule_weekly = f"{rule_alerts / weeks:.2f}"
    streams.print_table(
        [
            *(f"`readings_flat`, {weeks:.1f} weeks", "Alerts a week", *(f"`{k}`" for k in KINDS)),
            *("Median hours to name a sensor", "Not named in 48 h"),
        ],
        [
            ["`suggest`'s config", *weekly, *delays(hours)],
            ["A new longest gap", "", "", "", rule_weekly, "", *delays(rule_hours)],
        ],
    )
