"""Sleeping streams, removal and SIGHUP, as a user meets them."""

import json
import signal
import time

import pytest

from tests.e2e.servers import streamphi, until

pytestmark = pytest.mark.usefixtures("mosquitto")

TIGHT = ("--set", "limits.memory_mib=1")


def fill(client, count, prefix="s"):
    for number in range(count):
        client.publish(f"streamphi/events/{prefix}{number}", list("ab" * 40), wait=False)
    for number in range(count):
        client.wait_seq(f"{prefix}{number}", 80)


def test_sleeping_streams_are_counted_listed_and_woken_only_by_what_needs_them(
    start_daemon, client
):
    daemon = start_daemon(*TIGHT, "--set", "limits.labelled_streams=10")
    fill(client, 100)
    until(lambda: daemon.metric("streamphi_backlog_messages") == 0)
    daemon.kill()
    daemon.start()
    daemon.wait_metric("streamphi_events_total", 8000)
    until(lambda: daemon.metric("streamphi_streams_awake") < 40)

    wakes = daemon.metric("streamphi_wake_seconds_count")
    listed = json.loads(daemon.get("/api/streams")[1])
    assert [row["events"] for row in listed["streams"]] == [80] * 100
    assert daemon.metric("streamphi_events_total", stream="#other") == 7200
    assert daemon.metric("streamphi_wake_seconds_count") == wakes

    client.publish("streamphi/events/s0", "a")
    assert client.wait_seq("s0", 81)["next"] == "b"
    client.publish("streamphi/request/forecast", "s1")
    assert client.wait("streamphi/response/forecast")[0]["data"]["prediction"]["seq"] == 80


def test_a_timer_wakes_a_sleeping_stream(start_daemon, client):
    daemon = start_daemon(*TIGHT, config='[streams.keyed]\nkey_timeout = "4s"')
    client.publish("streamphi/events/keyed", {"symbol": "x", "key": "k"})
    fill(client, 60)
    daemon.wait_metric("streamphi_stream_sleeps_total", 20)
    daemon.wait_metric("streamphi_keys_expired_total", 1, stream="keyed")


def test_streams_are_removed_by_filter_or_age_while_the_daemon_runs(start_daemon, client):
    def remove(*args):
        done = streamphi("inspect", "--state-dir", daemon.state_dir, "--remove", *args)
        assert done.returncode == 0, done.stderr
        return done.stdout

    daemon = start_daemon(*TIGHT)
    fill(client, 40, "old/")
    fill(client, 2, "kept/")
    until(lambda: daemon.metric("streamphi_backlog_messages") == 0)
    assert "Removed 0 " in remove("--idle", "1h")
    assert "Removed 40 " in remove("old/#")
    until(lambda: client.received["streamphi/predictions/old/39"][-1] == b"")
    assert daemon.metric("streamphi_streams") == 2

    client.publish("streamphi/events/old/0", "a")
    assert client.wait_seq("old/0", 1)["seq"] == 1
    time.sleep(0.2)
    assert "Removed 2 " in remove("kept/+", "--idle", "100ms")
    daemon.kill()
    listed = json.loads(streamphi("inspect", "--state-dir", daemon.state_dir, "--json").stdout)
    assert [(row["stream"], row["events"]) for row in listed] == [("old/0", 1)]


KEYED = """
inputs = [
  { topic = "in/+", stream = "{topic[1]}", each = "@", field = "symbol", key = "key" },
  { topic = "heat/+", stream = "gone", key = "{topic[1]}", bins = "auto" },
]
"""


@pytest.mark.parametrize("running", [True, False])
def test_a_removed_stream_leaves_no_copy_of_its_keys(start_daemon, client, tmp_path, running):
    def copies(folder):
        return sum(path.read_bytes().count(b"ann@") for path in folder.rglob("*") if path.is_file())

    daemon = start_daemon("--set", "limits.journal_bytes=2000000", config=KEYED)
    client.publish("heat/ann@home", "20.5")  # It waits for bins.
    for _ in range(10):
        client.publish("in/gone", [{"symbol": "x", "key": "ann@home"}] * 200)
        client.publish("in/kept", [{"symbol": "x", "key": "bob@home"}] * 20)
    client.wait_seq("kept", 200)
    until(lambda: daemon.metric("streamphi_backlog_messages") == 0)
    if not running:
        daemon.kill()
    state = daemon.state_dir
    (state / "damaged").mkdir()
    (state / "damaged/1-1.snapshot").write_bytes(b"ann@home")
    assert copies(state) > 1
    assert "Removed 1 " in streamphi("inspect", "gone", "--state-dir", state, "--remove").stdout
    streamphi("inspect", "--state-dir", state, "--backup", tmp_path / "copy", check=True)
    assert (copies(state), copies(tmp_path / "copy")) == (0, 0)
    if not running:
        daemon.start()
    client.publish("in/kept", [{"symbol": "x", "key": "bob@home"}])
    assert client.wait_seq("kept", 201)["seq"] == 201


DOOR = '[[inputs]]\ntopic = "home/door"\nstream = "door"\nchanges_only = true\n'
LAMP = '[[inputs]]\ntopic = "home/lamp/#"\nstream = "lamp"\n'
TARGET = '[model]\ntop = 1\ntargets = [{ name = "soon", symbols = ["open"], within = 2 }]\n'


def hang_up(daemon, text, result):
    before = daemon.metric("streamphi_reloads_total", result=result)
    daemon.state_dir.with_suffix(".toml").write_text(text)
    daemon.process.send_signal(signal.SIGHUP)
    daemon.wait_metric("streamphi_reloads_total", before + 1, result=result)


def test_sighup_applies_inputs_and_targets_and_loses_no_event(start_daemon, client):
    daemon = start_daemon(config=DOOR)
    for state in ["open", "shut"] * 500:
        client.publish("home/door", state, wait=False)
    hang_up(daemon, TARGET + DOOR + LAMP, "applied")
    client.publish_all("home/door", ["shut", "open"])  # The input remembers the last.
    prediction = client.wait_seq("door", 1001)
    assert (prediction["seq"], prediction["symbol"]) == (1001, "open")
    assert ([*prediction["probabilities"]], [*prediction["targets"]]) == (["shut"], ["soon"])
    until(
        lambda: client.publish("home/lamp/1", "on") or client.received["streamphi/predictions/lamp"]
    )

    hang_up(daemon, "[model]\nmax_dept = 3", "refused")
    daemon.wait_log("did you mean max_depth")
    hang_up(daemon, '[model]\nmode = "control"\nactions = ["x"]\n' + DOOR, "refused")
    daemon.wait_log("would lose")
    hang_up(daemon, TARGET + DOOR + "[limits]\nstreams = 5", "applied")
    daemon.wait_log("limits need a restart")
    client.publish("home/door", "shut")
    assert "soon" in client.wait_seq("door", 1002)["targets"]


def test_a_reload_reaches_sleeping_streams_and_outlasts_a_kill(start_daemon, client):
    daemon = start_daemon(*TIGHT, config="[model]")
    fill(client, 60)
    hang_up(daemon, TARGET, "applied")
    daemon.kill()
    daemon.config = TARGET
    daemon.start()
    for number in (0, 59):
        client.publish(f"streamphi/events/s{number}", "a")
        assert "soon" in client.wait_seq(f"s{number}", 81)["targets"]
