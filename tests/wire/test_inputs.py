"""`[[inputs]]`: what real devices publish, and what it becomes."""

from datetime import UTC, datetime

import pytest

from streamphi.core.values import Event
from tests.wire.decoding import Wire, one_input

MOTION = 'field = "occupancy"\nchanges_only = true\nonly = ["true"]\nsymbol = "{topic[1:]}"'
OVEN = 'bins = { edges = [150, 200], labels = ["cold", "ok", "hot"], hysteresis = 5 }'
ALARMS = 'field = "active"\nnewly_raised = true\nsymbol = "alarm {value}"'
ON, OFF = {"occupancy": True}, {"occupancy": False}


def test_bare_and_quoted_payloads_are_one_symbol_on_a_stream_named_by_topic():
    wire = one_input("")
    assert wire.each("t/lamp", "on", '"on"', "007") == ["on", "on", "007"]
    assert wire.decode("t/lamp", "on").batches == [("t/lamp", [Event("on")])]


def test_an_input_without_a_field_takes_the_event_format():
    wire = one_input('map = { a = "A" }')
    assert wire.event("t/x", {"symbol": "a", "key": "k", "id": 3}) == Event("A", 3, "k")
    assert wire("t/x", ["a", "a", {"symbol": 6.0}, {"other": 1}]) == [
        "A",
        "A",
        "6",
        "!other_message",
    ]


@pytest.mark.parametrize(
    ("field", "payload", "outcome"),
    [
        ("a.b", {"a": {"b": 0}}, "0"),
        ("a.b", {"a": {"b": False}}, "false"),
        ("a.b", {"a": {"b": None}}, "!null"),
        ("a.b", {"a": {}}, "!missing_field"),
        ("a.b", {"a": [1]}, "!missing_field"),
        ("a.b", "online", "!missing_field"),
        ("a.b", {"a": {"b": ["x"]}}, "!not_scalar"),
        ("a.b", {"a": {"b": {"c": 1}}}, "!not_scalar"),
        ("action", {"action": ""}, "!empty"),
        ('params."switch:0".output', {"params": {"switch:0": {"output": True}}}, "true"),
        ("zones[0]", {"zones": ["steps"]}, "steps"),
        ("zones[0]", {"zones": []}, "!missing_field"),
        ("length(zones)", {"zones": 3}, "!bad_expression"),
        ("id", {"id": "00123456"}, "00123456"),
        ("a", b"\xff\xd8\xff", "!undecodable"),
    ],
)
def test_field(field, payload, outcome):
    assert one_input(f"field = '{field}'", topic="t/x")("t/x", payload) == [outcome]


def test_excludes():
    wire = one_input('exclude = ["t/bridge/#", "#/set/#"]')
    topics = ["t/bridge/log", "t/up/lamp/set", "t/lamp/set/state", "t/sunset", "u/x"]
    assert [wire(t, "x")[0] for t in topics] == [*["!excluded"] * 3, "x", "!no_input"]


@pytest.mark.parametrize(
    "where",
    [
        '{ type = "new", after.label = ["person", "cat"] }',
        '{ type = "new", "after.zones" = "steps" }',
        "\"type == 'new' && after.score > `0.5`\"",
    ],
)
def test_where_and_a_symbol_of_two_fields(where):
    wire = one_input(f'where = {where}\nsymbol = "{{after.camera}}:{{after.label}}"')
    person = {"camera": "porch", "label": "person", "zones": ["lawn", "steps"], "score": 0.9}
    car = {"camera": "porch", "label": "car", "zones": [], "score": 0.1}
    messages = [
        {"type": t, "after": a} for t, a in [("new", person), ("end", person), ("new", car)]
    ]
    assert wire.each("t/events", *messages, {}) == ["porch:person", *["!filtered"] * 3]


def test_templates():
    wire = one_input(
        'field = "v"\nstream = "{topic[1]}/{site}"\nsymbol = "{{{topic[-1]}}} {value} {@.value}"\n'
        'key = "{topic[1:3]}-{n}"\nid = "meta.id"'
    )
    message = {"v": 6.0, "value": "own", "site": "lyon", "n": 2, "meta": {"id": 17}}
    assert wire.decode("t/a/b/c", message).batches == [
        ("a/lyon", [Event("{c} 6 own", 17, "a/b-2")])
    ]
    assert wire("t", message) == ["!other_message"]
    assert wire("t/a", message | {"site": "#"}) == ["!bad_stream"]
    assert wire.event("t/a", message | {"n": None}).key is None


def test_a_symbol_from_the_topic_alone():
    outcomes = one_input('symbol = "{topic[1]}"').each("t/bell", "1", {}, "unknown", b"\xff", "")
    assert outcomes == ["bell", "bell", "!ignored", "!undecodable", "!empty"]
    wire = one_input('symbol = "{topic[1]}"\nchanges_only = true')
    assert wire.each("t/door", "on", "on", "off") == ["door", "!unchanged", "door"]


def test_value_map():
    wire = one_input('map = { 6 = "Execute", true = "open", unknown = "lost" }')
    outcomes = wire.each("t/x", "6", "6.0", "[6.0]", "true", "1", "06", "unknown")
    assert outcomes == ["Execute", "Execute", "Execute", "open", "1", "06", "lost"]


