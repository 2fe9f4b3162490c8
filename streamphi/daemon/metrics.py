"""Prometheus metrics, read at scrape time. `docs/metrics.md` lists them.

A scrape runs on the loop in slices of a few milliseconds, so that no prediction waits for it.
Labels come from stream names, the config and closed sets: never from a symbol or a key.
"""

import asyncio
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from itertools import accumulate, chain

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from streamphi.daemon.config import Config
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import SKIPS, Histogram, Status
from streamphi.daemon.stream_metrics import Rest, StreamMetrics
from streamphi.store.alert_history import AlertHistory
from streamphi.store.catalogue import Listed
from streamphi.wire.skips import REASONS

_LATEST_STREAMS = 100  # Of those without a label, for the times of the latest event and switch.
_SLICE_SECONDS = 0.004
_REST_SECONDS = 0.002  # A message takes several turns of the loop, so one turn's rest is too short.


class Metrics:
    """The text of `/metrics`."""

    def __init__(self, config: Config, status: Status, registry: Registry) -> None:
        self._config, self._status, self._registry = config, status, registry
        self._of_streams = StreamMetrics()
        self._process = ProcessCollector(registry=None)
        self._version = version("streamphi")
        self._one_at_a_time = asyncio.Lock()

    async def scrape(self) -> bytes:
        clock = asyncio.get_running_loop().time
        parts: list[bytes] = []
        async with self._one_at_a_time:
            streams = await self._streams() if self._status.started else ()
            rested, previous = clock(), None
            for family in chain(self._families(), streams):
                if family is not None:
                    text = generate_latest(_One(family))
                    # A family may come in pieces, and has its HELP and TYPE lines only once.
                    parts.append(text.split(b"\n", 2)[2] if family.name == previous else text)
                    previous = family.name
                if clock() - rested > _SLICE_SECONDS:
                    await asyncio.sleep(_REST_SECONDS)
                    rested = clock()
        return b"".join(parts)

    async def _streams(self) -> Iterator[Metric | None]:
        registry, most = self._registry, self._config.limits.labelled_streams
        catalogue, last_id = registry.threads_catalogue, 0
        await registry.summarise()
        oldest = await asyncio.to_thread(catalogue.oldest, most)
        if oldest:
            last_id = oldest[-1].id
        latest = await asyncio.to_thread(catalogue.latest, _LATEST_STREAMS, last_id)
        if len(oldest) < most:  # Some may have begun since the last commit.
            tails = (awake.tail for awake in registry.awake.values())
            begun = sorted(Listed(t.id, t.name, None) for t in tails if t.id > last_id)
            oldest += begun[: most - len(oldest)]
        known = ((name, registry.summary(name, stored)) for _, name, stored in oldest)
        labelled = {name: summary for name, summary in known if summary}
        rest = None
        if registry.journal.count > most:
            rest = Rest(dict(registry.journal.sums), [s for _, _, s in latest if s])
        return self._of_streams.families(labelled, rest, self._config.settings)

    def _families(self) -> Iterator[Metric]:
        status, registry = self._status, self._registry
        yield from self._process.collect()
        yield _gauges("build_info", "1, with the version.", "version", {self._version: 1})
        yield _gauge("ready", "1 while /readyz answers 200.", status.ready)
        yield from _connection(status)
        yield from _store(status, registry)
        yield from _bounds(status, self._config, registry)
        yield from _histograms(status)
        yield from _alertmanager(status)
        yield _counters(
            "reloads",
            "Reloads of the config.",
            "result",
            {"applied": 0, "refused": 0} | status.reloads,
        )
        if status.started:  # Until then it would seem to rise from 0.
            lost = registry.journal.sums["lost_events"]
            size = AlertHistory(registry.catalogue).size_bytes()
            yield _gauge("history_bytes", "What limits.history_bytes bounds.", size)
            yield _gauge("events_lost", "Events that a fault kept from being learnt.", lost)


@dataclass
class _One(Collector):
    """`generate_latest` takes only a collector."""

    family: Metric

    def collect(self) -> Iterable[Metric]:
        return [self.family]


def _connection(status: Status) -> Iterator[Metric]:
    yield _gauge("mqtt_connected", "1 while connected to the broker.", status.connected)
    yield _counter("mqtt_connections", "Connections made to the broker.", status.connections)
    yield _counters(
        "mqtt_refusals",
        "Logins, subscriptions and publishes that the broker refused.",
        "kind",
        dict.fromkeys(("login", "subscription", "publish"), 0) | status.refusals,
    )
    yield _counter("messages_received", "Messages from the broker.", status.messages)
    yield _counter("messages_published", "Messages to the broker.", status.published)
    # Every known reason starts at 0, or `increase` would miss its first skip.
    yield _counters(
        "messages_skipped",
        "Messages, or items of a batch, that gave no event.",
        "reason",
        dict.fromkeys(REASONS | SKIPS, 0) | status.all_skips,
    )
    yield _counter("faults", "Faults in streamphi itself. The log has each.", status.faults)
    yield _gauge("stream_conflicts", "Streams that another replica claims.", len(status.conflicts))


