"""A prediction, an alert or a map report as the one line that `watch` prints."""

from rich.text import Text

from streamphi.core.map_report import MapReport
from streamphi.core.values import Alert, Prediction, Waits
from streamphi.reports.wording import counted, percent, printable
from streamphi.stream.recent_alerts import is_new_normal
from streamphi.views.drawing import likeliest

_SURPRISING_BITS = 6  # One chance in 64, from which the page also calls an event surprising.
_UNITS = ((86_400, "days"), (3600, "h"), (60, "min"))


def prediction_text(prediction: Prediction) -> Text:
    line = Text.assemble((f"#{prediction.seq}", "dim"), _for_key(prediction.key))
    if prediction.symbol is not None and (bits := prediction.surprise_bits) is not None:
        seen = printable(prediction.symbol)
        line.append(" reward" if prediction.action is not None else "")
        line.append(f" {seen}", "red" if bits > _SURPRISING_BITS else "")
        line.append(f" ({bits:.1f} bits)", "dim")
    line.append(" → ").append(likeliest(prediction.probabilities, total=1.0))
    for awaited, waits in (("next", prediction.next_in), ("end", prediction.end_in)):
        if when := _when(waits):
            line.append(f"; {awaited} {when}", "blue")
    for name, probability in (prediction.targets or {}).items():
        chance = "unknown" if probability is None else percent(probability)
        line.append(f"; {printable(name)} {chance}", "magenta")
        if when := _when((prediction.targets_in or {}).get(name)):
            line.append(f", {when}", "magenta")
    if prediction.action is not None:
        line.append(f"; advises {printable(prediction.action)}", "magenta")
    return line.append(" (warming up)" if prediction.warming_up else "", "dim")


def alert_text(alert: Alert) -> Text:
    what = "session notice" if is_new_normal(alert) else f"{alert.kind} alert {alert.state}"
    line = Text(what + _for_key(alert.key))
    line.style = "bold red" if alert.state == "raised" else "green"
    if alert.signature is not None:
        return line.append(printable(f": {alert.message} (signature {alert.signature})"))
    for name in (alert.target, alert.pattern, alert.symbol):
        if name is not None:
            line.append(f": {printable(name)}")
    if alert.probability is not None and alert.kind == "target":
        line.append(f" at {percent(alert.probability)}")
    if alert.expected:
        line.append(", expected ").append(likeliest(alert.expected, total=1.0))
    if alert.silent_seconds is not None:
        line.append(f": {_span(alert.silent_seconds)} without an event")
    return line


def map_text(report: MapReport) -> Text:
    states = counted(report.states, "state")
    return Text(printable(f"map {report.name}: {states}, {report.description}"), "yellow")


def _when(waits: Waits | None) -> str:
    """The median wait and its range, as far as they are known.

    >>> _when([20, 300, 9000]), _when([20, 300, None]), _when([20, None, None]), _when([None] * 3)
    ('in 5 min (20 s to 2.5 h)', 'in 5 min (20 s or more)', 'in 20 s or more', '')
    """
    low, median, high = (None if wait is None else _span(wait) for wait in waits or [None] * 3)
    spread = f"{low} to {high}" if high else f"{low} or more"
    if median:
        return f"in {median} ({spread})"
    return f"in {spread}" if low else ""


def _span(seconds: float) -> str:
    size, unit = next(((size, unit) for size, unit in _UNITS if seconds >= 2 * size), (1, "s"))
    number = seconds / size
    return f"{number:,.0f} {unit}" if number >= 10 else f"{number:.2g} {unit}"


def _for_key(key: str | None) -> str:
    return "" if key is None else f" [{printable(key)}]"
