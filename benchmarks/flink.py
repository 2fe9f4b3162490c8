"""The Flink job beside the daemon: python -m benchmarks.flink, in the venv of `make test-flink`.

Both get the same messages, of one event each, and give a prediction for each. The job reads and
writes files, on a JobManager and two TaskManagers of one slot each.
"""

import argparse
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from benchmarks import streams
from benchmarks.load import Load
from streamphi.core.warming import warm_up
from tests.e2e.servers import Broker, Daemon
from tests.flink import sample
from tests.flink.cluster import Cluster

FEW, MANY = 20, 10_000  # Streams.
WARMING = 3  # The first third of the messages is not timed, as Java compiles meanwhile.


def dealt(symbols, prefix, count, each):
    events = islice(cycle(symbols), each)
    return [(f"streamphi/events/{prefix}{n}", event) for event in events for n in range(count)]


def daemon_rate(folder, messages):
    cut = len(messages) // WARMING
    with (
        Broker(folder) as broker,
        Daemon(broker, folder),
        Load(broker, "streamphi/predictions/#") as load,
    ):
        load.seconds(messages[:cut])
        return len(messages[cut:]) / load.seconds(messages[cut:])


class Job:
    """It watches a folder, and takes a checkpoint every ten seconds."""

    def __init__(self, cluster, folder, slots):
        self._cluster, self._source, self._sent = cluster, folder / f"in-{slots}", 0
        self._source.mkdir()
        sql = sample.tables(self._source, folder / f"out-{slots}", watch=True, timed=False)
        (tables := folder / "tables.sql").write_text(
            f"SET 'execution.checkpointing.interval' = '10s'; {sql}"
        )
        self.id = cluster.submit("-p", slots, "-pym", "streamphi.flink", "--tables", tables)

    def seconds(self, messages):
        """Until Flink's counter has them all. It is read up to about half a second late."""
        rows = [{"topic": topic, "payload": payload} for topic, payload in messages]
        sample.write(self._source / ".next", rows).rename(self._source / f"{self._sent}.jsonl")
        start, self._sent = time.perf_counter(), self._sent + len(messages)
        cluster = self._cluster
        cluster.wait(self.id, lambda: cluster.total(self.id, ".events") >= self._sent, 600)
        return time.perf_counter() - start

    def rate(self, messages):
        cut = len(messages) // WARMING
        self.seconds(messages[:cut])
        return len(messages[cut:]) / self.seconds(messages[cut:])

    def checkpoint(self):
        """The bytes and the milliseconds of a new one."""
        cluster, path = self._cluster, f"jobs/{self.id}/checkpoints"
        asked = cluster.ask(path, {})["request-id"]
        done = cluster.wait(self.id, lambda: cluster.ask(f"{path}/{asked}").get("operation"))
        details = cluster.ask(f"{path}/details/{done['checkpointId']}")
        return details["state_size"], details["end_to_end_duration"]


def main(options):
    symbols = streams.symbols(options.folder, "log_hdfs")
    messages = dealt(symbols, "few", FEW, options.messages // FEW)
    warm_up()
    with tempfile.TemporaryDirectory() as name:
        daemon = daemon_rate(folder := Path(name), messages)
        print(f"The daemon: {daemon:,.0f}/s", file=sys.stderr)
        with Cluster(folder, quick=False) as cluster:
            one = (job := Job(cluster, folder, 1)).rate(messages)
            print(f"One slot: {one:,.0f}/s", file=sys.stderr)
            cluster.stop(job.id, folder / "savepoints")
            two = (job := Job(cluster, folder, 2)).rate(messages)
            print(f"Two slots: {two:,.0f}/s", file=sys.stderr)
            job.seconds(dealt(symbols, "many", MANY, options.events))
            size, milliseconds = job.checkpoint()
    work = f"A checkpoint with {MANY:,} more streams, of {options.events} events each"
    streams.print_table(
        ["Work, with `log_hdfs`", "Flink", "Against", "Ratio"],
        [
            (
                "One slot",
                f"{one:,.0f}/s",
                f"The daemon: {daemon:,.0f}/s",
                f"{one / daemon:.2f}",
            ),
            ("Two slots", f"{two:,.0f}/s", "One slot", f"{two / one:.2f}"),
            (work, f"{size / 2**20:.1f} MiB in {milliseconds:,} ms", "", ""),
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.flink", description=__doc__)
    parser.add_argument("--folder", type=Path, default=streams.FOLDER, help="of .csv.gz streams")
    parser.add_argument("--messages", type=int, default=300_000, help="for each rate")
    parser.add_argument("--events", type=int, default=30, help="a stream, for the checkpoint")
    main(parser.parse_args())
