"""A value's source: the thing whose earlier values it is compared with."""

from streamphi.settings.inputs import TOPIC_PART, Input, template_parts
from streamphi.wire import fields
from streamphi.wire.fields import LazyMessage, Picker
from streamphi.wire.scalars import scalar_text, shortened

Source = tuple[str | None, ...]

_LONGEST_PART = 2048  # Characters. Sources are kept at hand, and a field may be far longer.


class Sources:
    """Tells one input's sources apart: by topic, stream and key, and by the thing on that topic."""

    def __init__(self, given: Input) -> None:
        self._stream = fields.template(given.stream)
        self._key = fields.template(given.key) if given.key else None
        self._things = _things(given)

    def __call__(self, message: LazyMessage, key: object = None) -> Source:
        """`key` is that of an event object, which counts if the input names none."""
        message.value = ""
        if self._key:
            key = fields.optional(self._key, message)
        source = message.origin, _text(fields.optional(self._stream, message)), _text(key)
        if self._things:
            return *source, *[_text(fields.optional(pick, message)) for pick in self._things]
        return source


def _things(given: Input) -> list[Picker]:
    """What names the thing that a value is about, besides its topic and key."""
    if given.per:
        return [fields.template(given.per)]
    pieces = fields.around_value(given.symbol)
    if len(pieces) == 1:
        return []  # Without {value}, the symbol's fields may be the value itself.
    if given.each or given.regex or given.format != "text":
        return pieces
    return [*map(fields.field, _fields_around_value(given)[0])]


def unheeded_fields(given: Input) -> list[str]:
    """The fields after `{value}` in the symbol. They may name a thing, or describe its value."""
    if given.per or given.key or given.each or given.regex or given.format != "text":
        return []
    return _fields_around_value(given)[1]


def _fields_around_value(given: Input) -> tuple[list[str], list[str]]:
    names = [name for _, name in template_parts(given.symbol) if name]
    paths = [name for name in names if not TOPIC_PART.fullmatch(name)]
    paths = [path for path in paths if path == "value" or path != given.field]
    at = paths.index("value") if "value" in paths else len(paths)
    return paths[:at], paths[at + 1 :]


def _text(part: object) -> str | None:
    if part is None:
        return None
    text = part if type(part) is str else scalar_text(part)
    return text if len(text) <= _LONGEST_PART else shortened(text, _LONGEST_PART)
