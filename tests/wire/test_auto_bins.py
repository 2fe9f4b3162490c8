"""`bins = "auto"`, on simulated readings."""

import math
import random
from bisect import bisect_right
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamphi.wire import remembered
from streamphi.wire.auto_bins import FEWEST, MOST, choose_bins
from streamphi.wire.numbers import reading
from streamphi.wire.skips import Skip
from tests.wire.decoding import Wire, one_input

AUTO = 'bins = "auto"\n'
START = 1_773_651_600.0


def sine(count, period, noise=0.5):
    rng = random.Random(1)
    return [
        round(20 + 5 * math.sin(2 * math.pi * n / period) + rng.gauss(0, noise), 2)
        for n in range(count)
    ]


def events_of(wire, readings, topic="t/x", first=0, step=60):
    return [
        event
        for n, value in enumerate(readings, first)
        for _, batch in wire.decode(topic, value, arrival=START + step * n).batches
        for event in batch
    ]


def names_of(first, later):
    bins = choose_bins(first)
    return [bins.names[bisect_right(bins.edges, value)] for value in later]


@pytest.mark.parametrize(
    ("typed", "number"),
    [
        *(("35 F", 35), ("21,5°C", 21.5), ("-0,125", -0.125), ("\u22124 °C", -4), ("80%", 80)),
        *(("1,234.5 W", 1234.5), ("1.234,5", 1234.5), ("1.234", 1.234), ("3 m3/h", 3), (7, 7)),
        *(("1234,567", 1234.567), ("₹1,23,456.50", 123456.5), ("12,34,56,789", 123456789)),
        ("1,234 W", "unclear_number"),
        *((text, "not_a_number") for text in ("on", "1h30", "12:30", "1.2.3", "0x1F", "3-4", True)),
    ],
)
def test_readings_as_typed(typed, number):
    try:
        assert reading(typed) == number
    except Skip as skip:
        assert skip.reason == number


def test_a_constant_has_one_bin_and_later_values_have_others():
    assert len({*names_of([0] * 60, [0, 40, 2000, -5])}) == 4
    assert len({*names_of([21.5] * 60, [21.5, 23, 19])}) == 3


def test_each_of_a_few_levels_has_a_bin():
    assert len({*names_of([0] * 59 + [1], [0, 1])}) == 2
    assert len({*names_of([1, 2, 3, 50, 900] * 12, [1, 2, 3, 50, 900])}) == 5


def test_standby_is_one_bin_and_each_burst_another():
    rng = random.Random(1)
    levels = rng.choices([2, 60, 2000], [80, 12, 8], k=100)
    watts = [level * rng.uniform(0.9, 1.1) for level in levels]
    names = names_of(watts, watts)
    assert len({*zip(levels, names, strict=True)}) == len({*names}) == 3


def test_skewed_readings_and_a_glitch_fill_several_bins():
    rng = random.Random(1)
    values = [rng.lognormvariate(3, 1.2) for _ in range(1000)]
    counts = Counter(names_of([*values[:59], 65535], values))
    assert len(counts) >= 4 and max(counts.values()) < 700


@settings(derandomize=True, database=None, deadline=None, max_examples=150)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=40))
def test_any_readings_give_bins_with_different_names(readings):
    for bins in (choose_bins(readings), choose_bins(readings * 3, outer=False)):
        assert len({*bins.names}) == len(bins.edges) + 1


def test_no_reading_is_lost_across_restarts_and_each_keeps_its_time():
    config = AUTO + 'field = "v"\ntime = "t"\nkey = "k"\nsymbol = "{value} at {topic[1]}"'
    messages = [{"v": v, "t": START + 60 * n - 5, "k": n % 2} for n, v in enumerate(sine(90, 24))]
    wire, events = one_input(config), []
    for first in range(0, 90, 9):
        wire = wire.restarted()
        events += events_of(wire, messages[first : first + 9], first=first)
    assert events == events_of(one_input(config), messages)
    assert [(e.time, e.arrival, e.key) for e in events] == [
        (m["t"], m["t"] + 5, str(m["k"])) for m in messages
    ]
    assert len(wire.stored) == 5  # The inputs, the stream, the edges, and each key's last bin.


def test_sources_have_their_own_bins_which_are_never_evicted():
    wire = one_input(AUTO, before="[limits]\nremembered = 2")
    before = events_of(wire, sine(FEWEST, 20))
    for n in range(5):
        assert len(events_of(wire, [100 * v for v in sine(FEWEST, 20)], f"t/{n}")) == FEWEST
    after = events_of(wire.restarted(), sine(FEWEST, 20))
    assert [e.symbol for e in after] == [e.symbol for e in before]


def test_changes_only_and_a_retained_start_apply_to_held_readings():
    wire = one_input(AUTO + "changes_only = true")
    assert wire("t/x", "0", retained=True) == ["!held"]
    events = events_of(wire, ([0] * 10 + [9] * 10) * 3)
    assert [(e.arrival - START) / 60 for e in events] == [10, 20, 30, 40, 50]


