"""A plan as a commented TOML file."""

from collections.abc import Iterator
from urllib.parse import unquote, urlsplit

from streamphi.settings import Settings
from streamphi.suggest.hearing import Hearing
from streamphi.suggest.inputs import Table
from streamphi.suggest.planning import Plan
from streamphi.suggest.quoting import comment, toml

_NAMED, _NAME_LENGTH = 8, 60  # Examples for each reason, and characters of each.
_WIDTH = 100  # A longer list has an item a line.


def config_text(plan: Plan, hearing: Hearing, settings: Settings) -> str:
    lines = [
        comment(f"Suggested by streamphi from {hearing.messages:,} messages. Edit it freely."),
        comment("See what your messages become: streamphi check -c THIS_FILE --live"),
        "",
        *_broker(settings),
        "",
        "[model]",
        'time = "arrival"  # The hour, the weekday and the last gap inform the predictions.',
    ]
    for suggested in plan.inputs:
        lines += ["", comment(suggested.about), "[[inputs]]", *_assignments(suggested.settings)]
    for name, table in plan.streams.items():
        lines += _stream(name, table)
    if left_out := [*left_out_lines(plan, hearing)]:
        lines += ["", "# Left out, and why:", *(comment(f"- {line}") for line in left_out)]
    return "\n".join(lines) + "\n"


def left_out_lines(plan: Plan, hearing: Hearing) -> Iterator[str]:
    """They name topics and fields, and never a value."""
    for reason, names in sorted(plan.left_out.names.items()):
        shown = [name[:_NAME_LENGTH] for name in sorted(names)[:_NAMED]]
        more = ", and more" if len(names) > _NAMED else ""
        yield f"{reason[0].upper()}{reason[1:]}: {', '.join(shown)}{more}"
    if hearing.unsampled:
        yield (
            f"{hearing.unsampled:,} messages on further topics were not looked at. "
            "The wildcards take those that are like the rest."
        )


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


def _stream(name: str, table: Table) -> Iterator[str]:
    if own := {setting: value for setting, value in table.items() if setting != "faults"}:
        yield from ("", f"[streams.{toml(name)}]", *_assignments(own))
    if faults := table.get("faults"):
        yield ""
        yield "# Is a fault likely within ten minutes? It warns for at most 5% of the time."
        yield f"[[streams.{toml(name)}.targets]]"
        target = {"name": "fault_soon", "symbols": sorted(faults), "within": "10m"}
        yield from _assignments(target | {"onset": "10m", "budget": 0.05})


def _assignments(table: Table) -> Iterator[str]:
    for name, value in table.items():
        line = f"{name} = {toml(value[0] if name == 'topic' and len(value) == 1 else value)}"
        if len(line) <= _WIDTH or not isinstance(value, list | dict):
            yield line
        elif isinstance(value, list):
            yield from (f"{name} = [", *(f"    {toml(item)}," for item in value), "]")
        else:
            yield from (f"{name}.{toml(key)} = {toml(item)}" for key, item in value.items())
