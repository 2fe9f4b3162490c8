"""Commits the journal in groups, off the loop, and only then acknowledges."""

import asyncio
import time
from concurrent.futures import Executor

from streamphi.daemon.logs import log_store_problem
from streamphi.daemon.registry import Registry
from streamphi.daemon.status import Status
from streamphi.mqtt import Connection
from streamphi.store import Store, StoreError
from streamphi.store.journal import Commit

RETRY_SECONDS = 1.0
_LINGER_SECONDS = 0.05  # For a group to gather, where nothing is waiting for it.


class Committer:
    """`writer` is the one thread that writes to the store's database."""

    def __init__(
        self,
        status: Status,
        store: Store,
        connection: Connection,
        registry: Registry,
        writer: Executor,
    ) -> None:
        self._status, self._store, self._writer = status, store, writer
        self._connection, self._registry = connection, registry
        self._loop = asyncio.get_running_loop()
        self._due = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._next = asyncio.Event()  # Set when the next commit to begin has ended.
        self._filing = False  # Whether the commit under way has entries for the history.

    def soon(self) -> None:
        if self._connection.urgent or self._registry.crowded:
            self._due.set()
        elif self._timer is None:
            self._timer = self._loop.call_later(_LINGER_SECONDS, self._due.set)

    async def now(self) -> None:
        """Return when all that the journal has gathered is on the disk, and acknowledged."""
        self._due.set()
        await self._next.wait()

    async def filed(self) -> None:
        """Return when the history has all alerts so far, or at once while the disk fails."""
        if (self._filing or self._store.journal.next.entries) and not self._status.store_problems:
            await self.now()

    async def after_the_next(self) -> None:
        await self._next.wait()

    async def run(self) -> None:
        while True:
            await self._due.wait()
            self._due.clear()
            if self._timer:
                self._timer.cancel()
                self._timer = None
            done, self._next = self._next, asyncio.Event()

            self._registry.take_stock()
            checkpoint, commit = self._connection.checkpoint(), self._store.journal.take()
            commit.receipts = checkpoint.receipts
            commit.notes |= checkpoint.notes
            if commit:
                self._filing = bool(commit.entries)
                await self._write(commit)
                self._filing = False
            self._connection.acknowledge(checkpoint)
            done.set()

    async def _write(self, commit: Commit) -> None:
        while True:
            start = time.perf_counter()
            try:
                await self._loop.run_in_executor(self._writer, self._store.commit, commit)
            except StoreError as error:
                log_store_problem(self._status, "the journal", error)
                await asyncio.sleep(RETRY_SECONDS)
            else:
                log_store_problem(self._status, "the journal", None)
                self._status.commit_seconds.observe((time.perf_counter() - start,))
                return
