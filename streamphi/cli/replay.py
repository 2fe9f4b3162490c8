"""`streamphi replay`: the daemon's learner over a file, then a report."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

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
    from streamphi.settings.inputs import Bins


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    LINES = "lines"
    XES = "xes"
    SESSIONS = "sessions"


def _input(text: str, metavar: str | None = "COL") -> Any:
    return typer.Option(help=text, metavar=metavar, rich_help_panel="Reading the file")


def _flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text, rich_help_panel="Reading the file")


def _output(text: str) -> Any:
    return typer.Option(help=text, metavar="FILE", rich_help_panel="Output")


def replay(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="CSV, JSON Lines, XES, .xlsx, Parquet or lines of text, also zipped. "
            "Several files or a folder are one history. - is stdin.",
        ),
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
    encoding: Annotated[str | None, _input("If not UTF-8, such as cp1252.", "NAME")] = None,
    sheet: Annotated[str | None, _input("The workbook's sheet.", "NAME")] = None,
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
    """Learn files of events, and report how well they were predicted.

    With --state-dir and --stream, it trains that stored stream. An output FILE may be - for stdout.
    """
    from streamphi.cli.replaying import Request, run
    from streamphi.files.columns import ReadOptions
    from streamphi.files.spellings import YEARS
    from streamphi.settings.inputs import TIME_FORMATS
    from streamphi.wire.topics import publishable

    settings = load_settings(config, sets)
    name = stream or _stream_name(files[0])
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
        sheet=sheet,
    )
    outputs = [path for path in (predictions, alerts, sessions, html, dot, mermaid) if path]
    _check_outputs(outputs, [*files, config], as_json)
    request = Request(
        files=files,
        encoding=_encoding(encoding),
        options=options,
        name=name,
        state_dir=state_dir,
        accept_loss=accept_loss,
        again=again,
        freeze_after=freeze_after,
        as_json=as_json,
        lines=(predictions, alerts, sessions),
        html=html,
        dot=dot,
        mermaid=mermaid,
    )
    run(request, settings)


def _stream_name(file: Path) -> str:
    return "stdin" if str(file) == "-" else file.absolute().name.split(".")[0] or "replay"


def _encoding(name: str | None) -> str | None:
    try:
        "a".encode(name or "utf-8")
    except (LookupError, ValueError):
        fail("--encoding should name an encoding of text, such as cp1252, shift_jis or utf-16")
    return name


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
        if not taken.isdisjoint(path.resolve().parents):
            fail(f"{path} is in a folder that is read, and would be taken for events")
        if path.is_dir() or not path.parent.is_dir():
            fail(f"cannot write {path}: it should be a file in a folder that exists")
        taken.add(path.resolve())
