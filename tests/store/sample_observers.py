"""Writes a small state directory in which every observer is at work, from simulated events.

Its snapshots hold standing alerts of every kind, and an event whose time is in doubt. The release
that writes it then opens it, and records what it gives for the next events. To write format 2, run
`PYTHONPATH=. python path/to/sample_observers.py FOLDER` in a checkout of c272981.
"""

import json
import random
import shutil
import sys
import tempfile
from itertools import count, islice
from pathlib import Path

import msgspec

from streamphi import Event, ModelSettings
from streamphi.settings import Settings
from streamphi.store import Store
from streamphi.stream.records import Advance, Freeze, Heard, Label, Learn
from streamphi.wire.decoder import Decoder
from tests import sources
from tests.store.writing import Writer

START = 1.7e9
COMMON = {"timezone": "UTC", "max_depth": 3, "top": 3}
SETTINGS = {
    "orders": ModelSettings(
        **COMMON,
        time="event",
        key_timeout="2d",
        end_symbols=["shipped"],
        false_alarm_interval="1d",
        machines=[{"name": "paid", "start": 0, "transitions": {0: {"pay": 1}, 1: {"pack": 0}}}],
        patterns=[{"name": "twice", "steps": ["jam", "jam"], "within": "1h"}],
        targets=[
            {"name": "soon", "symbols": ["jam"], "within": "3m", "onset": "2m", "budget": 0.2},
            {"name": "next", "symbols": ["jam"], "within": 2, "threshold": 0.3},
            {"name": "ever", "pattern": "twice", "within": "end", "threshold": 0.9},
        ],
    ),
    "door": ModelSettings(**COMMON, time="arrival", horizon=2),
    "meter": ModelSettings(
        **COMMON, time="event", targets=[{"name": "high", "symbols": ["high"], "within": "1m"}]
    ),
    "robot": ModelSettings(timezone="UTC", top=3, mode="control", actions=["left", "right"]),
}
GIFT_SIGNATURE = "90433be18b0c"  # Of the sessions that hold the symbol "gift".
INPUTS = Settings(
    inputs=[
        {"topic": "doors/+", "stream": "door", "changes_only": True},
        {"topic": "boiler", "stream": "boiler", "bins": "auto"},
    ]
)
MESSAGES = [("doors/front", b"open"), *(("boiler", b"%d" % (n % 7)) for n in range(20))]
NEXT_MESSAGES = [("doors/front", b"open"), ("doors/front", b"shut"), *MESSAGES[1:] * 3]


def heard(time):
    return Heard(time, since=START, listened=time - START)


def live(event):
    return Learn([event], heard(event.arrival))


class Shop:
    """Orders, three at a time, and an audit every five minutes. The old line often jams."""

    def __init__(self):
        self.rng, self.now, self.ids, self.keys = random.Random(0), START, count(1), count(1)
        self.last, self.audit_at = {}, START

    def event(self, symbol, key):
        self.now += 10 + int(20 * self.rng.random())
        side = {"line": "fast" if key % 3 else "old"}
        return live(Event(symbol, next(self.ids), f"order-{key}", side, self.now, self.now))

    def orders(self, audits=True):
        follows = {None: "new", "new": "pick", "pick": "pay", "pay": "pack", "jam": "pack"}
        while True:
            if audits and self.now >= self.audit_at:
                self.audit_at, key = self.now + 300, next(self.keys)
                yield from (self.event(symbol, key) for symbol in ("audit", "shipped"))
            while len(self.last) < 3:
                self.last[next(self.keys)] = None
            key = self.rng.choice(list(self.last))
            jams = self.rng.random() < (0.05 if key % 3 else 0.6)
            symbol = self.last[key] = follows.get(self.last[key], "jam" if jams else "shipped")
            if symbol == "shipped":
                del self.last[key]
            yield self.event(symbol, key)


def orders():
    """The audits stop and an order stalls. Then another is refunded, which none has been."""
    shop = Shop()
    saved = [*islice(shop.orders(), 2500), Label(GIFT_SIGNATURE, normal=True)]
    saved += [shop.event(symbol, 9000) for symbol in ("new", "pick", "pay")]
    saved += islice(shop.orders(audits=False), 500)
    # One is in a jam's aftermath, and halfway through the pattern. Another is about to jam.
    saved += [shop.event(symbol, 9006) for symbol in ("new", "pick", "pay", "pack", "jam")]
    saved += [shop.event(symbol, 9009) for symbol in ("new", "pick", "pay", "pack")]
    saved += [shop.event(symbol, 9001) for symbol in ("new", "refund")]
    tail = [shop.event(symbol, 9003) for symbol in ("new", "pick")]
    tail += [Freeze(True), Freeze(False), Advance(shop.now + 1, START)]
    coming = [saved[-1], tail[0]]  # Retries, which the ids show up.
    coming += [shop.event(symbol, 9006) for symbol in ("pack", "jam", "pack", "shipped")]
    coming += [shop.event("shipped", 9009), shop.event("pack", 9000), shop.event("shipped", 9000)]
    coming += [shop.event(symbol, 9003) for symbol in ("pay", "pack", "shipped")]
    coming += islice(shop.orders(), 240)
    return saved, tail, coming


