"""The kinds of message that trip up MQTT consumers, sent to a running daemon."""

import gzip

import pytest

from tests.e2e.servers import STREAMPHI, Server, clean_environment, streamphi, until

pytestmark = pytest.mark.usefixtures("mosquitto")

SKIPPED = "streamphi_messages_skipped_total"


def test_binary_payloads_and_our_own_output_under_a_wildcard(client, start_daemon):
    client.publish("vacuum/floor", gzip.compress(b"rooms"), retain=True)
    inputs = "".join(f'[[inputs]]\ntopic = "{t}"\nstream = "all"\n' for t in ("#", "stat/+/POWER"))
    # MQTT 3.1.1 has no way to ask the broker not to send our own messages back.
    daemon = start_daemon("--set", "mqtt.protocol=3.1.1", config=inputs)
    client.publish_all("camera/still", [b"\x89PNG\r\n\x1a\nsecret-pixels"] * 1000)
    client.publish("notes", "word " * 70)
    client.publish("stat/fan/POWER", "OFF")
    assert client.wait_seq("all", 1)["symbol"] == "OFF"
    daemon.wait_metric(SKIPPED, 1, reason="own_output")
    client.publish("stat/fan/POWER", "ON")
    client.wait_seq("all", 2)
    assert [p["symbol"] for p in client.json("streamphi/predictions/all")] == ["OFF", "ON"]
    assert daemon.metric(SKIPPED, reason="undecodable") == 1001
    assert daemon.metric(SKIPPED, reason="too_long") == 1
    assert 1 <= daemon.log.count("undecodable") <= 5 and "secret-pixels" not in daemon.log


def test_a_retained_state_is_known_but_never_learnt_across_restarts(client, start_daemon):
    client.publish("press/state", "11", retain=True)
    daemon = start_daemon(config='[[inputs]]\ntopic = "press/state"\nchanges_only = true')
    for _ in range(2):
        daemon.wait_metric(SKIPPED, 1, reason="retained")
        daemon.stop()
        daemon.start()
    client.publish_all("press/state", ["11", "12"])
    assert client.wait_seq("press/state", 1)["symbol"] == "12"

    client.publish("press/state", "", retain=True)
    daemon.wait_metric(SKIPPED, 1, reason="empty")
    daemon.stop()
    daemon.start()
    client.publish_all("press/state", ["12", "6"])
    assert client.wait_seq("press/state", 2)["symbol"] == "6"
    assert not client.received["streamphi/alerts/press/state"]


def test_endless_sessions_and_raw_lines_stay_bounded(client, start_daemon):
    daemon = start_daemon(
        *("--set", "max_keys=50", "--set", "max_symbols=20"),
        config='[[inputs]]\ntopic = "app/+"\nstream = "{topic[1]}"\nfield = "what"\nkey = "who"',
    )

    def series():
        return {
            line.split()[0] for line in daemon.get("/metrics")[1].splitlines() if "jobs" in line
        }

    client.publish_all("app/jobs", ({"who": f"job-{n}", "what": "start"} for n in range(300)))
    client.wait_seq("jobs", 300)
    first, *_, last = client.json("streamphi/predictions/jobs")
    assert first["surprise_bits"] is not None and last["surprise_bits"] < 0.1
    before = series()
    client.publish_all("app/jobs", ({"who": f"job-{n}", "what": "start"} for n in range(300, 900)))
    client.wait_seq("jobs", 900)
    assert series() == before
    assert daemon.metric("streamphi_keys", stream="jobs") == 50
    assert daemon.metric("streamphi_keys_evicted_total", stream="jobs") == 850

    client.publish_all("app/web", ({"who": "a", "what": f"PUT /cart/{n}"} for n in range(200)))
    assert client.wait_seq("web", 200)["novel"] > 0.9
    daemon.wait_log("mask = true")
    assert daemon.log.count("mask = true") == 1


def test_check_shows_live_messages_beside_a_running_daemon(broker, client, start_daemon):
    daemon = start_daemon()
    check = Server()
    command = [*STREAMPHI, "check", "--broker", broker.url, "--count", "2"]
    check.spawn(command, clean_environment())
    try:
        check.wait_log("Listening")
        client.publish_all("streamphi/events/a", ["jam", b"\xff"])
        until(lambda: "Messages: 2. Events: 1." in check.log)
        assert check.process.wait(60) == 0
    finally:
        check.kill()
    assert "-> a: jam" in check.log and "skipped, undecodable" in check.log
    assert client.wait_seq("a", 1)["symbol"] == "jam"
    assert daemon.metric("streamphi_mqtt_connected") == 1

    broker.stop()
    refused = streamphi("check", "--broker", broker.url)
    assert refused.returncode == 2 and f"no connection to {broker.url}" in refused.stderr
