"""All streams, awake or asleep, and the one way to change any of them.

A record goes into the journal and is then applied: at once where that is quick, and otherwise in
its stream's queue, off the loop. Either way a stream gets its records in the journal's order.
"""

import asyncio
import dataclasses
import time
from collections import OrderedDict
from collections.abc import Iterable
from functools import partial

from streamphi.core.learner import Learner
from streamphi.daemon.awake import TURN_SECONDS, Awake
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log, log_faults
from streamphi.daemon.publisher import Publisher
from streamphi.daemon.status import Status
from streamphi.daemon.timers import Timers
from streamphi.mqtt import Connection
from streamphi.store import Store, StoreError
from streamphi.store.database import BEHIND
from streamphi.store.journal import Tail
from streamphi.store.recovery import Recovered
from streamphi.stream.records import Begin, Configure, Record, stored
from streamphi.stream.stream import Effects, Stream
from streamphi.stream.summary import Summary

_QUEUED_BYTES = 500  # What a record costs while it waits, besides its events.
_QUICK_TO_WAKE_BYTES = 1 << 20  # A smaller stream loads in a few milliseconds.
_CROWDED = 1.1  # Times the memory limit. The margin is for streams on their way to sleep.
_SUMMARY_SECONDS = 1.0  # A stream that changes all the time is summarised this often.