def test_missing_readings_leave_the_last_value():
    wire = one_input("changes_only = true")
    outcomes = wire.each("t/x", "on", "unavailable", "unknown", "nan", "None", "", "on", "off")
    assert outcomes == ["on", *["!ignored"] * 4, "!empty", "!unchanged", "off"]
    assert one_input("ignore = []")("t/x", "unknown") == ["unknown"]


def test_bins():
    wire = one_input("bins = { edges = [0, 2.5] }")
    outcomes = wire.each("t/x", "-1", "0", '"2.49"', "2.5", "1e3", "warm", "inf", "true")
    assert outcomes == ["<0", "0..2.5", "0..2.5", ">=2.5", ">=2.5", *["!not_a_number"] * 3]


def test_hysteresis_stops_a_flood_at_an_edge_and_survives_a_restart():
    wire = one_input(OVEN)
    readings = ["149", "151", "154.9", "155", "146", "144", "202", "300", "196", "0", "199"]
    bins = ["cold", "cold", "cold", "ok", "ok", "cold", "ok", "hot", "hot", "cold", "ok"]
    assert wire.each("t/oven", *readings) == bins
    assert wire("t/other", "203") == ["hot"]
    assert wire.restarted()("t/oven", "203") == ["ok"]


def test_changes_only_is_per_topic():
    wire = one_input(MOTION)
    assert wire("t/ground/hall", ON) == ["ground/hall"]
    assert wire("t/den", ON) == ["den"]
    outcomes = wire.each("t/ground/hall", ON | {"battery": 9}, {"occupancy": None}, ON, OFF, ON)
    assert outcomes == ["!unchanged", "!other_message", "!unchanged", "!filtered", "ground/hall"]


def test_changes_only_is_per_key_where_keys_share_a_topic():
    wire = one_input('field = "s"\nkey = "m"\nchanges_only = true')
    messages = [{"m": machine, "s": 6} for machine in ("a", "b", "a")]
    assert wire.each("t/x", *messages) == ["6", "6", "!unchanged"]


def test_a_retained_value_is_the_starting_point():
    wire = one_input(MOTION)
    assert wire("t/hall", ON, retained=True) == ["!retained"]
    assert wire("t/hall", ON) == ["!unchanged"]
    wire = wire.restarted()
    assert wire("t/hall", OFF, retained=True) == ["!retained"]
    assert wire("t/hall", ON) == ["hall"]


def test_the_last_value_survives_a_restart_with_an_edited_config():
    wire = one_input(MOTION)
    wire("t/hall", ON)
    edited = f'[[inputs]]\ntopic = "u"\n{wire.config}\nside.light = "lux"'
    assert wire.restarted(edited)("t/hall", ON) == ["!unchanged"]


def test_memory_is_bounded_and_keeps_what_is_in_use():
    wire = one_input("changes_only = true", before="[limits]\nremembered = 10")
    wire("t/busy", "on")
    for n in range(100):
        wire(f"t/{n}", "on")
        assert wire("t/busy", "on") == ["!unchanged"]
    assert len(wire.stored) == len(wire.decoder.memory) == 11  # With the list of inputs.
    assert wire.decoder.memory.evicted == 91


def test_newly_raised():
    wire = one_input(ALARMS)
    assert wire("t/x", {"active": ["A1"]}, retained=True) == ["!retained"]
    assert wire("t/x", {"active": [6, "A1", "A2", 6.0]}) == ["alarm 6", "alarm A2"]
    wire = wire.restarted()
    lists = [["A2", "6"], None, ["A2"], ["A1", "A2"], [], "A2", [{}]]
    assert wire.each("t/x", *({"active": active} for active in lists)) == [
        *("!unchanged", "!other_message", "!unchanged", "alarm A1"),
        *("!unchanged", "alarm A2", "!not_scalar"),
    ]


def test_debounce():
    wire = one_input('debounce = "2s"')
    outcomes = [wire("t/door", "open", arrival=time)[0] for time in (10.0, 10.5, 11.9, 12.0, None)]
    assert outcomes == ["open", "!bounce", "!bounce", "open", "open"]


def test_debounce_never_hides_a_different_symbol():
    wire = one_input('debounce = "5s"')
    assert wire("t/press", "A17", arrival=10.0) == ["A17"]
    assert wire("t/press", "ESTOP", arrival=11.0) == ["ESTOP"]
    wire = wire.restarted()
    assert wire("t/press", ["A17", "ESTOP", "B2"], arrival=12.0) == ["B2", "!bounce", "!bounce"]
    assert wire("t/press", ["A17", "ESTOP"], arrival=15.0) == ["A17", "!bounce"]


@pytest.mark.parametrize(("only", "taken"), [("", ["open", "closed"]), ('only = "open"', ["open"])])
def test_a_chattering_contact_gives_each_symbol_once(only, taken):
    wire = one_input(f'debounce = "1s"\nchanges_only = true\n{only}')
    chatter = enumerate(["open", "closed"] * 5 + ["open"])
    outcomes = [wire("t/door", state, arrival=10 + n / 100)[0] for n, state in chatter]
    assert [outcome for outcome in outcomes if outcome[0] != "!"] == taken


