"""Which messages wait to be learnt together, and that none is lost while it does."""

from streamphi.flink.inbox import WAIT_SECONDS, Inbox
from tests.flink.sample import Lists


def test_a_quiet_streams_messages_never_wait():
    inbox = Inbox(state := Lists())
    assert [inbox.offer(b"a", 2 * WAIT_SECONDS * n) for n in range(3)] == [[b"a"]] * 3
    assert not state.get()


def test_a_busy_streams_messages_wait_in_order_and_outlast_a_failure():
    inbox = Inbox(state := Lists())
    assert [inbox.offer(message, 0) for message in (b"a", b"b", b"c")] == [[b"a"], [], []]
    restored = Inbox(state)
    assert restored.offer(b"d", 1000) == []
    assert restored.empty(1000) == [b"b", b"c", b"d"]
    assert not Inbox(state)


def test_a_flood_is_handed_on_in_bounded_parts():
    inbox, messages = Inbox(Lists()), [b"%d" % n for n in range(5000)]
    parts = [*(inbox.offer(message, 0) for message in messages), inbox.empty(0)]
    assert [message for part in parts for message in part] == messages
    assert 100 < max(map(len, parts)) < 1000
