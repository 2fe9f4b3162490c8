"""`replay` of numbers and of cases: readings, due times, marked ends and sessions' scores."""

import json

import pytest

from streamphi.core.values import Alert, Event, Prediction
from streamphi.files.source import FileError
from streamphi.reports.reading_scores import ForecastScore, ReadingTally
from tests.cli.replaying import invoke, refusal, report, written

START = 1_710_000_000
CASES = "case,symbol\n" + "".join(
    f"{n},open\n{n},check\n{n},{'pay' if n % 3 else 'drop'}\n" for n in range(150)
)


def values(events, name="t"):
    return [(event.readings or {}).get(name) for event in events]


@pytest.mark.parametrize(
    "content",
    [
        "t\n1234.5\n-2\n1500\n",
        "Boiler log\n\nT,note\n1234.5,a\n-2,b\n1500,c\n",
        "t;n\n1.234,5;a\n-2;b\n1.500;c\n",
        't,n\n"1,234.5",a\n(2),b\n"1,500",c\n',
        "t;n\n1 234,5 kWh;a\n\N{MINUS SIGN}2 kWh;b\n1\u00a0500 kWh;c\n",
    ],
)
def test_a_column_of_numbers_needs_no_symbol(read, content):
    events = read(content, readings=["t"])
    assert events == [Event(readings={"t": value}) for value in (1234.5, -2, 1500)]


def test_numbers_that_may_be_thousands_or_decimals_are_refused(read):
    with pytest.raises(FileError, match="'1,234' in t on line 2"):
        read('t,n\n"1,234",a\n"2,500",b\n', readings=["t"])
    assert values(read("t;n\n1,234;a\n", readings=["t"])) == [1.234]


def test_a_cell_without_a_number_costs_only_its_reading(read):
    events = read("symbol,t,u\n,1,\nstop,,\n,err,2\n,N/A,\n,inf,3\n", readings=["t", "u"])
    assert events == [
        Event(readings={"t": 1}),
        Event("stop"),
        Event(readings={"u": 2}),
        Event(readings={"u": 3}),
    ]
    assert read.source.skipped == {"no_reading": 1}
    assert read.source.warnings == [
        "2 of the cells of t hold no number, and gave no reading: line 4 has 'err'"
    ]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.jsonl", '{"readings":{"t":1}}\n{"readings":{"t":2.5}}\n', {}),
        ("a.jsonl", '{"t":1}\n{"t":2.5}\n', {"readings": ["t"]}),
        ("a.log", "took 1 ms\ntook 2.5 ms\n", {"readings": ["t"], "regex": r"(?P<t>[\d.]+) ms"}),
        (
            "a.csv",
            "Temp;n\n1;a\n2,5;b\n",
            {"config": '[[inputs]]\ntopic = "x"\nstream = "s"\nreadings = { t = "temp" }'},
        ),
    ],
)
def test_readings_come_from_objects_lines_and_inputs(read, name, content, options):
    assert read(content, name, **options) == [Event(readings={"t": n}) for n in (1, 2.5)]


@pytest.mark.parametrize("mask", [False, True])
def test_a_due_date_is_read_in_its_own_spelling(read, mask):
    rows = ["a,2024-03-01T10:00:00Z,02/04/2024", "b,2024-03-01T11:00:00Z,13/04/2024"]
    rows += ["c,2024-03-01T12:00:00Z,", "d,2024-03-01T13:00:00Z,soon"]
    events = read("\n".join(["symbol,ts,by", *rows]), time="ts", due="by", mask=mask)
    assert [event.due for event in events] == [1712016000, 1712966400, None, None]
    assert "line 5 has 'soon'" in read.source.warnings[0]


def test_each_key_ends_at_its_last_row_in_time(read):
    rows = [("a", 1, 0), ("a", 3, 5), ("b", 2, 1), ("a", 4, 2), ("", 5, 3), ("b", 2, 1)]
    content = "k,id,t,symbol\n" + "".join(f"{k},{id},{START + t},x\n" for k, id, t in rows)
    events = read(content, key="k", id="id", time="t", sort=True, end_cases=True)
    assert [(event.key, event.end) for event in events] == [
        *[("a", False), ("b", True), ("b", False)],  # The second of b is a duplicate.
        *[("a", False), (None, False), ("a", True)],
    ]


def test_ended_cases_are_judged_and_listed(tmp_path):
    file, sessions = written(tmp_path, CASES), tmp_path / "sessions.jsonl"
    assert report(file, "--key", "case")["sessions"]["open"] == 150
    result = report(file, "--key", "case", "--end-cases", "--sessions", sessions)
    assert (result["sessions"]["open"], result["scored"]) == (0, 300)
    lines = [json.loads(line) for line in sessions.read_text().splitlines()]
    assert len(lines) == result["sessions"]["judged"] > 100
    assert ({*lines[-1]}, lines[-1]["key"]) == ({"key", "flagged", "score"}, "149")


