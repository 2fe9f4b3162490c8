"""A backlog goes to its own state directory, and a cut one is told of."""

import pytest

from tests.e2e.servers import Broker, Client, streamphi

pytestmark = pytest.mark.usefixtures("mosquitto")

EVENTS = "streamphi/events/a"
TAKE = ("--set", "mqtt.take_session=true")


def assert_refused(daemon):
    result = streamphi(*daemon.arguments())
    assert result.returncode == 2
    assert "belongs to another state directory" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


@pytest.mark.parametrize("name_retained", [True, False])
def test_a_trial_leaves_the_backlog_to_its_owner(start_daemon, client, name_retained):
    real = start_daemon()
    client.publish(EVENTS, "x")
    client.wait_seq("a", 1)
    real.stop()
    if not name_retained:
        client.publish("streamphi/owner/streamphi", b"", retain=True)
    client.publish_all(EVENTS, "y" * 100)
    trial = start_daemon(name="trial", wait=False)
    assert trial.process.wait(120) == 2
    assert_refused(trial)
    real.start()
    assert client.wait_seq("a", 101)["seq"] == 101
    assert "probably cut" not in real.log


def test_a_session_changes_hands_only_when_told_to(start_daemon, client):
    first = start_daemon()
    first.kill()
    client.publish(EVENTS, "x")
    second = start_daemon(*TAKE, name="second")
    client.wait_seq("a", 1)
    assert_refused(first)
    assert "lost the connection" not in second.log


@pytest.mark.parametrize(("limit", "protocol"), [(1000, "5"), (50, "5"), (50, "3.1.1")])
def test_a_backlog_cut_at_the_queue_limit_is_told_of(start_daemon, tmp_path, limit, protocol):
    config = f"allow_anonymous true\nmax_queued_messages {limit}"
    with Broker(tmp_path, config) as broker, Client(broker) as client:
        daemon = start_daemon("--set", f"mqtt.protocol={protocol}", on=broker)
        daemon.stop()
        client.publish_all(EVENTS, "x" * (limit + 70))
        daemon.start()
        daemon.wait_metric("streamphi_events_total", limit)
        if limit != 1000:
            client.publish(EVENTS, "x")
        daemon.wait_metric("streamphi_backlogs_cut_total", 1)
        daemon.wait_log("probably cut at the broker's queue limit")
