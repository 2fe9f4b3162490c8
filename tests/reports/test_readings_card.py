"""Readings, and the alerts that come with a message, in words."""

import pytest

from streamphi import Learner
from streamphi.core.values import Alert
from streamphi.reports.alerts import alert_line
from streamphi.reports.layout import plain, span
from streamphi.reports.readings_card import readings_card, readings_line


def test_a_line_puts_abnormal_readings_first_and_a_table_has_them_all():
    prediction = Learner().predict()
    calm = {"value": 1.0, "abnormal": False, "next": None, "1h": None}
    hot = {"value": 120.0, "abnormal": True, "next": [110.0, 119.5, 130.0], "1h": None}
    prediction.readings = dict.fromkeys("abcde", calm) | {"temp": hot}
    said = plain(span(readings_line(prediction)))
    assert said.startswith("; temp 120 abnormal, next 119.5 (110 to 130), in 1h unknown; a 1,")
    assert said.endswith("; 2 more")
    header, *rows = next(readings_card(prediction)).content
    assert [*map(plain, header.content)] == ["Reading", "Now", "Next", "In 1h"]
    assert [plain(row.content[1]) for row in rows] == [*"11111", "120"]


@pytest.mark.parametrize(
    ("kind", "words"),
    [("reading", "Abnormal reading"), ("rate", "Unusual rate"), ("new_symbol", "New symbols")],
)
def test_an_alert_gives_its_message_as_its_cause(kind, words):
    assert (
        plain(alert_line(Alert(kind=kind, state="raised", seq=1, message="why"))) == f"{words}: why"
    )
    assert plain(alert_line(Alert(kind=kind, state="cleared", seq=2))) == f"{words} cleared"
