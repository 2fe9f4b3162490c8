"""Replicas notice a stream that they share."""

import pytest

from streamphi.daemon.claims import Claims
from streamphi.daemon.config import Config
from streamphi.daemon.status import Status
from streamphi.mqtt import Message
from streamphi.settings import Settings
from streamphi.stream.records import Heard
from tests.daemon.rig import FakeConnection


@pytest.mark.parametrize(("still_fed", "conflicts"), [([], {}), (["b"], {"b": "other"})])
def test_a_stream_that_a_reload_gave_up_is_no_conflict(still_fed, conflicts):
    config, status = Config(Settings(inputs=[{"topic": ["a", "b"]}])), Status()
    claims = Claims(config, status, FakeConnection())
    claims.beat(["a", "b"])
    config.replace(Settings(inputs=[{"topic": ["a", *still_fed]}]))
    claims.beat(["b"])  # Its events came just before the reload.
    claims.beat(still_fed)
    claims.handle(Message("streamphi/claims/other", b'["b"]', False, None, Heard(), b""))
    assert status.conflicts == conflicts
