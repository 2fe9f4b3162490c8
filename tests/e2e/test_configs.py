"""The shipped configs, unchanged, on a broker and with simulated devices."""

import json
import random

import pytest

from tests.cli.replaying import report, written
from tests.e2e.servers import ROOT, Client, until

pytestmark = pytest.mark.usefixtures("mosquitto")


def send(client, messages):
    for count, (topic, payload) in enumerate(messages, 1):
        client.publish(topic, payload, wait=count % 500 == 0 or count == len(messages))


def test_home(broker, start_daemon, tmp_path):
    config = ROOT / "config/home.toml"
    history = ["entity_id,state,last_changed"] + [
        f"binary_sensor.{room},{state},2026-03-{day:02}T{hour:02}:{minute:02}:00.000Z"
        for room, hour in (("attic", 7), ("cellar", 19))
        for day in range(1, 11)
        for minute, state in enumerate(("on", "off"))
    ]
    trained = ["--config", config, "--stream", "house", "--state-dir", tmp_path / "state"]
    assert report(written(tmp_path, "\n".join(history)), *trained)["events"] == 20

    start_daemon(config=config)
    morning = []
    for room in ("up/bedroom", "hall"):
        reports = [
            {"occupancy": seen, "linkquality": n} for n, seen in enumerate((True, True, False))
        ]
        morning += [(f"zigbee2mqtt/{room}", state) for state in reports]
    morning += [
        ("ha/binary_sensor/attic/state", state) for state in ("on", "unavailable", "on", "off")
    ]
    morning += [("zigbee2mqtt/remote", {"action": action}) for action in ("single", "")]
    morning += [("zigbee2mqtt/remote/set", {"action": "x"}), ("zigbee2mqtt/bridge/devices", [{}])]
    bounce = [("zigbee2mqtt/front_door", {"contact": shut}) for shut in (False, True, False, True)]
    with Client(broker, ["streamphi/#", "homeassistant/#"]) as client:
        send(client, [*bounce, *morning * 40, *morning[:3]])
        send(client, [("tele/washer/SENSOR", {"ENERGY": {"Power": w}}) for w in (6, 0, 412, 1900)])
        assert client.wait_seq("washer", 4)["symbol"] == "heating"
        assert "off" not in client.wait_seq("washer", 4)["probabilities"]  # It was only a pause.
        last = client.wait_seq("house", 20 + 1 + 4 * 40 + 1)
        assert (last["seq"], last["symbol"], last["next"]) == (182, "up/bedroom", "hall")
        assert last["targets"] == {"door_soon": None}  # It has only just been opened.

        device = client.wait("homeassistant/device/streamphi_house/config")[-1]
        assert {"next", "probability", "unusual", "target_door_soon"} <= device["components"].keys()
        assert client.received[device["availability_topic"]][-1] == b"online"
        until(lambda: client.wait(device["state_topic"])[-1]["next"] == "hall")


