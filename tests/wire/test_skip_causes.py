"""A skip names its field and its limit, in words that never come from the payload."""

import json

import pytest

from streamphi.settings import Settings
from streamphi.wire.decoder import Decoder
from streamphi.wire.skips import Cause

LONG = "secret" * 50
LENGTH = "limits.symbol_length = 255"
METER = {"topic": "meter", "stream": "m", "field": "power.now", "bins": {"edges": [10]}}


@pytest.mark.parametrize(
    ("inputs", "payload", "reason", "cause"),
    [
        ([], {"secret": 1}, "missing_field", Cause("symbol")),
        ([], ["a", {"symbol": LONG}], "too_long", Cause("symbol", LENGTH)),
        ([], {"symbol": "a", "id": 1, "side": {LONG: []}}, "not_scalar", Cause("side")),
        ([], json.loads("[" * 40 + "]" * 40), "too_deep", Cause(None, "limits.nesting = 32")),
        ([], LONG * 4000, "too_large", Cause(None, "limits.payload_bytes = 1048576")),
        ([METER], {"power": {}}, "missing_field", Cause("power.now")),
        ([METER], {"power": {"now": "secret"}}, "not_a_number", Cause("power.now")),
    ],
    ids=range(7),
)
def test_a_skip_has_its_cause(inputs, payload, reason, cause):
    decoder = Decoder(Settings(inputs=inputs))
    topic = "meter" if inputs else "streamphi/events/a"
    skips = decoder.decode(topic, json.dumps(payload).encode(), False, None).skips
    assert (skips, skips.causes) == ([reason], {reason: cause})
