"""The model settings of one stream, validated once and then frozen."""

import difflib
import math
import re
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Literal, Self, get_args
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)

from streamphi.core.values import AlertKind, Event, symbol_text

_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(ms|min|s|m|h|d)\s*"
END = "end"  # As a target's `within`: before its key ends.
DUE = "due"  # As a target's `late_after`: each key's own due time.
ANY = "*"  # As a step of a pattern.
MAX_PATTERN_STEPS = 1000  # With its repeats. A key holds a number for each.
MAX_STEPS = 1000  # How far ahead a forecast may look, in events.
MAX_REWARD = 1e100  # Sums and squares of rewards stay finite.


@lru_cache(maxsize=256)
def seconds(duration: str) -> float:
    """The length of a duration as users write it.

    >>> seconds("1h30m")
    5400.0
    """
    text = duration.strip().lower()
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError('should be a duration with a unit, such as "30s", "10m", "2h" or "7d"')
    return sum(float(n) * _UNIT_SECONDS[unit] for n, unit in re.findall(_DURATION_PART, text))


def _duration(value: object) -> str:
    seconds(str(value))
    return str(value)


def _timeout(value: object) -> str:
    return "auto" if value == "auto" else _duration(value)


def _within(value: object) -> int | str:
    if type(value) is int and 1 <= value <= MAX_STEPS:
        return value
    if isinstance(value, str) and seconds(value) > 0:
        return value
    raise ValueError(f'should be 1 to {MAX_STEPS} events, or a duration such as "10m"')


def _horizon(value: object) -> int | str:
    return END if value == END else _within(value)


def _deadline(value: object) -> str:
    if str(value).strip().lower() == DUE:
        return DUE
    if seconds(str(value)) <= 0:
        raise ValueError('should be a duration such as "10d", or "due"')
    return str(value)


def _choices(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value,)


def _forget(value: object) -> str | float:
    if value in ("auto", "never"):
        return str(value)
    if isinstance(value, int | float) and 10 <= value < float("inf"):
        return float(value)
    raise ValueError('should be "auto", "never" or a half-life of at least 10 events')


def _zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError('should be a time zone such as "Europe/Paris" or "UTC"') from None
    return name


def _symbol(value: object) -> object:
    return symbol_text(value) if isinstance(value, int | float) else value


Duration = Annotated[str, PlainValidator(_duration)]
Symbol = Annotated[str, BeforeValidator(_symbol)]
Awaited = tuple[tuple[str, ...], str, float, bool]
"""A target's symbols or the rule of its pattern or reading, its `onset`, and if it is timed."""
Name = Annotated[str, Field(min_length=1, max_length=64)]


class Table(BaseModel):
    """A frozen table of settings that answers an unknown name with the nearest known one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, use_attribute_docstrings=False)

    @model_validator(mode="before")
    @classmethod
    def _known_names(cls, given: object) -> object:
        for name in given if isinstance(given, dict) else ():
            if name not in cls.model_fields:
                near = difflib.get_close_matches(str(name).lower(), cls.model_fields, n=1)
                hint = f"did you mean {near[0]}?" if near else f"use {', '.join(cls.model_fields)}"
                raise ValueError(f"unknown setting {name}: {hint}")
        return given


class Target(Table):
    """Will one of `symbols` come, `pattern` match or `reading` pass a value, `within` a span?

    With `late_after`: will the key still be open then?
    """

    name: Name
    symbols: tuple[Symbol, ...] = ()
    pattern: Name | None = None
    reading: Annotated[str, Field(min_length=1)] | None = None
    above: float | None = None
    below: float | None = None
    late_after: Annotated[str, PlainValidator(_deadline)] | None = None
    within: Annotated[int | str, PlainValidator(_horizon)]
    onset: Duration = "0s"
    threshold: Annotated[float, Field(gt=0, lt=1)] | None = None
    budget: Annotated[float, Field(gt=0, lt=1)] | None = None
    hold: Duration = "0s"

    @model_validator(mode="before")
    @classmethod
    def _late_until_the_end(cls, given: object) -> object:
        is_late = isinstance(given, dict) and given.get("late_after") is not None
        return {"within": END} | given if isinstance(given, dict) and is_late else given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if sum(map(bool, (self.symbols, self.pattern, self.reading, self.late_after))) != 1:
            raise ValueError("needs either symbols or a pattern, a reading or late_after")
        if (self.above is not None) + (self.below is not None) != bool(self.reading):
            raise ValueError("takes a reading with one of above and below")
        if self.late_after and (self.within != END or seconds(self.onset)):
            raise ValueError("takes late_after in place of within, and then no onset")
        if self.threshold is not None and self.budget is not None:
            raise ValueError("takes a threshold or a budget, not both")
        return self

    @property
    def timed(self) -> bool:
        return isinstance(self.within, str) and self.within != END

    @property
    def in_seconds(self) -> bool:
        """Whether its warnings' time and leads are in seconds, and not in events."""
        return self.timed or self.late_after is not None

    @property
    def span(self) -> float:
        """`within` in seconds or events."""
        if isinstance(self.within, str):
            return math.inf if self.within == END else seconds(self.within)
        return float(self.within)

    @property
    def follows_the_map(self) -> bool:
        """Whether the active map's chain can answer it too."""
        return isinstance(self.within, int) and bool(self.symbols) and not seconds(self.onset)


