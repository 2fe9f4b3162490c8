"""Gathers each key's symbols, and raises one alert for each session that the judge flags."""

import math
from typing import NamedTuple

from msgspec import Struct, field
from msgspec.structs import replace

from streamphi.core.kit.compiling import Array
from streamphi.core.rows.batch import Rows
from streamphi.core.rows.layout import CLOSE, EVENTS, MISSED, PASS
from streamphi.core.sessions import judge
from streamphi.core.sessions.kinds import Counts, Pair
from streamphi.core.sessions.verdicts import LISTED, Verdict
from streamphi.core.stage import Setup, Stage
from streamphi.core.values import Alert, JudgedSession, Stored

# Either, without another flagged session, clears the alert. So an incident is one standing alert.
CALM_SESSIONS, CALM_SECONDS = 50, 300.0
MOST_SYMBOLS = 1024  # Different ones in a session. Past that it counts as seen only in part.
MOST_NEW_PAIRS = 256  # Of a session. The next sessions bring the rest.
MOST_OPENERS = 256  # With more symbols that begin sessions, the first one tells nothing.
OPENER = 0.1  # A symbol that began a lesser share of sessions may have begun only tails.
SESSION_BYTES, SYMBOL_BYTES, PAIR_BYTES = 400, 40, 70  # By tracemalloc, roughly.


class When(NamedTuple):
    seq: int
    time: float
    frozen: bool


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


class Saved(Stored):
    rules: judge.Saved = field(default_factory=judge.Saved)
    open: list[Session] = []
    began: int | None = None  # The seq after which its warm-up began.
    openers: Counts = {}  # How many normal sessions each symbol began.
    longest: int = 0  # The most events of the stream that a normal session has spanned.
    gap_at: int = 0  # The seq at which events were last missed, or a key forgotten.
    calm_at: float = math.inf
    calm_sessions: int = 0
    judged: int = 0
    flagged: int = 0
    admitted: int = 0


class Sessions(Stage[tuple[()]]):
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
        self._open, state.open = {each.key: each for each in state.open}, []
        self._trusted_until, self.due = (state.began or 0) + settings.warm_up, state.calm_at
        self._open_bytes = sum(each.memory_bytes for each in self._open.values())

    def values(self) -> Saved:
        sessions = list(self._open.values())
        return replace(self.state, rules=self.judge.saved(), calm_at=self.due, open=sessions)

    def take(self, rows: Rows) -> None:
        row = rows.first
        if rows.kind == EVENTS:
            self._take_events(rows)
        elif rows.kind == PASS:
            self._clear(When(row.seq - 1, self.due, rows.frozen), between=True)
        elif rows.kind == CLOSE:
            self._take_closing(rows.keys[0], rows.why, When(row.seq, row.time, rows.frozen))
        elif rows.kind == MISSED:
            self.state.gap_at = row.seq
            for session in self._open.values():
                session.whole = False

    def _take_events(self, rows: Rows) -> None:
        sessions, ends, frozen, seq = self._open, self._ends, rows.frozen, rows.first.seq - 1
        plain, pairs = self.judge.plain, self.judge.normal.pairs
        columns = rows.keys, rows.symbols, rows.column("now"), rows.column("ends")
        for key, symbol, time, last in zip(*columns, strict=True):
            if time >= self.due:
                self._clear(When(seq, self.due, frozen), between=True)
            seq += 1
            if symbol is None:
                if last:
                    self._close(key, "", When(seq, time, frozen))
                continue
            session = sessions.get(key)
            if session is None:
                if key is None and not ends:
                    continue
                session = self._begin(key, symbol, seq)
            elif (pair := (session.symbol, symbol)) not in pairs:
                self._note_pair(session, pair)
            session.last, session.symbol, counts = seq, symbol, session.counts
            if symbol in counts:
                counts[symbol] += 1
            elif len(counts) < MOST_SYMBOLS:
                counts[symbol] = 1
                self._open_bytes += SYMBOL_BYTES
                if symbol not in plain and not session.flagged:
                    self._check(session, symbol, When(seq, time, frozen))
            else:
                session.whole = False
            if last or symbol in ends:
                self._close(key, "", When(seq, time, frozen))

    def _begin(self, key: str | None, symbol: str, seq: int) -> Session:
        """Soon after a gap, a session that begins as few do has lost its start."""
        state = self.state
        session = self._open[key] = Session(key, seq)
        if seq - state.gap_at <= 2 * state.longest:
            session.whole = state.openers.get(symbol, 0) >= OPENER * self.judge.normal.sessions
        self._open_bytes += SESSION_BYTES
        return session

    def _note_pair(self, session: Session, pair: Pair) -> None:
        if len(session.pairs) < MOST_NEW_PAIRS and pair not in session.pairs:
            session.pairs.append(pair)
            self._open_bytes += PAIR_BYTES

    def _check(self, session: Session, symbol: str, now: When) -> None:
        trusted = session.pardoned or now.seq <= self._trusted_until
        if verdict := self.judge.objects_to(symbol, trusted):
            self._flag(session, verdict, "", now)
        session.pardoned |= self.judge.pardons(symbol)

    def _take_closing(self, key: str | None, why: str | None, now: When) -> None:
        if why != "idle":
            self._drop(key)
            self.state.gap_at = now.seq if why == "evicted" else self.state.gap_at
        elif session := self._open.get(key):
            self._close(key, "timed out; ", now)
            if self._rests:  # It may come back, and then goes on from the middle.
                self._open[key] = Session(key, now.seq, whole=False, flagged=session.flagged)
                self._open_bytes += SESSION_BYTES

    def _drop(self, key: str | None) -> Session | None:
        if session := self._open.pop(key, None):
            self._open_bytes -= session.memory_bytes
        return session

    def _close(self, key: str | None, how: str, now: When) -> None:
        state, session = self.state, self._drop(key)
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
        elif self._standing and state.calm_sessions >= CALM_SESSIONS:
            self._clear(now)

    def _flag(self, session: Session, verdict: Verdict, how: str, now: When) -> None:
        state, session.flagged = self.state, True
        state.judged, state.flagged, state.calm_sessions = state.judged + 1, state.flagged + 1, 0
        alert = _alert(verdict, how + verdict.words(), now)
        alert.key = session.key
        self.due = math.inf if math.isnan(now.time) else now.time + CALM_SECONDS
        self._book.add(alert)

    def _clear(self, now: When, admitted: Verdict | None = None, between: bool = False) -> None:
        """The notice of a new normal is a clearing that says what was admitted."""
        self.due = math.inf
        alert = Alert(kind="session", state="cleared", seq=now.seq, time=now.time)
        if admitted:
            alert = _alert(admitted, f"{admitted.words()}; now common, so taken as normal", now)
            alert.state = "cleared"
        self._book.add(alert, between=between)

    def shrink(self) -> None:
        self.judge.shrink()

    def keep_keys(self, slots: Array, length: int) -> None:
        self._open = dict(self._open)  # A dict keeps the room of what it once held.

    def sizes(self) -> tuple[int, int]:
        return self._open_bytes, self.judge.memory_bytes

    def totals(self) -> tuple[int, int, int]:
        """Sessions judged and flagged, and admissions."""
        return self.state.judged, self.state.flagged, self.state.admitted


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
