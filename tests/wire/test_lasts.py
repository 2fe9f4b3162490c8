"""`lasts`: a new value is an event only once it has stayed."""

import math

import pytest

from streamphi.wire.held import held_for
from tests.wire.decoding import one_input

T = 1_773_216_000
WASHER = """stream = "washer"
bins = { edges = [5, 1000], labels = ["off", "washing", "heating"] }
changes_only = true
"""
WATTS = [1, 1, 1900, 1900, 150, 160, 2, 2, 140, 150, 2, 170, 400, *[1] * 9]


def timed(*decoded):
    events = [event for each in decoded for _, batch in each.batches for event in batch]
    return [(e.symbol, None if e.arrival is None else e.arrival - T) for e in events]


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    ("lasts", "expected"),
    [
        ('"5m"', [("off", 1080)]),
        ('{ off = "5m" }', [("heating", 120), ("washing", 240), ("off", 1080)]),
    ],
)
def test_a_dip_is_not_the_end_of_a_wash(lasts, expected, restarts):
    wire, events = one_input(f"{WASHER}lasts = {lasts}"), []
    for minute, watts in enumerate(WATTS):
        wire = wire.restarted() if restarts else wire
        events += timed(wire.decode("t/1", str(watts), arrival=T + 60 * minute))
    assert events == expected


def test_a_value_lasts_without_another_message_of_its_own():
    wire = one_input('lasts = "10s"')
    assert wire("t/1", "a", arrival=T) == wire("t/2", "b", arrival=T + 5) == ["!waiting"]
    assert timed(wire.decode("elsewhere", "x", arrival=T + 12)) == [("a", 10)]
    decoder = wire.restarted().decoder
    assert decoder.memory.next_due == T + 15 and timed(decoder.release(T + 14)) == []
    assert timed(decoder.release(T + 99, since=T + 50)) == [("b", None)]
    assert decoder.memory.next_due == math.inf


def test_a_backlog_can_end_a_wait_that_the_clock_has_passed():
    wire = one_input('lasts = { off = "10s" }\nchanges_only = true')
    wire("t/1", "off", arrival=T)
    assert wire("t/1", "off", retained=True, read_at=T + 99) == ["!retained"]
    assert wire.decoder.memory.next_due == T + 10
    assert wire("t/1", "on", read_at=T + 99) == ["on"]
    assert wire.decoder.memory.next_due == math.inf


@pytest.mark.parametrize("arrival", [None, T + 100])
def test_a_devices_own_times_show_what_lasted(arrival):
    wire = one_input('each = "@"\nfield = "v"\ntime = "t"\nlasts = "10s"')
    items = [{"v": v, "t": T + t} for v, t in (("a", 0), ("b", 3), ("c", 20), ("d", 21))]
    [(_, [event])] = wire.decode("t/1", items, arrival=arrival, read_at=T + 100).batches
    assert (event.symbol, event.time) == ("b", T + 13)


def test_a_value_that_only_leaves_out_must_last_too():
    wire = one_input('lasts = "10s"\nchanges_only = true\nonly = ["open"]')
    story = [(0, "open"), (20, "shut"), (21, "open"), (40, "shut"), (60, "open"), (99, "open")]
    assert timed(*(wire.decode("t/1", v, arrival=T + t) for t, v in story)) == [
        ("open", 10),
        ("open", 70),
    ]


def test_each_alarm_must_stay_in_the_list():
    wire = one_input('field = "on"\nnewly_raised = true\nmap = { 1 = "jam" }\nlasts = "10s"')
    story = [(0, [1, 2]), (5, [2]), (6, [1, 2]), (99, [1, 2])]
    decoded = [wire.decode("t/1", {"on": codes}, arrival=T + t) for t, codes in story]
    assert timed(*decoded) == [("2", 10), ("jam", 16)]


def test_automatic_bins_must_last_too():
    wire = one_input('bins = "auto"\nchanges_only = true\nlasts = "5m"')
    watts = ([0] * 20 + [900] * 10 + [0] + [900] * 9) * 3
    decoded = [wire.decode("t/1", str(w), arrival=T + 60 * n) for n, w in enumerate(watts)]
    assert [at for _, at in timed(*decoded)] == [300 + 1200 * n for n in range(6)]


def test_a_waiting_value_outlives_its_input_but_not_its_stream():
    wire = one_input('stream = "s"\nlasts = "10s"')
    wire("t/1", "a", arrival=T)
    assert len([*held_for({"s"}, wire.stored.items())]) == 1
    assert [*held_for({"other"}, wire.stored.items())] == []
    assert timed(wire.restarted('[[inputs]]\ntopic = "u"').decoder.release(T + 10)) == [("a", 10)]
