"""Rows a second and memory in reading each file format as events, at two sizes. Simulated rows."""

import csv
import gzip
import json
import random
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from datetime import UTC, datetime
from itertools import groupby, islice
from pathlib import Path

from benchmarks import streams

COLUMNS = ("case", "symbol", "time")
TABLE = {"key": "case", "time": "time"}
STEPS = ("open", "check", "approve", "reject", "pay", "close")


def rows(count):
    draw = random.Random(0)
    for n in range(count):
        yield f"c{n // 8}", draw.choice(STEPS), datetime.fromtimestamp(1.7e9 + 7 * n, UTC)


def write_csv(path, count):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([COLUMNS])
        csv.writer(file).writerows((case, step, at.isoformat()) for case, step, at in rows(count))


def write_gzip(path, count):
    write_csv(plain := path.with_name("plain.csv"), count)
    with plain.open("rb") as source, gzip.open(path, "wb") as file:
        shutil.copyfileobj(source, file)


def write_zip(path, count):
    write_csv(plain := path.with_name("plain.csv"), count)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(plain, plain.name)


def write_json(path, count):
    with path.open("w") as file:
        for row in rows(count):
            print(json.dumps(dict(zip(COLUMNS, row, strict=True)), default=str), file=file)


def write_xes(path, count):
    with path.open("w") as file:
        file.write('<log xes.version="1.0">\n')
        for case, events in groupby(rows(count), lambda row: row[0]):
            file.write(f'<trace><string key="concept:name" value="{case}"/>\n')
            for _, step, at in events:
                file.write(f'<event><string key="concept:name" value="{step}"/>')
                file.write(f'<date key="time:timestamp" value="{at.isoformat()}"/></event>\n')
            file.write("</trace>\n")
        file.write("</log>\n")


def write_log(path, count):
    with path.open("w") as file:
        file.writelines(f"{at:%F %T} INFO {step} for {case}\n" for case, step, at in rows(count))


def write_workbook(path, count):
    from openpyxl import Workbook

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append(COLUMNS)
    for case, step, at in rows(count):
        sheet.append((case, step, at.replace(tzinfo=None)))
    book.save(path)


def write_parquet(path, count):
    import pyarrow.parquet

    columns = dict(zip(COLUMNS, zip(*rows(count), strict=True), strict=True))
    pyarrow.parquet.write_table(pyarrow.table(columns), path)


FORMATS = {
    "CSV": ("a.csv", write_csv, TABLE),
    "CSV, gzipped": ("a.csv.gz", write_gzip, TABLE),
    "CSV in a zip": ("a.zip", write_zip, TABLE),
    "JSON Lines": ("a.jsonl", write_json, TABLE),
    "Parquet": ("a.parquet", write_parquet, TABLE),
    "XES": ("a.xes", write_xes, {}),
    "Raw log, masked": ("a.log", write_log, {"mask": True}),
    "Workbook": ("a.xlsx", write_workbook, TABLE),
}


def measure(path, options):
    """Prints the events, the processor's seconds, and the most MiB that this process held."""
    from streamphi.files.columns import ReadOptions
    from streamphi.files.events import EventReader
    from streamphi.files.source import opened
    from streamphi.settings import Settings

    def read(most=None):
        with opened(Path(path)) as source:
            events = EventReader(source, ReadOptions(**json.loads(options)), Settings(), "s")
            return sum(1 for _ in islice(events, most))

    read(1)  # So that no import is timed.
    start = time.process_time()
    count = read()
    seconds = time.process_time() - start
    # The peak that getrusage gives is inherited from the parent, which made the file.
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    print(json.dumps([count, seconds, int(peak) / 1024]))


def main(options):
    sizes = (2_000, 20_000) if options.quick else (50_000, 500_000)
    lines = []
    for label, (name, write, read_options) in FORMATS.items():
        measured = []
        for size in sizes:
            with tempfile.TemporaryDirectory() as folder:
                write(path := Path(folder, name), size)
                command = [sys.executable, "-m", __name__, path, json.dumps(read_options)]
                count, seconds, mib = json.loads(subprocess.check_output(command))
            assert count == size, f"{label} gave {count} events of {size} rows"
            measured.append((size / seconds, mib))
        (slow, small), (fast, large) = measured
        figures = f"{slow:,.0f}", f"{fast:,.0f}", f"{small:.0f}", f"{large:.0f}"
        lines.append([label, *figures, f"{large / small:.2f}"])
    header = [f"{what}, {size:,} rows" for what in ("Rows a second", "MiB") for size in sizes]
    streams.print_table(["Format", *header, "Memory, large over small"], lines)


if __name__ == "__main__":
    measure(*sys.argv[1:])
