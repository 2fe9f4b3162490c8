"""A file as people save it gives the events of a clean one, or a message that names the cause."""

import gzip
import json
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest

from streamphi.core.values import Event
from streamphi.files.columns import ReadOptions
from streamphi.files.events import EventReader
from streamphi.files.source import FileError, opened
from streamphi.settings import Settings
from tests.cli.replaying import written

SYMBOLS = ["run", "café, open", "007", "run"]
CLEAN = 'symbol,shift\nrun,day\n"café, open",day\n007,night\nrun,\n'
START = datetime(2024, 3, 11, 8, 30, tzinfo=UTC)
MOMENTS = [START + timedelta(days=n, minutes=n) for n in range(4)]
HISTORY = """entity_id,state,last_changed
binary_sensor.door,off,2024-03-01T00:00:00.000Z
binary_sensor.door,on,2024-03-01T08:00:00.000Z
binary_sensor.door,unavailable,2024-03-01T09:00:00.000Z
binary_sensor.door,on,2024-03-01T09:01:00.000Z
binary_sensor.hall,on,2024-03-01T07:00:00.000Z
binary_sensor.hall,off,2024-03-01T10:00:00.000Z
"""


def symbols(events):
    return [event.symbol for event in events]


def timed(spell, moments=MOMENTS):
    return "symbol;time\n" + "".join(f"{n};{spell(m)}\n" for n, m in enumerate(moments))


@pytest.mark.parametrize("name", ["events.csv", "EVENTS.CSV", "export.txt", "piped"])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        gzip.compress(CLEAN.encode(), mtime=0),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace("é", "e\u0301"),
        "sep=;\nSymbol ; SHIFT\nrun;day\ncafé, open;day\n 007 ;night\nrun\n007;x;y\n;;\n".replace(
            "run\n", "run;\n"
        ),
        "shift\tnote\tsymbol\nday\t\trun\nday\t\tcafé, open\nnight\t\t007\n\t\trun\n",
        "symbol|shift|\nrun|day|\n\ncafé, open|day|\n   \n007|night|\nrun||\n",
        f"Line 1, March\n\nExported: today,by,someone\n{CLEAN}Total,4\nPage 1 of 1\n",
        CLEAN.replace("007", "symbol,shift\n007"),
    ],
)
def test_csv_dialects(read, content, name):
    events = read(content, name, side=["shift"])
    assert symbols(events) == SYMBOLS
    assert [event.side for event in events] == [*[{"shift": "day"}] * 2, {"shift": "night"}, None]


@pytest.mark.parametrize(
    ("name", "above"),
    [
        *(("a.csv", above) for above in ("", "symbol\n", "State\n", "Report\n\nState\n")),
        ("a.csv", "# Exported today\n# By someone\nState\n\n"),
        ("a.txt", ""),
        ("a.txt", "\nsymbol\n"),
    ],
)
def test_a_single_column(read, name, above):
    assert symbols(read(above + "run\ncafé, open\n\n007\nrun\n", name)) == SYMBOLS


def test_plain_lines_are_taken_as_they_are(read):
    lines = ["[INFO] up", '"quoted', "symbol", "6.0", "a,b"]
    assert symbols(read("\n".join(lines), "a.log")) == lines
    assert symbols(read("a,b\nc,d\n", format="lines")) == ["a,b", "c,d"]


def test_other_columns_count_only_when_named(read):
    content = "id,key,time,symbol,room\n1,k,5,on,den\n2,k,6,off,den\n3,j,7,on,hall\n"
    assert read(content)[0] == Event("on")
    events = read(content, symbol="{room} {symbol}", key="key", id="id", where=[("symbol", "on")])
    assert events == [Event("den on", "1", "k"), Event("hall on", "3", "j")]


