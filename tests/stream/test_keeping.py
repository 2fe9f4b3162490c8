"""The rules for snapshots, sleep and pruning that the daemon and the Flink job share."""

from streamphi.settings import Limits
from streamphi.stream.keeping import AwakeStreams, Kept

LIMITS, MIB = Limits(memory_mib=10, journal_bytes=64 << 20), 1 << 20


def awake_streams(**sizes):
    streams = AwakeStreams()
    for name, mib in sizes.items():
        streams[name] = Kept(name)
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
