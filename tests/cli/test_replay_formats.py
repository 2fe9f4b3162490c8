"""Workbooks, Parquet, archives, other encodings and logs give the events of a clean CSV."""

import bz2
import gzip
import io
import lzma
import sys
import tracemalloc
import zipfile
from datetime import UTC, datetime, time, timedelta

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest

from streamphi.core.values import Event
from streamphi.files.source import FileError
from tests.cli.replaying import refusal, report, written

START = datetime(2024, 3, 14, 8, 30)
SYMBOLS = ["run", "café, open", "7", "run"]
ROWS = [(symbol, START + timedelta(hours=n), n + 0.5) for n, symbol in enumerate(SYMBOLS)]
CSV = "symbol,at,level\n" + "".join(f'"{s}",{at},{level}\n' for s, at, level in ROWS)
EVENTS = [
    Event(
        symbol,
        time=(when := at.replace(tzinfo=UTC).timestamp()),
        arrival=when,
        readings={"level": level},
    )
    for symbol, at, level in ROWS
]
OPTIONS = {"time": "at", "readings": ["level"]}
HEADER = ("symbol", "at", "level")


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO(), compression="zstd")
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def edited(book, part, old, new):
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert old in parts[part]
    return zipped(parts | {part: parts[part].replace(old, new, 1)})


def symbols(events):
    return [event.symbol for event in events]


SHEET = "xl/worksheets/sheet1.xml"
BOOK = workbook(Log=[HEADER, *ROWS])
PARQUET = parquet(**dict(zip(HEADER, zip(*ROWS, strict=True), strict=True)))
TYPED = [(None, 7 if s == "7" else s, at, level) for s, at, level in ROWS]
FILES = {
    "a.xlsx": BOOK,
    "no ending": BOOK,
    "titled.xlsx": workbook(
        About=[["Exported by the plant's historian"]],
        Log=[["Line 3"], [], (None, "Symbol", "At", "Level"), *TYPED[:2], [], *TYPED[2:]],
    ),
    "understated.xlsx": edited(BOOK, SHEET, b"A1:C5", b"A1:A1"),
    "a.parquet": PARQUET,
    "csv.zip": zipped(
        {"__MACOSX/._a.csv": b"\0\5\26\7", "export/a.csv": CSV, "README.md": "Pumps"}
    ),
    "book.zip": zipped({"a.xlsx": BOOK}),
    "parquet.zip": zipped({"a.parquet": PARQUET, "_SUCCESS": ""}),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.csv.xz": lzma.compress(CSV.encode()),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_events(read, name):
    assert read(FILES[name], name, **OPTIONS) == EVENTS
    assert not read.source.skipped


@pytest.mark.parametrize("name", ["a.xlsx", "a.parquet", "csv.zip", "a.csv.xz"])
def test_a_file_that_is_cut_short_is_refused(read, name):
    with pytest.raises(FileError, match="damaged"):
        read(FILES[name][:-30], name)


def test_a_date_and_a_clock_may_have_a_cell_each(read):
    book = workbook(Log=[("e", "day", "clock"), ("a", datetime(2024, 3, 14), time(8, 30))])
    assert read(book, "a.xlsx", symbol="e", time="{day} {clock}")[0].time == EVENTS[0].time


def test_a_second_sheet_of_events_is_named_and_can_be_chosen(read):
    book = workbook(March=[["symbol"], ["a"]], April=[["symbol"], ["b"]])
    assert symbols(read(book, "a.xlsx")) == ["a"]
    assert "not 'April': --sheet" in read.source.warnings[0]
    assert symbols(read(book, "a.xlsx", sheet="april")) == ["b"]
    with pytest.raises(FileError, match="has no sheet 'May'; it has 'March', 'April'"):
        read(book, "a.xlsx", sheet="May")


def test_parquet_keeps_its_zones_groups_and_gaps(read):
    at = pyarrow.array([1710405000 * 10**9] * 2, pyarrow.timestamp("ns", "Asia/Tokyo"))
    file = parquet(code=[6.0, None], at=at, meter=[{"flow": 2}, {"flow": 3}])
    events = read(file, "a.parquet", symbol="code", time="at", readings=["meter.flow"])
    assert [(e.symbol, e.time, e.readings) for e in events] == [
        ("6", 1710405000, {"meter.flow": 2}),
        (None, 1710405000, {"meter.flow": 3}),
    ]


@pytest.mark.parametrize(
    ("name", "module"), [("a.xlsx", "openpyxl"), ("a.parquet", "pyarrow.parquet")]
)
def test_a_missing_library_names_the_extra(read, monkeypatch, name, module):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(FileError, match=r"streamphi\[files\]"):
        read(FILES[name], name)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: zipped({"a.csv": b"a\n" * 2**25 + b"b\n"}), "unpacks to 64 MiB"),
        (lambda: bz2.compress(b"\n" * 2**27), "unpacks to more than 64 MiB"),
        (lambda: zipped({"a.gz": gzip.compress(b"\n" * 2**27)}), "unpacks to more than 64 MiB"),
        (lambda: edited(BOOK, SHEET, b"</row>", b"<c/>" * 10**6 + b"</row>"), "tags in one row"),
        (lambda: edited(BOOK, SHEET, b"<worksheet", b"<!DOCTYPE a><worksheet"), "DOCTYPE"),
        (lambda: parquet(symbol=["a" * 2**27]), "unpacks to 128 MiB"),
        (lambda: zipped({"mimetype": "", "content.xml": ""}), "no .xlsx workbook"),
        (lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "old or protected workbook"),
    ],
    ids=["zip", "bz2", "gz in zip", "row", "entities", "parquet", "ods", "xls"],
)
def test_what_unpacks_to_too_much_or_is_unknown_is_refused_unread(read, make, cause):
    content = make()
    tracemalloc.start()
    try:
        with pytest.raises(FileError, match=cause):
            read(content, "file")
        assert tracemalloc.get_traced_memory()[1] < 8 * 2**20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "mac_roman"])
