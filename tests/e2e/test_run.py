"""The daemon's main job: events in, predictions, maps and status out."""

import csv
import gzip
import json
import random
import signal
from itertools import islice

import msgspec
import pytest

from streamphi import Event, Learner
from streamphi.settings import load
from tests.e2e.servers import Broker, Client, free_port, streamphi, until


def test_text_json_and_batches_each_get_one_prediction(start_daemon, client):
    daemon = start_daemon()
    payloads = ["007", '"on"', {"symbol": 6.0, "id": "a-17"}, ["x", {"symbol": "y", "key": "k"}]]
    client.publish_all("streamphi/events/plant/line 1", payloads)
    got = client.wait("streamphi/predictions/plant/line 1", 4)

    assert [(p["seq"], p["symbol"]) for p in got] == [(1, "007"), (2, "on"), (3, "6"), (5, "y")]
    assert (got[2]["id"], got[3]["key"], got[0]["stream"]) == ("a-17", "k", "plant/line 1")
    for p in got:
        assert sum(p["probabilities"].values()) + p["other"] + p["novel"] == pytest.approx(1)
    assert daemon.metric("streamphi_events_total", stream="plant/line 1") == 5


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_the_status_says_online_and_then_offline(start_daemon, client, how):
    daemon = start_daemon("--set", "mqtt.client_id=one")
    status = client.received["streamphi/status/one"]
    until(lambda: status == [b"online"])

    assert daemon.stop(how) == (-9 if how == signal.SIGKILL else 0)
    until(lambda: status[-1] == b"offline")
    assert "Traceback" not in daemon.log


def test_a_real_stream_equals_its_replay_however_it_is_batched(
    start_daemon, client, real_streams, tmp_path
):
    with gzip.open(real_streams / "log_hdfs.csv.gz", "rt") as file:
        symbols = [row["symbol"] for row in islice(csv.DictReader(file), 2500)]
    (tmp_path / "in.csv").write_text("symbol\n" + "\n".join(symbols))
    replay = streamphi("replay", tmp_path / "in.csv", "--predictions", tmp_path / "out.jsonl")
    assert replay.returncode == 0, replay.stderr
    replayed = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    switches = Learner().learn([Event(symbol) for symbol in symbols]).switches
    assert len(switches) > 2

    start_daemon()
    rng, mixed, at = random.Random(1), [], 0
    while at < len(symbols):
        mixed.append(symbols[at : (at := at + rng.choice([1, 2, 7, 60, 500]))])
    for stream, payloads in {"single": symbols, "mixed": mixed, "whole": [symbols]}.items():
        client.publish_all(f"streamphi/events/{stream}", payloads)
        for live in client.wait(f"streamphi/predictions/{stream}", len(payloads)):
            assert live | {"stream": ""} == replayed[live["seq"] - 1] | {"stream": ""}
        assert live["seq"] == len(symbols)
        maps = client.wait(f"streamphi/maps/{stream}", len(switches))
        assert [(m["seq"], m["name"]) for m in maps] == [(s.seq, s.name) for s in switches]


def test_bad_messages_are_counted_and_never_logged_whole(start_daemon, client):
    daemon = start_daemon("--set", "limits.payload_bytes=1000", "--set", "limits.streams=2")
    client.publish_all("streamphi/events/a", [b"\xff\xd8secret"] * 200)
    client.publish("streamphi/events/a", "secret" * 200_000)
    for stream in "abc":
        client.publish(f"streamphi/events/{stream}", "x")
    client.publish("streamphi/events/a", "y")

    assert client.wait_seq("a", 2)["symbol"] == "y"
    for reason, count in {"undecodable": 200, "too_large": 1, "too_many_streams": 1}.items():
        assert daemon.metric("streamphi_messages_skipped_total", reason=reason) == count
    daemon.wait_log("too_many_streams")
    assert daemon.log.count("undecodable") == 3
    assert "secret" not in daemon.log


def test_an_overflowing_alphabet_gets_one_warning(start_daemon, client):
    daemon = start_daemon("--set", "max_symbols=10")
    client.publish_all("streamphi/events/log", [f"GET /item/{n}" for n in range(30)])
    daemon.wait_log("mask = true")
    client.publish_all("streamphi/events/log", [f"PUT /item/{n}" for n in range(30)])
    client.wait_seq("log", 60)
    daemon.stop()
    assert daemon.log.count("different symbols") == 1


def test_a_flood_pauses_reading_and_loses_nothing(mosquitto, start_daemon, client):
    daemon = start_daemon("--set", "limits.incoming_bytes=2000")
    client.publish_all("streamphi/events/a", ["x", "y", "y"] * 500)
    assert [p["seq"] for p in client.wait("streamphi/predictions/a", 1500)] == [*range(1, 1501)]
    assert daemon.metric("streamphi_reading_pauses_total") > 0
    until(lambda: daemon.metric("streamphi_backlog_bytes") == 0)


