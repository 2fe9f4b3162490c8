"""Finds the targets of a config that can never match. Only `check` refuses them."""

import difflib
import re
from collections.abc import Iterator
from contextlib import suppress

from streamphi.core.options import END, ModelSettings, Target
from streamphi.settings import Settings
from streamphi.settings.inputs import Bins, Input, template_parts
from streamphi.wire.held import bins_in, source_states

_CODE = re.compile(r"-?\d+(\.\d+)?|true|false")


def dead_targets(settings: Settings) -> Iterator[str]:
    """A reason for each target that can match in none of the streams that have it."""
    causes: dict[Target, list[str | None]] = {}
    for model, inputs in _tables(settings):
        for target in model.targets:
            causes.setdefault(target, []).append(_cause(target, model, inputs))
    for target, found in causes.items():
        if all(found):
            yield f"the target {target.name} can never match: {found[0]}"


def dead_symbols(settings: Settings) -> Iterator[str]:
    """A warning for each symbol of a target that no input gives."""
    given: dict[tuple[str, str], bool] = {}
    for model, inputs in _tables(settings):
        for name, symbol in ((t.name, symbol) for t in model.targets for symbol in t.symbols):
            given[name, symbol] = given.get((name, symbol)) or _may_come(symbol, inputs)
    for (name, symbol), comes in given.items():
        if not comes:
            yield f"no input gives the symbol {symbol!r} of the target {name}"


def _tables(settings: Settings) -> Iterator[tuple[ModelSettings, list[Input]]]:
    """Each table of model settings, with the inputs that may feed its streams."""
    inputs = list(settings.inputs)
    targets = any(model.targets for _, model in settings.models())
    if targets and any(given.bins == "auto" for given in inputs):
        chosen = {"only": _chosen_ranges(settings)}
        inputs = [
            each.model_copy(update=chosen) if each.bins == "auto" else each for each in inputs
        ]
    yield settings.model, inputs
    for name, model in settings.streams.items():
        yield model, [given for given in inputs if _may_feed(given, name)]


def _chosen_ranges(settings: Settings) -> tuple[str, ...]:
    """The names of the automatic bins that are stored. Those of any others can't be known."""
    from streamphi.store import Store, StoreError

    with suppress(StoreError), Store(settings.state_dir, write=False) as store:
        states = [state for _, state in source_states(store.remembered()) if "edges" in state]
        return tuple({name: None for state in states for name in bins_in(state).names})
    return ()


def _may_feed(given: Input, table: str) -> bool:
    """Whether the input may feed a stream of this table, whose name may be a filter."""
    parts, start = template_parts(given.stream), re.split("/?[+#]", table)[0]
    if start != table:
        return start.startswith(parts[0][0]) or parts[0][0].startswith(start)
    return _fits(table, given.stream, None)


def _cause(target: Target, model: ModelSettings, inputs: list[Input]) -> str | None:
    if target.within == END and not model.keys_end:
        asks = "late_after" if target.late_after else 'within = "end"'
        return f"{asks} needs end_symbols or marked_ends, which say when a key ends"
    if target.late_after:
        comes = not inputs or any(given.due or _takes_objects(given) for given in inputs)
        return None if comes or target.late_after != "due" else "no input names a due field"
    if target.reading:
        names = [name for given in inputs for name in given.readings]
        if not inputs or any(map(_takes_objects, inputs)):
            return None
        if any(_fits(target.reading, name, None) for name in names):
            return None
        return f"no input gives the reading {target.reading!r}{_hint(target.reading, names)}"
    steps = [target.symbols]
    for pattern in (each for each in model.patterns if each.name == target.pattern):
        steps = [step for step in pattern.steps if "*" not in step]
    for step in steps:
        if not any(_may_come(symbol, inputs) for symbol in step):
            named = [name for given in inputs for name in _named(given)]
            hint = _hint(step[0], named)
            if not hint and any(given.bins == "auto" for given in inputs):
                hint = '. bins = "auto" chooses its own ranges: give edges and labels'
            return f"no input gives {' or '.join(map(repr, step))}{hint}"
    return None


def _takes_objects(given: Input) -> bool:
    """Whether its payloads may be streamphi's own event objects, with any of their fields."""
    of_text = given.format == "text" and not (given.field or given.regex or given.mask)
    return of_text and "{value}" in given.symbol


def _hint(wrong: str, names: list[str]) -> str:
    by_case = {name.lower(): name for name in names if name != wrong}
    near = difflib.get_close_matches(wrong.lower(), by_case, n=1)
    return f". Did you mean {by_case[near[0]]!r}?" if near else ""


def _may_come(symbol: str, inputs: list[Input]) -> bool:
    """Whether an input can give the symbol. Without inputs, any symbol may come."""
    return not inputs or any(_fits(symbol, given.symbol, given) for given in inputs)


def _named(given: Input) -> tuple[str, ...]:
    """The values that an input's settings name."""
    if given.only or given.bins == "auto":
        return given.only
    return given.bins.names if isinstance(given.bins, Bins) else tuple(given.map.values())


def _may_be_value(text: str, given: Input) -> bool:
    if text in _named(given):
        return True
    if given.only or given.bins or text in given.map:
        return False
    # What `map` doesn't list passes as it is, but a device that sends codes sends no words.
    return not given.map or not all(map(_CODE.fullmatch, given.map)) or bool(_CODE.fullmatch(text))


def _fits(text: str, template: str, given: Input | None) -> bool:
    """Whether a template can give this text. `given` limits its `{value}`.

    >>> _fits("alarm 6", "alarm {value}", None), _fits("6", "alarm {value}", None)
    (True, False)
    """
    ends = {0}
    for plain, name in template_parts(template):
        ends = {end + len(plain) for end in ends if text.startswith(plain, end)}
        if name is not None:
            ends = {
                end
                for start in ends
                for end in range(start, len(text) + 1)
                if name != "value" or given is None or _may_be_value(text[start:end], given)
            }
    return len(text) in ends
