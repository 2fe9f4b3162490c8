"""What an input keeps when the config is edited, whether at a reload or between two runs.

An input's entries in the memory are named after the settings that it first had. The memory also
lists the inputs with those names, so that an edited input can take over its predecessor's.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

import msgspec

from streamphi.core.values import Event
from streamphi.settings.inputs import Input
from streamphi.wire.remembered import RememberedValues, entry_name
from streamphi.wire.rules import Rule
from streamphi.wire.topics import disjoint

INPUTS_ENTRY = "kept:inputs.json"
_EVENTS_AT_ONCE = 2000  # That former inputs release with one message.

Table = dict[str, Any]  # An input's settings as JSON.


class _Listed(msgspec.Struct):
    """An input, and the names of its last values and of its automatic bins."""

    settings: Table
    last: str
    bins: str


class Edits:
    """The difference between the stored inputs and these `rules`, which it gives their `names`.

    `make_rule` builds a rule for an input that is gone, to release its held readings.
    """

    def __init__(
        self, rules: Sequence[Rule], memory: RememberedValues, make_rule: Callable[[Input], Rule]
    ) -> None:
        self._memory = memory
        before = msgspec.convert(memory.get(INPUTS_ENTRY) or [], list[_Listed])
        self._current = _rename([rule for rule in rules if rule.remembers], before)
        self.names = {rule: rule.names for rule in rules}
        in_use = {listed.bins for listed in self._current if listed.settings["bins"] == "auto"}
        automatic = {listed.bins: listed for listed in before if listed.settings["bins"] == "auto"}
        self._former = [listed for name, listed in automatic.items() if name not in in_use]
        self._left_over = self._release(make_rule)
        self.pending = bool(before or self._current)  # Whether `carry_out` has work to do.

    def carry_out(self) -> list[tuple[str, list[Event]]]:
        """Store the list of inputs, and give some of the events that former inputs still hold."""
        batches = []
        count = 0
        for stream, events in self._left_over:
            batches.append((stream, events))
            if (count := count + len(events)) >= _EVENTS_AT_ONCE:
                break
        else:
            self._former = []
            self.pending = False
        self._memory.put(INPUTS_ENTRY, self._current + self._former)
        return batches

    def _release(self, make_rule: Callable[[Input], Rule]) -> Iterator[tuple[str, list[Event]]]:
        for listed in self._former:
            steps = {name: listed.settings[name] for name in ("bins", "changes_only", "debounce")}
            steps["lasts"] = listed.settings.get("lasts", "0s")
            rule = make_rule(Input(topic=("#",), **steps))
            rule.names = listed.last, listed.bins
            yield from rule.release_all()


def _rename(rules: list[Rule], before: list[_Listed]) -> list[_Listed]:
    """Give each rule the names of the most alike earlier input that no other rule has taken."""
    tables = [rule.input.model_dump(mode="json") for rule in rules]
    likeness = {
        (new, old): _likeness(tables[new], before[old].settings)
        for new, old in product(range(len(rules)), range(len(before)))
        if _may_succeed(tables[new], before[old].settings)
    }
    predecessors: dict[int, int] = {}
    for new, old in sorted(likeness, key=likeness.__getitem__, reverse=True):
        if new not in predecessors and old not in predecessors.values():
            predecessors[new] = old

    owners: dict[str, str] = {}
    for new in dict.fromkeys([*predecessors, *range(len(rules))]):
        last, bins = own_last, _ = rules[new].first_names
        if new in predecessors:
            listed = before[predecessors[new]]
            last = listed.last
            if _bins_mean(tables[new]) == _bins_mean(listed.settings):
                bins = listed.bins
        # Two inputs that shared a last value would hide each other's changes.
        while owners.setdefault(last, own_last) != own_last:
            last = entry_name(last)
        rules[new].names = last, bins
    return [_Listed(table, *rule.names) for table, rule in zip(tables, rules, strict=True)]


def _may_succeed(new: Table, old: Table) -> bool:
    """Whether both read the same field, in messages that can meet both `where` tables."""
    conditions = new["where"].keys() & old["where"].keys()
    overlap = all({*new["where"][path]} & {*old["where"][path]} for path in conditions)
    same = all(new[name] == old[name] for name in ("format", "each", "field"))
    return overlap and same and bool(new["symbol"]) == bool(old["symbol"])


def _likeness(new: Table, old: Table) -> tuple[bool, int]:
    """Whether the inputs have a topic in common, and how many of their settings are equal."""
    common = any(len(disjoint([a, b])) == 1 for a, b in product(new["topic"], old["topic"]))
    return common, sum(old.get(name) == value for name, value in new.items())


def _bins_mean(table: Table) -> tuple[object, ...]:
    """The settings that say which readings share automatic bins."""
    return table["bins"], table["stream"], table["symbol"], table["key"] is None