def test_options_that_need_another_say_so(tmp_path):
    file = written(tmp_path, CASES)
    assert "needs --key" in refusal("replay", file, "--end-cases")
    assert "--time" in refusal("replay", file, "--due", "case")
    assert "no column 'flow'" in refusal("replay", file, "--reading", "flow")


def test_an_end_symbol_that_never_occurs_is_named(tmp_path):
    ends = 'end_symbols=["Pay", "drop"]'
    assert report(written(tmp_path, CASES), "--key", "case", "--set", ends)["warnings"] == [
        "the end symbol 'Pay' never occurs in the file, but 'pay' does"
    ]


def test_empty_keys_and_symbols_are_told_of(tmp_path):
    file = written(tmp_path, "case,step,t\n1,,5\n,,6\n,,7\n")
    warnings = report(file, "--key", "case", "--symbol", "step", "--reading", "t")["warnings"]
    assert warnings[0] == "no row has a symbol in step"
    assert warnings[1].startswith("2 events have no key")


def test_due_times_and_their_target_need_each_other(tmp_path):
    args = written(tmp_path, f"k,symbol,t\n1,a,{START}\n1,b,{START}\n"), "--key", "k", "--time", "t"
    assert 'late_after="due"' in report(*args, "--due", "t")["warnings"][0]
    late = 'targets=[{name="late", late_after="due"}]'
    assert "give --due COL" in report(*args, "--set", late)["warnings"][0]


def test_a_flood_is_printed_and_written_as_it_would_be_published(tmp_path):
    times = [START + 600 * n for n in range(3000)]
    times += [times[-1] + n / 2 for n in range(1, 600)]
    rows = "".join(f"s{n % 40},{time}\n" for n, time in enumerate(times))
    file, alerts = written(tmp_path, "symbol,t\n" + rows), tmp_path / "alerts"
    printed = invoke("replay", file, "--time", "t", "--alerts", alerts).stdout
    lines = map(json.loads, alerts.read_text().splitlines())
    flood = next(alert for alert in lines if alert["kind"] == "rate")
    assert flood["symbol"] is None
    assert flood["message"] in " ".join(printed.split())


def test_another_classifier_is_mentioned(read):
    log = (
        '<log xes.version="1.0"><classifier name="c" keys="%s"/>'
        '<trace><event><string key="concept:name" value="a"/></event></trace></log>'
    )
    read(log % "concept:name lifecycle:transition 'the desk'", "a.xes")
    assert '--symbol "{activity} {lifecycle} {the desk}"' in read.source.notes[0]
    read(log % "concept:name", "a.xes")
    assert "classifier" not in str(read.source.notes)


def test_a_report_of_readings_alone_says_nothing_of_symbols(tmp_path):
    file = written(tmp_path, "t\n" + "".join(f"{n % 10}.5\n" for n in range(300)))
    printed = invoke("replay", file, "--reading", "t", "--html", tmp_path / "a.html").stdout
    assert "300 events, 1 reading" in printed
    assert "Persistence" in printed
    assert "symbol" not in printed
    [score] = report(file, "--reading", "t")["readings"]
    following = score["forecasts"]["next"]
    assert (score["values"], score["lowest"], score["highest"]) == (300, 0.5, 9.5)
    assert following["scored"] + following["unknown"] == 299


def test_each_value_is_scored_by_what_was_published_for_its_own_key():
    tally = ReadingTally({"1m": 60}, most_names=8)

    def publish(key, time, value, following, later):
        said = {"t": {"value": value, "abnormal": False, "next": following, "1m": later}}
        rest = dict.fromkeys(("symbol", "surprise_bits", "next", "map", "state", "warming_up"))
        prediction = Prediction(seq=1, probabilities={}, other=0, novel=0, readings=said, **rest)
        tally.add(Event(key=key, time=time, readings={"t": value}), prediction)

    publish("a", 0, 10, None, [15, 17, 19])
    publish("b", 1, 100, [90, 104, 110], [0, 1, 2])
    publish("a", 30, 14, [15, 17, 19], None)
    publish("a", 60, 20, None, None)
    publish("b", 500, 105, None, None)  # Too late to judge the forecast for a minute.
    tally.note(Alert(kind="reading", state="raised", seq=1, readings=["t"]))
    [score] = tally.report()
    assert score.alerts == 1
    assert score.forecasts == {
        "next": ForecastScore(2, 1, (3 + 1) / 2, (6 + 5) / 2, 4 / 11, 0.5),
        "1m": ForecastScore(1, 0, 3, 10, 0.3, 0),
    }
