"""Sparkplug B on a real broker: the daemon, `check --live`, and a recording by mosquitto_sub."""

import json

import pytest

from streamphi.wire.sparkplug_payloads import parse
from streamphi.wire.sparkplug_topics import CERTIFICATES
from tests.e2e.proxies import Proxy
from tests.e2e.servers import STREAMPHI, Client, Server, clean_environment, streamphi, until
from tests.wire.sparkplug.line import DBIRTH, DDATA, MADE, NBIRTH, NCMD

pytestmark = pytest.mark.usefixtures("mosquitto")

CONFIG = """
[[inputs]]
topic = "spBv1.0/plant/DDATA/+/+"
format = "sparkplug"
rebirth = true
where = { metric = "Status/State" }
changes_only = true
stream = "{node}"
"""
RECORD = '{"tst":%U,"topic":"%t","retain":%r,"payload_hex":"%x"}'  # As in docs/sparkplug.md.
STORY = [
    (DDATA, "execute"),
    (NBIRTH, "node_birth"),
    (DBIRTH, "birth"),
    (DDATA, "idle"),
    (DDATA, "execute"),
]


def test_one_birth_serves_across_a_restart(broker, start_daemon):
    with Client(broker, ["streamphi/#", NCMD]) as client:
        daemon = start_daemon(config=CONFIG)
        for topic, name in [STORY[0], *STORY]:
            client.publish(topic, MADE[name])
        client.wait_seq("line1", 1)
        assert daemon.stop() == 0

        daemon = start_daemon(config=CONFIG)
        client.publish_all(DDATA, [MADE["execute"], MADE["both"]])
        latest = client.wait_seq("line1", 2)
        assert (latest["seq"], {*latest["probabilities"]}) == (2, {"Execute", "Held"})
        [request] = client.received[NCMD]
        [metric] = parse(request, 1000).metrics
        assert (metric.name, metric.boolean_value) == (b"Node Control/Rebirth", True)


def test_the_births_that_a_broker_retains_serve_a_first_start(client, start_daemon):
    client.publish(CERTIFICATES + NBIRTH, MADE["node_birth"], retain=True)
    client.publish(CERTIFICATES + DBIRTH, MADE["birth"], retain=True)
    start_daemon(config=CONFIG)
    client.publish(DDATA, MADE["execute"], qos=0)
    assert {*client.wait_seq("line1", 1)["probabilities"]} == {"Execute"}


def test_a_broker_may_hang_up_when_asked_for_retained_births(broker, client, start_daemon):
    with Proxy(broker) as proxy:
        proxy.to_broker = lambda data: b"\0\0" if CERTIFICATES.encode() in data else data
        daemon = start_daemon(config=CONFIG, on=proxy)
        assert "lost the connection" in daemon.log
        for topic, name in STORY:
            client.publish(topic, MADE[name])
        client.wait_seq("line1", 1)


def test_check_reads_live_and_recorded_payloads_and_publishes_nothing(broker, tmp_path):
    config = tmp_path / "plant.toml"
    config.write_text(CONFIG)
    check = ["check", "-c", str(config), "--json"]
    with Client(broker, [NCMD, "ready"]) as client:
        client.publish("ready", "yes", retain=True)
        live, recorder = Server(), Server()
        try:
            listen = ["--broker", broker.url, "--count", "5"]
            live.spawn([*STREAMPHI, *check, *listen], clean_environment())
            where = ["-h", "127.0.0.1", "-p", str(broker.port), "-t", "spBv1.0/#", "-t", "ready"]
            recorder.spawn(["mosquitto_sub", *where, "-F", RECORD])
            live.wait_log("Listening")
            recorder.wait_log("ready")
            for topic, name in STORY:
                client.publish(topic, MADE[name])
            until(lambda: "Messages: 5" in live.log and recorder.log.count("\n") == 6)
        finally:
            live.__exit__()
            recorder.__exit__()
        assert client.received[NCMD] == []

    def outcomes(output):
        lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        return [[e["symbol"] for e in line["events"]] + line["skips"] for line in lines]

    expected = [["no_birth"], ["birth"], ["birth"], ["unchanged"], ["Execute"]]
    assert outcomes(live.log) == expected
    recorded = streamphi(*check, "-", input=recorder.log)
    assert outcomes(recorded.stdout) == [["no_input"], *expected]
