"""What tends to come before each target. Its kernel counts, and this keeps and ranks.

A symbol is listed once the target has followed it more often than chance explains. The list runs by
the share that its record vouches for, which is low both for a rare symbol and for a common one.
"""

import math
from collections.abc import Callable

import numpy as np
from msgspec import Struct

from streamphi.core.kit.compiling import Array, direct, doubled, grown
from streamphi.core.kit.packing import Section, columns_of, pack, require
from streamphi.core.model import Model, Recodings
from streamphi.core.observers.observer import Closing, Now, Observer, loaded
from streamphi.core.observers.steps import STEP, Steps
from streamphi.core.options import END, ModelSettings, Target, seconds
from streamphi.core.symbols.engine.counting import UNSEEN
from streamphi.core.targets.precursors_kernel import COUNT, HEAD, KEY, QUESTION, count_followers
from streamphi.core.values import Alert, Precursor, Snapshot

VERSION = 1
LISTED = 10  # More than a person reads, in a report or an answer.
LEAST_FOLLOWED = 3  # Twice can be one incident on two keys, however rare the target is.
BY_CHANCE = 0.1  # At most so many lists in one hold a symbol that has nothing to do with it.
DEVIATIONS = 2.0  # Below its share, for the rank: the usual 95% interval.
_FIRST_ROOM = 8
_STORED_KEY, _STORED_QUESTION = ("events", "quiet", "came"), ("asked", "slot", "symbol")
_NO_HIT = np.frombuffer(bytes(1), np.uint8)


class Saved(Struct):
    targets: dict[str, bytes] = {}  # By what was asked, so that a new name loses nothing.


class Tally:
    """One target's counts, and the questions that are open."""

    def __init__(self, target: Target, settings: ModelSettings, saved: Saved) -> None:
        names = [pattern.name for pattern in settings.patterns]
        self._bit = None if target.pattern is None else names.index(target.pattern)
        self._symbols, within = frozenset(target.symbols), target.within
        span = math.inf if within == END else seconds(within) if isinstance(within, str) else within
        self._head = np.array([(span, seconds(target.onset), target.timed, 0.0, 0)], HEAD)
        self._timed, what = target.timed, repr(sorted(self._symbols))
        if self._bit is not None:
            what = settings.patterns[self._bit].model_dump_json(exclude={"name"})
        self.question = f"{what} {span} {target.timed} {seconds(target.onset)}"

        self._keys, self._counts = np.zeros(_FIRST_ROOM, KEY), np.zeros(_FIRST_ROOM, COUNT)
        self._pool = np.zeros(_FIRST_ROOM, QUESTION)
        if self.question in saved.targets:
            self._restore(Section(saved.targets, self.question, VERSION))
        self._relink(len(self._pool))
        arrays = (self._head, self._keys, self._pool, self._counts)
        self._count = direct(count_followers, *arrays, np.zeros(1, STEP), _NO_HIT, 0, False)

    def _restore(self, section: Section) -> None:
        self._head["clock_set"] = section.values(float)
        self._keys = np.zeros(section.length("keys.events"), KEY)
        self._counts = np.zeros(section.length("counts.asked"), COUNT)
        self._pool = pool = np.zeros(section.length("open.asked"), QUESTION)
        section.fill("keys", self._keys, _STORED_KEY)
        section.fill("counts", self._counts)
        section.fill("open", pool, _STORED_QUESTION)
        section.finish()
        require(min(len(self._keys), len(self._counts), len(pool)) > 0, "precursors")
        require(pool["symbol"][0] == 0, "precursors")
        for column, table in (("slot", self._keys), ("symbol", self._counts)):
            require(0 <= pool[column].min() <= pool[column].max() < len(table), "precursors")

    def packed(self) -> bytes:
        columns = columns_of("keys", self._keys, _STORED_KEY) | columns_of("counts", self._counts)
        columns |= columns_of("open", self._sorted(len(self._pool)), _STORED_QUESTION)
        return pack(VERSION, float(self._head["clock_set"][0]), columns)

    def _sorted(self, length: int) -> Array:
        """A pool of that length, with the open questions first and in the order of their keys."""
        pool, used = np.zeros(length, QUESTION), self._pool[self._pool["symbol"] > 0]
        pool[1 : len(used) + 1] = used[np.lexsort((used["symbol"], used["slot"]))]
        return pool

    def _relink(self, length: int) -> None:
        """Make every list anew, so that no link is ever taken on trust."""
        self._pool = pool = self._sorted(length)
        used = np.count_nonzero(pool["symbol"])
        slots, firsts, sizes = np.unique(
            pool["slot"][1 : used + 1], return_index=True, return_counts=True
        )
        pool["next"][1:-1] = np.arange(2, length)
        pool["next"][-1] = pool["next"][firsts + sizes] = 0
        self._keys["first"] = 0
        self._keys["first"][slots] = firsts + 1
        self._head["free"] = (used + 1) % length

    def hear(self, steps: Steps) -> None:
        if self._bit is None:
            hits = bytes(map(self._symbols.__contains__, steps.symbols))
        else:
            hits = (steps.matched >> self._bit & 1).astype(np.uint8).tobytes()
        self._take(steps.rows, np.frombuffer(hits, np.uint8), steps.frozen)

    def _take(self, rows: Array, hits: Array, frozen: bool) -> None:
        at = 0
        while True:
            at = self._count(
                self._head, self._keys, self._pool, self._counts, rows, hits, at, frozen
            )
            if at == len(rows):
                return
            slot, symbol = int(rows["slot"][at]), int(rows["symbol"][at])
            if slot >= len(self._keys):
                self._keys = grown(self._keys, doubled(len(self._keys), slot + 1))
            elif symbol >= len(self._counts):
                self._counts = grown(self._counts, doubled(len(self._counts), symbol + 1))
            else:
                self._relink(2 * len(self._pool))

    def close(self, ending: Array) -> None:
        """`ending` is one row that closes a key."""
        if ending["slot"][0] < len(self._keys):
            self._take(ending, _NO_HIT, True)

    def shift(self, seconds: float) -> None:
        self._head["clock_set"] += seconds

    def recode(self, codes: dict[int, int]) -> None:
        """A code only ever moves down, or is forgotten."""
        table = np.arange(len(self._counts))
        for old, new in codes.items():
            if old < len(table):
                table[old] = 0 if new == UNSEEN else new
        kept = np.flatnonzero(table[1:]) + 1
        counts, self._counts = self._counts, np.zeros(len(table), COUNT)
        self._counts[table[kept]] = counts[kept]
        self._pool["symbol"] = table[self._pool["symbol"]]
        self._relink(len(self._pool))

    def compact(self) -> None:
        self._relink(doubled(_FIRST_ROOM, int(np.count_nonzero(self._pool["symbol"])) + 1))

    def ranked(self, name_of: Callable[[int], str], slot: int | None) -> list[Precursor]:
        """Given a slot, only those whose question is open for that key."""
        counts = self._counts
        base = float(counts["followed"].sum() / max(counts["asked"].sum(), 1))
        enough = math.log(max(int(np.count_nonzero(counts["asked"])), 1) / BY_CHANCE)
        found = []
        for code in np.flatnonzero(counts["followed"] >= LEAST_FOLLOWED).tolist():
            asked, followed, waited = counts[code].item()
            share = followed / asked
            if share > base and asked * _divergence(share, base) >= enough:
                precursor = Precursor(
                    symbol=name_of(code),
                    count=asked,
                    followed=followed,
                    share=share,
                    base_rate=base,
                    lead=waited / followed,
                    lead_unit="seconds" if self._timed else "events",
                )
                found.append((_least_share(share, asked), code, precursor))
        # One that only ever came at the target's own moment gives no time to act.
        found.sort(key=lambda each: (not each[2].lead, -each[0], each[2].symbol))
        if slot is not None:
            standing = set(self._pool["symbol"][self._pool["slot"] == slot].tolist())
            found = [each for each in found if each[1] in standing]
        return [precursor for _, _, precursor in found[:LISTED]]

    def sizes(self) -> tuple[int, int]:
        return self._keys.nbytes + self._pool.nbytes, self._counts.nbytes


