"""streamphi's own event format: bare text, a JSON string, an event object, or a batch of them."""

import math
import re
from datetime import tzinfo
from typing import Any, cast
from unicodedata import normalize

import msgspec
from pydantic_core import from_json

from streamphi.core.values import BareEvents, Event, Scalar
from streamphi.wire.numbers import measured, side_text
from streamphi.wire.scalars import scalar_text as scalar_text
from streamphi.wire.scalars import shortened
from streamphi.wire.skips import Skip
from streamphi.wire.times import unix_time

JSON_OPENERS = '{["'
MAX_READINGS = 1024  # Of one event. It is the most that a stream's `max_readings` can be.
# How C's printf spells what is no finite number. The second passes over strings, even unclosed.
_PRINTF_HINT = re.compile(r"(?:nan|inf)\s*+[,\]}]")
_PRINTF_NUMBER = re.compile(r'("(?:[^"\\]|\\.)*+"?)|-?\b(?:nan|inf)\b')
_BINARY = re.compile(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]")  # Escape is left: log lines hold colours.
_ALL_BUT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_RARE_FIELDS = frozenset({"end", "due", "readings"})
_strict_json = msgspec.json.Decoder().decode
_AS_SQUARE = bytes.maketrans(b"{}", b"[]")


def content_of(payload: bytes, max_nesting: int) -> Any:
    """A payload's JSON document, or its bare text."""
    if payload[:1] == b"{" and payload.count(b"{") + payload.count(b"[") <= max_nesting:
        try:
            return _strict_json(payload)  # Most are this, and need no closer look.
        except (ValueError, RecursionError):
            pass  # It may hold NaN, or end in NULs.
    text = text_of(payload)
    return json_of(text, max_nesting) if text[0] in JSON_OPENERS else text


def text_of(payload: bytes) -> str:
    """A payload as text, without the white space and closing NULs that senders leave around it."""
    try:
        text = payload.decode().removeprefix("\ufeff").rstrip("\0 \t\r\n").strip()
    except UnicodeDecodeError:
        raise Skip("undecodable") from None
    if not text:
        raise Skip("empty")
    if not text.isprintable() and _BINARY.search(text):
        raise Skip("undecodable")
    return text


def json_of(text: str, max_nesting: int) -> Any:
    """The JSON document that the text holds. `NaN` and `Infinity` count as numbers."""
    if text.count("[") + text.count("{") > max_nesting and _nests_deeper(text, max_nesting):
        raise Skip("too_deep", limit=f"limits.nesting = {max_nesting}")
    if ("nan" in text or "inf" in text) and _PRINTF_HINT.search(text):
        text = _PRINTF_NUMBER.sub(lambda found: found[1] or "NaN", text)
    try:
        return from_json(text, allow_inf_nan=True, cache_strings="keys")
    except ValueError:
        raise Skip("invalid_json") from None


def _nests_deeper(text: str, limit: int) -> bool:
    """Keep the brackets outside strings, then peel off the innermost pairs, a level at a time."""
    marks = text.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = marks.translate(_AS_SQUARE, _ALL_BUT_STRUCTURE).replace(b'""', b"")
    brackets = b"".join(marks.split(b'"')[::2])
    for _ in range(limit):
        peeled = brackets.replace(b"[]", b"")
        if len(peeled) == len(brackets):
            return b"[" * (limit + 1) in brackets
        brackets = peeled
    return bool(brackets)


