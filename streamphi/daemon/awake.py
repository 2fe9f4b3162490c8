"""A stream that is in memory. It serves one caller at a time, so slow work on it queues here."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import TypeVar

from streamphi.store import StoreError
from streamphi.store.journal import Tail
from streamphi.stream.keeping import Kept
from streamphi.stream.stream import Stream

T = TypeVar("T")
Job = Callable[[], Awaitable[None]]

TURN_SECONDS = 0.005
"""How long any part of the daemon works before the loop gets a turn."""


class Awake(Kept):
    """A stream and its queue of jobs. Use `stream` only while it is `free`, or from a job."""

    def __init__(self, tail: Tail) -> None:
        super().__init__(tail.name)
        self.tail = tail
        self.woke_at = tail.position  # The outputs of later rows have yet to be published.
        self.problem: str | None = None  # Why it can't be loaded.
        self.may_retry = False  # Whether that problem may pass by itself.
        self.busy: asyncio.Future[None] | None = None
        self.unapplied = 0  # Records that the journal has, and the stream has yet to get.
        self.uses = 0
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

    def enqueue(self, job: Job, *, first: bool = False) -> None:
        """Run `job`, which must not raise, after those before it. Other streams don't wait."""
        self._jobs.insert(0 if first else len(self._jobs), job)
        self.busy = self.busy or asyncio.create_task(self._work())

    def pause(self) -> None:
        """Let jobs queue, and run none until `resume`. The stream must not be busy."""
        self.busy = asyncio.get_running_loop().create_future()

    def resume(self) -> None:
        assert self.busy is not None
        self.busy.set_result(None)
        self.busy = asyncio.create_task(self._work())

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
