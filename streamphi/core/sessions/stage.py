"""Gathers each key's symbols, and raises one alert for each session that the judge flags.

Quick sessions end first, so they alone say what is normal for a while. A slow session therefore
gets the benefit of the doubt for as long as many as slow are still open: it is learnt, not flagged.
"""

import math
from itertools import islice
from operator import or_

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from streamphi.core.kit.compiling import Array
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import CLOSE, EVENTS, MISSED, PASS
from streamphi.core.sessions import judge
from streamphi.core.sessions.kinds import Counts
from streamphi.core.sessions.session import EVENT_BYTES, MOST_UNCOUNTED, SESSION_BYTES, Session
from streamphi.core.sessions.verdicts import LISTED, Verdict
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Alert, JudgedSession, Stored

# Either, without another flagged session, clears the alert. So an incident is one standing alert.
CALM_SESSIONS, CALM_SECONDS = 50, 300.0
MOST_OPENERS = 256  # With more symbols that begin sessions, the first one tells nothing.
OPENER = 0.1  # A symbol that began a lesser share of sessions may have begun only tails.
SLOW = 1.5  # Times the mean span of the normal sessions.
MANY_SLOW = 0.1  # Of the normal sessions. With fewer slow ones open, little is left to learn.
FLAGGED_BITS = 100.0  # Added to the score of a flagged session, which so ranks above the others.


class When(Struct, gc=False):
    """The row with this `seq`. Its time is seldom needed, and takes a while to read."""

    seq: int
    frozen: bool
    rows: Rows

    @property
    def time(self) -> float:
        return float(self.rows.at(self.seq - self.rows.first.seq, "now"))


class Saved(Stored):
    rules: judge.Saved = field(default_factory=judge.Saved)
    open: list[Session] = []
    began: int | None = None  # The seq after which its warm-up began.
    openers: Counts = {}  # How many normal sessions each symbol began.
    longest: int = 0  # The most events of the stream that a normal session has spanned,
    span: float = 0.0  # and their mean.
    gap_at: int = 0  # The seq at which events were last missed, or a key forgotten.
    calm_at: float = math.inf
    calm_sessions: int = 0
    judged: int = 0
    flagged: int = 0
    admitted: int = 0


