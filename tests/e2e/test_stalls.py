"""The daemon goes on through a damaged stream, and through a wall clock that steps back."""

import os
import sqlite3
import time
from contextlib import closing

import pytest

from tests.e2e.servers import streamphi, until

pytestmark = pytest.mark.usefixtures("mosquitto")

# The daemon's wall clock is an hour behind while the file `back` exists.
CLOCK = """
import os, time
real, back = time.time, os.path.join(os.path.dirname(__file__), "back")
time.time = lambda: real() - 3600 * os.path.exists(back)
"""
QUICK_SILENCE = """
streams.door = { false_alarm_interval = "1s", warm_up = 20, alerts = ["silence"] }
limits.memory_mib = 1
"""


def damage(daemon, stream_id):
    with closing(sqlite3.connect(daemon.state_dir / "journal.sqlite")) as db, db:
        db.execute("UPDATE journal SET checksum = 0 WHERE stream = ?", (stream_id,))


def stored(daemon):
    until(lambda: daemon.metric("streamphi_backlog_messages") == 0)


def test_a_damaged_stream_stops_a_start_only_if_there_is_no_other(start_daemon, client):
    daemon = start_daemon()
    for stream in ("bad", "good"):
        client.publish(f"streamphi/events/{stream}", "x")
        client.wait_seq(stream, 1)
    stored(daemon)
    daemon.kill()
    damage(daemon, 1)

    daemon.start()
    client.publish("streamphi/events/good", "y")
    assert client.wait_seq("good", 2)["seq"] == 2
    assert daemon.metric("streamphi_streams_unreadable") == 1
    assert "--accept-loss" in daemon.log
    daemon.kill()

    streamphi("inspect", "good", "--remove", "--state-dir", daemon.state_dir, check=True)
    refused = streamphi(*daemon.arguments())
    assert (refused.returncode, "--accept-loss" in refused.stderr) == (2, True)


@pytest.mark.parametrize("when", ["awake", "asleep", "stopped"])
def test_a_silence_is_not_put_off_by_a_clock_that_steps_back(start_daemon, client, tmp_path, when):
    (tmp_path / "sitecustomize.py").write_text(CLOCK)
    daemon = start_daemon(
        config=QUICK_SILENCE,
        env={"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])},
    )
    for _ in range(40):
        client.publish("streamphi/events/door", "open")
        time.sleep(0.01)
    client.wait_seq("door", 40)
    if when == "asleep":
        for number in range(30):
            client.publish(f"streamphi/events/{number}", "x", wait=False)
        daemon.wait_metric("streamphi_stream_sleeps_total", 1)
    if when == "stopped":
        daemon.stop()
    (tmp_path / "back").touch()
    if when == "stopped":
        daemon.start()
    assert client.wait("streamphi/alerts/door")[0]["kind"] == "silence"
