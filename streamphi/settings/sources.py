"""Settings from the config file, then the environment, then flags: the later one wins."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from streamphi.settings.tables import Settings, at_home

Tables = dict[str, Any]

_PREFIX = "STREAMPHI_"
_TABLES = ("mqtt", "http", "limits", "alerts", "homeassistant", "model")
_PATHS = ("state_dir", "password_file", "ca_file", "cert_file", "key_file")
# These stay as typed, even where they look like a TOML number.
_TEXTS = (*_PATHS, "url", "client_id", "prefix", "username", "password", "token", "address")
_FLAGS = {"broker": "mqtt.url", "http": "http.address", "state_dir": "state_dir"}


class SettingsError(ValueError):
    """One line that names the setting and what would be right. It never repeats a secret."""


def load(
    config: Path | None = None,
    sets: Sequence[str] | None = None,
    **flags: str | Path | None,
) -> Settings:
    """Read and check the settings. `flags` are `broker`, `http` and `state_dir`.

    >>> load(sets=["max_depth=4", "mqtt.client_id=007"]).mqtt.client_id
    '007'
    """
    tables = _read(config) if config else {}
    for variable, text in os.environ.items():
        if text and (name := _setting_of(variable)):
            _assign(tables, name, text)
    for assignment in sets or ():
        _apply_set(tables, assignment)
    for flag, value in flags.items():
        if value is not None:
            _assign(tables, _FLAGS[flag], str(value))
    try:
        settings = Settings.model_validate(tables)
        settings.for_stream("")  # Fails here, not at the first event, if no time zone is known.
    except ValidationError as error:
        raise SettingsError(_first_problem(error)) from None
    except ValueError as error:
        raise SettingsError(str(error)) from None
    return settings


def _read(config: Path) -> Tables:
    try:
        tables = tomllib.loads(config.read_text("utf-8-sig"))
    except OSError as error:
        raise SettingsError(f"cannot read {config}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{config} should be saved as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{config} is not valid TOML: {error}") from None
    for table in (tables, tables.get("mqtt")):
        for name in _PATHS:
            if isinstance(table, dict) and isinstance(table.get(name), str):
                try:
                    table[name] = config.parent / at_home(Path(table[name]))
                except ValueError as error:
                    raise SettingsError(f"{name}: {error}") from None
    return tables


def _setting_of(variable: str) -> str | None:
    """The setting that a variable names, if any. Kubernetes adds others, such as STREAMPHI_PORT.

    >>> [_setting_of(f"STREAMPHI_{name}") for name in ("MQTT_CLIENT_ID", "MQTT__URL", "PORT")]
    ['mqtt.client_id', 'mqtt.url', None]
    """
    if not variable.startswith(_PREFIX):
        return None
    name = variable.removeprefix(_PREFIX).lower()
    table, _, field = name.partition("_")
    if table in _TABLES and field:
        return f"{table}.{field.lstrip('_')}"
    return name if name in ("state_dir", "requests") else None


def _apply_set(tables: Tables, assignment: str) -> None:
    name, equals, text = assignment.partition("=")
    name = name.strip()
    if not equals or not name:
        raise SettingsError("--set should be name=value, as in --set max_depth=8")
    if "." not in name and (name == "alerts" or name not in Settings.model_fields):
        # A bare name is a model setting, and wins over each stream's own.
        streams = tables.get("streams")
        for table in streams.values() if isinstance(streams, dict) else ():
            if isinstance(table, dict):
                table.pop(name, None)
        name = f"model.{name}"
    _assign(tables, name, text)


def _assign(tables: Tables, name: str, text: str) -> None:
    *path, field = name.split(".")
    for part in path:
        tables = tables.setdefault(part, {})
        if not isinstance(tables, dict):
            raise SettingsError(f"{name}: {part} should be a table")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text
    # TOML's quotes are taken off a text, but a secret may well begin and end with one.
    quoted = isinstance(value, str) and field not in ("password", "token")
    tables[field] = text if field in _TEXTS and not quoted else value


def _first_problem(error: ValidationError) -> str:
    problem = error.errors(include_input=False)[0]
    where = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in problem["loc"])
    plainer = {
        "tuple_type": 'should be a list, as in ["a", "b"], or [[tables]] in double brackets',
        "model_type": "should be a table",
        "dict_type": "should be a table",
        "missing": "is needed",
        "path_not_file": "should be a file that exists",
    }
    what = plainer.get(problem["type"], problem["msg"])
    what = what.removeprefix("Value error, ").removeprefix("Input ")
    return " ".join(f"{where[1:]}: {what}".removeprefix(": ").split())
