"""The steps that compare a message with earlier ones: counters, order, sources and numbers."""

import time
from datetime import UTC, datetime

import pytest

from streamphi.wire.numbers import reading
from streamphi.wire.skips import Skip
from tests.wire.decoding import one_input
from tests.wire.test_readings import said

T = 1_773_216_000


def test_a_counter_gives_its_rises_and_a_fall_is_a_restart():
    wire = one_input("counter = true\nchanges_only = true")
    assert wire.each("t/1", "40", "41", "42", "42.0", "unavailable", "0", "2") == [
        *("!unchanged", "1", "1", "!unchanged", "!ignored", "!restart", "2")
    ]
    assert wire.restarted().each("t/1", "2.3", "1e308", "-1e308", "1e308")[0] == "0.3"


def test_a_large_total_that_comes_straight_back_had_not_restarted():
    wire = one_input("counter = true")
    assert wire.each("t/1", "5000", "0", "0", "5001")[-1] == "1"
    assert wire.each("t/2", "3", "0", "4")[-1] == "4"


def test_a_retained_total_is_a_starting_point():
    wire = one_input('field = "n"\ncounter = true\nsymbol = "{event}"')
    wire("t/1", {"n": 1, "event": "S"})
    assert wire("t/1", {"n": 7, "event": "S"}, retained=True) == ["!retained"]
    assert wire.each("t/1", {"n": 7, "event": "S"}, {"n": 8, "event": "L"}) == ["!unchanged", "L"]


def test_readings_that_are_totals_become_their_rises():
    wire = one_input('readings = ["gas", "water"]\ncounter = true')
    assert said(wire, "t/1", {"gas": 10, "water": 5}) == ["!unchanged"]
    assert said(wire, "t/1", {"gas": 12.5, "water": 0}) == [(None, {"gas": 2.5})]
    both = one_input('field = "n"\nsymbol = "part"\ncounter = true\nreadings = ["n", "temp"]')
    assert said(both, "t/1", {"n": 10, "temp": 60}) == [(None, {"temp": 60})]
    assert said(both, "t/1", {"n": 13, "temp": 60}) == [("part", {"n": 3, "temp": 60})]


@pytest.mark.parametrize(
    ("steps", "values", "expected"),
    [
        ("changes_only = true", ["a", "b", "a", "b"], ["a", "b", "!outdated", "!unchanged"]),
        ("newly_raised = true", [[], [1], [], [1]], ["!unchanged", "1", "!outdated", "!unchanged"]),
        ("counter = true", [1, 5, 3, 6], ["!unchanged", "4", "!outdated", "1"]),
        ("bins = { edges = [5], hysteresis = 2 }", [0, 9, 0, 4], ["<5", ">=5", "<5", ">=5"]),
        ("", ["a", "b", "a", "b"], ["a", "b", "a", "b"]),
    ],
)
def test_an_older_message_changes_no_present_state(steps, values, expected):
    wire, outcomes = one_input(f'field = "v"\ntime = "t"\n{steps}'), []
    for n, (value, sent) in enumerate(zip(values, (0, 20, 10, 30), strict=True)):
        wire = wire.restarted()
        outcomes += wire("t/1", {"v": value, "t": T + sent}, arrival=T + 30 + n)
    assert outcomes == expected


def test_a_clock_that_is_set_back_is_followed_but_a_burst_of_old_messages_is_not():
    wire = one_input('field = "v"\ntime = "t"\nchanges_only = true')
    wire("t/1", {"v": "a", "t": T}, arrival=T)
    burst = [wire("t/1", {"v": n, "t": T - 60_000 + 60 * n}, arrival=T + n) for n in range(900)]
    assert burst == [["!outdated"]] * 900
    live = [wire("t/1", {"v": n, "t": T - 9000 + n}, arrival=T + n) for n in range(1000, 1500, 100)]
    assert live == [["!outdated"]] * 3 + [["1300"], ["1400"]]


def test_only_a_time_that_is_used_and_set_orders_messages():
    unused = one_input("changes_only = true")
    assert unused.each("t/1", {"symbol": "a", "time": T}, {"symbol": "b", "time": 5}) == ["a", "b"]
    wire = one_input('field = "v"\ntime = "t"\nchanges_only = true')
    assert wire("t/1", {"v": "a", "t": 12}, arrival=T) == ["a"]
    assert wire("t/1", {"v": "b", "t": T - 60}, arrival=T + 1) == ["b"]


def test_things_on_one_topic_are_remembered_apart():
    by_symbol = one_input('field = "v"\nsymbol = "{id} {value}"\nchanges_only = true')
    messages = [{"id": name, "v": v} for name, v in ("a1", "b0", "a1", "b1")]
    assert by_symbol.each("t/1", *messages) == ["a 1", "b 0", "!unchanged", "b 1"]
    described = one_input('field = "v"\nsymbol = "{value} by {id}"\nchanges_only = true')
    assert described.each("t/1", *messages) == ["1 by a", "0 by b", "1 by a", "!unchanged"]
    tracked = one_input('field = "zones"\nnewly_raised = true\nper = "id"')
    seen = [("a", ["porch"]), ("b", []), ("a", ["porch"]), ("b", ["porch"])]
    outcomes = tracked.each("t/1", *({"id": name, "zones": zones} for name, zones in seen))
    assert outcomes == ["porch", "!unchanged", "!unchanged", "porch"]


