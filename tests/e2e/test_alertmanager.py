"""Alerts in a real Alertmanager, and the commands with which an operator works on them."""

import json
import shutil
import signal
import time
import urllib.request

import pytest

from tests.e2e.servers import ROOT, Server, free_port, listens, streamphi, until

PROGRAM = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
TEXT = '<b>"x"} {{ .Labels }}\n\\ é'
CONFIG = """
requests = ["alerts", "acknowledge", "mute", "mutes", "label", "labels"]
[model]
alerts = ["target", "pattern"]
targets = [{ name = "soon", symbols = ["b"], within = 1, threshold = 0.9 }]
patterns = [{ name = "jammed", steps = ["jam"] }]
"""


class Alertmanager(Server):
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def start(self):
        config = ROOT / "deploy/alertmanager/alertmanager.yml"  # Its receivers send nothing.
        self.spawn(
            [
                *(PROGRAM, f"--config.file={config}", f"--storage.path={self.folder / 'data'}"),
                *("--cluster.listen-address=", f"--web.listen-address=127.0.0.1:{self.port}"),
            ]
        )
        self.wait_until(lambda: listens(self.port))
        return self

    def firing(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.url}/api/v2/alerts") as answer:
            return {alert["labels"]["stream"]: alert for alert in json.load(answer)}


def warn(client, stream, key=TEXT):
    client.publish(
        f"streamphi/events/{stream}", [{"symbol": y, "key": key} for y in "ab" * 80 + "a"]
    )
    client.wait_seq(stream, 161)


@pytest.mark.skipif(not PROGRAM, reason="needs Alertmanager")
def test_one_that_hangs_or_is_away_stalls_nothing_and_gets_what_stands(
    start_daemon, client, tmp_path
):
    with Alertmanager(tmp_path) as manager:
        daemon = start_daemon("--set", f"alerts.alertmanager={manager.url}/", config=CONFIG)
        warn(client, "first")
        alert = until(manager.firing)["first"]
        alert_id = until(lambda: client.json("streamphi/alerts/first")[-1].get("alert_id"))
        assert alert["labels"] == {
            **{"alertname": "StreamphiTarget", "instance": "streamphi", "severity": "warning"},
            **{"stream": "first", "kind": "target", "target": "soon"},
            **{"key": TEXT, "alert_id": alert_id},
        }
        assert alert["annotations"]["summary"].startswith(f"Warning for {TEXT}: the chance of soon")

        manager.process.send_signal(signal.SIGSTOP)
        warn(client, "hung")
        client.publish(
            "streamphi/request/acknowledge", {"stream": "first", "alert_id": alert_id, "note": TEXT}
        )
        client.wait("streamphi/response/acknowledge")
        manager.kill()
        warn(client, "away")
        daemon.wait_metric("streamphi_alertmanager_failing", 1)
        client.publish("streamphi/events/matched", "jam")
        client.publish("streamphi/events/muted", "x")
        client.publish("streamphi/request/mute", {"stream": "muted", "until": "1h"})
        client.publish("streamphi/events/muted", "jam")
        client.wait_seq("muted", 2)
        until(lambda: daemon.metric("streamphi_backlog_messages") == 0)
        daemon.kill()
        daemon.start()
        manager.start()
        until(lambda: manager.firing().keys() == {"first", "hung", "away", "matched"})
        assert manager.firing()["first"]["annotations"]["note"] == TEXT

        client.publish("streamphi/events/first", {"symbol": "b", "key": TEXT})
        until(lambda: manager.firing().keys() == {"hung", "away", "matched"})


def test_a_mutes_end_publishes_what_stands_without_another_event(start_daemon, client):
    start_daemon(config=CONFIG)
    client.publish("streamphi/events/a", "x")
    client.publish("streamphi/request/mute", {"stream": "a", "until": "3s"})
    warn(client, "a")
    (end,) = [answer["data"]["until"] for answer in client.wait("streamphi/response/mute")]
    told = client.received["streamphi/alerts/a"]
    until(lambda: told and json.loads(told[-1])["seq"] == 162)
    assert time.time() >= end


def test_the_commands_list_acknowledge_mute_and_undo(start_daemon, client, broker):
    def run(*args):
        done = streamphi(*args, "--broker", broker.url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    start_daemon("--set", "timezone=Europe/Paris", config=CONFIG)
    warn(client, "a", "k")
    alert_id = json.loads(run("alerts", "a", "--json"))["alerts"][0]["alert_id"]
    run("acknowledge", "a", alert_id, "--note", "[red]seen")
    table = run("alerts", "a", "-n", 2, "--since", "1h")
    assert "stands, acknowledged, note: [red]seen" in table and "add --before '#" in table

    said = run("mute", "a", "--from", "2099-12-24 18:00", "--until", "3d", "--kind", "silence")
    assert said.startswith("Mute 1: Unusual silence is muted from 2099-12-2")
    assert json.loads(run("mutes", "a", "--json"))[0]["from"] == 4101814800  # 17:00 UTC.
    run("unmute", "a", 1)
    client.publish("streamphi/request/mutes", "a")
    assert client.wait("streamphi/response/mutes", 2)[-1]["data"] == []
    client.publish(
        "streamphi/request/label", {"stream": "a", "signature": "a" * 12, "as": "normal"}
    )
    assert run("labels", "a") == "aaaaaaaaaaaa is normal\n"
    assert "has no label" in run("unlabel", "a", "a" * 12)
