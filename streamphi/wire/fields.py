"""Picking values out of a message: JMESPath fields, topic levels, and templates over both."""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from operator import attrgetter
from typing import Any

import jmespath
from jmespath.visitor import TreeInterpreter
from msgspec import Struct

from streamphi.settings.inputs import TOPIC_PART, template_parts
from streamphi.wire.numbers import reading
from streamphi.wire.payloads import content_of, json_of
from streamphi.wire.scalars import scalar_text, shortened
from streamphi.wire.skips import Skip

_UNREAD = object()
_TOPICS_AT_HAND = 1024  # For each template.
_MOST_INHERITED = 1024  # Characters or items of an outer field, which every part reads anew.


class LazyMessage(Struct, eq=False):
    """A message whose payload is decoded when first needed, and once for all inputs."""

    topic: str
    payload: bytes
    retained: bool
    arrival: float | None
    max_nesting: int
    read_at: float | None = None  # The arrival, or when a backlog's message was read.
    origin: str = ""  # Whose reading it is, for the steps that compare it with earlier ones.
    value: str = ""  # What the input at work has read, for its templates' `{value}`.
    line: str | None = None  # The text that `regex` or `mask` has read.
    outer: "LazyMessage | None" = None  # The message that this one is a part of.
    found: dict[object, Any] = {}  # Fields that the message's many parts needn't seek again.
    _content: Any = _UNREAD

    def __post_init__(self) -> None:
        self.origin = self.topic
        self.read_at = self.arrival or self.read_at

    @property
    def content(self) -> Any:
        """The payload's JSON document, or its bare text."""
        if self._content is _UNREAD:
            self._content = content_of(self.payload, self.max_nesting)
        return self._content

    def part(self, content: Any, *, inherit: bool = True) -> "LazyMessage":
        """A message of its own. With `inherit`, a field that it lacks is sought in this one."""
        part = LazyMessage(
            self.topic, b"", self.retained, self.arrival, self.max_nesting, self.read_at
        )
        part._content = content
        part.origin = self.origin
        part.outer = self if inherit else _NO_FIELDS
        return part


_NO_FIELDS = LazyMessage("", b"{}", False, None, 1)

Picker = Callable[[LazyMessage], Any]


def opened(value: Any, message: LazyMessage) -> Any:
    """The object or list that a string holds as JSON. Any other value is given back."""
    if type(value) is str and value.lstrip().startswith(("{", "[")):
        try:
            return json_of(value, message.max_nesting)
        except Skip as skip:
            if skip.reason != "invalid_json":
                raise
    return value


def field(expression: str, *, inherit: bool = True) -> Picker:
    """What a JMESPath expression finds in a message. Finding nothing is a skip.

    With `inherit`, what a part lacks is sought in the message round it.
    """
    tree = jmespath.compile(expression).parsed
    # Plain paths, and the first of several that is there, are many times quicker without JMESPath.
    choice = tree["type"] == "function_expression" and tree["value"] == "not_null"
    paths = [_plain_path(branch) for branch in (tree["children"] if choice else [tree])]
    name_alone = paths[0][0] if paths and len(paths[0]) == 1 else None

    def follow(message: LazyMessage) -> Any:
        """The value at a plain path. Unlike JMESPath, it tells a null from an absent field."""
        if (content := message._content) is _UNREAD:
            content = message.content
        if name_alone and type(content) is dict and (found := content.get(name_alone)) is not None:
            return found
        for path in paths:
            found = content
            for name in path:
                if type(found) is not dict:
                    found = opened(found, message)
                if type(found) is not dict or name not in found:
                    break
                found = found[name]
            else:
                if found is not None or not choice:
                    return found
        raise Skip("missing_field", expression)

    def search(message: LazyMessage) -> Any:
        content = message.content
        try:
            found = _Opening(message).visit(tree, content)
        except (ValueError, TypeError, ArithmeticError):
            raise Skip("bad_expression", expression) from None
        if found is None:
            raise Skip("missing_field", expression)
        return found

    if tree["type"] == "current":
        return _whole
    own = follow if paths and all(paths) else search

    def inherited(message: LazyMessage) -> Any:
        content = message._content
        if name_alone and type(content) is dict and (found := content.get(name_alone)) is not None:
            return found
        if (outer := message.outer) is None:
            return own(message)
        try:
            return own(message)
        except Skip as skip:
            if skip.reason != "missing_field" or outer is _NO_FIELDS:
                raise
        if expression not in outer.found:
            try:
                found = inherited(outer)
                is_text = type(found) is str
                outer.found[expression] = shortened(found, _MOST_INHERITED) if is_text else found
            except Skip:
                outer.found[expression] = _UNREAD
        if (found := outer.found[expression]) is _UNREAD:
            raise Skip("missing_field", expression)
        if type(found) is list and len(found) > _MOST_INHERITED:
            raise Skip("too_long", expression, f"{_MOST_INHERITED} items")
        return found

    return inherited if inherit else own


