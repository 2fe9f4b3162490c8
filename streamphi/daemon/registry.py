"""All streams, awake or asleep, and the one way to change any of them.

A record goes into the journal and is then applied: at once where that is quick, and otherwise in
its stream's queue, off the loop. Either way a stream gets its records in the journal's order.
"""

import asyncio
import dataclasses
import time
from collections import deque
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import NamedTuple

from streamphi.core.learner import Learner
from streamphi.daemon.awake import TURN_SECONDS, Awake, Job
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log, log_faults, log_unreadable
from streamphi.daemon.publisher import Publisher
from streamphi.daemon.status import Status
from streamphi.daemon.timers import Timers
from streamphi.mqtt import Connection
from streamphi.store import Store, StoreError
from streamphi.store.catalogue import Catalogue
from streamphi.store.database import BEHIND, DiskError
from streamphi.store.journal import Tail
from streamphi.store.recovery import Recovered
from streamphi.stream.keeping import AwakeStreams
from streamphi.stream.records import Begin, Configure, Record, stored
from streamphi.stream.stream import Effects, Stream
from streamphi.stream.summary import Summary

_QUEUED_BYTES = 500  # What a record costs while it waits, besides its events.
_QUICK_TO_WAKE_BYTES = 1 << 20  # A smaller stream loads in a few milliseconds.
_CROWDED = 1.1  # Times the memory limit. The margin is for streams on their way to sleep.
_RETRIES_AT_ONCE = 100
_MEASURE_SECONDS = 0.1  # A stream that changes all the time is measured this often,
_SUMMARY_SECONDS = 1.0  # and summarised this often.
_GATHERING_SECONDS = 1.0  # The longest that a sleeping stream waits for a backlog to end.


class Postponed(NamedTuple):
    awake: Awake
    load: Callable[[], None] | None  # None if it is in memory.
    gathers_until: float = 0.0  # By the monotonic clock.


