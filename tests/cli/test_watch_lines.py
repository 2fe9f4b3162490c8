"""The lines that `watch` prints."""

import pytest
from msgspec.structs import replace

from streamphi.cli.watch_lines import alert_text, prediction_text
from streamphi.core.values import Alert
from tests.wire.test_outputs import PREDICTION


def test_waits_are_told_as_far_as_they_are_known():
    prediction = replace(
        PREDICTION,
        next_in=[0.25, 40.0, 600.0],
        end_in=[None] * 3,
        targets={"jam": 0.2, "stop": None},
        targets_in={"jam": [7200.0, None, None], "stop": [None] * 3},
    )
    told = "; next in 40 s (0.25 s to 10 min); jam 20%, in 2 h or more; stop unknown"
    assert prediction_text(prediction).plain.endswith(told)


@pytest.mark.parametrize(
    ("kind", "fields", "told"),
    [
        ("overdue", {"symbol": "tap", "silent_seconds": 9e4}, ": tap: 25 h without an event"),
        ("overdue", {"key": "order-9"}, " [order-9]"),
        ("pattern", {"pattern": "flood", "key": "filler"}, " [filler]: flood"),
        (
            "session",
            {"key": "s1", "signature": "0a", "message": "no pay"},
            " [s1]: no pay (signature 0a)",
        ),
        ("unusual", {"symbol": "oven", "expected": {"bed": 1.0}}, ": oven, expected bed 100%"),
    ],
)
def test_an_alert_names_what_it_is_about(kind, fields, told):
    alert = Alert(kind=kind, state="raised", seq=1, **fields)
    assert alert_text(alert).plain == f"{kind} alert raised{told}"


def test_the_new_normal_does_not_read_as_a_mended_fault():
    notice = Alert(kind="session", state="cleared", seq=1, signature="0a", message="has\x1bcache")
    assert alert_text(notice).plain == "session notice: has\\x1bcache (signature 0a)"
