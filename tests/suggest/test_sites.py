"""On simulated sites, the suggested config gives the events that a hand-written one does."""

import random
from itertools import cycle

from tests.suggest.suggesting import START, events, message, suggested

ZIGBEE = 'topic = "zigbee2mqtt/#", exclude = ["#/set", "#/availability"]'
CHANGES = "changes_only = true"
HOME = f"""inputs = [
{{ {ZIGBEE}, field = "occupancy", {CHANGES}, only = "true", stream = "house", symbol = "{{topic[1:]}}" }},
{{ {ZIGBEE}, field = "contact", {CHANGES}, only = "false", stream = "house", symbol = "{{topic[1:]}}" }},
{{ {ZIGBEE}, field = "action", stream = "house", symbol = "{{topic[1:]}} {{value}}" }},
{{ {ZIGBEE}, field = "state", {CHANGES}, stream = "devices", symbol = "{{topic[1:]}} {{value}}" }},
{{ {ZIGBEE}, readings = {{ temperature = "temperature" }}, stream = "readings", key = "{{topic[1:]}}" }},
{{ topic = "stat/+/POWER", {CHANGES}, stream = "devices", symbol = "{{topic[1]}} POWER {{value}}" }},
{{ topic = "tele/+/SENSOR", readings = {{ "ENERGY.Power" = "ENERGY.Power" }}, stream = "readings", key = "{{topic[1]}}" }},
{{ topic = "porch/binary_sensor/+/state", {CHANGES}, only = "ON", stream = "house", symbol = "porch {{topic[2]}}" }},
{{ topic = "ha/binary_sensor/+/state", {CHANGES}, only = "on", stream = "house", symbol = "{{topic[2]}}" }},
{{ topic = "+/status/switch:0", field = "output", {CHANGES}, stream = "devices", symbol = "{{topic[0]}} switch:0 output {{value}}" }},
{{ topic = "haus/+/bewegung", {CHANGES}, only = "1", stream = "house", symbol = "{{topic[1:]}}" }},
]"""  # noqa: E501


def home():
    """Thirty devices, each with the housekeeping of its kind."""
    rng = random.Random(1)

    def zigbee(name, **fields):
        health = {"battery": 90, "linkquality": rng.randrange(255), "voltage": rng.randrange(3000)}
        return f"zigbee2mqtt/{name}", fields | health | {"update": {"state": "idle"}}

    def reports(kind, name, on, at):
        word = "ON" if on else "OFF"
        if kind == "motion":
            yield from [zigbee(name, occupancy=on)] * rng.choice((1, 2))
            yield f"zigbee2mqtt/{name}/availability", {"state": "online"}
        elif kind == "door":
            yield zigbee(name, contact=not on)
        elif kind == "button":
            yield zigbee(name, action=rng.choice(("single", "single", "double")))
        elif kind == "lamp":
            yield f"zigbee2mqtt/{name}/set", {"state": word}
            yield zigbee(name, state=word, brightness=rng.randrange(255))
        elif kind == "climate":
            yield zigbee(name, temperature=round(rng.gauss(20, 2), 1))
        elif kind == "tasmota":
            yield f"cmnd/{name}/POWER", word
            yield f"stat/{name}/RESULT", {"POWER": word}
            yield f"stat/{name}/POWER", word
            energy = {"Power": rng.randrange(900), "Total": at / 9, "Voltage": rng.gauss(230, 2)}
            yield f"tele/{name}/SENSOR", {"Time": "2026-02-03T08:15:00", "ENERGY": energy}
        elif kind == "esphome":
            yield f"porch/binary_sensor/{name}/state", word
            yield "porch/sensor/wifi_signal/state", str(rng.randrange(-80, -50))
            yield "porch/status", "online"
        elif kind == "statestream":
            yield f"ha/binary_sensor/{name}/state", word.lower()
            yield "ha/binary_sensor/streamphi_house_unusual/state", word.lower()
        elif kind == "shelly":
            yield f"{name}/status/switch:0", {"id": 0, "output": on, "source": rng.choice("ab")}
        else:  # No known brand, and no known word.
            yield f"haus/{name}/bewegung", str(int(on))
            yield f"haus/{name}/funk", str(rng.randrange(-90, -40))
            yield f"haus/{name}/laufzeit", str(int(at))
            yield f"haus/{name}/stand", "1.4.2"
            yield f"haus/{name}/kennung", f"{rng.getrandbits(64):x}z"

    counts = {"motion": 8, "door": 4, "button": 2, "lamp": 3, "climate": 2, "tasmota": 2}
    counts |= {"esphome": 2, "statestream": 2, "shelly": 2, "other": 3}
    devices = {(kind, f"{kind}{n}"): False for kind, count in counts.items() for n in range(count)}
    devices["motion", "ground/back hall"] = devices.pop(("motion", "motion0"))
    assert len(devices) == 30
    at = 0.0
    for _ in range(1800):
        device, at = rng.choice([*devices]), at + rng.expovariate(1 / 40)
        devices[device] ^= True
        yield from (message(*sent, at) for sent in reports(*device, devices[device], at))


