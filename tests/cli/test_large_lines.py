"""Files of very long lines, which gzip makes tiny, are read in the memory of a few lines."""

import gzip
import tracemalloc

import pytest

from streamphi.files.columns import ReadOptions
from streamphi.files.events import EventReader
from streamphi.files.source import FileError, opened
from streamphi.settings import Settings
from tests.cli.replaying import invoke, written

pytestmark = pytest.mark.slow

LONG = "x" * 1_000_000
LINES = 60
ROOM = 30 * len(LONG)  # Half of the file.
DAY = "01/02/2024 10:00"
SIDES = ",".join(f'"{n}":"{"x" * 200}"' for n in range(5000))
MESSAGE = '{"topic":"streamphi/events/s","payload":%s}'


@pytest.fixture
def peak():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()


def zipped(folder, name, first, line, last=""):
    """`line` comes many times, each with its number in place of NUMBER."""
    with gzip.open(folder / f"{name}.gz", "wt", compresslevel=1) as file:
        file.write(first)
        file.writelines(f"{line}\n".replace("NUMBER", str(n)) for n in range(LINES))
        file.write(last)
    return folder / f"{name}.gz"


def read(path, **columns):
    with opened(path) as source:
        events = EventReader(source, ReadOptions(**columns, stream="s"), Settings(), "s")
        return [event.symbol for _, event in events], source.skipped


FILES = {
    "lines.txt": ("", LONG, "a", None),
    "table.csv": ("symbol,n\n", f"{LONG},1", "a,1", None),
    "timed.csv": ("symbol,t\n", f"{LONG},{DAY}", "a,13/02/2024 10:00", "t"),
    "history.csv": (
        "entity_id,state,last_changed\n",
        f"{LONG}NUMBER,on,2024-02-01T10:00:00Z",
        "door,a,2024-02-01T10:00:00Z",
        None,
    ),
    "objects.jsonl": ("", f'{{"symbol":"{LONG}"}}', '{"symbol":"a"}', None),
    "nested.jsonl": ("", f'{{"symbol":["{LONG}"],"t":1}}', '{"symbol":"a","t":2}', "t"),
    "sides.jsonl": ("", f'{{"symbol":"b","side":{{{SIDES}}}}}', '{"symbol":"a"}', None),
    "recorded.jsonl": ("", MESSAGE % f'"{LONG}"', MESSAGE % '"a"', None),
}


@pytest.mark.parametrize("name", FILES)
def test_long_lines_are_counted_and_the_rest_is_read(tmp_path, peak, name):
    *content, time = FILES[name]
    symbols, skipped = read(zipped(tmp_path, name, *content), time=time)
    assert peak() < ROOM
    assert (symbols, skipped.total()) == (["a"], LINES)


@pytest.mark.parametrize(
    "line", [f"t {LONG}", f"{LONG}NUMBER on", MESSAGE % f'"{LONG}"'], ids=["text", "topic", "json"]
)
def test_check_reads_long_lines(tmp_path, line):
    last = MESSAGE % '"a"' if line[0] == "{" else "streamphi/events/s a"
    invoke("check", written(tmp_path, last))  # Its imports are not to be measured.
    path = zipped(tmp_path, "messages", "", line, last)
    tracemalloc.start()
    try:
        assert invoke("check", path).exit_code == 0
        assert tracemalloc.get_traced_memory()[1] < ROOM
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("line", [f'{LONG}","', '"' + ",ab" * 400_000 + ',"'], ids=["long", "wide"])
def test_a_row_that_goes_on_over_many_lines_is_refused(tmp_path, line):
    with pytest.raises(FileError, match="in the row on line 3"):
        read(zipped(tmp_path, "table.csv", 'symbol,n\na,1\nb,"', f"\n{line}", '"'))


def test_a_line_of_millions_of_empty_objects_is_not_parsed(tmp_path, peak):
    symbols, skipped = read(written(tmp_path, f'[{"{}," * 1_500_000}1]\n"a"', "events.jsonl"))
    assert peak() < ROOM
    assert (symbols, skipped) == (["a"], {"too_many_values": 1})