def _divergence(share: float, base: float) -> float:
    """In nats. By Chernoff's bound, n trials reach `share` by chance at most exp(-n x this)."""
    return sum(p * math.log(p / q) for p, q in ((share, base), (1 - share, 1 - base)) if p)


def _least_share(share: float, trials: int) -> float:
    """The low end of Wilson's interval."""
    prior = DEVIATIONS**2 / trials
    spread = math.sqrt(prior * (share * (1 - share) + prior / 4))
    return (share + prior / 2 - spread) / (1 + prior)


class Precursors(Observer):
    section = "observer.precursors"
    takes_arrays = waits_for_time = True

    def __init__(self, settings: ModelSettings, model: Model, snapshot: Snapshot | None) -> None:
        saved = loaded(snapshot, self.section, Saved)
        self._tallies = {each.name: Tally(each, settings, saved) for each in settings.targets}
        self.active, self._model = bool(self._tallies), model

    def saved(self) -> Saved:
        return Saved({tally.question: tally.packed() for tally in self._tallies.values()})

    def of(self, target: str, slot: int | None = None) -> list[Precursor]:
        """Strongest first. Given a slot, only those that the target has yet to follow there."""
        return self._tallies[target].ranked(self._model.scored_name, slot)

    def events(self, steps: Steps, alerts: list[Alert]) -> None:
        for tally in self._tallies.values():
            tally.hear(steps)

    def key_closed(self, key: str | None, slot: int, why: Closing, now: Now) -> None:
        ending = np.zeros(1, STEP)
        ending["slot"], ending["ends"] = slot, True
        for tally in self._tallies.values():
            tally.close(ending)

    def clock_set(self, seconds: float) -> None:
        for tally in self._tallies.values():
            tally.shift(seconds)

    def recoded(self, recodings: Recodings) -> None:
        for tally in self._tallies.values() if 0 in recodings else ():
            tally.recode(recodings[0])

    def shrink(self) -> None:
        for tally in self._tallies.values():
            tally.compact()

    def sizes(self) -> tuple[int, int]:
        sizes = [tally.sizes() for tally in self._tallies.values()]
        return sum(keyed for keyed, _ in sizes), sum(other for _, other in sizes)
