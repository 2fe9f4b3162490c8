"""The daemon at its limits, with default settings: one endless stream, and endless keys.

The events are simulated. How long the loop is held is the slowest answer of /healthz, asked every
few milliseconds while selections, prunes and snapshots happen.
"""

import json
import random
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from itertools import chain

import psutil

from benchmarks import streams
from benchmarks.load import Load
from tests.e2e.servers import MOSQUITTO, Broker, Daemon

BATCH = 500
SYMBOLS = [f"s{n}" for n in range(200)]


@contextmanager
def running(folder, name):
    """A daemon, a load for it, and a list that gathers its answer times."""
    waits, stop = [], threading.Event()

    def probe():
        with closing(HTTPConnection("127.0.0.1", daemon.port)) as connection:
            while not stop.wait(0.005):
                start = time.perf_counter()
                connection.request("GET", "/healthz")
                connection.getresponse().read()
                waits.append(time.perf_counter() - start)

    with (
        Broker(folder) as broker,
        Daemon(broker, folder, name=name) as daemon,
        Load(broker, "streamphi/predictions/#") as load,
    ):
        prober = threading.Thread(target=probe)
        prober.start()
        try:
            yield daemon, load, waits
        finally:
            stop.set()
            prober.join()


def mib(daemon):
    return psutil.Process(daemon.process.pid).memory_info().rss / 2**20


def endless_stream(folder, tenth, rng):
    seconds, memory = [], []
    with running(folder, "endless") as (daemon, load, waits):
        for _ in range(10):
            messages = []
            for _ in range(tenth // BATCH):
                messages.append(
                    ("streamphi/events/noise", json.dumps(rng.choices(SYMBOLS, k=BATCH)))
                )
                time.sleep(0)  # Or the prober would time this loop's hold on the GIL.
            seconds.append(load.seconds(messages, window=20))
            memory.append(mib(daemon))
        counts = (
            daemon.metric(f"streamphi_{name}")
            for name in ("selection_seconds_count", "snapshots_total")
        )
        work = "Longest hold of the loop, over {:.0f} selections and {:.0f} snapshots".format(
            *counts
        )
    yield (
        f"{10 * tenth:,} random events on one stream: memory after each tenth",
        ", ".join(f"{size:.0f}" for size in memory) + " MiB",
    )
    figure = f"{seconds[-1] / seconds[1]:.2f} ({seconds[-1]:.1f} s against {seconds[1]:.1f} s)"
    yield "Time of the last tenth over the second's", figure
    yield work, f"{1000 * max(waits):.0f} ms"


def endless_keys(folder, tenth, rng):
    memory, scrapes = [], []
    with running(folder, "keys") as (daemon, load, _):
        for first in range(0, 10 * tenth, tenth):
            events = [{"symbol": rng.choice("abc"), "key": first + n} for n in range(tenth)]
            batches = (json.dumps(events[at : at + BATCH]) for at in range(0, tenth, BATCH))
            load.seconds([("streamphi/events/orders", batch) for batch in batches], window=20)
            memory.append(f"{mib(daemon):.0f}")
            scrapes.append(daemon.get("/metrics")[1].count("\n"))
    yield (
        f"{10 * tenth:,} keys: memory after each tenth",
        f"{', '.join(memory)} MiB",
    )
    yield "Lines of `/metrics`, first and last", f"{scrapes[0]} and {scrapes[-1]}"


def main(options):
    if not MOSQUITTO:
        raise SystemExit("this benchmark needs Mosquitto")
    rng, scale = random.Random(0), 50 if options.quick else 1
    with tempfile.TemporaryDirectory() as folder:
        rows = chain(
            endless_stream(folder, 1_000_000 // scale, rng),
            endless_keys(folder, 100_000 // scale, rng),
        )
        streams.print_table(["Work, with simulated events", "Figure"], rows)