def door():
    """It opens or shuts about twice a minute, but for two hours."""
    rng, now, records = random.Random(1), START, []
    for number in range(460):
        now += 7200 if number == 400 else 20 + 20 * rng.random()
        records.append(live(Event(["open", "shut"][number % 2], arrival=now)))
    quiet_since = records[399].heard.time
    saved = [*records[:400], Advance(quiet_since + 3600, START)]
    return saved, [Advance(quiet_since + 5400, START)], records[400:]


def meter():
    """A backlog. Only the next event can show whether the last one's long gap has passed."""
    rng, now, records = random.Random(2), START, []
    for number in range(360):
        now += 3000 if number == 299 else 5 + 10 * rng.random()
        symbol = rng.choices(["low", "mid", "high"], [5, 3, 1])[0]
        records.append(Learn([Event(symbol, time=now)], heard(START + 10_000)))
    return records[:300], [], records[300:]


def denial(saved):
    """Events that go on from before the last one's gap, which so turns out to be a wrong time."""
    now = saved[-2].events[0].time
    return [Learn([Event("low", time=now + 10 * n)], saved[-1].heard) for n in range(1, 9)]


def robot():
    rng, world = random.Random(3), sources.CueMaze(0)
    steps = [(action, *world.step(action)) for action in rng.choices(world.actions, k=460)]
    records = [Learn([Event(seen, action=action, reward=reward)]) for action, seen, reward in steps]
    return records[:390], records[390:400], records[400:]


STREAMS = {"orders": orders, "door": door, "meter": meter, "robot": robot}
"""Each gives the records in its snapshot, those in the journal after it, and those to come."""


def knowledge(learner):
    """What a learner tells of itself."""
    counted = ("events", "symbols", "keys", "map", "sessions_judged", "sessions_flagged")
    return msgspec.to_builtins(
        {
            "totals": {name: getattr(learner.totals(), name) for name in counted},
            "prediction": learner.predict(learner.latest_key),
            "standing": sorted(learner.raised(), key=identity),
            "open_keys": sorted(learner.keys(), key=lambda each: each.key),
            "target_scores": learner.target_scores(),
        }
    )


def identity(alert):
    return alert.kind, alert.target or "", alert.key or "", alert.symbol or "", alert.seq


def go_on(stream, records):
    """What a stream gives for these records."""
    effects = [stream.apply(record) for record in records]
    assert not [fault for each in effects for fault in each.faults]
    outputs = [output for each in effects for output in each.outputs]
    return msgspec.to_builtins(
        {
            "skips": [skip for each in effects for skip in each.skips],
            "alerts": [output for output in outputs if hasattr(output, "kind")],
            "predictions": [output for output in outputs if hasattr(output, "novel")],
        }
    )


def decoded(decoder, messages):
    """The symbols that these messages give."""
    results = [decoder.decode(topic, payload, False, START) for topic, payload in messages]
    return [event.symbol for each in results for _, events in each.batches for event in events]


def _store(folder):
    with Store(folder) as store:
        writer, decoder = Writer(store), Decoder(INPUTS)
        for topic, payload in MESSAGES:
            changes = decoder.decode(topic, payload, False, START).remembered
            store.journal.next.remembered.update(changes)
        for name, simulate in STREAMS.items():
            saved, tail, _ = simulate()
            writer.begin(name, SETTINGS[name])
            writer.apply(name, *saved)
            for _ in ("previous", "latest"):  # So that the journal keeps only the tail.
                writer.snapshot(name)
            store.journal.summarise(writer.tails[name], writer.streams[name].summary())
            writer.apply(name, *tail)
        assert writer.streams["meter"].learner.clock.doubted
        store._db.execute("VACUUM")
    for lock in folder.glob("*.lock"):
        lock.unlink()


def _expected(store):
    (decoder := Decoder(INPUTS)).recall(store.remembered())
    expected = {"decoded": decoded(decoder, NEXT_MESSAGES)}
    for name, simulate in STREAMS.items():
        stream = store.stream(name, SETTINGS[name])
        opened = knowledge(stream.learner)
        given = go_on(stream, simulate()[2])
        expected[name] = {"opened": opened, **given, "afterwards": knowledge(stream.learner)}
    meter_stream = store.stream("meter", SETTINGS["meter"])
    return expected | {"denied": go_on(meter_stream, denial(meter()[0]))}


def write(folder):
    with tempfile.TemporaryDirectory() as name:
        _store(Path(name))
        shutil.make_archive(folder / "state", "zip", name)
        with Store(Path(name)) as store:
            exact = json.dumps(_expected(store))
    rounded = json.loads(exact, parse_float=lambda text: round(float(text), 5))
    text = json.dumps(rounded, separators=(",", ":")).replace('{"stream"', '\n{"stream"')
    (folder / "expected.json").write_text(text + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
