"""Home Assistant's history download, which lists one entity's states after another's."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from streamphi.files.columns import Columns, folded
from streamphi.files.recordings import Recorded
from streamphi.files.source import Row, Source
from streamphi.settings.inputs import NO_READING, Input
from streamphi.wire.topics import matches

COLUMNS = ("entity_id", "state", "last_changed")


def columns_for(named: Columns) -> Columns:
    """The user's columns, with the time filled in and each row's entity and state kept."""
    return replace(
        named,
        symbol=named.symbol or "{entity_id}:{state}",
        time=named.time or "last_changed",
        where=[test for test in named.where if folded(test[0]) != "state"],
        kept=("entity_id", "state"),
    )


def readings(
    source: Source, rows: Iterable[Row], named: Columns, entities: set[str]
) -> Iterator[Row]:
    """The rows but for outages, and for the repeat of the old state that ends one.

    `entities` gathers the entities' names. A `--where` on the state applies only here, or it would
    hide the outages.
    """
    wanted = {value for column, value in named.where if folded(column) == "state"}
    last: dict[str, str] = {}
    away: set[str] = set()
    for line, event in rows:
        entity, state = event["entity_id"], event["state"]
        if entity is None or state is None:
            source.skip("empty", line)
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
            if wanted and state not in wanted:
                source.skip("filtered", line)
            else:
                yield line, event


def statestream_filters(inputs: Sequence[Input]) -> list[str]:
    """The filters shaped like statestream's topics: BASE/domain/name/state."""
    filters = [topic for given in inputs for topic in given.topic]
    return [
        f for f in filters if f.endswith("/state") and f.count("/") >= 3 and "+" not in _base(f)
    ]


def as_statestream(rows: Iterable[Row], filters: Sequence[str]) -> Iterator[Recorded]:
    """The messages that statestream would have published for the rows."""
    for line, event in rows:
        entity = event["entity_id"].replace(".", "/", 1)
        topics = [(f, f"{_base(f)}/{entity}/state") for f in filters]
        topic = next((topic for f, topic in topics if matches(f, topic)), topics[0][1])
        yield Recorded(line, topic, event["state"].encode(), arrival=event["time"])


def _base(topic_filter: str) -> str:
    return topic_filter.rsplit("/", 3)[0]
