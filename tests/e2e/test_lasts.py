"""`lasts` on a real broker: its timer, and what a restart leaves of a wait."""

import pytest

pytestmark = pytest.mark.usefixtures("mosquitto")

CONFIG = """
[[inputs]]
topic = "plug/+"
stream = "{topic[1]}"
changes_only = true
lasts = { off = "%s" }
"""


def test_a_value_that_lasts_is_an_event_without_another_message(client, start_daemon):
    start_daemon(config=CONFIG % "1s")
    client.publish_all("plug/washer", ["on", "off"])
    assert client.wait_seq("washer", 2)["symbol"] == "off"


def test_a_wait_outlives_a_restart_unless_the_backlog_ends_it(client, start_daemon):
    daemon = start_daemon(config=CONFIG % "8s")
    for topic, payload in [("dryer", "off"), ("washer", "off"), ("lamp", "on")]:
        client.publish(f"plug/{topic}", payload)
    client.wait_seq("lamp", 1)
    assert daemon.stop() == 0
    client.publish("plug/dryer", "on")

    start_daemon(config=CONFIG % "8s")
    assert client.wait_seq("washer", 1)["symbol"] == "off"
    client.publish("plug/dryer", "hot")
    assert {*client.wait_seq("dryer", 2)["probabilities"]} == {"on", "hot"}
