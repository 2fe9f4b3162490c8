"""The deployment files agree with the program. `make check-deploy` checks their syntax."""

import re
import shutil
import subprocess

import pytest
import yaml

from streamphi.settings import load
from streamphi.wire.decoder import Decoder
from streamphi.wire.skips import ROUTINE
from streamphi.wire.topics import disjoint
from tests.e2e.servers import ROOT

DEPLOY = ROOT / "deploy"


def read(name):
    return yaml.safe_load((DEPLOY / name).read_text())


def alerts():
    rules = [rule for group in read("prometheus/rules.yml")["groups"] for rule in group["rules"]]
    return [rule for rule in rules if "alert" in rule]


@pytest.mark.skipif(not shutil.which("promtool"), reason="needs promtool")
@pytest.mark.parametrize(
    "command",
    [
        "check config --syntax-only prometheus.yml kubernetes.yml",  # The token's file is not here.
        "test rules rules.test.yml",
    ],
)
def test_promtool_passes(command):
    done = subprocess.run(
        ["promtool", *command.split()], cwd=DEPLOY / "prometheus", capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_each_alert_has_a_firing_case_a_quiet_case_and_a_row_in_the_docs():
    groups = read("prometheus/rules.test.yml")["tests"]
    cases = [case for group in groups for case in group.get("alert_rule_test", ())]
    tested = {(case["alertname"], bool(case["exp_alerts"])) for case in cases}
    assert tested == {(rule["alert"], fires) for rule in alerts() for fires in (True, False)}
    docs = (ROOT / "docs/metrics.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(Streamphi\w+)` \|.*\| (\w+) \| (\w+) \|$", docs, re.MULTILINE)
    assert set(rows) == {(r["alert"], r["for"], r["labels"]["severity"]) for r in alerts()}


def test_skips_that_are_no_fault_raise_no_alert():
    [ignored] = re.findall(r'reason!~"(.*?)"', (DEPLOY / "prometheus/rules.yml").read_text())
    assert set(ignored.split("|")) == ROUTINE | {"redelivered", "duplicate_id"}


def load_in_image(monkeypatch, **more):
    image = dict(re.findall(r"(STREAMPHI_\w+)=(\S+)", (DEPLOY / "Dockerfile").read_text()))
    for name, value in (image | more).items():
        monkeypatch.setenv(name, value)
    return load()


def test_the_image_keeps_the_page_closed(monkeypatch):
    http = load_in_image(monkeypatch).http
    assert (http.host, http.open, http.token) == ("0.0.0.0", False, None)


def test_compose_joins_its_services_up_and_publishes_on_loopback_alone(monkeypatch):
    services = read("compose.yaml")["services"]
    given = {
        k: re.sub(r"\$\{\w+:-(.*)\}", r"\1", v)
        for k, v in services["streamphi"]["environment"].items()
    }
    settings = load_in_image(monkeypatch, **given)
    assert settings.mqtt.broker.host in services
    assert settings.http.open and settings.http.token is None
    assert f"state:{settings.state_dir}" in services["streamphi"]["volumes"]
    [job] = read("prometheus/prometheus.yml")["scrape_configs"]
    assert job["static_configs"][0]["targets"] == [f"streamphi:{settings.http.port}"]
    assert settings.alerts.alertmanager == "http://alertmanager:9093" and "alertmanager" in services
    assert settings.http.allowed_hosts == ("streamphi",)
    for service in services.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        local = [volume.split(":")[0] for volume in service["volumes"] if volume.startswith(".")]
        assert all((DEPLOY / path).exists() for path in local)


def test_the_kubernetes_job_finds_the_replicas_and_sends_their_token():
    [job] = read("prometheus/kubernetes.yml")["scrape_configs"]
    service = read("kubernetes/service.yaml")
    [port], [name] = service["spec"]["ports"], job["dns_sd_configs"][0]["names"]
    assert name.startswith(f"_{port['name']}._tcp.{service['metadata']['name']}.")
    [container] = read("kubernetes/statefulset.yaml")["spec"]["template"]["spec"]["containers"]
    secret = container["envFrom"][-1]["secretRef"]["name"]
    assert job["authorization"]["credentials_file"].endswith(f"/{secret}/STREAMPHI_HTTP_TOKEN")


def test_each_replica_has_its_own_topics_and_reads_events_as_one_daemon_would():
    [replicas] = read("kubernetes/kustomization.yaml")["replicas"]
    filters = []
    for ordinal in range(replicas["count"]):
        decoder = Decoder(load(DEPLOY / f"kubernetes/streamphi-{ordinal}.toml"))
        filters += decoder.subscriptions
        topic = decoder.subscriptions[0].replace("#", "hall/door")
        for payload in (b"open", b'["a", {"symbol": "b", "id": 7, "key": "k"}]'):
            alone = Decoder(load()).decode(topic, payload, False, None)
            assert decoder.decode(topic, payload, False, None).batches == alone.batches != []
    assert disjoint(filters) == filters
