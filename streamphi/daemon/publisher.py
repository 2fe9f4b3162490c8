"""Carries out a stream's effects: publishes its outputs, files its alerts, and counts the rest."""

import time

from msgspec.json import Encoder

from streamphi.core.values import Alert, Prediction
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log, log_faults, log_skips
from streamphi.daemon.status import Status
from streamphi.mqtt import Connection
from streamphi.store.journal import Journal
from streamphi.stream.entries import for_json
from streamphi.stream.records import Begin, Learn, Record
from streamphi.stream.stream import Effects
from streamphi.stream.summary import Summary

_encode = Encoder().encode
_MOST_UNSENT = 50_000  # Streams. That is about as many bytes as `limits.outgoing_bytes` allows.


class Publisher:
    """The heartbeat empties `fed`, `begun` and `summaries`, for claims and for Home Assistant."""

    def __init__(
        self, config: Config, status: Status, connection: Connection, journal: Journal
    ) -> None:
        self._journal = journal
        self.fed: set[str] = set()
        self.begun: set[str] = set()
        self.summaries: dict[str, Summary] = {}
        self._config, self._status, self._connection = config, status, connection
        self._topics, self._predictions = config.topics, config.topics.predictions("")
        self._unsent: dict[str, bytes] = {}  # The latest of each stream whose latest was dropped.

    def publish(self, name: str, record: Record, effects: Effects) -> None:
        status, deliver = self._status, self._connection.deliver
        topic, predictions = self._predictions + name, 0
        for output in effects.outputs:
            if isinstance(output, Prediction):
                self._send(topic, _encode(output))
                predictions += 1
                if output.readings and isinstance(record, Learn):
                    status.readings.add(name, output, time.time())
            elif isinstance(output, Alert):
                deliver(self._topics.alerts(name), _encode(for_json(output)), retain=False)
            else:
                deliver(self._topics.maps(name), _encode(output), retain=True)
        if isinstance(record, Learn):
            self.fed.add(name)
            status.surprise_bits.observe([bits for bits in effects.loss_bits if bits is not None])
            if record.heard and record.heard.time:
                latency = max(0.0, time.time() - record.heard.time)
                status.latency_seconds.observe((latency,) * predictions)
        elif isinstance(record, Begin):
            deliver(self._topics.maps(name), b"", retain=True)
            status.readings.forget(name)
        if effects.entries:
            self._journal.next.entries += [(name, entry) for entry in effects.entries]
        if effects.selection_seconds:
            status.selection_seconds.observe(effects.selection_seconds)
        if effects.skips:
            log_skips(status, effects.skips, name)
        if effects.faults:
            log_faults(status, effects.faults, name)

    def summarised(self, name: str, before: Summary | None, now: Summary) -> None:
        self.summaries[name] = now
        if before is None:
            self.begun.add(name)
        if now.totals.overflowed and not (before and before.totals.overflowed):
            log.warning(
                "Stream %.100r has more than %d different symbols, so it forgets the least used. "
                "If they hold ids or numbers, as raw log lines do, give their input mask = true "
                "or bins",
                name,
                self._config.settings.for_stream(name).max_symbols,
            )

    def removed(self, name: str) -> None:
        self._unsent.pop(self._predictions + name, None)
        self._status.readings.forget(name)
        for topic in (self._predictions + name, self._topics.maps(name)):
            self._connection.deliver(topic, b"", retain=True)

    def catch_up(self) -> None:
        """Send the latest of the predictions that were dropped, so that none stays stale."""
        while self._unsent and self._connection.has_room:
            self._connection.send(*self._unsent.popitem())

    def _send(self, topic: str, payload: bytes) -> None:
        sent = self._connection.send(topic, payload)
        if self._unsent:
            self._unsent.pop(topic, None)
        if not sent and len(self._unsent) < _MOST_UNSENT:
            self._unsent[topic] = payload
