"""An input's first steps: one message becomes several (`each`), and a line gains fields."""

from contextlib import suppress
from time import monotonic, thread_time
from typing import Any

import regex

from streamphi.settings.inputs import Input
from streamphi.wire import fields
from streamphi.wire.fields import LazyMessage
from streamphi.wire.masks import without_colours
from streamphi.wire.payloads import text_of
from streamphi.wire.scalars import scalar_text
from streamphi.wire.skips import Skip

MAX_PARTS = 10_000  # Messages that one may become. A gateway's batch has hundreds of tags.
# Processor time for a regex. A sound pattern takes microseconds a line.
SEARCH_SECONDS = 0.25  # The size of an input's reserve, and the most that one search gets.
_LINE_SECONDS = 1e-4  # What each line gets without drawing on the reserve,
_CHARACTER_SECONDS = 2.5e-7  # and each of its characters.
_FIRST_TRY_SECONDS = 5e-5  # A search that ends within this is not timed.
_MESSAGE_SECONDS = 0.005  # The least that the reserve holds when a message comes.
_REFILL = 0.1  # The share of the time that an input's slow lines may take in the long run.


class Each:
    """The items of a list, each as a message of its own."""

    def __init__(self, path: str) -> None:
        self._pick = fields.field(path, inherit=False)

    def __call__(self, message: LazyMessage) -> list[LazyMessage]:
        items = fields.opened(self._pick(message), message)
        if type(items) is not list:  # Some gateways leave out the brackets round a single item.
            items = [items]
        if not items:
            raise Skip("empty")
        if len(items) > MAX_PARTS:
            raise Skip("too_large", limit=f"{MAX_PARTS} parts")
        return [message.part(item) for item in items]


class Lines:
    """The reader of a line of text, for `regex` and `mask`. The line is `field` or the payload.

    Slow searches draw on a reserve of time, so that many of them can't hold up other inputs.
    A `patient` reader holds up nobody, and has the whole reserve for every message.
    """

    def __init__(self, given: Input, patient: bool) -> None:
        self._pattern = regex.compile(given.regex) if given.regex else None
        groups = self._pattern.groupindex if self._pattern else {}
        in_group = given.field in groups
        self._group = given.field if in_group else "value" if "value" in groups else None
        self._field = None
        if given.field and not in_group:
            self._field = fields.field(given.field, inherit=False)
        self._least_reserve = SEARCH_SECONDS if patient else _MESSAGE_SECONDS
        self._reserve = SEARCH_SECONDS
        self._refilled_at = monotonic()

    def start(self) -> None:
        """Refill the reserve for a new message."""
        if self._reserve == SEARCH_SECONDS:
            return
        now = monotonic()
        refilled = self._reserve + _REFILL * (now - self._refilled_at)
        self._reserve = min(max(refilled, self._least_reserve), SEARCH_SECONDS)
        self._refilled_at = now

    def matched(self, message: LazyMessage) -> LazyMessage:
        """The message with the named groups as further fields, and the line or group as `line`."""
        if self._field:
            line = _line_in(self._field(message))
        elif message.outer is None:
            line = text_of(message.payload)  # A log line may well start with a bracket.
        else:
            line = _line_in(message.content)
        groups = self._plain_groups(self._pattern, line) if self._pattern else {}
        part = message.part(groups)
        part.line = groups.get(self._group) if self._group else line
        return part

    def _plain_groups(self, pattern: regex.Pattern[str], line: str) -> dict[str, Any]:
        """The groups of the line without its colours, unless the pattern needs those."""
        if (plain := without_colours(line)) != line:
            with suppress(Skip):
                return self._groups(pattern, plain)
        return self._groups(pattern, line)

    def _groups(self, pattern: regex.Pattern[str], line: str) -> dict[str, Any]:
        own_seconds = _LINE_SECONDS + _CHARACTER_SECONDS * len(line)
        try:  # Reading the processor's clock takes longer than most searches.
            match = pattern.search(line, timeout=_FIRST_TRY_SECONDS)
        except (TimeoutError, MemoryError):
            match = self._slow_search(pattern, line, own_seconds)
        if match is None:
            raise Skip("no_match")
        groups: dict[str, Any] = match.groupdict()
        if None in groups.values():
            return {name: text for name, text in groups.items() if text is not None}
        return groups

    def _slow_search(
        self, pattern: regex.Pattern[str], line: str, own_seconds: float
    ) -> regex.Match[str] | None:
        allowed = min(own_seconds + self._reserve, SEARCH_SECONDS)
        timeout = 1.25 * allowed  # So that one try is enough to use it up.
        started = thread_time()
        try:
            # The library's timeout is on the wall clock, so a pause of the process can end a try.
            while True:
                with suppress(TimeoutError):
                    return pattern.search(line, timeout=timeout)
                if thread_time() - started >= allowed:
                    raise Skip("slow_regex")
                timeout *= 2
        except MemoryError:
            raise Skip("slow_regex") from None
        finally:
            overdrawn = max(thread_time() - started - own_seconds, 0.0)
            if self._reserve == SEARCH_SECONDS:
                self._refilled_at = monotonic()
            self._reserve = max(self._reserve - overdrawn, 0.0)


def _line_in(value: object) -> str:
    """A field's text. systemd's journal gives a line that has colours as a list of its bytes."""
    if type(value) is list and value:
        with suppress(TypeError, ValueError):
            return bytes(value).decode(errors="replace")
    return scalar_text(value)
