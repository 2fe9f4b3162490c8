"""A file's numbers as the names of their bins, by the same steps as an input's."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Literal

from streamphi.core.values import symbol_text
from streamphi.files.source import Row, Source
from streamphi.settings.inputs import Bins, Reading
from streamphi.wire.auto_bins import choose_bins
from streamphi.wire.held import HeldReadings
from streamphi.wire.naming import ValueNamer
from streamphi.wire.numbers import reading
from streamphi.wire.remembered import RememberedValues
from streamphi.wire.skips import Skip

_KEYS = 100_000  # Whose last bin is kept for hysteresis: ten times what a stream holds by default.


def binned(source: Source, rows: Iterable[Row], given: Bins | Literal["auto"]) -> Iterator[Row]:
    """The rows, each with its bin as the symbol."""
    memory = RememberedValues(_KEYS)
    namer = ValueNamer(Reading(bins=given), memory)
    numbers = _numbers(source, rows, namer)
    bins, head = _chosen(numbers, HeldReadings(memory, "")) if given == "auto" else (given, [])
    if bins is None:
        return
    if given == "auto":
        edges = ", ".join(map(symbol_text, bins.edges))
        source.notes.append(f"bins = {{ edges = [{edges}], hysteresis = {bins.hysteresis:g} }}")
    names = bins.names
    for line, event in chain(head, numbers):
        index = namer.bin(bins, event["symbol"], event.get("key"))
        memory.changes()  # Nothing stores them here, and they would pile up.
        yield line, event | {"symbol": names[index]}


def _numbers(source: Source, rows: Iterable[Row], namer: ValueNamer) -> Iterator[Row]:
    for line, event in rows:
        try:
            if event["symbol"] is None:
                raise Skip("empty")
            yield line, event | {"symbol": reading(namer.mapped(event["symbol"]))}
        except Skip as skip:
            source.skip(skip.reason, line)


def _chosen(rows: Iterator[Row], held: HeldReadings) -> tuple[Bins | None, list[Row]]:
    """The bins, and the rows read for them. A short file has them chosen from all its rows."""
    head = []
    for line, event in rows:
        head.append((line, event))
        time = event.get("time")
        with suppress(Skip):
            return held.take("", event["symbol"], time if type(time) is float else None)[0], head
    return choose_bins([event["symbol"] for _, event in head]) if head else None, head
