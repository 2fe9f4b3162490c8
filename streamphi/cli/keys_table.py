"""The open keys as a table. A user's text goes in as `Text`, so that none is read as markup."""

import sys
from datetime import datetime

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from streamphi.cli.figures import duration
from streamphi.core.ranked import OVERDUE, OpenKey, RankedKeys
from streamphi.reports.wording import counted, percent, printable
from streamphi.views.drawing import likeliest

_UNKNOWN = "?"
_SHOWN_SYMBOLS, _LONGEST_SYMBOL = 4, 24  # What fits a wide terminal beside the other columns.
_PIPE_WIDTH = 100_000  # So that each key is one line for grep.


def print_keys(answer: object) -> None:
    ranked = msgspec.convert(answer, RankedKeys)
    console = Console(width=None if sys.stdout.isatty() else _PIPE_WIDTH)
    title = f"{printable(ranked.stream)} has {counted(ranked.open, 'open key')}"
    if not ranked.keys:
        console.print(Text(f"{title}."))
        return
    console.print(Text(f"{title}. The worst by {printable(ranked.by)}:"))
    table = Table(box=None, pad_edge=False, header_style="dim")
    for name in ("key", printable(ranked.by), "events", "last event", "latest symbols", "next"):
        table.add_column(Text(name), overflow="fold")
    table.columns[1].justify = table.columns[2].justify = "right"
    for each in ranked.keys:
        table.add_row(
            Text(printable(each.key), "cyan"),
            _score(each, ranked.by),
            _UNKNOWN if each.events is None else f"{each.events:,}",
            _moment(each.last_time),
            Text(_symbols(each)),
            _next(each),
        )
    console.print(table)
    if any(each.score is None for each in ranked.keys):
        console.print(f"{_UNKNOWN} is unknown: there is no evidence yet.", style="dim")
        if ranked.by == OVERDUE and ranked.keys[0].prediction.next_in is None:
            console.print('Overdue needs the setting time = "arrival" or "event".', style="dim")


def _score(each: OpenKey, by: str) -> str:
    if each.score is None:
        return _UNKNOWN
    if by in (each.prediction.targets or {}):
        return percent(each.score)
    return f"{each.score:,.2f}×" if by == OVERDUE else f"{each.score:+,.1f} bits"  # noqa: RUF001


def _moment(time: float | None) -> str:
    if time is None:
        return _UNKNOWN
    return datetime.fromtimestamp(time).astimezone().strftime("%Y-%m-%d %H:%M:%S")


def _symbols(each: OpenKey) -> str:
    shown = [printable(symbol, _LONGEST_SYMBOL) for symbol in each.symbols[-_SHOWN_SYMBOLS:]]
    return ", ".join(["…"] * (len(shown) != each.events) + shown)


def _next(each: OpenKey) -> Text:
    text, waits = likeliest(each.prediction.probabilities, 1, 1.0), each.prediction.next_in
    if waits and (median := waits[1]) is not None:
        text.append(f", after {duration(median)}")
    return text
