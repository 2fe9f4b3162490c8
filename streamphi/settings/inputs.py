"""The `[[inputs]]` tables, which say how a device's messages become events (`docs/inputs.md`)."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise
from typing import Annotated, Literal, Self

import jmespath
from jmespath.exceptions import ArityError, JMESPathError, JMESPathTypeError, UnknownFunctionError
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamphi.core.options import Duration, Name, Symbol, Table, seconds
from streamphi.core.values import symbol_text
from streamphi.settings.regexes import checked_regex

NO_READING = ("unavailable", "unknown", "None", "null", "nan", "NaN")
"""What Home Assistant, ESPHome and others publish when they have no value."""

TIME_FORMATS = ("dmy", "mdy", "ymd", "excel", "s", "ms", "us", "ns", "ticks", "filetime")
"""The named values of `time_format`. Any other is a pattern for `strptime`."""

WORD_BITS = 64  # The widest alarm word that a PLC has.

_NAMING = ("field", "mask", "bits", "newly_raised", "map", "bins", "only")  # Steps to a symbol.

TOPIC_PART = re.compile(r"topic(?:\[(-?\d+)?(:)?(-?\d+)?\])?")
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]")


def template_parts(template: str) -> list[tuple[str, str | None]]:
    """A template as pairs of plain text and the placeholder that follows it, if any.

    >>> template_parts("{topic[1]} is {value}!")
    [('', 'topic[1]'), (' is ', 'value'), ('!', None)]
    """
    parts: list[tuple[str, str | None]] = []
    end = 0
    for match in _PLACEHOLDER.finditer(template):
        text, end = template[end : match.start()], match.end()
        if match[1] is not None:
            parts.append((text, match[1].strip()))
        elif len(match[0]) == 2:
            parts.append((text + match[0][0], None))
        else:
            raise ValueError('has an unmatched brace: write "{topic[1]}", or "{{" for a brace')
    return [*parts, (template[end:], None)] if template[end:] else parts


def _path(expression: str) -> str:
    try:
        jmespath.search(expression, {})
    except (ArityError, UnknownFunctionError) as error:
        raise ValueError(f"should be a JMESPath expression ({error})") from None
    except JMESPathTypeError:
        pass  # Only the empty trial document is at fault.
    except JMESPathError:
        raise ValueError(
            f"{expression!r} should be a JMESPath expression such as ENERGY.Power; put names "
            'that hold other signs than letters, digits and _ in quotes, as in params."switch:0"'
        ) from None
    return expression


def _template(template: str) -> str:
    for _, placeholder in template_parts(template):
        if placeholder is not None and not TOPIC_PART.fullmatch(placeholder):
            _path(placeholder)
    return template


def _source(text: str) -> str:
    """A constant would be no use as a key, id or time, so a bare name means a field."""
    name = "@.value" if text == "value" else text
    return _template(text if "{" in text else f"{{{name}}}")


def _filter(text: str) -> str:
    levels = text.split("/")
    if levels[0] in ("$share", "$queue"):
        raise ValueError(
            "should not be a shared subscription: the broker would split a topic's messages "
            "between replicas and so destroy their order. Give each replica its own topics"
        )
    wildcards_alone = all(level in ("+", "#") or not {*level} & {"+", "#"} for level in levels)
    if not text or not text.isprintable() or not wildcards_alone or "#" in levels[:-1]:
        raise ValueError(
            'should be an MQTT topic filter such as "home/+/state" or "home/#": '
            "+ stands for one whole level, and # for all the last ones"
        )
    return text


def _exclusion(text: str) -> str:
    _filter(text.removeprefix("#/"))
    return text


def _side_filter(text: str) -> str:
    if re.search("[{}]", re.sub(r"(?<![^/])\{topic\[-?\d+\]\}(?![^/])", "+", text)):
        raise ValueError(
            'may only hold whole levels of the event\'s topic: "plant/{topic[1]}/mode"'
        )
    return _filter(text)


def _time_format(text: str) -> str:
    if text not in TIME_FORMATS and "%" not in text:
        raise ValueError(f"should be {', '.join(TIME_FORMATS)} or a pattern such as '%d%m%y %H%M'")
    return text


def _bits(given: object) -> object:
    """TOML's keys are text."""
    if not isinstance(given, dict):
        return given
    if not {*map(str, given)} <= {*map(str, range(WORD_BITS))}:
        raise ValueError(f'should name bits from 0 to {WORD_BITS - 1}, as in {{ 0 = "estop" }}')
    return {int(bit): name for bit, name in given.items()}


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else (value,)


