"""Tells an event that has come before from a new one with the same id.

An id alone proves little: counters start again when a device does, and one trace id or alarm list
gives several events. So an event is a duplicate only if its id, key, symbol and time all came
lately, as they do in a producer's retry or a broker's redelivery.

A counter that goes back towards its start is either being retried or has restarted. Its repeats are
dropped but held. If an id then brings another event than it did before, that shows a restart, and
the held events are learnt after all.
"""

import math
import re
from hashlib import blake2b
from itertools import islice, takewhile

from msgspec import Struct

from streamphi.core.values import BareEvents, Event, Events

DIGEST_BYTES = 8
_COUNTED = re.compile(r"(\D{0,32}|.{0,64}[-_:/.#])(\d{1,18})")  # As in 17, e17 or pump3-17.
_BYTES_PER_ITEM = 150
_NEVER = -math.inf


class _Counter(Struct, array_like=True):
    """The numbered ids of one key and prefix."""

    lowest: int
    highest: int
    last: int
    heard: float
    restarts: int = 0
    held: list[Event] | None = None  # A list while the ids are going over old ground.


class RecentIds(Struct):
    """Times are seconds of listening, so that downtime makes no id old.

    >>> ids = RecentIds()
    >>> def sift(symbols):
    ...     events = [Event(symbol, id=number) for number, symbol in enumerate(symbols)]
    ...     return "".join(event.symbol for event in ids.sift(events, 0.0, 120, 1000)[0])
    >>> sift("aab"), sift("aabc"), sift("aax")  # New; a retry and one more; a restart.
    ('aab', 'c', 'aax')
    """

    seen: dict[bytes, float] = {}  # When each digest came, oldest first.
    counters: dict[str, _Counter] = {}  # The one unused for longest comes first.
    held: int = 0
    listened: float = 0.0
    now: float = 0.0
    trimmed_at: float = 0.0

    def sift(
        self, events: Events, listened: float, seconds: float, most: int
    ) -> tuple[Events, int]:
        """The events to learn, and how many were dropped. Remembers `most` ids for `seconds`."""
        if listened > self.listened:  # Another daemon's count may be lower.
            self.now += listened - self.listened
        self.listened = listened
        if isinstance(events, BareEvents) or not most:
            return events, 0
        new, dropped, since = [], 0, self.now - seconds
        for event in events:
            if event.id is None:
                new.append(event)
                continue
            found = self._sift(event, since, most)
            new += found
            dropped += not found
            if len(self.seen) > 4 * most or self.trimmed_at < since:
                self._trim(since, most)
        return new, dropped

    def remember(self, events: Events) -> None:
        """Note events that are known to be new."""
        for event in events:
            if event.id is not None:
                self._note(event, self._counter(event)[0])

    def shrink(self) -> None:
        self._trim(0.0, max(1000, len(self.seen) // 4))  # A broker's redeliveries still fit.

    @property
    def memory_bytes(self) -> int:
        return _BYTES_PER_ITEM * (len(self.seen) + 2 * (len(self.counters) + self.held))

    def _sift(self, event: Event, since: float, most: int) -> list[Event]:
        counter, number = self._counter(event)
        name, seen = _name(event, counter), self.seen
        own, timeless = _digests(name, event)
        repeat = seen.get(own, _NEVER) >= since or seen.get(timeless, _NEVER) >= since
        if counter is None:
            return [] if repeat else [self._note(event, None, own)]

        # Short steps back are left alone: interleaved requests with numbers for ids make those.
        went_back = number < counter.last and 2 * number <= counter.lowest + counter.highest
        moved, counter.last = number != counter.last, number
        if went_back or number > counter.highest:
            self._release(counter, [] if went_back else None)
        counter.lowest, counter.highest = min(counter.lowest, number), max(counter.highest, number)
        if repeat and not moved:  # Some devices tell of their last event until there is another.
            self._note(event, counter, own)
        if counter.held is None:
            return [] if repeat else [self._note(event, counter, own)]
        if repeat:
            if self.held < most and (moved or _is_another(event, counter.held)):
                counter.held.append(event)
                self.held += 1
            return []
        restarted = (moved or counter.held) and seen.get(_digest(name), _NEVER) >= since
        held = self._release(counter, None if restarted else [])
        if not restarted:
            return [self._note(event, counter, own)]
        counter.restarts, counter.highest = counter.restarts + 1, number
        return [self._note(each, counter) for each in (*held, event)]

    def _counter(self, event: Event) -> tuple[_Counter | None, int]:
        if (parts := _COUNTED.fullmatch(str(event.id))) is None:
            return None, 0
        name, number = f"{event.key or ''}\0{parts[1]}", int(parts[2])
        counter = self.counters.pop(name, None) or _Counter(number, number, number, self.now)
        self.counters[name], counter.heard = counter, self.now
        return counter, number

    def _release(self, counter: _Counter, next_held: list[Event] | None) -> list[Event]:
        held, counter.held = counter.held or [], next_held
        self.held -= len(held)
        return held

    def _note(self, event: Event, counter: _Counter | None, own: bytes = b"") -> Event:
        """`own` is the event's digest, if that is at hand."""
        name, seen = _name(event, counter), self.seen
        own = own or _digests(name, event)[0]
        for digest in (own, _digest(name)) if counter else (own,):
            seen.pop(digest, None)
            seen[digest] = self.now
        return event

    def _trim(self, since: float, most: int) -> None:
        """An id takes up to two digests: its event's, and its own."""
        latest = islice(self.seen.items(), max(0, len(self.seen) - 2 * most), None)
        self.seen = {digest: time for digest, time in latest if time >= since}
        counters = islice(self.counters.items(), max(0, len(self.counters) - most), None)
        self.counters = {name: counter for name, counter in counters if counter.heard >= since}
        self.held = sum(len(counter.held or ()) for counter in self.counters.values())
        self.trimmed_at = self.now


def _name(event: Event, counter: _Counter | None) -> str:
    """Each run of a counter names its ids apart, so a restart forgets the earlier ones."""
    run = f"\0{counter.restarts}\0" if counter and counter.restarts else ""
    return f"{event.id}\0{event.key or ''}{run}"


def _digests(name: str, event: Event) -> tuple[bytes, bytes]:
    """The event's own digest, and that of the same event without a time."""
    timeless = _digest(text := f"{name}\0{event.symbol}")
    if event.time is None or event.time == event.arrival:  # An arrival differs in a retry.
        return timeless, timeless
    return _digest(f"{text}\0{event.time}"), timeless


def _digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=DIGEST_BYTES).digest()


def _is_another(event: Event, held: list[Event]) -> bool:
    """Whether it goes on with the last held event's id, and isn't one of those again."""
    same_id = takewhile(lambda other: other.id == event.id, reversed(held))
    return bool(held) and all(other.symbol != event.symbol for other in same_id)
