"""Tells a duplicate from a new event that has the same id.

An id alone proves little: counters start again, and one trace id or alarm list gives several
events. So an event is a repeat only if its id, key, content and time all came lately. A repeat is a
duplicate unless it has no time and its id is a counter that has restarted. Three things show that:

- The counter returns to its start and climbs.
- The counter goes far back, and a known id then brings another event than it did before.
- The counter is at its start, and may have been quiet for long while nobody was listening.

An id that is neither a counter nor made to be unique, such as `doorbell`, shows a repeat only by
coming soon after the first. After long downtime nothing tells that, so the event is new.

Until a counter's restart is settled, the repeats are held. A restart releases them. The outcome
depends on the records alone, so that recovery gives what the live run gave.
"""

import math
import re
from hashlib import blake2b
from itertools import islice, takewhile

from msgspec import Struct
from msgspec.structs import replace

from streamphi.core.values import BareEvents, Event, Events, Stored
from streamphi.stream.records import Heard

DIGEST_BYTES = 8
_COUNTED = re.compile(r"(\D{0,32}|.{0,64}[-_:/.#])(\d{1,18})")  # As in 17, e17 or pump3-17.
_UNIQUE = re.compile(r"(?![A-Za-z]{8})[A-Za-z0-9]{8}")  # As in a UUID, a hash or a Unix time.
_HIGHEST_START = 1000  # Serial numbers that are all above this are not going to start again.
_BYTES_PER_ITEM = 150