class Pattern(Table):
    """Steps in order within one key. Each is a choice of symbols, and `"*"` is any."""

    name: Name
    steps: Annotated[
        tuple[Annotated[tuple[Symbol, ...], BeforeValidator(_choices), Field(min_length=1)], ...],
        Field(min_length=1),
    ]
    within: Annotated[int | str, PlainValidator(_within)] | None = None
    unless: Annotated[tuple[Symbol, ...], BeforeValidator(_choices)] = ()
    times: Annotated[int, Field(ge=1)] = 1
    strict: bool = False

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        length = len(self.steps) * self.times
        if length > MAX_PATTERN_STEPS:
            raise ValueError(
                f"has {length:,} steps with its repeats: use {MAX_PATTERN_STEPS:,} at most"
            )
        if isinstance(self.within, int) and self.within < length - 1:
            raise ValueError(f"can never match: {length} steps need within = {length - 1} or more")
        if ANY in self.unless:
            raise ValueError('unless takes no "*": to allow nothing in between, set strict = true')
        for choice in (self.steps * self.times)[1:]:
            if set(choice) <= set(self.unless):
                raise ValueError(f"can never match: its step {choice[0]!r} is also in unless")
        return self

    @property
    def rule(self) -> str:
        """Its definition without its name. What is stored of a pattern belongs to this."""
        return self.model_dump_json(exclude={"name"})


class MachineTable(Table):
    """A user's machine: `transitions[state][symbol]` is the next state.

    `"*"` stands for every other symbol. Without it, other symbols leave the state as it is.
    """

    name: Name
    start: Symbol
    transitions: Annotated[dict[Symbol, dict[Symbol, Symbol]], Field(max_length=256)]

    @model_validator(mode="after")
    def _closed(self) -> Self:
        reached = {self.start, *(s for row in self.transitions.values() for s in row.values())}
        if missing := sorted(reached - self.transitions.keys()):
            raise ValueError(f"state {missing[0]!r} needs a row in transitions")
        return self


