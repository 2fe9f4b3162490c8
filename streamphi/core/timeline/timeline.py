"""Takes each event through the clock, its key and the model, and then tells the observers.

The clock's doubts end here. When an event follows a gap that is in doubt, the model learns it at
once, but it is held back from the observers that wait for time until the next time settles that.
"""

import math
from itertools import count, product

from msgspec import Struct, field, msgpack

from streamphi.core.model import NO_KEY, Fed, Model
from streamphi.core.observers.observer import Closing, Now, Step, loaded
from streamphi.core.options import ModelSettings
from streamphi.core.rows import keys as key_parts
from streamphi.core.rows.clock import SLACK_SECONDS, EventClock, Timing
from streamphi.core.rows.keys import Keys, KeyState
from streamphi.core.rows.week import LocalWeek
from streamphi.core.symbols.engine.feeding import UNTIMED
from streamphi.core.symbols.engine.stepping import (
    ACTIVE_BITS,
    BASELINE_BITS,
    CODE,
    RANKING,
    STATE,
    SURPRISE,
    UNUSUAL,
)
from streamphi.core.timeline.observers import Observers
from streamphi.core.timeline.telling import Teller, in_order
from streamphi.core.values import Alert, Event, Outcome, Snapshot

CLOCK, KEYS = "timeline.clock", "timeline.keys"  # Sections.
_PAST_ROUNDING = 0.001  # Seconds, so that a key is surely idle when its time is said to be due.


class Latest(Struct, gc=False):
    """The stream's last event."""

    key: str | None = None
    symbol: str | None = None
    surprise_bits: float | None = None


class Held(Struct):
    """What the observers that wait for time have yet to hear: keys that closed, then an event."""

    time: float
    arrival: float | None
    closed: list[tuple[str, int, Closing]] = []
    step: Step | None = None  # None until the model has learnt it, or if that failed.


class Saved(Struct):
    clock: EventClock = field(default_factory=EventClock)
    held: Held | None = None
    latest: Latest = field(default_factory=Latest)


