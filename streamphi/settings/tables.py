"""The tables of a config file. `docs/settings.md` explains each field."""

import re
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import unquote, urlsplit

import platformdirs
import tzlocal
from paho.mqtt.client import topic_matches_sub
from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    FilePath,
    IPvAnyAddress,
    SecretStr,
    model_validator,
)

from streamphi.core.options import Duration, ModelSettings, Table, seconds
from streamphi.settings.inputs import Filters, Input

_PORTS = {"mqtt": 1883, "mqtts": 8883, "ws": 80, "wss": 443}
_SCHEME_ALIASES = {"tcp": "mqtt", "ssl": "mqtts", "tls": "mqtts"}
_LARGEST_PACKET = 268_435_455  # Bytes that MQTT allows.


class Broker(NamedTuple):
    """Where the broker is. Its text holds no credentials, and so is fit for a log."""

    scheme: str
    host: str
    port: int
    path: str

    @property
    def tls(self) -> bool:
        return self.scheme in ("mqtts", "wss")

    @property
    def websockets(self) -> bool:
        return self.scheme in ("ws", "wss")

    def __str__(self) -> str:
        return f"{self.scheme}://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"


def _broker(url: str) -> Broker:
    try:
        parts = urlsplit(url)
        scheme = _SCHEME_ALIASES.get(parts.scheme, parts.scheme)
        path = (parts.path or "/mqtt") + (f"?{parts.query}" if parts.query else "")
        broker = Broker(scheme, parts.hostname or "", parts.port or _PORTS[scheme], path)
        # A slash or # in a password would cut the URL there, and make part of it the host.
        stray = parts.fragment or "@" in parts.path or (parts.query and not broker.websockets)
        if scheme in _PORTS and broker.host.encode("idna") and not stray:
            return broker
    except (KeyError, ValueError):
        pass
    raise ValueError("should be like mqtt://host:1883, or use mqtts://, ws:// or wss://")


def _url(url: str) -> str:
    url = url if "://" in url else f"mqtt://{url}"
    _broker(url)
    return url


def _host_and_port(address: str) -> tuple[str, int]:
    match = re.fullmatch(r"(?:http://)?(?:\[(.+)\]:|([^:/\s]*):)?(\d{1,5})/?", address)
    if not match or int(match[3]) > 65535:
        raise ValueError('should be a host and a port, such as "127.0.0.1:16180"')
    return match[1] or match[2] or "127.0.0.1", int(match[3])


def _address(address: object) -> str:
    _host_and_port(str(address))
    return str(address)


def _topic_part(text: str) -> str:
    if not re.fullmatch(r"[^+#$/][^+#]{0,127}", text) or text[-1] == "/" or not text.isprintable():
        raise ValueError("should be 1 to 128 characters without + or #, and no / at either end")
    return text


def at_home(path: Path) -> Path:
    """The path with a leading ~ spelt out."""
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError("begins with ~ and no known user: write ~/ or the full path") from None


def _web_url(url: str) -> str:
    """The address up to Alertmanager's own paths, as people copy it from a browser or a manual."""
    url = url.strip() if "://" in url else f"http://{url.strip()}"
    url = url.partition("/#/")[0].rstrip("/").removesuffix("/api/v2/alerts")
    with suppress(ValueError):
        parts = urlsplit(url)
        stray = parts.query or parts.fragment or "@" in parts.path or parts.port == 0
        if (
            parts.scheme in ("http", "https")
            and (parts.hostname or "").encode("idna")
            and not stray
        ):
            return url
    raise ValueError('should be like "http://127.0.0.1:9093"')


TopicPart = Annotated[str, AfterValidator(_topic_part)]
Verb = Literal[
    "forecast", "explain", "report", "keys", "alerts", "mutes", "labels",
    "acknowledge", "mute", "unmute", "label", "unlabel", "freeze", "resume", "reset",
]  # fmt: skip


class Mqtt(Table):
    """The connection to the broker."""

    url: Annotated[str, AfterValidator(_url), Field(repr=False)] = "mqtt://127.0.0.1:1883"
    client_id: TopicPart = "streamphi"
    prefix: TopicPart = "streamphi"
    protocol: Annotated[Literal["auto", "5", "3.1.1"], BeforeValidator(str)] = "auto"
    keepalive: Duration = "30s"
    session_expiry: Duration = "7d"
    take_session: bool = False
    response_topics: Filters = ()
    username: str | None = None
    password: SecretStr | None = None
    password_file: FilePath | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None

    @cached_property
    def broker(self) -> Broker:
        return _broker(self.url)

    def login(self) -> tuple[str | None, str | None]:
        """The user name and password. The file is read anew each time, so it can be rotated."""
        parts = urlsplit(self.url)
        password = parts.password and unquote(parts.password)
        if self.password_file:
            password = self.password_file.read_text("utf-8-sig").rstrip("\r\n")
        elif self.password:
            password = self.password.get_secret_value()
        return self.username or (parts.username and unquote(parts.username)), password

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not 1 <= seconds(self.keepalive) <= 65535:  # MQTT gives it 16 bits.
            raise ValueError('keepalive should be from "1s" to "18h"')
        if self.password and self.password_file:
            raise ValueError("give password or password_file, not both")
        if (self.password or self.password_file) and not (
            self.username or urlsplit(self.url).username
        ):
            raise ValueError("a password needs a username")
        if (self.ca_file or self.cert_file) and not self.broker.tls:
            raise ValueError("ca_file and cert_file need a url that starts with mqtts:// or wss://")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class Http(Table):
    """The page, the metrics and the health checks."""

    address: Annotated[str, BeforeValidator(_address)] = "127.0.0.1:16180"
    page: bool = True
    token: Annotated[SecretStr, Field(min_length=1)] | None = None
    open: bool = False
    open_metrics: bool = False
    allowed_hosts: tuple[str, ...] = ()
    proxies: tuple[IPvAnyAddress, ...] = ()

    @property
    def host(self) -> str:
        return _host_and_port(self.address)[0]

    @property
    def port(self) -> int:
        return _host_and_port(self.address)[1]


