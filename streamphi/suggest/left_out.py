"""The list of what gives no input, and why. It names topics and fields, and never a value."""

from collections import defaultdict
from collections.abc import Iterator

from streamphi.suggest.wildcards import generalise

_TOPICS = 5000  # Kept for each reason. Further ones go by their first level.
_FIELDS = 500  # Kept for each topic and reason.
_LISTED, _PATTERNS = 30, 200  # More topics become wildcards, and more wildcards first levels.
_TEXT = 200  # Characters of a name.


class LeftOut:
    def __init__(self) -> None:
        self._fields: dict[str, dict[str, set[str]]] = defaultdict(dict)

    def add(self, reason: str, topic: str, field: str = "") -> None:
        """With no `topic`, the field is left out wherever it comes."""
        topics = self._fields[reason]
        if topic not in topics and len(topics) >= _TOPICS:
            topic = _first_level(topic) if len(topics) < 2 * _TOPICS else "#"
        fields = topics.setdefault(topic[:_TEXT], set())
        if field:
            fields.add(field[:_TEXT] if len(fields) < _FIELDS else "further fields")

    def topics(self, but: str) -> set[str]:
        """The topics that are left out whole, for any reason `but` one."""
        reasons = (topics for reason, topics in self._fields.items() if reason != but)
        return {topic for topics in reasons for topic, fields in topics.items() if not fields}

    def lines(self) -> Iterator[str]:
        """One line for each reason.

        >>> left_out = LeftOut()
        >>> left_out.add("a time", "", "seen"), left_out.add("a time", "a/b", "ts")
        (None, None)
        >>> [*left_out.lines()]
        ['A time: seen; ts of a/b']
        """
        for reason, topics in sorted(self._fields.items()):
            alike = defaultdict(list)
            for topic, fields in sorted(topics.items()):
                alike[bool(topic), ", ".join(sorted(fields))].append(topic)
            parts = (
                " of ".join(filter(None, (fields, ", ".join(_shortened(members)))))
                for (_, fields), members in alike.items()
            )
            yield f"{reason[0].upper()}{reason[1:]}: {'; '.join(parts)}"


def _shortened(topics: list[str]) -> list[str]:
    if len(topics) > _LISTED:
        topics = generalise(topics, (), last_is_name=False)
    if len(topics) > _PATTERNS:
        topics = sorted({*map(_first_level, topics)})
    return topics


def _first_level(topic: str) -> str:
    return f"{topic.partition('/')[0]}/#"