def test_what_the_first_release_remembered_of_a_debounced_input_still_holds():
    config = '[[inputs]]\ntopic = "t/#"\ndebounce = "5s"\nchanges_only = true'
    # After A17 at 10.0.
    stored = {
        "102004babb1f3392936aa957": b'"62fa553f27fda65339e861dd"',
        "6bee4f638c625708c9a66d9e": b"10.0",
    }
    wire = Wire(config, stored)
    assert wire("t/press", "A17", arrival=20.0) == ["!unchanged"]
    assert Wire(config, stored)("t/press", "ESTOP", arrival=11.0) == ["ESTOP"]


def test_side_values_from_fields():
    wire = one_input(
        'field = "s"\nside = { shift = "shift", room = "{topic[1]}", '
        "heat = { field = 'temp', bins = { edges = [20] } } }"
    )
    sides = {"shift": "night", "room": "den", "heat": ">=20"}
    assert wire.event("t/den", {"s": 1, "shift": "night", "temp": "21.5"}).side == sides
    assert wire.event("t/den", {"s": 1, "shift": None, "temp": "n/a"}).side == {"room": "den"}


def test_side_values_from_another_topics_latest():
    wire = one_input(
        'side.sky = { topic = "weather/+", field = "sky" }\n'
        'side.recipe = { topic = "recipes/{topic[1]}" }'
    )
    assert sorted(wire.decoder.subscriptions) == ["recipes/+", "t/#", "weather/+"]
    assert wire.event("t/a", "x").side is None
    assert wire("weather/now", {"sky": "rain"}, retained=True) == []
    assert wire("weather/now", {"sky": None}) == ["!null"]
    assert wire("recipes/a", "jam") == []
    wire = wire.restarted()
    assert wire.event("t/a", "x").side == {"sky": "rain", "recipe": "jam"}
    assert wire.event("t/b", "x").side == {"sky": "rain"}
    wire("recipes/a", "unavailable")
    assert wire.event("t/a", "x").side == {"sky": "rain"}


def test_event_time():
    zoned = '[model]\ntime = "event"\ntimezone = "Asia/Tokyo"'
    message = {"Time": "2026-02-03T08:15:00", "P": 1}
    assert one_input('field = "P"', before=zoned).event("t/x", message).time is None
    wire = one_input('field = "P"\ntime = "Time"', before=zoned)
    assert wire.event("t/x", message).time == datetime(2026, 2, 2, 23, 15, tzinfo=UTC).timestamp()
    assert wire.event("t/x", message | {"Time": 1770000000250}).time == 1770000000.25
    assert wire.event("t/x", message | {"Time": "1970-01-01T00:00:09"}, arrival=5e8).time == 5e8
    assert wire("t/x", message | {"Time": "later"}) == ["!bad_time"]


def test_control_from_fields():
    wire = one_input(
        'field = "seen"\naction = "did"\nreward = "value"',
        before='[model]\nmode = "control"\nactions = ["1"]',
    )
    event = wire.event("t/x", {"seen": "wall", "did": 1, "value": 2})
    assert event == Event("wall", action="1", reward=2.0)


def test_overlapping_inputs_do_not_double_an_event():
    inputs = [("t/#", "s"), ("t/+", "s"), ("+/x", "copy")]
    wire = Wire("".join(f'[[inputs]]\ntopic = "{t}"\nstream = "{s}"\n' for t, s in inputs))
    assert wire.decoder.subscriptions == ["+/#"]
    twice = [Event("a"), Event("a")]
    assert wire.decode("t/x", ["a", "a"]).batches == [("s", twice), ("copy", twice)]
    assert wire("t/x", b"\xff") == ["!undecodable"]


def test_a_message_for_one_input_is_no_skip_for_the_others():
    wire = Wire("".join(f'[[inputs]]\ntopic = "t"\nfield = "{name}"\n' for name in "ab"))
    messages = [{"a": 6}, {"a": 6, "b": 6}, {"a": 6, "b": []}, {"c": 1}]
    assert [wire("t", m) for m in messages] == [
        *(["6"], ["6", "6"], ["6", "!not_scalar"], ["!missing_field"])
    ]


def test_own_output_is_never_learnt():
    wire = one_input("", topic="#")
    kinds = ["predictions", "maps", "alerts", "status", "claims", "response", "homeassistant"]
    echoes = ["homeassistant/device/streamphi_house/config", "ha/sensor/streamphi_house_next/state"]
    for topic in [*(f"streamphi/{kind}/a" for kind in kinds), *echoes]:
        assert wire(topic, "x") == ["!own_output"]
    assert wire("ha/sensor/hall/state", "x") == ["x"]


def test_may_feed():
    wire = Wire("".join(f'[[inputs]]\ntopic = "t"\nstream = "{s}"\n' for s in ("a", "b/{topic}")))
    assert [wire.decoder.may_feed(name) for name in ("a", "ab", "b/c")] == [True, False, True]