class ModelSettings(Table):
    """Everything that shapes what a learner does. `docs/settings.md` explains each field."""

    max_depth: Annotated[int, Field(ge=0, le=64)] = 12
    candidates: Annotated[tuple[Literal["trees", "machines"], ...], Field(min_length=1)] = (
        "trees",
        "machines",
    )
    penalty: Literal["sparse_bic", "bic", "cubic"] = "sparse_bic"
    criterion: Literal["conditional", "cost", "icost", "ocost"] = "conditional"
    predictor: Literal["blend", "active"] = "blend"
    switch_margin_bits: Annotated[float, Field(ge=0)] = 2.0
    forget: Annotated[str | float, PlainValidator(_forget)] = "auto"
    machines: Annotated[tuple[MachineTable, ...], Field(max_length=16)] = ()

    top: Annotated[int, Field(ge=0)] = 5
    horizon: Annotated[int, Field(ge=0, le=MAX_STEPS)] = 0
    targets: Annotated[tuple[Target, ...], Field(max_length=64)] = ()
    patterns: Annotated[tuple[Pattern, ...], Field(max_length=64)] = ()
    values: dict[Symbol, float] = Field(default_factory=dict)

    time: Literal["none", "arrival", "event"] = "none"
    timezone: Annotated[str, AfterValidator(_zone)] | None = None
    key_timeout: Annotated[str, PlainValidator(_timeout)] = "auto"
    end_symbols: tuple[Symbol, ...] = ()
    marked_ends: bool = False
    reading_horizons: Annotated[tuple[Duration, ...], Field(max_length=8)] = ()

    alerts: tuple[AlertKind, ...] = tuple(
        kind for kind in get_args(AlertKind) if kind not in ("new_symbol", "new_normal")
    )
    false_alarm_rate: Annotated[float, Field(ge=1e-6, le=0.1)] = 0.001
    false_alarm_interval: Duration = "7d"
    warm_up: Annotated[int, Field(ge=0)] = 100

    mode: Literal["predict", "control"] = "predict"
    actions: Annotated[tuple[Symbol, ...], Field(max_length=256)] = ()
    discount: Annotated[float, Field(ge=0, le=0.999)] = 0.95
    reward_edges: Annotated[tuple[float, ...], Field(max_length=63)] = ()

    max_symbols: Annotated[int, Field(ge=2, le=60_000)] = 4096
    max_contexts: Annotated[int, Field(ge=1000, le=100_000_000)] = 500_000
    max_keys: Annotated[int, Field(ge=1, le=10_000_000)] = 10_000
    max_side_fields: Annotated[int, Field(ge=0, le=256)] = 32
    max_readings: Annotated[int, Field(ge=0, le=1024)] = 64

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for kind in ("targets", "patterns", "machines"):
            items = getattr(self, kind)
            if len({item.name for item in items}) < len(items):
                raise ValueError(f"{kind} should each have a name of their own")
        known = [pattern.name for pattern in self.patterns]
        for target in self.targets:
            if target.pattern is not None and target.pattern not in known:
                near = difflib.get_close_matches(target.pattern, known, n=1)
                raise ValueError(
                    f"the target {target.name} can never match: no pattern is called"
                    f" {target.pattern!r}{f'. Did you mean {near[0]!r}?' if near else ''}"
                )
        if any(low >= high for low, high in pairwise(self.reward_edges)):
            raise ValueError("reward_edges should rise, as in [-1, 0, 1]")
        if self.mode == "control":
            if not self.actions or len(set(self.actions)) < len(self.actions):
                raise ValueError('actions should list each action once, as in ["left", "right"]')
            if self.targets or self.horizon or self.machines:
                raise ValueError('targets, horizon and machines need mode = "predict"')
            if self.patterns:
                raise ValueError('patterns need mode = "predict"')
        return self

    @property
    def zone(self) -> ZoneInfo | None:
        """None stands for the machine's own."""
        return ZoneInfo(self.timezone) if self.timezone else None

    @property
    def keys_end(self) -> bool:
        return bool(self.end_symbols) or self.marked_ends

    @property
    def judges_sessions(self) -> bool:
        closes = self.keys_end or self.key_timeout != "auto"
        return closes and "session" in self.alerts and self.mode == "predict"

    def awaited(self, target: Target) -> Awaited:
        """What is learnt belongs to this, not to the target's name or its `within`."""
        named = (each for each in self.patterns if each.name == target.pattern)
        rule = "".join(each.rule for each in named)
        if target.reading:
            rule = f"reading {target.reading!r} above {target.above} below {target.below}"
        return tuple(sorted(set(target.symbols))), rule, seconds(target.onset), target.timed

    def may_lose(self, new: Self) -> bool:
        """False only where a stream learnt with these settings surely loses nothing under `new`.

        >>> ModelSettings().may_lose(ModelSettings(max_depth=4))
        False
        >>> ModelSettings().may_lose(ModelSettings(max_keys=10))
        True
        """
        own_curves = (
            each for each in self.targets if not (each.follows_the_map or each.late_after)
        )
        learnt = set(map(self.awaited, own_curves))
        return (
            new.mode != self.mode
            or new.max_keys < self.max_keys
            or new.max_symbols < self.max_symbols
            or (new.max_contexts < self.max_contexts and new.mode == "predict")
            or any(machine not in new.machines for machine in self.machines)
            or not learnt <= set(map(new.awaited, new.targets))
        )

    def refusal(self, event: Event) -> str | None:
        """Why these settings don't allow learning this event, if they don't."""
        if self.mode != "control":
            return None
        if event.symbol is None:
            return "missing_field"
        if event.action not in self.actions:
            return "unknown_action"
        finite = event.reward is not None and abs(event.reward) <= MAX_REWARD
        return None if finite else "missing_reward"
