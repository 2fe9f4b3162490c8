"""Users' names as text in TOML, in a comment, in a template and in JMESPath."""

import json
import math
import re
from collections.abc import Iterable

from streamphi.wire.fields import LazyMessage, template
from streamphi.wire.skips import Skip

_BARE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def expression(path: Iterable[str]) -> str:
    """JMESPath for a field. It holds no brace, so it is also safe as a template's placeholder.

    >>> print(expression(["params", "switch:0", "{a}"]), expression(["topic"]))
    params."switch:0"."\\u007ba\\u007d" "topic"
    """
    names = [
        name
        if _BARE.fullmatch(name) and name not in ("topic", "value")
        else json.dumps(name, ensure_ascii=False).replace("{", r"\u007b").replace("}", r"\u007d")
        for name in path
    ]
    return ".".join(names) or "@"


def literal(name: str) -> str:
    """A name as plain text in a template, and fit for a stream's name."""
    text = "".join(c if c.isprintable() and c not in "+#" else "_" for c in name[:60])
    return text.replace("{", "{{").replace("}", "}}")


def levels(start: int, stop: int) -> str:
    """The placeholder for these levels of a topic. A `stop` of 0 is its end.

    >>> levels(1, 2), levels(1, 0), levels(0, -1), levels(0, 0)
    ('{topic[1]}', '{topic[1:]}', '{topic[:-1]}', '{topic}')
    """
    if stop == start + 1:
        return f"{{topic[{start}]}}"
    return f"{{topic[{start or ''}:{stop or ''}]}}".replace("[:]", "")


def filled(text: str, topic: str, value: str = "") -> str | None:
    """What a template gives on a topic, or None if it needs a field of the message."""
    try:
        return str(template(text)(LazyMessage(topic, b"{}", False, None, 1, value=value)))
    except Skip:
        return None


def duration(seconds: float) -> str:
    """The first round duration that is at least so long.

    >>> duration(90), duration(4000), duration(200_000)
    ('10m', '2h', '3d')
    """
    for minutes in (10, 30, 60, 120, 360, 720):
        if seconds <= 60 * minutes:
            return f"{minutes}m" if minutes < 60 else f"{minutes // 60}h"
    return f"{min(math.ceil(seconds / 86_400), 365)}d"


def comment(text: str) -> str:
    """One line, with nothing that a terminal or TOML would act on."""
    return "# " + "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def toml(value: object) -> str:
    if isinstance(value, str):
        if '"' in value and "'" not in value and value.isprintable():
            return f"'{value}'"
        plain = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in value)
        return f'"{"".join(plain)}"'
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{key(k)} = {toml(v)}' for k, v in value.items())} }}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value)


def key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml(name)
