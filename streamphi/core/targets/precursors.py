"""What tends to come before each target. Its kernel counts, and this keeps and ranks.

A symbol is listed once the target has followed it more often than chance explains. The list runs by
the share that its record vouches for, which is low both for a rare symbol and for a common one.
"""

import math
from collections.abc import Callable

import numpy as np

from streamphi.core.kit.compiling import Array, direct, doubled
from streamphi.core.kit.packing import Section, pack, require, stored_columns
from streamphi.core.kit.tables import POOL, Holder, new, resized
from streamphi.core.options import END, ModelSettings, Target, seconds
from streamphi.core.rows.batch import NO_MARKS, Rows
from streamphi.core.rows.layout import BLANK_ROW, CLOSE, EVENTS
from streamphi.core.stage import Setup, Stage
from streamphi.core.targets.precursors_kernel import TallyTables, count_followers
from streamphi.core.values import Precursor, Stored

VERSION = 2
LISTED = 10  # More than a person reads, in a report or an answer.
LEAST_FOLLOWED = 3  # Twice can be one incident on two keys, however rare the target is.
BY_CHANCE = 0.1  # At most so many lists in one hold a symbol that has nothing to do with it.
DEVIATIONS = 2.0  # Below its share, for the rank: the usual 95% interval.
_FIRST_ROOM = 8


class Saved(Stored):
    targets: dict[str, bytes] = {}  # By what was asked, so that a new name loses nothing.


class Tally(Holder[TallyTables]):
    """One target's counts, and the questions that are open."""

    def __init__(self, target: Target, settings: ModelSettings, saved: Saved) -> None:
        self._awaited = symbols, rule, onset, self._timed = settings.awaited(target)
        within = target.within
        span = math.inf if within == END else seconds(within) if isinstance(within, str) else within
        self.question = f"{rule or list(symbols)} {span} {target.timed} {onset}"
        t = resized(new(TallyTables), POOL, _FIRST_ROOM)
        if self.question in saved.targets:
            t = Section(saved.targets, self.question, VERSION).tables(TallyTables)
            require(t.open["symbol"][0] == 0, "precursors")
        t.head[0] = span, onset, target.timed, 0
        self.adopt(t)
        self._count = direct(count_followers, t, BLANK_ROW, NO_MARKS, 0, False, False)

    def saved(self) -> bytes:
        return pack(VERSION, None, stored_columns(self.tables))

    def adopt(self, tables: TallyTables) -> None:
        """Makes every list anew, so that no link is ever taken on trust."""
        self.tables, pool = tables, tables.open
        used = pool[pool["symbol"] > 0]
        pool[:] = 0
        pool[1 : len(used) + 1] = used = used[np.lexsort((used["symbol"], used["slot"]))]
        slots, firsts, sizes = np.unique(used["slot"], return_index=True, return_counts=True)
        pool["next"][1:-1] = np.arange(2, len(pool))
        pool["next"][-1] = pool["next"][firsts + sizes] = 0
        tables.keys["first"] = 0
        tables.keys["first"][slots] = firsts + 1
        tables.head["free"] = (len(used) + 1) % len(pool)

    def take(self, rows: Rows) -> None:
        closing, at = rows.kind == CLOSE, 0
        marks = NO_MARKS if closing else rows.marks_of(self._awaited)
        while True:
            at = self._count(self.tables, rows.table, marks, at, closing, rows.frozen)
            if at == rows.count:
                return
            self.resize(POOL, 2 * len(self.tables.open))

    def keep_keys(self, slots: Array, length: int) -> None:
        super().keep_keys(slots, length)
        used = int(np.count_nonzero(self.tables.open["symbol"]))
        self.resize(POOL, min(doubled(_FIRST_ROOM, used + 1), len(self.tables.open)))

    def ranked(self, name_of: Callable[[int], str], slot: int | None) -> list[Precursor]:
        """Given a slot, only those whose question is open for that key."""
        counts, pool = self.tables.counts, self.tables.open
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
            standing = set(pool["symbol"][pool["slot"] == slot].tolist())
            found = [each for each in found if each[1] in standing]
        return [precursor for _, _, precursor in found[:LISTED]]


def _divergence(share: float, base: float) -> float:
    """In nats. By Chernoff's bound, n trials reach `share` by chance at most exp(-n x this)."""
    return sum(p * math.log(p / q) for p, q in ((share, base), (1 - share, 1 - base)) if p)


def _least_share(share: float, trials: int) -> float:
    """The low end of Wilson's interval."""
    prior = DEVIATIONS**2 / trials
    spread = math.sqrt(prior * (share * (1 - share) + prior / 4))
    return (share + prior / 2 - spread) / (1 + prior)


class Precursors(Stage[tuple[()]]):
    section = "precursors"
    waits_for_time = True

    def __init__(self, setup: Setup) -> None:
        settings, saved = setup.settings, self.stored_values(setup.snapshot, Saved)
        targets = (each for each in settings.targets if not each.late_after)
        self._tallies = {each.name: Tally(each, settings, saved) for each in targets}
        self.parts, self.active = list(self._tallies.values()), bool(self._tallies)
        self._model = setup.model

    def values(self) -> Saved:
        return Saved({tally.question: tally.saved() for tally in self._tallies.values()})

    def take(self, rows: Rows) -> None:
        for tally in self._tallies.values() if rows.kind in (EVENTS, CLOSE) else ():
            tally.take(rows)

    def of(self, target: str, slot: int | None = None) -> list[Precursor]:
        """Strongest first. Given a slot, only those that the target has yet to follow there."""
        tally = self._tallies.get(target)
        return tally.ranked(self._model.name, slot) if tally else []
