"""What goes into a learner and what comes out. Each value encodes to JSON as it stands."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, Literal, cast, overload

from msgspec import Struct, field

Scalar = str | int | float | bool
AlertKind = Literal[
    "target",
    "unusual",
    "silence",
    "overdue",
    "pattern",
    "session",
    "reading",
    "rate",
    "new_symbol",
    "new_normal",
]
Waits = list[float | None]
"""The 10th, 50th and 90th percentile of a wait in seconds. None lies beyond what is known."""
Reading = dict[str, float | bool | list[float] | None]
"""A reading's `value`, `abnormal`, and under `next` and each horizon [p10, p50, p90] or None."""


def symbol_text(value: Scalar) -> str:
    """The one spelling of a value as a symbol. Text is never read as a number.

    >>> [symbol_text(v) for v in (6, 6.0, "6", "007", True)]
    ['6', '6', '6', '007', 'true']
    """
    if type(value) is str:
        return value
    if type(value).__module__ == "numpy":  # Importing numpy would slow every command's start.
        value = cast(Any, value).item()
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def checked_signature(text: str) -> str:
    """A session's signature as alerts spell it. Raises ValueError if `text` can't be one."""
    if not (isinstance(text, str) and re.fullmatch("[0-9a-fA-F]{12}", text.strip())):
        raise ValueError("signature should be the 12 hex digits that a session alert gives")
    return text.strip().lower()


class Event(Struct, omit_defaults=True, gc=False):
    """One item of a stream. Times are Unix seconds.

    `time` is the producer's. `arrival` is when the message came, or None where that says nothing
    of when the event happened, as in a backlog. In control mode `symbol` is the observation.
    An event with `readings` needs no symbol. `due` is when its key should have ended.
    """

    symbol: str | None = None
    id: Scalar | None = None
    key: str | None = None
    side: dict[str, str] | None = None
    time: float | None = None
    arrival: float | None = None
    action: str | None = None
    reward: float | None = None
    readings: dict[str, float] | None = None
    due: float | None = None
    end: bool = False  # Whether it is its key's last, whatever its symbol.


class BareEvents(Struct, gc=False):
    """Symbols that came in one message. It reads as a list of events, at a fraction of the cost.

    >>> events = BareEvents(["a", "b", "c"], arrival=5.0)
    >>> len(events), events[-1] == Event("c", arrival=5.0), events[1:]
    (3, True, BareEvents(symbols=['b', 'c'], arrival=5.0))
    """

    symbols: list[str]
    arrival: float | None = None

    def __len__(self) -> int:
        return len(self.symbols)

    def __iter__(self) -> Iterator[Event]:
        return (Event(symbol, arrival=self.arrival) for symbol in self.symbols)

    @overload
    def __getitem__(self, at: int) -> Event: ...
    @overload
    def __getitem__(self, at: slice) -> "BareEvents": ...
    def __getitem__(self, at: int | slice) -> "Event | BareEvents":
        if isinstance(at, slice):
            return BareEvents(self.symbols[at], self.arrival)
        return Event(self.symbols[at], arrival=self.arrival)


Events = Sequence[Event] | BareEvents


class Prediction(Struct, omit_defaults=True, kw_only=True):
    """What comes next for one key. `probabilities`, `other` and `novel` sum to 1.

    `stream` and `id` are left for whoever publishes the prediction to fill in.
    """

    stream: str | None = None
    seq: int
    symbol: str | None
    surprise_bits: float | None
    next: str | None
    probabilities: dict[str, float]
    other: float
    novel: float
    map: str
    state: str
    warming_up: bool
    id: Scalar | None = None
    key: str | None = None
    key_known: bool | None = None  # False for a key that is unknown or has ended.
    ahead: list[dict[str, float]] | None = None
    targets: dict[str, float | None] | None = None  # A value is None without evidence.
    next_in: Waits | None = None
    end_in: Waits | None = None
    targets_in: dict[str, Waits] | None = None
    action: str | None = None
    action_values: dict[str, float] | None = None
    readings: dict[str, Reading] | None = None


class SymbolCount(Struct):
    """How often a symbol came in a session, and the least and most that is `usual` there."""

    seen: int
    usual: tuple[int, int]


class Alert(Struct, omit_defaults=True, kw_only=True):
    """News that an alert was raised, with its `alert_id`, or that those in `alert_ids` ended."""

    stream: str | None = None
    alert_id: str | None = None
    alert_ids: list[str] | None = None
    kind: AlertKind
    state: Literal["raised", "cleared"]
    seq: int
    time: float | None = None
    key: str | None = None
    target: str | None = None
    pattern: str | None = None
    probability: float | None = None
    id: Scalar | None = None
    symbol: str | None = None
    surprise_bits: float | None = None
    expected: dict[str, float] | None = None
    silent_seconds: float | None = None
    signature: str | None = None  # This and the rest are a session's verdict.
    missing: list[str] | None = None
    extra: list[str] | None = None
    counts: dict[str, SymbolCount] | None = None
    message: str | None = None
    readings: list[str] | None = None  # The names to blame.
    symbols: list[str] | None = None
    count: int | None = None
    usual: float | None = None
    came_true: bool | None = None  # Of a target's clearing: whether it happened while that stood.


