"""Keeps memory and the journal within their limits: snapshots, sleep, pruning and removal.

All of it is one task, so none of these ever meets another half done.
"""

import asyncio
import heapq
import time
from contextlib import suppress
from itertools import islice

from streamphi.core.values import Snapshot
from streamphi.daemon.awake import TURN_SECONDS, Awake
from streamphi.daemon.committer import RETRY_SECONDS, Committer
from streamphi.daemon.config import Config
from streamphi.daemon.logs import log, log_faults, log_store_problem
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import Status
from streamphi.store import Store, StoreError
from streamphi.store.journal import Tail
from streamphi.stream.records import Shrink
from streamphi.stream.stream import Stream
from streamphi.wire.held import held_for

_LOOK_SECONDS = 1.0  # When no commit comes.
_STREAMS_PER_ROUND, _BYTES_PER_ROUND = 200, 16 << 20  # What is saved at once, and so held twice.
_SMALL_BYTES = 1 << 20  # Such a stream is saved in less time than a thread takes to start on it.
_RESTS = 4  # Times as long as a round took, so that snapshots never take most of a core.
_JOURNAL_PARTS = 64  # One stream's rows are long at this part of the journal's limit.


class Housekeeper:
    def __init__(
        self, config: Config, status: Status, store: Store, registry: Registry, committer: Committer
    ) -> None:
        self._limits, self._status, self._store = config.limits, status, store
        self._registry, self._committer, self._journal = registry, committer, store.journal
        self._memory = config.decoder.memory  # It outlasts a reload.
        self._long: set[Awake] = set()
        self._rest_until = 0.0

    async def run(self) -> None:
        looked = 0.0
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(_LOOK_SECONDS):
                    await self._committer.after_the_next()
            if time.monotonic() - looked >= _LOOK_SECONDS:
                looked = time.monotonic()
                await self._remove()
                self._registry.retry(self._committer.now)
            while await self._free_memory():
                pass
            await self._trim_journal()
            if "snapshots" in self._status.store_problems:
                await asyncio.sleep(5 * RETRY_SECONDS)

    async def finish(self, seconds: float) -> None:
        """On stopping: save what time allows, longest first. The journal covers the rest."""
        deadline = time.monotonic() + seconds
        due = [
            awake for awake in self._registry.awake.values() if awake.tail.new_bytes and awake.free
        ]
        due.sort(key=lambda awake: -awake.tail.new_bytes)
        while due and time.monotonic() < deadline and (saved := await self._save(due)):
            del due[:saved]

    # Memory

    async def _free_memory(self) -> bool:
        """Send streams to sleep until there is room. Says whether any went."""
        awake, limits = self._registry.awake, self._limits
        if awake.memory_bytes <= limits.memory_bytes:
            return False
        idle = awake.to_sleep(
            limits, lambda each: bool(each.free) and not each.needs_pruning(limits)
        )
        chosen = [*islice(idle, _STREAMS_PER_ROUND)]
        if len(chosen) < _STREAMS_PER_ROUND:
            await self._prune()
        return await self.put_to_sleep(chosen)

    async def put_to_sleep(self, chosen: list[Awake]) -> bool:
        """One that is used meanwhile stays awake. Says whether any went."""
        registry, marks = self._registry, [awake.uses for awake in chosen]
        await registry.summarise(chosen)
        unsaved = [*filter(_worth_saving, chosen)]
        while unsaved and (saved := await self._save(unsaved)):
            del unsaved[:saved]
        if not chosen or unsaved:
            return False
        await self._committer.now()
        before = len(registry.awake)
        for awake, mark in zip(chosen, marks, strict=True):
            if awake.free and mark == awake.uses:
                registry.drop(awake)
        self._status.sleeps += before - len(registry.awake)
        return len(registry.awake) < before

    async def _prune(self) -> None:
        """Prune each stream that is over the memory limit by itself."""
        for awake in [a for a in self._registry.awake.values() if a.needs_pruning(self._limits)]:
            if awake.stream is None:
                continue
            log.warning("Stream %.100r alone is over limits.memory_mib: pruning it", awake.name)
            halves = await awake.read(lambda stream: stream.learner.worth_halving())
            if self._registry.awake.get(awake.name) is not awake:  # It was deleted meanwhile.
                continue
            before = awake.read(lambda stream: stream.memory_bytes)
            self._registry.apply(awake, Shrink(halves))
            after = await awake.read(lambda stream: stream.memory_bytes)
            self._status.shrinks += 1
            awake.pruned(await before, after)
            await self._registry.summarise([awake])

    # The journal

    async def _trim_journal(self) -> None:
        """A stream is due when its own rows grow long, or all are too long and its are longest."""
        awake, limit = self._registry.awake, self._limits.journal_bytes
        grown, self._journal.grown = self._journal.grown, set()
        self._long.update(awake[tail.name] for tail in grown if tail.name in awake)
        self._long = set(filter(self._is_long, self._long))
        excess = self._journal.kept_bytes / limit
        if time.monotonic() < self._rest_until and excess < 1.5:  # Else resting won't do.
            return
        due = list(self._long)
        if excess > 1:
            longest = heapq.nlargest(_STREAMS_PER_ROUND, awake.values(), _kept_bytes)
            due += [each for each in longest if 2 * _kept_bytes(each) >= _kept_bytes(longest[0])]
        start = time.monotonic()
        await self._save([each for each in dict.fromkeys(due) if each.stream])
        self._rest_until = time.monotonic() + _RESTS * (time.monotonic() - start)

    def _is_long(self, awake: Awake) -> bool:
        least = self._limits.journal_bytes // _JOURNAL_PARTS
        long = awake.is_long(awake.tail.new_bytes, least, self._limits)
        return self._registry.awake.get(awake.name) is awake and (
            long or awake.snapshots_wanted > 0
        )

    async def _save(self, due: list[Awake]) -> int:
        """Write snapshots of the first streams, and say of how many."""
        taken: list[tuple[Tail, int, Snapshot]] = []
        covered, size, rested = [], 0, time.monotonic()
        try:
            for awake in due[:_STREAMS_PER_ROUND]:
                # The read joins the stream's queue in this same turn of the loop, so that the
                # snapshot holds exactly the rows up to this position.
                position = self._journal.seal(awake.tail)
                covered.append(awake.tail.new_bytes)
                awake.unsaved_events = 0
                small = awake.free if awake.memory_bytes < _SMALL_BYTES else None
                taken.append(
                    (awake.tail, position, small.save() if small else await awake.read(Stream.save))
                )
                if (size := size + awake.memory_bytes) > _BYTES_PER_ROUND:
                    break
                if time.monotonic() - rested > TURN_SECONDS:
                    await asyncio.sleep(0)
                    rested = time.monotonic()
            if not taken:
                return 0
            bodies = await asyncio.to_thread(
                lambda: [self._store.write_snapshot(*t) for t in taken]
            )
        except Exception as error:
            if not isinstance(error, StoreError):
                log_faults(self._status, [error], awake.name)
            log_store_problem(self._status, "snapshots", error)
            return 0
        log_store_problem(self._status, "snapshots", None)
        for awake, (tail, position, _), size, body in zip(
            due, taken, covered, bodies, strict=False
        ):
            self._journal.adopt(tail, position, size, body)
            awake.snapshots_wanted = max(0, awake.snapshots_wanted - 1)
        await self._committer.now()
        self._status.snapshots += len(taken)
        self._status.last_snapshot_time = time.time()
        return len(taken)

    # Removal

    async def _remove(self) -> None:
        """Carry out what `inspect --remove` has asked for."""
        registry, journal = self._registry, self._journal
        while removals := registry.catalogue.removals(_STREAMS_PER_ROUND, gone=False):
            await registry.summarise()
            for name, number, idle_since in removals:
                awake = registry.awake.get(name) or registry.unreadable.get(name)
                tail = awake.tail if awake else registry.catalogue.tail(name)
                journal.next.removals_done.append(name)
                if (
                    tail is None
                    or tail.id != number
                    or (idle_since and _active(awake, tail, idle_since))
                ):
                    continue
                if awake:
                    registry.drop(awake)
                journal.remove(tail)
                registry.being_removed.add(name)
            for entry in [*held_for(registry.being_removed, self._memory.kept())]:
                self._memory.forget(entry)
            journal.next.remembered.update(self._memory.changes())
            log.info("Removing %d stream(s), as requested", len(registry.being_removed))
            await self._committer.now()
            registry.being_removed.clear()


def _worth_saving(awake: Awake) -> bool:
    return awake.is_slow_to_replay(awake.tail.new_bytes) or awake.snapshots_wanted > 0


def _kept_bytes(awake: Awake) -> int:
    return awake.tail.new_bytes + awake.tail.old_bytes


def _active(awake: Awake | None, tail: Tail, since: float) -> bool:
    last = tail.summary and tail.summary.last_event_time
    return bool(awake and awake.unapplied) or (last or 0) > since
