"""Prints the tables of docs/benchmarks.md, but for Flink's. Run it with nothing else at work."""

import argparse
from importlib import import_module
from pathlib import Path

from benchmarks import streams

# Each file here with a `main` is a part. Flink's needs its own environment.
FILES = sorted(file for file in Path(__file__).parent.glob("[a-z]*.py") if file.stem != "flink")
PARTS = [file.stem for file in FILES if "def main(options)" in file.read_text()]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
parser.add_argument("--folder", type=Path, default=streams.FOLDER, help="of .csv.gz streams")
parser.add_argument("--streams", type=int, default=100_000, help="how many, for the part sleep")
parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that it runs")
options = parser.parse_args()
if unknown := {*options.parts} - {*PARTS}:
    parser.error(f"no part is called {unknown.pop()}")
if not streams.names(options.folder):
    parser.error(f"{options.folder} has no .csv.gz streams: name another with --folder")
for part in options.parts or PARTS:
    print(f"## {part}\n", flush=True)
    import_module(f"benchmarks.{part}").main(options)
