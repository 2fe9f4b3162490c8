"""The values that were heard on one topic, as a table."""

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Path = tuple[str, ...]  # The names that lead to a field. Empty for a bare payload.
Value = str | tuple[str, ...]  # One value as an input would spell it, or a list of them.
Table = dict[str, Any]  # Settings, as they will stand in the config.

FEW_VALUES = 32  # A field with more is no state. PackML has 18.


class Source(NamedTuple):
    """A topic's messages, the items of one list in them, or one Sparkplug metric."""

    topic: str
    each: Path | None = None
    metric: str = ""


@dataclass
class Sample:
    """`columns[path][row]` is a field's value in the message that arrived at `times[row]`.

    The first `unbroken` rows are all the messages of their time. Later ones each show a rare value.
    """

    times: list[float | None] = field(default_factory=list)
    columns: dict[Path, dict[int, Value]] = field(default_factory=dict)
    retained: bool = False
    seen: dict[Path, set[Value]] = field(default_factory=dict)
    unbroken: int = 0
    broken: bool = False

    @property
    def whole_until(self) -> float:
        """The time up to which no message is missing."""
        if not self.broken:
            return math.inf
        return max((time for time in self.times[: self.unbroken] if time is not None), default=0)
