"""Which events with an id are dropped, by a stream, `check` and `replay` alike."""

import json
import random

import pytest

from streamphi import Event, Learner
from streamphi.settings import Limits
from streamphi.stream.ids import RecentIds
from streamphi.stream.records import Begin, Heard, Learn, stored
from streamphi.stream.stream import Stream
from tests.cli.replaying import invoke, report, written


def boot(seed, count=2000, spelt=int, key=None):
    symbols = random.Random(seed).choices("abc", [8, 1, 1], k=count)
    return [Event(symbol, id=spelt(n), key=key) for n, symbol in enumerate(symbols, 1)]


def sift(ids, events, listened=0.0, most=50_000, **how):
    heard = Heard(listened=listened, **how)
    return [new for event in events for new in ids.sift([event], heard, 120, most)[0]]


def cycle(numbers):
    return [Event("abcd"[number % 4], id=number) for number in numbers]


def learnt(events, heard):
    """How many a stream learns, with a snapshot and a restore half way."""
    stream = Stream("s", Learner())
    for index, event in enumerate(events):
        if index == len(events) // 2 + 1:
            stream = Stream.load("s", stream.save(), Limits())
        stream.apply(Learn([event], heard), predict=False)
    return stream.learner.seq


@pytest.mark.parametrize(
    "numbers",
    [
        [1, 2, 3] * 4,
        [1, 2] * 6,
        [100, 101, 102] * 4,
        [n % 256 for n in range(2560)],
        [n % 256 for n in range(100, 1000)],
        [n % 256 for n in sorted(random.Random(0).sample(range(2560), 1500))],
    ],
    ids=["wakings", "pairs", "from 100", "one byte", "joined late", "with gaps"],
)
def test_a_counter_that_returns_to_its_start_and_climbs_has_wrapped(numbers):
    assert learnt(cycle(numbers), Heard(1e9, 1e9)) == len(numbers)


@pytest.mark.parametrize(
    ("numbers", "new"),
    [([1, 2, 3, 1, 4], 4), ([1, 1, 2, 2] * 2, 4), ([*range(48_000, 48_010)] * 2, 10)],
)
def test_a_retry_is_no_wrap(numbers, new):
    assert learnt(cycle(numbers), Heard(1e9, 1e9)) == new


def test_an_events_own_time_shows_a_repeat_even_after_a_wrap():
    events = [Event("a", id=n % 3, time=float(n)) for n in range(9)]
    assert sift(RecentIds(), events * 2) == events


def test_the_brokers_flag_shows_a_repeat():
    ids = RecentIds()
    sift(ids, cycle(range(10)))
    assert sift(ids, cycle(range(12)), resent=True) == cycle([10, 11])


@pytest.mark.parametrize("stored_until", [254, 256, 257, 260])
def test_a_wrap_among_flagged_messages_loses_and_doubles_nothing(stored_until):
    ids, events = RecentIds(), cycle(n % 256 for n in range(300))
    got = sift(ids, events[:stored_until])
    got += sift(ids, events[250:265], resent=True)
    assert got + sift(ids, events[265:]) == events


def test_a_long_backlog_keeps_each_waking_and_drops_retries():
    numbers = [1, 1, 1, 2, 3, 1, 1, 2]
    assert sift(RecentIds(), cycle(numbers), time=1e9, waited=3600.0) == cycle(numbers)
    assert sift(RecentIds(), cycle([1, 1]), time=1e9, waited=10.0) == cycle([1])
    retried = [*cycle([7, 7, 8, 8]), *[Event("a", id="9f3b2c6e-d1af")] * 2]
    assert sift(RecentIds(), retried, time=1e9, waited=3600.0) == retried[::2]


@pytest.mark.parametrize("seed", range(20))
def test_any_wakings_give_the_same_events_live_and_from_a_backlog(seed):
    rng, live, backlog = random.Random(seed), RecentIds(), RecentIds()
    sent, heard_live, heard_late = [], [], []
    for hour in range(30):
        key, first = rng.choice([("a", 0), ("b", 1)])
        events = [Event(rng.choice("xxy"), id=first + n, key=key) for n in range(rng.randint(1, 6))]
        sent += events
        heard_live += sift(live, events, 3600.0 * hour, time=3600.0 * hour)
        heard_late += sift(backlog, events, time=1e6, waited=1e6)
    assert heard_live == heard_late == sent


