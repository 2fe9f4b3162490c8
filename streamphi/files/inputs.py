"""The input that reads a file's rows: the config's, if one fits, with the user's options over it.

A row is read as a message whose fields are its columns. It has no topic.
"""

import json
from collections.abc import Iterator
from typing import Any

import jmespath
import regex

from streamphi.files.columns import ReadOptions, Table, folded, pieces
from streamphi.files.source import Source
from streamphi.settings import Settings
from streamphi.settings.inputs import NO_READING, TOPIC_PART, Input, Side
from streamphi.wire.decoder import Decoder
from streamphi.wire.fields import placeholders
from streamphi.wire.topics import matches

ROWS = "rows"
"""The topic of the message that stands for a row, and its stream unless a column says which."""

PLAIN = Input(topic=(ROWS,), stream=ROWS, ignore=())
"""The input that takes every value as it stands."""

SOURCES = ("key", "id", "time", "due", "per", "action", "reward")
# In these JMESPath nodes, all but the first child read what that one found, and not the row.
_CHAINS = ("subexpression", "pipe", "projection", "filter_projection", "value_projection")


def feeding(settings: Settings, stream: str) -> list[Input]:
    """The config's inputs of text that may feed the stream."""

    def feeds(given: Input) -> bool:
        if given.stream == "{topic}":
            return any(matches(topic, stream) for topic in given.topic)
        return Decoder(settings.model_copy(update={"inputs": (given,)})).may_feed(stream)

    return [given for given in settings.inputs if given.format == "text" and feeds(given)]


def inputs_for(
    source: Source, table: Table, options: ReadOptions, settings: Settings, stream: str
) -> list[Input]:
    """The inputs that each row passes. There are several only if they share topic and stream."""
    fed = feeding(settings, stream)
    # Without --stream, the file's name is a poor guide and its columns are a better one.
    considered = fed if options.stream else settings.inputs
    reading = [given for given in considered if _reads_columns(given, table, options)]
    reading = reading or [given for given in fed if _reads_payload(given, options)]
    chosen = reading or fed
    adapted = [_adapted(given, table, options, bool(reading)) for given in chosen]
    topics = ", ".join(dict.fromkeys(topic for given in chosen for topic in given.topic))
    if len({(given.topic, given.stream) for given in chosen}) > 1 or not reading:
        if any(each != adapted[0] for each in adapted):
            source.warnings.append(f"the inputs on {topics} differ, so none of them was applied")
            adapted = []
        del adapted[1:]
    if adapted:
        lacked = ", ".join(_lacked(chosen[0], adapted[0], table))
        without = f", but the file has no column for its {lacked}" if lacked else ""
        source.notes.append(f"read by the input on {topics}{without}")
    return adapted or [_adapted(PLAIN, table, options, reads_value=False)]


def columns_read(given: Input) -> set[str]:
    """The names of all the columns that an input may look at."""
    templates = [given.symbol, given.stream, *(getattr(given, name) for name in SOURCES)]
    paths = [given.each, given.field, *given.where, *given.readings.values()]
    templates += given.readings
    for side in given.side.values():
        if isinstance(side, Side):
            paths.append(side.field)
        else:
            templates.append(side)
    paths += [path for template in templates for path in _paths(template)]
    return {name for path in paths if path for name in columns_in(path)} - {*groups_of(given.regex)}


def columns_in(path: str) -> set[str]:
    """The columns at which a JMESPath expression starts.

    >>> sorted(columns_in("not_null(after.label, event)"))
    ['after', 'event']
    """

    def starts(node: Any) -> set[str]:
        if node["type"] == "field":
            return {node["value"]}
        children = node["children"][: 1 if node["type"] in _CHAINS else None]
        return {name for child in children if isinstance(child, dict) for name in starts(child)}

    return starts(jmespath.compile(path).parsed)


