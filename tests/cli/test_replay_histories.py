"""Several files are one history, and a recording is replayed for all of a config's streams."""

import gzip
import io
import json
import random

import pytest

from streamphi.core.learner import Learner
from streamphi.files import all_streams, pacing
from streamphi.files.columns import ReadOptions
from streamphi.files.events import EventReader
from streamphi.files.playback import Playback
from streamphi.files.source import opened
from streamphi.settings import load
from streamphi.stream.passing import times_before
from streamphi.stream.stream import Stream
from tests.cli.replaying import invoke, refusal, report, written
from tests.cli.test_replay_formats import zipped

START, HOUR = 1_710_000_000, 3600


def learnt(*args):
    result = invoke("replay", *args, "--predictions", "-")
    assert result.exit_code == 0, result.stderr
    return "".join(json.loads(line)["symbol"] for line in result.stdout.splitlines())


@pytest.mark.parametrize(
    "names",
    [
        ["app.log.10.gz", "app.log.2.gz", "app.log.1", "app.log"],
        ["app.log-20260301.gz", "app.log-20260308", "app.log-20260315", "app.log"],
        ["app.3.log", "app.2.log", "app.1.log", "app.log"],
        ["app.log.3", "app.log.2", "app.log.old", "app.log"],
        ["part1.txt", "part2.txt", "part10.txt", "part11.txt"],
    ],
)
def test_a_folder_or_an_archive_of_rotated_logs_is_read_from_the_oldest(tmp_path, names):
    files = {
        name: gzip.compress(line) if name.endswith(".gz") else line
        for name, line in zip(names, (b"a\n", b"b\n", b"c\n", b"d\n"), strict=True)
    }
    files |= {".hidden": b"x\n", "empty.log": b"", "empty.log.1.gz": gzip.compress(b"")}
    (folder := tmp_path / "logs").mkdir()
    paths = [written(folder, content, name) for name, content in files.items()]
    assert learnt(folder) == "abcd"
    assert learnt(written(tmp_path, zipped(files), "logs.zip")) == "abcd"
    if "app.log" in names:
        assert learnt(*sorted(paths[:4])) == "abcd"


def test_logs_follow_the_times_that_they_start_with(tmp_path):
    new = written(tmp_path, "2026-03-12 08:00:00 b\n", "app.log.2")
    old = written(tmp_path, "2026-03-11 08:00:00 a\n", "app.log.1")
    assert learnt(new, old, "--mask") == "* a* b"


def test_tables_are_merged_by_time_before_an_input_reads_them(tmp_path):
    one = written(tmp_path, f"state,t\na,{START}\nb,{START + 2}\nc,{START + 4}\n", "one.csv")
    two = written(tmp_path, f"T;State\n{START + 1};a\n{START + 3};c\n{START + 5};d;e\n", "two.csv")
    config = '[[inputs]]\ntopic = "x"\nfield = "state"\nchanges_only = true\n'
    args = two, one, "--time", "t", "-c", written(tmp_path, config, "c.toml")
    assert learnt(*args) == "abc"
    assert f"first on line 4 of {two}" in report(*args)["warnings"][0]


def test_the_file_at_fault_is_named(tmp_path):
    good = written(tmp_path, "symbol,n\na,1\n", "good.csv")
    for name, content, cause in [
        ("other.csv", "state,n\na,1\n", "has no column 'symbol'"),
        ("other.jsonl", '{"symbol":"a"}\n', "holds JSON, and the file before it a table"),
        ("latin.csv", b"symbol,n\n\xe9,1\n", "is not UTF-8"),
    ]:
        assert f"{name} {cause}" in refusal("replay", good, written(tmp_path, content, name))
    assert "gone.csv cannot be read" in refusal("replay", good, tmp_path / "gone.csv")
    assert "in a folder that is read" in refusal("replay", tmp_path, "--html", tmp_path / "a.html")


