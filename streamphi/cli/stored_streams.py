"""What `inspect` does with stored streams: finding, copying, removing and printing them."""

from difflib import get_close_matches
from pathlib import Path

import msgspec
import typer
from rich.console import Console
from rich.text import Text

from streamphi.cli.common import fail
from streamphi.core import export
from streamphi.reports.layout import Content, name, table
from streamphi.reports.scores import scores
from streamphi.reports.wording import printable
from streamphi.store import Store, removing
from streamphi.store.catalogue import Removal
from streamphi.store.database import BEHIND
from streamphi.store.journal import Commit, Tail
from streamphi.stream.summary import Summary
from streamphi.views.drawing import tree
from streamphi.views.terminal import lines
from streamphi.wire.topics import matches

_MOST_CHECKED = 1000  # A longer list comes from summaries, and shows no damage.


def matching(store: Store, wanted: str, idle_since: float | None) -> list[Tail]:
    """The streams whose names match the filter, and that have had no event since `idle_since`.

    One that has had no live event, as after `replay`, is of no known age, and so is never idle.
    """
    names = (each for each in store.names() if wanted == "#" or matches(wanted, each))
    tails = [tail for tail in map(store.catalogue.tail, names) if tail]
    if idle_since is None:
        return tails
    return [t for t in tails if (_summary(store, t)[0].last_event_time or idle_since) < idle_since]


def named(store: Store, stream: str) -> Tail:
    if tail := store.catalogue.tail(stream):
        return tail
    near = get_close_matches(stream, store.names(), n=1)
    fail(
        f"{store.folder} has no stream {stream!r}"
        + (f": did you mean {near[0]!r}?" if near else "")
    )


def copy(tail: Tail, source: Store, target: Store) -> None:
    if target.catalogue.tail(tail.name):
        fail(f"{target.folder} has a stream {tail.name!r} already: --remove it first")
    found = source.load(tail)
    # What the inputs remember is named by topic, not by stream. The target's own comes first.
    target.commit(Commit(remembered=dict(source.remembered() + target.remembered())))
    target.save(found.stream)
    typer.echo(
        f"Copied {tail.name!r}, with {found.stream.learner.seq:,} events, to {target.folder}"
    )


def remove(folder: Path, tails: list[Tail], idle_since: float | None) -> None:
    """Removes the streams. A running daemon spares one that has had an event since `idle_since`."""
    gone = removing.remove(folder, [Removal(tail.name, tail.id, idle_since) for tail in tails])
    typer.echo(f"Removed {gone:,} stream(s). The daemon clears their retained messages")


def print_list(store: Store, tails: list[Tail], as_json: bool) -> None:
    rows, cells = [], list[tuple[Content, ...]]()
    for tail in tails:
        summary, damage = _summary(store, tail, check=len(tails) <= _MOST_CHECKED)
        totals, frozen = summary.totals, summary.frozen
        bits = score.log_loss_bits if (score := scores(totals)) else None
        rows.append(
            {"stream": tail.name, "events": totals.events, "symbols": totals.symbols}
            | {"map": totals.map, "states": totals.map_states, "log_loss_bits": bits}
            | {"frozen": frozen, "damage": damage, "last_event_time": summary.last_event_time}
        )
        counts = (f"{count:,}" for count in (totals.events, totals.symbols, totals.map_states))
        loss, remark = "" if bits is None else f"{bits:.3f}", damage or "frozen" * frozen
        cells.append((name(tail.name), *counts, loss, name(totals.map), remark))
    if as_json:
        typer.echo(msgspec.json.encode(rows))
    elif rows:
        header = ("Stream", "Events", "Symbols", "States", "Bits an event", "Map", "")
        Console().print(lines(table(header, cells, numbers=range(1, 5))))
    else:
        typer.echo(f"{store.folder} holds no such streams")


def print_map(store: Store, tail: Tail, form: str) -> None:
    """Prints a stream's map. `form` is a value of `--format`."""
    report = store.load(tail).stream.learner.report()
    if form == "json":
        report.stream = tail.name
        typer.echo(msgspec.json.encode(report))
    elif form == "text":
        heading = f"{tail.name}: {report.seq:,} events, Cost {report.cost_bits:,.1f} bits"
        Console().print(Text(printable(heading), "bold"), tree(report))
    else:
        typer.echo(export.dot(report) if form == "dot" else export.mermaid(report))


def _summary(store: Store, tail: Tail, *, check: bool = False) -> tuple[Summary, str | None]:
    """The stream's summary, and any damage. Only `check` loads a stream that has a summary."""
    if tail.summary and tail.due != BEHIND and not check:
        summary, damage = tail.summary, None
    else:
        found = store.load(tail, accept_loss=True)
        summary = found.stream.summary()
        damage = found.lost or ("a snapshot is damaged" if found.damaged else None)
    lost = f"{summary.lost_events:,} events were lost through a fault"
    return summary, damage or (lost if summary.lost_events else None)