def _conditions(given: object) -> dict[str, object]:
    """One shape for `"expression"`, `{ a.b = 1 }` (a nested table in TOML) and `{ "a.b" = 1 }`."""
    if isinstance(given, str):
        if text := re.search(r'[=!]=\s*"([^"]*)"', given):
            raise ValueError(f"in JMESPath, double quotes name a field: write '{text[1]}' for text")
        return {f"!(!({_path(given)}))": True}
    if not isinstance(given, dict):
        raise ValueError('should be a table such as { type = "new" }, or a JMESPath condition')
    flat: dict[str, object] = {}
    for name, wanted in given.items():
        if isinstance(wanted, dict):
            flat |= {f"{name}.{rest}": values for rest, values in _conditions(wanted).items()}
        else:
            flat[name] = wanted
    return flat


def _reading_fields(given: object) -> object:
    """A list of fields stands for readings of the same names."""
    if isinstance(given, str | list | tuple):
        names = [given] if isinstance(given, str) else given
        return {str(name).replace('"', ""): name for name in names}
    return given


Path = Annotated[str, AfterValidator(_path)]
Template = Annotated[str, Field(min_length=1), AfterValidator(_template)]
Source = Annotated[str, AfterValidator(_source)]
Filters = Annotated[tuple[Annotated[str, AfterValidator(_filter)], ...], BeforeValidator(_listed)]
Exclusions = Annotated[
    tuple[Annotated[str, AfterValidator(_exclusion)], ...], BeforeValidator(_listed)
]
Readings = Annotated[dict[Template, Path], BeforeValidator(_reading_fields), Field(max_length=1024)]
Values = Annotated[tuple[Symbol, ...], BeforeValidator(_listed)]


class Bins(Table):
    """Names for ranges of a number. A value on an edge belongs to the bin above it."""

    edges: Annotated[tuple[float, ...], Field(min_length=1, max_length=1000)]
    labels: tuple[Symbol, ...] = ()
    hysteresis: Annotated[float, Field(ge=0)] = 0.0

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError("edges should rise, as in [150, 200]")
        if self.labels and len(self.labels) != len(self.edges) + 1:
            raise ValueError(f"labels should be {len(self.edges) + 1} names, one more than edges")
        return self

    @property
    def names(self) -> tuple[str, ...]:
        """The labels, or else the ranges spelt out.

        >>> Bins(edges=[150, 200]).names
        ('<150', '150..200', '>=200')
        """
        return self.labels or _ranges((*self.edges,))


@lru_cache(4096)
def _ranges(numbers: tuple[float, ...]) -> tuple[str, ...]:
    edges = [symbol_text(edge) for edge in numbers]
    between = [f"{low}..{high}" for low, high in pairwise(edges)]
    return f"<{edges[0]}", *between, f">={edges[-1]}"


def _bins(given: object) -> "Bins | str | None":
    if given is None or given == "auto":
        return None if given is None else "auto"
    if not isinstance(given, dict | Bins):
        raise ValueError('should be "auto" or a table such as { edges = [150, 200] }')
    return Bins.model_validate(given)


class Reading(Table):
    """Where a message holds a value, and what to call it."""

    field: Path | None = None
    ignore: Values = NO_READING
    map: dict[Symbol, Symbol] = Field(default_factory=dict)
    bins: Annotated[Bins | Literal["auto"] | None, BeforeValidator(_bins)] = None


class Side(Reading):
    """A side value: from the event's own message or, with `topic`, that topic's latest one."""

    topic: Annotated[str, AfterValidator(_side_filter)] | None = None

    @model_validator(mode="after")
    def _has_source(self) -> Self:
        if self.topic is None and self.field is None:
            raise ValueError("needs a field, a topic or both")
        return self


def _side(given: object) -> "Side | str":
    return _source(given) if isinstance(given, str) else Side.model_validate(given)


def _needs_no_symbol(given: dict[str, object]) -> bool:
    if any(given.get(name) for name in _NAMING):
        return False
    compares = any(given.get(name) for name in ("changes_only", "lasts", "counter"))
    return bool(given.get("readings") or (given.get("alive") and not compares))


def _lasts(given: object) -> object:
    for duration in given.values() if isinstance(given, dict) else [given]:
        seconds(str(duration))
    return given


