"""What the daemon knows of itself as it runs. The page and the metrics read it."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from streamphi.daemon.recent_readings import RecentReadings
from streamphi.mqtt import ConnectionStatus
from streamphi.wire.skips import Cause

_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_MANY = 50  # Values, from which numpy is quicker.
_BITS = (0.1, 0.5, 1, 2, 4, 8, 12, 16, 24)

SKIPS = {
    "redelivered": "The broker sent a message again that was already stored.",
    "too_many_streams": "It would start a stream past limits.streams.",
    "internal_error": "Lost through a fault in streamphi. The log has the details.",
}
"""Why the daemon itself skips something. The decoder and the streams have further reasons."""


@dataclass(slots=True)
class SkipSource:
    """Where skips of one reason came from: a topic or, if they had been read by then, a stream."""

    where: str
    since: float
    time: float = 0.0  # Of the latest, whose `cause` is kept.
    count: int = 0
    cause: Cause | None = None


class Histogram:
    """`counts[i]` values fell in the bucket that ends with `edges[i]`; the last has no end."""

    def __init__(self, edges: tuple[float, ...] = _SECONDS) -> None:
        self.edges = edges
        self.counts = [0] * (len(edges) + 1)
        self.sum = 0.0

    def observe(self, values: Sequence[float]) -> None:
        edges, counts = self.edges, self.counts
        if len(values) < _MANY:
            for value in values:
                counts[bisect_left(edges, value)] += 1
                self.sum += value
            return
        array = np.array(values)
        for bucket, count in enumerate(np.bincount(np.searchsorted(edges, array)).tolist()):
            counts[bucket] += count
        self.sum += float(array.sum())


@dataclass
class Status(ConnectionStatus):
    """Counts run from the start of the process."""

    started: bool = False  # The kernels are compiled, and the stored streams fit the config.
    skips: Counter[str] = field(default_factory=Counter)
    skips_since: dict[str, float] = field(default_factory=dict)  # By reason.
    skip_sources: dict[str, dict[str, SkipSource]] = field(default_factory=dict)  # Latest last.
    faults: int = 0  # streamphi's own, whether or not they cost an event.
    reloads: Counter[str] = field(default_factory=Counter)  # applied, refused.
    readings: RecentReadings = field(default_factory=RecentReadings)

    store_problems: dict[str, str] = field(default_factory=dict)  # By what can't be written.
    store_failures: int = 0
    snapshots: int = 0
    damaged_snapshots: int = 0
    last_snapshot_time: float | None = None

    alertmanager_sent: int = 0
    alertmanager_failures: int = 0
    alertmanager_failing: bool = False

    shrinks: int = 0
    sleeps: int = 0
    conflicts: dict[str, str] = field(default_factory=dict)  # Stream: the other replica's id.
    suppressed_log_lines: int = 0

    latency_seconds: Histogram = field(default_factory=Histogram)
    selection_seconds: Histogram = field(default_factory=Histogram)
    commit_seconds: Histogram = field(default_factory=Histogram)
    wake_seconds: Histogram = field(default_factory=Histogram)
    loop_lag_seconds: Histogram = field(default_factory=Histogram)
    surprise_bits: Histogram = field(default_factory=lambda: Histogram(_BITS))

    @property
    def all_skips(self) -> Counter[str]:
        return self.skips + Counter(redelivered=self.redelivered)

    @property
    def why_not_ready(self) -> str | None:
        if not self.started:
            return "starting: compiling kernels and opening the stored streams"
        if self.store_problems:
            return next(iter(self.store_problems.values()))
        return None if self.subscribed else self.connection_problem or "connecting to the broker"

    @property
    def ready(self) -> bool:
        return self.why_not_ready is None