class Registry:
    """Finds, wakes and changes streams.

    A stream that is asked for `later` is postponed: its records reach the journal at once, but it
    takes no memory and no time until `resume` comes to it.
    """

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
        self.awake: AwakeStreams[Awake] = AwakeStreams()
        self.unreadable: dict[str, Awake] = {}  # Their records are kept, and wait for a repair.
        self.postponed: deque[Postponed] = deque()
        self.being_removed: set[str] = set()
        self.journal, self.catalogue = store.journal, store.another_catalogue()
        self.threads_catalogue = store.another_catalogue()  # A slow query never blocks the loop.
        self._config, self._status, self._store = config, status, store
        self._connection, self._publisher, self._timers = connection, publisher, timers
        self._accept_loss = accept_loss
        self._unmeasured: set[Awake] = set()
        self._unsummarised: set[Awake] = set()

    # Finding a stream

    def find(self, name: str, *, later: bool = False, behind: bool = False) -> Awake | None:
        """The stream, woken if it sleeps, or None if there is none of that name.

        `behind` says that a backlog is being read. A stream for which another would have to sleep
        is then postponed, so that one waking serves many of its messages.
        """
        if awake := self.awake.use(name):
            awake.uses += 1
            if later and not awake.busy:
                awake.pause()
                self.postponed.appendleft(Postponed(awake, None))  # It can't sleep meanwhile.
            return awake
        if name in self.unreadable or name in self.being_removed:
            return self.unreadable.get(name)
        if (tail := self.catalogue.tail(name)) is None:
            return None
        self.awake.add(awake := Awake(tail), woke=True)
        # A copy, so that it loads no further than the records that are about to be queued.
        load = partial(self._wake, awake, dataclasses.replace(tail))
        if behind and not self.awake.has_room(_size(tail), self._config.limits):
            self._postpone(awake, load, time.monotonic() + _GATHERING_SECONDS)
        else:
            self._admit(awake, load, later)
        self.configure(awake)
        return awake

    def begin(self, name: str, *, later: bool = False) -> Awake | None:
        """A new stream, if the limit allows one."""
        if self.journal.count >= self._config.limits.streams:
            return None
        settings = self._config.settings.for_stream(name)
        self.awake.add(awake := Awake(self.journal.add(name)))
        self.journal.append(awake.tail, Begin(self.journal.use_settings(awake.tail, settings)))

        def create() -> None:
            awake.stream = Stream(name, Learner(settings), self._config.limits, time.perf_counter)
            self.awake.resize(awake, awake.stream.memory_bytes)

        self._admit(awake, create, later)
        return awake

    def _admit(self, awake: Awake, load: Callable[[], None], later: bool) -> None:
        if later:
            self._postpone(awake, load)
        else:
            self._attempt(awake, load)

    def _postpone(self, awake: Awake, load: Callable[[], None], until: float = 0.0) -> None:
        awake.pause()
        self.postponed.append(Postponed(awake, load, until))

    def _attempt(self, awake: Awake, load: Callable[[], None]) -> None:
        try:
            load()
        except Exception as error:
            self._cannot_wake(awake, error)

    def resume(self, most: int, *, behind: bool = False) -> None:
        """Let some postponed streams go on. Those that have yet to be loaded wait for memory."""
        for _ in range(min(most, len(self.postponed))):
            awake, load, gathers_until = self.postponed[0]
            if (load and self.crowded) or (behind and time.monotonic() < gathers_until):
                return
            self.postponed.popleft()
            if load and self._holds(awake):
                self._attempt(awake, load)
            awake.resume()

    def retry(self, committed: Job) -> None:
        """Load again some streams that the disk failed to give. `committed` awaits a commit."""
        failed = (a for a in self.unreadable.values() if a.may_retry and not self._holds(a))
        for awake in islice(failed, 0 if self.crowded else _RETRIES_AT_ONCE):
            self.awake.add(awake)
            if awake.tail.pending:
                self.journal.seal(awake.tail)
            awake.tail.tracked = True
            awake.enqueue(committed)
            awake.enqueue(partial(self._load_in_thread, awake, dataclasses.replace(awake.tail)))
            self.configure(awake)

    def _holds(self, awake: Awake) -> bool:
        """Whether the stream is still awake: not removed, asleep or unreadable."""
        return self.awake.get(awake.name) is awake

    def _wake(self, awake: Awake, tail: Tail) -> None:
        self.awake.resize(awake, size := _size(tail))
        if size > _QUICK_TO_WAKE_BYTES or tail.due == BEHIND:
            awake.enqueue(partial(self._load_in_thread, awake, tail), first=True)
        else:
            began = time.perf_counter()
            self._woken(awake, self._load(awake, tail, self.catalogue), began)

    async def _load_in_thread(self, awake: Awake, tail: Tail) -> None:
        began = time.perf_counter()
        try:
            found = await asyncio.to_thread(self._load, awake, tail, self.threads_catalogue)
            self._woken(awake, found, began)
        except Exception as error:
            self._cannot_wake(awake, error)

    def _load(self, awake: Awake, tail: Tail, catalogue: Catalogue) -> Recovered:
        return self._store.load(
            tail,
            self._config.settings.for_stream(tail.name),
            accept_loss=self._accept_loss,
            catalogue=catalogue,
            published=awake.woke_at,
        )

    def _woken(self, awake: Awake, found: Recovered, began: float) -> None:
        if found.damaged or found.lost:
            self._store.set_aside(found)
            self._status.damaged_snapshots += len(found.damaged)
            awake.snapshots_wanted = 2
        awake.stream = found.stream
        if not self._holds(awake):
            return
        self._status.wake_seconds.observe((time.perf_counter() - began,))
        self.journal.track(awake.tail, found.new_bytes, found.old_bytes)
        log_faults(self._status, found.faults, awake.name)
        self._unmeasured.add(awake)
        if awake.tail.due is not None or found.faults or found.lost or not awake.tail.summary:
            self._unsummarised.add(awake)
        if self._timers.stepped_back:
            self._timers.set(awake.name, 0.0)
        if self.unreadable.pop(awake.name, None):
            log.info("Stream %.100r can be loaded again", awake.name)
            self._note_disk_problem()
        for record, effects in found.unpublished:
            self._applied(awake, record, effects)

    def _cannot_wake(self, awake: Awake, error: Exception) -> None:
        awake.may_retry = isinstance(error, DiskError | OSError | MemoryError)
        if awake.may_retry:
            problem = f"stream {awake.name!r}: {str(error) or 'no memory'}; tried every second"
        elif isinstance(error, StoreError):
            problem = str(error)
        else:
            log_faults(self._status, [error], awake.name)
            problem = f"stream {awake.name!r}: it met a fault in streamphi while loading"
        if self._status.started and problem != awake.problem:
            log_unreadable(problem)
        awake.problem = problem
        if self._holds(awake):
            self.drop(awake)
            self.unreadable[awake.name] = awake
            self._note_disk_problem()

    def _note_disk_problem(self) -> None:
        """The daemon is not ready while the disk fails to give a stream."""
        self._status.store_problems.pop("streams", None)
        if problem := next((a.problem for a in self.unreadable.values() if a.may_retry), None):
            self._status.store_problems["streams"] = problem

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
            if (stream := awake.stream) is None or not self._holds(awake):
                awake.unapplied -= 1
            else:
                work = partial(stream.apply, record, predict=predict, each=each)
                effects = await asyncio.to_thread(work) if stream.is_slow(record) else work()
                awake.unapplied -= 1
                self._applied(awake, record, effects)
                # Under load its queue may never empty, and `take_stock` passes over a busy stream.
                if (now := time.monotonic()) - awake.measured_at > _MEASURE_SECONDS:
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
        if self._holds(awake):
            self._publisher.publish(awake.name, record, effects)
            self._unmeasured.add(awake)
            self._unsummarised.add(awake)

    def drop(self, awake: Awake) -> None:
        """Take a stream out of memory. All that it holds must be on the disk, or unwanted."""
        self.awake.drop(awake)
        if self.unreadable.pop(awake.name, None):
            self._note_disk_problem()
        self._unmeasured.discard(awake)
        self._unsummarised.discard(awake)
        self._timers.cancel(awake.name)
        self.journal.untrack(awake.tail)

    # Keeping sizes, timers and summaries up to date

    @property
    def crowded(self) -> bool:
        """Whether no more should wake until some have gone to sleep."""
        limit = _CROWDED * self._config.limits.memory_bytes
        return self.awake.memory_bytes > limit and len(self.awake) > 1

    @property
    def unsettled(self) -> bool:
        return bool(self._unmeasured)

    def take_stock(self) -> None:
        """Call before each commit: it costs only as much as there are streams that changed."""
        now = time.monotonic()
        for awake in list(self._unmeasured):
            if (stream := awake.free) and now - awake.measured_at > _MEASURE_SECONDS:
                self._take_stock(awake, stream, now - _SUMMARY_SECONDS)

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
        self.awake.resize(awake, stream.memory_bytes)
        self._timers.set(awake.name, stream.next_due)


def _size(tail: Tail) -> int:
    """The bytes of memory that a sleeping stream took when it was last awake."""
    return tail.summary.memory_bytes if tail.summary else 0
