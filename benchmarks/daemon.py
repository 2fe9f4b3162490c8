"""The daemon on Mosquitto beside a plain echo loop: speed, latency and many streams.

Settings are the defaults, so durability is on. The state lies in the temporary folder (TMPDIR),
which should be on a real disk. Rates and latencies are medians of rounds that take turns.
"""

import json
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime
from itertools import chain, cycle, islice

import psutil

from benchmarks import streams
from benchmarks.load import Load
from tests.e2e.servers import MOSQUITTO, ROOT, Broker, Daemon, Server

BATCH = 500
RATE = 1000
BUDGET = "--set", 'model.targets=[{name = "t", symbols = ["3"], within = "1m", budget = 0.05}]'
ANSWERS = "streamphi/predictions/#"


class Echo(Server):
    def __init__(self, broker):
        self._port = broker.port

    def start(self):
        self.spawn([sys.executable, "-P", str(ROOT / "benchmarks/echo.py"), str(self._port)])
        self.wait_log("subscribed")
        return self


def p99(values):
    return statistics.quantiles(values, n=100)[98]


def log_records(rows, topics):
    """As `config/service.toml` takes them, dealt round some streams.

    The times are simulated: from now on, 5,000 a second.
    """
    start, rows = time.time(), [*streams.interleaved(rows)]
    for number in range(len(rows)):
        turn, stream = divmod(number, topics)
        topic, row = f"logs/hdfs{stream}", rows[turn]
        what = {"event": "logout"} if row["symbol"] == "END" else {"cluster_id": int(row["symbol"])}
        stamp = datetime.fromtimestamp(start + number / 5000, UTC).isoformat("T", "milliseconds")
        yield topic, json.dumps({"session": row["case"], **what, "ts": stamp, "id": f"l-{number}"})


def one_round(folder, rows, scale):
    """Rates and latencies by name. Each contender has a new broker, and starts from nothing."""
    symbols, found = cycle(row["symbol"] for row in rows), {}

    def singles(topic, count):
        return [(topic, symbol) for symbol in islice(symbols, count // scale)]

    with Broker(folder) as broker, Echo(broker), Load(broker, "echo/out") as load:
        messages = singles("echo/in", 6000)
        found["echo"] = len(messages) / load.seconds(messages)
        found["echo p99"] = p99(load.latencies(singles("echo/in", 3000), RATE))
    topic = "streamphi/events/hdfs"
    with Broker(folder) as broker, Daemon(broker, folder), Load(broker, ANSWERS) as load:
        messages = singles(topic, 40_000)
        found["single"] = len(messages) / load.seconds(messages)
        messages = [(topic, json.dumps([*islice(symbols, BATCH)])) for _ in range(600 // scale)]
        found["batched"] = len(messages) * BATCH / load.seconds(messages, window=40)
        found["p99"] = p99(load.latencies(singles(topic, 3000), RATE))
    service = ROOT / "config/service.toml"
    for name, topics, options in [("service", 1, ()), ("target", 1, BUDGET), ("dealt", 20, BUDGET)]:
        with (
            Broker(folder) as broker,
            Daemon(broker, folder, *options, config=service, name=name),
            Load(broker, ANSWERS) as load,
        ):
            messages = [*islice(log_records(rows, topics), 40_000 // scale)]
            found[name] = len(messages) / load.seconds(messages)
    return found


def speed_rows(rows, scale):
    rounds = []
    for _ in range(3 if scale == 1 else 1):
        with tempfile.TemporaryDirectory() as folder:
            rounds.append(one_round(folder, rows, scale))
    middle = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
    for name, work in [
        ("service", "One prediction a message, through `config/service.toml`"),
        ("target", "The same, and a timed target with a budget"),
        ("dealt", "That, dealt round 20 streams"),
        ("single", "One prediction a message, bare symbols"),
        ("batched", f"Events in batches of {BATCH}"),
    ]:
        ratios = streams.spread(each[name] / each["echo"] for each in rounds)
        yield work, f"{middle[name]:,.0f}/s", f"{middle['echo']:,.0f}/s", ratios
    times = (f"{1000 * middle[name]:.2f} ms" for name in ("p99", "echo p99"))
    ratios = streams.spread(each["p99"] / each["echo p99"] for each in rounds)
    yield f"p99 latency at {RATE:,} messages a second", *times, ratios


def idling(daemon, seconds):
    """MiB, and the percentage of one core."""
    process = psutil.Process(daemon.process.pid)
    time.sleep(seconds / 10)
    process.cpu_percent()
    time.sleep(seconds)
    return process.memory_info().rss / 2**20, process.cpu_percent()


def stream_rows(folder, symbols, scale):
    """The same 30 messages for each stream, dealt round, to few and to ten times as many."""
    costs, events = [], [*islice(symbols, 30)]
    for count in (1000 // scale, 10_000 // scale):
        with Broker(folder) as broker, Daemon(broker, folder, name=f"many-{count}") as daemon:
            messages = [(f"streamphi/events/{n}", event) for event in events for n in range(count)]
            with Load(broker, ANSWERS) as load:
                costs.append(load.seconds(messages) / len(messages))
            if len(costs) == 2:
                percent = idling(daemon, 20 / scale)[1]
    figure = f"{1e6 * costs[1]:.0f} µs against {1e6 * costs[0]:.0f} µs"
    work = f"A message among {count:,} streams, against {count // 10:,}"
    yield work, figure, "", f"{costs[1] / costs[0]:.2f}"
    yield f"Idle with {count:,} streams, share of a core", f"{percent:.2f}%", "", ""


def main(options):
    if not MOSQUITTO:
        raise SystemExit("this benchmark needs Mosquitto")
    rows, scale = streams.rows(options.folder, "log_hdfs"), 20 if options.quick else 1
    with tempfile.TemporaryDirectory() as folder:
        symbols = (row["symbol"] for row in rows)
        lines = chain(speed_rows(rows, scale), stream_rows(folder, symbols, scale))
        header = ["Work, with `log_hdfs`", "streamphi", "Echo", "Ratio"]
        streams.print_table(header, lines)
