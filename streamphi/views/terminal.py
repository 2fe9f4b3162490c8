"""The parts of a report, laid out for a terminal. No text is read as markup or control codes."""

from collections.abc import Iterator
from datetime import datetime

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from streamphi.reports.layout import Content, Part, group, span
from streamphi.reports.wording import printable, symbol_words

_LONGEST_NAME = 300  # A few lines. Only a session's verdict is longer.
_STYLES = {  # By tone, or else by kind.
    **dict.fromkeys(("strong", "title", "verdict", "likely"), "bold"),
    **dict.fromkeys(("small", "note", "muted"), "dim"),
    **dict.fromkeys(("doubt", "surprise-1"), "yellow"),
    **dict.fromkeys(("raised", "surprise-2"), "bold red"),
    "surprise-3": "bold white on red",
    "cleared": "green",
    "key": "cyan",
    "wait": "blue",
    "target": "magenta",
}


def line(*content: Content) -> Text:
    """Content that fits within a line, as styled text."""
    return _text(span(content))


def lines(*content: Content) -> Group:
    """Sentences, tables and sections, one below the other."""
    return Group(*_blocks(group(content)))


def _text(part: str | Part) -> Text:
    if isinstance(part, str):
        return Text(part)
    style = _STYLES.get(part.tone) or _STYLES.get(part.kind, "")
    if part.kind == "clock":
        return Text(f"{datetime.fromtimestamp(part.data):%Y-%m-%d %H:%M:%S}")
    text = Text.assemble(*map(_text, part.content), style=style)
    if part.kind == "symbol":
        return Text(symbol_words(text.plain), style)
    return Text(printable(text.plain, _LONGEST_NAME), style) if part.kind == "name" else text


def _parts(part: Part) -> list[Part]:
    return [span(each) if isinstance(each, str) else each for each in part.content]


def _blocks(part: Part) -> Iterator[RenderableType]:
    if part.kind == "table":
        yield _table(*map(_parts, _parts(part)))
    elif part.kind == "section":
        title, *content = part.content
        yield Text.assemble("\n", _text(title), style="bold")
        yield from _blocks(group(content))
    elif part.kind == "group":
        for each in _parts(part):
            yield from _blocks(each)
    else:
        yield _text(part)


def _table(header: list[Part], *rows: list[Part]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for cell in header:
        number = cell.tone == "number"
        table.add_column(_text(cell), justify="right" if number else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_text, row))
    return table
