"""A simulated flood of a new template reaches the broker, with the service guide's config."""

import time

from tests.e2e.servers import until
from tests.e2e.test_session_guides import SERVICE


def test_a_flood_of_a_new_template_raises_one_alert_of_each_kind(client, start_daemon):
    start = time.time() - 3000
    usual = [(2.0 * n, ["login", "logout"][n % 2]) for n in range(1500)]
    flood = [(2400.05 + n / 10, "login failed") for n in range(300)]
    records = [
        {"session": f"s{int(at // 4)}", "event": event, "ts": start + at}
        for at, event in sorted(usual + flood)
    ]
    start_daemon(config=SERVICE)
    client.publish_all("logs/auth", records)
    client.wait_seq("auth", len(records))

    def raised(kind):
        alerts = client.json("streamphi/alerts/auth")
        return [each for each in alerts if (each["kind"], each["state"]) == (kind, "raised")]

    until(lambda: raised("new_symbol"))
    assert [alert["symbols"] for alert in raised("new_symbol")] == [["login failed"]]
    (alert,) = raised("rate")
    assert alert["symbol"] == "login failed" and alert["time"] < start + 2420
    assert alert["message"].startswith(f"login failed came {alert['count']} times")
