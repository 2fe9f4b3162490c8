"""The words for symbols, numbers, lengths of time and a map's states."""

from collections.abc import Iterable, Mapping
from itertools import groupby
from zlib import crc32

from msgspec import Struct

from streamphi.core.map_report import (
    AtStart,
    Context,
    Item,
    Learnt,
    MapReport,
    Merged,
    Named,
    Run,
    Since,
    StateCounts,
)

TIMES = "\N{MULTIPLICATION SIGN}"
UNKNOWN = "unknown"
LONGEST_SYMBOL = 60  # Leaves room for a share on an 80-column line.

_START = "(start)"
_UNITS = (("days", 86_400), ("h", 3600), ("min", 60))
# Joiners belong to Persian and Indic words and to emoji, and tags to flags.
_PARTS_OF_LETTERS = {"\u200c", "\u200d", *map(chr, range(0xE0020, 0xE0080))}
_WORDED_MEMBERS = 2  # Of a merged state, so that its rule fits a line.


class Words(Struct):
    """A state as a short `label`, and as the `condition` with which its rule opens."""

    label: str
    condition: str


def printable(text: str, longest: int | None = None) -> str:
    r"""`text` with control characters spelt out, cut to `longest` characters.

    >>> print(printable("a\x1b[2J"), repr(printable(" ")), printable("conveyor", 5))
    a\x1b[2J '" "' conv…
    """
    if not text.isprintable():
        text = "".join(
            c if c.isprintable() or c in _PARTS_OF_LETTERS else repr(c)[1:-1] for c in text
        )
    if text != text.strip() or not text:
        text = f'"{text}"'
    return text if longest is None or len(text) <= longest else text[: longest - 1] + "…"


def symbol_words(symbol: str) -> str:
    """A printable symbol. One that is too long loses its middle, as the end often tells most.

    A digest stands for what was cut, so that names which differ only there don't read alike.

    >>> len({symbol_words("a" * 40 + middle + "z" * 40) for middle in "xy"})
    2
    """
    text, half = printable(symbol), LONGEST_SYMBOL // 2
    if len(text) <= LONGEST_SYMBOL:
        return text
    return f"{text[: half - 3]}…{crc32(text.encode()) & 0xFFFF:04x}…{text[3 - half :]}"


def amount(number: float) -> str:
    """A reward, with all of its whole part.

    >>> amount(102.04), amount(12345.6), amount(0.123456)
    ('102', '12,346', '0.1235')
    """
    return f"{number:,.0f}" if 1000 <= abs(number) < 1e15 else f"{number:.4g}"


def percent(probability: float | None) -> str:
    """A probability that never rounds to certain or to impossible.

    >>> percent(0.923), percent(0.9991), percent(0.001), percent(1.0), percent(-0.001)
    ('92%', '>99%', '<1%', '100%', '0%')
    """
    if probability is None:
        return UNKNOWN
    if 0 < probability < 0.005:
        return "<1%"
    return ">99%" if 0.995 <= probability < 1 else f"{probability:z.0%}"


def counted(number: int, noun: str) -> str:
    """A number with its noun.

    >>> counted(1, "state"), counted(3000, "state")
    ('1 state', '3,000 states')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def off_by(calibration_error: float) -> str:
    return f"off by {100 * calibration_error:.1f} points on average"


def duration(seconds: float) -> str:
    """A length of time in the unit that suits it, with two digits or as a whole number.

    >>> [duration(each) for each in (0.25, 45, 400, 1000, 200_000)]
    ['250 ms', '45 s', '6.7 min', '17 min', '2.3 days']
    """
    if 0 < seconds < 0.001:
        return "<1 ms"
    shortest = ("ms", 0.001) if 0 < seconds < 1 else ("s", 1)
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), shortest)
    return f"{_two_digits(seconds / size)} {unit}"


def ago(time: float, now: float) -> str:
    return "just now" if now - time < 2 else f"{duration(round(now - time))} ago"


def pace(per_second: float) -> str:
    """A rate of events in the shortest unit of time that has one.

    >>> pace(29.8), pace(0.1), pace(1e-6)
    ('30/s', '6/min', '0.086/day')
    """
    units = (("s", 1), ("min", 60), ("h", 3600))
    unit, size = next((each for each in units if per_second * each[1] >= 1), ("day", 86_400))
    return f"{_two_digits(per_second * size)}/{unit}"


def _two_digits(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 10 else f"{number:.2g}"


def heaviest(weights: Mapping[str, float]) -> list[tuple[str, float]]:
    """The names with their weights, the heaviest first."""
    return sorted(weights.items(), key=lambda pair: -pair[1])


def sequence(context: Iterable[str | None]) -> str:
    """Symbols in order, with each run counted.

    >>> sequence([None, "jam", "run", "run"]).replace(TIMES, "x")
    '(start), jam, run x2'
    """
    runs = ((symbol, len(list(run))) for symbol, run in groupby(context))
    return ", ".join(_symbol(s) + f" {TIMES}{times}" * (times > 1) for s, times in runs)


def habitual(report: MapReport) -> list[StateCounts]:
    """The listed states, less those that the stream's start passed through once."""

    def fleeting(state: StateCounts) -> bool:
        match state.meaning:
            case AtStart() | Context([None, *_]) | Merged([[None, *_], *_]):
                return sum(state.counts.values()) <= 1
        return False

    return [state for state in report.contexts if not fleeting(state)]


def state_words(report: MapReport, state: StateCounts) -> Words:
    match state.meaning:
        case Context([]):
            label = "always" if len(report.contexts) == 1 else "otherwise"
            return Words(label, label)
        case Context(items):
            return _any_of([items])
        case Merged(members):
            return _any_of(members)
        case Learnt(way):
            label, reached = _symbol(state.state), sequence(way or [None])
            return Words(label, f"in the state {label}, most often reached by {reached}")
        case AtStart():
            return Words(_START, "at the start")
        case Since(marker, events, or_more):
            return _since(events, or_more, _symbol(marker))
        case Run(symbol, length, or_more):
            run = f"{_symbol(symbol)} {TIMES}{length}"
            return Words(run + "+" * or_more, f"after {run} {'or more' if or_more else 'exactly'}")
    label = _symbol(state.meaning.name if isinstance(state.meaning, Named) else state.state)
    return Words(label, f"in state {label}")


def _since(events: int, or_more: bool, marker: str) -> Words:
    if or_more:
        return Words(f"{events}+ since {marker}", f"{events} or more events after {marker}")
    if events:
        return Words(f"{events} since {marker}", f"{counted(events, 'event')} after {marker}")
    return Words(marker, f"right after {marker}")


def _any_of(contexts: list[list[Item | None]]) -> Words:
    phrases = [
        sequence(item.text if item else None for item in context)
        for context in contexts[:_WORDED_MEMBERS]
    ]
    others, unnamed = len(contexts) - 1, len(contexts) - len(phrases)
    if not others:
        return Words(phrases[0], f"after {phrases[0]}")
    choices = [f"({phrase})" if ", " in phrase else phrase for phrase in phrases]
    choices += [counted(unnamed, "other")] * (unnamed > 0)
    return Words(f"{phrases[0]} +{others}", "after " + " or ".join(choices))


def _symbol(symbol: str | None) -> str:
    if symbol is None:
        return _START
    text = symbol_words(symbol)
    return f'"{text}"' if symbol == _START or ", " in symbol or f" {TIMES}" in symbol else text
