"""The rules for snapshots, sleep and pruning that the daemon and the Flink job share."""

import random
from functools import lru_cache

import pytest

from streamphi.settings import Limits
from streamphi.stream.keeping import AwakeStreams, Kept

LIMITS, MIB = Limits(memory_mib=10, journal_bytes=64 << 20), 1 << 20


def awake_streams(**sizes):
    streams = AwakeStreams()
    for name, mib in sizes.items():
        streams.add(Kept(name))
        streams.resize(streams[name], mib * MIB)
    return streams


def to_sleep(streams, **options):
    return "".join(kept.name for kept in streams.to_sleep(LIMITS, **options))


def test_the_streams_unused_for_longest_sleep_until_there_is_some_room():
    assert to_sleep(awake_streams(a=5, b=5)) == ""
    streams = awake_streams(a=1, b=1, c=1, d=8)
    assert to_sleep(streams) == "ab"
    assert to_sleep(streams, may=lambda kept: kept.name != "b") == "ac"
    streams.use("a")
    assert to_sleep(streams) == "bc"
    streams.drop(streams["d"])
    assert (streams.memory_bytes, to_sleep(streams)) == (3 * MIB, "")


def wakings(names, limits=Limits(memory_mib=80)):  # noqa: B008
    """For each use of a stream of 1 MiB, whether it had to wake."""
    streams, known, woke = AwakeStreams(), set(), []
    for name in map(str, names):
        woke.append(name in known and name not in streams)
        if not streams.use(name):
            streams.add(Kept(name), woke=name in known)
            streams[name].stream = "loaded"
            streams.resize(streams[name], MIB)
            known.add(name)
        for kept in [*streams.to_sleep(limits)]:
            streams.drop(kept)
        assert streams.memory_bytes <= limits.memory_bytes
    return woke


@pytest.mark.parametrize("burst", [1, 3])
def test_of_streams_that_take_turns_few_more_wake_than_do_not_fit(burst):
    woke = wakings(name for _ in range(20) for name in range(100) for _ in range(burst))
    assert sum(woke[-1000 * burst :]) / 10 <= 26


def test_streams_that_become_the_busy_ones_soon_stay_awake():
    woke = wakings([*range(300), *[*range(70)] * 10])
    assert not any(woke[300 + 3 * 70 :])


def test_a_look_at_every_sleeping_stream_leaves_the_busy_ones_awake():
    busy = [*range(1000, 1060)]
    assert not any(wakings([*range(500), *busy * 2, *range(400), *busy])[-60:])


def test_streams_used_at_random_wake_no_more_than_if_the_idlest_slept():
    names = random.Random(0).choices(range(300), [1 / (n + 1) for n in range(300)], k=20_000)
    idlest_first = lru_cache(80)(str)
    for name in names:
        idlest_first(name)
    assert sum(wakings(names)) + len(set(names)) <= idlest_first.cache_info().misses


def test_the_latest_stream_stays_awake_however_large():
    assert to_sleep(awake_streams(a=1, b=50)) == "a"


def test_a_stream_that_pruning_cannot_shrink_is_left_alone_until_it_has_grown():
    streams = awake_streams(a=20)
    kept = streams["a"]
    assert kept.needs_pruning(LIMITS)
    kept.pruned(21 * MIB, 20 * MIB)
    assert not kept.needs_pruning(LIMITS)
    streams.resize(kept, 30 * MIB)
    assert kept.needs_pruning(LIMITS)


def test_a_larger_stream_keeps_longer_records_up_to_its_share_of_the_journal():
    streams = awake_streams(small=0, middle=4, huge=100)
    for name, mib in [("small", 1), ("middle", 2), ("huge", 4)]:
        assert not streams[name].is_long(mib * MIB, MIB, LIMITS)
        assert streams[name].is_long(mib * MIB + 1, MIB, LIMITS)
