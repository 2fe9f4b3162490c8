"""The parts that a report is made of: sentences, tables and lists, with users' text marked.

`views/terminal.py` prints parts, and `views/static/parts.js` makes HTML of them.
"""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, Literal

from msgspec import Struct

Kind = Literal[
    # Within a line:
    "span",
    "strong",
    "small",
    "code",
    "name",  # A user's text, such as a key. It is shown whole, with control characters spelt out.
    "symbol",  # The same, but it may be shortened.
    "clock",  # `data` is a Unix time, to be shown in the reader's zone.
    "link",  # `data` has the `stream` that it leads to, and perhaps a `key`.
    "button",  # `data` has a request's `verb` and `fields`, and `choices` of further fields.
    "meter",  # `data` is a share of the full width for each tone.
    # On lines of their own:
    "sentence",
    "title",
    "heading",
    "group",
    "fold",  # Its first part stays in view, and unfolds the others.
    "section",  # Its first part is its title.
    "list",
    "item",
    "table",  # Its first row is the header.
    "row",
    "cell",
    "plot",  # `data` is a `plots.Plot`.
    "trace",  # `data` is a `plots.TracePlot`.
]


class Part(Struct, omit_defaults=True):
    """A piece of a report: a word, a sentence, a table or a whole section."""

    kind: Kind
    content: "list[str | Part]" = []
    tone: str = ""  # What it means, such as "doubt". Each view has its own style for that.
    hint: str | None = None  # For a tooltip.
    id: str | None = None  # Tells an item or a section from the others.
    data: Any = None


Content = str | Part | Iterable["Content"] | bool | None
"""Lists may nest, and False and None are left out, so `late and "overdue"` is content."""


def part(
    kind: Kind,
    *content: Content,
    tone: str = "",
    hint: str | None = None,
    id: str | None = None,
    data: object = None,
) -> Part:
    """A part with its content as one flat list.

    >>> part("sentence", "a", False, ["b", None]).content
    ['a', 'b']
    """
    return Part(kind, [*_flat(content)], tone, hint, id, data)


def _flat(content: Iterable[Content]) -> Iterator[str | Part]:
    for each in content:
        if isinstance(each, str | Part):
            yield each
        elif isinstance(each, Iterable):
            yield from _flat(each)


span = partial(part, "span")
strong = partial(part, "strong")
small = partial(part, "small")
code = partial(part, "code")
name = partial(part, "name")
prose = partial(part, "name", tone="prose")  # Sentences that may hold users' text.
symbol = partial(part, "symbol")
sentence = partial(part, "sentence")
note = partial(part, "sentence", tone="note")
lead = partial(part, "sentence", tone="lead")
heading = partial(part, "heading")
group = partial(part, "group")
item = partial(part, "item")


def section(id: str, title: Content, *content: Content) -> Part:
    return part("section", span(title), content, id=id)


def link(stream: str, key: str | None, *content: Content, current: bool = False) -> Part:
    """A link to the page of a stream or of one of its keys. The `current` one is being shown."""
    return part("link", content, tone="current" * current, data={"stream": stream, "key": key})


def button(text: str, verb: str, fields: Mapping[str, object], choices: object = ()) -> Part:
    """A button that sends a request. `choices` are pairs of a label and further fields."""
    return part("button", text, data={"verb": verb, "fields": fields, "choices": choices})


def bar(label: Content, shares: dict[str, float], value: str, tone: str = "") -> Part:
    """One row of a bar chart. `shares` has the length of each of the bar's pieces, by tone."""
    meter = part("meter", data=shares)
    return group(span(label, tone="name"), meter, span(value, tone="value"), tone=f"bar {tone}")


def table(
    header: Sequence[Content],
    rows: Iterable[Sequence[Content]],
    numbers: Container[int] | None = None,
) -> Part:
    """A table. `numbers` are the columns that hold figures: by default, all but the first."""
    figures = range(1, len(header)) if numbers is None else numbers

    def row(cells: Sequence[Content]) -> Part:
        tones = ("number" * (column in figures) for column in range(len(header)))
        return part("row", (part("cell", c, tone=t) for c, t in zip(cells, tones, strict=True)))

    return part("table", map(row, [header, *rows]))


def plain(content: str | Part) -> str:
    """A line's words, without its styles.

    >>> plain(span("for ", strong(name("k"))))
    'for k'
    """
    return content if isinstance(content, str) else "".join(map(plain, content.content))


def joined(glue: str, items: Iterable[Content]) -> list[Content]:
    """As `str.join`, for content. Items that are False or None are left out."""
    pieces: list[Content] = [piece for each in items if each for piece in (glue, each)]
    return pieces[1:]
