"""Judges whole sessions, and learns from those that pass. `docs/sessions.md` gives the rules."""

from collections import Counter
from itertools import chain

from msgspec import field

from streamphi.core.sessions import kinds, signals
from streamphi.core.sessions.admission import (
    FLOOD,
    SURELY_COMMON,
    Suspect,
    Suspects,
    common_share,
)
from streamphi.core.sessions.blame import Blame
from streamphi.core.sessions.kinds import Counts, Kind, Kinds, Pair, Symbols
from streamphi.core.sessions.session import Session
from streamphi.core.sessions.signals import (
    EXTRA,
    FAR,
    LACKS,
    MISSING,
    ORDER,
    PAIR,
    SET,
    SHORT,
    STRONG,
    SYMBOL,
    Fired,
    Noise,
    Reason,
)
from streamphi.core.sessions.strangest import Strangest
from streamphi.core.sessions.verdicts import Verdict, kind_signature, symbol_signature
from streamphi.core.values import Stored, checked_signature

MOST_LABELS, LABEL_BYTES = 10_000, 100  # Far more than people give by hand.
REVIEW_EVERY = 256  # Sessions. A review costs about as much as a few of them.
LAPSE = 2000  # Sessions without a release's kind, after which it counts as rolled back.
FEW_KINDS = 64  # With more, a rare kind is nothing special.
LABELLED, STRANGE = "labelled abnormal", "among the most surprising of recent sessions"


class Saved(Stored):
    normal: kinds.Saved = field(default_factory=kinds.Saved)
    noise: Noise = field(default_factory=Noise)
    suspects: list[tuple[Reason, Suspect]] = []
    labels: dict[str, bool] = {}  # By signature: whether it is normal.
    number: int = 0  # Of the latest session, apart from those while frozen.
    trusted: int = 0
    warm: bool = False
    scores: list[float] = []
    spared: int = 0  # Sessions that stood out, and got the benefit of the doubt.


