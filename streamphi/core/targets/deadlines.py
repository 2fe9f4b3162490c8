"""The stage of the targets with `late_after`: will a key still be open at its deadline?"""

import math

import numpy as np

from streamphi.core.explanation import Factor
from streamphi.core.kit.compiling import Array, direct
from streamphi.core.kit.packing import Section, pack, require, stored_columns
from streamphi.core.kit.tables import Holder, new, records
from streamphi.core.options import DUE, Target, seconds
from streamphi.core.rows.batch import Rows, none_for_nan
from streamphi.core.rows.layout import (
    BLANK,
    BLANK_ROW,
    CLOSE,
    EVENTS,
    MOVE,
    PASS,
    PEEK,
    READ,
    RESUME,
    STOP,
)
from streamphi.core.stage import Setup
from streamphi.core.targets.deadline_kernel import DeadlineTables, follow, index
from streamphi.core.targets.stage import TargetStage, target_score
from streamphi.core.targets.warnings import Warnings
from streamphi.core.values import Stored, TargetScore
from streamphi.core.waits.factors import Wording, duration, trait_factors
from streamphi.core.waits.stage import KeyWaits

VERSION = 1
_NONE, _NO_CURVES = np.zeros(0), np.zeros((0, 0))


class Saved(Stored):
    targets: dict[str, tuple[bytes, bytes]] = {}  # By name: the deadlines, and their warnings.


def _curves(rows: Rows) -> Array:
    return _NO_CURVES if rows.end_curves is None else rows.end_curves


class Deadline(Holder[DeadlineTables]):
    """One target's deadline for each key, with its warnings."""

    def __init__(self, target: Target, setup: Setup, edges: Array, saved: Saved) -> None:
        span = math.nan if target.late_after == DUE else seconds(target.late_after or "")
        t, told = new(DeadlineTables, ended=np.full((2, len(edges)), math.nan, "<f4")), None
        if target.name in saved.targets:
            body, warned = saved.targets[target.name]
            old = Section({"deadline": body}, "deadline", VERSION).tables(DeadlineTables)
            require(old.ended.shape[1:] == edges.shape and not old.head["traced"], "deadlines")
            if math.isnan(span) == math.isnan(before := old.head["span"][0]):
                t, told = old, warned if not before < span and not before > span else None
            if not told:  # Under another span the keys keep their starts, and are judged anew.
                t.cases["deadline"], t.cases["late"] = t.cases["began"] + span, False
                t.cases["tick"] = np.where(t.cases["tick"] < math.inf, t.cases["last"], math.inf)
                t.head[0], t.cases["bits"], t.cases["told"] = 0, 0, 0
        self.head, self._edges = records(t.head)[0], edges
        self.head.span = span
        self.warnings = Warnings(target, setup.settings, setup.book, told)
        self.parts = [self.warnings]
        self.adopt(t)
        self._follow = direct(follow, self.tables, 0, BLANK_ROW, 0, _NONE, edges, _NO_CURVES, _NONE)

    def adopt(self, tables: DeadlineTables) -> None:
        self.tables = tables._replace(winners=np.zeros(2 * len(tables.cases), np.int32))
        index(self.tables)

    def saved(self) -> tuple[bytes, bytes]:
        return pack(VERSION, None, stored_columns(self.tables)), self.warnings.saved()

    @property
    def due(self) -> float:
        return float(self.tables.cases["tick"][self.tables.winners[1]])

    def run(self, rows: Rows, table: Array, refreshed: set[str | None]) -> Array:
        """Follow some rows. Gives the chance after each event."""
        done, out, dues = 0, np.full(len(table), math.nan), rows.dues()
        curves = _curves(rows)
        while done < len(table):
            done = self._follow(self.tables, rows.kind, table, done, dues, self._edges, curves, out)
            trace, self.head.traced = self.tables.trace[: self.head.traced], 0
            self.warnings.set_step(self.head.step or math.inf)
            self.warnings.take(trace, rows.key_in)
            if rows.kind in (PASS, RESUME):
                refreshed.update(rows.names[slot] for slot in trace["slot"].tolist())
        return out

    def peek(self, rows: Rows) -> Array:
        """The chance after a doubted event, worked out in a copy of its key."""
        t, table, out = self.tables, rows.table.copy(), np.full(1, math.nan)
        own = [BLANK, rows.first.slot]
        copy = t._replace(head=t.head.copy(), cases=t.cases[own], ended=t.ended[own])
        copy.cases["tick"], table["slot"], table["opens"] = math.inf, 1, not copy.cases["open"][1]
        copy = copy._replace(winners=np.array([0, 0, 0, 1], np.int32))
        self._follow(copy, EVENTS, table, 0, rows.dues(), self._edges, _curves(rows), out)
        return out

    def resume(self, rows: Rows, refreshed: set[str | None]) -> None:
        """A deadline doesn't wait while nobody listens. What came meanwhile counts as just now."""
        cases = self.tables.cases
        slots = np.flatnonzero(cases["open"])
        cases["last"][np.isnan(cases["last"])] = rows.first.time
        table = rows.table.repeat(len(slots))
        table["slot"] = slots
        self.run(rows, table, refreshed)

    def move(self, slot: int, time: float) -> None:
        cases = self.tables.cases
        if cases["open"][slot] and math.isfinite(by := time - cases["last"][slot]):
            for name in ("began", "last", "deadline", "tick"):
                cases[name][slot] += by
            self.warnings.move(np.array([slot]), np.array([by]))
            index(self.tables)