CONFIG = """
[model]
warm_up = 20
[[inputs]]
topic = "home/+"
stream = "{topic[1]}"
"""


@pytest.fixture
def recording(tmp_path):
    """Two weeks of a door and a lamp, which report every hour until the lamp falls silent."""
    messages = [
        {"topic": f"home/{name}", "payload": "ab"[hour % 2], "tst": START + hour * HOUR}
        for hour in range(14 * 24 + 1)
        for name in ("door", "lamp")[: 2 if hour < 300 else 1]
    ]
    lines = [json.dumps(message) + "\n" for message in messages]
    files = (
        written(tmp_path, "".join(lines[::2]), "a.jsonl"),
        written(tmp_path, "".join(lines[1::2]), "b.jsonl"),
    )
    return *files, "-c", written(tmp_path, CONFIG, "c.toml")


def test_a_recording_tells_the_alerts_a_week_of_all_streams(recording, tmp_path, monkeypatch):
    monkeypatch.setattr(all_streams, "_HELD", 100)
    result = report(*recording, "--alerts", tmp_path / "all", "--html", tmp_path / "all.html")
    assert (result["alerts"], result["alerts_per_week"]) == ({"silence": 1}, 0.5)
    streams = [
        (each["stream"], each["events"], each["alerts_per_week"]) for each in result["streams"]
    ]
    assert streams == [("lamp", 300, 0.5), ("door", 337, 0)]
    report(*recording, "--stream", "lamp", "--alerts", tmp_path / "lamp")
    assert (tmp_path / "all").read_text() == (tmp_path / "lamp").read_text()
    assert "would raise 0.5 alerts a week" in invoke("replay", *recording).stdout


def test_streams_past_the_limit_are_counted(recording):
    result = report(*recording, "--set", "limits.streams=1")
    assert (result["events"], result["skipped"]) == (337, {"too_many_streams": 300})


LATE = ['end_symbols=["end"]', 'targets=[{name="late", late_after="10m", threshold=0.5}]']


def one_by_one(moments, learner):
    for moment in moments:
        yield from times_before(moment, learner)
        yield moment.events


def cases():
    """Simulated: bursts of cases with long gaps between them, and now and then a stray time."""
    draw, time, rows = random.Random(1), START, ["case,symbol,time"]
    for n in range(1500):
        time += draw.expovariate(1 / 20) if draw.random() < 0.97 else draw.uniform(500, 20_000)
        stray = draw.choice([-5000, 90_000]) if draw.random() < 0.01 else 0
        symbol = draw.choices(["a", "b", "end", f"odd{n}"], [50, 40, 10, 0.3])[0]
        rows.append(f"{n // 30 + draw.randrange(4)},{symbol},{time + stray:.0f}")
    return "\n".join(rows)


@pytest.mark.parametrize(
    "sets", [[], ['end_symbols=["end"]', 'key_timeout="2h"'], ['time="none"'], LATE]
)
def test_batches_give_what_single_events_would(tmp_path, monkeypatch, sets):
    settings = load(None, [*sets, 'false_alarm_interval="6h"'])

    def replayed(steps):
        taken = []
        monkeypatch.setattr(pacing, "steps", lambda *a: (taken.append(s) or s for s in steps(*a)))
        lines = {"predictions": io.BytesIO(), "alerts": io.BytesIO()}
        with opened(written(tmp_path, cases())) as source:
            events = EventReader(source, ReadOptions(key="case", time="time"), settings, "s")
            Playback(Stream("s", Learner(events.model)), source, **lines).play(events)
        rounded = {"parse_float": lambda text: round(float(text), 2)}
        outputs = [each.getvalue().splitlines() for each in lines.values()]
        return [[json.loads(line, **rounded) for line in each] for each in outputs], len(taken)

    (batched, few), (single, many) = replayed(pacing.steps), replayed(one_by_one)
    assert batched[0] == single[0]
    assert batched[1] == single[1] != []
    assert few < many / 2