class Sessions(Stage[tuple[()]]):
    """`_open` is in the order in which the sessions began."""

    section = "sessions"
    groups = (("session", ""),)

    def __init__(self, setup: Setup) -> None:
        settings, seq, self._book = setup.settings, setup.model.seq, setup.book
        self._ends, self._rests = set(settings.end_symbols), settings.key_timeout == "auto"
        self.active, self.needs_keys = settings.judges_sessions, not self._ends
        self.judged: list[JudgedSession] | None = None  # If someone collects the verdicts.
        self._standing = setup.book.standing("session")
        state = self.state = self.stored_values(setup.snapshot, Saved)
        self.judge = judge.Judge(state.rules, settings.false_alarm_rate, settings.max_symbols)
        if not self.active:
            state.open, state.calm_at, state.gap_at = [], math.inf, -1
        elif state.began is None or state.gap_at < 0:  # It has not heard the events so far.
            state.began, state.gap_at = seq if state.began is None else state.began, seq
            state.open = [Session(key, seq, whole=False) for key in setup.keys.open_keys()]
        state.span = state.span or float(state.longest)
        self._open, state.open = {each.key: each for each in state.open}, []
        self._trusted_until, self.due = (state.began or 0) + settings.warm_up, state.calm_at
        self._open_bytes = sum(each.memory_bytes for each in self._open.values())
        self._passed = 0  # The seq of the first present row whose time has yet to be looked at,
        self._latest = math.nan  # and the latest of those rows' times.

    def values(self) -> Saved:
        sessions = list(self._open.values())
        return replace(self.state, rules=self.judge.saved(), calm_at=self.due, open=sessions)

    def take(self, rows: Rows) -> None:
        row = rows.first
        if rows.kind == EVENTS:
            self._take_events(rows)
        elif rows.kind == PASS:
            self._calm(row.seq - 1)
        elif rows.kind == CLOSE:
            self._take_closing(rows.keys[0], rows.why, When(row.seq, rows.frozen, rows))
        elif rows.kind == MISSED:
            self.state.gap_at = row.seq
            for session in self._open.values():
                session.whole = False

    # Events

    def _take_events(self, rows: Rows) -> None:
        """Every event passes this loop, so all that is seldom needed is left to others."""
        sessions, plain, first = self._open, self.judge.plain, rows.first.seq
        self._open_bytes += EVENT_BYTES * rows.count
        self._passed = first
        self._latest = rows.first.now if rows.count == 1 else np.fmax.reduce(rows.table["now"])
        lasts = rows.column("ends")
        if self._ends and not all(rows.keys):  # The rows mark only the ends of keys.
            lasts = list(map(or_, lasts, map(self._ends.__contains__, rows.symbols)))
        seqs = range(first, first + rows.count)
        columns = seqs, rows.keys, rows.symbols, rows.column("surprise_bits"), lasts
        for seq, key, symbol, bits, last in zip(*columns, strict=True):
            if symbol in plain and key in sessions:
                session = sessions[key]
            elif (found := self._prepare(key, symbol, rows, seq)) is None:
                self._open_bytes -= EVENT_BYTES
                if last:
                    self._close(key, self._pass_to(rows, seq), timed_out=False)
                continue
            else:
                session = found
            session.last = seq
            session.bits += bits
            uncounted = session.uncounted
            uncounted.append(symbol)  # type: ignore[arg-type]  # `_prepare` has refused None.
            if last:
                self._close(key, self._pass_to(rows, seq), timed_out=False)
            elif len(uncounted) >= MOST_UNCOUNTED:
                self._open_bytes -= session.memory_bytes
                session.count(self.judge.normal.pairs)
                self._open_bytes += session.memory_bytes
        if self.due <= self._latest:
            self._pass_to(rows, first + rows.count - 1)

    def _prepare(self, key: str | None, symbol: str | None, rows: Rows, seq: int) -> Session | None:
        """Begin a session, or look at a symbol that may be new. None if there is nothing to add."""
        if symbol is None or (key is None and not self._ends):
            return None
        session = self._open.get(key) or self._begin(key, symbol, seq)
        if symbol not in self.judge.plain and not session.flagged:
            self._check(session, symbol, self._pass_to(rows, seq))
        return session

    def _pass_to(self, rows: Rows, seq: int) -> When:
        """Clear the alert if it fell due before this event."""
        passed, self._passed = self._passed, seq + 1
        if self.due <= self._latest:
            first = rows.first.seq
            times = rows.table["now"][passed - first : seq + 1 - first]
            for at in np.flatnonzero(times >= self.due)[:1].tolist():
                self._calm(passed + at - 1)
        return When(seq, rows.frozen, rows)

    def _begin(self, key: str | None, symbol: str, seq: int) -> Session:
        """Soon after a gap, a session that begins as few do has lost its start."""
        state = self.state
        session = self._open[key] = Session(key, seq)
        if seq - state.gap_at <= 2 * state.longest:
            session.whole = state.openers.get(symbol, 0) >= OPENER * self.judge.normal.sessions
        self._open_bytes += SESSION_BYTES
        return session

    def _check(self, session: Session, symbol: str, now: When) -> None:
        trusted = session.pardoned or now.seq <= self._trusted_until
        session.pardoned |= self.judge.pardons(symbol)
        verdict = self.judge.objects_to(symbol, trusted)
        if verdict and (verdict.remark or not self._is_doubtful(session, now)):
            self._flag(session, verdict, "", now)
        elif not now.frozen:
            self.judge.let_pass(symbol)

    def _is_doubtful(self, session: Session, now: When) -> bool:
        """Whether it is slow, and many slow sessions have yet to show how such sessions go."""
        slow_before = now.seq - SLOW * self.state.span
        if session.first >= slow_before:
            return False
        many = math.ceil(MANY_SLOW * self.judge.normal.sessions)
        if len(self._open) <= many:
            return False
        return next(islice(self._open.values(), many, None)).first < slow_before

    # Closing

    def _take_closing(self, key: str | None, why: str | None, now: When) -> None:
        if why != "idle":
            if (session := self._drop(key)) and session.flagged:
                self._tell(session)
            self.state.gap_at = now.seq if why == "evicted" else self.state.gap_at
        elif session := self._open.get(key):
            self._close(key, now, timed_out=True)
            if self._rests:  # It may come back, and then goes on from the middle.
                self._open[key] = Session(key, now.seq, whole=False, flagged=session.flagged)
                self._open_bytes += SESSION_BYTES

    def _drop(self, key: str | None) -> Session | None:
        if session := self._open.pop(key, None):
            self._open_bytes -= session.memory_bytes
            if session.counts:  # It may prove to have too many symbols.
                session.count(self.judge.normal.pairs)
        return session

    def _close(self, key: str | None, now: When, timed_out: bool) -> None:
        if not (session := self._drop(key)):
            return
        if not session.whole:
            if session.flagged:
                self._tell(session)
            return
        state, trusted = self.state, session.last <= self._trusted_until
        verdict = None
        if not self.judge.passes(session, trusted, now.frozen):
            # One that has stalled is slow by its own fault.
            doubtful = not (timed_out or session.flagged) and self._is_doubtful(session, now)
            verdict = self.judge.examine(session, trusted, doubtful, now.frozen)
        if not verdict or verdict.admitted:
            state.judged += not (trusted or session.flagged)
            self._accept(session, verdict, now)
        elif not session.flagged:
            self._flag(session, verdict, "timed out; " * timed_out, now)
        if self.judged is not None and (session.flagged or not trusted):
            self._tell(session)

    def _accept(self, session: Session, admitted: Verdict | None, now: When) -> None:
        state = self.state
        if not now.frozen:
            span = session.last - session.first + 1
            if span > state.longest:
                state.longest = span
            state.span += (span - state.span) / (self.judge.normal.sessions or 1)
            opener = next(iter(session.counts or session.uncounted))
            if opener in state.openers or len(state.openers) < MOST_OPENERS:
                state.openers[opener] = state.openers.get(opener, 0) + 1
        state.calm_sessions += 1
        if admitted:
            state.admitted += 1
            self._clear(now, admitted)
        elif self._standing and state.calm_sessions >= CALM_SESSIONS:
            self._clear(now)

    def _tell(self, session: Session) -> None:
        if self.judged is not None and (session.counts or session.uncounted):
            score = session.mean_bits + FLAGGED_BITS * session.flagged
            self.judged.append(JudgedSession(session.key, session.flagged, score))

    # Alerts

    def _flag(self, session: Session, verdict: Verdict, how: str, now: When) -> None:
        state, session.flagged = self.state, True
        state.judged, state.flagged, state.calm_sessions = state.judged + 1, state.flagged + 1, 0
        alert = _alert(verdict, how + verdict.words(), now)
        alert.key = session.key
        self.due = math.inf if math.isnan(now.time) else now.time + CALM_SECONDS
        self._book.add(alert)

    def _calm(self, seq: int) -> None:
        """Clear the alert when it is due, in the silence after this event."""
        self._book.add(Alert(kind="session", state="cleared", seq=seq, time=self.due), between=True)
        self.due = math.inf

    def _clear(self, now: When, admitted: Verdict | None = None) -> None:
        """The notice of a new normal is a clearing that says what was admitted."""
        self.due = math.inf
        alert = Alert(kind="session", state="cleared", seq=now.seq, time=now.time)
        if admitted:
            alert = _alert(admitted, f"{admitted.words()}; now common, so taken as normal", now)
            alert.state = "cleared"
        self._book.add(alert)

    # Reading, and memory

    def notes(self) -> list[str]:
        """What limits this stream's verdicts, in words."""
        return self.judge.notes() if self.active else []

    def totals(self) -> tuple[int, int, int]:
        """Sessions judged and flagged, and admissions."""
        return self.state.judged, self.state.flagged, self.state.admitted

    def shrink(self) -> None:
        self.judge.shrink()

    def keep_keys(self, slots: Array, length: int) -> None:
        self._open = dict(self._open)  # A dict keeps the room of what it once held.

    def sizes(self) -> tuple[int, int]:
        return self._open_bytes, self.judge.memory_bytes


def _alert(verdict: Verdict, message: str, now: When) -> Alert:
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