def _store(status: Status, registry: Registry) -> Iterator[Metric]:
    yield _gauge("store_healthy", "0 while the disk fails.", not status.store_problems)
    yield _counter("store_failures", "Failed writes to the store.", status.store_failures)
    yield _gauge("journal_bytes", "What limits.journal_bytes bounds.", registry.journal.kept_bytes)
    yield _counter("snapshots", "Snapshots written.", status.snapshots)
    yield _counter("snapshots_damaged", "Snapshots found damaged.", status.damaged_snapshots)
    yield _gauge("streams_unreadable", "Streams that can't be loaded.", len(registry.unreadable))
    if (written := status.last_snapshot_time) is not None:
        yield _gauge("last_snapshot_timestamp_seconds", "When one was last written.", written)


def _bounds(status: Status, config: Config, registry: Registry) -> Iterator[Metric]:
    limits, streams, remembered = config.limits, registry.journal.count, config.decoder.memory
    yield _gauges("limit", "Each setting of [limits].", "limit", limits.model_dump())
    yield _gauge("streams", "Streams held, awake or asleep.", streams)
    yield _gauge("streams_awake", "Streams in memory.", len(registry.awake))
    yield _counter("stream_sleeps", "Times that a stream went to sleep.", status.sleeps)
    unlabelled = max(0, streams - limits.labelled_streams)
    yield _gauge("streams_unlabelled", "Streams that are summed under one label.", unlabelled)
    yield _gauge("memory_bytes", "What limits.memory_mib bounds.", registry.awake.memory_bytes)
    yield _counter("memory_shrinks", "Models pruned at limits.memory_mib.", status.shrinks)
    yield _gauge("remembered", "Values of topics that inputs remember.", len(remembered))
    yield _counter("remembered_evicted", "Dropped at limits.remembered.", remembered.evicted)
    yield _gauge("backlog_messages", "Read and not yet acknowledged.", status.incoming_messages)
    yield _gauge("backlog_bytes", "Read and not yet learnt and stored.", status.incoming_bytes)
    yield _counter("reading_pauses", "Pauses at limits.incoming_bytes.", status.pauses)
    yield _counter("backlogs_cut", "Probably cut at the broker's limit.", status.cut_backlogs)
    yield _gauge("outgoing_bytes", "Waiting to be sent to the broker.", status.outgoing_bytes)
    yield _counter("outgoing_dropped", "Dropped at limits.outgoing_bytes.", status.outgoing_dropped)
    yield _counter("log_lines_suppressed", "Past limits.log_lines.", status.suppressed_log_lines)


def _alertmanager(status: Status) -> Iterator[Metric]:
    yield _counter("alertmanager_sent", "Alerts sent, with repeats.", status.alertmanager_sent)
    yield _counter("alertmanager_failures", "Failed sendings.", status.alertmanager_failures)
    yield _gauge("alertmanager_failing", "1 while sending fails.", status.alertmanager_failing)


def _histograms(status: Status) -> Iterator[Metric]:
    yield _histogram("latency_seconds", "From message to prediction.", status.latency_seconds)
    yield _histogram("selection_seconds", "Time a selection took.", status.selection_seconds)
    yield _histogram("commit_seconds", "Time a commit took.", status.commit_seconds)
    yield _histogram("wake_seconds", "Time a stream took to wake.", status.wake_seconds)
    yield _histogram("loop_lag_seconds", "How late the event loop ran.", status.loop_lag_seconds)
    yield _histogram(
        "event_surprise", "Each judged event's surprise, in bits.", status.surprise_bits
    )


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"streamphi_{name}", meaning, value)


def _counter(name: str, meaning: str, value: float) -> Metric:
    return CounterMetricFamily(f"streamphi_{name}", meaning, value)


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(GaugeMetricFamily(f"streamphi_{name}", meaning, labels=[label]), values)


def _counters(name: str, meaning: str, label: str, values: Mapping[str, float]) -> Metric:
    return _filled(CounterMetricFamily(f"streamphi_{name}", meaning, labels=[label]), values)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, float]) -> Metric:
    for label, value in values.items():
        family.add_metric([label], value)
    return family


def _histogram(name: str, meaning: str, histogram: Histogram) -> Metric:
    edges = [*(str(float(edge)) for edge in histogram.edges), "+Inf"]
    buckets = list(zip(edges, accumulate(histogram.counts), strict=True))
    return HistogramMetricFamily(f"streamphi_{name}", meaning, buckets, histogram.sum)
