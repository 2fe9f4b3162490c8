"""A file's row becomes the event that a message with its fields would."""

import csv
import io
import json
import random

import pytest

from tests.cli.replaying import refusal, report, written
from tests.cli.test_replay_files import symbols
from tests.wire.decoding import Wire

INPUT = '[model]\ntime = "event"\ntimezone = "UTC"\n[[inputs]]\ntopic = "t"\nstream = "s"\n'


def simulated():
    chance = random.Random(1)
    return [
        {
            "state": chance.choice(["1", "2", "3", "unknown"]),
            "machine": chance.choice("ab"),
            "heat": chance.randrange(100),
            "text": f"{chance.choice(['WARN', 'INFO'])} job {n} took {n % 7} ms",
            "n": f"n{n}",
            "at": f"2026-02-03T08:{n // 60:02}:{n % 60:02}Z",
        }
        for n in range(300)
    ]


def as_csv(rows):
    writer = csv.DictWriter(text := io.StringIO(), rows[0])
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def gist(events):
    return [(e.symbol, e.key, e.id, e.side, e.time) for e in events]


@pytest.mark.parametrize(
    "settings",
    [
        'field = "state"\nkey = "machine"\nid = "n"\nside.m = "{machine}{state}"',
        'field = "state"\nside.heat = { field = "heat", bins = { edges = [50] } }',
        'field = "state"\nmap = { 1 = "run", 2 = "stop" }\nonly = ["run", "3"]',
        'field = "state"\nkey = "machine"\nchanges_only = true\nsymbol = "{machine} {value}"',
        'field = "state"\ndebounce = "5s"\nwhere = { machine = "a" }',
        'field = "state"\nwhere = "heat > `40`"',
        'field = "heat"\nbins = { edges = [30, 60], hysteresis = 5 }',
        'field = "heat"\nbins = "auto"',
        'field = "heat"\nbits = { 0 = "estop" }\nnewly_raised = true',
        'field = "text"\nregex = "^WARN job (?P<job>.)(?P<value>.*)"\nmask = true\nkey = "job"',
        'symbol = "{machine}:{state}"',
        'field = "state"\nignore = []\nkey = "{value}!"',
        'symbol = "<{machine}:{state}>"\nignore = []\nwhere = { state = ["1", "3"] }',
        'field = "state"\nsymbol = "is {value}"\nignore = []\nkey = "{machine}{{{heat}}}"',
        'field = "state"\nignore = []\nkey = "machine"\nid = "n"\nside.h = "{heat}"',
    ],
)
def test_rows_give_the_events_of_messages(read, settings):
    config, rows = f'{INPUT}time = "at"\n{settings}', simulated()
    decoder = Wire(config).decoder
    decoded = [decoder.decode("t", json.dumps(row).encode(), False, None) for row in rows]
    live = gist(event for each in decoded for _, events in each.batches for event in events)
    assert len(live) > 20
    lines = "\n".join(map(json.dumps, rows))
    for content, name in ((as_csv(rows), "a.csv"), (lines, "a.jsonl")):
        assert gist(read(content, name, config, stream="s")) == live


@pytest.mark.parametrize("options", [[], ["--symbol", "activity", "--key", "case"]])
def test_replay_learns_from_the_configs_side_values(tmp_path, options):
    hints = random.Random(1).choices("xy", k=2001)
    rows = [f"{hints[n]},{hints[n + 1]},k\n" for n in range(2000)]
    events = written(tmp_path, "Activity,hint,case\n" + "".join(rows))
    config = '[[inputs]]\ntopic = "p/+"\nstream = "{topic[1]}"\nfield = "activity"\nside.h = "hint"'
    found = report(events, "-c", written(tmp_path, config, "c.toml"), *options)
    assert found["log_loss_bits"] < 0.15
    assert found["notes"] == ["read by the input on p/+"]


def test_columns_and_options_stand_in_for_topics(read):
    config = INPUT + (
        'map = { 6 = "run" }\nkey = "{topic[0]}"\nside.recipe = { topic = "r" }\nside.sky = "sky"'
    )
    content = "state,machine,recipe\n6,m1,cola\n"
    [event] = read(content, config=config, symbol="state")
    assert (event.symbol, event.key, event.side) == ("run", None, {"recipe": "cola"})
    assert read.source.notes[0].endswith("no column for its key, side.sky")
    [event] = read(content, config=config, symbol="{state}", key="machine")
    assert (event.symbol, event.key, event.side) == ("6", "m1", {"recipe": "cola"})


def test_a_log_is_read_as_its_lines_would_be_live(read):
    config = (
        INPUT + "regex = '^(?P<at>\\S+) (?P<text>.*)'\nfield = 'text'\nmask = true\ntime = 'at'"
    )
    lines = [f"2026-02-03T08:00:0{n}Z took {n} ms" for n in (2, 1, 3)]
    events = read("\n".join(lines), "a.log", config, sort=True)
    assert [(event.symbol, event.time % 60) for event in events] == [
        ("took *", n) for n in (1, 2, 3)
    ]


def test_a_column_names_the_stream(read):
    config = '[[inputs]]\ntopic = "t"\nstream = "{line}"\nfield = "v"'
    assert symbols(read("line,v\ns,a\nother,b\n", config=config, stream="s")) == ["a"]


def test_no_input_is_guessed_where_several_differ(read):
    config = INPUT + 'map = { 1 = "a" }\n[[inputs]]\ntopic = "u"\nstream = "s"\nmap = { 1 = "b" }'
    assert symbols(read("symbol\n1\n", config=config)) == ["1"]
    assert "t, u differ" in read.source.warnings[0]


def test_a_bad_time_costs_its_event_only_where_time_counts(read):
    content = "symbol,t\na,2026-02-03\nb,soon\n"
    assert symbols(read(content, time="t")) == ["a"]
    assert symbols(read(content, time="t", config='[model]\ntime = "none"')) == ["a", "b"]


def test_masked_event_objects_keep_their_fields(read):
    content = '{"symbol": "took 5 ms", "key": "k", "id": 1, "side": {"a": "b"}, "time": 1770000000}'
    assert gist(read(content, "a.jsonl", mask=True)) == [("took *", "k", 1, {"a": "b"}, 1.77e9)]


def test_a_regex_that_takes_too_long_ends_the_replay(tmp_path):
    log = written(tmp_path, ("a" * 60 + "!\n") * 1000, "a.log")
    assert "too long on one line" in refusal("replay", log, "--regex", "^(a|aa)+$")
