"""Reads a folder of event streams: gzipped CSV files with a `symbol` column."""

import csv
import gzip
import random
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from statistics import median

FOLDER = Path(__file__).parents[2] / "shared" / "streams"


def names(folder):
    return [path.name.removesuffix(".csv.gz") for path in sorted(folder.glob("*.csv.gz"))]


def rows(folder, name):
    with gzip.open(folder / f"{name}.csv.gz", "rt", encoding="utf-8") as lines:
        return list(csv.DictReader(lines))


def symbols(folder, name):
    return [row["symbol"] for row in rows(folder, name)]


def interleaved(rows, open_cases=50):
    """The same cases, with so many of them under way at any time."""
    waiting = [list(case)[::-1] for _, case in groupby(rows, lambda row: row["case"])][::-1]
    rng, running = random.Random(0), []
    while waiting or running:
        while waiting and len(running) < open_cases:
            running.append(waiting.pop())
        at = rng.randrange(len(running))
        yield running[at].pop()
        if not running[at]:
            del running[at]


def seconds(time):
    return datetime.fromisoformat(time).replace(tzinfo=UTC).timestamp()


def quoted(folder, peer):
    """A peer's bits per event for each stream, as the folder's `peers.csv` gives them."""
    path = folder / "peers.csv"
    table = csv.DictReader(path.read_text().splitlines() if path.exists() else [])
    return {row["stream"]: float(row[peer]) for row in table if row[peer]}


def spread(ratios):
    """The median of the rounds' ratios, with the lowest and the highest."""
    ratios = sorted(ratios)
    form = "{:.2f}" if ratios[-1] < 10 else "{:.1f}"
    return f"**{form}** ({form} to {form})".format(median(ratios), ratios[0], ratios[-1])


def print_table(header, lines):
    """Markdown, with the first column to the left and the others to the right."""
    print(f"| {' | '.join(header)} |\n|---|{'--:|' * (len(header) - 1)}")
    for line in lines:
        print(f"| {' | '.join(line)} |", flush=True)
    print()