def column_of(path: str) -> str | None:
    """The column that a JMESPath expression names, if that is all that it does.

    >>> column_of('"flow rate"'), column_of("flow"), column_of("meter.flow")
    ('flow rate', 'flow', None)
    """
    return next((name for name in columns_in(path) if path in (name, path_of(name))), None)


def groups_of(pattern: str | None) -> list[str]:
    return [*regex.compile(pattern).groupindex] if pattern else []


def template_of(columns: str, value_at: int | None = None) -> str:
    """An option's column or template, as an input's template with `{value}` at that place.

    >>> template_of("case id"), template_of("{room}:{state}", value_at=1)
    ('{"case id"}', '{"room"}:{value}')
    """
    template = ""
    for place, (text, column) in enumerate(pieces(columns)):
        template += text.replace("{", "{{").replace("}", "}}")
        if column:
            template += "{value}" if place == value_at else f"{{{path_of(column)}}}"
    return template


def path_of(column: str) -> str:
    return json.dumps(column).replace("{", r"\u007b").replace("}", r"\u007d")


def _paths(template: str | None) -> set[str]:
    return placeholders(template or "") - {"value"}


def _needs_topic(template: str | None) -> bool:
    return any(map(TOPIC_PART.fullmatch, _paths(template)))


def _found(paths: set[str], given: Input, table: Table) -> bool:
    """Whether each of the paths starts at a column, or at a group of the input's regex."""
    known = {*groups_of(given.regex)}
    return bool(given.each) or all(
        any(name in known or table.has(name) for name in columns_in(path)) for path in paths
    )


def _value_paths(given: Input) -> set[str]:
    """The fields that an input makes its symbols of."""
    paths = {given.each} if given.each else {given.field or "", *_paths(given.symbol)}
    return paths - {"", *groups_of(given.regex)}


def _reads_columns(given: Input, table: Table, options: ReadOptions) -> bool:
    """Whether the input makes its symbols of fields that the file has, and --symbol agrees."""
    if given.format == "text" and not given.has_symbol:
        return any(columns_in(path) for _, path in _readings(given, table))
    if given.format != "text" or _needs_topic(given.symbol) or not (paths := _value_paths(given)):
        return False
    if options.symbol is None:
        return _found(paths, PLAIN, table)
    fields = {given.field, *columns_in(given.field)} if given.field and not given.each else set()
    return folded(options.symbol) in map(folded, fields)


def _reads_payload(given: Input, options: ReadOptions) -> bool:
    """Whether the input reads a bare value, which the symbol's column can stand for."""
    return given.has_symbol and not _value_paths(given) and "{" not in (options.symbol or "")


def _adapted(given: Input, table: Table, options: ReadOptions, reads_value: bool) -> Input:
    """The input as it applies to rows. Unless it `reads_value`, a column is the symbol as it is."""
    changes: dict[str, Any] = {"topic": (ROWS,), "exclude": (), "stream": ROWS}
    if options.stream and (paths := _paths(given.stream)) and _found(paths, given, table):
        changes["stream"] = ROWS if _needs_topic(given.stream) else given.stream
    for name in SOURCES:
        template = getattr(given, name)
        usable = not _needs_topic(template) and _found(_paths(template), given, table)
        changes[name] = template if usable else None
        if column := getattr(options, name, None):
            changes[name] = template_of(column)
    same_time = options.time is None or given.time == f"{{{options.time}}}"
    changes["time_format"] = options.time_format or (given.time_format if same_time else None)
    changes["side"] = dict(_sides(given, table, options))
    where = {path: wanted for path, wanted in given.where.items() if _found({path}, given, table)}
    for column, _ in options.where:
        where[path_of(column)] = tuple(value for name, value in options.where if name == column)
    changes["where"] = where
    named = {column.replace("{", "{{").replace("}", "}}"): column for column in options.readings}
    changes["readings"] = dict(_readings(given, table)) if reads_value else {}
    changes["readings"] |= {name: path_of(column) for name, column in named.items()}
    base = given if reads_value else PLAIN
    changes["regex"] = options.regex or base.regex
    changes["mask"] = options.mask or base.mask
    if options.bins:
        changes |= {"bins": options.bins, "only": (), "ignore": base.ignore or NO_READING}
    adapted = base.model_copy(update=changes)
    if options.symbol is None and _value_paths(base):
        return adapted
    if adapted.readings and not _has_symbol(adapted, table, options):
        searched = path_of(_searched(table)) if adapted.regex else None
        return adapted.model_copy(update={"symbol": "", "field": searched})
    adapted = adapted.model_copy(update={"symbol": adapted.symbol or PLAIN.symbol})
    return adapted.model_copy(update=_value(adapted, table, options.symbol))


