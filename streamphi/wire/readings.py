"""An input's `readings`: the numbers in a message, by name."""

from typing import NamedTuple

from streamphi.settings.inputs import Input
from streamphi.wire import fields
from streamphi.wire.fields import LazyMessage, Picker
from streamphi.wire.numbers import measured, numbers_among
from streamphi.wire.payloads import EventFormat
from streamphi.wire.skips import Skip


class _Field(NamedTuple):
    name: Picker
    path: str
    pick: Picker
    ignored: tuple[str, ...]
    ignored_numbers: frozenset[float]
    is_total: bool


class ReadingFields:
    """The picker of one input's readings."""

    def __init__(self, given: Input) -> None:
        self._of_metrics = given.format == "sparkplug"
        self._fields = [_field(given, name, path) for name, path in given.readings.items()]

    def __call__(
        self, message: LazyMessage, form: EventFormat, skips: list[str]
    ) -> tuple[dict[str, float], list[str]]:
        """The readings that are there, or else a `Skip`, and the names of the running totals.

        A bad reading among good ones adds to `skips`.
        """
        readings: dict[str, float] = {}
        totals = []
        faults = []
        absence = None
        for name_of, path, pick, ignored, ignored_numbers, is_total in self._fields:
            try:
                raw = pick(message)
                number = None if type(raw) is str and raw in ignored else measured(raw)
                if number is None or number in ignored_numbers:
                    raise Skip("ignored")
                readings[name := form.symbol(name_of(message))] = number
                if is_total:
                    totals.append(name)
            except Skip as skip:
                skip.blame(path)
                if skip.reason == "ignored":
                    absence = skip
                elif self._of_metrics:  # A node has metrics of all kinds.
                    absence = absence or Skip("filtered")
                elif skip.reason == "missing_field":
                    absence = absence or skip
                else:
                    faults.append(skip)
        if not readings:
            raise faults[0] if faults else absence or Skip("missing_field")
        for fault in faults:
            fault.note(skips)
        return readings, totals


def _field(given: Input, name: str, path: str) -> _Field:
    if given.format == "sparkplug" and path == "@":
        path = "value"
    # Beside a symbol, `ignore` and `counter` speak of that: a code of 0 is no temperature of 0.
    is_value = not given.has_symbol or path == (given.field or "@")
    ignored = given.ignore if is_value else ()
    is_total = given.counter and is_value
    pick = fields.field(path)
    return _Field(fields.template(name), path, pick, ignored, numbers_among(ignored), is_total)
