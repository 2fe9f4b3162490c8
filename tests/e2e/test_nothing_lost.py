"""Events that are awkward to learn are all learnt, and hold nobody up."""

import random
import signal
import time

import pytest

from tests.e2e.servers import until

pytestmark = pytest.mark.usefixtures("mosquitto")

EVENTS = "streamphi/events/a"


def stored(daemon):
    until(lambda: daemon.metric("streamphi_backlog_messages") == 0)


def test_a_reward_that_refits_the_bins_loses_nothing_in_a_kill(start_daemon, client):
    daemon = start_daemon("--set", "mode=control", "--set", 'actions=["x"]')
    for rewards in ([*range(16), *[15] * 1500], [-100], [15] * 2000):
        client.publish(EVENTS, [{"action": "x", "observation": "o", "reward": r} for r in rewards])
    client.wait_seq("a", 3517)
    stored(daemon)
    daemon.kill()
    daemon.start()
    daemon.wait_metric("streamphi_events_total", 3517)
    assert daemon.metric("streamphi_faults_total") == daemon.metric("streamphi_events_lost") == 0


def test_a_device_that_restarts_its_ids_loses_nothing_even_across_a_kill(start_daemon, client):
    daemon = start_daemon()
    for boot in range(4):
        symbols = random.Random(boot).choices("abc", [8, 1, 1], k=200)
        client.publish_all(EVENTS, [{"symbol": y, "id": n} for n, y in enumerate(symbols)])
        assert client.wait_seq("a", 200 * (boot + 1))["seq"] == 200 * (boot + 1)
        if boot == 1:
            stored(daemon)
            daemon.kill()
            daemon.start()


def test_a_huge_batch_holds_up_neither_other_streams_nor_a_stop(start_daemon, client):
    # With a pattern the events go one by one, which takes far longer than a stop may.
    daemon = start_daemon(
        "--set", 'patterns=[{name="p", steps=["never"]}]', "--set", "time=arrival"
    )
    client.publish(EVENTS, str(random.Random(0).choices(range(10), k=340_000)).replace(" ", ""))
    for seq in (1, 2):  # The second is read only after the batch was taken in.
        client.publish("streamphi/events/b", "x")
        client.wait_seq("b", seq)
        time.sleep(0.1)
    assert daemon.stop() == 0
    assert not client.received["streamphi/predictions/a"]  # It was still at work on the batch.


def test_wrapping_ids_are_learnt_whole_from_a_backlog_and_after_a_kill(start_daemon, client):
    def publish(numbers):
        client.publish_all(EVENTS, [{"symbol": "abcd"[n % 4], "id": n % 256} for n in numbers])

    daemon = start_daemon()
    publish(range(256))
    client.wait_seq("a", 256)
    daemon.process.send_signal(signal.SIGSTOP)  # The next lap is sent to it, and so comes as DUP.
    publish(range(256, 600))
    daemon.kill()
    publish(range(600, 900))
    daemon.start()
    before = client.wait_seq("a", 900)
    stored(daemon)
    daemon.kill()
    daemon.start()
    assert daemon.metric("streamphi_events_total") == before["seq"] == 900
