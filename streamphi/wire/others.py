"""Tells other devices' messages, which are routine under a wildcard, from a mistyped field."""

import re
from difflib import get_close_matches
from itertools import islice
from typing import Any

from streamphi.settings.inputs import TOPIC_PART, Input
from streamphi.wire import fields
from streamphi.wire.fields import LazyMessage
from streamphi.wire.remembered import RememberedValues, entry_name
from streamphi.wire.skips import Skip
from streamphi.wire.topics import has_wildcard

PATIENCE = 1000  # Messages without a match, after which that is told, once.
_MISSES = frozenset({"missing_field", "undecodable", "empty", "null", "no_match"})
_KEYS_READ = 100  # Of one message, in the search for a name that is spelt nearly the same.
_KEY_LENGTH = 100  # Characters of a key that are compared, as that takes quadratic time.
_DIGITS = re.compile(r"\d+")
_ALIKE = 0.8  # One slip in five letters, but not state and status.


class OtherMessages:
    """Rewords one input's skips. That it has ever matched is remembered under its `meaning`."""

    def __init__(self, given: Input, memory: RememberedValues, meaning: str) -> None:
        # Where fields may well be absent, any topic is read as one under a wildcard is.
        strict = () if given.readings or given.alive else given.topic
        self._exact = {topic for topic in strict if not has_wildcard(topic)}
        self._foreign = {"missing_field"}
        if (given.field or given.readings) and given.format == "text":
            self._foreign |= {"undecodable", "empty", "null"}  # Pictures, and fields left blank.
        named = fields.placeholders(given.symbol) | fields.placeholders(given.stream)
        paths = [given.field, *given.readings.values(), *(named - {"value"})]
        outer = fields.first_names(given.each) if given.each else []
        self._paths = [
            outer + fields.first_names(path)
            for path in paths
            if path and not TOPIC_PART.fullmatch(path)
        ] or [outer]
        # The name without which a message gives the input nothing.
        plain = not (given.each or given.regex or given.where or given.readings or given.alive)
        names = fields.first_names(given.field) if plain and given.field else []
        self._needed = names[0] if names and given.field == ".".join(names) else None
        self._memory = memory
        self._entry = entry_name("matched", meaning, given.each, given.regex)
        self._matched = self._noted = False
        self._misses = 0

    def is_plainly_other(self, message: LazyMessage) -> bool:
        """Whether the message surely gives only `other_message`, as most under a wildcard do."""
        settled = self._noted or (self._misses >= PATIENCE and not self._matched)
        if self._needed is None or not settled or message.topic in self._exact:
            return False
        try:
            content = message.content
        except Skip:
            return False
        return type(content) is dict and self._needed not in content

    def reword(self, message: LazyMessage, skips: list[str], any_event: bool) -> None:
        """Put `other_message` in place of those of a message's skips that show no fault."""
        if not skips:
            self._matched = self._matched or any_event
        elif not (self._matched and _MISSES.isdisjoint(skips)):
            skips[:] = self._reworded(message, skips, any_event)

    def _reworded(self, message: LazyMessage, skips: list[str], any_event: bool) -> list[str]:
        foreign = set() if message.topic in self._exact else self._foreign
        missed = {*skips} & {*foreign, "no_match"}
        self._matched = self._matched or any_event or bool({*skips} - missed - {"filtered"})
        if not missed:
            return skips
        self._matched = self._matched or self._memory.get(self._entry) is not None
        if self._matched and not self._noted:
            self._noted = True
            self._memory.put(self._entry, True)
        if not self._matched:
            self._misses += 1
            if self._misses == PATIENCE:
                return ["never_matched"]
            if "missing_field" in missed and self._misses < PATIENCE and self._mistyped(message):
                return skips
        return ["other_message" if reason in foreign else reason for reason in skips]

    def _mistyped(self, message: LazyMessage) -> bool:
        """Whether the message has a field whose name is nearly one that the input asks for."""
        try:
            return any(_nearly_found(path, message.content) for path in self._paths)
        except Skip:
            return False


def _nearly_found(path: list[str], found: Any) -> bool:
    for name in path:
        if type(found) is list and found:
            found = found[0]
        if type(found) is not dict:
            return False
        if name not in found:
            keys = [key[:_KEY_LENGTH] for key in islice(found, _KEYS_READ)]
            # Another number is another relay or channel, and no slip.
            keys = [key.lower() for key in keys if _DIGITS.sub("0", key) != _DIGITS.sub("0", name)]
            return bool(get_close_matches(name.lower(), keys, 1, _ALIKE))
        found = found[name]
    return False