def test_plant(broker, start_daemon):
    rng = random.Random(5)

    def shift(machine):
        """Alarm 6 is always followed by an abort."""
        state, alarms = (
            f"plant/line1/{machine}/{end}" for end in ("Status/StateCurrent", "alarms")
        )
        for _ in range(60):
            yield from ((state, code) for code in ("3", "6", "6"))
            if rng.random() < 0.3:
                yield from ((alarms, {"active": [6]}), (state, "8"), (alarms, {"active": [6]}))
                yield from ((state, "9"), (alarms, {"active": []}), (state, "1"))
            else:
                yield state, "7"
            yield from ((state, code) for code in ("2", "15", "4"))
        yield from ((state, code) for code in ("3", "6"))

    queues, messages = [list(shift(machine)) for machine in ("filler", "capper")], []
    while queues := [queue for queue in queues if queue]:
        messages.append(rng.choice(queues).pop(0))

    with Client(broker, ["#"]) as client:
        client.publish("plant/line1/recipe", "jam-250g", retain=True)
        daemon = start_daemon(config=ROOT / "config/plant.toml")
        last_words = [("plant/line1/capper/alarms", {"active": [6]}), ("plant/oven/temp", "204")]
        last_words += [("plant/pumps/p7/telemetry", {"temperature": 71, "meter": {"flow": 3}})]
        send(client, messages + last_words)
        pump = client.wait_seq("pumps", 1)
        assert (pump["key"], pump["symbol"], [*pump["targets"]]) == ("p7", None, ["hot"])
        assert client.wait_seq("oven", 1)["symbol"] == "hot"
        topic = "streamphi/predictions/plant/line1"
        until(lambda: daemon.metric("streamphi_backlog_bytes") == 0)
        client.wait_seq(
            "plant/line1", daemon.metric("streamphi_events_total", stream="plant/line1")
        )
        calm = [p for p in client.json(topic) if p["symbol"] == "Stopped"][-1]
        # On a slow machine, time alone may have brought a prediction for the other key since.
        last = [p for p in client.json(topic) if p["key"] == "capper"][-1]
        assert last["next"] == "Aborting"
        assert (
            last["targets"]["fault_in_3_events"] > 0.8 > 0.2 > calm["targets"]["fault_in_3_events"]
        )

        def warnings():
            return [
                alert["state"]
                for alert in client.json("streamphi/alerts/plant/line1")
                if alert["seq"] >= last["seq"]
                and (alert.get("key"), alert.get("target")) == ("capper", "fault_in_3_events")
            ]

        assert until(warnings) == ["raised"]
        flood, chatter = (
            client.wait(f"streamphi/alerts/{s}/line1")[0] for s in ("alarms", "chatter")
        )
        assert (flood["pattern"], flood["seq"], chatter["pattern"]) == ("flood", 11, "chatter")
        assert chatter["key"] in ("filler 6", "capper 6")
        daemon.stop()
        daemon.start()
        client.publish("plant/line1/capper/Status/StateCurrent", "8")
        until(lambda: "cleared" in warnings())
        assert warnings() == ["raised", "cleared"]
        outside = {topic for topic in client.received if not topic.startswith("streamphi/")}
        assert outside == {"plant/line1/recipe", *dict(messages + last_words)}


def test_service(client, start_daemon, tmp_path):
    rng, records, sessions = random.Random(6), [], {}
    for n in range(3000):
        if len(sessions) < 5:
            sessions[f"s{n}"] = ["00123456", 17, *["12e45678"] * rng.randint(1, 2), "logout"]
        session = rng.choice(sorted(sessions))
        records.append({"session": session, "cluster_id": sessions[session].pop(0)})
        sessions = {name: rest for name, rest in sessions.items() if rest}
    records += [{"session": "odd", "cluster_id": symbol} for symbol in ("00123456", "logout")]
    records = [r | {"ts": 1770000000000 + 250 * n, "id": f"l-{n}"} for n, r in enumerate(records)]

    config = ROOT / "config/service.toml"
    daemon = start_daemon(config=config)
    client.publish_all("logs/checkout", records)
    client.wait_seq("checkout", len(records))
    [alert] = until(
        lambda: [a for a in client.json("streamphi/alerts/checkout") if a.get("id") == "l-3001"][:1]
    )
    assert (alert["kind"], alert["key"], alert["symbol"]) == ("unusual", "odd", "logout")
    assert alert["expected"]["17"] > 0.9
    assert "odd" not in daemon.get("/metrics")[1]

    log = written(tmp_path, "\n".join(map(json.dumps, records)), "checkout.jsonl")
    columns = ["--symbol", "cluster_id", "--key", "session", "--time", "ts", "--id", "id"]
    report(log, "--config", config, *columns, "--predictions", tmp_path / "out.jsonl")
    replayed = (tmp_path / "out.jsonl").read_bytes().splitlines()
    assert client.received["streamphi/predictions/checkout"] == replayed
