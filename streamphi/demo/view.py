"""What the demo shows in a terminal."""

from rich.bar import Bar
from rich.console import Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from streamphi.core.map_report import MapReport
from streamphi.reports.documents import Detail
from streamphi.reports.forecasts import surprise_tone
from streamphi.reports.layout import joined, symbol
from streamphi.reports.scores import scores
from streamphi.reports.wording import counted, percent, printable
from streamphi.views.drawing import tree
from streamphi.views.terminal import line

_SIDE_WIDTH = 24


def score(detail: Detail) -> str:
    said = counted(detail.totals.events, "event")
    if means := scores(detail.totals):
        said += f", {percent(means.accuracy)} guessed, {means.log_loss_bits:.2f} bits each"
        said += f" (baseline {means.baseline_bits:.2f})"
    return said


def screen(detail: Detail, report: MapReport, footer: str, height: int) -> RenderableType:
    """The live view, made to fit `height` lines."""
    seen = (symbol(each.symbol, tone=surprise_tone(each.surprise_bits)) for each in detail.recent)
    recent = line(joined(" ", reversed([*seen])))
    body = max(12, min(32, height - 4))
    columns = Table.grid(expand=True)
    columns.add_column(width=_SIDE_WIDTH)
    columns.add_column(ratio=1, no_wrap=True)
    drawn = tree(report, current=detail.prediction.state)
    columns.add_row(
        Group(
            _panel(_next(detail), "Next", 7),
            _panel(_switches(detail), "Switches, by event", body - 7),
        ),
        _panel(drawn, "Active map", body),
    )
    return Group(
        Text.assemble(("Simulated line  ", "bold"), score(detail), no_wrap=True),
        Text.assemble(("Newest first    ", "bold"), recent, no_wrap=True, overflow="ellipsis"),
        columns,
        Text(footer, "dim", no_wrap=True),
    )


def _panel(content: RenderableType, title: str, height: int) -> Panel:
    return Panel(content, title=title, title_align="left", border_style="dim", height=height)


def _next(detail: Detail) -> Table:
    prediction, bars = detail.prediction, Table.grid(padding=(0, 1))
    for width in (8, 6, 4):
        bars.add_column(width=width, no_wrap=True)
    for shares, style in ((prediction.probabilities, "cyan"), (prediction.targets or {}, "red")):
        for name, share in list(shares.items())[:4]:
            bar = Bar(1, 0, share or 0, color=style)
            said = "?" if share is None else percent(share)
            bars.add_row(Text(printable(name)), bar, said.rjust(4))
    return bars


def _switches(detail: Detail) -> Text:
    lines = Text(no_wrap=True)
    for age, switch in enumerate(reversed(detail.switches)):
        said = f"{switch.seq:>7,}: {counted(switch.states, 'state')}\n"
        lines.append(said, "dim" if age else "bold green")
    return lines or Text("none yet", "dim")