class _Counter(Struct, array_like=True):
    """The numbered ids of one key and prefix. It is stored, so new fields go at the end."""

    lowest: int
    highest: int  # Since its last restart.
    last: int
    heard: float
    restarts: int = 0
    held: list[Event] | None = None  # A list from when it goes back until that is settled.
    from_start: bool = False  # Whether it went back as far as its start.
    sent: float = math.inf  # The earliest Unix time at which its last event may have been sent.

    def is_start(self, number: int) -> bool:
        """A stream may get only some of a counter's ids, so the first eighth counts too."""
        return number <= min(_HIGHEST_START, max(1, self.lowest, self.highest // 8))


class RecentIds(Stored):
    """The ids that one stream has had lately.

    Times are seconds of listening, so that a broker's redelivery is known after any downtime.

    >>> ids = RecentIds()
    >>> def sift(*numbers):
    ...     events = [Event("tick", id=number) for number in numbers]
    ...     return [event.id for event in ids.sift(events, Heard(), 120, 1000)[0]]
    >>> sift(1, 2, 3), sift(2, 3, 4), sift(1, 2)  # New; a retry and one more; a restart.
    ([1, 2, 3], [4], [1, 2])
    """

    seen: dict[bytes, float] = {}  # When each digest came, oldest first.
    counters: dict[str, _Counter] = {}  # The one unused for longest comes first.
    held: int = 0
    listened: float = 0.0
    now: float = 0.0
    trimmed_at: float = 0.0

    def sift(self, events: Events, heard: Heard, seconds: float, most: int) -> tuple[Events, int]:
        """The events to learn, and how many were dropped. Remembers `most` ids for `seconds`."""
        if heard.listened > self.listened:  # Another daemon's count may be lower.
            self.now += heard.listened - self.listened
        self.listened = heard.listened
        if isinstance(events, BareEvents) or not most:
            return events, 0
        new = []
        since = self.now - seconds
        for event in events:
            if event.id is None:
                new.append(event)
                continue
            new += self._sift(event, heard, seconds, most)
            if len(self.seen) > 4 * most or self.trimmed_at < since:
                self._trim(since, most)
        return new, max(0, len(events) - len(new))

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

    def _sift(self, event: Event, heard: Heard, seconds: float, most: int) -> list[Event]:
        """Nothing for a repeat. Otherwise the event, after any that it releases."""
        counter, number = self._counter(event)
        name = _name(event, counter.restarts if counter else 0)
        own, timeless = _digests(name, event)
        repeat = self._knows(own, seconds)
        if counter and own == timeless:
            if not repeat and number > counter.highest and not heard.resent:  # The usual case.
                self._move(counter, number, heard)
                self._touch(own)
                self._touch(_digest(name))
                return [event]
            return self._follow(counter, number, event, repeat, heard, seconds, most)
        if repeat and own == timeless and heard.waited > seconds and not heard.resent:
            repeat = bool(_UNIQUE.search(str(event.id)))
        elif not repeat and self._knows(timeless, seconds):
            # Format 1 kept no times. It is known by having kept no digest of the id either.
            repeat = not self._knows(_digest(name), seconds)
        if counter or not repeat:
            self._touch(own)
        return [] if repeat else [event]

    def _follow(
        self,
        counter: _Counter,
        number: int,
        event: Event,
        repeat: bool,
        heard: Heard,
        seconds: float,
        most: int,
    ) -> list[Event]:
        """`_sift` for an event that has a counter's id and no time of its own."""
        if heard.resent and counter.restarts and number > counter.highest + 1:
            before_restart, _ = _digests(_name(event, counter.restarts - 1), event)
            if self._knows(before_restart, seconds):
                return []
        maybe_late = heard.time is not None and heard.time - counter.sent > seconds
        step = self._move(counter, number, heard)
        # A counter that stands at 7 is telling of its last event again. One at 1 may have woken.
        at_start = number == counter.lowest and (step < 0 or number <= 1)
        if not heard.resent and (
            (repeat and maybe_late and at_start)
            or (step > 0 and counter.from_start and (repeat or counter.held))
        ):
            return self._restart(counter, event)
        if repeat:
            if not step:  # Some devices tell of their last event until there is another.
                self._note(event, counter)
            held = counter.held
            if held is not None and self.held < most and (step or _is_another(event, held)):
                held.append(event)
                self.held += 1
            return []
        if counter.held is not None:
            known_id = self._knows(_digest(_name(event, counter.restarts)), seconds)
            if known_id and (step or counter.held):
                return self._restart(counter, event)
            self._release(counter, [])
        return [self._note(event, counter)]

    def _move(self, counter: _Counter, number: int, heard: Heard) -> int:
        """Bring the counter to this number, and return the step that it took."""
        step = number - counter.last
        # Short steps back are left alone: interleaved requests with numbers for ids make those.
        if step < 0 and 2 * number <= max(2, counter.lowest + counter.highest):
            self._release(counter, [])
            counter.from_start = counter.is_start(number)
        elif number > counter.highest:
            self._release(counter, None)
            counter.from_start = False
            counter.highest = number
        counter.lowest = min(counter.lowest, number)
        counter.last = number
        counter.sent = math.inf if heard.time is None else heard.time - heard.waited
        return step

    def _restart(self, counter: _Counter, event: Event) -> list[Event]:
        """The held events and this one. They take its times, so the clock doesn't go back."""
        held = self._release(counter, None)
        counter.restarts += 1
        counter.highest = counter.last
        counter.from_start = False
        events = [replace(each, time=event.time, arrival=event.arrival) for each in held]
        return [self._note(each, counter) for each in (*events, event)]

    def _release(self, counter: _Counter, next_held: list[Event] | None) -> list[Event]:
        held = counter.held or []
        counter.held = next_held
        self.held -= len(held)
        return held

    def _counter(self, event: Event) -> tuple[_Counter | None, int]:
        """The counter that the event's id belongs to, if any, and the id's number."""
        if (parts := _COUNTED.fullmatch(str(event.id))) is None:
            return None, 0
        name = f"{event.key or ''}\0{parts[1]}"
        number = int(parts[2])
        counter = self.counters.pop(name, None) or _Counter(number, number, number, self.now)
        counter.heard = self.now
        self.counters[name] = counter
        return counter, number

    def _knows(self, digest: bytes, seconds: float) -> bool:
        return self.seen.get(digest, -math.inf) >= self.now - seconds

    def _note(self, event: Event, counter: _Counter | None) -> Event:
        name = _name(event, counter.restarts if counter else 0)
        self._touch(_digests(name, event)[0])
        if counter:
            self._touch(_digest(name))
        return event

    def _touch(self, digest: bytes) -> None:
        self.seen.pop(digest, None)
        self.seen[digest] = self.now

    def _trim(self, since: float, most: int) -> None:
        """Forget what is old or too much. An id has up to two digests: its event's and its own."""
        latest = islice(self.seen.items(), max(0, len(self.seen) - 2 * most), None)
        self.seen = {digest: time for digest, time in latest if time >= since}
        counters = islice(self.counters.items(), max(0, len(self.counters) - most), None)
        self.counters = {
            name: counter
            for name, counter in counters
            if counter.heard >= since or (counter.from_start and counter.held)  # It may yet climb.
        }
        self.held = sum(len(counter.held or ()) for counter in self.counters.values())
        self.trimmed_at = self.now


def _name(event: Event, restarts: int) -> str:
    """The id with its key. A counter's ids get new names at each restart, and so are new again."""
    run = f"\0{restarts}\0" if restarts else ""
    return f"{event.id}\0{event.key or ''}{run}"


def _digests(name: str, event: Event) -> tuple[bytes, bytes]:
    """The event's own digest, and that of the same event without a time."""
    timeless = _digest(text := f"{name}\0{_content(event)}")
    if event.time is None or event.time == event.arrival:  # An arrival differs in a retry.
        return timeless, timeless
    return _digest(f"{text}\0{event.time}"), timeless


def _content(event: Event) -> str:
    """What an event says. One message's id may come with several readings."""
    if event.symbol is not None and not event.readings:
        return event.symbol
    readings = sorted((name, float(value)) for name, value in (event.readings or {}).items())
    return f"{event.symbol or ''}\0{readings}\0{event.due}\0{event.end}"


def _digest(text: str) -> bytes:
    return blake2b(text.encode(), digest_size=DIGEST_BYTES).digest()


def _is_another(event: Event, held: list[Event]) -> bool:
    """Whether the event goes on with the last held event's id, and isn't one of those again."""
    same_id = takewhile(lambda other: other.id == event.id, reversed(held))
    return bool(held) and all(_content(other) != _content(event) for other in same_id)
