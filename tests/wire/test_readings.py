"""Readings, due times and ends, in streamphi's own format and through inputs."""

import pytest

from streamphi.core.values import Event
from streamphi.stream.ids import RecentIds
from streamphi.stream.records import Heard
from tests.wire.decoding import Wire, one_input

OWN = "streamphi/events/s"
PUMP = (
    'stream = "s"\nkey = "{topic[1]}"\nreadings = { temp = "temperature", flow = "meter.flow" }\n'
)


def said(wire, topic, payload, **flags):
    decoded = wire.decode(topic, payload, **flags)
    events = [(e.symbol, e.readings) for _, batch in decoded.batches for e in batch]
    return events + [f"!{reason}" for reason in decoded.skips]


@pytest.mark.parametrize(
    ("payload", "expected"),
    [
        ({"readings": {"a": 1, "b": "2,5 kW"}}, [(None, {"a": 1.0, "b": 2.5})]),
        ({"symbol": "on", "readings": {"a": 1e308, "b": None}}, [("on", {"a": 1e308})]),
        ({"readings": {"a": 1, "b": "hot"}}, [(None, {"a": 1.0}), "!not_a_number"]),
        ('{"readings": {"a": Infinity}}', ["!not_a_number"]),
        ('{"readings": {"a": NaN}}', ["!ignored"]),
        ({"readings": {"a": 10**400}}, ["!not_a_number"]),
        ({"symbol": "on", "readings": [1]}, [("on", None), "!not_a_number"]),
        ({"readings": {str(n): n for n in range(1025)}}, ["!too_large"]),
        ({"key": "k", "readings": {}}, [(None, None)]),
        ({"key": "k", "symbl": "on"}, ["!missing_field"]),
        ({"symbol": "on", "due": "soon"}, [("on", None), "!bad_due"]),
    ],
)
def test_an_event_object(payload, expected):
    assert said(Wire(), OWN, payload) == expected
    assert said(one_input('stream = "s"', "t/1"), "t/1", payload) == expected


def test_a_due_time_and_an_end_need_no_symbol():
    wire = Wire()
    assert wire.event(OWN, {"key": "k", "due": "2026-01-01T00:00Z"}) == Event(
        key="k", due=1767225600
    )
    assert wire.event(OWN, {"key": "k", "end": True}) == Event(key="k", end=True)
    assert not wire.event(OWN, {"symbol": "a", "end": 1767225600}).end


def test_an_input_reads_a_due_time_as_its_time_format_says():
    wire = one_input(
        'field = "s"\ndue = "by"\ntime_format = "mdy"', before='model.timezone = "UTC"'
    )
    assert wire.event("t/1", {"s": "a", "by": "01/02/2026"}).due == 1767225600 + 86_400
    assert wire.event("t/1", {"s": "a"}).due is None


def test_an_input_of_readings_gives_those_that_are_there():
    wire = one_input(PUMP + "ignore = [85]")
    event = wire.event("t/p7", {"temperature": 71, "meter": {"flow": "31.2"}})
    assert event == Event(key="p7", readings={"temp": 71, "flow": 31.2})
    assert said(wire, "t/p7", {"temperature": 70}) == [(None, {"temp": 70})]
    assert said(wire, "t/p7", {"temperature": "85.00 °C"}) == ["!ignored"]
    assert said(wire, "t/p7", {"temperature": "hot"}) == ["!not_a_number"]
    assert said(wire, "t/lamp", {"state": "ON"}) == ["!other_message"]
    assert said(wire, "t/p7", {"temperature": 70}, retained=True) == ["!retained"]


def test_a_bare_number_is_named_by_its_topic():
    wire = one_input('readings = { "{topic[1]}" = "@" }')
    assert said(wire, "t/lux", "21.5") == [(None, {"lux": 21.5})]
    assert said(wire, "t/lux", "nan") == ["!ignored"]


def test_readings_come_whether_or_not_the_symbol_does():
    wire = one_input(PUMP + 'field = "state"\nchanges_only = true\nignore = [0]')
    assert said(wire, "t/p", {"state": "run", "temperature": 1}) == [("run", {"temp": 1})]
    assert said(wire, "t/p", {"state": "run", "temperature": 0}) == [(None, {"temp": 0})]
    assert said(wire, "t/p", {"temperature": 3}) == [(None, {"temp": 3})]
    assert said(wire, "t/p", {"state": "idle"}) == [("idle", None)]


def test_the_items_of_one_key_and_moment_make_one_event():
    wire = one_input('each = "@"\nkey = "m"\nreadings = { "{tag}" = "v" }')
    items = [{"m": m, "tag": tag, "v": v} for v, (m, tag) in enumerate(["1a", "2a", "1b", "1a"])]
    assert said(wire, "t/1", items) == [
        (None, {"a": 0, "b": 2}),
        (None, {"a": 1}),
        (None, {"a": 3}),
    ]


def test_one_id_with_other_readings_is_no_duplicate():
    events = [Event(id="x", readings={name: 1.0}) for name in "aba"]
    assert RecentIds().sift(events, Heard(), 60, 100) == (events[:2], 1)


@pytest.mark.parametrize(
    ("value", "number"),
    [(1e300, 1e300), (2.5e-9, 2.5e-9), (500, 500), ("1 200,50 €", 1200.5), ("$1,200", 1200)],
)
def test_a_number_as_a_side_value_keeps_its_size(value, number):
    assert float(Wire().event(OWN, {"symbol": "a", "side": {"x": value}}).side["x"]) == number