@pytest.mark.parametrize(
    ("steps", "payloads", "expected"),
    [
        ("ignore = [85, -127]", ["85.0", "-127.00", "085"], ["!ignored", "!ignored", "085"]),
        ("ignore = [85]\nbins = { edges = [5] }", ["85 °C", "85,0"], ["!ignored"] * 2),
        ('map = { "0.5" = "half" }\nonly = ["half", 2]', ["0.50", "2.0"], ["half", "2.0"]),
        ("changes_only = true", ["21.5", "21.50"], ["21.5", "!unchanged"]),
        ('field = "v"\nwhere = { v = 95 }', [{"v": "95.00"}], ["95.00"]),
        ('field = "v"\nwhere = "v > `9`"', [{"v": "10.0"}, {"v": "8"}], ["10.0", "!filtered"]),
    ],
)
def test_numbers_are_compared_as_numbers(steps, payloads, expected):
    assert one_input(steps).each("t/1", *payloads) == expected


@pytest.mark.parametrize(
    "text",
    [
        "1 234,5",
        "1\u202f234,50 €",
        "1'234.5",
        "$1,234.50",
        "€ 1.234,50",
        "R$ 1.234,5",
        "EUR 1234.5",
    ],
)
def test_a_number_as_people_write_it(text):
    assert (reading(text), reading(f"-{text}")) == (1234.5, -1234.5)


@pytest.mark.parametrize("text", ["12 34", "1 2345", "$", "-$-5", "€1,234", "5 $ 3"])
def test_what_may_be_no_one_number_is_refused(text):
    with pytest.raises(Skip):
        reading(text)


def test_a_coloured_line_is_read_without_its_colours_also_as_bytes():
    line = "\x1b[32minfo\x1b[0m fetched 7 rows"
    wire = one_input("field = 'MESSAGE'\nregex = '^(?P<value>info \\w+)'")
    assert (
        wire.each("t/1", {"MESSAGE": line}, {"MESSAGE": [*line.encode()]}) == ["info fetched"] * 2
    )


def test_times_without_a_year_lie_in_the_past_year_where_there_is_no_arrival():
    wire = one_input(
        'field = "v"\ntime = "t"\ntime_format = "%b %d %H:%M"', "t/1", 'model.timezone = "UTC"'
    )
    first, second = (
        wire.event("t/1", {"v": 1, "t": t}).time for t in ("Dec 31 23:59", "Jan 1 00:01")
    )
    assert datetime.fromtimestamp(first, UTC).day == 31
    assert second - first == 120 and -86_400 <= time.time() - first <= 366 * 86_400


def test_a_message_that_gives_no_event_is_a_sign_of_life():
    wire = one_input('field = "v"\nkey = "{topic[1]}"\nchanges_only = true\nalive = true')
    assert said(wire, "t/a", {"v": 1}) == [("1", None)]
    assert said(wire, "t/a", {"v": 1}) == [(None, None), "!unchanged"]
    assert wire.decode("t/b", {"battery": 9}).batches[0][1][0].key == "b"
    assert said(wire, "t/a", {"v": "unavailable"}) == ["!ignored"]
    assert said(wire, "t/a", {"v": 1}, retained=True) == ["!retained"]
    assert wire.decode("t/a", b"").batches == []


def test_alive_alone_makes_one_sign_of_life_of_any_message():
    wire = one_input('alive = true\nkey = "{topic[1]}"\ndebounce = "1m"')
    assert said(wire, "t/a", b"\xff\xd8", arrival=T) == [(None, None)]
    assert said(wire, "t/a", "ON", arrival=T + 1) == ["!bounce"]
    items = one_input('each = "@"\nfield = "v"\nonly = ["x"]\nalive = true')
    assert said(items, "t/a", [{"v": 1}, {"v": 2}]) == [(None, None), "!filtered", "!filtered"]
    assert said(items, "t/a", [{"v": 1}, {"v": "x"}]) == [("x", None), "!filtered"]


def test_a_number_with_a_point_and_an_exponent_is_compared_by_its_size():
    wire = one_input("ignore = [65535]\nchanges_only = true")
    assert wire.each("t/1", "6.5535E+04", "12", "1.200000e+01", "12e00") == [
        *("!ignored", "12", "!unchanged", "12e00")
    ]


@pytest.mark.parametrize("date", ["260311", "110326", "031126"])
def test_a_date_of_six_digits_takes_the_order_that_fits_its_arrival(date):
    wire = one_input('field = "v"\ntime = "t"', before='[model]\ntimezone = "UTC"')
    assert wire.event("t/1", {"v": "a", "t": f"{date} 080000"}, arrival=T + 5).time == T