def test_another_encoding_is_refused_until_it_is_named(read, encoding):
    with pytest.raises(FileError, match=r"not UTF-8 text .* --encoding"):
        read(CSV.encode(encoding))
    assert read(CSV.encode(encoding), encoding=encoding, **OPTIONS) == EVENTS


def test_the_encoding_must_be_one_of_text(tmp_path):
    for name in ("klingon", "zlib"):
        assert "--encoding" in refusal("replay", written(tmp_path, CSV), "--encoding", name)


@pytest.mark.parametrize("encoding", ["ISO-8859-1", "UTF-16"])
def test_xml_is_read_in_the_encoding_that_it_declares(read, encoding):
    event = '<event><string key="concept:name" value="prüfen"/></event>'
    log = f'<?xml version="1.0" encoding="{encoding}"?><log><trace>{event}</trace></log>'
    assert symbols(read(log.encode(encoding), "a.xes")) == ["prüfen"]


LOG = b"2026-03-11 08:00:00 INFO started\n2026-03-11 08:00:02 ERROR failed\n"
TEMPLATES = ["* INFO started", "* ERROR failed"]


def test_a_stray_byte_costs_a_log_one_line(read):
    stray = b"2026-03-11 08:00:01 WARN caf\xe9\n"
    assert symbols(read(stray + LOG + stray, "app.log", mask=True)) == TEMPLATES
    assert read.source.skipped == {"undecodable": 2}
    for content in (stray * 30, LOG.decode().encode("utf-16")):
        with pytest.raises(FileError, match="--encoding"):
            read(content, "app.log", mask=True)


@pytest.mark.parametrize(
    "trace",
    [
        "java.io.IOException: closed\n\tat a.B.c(B.java:8)\nCaused by: x.Y: reset\n\t... 3 more\n",
        'Traceback (most recent call last):\n  File "a.py", line 1\n    f()\nKeyError: 3\n',
        '{\n  "took": "0:00:01"\n}\n',
        "java.time.DateTimeException: bad text '2026-03-11 08:00:00'\n\tat a.B.c(B.java:8)\n",
    ],
)
def test_further_lines_belong_to_the_record_before_them(read, trace):
    content = (LOG.decode() + trace) * 3
    assert symbols(read(content, "app.log", mask=True)) == TEMPLATES * 3
    assert read.source.skipped == {"continued": 3 * trace.count("\n")}
    assert len(read(content, "app.log", mask=True, format="lines")) == content.count("\n")