class Input(Reading):
    """One rule from messages to events."""

    topic: Annotated[Filters, Field(min_length=1)]
    exclude: Exclusions = ()
    format: Literal["text", "sparkplug"] = "text"
    rebirth: bool = False
    each: Path | None = None
    regex: Annotated[str, Field(min_length=1), AfterValidator(checked_regex)] | None = None
    where: Annotated[dict[Path, Values], BeforeValidator(_conditions)] = Field(default_factory=dict)
    mask: bool = False
    bits: Annotated[dict[int, Symbol], BeforeValidator(_bits)] = Field(default_factory=dict)
    newly_raised: bool = False
    counter: bool = False
    lasts: Annotated[str | dict[Symbol, str], BeforeValidator(_lasts)] = "0s"
    changes_only: bool = False
    only: Values = ()
    debounce: Duration = "0s"
    stream: Template = "{topic}"
    symbol: Annotated[str, AfterValidator(_template)] = "{value}"
    readings: Readings = Field(default_factory=dict)
    key: Source | None = None
    per: Source | None = None
    alive: bool = False
    id: Source | None = None
    time: Source | None = None
    time_format: Annotated[str, AfterValidator(_time_format)] | None = None
    due: Source | None = None
    side: dict[Name, Annotated[Side | str, BeforeValidator(_side)]] = Field(default_factory=dict)
    action: Source | None = None
    reward: Source | None = None

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, given: object) -> object:
        """`readings` and `alive` give no symbol by themselves. A metric's symbol is its value."""
        if not isinstance(given, dict):
            return given
        if _needs_no_symbol(given):
            given = {"symbol": "", **given}
        if given.get("format") == "sparkplug" and given.get("symbol") != "":
            given = {"field": "value", **given}
        return given

    @property
    def has_symbol(self) -> bool:
        return bool(self.symbol)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.has_symbol:
            if not (self.readings or self.alive):
                raise ValueError('symbol = "" leaves nothing to learn: give readings or alive')
            if self.lasts != "0s":
                raise ValueError("lasts is for a symbol: give field, and bins for a number")
            if step := next((name for name in _NAMING if getattr(self, name)), None):
                raise ValueError(f'{step} is for a symbol, and symbol = "" asks for none')
        if any("{value}" in name for name in self.readings):
            raise ValueError("a reading's name can't hold {value}: name the field")
        if self.newly_raised and (self.changes_only or self.bins):
            raise ValueError("newly_raised reads a list of codes: leave out changes_only and bins")
        if self.counter and (self.newly_raised or self.bits or self.mask):
            raise ValueError("counter reads a number: leave out newly_raised, bits and mask")
        if self.lasts != "0s" and self.counter and not self.bins:
            raise ValueError("a counter's rise doesn't last: leave out lasts, or give bins")
        if self.lasts != "0s" and self.bits and not self.newly_raised:
            raise ValueError("with bits, lasts needs newly_raised")
        if self.bins == "auto" and isinstance(self.lasts, dict):
            raise ValueError('lasts can\'t name bins that "auto" has yet to choose: give edges')
        if self.bins and (self.bits or self.mask):
            raise ValueError("bins reads a number: leave out bits and mask")
        if self.bins == "auto" and self.only:
            raise ValueError('only can\'t name bins that "auto" has yet to choose: give edges')
        if self.bits and self.changes_only:
            raise ValueError("bits gives a list of names: use newly_raised, not changes_only")
        others = (self.stream, self.key, self.id, self.action, self.reward, *self.side.values())
        if self.bins == "auto" and any(type(t) is str and "{value}" in t for t in others):
            raise ValueError('with bins = "auto", only symbol can hold {value}')
        if self.rebirth and self.format != "sparkplug":
            raise ValueError('rebirth needs format = "sparkplug"')
        if self.time_format and not (self.time or self.due):
            raise ValueError("time_format needs time, the field that it describes")
        plain = "".join(text for text, _ in template_parts(self.stream))
        if {*plain} & {"+", "#"} or not plain.isprintable():
            raise ValueError("stream becomes part of a topic, so it can't hold + or #")
        self._check_named("only", self.only)
        self._check_named("lasts", self.lasts if isinstance(self.lasts, dict) else ())
        return self

    def _check_named(self, step: str, values: Iterable[str]) -> None:
        for value in values:
            if isinstance(self.bins, Bins) and value not in self.bins.names:
                names = ", ".join(self.bins.names)
                raise ValueError(f"{step} should name some of the bins: {names}")
            if value in self.map and value not in self.map.values():
                name = self.map[value]
                raise ValueError(f"{step} applies after map: write {name!r} for {value!r}")
