"""The Home Assistant app's start script, with stand-ins for the Supervisor and its ingress."""

import http.client
import json
import re
import shutil
import subprocess
import sys
import threading
import tomllib
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from tests.e2e.servers import (
    ROOT,
    START_SECONDS,
    Broker,
    Client,
    Server,
    clean_environment,
    free_port,
    until,
)

APP = ROOT / "deploy/home-assistant"
MANIFEST = yaml.safe_load((APP / "config.yaml").read_text())
TOKEN, USER, PASSWORD = "the app's token", "addons", '"1e5'
INGRESS = "127.0.0.2"


class Supervisor(BaseHTTPRequestHandler):
    """Gives the broker's login once the server has a `service`, and until then an error."""

    def do_GET(self):
        asked = (self.path, self.headers["Authorization"]) == ("/services/mqtt", f"Bearer {TOKEN}")
        service = self.server.service if asked else None
        self.send_response(200 if service else 400)
        self.end_headers()
        self.wfile.write(json.dumps({"data": service}).encode())

    def log_message(self, *_):
        pass


class App(Server):
    def __init__(self, supervisor, folder):
        self.supervisor, self.port = supervisor, free_port()
        self.data, self.config = folder / "data", folder / "config/streamphi.toml"
        self.data.mkdir()
        self.config.parent.mkdir()
        options = MANIFEST["options"] | {"listen_seconds": 1}
        (self.data / "options.json").write_text(json.dumps(options))

    def start(self):
        url = f"http://127.0.0.1:{self.supervisor.server_port}"
        environment = clean_environment(
            SUPERVISOR_TOKEN=TOKEN,
            STREAMPHI_HTTP_ADDRESS=f"127.0.0.1:{self.port}",
            STREAMPHI_HTTP_PROXIES=f'["{INGRESS}"]',
            no_proxy="127.0.0.1",
        )
        command = [sys.executable, "-u", APP / "start.py", url, self.data, self.config.parent]
        self.spawn(command, environment)
        return self

    def get(self, path, source=INGRESS):
        """As ingress asks: from its own address, with the host name that the browser used."""
        headers = {"Host": "home.example:8123", "X-Forwarded-For": INGRESS}
        if source != INGRESS:
            del headers["Host"]
        connection = http.client.HTTPConnection("127.0.0.1", self.port, source_address=(source, 0))
        with closing(connection):
            try:
                connection.request("GET", path, headers=headers)
                return connection.getresponse().status
            except OSError:
                return 0

    def wait_ready(self):
        self.wait_until(lambda: self.get("/readyz") == 200, START_SECONDS)


@pytest.fixture
def supervisor():
    with HTTPServer(("127.0.0.1", 0), Supervisor) as server:
        server.service = None
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.skipif(not shutil.which("mosquitto_passwd"), reason="needs Mosquitto")
def test_from_the_first_start_to_entities_and_through_a_restart(supervisor, tmp_path):
    passwords = tmp_path / "passwords"
    subprocess.run(["mosquitto_passwd", "-c", "-b", passwords, USER, PASSWORD], check=True)
    with (
        Broker(tmp_path, f"password_file {passwords}") as broker,
        Client(broker, ["#"], lambda paho: paho.username_pw_set(USER, PASSWORD)) as client,
        App(supervisor, tmp_path) as app,
    ):
        app.wait_log("install and start the Mosquitto app")
        login = {"username": USER, "password": PASSWORD}
        supervisor.service = {"host": "127.0.0.1", "port": broker.port, "ssl": False} | login
        app.wait_log("will listen again")
        assert not app.config.exists()

        client.publish("zigbee2mqtt/hall", {"occupancy": False}, retain=True)
        app.wait_ready()
        client.publish("zigbee2mqtt/hall", {"occupancy": True})
        assert client.wait_seq("house", 1)["symbol"] == "hall"
        until(lambda: client.received["homeassistant/device/streamphi_house/config"])
        assert (app.get("/"), app.get("/", source="127.0.0.1")) == (200, 403)
        assert PASSWORD not in app.config.read_text() + app.log

        edited = app.config.read_text() + "# Mine.\n"
        app.config.write_text(edited)
        assert app.stop() == 0
        app.start().wait_ready()
        client.publish("zigbee2mqtt/attic", {"occupancy": True})
        assert client.wait_seq("house", 2)["symbol"] == "attic"
        assert app.config.read_text() == edited


def test_the_manifest_agrees_with_the_image_and_the_package():
    image = (APP / "Dockerfile").read_text()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    texts = yaml.safe_load((APP / "translations/en.yaml").read_text())["configuration"]
    assert MANIFEST["version"] == project["version"]
    assert f"STREAMPHI_HTTP_ADDRESS=0.0.0.0:{MANIFEST['ingress_port']} " in image
    assert (
        json.loads(re.search("^CMD (.*)", image, re.MULTILINE)[1])[-1] == MANIFEST["map"][0]["path"]
    )
    assert MANIFEST["options"].keys() == MANIFEST["schema"].keys() == texts.keys()
