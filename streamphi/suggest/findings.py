"""What each field is, and what a topic's fields are to each other: which is the key or the time."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

from streamphi.suggest import words as known
from streamphi.suggest.announcements import Announced
from streamphi.suggest.brands import ESPHOME, STATESTREAM, ZIGBEE2MQTT, Brand, is_filler
from streamphi.suggest.hearing import Hearing, shape_of
from streamphi.suggest.recipes import DETAIL, recipe
from streamphi.suggest.roles import ENOUGH, TOGGLES, UNSURE, Column, Role, come_and_go, role_of
from streamphi.suggest.samples import Path, Sample, Source, Table, Value

# What home devices report beside the reading that matters.
_SIDE_READINGS = known.words(
    "voltage current factor apparent reactive today yesterday period freq frequency brightness "
    "color colour device behavior lock indicator timeout source method unit sys min max offset "
    "interval delay duration elapsed since position angle side dew led memory detection preset"
)
_TELLING = known.PLACE.union(known.MEASURE, known.SWITCH, *known.HOUSEKEEPING.values())
_SYMBOLS = (Role.PRESS, Role.LINE, Role.STATE)
_OF_SETTINGS = (Role.FLAG, Role.HAZARD, Role.STATE, Role.NUMBER)  # What a setting may pass for.
_RECURS = 1.5  # Messages for each value of a key. With fewer, it is more like a message's id.
COMPARED = 20  # Fields of a device that are compared in pairs.


@dataclass
class Finding:
    """One field of one topic. `role` is text if the field is left out, and says why."""

    source: Source
    path: Path
    sample: Sample
    column: Column
    brand: Brand
    role: Role | str
    announced: Announced | None = None
    recipe: Table | None = None
    key: Path | None = None
    sessions: bool = False  # Whether keys come and go, unlike machines.
    time: Path | None = None
    at_home: bool = False

    @property
    def levels(self) -> list[str]:
        return self.source.topic.split("/")

    @property
    def label(self) -> str:
        return " ".join(filter(None, (self.source.topic, self.field_name)))

    @property
    def field_name(self) -> str:
        return self.source.metric or ".".join((*(self.source.each or ()), *self.path))

    @property
    def unnamed(self) -> bool:
        """Whether only the topic says what the value is."""
        return self.path in ((), ("value",))

    @property
    def place(self) -> object:
        """Where in a message it is, which is the same for all topics of an input."""
        return self.source.each, self.source.metric, self.path

    @property
    def useful(self) -> bool:
        return isinstance(self.role, Role) and self.role is not Role.KEY

    @property
    def active(self) -> str | None:
        """A flag's value for on, open or triggered."""
        distinct = self.column.distinct
        if self.announced and (told := self.announced.active):
            heard = known.active_value(distinct)
            if told in distinct or not heard or known.active_value(distinct | {told}):
                return told
        active = known.active_value(distinct)
        # The contact is broken when the door is open.
        return "false" if self.path[-1:] == ("contact",) and active == "true" else active

    @property
    def is_sensor(self) -> bool:
        """Whether it is a flag that people or hazards set off, and not a switch."""
        name = self.column.name
        if self.role is not Role.FLAG:
            return self.role is Role.HAZARD
        if self.brand.switch or not self.active:
            return False
        switch = name & known.SWITCH or (self.brand.name and self.path and "state" in name)
        return bool(name & known.PLACE or not switch)


def findings(hearing: Hearing) -> list[Finding]:
    by_source = []
    for source in {**hearing.samples, **hearing.announced}:
        sample = hearing.samples.get(source) or Sample(retained=True)
        told = hearing.announced.get(source, {})
        examples = {path for path, said in told.items() if path is not None and said.example}
        paths = sorted({*sample.columns} | examples)
        brand = hearing.brand_of(source.topic)
        by_source.append([_finding(source, brand, sample, path, told) for path in paths])
        if not paths and not sample.times:
            hearing.left_out.add("announced, but never heard; listen for longer", source.topic)
    found = [finding for own in by_source for finding in own]
    _agree(found)
    for own in by_source:
        _relate(own)
    return found


def _finding(
    source: Source, brand: Brand, sample: Sample, path: Path, told: dict[Path | None, Announced]
) -> Finding:
    announced = told.get(path)
    column = _column(source, sample, path, brand, announced)
    finding = Finding(source, path, sample, column, brand, UNSURE, announced)
    skip = next((said.skip for said in (told.get(None), announced) if said and said.skip), "")
    made = brand.skip or skip or recipe(brand, source, path, sample)
    if isinstance(made, dict):
        finding.role = Role.PRESS
        finding.recipe = made
    elif made is not None and (column.rows or isinstance(made, str)):
        finding.role = made
    elif column.rows:
        finding.role = _role(finding)
    return finding