class Registry:
    """`awake` runs from the stream that was used longest ago to the latest."""

    def __init__(
        self,
        config: Config,
        status: Status,
        store: Store,
        connection: Connection,
        publisher: Publisher,
        timers: Timers,
        *,
        accept_loss: bool = False,
    ) -> None:
        self.awake: OrderedDict[str, Awake] = OrderedDict()
        self.unreadable: dict[str, Awake] = {}  # Their records are kept, and wait for a repair.
        self.memory_bytes = 0
        self.being_removed: set[str] = set()
        self.journal, self.catalogue = store.journal, store.another_catalogue()
        self.threads_catalogue = store.another_catalogue()  # A slow query never blocks the loop.
        self._config, self._status, self._store = config, status, store
        self._connection, self._publisher, self._timers = connection, publisher, timers
        self._accept_loss = accept_loss
        self._unmeasured: set[Awake] = set()
        self._unsummarised: set[Awake] = set()

    # Finding a stream

    def find(self, name: str) -> Awake | None:
        """The stream, woken if it sleeps, or None if there is none of that name."""
        if awake := self.awake.get(name):
            self.awake.move_to_end(name)
            awake.uses += 1
            return awake
        if name in self.unreadable or name in self.being_removed:
            return self.unreadable.get(name)
        tail = self.catalogue.tail(name)
        return self._wake(tail) if tail else None

    def begin(self, name: str) -> Awake | None:
        """A new stream, if the limit allows one."""
        if self.journal.count >= self._config.limits.streams:
            return None
        settings = self._config.settings.for_stream(name)
        stream = Stream(name, Learner(settings), self._config.limits, time.perf_counter)
        awake = self.awake[name] = Awake(self.journal.add(name))
        self.journal.append(awake.tail, Begin(self.journal.use_settings(awake.tail, settings)))
        awake.stream = stream
        self._measure(awake, stream)
        return awake

    def _wake(self, tail: Tail) -> Awake:
        awake = self.awake[tail.name] = Awake(tail)
        size = tail.summary.memory_bytes if tail.summary else 0
        self._resize(awake, size)
        # A copy, so that it loads no further than the records that are about to be queued.
        load = partial(
            self._store.load,
            dataclasses.replace(tail),
            self._config.settings.for_stream(tail.name),
            accept_loss=self._accept_loss,
        )
        began = time.perf_counter()

        async def job() -> None:
            try:
                found = await asyncio.to_thread(load, catalogue=self.threads_catalogue)
                self._woken(awake, found, began)
            except Exception as error:
                self._cannot_wake(awake, error)

        if size > _QUICK_TO_WAKE_BYTES or tail.due == BEHIND:
            awake.enqueue(job)
        else:
            try:
                self._woken(awake, load(catalogue=self.catalogue), began)
            except Exception as error:
                self._cannot_wake(awake, error)
        self.configure(awake)
        return awake

    def _woken(self, awake: Awake, found: Recovered, began: float) -> None:
        if found.damaged or found.lost:
            self._store.set_aside(found)
            self._status.damaged_snapshots += len(found.damaged)
            awake.snapshots_wanted = 2
        awake.stream = found.stream
        if self.awake.get(awake.name) is not awake:  # It was removed meanwhile.
            return
        self._status.wake_seconds.observe((time.perf_counter() - began,))
        self.journal.track(awake.tail, found.new_bytes, found.old_bytes)
        log_faults(self._status, found.faults, awake.name)
        self._unmeasured.add(awake)
        if awake.tail.due is not None or found.faults or found.lost or not awake.tail.summary:
            self._unsummarised.add(awake)

    def _cannot_wake(self, awake: Awake, error: Exception) -> None:
        if not isinstance(error, StoreError):
            log_faults(self._status, [error], awake.name)
            error = StoreError(f"stream {awake.name!r}: it met a fault in streamphi while loading")
        awake.problem = str(error)
        if self._status.started:
            log.error("%s. Its events are kept until then, but not learnt", error)
        if self.awake.get(awake.name) is awake:
            self.drop(awake)
            self.unreadable[awake.name] = awake

    # Changing a stream

    def apply(
        self,
        awake: Awake,
        record: Record,
        *,
        size: int = 0,
        predict: bool = True,
        each: bool = False,
    ) -> None:
        """`size` is what the record's events cost, should they have to wait. See `Stream.apply`."""
        self.journal.append(awake.tail, record)
        awake.uses += 1
        if (stream := awake.free) and not stream.is_slow(record):
            self._applied(awake, record, stream.apply(record, predict=predict, each=each))
        else:
            self._connection.hold(size := _QUEUED_BYTES + size)
            awake.unapplied += 1
            awake.enqueue(partial(self._apply_queued, awake, record, size, predict, each))

    async def _apply_queued(
        self, awake: Awake, record: Record, size: int, predict: bool, each: bool
    ) -> None:
        try:
            if (stream := awake.stream) and self.awake.get(awake.name) is awake:
                work = partial(stream.apply, record, predict=predict, each=each)
                effects = await asyncio.to_thread(work) if stream.is_slow(record) else work()
                awake.unapplied -= 1
                self._applied(awake, record, effects)
                # Under load its queue may never empty, and `take_stock` passes over a busy stream.
                if (now := time.monotonic()) - awake.measured_at > TURN_SECONDS:
                    self._take_stock(awake, stream, now - _SUMMARY_SECONDS)
        except Exception as fault:
            log_faults(self._status, [fault], awake.name)
        self._connection.release(size)

    def configure(self, awake: Awake) -> None:
        """Put the stream under the config's settings, which have been found to lose nothing."""
        wanted = self._config.settings.for_stream(awake.name)
        if awake.tail.settings != stored(wanted).fingerprint:
            self.apply(awake, Configure(self.journal.use_settings(awake.tail, wanted)))

    def reset(self, awake: Awake) -> None:
        settings = self._config.settings.for_stream(awake.name)
        self.apply(awake, Begin(self.journal.use_settings(awake.tail, settings)))

    def _applied(self, awake: Awake, record: Record, effects: Effects) -> None:
        if self.awake.get(awake.name) is awake:  # Else it was removed meanwhile.
            self._publisher.publish(awake.name, record, effects)
            self._unmeasured.add(awake)
            self._unsummarised.add(awake)

    def drop(self, awake: Awake) -> None:
        """Take a stream out of memory. All that it holds must be on the disk, or unwanted."""
        self.awake.pop(awake.name, None)
        self.unreadable.pop(awake.name, None)
        self._unmeasured.discard(awake)
        self._unsummarised.discard(awake)
        self._resize(awake, 0)
        self._timers.cancel(awake.name)
        self.journal.untrack(awake.tail)

    # Keeping sizes, timers and summaries up to date

    @property
    def crowded(self) -> bool:
        """Whether no more should wake until some have gone to sleep."""
        return (
            self.memory_bytes > _CROWDED * self._config.limits.memory_bytes and len(self.awake) > 1
        )

    @property
    def unsettled(self) -> bool:
        return bool(self._unmeasured)

    def take_stock(self) -> None:
        """Call before each commit: it costs only as much as there are streams that changed."""
        lately = time.monotonic() - _SUMMARY_SECONDS
        for awake in list(self._unmeasured):
            if stream := awake.free:
                self._take_stock(awake, stream, lately)

    async def summarise(self, streams: Iterable[Awake] | None = None) -> None:
        """Bring up to date the summaries of these streams, or of all, unless they are busy."""
        rested = time.monotonic()
        for awake in list(self._unsummarised if streams is None else streams):
            if stream := awake.free:
                self._take_stock(awake, stream, time.monotonic())
            if time.monotonic() - rested > TURN_SECONDS:
                await asyncio.sleep(0)
                rested = time.monotonic()

    def summary(self, name: str, stored: Summary | None) -> Summary | None:
        """The newer of the stored summary and the one that has yet to be committed."""
        return awake.tail.summary if (awake := self.awake.get(name)) else stored

    def _take_stock(self, awake: Awake, stream: Stream, unless_since: float) -> None:
        try:
            if awake in self._unmeasured:
                self._unmeasured.remove(awake)
                self._measure(awake, stream)
            if awake in self._unsummarised and awake.summarised_at <= unless_since:
                self._unsummarised.remove(awake)
                awake.summarised_at, before = time.monotonic(), awake.tail.summary
                self.journal.summarise(
                    awake.tail, now := stream.summary(), behind=awake.unapplied > 0
                )
                self._publisher.summarised(awake.name, before, now)
        except Exception as fault:  # One stream's must not stop every commit.
            log_faults(self._status, [fault], awake.name)

    def _measure(self, awake: Awake, stream: Stream) -> None:
        awake.measured_at = time.monotonic()
        self._resize(awake, stream.memory_bytes)
        self._timers.set(awake.name, stream.learner.next_due)

    def _resize(self, awake: Awake, size: int) -> None:
        self.memory_bytes += size - awake.memory_bytes
        awake.memory_bytes = size
