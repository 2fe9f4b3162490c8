"""What one stream takes, in memory and on the disk, as it learns."""

from msgspec import json

from benchmarks import streams
from streamphi import Learner
from streamphi.store import snapshots
from streamphi.stream.stream import Stream

HOUR, DAY = 3600, 86_400  # In events, at one a second.


def main(options):
    symbols, lines = streams.symbols(options.folder, "log_hdfs"), []
    for events, settings in [(HOUR, {}), (DAY, {}), (DAY, {"max_contexts": 2000})]:
        stream = Stream("hdfs", Learner(**settings))
        bits = stream.learner.learn_many(symbols[:events]).mean()
        packed = sum(map(len, snapshots.pack(stream.save())))
        limit = "".join(f", with `{name} = {value}`" for name, value in settings.items())
        megabytes = (f"{size / 1e6:.2f} MB" for size in (stream.memory_bytes, packed))
        prediction = len(json.encode(stream.learner.predict()))
        lines.append([f"{events:,} events{limit}", *megabytes, f"{bits:.3f}", f"{prediction} B"])
    header = ["One stream of `log_hdfs`", "Memory", "Snapshot", "Log loss", "A prediction"]
    streams.print_table(header, lines)
