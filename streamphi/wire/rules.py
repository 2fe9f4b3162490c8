"""One `[[inputs]]` table at work: a message's parts, and each one's symbol, readings or life."""

from collections.abc import Callable, Iterator
from contextlib import suppress

from streamphi.core.values import Event
from streamphi.settings.inputs import Input, template_parts
from streamphi.wire import fields
from streamphi.wire.fields import LazyMessage
from streamphi.wire.lasting import Found
from streamphi.wire.merging import is_sign_of_life
from streamphi.wire.numbers import comparable
from streamphi.wire.others import OtherMessages
from streamphi.wire.payloads import EventFormat
from streamphi.wire.readings import ReadingFields
from streamphi.wire.remembered import RememberedValues, entry_name
from streamphi.wire.scalars import scalar_text
from streamphi.wire.skips import ROUTINE, Skip, Skips
from streamphi.wire.sources import Source
from streamphi.wire.splitting import Each, Lines
from streamphi.wire.symbols import SymbolSteps

MAX_OUTCOMES = 50_000  # Events and skips, after which the rest of a message's parts are refused.
_ABSENT = frozenset({"missing_field", "null", "empty"})
_NO_FAULT = ROUTINE | _ABSENT
_NO_LIFE = frozenset({"ignored", "outdated", "retained"})  # These may be said of a dead device.


