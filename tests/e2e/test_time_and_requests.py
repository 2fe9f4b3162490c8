"""Arrival times, ticks, alerts, requests and Home Assistant."""

import json
import random
import sqlite3
import time
from contextlib import closing

import pytest

from tests.e2e.servers import Broker, Client, until

EVENTS = "streamphi/events/a"


def journal(daemon):
    with closing(sqlite3.connect(daemon.state_dir / "journal.sqlite")) as db:
        rows = db.execute("SELECT records FROM journal ORDER BY position").fetchall()
    return [record for (row,) in rows for record in json.loads(row)]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_backlog_has_no_arrival_times_and_follows_an_interrupt(
    mosquitto, start_daemon, tmp_path, protocol
):
    narrow = "allow_anonymous true\nmax_inflight_messages 20"
    with Broker(tmp_path, narrow) as broker, Client(broker) as client:
        daemon = start_daemon("--set", f"mqtt.protocol={protocol}", on=broker)
        start = time.time()
        client.publish(EVENTS, "live")
        until(lambda: len(journal(daemon)) == 2)
        daemon.kill()
        client.publish_all(EVENTS, ["queued"] * 100)
        daemon.start()
        client.wait_seq("a", 101)

        def live_again():
            client.publish(EVENTS, "later")
            time.sleep(0.05)
            return "arrival" in str(journal(daemon)[-1])

        until(live_again)
    records = [record for record in journal(daemon) if record[0] != "advance"]
    assert [record[0] for record in records[:3]] == ["begin", "learn", "learn"]
    listening_since, listening_again_since = records[1][2][1], records[2][2][1]
    assert listening_since < listening_again_since
    assert start <= records[1][1][0]["arrival"] <= time.time()
    assert [event for each in records[2:] for event in each[1]][:100] == [
        {"symbol": "queued"}
    ] * 100


def test_a_timed_target_is_refreshed_in_silence(start_daemon, client):
    start_daemon("--set", 'targets=[{name="soon", symbols=["y"], within="1s"}]')
    client.publish_all(EVENTS, "xyx")
    refreshed = client.wait("streamphi/predictions/a", 5)[3:]
    assert all(p["seq"] == 3 and p["targets"] == {"soon": None} for p in refreshed)


def test_a_key_from_a_backlog_is_refreshed_until_its_target_is_known(start_daemon, client):
    daemon = start_daemon("--set", 'targets=[{name="soon", symbols=["y"], within="100ms"}]')
    daemon.stop()
    client.publish(EVENTS, {"symbol": "x", "key": "queued"})
    daemon.start()
    until(lambda: any(p["targets"]["soon"] for p in client.json("streamphi/predictions/a")))
    last = client.json("streamphi/predictions/a")[-1]
    assert (last["key"], last["key_known"], last["seq"]) == ("queued", True, 1)
    assert last["targets"]["soon"] < 0.1


def test_alerts_go_out_once_and_never_from_a_replay(broker, start_daemon, client):
    daemon = start_daemon("--set", "false_alarm_rate=0.01", "--set", 'alerts=["unusual"]')
    client.publish(EVENTS, list("abc" * 400))
    client.publish(EVENTS, {"symbol": "c", "id": "odd-1"}, retain=True)
    (alert,) = client.wait("streamphi/alerts/a")
    assert (alert["kind"], alert["state"], alert["id"]) == ("unusual", "raised", "odd-1")
    assert max(alert["expected"], key=alert["expected"].get) == "a"
    until(lambda: daemon.metric("streamphi_backlog_messages") == 0)

    daemon.kill()
    daemon.start()
    daemon.wait_metric("streamphi_messages_skipped_total", 1, reason="retained")
    client.publish(EVENTS, list("abc" * 50))
    states = [alert["state"] for alert in client.wait("streamphi/alerts/a", 2)]
    assert states == ["raised", "cleared"]


