"""Streams go to sleep whole, and nobody can tell from what they publish."""

import asyncio
import random
import sqlite3
from contextlib import closing

import pytest

from streamphi import Event
from streamphi.stream.records import Advance, Freeze, Heard, Learn

TARGETS = [
    {"name": "soon", "symbols": ["jam"], "within": "1m", "threshold": 0.3},
    {"name": "next", "symbols": ["jam"], "within": 2},
]
STREAMS = {
    "rich": {
        "time": "arrival",
        "targets": TARGETS,
        "end_symbols": ["done"],
        "horizon": 2,
        "warm_up": 20,
    },
    "robot": {"mode": "control", "actions": ["left", "right"]},
}


def message(rng, stream):
    def event():
        symbol = rng.choices(["run", "idle", "jam", "done"], [6, 3, 1, 1])[0]
        if stream == "robot":
            return {
                "observation": symbol,
                "action": rng.choice(["left", "right"]),
                "reward": rng.randrange(3),
            }
        more = {
            "key": rng.randrange(4),
            "id": rng.randrange(200),
            "side": {"shift": rng.randrange(2)},
        }
        return {"symbol": symbol} | (more if stream == "rich" else {})

    return [event() for _ in range(rng.choice([1, 1, 1, 30]))]


@pytest.mark.parametrize("seed", range(3))
async def test_outputs_do_not_depend_on_whether_or_when_a_stream_slept(new_rig, seed):
    rigs = steady, sleepy = [await new_rig(streams=STREAMS) for _ in range(2)]
    rng, now = random.Random(seed), 1.7e9
    for _ in range(120):
        now += rng.expovariate(1 / 20)
        stream = rng.choice(["plain", *STREAMS])
        payload = message(rng, stream)
        record = rng.choice([None] * 8 + [Advance(now, 1.0)] * 3 + [Freeze(rng.random() < 0.3)])
        for rig in rigs:
            if record and (awake := rig.registry.find(stream)):
                rig.registry.apply(awake, record)
            await rig.feed(stream, payload, now)
        if rng.random() < 0.3:
            await sleepy.sleep_all()
    assert sleepy.status.snapshots > 5
    assert sleepy.status.wake_seconds.counts != steady.status.wake_seconds.counts
    assert sleepy.connection.published == steady.connection.published
    assert sleepy.status.faults == 0


async def test_many_small_streams_leave_a_busy_one_whole_and_make_no_files(new_rig):
    rig, rng = await new_rig(limits={"memory_mib": 4}), random.Random(0)
    housekeeping = asyncio.create_task(rig.housekeeper.run())
    await rig.feed("busy", rng.choices("abcdef", k=4000))
    contexts = rig.registry.find("busy").stream.learner.totals().contexts
    for first in range(0, 200, 20):
        for number in range(first, first + 20):
            rig.receive(number, "x")
        await rig.feed(first, list("xy" * 50))
    while rig.registry.awake.memory_bytes > 4 << 20:
        await rig.committer.now()
    housekeeping.cancel()
    assert "busy" not in rig.registry.awake
    busy = await rig.registry.find("busy").read(lambda stream: stream.learner.totals())
    assert (busy.contexts, busy.prunes, rig.status.shrinks) == (contexts, 0, 0)
    assert len(list((rig.store.folder / "snapshots").iterdir())) <= 1


async def test_a_stream_that_cannot_be_loaded_keeps_its_events_and_stops_no_other(new_rig):
    rig = await new_rig()
    await rig.feed("a", "x")
    await rig.sleep_all()
    with closing(sqlite3.connect(rig.store.folder / "journal.sqlite")) as db, db:
        db.execute("UPDATE journal SET checksum = checksum + 1")
    for stream in "ab":
        await rig.feed(stream, "y")
    assert "--accept-loss" in rig.registry.unreadable["a"].problem
    assert rig.connection.published["streamphi/predictions/b"]
    found = rig.store.load(rig.store.catalogue.tail("a"), accept_loss=True)
    assert found.stream.learner.predict().symbol == "y"


@pytest.mark.parametrize(("events", "saved"), [(10, False), (100, True)])
async def test_a_stream_is_saved_for_sleep_if_its_batch_is_slow_to_replay(new_rig, events, saved):
    rig = await new_rig()
    await rig.feed("a", ["x", "y"] * (events // 2))
    await rig.sleep_all()
    assert (rig.registry.catalogue.tail("a").latest is not None) == saved


async def test_in_a_backlog_with_memory_full_one_waking_serves_many_messages(new_rig):
    rig = await new_rig(limits={"memory_mib": 1})
    registry, predictions = rig.registry, rig.connection.published["streamphi/predictions/a"]
    await rig.feed("a", "x")
    await rig.sleep_all()
    await rig.feed("b", "x")
    registry.awake.resize(registry.awake["b"], 1 << 20)
    for _ in range(5):
        registry.apply(registry.find("a", behind=True), Learn([Event("y")], Heard(5.0, 1.0)))
    registry.resume(8, behind=True)
    assert registry.awake["a"].stream is None
    registry.resume(8)
    await rig.settle()
    assert [prediction["seq"] for prediction in predictions] == [1, 2, 3, 4, 5, 6]


async def test_in_a_backlog_a_stream_that_fits_wakes_at_once(new_rig):
    rig = await new_rig()
    await rig.feed("a", "x")
    await rig.sleep_all()
    assert rig.registry.find("a", behind=True).free
