"""Each source's automatic bins, and the readings that wait until those are chosen."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from streamphi.settings.inputs import Bins
from streamphi.wire.auto_bins import MOST, choose_bins, enough
from streamphi.wire.remembered import Change, RememberedValues, is_kept, kept_name
from streamphi.wire.skips import Skip

_LOOK_EVERY = 10  # Readings between looks at all those held.
_LONGEST_WAIT = 86_400  # Seconds. A slow sensor has shown its daily range by then.

State = dict[str, Any]  # What a source's own entry holds.


class HeldReadings:
    """A reading is stored in an entry of its own, so holding one costs the same however many wait.

    A source's own entry has `waiting` (a count, and since when) and `source`, or else `edges` and
    `hysteresis`. It has both kinds if a replay chose the bins while live readings waited.
    `meaning` tells this input's entries from those of others.
    """

    def __init__(self, memory: RememberedValues, meaning: str) -> None:
        self._memory = memory
        self._meaning = meaning

    def take(
        self, source: object, number: float, time: float | None, details: Any = None
    ) -> tuple[Bins, list[tuple[float, Any]]]:
        """The source's bins, and every reading that can now be named, with its `details` as JSON.

        Until there are bins, the reading is stored and this raises the skip `held`.
        """
        memory = self._memory
        entry = kept_name("bins", self._meaning, source)
        if (state := memory.get(entry)) is None and memory.full:
            raise Skip("too_many_sources")
        if state and "waiting" not in state:
            return bins_in(state), [(number, details)]
        count, since = state["waiting"] if state else (0, time)
        count += 1
        given = bins_in(state) if state and "edges" in state else None
        waited = since is not None and time is not None and time - since >= _LONGEST_WAIT
        due = count >= MOST or memory.full or (waited and count >= _LOOK_EVERY)
        if given or due or count % _LOOK_EVERY == 0:
            names = reading_names(entry, count - 1)
            readings = [*filter(None, map(memory.get, names)), (number, details)]
            numbers = [reading[0] for reading in readings]
            if given or due or enough(numbers):
                bins = given or choose_bins(numbers)
                memory.put(entry, state_of(bins))
                for name in names:
                    memory.forget(name)
                return bins, readings
        memory.put(f"{entry}.{count}", (number, details))
        memory.put(entry, {"waiting": (count, time if since is None else since), "source": source})
        raise Skip("held")


def reading_names(entry: str, count: int) -> list[str]:
    """The entries of the first readings that a source has waiting."""
    return [f"{entry}.{index}" for index in range(1, count + 1)]


def source_states(changes: Iterable[Change]) -> Iterator[tuple[str, State]]:
    """The sources' own entries among these, without those of their readings."""
    for name, stored in changes:
        if stored and is_kept(name) and "." not in name:
            yield name, msgspec.json.decode(stored)


def state_of(bins: Bins) -> State:
    return {"edges": bins.edges, "hysteresis": bins.hysteresis}


def bins_in(state: State) -> Bins:
    return Bins.model_construct(edges=state["edges"], hysteresis=state["hysteresis"])
