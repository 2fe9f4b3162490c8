"""What one field is, from how its values behave and, where that shows too little, its name."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC
from enum import Enum
from functools import cached_property
from itertools import pairwise
from statistics import median

from streamphi.suggest import words as known
from streamphi.suggest.samples import FEW_VALUES, Value
from streamphi.wire.times import unix_time

ENOUGH = 8  # Messages. Fewer show no behaviour: 8 values are in order by chance once in 20,160.
UNSURE = "it didn't change, or was heard too seldom to tell; listen for longer"
TOGGLES = "a heartbeat"
_CLOCK_ERROR = 600.0  # Seconds between a time and its arrival, past which it is not the event's.
_DBM = (-120, -25)  # Where a radio's signal strength lies.
_PRESS_REPEATS = 0.15  # The share of repeats above which they are no accident of the network.
_MOSTLY = 0.95  # The share of a counter's steps that rise. It may start again now and then.
_WHOLE = re.compile(r"[0-9]{1,20}")
_NUMBER = re.compile(r"([+-]?\d{1,20}(?:[.,]\d+)?(?:e[+-]?\d\d?)?) ?(?:[%°]\w?|[a-zA-Z]{1,3})?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d.*|1[3-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?")
_ZONED = re.compile(r"[\d.]+|.*:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)")
_LABEL = re.compile(r"v?\d+(?:\.\d+){2,}\S*|(?:\w\w:){5}\w\w|\w+://.*")  # Version, address, URL.


class Role(Enum):
    """In the order of the config. The value heads the input."""

    HAZARD = "Smoke, gas or water"
    FLAG = "On or off"
    PRESS = "Presses or events: each counts, even the same one again"
    STATE = "A state: each change is an event"
    ALARMS = "A list of standing alarms: each newly raised one is an event"
    LINE = "Log lines: each becomes its template"
    NUMBER = "Numbers, which are forecast and watched as readings"
    COUNTER = "Running totals: each rise is a reading"
    APPLIANCE = "An appliance runs from 5 W, and a pause in its programme is not its end"
    HEARTBEAT = "Any message shows that its device is alive"
    KEY = "names whose message it is"
    TIME = "a time"


@dataclass
class Column:
    """One field's values by row. `name` holds the words of its own name, `context` those above."""

    rows: dict[int, Value]
    times: list[float | None]
    name: frozenset[str]
    context: frozenset[str]
    retained: bool

    @cached_property
    def values(self) -> list[str]:
        return [value for value in self.rows.values() if isinstance(value, str)]

    @cached_property
    def distinct(self) -> set[str]:
        return {*self.values}

    @cached_property
    def changes(self) -> list[tuple[float, Value]]:
        """The time and the value of each message that differs from the one before."""
        changed = (new for (_, before), new in pairwise(self.rows.items()) if new[1] != before)
        return [(time, value) for row, value in changed if (time := self.times[row]) is not None]

    @cached_property
    def arrivals(self) -> list[float]:
        return [time for row in self.rows if (time := self.times[row]) is not None]

    @cached_property
    def on_a_timer(self) -> bool:
        """Whether half of the gaps between its messages are within a tenth of the usual one."""
        gaps = [later - earlier for earlier, later in pairwise(self.arrivals)]
        if len(gaps) < ENOUGH - 1:
            return False
        usual = median(gaps)
        return sum(abs(gap - usual) <= 0.1 * usual for gap in gaps) >= len(gaps) / 2

    @cached_property
    def repeats(self) -> float:
        """The share of its values that equal the one before."""
        return sum(a == b for a, b in pairwise(self.values)) / max(1, len(self.values) - 1)


def role_of(column: Column) -> Role | str:
    """The field's role, or why it is left out."""
    values, distinct, name = column.values, column.distinct, column.name
    if values and all(map(_MOMENT.fullmatch, distinct)):
        return Role.TIME if _is_event_time(column) else "a time"
    if _counts_pieces(column):
        return Role.COUNTER
    for reason, names in known.HOUSEKEEPING.items():
        if name & names or (column.context & names - {"energy"}):  # Tasmota has ENERGY.Power.
            return reason
    if len(values) < len(column.rows):
        changes = len({*column.rows.values()}) > 1 and not all(column.rows.values())
        return Role.ALARMS if name & known.ALARMS or changes else "a list of something else"
    if {value.lower() for value in distinct} <= known.AVAILABILITY:
        return "the device's own health"
    if all(map(_LABEL.fullmatch, distinct)):
        return "a version, an address or a setting"
    if name & known.CONTEXT:
        return "context rather than an event: see side values in docs/inputs.md"
    if name & known.KEY and name <= known.KEY | {"id"}:
        return Role.KEY
    if name & {"id", "uuid"} and not name & (known.EVENT | known.STATE):
        return Role.KEY if _recurs(column) else "an id"
    if name & known.PRESS and not known.active_value(distinct):
        return Role.PRESS
    if known.active_value(distinct) and (role := _of_flag(column)):
        return role
    found = [_NUMBER.fullmatch(value) for value in values]
    if all(found):
        return _of_numbers(column, [float(n[1].replace(",", ".")) for n in found if n])
    return _of_text(column)


