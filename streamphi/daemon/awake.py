"""A stream that is in memory. It serves one caller at a time, so slow work on it queues here."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from streamphi.store import StoreError
from streamphi.store.journal import Tail
from streamphi.stream.stream import Stream

T = TypeVar("T")
Job = Callable[[], Awaitable[None]]

TURN_SECONDS = 0.005
"""How long any part of the daemon works before the loop gets a turn."""


class Awake:
    """Use `stream` only while it is `free`, or from a job. It is None until it has been loaded."""

    def __init__(self, tail: Tail) -> None:
        self.tail, self.name = tail, tail.name
        self.stream: Stream | None = None
        self.problem: str | None = None  # Why it can't be loaded.
        self.busy: asyncio.Task[None] | None = None
        self.unapplied = 0  # Records that the journal has, and the stream has yet to get.
        self.uses = 0
        self.unsaved_events = 0  # Since it woke or was last saved.
        self.memory_bytes = 0
        self.smallest_bytes = 0  # A size at which pruning gained next to nothing.
        self.snapshots_wanted = 0
        self.measured_at = self.summarised_at = -float("inf")
        self._jobs: deque[Job] = deque()

    @property
    def free(self) -> Stream | None:
        return None if self.busy else self.stream

    def read(self, reader: Callable[[Stream], T]) -> asyncio.Future[T]:
        """Run `reader` off the loop, after all that is queued now."""
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()

        async def job() -> None:
            try:
                if self.stream is None:
                    raise StoreError(self.problem)
                if not answer.cancelled():
                    result = await asyncio.to_thread(reader, self.stream)
                if not answer.cancelled():
                    answer.set_result(result)
            except Exception as error:
                if not answer.cancelled():
                    answer.set_exception(error)

        self.enqueue(job)
        return answer

    def enqueue(self, job: Job) -> None:
        """Run `job`, which must not raise, after those before it. Other streams don't wait."""
        self._jobs.append(job)
        self.busy = self.busy or asyncio.create_task(self._work())

    async def _work(self) -> None:
        clock = asyncio.get_running_loop().time
        rested = clock()
        try:
            while self._jobs:
                await self._jobs.popleft()()
                if self._jobs and clock() - rested > TURN_SECONDS:
                    await asyncio.sleep(0)
                    rested = clock()
        finally:
            self.busy = None
