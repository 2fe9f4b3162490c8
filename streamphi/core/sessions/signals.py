"""The ways in which a session can stand out, and how quiet each is on this stream.

A signal's noise is the share of learnt sessions that set it off just before they were learnt.
Only a quiet signal flags. Flagged sessions aren't learnt, so an incident makes no signal noisy.
"""

from streamphi.core.sessions.kinds import Counts, Kind
from streamphi.core.values import Stored

# A session has a symbol that is not normal; holds no whole normal kind; lacks a symbol that nearly
# all have; is of no normal kind;
SYMBOL, SHORT, LACKS, SET = "symbol", "short", "lacks", "set"
STRONG = SYMBOL, SHORT, LACKS
# has a count far above any other; another count where it never varied; two counts that differ and
# never did; a count well outside its kind's range; or two neighbours that never were.
FAR, FIXED, TIED, RANGE, PAIR = "far", "fixed", "tied", "range", "pair"

Reason = tuple[str, str]
Fired = dict[str, list[Reason]]  # By signal.
"""How a session differs, and in which symbol."""
EXTRA, MISSING, MORE, FEWER, ORDER = "extra", "missing", "more", "fewer", "order"

LEAST_SESSIONS = 10  # Fewer say nothing of what is usual, in a stream or in a kind.
CLEAN_START = 50  # So many trusted sessions show all that is in more than a few in a hundred.
# The highest count so far is often passed. A kind's is seldom doubled, or a symbol's tripled.
RANGE_TIMES, FAR_TIMES = 2, 3
REGULAR = 0.02  # With a greater share of new kinds, each has too few sessions to judge details by.
DIVERSE = 0.5  # With a greater share of new kinds, a clean start can't have shown the symbols.
STRONG_NOISE, CLEAN_SYMBOL_NOISE = 0.01, 0.05  # See `tolerances`.
MANY_SESSIONS = 200  # Even so, this many have shown how high a count goes.
NOISE_WINDOW = 5000  # Sessions. Enough to measure the default `false_alarm_rate`.


class Noise(Stored, forbid_unknown_fields=False):  # Format 2 also kept a bar for rarity here.
    shares: dict[str, float] = {}

    def note(self, fired: dict[str, list[Reason]], sessions: int) -> None:
        """Session n weighs n squared, since everything is new in a stream's first sessions."""
        step, shares = max(3 / (sessions + 2), 1 / NOISE_WINDOW), self.shares
        kept = 1 - step
        for signal in shares:
            shares[signal] *= kept
        for signal in fired:
            shares[signal] = shares.get(signal, 0.0) + step


def tolerances(rate: float, trusted: int) -> dict[str, float]:
    """The most noise at which each signal is quiet, given the rate and the trusted sessions.

    A new symbol and a session that stops short are what faults look like on most systems, so they
    are worth more false alarms. Order often varies for harmless reasons, so it is worth fewer.
    """
    strong = dict.fromkeys(STRONG, max(rate, STRONG_NOISE))
    if trusted >= CLEAN_START:  # The user vouched for it, so its last session mustn't decide.
        strong[SYMBOL] = max(rate, CLEAN_SYMBOL_NOISE) + 3 / trusted
    counts = dict.fromkeys((FAR, FIXED, TIED, RANGE), rate)
    return {**strong, SET: 2 * rate, **counts, PAIR: rate / 100}


def out_of_count(counts: Counts, kind: Kind | None, most: Counts) -> dict[str, list[Reason]]:
    """The signals that a session's counts set off, each with its reasons."""
    fired: dict[str, list[Reason]] = {}
    for symbol, count in counts.items():
        if count > FAR_TIMES * most.get(symbol, count):
            fired.setdefault(FAR, []).append((MORE, symbol))
        if kind is None:
            continue
        low, high, other = kind.low[symbol], kind.high[symbol], kind.tied[symbol]
        slack = 1 if low == high else RANGE_TIMES
        if not low / slack <= count <= high * slack:
            reason = MORE if count > high else FEWER, symbol
            fired.setdefault(FIXED if low == high else RANGE, []).append(reason)
        if low < high and count != counts[other]:
            fired.setdefault(TIED, []).append((MORE if count > counts[other] else FEWER, symbol))
    return fired
