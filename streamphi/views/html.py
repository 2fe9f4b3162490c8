"""The daemon's page and a replay's report, each as one file."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from string import Template

import msgspec

from streamphi.reports.layout import Part
from streamphi.views.map_document import MapDocument

# In the order in which they run: at its top level, each uses only names from those before it.
_PARTS_SCRIPTS = ("dom", "names", "plot", "trace", "parts")
_MAP_SCRIPTS = ("diagram", "layers", "flow", "rules", "map")
_LIVE_SCRIPTS = ("update", "api", "actions", "history", "stream", "app")
_STYLES = ("page.css", "map.css")


def live_page() -> str:
    """The page that polls the daemon's API."""
    return _page("null", _LIVE_SCRIPTS, _STYLES)


def report_page(
    report: Part,
    active: MapDocument | None = None,
    coverage: Part | None = None,
    plots: Sequence[Part] = (),
) -> str:
    """A replay's report, needing no server. Save it as UTF-8. `coverage` stands above the map."""
    data = {"report": report, "map": active, "coverage": coverage, "plots": plots}
    # With no "<" in it, no symbol can end the script element that holds the data.
    saved = msgspec.json.encode(data).decode().replace("<", "\\u003c")
    return _page(saved, ["report"], (*_STYLES, "report.css"))


def _page(saved: str, scripts: Sequence[str], styles: Sequence[str]) -> str:
    style = "".join(map(_static, styles))
    sources = (_static(f"{name}.js") for name in (*_PARTS_SCRIPTS, *_MAP_SCRIPTS, *scripts))
    script = '"use strict";\n' + "\n".join(sources)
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