def test_a_slow_sensor_waits_a_day_and_a_ramp_no_more_than_the_most():
    assert len(events_of(one_input(AUTO), sine(25, 24), step=3600)) == 25
    assert events_of(one_input(AUTO), range(MOST - 1)) == []
    assert len(events_of(one_input(AUTO), range(MOST))) == MOST


def test_many_sensors_get_the_bins_of_one_alone_and_only_new_ones_are_refused(monkeypatch):
    monkeypatch.setattr(remembered, "_FEWEST_KEPT", 21)
    wire, readings = one_input(AUTO, before="[limits]\nremembered = 20"), sine(FEWEST, 20)
    for n, value in enumerate(readings[:-1]):
        assert not any(events_of(wire, [value], f"t/{sensor}", n) for sensor in range(20))
    assert sum(map(len, wire.stored.values())) < 40 * 20 * FEWEST
    assert wire("t/new", 1) == ["!too_many_sources"]
    alone = events_of(one_input(AUTO), readings)
    assert events_of(wire, readings[-1:], "t/7", FEWEST - 1) == alone


@pytest.mark.parametrize("side", ['field = "v"', 'field = "v", topic = "t/{topic[1]}"'])
def test_keys_share_their_bins_whatever_their_topics(side):
    wire = one_input(
        f'{AUTO}field = "v"\nstream = "s"\nkey = "{{topic[1]}}"\n'
        f'side.heat = {{ {side}, bins = "auto" }}'
    )
    events = [
        event
        for n, value in enumerate(sine(100, 20))
        for machine in range(20)
        for event in events_of(wire, [{"v": value + machine / 7}], f"t/{machine}", n)
    ]
    assert len(events) == 2000 and len({event.symbol for event in events}) <= 12
    assert len({event.side["heat"] for event in events if event.side}) <= 12
    assert [event.arrival for event in events] == sorted(event.arrival for event in events)


@pytest.mark.parametrize("time", ["arrival", "event"])
def test_held_readings_do_not_disturb_a_shared_streams_clock(time):
    from streamphi import Learner

    common = 'stream = "s"\nfield = "v"\ntime = "t"\n'
    wire = one_input(
        f'{common}{AUTO}key = "{{topic}}"\n[[inputs]]\ntopic = "busy"\n{common}key = "k"',
        before=f'[model]\ntime = "{time}"\nkey_timeout = "5m"\nend_symbols = ["end"]',
    )
    learner = Learner(wire.settings.for_stream("s"))
    readings, kinds = iter(sine(100, 20)), []
    for n in range(2400):
        now = START + 10 * n
        messages = [("busy", {"v": "ab"[n % 2], "k": "press", "t": now - 1})]
        if n >= 300 and n % 30 == 0:
            messages.append(("t/x", {"v": next(readings), "t": now - 1}))
        for topic, payload in messages:
            for _, events in wire.decode(topic, payload, arrival=now).batches:
                kinds += [alert.kind for alert in learner.learn(events).alerts]
            assert learner.predict("press").key_known
    assert learner.seq == 2470 and "silence" not in kinds


def test_a_topic_keeps_the_bins_that_format_2_stored_for_it():
    wire = one_input(AUTO + 'key = "{topic[1]}"\nstream = "s"')
    wire = Wire(wire.config, {"kept:ec1c1dcca1c9561f6b50cb23": b'{"edges":[7],"hysteresis":0}'})
    assert wire.each("t/old", 1, 9) + wire("t/new", 1) == ["<7", ">=7", "!held"]


def test_a_side_value_is_absent_until_it_has_bins():
    wire = one_input('field = "s"\nside.heat = { field = "t", bins = "auto" }')
    events = events_of(wire, [{"s": "a", "t": t} for t in sine(100, 20)])
    assert [event.side is None for event in events] == [n < FEWEST - 1 for n in range(100)]


@pytest.mark.slow
@pytest.mark.parametrize("period", [24, 100, 3000])
def test_a_noisy_sine_is_predicted(period):
    from streamphi import Learner

    wire = one_input(AUTO)
    events = events_of(wire, sine(3000, period))
    learner, seen, bits, baseline = Learner(wire.settings.for_stream("t/x")), Counter(), 0.0, 0.0
    for event in events:
        prediction = learner.predict()
        if seen[event.symbol]:
            bits -= math.log2(prediction.probabilities.get(event.symbol) or 1e-3)
            baseline -= math.log2(seen[event.symbol] / seen.total())
        learner.learn([event])
        seen[event.symbol] += 1
    print(period, 1 - bits / baseline, seen)
    assert len(events) == 3000 and 1 - bits / baseline > 0.3
    assert max(seen.values()) < 1500  # No skill is owed to one bin that takes nearly all.