def test_a_held_event_waits_for_a_slow_counter_to_climb():
    ids = RecentIds()
    sift(ids, cycle([1, 2, 3, 1]))
    sift(ids, [Event("a", id="other")], 500)
    assert sift(ids, cycle([2]), 1000) == cycle([1, 2])


@pytest.mark.parametrize("spelt", [int, str, "pump3-{}".format, "e{:05}".format])
def test_a_counter_that_restarts_at_once_loses_nothing_and_its_retries_are_dropped(spelt):
    ids = RecentIds()
    for seed in range(4):
        events = boot(seed, spelt=spelt)
        assert sift(ids, events) == events
        assert sift(ids, events[-50:] + events[500:]) == []


def test_devices_that_share_a_stream_restart_apart():
    ids, steady = RecentIds(), boot(0, 300, key="steady")
    restarting = [event for seed in range(3) for event in boot(seed, 100, key="restarting")]
    for pair in zip(steady, restarting, strict=True):
        sift(ids, pair)
    assert sift(ids, steady[50:]) == []


def test_a_retry_brings_only_what_was_missing():
    ids, events = RecentIds(), boot(0, 110)[100:]
    sift(ids, boot(0, 100))
    sift(ids, events[:3] + events[4:8])
    assert sift(ids, events) == [events[3], *events[8:]]


def test_one_id_may_bring_several_events():
    ids = RecentIds()
    events = [Event(y, id=n - lag) for n in range(3, 200) for lag, y in enumerate("abc")]
    assert sift(ids, events) == events
    assert sift(ids, events[-100:]) == []


def test_an_id_is_known_for_two_minutes_of_listening_and_its_own_time_tells_at_once():
    ids, event = RecentIds(), Event("woke", id=1)
    assert [len(sift(ids, [event], at)) for at in (0, 100, 250, 300)] == [1, 0, 1, 0]
    timed = [Event("woke", id="x", time=time) for time in (5.0, 6.0, 5.0)]
    assert sift(ids, timed, 300) == timed[:2]


def test_a_device_may_repeat_its_last_event_for_as_long_as_it_likes():
    ids, presses = RecentIds(), [Event("short", id=7), Event("short", id=8)]
    heard = [sift(ids, [presses[at > 3000]], at) for at in range(0, 6000, 30)]
    assert [event for events in heard for event in events] == presses


def test_ids_are_bounded_and_the_latest_are_kept():
    ids, events = RecentIds(), [Event("a", id=n, key=str(n)) for n in range(5000)]
    sift(ids, events, most=100)
    assert ids.memory_bytes < 200_000
    assert sift(ids, events[-100:], most=100) == []


def test_ids_outlast_a_snapshot_and_downtime_but_not_a_reset():
    stream, events = Stream("s", Learner()), boot(0, 20)
    stream.apply(Learn(events, Heard(time=0.0, since=0.0, listened=50.0)))
    stream = Stream.load("s", stream.save(), Limits())
    again = Learn(events[5:], Heard(time=1e6, since=1e6, listened=60.0))
    assert len(stream.apply(again).skips) == 15
    stream.apply(Begin(stored(stream.learner.settings).values))
    assert (stream.apply(again).skips, stream.learner.seq) == ([], 15)


def test_check_and_replay_drop_the_same_events(tmp_path):
    first, second = boot(0, 100), boot(1, 100)
    sent = [(0, first), (5, first[-10:]), (9, second), (1000, second)]
    lines = [
        {"topic": "streamphi/events/a", "payload": {"symbol": e.symbol, "id": e.id}, "tst": 1e9 + t}
        for t, events in sent
        for e in events
    ]
    file = written(tmp_path, "\n".join(map(json.dumps, lines)), "recorded.jsonl")
    checked = [json.loads(line) for line in invoke("check", file, "--json").stdout.splitlines()]
    replayed = report(file, "--stream", "a")
    assert sum(len(message["events"]) for message in checked) == replayed["events"] == 300
    assert all(message["skips"] == ["duplicate_id"] for message in checked[100:110])


@pytest.mark.parametrize(
    ("name", "how", "new"),
    [
        ("doorbell", {"waited": 3600.0}, 3),
        ("doorbell", {"waited": 10.0}, 1),
        ("doorbell", {"waited": 3600.0, "resent": True}, 1),
        ("01JD3K8WQ5ZXMHVTRN2B7CYFGA", {"waited": 3600.0}, 1),
    ],
)
def test_in_a_long_backlog_a_name_that_comes_again_is_no_sure_duplicate(name, how, new):
    assert len(sift(RecentIds(), [Event("ring", id=name)] * 3, time=1e9, **how)) == new
