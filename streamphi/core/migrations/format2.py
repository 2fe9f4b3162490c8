"""Migrates a learner's snapshot from format 2, in which most sections had no version.

The layouts here are frozen copies of that release's. Its times were Unix seconds, and so they stay:
the axis begins with an origin of 0. The alerts that stood move into the book, and get their ids.
"""

import math
from typing import Any

import msgspec
import numpy as np

from streamphi.core.alerts.book import alert_id
from streamphi.core.kit.compiling import Array, doubled, grown, layout
from streamphi.core.kit.packing import Section, columns_of, newer, pack, require, version_of
from streamphi.core.migrations import blend1
from streamphi.core.migrations.nested2 import curve, tally, warnings
from streamphi.core.options import ModelSettings
from streamphi.core.values import Alert, DamagedSnapshot, Snapshot

Fields = dict[str, Any]
_BLANK = 1
_CELL = layout(trials="<f8", ended="<f8", lasted="<f8")
_WAIT = layout(since="<f8", limit="<f8", due="<f8")
# fmt: off
_RHYTHM = layout(
    seen="<f8", time="<f8", total="<f8", squares="<f8", longest="<f8", excused="<f8", known="<i8",
    late="<i8",
)
_HISTORY = layout(
    events="<i8", surprise_bits="<f8", first_time="<f8", last_time="<f8", symbols=("<u2", 16),
    resting="<u4", partial="<u4",
)
# fmt: on


def migrate(old: Snapshot, settings: ModelSettings) -> Snapshot:
    """`settings` are the snapshot's own."""
    new = {name: body for name, body in old.items() if "." not in name}
    if "blend" in new and version_of(new["blend"]) == 1:
        new["blend"] = blend1.upgraded(new)
    if "counts" in new:
        new["counts"] = _counts(new)
    try:
        return new | _Stages(old, settings).sections()
    except (TypeError, AttributeError) as error:
        raise DamagedSnapshot(f"the snapshot can't be read: {error!r:.200}") from error


def _counts(snapshot: Snapshot) -> bytes:
    """Counts that have aged take no discount, even if the stream no longer ages them."""
    columns = Section(snapshot, "counts", 1).take_all()
    if (columns["cells.count"] % 1).any():
        columns["head.discount"] = np.zeros(1)
    return pack(1, None, columns)


def _head(table: str, fields: Fields) -> dict[str, Array]:
    """The columns of a table with one row. None, and what is left out, keep their defaults."""
    return {f"{table}.{name}": np.array([v + 0]) for name, v in fields.items() if v is not None}


