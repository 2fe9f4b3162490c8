"""Fleets of machines, and services with sessions."""

import random

import pytest

from tests.suggest.suggesting import events, message, readings, spaced, suggested, symbols, tables


@pytest.mark.parametrize(
    ("prefix", "stream", "key"),
    [
        ("plant/m{}", "plant", "m2"),
        ("plant/line{}/press", "plant", "line2/press"),
        ("plant/hall/m{}", "plant/hall", "m2"),
        ("machine{}", "machines", "machine2"),
    ],
)
def test_like_machines_are_keys_of_one_stream_with_their_numbers(prefix, stream, key):
    heard = spaced(
        (f"{prefix.format(n)}/{rest}", payload)
        for state in ("running", "Motor_Fault")
        for n in range(3)
        for rest, payload in [
            ("state", state),
            ("telemetry", {"temp": 70, "flow": 3}),
            ("spindle/vibration", "0.4"),
        ]
    )
    assert symbols(heard)[-1] == (stream, key, "Motor_Fault")
    assert readings(heard)[-2:] == [
        (stream, key, {"temp": 70, "flow": 3}),
        (stream, key, {"spindle/vibration": 0.4}),
    ]
    config = tables(heard)
    assert [*config["streams"]] == [stream]
    assert config["streams"][stream]["targets"][0]["symbols"] == ["Motor_Fault"]
    assert "homeassistant" not in config


def test_a_fault_is_forecast_further_ahead_than_a_slow_machine_reports():
    states = ["ok"] * 9 + ["FAIL"]
    heard = [message("plant/e1", {"state": s, "temp": n}, 3600 * n) for n, s in enumerate(states)]
    assert tables(heard)["streams"]["plant"]["targets"][0]["within"] == "12h"


def test_a_polled_state_shows_that_its_machine_is_alive():
    heard = [message("plant/m1/state", "running", 10 * n) for n in range(10)]
    assert [e[2] for e in events(suggested(heard), heard)] == ["running"] + [None] * 9


def test_a_count_of_pieces_becomes_its_rise():
    totals = [0, 5, 11, 15]
    heard = spaced(("plant/m1/data", {"good_count": n, "seq": n}) for n in totals)
    assert [reading["good_count"] for *_, reading in readings(heard)] == [5, 6, 4]


def visits(key):
    rng = random.Random(3)
    waiting = [
        [(f"s{n}", step) for step in ("login", *["view"] * rng.randrange(3), *ending)]
        for n, ending in enumerate([("pay", "bye"), ("pay_failed", "bye"), ("logout",)] * 10)
    ]
    while len(waiting) > 2:  # The last two are still open.
        session = waiting[rng.randrange(3)]
        name, step = session.pop(0)
        yield "logs/shop", {key: name, "event": step}
        waiting = [each for each in waiting if each]


def test_sessions_get_their_end_symbols_and_a_target():
    stream = tables(spaced(visits("session"), seconds=5))["streams"]["logs/+"]
    assert (stream["end_symbols"], stream["key_timeout"]) == (["bye", "logout"], "30m")
    [target] = stream["targets"]
    assert (target["symbols"], target["within"]) == (["pay_failed"], "end")


def test_a_slow_session_or_a_case_is_not_timed_out_while_it_waits():
    slow = tables(spaced(visits("session"), seconds=86_400))["streams"]["logs/+"]
    assert int(slow["key_timeout"].removesuffix("d")) > 10
    assert "key_timeout" not in tables(spaced(visits("case")))["streams"]["logs/+"]


def test_a_field_that_comes_only_with_a_failure_is_the_target_of_the_numbers():
    sent = [(f"site/e{n}/data", {"temp": t}) for n in range(3) for t in range(9)]
    heard = spaced([*sent, *((f"site/e{n}/data", {"note": "FAIL"}) for n in range(2))])
    assert symbols(heard) == [("site", "e0", "note FAIL"), ("site", "e1", "note FAIL")]
    assert {stream for stream, *_ in readings(heard)} == {"site"}
    assert tables(heard)["streams"]["site"]["targets"][0]["symbols"] == ["note FAIL"]


def test_steps_with_long_names_are_no_log_lines():
    steps = [f"T{n} Check the receipt again" for n in range(9)]
    heard = spaced(("permits", {"case": f"c{n}", "activity": s}) for n in range(6) for s in steps)
    assert tables(heard)["streams"]["permits"]["end_symbols"] == steps[-1:]
