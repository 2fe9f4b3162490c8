"""The automatic bins of a recording's sources: found in a first pass, and handed to the daemon."""

from collections.abc import Iterable

import msgspec

from streamphi.settings.inputs import Bins
from streamphi.wire.auto_bins import choose_bins
from streamphi.wire.edits import INPUTS_ENTRY
from streamphi.wire.held import State, bins_in, samples_in, source_states, state_of
from streamphi.wire.remembered import Change, RememberedValues


class RecordedBins:
    """The bins that the daemon would choose for each source of numbers in a recording.

    A source with too few readings for that gets bins from all that it has.
    Each pass starts from `entries`. The first tells `note` and `finish`, and the second `use`.
    Without a `stream`, what is said of the stream holds for them all.
    """

    def __init__(self, stream: str | None) -> None:
        self._stream = stream
        self._bins: dict[str, Bins] = {}
        self._new: dict[str, State] = {}  # The last state of each source while it waited.
        self._inputs: list[Change] = []  # The daemon's, whose names its bins have.
        self._early: set[str] = set()
        self._waiting_live: dict[str, State] = {}
        self._unused_names: set[str] = set()  # Of side values' bins.

    def recall(self, stored: list[Change]) -> None:
        """Keep to the bins that a daemon has. The readings that it holds stay its own."""
        self._inputs = [change for change in stored if change[0] == INPUTS_ENTRY]
        for entry, state in source_states(stored):
            if "edges" in state:
                self._bins[entry] = bins_in(state)
            else:
                self._waiting_live[entry] = state

    def entries(self) -> list[Change]:
        """The bins so far, in the form that `Decoder.recall` takes."""
        chosen = self._bins.items()
        return [*self._inputs, *((e, msgspec.json.encode(state_of(bins))) for e, bins in chosen)]

    def note(self, changes: Iterable[Change]) -> None:
        for entry, state in source_states(changes):
            if "waiting" in state:
                self._new[entry] = state
            else:
                self._bins[entry] = bins_in(state)

    def finish(self, memory: RememberedValues) -> None:
        """Give bins to the sources that still wait."""
        self._early = self._new.keys() - self._bins.keys()
        for entry in self._early:
            samples = samples_in(memory, entry, self._new[entry])
            self._bins[entry] = choose_bins([sample.number for sample in samples])
        sides = filter(self._is_side, self._new)
        self._unused_names = {name for entry in sides for name in self._bins[entry].names}

    def use(self, stream: str, side_values: Iterable[str]) -> None:
        """Notes an event's side values, which show whose bins this stream uses."""
        if self._stream in (None, stream):
            self._unused_names.difference_update(side_values)

    def chosen(self) -> list[Bins]:
        """The bins of the stream's symbols."""
        entries = (entry for entry in self._new if not self._is_side(entry))
        return [self._bins[entry] for entry in filter(self._served, entries)]

    def early(self) -> int:
        """How many of the stream's sources got their bins from fewer readings than is usual."""
        return sum(map(self._served, self._early))

    def to_store(self) -> list[Change]:
        """The new bins that the stream learnt by. Other streams are left to choose their own."""
        states = (
            (entry, self._waiting_live.get(entry, {}) | state_of(self._bins[entry]))
            for entry in filter(self._served, self._new)
        )
        return [(entry, msgspec.json.encode(state)) for entry, state in states]

    def _served(self, entry: str) -> bool:
        """Whether the stream uses these bins. Only a symbol's source names its stream."""
        if self._is_side(entry):
            return not self._unused_names.issuperset(self._bins[entry].names)
        return self._stream in (None, self._new[entry]["source"][1])

    def _is_side(self, entry: str) -> bool:
        match self._new[entry]["source"]:
            case ["side", _]:
                return True
        return False