class JudgedSession(Struct):
    """A session's verdict. Its `score` is higher the stranger it is."""

    key: str | None
    flagged: bool
    score: float


class Switch(Struct):
    """The map `name` became active after event `seq`."""

    seq: int
    name: str
    states: int


class Outcome(Struct):
    """What learning some events gave. The lists of bits have one item for each event.

    So has `predictions`, if it was made a list beforehand: each is for its event's key.
    `loss_bits` is the surprise of the prediction that was published for the event's key. It is None
    for a key's first event, which had none.
    """

    surprise_bits: list[float] = []
    active_bits: list[float] = []
    baseline_bits: list[float] = []
    loss_bits: list[float | None] = []
    switches: list[Switch] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)
    selection_seconds: list[float] = field(default_factory=list)
    predictions: list[Prediction] | None = None


class CalibrationBin(Struct):
    """Of `count` forecasts with mean probability `predicted`, the share `observed` came true."""

    count: int
    predicted: float
    observed: float


class Precursor(Struct, kw_only=True):
    """Of `count` times that `symbol` came, a target `followed` so many within its span.

    That is `share`, against `base_rate` after any symbol. `lead` is the mean wait when it did.
    """

    symbol: str
    count: int
    followed: int
    share: float
    base_rate: float
    lead: float
    lead_unit: Literal["events", "seconds"]


class ThresholdScore(Struct):
    """How a target's warnings did, or would have done, at one threshold.

    An episode is warned of if a warning stood when it began. Warning at random for as long would
    catch `episodes_by_chance`. A false alarm is a warning that was cleared before any episode.
    `lead` is the mean distance from any other warning to its first episode.
    """

    threshold: float
    episodes: int
    episodes_warned: int
    episodes_by_chance: float
    time_under_warning: float | None  # A share of all the keys' time, or of their events.
    warnings: int
    false_alarms: int
    lead: float | None
    beats_chance: bool  # By more than luck explains.


class TargetScore(Struct):
    """How good a target's probabilities were, over the questions settled so far, and its warnings.

    The fields that a `ThresholdScore` has too are about the target's own threshold. Under a
    `budget` that moves, and `threshold` is where it stands now.
    """

    name: str
    questions: int
    base_rate: float
    log_loss_bits: float
    base_log_loss_bits: float
    calibration_error: float
    calibration: list[CalibrationBin]
    threshold: float
    warnings: int
    false_alarms: int
    false_alarms_per_day: float | None
    lead: float | None
    lead_unit: Literal["events", "seconds"]
    budget: float | None = None
    episodes: int = 0
    episodes_warned: int = 0
    episodes_by_chance: float = 0.0
    time_under_warning: float | None = None
    beats_chance: bool = False
    sweep: list[ThresholdScore] = []
    foreseeable: bool | None = None  # Whether a threshold beats chance. None: too few episodes.
    precursors: list[Precursor] = []  # Strongest first.
    open_questions: int = 0  # Forecasts that wait for their key's end or deadline.
    settles_in: float | None = None  # About how many seconds half of the keys take to end.


class Totals(Struct):
    """A learner's running sums and sizes, cheap to read.

    Bits, hits and repeats are sums over the `scored` events: those that were predicted, as a key's
    first event is not. Each is scored by what was published after its key's event before.
    """

    events: int
    surprise_bits: float
    active_bits: float  # The active map alone.
    baseline_bits: float  # Symbol frequencies alone.
    last_symbol_bits: float  # Frequencies after the last symbol.
    judged: int  # Scored events, less the bare symbols of `learn_many`.
    hits: int
    repeats: int  # Events equal to the one before: the hits of "same as last".
    unusual: int
    switches: int
    selections: int
    changes: int  # Times that `forget = "auto"` found a new source.
    symbols: int
    overflowed: int  # Events with a new symbol, since `max_symbols` was reached.
    side_overflowed: int  # Side values past `max_side_fields` or `max_symbols`.
    contexts: int
    prunes: int
    keys: int
    keys_evicted: int
    keys_expired: int
    memory_bytes: int
    map: str
    map_states: int
    map_cost_bits: float  # As of the last selection.
    sessions_judged: int = 0
    sessions_flagged: int = 0
    kinds_admitted: int = 0  # Kinds of session that were flagged, and became the new normal.
    unscored: int = 0
    readings_skipped: int = 0  # Their names were past `max_readings`.

    @property
    def scored(self) -> int:
        return self.events - self.unscored


Snapshot = dict[str, bytes]
"""Everything that a learner knows, as named sections."""


class Stored(Struct, forbid_unknown_fields=True):
    """The base of a section's values. A field that it lacks was written by a newer release."""


class WouldLose(ValueError):
    """New settings can't keep all that a snapshot holds. The message says what would go."""


class NewerFormat(ValueError):
    """A later release stored this. It is sound, and this release must leave it alone."""


class DamagedSnapshot(ValueError):
    """A snapshot's sections don't fit together."""