class Deadlines(TargetStage):
    section = "deadlines"
    waits_for_time = predicts = True

    def __init__(self, setup: Setup, waits: KeyWaits, refreshed: set[str | None]) -> None:
        saved, self._waits, self._refreshed = (
            self.stored_values(setup.snapshot, Saved),
            waits,
            refreshed,
        )
        self._all = dict.fromkeys(target.name for target in setup.settings.targets)
        self._named = {
            target.name: Deadline(target, setup, waits.curves["end"].tables.edges, saved)
            for target in setup.settings.targets
            if target.late_after
        }
        self.parts, self.active = list(self._named.values()), bool(self._named)
        self.groups = [("target", name) for name in self._named if self.warnings(name).goes_on]
        self.due = min([each.due for each in self._named.values()], default=math.inf)

    def values(self) -> Saved:
        return Saved({name: each.saved() for name, each in self._named.items()})

    def take(self, rows: Rows) -> None:
        kind, row = rows.kind, rows.first
        for name, each in self._named.items():
            chances = _NONE
            if kind == READ:
                chances = each.tables.cases["chance"][row.slot : row.slot + 1]
            elif kind == PEEK:
                chances = each.peek(rows)
            elif kind in (EVENTS, PASS) or (kind == CLOSE and each.tables.cases["open"][row.slot]):
                chances = each.run(rows, rows.table, self._refreshed)
            elif kind == RESUME:
                each.resume(rows, self._refreshed)
            elif kind == MOVE:
                each.move(row.slot, row.time)
            elif kind == STOP:
                each.warnings.stop()
                each.tables.cases["tick"] = math.inf
            told = zip(rows.predictions or (), none_for_nan(chances.tolist()), strict=False)
            for prediction, chance in told:
                prediction.targets = prediction.targets or self._all.copy()
                prediction.targets[name] = chance
        self.due = min(each.due for each in self._named.values())
        if kind == CLOSE:
            self._refreshed.discard(rows.keys[0])

    @property
    def wants_to_resume(self) -> bool:
        return any(each.tables.cases["open"].any() for each in self._named.values())

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def probabilities(self, name: str) -> Array:
        return self._named[name].tables.cases["chance"]

    def warnings(self, name: str) -> Warnings:
        return self._named[name].warnings

    def factors(self, name: str, read: Rows, wording: Wording) -> list[Factor]:
        """The key's traits, as they lengthen the wait for its end, and the time that is left."""
        case = self._named[name].tables.cases[read.first.slot]
        if case["late"]:
            return [Factor("deadline", 20.0, "the deadline has passed")]
        sooner = trait_factors(self._waits.curves["end"], read.first.slot, 0, wording)
        found = [Factor(each.input, -each.bits, each.text) for each in sooner]
        chance = max(float(case["chance"]), 1e-6)
        rest = math.log2(chance / (1 - chance)) - sum(each.bits for each in found)
        left = duration(float(case["deadline"] - case["last"]))
        return [*found, Factor("deadline", rest, f"{left} were left at its last event")]

    def score(self, name: str, days: float) -> TargetScore:
        t = self._named[name].tables
        head, waiting = t.head.copy()[0], int(t.cases["told"][..., 0].sum())
        return target_score(self.warnings(name), head["calibration"], head["bits"], waiting, days)
