"""Raw logs, XES, numbers and odd times are read properly, or the cause is named."""

import gzip
import json
import math
import random
import tracemalloc
from datetime import UTC, datetime

import pytest

from streamphi.files.source import FileError, opened
from streamphi.files.xes import _events, _Reader
from streamphi.settings import Settings
from streamphi.settings.inputs import Bins
from streamphi.wire.decoder import Decoder
from tests.cli.replaying import invoke, refusal, report, written
from tests.cli.test_replay_files import symbols

LINES = [
    f"2024-03-01 10:00:0{n},5 INFO job j{n % 2} {what}"
    for n, what in enumerate(["read /a/b", "read /c", "took 3 ms", "took 1.5 s"])
]
LOG = "\n".join(LINES)
FIELDS = r"^(?P<time>\S+ \S+) (?P<level>\w+) job (?P<job>\w+) (?P<value>.*)"
TEMPLATES = ["read *", "read *", "took *", "took *"]
EVENT_TIME = '[model]\ntime = "event"\ntimezone = "UTC"'


def at(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


def xes(traces, between="\n"):
    parts = [
        '<?xml version="1.0"?>',
        '<log xes.version="1.0" xmlns="http://www.xes-standard.org/">',
    ]
    parts += ['<global scope="event"><string key="concept:name" value="none"/></global>']
    for case, events in traces.items():
        parts += [
            "<trace>",
            f'<string key="concept:name" value="{case}"/><int key="age" value="7"/>',
        ]
        for activity, hour in events:
            parts += [
                f'<event><string key="concept:name" value="{activity}">',
                '<string key="concept:name" value="nested"/></string>',
                f'<date key="time:timestamp" value="2024-03-01T{hour:02}:00:00+01:00"/></event>',
            ]
        parts += ["</trace>"]
    return between.join([*parts, "</log>"])


TRACES = {"a": [("in", 1), ("R&amp;D", 4)], "b": [("in", 2), ("out", 3)]}


def test_a_regex_makes_columns_and_a_mask_makes_templates(read):
    events = read(LOG + "\n  at Main", "a.log", regex=FIELDS, mask=True, key="job", time="time")
    assert symbols(events) == TEMPLATES
    assert [event.key for event in events] == ["j0", "j1"] * 2
    assert events[1].time == at(2024, 3, 1, 10, 0, 1) + 0.5
    assert read.source.history.account.first_skipped == {"continued": 5}
    assert symbols(read(LOG, "a.log", regex=FIELDS, symbol="{level} {job}"))[0] == "INFO j0"
    assert symbols(read(LOG, "a.log", mask=True))[0] == "* INFO job * read *"
    with pytest.raises(FileError, match=r"no column 'jbo'.*time, level, job, value"):
        read(LOG, "a.log", regex=FIELDS, key="jbo")


@pytest.mark.parametrize("symbol", ["message", "value"])
def test_a_log_inside_a_table_or_json(read, symbol):
    table = "host;message\n" + "".join(f"h;{line}\n" for line in LINES)
    objects = "\n".join(json.dumps({"host": "h", "message": line}) for line in LINES)
    for content, name in ((table, "a.csv"), (objects, "a.jsonl")):
        events = read(content, name, symbol=symbol, regex=FIELDS, mask=True, key="{host}{job}")
        assert symbols(events) == TEMPLATES and events[1].key == "hj1"


def test_a_file_and_messages_give_the_same_symbols(read):
    given = {"topic": "log", "stream": "s", "regex": FIELDS, "mask": True}
    decoder = Decoder(Settings.model_validate({"inputs": [given]}))
    batches = [decoder.decode("log", line.encode(), False, 0.0).batches for line in LINES]
    live = [event for [(_, events)] in batches for event in events]
    assert symbols(live) == symbols(read(LOG, "a.log", regex=FIELDS, mask=True)) == TEMPLATES


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (LOG, "a.log", "--mask"),
        (LOG.replace(",5", ""), "piped", "--mask"),
        ("1709280000 on\n1709280005 off\n1709280009 on", "a.txt", "table without a header"),
        ("<rows>\n<row>a</row>\n</rows>", "a.txt", "is XML"),
        ('<?xml version="1.0"?>\n<a/>', "a.csv", "is XML"),
        (json.dumps({"events": ["a", "b"]}, indent=2), "a.json", "jq -c"),
        (json.dumps({"symbol": "a"}, indent=2), "piped", "jq -c"),
        ("- state: on\n  room: den\n" * 3, "a.yaml", "YAML"),
        (xes(TRACES)[:-30], "a.xes", "cut short"),
        ('<!DOCTYPE log [<!ENTITY a "aaaa">]>\n<log>&a;</log>', "a.xes", "DOCTYPE"),
        ("<log>" + "<list>" * 200, "a.xes", "100 levels"),
    ],
)
def test_lines_that_are_no_symbols_are_refused(read, content, name, cause):
    with pytest.raises(FileError, match=cause):
        read(content, name)
    assert read(content[:200], name, format="lines")


def test_symbols_may_look_like_tags_or_times(read):
    for lines in (["<start>", "a", "<end>"], ["bus 08:00:00", "bus 09:00:00"] * 5):
        assert symbols(read("\n".join(lines), "a.txt")) == lines


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (xes(TRACES), "a.xes"),
        (xes(TRACES, between=""), "piped"),
        (gzip.compress(xes(TRACES).encode(), mtime=0), "a.xes.gz"),
    ],
)
def test_xes(read, content, name):
    events = read(content, name, side=["case:age"])
    pairs = [("a", "in"), ("b", "in"), ("b", "out"), ("a", "R&D")]
    assert [(event.key, event.symbol) for event in events] == pairs
    assert (events[0].time, events[0].side) == (at(2024, 3, 1), {"case:age": "7"})
    with pytest.raises(FileError, match="no column 'resource'"):
        read(content, name, side=["resource"])


