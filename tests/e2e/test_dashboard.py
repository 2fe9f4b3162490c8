"""Prometheus scrapes a live daemon, and runs the dashboard's queries and the rules."""

import json
import math
import re
import shutil
import urllib.parse
import urllib.request
from itertools import islice

import pytest
import yaml

from streamphi.demo.packaging_line import simulate
from tests.e2e.servers import ROOT, Server, free_port

CONFIG = """
[model]
time = "arrival"
patterns = [{name = "two_jams", steps = ["jam"], times = 2}]

[[model.targets]]
name = "jam_now"
symbols = ["jam"]
within = "1s"

[[model.targets]]
name = "jam_soon"
symbols = ["jam"]
within = 3
threshold = 0.01
"""
VARIABLES = {"$instance": ".+", "$stream": ".+", "$__rate_interval": "1m", "$__range": "1h"}
RULES = ROOT / "deploy/prometheus/rules.yml"
TOKEN_FILE = "/tmp/streamphi-token"


class Prometheus(Server):
    """Prometheus with the shipped config, started as Compose does, and pointed at the daemon."""

    def __init__(self, folder, daemon, token=""):
        self.token = token
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        config = yaml.safe_load((RULES.parent / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "250ms", "evaluation_interval": "500ms"}
        config["rule_files"] = [str(RULES)]
        config["scrape_configs"][0]["static_configs"] = [{"targets": [f"127.0.0.1:{daemon.port}"]}]
        moved = yaml.safe_dump(config).replace(TOKEN_FILE, f"{folder}/token")
        (folder / "prometheus.yml").write_text(moved)

    def start(self):
        service = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"][
            "prometheus"
        ]
        [variable] = service["environment"]
        entrypoint = [
            word.replace("$$", "$").replace(TOKEN_FILE, f"{self.folder}/token")
            for word in service["entrypoint"]
        ]
        self.spawn(
            [
                *("env", f"{variable}={self.token}", *entrypoint),
                f"--config.file={self.folder}/prometheus.yml",
                f"--storage.tsdb.path={self.folder}/tsdb",
                f"--web.listen-address={self.address}",
            ]
        )
        self.wait_log("Server is ready to receive web requests")
        return self

    def get(self, path, **query):
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(query)}"
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as answer:
            return json.load(answer)["data"]

    def query(self, expression):
        """The series that have a number."""
        for variable, value in VARIABLES.items():
            expression = expression.replace(variable, value)
        found = self.get("query", query=expression)["result"]
        return [series["metric"] for series in found if math.isfinite(float(series["value"][1]))]


@pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")
def test_prometheus_scrapes_a_daemon_that_has_a_token(start_daemon, tmp_path):
    token = "s3 $ame%s'"
    daemon = start_daemon(config=f'[http]\ntoken = "{token}"')
    assert daemon.get("/metrics")[0] == 401
    with Prometheus(tmp_path, daemon, token) as prometheus:
        prometheus.wait_until(lambda: prometheus.query("up == 1"))


@pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")
def test_every_query_finds_data_and_every_rule_runs(start_daemon, client, tmp_path):
    dashboard = json.loads((ROOT / "deploy/grafana/dashboards/streamphi.json").read_text())
    queries = [query for panel in dashboard["panels"] for query in panel.get("targets", ())]
    daemon, line = start_daemon(config=CONFIG), simulate(seed=1)

    with Prometheus(tmp_path, daemon) as prometheus:

        def all_found():
            client.publish("streamphi/events/line", list(islice(line, 100)))
            client.publish("streamphi/events/line", "{broken")
            empty[:] = [query["expr"] for query in queries if not prometheus.query(query["expr"])]
            return not empty

        empty = []
        try:
            prometheus.wait_until(all_found)
        except TimeoutError:
            pytest.fail(f"no data for {empty}")
        assert len(queries) > 25
        for query in queries:
            shown = set(re.findall(r"\{\{(\w+)\}\}", query.get("legendFormat", "")))
            assert shown <= prometheus.query(query["expr"])[0].keys()
        for variable in dashboard["templating"]["list"][1:]:
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            assert label in prometheus.query(series)[0]

        firing = 'ALERTS{alertname="StreamphiTargetLikely", target="jam_soon", alertstate="firing"}'
        prometheus.wait_until(lambda: prometheus.query(firing))
        rules = [rule for group in prometheus.get("rules")["groups"] for rule in group["rules"]]
        assert {rule["health"] for rule in rules} == {"ok"}
        # A misspelt metric would be no error: its rule would just never fire.
        named = set(re.findall(r"(?<![\w:])streamphi_\w+", RULES.read_text()))
        assert named <= set(prometheus.get("label/__name__/values"))
