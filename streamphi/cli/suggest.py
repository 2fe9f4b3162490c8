"""`streamphi suggest`: a config for what a broker, or a recording, carries."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streamphi.cli.common import BrokerOption, ConfigOption, SetOption, fail, load_settings

if TYPE_CHECKING:
    from streamphi.settings import Settings
    from streamphi.suggest import Hearing

_SECONDS = 60.0  # Long enough for most periodic reports, and short enough to wait for.
_SECONDS_PER_LINE = 5  # Of progress: a dozen lines in a default listen.


def suggest(
    recording: Annotated[
        Path | None,
        typer.Argument(help="Messages recorded by mosquitto_sub -F %j or -v. - is stdin."),
    ] = None,
    seconds: Annotated[
        float | None, typer.Option(min=0, help=f"Listen for this long: {_SECONDS:g} by default.")
    ] = None,
    topic: Annotated[
        list[str] | None,
        typer.Option(metavar="FILTER", help="Look only at these topics. Repeatable."),
    ] = None,
    config: ConfigOption = None,
    broker: BrokerOption = None,
    sets: SetOption = None,
) -> None:
    """Listen to the broker, or read a recording, and print a config. It publishes nothing."""
    from pydantic import TypeAdapter, ValidationError

    from streamphi.settings.inputs import Filters
    from streamphi.suggest import Hearing, config_text, plan
    from streamphi.suggest.quoting import comment
    from streamphi.wire.topics import disjoint

    if recording and seconds is not None:
        fail("give either a recording or --seconds, not both")
    try:
        filters = disjoint(TypeAdapter(Filters).validate_python(topic or ["#"]))
    except ValidationError:
        fail('--topic should be an MQTT topic filter such as "home/+/state" or "home/#"')
    settings = load_settings(config, sets, broker=broker)
    hearing = Hearing(settings)
    if recording:
        _read(recording, filters, hearing)
    else:
        _listen(settings, filters, _SECONDS if seconds is None else seconds, hearing)
    made = plan(hearing)
    if not made.inputs:
        for line in made.left_out.lines():
            _say(comment(line))
        advice = "record for longer" if recording else "listen for longer with --seconds"
        fail(f"nothing to forecast in {hearing.messages:,} messages: {advice}, and use the devices")
    # As bytes, since TOML is UTF-8 whatever the terminal's encoding.
    typer.echo(config_text(made, hearing, settings).encode(), nl=False)
    _say(f"Suggested {len(made.inputs)} input(s) from {hearing.messages:,} messages.")
    _say("Save them in a file, and start with: streamphi run -c FILE")


def _say(line: str) -> None:
    typer.echo(line, err=True)


def _read(recording: Path, filters: list[str], hearing: "Hearing") -> None:
    from streamphi.files import recordings
    from streamphi.files.source import FileError, opened
    from streamphi.wire.topics import matches

    try:
        with opened(recording, recording=True) as source, suppress(KeyboardInterrupt):
            for _, topic, payload, retained, arrival in recordings.messages(source):
                if any(matches(wanted, topic) for wanted in filters):
                    hearing.hear(topic, payload, retained, arrival)
    except FileError as error:
        fail(f"{recording} {error}")
    for line in source.skip_lines(routine=False):
        _say(line)


def _listen(settings: "Settings", filters: list[str], seconds: float, hearing: "Hearing") -> None:
    from itertools import count

    from streamphi.cli.client import listen

    ticks = count(1)

    def heard(topic: str, payload: bytes, retained: bool, arrival: float) -> bool:
        hearing.hear(topic, payload, retained, arrival)
        return True

    def show_progress() -> None:
        if (passed := next(ticks)) % _SECONDS_PER_LINE == 0:
            _say(f"{passed} s: {hearing.messages:,} messages, {len(hearing.samples):,} topics kept")

    start = f"Listening to {settings.mqtt.broker} for {seconds:g} s. Ctrl-C ends it early."
    advice = ": name the topics that you may read, as in --topic 'zigbee2mqtt/#'"
    lost = listen(
        settings.mqtt, filters, seconds, lambda: _say(start), heard, show_progress, advice=advice
    )
    if lost:
        _say(f"Warning: {lost}, so only what was heard until then is used.")
