"""The README's way from an empty folder to a first prediction, and the hints that lead to it."""

import shlex
import signal
import socket
import subprocess
import threading

from tests.e2e.servers import START_SECONDS, STREAMPHI, Client, clean_environment, streamphi
from tests.e2e.test_readme import COMMANDS


def test_the_readme_leads_to_a_prediction_with_no_file_edited(broker, start_daemon, tmp_path):
    suggest, run = (shlex.split(command) for command in COMMANDS if "streamphi.toml" in command)
    folder = tmp_path / "empty"
    folder.mkdir()
    with Client(broker, ["#"]) as client:
        for room in ("hall", "kitchen"):
            client.publish(f"zigbee2mqtt/{room}", {"occupancy": False, "battery": 90}, retain=True)
        with (
            (folder / suggest[-1]).open("wb") as config,
            subprocess.Popen(
                [*STREAMPHI, *suggest[1:-2]],
                cwd=folder,
                env=clean_environment(STREAMPHI_MQTT_URL=broker.url),
                stdout=config,
                stderr=subprocess.PIPE,
                text=True,
            ) as listening,
        ):
            assert any("2 messages" in line for line in listening.stderr)
            listening.send_signal(signal.SIGINT)
            assert listening.wait(START_SECONDS) == 0
        assert {*client.received} == {"zigbee2mqtt/hall", "zigbee2mqtt/kitchen"}
        assert run[1:3] == ["run", "-c"]
        assert broker.url in streamphi("check", "-c", run[3], cwd=folder).stdout

        start_daemon(config=folder / run[3])
        for room in ("hall", "kitchen") * 5:
            for occupied in (True, False):
                client.publish(f"zigbee2mqtt/{room}", {"occupancy": occupied, "battery": 90})
        assert client.wait_seq("house", 10)["next"] == "hall"


def test_check_without_a_config_and_an_idle_daemon_point_to_it(broker, start_daemon):
    daemon = start_daemon()
    assert "streamphi suggest" in streamphi("check", "--broker", broker.url, "--seconds", 0).stdout
    daemon.wait_log("streamphi suggest")


def test_a_broker_that_refuses_every_topic_leads_to_the_option():
    """A stand-in that answers as EMQX's default access list does."""

    def refuse(server):
        with server.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"\x20\x02\x00\x00")  # CONNACK
            packet_id = client.recv(4096)[2:4]
            client.sendall(b"\x90\x03" + packet_id + b"\x80")  # SUBACK, with a failure.
            client.recv(4096)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=refuse, args=[server], daemon=True).start()
        done = streamphi("suggest", "--broker", f"mqtt://127.0.0.1:{server.getsockname()[1]}")
    assert (done.returncode, done.stdout) == (2, "")
    assert "refused the subscription to #" in done.stderr
    assert "--topic" in done.stderr
