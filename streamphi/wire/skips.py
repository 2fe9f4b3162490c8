"""Why a message, or one item of it, gave no event. The reasons are a metric's label values."""

from collections.abc import Mapping
from typing import NamedTuple

REASONS = {
    "undecodable": "not UTF-8 text (an image or a compressed file, say)",
    "invalid_json": 'not valid JSON (what starts with {, [ or " is read as JSON)',
    "empty": "an empty payload, list or value",
    "null": "the value is null",
    "missing_field": "a field or topic level that the event needs is absent",
    "not_scalar": "a list or an object stands where one value is needed",
    "not_a_number": "a reading, bins or a reward need a finite number, and bits a whole one",
    "unclear_number": "a comma may mark thousands or decimals, as in 1,234",
    "no_match": "the input's regex doesn't match the line",
    "slow_regex": "the input's regex took too long on this line",
    "bad_time": "the event's time can't be read",
    "bad_due": "the due time can't be read, so the event is learnt without it",
    "suspect_time": "the time is years off, as from another epoch or unit: give time_format",
    "never_matched": "an input here has matched none of its first 1,000 messages: check its fields",
    "too_many_sources": "there is no room for another source's automatic bins or waiting value",
    "bad_expression": "a JMESPath expression doesn't apply to this payload's types",
    "too_large": "the payload is larger than the limit",
    "too_deep": "the JSON is nested deeper than the limit",
    "too_long": "a symbol is longer than the limit",
    "bad_stream": "the stream's name is empty, too long or not allowed in a topic",
    "unknown_action": "in control mode: the action is absent, or not one of the stream's actions",
    "missing_reward": "in control mode: the reward is absent or too large",
    "duplicate_id": "the stream has just had this event, with the same id",
    "retained": "a retained message, sent again on subscribing: a starting point, not an event",
    "own_output": "published by streamphi itself",
    "no_input": "no input takes this topic",
    "excluded": "the topic is in the input's exclude list",
    "filtered": "left out by the input's where or only",
    "ignored": "the value stands for a missing reading, such as unavailable or nan",
    "unchanged": "the same value as before, or no newly raised code",
    "other_message": "under a wildcard, a message with nothing in the input's fields",
    "held": "kept until automatic bins have enough readings, and then learnt",
    "waiting": "a new value, which becomes an event once it has lasted (lasts)",
    "restart": "a counter has fallen, and so has started again",
    "outdated": "older than its source's last message, so it changes no present state",
    "bounce": "too soon after the same symbol on the same topic (debounce)",
}

_SPARKPLUG_ROUTINE = {
    "other_sparkplug": 'Sparkplug B, which needs an input with format = "sparkplug"',
    "no_metrics": "no Sparkplug readings: a command, a host's STATE, or a topic outside spBv1.0/",
    "birth": "a Sparkplug birth: its aliases are kept, and its values are a starting point",
    "death": "a Sparkplug death: the aliases end until the next birth",
    "stale_death": "the death of an earlier Sparkplug session, or one that is known already",
    "bad_quality": "a Sparkplug value whose Quality is bad or stale",
    "historical": "a Sparkplug value that was held back, and is not the present one",
}
REASONS |= _SPARKPLUG_ROUTINE | {
    "sparkplug": 'Sparkplug B: set format = "sparkplug" in the input',
    "bad_sparkplug": "not a valid Sparkplug B payload (a recording needs payload_hex)",
    "no_birth": "the Sparkplug birth that explains this metric was not heard: see rebirth",
}

ROUTINE = frozenset(
    {
        "retained",
        "own_output",
        "no_input",
        "excluded",
        "filtered",
        "ignored",
        "unchanged",
        "bounce",
        "other_message",
        "no_match",
        "held",
        "waiting",
        "restart",
        "outdated",
    }
).union(_SPARKPLUG_ROUTINE)
"""The skips that a config asks for. They are no sign of a fault."""


class Cause(NamedTuple):
    """The field at fault, and the limit that was passed. Neither is ever a payload's own text."""

    field: str | None = None
    limit: str | None = None


class Skip(Exception):
    """Raised, with one of `REASONS`, by whichever step finds that there is no event."""

    def __init__(self, reason: str, field: str | None = None, limit: str | None = None) -> None:
        self.reason, self.field, self.limit = reason, field, limit

    def blame(self, field: str | None) -> None:
        """Name the field, unless a step nearer to the fault has."""
        self.field = self.field or field

    def note(self, skips: list[str]) -> None:
        """Add the reason to `skips`, and the cause too if they keep causes."""
        skips.append(self.reason)
        if isinstance(skips, Skips):
            skips.causes = {**skips.causes, self.reason: Cause(self.field, self.limit)}


class Skips(list[str]):
    """A message's reasons, with the last cause of each."""

    causes: Mapping[str, Cause] = {}  # Shared until there is one: most messages have no skip.

    def keep(self, causes: Mapping[str, Cause]) -> None:
        if causes:
            self.causes = {**self.causes, **causes}

    @classmethod
    def of(cls, skip: Skip) -> "Skips":
        skip.note(skips := cls())
        return skips
