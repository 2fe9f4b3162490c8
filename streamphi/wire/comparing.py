"""The steps that compare a source's value with its earlier ones, which are in the memory."""

from decimal import Decimal
from functools import lru_cache

from streamphi.wire.numbers import comparable
from streamphi.wire.remembered import RememberedValues, entry_name, name_at_hand
from streamphi.wire.skips import Skip
from streamphi.wire.sources import Source

_AT_HAND = 4096  # Values whose digests are kept,
_SHORT = 256  # if they have at most so many characters.
_LARGEST_RISE = 1e308  # So that it stays finite.
_GLITCH = 10  # Times a counter's largest rise. One that climbs back by more had never restarted.
# A clock has been set back, and its messages are not late ones, once they have kept pace
_SET_BACK_SECONDS = 300.0  # for this long,
_SET_BACK_MESSAGES = 3  # and are at least so many.
_PACE = 0.1  # The share of that time by which their delay may vary.
_MOST_LATE = 100  # Late messages in a row, where none has an arrival time to tell by.


def value_digest(value: str) -> str:
    """What is remembered of a value. Numbers of one size have one digest."""
    return _short_digest(value) if len(value) <= _SHORT else entry_name(value)


@lru_cache(_AT_HAND)
def _short_digest(value: str) -> str:
    return entry_name(comparable(value))


def is_bounce(memory: RememberedValues, entry: str, time: float | None, seconds: float) -> bool:
    """Whether the entry's last event came less than `seconds` ago. If not, this is its last."""
    if time is None:
        return False  # In a backlog, real repeats arrive as close together as bounces.
    last = memory.get(entry)
    if last is not None and 0 <= time - last < seconds:
        return True
    memory.put(entry, time)
    return False


class EarlierValues:
    """What one input remembers of its sources. `name` sets its entries apart from others'."""

    def __init__(self, memory: RememberedValues, name: str) -> None:
        self._memory = memory
        self.name = name

    def entry(self, kind: str, source: object) -> str:
        return name_at_hand(kind, self.name, source)

    def changed(self, value: str, source: Source) -> bool:
        """Remember the value, and say whether it differs from the last."""
        return self._memory.put(name_at_hand("last", self.name, source), value_digest(value))

    def swap_raised(self, active: list[str], source: Source) -> list[str]:
        """Remember the codes that are active, and give those that were."""
        entry = self.entry("raised", source)
        before: list[str] = self._memory.get(entry) or []
        self._memory.put(entry, sorted(active))
        return before

    def rise(self, total: float, source: Source) -> float:
        """How far a running total has risen, or else a `Skip`.

        >>> earlier = EarlierValues(RememberedValues(9), "meter")
        >>> earlier.rise(0.1, ())
        Traceback (most recent call last):
        streamphi.wire.skips.Skip: unchanged
        >>> earlier.rise(0.3, ())
        0.2
        """
        entry = self.entry("total", source)
        last, before_fall, largest = self._memory.get(entry) or (total, None, 0.0)
        if total <= last:
            if total < last and before_fall is None:
                before_fall = last
            self._memory.put(entry, (total, before_fall, largest))
            raise Skip("restart" if total < last else "unchanged")
        # A device that starts up may send 0 until it has read its stored total.
        if before_fall is not None and total >= before_fall > last + _GLITCH * max(largest, 1):
            last = before_fall
        rise = min(float(Decimal(repr(total)) - Decimal(repr(last))), _LARGEST_RISE)
        self._memory.put(entry, (total, None, max(largest, rise)))
        if not rise:
            raise Skip("unchanged")
        return rise

    def check_order(self, time: float, arrival: float | None, source: Source) -> None:
        """Raise a `Skip` for a message that is older than its source's latest."""
        entry = self.entry("time", source)
        latest, late, first = self._memory.get(entry) or (time, 0, None)
        if time < latest:
            late += 1
            if arrival is None:
                set_back = late >= _MOST_LATE
            else:
                if first is None or not _keeps_pace(first, time, arrival):
                    late, first = 1, (time, arrival)
                set_back = late >= _SET_BACK_MESSAGES and arrival - first[1] >= _SET_BACK_SECONDS
            if not set_back:
                self._memory.put(entry, (latest, late, first))
                raise Skip("outdated")
        self._memory.put(entry, (time, 0, None))


def _keeps_pace(first: tuple[float, float], time: float, arrival: float) -> bool:
    first_time, first_arrival = first
    waited = arrival - first_arrival
    return abs(time - first_time - waited) <= _PACE * max(waited, _SET_BACK_SECONDS)
