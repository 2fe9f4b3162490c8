"""An event's other fields, as an input names them: its key, id, times, side values and so on."""

from collections.abc import Callable
from typing import Any

from streamphi.core.values import Event
from streamphi.settings.inputs import Input, Side
from streamphi.wire import fields
from streamphi.wire.fields import LazyMessage, Picker
from streamphi.wire.message_times import MessageTimes
from streamphi.wire.naming import SideField, SideTopic
from streamphi.wire.payloads import EventFormat
from streamphi.wire.remembered import RememberedValues
from streamphi.wire.scalars import scalar_text
from streamphi.wire.skips import Skip
from streamphi.wire.times import unix_time

Fields = dict[str, Any]  # Those of streamphi's own event object.

_PICKED = ("key", "id", "due", "action", "reward")


class Drafts:
    """The maker of one input's events. `formats` gives a stream's event format."""

    def __init__(
        self,
        given: Input,
        memory: RememberedValues,
        formats: Callable[[str], EventFormat],
        max_length: int,
    ) -> None:
        self._input = given
        self._formats = formats
        self._stream = fields.template(given.stream)
        self._times = MessageTimes(given.time_format)
        self._time = fields.template(given.time) if given.time else None
        self._key = fields.template(given.key) if given.key else None
        templates = {name: getattr(given, name) for name in _PICKED}
        self._picked = [(name, fields.template(text)) for name, text in templates.items() if text]
        self._sides = {name: self._side(s, memory, max_length) for name, s in given.side.items()}
        self.side_topics = [side for side in self._sides.values() if isinstance(side, SideTopic)]
        self._stream_holds_value = "value" in fields.placeholders(given.stream)

    def stream(self, message: LazyMessage) -> tuple[str, EventFormat]:
        """The stream's name and format."""
        name = self._stream(message)
        name = name if type(name) is str else scalar_text(name)
        return name, self._formats(name)

    def event(
        self,
        symbol: str | None,
        message: LazyMessage,
        form: EventFormat,
        own: Fields,
        skips: list[str],
    ) -> Event:
        """The event with this symbol. `own` is changed: the input's fields replace its."""
        event = Event(symbol, arrival=message.arrival)
        for name, pick in self._picked:
            own[name] = fields.optional(pick, message)
        if self._sides:
            own["side"] = {name: fields.optional(s, message) for name, s in self._sides.items()}
        if self._time:
            own.pop("time", None)
            event.time = self._read_time(self._time, message, form, message.arrival)
        if self._input.due and own["due"] is not None:
            own["due"] = self._times.due(own["due"], form.zone, message)
        if own:
            form.complete(event, own, skips)
        return event

    def sign_of_life(self, message: LazyMessage, form: EventFormat) -> Event:
        """An event with nothing but its key and times."""
        event = Event(arrival=message.arrival)
        if self._key:
            event.key = form.text(self._key(message)) or None
        if self._time:
            event.time = self._read_time(self._time, message, form, message.arrival)
        return event

    def time(self, message: LazyMessage, own: Fields) -> float | None:
        """The message's time by its device's clock, if it has one."""
        if not self._time and own.get("time") is None:
            return None
        try:
            form = self._formats("value") if self._stream_holds_value else self.stream(message)[1]
        except Skip:
            return None
        try:
            if self._time:
                return self._read_time(self._time, message, form)
            return unix_time(own["time"], form.zone, message.arrival) if form.needs_time else None
        except ValueError:
            return None
        except Skip:
            if message.retained:  # However old, it is a starting point.
                return None
            raise

    def _read_time(
        self, pick: Picker, message: LazyMessage, form: EventFormat, if_unset: float | None = None
    ) -> float | None:
        if (written := fields.optional(pick, message)) is None:
            return None
        try:
            return self._times.read(written, form.zone, message) or if_unset
        except Skip as skip:
            if not form.needs_time:  # Nothing depends on it, and the event stands.
                return None
            skip.blame(self._input.time)
            raise

    def _side(self, side: Side | str, memory: RememberedValues, max_length: int) -> Picker:
        if isinstance(side, str):
            return fields.template(side)
        # Keys share a side value's automatic bins too, where its message tells their stream.
        told = side.topic is None or not fields.placeholders(self._input.stream)
        stream = self._stream if self._input.key and told else None
        if side.topic is None:
            return SideField(side, memory, stream)
        return SideTopic(side, memory, stream, max_length)
