"""Draws a map report as a state diagram, in DOT and in Mermaid. Names stay text in both."""

from msgspec.structs import replace

from streamphi.core.map_report import MapReport, Transition

MOST_DRAWN = 40  # States. More make a tangle.


def _busiest(report: MapReport) -> tuple[MapReport, str | None]:
    """The report with no more states than can be drawn, and words for what that leaves out."""
    if len(report.contexts) <= MOST_DRAWN:
        return report, None
    drawn = report.contexts[:MOST_DRAWN]
    ids = {state.id for state in drawn}
    moves = [move for move in report.transitions if {move.source_id, move.target_id} <= ids]
    listed = (report.shortened or {}).get("contexts", len(report.contexts))
    share = report.share_of(drawn)
    words = f"The {MOST_DRAWN} busiest of {listed:,} states, with {share:.0%} of the events"
    return replace(report, contexts=drawn, transitions=moves), words


def _nodes(report: MapReport) -> dict[int, str]:
    """Names by id. A shortened report's transitions can reach states that it doesn't list."""
    nodes = {state.id: state.state for state in report.contexts}
    for move in report.transitions:
        nodes |= {move.source_id: move.source, move.target_id: move.target}
    return nodes


def _caption(move: Transition) -> str:
    return f"{move.symbol} {move.probability:.0%}"


def _dot_text(text: str) -> str:
    shown = "".join(c if c.isprintable() else " " for c in text)
    return '"' + shown.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") + '"'


def _mermaid_text(text: str) -> str:
    return '"' + "".join(c if c.isalnum() or c == " " else f"#{ord(c)};" for c in text) + '"'


def dot(report: MapReport) -> str:
    """For Graphviz."""
    report, words = _busiest(report)
    lines = [
        f"digraph {_dot_text(report.name)} {{",
        "  rankdir=LR;",
        "  node [shape=box, style=rounded];",
    ]
    lines += [f"  label={_dot_text(words)};"] if words else []
    lines += [f"  s{node} [label={_dot_text(state)}];" for node, state in _nodes(report).items()]
    lines += [
        f"  s{m.source_id} -> s{m.target_id} [label={_dot_text(_caption(m))}];"
        for m in report.transitions
    ]
    return "\n".join([*lines, "}", ""])


def mermaid(report: MapReport) -> str:
    report, words = _busiest(report)
    lines = [
        "flowchart LR",
        *(f"  s{node}({_mermaid_text(state)})" for node, state in _nodes(report).items()),
    ]
    lines += [
        f"  s{m.source_id} -->|{_mermaid_text(_caption(m))}| s{m.target_id}"
        for m in report.transitions
    ]
    lines += [f"  note>{_mermaid_text(words)}]"] if words else []
    return "\n".join([*lines, ""])
