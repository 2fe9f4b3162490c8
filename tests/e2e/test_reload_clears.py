"""A warning whose target is changed or removed is cleared for those who heard of it."""

import pytest

from tests.e2e.servers import until
from tests.e2e.test_sleep_and_reload import TIGHT, fill, hang_up

pytestmark = pytest.mark.usefixtures("mosquitto")

STREAMS = [f"{when}_{how}" for when in ("asleep", "awake", "stopped") for how in ("new", "gone")]


def config(*edited):
    """Each stream has a target, unless it is among those edited: then it has another, or none."""

    def table(stream):
        symbol = "b" if stream not in edited else "a" if stream.endswith("new") else None
        target = f'{{ name = "soon", symbols = ["{symbol}"], within = 1, threshold = 0.9 }}'
        return f"[streams.{stream}]\ntargets = [{target if symbol else ''}]\n"

    return "".join(map(table, STREAMS))


def test_it_is_cleared_awake_asleep_and_across_a_restart(start_daemon, client):
    def standing(stream):
        told = client.json(f"streamphi/alerts/{stream}")
        ended = [each for alert in told for each in alert.get("alert_ids", ())]
        return {alert["alert_id"] for alert in told if "alert_id" in alert} - set(ended)

    def warn(streams):
        for stream in streams:
            client.publish(f"streamphi/events/{stream}", list("ab" * 100 + "a"))
            client.wait_seq(stream, 201)
            until(lambda: len(standing(stream)) == 1)  # noqa: B023

    asleep, awake, stopped = STREAMS[:2], STREAMS[2:4], STREAMS[4:]
    daemon = start_daemon(*TIGHT, config=config())
    warn(asleep + stopped)
    fill(client, 60)
    daemon.wait_metric("streamphi_stream_sleeps_total", 20)
    warn(awake)

    hang_up(daemon, config(*asleep, *awake), "applied")
    until(lambda: not any(map(standing, asleep + awake)))
    assert all(map(standing, stopped))

    daemon.kill()
    daemon.config = config(*STREAMS)
    daemon.start()
    until(lambda: not any(map(standing, STREAMS)))
    until(lambda: daemon.metric("streamphi_alerts_standing") == 0)