def test_the_memory_limit_prunes_and_a_restart_continues_identically(start_daemon, client):
    daemon = start_daemon("--set", "limits.memory_mib=4")
    rng = random.Random(0)
    client.publish_all("streamphi/events/a", [rng.choices(range(50), k=2000) for _ in range(20)])
    client.wait_seq("a", 40_000)
    daemon.wait_metric("streamphi_memory_shrinks_total", 1)
    until(lambda: daemon.metric("streamphi_memory_bytes") <= 4 << 20)
    client.publish("streamphi/request/forecast", "a")
    client.wait("streamphi/response/forecast")
    client.publish("streamphi/events/b", "x")  # Once this is acknowledged, so is all before it.
    client.wait_seq("b", 1)
    until(lambda: daemon.metric("streamphi_backlog_messages") == 0)

    daemon.kill()
    daemon.start()
    client.publish("streamphi/request/forecast", "a")
    before, after = client.wait("streamphi/response/forecast", 2)
    assert before == after


def test_it_falls_back_on_a_broker_without_mqtt_5(start_daemon, tmp_path):
    pytest.importorskip("amqtt")
    with Broker(tmp_path, embedded=True) as broker, Client(broker) as client:
        daemon = start_daemon(on=broker)
        client.publish("streamphi/events/a", "x")
        assert client.wait_seq("a", 1)["symbol"] == "x"
        daemon.wait_log("MQTT 3.1.1")
        assert "WARNING" not in daemon.log


def test_a_bad_setting_or_a_taken_port_exits_2_with_one_line(broker, tmp_path):
    run = ("run", "--broker", broker.url, "--state-dir", tmp_path / "state", "--http")
    for more, cause in [
        ((free_port(), "--set", "max_dept=3"), "did you mean max_depth"),
        ((free_port(), "--set", 'inputs=[{topic="$share/g/a", stream="a"}]'), "order"),
        ((broker.port,), "--http"),
    ]:
        done = streamphi(*run, *more)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
        assert cause in done.stderr


MODELS = """
[streams.ahead]
horizon = 3
targets = [{ name = "jam_soon", symbols = ["jam"], within = 4 }]
[streams.machine]
machines = [{ name = "parity", start = "even", transitions = { even = { jam = "odd" }, odd = { jam = "even" } } }]
[streams.robot]
mode = "control"
actions = ["left", "right"]
"""  # noqa: E501


def model_events(rng):
    odd, shift = False, "day"
    for _ in range(400):
        symbol = "jam" if rng.random() < 0.2 else "slow" if odd else "run"
        odd ^= symbol == "jam"
        follows, shift = shift, rng.choice(["day", "night"])
        action = rng.choice(["left", "right"])
        yield {
            "ahead": Event(symbol),
            "machine": Event(symbol),
            "side": Event(f"after {follows}", side={"shift": shift}),
            "robot": Event(shift, action=action, reward=float(action == "left")),
        }


def as_message(event):
    message = msgspec.to_builtins(event)
    if event.action:
        message["observation"] = message.pop("symbol")
    return message


def test_forecasts_sides_machines_and_control_survive_restarts(start_daemon, client):
    daemon = start_daemon(config=MODELS)
    rows = list(model_events(random.Random(3)))
    for end, restart in [(150, daemon.stop), (300, daemon.kill), (400, None)]:
        for stream in rows[0]:
            batch = [as_message(row[stream]) for row in rows[(end - 1) // 150 * 150 : end]]
            client.publish(f"streamphi/events/{stream}", batch)
            client.wait_seq(stream, end)
        if restart:
            until(lambda: daemon.metric("streamphi_backlog_messages") == 0)
            restart()
            daemon.start()

    settings, last = load(daemon.state_dir.with_suffix(".toml")), {}
    for stream in rows[0]:
        unbroken = Learner(settings.for_stream(stream))
        unbroken.learn([row[stream] for row in rows])
        last[stream] = client.wait_seq(stream, 400)
        assert last[stream] == msgspec.to_builtins(unbroken.predict()) | {"stream": stream}
    assert len(last["ahead"]["ahead"]) == 3
    assert 0.3 < last["ahead"]["targets"]["jam_soon"] < 0.8
    assert last["side"]["next"] == f"after {rows[-1]['side'].side['shift']}"
    assert "parity" in last["machine"]["map"]
    assert last["robot"]["action_values"].keys() == {"left", "right"}
    assert last["robot"]["action_values"]["left"] > last["robot"]["action_values"]["right"]
