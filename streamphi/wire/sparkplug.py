"""Sparkplug B messages as metrics with names and values (`docs/sparkplug.md`).

Data may give a metric only as a number, its alias, and leave out its datatype. The sender's birth
tells both. They hold until its next birth or its death, and a device's also end with its node's.

Births come at QoS 0, so a stopped daemon misses them. Any live message therefore shows that its
sender is online, and a broker's retained copy of a birth serves in place of the birth.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import islice
from typing import Any

from msgspec import Struct, convert, field
from msgspec.structs import replace

from streamphi.wire.remembered import RememberedValues, entry_name
from streamphi.wire.skips import Skip
from streamphi.wire.sparkplug_payloads import is_good, parse, signed, text, value_of
from streamphi.wire.sparkplug_topics import CERTIFICATES, Address, address

MAX_METRICS = 50_000  # In a message. A real birth of a MiB holds about 20,000.
_LONGEST_NAME = 1024  # Bytes. Each member of a template repeats the template's name.
_SESSION_METRIC = b"bdSeq"  # A node's count of its connections, which pairs a death with its birth.
_CONTROLS = ("Node Control/", "Device Control/")  # Commands that a birth offers. No readings.
_CATALOGUES_AT_HAND = 4096  # Senders whose births needn't be decoded again for each message.
_USES_PER_RECALL = 1000  # Reading an entry now and then keeps it from giving way as unused.


class Metric(Struct, gc=False):
    """A named value. `time` is in Unix seconds, and `value` is None for no reading."""

    name: str
    value: Any
    time: float | None
    historical: bool = False

    def document(self, sender: Address) -> dict[str, Any]:
        """The metric as an input's fields see it. Its value is also a field of its name."""
        return {
            self.name: self.value,
            "group": sender.group,
            "node": sender.node,
            "device": sender.device,
            "metric": self.name,
            "value": self.value,
            "time": self.time,
            "historical": self.historical,
        }


class Report(Struct):
    """What one message said. `skips` has a reason for each metric that could not be read.

    `online` lists who has just died (False) or is back (True): the sender, or its node.
    `time` is the payload's.
    """

    sender: Address
    metrics: list[Metric] = field(default_factory=list)
    skips: list[str] = field(default_factory=list)
    online: list[tuple[Address, bool]] = field(default_factory=list)
    time: float | None = None
    lacks_birth: bool = False


class _Life(Struct):
    """What is stored of a sender's latest birth and death."""

    birth: str = ""  # The payload's digest.
    node_birth: str = ""  # Changes at a node's birth and death. A device keeps its birth's.
    session: int | None = None
    dead: bool = False
    explains: bool = True  # Whether the birth's aliases hold. A death ends them.


class _Catalogue(Struct):
    """A birth's aliases and datatypes. They are stored apart from `_Life`, as they may be many."""

    birth: str = ""
    names: dict[int, str] = field(default_factory=dict)
    datatypes: dict[str, int] = field(default_factory=dict)


class SparkplugReader:
    """Reads messages in the order that they came, each one once, and keeps births in `memory`.

    >>> reader = SparkplugReader(RememberedValues(100), max_bytes=1000)
    >>> birth = bytes.fromhex("120c0a04 54656d70 1007 2001 5003")  # Temp, an Int8, has alias 7.
    >>> reader.read("spBv1.0/plant/NBIRTH/oven", birth).metrics
    [Metric(name='Temp', value=3, time=None, historical=False)]
    >>> reader.read("spBv1.0/plant/NDATA/oven", bytes.fromhex("1205 1007 50fb01")).metrics[0].value
    -5
    """

    def __init__(self, memory: RememberedValues, max_bytes: int) -> None:
        self._memory = memory
        self._max_bytes = max_bytes
        self._at_hand: OrderedDict[str, tuple[_Catalogue, int]] = OrderedDict()

    def read(self, topic: str, payload: bytes, retained: bool = False) -> Report:
        """Raises `Skip` for a message that is no birth, data or death, or can't be read at all."""
        if (sender := address(topic)) is None:
            raise Skip("no_metrics")
        retained = retained or topic.startswith(CERTIFICATES)
        if sender.kind == "BIRTH":
            report = self._birth(sender, payload, retained)
        elif sender.kind == "DEATH":
            report = self._death(sender, payload, retained)
        else:
            report = self._data(sender, payload, retained)
        if sender.device is not None and not retained:  # A node sends its devices' messages.
            report.online[:0] = self._revive(sender.of_node)
        return report

    def _birth(self, sender: Address, payload: bytes, retained: bool) -> Report:
        if retained and not payload:
            raise Skip("empty")
        before, node = self._life(sender), self._life(sender.of_node)
        birth = _digest(payload)
        if retained and (birth, node.node_birth) == (before.birth, before.node_birth):
            raise Skip("retained")  # Data or a death may have followed it, and those stand.
        # Retained births come in any order, so a node's must not end those of its devices.
        renews = sender.device is None and not retained
        life = _Life(birth, birth if renews else node.node_birth, dead=before.dead)
        # First, so that the old aliases end even if this birth can't be read.
        self._store(sender, life)
        parsed, catalogue = parse(payload, self._max_bytes), _Catalogue(birth)
        report = _report(sender, parsed, catalogue)
        life.session = _session(parsed)
        # A retained birth outlasts its sender, so it shows life only if its session has not died.
        if life.dead and (not retained or life.session not in (None, before.session)):
            life.dead = False
            report.online.append((sender, True))
        self._store(sender, life)
        self._memory.put(_entry("catalogue", sender), catalogue)
        return report

    def _death(self, sender: Address, payload: bytes, retained: bool) -> Report:
        if retained:
            raise Skip("retained")
        parsed, life = parse(payload, self._max_bytes), self._life(sender)
        session = _session(parsed) if sender.device is None else None
        later = 0 if session is None or life.session is None else signed(session - life.session, 8)
        # The broker may notice a lost connection only after the node has made its next one.
        if later < 0 or (life.dead and not later):
            raise Skip("stale_death")
        # A node's death was written when it connected, so its timestamp is not the death's.
        report = Report(sender, time=_seconds(parsed) if sender.device else None)
        if life.dead:  # A whole session has passed unheard.
            report.online.append((sender, True))
        report.online.append((sender, False))
        if sender.device is None:
            life.node_birth = _digest(life.node_birth.encode())
        self._store(sender, replace(life, session=session, dead=True, explains=False))
        return report

    def _data(self, sender: Address, payload: bytes, retained: bool) -> Report:
        life = self._life(sender)
        node = life if sender.device is None else self._life(sender.of_node)
        over = not life.explains or life.node_birth != node.node_birth
        catalogue = _Catalogue() if over else self._catalogue(sender, life)
        report = _report(sender, parse(payload, self._max_bytes), catalogue)
        report.lacks_birth = over or "no_birth" in report.skips
        if life.dead and not retained:
            report.online = self._revive(sender)
        return report

    def _revive(self, sender: Address) -> list[tuple[Address, bool]]:
        """Note that the sender is alive. If it was dead, its birth was missed."""
        if not (life := self._life(sender)).dead:
            return []
        self._store(sender, replace(life, session=None, dead=False))
        return [(sender, True)]

    def _life(self, sender: Address) -> _Life:
        stored = self._memory.get(_entry("life", sender)) or {}
        if "explains" not in stored and stored.get("dead"):  # Format 2 noted only the death.
            stored |= {"explains": False} | ({} if sender.device else {"node_birth": "ended"})
        return convert(stored, _Life)

    def _store(self, sender: Address, life: _Life) -> None:
        self._memory.put(_entry("life", sender), life)

    def _catalogue(self, sender: Address, life: _Life) -> _Catalogue:
        """The aliases and datatypes of the sender's latest birth, or none if it is unknown."""
        entry = _entry("catalogue", sender)
        catalogue, uses = self._at_hand.pop(entry, (_Catalogue(), 0))
        if catalogue.birth != life.birth or uses > _USES_PER_RECALL:
            catalogue, uses = convert(self._memory.get(entry) or {}, _Catalogue, str_keys=True), 0
        if catalogue.birth != life.birth:
            return _Catalogue()
        self._at_hand[entry] = catalogue, uses + 1
        if len(self._at_hand) > _CATALOGUES_AT_HAND:
            self._at_hand.popitem(last=False)
        return catalogue


