"""Simulated messages for 100 streams, and what `replay` makes of them."""

import io
import json
import random
from collections import Counter, defaultdict

from streamphi.core.learner import Learner
from streamphi.files.columns import ReadOptions
from streamphi.files.events import EventReader
from streamphi.files.playback import Playback
from streamphi.files.source import opened
from streamphi.flink.keeper import Keeper
from streamphi.flink.moving import returning, write_state_dir
from streamphi.flink.routing import Router
from streamphi.settings import Limits
from streamphi.stream.stream import Stream

START = 1_750_000_000
KINDS = ("silence", "pattern", "reading")  # Of alerts that these messages are sure to raise.
CONFIG = """
[model]
timezone = "UTC"
warm_up = 20
[streams."cases/#"]
time = "event"
end_symbols = ["d"]
[streams."doors/#"]
time = "arrival"
false_alarm_interval = "1h"
[[streams."plain/#".patterns]]
name = "twice"
steps = ["a", "a"]

[[inputs]]
topic = "plain/+"
[[inputs]]
topic = "pumps/+"
readings = { temp = "@" }
[[inputs]]
topic = "cases"
stream = "cases/{site}"
field = "step"
key = "case"
time = "at"
readings = { temp = "temp" }
[[inputs]]
topic = "doors/+/state"
stream = "doors/{topic[1]}"
changes_only = true
side.mode = { topic = "doors/{topic[1]}/mode" }
"""


def messages(rounds, streams=100, arrivals=True):
    """Each stream has a message a round, and a long gap near the end. All end at one moment."""
    chance, rows, now = random.Random(7), [], START
    for turn in range(rounds):
        now += 5000 if turn == rounds - 5 else 10
        for n in range(streams):
            symbol = "abcd"[turn % 4] if chance.random() < 0.9 else chance.choice("abcdé🚪")
            symbol = "last" if turn == rounds - 1 else symbol
            temp = round(chance.gauss(20, 1) + 50 * (turn > rounds - 15), 1)
            if n % 6 == 3:
                sent = [(f"pumps/{n}", str(temp))]
            elif n % 3 == 0:
                sent = [(f"plain/{n or '🚪'}", symbol)]
            elif n % 3 == 1:
                case = {"site": n, "step": symbol, "case": turn // 4, "at": now - 1}
                sent = [("cases", json.dumps(case | {"temp": temp}))]
            else:
                sent = [(f"doors/{n}/mode", chance.choice("xy"))] * (turn % 7 == 0)
                sent += [(f"doors/{n}/state", symbol)] * chance.choice([1, 1, 2])
            rows += [{"topic": topic, "payload": payload} for topic, payload in sent]
            for row in rows[-len(sent) :] if arrivals else ():
                row["time"] = now + 0.25
        if turn % 10 == 0:
            bad = [("cases", "{broken"), ("plain/🚪", ""), ("nobody", "a")]
            rows += [{"topic": topic, "payload": payload} for topic, payload in bad]
    return rows


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def by_topic(outputs):
    """Each topic's payloads in order, but for maps, which `replay` doesn't write."""
    topics = defaultdict(list)
    for topic, payload in outputs:
        if "/maps/" not in topic:
            topics[topic].append(payload)
    return dict(topics)


def replayed(rows, settings, folder):
    """`replay --stream` for each stream, on a recording of the messages that concern it."""
    own, outputs = defaultdict(list), []
    for row in rows:
        if row["topic"] == "cases" and "site" in row["payload"]:
            own[f"cases/{json.loads(row['payload'])['site']}"].append(row)
        elif "/" in row["topic"]:
            own["/".join(row["topic"].split("/")[:2])].append(row)
    for name, recording in own.items():
        lines = {"predictions": io.BytesIO(), "alerts": io.BytesIO()}
        with opened(write(folder / "recording.jsonl", recording)) as source:
            events = EventReader(source, ReadOptions(stream=name), settings, name)
            stream = Stream(name, Learner(settings.for_stream(name)), settings.limits)
            Playback(stream, source, **lines).play(events)
        for kind, written in lines.items():
            topic = f"streamphi/{kind}/{name}"
            outputs += [(topic, line.decode()) for line in written.getvalue().splitlines()]
    return by_topic(outputs)


def tables(source, sink, watch=False, timed=True):
    """SQL for a file or a watched folder of such messages."""
    watching = ", 'source.monitor-interval' = '200ms'" * watch
    times = """, `time` DOUBLE,  -- As in a recording; it may be null.
            arrival AS TO_TIMESTAMP_LTZ(CAST(COALESCE(`time`, 0) * 1000 AS BIGINT), 3),
            WATERMARK FOR arrival AS arrival - INTERVAL '1' SECOND"""
    return f"""
        CREATE TABLE messages (topic STRING, payload STRING {times * timed}
        ) WITH ('connector' = 'filesystem', 'path' = '{source}', 'format' = 'json'{watching});
        CREATE TABLE outputs (topic STRING, payload STRING) WITH (
            'connector' = 'filesystem', 'path' = '{sink}', 'format' = 'json',
            'sink.rolling-policy.rollover-interval' = '1s',
            'sink.rolling-policy.check-interval' = '200ms');
    """


def committed(sink):
    """The rows of the committed files, each slot's in the order that it wrote them."""
    parts = sorted(sink.glob("part-*"), key=lambda part: part.stat().st_mtime_ns)
    rows = [json.loads(line) for part in parts for line in part.read_bytes().splitlines()]
    return [(row["topic"], row["payload"]) for row in rows]


class Lists(defaultdict):
    """A list for each key, in place of Flink's state."""

    key = None

    def __init__(self):
        super().__init__(list)

    def get(self):
        return self[self.key]

    def add(self, entry):
        self[self.key].append(entry)

    def update(self, entries):
        self[self.key] = entries

    def clear(self):
        self[self.key] = []


class Slot:
    """The router and the keeper, without Flink."""

    def __init__(self, settings, states=None, seeds=None):
        self.states = Lists() if states is None else states
        self.counts, self.router = Counter(), Router(settings)
        self.keeper = Keeper(settings, self.states, Lists(), self._count, seeds)

    def _count(self, name, reason, amount):
        self.counts[f"{name} {reason}".strip()] += amount

    def find(self, name):
        self.states.key = name
        return self.keeper.find(name)

    def feed(self, rows, together=1):
        """Each stream takes at once its messages among `together` rows."""
        outputs, rows = [], list(rows)
        for start in range(0, len(rows), together):
            dealt = defaultdict(list)
            for row in rows[start : start + together]:
                message = row["topic"], row["payload"].encode(), False, row.get("time")
                for index, name in enumerate(self.router.streams(*message[:2])):
                    dealt[name].append((message, index == 0))
            for name, messages in dealt.items():
                outputs += self.keeper.take(self.find(name), messages)
        return outputs

    def exports(self):
        return [self.keeper.export(self.find(name)) for name in [*self.states]]


def models(exports):
    """Each stream's counts, maps and totals, as its snapshot tells them."""
    learners = {
        name: Stream.load(name, snapshot, Limits()).learner
        for name, snapshot, _ in returning(exports)
        if snapshot
    }
    return {name: (each.report(), each.totals(), each.predict()) for name, each in learners.items()}


def stored(rows, settings, directory):
    """Make a daemon's state directory from the messages."""
    slot = Slot(settings)
    slot.feed(rows)
    write_state_dir(returning(slot.exports()), directory, settings)
