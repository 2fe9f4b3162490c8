"""Gathers each key's symbols, and raises one alert for each session that the judge flags."""

import math
from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct, field

from streamphi.core.model import NO_KEY
from streamphi.core.observers.observer import Closing, Now, Observer, loaded
from streamphi.core.observers.steps import Steps
from streamphi.core.options import ModelSettings
from streamphi.core.sessions import judge
from streamphi.core.sessions.kinds import Counts, Pair
from streamphi.core.sessions.verdicts import LISTED, Verdict
from streamphi.core.values import Alert, Snapshot

# Either, without another flagged session, clears the alert. So an incident is one standing alert.
CALM_SESSIONS, CALM_SECONDS = 50, 300.0
MOST_SYMBOLS = 1024  # Different ones in a session. Past that it counts as seen only in part.
MOST_NEW_PAIRS = 256  # Of a session. The next sessions bring the rest.
MOST_OPENERS = 256  # With more symbols that begin sessions, the first one tells nothing.
OPENER = 0.1  # A symbol that began a lesser share of sessions may have begun only tails.
SESSION_BYTES, SYMBOL_BYTES, PAIR_BYTES = 400, 40, 70  # By tracemalloc, roughly.


class OpenKeys(Protocol):
    @property
    def resting(self) -> Iterable[str]: ...
    @property
    def watched(self) -> Iterable[str]: ...
    def slot(self, key: str | None) -> int: ...


class Session(Struct, array_like=True, gc=False):
    """`first` and `last` are the seq of its events, and `pairs` its neighbours that were new."""

    key: str | None
    first: int
    last: int = 0
    symbol: str = ""
    counts: Counts = {}
    pairs: list[Pair] = []
    whole: bool = True  # If not, events may be missing through no fault of its own.
    flagged: bool = False
    pardoned: bool = False  # A label vouches for its new symbols.

    @property
    def memory_bytes(self) -> int:
        return SESSION_BYTES + SYMBOL_BYTES * len(self.counts) + PAIR_BYTES * len(self.pairs)


class Saved(Struct):
    rules: judge.Saved = field(default_factory=judge.Saved)
    open: dict[int, Session] = {}  # By slot.
    began: int | None = None  # The seq after which its warm-up began.
    openers: Counts = {}  # How many normal sessions each symbol began.
    longest: int = 0  # The most events of the stream that a normal session has spanned.
    gap_at: int = 0  # The seq at which events were last missed, or a key forgotten.
    standing: Alert | None = None
    calm_at: float = math.inf
    calm_sessions: int = 0
    judged: int = 0
    flagged: int = 0
    admitted: int = 0