class Judge:
    """`plain` holds symbols that are known to be normal, to spare `objects_to`."""

    def __init__(self, saved: Saved, false_alarm_rate: float, max_symbols: int) -> None:
        self.normal, self._suspects = Kinds(saved.normal, max_symbols), Suspects(saved.suspects)
        self._noise, self.labels, self._rate = saved.noise, saved.labels, false_alarm_rate
        self._number, self._trusted, self._warm = saved.number, saved.trusted, saved.warm
        self._tolerances = signals.tolerances(self._rate, self._trusted)
        self._blame = Blame(self.normal, self._suspects)
        self.plain: set[str] = set()
        self._strangest, self._spared = Strangest(saved.scores, self._rate), saved.spared

    def saved(self) -> Saved:
        return Saved(
            normal=self.normal.saved(),
            noise=self._noise,
            suspects=list(self._suspects.all.items()),
            labels=self.labels,
            number=self._number,
            trusted=self._trusted,
            warm=self._warm,
            scores=list(self._strangest.recent),
            spared=self._spared,
        )

    def label(self, signature: str, normal: bool | None) -> None:
        """None takes a label back."""
        signature = checked_signature(signature)
        if normal is None:
            self.labels.pop(signature, None)
        elif signature in self.labels or len(self.labels) < MOST_LABELS:
            self.labels[signature] = bool(normal)
        else:
            raise ValueError(f"a stream keeps {MOST_LABELS:,} labels at most")
        self.plain.clear()

    @property
    def _clean_start(self) -> bool:
        return self._trusted >= signals.CLEAN_START

    @property
    def _regular(self) -> bool:
        return self._noise.shares.get(SET, 0.0) <= signals.REGULAR

    @property
    def _is_diverse(self) -> bool:
        """Whether new kinds are everyday."""
        return self._noise.shares.get(SET, 0.0) >= SURELY_COMMON

    def _quiet(self, signal: str) -> bool:
        sessions, shares = self.normal.sessions, self._noise.shares
        if sessions < signals.LEAST_SESSIONS or shares.get(signal, 0.0) > self._tolerances[signal]:
            return False
        if signal in STRONG and shares.get(SET, 0.0) > signals.DIVERSE:
            # No kind is common enough to stop short of, and the score uses up the false alarms.
            return signal != SHORT and shares.get(signal, 0.0) <= signals.STRONG_NOISE
        if signal in STRONG or signal == SET or self._regular:
            return True
        return signal == FAR and sessions >= signals.MANY_SESSIONS

    # Symbols, as they come

    def objects_to(self, symbol: str, trusted: bool) -> Verdict | None:
        """The verdict on any session that holds this symbol, if that much is certain."""
        label = self._label_of(symbol)
        if label is False:
            return Verdict(symbol_signature(symbol), extra=[symbol], remark=LABELLED)
        if symbol in self.normal.holders:
            self.plain.add(symbol)
        elif not (trusted or label or (EXTRA, symbol) in self._suspects.admitted):
            return (
                Verdict(symbol_signature(symbol), extra=[symbol]) if self._quiet(SYMBOL) else None
            )
        return None

    def let_pass(self, symbol: str) -> None:
        """An open session has held this symbol without a flag, so others may too."""
        if not self._label_of(symbol):  # Else `pardons` would vouch only for the first.
            self.normal.know(symbol)

    def pardons(self, symbol: str) -> bool:
        """Whether a label vouches for the whole of the first session to bring this symbol."""
        return symbol not in self.normal.holders and self._label_of(symbol) is True

    def _label_of(self, symbol: str) -> bool | None:
        return self.labels.get(symbol_signature(symbol)) if self.labels else None

    # Whole sessions

    def passes(self, session: Session, trusted: bool, frozen: bool) -> bool:
        """Take a session that has ended. Unless it passes at a glance, `examine` must follow."""
        if not frozen:
            if not (trusted or self._warm):
                self._end_warm_up()
            self._number += 1
            if self._number % REVIEW_EVERY == 0:
                self._review()
        if trusted or self.labels or self._is_diverse or not (kind := self._familiar(session)):
            return False
        if not frozen:  # All that `examine` would come to.
            self.normal.repeat(kind, self._number)
            self._noise.note({}, self.normal.sessions)
        return True

    def _familiar(self, session: Session) -> Kind | None:
        normal, short = self.normal, not session.counts
        events = hash(tuple(session.uncounted))
        if short and (kind := normal.familiar.get(events)):
            return kind
        session.count(normal.pairs)
        kind = (
            None if session.pairs else normal.familiar.get(hash(frozenset(session.counts.items())))
        )
        if short and kind:
            normal.remember(events, kind)
        return kind

    def examine(
        self, session: Session, trusted: bool, doubtful: bool, frozen: bool
    ) -> Verdict | None:
        """Only a label flags a session that is trusted, or gets the benefit of the doubt."""
        session.count(self.normal.pairs)
        counts, pairs = session.counts, session.pairs
        strange = self._is_diverse and self._strangest.takes(session.mean_bits, not frozen)
        symbols, unknown = frozenset(counts), []
        if not self.plain.issuperset(symbols):
            for symbol in counts:
                if self._label_of(symbol) is False:
                    return self._blame.compared(symbol_signature(symbol), symbols, LABELLED)
            unknown = [symbol for symbol in counts if symbol not in self.normal.holders]
        label = self.labels.get(kind_signature(symbols)) if self.labels else None
        if label is False:
            return self._blame.compared(kind_signature(symbols), symbols, LABELLED)

        fired = self._fired(symbols, counts, pairs, unknown)
        pardoned = [symbol for symbol in unknown if self._label_of(symbol)]
        vouched = trusted or bool(pardoned) or (label is True and symbols not in self.normal.kinds)
        verdict = None if vouched else self._weigh(symbols, counts, fired, strange)
        if verdict and doubtful and verdict.remark != LABELLED:
            self._spared += 1
            verdict, vouched = None, True
        if verdict:
            if self.labels.get(verdict.signature):
                return None
            if frozen or verdict.remark == LABELLED or not self._admits(symbols, fired):
                return verdict
            verdict.admitted = True
        if not frozen:
            if trusted:
                self._trusted += 1
                self._tolerances = signals.tolerances(self._rate, self._trusted)
            for symbol in pardoned:
                self._suspects.admit((EXTRA, symbol), Suspect(self._number, self._number))
            self._learn(symbols, counts, pairs, fired, vouched and not trusted)
        return verdict

    def _fired(
        self, symbols: Symbols, counts: Counts, pairs: list[Pair], unknown: list[str]
    ) -> Fired:
        """Every signal that the session sets off, quiet or not, the strongest first."""
        normal, fired = self.normal, Fired()
        if not all(map(normal.holders.get, counts)):
            fired[SYMBOL] = [(EXTRA, symbol) for symbol in unknown]
        kind = normal.kinds.get(symbols)
        if kind is None:
            short = not normal.holds_a_kind(symbols)
            wanted = self._quiet(SET) or (short and self._quiet(SHORT))
            reasons = self._blame.differences(symbols) if wanted else []
            if short:
                fired[SHORT] = [reason for reason in reasons if reason[0] == MISSING]
            if lacking := normal.lacking(symbols):
                fired[LACKS] = [(MISSING, symbol) for symbol in lacking]
            fired[SET] = reasons
        if kind is None or counts != kind.low:
            # A young kind's counts add to the noise, but give no reason against a session.
            young = kind is not None and kind.sessions < signals.LEAST_SESSIONS
            for signal, reasons in signals.out_of_count(counts, kind, normal.most).items():
                fired[signal] = [] if young and signal != FAR else reasons
        if new := [pair for pair in pairs if pair not in normal.pairs]:
            fired[PAIR] = [(ORDER, "\n".join(pair)) for pair in new] if kind else []
        return fired

    def _against(self, fired: Fired) -> Fired:
        """The quiet signals, with their reasons that have not been admitted."""
        admitted = self._suspects.admitted
        return {
            signal: left
            for signal, reasons in fired.items()
            if self._quiet(signal) and (left := [r for r in reasons if r not in admitted])
        }

    def _weigh(
        self, symbols: Symbols, counts: Counts, fired: Fired, strange: bool
    ) -> Verdict | None:
        against = self._against(fired) if fired else fired
        if SYMBOL in against:
            verdict = self._blame.compared(symbol_signature(against[SYMBOL][0][1]), symbols)
        elif against.keys() & {SHORT, LACKS, SET}:
            verdict = self._blame.compared(kind_signature(symbols), symbols)
        elif against:
            verdict = self._blame.miscounted(symbols, counts, against)
        elif strange:
            rare = self.normal.rare_among(counts)
            verdict = Verdict(kind_signature(symbols), extra=rare, remark=STRANGE)
        else:
            return None
        if self.labels.get(verdict.signature) is False:
            verdict.remark = LABELLED
        return verdict

    def _learn(
        self, symbols: Symbols, counts: Counts, pairs: list[Pair], fired: Fired, vouched: bool
    ) -> None:
        admitted, excuses = self._suspects.admitted, list[Suspect]()
        if admitted and fired:
            excuses = [admitted[r] for r in chain(*fired.values()) if r in admitted]
        holders = self.normal.holders
        kind = self.normal.learn(symbols, counts, pairs, self._number)
        if self.normal.holders is not holders:  # Some symbols were forgotten.
            self.plain.clear()
        kind.vouched |= vouched or bool(excuses)
        for suspect in excuses:
            suspect.last = self._number
            kind.on_trial |= suspect.released and kind.sessions == 1
        released = any(suspect.released for suspect in excuses)
        self._noise.note({} if released else fired, self.normal.sessions)

    # The new normal

    def _admits(self, symbols: Symbols, fired: Fired) -> bool:
        """Count a flagged session's reasons, and say whether they are now the new normal."""
        against, suspects, number = self._against(fired), self._suspects, self._number
        if not against:
            return False
        reasons = list(dict.fromkeys(chain(*against.values())))
        strongest = next(iter(against))
        nearest = self.normal.kinds.get(self._blame.nearest(symbols))
        if reasons[0] not in suspects.all and self._turns_noisy(strongest):
            return not self._against(fired)
        # After a clean start, what a strong signal finds is a fault even if it was always there.
        strong = strongest in STRONG
        doubted = not (strong and self._clean_start)
        telling = strong and (self._regular or len(reasons) > 1)
        share = common_share(len(reasons)) if telling else 0.0
        noted = {reason: suspects.note(reason, number, nearest) for reason in reasons}
        due = [
            (reason, each)
            for reason, each in noted.items()
            if each.replaces(nearest) or each.lasts or (doubted and each.was_there_all_along(share))
        ]
        # A session with a fault of its own admits nothing, unless no other kind comes.
        if len(due) < len(reasons) and all(each.share < FLOOD for _, each in due):
            return False
        for reason, each in due:
            each.released = each.replaces(nearest)
            suspects.admit(reason, each)
        if not (strong or due[0][1].released):  # Those were false alarms, and so noise.
            shares = self._noise.shares
            shares[strongest] = shares.get(strongest, 0.0) + due[0][1].sessions / number
        return True

    def _turns_noisy(self, signal: str) -> bool:
        """Count a new reason. A signal with ever new ones was quiet by luck, or is so no longer."""
        news, tolerance = self._suspects.note(("", signal), self._number, None), self._tolerances
        vouched = self._clean_start and signal in STRONG
        if news.share < FLOOD and (vouched or not news.was_there_all_along(tolerance[signal])):
            return False
        self._noise.shares[signal] = max(min(news.rate, 0.5), 2 * tolerance[signal])
        del self._suspects.all["", signal]
        return True

    def _end_warm_up(self) -> None:
        """The rarest symbols don't count as normal, if all as rare fit in `false_alarm_rate`."""
        self._warm, normal = True, self.normal
        room, rarest = self._rate * normal.sessions, 0
        for holders, symbols in sorted(Counter(normal.holders.values()).items()):
            if (room := room - holders * symbols) < 0:
                break
            rarest = holders
        rare = {symbol for symbol, holders in normal.holders.items() if 0 < holders <= rarest}
        normal.forget([symbols for symbols in normal.kinds if symbols & rare])
        self.plain.clear()

    def _review(self) -> None:
        """Forget releases that were rolled back, and rare kinds that slipped in at the start."""
        normal, before = self.normal, self._number - LAPSE
        normal.rank()
        gone = [s for s, kind in normal.kinds.items() if kind.on_trial and kind.last < before]
        if not self._clean_start and len(normal.kinds) <= FEW_KINDS and self._quiet(SHORT):
            ranked = list(normal.kinds)
            for at, (symbols, kind) in enumerate(normal.kinds.items()):
                if at and not kind.vouched:
                    away = min(len(symbols ^ commoner) for commoner in ranked[:at])
                    if away > 1 and kind.sessions < common_share(away) * normal.sessions:
                        gone.append(symbols)
        normal.forget(gone)
        self._suspects.lapse(before)
        self.plain.clear()

    # What it tells

    def notes(self) -> list[str]:
        """What keeps verdicts from working well on this stream, in words."""
        sessions, shares, notes = self.normal.sessions, self._noise.shares, []
        if sessions < signals.LEAST_SESSIONS:
            return [f"Verdicts need {signals.LEAST_SESSIONS} normal sessions, and have {sessions}."]
        if self._is_diverse:
            notes.append(
                f"{shares[SET]:.0%} of recent sessions hold a set of symbols that none held before,"
                " so a missing or extra step can't be told from the usual variety. The most"
                " surprising sessions are flagged, at false_alarm_rate, and each has a score."
            )
        if not self._quiet(SYMBOL):
            notes.append(
                f"{shares[SYMBOL]:.0%} of recent sessions bring a new symbol, so that flags none."
            )
        if self._spared:
            notes.append(
                f"Slow sessions that stood out and were not flagged: {self._spared:,}. Too many"
                " as slow were still open to know how such sessions go."
            )
        return notes

    # Memory

    def shrink(self) -> None:
        self.normal.shrink()
        self._suspects.shrink()

    @property
    def memory_bytes(self) -> int:
        suspects = Suspects.BYTES * len(self._suspects.all)
        return (
            self.normal.memory_bytes
            + self._strangest.memory_bytes
            + suspects
            + LABEL_BYTES * len(self.labels)
        )