def test_in_silence_keys_expire_and_an_alert_stands_until_the_next_event(start_daemon, client):
    settings = ("false_alarm_interval=1s", "warm_up=20", "key_timeout=1s", "end_symbols=['end']")
    daemon = start_daemon(*(f"--set={setting}" for setting in settings))
    for n in range(40):
        client.publish(EVENTS, [{"symbol": s, "key": n} for s in ("go", "end")])
        time.sleep(0.01)
    client.publish(EVENTS, {"symbol": "go", "key": "idle"})
    daemon.wait_metric("streamphi_keys_expired_total", 1)
    assert daemon.metric("streamphi_keys") == 0

    def silences():
        alerts = client.json("streamphi/alerts/a")
        return [(a["state"], a["seq"]) for a in alerts if a["kind"] == "silence"]

    until(lambda: ("raised", 81) in silences())
    client.publish(EVENTS, "go")
    until(lambda: ("cleared", 82) in silences())


def test_control_mode_advises_from_the_actions_taken(start_daemon, client):
    start_daemon("--set", "mode=control", "--set", 'actions=["left", "right"]')
    steps = [
        {"action": action, "observation": "wall", "reward": int(action == "right")}
        for action in random.Random(1).choices(["left", "right"], k=300)
    ]
    client.publish(EVENTS, steps)
    last = client.wait_seq("a", 300)
    assert (last["action"], last["next"]) == ("right", "1")


def test_requests_are_answered_with_the_callers_id(start_daemon, client):
    def ask(verb, **fields):
        count = len(client.received[f"streamphi/response/{verb}"])
        client.publish(f"streamphi/request/{verb}", {"stream": "a", "id": count} | fields)
        answer = client.wait(f"streamphi/response/{verb}", count + 1)[-1]
        assert answer["id"] == count
        return answer.get("data", answer.get("error"))

    def counted():
        return sum(sum(state["counts"].values()) for state in ask("report")["contexts"])

    daemon = start_daemon()
    client.publish(EVENTS, list("ab" * 100))
    forecast = ask("forecast", steps=2)
    assert [max(step, key=step.get) for step in forecast["ahead"]] == ["a", "b"]
    why = ask("explain")
    assert (why["stream"], why["next"]["symbol"]) == ("a", "a") and why["next"]["factors"]
    assert ask("explain", key=7)["key_known"] is False
    assert "no such stream" in ask("report", stream="b")
    assert "not allowed" in ask("reset")
    assert "unknown request" in ask("dance")
    daemon.stop()

    daemon.args = ("--set", 'requests=["report", "freeze", "resume", "reset"]')
    daemon.start()
    assert ask("freeze") == {"frozen": True}
    daemon.kill()
    daemon.start()
    client.publish(EVENTS, list("ab"))
    assert counted() == 200
    assert ask("resume") == {"frozen": False}
    client.publish(EVENTS, list("ab"))
    assert counted() == 202
    assert ask("reset") == {}
    assert ask("report")["seq"] == 0


def test_home_assistant_hears_of_a_stream_until_it_goes(mosquitto, broker, start_daemon):
    def config(*streams, enabled="true"):
        inputs = "".join(f'[[inputs]]\ntopic = "home/{s}"\nstream = "{s}"\n' for s in streams)
        return f"{inputs}[homeassistant]\nenabled = {enabled}"

    with Client(broker, ["homeassistant/#", "streamphi/#"]) as client:
        a, b = (client.received[f"homeassistant/device/streamphi_{s}/config"] for s in "ab")
        daemon = start_daemon(config=config("a", "b"))
        client.publish("home/a", list("xy" * 20))
        client.publish("home/b", "x")
        until(lambda: a and b)
        assert client.wait(json.loads(a[0])["state_topic"])[-1]["next"] == "x"
        client.publish("homeassistant/status", "online")
        until(lambda: len(a) == 2)

        for text, gone in [(config("a"), b), (config("a", enabled="false"), a)]:
            assert gone[-1]
            daemon.stop()
            daemon.config = text
            daemon.start()
            until(lambda gone=gone: gone[-1] == b"")


def test_a_payloads_time_does_not_count_unasked_in_a_backlog(start_daemon, client):
    daemon = start_daemon("--set", "key_timeout=1h")
    daemon.stop()
    events = [{"symbol": "x", "key": n, "time": 1_700_000_000 + 7200 * n} for n in range(10)]
    client.publish(EVENTS, events)
    daemon.start()
    client.wait_seq("a", 10)
    assert daemon.metric("streamphi_keys_expired_total") == 0