def _whole(message: LazyMessage) -> Any:
    return message.content


def _steps(tree: Any) -> list[Any]:
    return [*tree["children"]] if tree["type"] == "subexpression" else [tree]


def _plain_path(tree: Any) -> list[str]:
    """The names of an expression that is nothing but names, and else none."""
    steps = _steps(tree)
    return [step["value"] for step in steps] if {s["type"] for s in steps} == {"field"} else []


class _Opening(TreeInterpreter):  # type: ignore[misc]
    """JMESPath in which a field or an index also reaches into JSON that a string holds."""

    def __init__(self, message: LazyMessage) -> None:
        super().__init__()
        self._message = message

    def visit_field(self, node: Any, value: Any) -> Any:
        return super().visit_field(node, opened(value, self._message))

    def visit_comparator(self, node: Any, value: Any) -> Any:
        """Beside a number, text that spells a number is that number."""
        left, right = (self.visit(child, value) for child in node["children"])
        if {type(left), type(right)} in ({str, int}, {str, float}):
            with suppress(Skip):
                left, right = reading(left), reading(right)
        operands = [{"type": "literal", "value": side} for side in (left, right)]
        return super().visit_comparator({**node, "children": operands}, value)

    def visit_index(self, node: Any, value: Any) -> Any:
        return super().visit_index(node, opened(value, self._message))


def template(text: str) -> Picker:
    """A template filled in from a message. A lone placeholder keeps its JSON type.

    >>> message = LazyMessage("cams/porch/events", b'{"label": "cat"}', False, None, 8)
    >>> template("{label} at {topic[1]}")(message)
    'cat at porch'
    """
    return _filled(template_parts(text))


def around_value(text: str) -> list[Picker]:
    """The pieces of a template that lie before, between and after each `{value}`."""
    pieces: list[list[tuple[str, str | None]]] = [[]]
    for plain, name in template_parts(text):
        pieces[-1].append((plain, None if name == "value" else name))
        if name == "value":
            pieces.append([])
    return [_filled(piece) for piece in pieces]


def _filled(named: list[tuple[str, str | None]]) -> Picker:
    fill = _filler(named)
    names = [name for _, name in named if name]
    if not names or not all(map(TOPIC_PART.fullmatch, names)):
        return fill
    known: dict[str, str] = {}  # By topic, which is all that it depends on.

    def of_topic(message: LazyMessage) -> str:
        if (text := known.get(message.topic)) is None:
            if len(known) >= _TOPICS_AT_HAND:
                known.clear()
            text = known[message.topic] = fill(message)
        return text

    return of_topic


def _filler(named: list[tuple[str, str | None]]) -> Picker:
    parts = [(plain, name and _placeholder(name)) for plain, name in named]
    if len(parts) == 1:
        plain, pick = parts[0]
        if not pick:
            return lambda _: plain
        if not plain:
            return pick
    return lambda message: "".join(
        [plain + scalar_text(pick(message)) if pick else plain for plain, pick in parts]
    )


def first_names(expression: str) -> list[str]:
    """The names that an expression starts with, up to anything that is more than a name.

    >>> first_names('params."switch:0".zones[0].id')
    ['params', 'switch:0']
    """
    steps = _steps(jmespath.compile(expression).parsed)
    return [step["value"] for step in takewhile(lambda step: step["type"] == "field", steps)]


def placeholders(text: str) -> set[str]:
    return {name for _, name in template_parts(text) if name}


def optional(pick: Picker, message: LazyMessage) -> Any:
    """What `pick` finds, or None where the message lacks it or has `NaN` for it."""
    try:
        found = pick(message)
        return None if type(found) is float and not math.isfinite(found) else found
    except Skip as skip:
        if skip.reason in ("missing_field", "null"):
            return None
        raise


def _placeholder(name: str) -> Picker:
    if name == "value":
        return attrgetter("value")
    part = TOPIC_PART.fullmatch(name)
    if part is None:
        return field(name)
    start, stop = (None if index is None else int(index) for index in (part[1], part[3]))
    if start is not None and not part[2]:
        stop = start + 1 or None

    def levels(message: LazyMessage) -> str:
        if chosen := message.topic.split("/")[start:stop]:
            return "/".join(chosen)
        raise Skip("missing_field", name)

    return levels
