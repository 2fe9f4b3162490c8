"""Kills, redeliveries, a full disk, damage and changed settings, on real Mosquitto."""

import json
import resource
import signal
import sqlite3
from contextlib import closing

import msgspec
import pytest

from benchmarks.soak import soak
from streamphi import Event, Learner
from tests.e2e.proxies import Proxy
from tests.e2e.servers import streamphi, until

pytestmark = pytest.mark.usefixtures("mosquitto")

EVENTS = "streamphi/events/a"
SKIPPED = "streamphi_messages_skipped_total"


def stored(daemon):
    until(lambda: daemon.metric("streamphi_backlog_messages") == 0)


def unbroken(symbols):
    learner = Learner()
    learner.learn([Event(symbol) for symbol in symbols])
    return msgspec.to_builtins(learner.predict()) | {"stream": "a"}


@pytest.mark.parametrize(("protocol", "with_ids"), [("5", False), ("3.1.1", False), ("5", True)])
def test_kills_under_load_lose_and_double_nothing(tmp_path, protocol, with_ids):
    result = soak(tmp_path, 2, protocol, with_ids)
    assert result.pop("events") > 100
    assert result == {"lost": 0, "doubled": 0, "slept": True, "same": True}


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_redeliveries_are_dropped_and_repeats_are_not(start_daemon, broker, client, protocol):
    with Proxy(broker) as proxy:
        daemon = start_daemon("--set", f"mqtt.protocol={protocol}", on=proxy)
        proxy.to_broker = lambda _: b""  # Stored, but the acknowledgements never arrive.
        client.publish_all(EVENTS, ["on"] * 5)
        daemon.wait_metric("streamphi_events_total", 5)
        stored(daemon)
        daemon.process.send_signal(signal.SIGSTOP)  # Sent to it, and never stored.
        client.publish_all(EVENTS, ["on"] * 3)
        daemon.kill()
    daemon.broker_url = broker.url
    daemon.start()
    client.publish(EVENTS, "off")

    assert client.wait_seq("a", 9) == unbroken(["on"] * 8 + ["off"])
    assert daemon.metric(SKIPPED, reason="redelivered") == 5


def test_an_id_is_known_after_a_kill_and_after_a_snapshot(start_daemon, client):
    daemon = start_daemon()
    for number, restart in enumerate([daemon.kill, daemon.stop, None], 1):
        client.publish(EVENTS, [{"symbol": "on", "id": 5000 + n} for n in range(number)])
        assert client.wait_seq("a", number)["seq"] == number
        stored(daemon)
        assert daemon.metric(SKIPPED, reason="duplicate_id") == number - 1
        if restart:
            restart()
            daemon.start()


def test_retained_overlapping_former_and_own_messages_are_no_events(start_daemon, client):
    def config(*filters):
        return "\n".join(f'[[inputs]]\ntopic = "{f}"\nstream = "a"' for f in filters)

    client.publish("home/door/state", "old", retain=True)
    daemon = start_daemon(config=config("home/+/state", "home/door/+"))
    client.publish("home/door/state", "open")
    client.wait_seq("a", 1)
    daemon.stop()

    daemon.config = config("#")
    daemon.start()
    client.publish_all("home/door/state", ["shut", "open"])
    client.wait_seq("a", 3)
    client.publish("home/door/state", "end")
    got = client.wait("streamphi/predictions/a", 4)
    assert [p["symbol"] for p in got] == ["open", "shut", "open", "end"]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_full_disk_stops_acknowledgements_until_there_is_room(start_daemon, client):
    def room(size):  # A limit on file size fails writes as a full disk does, and needs no root.
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    def fill_and_publish(symbols):
        room(0)
        client.publish_all(EVENTS, symbols)
        until(lambda: daemon.get("/readyz")[0] == 503)

    daemon = start_daemon()
    fill_and_publish("abc")
    assert "cannot write" in daemon.get("/readyz")[1]
    assert client.wait_seq("a", 3)  # Predictions don't wait for the disk.
    assert daemon.metric("streamphi_backlog_messages") == 3
    room(resource.RLIM_INFINITY)
    daemon.wait_ready()
    stored(daemon)

    fill_and_publish("de")
    daemon.kill()  # The broker still has them, as they were never acknowledged.
    daemon.start()
    client.publish(EVENTS, "f")
    assert client.wait_seq("a", 6) == unbroken("abcdef")


def test_a_truncated_snapshot_falls_back_loudly_and_the_journal_stays_small(start_daemon, client):
    daemon = start_daemon("--set", "limits.journal_bytes=20000")
    symbols = list("abacabad" * 250)
    client.publish_all(EVENTS, [symbols[at : at + 20] for at in range(0, 2000, 20)])
    client.wait_seq("a", 2000)
    daemon.wait_metric("streamphi_snapshots_total", 1)
    client.publish(EVENTS, "y")
    client.wait_seq("a", 2001)
    stored(daemon)
    until(lambda: daemon.metric("streamphi_journal_bytes") < 20_000)
    daemon.stop()
    with closing(sqlite3.connect(daemon.state_dir / "journal.sqlite")) as db, db:
        (_, _), (latest, body) = db.execute("SELECT position, body FROM snapshots ORDER BY 1")
        db.execute("UPDATE snapshots SET body = ? WHERE position = ?", (body[:100], latest))

    daemon.start()
    client.publish(EVENTS, "z")
    assert client.wait_seq("a", 2002) == unbroken([*symbols, "y", "z"])
    assert "is damaged" in daemon.log
    assert (daemon.state_dir / "damaged" / f"1-{latest}.snapshot").read_bytes() == body[:100]
    daemon.wait_metric("streamphi_snapshots_total", 2)


def test_a_changed_setting_keeps_what_was_learnt_or_asks_first(start_daemon, client):
    daemon = start_daemon()
    client.publish(EVENTS, list("abc" * 100))
    client.wait_seq("a", 300)
    stored(daemon)
    daemon.kill()

    control = ("--set", "mode=control", "--set", 'actions=["x"]')
    refused = streamphi(*daemon.arguments(), *control)
    assert refused.returncode == 2
    assert "--accept-loss" in refused.stderr.splitlines()[-1]

    daemon.args = ("--set", "top=1")
    daemon.start()
    client.publish(EVENTS, "a")
    prediction = client.wait_seq("a", 301)
    assert prediction["probabilities"] == {"b": pytest.approx(1, abs=0.1)}
    daemon.kill()

    daemon.args = (*control, "--accept-loss")
    daemon.start()
    client.publish(EVENTS, {"action": "x", "observation": "o", "reward": 1})
    assert client.wait("streamphi/predictions/a", 3)[-1]["action"] == "x"


def test_a_running_daemon_can_be_backed_up_and_read_but_not_shared(start_daemon, client, tmp_path):
    daemon = start_daemon("--set", "limits.journal_bytes=2000")
    client.publish_all(EVENTS, "ab" * 100)
    client.wait_seq("a", 200)
    stored(daemon)

    second = streamphi(*daemon.arguments())
    assert (second.returncode, "in use" in second.stderr) == (2, True)
    backup = streamphi("inspect", "--state-dir", daemon.state_dir, "--backup", tmp_path / "copy")
    assert backup.returncode == 0, backup.stderr
    listed = streamphi("inspect", "--state-dir", tmp_path / "copy", "--json")
    assert [(row["stream"], row["events"]) for row in json.loads(listed.stdout)] == [("a", 200)]
