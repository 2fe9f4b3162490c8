"""The service and process guides, step by step, with their shipped configs and simulated logs."""

import json
import random
import time

import pytest

from tests.cli.replaying import invoke, report, written
from tests.e2e.servers import ROOT, until

pytestmark = pytest.mark.usefixtures("mosquitto")
SERVICE, PROCESS = ROOT / "config/service.toml", ROOT / "config/process.toml"
BROKEN = {
    "s400": ["login", "browse", "cart", "pay"],
    "s420": ["login", "browse", "cart", "pay", "db_error", "receipt", "logout"],
    "s440": ["login", "browse", "browse", "cart", "pay"],
}


def ending_now(rows, field):
    """The rows in order of time, moved so that the last has just happened."""
    rows.sort(key=lambda row: row[field])
    shift = time.time() - rows[-1][field]
    return [row | {field: round(row[field] + shift, 3)} for row in rows]


def shop():
    """A session begins every 20 s. The last one is still open."""
    rng, records = random.Random(1), []
    for number in range(600):
        buying = ["cart", "pay", "receipt"] * (rng.random() < 0.5)
        usual = ["login", *["browse"] * rng.randint(1, 3), *buying, "logout"]
        at = 20.0 * number
        for event in BROKEN.get(f"s{number}", usual if number < 599 else ["login"]):
            at += rng.uniform(1, 10)
            records.append({"session": f"s{number}", "event": event, "ts": at})
    return ending_now(records, "ts")


def tickets():
    """Most tickets that are reassigned get escalated. Ten are open, and one of them reassigned."""
    rng, steps = random.Random(2), []
    for number in range(410):
        trouble = ["reassigned", *["escalated"] * (rng.random() < 0.8)] * (rng.random() < 0.15)
        path = ["opened", "assigned", *trouble, "resolved", "closed"]
        if number >= 400:
            path = ["opened", "assigned", *["reassigned"] * (number == 405)]
        at = 3600.0 * min(number, 403)
        for activity in path:
            at += rng.uniform(1800, 5400)
            steps.append({"case": f"T-{number}", "activity": activity, "time": at})
    return ending_now(steps, "time")


def as_file(folder, rows):
    return written(folder, "\n".join(map(json.dumps, rows)), "log.jsonl")


def test_a_session_that_stops_half_way_is_flagged_in_a_replay_and_live(
    client, start_daemon, tmp_path
):
    records = shop()
    sessions = report(as_file(tmp_path, records), "-c", SERVICE)["sessions"]
    stopped, failed = sessions["signatures"]
    assert (stopped["count"], stopped["examples"]) == (2, ["s400", "s440"])
    assert "receipt" in stopped["missing"] and "receipt" in stopped["message"]
    assert (failed["examples"], failed["extra"]) == (["s420"], ["db_error"])
    assert (sessions["flagged"], sessions["open"]) == (3, 1)

    daemon = start_daemon(config=SERVICE)
    client.publish_all("logs/checkout", records)
    client.wait_seq("checkout", len(records))

    def flagged(alerts):
        return {a["key"]: a["signature"] for a in alerts if "signature" in a}

    replayed = {key: each["signature"] for each in (stopped, failed) for key in each["examples"]}
    until(lambda: flagged(client.json("streamphi/alerts/checkout")) == replayed)
    daemon.wait_metric("streamphi_sessions_flagged_total", 3)
    assert daemon.metric("streamphi_sessions_judged_total") == sessions["judged"]
    daemon.kill()
    daemon.start()
    client.publish("logs/checkout", {"session": "next", "event": "login", "ts": time.time()})
    client.wait_seq("checkout", len(records) + 1)  # Any redeliveries have come by then.
    for path in ("/api/alerts", "/api/alerts?name=checkout"):
        assert flagged(json.loads(daemon.get(path)[1])["alerts"]) == replayed


def test_a_process_taught_from_an_export_names_the_case_at_risk(
    broker, client, start_daemon, tmp_path
):
    stored = ["--stream", "tickets", "--state-dir", tmp_path / "state"]
    result = report(as_file(tmp_path, tickets()), "-c", PROCESS, "--sort", *stored)
    target, late = result["targets"]
    assert (target["name"], late["name"]) == ("escalation", "late")
    assert target["beats_chance"] and target["precursors"][0]["symbol"] == "reassigned"
    assert result["sessions"]["open"] == 10

    start_daemon(config=PROCESS)
    client.publish("process/tickets", {"case": "T-new", "activity": "opened", "time": time.time()})
    told = client.wait_seq("tickets", result["seq"] + 1)
    assert (told["key"], told["next"]) == ("T-new", "assigned")
    assert 1800 < told["next_in"][1] < 5400 < told["end_in"][1] < 5 * 3600
    assert 0.03 < told["targets"]["escalation"] < 0.3

    asked = ["keys", "tickets", "-c", PROCESS, "--broker", broker.url, "--by", "escalation"]
    listed = invoke(*asked, "--limit", 1)
    assert listed.exit_code == 0, listed.stderr
    assert "T-405" in listed.stdout