class Limits(Table):
    """Bounds on whatever a publisher could make grow. Those of one model are model settings."""

    payload_bytes: Annotated[int, Field(ge=64, le=_LARGEST_PACKET)] = 1_048_576
    nesting: Annotated[int, Field(ge=3, le=200)] = 32
    symbol_length: Annotated[int, Field(ge=1, le=65_535)] = 255
    streams: Annotated[int, Field(ge=1)] = 1_000_000
    memory_mib: Annotated[int, Field(ge=1)] = 1024
    ids: Annotated[int, Field(ge=0)] = 50_000
    id_seconds: Annotated[float, Field(ge=0)] = 120.0
    remembered: Annotated[int, Field(ge=1)] = 100_000
    labelled_streams: Annotated[int, Field(ge=0)] = 1000
    incoming_bytes: Annotated[int, Field(ge=1024)] = 8_388_608
    outgoing_bytes: Annotated[int, Field(ge=1024)] = 16_777_216
    journal_bytes: Annotated[int, Field(ge=1024)] = 268_435_456
    history_bytes: Annotated[int, Field(ge=1024)] = 1_073_741_824
    log_lines: Annotated[int, Field(ge=1)] = 3

    @property
    def memory_bytes(self) -> int:
        return self.memory_mib << 20


class Alerts(Table):
    """The history of alerts, and where they are sent."""

    keep: Duration = "90d"
    alertmanager: Annotated[str, AfterValidator(_web_url)] | None = Field(default=None, repr=False)


class HomeAssistant(Table):
    """MQTT discovery."""

    enabled: bool = False
    discovery_prefix: TopicPart = "homeassistant"


class Settings(Table):
    """All settings. Each of `streams` holds `model`'s values where it sets none of its own."""

    state_dir: Annotated[Path, AfterValidator(at_home)] = Field(
        default_factory=lambda: platformdirs.user_state_path("streamphi")
    )
    requests: tuple[Verb, ...] = (
        *("forecast", "explain", "report", "keys"),
        *("alerts", "mutes", "labels"),
    )
    mqtt: Mqtt = Mqtt()
    http: Http = Http()
    limits: Limits = Limits()
    alerts: Alerts = Alerts()
    homeassistant: HomeAssistant = HomeAssistant()
    model: ModelSettings = ModelSettings()
    streams: dict[str, ModelSettings] = Field(default_factory=dict)
    inputs: tuple[Input, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, given: object) -> object:
        if isinstance(given, dict):
            model, streams = given.get("model"), given.get("streams")
            if isinstance(model, dict) and isinstance(streams, dict):
                merged = {n: model | s if isinstance(s, dict) else s for n, s in streams.items()}
                return given | {"streams": merged}
        return given

    def for_stream(self, name: str) -> ModelSettings:
        """The stream's own table, or else the first whose name is a filter that matches it.

        >>> Settings(model={"top": 3}, streams={"a/#": {"horizon": 2}}).for_stream("a/b").top
        3
        """
        table = name if name in self.streams else None
        if table is None:
            table = next((f for f in self._filters if topic_matches_sub(f, name)), None)
        return self._zoned[table]

    def models(self) -> list[tuple[str, ModelSettings]]:
        """All that `for_stream` may give: `model` under "", and then each of `streams`."""
        return [(name or "", table) for name, table in self._zoned.items()]

    @cached_property
    def _filters(self) -> list[str]:
        return [name for name in self.streams if "+" in name or "#" in name]

    @cached_property
    def _zoned(self) -> dict[str | None, ModelSettings]:
        """Each table with its time zone filled in. `model` is under None."""
        tables: list[tuple[str | None, ModelSettings]] = [(None, self.model), *self.streams.items()]
        return {
            name: table.model_copy(update={"timezone": table.timezone or _machine_zone()})
            for name, table in tables
        }


def _machine_zone() -> str:
    try:
        return tzlocal.get_localzone_name() or "UTC"
    except (LookupError, ValueError) as error:
        raise ValueError('the machine names no time zone: set timezone, as in "UTC"') from error