def test_a_home_of_thirty_devices():
    messages = [*home()]
    wanted = events(HOME, messages)
    assert len({symbol.split(" s")[0] for s, _, symbol, *_ in wanted if s == "house"}) >= 21
    given = events(suggested(messages), messages)
    news = [event for event in given if event[0] != "heartbeats"]
    assert sorted(news, key=str) == sorted(wanted, key=str)
    watched = {name.rstrip("0123456789") for stream, _, name, *_ in given if stream == "heartbeats"}
    assert watched == {"motion", "ground/back hall", "door", "climate", "tasmota"}


PLANT = f"""inputs = [
{{ topic = "plant/+/+/Status/StateCurrentStr", {CHANGES}, stream = "plant", key = "{{topic[1:3]}}" }},
{{ topic = "plant/+/+/alarms", field = "active", newly_raised = true, stream = "plant", key = "{{topic[1:3]}}", symbol = "alarm {{value}}" }},
{{ topic = "plant/oven/temp", readings = {{ temp = "@" }}, stream = "plant", key = "{{topic[1]}}" }},
{{ topic = "werk", field = "zustand", {CHANGES}, key = "anlage", time = "zeit", symbol = "zustand {{value}}" }},
{{ topic = "logs/+", field = "event", key = "sid", time = "ts" }},
]"""  # noqa: E501


def plant():
    rng = random.Random(2)
    codes = {"Idle": 4, "Starting": 3, "Execute": 6, "Aborting": 8, "Aborted": 9}
    machines = {f"plant/line{n}/{m}": cycle(codes) for n in (1, 2) for m in ("filler", "capper")}
    presses = {name: cycle(("auf", "zu", "halten", "kalt")) for name in ("p1", "p2", "p3")}
    at = 0.0
    for step in range(400):
        machine, at = rng.choice([*machines]), at + rng.expovariate(1 / 20)
        state, press = next(machines[machine]), rng.choice([*presses])
        now = int((START + at - 1) * 1000)
        logged = {"sid": f"s{step // 5 + rng.randrange(3)}", "ts": now, "rid": f"r{step}"}
        sent = {
            f"{machine}/Status/StateCurrent": str(codes[state]),
            f"{machine}/Status/StateCurrentStr": state,
            f"{machine}/Command/Reset": str(step % 2),
            f"{machine}/Admin/made": str(step * 7),
            f"{machine}/alarms": {"active": rng.sample(["A1", "A2"], rng.randrange(3)), "ts": now},
            "plant/oven/temp": f"{rng.gauss(180, 20):.1f}",
            "werk": {"anlage": press, "zustand": next(presses[press]), "zeit": now, "nr": step},
            "logs/shop": logged | {"event": rng.choice(("view", "pay")), "ms": rng.random()},
        }
        yield from (message(topic, payload, at) for topic, payload in sent.items())
        yield message("plant/gateway/puls", str(step % 2), step * 20)


def test_a_plant_with_its_service():
    messages = [*plant()]
    config, wanted = suggested(messages), events(PLANT, messages)
    assert len({stream for stream, *_ in wanted}) == 3
    assert sorted(events(config, messages), key=str) == sorted(wanted, key=str)
    assert '"plant/+/+/Status/StateCurrentStr"' in config
    assert 'symbols = ["Aborting", "Holding"]' in config
    assert "plant/gateway/puls" in config.partition("# - A heartbeat")[2]