class Sessions(Observer):
    """`seq` is how many events there have been."""

    section = "observer.sessions"
    takes_arrays = True

    def __init__(
        self, settings: ModelSettings, keys: OpenKeys, seq: int, snapshot: Snapshot | None
    ) -> None:
        self._ends, self._rests = set(settings.end_symbols), settings.key_timeout == "auto"
        self.active = settings.judges_sessions
        self.needs_every_event = bool(self._ends)
        stored = snapshot if snapshot and self.section in snapshot else None
        state = self.state = loaded(stored, self.section, Saved)
        self.judge = judge.Judge(state.rules, settings.false_alarm_rate, settings.max_symbols)
        if not self.active:
            state.open, state.standing, state.calm_at, state.gap_at = {}, None, math.inf, -1
        elif state.began is None or state.gap_at < 0:  # It has not heard the events so far.
            state.began, state.gap_at = seq if state.began is None else state.began, seq
            names = [*keys.resting, *keys.watched]
            state.open = {keys.slot(key): Session(key, seq, whole=False) for key in names}
        self._trusted_until, self.due = (state.began or 0) + settings.warm_up, state.calm_at
        self._open_bytes = sum(each.memory_bytes for each in state.open.values())

    def saved(self) -> Saved:
        self.state.rules, self.state.calm_at = self.judge.saved(), self.due
        return self.state

    def events(self, steps: Steps, alerts: list[Alert]) -> None:
        sessions, ends, rules = self.state.open, self._ends, self.judge
        plain, pairs = rules.plain, rules.normal.pairs
        for (seq, _, time, _, slot, _, _, _, _), key, symbol in zip(
            steps.rows.tolist(), steps.keys, steps.symbols, strict=True
        ):
            if time >= self.due:
                self._clear(Now(seq - 1, time, steps.frozen, alerts))
            session = sessions.get(slot)
            if session is None or session.key != key:
                if slot == NO_KEY and not ends:
                    continue
                session = self._begin(slot, key, symbol, seq)
            elif (pair := (session.symbol, symbol)) not in pairs:
                self._note_pair(session, pair)
            session.last, session.symbol, counts = seq, symbol, session.counts
            if symbol in counts:
                counts[symbol] += 1
            elif len(counts) < MOST_SYMBOLS:
                counts[symbol] = 1
                self._open_bytes += SYMBOL_BYTES
                if symbol not in plain and not session.flagged:
                    self._check(session, symbol, _now(seq, time, steps, alerts))
            else:
                session.whole = False
            if symbol in ends:
                self._close(slot, "", _now(seq, time, steps, alerts))

    def _begin(self, slot: int, key: str | None, symbol: str, seq: int) -> Session:
        """Soon after a gap, a session that begins as few do has lost its start."""
        state = self.state
        self._drop(slot)
        session = state.open[slot] = Session(key, seq)
        if seq - state.gap_at <= 2 * state.longest:
            session.whole = state.openers.get(symbol, 0) >= OPENER * self.judge.normal.sessions
        self._open_bytes += SESSION_BYTES
        return session

    def _note_pair(self, session: Session, pair: Pair) -> None:
        if len(session.pairs) < MOST_NEW_PAIRS and pair not in session.pairs:
            session.pairs.append(pair)
            self._open_bytes += PAIR_BYTES

    def _check(self, session: Session, symbol: str, now: Now) -> None:
        trusted = session.pardoned or now.seq <= self._trusted_until
        if verdict := self.judge.objects_to(symbol, trusted):
            self._flag(session, verdict, "", now)
        session.pardoned |= self.judge.pardons(symbol)

    def key_closed(self, key: str | None, slot: int, why: Closing, now: Now) -> None:
        if why == "evicted":
            self._drop(slot)
            self.state.gap_at = now.seq
        elif (session := self.state.open.get(slot)) and session.key == key:
            self._close(slot, "timed out; ", now)
            if self._rests:  # It may come back, and then goes on from the middle.
                self.state.open[slot] = Session(key, now.seq, whole=False, flagged=session.flagged)
                self._open_bytes += SESSION_BYTES

    def _drop(self, slot: int) -> Session | None:
        if session := self.state.open.pop(slot, None):
            self._open_bytes -= session.memory_bytes
        return session

    def _close(self, slot: int, how: str, now: Now) -> None:
        state, session = self.state, self._drop(slot)
        if not (session and session.whole):
            return
        trusted = session.last <= self._trusted_until
        verdict = self.judge.judge(session.counts, session.pairs, trusted, now.frozen)
        if verdict and not verdict.admitted:
            if not session.flagged:
                self._flag(session, verdict, how, now)
            return
        state.judged += not (trusted or session.flagged)
        if not now.frozen:
            state.longest = max(state.longest, session.last - session.first + 1)
            opener = next(iter(session.counts))
            if opener in state.openers or len(state.openers) < MOST_OPENERS:
                state.openers[opener] = state.openers.get(opener, 0) + 1
        state.calm_sessions += 1
        if verdict:
            state.admitted += 1
            self._clear(now, verdict)
        elif state.standing and state.calm_sessions >= CALM_SESSIONS:
            self._clear(now)

    def _flag(self, session: Session, verdict: Verdict, how: str, now: Now) -> None:
        state, session.flagged = self.state, True
        state.judged, state.flagged, state.calm_sessions = state.judged + 1, state.flagged + 1, 0
        state.standing = _alert(verdict, how + verdict.words(), now)
        state.standing.key = session.key
        self.due = math.inf if now.time is None else now.time + CALM_SECONDS
        now.alerts.append(state.standing)

    def time_passed(self, time: float, now: Now) -> None:
        self._clear(now)

    def _clear(self, now: Now, admitted: Verdict | None = None) -> None:
        """The notice of a new normal is a clearing that says what was admitted."""
        self.state.standing, self.due = None, math.inf
        alert = Alert(kind="session", state="cleared", seq=now.seq, time=now.time)
        if admitted:
            alert = _alert(admitted, f"{admitted.words()}; now common, so taken as normal", now)
            alert.state = "cleared"
        now.alerts.append(alert)

    def events_missed(self, seq: int) -> None:
        """Not `stopped`, which is also about events that came without a time."""
        if self.active:
            self.state.gap_at = seq
            for session in self.state.open.values():
                session.whole = False

    def clock_set(self, seconds: float) -> None:
        self.due += seconds

    def shrink(self) -> None:
        self.judge.shrink()

    def compact(self) -> None:
        self.state.open = dict(self.state.open)

    def raised(self) -> list[Alert]:
        return [self.state.standing] if self.state.standing else []

    def sizes(self) -> tuple[int, int]:
        return self._open_bytes, self.judge.memory_bytes

    def totals(self) -> tuple[int, int, int]:
        """Sessions judged and flagged, and admissions."""
        return self.state.judged, self.state.flagged, self.state.admitted


def _now(seq: int, time: float, steps: Steps, alerts: list[Alert]) -> Now:
    return Now(seq, None if math.isnan(time) else time, steps.frozen, alerts)


def _alert(verdict: Verdict, message: str, now: Now) -> Alert:
    return Alert(
        kind="session",
        state="raised",
        seq=now.seq,
        time=now.time,
        signature=verdict.signature,
        missing=verdict.missing[:LISTED],
        extra=verdict.extra[:LISTED],
        counts=dict(list(verdict.counts.items())[:LISTED]),
        message=message,
    )
