"""The event format on `streamphi/events/`, and the decoder's limits."""

import json

import pytest

from streamphi.core.values import Event
from tests.wire.decoding import Wire

TOPIC = "streamphi/events/line1"
CONTROL = '[model]\nmode = "control"\nactions = ["left", "right"]'


@pytest.mark.parametrize(
    ("payload", "outcome"),
    [
        ("ON", ["ON"]),
        ("007", ["007"]),
        ("6.0", ["6.0"]),
        ("12e45678", ["12e45678"]),
        ("front door\r\n", ["front door"]),
        ("\ufeffjam", ["jam"]),
        ("cafe\u0301", ["café"]),
        ('"jam"', ["jam"]),
        ('" "', [" "]),
        (' {"symbol": "jam", "unknown": [1]}', ["jam"]),
        ('[6, 6.0, "6", {"symbol": 6.0}, 6.5]', ["6", "6", "6", "6", "6.5"]),
        ("[true, 1, false, 0]", ["true", "1", "false", "0"]),
        (
            '["a", null, [], {}, "", "b"]',
            ["a", "b", "!null", "!not_scalar", "!missing_field", "!empty"],
        ),
        ('{"symbol": null}', ["!null"]),
        ('{"symbol": "a", "side": "night"}', ["!not_scalar"]),
        ('{"symbol": "a", "key": {}}', ["!not_scalar"]),
        ('{"observation": "a"}', ["!missing_field"]),
        ('{"symbol": NaN}', ["!not_a_number"]),
        ("[1e999]", ["!not_a_number"]),
        ('"\\ud800"', ["!invalid_json"]),
        ('["a", "b"', ["!invalid_json"]),
        ("[]", ["!empty"]),
        ("", ["!empty"]),
        (" \n", ["!empty"]),
        (b"\x89PNG\r\n", ["!undecodable"]),
        (b"\x08\x01\x12\x03abc", ["!undecodable"]),
        ("x" * 255, ["x" * 255]),
        ("x" * 256, ["!too_long"]),
        (json.dumps(["x" * 256, {"symbol": "a", "key": "k" * 256}]), ["a", "!too_long"]),
    ],
)
def test_payload(payload, outcome):
    assert Wire()(TOPIC, payload) == outcome


def test_an_object_carries_every_field():
    given = {"symbol": "jam", "id": "a-17", "time": "1970-01-01T01:00:05+01:00", "key": 9}
    given["side"] = {"shift": "night", "speed": 2.0, "hot": False, "gone": None}
    side = {"shift": "night", "speed": "2", "hot": "false"}
    assert Wire().event(TOPIC, given, arrival=9.0) == Event("jam", "a-17", "9", side, 5.0, 9.0)


@pytest.mark.parametrize(("given", "kept"), [(17, 17), ("17", "17"), (0, 0), (2**70, str(2**70))])
def test_an_id_keeps_its_type(given, kept):
    assert Wire().event(TOPIC, {"symbol": "a", "id": given}).id == kept


def test_a_bad_time_costs_the_event_only_where_time_is_used():
    message = {"symbol": "a", "time": "soon"}
    assert Wire().event(TOPIC, message) == Event("a")
    assert Wire('[model]\ntime = "event"')(TOPIC, message) == ["!bad_time"]


def test_control_events():
    wire = Wire(CONTROL)
    step = {"action": "left", "observation": 3, "reward": -1}
    assert wire.event(TOPIC, step) == Event("3", action="left", reward=-1.0)
    assert wire.event(TOPIC, step | {"reward": "0.5"}).reward == 0.5
    for reward in ("nan", "inf", "much", True, 10**400):
        assert wire(TOPIC, step | {"reward": reward}) == ["!not_a_number"]


def test_streams_are_named_by_topic():
    wire = Wire('[mqtt]\nprefix = "site/phi"')
    assert wire.decoder.subscriptions == ["site/phi/events/#"]
    assert wire.decode("site/phi/events/a/b c", "x").batches == [("a/b c", [Event("x")])]
    for name in ("", "n" * 256, "a\x7f", "a\ufffe", "/" * 150):
        assert wire(f"site/phi/events/{name}", "x") == ["!bad_stream"]
    assert wire("site/phi/events", "x") == ["!no_input"]
    assert wire("site/phi/predictions/a", "x") == ["!own_output"]


def test_a_retained_message_is_no_event():
    assert Wire()(TOPIC, '["a", "b"]', retained=True) == ["!retained"]


def test_payload_limit():
    wire = Wire("[limits]\npayload_bytes = 100")
    assert wire.each(TOPIC, "x" * 100, "x" * 101) == ["x" * 100, "!too_large"]


def test_nesting_limit_is_exact_and_ignores_brackets_in_text():
    wire = Wire("[limits]\nnesting = 5")

    def nested(depth):
        return f'{{"symbol": "a", "x": {"[" * (depth - 1)}"]\\\\", "\\"[[["{"]" * (depth - 1)}}}'

    assert wire.each(TOPIC, nested(5), nested(6)) == ["a", "!too_deep"]
    assert wire(TOPIC, "[" * 1_000_000) == ["!too_deep"]
    assert wire(TOPIC, [{"symbol": "[[[[[[", "side": {}}] * 50) == ["[[[[[["] * 50
