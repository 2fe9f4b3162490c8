"""`streamphi replay`: the daemon's learner over a file, then a report."""

from contextlib import ExitStack
from enum import StrEnum
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal

import typer

from streamphi.cli.common import (
    AcceptLossOption,
    ConfigOption,
    SetOption,
    StateDirOption,
    fail,
    load_settings,
)

if TYPE_CHECKING:
    from streamphi.reports.result import Result
    from streamphi.reports.tallies import AlertTally
    from streamphi.settings.inputs import Bins


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    LINES = "lines"
    XES = "xes"


def _input(text: str, metavar: str | None = "COL") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reading the file")


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="Reading the file")


def _output(text: str) -> Any:
    return typer.Option(help=text, metavar="FILE", rich_help_panel="Output")


def replay(
    file: Annotated[
        Path,
        typer.Argument(help="CSV, JSON Lines, XES or lines of text, also gzipped. - is stdin."),
    ],
    symbol: Annotated[
        str | None, _input("By default symbol, or the only column. Or a template: {room}:{state}.")
    ] = None,
    time: Annotated[str | None, _input("The events' times, which then inform predictions.")] = None,
    key: Annotated[str | None, _input("Tells interleaved cases apart.")] = None,
    side: Annotated[list[str] | None, _input("Side information. Repeatable.")] = None,
    reading: Annotated[list[str] | None, _input("A number to forecast. Repeatable.")] = None,
    due: Annotated[str | None, _input("The time by which the key should have ended.")] = None,
    end_cases: Annotated[bool, _flag("--end-cases", "Each key ends after its last row.")] = False,
    id: Annotated[str | None, _input("An id to echo in the predictions.")] = None,
    where: Annotated[list[str] | None, _input("Only these rows. Repeatable.", "COL=VALUE")] = None,
    regex: Annotated[str | None, _input("Its named groups become columns.", "R")] = None,
    mask: Annotated[bool, _flag("--mask", "Learn log lines' templates.")] = False,
    bins: Annotated[
        str | None, _input("For numbers: auto, or edges such as 150,200.", "EDGES")
    ] = None,
    year: Annotated[
        int | None, _input("That of the first row, where times have no year.", "YEAR")
    ] = None,
    time_format: Annotated[
        str | None, _input("Such as dmy, mdy, excel, ms or a strptime pattern.", "FORMAT")
    ] = None,
    sort: Annotated[bool, _flag("--sort", "Order rows by time.")] = False,
    format: Annotated[Format | None, _input("If the name and content mislead.", None)] = None,
    config: ConfigOption = None,
    stream: Annotated[
        str | None, typer.Option(metavar="NAME", help="Take this stream's settings and name.")
    ] = None,
    sets: SetOption = None,
    state_dir: StateDirOption = None,
    accept_loss: AcceptLossOption = False,
    again: Annotated[
        bool, typer.Option("--again", help="Teach the stored stream a file that it has had.")
    ] = False,
    freeze_after: Annotated[
        int | None,
        typer.Option(min=0, metavar="N", help="Learn the first N events, and only score the rest."),
    ] = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="The report as JSON.", rich_help_panel="Output")
    ] = False,
    predictions: Annotated[
        Path | None, _output("A prediction for each event, as JSON Lines.")
    ] = None,
    alerts: Annotated[Path | None, _output("Each raised or cleared alert, as JSON Lines.")] = None,
    sessions: Annotated[Path | None, _output("Each judged session, as JSON Lines.")] = None,
    html: Annotated[Path | None, _output("The report as one page, to share or print.")] = None,
    dot: Annotated[Path | None, _output("The map for Graphviz.")] = None,
    mermaid: Annotated[Path | None, _output("The map for Mermaid.")] = None,
) -> None:
    """Learn a file of events, and report how well they were predicted.

    With --state-dir and --stream, it trains that stored stream. An output FILE may be - for stdout.
    """
    from streamphi.files.columns import ReadOptions
    from streamphi.files.events import EventReader
    from streamphi.files.source import FileError, opened
    from streamphi.files.spellings import YEARS
    from streamphi.settings.inputs import TIME_FORMATS
    from streamphi.store import Store, StoreError
    from streamphi.wire.topics import publishable

    settings = load_settings(config, sets)
    name = stream or ("stdin" if str(file) == "-" else file.name.split(".")[0] or "replay")
    if stream is not None and not (
        publishable(name) and len(name) <= settings.limits.symbol_length
    ):
        fail("--stream should be a name that fits in a topic: without + or #, and not too long")
    if state_dir and not stream:
        fail("--state-dir needs --stream NAME, the stored stream to train")
    if time_format not in (None, *TIME_FORMATS) and "%" not in str(time_format):
        fail(f"--time-format should be {', '.join(TIME_FORMATS)} or a pattern such as %d%m%Y")
    if any("=" not in test for test in where or ()):
        fail("--where should be COL=VALUE, as in --where state=on")
    tests = [(test.partition("=")[0], test.partition("=")[2]) for test in where or ()]
    if bins and mask:
        fail("--bins reads a number: leave out --mask")
    if year is not None and year not in YEARS:
        fail("--year should be a year in four digits, such as 2024")
    options = ReadOptions(
        *(symbol, time, key, id, side or (), tests),
        regex=_regex(regex),
        mask=mask,
        bins=_bins(bins),
        stream=stream,
        format=format,
        time_format=time_format,
        year=year,
        sort=sort,
        readings=reading or (),
        due=due,
        end_cases=end_cases,
    )
    outputs = [path for path in (predictions, alerts, sessions, html, dot, mermaid) if path]
    _check_outputs(outputs, [file, config], as_json)

    try:
        with ExitStack() as stack:
            source = stack.enter_context(opened(file))
            events = EventReader(source, options, settings, name)
            model = events.model
            has_own_table = settings.for_stream(name) is not settings.models()[0][1]
            if stream and settings.streams and not has_own_table:
                source.notes.append(f"the config has no [streams.{stream}], so [model] applies")

            # Only now, so that a mistake above doesn't wait for the compiler.
            from rich.console import Console

            from streamphi.core.learner import Learner
            from streamphi.daemon.kernels import compile_kernels
            from streamphi.files.playback import Playback
            from streamphi.files.repeats import unless_learnt
            from streamphi.stream.stream import Stream

            store = stack.enter_context(Store(state_dir)) if state_dir else None
            with Console(stderr=True).status("Starting") as status:
                compile_kernels(status.update)
                stored = store and store.stream(name, model, accept_loss=accept_loss)
                replayed = Stream(
                    name, stored.learner if stored else Learner(model), settings.limits
                )
            learner = replayed.learner
            if learner.frozen:
                fail(f"the stream {name} is frozen, and would learn nothing: resume it first")
            # The file's ids and those that came live say nothing about each other, so the
            # learner is fed through one Stream and stored with another.
            kept = stored or Stream(name, learner)
            playback = Playback(
                replayed,
                source,
                predictions=stack.enter_context(_created(predictions)) if predictions else None,
                alerts=stack.enter_context(_created(alerts)) if alerts else None,
                sessions=stack.enter_context(_created(sessions)) if sessions else None,
                freeze_after=freeze_after,
            )
            if store is None:
                playback.play(events)
            else:
                events.bins.recall(store.remembered())
                playback.play(unless_learnt(events, kept.own.files, again))
                store.journal.next.remembered.update(events.bins.to_store())
                learner.interrupt()  # The time from the file's end until the daemon's start.
                store.save(kept)
            result = playback.finish()
            if html:
                from streamphi.reports.replay import paged_report
                from streamphi.views.html import report_page
                from streamphi.views.map_document import active_map

                active = active_map(learner) if result.scores_symbols else None
                _write(html, report_page(paged_report(result, playback.alerts, replayed), active))
            if dot or mermaid:
                from streamphi.core import export

                for path, render in ((dot, export.dot), (mermaid, export.mermaid)):
                    if path:
                        _write(path, render(result.map))
    except FileError as error:
        fail(f"{'the input' if str(file) == '-' else file} {error}")
    except StoreError as error:
        fail(error)
    except BrokenPipeError:
        raise  # Typer ends quietly when a pipe's reader has seen enough.
    except OSError as error:
        fail(f"cannot write {error.filename or 'the output'}: {error.strerror}")

    if as_json:
        _print_json(result)
    else:
        _print_report(result, playback.alerts, to_stderr=Path("-") in outputs)


