"""What inputs keep across a backlog, a restart and an edited config."""

import random
from time import gmtime, strftime

import pytest
from msgspec.structs import replace

from tests.wire.decoding import Wire, one_input

START = 1_798_750_000.0  # Three hours before a new year.
AUTO = 'bins = "auto"\nfield = "v"\nstream = "s"\n'
READINGS = [{"v": n % 3, "w": 1, "kind": "a"} for n in range(30)]
EDITS = pytest.mark.parametrize("edit", [Wire.reload, Wire.restarted])

# Every step that remembers something. `TOPICS` is where the edit adds one.
CONFIG = """
[model]
time = "event"
timezone = "UTC"
[[inputs]]
topic = ["state/+"TOPICS]
field = "v"
changes_only = true
only = [0, 1]
time = "t"
side.mode = { topic = "mode", field = "v" }
[[inputs]]
topic = ["state/+"TOPICS]
field = "v"
changes_only = true
only = [2]
symbol = "high"
[[inputs]]
topic = ["alarms/+"TOPICS]
field = "codes"
newly_raised = true
key = "k"
[[inputs]]
topic = ["word/+"TOPICS]
field = "v"
bits = { 0 = "estop" }
newly_raised = true
[[inputs]]
topic = ["oven/+"TOPICS]
field = "x"
bins = { edges = [3, 6], hysteresis = 1 }
changes_only = true
[[inputs]]
topic = ["meter/+"TOPICS]
field = "x"
bins = "auto"
changes_only = true
stream = "meters"
key = "{topic[1]}"
time = "t"
[[inputs]]
topic = ["log/+"TOPICS]
field = "line"
regex = '^(?P<time>.{15}) (?P<value>.*)'
time = "time"
time_format = "%b %d %H:%M:%S"
debounce = "10m"
[[inputs]]
topic = ["tags/+"TOPICS]
each = "tags"
field = "v"
symbol = "{id} {value}"
changes_only = true
"""


def random_messages(rng):
    kinds = ["state", "alarms", "word", "oven", "meter", "meter", "log", "tags"]
    for n in range(500):
        time = START + 45 * n
        payload = {
            "v": rng.choice([0, 1, 2, 3, None, "unavailable"]),
            "x": round(rng.uniform(0, 9), 1),
            "t": time,
            "k": rng.choice(["a", "b" * 300]),
            "codes": rng.sample("ABC", rng.randrange(3)),
            "line": f"{strftime('%b %d %H:%M:%S', gmtime(time))} {rng.choice(['up', 'down'])}",
            "tags": [{"id": tag, "v": rng.randrange(2)} for tag in rng.choices("pq", k=3)],
        }
        topic = rng.choice([*(f"{kind}/{rng.randrange(2)}" for kind in kinds), "mode"])
        yield topic, rng.choice([payload] * 20 + ["{", ""]), rng.random() < 0.05, time


def events(decoded):
    return [(name, replace(e, arrival=None)) for name, batch in decoded.batches for e in batch]


@pytest.mark.parametrize("seed", range(10))
def test_messages_give_the_same_events_live_from_a_backlog_and_across_a_new_topic(seed):
    rng = random.Random(seed)
    messages = [*random_messages(rng)]
    live, backlog, edited = (Wire(CONFIG.replace("TOPICS", "")) for _ in range(3))
    down, up = sorted(rng.sample(range(len(messages)), 2))
    topics, streams = "", set()
    for n, (*message, time) in enumerate(messages):
        if n == down:
            backlog = backlog.restarted()
        if rng.random() < 0.01:
            topics += f', "new/{n}"'
            edit = rng.choice([Wire.reload, Wire.restarted])
            edited = edit(edited, CONFIG.replace("TOPICS", topics))
        times = {"read_at": messages[up][-1] + 86_400} if down <= n < up else {"arrival": time}
        expected = events(live.decode(*message, arrival=time))
        assert events(backlog.decode(*message, **times)) == expected
        assert events(edited.decode(*message, arrival=time)) == expected
        streams |= {name.split("/")[0] for name, _ in expected}
    assert len(streams) == 7


@EDITS
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"t/#"', '["t/#", "u/#"]'),
        ('"t/#"', '"t/+"'),
        ('"A", "B"', '"A", "B", "C"'),
        ('kind = "a"', 'kind = ["a", "b"]'),
        ("newly", 'map = { Z = "zone" }\ndebounce = "1s"\nsymbol = "alarm {value}"\nnewly'),
    ],
)
def test_a_standing_alarm_is_no_event_after_an_edit(edit, old, new):
    wire = one_input('field = "v"\nonly = ["A", "B"]\nwhere = { kind = "a" }\nnewly_raised = true')
    assert wire("t/x", {"kind": "a", "v": ["A"]}) == ["A"]
    wire = edit(wire, wire.config.replace(old, new))
    assert wire("t/x", {"kind": "a", "v": ["A"]}) == ["!unchanged"]
    assert [s[-1] for s in wire.restarted()("t/x", {"kind": "a", "v": ["A", "B"]})] == ["B"]


@EDITS
def test_an_edited_input_is_told_from_a_like_one_that_is_added(edit):
    wire = one_input("changes_only = true")
    assert wire("t/x", "on") == ["on"]
    added = wire.config.replace("t/#", "u/#")
    assert edit(wire, added + wire.config.replace("t/#", "t/+"))("t/x", "on") == ["!unchanged"]


@EDITS
def test_a_new_input_with_an_edited_ones_old_settings_has_its_own_last_value(edit):
    wire = one_input("changes_only = true")
    first = wire.config
    second = first + '\nsymbol = "is {value}"'
    assert wire("t/x", "on") == ["on"]
    wire = edit(wire, second)
    assert wire("t/x", "on") == ["!unchanged"]
    assert edit(wire, first + second)("t/x", "off") == ["off", "is off"]


@EDITS
@pytest.mark.parametrize("more", ['where = { kind = "a" }', "map = { off = 0 }"])
def test_held_readings_and_chosen_bins_outlast_an_edit(edit, more):
    expected = one_input(AUTO).each("t/x", *READINGS * 3)
    wire = one_input(AUTO)
    outcomes = wire.each("t/x", *READINGS)
    wire = edit(wire, wire.config + more)
    outcomes += wire.each("t/x", *READINGS)
    wire = edit(wire, one_input(AUTO).config + "map = { on = 1 }")
    assert outcomes + wire.each("t/x", *READINGS) == expected


@EDITS
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"auto"', "{ edges = [1] }"),
        ('"v"', '"w"'),
        ('"s"', '"other"'),
        ("bins", 'symbol = "v {value}"\nbins'),
        ("bins", 'key = "kind"\nbins'),
        (f'[[inputs]]\ntopic = "t/#"\n{AUTO}', ""),
    ],
)
def test_held_readings_are_learnt_once_when_their_bins_are_given_up(edit, old, new):
    wire = one_input(AUTO)
    wire.each("t/x", *READINGS)
    wire = edit(wire, wire.config.replace(old, new))
    [(stream, released)] = wire.decode("elsewhere", "").batches
    assert stream == "s" and len(released) == 30 and len({e.symbol for e in released}) == 3
    assert wire.restarted().decode("elsewhere", "").batches == []


def test_many_held_readings_are_released_a_part_at_a_time_across_restarts():
    wire = one_input(AUTO)
    for sensor in range(100):
        wire.each(f"t/{sensor}", *READINGS)
    counts = []
    for _ in range(3):
        wire = wire.restarted("# No inputs.")
        counts.append(len(events(wire.decode("elsewhere", ""))))
    assert counts == [2010, 990, 0]
