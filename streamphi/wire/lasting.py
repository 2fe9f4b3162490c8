"""`lasts`: new values that wait, each as a finished event, until they have stayed for long enough.

A waiting value is an entry in the inputs' memory, so it is stored with the events. It holds all
that its release needs, and so outlives a restart and any edit of its input.
"""

from collections.abc import Container, Iterable, Iterator

import msgspec
from msgspec import Struct

from streamphi.core.options import seconds
from streamphi.core.values import Event
from streamphi.wire.comparing import is_bounce
from streamphi.wire.numbers import comparable
from streamphi.wire.remembered import Change, RememberedValues, is_timed
from streamphi.wire.skips import Skip

Found = list[tuple[str, Event]]  # Events, each with its stream.


class Waiting(Struct, omit_defaults=True):
    """A new value. `due` is when it has lasted by our clock, and `due_time` by its device's."""

    due: float
    due_time: float | None
    value: str  # Its digest.
    last_entry: str | None = None  # Where its source's last value is.
    stream: str = ""
    event: Event | None = None  # None for a value that `only` leaves out.
    bounce: tuple[str, float] | None = None  # The entry and the seconds of `debounce`.


class Durations:
    """How many seconds each value must last."""

    def __init__(self, lasts: str | dict[str, str]) -> None:
        table = lasts if isinstance(lasts, dict) else {}
        self._listed = {comparable(value): seconds(text) for value, text in table.items()}
        self._others = seconds(lasts) if isinstance(lasts, str) else 0.0

    def __bool__(self) -> bool:
        return bool(self._others or any(self._listed.values()))

    def __call__(self, value: str) -> float:
        return self._listed.get(comparable(value), self._others)


def waiting_in(memory: RememberedValues, entry: str) -> Waiting | None:
    stored = memory.get(entry)
    return stored and msgspec.convert(stored, Waiting)


def begin_wait(memory: RememberedValues, entry: str, waiting: Waiting) -> None:
    if memory.full:
        raise Skip("too_many_sources")
    memory.put(entry, waiting)


def release(memory: RememberedValues, entry: str, waiting: Waiting, arrival: float | None) -> Found:
    """The event of a value that has lasted. It happens when the wait ends."""
    memory.forget(entry)
    if waiting.last_entry:
        memory.put(waiting.last_entry, waiting.value)
    if (event := waiting.event) is None:
        return []
    event.arrival, event.time = arrival, waiting.due_time
    if bounce := waiting.bounce:
        time = arrival if event.time is None else event.time
        if is_bounce(memory, bounce[0], time, bounce[1]):
            return []
    return [(waiting.stream, event)]


def release_due(memory: RememberedValues, until: float, since: float | None) -> Found:
    """The events of all values that have lasted by `until`, in order.

    One that fell due before `since` has no arrival time, as nobody was listening. None has if
    `since` is None.
    """
    found = []
    while (due := memory.next_due) <= until:
        entry = memory.first_due
        waiting = waiting_in(memory, entry)
        assert waiting is not None
        found += release(memory, entry, waiting, None if since is None or due < since else due)
    return found


def waiting_for(streams: Container[str], changes: Iterable[Change]) -> Iterator[str]:
    """The entries among these in which a value waits to enter one of the streams."""
    for entry, stored in changes:
        if (
            stored
            and is_timed(entry)
            and (msgspec.json.decode(stored) or {}).get("stream") in streams
        ):
            yield entry
