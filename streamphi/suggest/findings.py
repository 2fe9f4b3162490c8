"""What a topic's fields are to each other: which is the key, the time, or a copy of another."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, pairwise

from streamphi.suggest import words as known
from streamphi.suggest.brands import Brand, Path, brand_of, is_filler
from streamphi.suggest.hearing import Hearing, Sample, Source, Value
from streamphi.suggest.roles import ENOUGH, UNSURE, Column, Role, come_and_go, role_of

# What home devices report beside the reading that matters.
_SIDE_READINGS = known.words(
    "voltage current factor apparent reactive today yesterday period freq frequency brightness "
    "color colour aenergy device behavior lock indicator timeout source method src dst unit sys"
)
_TELLING = known.PLACE.union(known.MEASURE, known.SWITCH, *known.HOUSEKEEPING.values())
_SYMBOLS = (Role.PRESS, Role.LINE, Role.STATE)
_SAME_MOMENT = 1.0  # Seconds between two reports of one change.
_RECURS = 1.5  # Messages for each value of a key. With fewer, it is more like a message's id.
_COMPARED = 20  # Fields of a device that are compared in pairs.


@dataclass
class Finding:
    """One field of one topic. `role` is text if the field is left out, and says why."""

    source: Source
    path: Path
    column: Column
    brand: Brand
    role: Role | str
    key: Path | None = None
    sessions: bool = False  # Whether keys come and go, unlike machines.
    time: Path | None = None

    @property
    def levels(self) -> list[str]:
        return self.source.topic.split("/")

    @property
    def label(self) -> str:
        return " ".join(filter(None, (self.source.topic, self.field_name)))

    @property
    def field_name(self) -> str:
        return self.source.metric or ".".join(self.path)

    @property
    def unnamed(self) -> bool:
        """Whether only the topic says what the value is."""
        return self.path in ((), ("value",))

    @property
    def place(self) -> object:
        """Where in a message it is, which is the same for all topics of an input."""
        return self.source.each, self.source.metric, self.path


def findings(hearing: Hearing) -> list[Finding]:
    found = []
    for source, sample in hearing.samples.items():
        own = [_finding(hearing, source, sample, path) for path in sorted(sample.columns)]
        _relate(own)
        found += own
    _drop_copies(found)
    return found


def _finding(hearing: Hearing, source: Source, sample: Sample, path: Path) -> Finding:
    brand, levels = brand_of(source.topic), source.topic.split("/")
    # A bare payload, or a field such as `value`, goes by the name that the topic gives it.
    unnamed = not path or path[-1].lower() in ("value", "val", "v")
    named_by_topic = source.metric.split("/") if source.metric else [*levels, *path[:-1]]
    named_above = len(levels) > 2 and is_filler(levels[-1]) and known.words(levels[-2]) & _TELLING
    if not source.metric and (named_above or brand.name in ("ESPHome", "Home Assistant")):
        named_by_topic = levels[:-1]
    name = known.words(named_by_topic[-1] if unnamed else path[-1])
    context = known.words(" ".join([*path[:-1], *source.metric.split("/")[:-1]]))
    column = Column(sample.columns[path], sample.times, name, context, sample.retained)
    role = role_of(column) if column.rows else UNSURE
    if (source.topic, path) in hearing.diagnostic:
        role = "diagnostic, says its Home Assistant discovery"
    elif brand.name and path and isinstance(role, Role) and (name | context) & _SIDE_READINGS:
        role = "a setting, or a detail of another reading"
    elif brand.name in ("ESPHome", "Home Assistant") and levels[1] == "binary_sensor":
        role = Role.FLAG if role in (UNSURE, Role.PRESS, Role.KEY) else role
    return Finding(source, path, column, brand, role)


def _relate(own: list[Finding]) -> None:
    """Give a topic's useful fields its key and its time."""
    keys = [f for f in own if f.role is Role.KEY and f.path and _may_vary(f)]
    symbols = [f for f in own if f.role in _SYMBOLS]
    if own and own[0].brand.name:
        keys = []  # The topic names the device.
    elif not keys:
        keys = _hidden_keys(symbols[:_COMPARED], own[:_COMPARED])
    key = max(keys, key=lambda f: (_recurrence(f) > _RECURS, len(f.column.distinct)), default=None)
    time = max(
        (f for f in own if f.role is Role.TIME and f.path),
        key=lambda f: len(f.column.distinct),
        default=None,
    )
    sessions = key is not None and bool(
        key.column.name & known.SESSION or come_and_go(key.column.values)
    )
    main = max((f for f in symbols if f is not key), key=_rank, default=None)
    if key:
        key.role = Role.KEY
    for finding in own:
        if finding is key:
            continue
        if finding.role in (Role.KEY, Role.TIME):
            finding.role = "an id" if finding.role is Role.KEY else "a time"
        elif isinstance(finding.role, Role):
            one_event = sessions or (main is not None and main.role is Role.LINE)
            if one_event and main and finding is not main:
                finding.role = "a detail of the message's event"
                continue
            if finding.role is Role.PRESS and not sessions and _rides_along(finding, own):
                finding.role = Role.STATE
            if sessions and finding.role is Role.STATE:
                finding.role = Role.PRESS
            finding.key, finding.sessions = key.path if key else None, sessions
            finding.time = time.path if time else None


