"""The quick way for rows whose input only picks columns: each is made an event object at once.

Passing a row through an input takes four times as long, and gives the same event.
"""

from collections.abc import Callable
from typing import Any

from streamphi.files.columns import Table
from streamphi.files.inputs import PLAIN, SOURCES, column_of
from streamphi.settings.inputs import Input, template_parts

Getter = Callable[[dict[str, Any]], Any]

_FIELDS = tuple(name for name in SOURCES if name != "per")  # Those of an event object.
_PICKING = ("field", "symbol", "side", "readings", "where", "time_format", *_FIELDS)


class _NeedsInput(Exception):
    """Only the input itself can read these rows."""


def event_objects(inputs: list[Input], table: Table, own: dict[str, str]) -> Getter | None:
    """A function from a row to its event object, or to None if `where` leaves the row out.

    There is no such function if an input does more than pick columns. `own` has the columns of the
    fields that the input doesn't name.
    """
    given = inputs[0]
    if inputs != [PLAIN.model_copy(update={name: getattr(given, name) for name in _PICKING})]:
        return None
    templates = {name: getattr(given, name) for name in _FIELDS if getattr(given, name)}
    if given.field:
        templates["symbol"] = given.symbol.replace("{value}", f"{{{given.field}}}")
    elif given.has_symbol and not own:
        templates["symbol"] = given.symbol
    try:
        getters = {name: table.getter(column) for name, column in own.items()}
        getters |= {name: _filled(template, table) for name, template in templates.items()}
        sides = [(name, _filled(side, table)) for name, side in given.side.items()]
        readings = [(_plain(name), _cell(path, table)) for name, path in given.readings.items()]
        tests = [(_text(path, table), {*wanted}) for path, wanted in given.where.items()]
    except _NeedsInput:
        return None
    fields = [*getters.items()]
    if len(fields) == 1 and not (sides or tests or readings) and table.own_sides is None:
        symbol_of = getters["symbol"]
        return lambda row: symbol_of(row) or ""  # Bare text is an event too.

    def event_object(row: dict[str, Any]) -> dict[str, Any] | None:
        for get, wanted in tests:
            if get(row) not in wanted:
                return None
        values = {}
        for name, get in fields:
            values[name] = get(row)
        if sides:
            values["side"] = {name: get(row) for name, get in sides}
        if readings:
            numbers = ((name, get(row)) for name, get in readings)
            values["readings"] = {name: each for name, each in numbers if each is not None}
        return values

    return event_object


def _plain(template: str) -> str:
    """The text of a template that draws on no column."""
    parts = template_parts(template)
    if any(path for _, path in parts):
        raise _NeedsInput
    return "".join(text for text, _ in parts)


def _filled(template: object, table: Table) -> Getter:
    """Fills a template from a row. An empty cell makes the whole of it None."""
    if not isinstance(template, str):
        raise _NeedsInput
    parts = template_parts(template)
    if len(parts) == 1 and not parts[0][0] and parts[0][1]:
        return _cell(parts[0][1], table)
    pieces = [(text, _text(path, table) if path else lambda _: "") for text, path in parts]

    def fill(row: dict[str, Any]) -> str | None:
        whole = ""
        for text, get in pieces:
            if (cell := get(row)) is None:
                return None
            whole += text + cell
        return whole

    return fill


def _text(path: str, table: Table) -> Getter:
    """As `_cell`, in a table whose values are all text."""
    if table.own_sides is not None:
        raise _NeedsInput
    return _cell(path, table)


def _cell(path: str, table: Table) -> Getter:
    """Takes a value from a row, if the JMESPath expression is just a column's name."""
    if path != "value" and (column := column_of(path)):
        return table.getter(column)
    raise _NeedsInput
