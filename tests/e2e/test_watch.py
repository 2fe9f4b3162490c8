import json
import signal
from contextlib import ExitStack

import pytest

from tests.e2e.servers import STREAMPHI, Broker, Server, clean_environment, streamphi

CONFIG = """
[model]
warm_up = 10
targets = [{name = "b_soon", symbols = ["b"], within = 1, threshold = 0.7}]
"""


@pytest.fixture
def watch():
    with ExitStack() as stack:

        def start(broker, *args):
            watcher = stack.push(Server())
            watcher.spawn([*STREAMPHI, "watch", "--broker", broker.url, *args], clean_environment())
            return watcher

        yield start


def test_it_follows_one_stream_beside_the_daemon(broker, client, start_daemon, watch):
    daemon, watcher = start_daemon(config=CONFIG), watch(broker, "line")
    watcher.wait_log("The daemon streamphi is online")
    client.publish("streamphi/events/elsewhere", "x")
    client.publish("streamphi/predictions/line", "[1")
    client.publish("streamphi/events/line", ["a", "b"] * 200 + ["a"])
    watcher.wait_log("line #401 a (0.0 bits) → b >99%")
    watcher.wait_log("line map ")
    watcher.wait_log("Warning: the chance of b_soon reached ")
    client.publish("streamphi/events/line", {"symbol": "[red]\x1b[2J"})
    watcher.wait_log(r"#402 [red]\x1b[2J (")

    assert watcher.stop(signal.SIGINT) == 0
    assert "Passed over a message on streamphi/predictions/line" in watcher.log
    assert "elsewhere" not in watcher.log and "\x1b" not in watcher.log
    assert daemon.metric("streamphi_mqtt_connections_total") == 1

    done = streamphi("watch", "line", "--broker", broker.url, "--json", "--count", 1)
    assert json.loads(done.stdout) == client.wait_seq("line", 402)


def test_it_waits_for_an_absent_broker(tmp_path, watch):
    broker = Broker(tmp_path)
    watcher = watch(broker)
    watcher.wait_log(f"Retrying: no connection to {broker.url}")
    with broker:
        watcher.wait_log("Watching streamphi/predictions/#")


def test_a_refused_login_and_a_bad_filter_get_one_line(tmp_path, mosquitto):
    with Broker(tmp_path, "allow_anonymous false") as broker:
        for stream, cause in (("line", "refused the connection"), ("a#", "a filter such as")):
            done = streamphi("watch", stream, "--broker", broker.url)
            assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
            assert cause in done.stderr
