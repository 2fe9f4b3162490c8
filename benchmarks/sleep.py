"""Very many streams, most of them asleep: memory, the start after a kill, and waking.

The events are simulated. Each stream gets its 100 in one message. A second table has streams that
take turns, of which only some fit in memory.
"""

import json
import random
import shutil
import statistics
import tempfile
import time
from itertools import chain
from pathlib import Path

import psutil

from benchmarks import streams
from benchmarks.load import Load
from tests.e2e.servers import MOSQUITTO, Broker, Daemon, until

EVENTS, GROUP, STARTS = 100, 2000, 3
TURN_EVENTS, FITTING = 1000, 0.8  # What a stream has learnt before the turns; the share that fits.


def seconds_to_start(daemon):
    """From the process's start to /readyz, after a kill."""
    daemon.kill()
    began = time.perf_counter()
    daemon.start()
    return time.perf_counter() - began


def fill(daemon, load, count, rng):
    """Returns the highest resident memory, in MiB."""
    peak = 0
    for first in range(0, count, GROUP):
        names = range(first, min(first + GROUP, count))
        batches = (json.dumps(rng.choices("abcde", [9, 4, 2, 1, 1], k=EVENTS)) for _ in names)
        load.seconds(
            [(f"streamphi/events/{n}", b) for n, b in zip(names, batches, strict=True)], 200
        )
        peak = max(peak, psutil.Process(daemon.process.pid).memory_info().rss)
    return peak / 2**20


def rows(folder, count, rng):
    with (
        Broker(folder) as broker,
        Daemon(broker, folder, "--set", "limits.memory_mib=256") as daemon,
        Load(broker, "streamphi/predictions/#") as load,
    ):
        empty = statistics.median(seconds_to_start(daemon) for _ in range(STARTS))
        began = time.perf_counter()
        peak = fill(daemon, load, count, rng)
        rate = count / (time.perf_counter() - began)
        awake = daemon.metric("streamphi_streams_awake")
        yield f"Peak memory, with {awake:,.0f} awake", f"{peak:.0f} MiB"
        yield "New streams a second", f"{rate:.0f}"

        # The first kill falls while the last streams are being stored. The worst start counts.
        full = max(seconds_to_start(daemon) for _ in range(STARTS))
        figure = f"{full / empty:.2f} ({full:.1f} s against {empty:.1f} s)"
        yield "Ready after a kill, over an empty daemon's time", figure
        until(lambda: daemon.metric("streamphi_events_total") == count * EVENTS)

        asleep = rng.sample(range(count // 2), min(1000, count // 2))
        for what in ("asleep", "awake"):
            waits = sorted(load.latencies([(f"streamphi/events/{n}", "a") for n in asleep], 100))
            median, p99 = (1000 * waits[int(share * len(waits))] for share in (0.5, 0.99))
            yield (
                f"Event to prediction, {what}: median; p99",
                f"{median:.1f}; {p99:.1f} ms",
            )
        for path in ("/metrics", "/api/streams"):
            began = time.perf_counter()
            daemon.get(path)
            yield f"`{path}` takes", f"{1000 * (time.perf_counter() - began):.0f} ms"
        size = sum(path.stat().st_size for path in Path(folder, "state").rglob("*"))
        yield "On the disk, a stream", f"{size / count / 1000:.0f} kB"


def cpu_of_turns(broker, folder, memory_mib, rounds, window):
    """The daemon's seconds of CPU for a message, and the share of messages that woke a stream."""
    shutil.rmtree(Path(folder, "turns"), ignore_errors=True)
    shutil.copytree(Path(folder, "state"), Path(folder, "turns"))
    limit = "--set", f"limits.memory_mib={memory_mib}"
    with (
        Daemon(broker, folder, *limit, name="turns") as daemon,
        Load(broker, "streamphi/predictions/#") as load,
    ):
        process, settling = psutil.Process(daemon.process.pid), len(rounds) // 5
        load.seconds([*chain(*rounds[:settling])], window)
        woken = daemon.metric("streamphi_wake_seconds_count")
        cpu = sum(process.cpu_times()[:2])
        load.seconds(messages := [*chain(*rounds[settling:])], window)
        cpu = sum(process.cpu_times()[:2]) - cpu
        woken = daemon.metric("streamphi_wake_seconds_count") - woken
        daemon.stop()
    return cpu / len(messages), woken / len(messages)


def turns(folder, count, rounds, rng):
    """Each round has one message for each stream, in the same order."""
    topics = [f"streamphi/events/{n}" for n in range(count)]

    def symbols(k):
        return rng.choices("abcde", [9, 4, 2, 1, 1], k=k)

    with Broker(folder) as broker:
        with Daemon(broker, folder) as daemon, Load(broker, "streamphi/predictions/#") as load:
            load.seconds([(topic, json.dumps(symbols(TURN_EVENTS))) for topic in topics], 200)
            daemon.wait_metric("streamphi_events_total", count * TURN_EVENTS)
            mib = daemon.metric("streamphi_memory_bytes") / 2**20
            daemon.stop()
        sent = [[*zip(topics, symbols(count), strict=True)] for _ in range(rounds)]
        for pace, window in [("In a backlog", 2000), ("A few at a time", 8)]:
            whole, _ = cpu_of_turns(broker, folder, round(10 * mib), sent, window)
            part, woken = cpu_of_turns(broker, folder, round(FITTING * mib), sent, window)
            micros = (f"{1e6 * seconds:,.0f} µs" for seconds in (whole, part))
            yield pace, *micros, f"{woken:.0%}", f"{part / whole:.1f}"


def main(options):
    if not MOSQUITTO:
        raise SystemExit("this benchmark needs Mosquitto")
    count = 200 if options.quick else options.streams
    with tempfile.TemporaryDirectory() as folder:
        title = f"{count:,} simulated streams of {EVENTS} events, with `memory_mib = 256`"
        streams.print_table([title, "Figure"], rows(folder, count, random.Random(0)))
    count, rounds = (30, 10) if options.quick else (200, 100)
    with tempfile.TemporaryDirectory() as folder:
        title = f"CPU a message, dealt round {count} streams"
        header = [title, "All fit", f"{FITTING:.0%} fit", "Wakings", "Ratio"]
        streams.print_table(header, turns(folder, count, rounds, random.Random(0)))
