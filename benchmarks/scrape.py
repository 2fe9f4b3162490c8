"""How long a prediction can wait while Prometheus scrapes a daemon with 10,000 streams.

One event at a time goes through Mosquitto, and the next as soon as its prediction is back. So one
is always in flight, and any stall of the daemon shows in full.
"""

import queue
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.e2e.servers import Broker, Client, Daemon

CONFIG = """
[[model.targets]]
name = "soon"
symbols = ["c"]
within = 3
threshold = 0.9
"""


def fill(client: Client, daemon: Daemon, streams: int) -> None:
    for i in range(1, streams + 1):
        client.publish(f"streamphi/events/s{i}", list("abc" * 10), wait=i % 200 == 0)
    while daemon.metric("streamphi_events_total") < 30 * streams:
        time.sleep(1)


def round_trips_ms(broker: Broker, done: threading.Event) -> list[float]:
    answers: queue.SimpleQueue[float] = queue.SimpleQueue()
    trips: list[float] = []
    with Client(broker, ["streamphi/predictions/probe"]) as probe:
        probe.paho.on_message = lambda *got: got[2].retain or answers.put(time.perf_counter())
        while not done.is_set():
            sent = time.perf_counter()
            probe.publish("streamphi/events/probe", "ab"[len(trips) % 2], wait=False)
            trips.append(1000 * (answers.get(timeout=60) - sent))
    return trips


def measure(broker: Broker, daemon: Daemon, path: str | None, seconds: float) -> str:
    """A table's row for round trips while `path`, if any, is fetched again and again."""
    done, fetches = threading.Event(), []
    with ThreadPoolExecutor(1) as pool:
        probing = pool.submit(round_trips_ms, broker, done)
        end = time.perf_counter() + seconds
        while (began := time.perf_counter()) < end:
            if path:
                status, _ = daemon.get(path)
                assert status == 200, status
                fetches.append(time.perf_counter() - began)
            time.sleep(0.1)
        done.set()
    trips = sorted(probing.result())
    cells = (
        f"`{path}`" if path else "nothing",
        f"{1000 * statistics.median(fetches):.0f} ms" if fetches else "",
        f"{len(trips):,}",
        *(f"{trips[int(share * (len(trips) - 1))]:.1f} ms" for share in (0.5, 0.99, 1)),
    )
    return f"| {' | '.join(cells)} |"


def main(options):
    streams, seconds = (200, 1) if options.quick else (10_000, 15)
    with (
        tempfile.TemporaryDirectory() as folder,
        Broker(folder) as broker,
        Daemon(broker, folder, config=CONFIG) as daemon,
    ):
        with Client(broker, filters=()) as client:
            fill(client, daemon, streams)
        print(f"From event to prediction, with {streams:,} streams:\n")
        print("| While fetching | A fetch takes | Events | Median | p99 | Longest |")
        print("|---|--:|--:|--:|--:|--:|")
        for path in (None, "/metrics", "/api/streams"):
            print(measure(broker, daemon, path, seconds))
