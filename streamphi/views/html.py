"""The daemon's page and a replay's report, each as one file."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from string import Template

import msgspec

# In the order in which they run: at its top level, each uses only names from those before it.
_SHARED_SCRIPTS = (
    "dom.js",
    "names.js",
    "charts.js",
    "diagram.js",
    "layers.js",
    "flow.js",
    "rules.js",
    "map.js",
    "alerts.js",
)
_LIVE_SCRIPTS = (
    "targets.js",
    "update.js",
    "forecast.js",
    "attention.js",
    "keys.js",
    "workings.js",
    "stream.js",
    "overview.js",
    "api.js",
    "app.js",
)
_REPORT_SCRIPTS = (
    "report_parts.js",
    "report_findings.js",
    "report_targets.js",
    "report.js",
)
_STYLES = ("page.css", "map.css")


def live_page() -> str:
    """The page that polls the daemon's API."""
    return _page("null", _LIVE_SCRIPTS, _STYLES)


def report_page(document: msgspec.Struct) -> str:
    """A replay's report, needing no server. Save it as UTF-8."""
    # With no "<" in it, no symbol can end the script element that holds the data.
    saved = msgspec.json.encode(document).decode().replace("<", "\\u003c")
    return _page(saved, _REPORT_SCRIPTS, (*_STYLES, "report.css"))


def _page(saved: str, scripts: Sequence[str], styles: Sequence[str]) -> str:
    style = "".join(map(_static, styles))
    script = '"use strict";\n' + "\n".join(map(_static, (*_SHARED_SCRIPTS, *scripts)))
    policy = (
        f"default-src 'none'; script-src {_hashed(script)}; style-src {_hashed(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    page = Template(_static("page.html"))
    return page.substitute(policy=policy, style=style, script=script, saved=saved)


@cache
def _static(name: str) -> str:
    return (files("streamphi.views") / "static" / name).read_text(encoding="utf-8")


def _hashed(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
