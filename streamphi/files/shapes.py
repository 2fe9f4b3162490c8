"""Files whose lines are plainly not symbols, known by their first lines."""

import re

from streamphi.files.source import FileError, Source

_XML_START = re.compile(r"<\?xml\s|<!DOCTYPE\s|<!--", re.IGNORECASE)
_TAG = re.compile(r"<[A-Za-z][\w:.-]*[\s/>]")
_JSON_FIELD = re.compile(r'\{?\s*"[^"]*"\s*:')
_YAML_FIELD = re.compile(r"( *)(- )?[\w.-]+:(\s|$)")
# A clock, a date, or the digits of either at the start of a line.
_STAMP = re.compile(r"\d:\d\d:\d\d|\d{4}[-/.]\d\d[-/.]\d\d|^\W?\d{6,}[\s.]|^\[ *\d+\.\d{3,}\]")
_START = 200  # Characters at the start of a line, where a log has its time.
_FEWEST_LINES = 3  # With fewer, it says nothing that they all differ.
_ANYWAY = "--format lines takes each line as a symbol"


def is_xml(source: Source) -> bool:
    """Whether the file is XML. Symbols may stand in angle brackets too, but are never closed."""
    lines = _filled(source)
    closed = any("</" in line or "/>" in line for line in lines)
    return bool(_XML_START.match(lines[0]) or (closed and _TAG.match(lines[0])))


def other_xml() -> FileError:
    return FileError(f"is XML, but no XES log: save its events as CSV or JSON Lines. {_ANYWAY}")


def refuse_indented_json(source: Source) -> None:
    """Refuses an indented JSON object, some of whose lines would pass for events."""
    first, *rest = _filled(source)
    if first.startswith("{") and rest and _JSON_FIELD.match(rest[0]) and rest[0][0] != "{":
        raise FileError(
            "is JSON that spreads an object over many lines: make it JSON Lines with jq -c . or, "
            "if the events are a list inside it, with jq -c '.NAME[]'"
        )


def refuse_yaml(source: Source) -> None:
    """Refuses YAML. Symbols may have a colon too, but aren't indented."""
    fields = [field for text in source.head if (field := _YAML_FIELD.match(text))]
    if 2 * len(fields) > len(_filled(source)) and len({field[1] for field in fields}) > 1:
        raise FileError(f"looks like YAML: save its events as CSV or JSON Lines. {_ANYWAY}")


def refuse_log(source: Source) -> None:
    """Refuses a raw log. Lines that hold their own time never come again, so they teach nothing."""
    lines = [line[:_START] for line in _filled(source)]
    stamped = [line for line in lines if _STAMP.search(line) and re.search(r"[\s,;|]", line)]
    mostly = 2 * len({*stamped}) > len(lines) >= _FEWEST_LINES
    if mostly and stamped[0] == lines[0]:
        raise FileError(
            "has a time on each line, like a raw log or a table without a header: give --mask to "
            f"learn the lines' templates, or --regex to pick out their parts. {_ANYWAY}"
        )


def _filled(source: Source) -> list[str]:
    return [text.strip() for text in source.head if text.strip()]
