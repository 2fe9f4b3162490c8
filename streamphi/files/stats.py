"""What a file's events are like, and whatever suggests that it was misread."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from streamphi.core.options import DUE, ModelSettings, seconds
from streamphi.core.values import Event
from streamphi.files.columns import folded
from streamphi.wire.masks import mask
from streamphi.wire.numbers import reading
from streamphi.wire.skips import Skip

_MAX_SPELLINGS = 10_000  # Different texts kept: over twice the symbols that a stream holds.
_MAX_KEYS = 100_000  # Whose pauses are measured: ten times as many as a stream holds by default.
_MANY = 20  # Different symbols. Fewer may be codes, whatever they look like.
_SAMPLE = 500  # Symbols that are tried as numbers or as log lines.
_SENTENCE = 4  # Words that make a symbol look like a line of a log.
_LINES_A_TEMPLATE = 4  # With as many, most of what tells symbols apart is their values.
_ASK_LATE = """--set 'targets=[{name="late", late_after="due"}]'"""
_RARE = 10  # Events a symbol. With fewer, first appearances are a large part of the score.


class FileStats:
    """Looks at every event once, and keeps a bounded summary."""

    def __init__(self) -> None:
        self.reward_sum = 0.0
        self.without_symbol = 0
        self._has_dues = False
        self._symbols: set[str] = set()
        self._counted = 0  # The events whose symbols are in `_symbols`.
        self._sides: dict[str, set[str]] = {}
        self._first, self._last = math.inf, -math.inf
        self._previous = -math.inf
        self._backwards = 0
        self._untimed = 0
        self._keyed = self._keyless = 0
        self._latest: dict[str, tuple[float, str]] = {}  # Each key's last time and symbol.
        self._pauses: dict[str, float] = {}  # The longest within a key, after each symbol.

    @property
    def span(self) -> tuple[float, float] | None:
        """The earliest and the latest time, if any event had one."""
        return (self._first, self._last) if self._first <= self._last else None

    def add(self, events: Sequence[Event]) -> None:
        if len(self._symbols) < _MAX_SPELLINGS:
            self._symbols.update(symbols := [event.symbol for event in events if event.symbol])
            self._counted += len(symbols)
        if sum(map(len, self._sides.values())) < _MAX_SPELLINGS:
            for name, value in {item for e in events if e.side for item in e.side.items()}:
                self._sides.setdefault(name, set()).add(value)
        keyless = sum(event.key is None for event in events)
        self._keyless += keyless
        self._keyed += len(events) - keyless
        for event in events:
            self.without_symbol += event.symbol is None
            self._has_dues |= event.due is not None
            self.reward_sum += event.reward or 0.0
            if (time := event.arrival if event.time is None else event.time) is not None:
                self._backwards += time < self._previous
                self._previous = time
                self._first, self._last = min(self._first, time), max(self._last, time)
                if event.key is not None:
                    self._note_pause(event.key, event.symbol or "", time)
            else:
                self._untimed += 1

    def _note_pause(self, key: str, symbol: str, time: float) -> None:
        if latest := self._latest.get(key):
            since, after = latest
            if after in self._pauses or len(self._pauses) < _MAX_SPELLINGS:
                self._pauses[after] = max(self._pauses.get(after, 0.0), time - since)
        if latest or len(self._latest) < _MAX_KEYS:
            self._latest[key] = time, symbol

    @property
    def numeric(self) -> bool:
        """Whether the symbols are many different numbers, but for the odd gap such as N/A."""
        sample = self._sample()
        return len(sample) > _MANY and sum(map(_is_number, sample)) > 0.9 * len(sample)

    def not_symbols(self, earlier_events: int) -> str | None:
        """Why no score can be trusted, if so: a new symbol pays nothing for its name."""
        kinds, events = len(self._symbols), self._counted + earlier_events
        if kinds <= _MANY or _RARE * kinds <= events:
            return None
        sample = self._sample()
        wordy = 2 * sum(len(text.split()) >= _SENTENCE for text in sample) > len(sample)
        if wordy and _LINES_A_TEMPLATE * len({*map(mask, sample)}) <= len(sample):
            return "The symbols look like raw log lines, so there is no score. Give --mask."
        if 2 * kinds <= events:
            return None
        advice = (
            "If they are readings, name their column with --reading, or give --bins auto."
            if self.numeric
            else "Are they ids, prose or whole rows? --symbol, --regex or --mask can pick a part."
        )
        return f"Most symbols come only once, so there is no score. {advice}"

    def _sample(self) -> list[str]:
        return sorted(self._symbols)[:: len(self._symbols) // _SAMPLE + 1]

    def doubts(self, settings: ModelSettings) -> Iterator[str]:
        timed_target = any(target.in_seconds for target in settings.targets)
        if not self.span and (settings.time != "none" or timed_target):
            yield "the settings use time, but the events have none: name its column with --time"
        if self.span and self._untimed:
            yield f"{self._untimed:,} events have no time, and were learnt without one"
        if self._keyed and self._keyless:
            yield (
                f"{self._keyless:,} events have no key, and share one history: "
                "are its cells merged, or filled in only on a case's first row?"
            )
        asks_due = any(target.late_after == DUE for target in settings.targets)
        if asks_due and not self._has_dues:
            yield 'a target has late_after = "due", but no event has that time: give --due COL'
        if self._has_dues and not asks_due:
            yield f"the due times are not used: to ask which cases will be late, give {_ASK_LATE}"
        fractions = sum("." in symbol or "," in symbol for symbol in self._symbols)
        if self.numeric and 2 * fractions > len(self._symbols):
            yield (
                "each different number is a symbol of its own: "
                "to forecast them as numbers give --reading COL, or to group them --bins auto"
            )
        if self._backwards:
            yield f"time runs backwards at {self._backwards:,} of the rows; --sort orders them"
        pauses = (gap for after, gap in self._pauses.items() if after not in settings.end_symbols)
        timeout = math.inf if settings.key_timeout == "auto" else seconds(settings.key_timeout)
        if max(pauses, default=0) > timeout:
            yield (
                f"some keys pause for longer than key_timeout, {settings.key_timeout}, and go on, "
                'so their histories are split: raise it, or set it to "auto"'
            )
        for target in settings.targets:
            absent = target.symbols and self._symbols.isdisjoint(target.symbols)
            if absent and len(self._symbols) < _MAX_SPELLINGS:
                yield f"no symbol of the target {target.name} is in the file"
        if len(self._symbols) < _MAX_SPELLINGS:
            yield from map(self._absent_end, sorted({*settings.end_symbols} - self._symbols))
        sides = {f"values of {name}": values for name, values in sorted(self._sides.items())}
        for what, values in {"symbols": self._symbols, **sides}.items():
            if twins := _twins(values):
                yield f"{twins[0]!r} and {twins[1]!r} count as different {what}, as they are spelt"

    def _absent_end(self, symbol: str) -> str:
        alike = (each for each in sorted(self._symbols) if folded(each) == folded(symbol))
        hint = f", but {twin!r} does" if (twin := next(alike, None)) else ""
        return f"the end symbol {symbol!r} never occurs in the file{hint}"


def _is_number(text: str) -> bool:
    try:
        reading(text)
    except Skip:
        return False
    return True


def _twins(values: set[str]) -> tuple[str, str] | None:
    """Two values that differ only as two people's typing would.

    >>> _twins({"run", "Run.", "stop"}), _twins({"a", "A"})
    (('Run.', 'run'), None)
    """
    alike: dict[str, str] = {}
    for value in sorted(values):
        plain = re.sub(r"\.0*$", "", unicodedata.normalize("NFKC", value).casefold().strip())
        if len(value) > 1 and (twin := alike.setdefault(plain, value)) != value:
            return twin, value
    return None