def _readings(given: Input, table: Table) -> Iterator[tuple[str, str]]:
    """The input's readings that the file has columns for, each as its name and its field."""
    for name, path in given.readings.items():
        if path != "@" and _found({path, *_paths(name)}, given, table) and not _needs_topic(name):
            yield name, path


def _has_symbol(given: Input, table: Table, options: ReadOptions) -> bool:
    """Whether rows with readings have a symbol too."""
    if options.symbol or given.mask or given.bins:
        return True
    if given.regex:
        return not {"value", "symbol"}.isdisjoint(groups_of(given.regex))
    is_reading = folded(table.symbol) in map(folded, options.readings)
    return given.has_symbol and table.has(table.symbol) and not is_reading


def _searched(table: Table) -> str:
    """The column whose text a regex is tried on."""
    return next((name for name in ("line", "message") if table.has(name)), table.symbol)


def _sides(given: Input, table: Table, options: ReadOptions) -> Iterator[tuple[str, Side | str]]:
    """The side values by name. One that comes from a topic is sought in the column of its name."""
    for column in options.side:
        yield column, f"{{{path_of(column)}}}"
    for name, side in given.side.items():
        if isinstance(side, str):
            side = f"{{{path_of(name)}}}" if _needs_topic(side) else side
        elif side.topic:
            side = side.model_copy(update={"topic": None, "field": path_of(name)})
        if name not in options.side or _found(_side_paths(side), given, table):
            yield name, side


def _side_paths(side: Side | str) -> set[str]:
    return _paths(side) if isinstance(side, str) else {side.field or "@"}


def _value(given: Input, table: Table, symbol: str | None) -> dict[str, str | None]:
    """The settings with which an input finds its value in the symbol's column."""
    groups = groups_of(given.regex)
    searched = _searched(table) if groups else table.symbol
    columns = [column for _, column in pieces(symbol or searched)]
    last = max((place for place, column in enumerate(columns) if column), default=0)
    column, changes = columns[last] or "", dict[str, str | None]()
    if symbol and "{" in symbol:
        # These steps work on one value, which is the template's last column.
        stepped = given.mask or given.bins or (given.regex and column not in groups)
        changes["symbol"] = template_of(symbol, last if stepped else None)
        if not stepped:
            return changes | {"field": path_of(searched) if groups else None}
    if column not in groups:
        searched = column
    wanted = (column, given.field, "value", "symbol")
    if group := next((name for name in wanted if name in groups), None):
        # `field` names either the text to search or the group, so `each` hands over the text.
        return changes | {"each": f"[{path_of(searched)}]", "field": group}
    return changes | {"field": path_of(searched)}


def _lacked(given: Input, adapted: Input, table: Table) -> Iterator[str]:
    """The settings of the config's input that found no column."""
    yield from (name for name in SOURCES if getattr(given, name) and not getattr(adapted, name))
    yield from (f"where.{path}" for path in given.where if path not in adapted.where)
    yield from (f"readings.{name}" for name in given.readings if name not in adapted.readings)
    for name in given.side:
        if not _found(_side_paths(adapted.side[name]), adapted, table):
            yield f"side.{name}"
