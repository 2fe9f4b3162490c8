"""A plan as a commented TOML file."""

import re
from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

from streamphi.settings import Settings
from streamphi.suggest.hearing import Hearing
from streamphi.suggest.planning import Plan
from streamphi.suggest.quoting import comment, key, toml
from streamphi.suggest.samples import Table
from streamphi.suggest.streams import Stream

_WIDTH = 100  # A longer list has an item a line.


def config_text(plan: Plan, hearing: Hearing, settings: Settings) -> str:
    lines = [
        comment(f"Suggested by streamphi from {hearing.messages:,} messages. Edit it freely."),
        comment("See what your messages become: streamphi check -c THIS_FILE --live"),
        "",
        *_broker(settings),
        *_home_assistant(plan, hearing, settings),
        "",
        "[model]",
        'time = "arrival"  # The hour, the weekday and the last gap inform the predictions.',
    ]
    for suggested in plan.inputs:
        lines += ["", comment(suggested.about), "[[inputs]]", *_assignments(suggested.settings)]
    for name, stream in plan.streams.items():
        lines += _stream(name, stream)
    if left_out := [*plan.left_out.lines()]:
        lines += ["", "# Left out, and why:"]
    for line in left_out:
        lines += map(comment, _wrapped(line))
    return "\n".join(lines) + "\n"


def _wrapped(line: str) -> list[str]:
    """The line as an item of a list, broken only between names."""
    lines = ["-"]
    for part in re.split("(?<=[,;]) ", line):
        if len(lines[-1]) > 1 and len(lines[-1]) + len(part) > _WIDTH - 3:
            lines.append(" ")
        lines[-1] += f" {part}"
    return lines


def _home_assistant(plan: Plan, hearing: Hearing, settings: Settings) -> Iterator[str]:
    given = settings.homeassistant
    if hearing.discovery_prefix or given.enabled:
        table: Table = {"enabled": True}
        prefix = hearing.discovery_prefix or given.discovery_prefix
        if prefix != "homeassistant":
            table["discovery_prefix"] = prefix
        yield from ("", "# Each stream becomes a device in Home Assistant.", "[homeassistant]")
        yield from _assignments(table)
    elif plan.has_home:
        yield from (
            "",
            "# Nothing was heard of Home Assistant. For entities there, set this to true.",
        )
        yield from ("[homeassistant]", "enabled = false")


def _broker(settings: Settings) -> Iterator[str]:
    mqtt = settings.mqtt
    url = urlsplit(mqtt.url)
    # A password in the URL stays out, and so does the query, which may hold a token.
    table: Table = {"url": f"{mqtt.broker}{url.path if mqtt.broker.websockets else ''}"}
    if username := mqtt.username or unquote(url.username or ""):
        table["username"] = username
    for name in ("client_id", "prefix", "protocol"):
        if name in mqtt.model_fields_set:
            table[name] = getattr(mqtt, name)
    for name in ("password_file", "ca_file", "cert_file", "key_file"):
        if path := getattr(mqtt, name):
            table[name] = str(path.absolute())
    yield "[mqtt]"
    yield from _assignments(table)
    if (mqtt.password or url.password) and not mqtt.password_file:
        yield "# The password is not written here: set STREAMPHI_MQTT_PASSWORD, or password_file."
    if url.query:
        yield "# The URL's query is not written here: give the whole URL in STREAMPHI_MQTT_URL."


def _stream(name: str, stream: Stream) -> Iterator[str]:
    heading = f"streams.{key(name)}"
    tables = [(f"[{heading}]", stream.about, stream.settings)] if stream.settings else []
    tables += [(f"[[{heading}.targets]]", *target) for target in stream.targets]
    tables += [(f"[[{heading}.patterns]]", *pattern) for pattern in stream.patterns]
    for header, about, table in tables:
        yield ""
        if about:
            yield comment(about)
        yield header
        yield from _assignments(table)


def _assignments(table: Table) -> Iterator[str]:
    for name, value in table.items():
        line = f"{name} = {toml(value[0] if name == 'topic' and len(value) == 1 else value)}"
        if len(line) <= _WIDTH or not isinstance(value, list | dict):
            yield line
        elif isinstance(value, list):
            yield from (f"{name} = [", *(f"    {toml(item)}," for item in value), "]")
        else:
            yield from (f"{name}.{key(part)} = {toml(item)}" for part, item in value.items())
