"""What each open key has done so far, in a record of fixed size."""

import math
from collections.abc import Mapping
from zlib import crc32

import numpy as np
from msgspec import Struct

from streamphi.core.absence.overdue_keys import HasSlot
from streamphi.core.histories.kernel import HISTORY, LATEST, add_events
from streamphi.core.kit.compiling import Array, direct, doubled, grown
from streamphi.core.kit.packing import require
from streamphi.core.model import Recodings
from streamphi.core.observers.observer import Closing, Now, Observer, loaded
from streamphi.core.observers.steps import STEP, Steps
from streamphi.core.options import ModelSettings
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.values import Alert, Snapshot

_PLACE = np.dtype("<u4")


class Saved(Struct):
    """Slots never move, so histories have places of their own, which `compact` can close up."""

    places: bytes = b""  # By slot. Place 0 is no key's.
    histories: bytes = bytes(HISTORY.itemsize)


class History(Struct, gc=False):
    """None is unknown. `codes` are those of the latest symbols, oldest first."""

    codes: list[int]
    events: int | None
    first_time: float | None
    last_time: float | None
    surprise_bits: float | None


class KeyHistories(Observer):
    """`resting` and `watched` are the snapshot's keys, which may be older than this section."""

    section = "observer.key_histories"
    takes_arrays, needs_every_event = True, False

    def __init__(
        self,
        settings: ModelSettings,
        resting: Mapping[str, HasSlot],
        watched: Mapping[str, HasSlot],
        snapshot: Snapshot | None,
    ) -> None:
        self._idle_keys_rest = settings.key_timeout == "auto"
        stored = snapshot if snapshot and self.section in snapshot else None
        saved = loaded(stored, self.section, Saved)
        self._places = np.frombuffer(saved.places, _PLACE).copy()
        self._histories = np.frombuffer(saved.histories, HISTORY).copy()
        self._used = int(self._places.max(initial=0))
        require(self._used < len(self._histories), "key histories")
        for key, state in () if stored else (*resting.items(), *watched.items()):
            history = self._history(state.slot)
            history["partial"], history["resting"] = True, _digest(key) if key in resting else 0
        self._add = direct(add_events, self._places, self._histories, np.zeros(1, STEP), 0)

    def saved(self) -> Saved:
        return Saved(self._places.tobytes(), self._histories.tobytes())

    def _history(self, slot: int) -> Array:
        """A view of the slot's one record, which it is given now if it has none."""
        if slot >= len(self._places):
            self._places = grown(self._places, doubled(1, slot + 1))
        if not self._places[slot]:
            self._places[slot] = self._used = self._used + 1
            if self._used == len(self._histories):
                self._histories = grown(self._histories, 2 * self._used)
        place = int(self._places[slot])
        return self._histories[place : place + 1]

    def events(self, steps: Steps, alerts: list[Alert]) -> None:
        if steps.keys == [None]:
            return
        rows, at = steps.rows, 0
        while (at := self._add(self._places, self._histories, rows, at)) < len(rows):
            history = self._history(int(rows["slot"][at]))
            if digest := history["resting"][0]:
                # Nobody is told when a resting key's slot goes to another.
                if digest != _digest(steps.keys[at]):
                    history[0] = 0
                history["resting"] = 0

    def key_closed(self, key: str | None, slot: int, why: Closing, now: Now) -> None:
        if why == "idle" and self._idle_keys_rest:
            self._history(slot)["resting"] = _digest(key)
        else:
            self._history(slot)[0] = 0

    def recoded(self, recodings: Recodings) -> None:
        if changes := recodings.get(0):
            table = np.arange(UNSEEN + 1, dtype=np.uint16)
            table[list(changes)] = list(changes.values())
            self._histories["symbols"] = table[self._histories["symbols"]]

    def compact(self) -> None:
        in_use = (self._histories["events"] | self._histories["partial"])[self._places]
        slots = np.flatnonzero(in_use)
        self._histories = self._histories[np.append(0, self._places[slots])]
        self._places, self._used = np.zeros(slots.max(initial=-1) + 1, _PLACE), len(slots)
        self._places[slots] = np.arange(len(slots)) + 1

    def sizes(self) -> tuple[int, int]:
        return self._places.nbytes + self._histories.nbytes, 0

    def of(self, slot: int) -> History:
        events, bits, first, last, ring, _, partial = self._histories[self._places[slot]].item()
        codes = ring.tolist()
        codes = [codes[n % LATEST] for n in range(max(events - LATEST, 0), events)]
        last_time = None if math.isnan(last) or not events else last
        if partial:
            return History(codes, None, None, last_time, None)
        return History(codes, events, None if math.isnan(first) else first, last_time, bits)

    def excess_surprise(self, slots: Array) -> Array:
        """Each of these keys' bits beyond what as many events cost them all on average.

        A plain sum would put the longest keys first, and a mean those that have just begun.
        """
        places = self._places[slots]
        events = self._histories["events"][places]
        bits = np.where(events > 0, self._histories["surprise_bits"][places], math.nan)
        return np.asarray(bits - events * np.nansum(bits) / max(events.sum(), 1))


def _digest(key: str | None) -> int:
    return crc32(ascii(key).encode()) or 1