def test_xes_is_streamed(tmp_path):
    def peak(cases):
        path = written(tmp_path, xes(dict.fromkeys(range(cases), TRACES["a"])))
        tracemalloc.start()
        try:
            with opened(path) as source:
                assert sum(1 for _ in _events(source, _Reader())) == 2 * cases
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert 1.5 * peak(400) > peak(2000)


@pytest.mark.parametrize("time_format", [None, "%b %d %H:%M:%S"])
def test_times_without_a_year_cross_new_year(read, time_format):
    rows = ["Dec 31 23:58:00", "Jan  1 00:01:00", "Dec 31 23:59:00", "Feb 29 00:00:00"]
    content = "time,symbol\n" + "".join(f"{time},a\n" for time in rows)
    times = [e.time for e in read(content, time="time", time_format=time_format, year=2023)]
    expected = [(2023, 12, 31, 23, 58), (2024, 1, 1, 0, 1), (2023, 12, 31, 23, 59), (2024, 2, 29)]
    assert times == [at(*fields) for fields in expected]
    first, second, *_ = read(content, time="time", time_format=time_format)
    assert second.time - first.time == 180 and "--year" in read.source.notes[0]


@pytest.mark.parametrize(
    ("times", "time_format", "cause"),
    [
        (["795344400000"], None, "epoch"),
        (["3856496400"], None, "epoch"),
        (["202603160900"], None, "epoch"),
        (["24-03-11 08:00"], None, "ymd"),
        (["24/03/11 08:00", "24/03/12 08:00"], None, "ymd"),
        (["08:00"], "%H:%M", "needs its date"),
    ],
)
def test_a_time_is_not_guessed(read, times, time_format, cause):
    content = "symbol,t\n" + "".join(f"a,{time}\n" for time in times)
    with pytest.raises(FileError, match=cause):
        read(content, time="t", time_format=time_format)


def test_other_epochs(read):
    [event] = read("symbol,t\na,639092484000000000", time="t")
    assert event.time == at(2026, 3, 16, 9)
    read("symbol,t\na,795344400", time="t")
    assert "1995" in read.source.warnings[0]


def test_json_lines_read_dates_and_keys_as_csv_does(read):
    rows = [("a", " k ", "01/02/2024 10:00"), ("b", "k\0", "13/02/2024 10:00")]
    lines = [json.dumps(dict(zip(("symbol", "key", "time"), row, strict=True))) for row in rows]
    for named in ({}, {"key": "key", "time": "time"}):
        events = read("\n".join(lines), "a.jsonl", EVENT_TIME, **named)
        assert [(e.key, e.time) for e in events] == [("k", at(2024, 2, d, 10)) for d in (1, 13)]
    assert read("\n".join(lines), "a.jsonl") == read("\n".join(lines), "a.jsonl", EVENT_TIME)
    with pytest.raises(FileError, match="--time-format dmy"):
        read(lines[0], "a.jsonl", EVENT_TIME)
    assert symbols(read(lines[0], "a.jsonl")) == ["a"]


def test_edges(read):
    content = "t;symbol\n1;35 F\n2;61,5\n3;unknown\n4;88\n5;high"
    assert symbols(read(content, bins=Bins(edges=[40, 80]))) == ["<40", "40..80", ">=80"]
    assert read.source.skipped == {"ignored": 1, "not_a_number": 1}


def test_automatic_bins_are_those_of_an_input(read):
    rows = [(key, base + n % 20) for n in range(100) for key, base in (("a", 0), ("b", 500))]
    given = {"topic": "t", "stream": "s", "field": "v", "key": "k", "bins": "auto"}
    decoder = Decoder(Settings.model_validate({"inputs": [given]}))
    payloads = [json.dumps({"k": key, "v": value}) for key, value in rows]
    batches = [
        b for text in payloads for b in decoder.decode("t", text.encode(), False, 0.0).batches
    ]
    live = [event for _, events in batches for event in events]
    lines = "\n".join([*payloads, '{"k": "rare", "v": 1}'])
    events = read(lines, "a.jsonl", symbol="v", key="k", bins="auto")
    assert [event.key for event in events] == ["a", "b"] * 100 + ["rare"]
    for key in "ab":
        assert symbols(e for e in events if e.key == key) == symbols(
            e for e in live if e.key == key
        )


def test_numbers_ask_for_bins_and_gain_from_them(tmp_path):
    noise = random.Random(1)
    wave = [f"{20 + 5 * math.sin(n / 8) + noise.gauss(0, 0.4):.3f}" for n in range(1500)]
    path = written(tmp_path, "\n".join(["temperature", *wave]))
    raw, binned = report(path), report(path, "--bins", "auto")
    assert raw["skill"] is None and "--bins auto" in raw["unscored"]
    assert binned["events"] == 1500 and binned["skill"] > 0.3
    assert "rising edges" in refusal("replay", path, "--bins", "3,2")
    assert "regular expression" in refusal("replay", path, "--regex", "(")


def test_log_lines_without_times_get_no_score(tmp_path):
    path = written(tmp_path, "".join(f"worker {n % 100} has stopped\n" for n in range(300)), "a")
    text = invoke("replay", path).stdout
    assert "--mask" in text and "Skill" not in text and "Log loss" not in text
