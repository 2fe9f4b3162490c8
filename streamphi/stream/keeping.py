"""The policy for keeping streams, which the daemon and the Flink job share.

A stream is stored as a snapshot and the records since. These rules say when it gets a new
snapshot, when it leaves memory (sleeps), and when its model is pruned.
"""

from collections import OrderedDict
from collections.abc import Callable, Iterator
from itertools import chain
from typing import TypeVar

from streamphi.settings import Limits
from streamphi.stream.stream import Stream

# So few records and events take no longer to apply than a snapshot takes to write.
_QUICK_TO_REPLAY_BYTES = 2048
_QUICK_TO_REPLAY_EVENTS = 32
_LONGEST_SHARE = 16  # One stream's records never pass this part of `limits.journal_bytes`.
_AFTER_SLEEP = 0.95  # Of the memory limit, so that streams go to sleep in groups.
_MOST_DEPARTED = 50_000  # Visitors whose last use is remembered while they sleep.
_WORTH_PRUNING = 1.25  # Times a size at which pruning gained next to nothing.


class Kept:
    """An awake stream and its sizes. `stream` is None until it has been loaded or begun."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.stream: Stream | None = None
        self.memory_bytes = 0
        self.unsaved_events = 0  # Since its snapshot.
        self.used_at = 0  # By the count of all streams' uses.
        self._smallest_bytes = 0  # A size at which pruning gained next to nothing.

    def is_long(self, unsaved_bytes: int, least_bytes: int, limits: Limits) -> bool:
        """Whether its records call for a snapshot. A large stream, slow to save, may keep more."""
        most_bytes = limits.journal_bytes // _LONGEST_SHARE
        return unsaved_bytes > max(least_bytes, min(self.memory_bytes // 2, most_bytes))

    def is_slow_to_replay(self, unsaved_bytes: int) -> bool:
        """Whether a snapshot would make its next waking quicker."""
        many_events = self.unsaved_events > _QUICK_TO_REPLAY_EVENTS
        return many_events or unsaved_bytes > _QUICK_TO_REPLAY_BYTES

    def needs_pruning(self, limits: Limits) -> bool:
        """Whether it is over the memory limit by itself, and pruning may help."""
        return self.memory_bytes > max(limits.memory_bytes, _WORTH_PRUNING * self._smallest_bytes)

    def pruned(self, before_bytes: int, after_bytes: int) -> None:
        if _WORTH_PRUNING * after_bytes > before_bytes:
            self._smallest_bytes = after_bytes


K = TypeVar("K", bound=Kept)


class AwakeStreams(OrderedDict[str, K]):
    """The awake streams by name, from the one unused for longest to the latest.

    Those unused for longest sleep first, but for visitors. A visitor has just woken from a longer
    pause than any awake stream is in, so its next use is likely to come after all of theirs.
    Without that rule, streams that take turns would each go to sleep just before their turn.
    """

    def __init__(self) -> None:
        super().__init__()
        self.memory_bytes = 0
        self._uses = 0
        self._visitors: dict[K, int] = {}  # When each was loaded, the earliest first.
        self._departed: OrderedDict[str, int] = OrderedDict()  # When each was last used.

    def add(self, kept: K, *, woke: bool = False) -> None:
        """Take in a stream, as the latest. It `woke` if it is not new."""
        last_used = self._departed.pop(kept.name, 0)
        if woke and self and last_used <= next(iter(self.values())).used_at:
            self._visitors[kept] = self._uses
        self[kept.name] = kept
        self.use(kept.name)

    def use(self, name: str) -> K | None:
        """The stream of that name, which becomes the latest."""
        if kept := self.get(name):
            self.move_to_end(name)
            kept.used_at = self._uses = self._uses + 1
            if kept in self._visitors:
                self._visit(kept)
        return kept

    def _visit(self, kept: K) -> None:
        """Uses up to soon after its loading are one visit. With a later one it has settled in."""
        if kept.stream is None:
            self._visitors[kept] = self._uses
        elif self._uses - self._visitors[kept] > len(self):
            del self._visitors[kept]

    def has_room(self, more_bytes: int, limits: Limits) -> bool:
        return self.memory_bytes + more_bytes <= _AFTER_SLEEP * limits.memory_bytes

    def resize(self, kept: K, memory_bytes: int) -> None:
        self.memory_bytes += memory_bytes - kept.memory_bytes
        kept.memory_bytes = memory_bytes

    def drop(self, kept: K) -> None:
        self.pop(kept.name, None)
        self.resize(kept, 0)
        if self._visitors.pop(kept, None) is not None:
            self._departed[kept.name] = kept.used_at
            if len(self._departed) > _MOST_DEPARTED:
                self._departed.popitem(last=False)

    def to_sleep(self, limits: Limits, may: Callable[[K], bool] = bool) -> Iterator[K]:
        """The streams that should sleep now, among those that `may`. The latest stays awake."""
        if self.memory_bytes <= limits.memory_bytes:
            return
        excess = self.memory_bytes - _AFTER_SLEEP * limits.memory_bytes
        latest = next(reversed(self.values()))
        others = (kept for kept in self.values() if kept not in self._visitors)
        for kept in chain(reversed(self._visitors), others):
            if excess <= 0:
                return
            if kept is not latest and may(kept):
                excess -= kept.memory_bytes
                yield kept
