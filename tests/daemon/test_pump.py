"""One message's path, with the time handed in."""

import random
from itertools import count

import pytest

from streamphi.daemon.pump import READING_SECONDS
from streamphi.daemon.status import Histogram
from tests import sources
from tests.daemon.rig import rigged

PREDICTIONS = "streamphi/predictions/a"


async def test_a_message_is_published_before_the_commit_and_acknowledged_after(new_rig):
    rig = await new_rig()
    rig.receive("a", ["x", "y"])
    assert rig.pump.turn(lambda: 0.0)
    assert [p["seq"] for p in rig.connection.published[PREDICTIONS]] == [2]
    assert (rig.connection.acknowledged, rig.registry.catalogue.tail("a")) == (0, None)
    await rig.committer.now()
    assert rig.connection.acknowledged == 1
    assert rig.registry.catalogue.tail("a").summary.totals.events == 2


async def test_a_turn_ends_when_its_time_is_up_and_the_next_goes_on(new_rig):
    rig = await new_rig()
    for symbol in "xyzxy":
        rig.receive("a", symbol)
    clock = count(0, 0.4 * READING_SECONDS).__next__
    assert (rig.pump.turn(clock), rig.connection.taken) == (False, 3)
    assert (rig.pump.turn(clock), rig.connection.taken) == (True, 5)
    assert [p["symbol"] for p in rig.connection.published[PREDICTIONS]] == list("xyzxy")


async def test_a_fault_costs_one_message_and_is_counted(new_rig, monkeypatch):
    rig = await new_rig()
    decode = rig.config.decoder.decode
    monkeypatch.setattr(
        rig.config.decoder, "decode", lambda *m: decode(*m) if b"x" in m[1] else 1 / 0
    )
    for symbol in "xyx":
        await rig.feed("a", symbol)
    assert rig.connection.published[PREDICTIONS][-1]["seq"] == 2
    assert (rig.status.skips["internal_error"], rig.connection.acknowledged) == (1, 3)


async def test_slow_work_keeps_its_streams_order_and_holds_up_no_other(new_rig):
    rig = await new_rig()
    for stream, payload in [("a", list("xy" * 3000)), ("a", "z"), ("b", "x")]:
        rig.receive(stream, payload)
    rig.pump.turn(lambda: 0.0)
    assert [*rig.connection.published] == ["streamphi/predictions/b"]
    assert rig.connection.held
    await rig.settle()
    assert [p["seq"] for p in rig.connection.published[PREDICTIONS]] == [6000, 6001]
    assert not rig.connection.held


def mixed_messages():
    """Lone events with keys and ids, among repeats, batches and many other streams."""
    rng = random.Random(0)
    for number, symbol in enumerate(sources.alarm_timer(700, seed=0)[0]):
        message = "a", {"symbol": symbol, "id": f"m{number}x", "key": rng.randrange(4)}
        yield from [message] * rng.choices([1, 2], [20, 1])[0]
        if number % 150 == 149:
            yield "a", ["alarm", "x"] * 5
            yield from ((f"b{other % 11}", symbol) for other in range(30))


@pytest.mark.parametrize(
    "model", [{}, {"time": "arrival", "end_symbols": ["alarm"]}, {"horizon": 2}]
)
async def test_messages_that_are_read_together_give_what_they_give_alone(tmp_path, model):
    messages = [*mixed_messages()]
    async with (
        rigged(tmp_path / "alone", model=model) as alone,
        rigged(tmp_path / "together", model=model) as together,
    ):
        for at in range(0, len(messages), 200):
            for message in messages[at : at + 200]:
                alone.receive(*message, time=1e9 + at)
            together.read_together(messages[at : at + 200], time=1e9 + at)
            for rig in (alone, together):
                rig.pump.turn(lambda: 0.0)
                await rig.settle()
        assert together.connection.published == alone.connection.published
        assert together.status.skips == alone.status.skips != {}
        assert sum(together.status.latency_seconds.counts) == 700 + 4 * 31
        rows = [rig.registry.awake["a"].tail.new_bytes for rig in (alone, together)]
        assert rows[1] < 0.8 * rows[0]
        settings, live = together.config.settings.for_stream("a"), together.registry.awake["a"]
        recovered = together.store.stream("a", settings).learner
        assert recovered.predict("1") == live.stream.learner.predict("1")


async def test_messages_that_are_dealt_round_make_one_record_for_each_stream(new_rig):
    rig, dealt = await new_rig(), [(f"s{number % 20}", "x") for number in range(200)]
    for _ in range(2):  # The first time, the streams begin.
        await rig.settle()
        rig.read_together(dealt)
        rig.pump.turn(lambda: 0.0)
    records = [awake.tail.pending for awake in rig.registry.awake.values()]
    assert [[len(record.events) for record in each] for each in records] == [[10]] * 20


async def test_each_message_for_one_stream_too_many_is_counted(new_rig):
    rig = await new_rig(limits={"streams": 1})
    rig.read_together([("a", "x"), ("b", "x"), ("b", "y"), ("b", ["x", "y"])])
    rig.pump.turn(lambda: 0.0)
    assert rig.status.skips == {"too_many_streams": 3}


def test_a_histogram_counts_a_batch_as_its_single_values():
    values, whole, singly = [n / 4 for n in range(99)], Histogram((1, 2, 30)), Histogram((1, 2, 30))
    whole.observe(values)
    for value in values:
        singly.observe([value])
    assert vars(whole) == vars(singly) | {"counts": [5, 4, 90, 0]} == vars(singly)