class Timeline:
    """Methods that can raise or clear an alert append it to their `alerts`.

    `losses` says what these settings couldn't keep of the snapshot.
    """

    def __init__(
        self, settings: ModelSettings, model: Model, snapshot: Snapshot | None = None
    ) -> None:
        self.settings, self.model = settings, model
        self.by_event, self._ends = settings.time == "event", set(settings.end_symbols)
        self._week, self.teller = LocalWeek(settings.zone), Teller(len(settings.patterns))
        saved = loaded(snapshot, CLOCK, Saved)
        self.clock, self.held, self.latest = saved.clock, saved.held, saved.latest
        self.keys = Keys(settings.key_timeout, loaded(snapshot, KEYS, key_parts.Saved))

        self.observers = Observers(settings, model, self.keys, snapshot)
        if self.held and self.held.step:
            self.observers.patterns.carry_over(self.held.step)
        self._active = self.observers.active
        self.losses = [loss for each in self.observers.all for loss in each.losses]
        if (extra := len(self.keys) - settings.max_keys) > 0:
            self.losses.append(f"the histories of {extra:,} keys past max_keys")
        for _ in range(extra):
            self._evict([])
        self.recode()

    def snapshot(self) -> Snapshot:
        sections = {CLOCK: Saved(self.clock, self.held, self.latest), KEYS: self.keys.saved()}
        sections |= {each.section: each.saved() for each in self.observers.all}
        return {name: msgpack.encode(saved) for name, saved in sections.items()}

    # Events

    def learn(self, event: Event, outcome: Outcome) -> None:
        if self.held or self.clock.apart is not None:
            self.settle_before(event, outcome.alerts)
        self.learn_at(self.clock.read(event, self.by_event, self.keys), event, outcome)

    def learn_at(self, timing: Timing | None, event: Event, outcome: Outcome) -> None:
        model, key, alerts = self.model, event.key, outcome.alerts
        first_alert = len(alerts)
        self.arrive(timing, event, alerts)
        state = self.keys.unkeyed if key is None else self._open(key, alerts)
        fed = self.fed(event, state, timing, False)
        row = model.learn_event(event, fed, outcome)
        outcome.surprise_bits.append(row[SURPRISE])
        outcome.active_bits.append(row[ACTIVE_BITS])
        outcome.baseline_bits.append(row[BASELINE_BITS])

        step = self.step_of(event, fed, row, self.clock.known)
        self.latest = Latest(key, step.symbol, step.surprise_bits)
        if not model.plain:
            step.sides = model.side_codes()
        if step.ends and key is not None:
            self.keys.close(key)
        if held := self.held:
            held.step, step.time = step, held.time
            self.teller.one(
                self.observers.prompt, step, Now(model.seq, held.time, model.frozen, alerts)
            )
        else:
            now = Now(model.seq, step.time, model.frozen, alerts)
            if timing and timing.apart:
                step.time = timing.stamp
            self.teller.one(self._active, step, now)
        if model.recodings:
            self.recode()
        if alerts:
            in_order(alerts, first_alert)

    def learn_symbol(self, symbol: str) -> float:
        """The short way for a plain symbol, where `take_symbols` and no time was ever given."""
        row = self.model.learn_symbol(symbol, None, None)
        if row[UNUSUAL] or self.observers.unusual.standing:
            step = self.step_of(Event(symbol), (NO_KEY, False, False, *UNTIMED), row, None)
            self.teller.one(
                [self.observers.unusual] * self.observers.unusual.active, step, self.now([])
            )
        if self.model.recodings:
            self.recode()
        self.latest = Latest(None, symbol, row[SURPRISE])
        return row[SURPRISE]

    def step_of(self, event: Event, fed: Fed, row: list[float], time: float | None) -> Step:
        model = self.model
        step = Step(
            event.key, fed[0], model.symbol_of(event), time, row[SURPRISE], event.id, fed[2]
        )
        step.code, step.state, step.minute = int(row[CODE]), int(row[STATE]), fed[5]
        if row[UNUSUAL]:
            pairs = zip(row[RANKING::2], row[RANKING + 1 :: 2], strict=True)
            step.expected = {model.scored_name(code): p for code, p in pairs if p}
        return step

    def now(self, alerts: list[Alert]) -> Now:
        return Now(self.model.seq, self.clock.known, self.model.frozen, alerts)

    def recode(self) -> None:
        for observer in self._active if self.model.recodings else ():
            observer.recoded(self.model.recodings)
        if self.held and (step := self.held.step):
            tables = (self.model.recodings.get(column, {}) for column in count())
            step.code, *sides = (
                t.get(c, c) for c, t in zip((step.code, *step.sides), tables, strict=False)
            )
            step.sides = tuple(sides)
        self.model.recodings.clear()

    # Time

    def settle_before(self, event: Event, alerts: list[Alert]) -> None:
        """An event settles what the one before left open."""
        if self.held:
            first_alert = len(alerts)
            self._release(event.time if self.by_event else event.arrival or event.time, alerts)
            in_order(alerts, first_alert)
        if self.clock.apart is not None and (self.clock.apart != event.key or event.time is None):
            self._rejoin()

    def arrive(self, timing: Timing | None, event: Event, alerts: list[Alert]) -> None:
        """Move on to an event's time."""
        clock, by_event = self.clock, self.by_event
        if timing is None:
            self.interrupt()
        elif timing.in_doubt:
            self.held = Held(timing.stamp, event.arrival if by_event else None)
        elif timing.apart:
            self._tell_time(timing.stamp, self.model.seq, alerts)
            clock.move(timing.now)
        else:
            if timing.jump:
                clock.shift(timing.jump)
                for observer in self._active:
                    observer.clock_set(timing.jump)
            self._pass(timing.now, self.model.seq, alerts)

    def fed(self, event: Event, state: KeyState, timing: Timing | None, opens: bool) -> Fed:
        """What the model is told of an event. The hour and the gap are its key's own."""
        ends = event.symbol in self._ends and event.key is not None
        before, era, state.era = state.time, state.era, self.keys.era
        if timing is None:
            state.time = None
            return state.slot, opens, ends, *UNTIMED
        stamp = state.time = timing.stamp
        # A producer's own times give true gaps even across an interruption.
        unbroken = era == state.era or (self.by_event and event.time is not None)
        gap = stamp - before if unbroken and before is not None and stamp >= before else -1.0
        time = stamp if timing.apart or timing.in_doubt else timing.now
        return state.slot, opens, ends, time, gap, self._week.minute(stamp)

    def advance(self, time: float, alerts: list[Alert]) -> None:
        """Nothing has come until `time`, in the stream's own time."""
        self._release(time, alerts)
        self._rejoin()
        self._pass(time, self.model.seq, alerts)
        in_order(alerts, 0)

    def interrupt(self) -> None:
        """Nobody is listening until the next known time."""
        if not self.clock.interrupted:
            self._rejoin()
            self.clock.interrupted = True
            self.keys.era += 1
            for observer in self._active:
                observer.stopped()

    def _pass(self, time: float, seq: int, alerts: list[Alert]) -> None:
        if self.clock.move(time):
            self.observers.timed_targets.set_week(time, self._week.minute(time))
            for observer in self._active:
                observer.resumed(time, Now(seq, time, self.model.frozen, alerts))
        self._tell_time(time, seq, alerts)
        if self.clock.listened >= self.keys.safe_until:
            for key, slot in self.keys.retire_idle(self.clock.listened):
                self._tell_closed(key, slot, "idle", Now(seq, time, self.model.frozen, alerts))

    def _tell_time(self, time: float, seq: int, alerts: list[Alert]) -> None:
        for observer in self._active:
            if observer.due <= time:
                observer.time_passed(time, Now(seq, time, self.model.frozen, alerts))

    def _rejoin(self) -> None:
        """Put the key that ran on its own time on the stream's, as if it had only just been."""
        key, self.clock.apart = self.clock.apart, None
        if key is not None and self.clock.now is not None:
            for observer in self._active:
                observer.key_moved(self.keys.slot(key), self.clock.now)

    def _release(self, next_time: float | None, alerts: list[Alert]) -> None:
        """Pass on the held event: after its gap if `next_time` vouches for that, or else now."""
        held, self.held, clock = self.held, None, self.clock
        if held is None:
            return
        step = held.step
        if step and not clock.interrupted and next_time is not None and clock.vouches(next_time):
            clock.believe(held.time, held.arrival)
            state = None if step.key is None else self.keys.watched.get(step.key)
            if state:
                state.touched = math.inf  # Its event ends the gap, so it outlives that.
            unheard = self.observers.overdue_keys.unheard
            unheard |= {step.slot: step.key} | {slot: key for key, slot, _ in held.closed}
            self._pass(held.time, self.model.seq - 1, alerts)
            unheard.clear()
            if state:
                state.touched = clock.listened
        now = self.now(alerts)
        for closed, observer in product(held.closed, self.observers.waiting):
            observer.key_closed(*closed, now)
        if step:
            step.time = now.time
            self.teller.one(self.observers.waiting, step, now)

    @property
    def due(self) -> float:
        """When `advance` next has work, in the stream's own time."""
        clock, keys = self.clock, self.keys
        if clock.interrupted and (keys.watched or any(e.wants_to_resume for e in self._active)):
            return clock.now or 0.0  # At once: nothing that waits can go on without the time.
        if clock.now is not None and (self.held or clock.apart is not None):
            return clock.now + SLACK_SECONDS  # The next event may settle it, if it comes soon.
        due = math.inf
        if keys.watched and clock.highest is not None:
            due = clock.highest + (keys.idle_at - clock.listened) + _PAST_ROUNDING
        for observer in self._active:
            due = min(due, observer.due)
        return due

    def held_step(self, slot: int) -> Step | None:
        """This key's last event, if those that wait for time have yet to hear of it."""
        step = self.held and self.held.step
        return step if step and step.slot == slot else None

    # Keys

    def _open(self, key: str, alerts: list[Alert]) -> KeyState:
        """The key's state, new if need be, and now the last that would be evicted."""
        keys, listened = self.keys, self.clock.listened
        if self.held and keys.timeout is not None and (state := keys.watched.get(key)):
            # Its history can't wait for the doubt to end, so its own time decides.
            gap = self.held.time - (self.clock.now or 0.0)
            if listened + gap - state.touched >= keys.timeout:
                keys.expired += 1
                keys.close(key)
                self._tell_closed(key, state.slot, "idle", self.now(alerts))
        if state := keys.touch(key, listened):
            return state
        if len(keys) >= self.settings.max_keys:
            self._evict(alerts)
        state = keys.open(key, listened)
        self.model.clear_key(state.slot)
        return state

    def _evict(self, alerts: list[Alert]) -> None:
        """Close the longest idle key."""
        keys = self.keys
        key, state = next(iter((keys.resting or keys.watched).items()))
        if keys.resting:
            keys.expired += 1
        else:
            keys.evicted += 1
            self._tell_closed(key, state.slot, "evicted", self.now(alerts))
        keys.close(key)

    def _tell_closed(self, key: str, slot: int, why: Closing, now: Now) -> None:
        if self.held:
            self.held.closed.append((key, slot, why))
        for observer in self.observers.prompt if self.held else self._active:
            observer.key_closed(key, slot, why, now)

    # Memory

    def sizes(self) -> tuple[int, int]:
        """The bytes held about keys, and all the others, the model's included."""
        keyed, other = self.keys.memory_bytes, self.model.memory_bytes
        for about_keys, rest in (each.sizes() for each in self._active):
            keyed, other = keyed + about_keys, other + rest
        return keyed, other

    def worth_halving(self) -> tuple[bool, bool]:
        """The keys, and what was learnt. Either is spared if it is under a third of all."""
        keyed, other = self.sizes()
        return 2 * keyed >= other, 2 * other >= keyed

    def shrink(self, keys: bool, learnt: bool, alerts: list[Alert]) -> None:
        drops = len(self.keys) // 2 if keys else 0
        for _ in range(drops):
            self._evict(alerts)
        self.keys.compact()
        for observer in self._active:
            observer.compact()
        if learnt or not drops:
            self.model.shrink()
            for observer in self._active:
                observer.shrink()