class Rule:
    """The reader of one input's messages. `formats` gives a stream's event format.

    `names` set its last values and its automatic bins apart from those of other inputs. They are
    the `first_names`, which follow from its settings, unless it has taken over an earlier input's.
    """

    def __init__(
        self,
        given: Input,
        memory: RememberedValues,
        formats: Callable[[str], EventFormat],
        max_length: int,
        patient: bool = False,
    ) -> None:
        self.input = given
        self._each = Each(given.each) if given.each else None
        self._lines = Lines(given, patient) if given.regex or given.mask else None
        self._where = [
            (fields.field(path), {*map(comparable, wanted)}) for path, wanted in given.where.items()
        ]
        self._steps = steps = SymbolSteps(given, memory, formats, max_length)
        self._drafts = steps.drafts
        self._readings = ReadingFields(given) if given.readings else None
        self.side_topics = steps.drafts.side_topics
        self._orders_readings = bool(given.readings and given.time)
        self.remembers = steps.compares or given.newly_raised or self._orders_readings
        self._names_vary = any(map(fields.placeholders, given.readings))
        self.names = self.first_names = self._name_entries()
        self._others = OtherMessages(given, memory, self.names[0])

    @property
    def names(self) -> tuple[str, str]:
        return self._steps.earlier.name, self._steps.bins_name

    @names.setter
    def names(self, names: tuple[str, str]) -> None:
        self._steps.earlier.name, self._steps.bins_name = names

    def _name_entries(self) -> tuple[str, str]:
        """Stored entries are found by these digests, so what goes into them must not change."""
        given, value = self.input, self._steps.namer.meaning
        templates = (given.symbol, given.stream, given.key or "")
        last = entry_name(value, given.topic, given.where, given.only, given.debounce, templates)
        if given.each or given.regex or given.format != "text" or given.mask or given.bits:
            steps = (given.format, given.each, given.regex, given.mask, [*given.bits.items()])
            last = entry_name(last, steps)
        if given.readings or given.counter or given.per or given.lasts != "0s":
            last = entry_name(last, given.readings, given.counter, given.per, given.lasts)
        return last, entry_name((value, given.each, given.regex, given.where, templates))

    def may_feed(self, stream: str) -> bool:
        parts = template_parts(self.input.stream)
        # Only the ends are compared: a pattern with many wildcards could take very long.
        if all(name is None for _, name in parts):
            return stream == "".join(text for text, _ in parts)
        return stream.startswith(parts[0][0]) and stream.endswith(
            "" if parts[-1][1] else parts[-1][0]
        )

    def apply(self, message: LazyMessage) -> tuple[Found, Skips]:
        """The message's events, each with its stream, and the reasons for whatever gave none."""
        if self._others.is_plainly_other(message):
            return [], Skips(["other_message"])
        found: Found = []
        skips = Skips()
        if self._each or self._lines:
            self._take_parts(message, found, skips)
        else:
            self._take(message, found, skips)
        telling = bool(found)
        if telling and self.input.alive and skips:
            telling = not all(is_sign_of_life(event) for _, event in found)
        self._others.reword(message, skips, telling)
        return found, skips

    def release_all(self) -> Iterator[tuple[str, list[Event]]]:
        """Each stream's events from the numbers that wait for bins, as no more will come."""
        return self._steps.release_all()

    def _take_parts(self, message: LazyMessage, found: Found, skips: Skips) -> None:
        try:
            parts = self._split(message)
        except Skip as skip:
            skip.note(skips)
            if self.input.alive:
                self._show_life(message, found)
            return
        if self._lines:
            self._lines.start()
        for part in parts:
            if len(found) + len(skips) < MAX_OUTCOMES:
                self._take(part, found, skips)
            else:
                Skip("too_large", limit=f"{MAX_OUTCOMES} events and skips").note(skips)

    def _split(self, message: LazyMessage) -> list[LazyMessage]:
        """The messages, at most `MAX_PARTS`, that each pass the other steps on their own."""
        return self._each(message) if self._each else [message]

    def _take(self, message: LazyMessage, found: Found, skips: Skips) -> None:
        given, events, skipped = self.input, len(found), len(skips)
        try:
            if self._lines:
                message = self._lines.matched(message)
            if self._where and not self._is_wanted(message):
                skips.append("filtered")
            elif self._readings:
                self._take_with_readings(self._readings, message, found, skips)
            elif given.symbol:
                self._steps.take(message, found, skips)
            elif self._says_nothing(message):
                skips.append("ignored")
            elif reason := self._show_life(message, found):
                skips.append(reason)
                return
        except Skip as skip:
            skip.note(skips)
        if given.alive and len(found) == events and _NO_LIFE.isdisjoint(skips[skipped:]):
            self._show_life(message, found)

    def _is_wanted(self, message: LazyMessage) -> bool:
        for pick, wanted in self._where:
            value = fields.optional(pick, message)
            for each in value if type(value) is list else (value,):
                if isinstance(each, str | int | float) and comparable(scalar_text(each)) in wanted:
                    break
            else:
                return False
        return True

    def _take_with_readings(
        self, readings: ReadingFields, message: LazyMessage, found: Found, skips: Skips
    ) -> None:
        """The symbol's event and that of the readings, which the decoder then joins."""
        events, own = len(found), Skips()
        if self.input.symbol:
            self._steps.take(message, found, own)
        try:
            found.append(self._readings_event(readings, message, own))
        except Skip as skip:
            skip.note(own)
        if own:  # That one half of a message is absent or unchanged is no skip.
            reasons = dict.fromkeys(own)
            if len(found) > events:
                skips += [reason for reason in reasons if reason not in _NO_FAULT]
            else:
                skips += [reason for reason in reasons if reason not in _ABSENT] or own[:1]
            skips.keep(own.causes)

    def _readings_event(
        self, pick: ReadingFields, message: LazyMessage, skips: Skips
    ) -> tuple[str, Event]:
        steps = self._steps
        stream, form = self._drafts.stream(message)
        readings, totals = pick(message, form, skips)
        source: Source = ()
        if self.remembers:
            thing = steps.sources(message)
            source = (*thing, "readings", entry_name([*readings]) if self._names_vary else None)
            steps.moment(message, source, {})
            if totals:
                self._take_rises(readings, totals, thing)
            elif self.input.changes_only and not self.input.symbol:
                changed = steps.earlier.changed(entry_name(readings), source)
                if not changed and not message.retained:
                    raise Skip("unchanged")
        if message.retained:
            raise Skip("retained")
        event = self._drafts.event(None, message, form, {}, skips)
        event.readings = readings
        if not self.input.symbol and steps.gate.is_bounce(event, source):
            raise Skip("bounce")
        return stream, event

    def _take_rises(self, readings: dict[str, float], totals: list[str], source: Source) -> None:
        """Put its rise in place of each running total. One that has not risen is no reading."""
        for name in dict.fromkeys(totals):
            try:
                readings[name] = self._steps.earlier.rise(
                    readings[name], (*source, "reading", name)
                )
            except Skip:
                del readings[name]
                if not readings:
                    raise

    def _says_nothing(self, message: LazyMessage) -> bool:
        with suppress(Skip):
            return type(message.content) is str and message.content in self._steps.namer.ignored
        return False

    def _show_life(self, message: LazyMessage, found: Found) -> str:
        """Add an event that only says that its key is alive, or say why there is none."""
        if message.retained:
            return "retained"
        if message.outer is None and not message.payload:  # Somebody clears a retained message.
            return "empty"
        try:
            stream, form = self._drafts.stream(message)
            event = self._drafts.sign_of_life(message, form)
            if self._steps.gate.is_bounce(event, (stream, event.key, "alive")):
                return "bounce"
        except Skip as skip:
            return skip.reason
        found.append((stream, event))
        return ""
