"""The daemon's time to ready, beside that of the last release, and what it holds when idle."""

import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks import streams
from benchmarks.daemon import idling
from tests.e2e.servers import ROOT, Broker, Daemon

RELEASE = "c272981"


def starts(broker, folder, source, idle_seconds):
    """Seconds to ready, MiB and the percentage of a core: with a cold kernel cache, then warm."""
    env = {
        "NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=folder),
        "PYTHONPATH": str(source),
        "PYTHONSAFEPATH": "1",  # Or the working directory's streamphi would run.
    }
    for _ in range(2):
        start = time.perf_counter()
        own = Path(tempfile.mkdtemp(dir=folder))
        with Daemon(broker, own, "--set", f"mqtt.client_id={own.name}", env=env) as daemon:
            yield time.perf_counter() - start, *idling(daemon, idle_seconds)


def main(options):
    with tempfile.TemporaryDirectory() as folder, Broker(folder) as broker:
        release = Path(folder, RELEASE)
        for command in (["clone", "-q", ROOT, release], ["-C", release, "checkout", "-q", RELEASE]):
            subprocess.run(["git", *command], check=True)
        seconds = 1 if options.quick else 10
        ours, theirs = ([*starts(broker, folder, source, seconds)] for source in (ROOT, release))
    lines = []
    for work, warm, column, form in [
        ("Time to ready, cold kernel cache", 0, 0, "{:.1f} s"),
        ("Time to ready, warm kernel cache", 1, 0, "{:.1f} s"),
        ("Memory after a cold start", 0, 1, "{:.0f} MiB"),
        ("Memory after a warm start", 1, 1, "{:.0f} MiB"),
        ("Idle, share of a core", 1, 2, "{:.2f}%"),
    ]:
        now, before = ours[warm][column], theirs[warm][column]
        ratio = f"{now / before:.2f}" if column == 0 else ""
        lines.append([work, form.format(now), form.format(before), ratio])
    streams.print_table(["An empty daemon", "Now", "The last release", "Ratio"], lines)