def _print_json(result: "Result") -> None:
    import msgspec

    from streamphi.reports.wording import printable

    typer.echo(msgspec.json.encode(result))
    for warning in result.warnings:
        typer.echo(f"streamphi: warning: {printable(warning)}", err=True)


def _print_report(result: "Result", alerts: "AlertTally", to_stderr: bool) -> None:
    from rich.console import Console

    from streamphi.reports.replay import printed_outlook, printed_report
    from streamphi.views.drawing import fitted_tree
    from streamphi.views.terminal import lines

    console = Console(stderr=to_stderr, highlight=False)
    console.print(lines(printed_report(result, alerts)))
    if result.scores_symbols:
        console.print("", fitted_tree(result.map, console), lines(printed_outlook(result)))


def _regex(text: str | None) -> str | None:
    from pydantic import ValidationError

    from streamphi.settings.inputs import Input

    try:
        return Input(topic=("#",), regex=text or None).regex
    except ValidationError as error:
        fail(f"--regex {error.errors()[0]['msg'].removeprefix('Value error, ')}")


def _bins(text: str | None) -> "Bins | Literal['auto'] | None":
    from streamphi.settings.inputs import Bins

    if text is None or text == "auto":
        return None if text is None else "auto"
    try:
        return Bins(edges=tuple(map(float, text.strip("[]").split(","))))
    except ValueError:
        fail("--bins should be auto, or rising edges with decimal points, as in --bins 18.5,22")


def _check_outputs(outputs: list[Path], inputs: list[Path | None], as_json: bool) -> None:
    if outputs.count(Path("-")) + as_json > 1:
        fail("only one of --json and the outputs can go to the standard output")
    taken = {path.resolve() for path in inputs if path}
    for path in (path for path in outputs if str(path) != "-"):
        if path.resolve() in taken and not path.is_char_device():
            fail(f"{path} is named twice, and would be overwritten")
        if path.is_dir() or not path.parent.is_dir():
            fail(f"cannot write {path}: it should be a file in a folder that exists")
        taken.add(path.resolve())


def _created(path: Path) -> IO[bytes]:
    if str(path) == "-":
        return open(typer.get_binary_stream("stdout").fileno(), "wb", closefd=False)
    return path.open("wb")


def _write(path: Path, text: str) -> None:
    with _created(path) as output:
        output.write(text.encode())