class _Stages:
    """`names` has each open key by its slot, and `standing` gathers the alerts."""

    def __init__(self, snapshot: Snapshot, settings: ModelSettings) -> None:
        self.settings, self.standing = settings, list[Fields]()
        dotted = (name for name in snapshot if "." in name)
        self.old = {n.partition(".")[2]: msgspec.msgpack.decode(snapshot[n]) for n in dotted}
        keys = self.old["keys"]
        self.names = {0: None, **dict(zip(keys["slots"], keys["names"], strict=True))}
        self.length = doubled(2, max([0, *keys["slots"], *keys["free"]]) + 1)
        require(self.length <= 4 * (len(keys["slots"]) + len(keys["free"]) + 2), "keys")

    def sections(self) -> Snapshot:
        makers = {
            "keys": self._keys,
            "clock": self._clock,
            "patterns": self._patterns,
            "sessions": self._sessions,
            "silence": self._silence,
            "overdue_symbols": self._overdue_symbols,
            "unusual": self._unusual,
            "counted_targets": self._targets,
            "timed_targets": self._targets,
            "waits": self._waits,
            "overdue_keys": self._overdue_keys,
            "precursors": self._precursors,
            "key_histories": self._histories,
        }
        for name in self.old.keys() - makers.keys():
            raise newer(f"it has the section {name}")
        new = {
            name: make(dict(self.old[name])) for name, make in makers.items() if name in self.old
        }
        for fields in self.standing:
            fields["alert_id"] = alert_id(msgspec.convert(fields, Alert))
        return new | {"alerts": pack(1, {"standing": self.standing}, {})}

    def _stand(self, *alerts: Fields | None) -> None:
        self.standing += filter(None, alerts)

    def _keys(self, old: Fields) -> bytes:
        table = np.zeros(
            self.length, layout(touched="f8", time="f8", era="i8", turn="i8", status="i4")
        )
        slots, free, unkeyed = old["slots"], old["free"], old["unkeyed"] or {}
        table["time"] = math.nan
        table["turn"][free + slots] = np.arange(len(free) + len(slots)) + 1
        table["status"][slots], table["status"][slots[: old.get("resting", 0)]] = 1, 2
        table["touched"][slots] = old["touched"]
        table["time"][[0, *slots]] = [unkeyed.get("time"), *old["times"]]
        table["era"][[0, *slots]] = [unkeyed.get("era", 0), *old["eras"]]
        head = {name: old.get(name) for name in ("era", "evicted", "expired", "longest_pause")}
        columns = _head("head", head | {"turns": len(free) + len(slots)})
        named = dict(zip(old["names"], slots, strict=True))
        return pack(1, named, columns | columns_of("slots", table))

    def _clock(self, old: Fields) -> bytes:
        clock, held, latest = dict(old["clock"]), old.get("held"), old["latest"]
        for name, field in (("times", "odd_time"), ("offsets", "odd_offset")):
            dissent = clock.pop(name, None) or {}
            clock[field], clock[f"{field}s"] = dissent.get("value"), dissent.get("count")
        clock["anchor"], clock["anchored_at"] = clock.get("anchor") or (None, None)
        slots = {key: slot for slot, key in self.names.items()}
        clock["apart"] = slots.get(clock.get("apart"), _BLANK)
        values: Fields = {"latest": [latest.get(n) for n in ("key", "symbol", "surprise_bits")]}
        if held:
            arrival = math.nan if held["arrival"] is None else held["arrival"]
            values["doubt"] = {"time": held["time"], "arrival": arrival, "closed": held["closed"]}
            values["doubt"]["event"] = held["step"] and self._doubted(held["step"])
        return pack(1, values, _head("clock", clock))

    def _doubted(self, step: Fields) -> Fields:
        row = {
            name: step[name] + 0 for name in ("slot", "ends", "minute", "state", "surprise_bits")
        }
        marks = {
            each["rule"]: 2 * step["progress"][at] + (step["matched"] >> at & 1)
            for at, each in enumerate(self.old["patterns"].get("patterns", ()))
        }
        named = {name: step[name] for name in ("key", "symbol", "sides")}
        return named | {"row": row | {"symbol": step["code"]}, "marks": marks}

    def _patterns(self, old: Fields) -> bytes:
        """Times were kept without all that the clock had been set by."""
        partials, timed = {}, {p.rule: isinstance(p.within, str) for p in self.settings.patterns}
        for each in old.get("patterns", ()):
            by = old["clock_set"] * timed.get(each["rule"], 0)
            partials[each["rule"]] = [
                (self.names[slot], (last + by, [start + by for start in starts]))
                for slot, (last, starts) in each["partials"].items()
                if slot in self.names
            ]
        return pack(1, {"partials": partials}, {})

    def _sessions(self, old: Fields) -> bytes:
        self._stand(old.pop("standing"))
        still = [each for slot, each in old["open"].items() if self.names.get(slot, 0) == each[0]]
        return pack(1, old | {"open": still}, {})

    def _silence(self, old: Fields) -> bytes:
        self._stand(standing := old.pop("standing"))
        cells = np.frombuffer(old.pop("cells", b""), _CELL)
        old["alerted"], old["alerted_before"] = old.get("alerted", (0, 0))
        old.pop("gaps", None)
        head = _head("head", old | {"standing": bool(standing)})
        return pack(1, {}, head | (columns_of("cells", cells) if len(cells) else {}))

    def _overdue_symbols(self, old: Fields) -> bytes:
        self._stand(*old.get("standing", ()))
        symbols = np.frombuffer(old.get("symbols", b""), _RHYTHM)
        head = _head("head", old.get("head", {}) | {"symbols": len(symbols)})
        return pack(1, {}, head | columns_of("symbols", grown(symbols, len(symbols) + 1)))

    def _unusual(self, old: Fields) -> bytes:
        self._stand(old.pop("standing"))
        return pack(1, old, {})

    def _targets(self, old: Fields) -> bytes:
        telling = "target" in self.settings.alerts
        tells = {t.name: telling and bool(t.threshold or t.budget) for t in self.settings.targets}
        for each in old["curves"]:
            each["body"] = curve(each["body"], self.length)
            for entry in each["warnings"]:
                entry[2], standing = warnings(entry[2], self.length, tells.get(entry[0], False))
                self._stand(*standing)
        return pack(1, {"curves": old["curves"]}, {})

    def _waits(self, old: Fields) -> bytes:
        curves = {name: curve(body, self.length) for name, body in old.get("curves", {}).items()}
        return pack(1, {"curves": curves}, {})

    def _overdue_keys(self, old: Fields) -> bytes:
        self._stand(*old.pop("standing", ()))
        waits = np.frombuffer(old.pop("waits", b""), _WAIT)
        return pack(1, {}, _head("head", old) | (columns_of("waits", waits) if len(waits) else {}))

    def _precursors(self, old: Fields) -> bytes:
        targets = {asked: tally(asked, body) for asked, body in old.get("targets", {}).items()}
        return pack(1, {"targets": targets}, {})

    def _histories(self, old: Fields) -> bytes:
        places = np.frombuffer(old["places"], "<u4")[: self.length]
        table = np.frombuffer(old["histories"], _HISTORY)[grown(places, self.length)]
        fields = [name for name in _HISTORY.names or () if name != "resting"]
        return pack(1, {}, columns_of("keys", table, fields))
