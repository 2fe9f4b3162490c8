"""What side values, times and keys bring, through `replay`."""

import csv
import json
import tempfile
from pathlib import Path

from benchmarks import streams
from tests.e2e.servers import streamphi


def replay(file, *arguments):
    done = streamphi("replay", file, "--json", "--set", "timezone=UTC", *arguments, check=True)
    return json.loads(done.stdout)


def comparisons(folder):
    def compared(name, what, file, arguments, before):
        bits = replay(file, *arguments)["log_loss_bits"]
        return [f"`{name}`", what, f"{before:.4f}", f"{bits:.4f}", f"{bits / before:.3f}"]

    for name in streams.names(folder):
        file, rows = folder / f"{name}.csv.gz", streams.rows(folder, name)
        plain = replay(file)["log_loss_bits"]
        if "hour" in rows[0]:
            yield compared(name, "`--side hour`", file, ["--side", "hour"], plain)
        if "time" in rows[0]:
            yield compared(name, "`--time time`", file, ["--time", "time"], plain)
        if name == "log_hdfs":
            with tempfile.TemporaryDirectory() as scratch:
                mixed = Path(scratch, "mixed.csv")
                with mixed.open("w", newline="") as out:
                    writer = csv.DictWriter(out, rows[0])
                    writer.writeheader()
                    writer.writerows(streams.interleaved(rows))
                keyed = replay(file, "--key", "case")["log_loss_bits"]
                for what, before in (("without a key", plain), ("with the key", keyed)):
                    what = f"`--key case`, interleaved, against in order {what}"
                    yield compared(name, what, mixed, ["--key", "case"], before)


def main(options):
    header = ["Stream", "With", "Before", "After", "Ratio"]
    streams.print_table(header, comparisons(options.folder))
