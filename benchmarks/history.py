"""How long a page of a million simulated alerts takes, and how long a stream waits meanwhile.

The alerts cover 80 days and 100 streams, of which one has half. They go through the store's own
filing. While a page is fetched again and again, one event at a time goes through Mosquitto.
"""

import json
import random
import statistics
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.scrape import round_trips_ms
from streamphi import Learner
from streamphi.core.alerts.book import alert_id
from streamphi.core.values import Alert
from streamphi.store import Store
from streamphi.store.alert_history import AlertHistory
from streamphi.store.database import FILE
from streamphi.stream.entries import Told
from streamphi.stream.stream import Stream
from tests.e2e.servers import Broker, Daemon

STREAMS, DAYS, ALERTS_PER_COMMIT = 100, 80, 1000
KINDS = {"session": 600, "unusual": 300, "target": 99, "silence": 1}
SEARCHES = {
    "Nothing": None,
    "All streams": "/api/alerts",
    "The largest stream": "/api/alerts?name=s0",
    "Its rarest kind": "/api/alerts?name=s0&kind=silence",
    "A kind that it never had": "/api/alerts?name=s0&kind=rate",
    "One of its keys": "/api/alerts?name=s0&key=order-7",
    "Its oldest days": "/api/alerts?name=s0&before=78d",
    "The page's card": "/page/alerts?name=s0",
}


def fill(folder: Path, count: int) -> None:
    """Store that many alerts, each with its clearing, and print what that took."""
    draw, first = random.Random(1), time.time() - DAYS * 86_400
    with Store(folder) as store:
        for number in range(STREAMS):
            store.save(Stream(f"s{number}", Learner()))
        seconds = 0.0
        for seq, kind in enumerate(draw.choices([*KINDS], [*KINDS.values()], k=count), 1):
            stream = f"s{draw.randrange(STREAMS) if seq % 2 else 0}"
            now, key = first + DAYS * 86_400 * seq / count, f"order-{draw.randrange(count // 10)}"
            alert = Alert(kind=kind, state="raised", seq=seq, time=now, key=key)
            alert.signature, alert.message = f"{seq % 50:012x}", "missing ship"
            alert.alert_id = alert_id(alert)
            ended = Alert(kind=kind, state="cleared", seq=seq, time=now, alert_ids=[alert.alert_id])
            raised = Told(2 * seq, alert, now, trail=["cart", "pay", "pack", "done"])
            store.journal.next.entries += [
                (stream, raised),
                (stream, Told(2 * seq + 1, ended, now)),
            ]
            if seq % ALERTS_PER_COMMIT == 0:
                began = time.process_time()
                store.commit(store.journal.take())
                seconds += time.process_time() - began
        reckoned = AlertHistory(store.catalogue).size_bytes()
    on_disk = (folder / FILE).stat().st_size
    print(f"{count:,} alerts: {1e6 * seconds / count:.0f} µs of CPU each to file and clear, and")
    print(f"{on_disk / count:.0f} bytes each on the disk, reckoned as {reckoned / count:.0f}.\n")


def measure(broker: Broker, daemon: Daemon, path: str | None, seconds: float) -> list[str]:
    done, fetches, rows = threading.Event(), [], ""
    with ThreadPoolExecutor(1) as pool:
        probing = pool.submit(round_trips_ms, broker, done)
        end = time.perf_counter() + seconds
        while (began := time.perf_counter()) < end:
            if path:
                status, text = daemon.get(path)
                fetches.append(1000 * (time.perf_counter() - began))
                assert status == 200, text
                answer = json.loads(text)
                rows = str(answer["count"] if "count" in answer else len(answer["alerts"]))
            time.sleep(0.05)
        done.set()
    trips = sorted(probing.result())
    page = [f"{of(fetches):.0f} ms" if fetches else "" for of in (statistics.median, max)]
    return [rows, *page, *(f"{trips[int(at * (len(trips) - 1))]:.1f} ms" for at in (0.5, 0.99, 1))]


def main(options):
    count, seconds = (20_000, 0.5) if options.quick else (1_000_000, 5)
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder) / "state", count)
        with Broker(folder) as broker, Daemon(broker, folder) as daemon:
            print("| Fetching | Alerts | Page, median | Longest | Event, median | p99 | Longest |")
            print("|---|--:|--:|--:|--:|--:|--:|")
            for name, path in SEARCHES.items():
                print(f"| {' | '.join([name, *measure(broker, daemon, path, seconds)])} |")