def _column(
    source: Source, sample: Sample, path: Path, brand: Brand, announced: Announced | None
) -> Column:
    levels = source.topic.split("/")
    # A bare payload, or a field such as `value`, goes by the name that the topic gives it.
    unnamed = not path or path[-1].lower() in ("value", "val", "v")
    named_by_topic = source.metric.split("/") if source.metric else [*levels, *path[:-1]]
    named_above = len(levels) > 2 and is_filler(levels[-1]) and known.words(levels[-2]) & _TELLING
    if not source.metric and (named_above or brand.name in (ESPHOME, STATESTREAM)):
        named_by_topic = levels[:-1]
    name = known.words(named_by_topic[-1] if unnamed else path[-1])
    context = known.words(" ".join([*path[:-1], *source.metric.split("/")[:-1]]))
    example = announced and announced.example
    if announced:
        name |= announced.meaning
    elif brand.name == ZIGBEE2MQTT and (name <= known.PLACE or known.is_hazard(name)):
        example = "false" if known.is_sensed(name) else None  # It is null until its first report.
    if not sample.columns.get(path) and example:
        return Column({0: example}, [None], name, context, True)
    return Column(sample.columns.get(path, {}), sample.times, name, context, sample.retained)


def _role(finding: Finding) -> Role | str:
    """The role that a field's values show, corrected by what is known of its device."""
    column, brand, announced = finding.column, finding.brand, finding.announced
    role = role_of(column)
    if role == TOGGLES and (brand.name or announced):
        role = Role.FLAG  # These have no such heartbeat, so it is a real switch on a timer.
    if isinstance(role, str) and role != UNSURE:
        return role
    if brand.name and finding.path and (column.name | column.context) & _SIDE_READINGS:
        return DETAIL
    if brand.switch and not finding.path and role is not Role.NUMBER:
        return Role.FLAG if finding.active else Role.STATE
    of_entity = brand.name in (ESPHOME, STATESTREAM) and not finding.path
    if (announced and announced.active) or (of_entity and finding.levels[1] == "binary_sensor"):
        role = Role.HAZARD if known.is_hazard(column.name) else Role.FLAG
    elif announced and announced.number:
        role = Role.NUMBER
    return UNSURE if role in _OF_SETTINGS and _looks_like_a_setting(finding, role) else role


def _looks_like_a_setting(finding: Finding, role: Role | str) -> bool:
    """Whether a field never changed, and its name gives no reason to expect that it will."""
    column = finding.column
    if finding.unnamed or len({*column.rows.values()}) > 1:
        return False
    if known.is_sensed(column.name) or {"state", "current"} <= column.name:
        return False
    # Zigbee2MQTT announces every flag that a device has, down to its self-test.
    if finding.announced and (finding.brand.name != ZIGBEE2MQTT or role is Role.NUMBER):
        return finding.brand.name == ZIGBEE2MQTT and len(column.values) >= ENOUGH
    return bool(finding.brand.name) or len(column.values) >= ENOUGH


def _agree(found: list[Finding]) -> None:
    """Give a field the role that it has on most of a fleet's devices."""
    fleets = defaultdict(list)
    for finding in found:
        if not finding.brand.name and not finding.announced and finding.role != UNSURE:
            shape = shape_of(finding.source.topic), finding.place
            fleets[shape, finding.levels[-1] if finding.unnamed else ""].append(finding)
    for fleet in fleets.values():
        [(role, votes)] = Counter(finding.role for finding in fleet).most_common(1)
        if votes > len(fleet) * 2 / 3 and role in (Role.NUMBER, Role.STATE):
            for finding in fleet:
                finding.role = role if finding.column.values else finding.role


def _relate(own: list[Finding]) -> None:
    """Give a topic's useful fields its key and its time."""
    keys = [f for f in own if f.role is Role.KEY and f.path and _may_vary(f)]
    symbols = [f for f in own if f.role in _SYMBOLS]
    if own and own[0].brand.name:
        keys = []  # The topic names the device.
    elif not keys:
        keys = _hidden_keys(symbols[:COMPARED], own[:COMPARED])
    if not any(f.useful and all(f is not key for key in keys) for f in own):
        keys = []
    key = max(keys, key=lambda f: (_recurrence(f) > _RECURS, len(f.column.distinct)), default=None)
    time = max(
        (f for f in own if f.role is Role.TIME and f.path),
        key=lambda f: len(f.column.distinct),
        default=None,
    )
    sessions = key is not None and _names_sessions(key.column)
    main = max((f for f in symbols if f is not key), key=_rank, default=None)
    if key:
        key.role = Role.KEY
    for finding in own:
        if finding is key:
            continue
        if finding.role in (Role.KEY, Role.TIME):
            finding.role = "an id" if finding.role is Role.KEY else "a time"
        elif isinstance(finding.role, Role) and not finding.recipe:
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


def _names_sessions(key: Column) -> bool:
    return bool(
        key.name & known.SESSION or (come_and_go(key.values) and not key.name & known.DEVICE)
    )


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
