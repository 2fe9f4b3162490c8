"""Inputs on a real broker."""

import json
import signal
import time

import pytest

from streamphi.wire.auto_bins import FEWEST
from tests.e2e.servers import STREAMPHI, Server, clean_environment, until

pytestmark = pytest.mark.usefixtures("mosquitto")

GATEWAY = """
[[inputs]]
topic = "gateway/+"
each = "body.values"
field = "v"
bits = { 0 = "estop", 2 = "overheat" }
newly_raised = true
stream = "line"
symbol = "{id} {value}"
"""


def test_readings_held_for_bins_outlive_a_kill(client, start_daemon):
    daemon = start_daemon(config='[[inputs]]\ntopic = "oven"\nbins = "auto"')
    readings = [f"{20 + n % 3 * 50},5 °C" for n in range(FEWEST)]
    client.publish_all("oven", readings[:40])
    daemon.wait_metric("streamphi_messages_skipped_total", 40, reason="held")
    daemon.kill()
    daemon.start()
    client.publish_all("oven", readings[40:])
    prediction = client.wait_seq("oven", FEWEST)
    assert prediction["seq"] == FEWEST and len(prediction["probabilities"]) == 3


def test_check_reads_a_gateways_live_messages(broker, client, tmp_path):
    (config := tmp_path / "gateway.toml").write_text(GATEWAY, encoding="utf-8")
    body = json.dumps({"values": [{"id": "press", "v": 5}, {"id": "saw", "v": 1}]})
    command = [*STREAMPHI, "check", "-c", str(config), "--broker", broker.url, "--count", "2"]
    check = Server()
    check.spawn(command, clean_environment())
    try:
        check.wait_log("Listening")
        client.publish_all("gateway/a", [json.dumps({"body": body}) + "\0", "online"])
        until(lambda: "Messages: 2." in check.log)
    finally:
        check.kill()
    assert "Events: 3. Skipped: 1 other_message." in check.log
    assert "-> line: press overheat" in check.log and "-> line: saw estop" in check.log


SYSLOG = """
[model]
time = "event"
timezone = "UTC"
[[inputs]]
topic = "log"
regex = '^(?P<time>.{15}) (?P<value>.*)'
time = "time"
time_format = "%b %d %H:%M:%S"
[[inputs]]
topic = "door"
changes_only = true
"""


def test_a_backlog_of_syslog_lines_and_retained_states_is_learnt_whole(client, start_daemon):
    daemon = start_daemon(config=SYSLOG)
    daemon.stop()
    for n in range(50):
        stamp = time.strftime("%b %d %H:%M:%S", time.gmtime(time.time() - 50 + n))
        client.publish("log", f"{stamp} step {n % 3}")
        client.publish("door", ["open", "shut"][n % 2], retain=True)
    daemon.start()
    assert client.wait_seq("log", 50)["seq"] == client.wait_seq("door", 50)["seq"] == 50


ALARMS = '[[inputs]]\ntopic = ["a"]\nstream = "alarms"\nnewly_raised = true\n'
OVEN = '[[inputs]]\ntopic = "oven"\nbins = "auto"\n'


def test_reloads_repeat_no_alarm_drop_no_reading_and_refuse_a_huge_regex(client, start_daemon):
    def reload(config, result):
        daemon.state_dir.with_suffix(".toml").write_text(config)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.wait_metric("streamphi_reloads_total", 1, result=result)

    daemon = start_daemon(config=ALARMS + OVEN)
    client.publish_all("oven", [str(n % 3) for n in range(30)])
    client.publish("a", ["E1", "E2"])
    client.wait_seq("alarms", 2)
    reload(ALARMS + "regex = '(a{1000}){200}'", "refused")
    edited = ALARMS.replace('"a"', '"a", "b"') + OVEN.replace('"auto"', "{ edges = [1] }")
    reload(edited, "applied")
    client.publish("a", ["E1", "E2", "E3"])
    assert client.wait_seq("alarms", 3)["seq"] == 3
    assert client.wait_seq("oven", 30)["seq"] == 30