def _report(sender: Address, parsed: Any, catalogue: _Catalogue) -> Report:
    """A birth fills the catalogue, and data only reads it."""
    report = Report(sender, time=_seconds(parsed))
    found = _named(parsed.metrics, "", report.time, False, catalogue, sender.kind == "BIRTH")
    # Templates' members count too, and show only as they are read.
    too_many = len(parsed.metrics) > MAX_METRICS
    if too_many or len(items := list(islice(found, MAX_METRICS + 1))) > MAX_METRICS:
        raise Skip("too_large", limit=f"{MAX_METRICS} metrics")
    for item in items:
        if isinstance(item, Metric):
            if item.name != _SESSION_METRIC.decode() and not item.name.startswith(_CONTROLS):
                report.metrics.append(item)
        elif item:
            report.skips.append(item)
    return report


def _named(
    metrics: Iterable[Any],
    folder: str,
    time: float | None,
    historical: bool,
    catalogue: _Catalogue,
    is_birth: bool,
) -> Iterator[Metric | str]:
    """For each metric, itself or why it is skipped. A template gives "" and then its members."""
    for metric in metrics:
        try:
            name = _name(metric, folder, catalogue, is_birth)
            own_time, old = _seconds(metric) or time, historical or metric.is_historical
            good = is_good(metric)
            if metric.HasField("template_value"):
                yield ""
                if not (template := metric.template_value).is_definition:
                    members = template.metrics
                    for each in _named(members, f"{name}/", own_time, old, catalogue, is_birth):
                        yield each if good or isinstance(each, str) else "bad_quality"
                continue
            if is_birth:
                catalogue.datatypes[name] = metric.datatype
            datatype = metric.datatype or catalogue.datatypes.get(name, 0)
            yield Metric(name, value_of(metric, datatype), own_time, old) if good else "bad_quality"
        except Skip as skip:
            yield skip.reason


def _name(metric: Any, folder: str, catalogue: _Catalogue, is_birth: bool) -> str:
    aliased = metric.HasField("alias")
    if not metric.name:
        if is_birth or not aliased:
            raise Skip("bad_sparkplug")
        if not (name := catalogue.names.get(metric.alias)):
            raise Skip("no_birth")
        return name
    if len(folder) + len(metric.name) > _LONGEST_NAME:
        raise Skip("too_long", limit=f"{_LONGEST_NAME} bytes of a name")
    name = folder + text(metric.name)
    if is_birth and aliased and catalogue.names.setdefault(metric.alias, name) != name:
        catalogue.names[metric.alias] = ""  # An alias that two metrics share names neither.
    return name


def _session(parsed: Any) -> int | None:
    for metric in islice(parsed.metrics, MAX_METRICS):
        if metric.name == _SESSION_METRIC:
            return int(metric.long_value or metric.int_value)
    return None


def _seconds(stamped: Any) -> float | None:
    return stamped.timestamp / 1000 or None


def _digest(payload: bytes) -> str:
    return blake2b(payload, digest_size=8).hexdigest()


def _entry(what: str, sender: Address) -> str:
    return entry_name("sparkplug", what, sender.group, sender.node, sender.device)
