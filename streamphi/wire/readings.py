"""An input's `readings`: the numbers in a message, by name."""

from streamphi.settings.inputs import Input
from streamphi.wire import fields
from streamphi.wire.fields import LazyMessage
from streamphi.wire.numbers import measured, numbers_among
from streamphi.wire.payloads import EventFormat
from streamphi.wire.skips import Skip


class ReadingFields:
    """The picker of one input's readings."""

    def __init__(self, given: Input) -> None:
        self._of_metrics = given.format == "sparkplug"
        self._fields = []
        for name, path in given.readings.items():
            own = "value" if self._of_metrics and path == "@" else path
            # Beside a symbol, `ignore` speaks of that: a code of 0 is no temperature of 0.
            ignored = given.ignore if not given.has_symbol or own == (given.field or "@") else ()
            pick = fields.field(own)
            self._fields.append((fields.template(name), own, pick, ignored, numbers_among(ignored)))

    def __call__(
        self, message: LazyMessage, form: EventFormat, skips: list[str]
    ) -> dict[str, float]:
        """The readings that are there, or else a `Skip`. A bad one among good adds to `skips`."""
        readings = {}
        faults = []
        absence = None
        for name, path, pick, ignored, ignored_numbers in self._fields:
            try:
                raw = pick(message)
                number = None if raw in ignored else measured(raw)
                if number is None or number in ignored_numbers:
                    raise Skip("ignored")
                readings[form.symbol(name(message))] = number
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
        return readings