def finite(value: object) -> float:
    """A number, also where a device has put it in quotes."""
    try:
        number = float(scalar_text(value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise Skip("not_a_number")
    return number


class EventFormat(msgspec.Struct, frozen=True):
    """The rules by which one stream's events are made from decoded JSON."""

    max_length: int
    zone: tzinfo
    control: bool = False
    needs_time: bool = False

    def events(
        self, document: Any, arrival: float | None, skips: list[str]
    ) -> list[Event] | BareEvents:
        """The events of one item or a batch. A bad item adds to `skips` and spoils no other."""
        items = document if type(document) is list else [document]
        if not items:
            skips.append("empty")
        elif len(items) > 1 and (texts := self._bare(items)):
            return BareEvents(texts, arrival)
        events = []
        for item in items:
            try:
                events.append(self.event(item, arrival, skips))
            except Skip as skip:
                skip.note(skips)
        return events

    def _bare(self, items: list[Any]) -> list[str] | None:
        """The symbols of a batch that needs no closer look, as most don't."""
        if not (kinds := {*map(type, items)}) <= {str, int}:
            return None
        texts = [*map(str, items)] if int in kinds else items
        fit = all(0 < len(text) <= self.max_length and text.isascii() for text in {*texts})
        return texts if fit else None

    def event(self, item: Any, arrival: float | None, skips: list[str] | None = None) -> Event:
        """One item's event. A reading or due time that it has to do without adds to `skips`."""
        if type(item) is not dict:
            return Event(self.symbol(item), arrival=arrival)
        name = "observation" if self.control and "observation" in item else "symbol"
        symbol = item.get(name)
        if symbol in (None, "") and needs_no_symbol(item):
            event = Event(arrival=arrival)
        elif name not in item:
            raise Skip("missing_field", name)
        else:
            try:
                event = Event(self.symbol(symbol), arrival=arrival)
            except Skip as skip:
                skip.blame(name)
                raise
            if len(item) == 1:
                return event
        self.complete(event, item, skips)
        return event

    def complete(self, event: Event, fields: dict[str, Any], skips: list[str] | None) -> None:
        """Give the event whichever of an event object's other fields are there."""
        get = fields.get
        try:
            if (value := get(name := "id")) is not None:
                event.id = self._id(value)
            if (value := get(name := "key")) is not None:
                event.key = self.text(value) or None
            if (value := get(name := "side")) is not None:
                event.side = self._side(value)
            if (value := get(name := "time")) is not None:
                try:
                    event.time = unix_time(value, self.zone, event.arrival)
                except ValueError:
                    if self.needs_time:  # Otherwise nothing depends on it, and the event stands.
                        raise Skip("bad_time") from None
            if self.control:
                if (value := get(name := "action")) is not None:
                    event.action = self.symbol(value)
                if (value := get(name := "reward")) is not None:
                    event.reward = finite(value)
        except Skip as skip:
            skip.blame(name)
            raise
        if not _RARE_FIELDS.isdisjoint(fields):
            self._add_rare_fields(event, fields, [] if skips is None else skips)

    def _add_rare_fields(self, event: Event, fields: dict[str, Any], skips: list[str]) -> None:
        if "end" in fields:
            event.end = _is_true(fields["end"])
        if (value := fields.get("due")) not in (None, ""):
            try:
                event.due = unix_time(value, self.zone)
            except ValueError:
                Skip("bad_due", "due").note(skips)
        if (value := fields.get("readings")) is not None:
            self._add_readings(event, value, skips)

    def _add_readings(self, event: Event, given: object, skips: list[str]) -> None:
        """A bad reading spoils no other. An event that is left with nothing to say is skipped."""
        readings: dict[str, float] = {}
        faults: list[Skip] = []
        if not isinstance(given, dict):
            faults.append(Skip("not_a_number"))
        elif len(given) > MAX_READINGS:
            faults.append(Skip("too_large", limit=f"{MAX_READINGS} readings"))
        else:
            for name, value in given.items():
                try:
                    if (number := measured(value)) is not None:
                        readings[self.symbol(name)] = number
                except Skip as skip:
                    faults.append(skip)
        event.readings = readings or None
        for fault in faults:
            fault.blame("readings")
        if given and not readings and event.symbol is None and event.due is None and not event.end:
            raise faults[0] if faults else Skip("ignored")
        for fault in faults:
            fault.note(skips)

    def text(self, value: object) -> str:
        """A key, id or side value, cut to the limit and with its accents in one form."""
        text = value if type(value) is str else scalar_text(value)
        text = shortened(text, self.max_length)  # First, as a long text is slow to normalise.
        return text if text.isascii() else normalize("NFC", text)

    def symbol(self, value: object) -> str:
        text = value if type(value) is str else scalar_text(value)
        if len(text) > self.max_length:
            raise Skip("too_long", limit=f"limits.symbol_length = {self.max_length}")
        if not text:
            raise Skip("empty")
        return text if text.isascii() else normalize("NFC", text)

    def _id(self, value: object) -> Scalar | None:
        """The id as it came, or as text if it is too large or too long."""
        if type(value) is int and abs(value) < 2**63:
            return value
        if not (text := self.text(value)):
            return None
        whole = isinstance(value, str) and len(value) <= self.max_length
        return cast(Scalar, value) if whole or isinstance(value, float | bool) else text

    def _side(self, given: object) -> dict[str, str] | None:
        if not isinstance(given, dict):
            raise Skip("not_scalar")
        text = self.text
        side = {text(name): text(side_text(v)) for name, v in given.items() if v not in (None, "")}
        return side or None


def needs_no_symbol(item: dict[str, Any]) -> bool:
    """Whether an event object says something without a symbol."""
    if type(item.get("readings")) is dict:
        return True
    return "key" in item and (item.get("due") not in (None, "") or _is_true(item.get("end")))


def _is_true(value: object) -> bool:
    return value in (True, "true", "True", "TRUE", "1")