def test_bad_rows_are_counted_with_their_line(read):
    content = f"symbol,n\na,1\n,2\nb,3,4\n{'x' * 300},5\nc\nd,6\n"
    assert symbols(read(content)) == ["a", "c", "d"]
    assert read.source.history.account.first_skipped == {"empty": 3, "bad_row": 4, "too_long": 5}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "is empty"),
        ("event,time\na,1\n", {}, "no column 'symbol'; it has event, time. Name one with --symbol"),
        ("time\n2024-03-01\n2024-03-02\n", {"time": "time"}, "no column 'symbol'; it has time"),
        (CLEAN, {"side": ["shfit"]}, "no column 'shfit'; it has symbol, shift"),
        (CLEAN, {"symbol": "{shift"}, "unmatched brace"),
        (CLEAN, {"time": "shift"}, "line 2 has 'day'"),
        ("symbol,t\na,\n", {"time": "t"}, "the column is empty"),
        ("symbol,symbol\na,b\n", {}, "2 columns called 'symbol'"),
        ('symbol,n\na,1\n"b,2\nc,3\n', {}, "quote on line 3"),
        ("action,observation,reward\n1,2,3\n", {}, "mode=control"),
        (CLEAN.encode("utf-16"), {}, "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], {}, "cut short"),
        (timed(lambda m: f"{m.month}/{m.day - 10}/2024"), {"time": "time"}, "--time-format dmy"),
        ("symbol,time\na,45362.5\n", {"time": "time"}, "--time-format excel"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(read, content, options, message):
    with pytest.raises(FileError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    ("spell", "time_format"),
    [
        (datetime.isoformat, None),
        (datetime.timestamp, None),
        (lambda m: int(m.timestamp() * 1000), None),
        (lambda m: f"{m:%d/%m/%Y %H:%M}", None),  # Only the third row shows the order.
        (lambda m: f"{m:%m/%d/%y %I:%M %p}", None),
        (lambda m: f"{m:%d.%m.%Y %H:%M:%S}", None),
        (lambda m: f"{m:%y-%m-%d %H:%M}", "ymd"),
        (lambda m: f"{m:%d%m%y-%H%M}", "%d%m%y-%H%M"),
        (lambda m: f"{m.timestamp() / 86400 + 25569:.8f}".replace(".", ","), "excel"),
    ],
)
def test_time_spellings(read, spell, time_format):
    events = read(timed(spell), time="time", time_format=time_format)
    assert [event.time for event in events] == [moment.timestamp() for moment in MOMENTS]


def test_the_date_order_may_show_far_down(read):
    moments = [datetime(2024, 3, 1, tzinfo=UTC) + timedelta(minutes=10 * n) for n in range(2000)]
    events = read(timed(lambda m: f"{m:%m/%d/%Y %H:%M}", moments), time="time")
    assert [event.time for event in events] == [moment.timestamp() for moment in moments]


def test_times_without_a_zone_are_in_the_configured_one(read):
    content = timed(lambda m: m.replace(tzinfo=None))
    events = read(content, time="time", config='[model]\ntimezone = "Asia/Tokyo"')
    assert events[0].time == START.timestamp() - 9 * 3600


def test_order(read):
    assert symbols(read("symbol,t\nd,9\nc,5\nb,5\na,1\n", time="t")) == [*"abcd"]
    cases = "symbol,t\na,1\nd,9\nb,5\nc,5\n"
    assert symbols(read(cases, time="t")) == [*"adbc"]
    assert symbols(read(cases + "x,\n", time="t", sort=True)) == [*"abcxd"]


def test_control_columns(read):
    content = 'Action,Observation,Reward\nleft,3,"1,200.5"\nright,4,-1\nleft,3,"1,200"\n'
    config = '[model]\nmode = "control"\nactions = ["left", "right"]'
    assert read(content, config=config) == [
        Event("3", action="left", reward=1200.5),
        Event("4", action="right", reward=-1.0),
    ]
    assert read.source.skipped == {"not_a_number": 1}


@pytest.mark.parametrize("name", ["a.jsonl", "piped"])
def test_json_lines_hold_events_as_on_the_wire(read, name):
    content = '{"symbol": 6.0, "key": "k", "side": {"a": 1}, "id": 4}\n\n"x"\n[true, 7]\n{oops\n'
    events = [Event("6", 4, "k", {"a": "1"}), Event("x"), Event("true"), Event("7")]
    assert read(content, name) == events
    assert read.source.history.account.first_skipped == {"invalid_json": 5}


@pytest.mark.parametrize("as_array", [False, True])
def test_json_with_named_fields(read, as_array):
    items = [
        {"Event": {"name": "a"}, "TS": 5, "side": "buy"},
        {"Event": {"name": "b"}, "TS": 6, "late": 1},
    ]
    content = json.dumps(items, indent=2) if as_array else "\n".join(map(json.dumps, items))
    events = read(content, "a.json", symbol="Event.name", time="ts", side=["late"])
    assert [(e.symbol, e.time, e.side) for e in events] == [("a", 5, None), ("b", 6, {"late": "1"})]
    assert read(content, "a.json", symbol="Event.name") == [Event("a"), Event("b")]
    with pytest.raises(FileError, match="no column 'lat'"):
        read(content, "a.json", symbol="Event.name", side=["lat"])


def test_home_assistant_history_is_put_in_order_without_its_outages(read):
    events = read(HISTORY)
    states = ["door:off", "hall:on", "door:on", "hall:off"]
    assert symbols(events) == [f"binary_sensor.{state}" for state in states]
    assert [(event.time - events[0].time) / 3600 for event in events] == [0, 7, 8, 10]
    assert read.source.skipped == {"ignored": 1, "unchanged": 1}
    assert symbols(read(HISTORY, where=[("entity_id", "binary_sensor.door")])) == ["off", "on"]
    on = read(HISTORY, symbol="entity_id", where=[("state", "on")])
    assert symbols(on) == ["binary_sensor.hall", "binary_sensor.door"]


def test_history_and_recordings_go_through_the_inputs(read):
    config = (
        '[[inputs]]\ntopic = "my/ha/+/+/state"\nstream = "s"\nonly = "on"\nsymbol = "{topic[3]}"'
    )
    assert symbols(read(HISTORY, config=config, stream="s")) == ["hall", "door"]
    message = {
        "topic": "my/ha/light/den/state",
        "payload": "on",
        "tst": "1970-01-01T01:00:09Z+0100",
    }
    recording = "\n".join(json.dumps(message | {"retain": flag}) for flag in (1, 0))
    assert read(recording, "a.jsonl", config, stream="s") == [Event("den", arrival=9.0)]
    with pytest.raises(FileError, match="set bins, mask"):
        read(recording, "a.jsonl", config, mask=True)


@pytest.mark.parametrize("sort", [False, True])
def test_memory_does_not_grow_with_the_file(tmp_path, sort):
    def peak(rows):
        path = written(tmp_path, "symbol,t\n" + "".join(f"s{n},{n}\n" for n in range(rows)))
        reading, settings = ReadOptions(time="t", sort=sort), Settings()
        tracemalloc.start()
        try:
            with opened(path) as source:
                assert sum(1 for _ in EventReader(source, reading, settings, "s")) == rows
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert 1.5 * peak(1000) > peak(10_000)