def test_a_log_without_times_loses_only_its_indented_lines(read):
    content = "opened at 08:00:00\n" + "ready\nfailed\n\tat a.B.c(B.java:8)\n" * 3
    assert symbols(read(content, "app.log", mask=True))[1:] == ["ready", "failed"] * 3


def test_a_last_column_needs_no_name(read):
    content = 'Level,Source\nError,disk,"Failed.\n\nRetried."\nWarning,net,Slow.\n'
    assert symbols(read(content, symbol="Source")) == ["disk", "net"]
    assert symbols(read(content, symbol="{Level} {column 3}"))[1] == "Warning Slow."


@pytest.mark.parametrize("rows", ["a,21,5\nb,22,0\n", "1,a,x\n2,b,y\n"])
def test_a_decimal_comma_or_a_row_number_is_no_unnamed_column(read, rows):
    assert read("symbol,t\n" + rows) == []
    assert read.source.skipped == {"bad_row": 2}


def test_a_short_year_is_last_only_once_the_dates_show_it(read):
    def dated(*dates):
        return "symbol,t\n" + "".join(f"a,{date} 08:10:40\n" for date in dates)

    for dates in (["19/04/11"] * 2, ["19.04.11"], ["19/04/11"] * 300 + ["19/04/12"]):
        with pytest.raises(FileError, match=r"first or last.*--time-format"):
            read(dated(*dates), time="t")
    events = read(dated(*["19/04/11"] * 300, "20/04/11"), time="t")
    assert events[0].time == datetime(2011, 4, 19, 8, 10, 40, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("lines", "key"),
    [
        ("4 4 8 15 2 \n4 8 4 15 15 2\n", "line 1"),
        ("4,4,8,15,2\n4,8,4,15,15,2\n", "line 1"),
        ("4|4|8|15|2\n4|8|4|15|15|2\n", "line 1"),
        ("4 > 4 > 8 > 15 > 2\n4 > 8 > 4 > 15 > 15 > 2\n", "line 1"),
        ("4 -1 4 -1 8 -1 15 -1 2 -1 -2\n4 -1 8 -1 4 -1 15 -1 15 -1 2 -1 -2\n", "line 1"),
        ("blk_N,4 4 8 15 2\nblk_-N,4 8 4 15 15 2\n", "blk_0"),
    ],
)
def test_a_session_on_each_line_is_recognised_and_can_be_read(read, lines, key):
    content = "".join(lines.replace("N", str(n)) for n in range(10))
    with pytest.raises(FileError, match="--format sessions"):
        read(content, "sessions")
    events = read(content, "sessions", format="sessions")
    assert events[:5] == [Event(s, key=key, end=s == "2") for s in ("4", "4", "8", "15", "2")]
    assert sum(event.end for event in events) == 20


@pytest.mark.parametrize(
    "lines", ["1 2 4\n1 2 3 4\n", "in go out\nin go buy out\nin go buy buy out\n"]
)
def test_short_sessions_are_recognised_too(read, lines):
    with pytest.raises(FileError, match="--format sessions"):
        read(lines * 10, "sessions")


def test_a_date_of_six_digits_needs_its_order(read):
    content = "symbol,t\na,081109 203615\n"
    with pytest.raises(FileError, match=r"first or last.*--time-format"):
        read(content, time="t")
    [event] = read(content, time="t", time_format="ymd")
    assert event.time == datetime(2008, 11, 9, 20, 36, 15, tzinfo=UTC).timestamp()


@pytest.mark.parametrize("colour", ["\x1b[01;31m\x1b[K", "\x1b(B\x1b[m", "#033[32m"])
def test_colours_of_any_spelling_are_left_out(read, colour):
    line = f"{colour}ERROR{colour} disk full\n"
    assert symbols(read(line, "app.log", mask=True)) == ["ERROR disk full"]
    assert symbols(read(line, "app.log", regex=r"^(?P<value>\w+) disk")) == ["ERROR"]


def test_messages_of_several_words_are_no_sessions(tmp_path):
    content = "door is open\ndoor is shut now\nfront light is on\n" * 20
    assert report(written(tmp_path, content, "a.txt"))["symbols"] == 3
