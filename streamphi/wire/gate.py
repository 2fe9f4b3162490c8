"""The steps from a value's name to its event: `lasts`, `changes_only`, `only` and `debounce`."""

from collections.abc import Callable

from msgspec import Struct

from streamphi.core.options import seconds
from streamphi.core.values import Event
from streamphi.settings.inputs import Input
from streamphi.wire import lasting
from streamphi.wire.comparing import EarlierValues, is_bounce, value_digest
from streamphi.wire.lasting import Durations, Found, Waiting
from streamphi.wire.numbers import comparable
from streamphi.wire.remembered import RememberedValues, timed_name
from streamphi.wire.sources import Source

Draft = Callable[[], tuple[str, Event]]  # Makes a value's event, and names its stream.


class Moment(Struct, gc=False):
    """When and how a value came. `time` is by its device's clock."""

    time: float | None
    arrival: float | None
    read_at: float | None
    retained: bool

    @property
    def clock(self) -> float | None:
        """The best guess at when it was sent, by our clock."""
        if self.arrival is not None:
            return self.arrival
        return min((t for t in (self.time, self.read_at) if t is not None), default=None)


class Gate:
    """Decides which of one input's values become events, and when."""

    def __init__(self, given: Input, memory: RememberedValues, earlier: EarlierValues) -> None:
        self._memory = memory
        self._earlier = earlier
        # A counter's rises are changes already, however alike they are.
        self._changes_only = given.changes_only and not (given.counter and not given.bins)
        self._of_codes = given.newly_raised
        self._only = {*map(comparable, given.only)}
        self._debounce = seconds(given.debounce)
        self._durations = Durations(given.lasts)
        self.waits = bool(self._durations)
        # Whether every live value is an event at once.
        self.is_open = not (self._changes_only or self.waits or self._only or self._debounce)
        self._keeps_last = self._changes_only or (self.waits and not self._of_codes)

    def take(self, value: str, source: Source, moment: Moment, draft: Draft, found: Found) -> str:
        """Add the value's event to `found`, after any that had waited. Or say why there is none."""
        if self.waits and self._waits(value, source, moment, draft, found):
            return "retained" if moment.retained else "waiting"
        if self._keeps_last:
            changed = self._earlier.changed(value, source)
            if self._changes_only and not changed and not moment.retained:
                return "unchanged"
        if moment.retained:
            return "retained"
        if self._only and comparable(value) not in self._only:
            return "filtered"
        stream, event = draft()
        if self._debounce and self.is_bounce(event, source):
            return "bounce"
        found.append((stream, event))
        return ""

    def is_bounce(self, event: Event, source: Source) -> bool:
        """Each symbol has its own timer, so that no alarm hides another."""
        if not self._debounce:
            return False
        time = event.arrival if event.time is None else event.time
        return is_bounce(self._memory, self._bounce_entry(event, source), time, self._debounce)

    def follow_code(
        self, code: str, source: Source, moment: Moment, found: Found, *, active: bool
    ) -> None:
        """Take in whether an alarm that was raised before is still `active`."""
        entry = self._waiting_entry((*source, comparable(code)))
        if self._still_waiting(entry, moment, found) and not active:
            self._memory.forget(entry)

    def _waits(
        self, value: str, source: Source, moment: Moment, draft: Draft, found: Found
    ) -> bool:
        """Whether the value has yet to last. It ends the wait of any other."""
        memory, digest = self._memory, value_digest(value)
        if moment.arrival is None and moment.time is not None:  # Only devices tell the time here.
            found += lasting.release_due(memory, moment.clock or 0.0, None)
        entry = self._waiting_entry((*source, comparable(value)) if self._of_codes else source)
        if waiting := self._still_waiting(entry, moment, found):
            if waiting.value == digest:
                return True
            memory.forget(entry)
        last_entry = None if self._of_codes else self._earlier.entry("last", source)
        wait, clock = self._durations(value), moment.clock
        if not wait or clock is None or moment.retained:
            return False
        if last_entry and memory.get(last_entry) == digest:
            return False
        due_time = None if moment.time is None else moment.time + wait
        waiting = Waiting(clock + wait, due_time, digest, last_entry)
        if not self._only or comparable(value) in self._only:
            waiting.stream, waiting.event = draft()
            if self._debounce:
                waiting.bounce = self._bounce_entry(waiting.event, source), self._debounce
        lasting.begin_wait(memory, entry, waiting)
        return True

    def _still_waiting(self, entry: str, moment: Moment, found: Found) -> Waiting | None:
        """The entry's value, unless the moment shows that it has lasted, which releases it."""
        if (waiting := lasting.waiting_in(self._memory, entry)) is None:
            return None
        if moment.time is not None and waiting.due_time is not None:
            lasted = moment.time >= waiting.due_time
        else:
            lasted = moment.arrival is not None and moment.arrival >= waiting.due
        if not lasted:
            return waiting
        arrival = None if moment.arrival is None else min(moment.arrival, waiting.due)
        found += lasting.release(self._memory, entry, waiting, arrival)
        return None

    def _waiting_entry(self, source: Source) -> str:
        return timed_name(self._earlier.entry("lasts", source))

    def _bounce_entry(self, event: Event, source: Source) -> str:
        return self._earlier.entry("bounce", (source, event.symbol))
