"""Predictions, requests and Home Assistant's discovery."""

import json
import re

import pytest
from msgspec.json import encode
from msgspec.structs import replace

from streamphi.core.options import ModelSettings
from streamphi.core.values import Prediction
from streamphi.stream.summary import Summary
from streamphi.wire import requests
from streamphi.wire.homeassistant import HomeAssistant
from streamphi.wire.topics import Topics

FIELDS = {
    **{"seq": 3, "symbol": "run", "surprise_bits": 0.5, "next": "stop"},
    **{"probabilities": {"stop": 0.714}, "other": 0.28, "novel": 0.006},
    **{"map": "tree-7f3a", "state": "run", "warming_up": False},
}
PREDICTION = Prediction(**FIELDS)
TOPICS = Topics("streamphi")
HOME = HomeAssistant(TOPICS, "one", "homeassistant")


def with_targets(*names):
    return ModelSettings(targets=[{"name": n, "symbols": ["a"], "within": 1} for n in names])


def test_a_prediction_names_its_stream_and_echoes_the_id():
    assert json.loads(encode(replace(PREDICTION, stream="a"))) == {"stream": "a", **FIELDS}
    assert json.loads(encode(replace(PREDICTION, id=0)))["id"] == 0
    assert PREDICTION.stream is None


def test_requests_are_answered_with_the_callers_id():
    request = requests.decode("forecast", b'{"id": "q1", "stream": "a", "key": 7, "steps": 2}')
    assert (request.key, request.steps) == ("7", 2)
    answer = json.loads(requests.answer(request, {"ahead": []}))
    assert answer == {"id": "q1", "stream": "a", "status": "ok", "data": {"ahead": []}}
    assert requests.decode("report", b"plant/line1").stream == "plant/line1"


@pytest.mark.parametrize(
    ("verb", "payload", "request_id", "cause"),
    [
        ("forecast", b'{"id": 4}', 4, "stream"),
        ("forecast", b'{"id": 4, "stream": "a", "steps": 0}', 4, "steps"),
        ("forecast", b'{"id": 4, "stream": "a", "step": 3}', 4, "step"),
        ("guess", b'{"id": 4, "stream": "a"}', 4, "use forecast, explain, report"),
        ("report", b'{"id": 4', None, "JSON"),
        ("report", b"x" * 20_000, None, "16384 bytes"),
    ],
)
def test_a_bad_request_is_told_why(verb, payload, request_id, cause):
    with pytest.raises(requests.BadRequest, match=cause) as caught:
        requests.decode(verb, payload)
    assert caught.value.id == request_id


def test_discovery_has_what_home_assistant_requires_and_templates_find_their_state():
    [(topic, payload)] = HOME.announce("up/stairs é", with_targets("door soon", "door_soon"))
    config = json.loads(payload)
    assert re.fullmatch(r"homeassistant/device/[a-zA-Z0-9_-]+/config", topic)
    assert config["device"]["identifiers"] and config["origin"]["name"] == "streamphi"
    assert config["availability_topic"] == "streamphi/status/one"

    prediction = replace(PREDICTION, targets={"door soon": 0.25, "door_soon": 0.5})
    [(state_topic, state)] = HOME.update(
        "up/stairs é", Summary(None, 0, prediction, standing=[("unusual", "", 1)])
    )
    assert state_topic == config["state_topic"]
    assert TOPICS.is_own(topic) and TOPICS.is_own(state_topic)
    components = config["components"].values()
    shown = {c["name"]: json.loads(state)[c["value_template"].split("'")[1]] for c in components}
    assert shown == {
        **{"Next": "stop", "Next probability": 71, "door soon": 25, "door_soon": 50},
        **{"Unusual": "ON", "Unusually silent": "OFF", "Overdue": "OFF", "Warming up": "OFF"},
        **{"Abnormal reading": "OFF", "Unusual rate": "OFF"},
    }
    assert len({c["unique_id"] for c in components}) == len(components)


def test_streams_with_like_names_stay_apart():
    names = ["a/b", "a b", "a_b", "a-b", "x" * 100, "x" * 101]
    assert len({HOME.announce(name, ModelSettings())[0][0] for name in names}) == len(names)


def test_long_states_are_shortened_without_collisions():
    predictions = [replace(PREDICTION, next="x" * 300 + end) for end in "ab"]
    states = {json.loads(HOME.update("s", Summary(None, 0, p))[0][1])["next"] for p in predictions}
    assert [len(state) for state in states] == [255, 255]


def test_no_ghosts_are_left():
    [old] = HOME.announce("house", with_targets("kept", "gone"))
    assert HOME.tidy(*old, {"house": with_targets("kept", "gone")}.get) == []
    assert HOME.tidy(*old, {}.get) == [(old[0], b""), ("streamphi/homeassistant/house", b"")]

    removal, final = HOME.tidy(*old, {"house": with_targets("kept")}.get)
    assert json.loads(removal[1])["components"]["target_gone"] == {"platform": "sensor"}
    assert [final] == HOME.announce("house", with_targets("kept"))


def test_the_devices_of_others_are_left_alone():
    [theirs] = HomeAssistant(TOPICS, "two", "homeassistant").announce("house", ModelSettings())
    for payload in (theirs[1], b"", b"\xff", b'{"components": 1}'):
        assert HOME.tidy(theirs[0], payload, {}.get) == []


def forecast(home, key, now=0.0, **horizons):
    readings = {"temp": {"value": 20.0, "abnormal": False, "next": None, **horizons}}
    prediction = replace(PREDICTION, key=key, readings=readings)
    *configs, (_, state) = home.update("s", Summary(None, 0, prediction, last_event_time=1 + now))
    return [json.loads(config)["components"] for _, config in configs], json.loads(state)


def test_each_keys_forecast_is_a_sensor_from_its_first_until_a_month_after_its_last():
    home = HomeAssistant(TOPICS, "one", "homeassistant")
    home.announce("s", ModelSettings())
    assert forecast(home, "attic")[0] == []
    [components], _ = forecast(home, "attic", **{"1h": [20.04, 21.06, 22.51]})
    [attic] = [field for field, c in components.items() if c["name"] == "attic temp in 1h"]
    _, state = forecast(home, "hall", next=[1.0, 2.0, 3.0])
    assert (state[attic], state["about"][attic]) == (21.1, {"low": 20.0, "high": 22.5})
    assert forecast(home, "hall", next=[1.0, 2.5, 3.0])[0] == []

    [announced] = home.announce("s", ModelSettings())
    restarted = HomeAssistant(TOPICS, "one", "homeassistant")
    assert restarted.tidy(*announced, lambda _: ModelSettings()) == []
    assert restarted.announce("s", ModelSettings()) == [announced]

    (removal, final), _ = forecast(home, "hall", 31 * 86_400, next=[1.0, 2.0, 3.0])
    assert removal[attic] == {"platform": "sensor"} and attic not in final


def test_forecast_sensors_are_bounded():
    home = HomeAssistant(TOPICS, "one", "homeassistant")
    home.announce("s", ModelSettings())
    assert sum(len(forecast(home, str(n), next=[1.0, 2.0, 3.0])[0]) for n in range(70)) == 64
