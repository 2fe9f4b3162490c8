"""No message, and no stream that can't be loaded, holds up the others or fills the memory."""

import asyncio
import errno
import sqlite3
from contextlib import asynccontextmanager, closing

from streamphi.mqtt import Message
from streamphi.stream.records import Heard

GATEWAY = {"topic": "gw", "each": "tags", "field": "v", "stream": "{n}"}


@asynccontextmanager
async def running(*parts):
    tasks = [asyncio.create_task(part.run()) for part in parts]
    try:
        async with asyncio.timeout(120):
            yield
    finally:
        for task in tasks:
            task.cancel()


def name_streams(rig, count, symbol):
    tags = ",".join(f'{{"n":"s{number}","v":"{symbol}"}}' for number in range(count))
    payload = f'{{"tags":[{tags}]}}'.encode()
    rig.connection.waiting.append(Message("gw", payload, False, 5.0, Heard(5.0, 1.0), b""))


def predictions(rig, stream):
    return [
        (p["seq"], p["symbol"]) for p in rig.connection.published[f"streamphi/predictions/{stream}"]
    ]


async def test_a_message_that_names_many_streams_stays_within_the_memory_limit(new_rig):
    rig, count = await new_rig(inputs=[GATEWAY], limits={"memory_mib": 2}), 300
    for symbol in "xy":
        name_streams(rig, count, symbol)
    loaded = []
    async with running(rig.pump, rig.housekeeper):
        while sum(len(predictions(rig, f"s{n}")) for n in range(count)) < 2 * count:
            streams = [awake.stream for awake in rig.registry.awake.values() if awake.stream]
            loaded.append(sum(stream.memory_bytes for stream in streams))
            if rig.connection.acknowledged:
                assert len(rig.store.names()) == count  # A crash now would lose nothing.
            await asyncio.sleep(0.001)
    assert max(loaded) < 4 << 20
    assert all(predictions(rig, f"s{n}") == [(1, "x"), (2, "y")] for n in range(count))
    assert rig.status.faults == 0


async def test_a_message_for_many_awake_streams_is_learnt_over_several_turns(new_rig):
    rig = await new_rig(inputs=[GATEWAY])
    name_streams(rig, 50, "x")
    rig.pump.turn(lambda: 0.0)
    await rig.settle()
    name_streams(rig, 50, "y")
    rig.pump.turn(iter(range(1000)).__next__)  # Its time is up at once.
    assert predictions(rig, "s49") == [(1, "x")]
    async with running(rig.pump):
        await rig.settle()
    assert all(predictions(rig, f"s{n}") == [(1, "x"), (2, "y")] for n in range(50))
    assert not rig.connection.held


async def test_a_stream_that_the_disk_fails_to_give_goes_on_when_that_passes(new_rig, monkeypatch):
    def no_descriptor(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    rig, steady = await new_rig(), await new_rig()
    for each in (rig, steady):
        await each.feed("a", ["x"] * 300)
        await each.sleep_all()
    async with running(rig.housekeeper):
        with monkeypatch.context() as patch:
            patch.setattr("streamphi.store.snapshots.unpack", no_descriptor)
            for symbol in "xyx":
                await rig.feed("a", symbol)
            await asyncio.sleep(1.2)  # Past an attempt that fails too.
            assert "Too many open files" in rig.status.why_not_ready
        while not rig.status.ready:
            await asyncio.sleep(0.01)
        await rig.feed("a", "z")
    for symbol in "xyxz":
        await steady.feed("a", symbol)
    assert rig.connection.published == steady.connection.published
    assert rig.connection.published["streamphi/alerts/a"]
    assert rig.registry.catalogue.tail("a").due == steady.registry.catalogue.tail("a").due


async def test_an_unreadable_streams_events_make_no_other_stream_be_saved(new_rig):
    rig = await new_rig(limits={"journal_bytes": 400_000})
    await rig.feed("bad", "x")
    await rig.sleep_all()
    with closing(sqlite3.connect(rig.store.folder / "journal.sqlite")) as db, db:
        db.execute("UPDATE journal SET checksum = checksum + 1")
    async with running(rig.housekeeper):
        for _ in range(8):
            await rig.feed("bad", ["y" * 100] * 1000)
        for _ in range(10):
            await rig.feed("good", "x")
    assert (rig.status.snapshots, rig.status.ready) == (0, True)
