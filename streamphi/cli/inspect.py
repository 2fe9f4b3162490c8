"""`streamphi inspect`: read, back up, copy and remove stored streams."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from streamphi.cli.common import ConfigOption, StateDirOption, fail, load_settings


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    DOT = "dot"
    MERMAID = "mermaid"


def inspect(
    stream: Annotated[
        str | None,
        typer.Argument(help="Show this stream's map, or list those of a filter such as plant/#."),
    ] = None,
    config: ConfigOption = None,
    state_dir: StateDirOption = None,
    form: Annotated[
        Format, typer.Option("--format", help="dot and mermaid draw a map.")
    ] = Format.TEXT,
    as_json: Annotated[bool, typer.Option("--json", help="Short for --format json.")] = False,
    backup: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Copy the state into a new folder, even while it runs."),
    ] = None,
    copy_from: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Add STREAM from another state directory or a backup."),
    ] = None,
    remove: Annotated[
        bool, typer.Option("--remove", help="Forget STREAM, or those of the filter, for good.")
    ] = False,
    idle: Annotated[
        str | None,
        typer.Option(
            metavar="DURATION", help="Only streams with no event for this long, such as 90d."
        ),
    ] = None,
) -> None:
    """List the stored streams, show a map, make a backup, or move or remove streams."""
    form = Format.JSON if as_json else form
    if sum(map(bool, (backup, copy_from, remove))) > 1:
        fail("use one of --backup, --copy-from and --remove at a time")
    several = stream is None or idle is not None or "+" in stream or "#" in stream
    if (several and (copy_from or form in (Format.DOT, Format.MERMAID))) or (
        remove and not (stream or idle)
    ):
        fail("name a stream, as in: streamphi inspect line1")
    if backup and (stream or idle):
        fail("a backup holds every stream: leave the stream's name out")
    settings = load_settings(config, state_dir=state_dir)

    from streamphi.cli import stored_streams as stored
    from streamphi.store import Store, StoreError

    def opened(folder: Path, *, write: bool = False) -> Store:
        return Store(folder, write=write, limits=settings.limits)

    try:
        if stream is not None and copy_from:
            with opened(copy_from) as source:
                tail = stored.named(source, stream)
                with opened(settings.state_dir, write=True) as target:
                    stored.copy(tail, source, target)
            return
        with opened(settings.state_dir) as store:
            if backup:
                store.back_up(backup)
                typer.echo(f"Copied {store.journal.count:,} stream(s) to {backup}")
                return
            since = _idle_since(idle)
            if stream is None or several:
                chosen = stored.matching(store, stream or "#", since)
            else:
                chosen = [stored.named(store, stream)]
            if not remove:
                if several:
                    stored.print_list(store, chosen, form is Format.JSON)
                else:
                    stored.print_map(store, chosen[0], form)
                return
        stored.remove(settings.state_dir, chosen, since)
    except StoreError as error:
        fail(error)


def _idle_since(idle: str | None) -> float | None:
    import time

    from streamphi.core.options import seconds

    try:
        return None if idle is None else time.time() - seconds(idle)
    except ValueError as error:
        fail(f"--idle {error}")