def _counts_pieces(column: Column) -> bool:
    values = column.values
    if not column.name & known.PRODUCTION or not all(map(_WHOLE.fullmatch, column.distinct)):
        return False
    steps = [int(later) - int(earlier) for earlier, later in pairwise(values) if later != earlier]
    return bool(steps) and sum(step > 0 for step in steps) >= _MOSTLY * len(steps)


def _of_flag(column: Column) -> Role | str | None:
    named_as_flag = column.name & (known.PLACE | known.SWITCH) or known.is_hazard(column.name)
    unclear = not named_as_flag and (len(column.distinct) == 1 or column.name & known.STATE)
    if column.distinct <= {"0", "1"} and (unclear or column.name & known.MEASURE):
        return None  # Perhaps the first values of a code or a number.
    if known.is_hazard(column.name):
        return Role.HAZARD
    if column.on_a_timer and column.repeats == 0 and not named_as_flag:
        return TOGGLES
    if len(column.values) >= ENOUGH and len(column.distinct) == 1 and not column.on_a_timer:
        # Some sensors only ever say that they have been triggered.
        alone = known.active_value(column.distinct) in column.distinct and column.name & known.PLACE
        if alone and not column.retained and "contact" not in column.name:
            return Role.PRESS
    named = column.name & (known.PLACE | known.SWITCH | known.STATE | known.ALARMS)
    stuck = len(column.values) >= ENOUGH and len(column.distinct) == 1
    return UNSURE if stuck and not named else Role.FLAG


def _of_numbers(column: Column, numbers: list[float]) -> Role | str:
    name, count = column.name, len(column.distinct)
    whole = all(number.is_integer() for number in numbers)
    if whole and count <= FEW_VALUES and name & (known.STATE | known.EVENT | known.ALARMS):
        return Role.PRESS if name & known.EVENT else Role.STATE
    if name & known.MEASURE:
        return Role.NUMBER
    if whole and all(_DBM[0] <= number <= _DBM[1] for number in numbers):
        return "a signal's strength, by its range"
    steps = [later - earlier for earlier, later in pairwise(numbers) if later != earlier]
    rises = sum(step > 0 for step in steps)
    if len(numbers) < ENOUGH or count == 1:
        return Role.NUMBER if not whole and 0 < rises < len(steps) else UNSURE
    if rises >= _MOSTLY * len(steps) or not rises:
        return "a counter, or a level that only falls" if count > 2 else UNSURE
    # A reading moves to nearby values, in both directions. A code jumps, and keeps its order.
    moves = Counter(pair for pair in pairwise(numbers) if pair[0] != pair[1])
    one_way = sum(n for (a, b), n in moves.items() if (b, a) not in moves) > len(steps) / 2
    if whole and count <= FEW_VALUES and len(steps) >= 2 * count and (one_way or count <= 3):
        return Role.STATE
    return Role.NUMBER


def _of_text(column: Column) -> Role | str:
    values, distinct, name = column.values, column.distinct, column.name
    wordy = median(len(value.split()) for value in distinct) >= 4
    steps = name & (known.EVENT | known.STATE) and len(distinct) <= FEW_VALUES and _recurs(column)
    if wordy and (name & known.LINE or (len(distinct) >= ENOUGH and not steps)):
        return Role.LINE
    if len(values) >= ENOUGH and len(distinct) > 0.9 * len(values):
        return "an id"
    if name & known.EVENT or {value.lower() for value in distinct} <= known.PRESSES:
        return Role.PRESS
    if len(distinct) > FEW_VALUES or (_recurs(column) and come_and_go(values)):
        return Role.KEY if _recurs(column) else "an id"
    if name & known.STATE:
        return Role.STATE
    if not column.on_a_timer and not column.retained and all(map(known.is_fault, distinct)):
        return Role.PRESS  # It is sent only when something goes wrong.
    if len(distinct) == 1 or len(distinct) == len(values):
        return UNSURE
    # A state is sent when it changes, or on a timer. Nothing but a press repeats at odd times.
    timed = len(column.arrivals) >= ENOUGH and not column.retained
    pressed = timed and column.repeats > _PRESS_REPEATS and not column.on_a_timer
    return Role.PRESS if pressed else Role.STATE


def _recurs(column: Column) -> bool:
    return 1 < len(column.distinct) <= 0.7 * len(column.values)


def come_and_go(values: list[str]) -> bool:
    """Whether most of the later values are new, as sessions' are. A state's come round again."""
    half = len(values) // 2
    later = {*values[half:]}
    return len(later) >= 4 and len(later - {*values[:half]}) > 0.6 * len(later)


def _is_event_time(column: Column) -> bool:
    """Only a time that can't be misread counts: it has a zone, moves, and is near its arrival."""
    if len(column.distinct) < 2 or not all(map(_ZONED.fullmatch, column.distinct)):
        return False
    try:
        times = {row: unix_time(value, UTC) for row, value in column.rows.items()}
    except ValueError:
        return False
    lags = [abs(t - at) for row, t in times.items() if (at := column.times[row]) is not None]
    return (
        median(lags) <= _CLOCK_ERROR if lags else bool(column.name & known.HOUSEKEEPING["a time"])
    )
