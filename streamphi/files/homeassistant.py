"""Home Assistant's history download, which lists one entity's states after another's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from streamphi.files import timestamps
from streamphi.files.columns import ReadOptions, Table, folded
from streamphi.files.recordings import Recorded
from streamphi.files.source import Row, Source
from streamphi.settings.inputs import NO_READING, Input
from streamphi.stream.passing import Numbered
from streamphi.wire.topics import matches

COLUMNS = ("entity_id", "state", "last_changed")
_LONGEST = 255  # Characters of an entity's name or state in Home Assistant.


def history(source: Source, table: Table, options: ReadOptions) -> tuple[Table, ReadOptions]:
    """The table without its outages, and the options with the time and the order filled in."""
    wanted = {value for column, value in options.where if folded(column) == "entityid"}
    entities: set[str] = set()
    rows = timestamps.spooled(_readings(source, table, entities))
    head = list(islice(rows, 1))  # Every row has been read by now, so `entities` is complete.
    single = len(entities & wanted if wanted else entities) == 1
    symbol = options.symbol or ("state" if single else "{entity_id}:{state}")
    if options.readings and not options.symbol:  # Each entity's number has a level of its own.
        symbol, options = "", replace(options, key=options.key or "entity_id")
    options = replace(
        options, symbol=symbol or None, time=options.time or "last_changed", sort=True
    )
    return replace(table, rows=chain(head, rows)), options


def _readings(source: Source, table: Table, entities: set[str]) -> Iterator[Row]:
    """The rows but for outages, and for the repeat of the old state that ends one."""
    entity_of, state_of = map(table.getter, COLUMNS[:2])
    last: dict[str, str] = {}
    away: set[str] = set()
    for line, row in table.rows:
        entity, state = entity_of(row), state_of(row)
        if entity is None or state is None:
            source.skip("empty", line)
        elif max(len(entity), len(state)) > _LONGEST:
            source.skip("too_long", line)
        elif state in NO_READING:
            away.add(entity)
            source.skip("ignored", line)
        elif entity in away and last.get(entity) == state:
            away.remove(entity)
            source.skip("unchanged", line)
        else:
            away.discard(entity)
            last[entity] = state
            entities.add(entity)
            yield line, row


def statestream_filters(inputs: Sequence[Input]) -> list[str]:
    """The filters shaped like statestream's topics: BASE/domain/name/state."""
    filters = [topic for given in inputs for topic in given.topic]
    return [
        f for f in filters if f.endswith("/state") and f.count("/") >= 3 and "+" not in _base(f)
    ]


def as_statestream(states: Iterable[Numbered], filters: Sequence[str]) -> Iterator[Recorded]:
    """The messages that statestream would have published. Each event's key is its entity."""
    for line, event in states:
        entity = (event.key or "").replace(".", "/", 1)
        topics = [(f, f"{_base(f)}/{entity}/state") for f in filters]
        topic = next((topic for f, topic in topics if matches(f, topic)), topics[0][1])
        yield Recorded(line, topic, (event.symbol or "").encode(), arrival=event.time)


def _base(topic_filter: str) -> str:
    return topic_filter.rsplit("/", 3)[0]