def _may_vary(key: Finding) -> bool:
    """A short listen may show one value of a key. One that only repeats the topic is no key."""
    column = key.column
    if len(column.distinct) > 1 or column.name & known.SESSION:
        return True
    named = column.name & known.KEY - {"name"}
    return bool(named) and len(column.values) < ENOUGH and not column.distinct & {*key.levels}


def _recurrence(finding: Finding) -> float:
    return len(finding.column.values) / len(finding.column.distinct)


def _rank(finding: Finding) -> tuple[bool, bool, int]:
    named = bool(finding.column.name & (known.EVENT | known.PRESS))
    return named, finding.role is Role.LINE, len(finding.column.distinct)


def _rides_along(finding: Finding, own: list[Finding]) -> bool:
    """Whether a value's repeats may be there only because another field, or key, had news."""
    named = finding.column.name & (known.EVENT | known.PRESS | known.PLACE)
    pressed = {value.lower() for value in finding.column.distinct} <= known.PRESSES
    others = (Role.KEY, Role.FLAG, Role.NUMBER, Role.STATE)
    return not named and not pressed and any(f.role in others for f in own)


def _hidden_keys(candidates: list[Finding], own: list[Finding]) -> list[Finding]:
    """Fields that untangle another: each value's messages, taken alone, are far more regular."""
    for key in candidates:
        if not key.path or key.column.name & (known.STATE | known.EVENT | known.PRESS):
            continue
        for other in own:
            rows = other.column.rows
            if other is key or other.role not in (*_SYMBOLS, Role.FLAG) or len(rows) < 5 * ENOUGH:
                continue
            apart = defaultdict(list)
            for row, value in rows.items():
                apart[key.column.rows.get(row)].append(value)
            # A field that merely gives the other's value away leaves it constant.
            varied = all(len({*values}) > 1 for values in apart.values())
            if varied and _misses(apart.values()) < 0.5 * _misses([[*rows.values()]]):
                return [key]
    return []


def _misses(histories: Iterable[list[Value]]) -> int:
    """How often a value is not the commonest one after the value before it."""
    after: dict[object, Counter[object]] = defaultdict(Counter)
    for history in histories:
        for before, value in pairwise(history):
            after[before][value] += 1
    return sum(counts.total() - max(counts.values()) for counts in after.values())


def _drop_copies(found: list[Finding]) -> None:
    """Of fields of one device that report the same changes, keep one, in words if there is one."""
    devices = defaultdict(list)
    for finding in found:
        if finding.role in (Role.STATE, Role.FLAG):
            levels = finding.levels
            if finding.brand.name == "Shelly":
                devices[levels[0]].append(finding)
            else:
                devices["/".join(levels if finding.path else levels[:-1])].append(finding)
    for fields in devices.values():
        fields.sort(key=lambda f: all(value.isdigit() for value in f.column.distinct))
        for index, copy in enumerate(fields[:_COMPARED]):
            if any(_same_changes(kept, copy) for kept in fields[:index]):
                copy.role = "the same changes as another field"


def _same_changes(one: Finding, other: Finding) -> bool:
    if one.label == other.label + "Str":  # PackML's state in words, and as a number.
        return True
    if one.role is Role.FLAG and one.brand.name != "Shelly":
        return False  # Any two flags that one cause sets look alike.
    ours, theirs = _change_times(one.column), _change_times(other.column)
    if len(ours) != len(theirs) or len(ours) < ENOUGH // 2:
        return False
    pairs = {*zip(_runs(one.column), _runs(other.column), strict=False)}
    together = all(abs(a - b) <= _SAME_MOMENT for a, b in zip(ours, theirs, strict=True))
    return together and len(pairs) == len(one.column.distinct) == len(other.column.distinct)


def _change_times(column: Column) -> list[float]:
    changed = [row for (_, a), (row, b) in pairwise(column.rows.items()) if a != b]
    return [time for row in changed if (time := column.times[row]) is not None]


def _runs(column: Column) -> list[str]:
    return [value for value, _ in groupby(column.values)]
