"""Sparkplug B messages as metrics with names and values (`docs/sparkplug.md`).

Data may give a metric only as a number, its alias, and leave out its datatype. The sender's birth
tells both. They hold until its next birth or its death, and a device's also end with its node's.
"""

from collections import OrderedDict
from collections.abc import Iterable, Iterator
from hashlib import blake2b
from itertools import islice
from typing import Any

from msgspec import Struct, convert, field

from streamphi.wire.remembered import RememberedValues, entry_name
from streamphi.wire.skips import Skip
from streamphi.wire.sparkplug_payloads import parse, text, value_of
from streamphi.wire.sparkplug_topics import Address, address

MAX_METRICS = 50_000  # In a message. A real birth of a MiB holds about 20,000.
_LONGEST_NAME = 1024  # Bytes. Each member of a template repeats the template's name.
_SESSION_METRIC = b"bdSeq"  # A node's count of its connections, which pairs a death with its birth.
_CONTROLS = ("Node Control/", "Device Control/")  # Commands that a birth offers. No readings.
_CATALOGUES_AT_HAND = 4096  # Senders whose births needn't be decoded again for each message.
_USES_PER_RECALL = 1000  # Reading an entry now and then keeps it from giving way as unused.


class Metric(Struct, gc=False):
    """`time` is in Unix seconds, and `value` is None where there is no reading."""

    name: str
    value: Any
    time: float | None
    historical: bool = False


class Report(Struct):
    """What one message said. `skips` has a reason for each metric that could not be read.

    `online` is False if the sender has just died, and True if it is back. `time` is the payload's.
    """

    sender: Address
    metrics: list[Metric] = field(default_factory=list)
    skips: list[str] = field(default_factory=list)
    online: bool | None = None
    time: float | None = None

    def document(self, metric: Metric) -> dict[str, Any]:
        """A metric as an input's fields see it."""
        _, group, node, device = self.sender
        return {
            "group": group,
            "node": node,
            "device": device,
            "metric": metric.name,
            "value": metric.value,
            "time": metric.time,
            "historical": metric.historical,
        }


class _Life(Struct):
    """Stored for each sender. `birth` and `node_birth` are digests of payloads."""

    birth: str = ""
    node_birth: str = ""
    session: int | None = None
    dead: bool = False


class _Catalogue(Struct):
    """Stored for each sender, apart from its `_Life`, since it may be large."""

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
        if sender.kind == "BIRTH":
            return self._birth(sender, payload, retained)
        if sender.kind == "DEATH":
            return self._death(sender, payload, retained)
        parsed = parse(payload, self._max_bytes)
        return _report(sender, parsed, self._catalogue(sender))

    def _birth(self, sender: Address, payload: bytes, retained: bool) -> Report:
        if retained and not payload:
            raise Skip("empty")
        before, node = self._life(sender), self._life(sender._replace(device=None))
        birth = blake2b(payload, digest_size=8).hexdigest()
        if retained and birth == before.birth:
            raise Skip("retained")  # Data or a death may have followed it, and those stand.
        # Retained births come in any order, so a node's must not end those of its devices.
        renews = sender.device is None and not retained
        life = _Life(birth, birth if renews else node.node_birth)
        # First, so that the old aliases end even if this birth can't be read.
        self._memory.put(_entry("life", sender), life)
        parsed, catalogue = parse(payload, self._max_bytes), _Catalogue(birth)
        report = _report(sender, parsed, catalogue)
        life.session = _session(parsed)
        self._memory.put(_entry("life", sender), life)
        self._memory.put(_entry("catalogue", sender), catalogue)
        report.online = True if before.dead and not retained else None
        return report

    def _death(self, sender: Address, payload: bytes, retained: bool) -> Report:
        if retained:
            raise Skip("retained")
        parsed, life = parse(payload, self._max_bytes), self._life(sender)
        session = _session(parsed) if sender.device is None else None
        # The broker may notice a lost connection only after the node has made its next one.
        if life.dead or (None not in (session, life.session) and session != life.session):
            raise Skip("stale_death")
        life.dead = True
        self._memory.put(_entry("life", sender), life)
        # A node's death was written when it connected, so its timestamp is not the death's.
        return Report(sender, online=False, time=_seconds(parsed) if sender.device else None)

    def _life(self, sender: Address) -> _Life:
        return convert(self._memory.get(_entry("life", sender)) or {}, _Life)

    def _catalogue(self, sender: Address) -> _Catalogue:
        """The sender's aliases and datatypes, or none if its birth is unheard or over."""
        life = self._life(sender)
        node = life if sender.device is None else self._life(sender._replace(device=None))
        if life.dead or node.dead or life.node_birth != node.node_birth:
            return _Catalogue()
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
            if metric.HasField("template_value"):
                yield ""
                if not (template := metric.template_value).is_definition:
                    yield from _named(
                        template.metrics, f"{name}/", own_time, old, catalogue, is_birth
                    )
                continue
            if is_birth:
                catalogue.datatypes[name] = metric.datatype
            datatype = metric.datatype or catalogue.datatypes.get(name, 0)
            yield Metric(name, value_of(metric, datatype), own_time, old)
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


def _entry(what: str, sender: Address) -> str:
    return entry_name("sparkplug", what, sender.group, sender.node, sender.device)
