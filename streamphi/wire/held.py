"""Automatic bins as they are stored, and the readings that wait until the bins are chosen.

Each set of bins has one entry in the inputs' memory. It holds `edges` and `hysteresis`, or else
`waiting` (a count, and since when), `source` and `rows`. It holds both kinds if a replay chose the
bins while live readings waited.
"""

from collections.abc import Container, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from streamphi.core.values import Event
from streamphi.settings.inputs import Bins
from streamphi.wire.auto_bins import MOST, choose_bins, enough
from streamphi.wire.lasting import waiting_for
from streamphi.wire.remembered import Change, RememberedValues, is_kept, kept_name
from streamphi.wire.skips import Skip
from streamphi.wire.sources import Source

_LOOK_EVERY = 10  # Readings between looks at all those held.
_LONGEST_WAIT = 86_400  # Seconds. A slow sensor has shown its daily range by then.
_AT_HAND = 4096  # Sets of bins, whose names take long to spell.
_MOST_BYTES = 2**20  # Of one entry, which is written again for each reading.

State = dict[str, Any]


class Sample(NamedTuple):
    """A number, whose it is, and the event that it becomes once its bin is known, if any."""

    number: float
    source: Source = ()
    event: Event | None = None


class HeldReadings:
    """The automatic bins of one input or side value. `name` sets its entries apart from others."""

    def __init__(self, memory: RememberedValues, name: str) -> None:
        self._memory = memory
        self.name = name

    def take(self, source: object, sample: Sample, pool: object) -> tuple[Bins, list[Sample]]:
        """The bins, and every sample that they can now name. Until then it raises the skip `held`.

        Sources with the same `pool` share their bins, but for those that have stored their own.
        """
        entry = self._entry(source)
        if (state := self._memory.get(entry)) is None and pool is not None:
            source = pool
            entry = self._entry(pool)
            state = self._memory.get(entry)
        if state is None and self._memory.full:
            raise Skip("too_many_sources")
        if state and "waiting" not in state:
            return bins_in(state), [sample]

        state = state or {"waiting": (0, None), "source": source}
        event = sample.event
        time = (event.arrival or event.time) if event else None
        count, since = state["waiting"]
        state["waiting"] = count + 1, since or time
        _append(state.setdefault("rows", []), sample)
        if not self._is_ready(entry, state, time):
            self._memory.put(entry, state)
            raise Skip("held")
        bins, samples = self.release(entry, state)
        self._memory.put(entry, state_of(bins))
        return bins, samples

    def waiting(self) -> list[str]:
        """The entries in which readings wait."""
        states = source_states(self._memory.kept())
        return [
            entry
            for entry, state in states
            if "waiting" in state and entry == self._entry(state["source"])
        ]

    def release(self, entry: str, state: State) -> tuple[Bins, list[Sample]]:
        """Take an entry's samples out of the memory, with the best bins that they allow."""
        samples = samples_in(self._memory, entry, state)
        for name in (entry, *_format_2_entries(entry, state)):
            self._memory.forget(name)
        numbers = [sample.number for sample in samples]
        return bins_in(state) if "edges" in state else choose_bins(numbers), samples

    def _entry(self, source: object) -> str:
        return kept_name("bins", self.name, source)

    def _is_ready(self, entry: str, state: State, time: float | None) -> bool:
        count, since = state["waiting"]
        if "edges" in state or count >= MOST or len(msgspec.json.encode(state)) > _MOST_BYTES:
            return True
        if count >= _LOOK_EVERY and time and time - since >= _LONGEST_WAIT:
            return True
        if count % _LOOK_EVERY:
            return False
        return enough([sample.number for sample in samples_in(self._memory, entry, state)])


def _append(rows: list[list[Any]], sample: Sample) -> None:
    """A row is a number, two times and the other details, which are None where they repeat."""
    event = msgspec.to_builtins(sample.event)
    times = [event.pop(name, None) if event else None for name in ("arrival", "time")]
    details = [[*sample.source] or None, event]
    previous = next((row[-1] for row in reversed(rows) if row[-1]), None)
    rows.append([sample.number, *times, None if details == previous else details])


def samples_in(memory: RememberedValues, entry: str, state: State) -> list[Sample]:
    """The samples that wait in an entry, oldest first."""
    samples = []
    for number, details in filter(None, map(memory.get, _format_2_entries(entry, state))):
        source, event = details or (None, None)
        samples.append(Sample(number, (*(source or ()),), event and Event(**event)))
    for number, arrival, time, details in state.get("rows", ()):
        if details:
            source, event = details
        draft = event and Event(**event, arrival=arrival, time=time)
        samples.append(Sample(number, (*(source or ()),), draft))
    return samples


def _format_2_entries(entry: str, state: State) -> list[str]:
    """Format 2 stored each waiting reading in an entry of its own."""
    count = state["waiting"][0] - len(state.get("rows", ()))
    return [f"{entry}.{index}" for index in range(1, count + 1)]


def source_states(changes: Iterable[Change]) -> Iterator[tuple[str, State]]:
    """The entries of automatic bins among these. The other kept entries have a dot in the name."""
    for name, stored in changes:
        if stored and is_kept(name) and "." not in name:
            yield name, msgspec.json.decode(stored)


def held_for(streams: Container[str], changes: Iterable[Change]) -> Iterator[str]:
    """The entries among these in which events wait to enter one of the streams."""
    changes = [change for change in changes if is_kept(change[0])]
    yield from waiting_for(streams, changes)
    for entry, state in source_states(changes):
        match state.get("source"):
            case [_, str(stream), list()] if stream in streams:
                yield from (entry, *_format_2_entries(entry, state))


def state_of(bins: Bins) -> State:
    return {"edges": bins.edges, "hysteresis": bins.hysteresis}


def bins_in(state: State) -> Bins:
    return _bins((*state["edges"],), state["hysteresis"])


@lru_cache(_AT_HAND)
def _bins(edges: tuple[float, ...], hysteresis: float) -> Bins:
    return Bins.model_construct(edges=edges, hysteresis=hysteresis)
