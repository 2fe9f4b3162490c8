"""Real servers for tests and benchmarks, each on a free loopback port.

```python
with Broker(folder) as broker, Client(broker) as client, Daemon(broker, folder) as daemon:
    client.publish("streamphi/events/a", "x")
    client.wait("streamphi/predictions/a")[-1]["seq"]
```
"""

import getpass
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from collections import defaultdict
from pathlib import Path

import paho.mqtt.client as paho

ROOT = Path(__file__).parents[2]
MOSQUITTO = shutil.which("mosquitto", path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
START_SECONDS = 400  # A cold start compiles the kernels.
STREAMPHI = [sys.executable, "-m", "streamphi"]


def free_port():
    """A port that the system gives to no other test for a minute, while its server starts.

    Closing a connection first leaves the port in TIME_WAIT, which doesn't hinder a server.
    """
    with socket.create_server(("127.0.0.1", 0)) as probe:
        with socket.create_connection(probe.getsockname()):
            probe.accept()[0].close()
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def until(condition, seconds=60, what=None):
    """Wait for `condition()` to give something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(what() if what else f"waited {seconds} s for {condition}")
        time.sleep(0.01)
    return result


def clean_environment(**more):
    """The environment without the settings of whoever runs the tests."""
    return {k: v for k, v in os.environ.items() if not k.startswith("STREAMPHI_")} | more


def streamphi(*args, **options):
    """Run a command to its end."""
    options = {"capture_output": True, "text": True, "env": clean_environment()} | options
    return subprocess.run([*STREAMPHI, *map(str, args)], timeout=START_SECONDS, **options)


class Server:
    """A child process whose output gathers in `log`. It can be stopped and started again."""

    process = None
    log = ""

    def spawn(self, command, env=None):
        self.process = subprocess.Popen(
            command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        self._reader = threading.Thread(target=self._gather, args=[self.process], daemon=True)
        self._reader.start()

    def _gather(self, process):
        with process.stdout:
            for line in process.stdout:
                self.log += line

    def wait_until(self, condition, seconds=60):
        """Like `until`, but fails at once, with the log, if the process ends."""

        def holds():
            if not (result := condition()) and self.process.poll() is not None:
                self._reader.join()
                raise RuntimeError(f"exited with {self.process.returncode}:\n{self.log}")
            return result

        return until(holds, seconds, lambda: f"timed out; the log:\n{self.log}")

    def wait_log(self, text):
        self.wait_until(lambda: text in self.log, START_SECONDS)

    def stop(self, how=signal.SIGTERM):
        """Send the signal, and return the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()
            self._reader.join()

    def kill(self):
        self.stop(signal.SIGKILL)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        if self.process:
            self.kill()
        if "PYTEST_CURRENT_TEST" in os.environ:
            print(f"--- {type(self).__name__}\n{self.log[-4000:]}")  # Shown if the test failed.


class Broker(Server):
    """Mosquitto with the shipped limits, or the embedded broker where there is no Mosquitto.

    `config` is further lines for Mosquitto, which follow its listener.
    """

    def __init__(self, folder, config="allow_anonymous true", *, embedded=not MOSQUITTO):
        self.folder, self.config, self.embedded = Path(folder), config, embedded
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"

    def start(self):
        if self.embedded:
            self.spawn([sys.executable, "-m", "streamphi.demo.broker", str(self.port)])
        else:
            shipped = (ROOT / "deploy/mosquitto.conf").read_text().splitlines()
            lines = [
                f"user {getpass.getuser()}",
                f"persistence_location {self.folder}/",
                *(line for line in shipped if line.startswith(("max_", "set_tcp_nodelay"))),
                f"listener {self.port} 127.0.0.1",
                self.config,
            ]
            path = self.folder / f"mosquitto-{self.port}.conf"
            path.write_text("\n".join(lines) + "\n")
            self.spawn([MOSQUITTO, "-c", str(path)])
        self.wait_until(lambda: listens(self.port))
        return self


class Daemon(Server):
    """`streamphi run` on `broker` (or a URL), with its state in `folder/name`.

    `args` are further arguments, and `config` is TOML text or the path of a file.
    """

    def __init__(self, broker, folder, *args, config=None, env=None, name="state"):
        self.broker_url = getattr(broker, "url", broker)
        self.state_dir = Path(folder) / name
        self.args, self.config, self.env = args, config, env or {}
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"

    def arguments(self):
        config = self.config
        if isinstance(config, str):
            config = self.state_dir.with_suffix(".toml")
            config.write_text(self.config, encoding="utf-8")
        return [
            *("run", "--broker", self.broker_url, "--state-dir", str(self.state_dir)),
            *("--http", f"127.0.0.1:{self.port}"),
            *(("--config", str(config)) if config else ()),
            *self.args,
        ]

    def start(self, wait=True):
        self.spawn([*STREAMPHI, *self.arguments()], clean_environment(**self.env))
        if wait:
            self.wait_ready()
        return self

    def wait_ready(self):
        self.wait_until(lambda: self.get("/readyz")[0] == 200, START_SECONDS)

    def get(self, path, headers=None):
        """The status and the text of the answer. The status is 0 if nothing answers."""
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            answer = opener.open(urllib.request.Request(self.url + path, None, headers or {}))
        except urllib.error.HTTPError as error:
            answer = error
        except OSError:
            return 0, ""
        with answer:
            return answer.status, answer.read().decode()

    def metric(self, name, **labels):
        """The sum of the series of that name that have those labels."""
        series = re.findall(rf"^{name}(\{{.*\}})? (\S+)$", self.get("/metrics")[1], re.MULTILINE)
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        return sum(float(value) for found, value in series if all(w in found for w in wanted))

    def wait_metric(self, name, at_least, **labels):
        self.wait_until(lambda: self.metric(name, **labels) >= at_least)


class Client:
    """Publishes, and gathers in `received[topic]` the payloads that match `filters`.

    `prepare` may set up the paho client before it connects.
    """

    def __init__(self, broker, filters=("streamphi/#",), prepare=None):
        self.received = defaultdict(list)
        self.paho = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.paho.max_inflight_messages_set(1000)
        self.paho.reconnect_delay_set(0.05, 0.2)
        self.subscribed = threading.Event()
        self.paho.on_connect = lambda client, *_: (
            client.subscribe([(f, 0) for f in filters]) if filters else self.subscribed.set()
        )
        self.paho.on_subscribe = lambda *_: self.subscribed.set()
        self.paho.on_disconnect = lambda *_: self.subscribed.clear()
        self.paho.on_message = lambda _, __, m: self.received[m.topic].append(m.payload)
        if prepare:
            prepare(self.paho)
        self.paho.connect("127.0.0.1", broker.port)
        self.paho.loop_start()
        until(self.subscribed.is_set)

    def publish(self, topic, payload, *, qos=1, retain=False, wait=True):
        """Text and bytes go as they are, anything else as JSON. Waits for the broker's ack."""
        if not isinstance(payload, str | bytes):
            payload = json.dumps(payload)
        sent = self.paho.publish(topic, payload, qos, retain)
        if wait:
            sent.wait_for_publish(60)

    def publish_all(self, topic, payloads):
        """One message for each payload, without a round trip between them."""
        payloads = list(payloads)
        for count, payload in enumerate(payloads, 1):
            self.publish(topic, payload, wait=count % 500 == 0 or count == len(payloads))

    def json(self, topic):
        return [json.loads(payload) for payload in list(self.received[topic]) if payload]

    def wait(self, topic, count=1):
        """The topic's messages as JSON, once there are `count` of them."""
        got = self.received[topic]
        until(lambda: len(got) >= count, what=lambda: f"{len(got)} of {count} on {topic}")
        return self.json(topic)

    def wait_seq(self, stream, seq):
        """The stream's latest prediction, once its `seq` is at least that."""
        got = self.received[f"streamphi/predictions/{stream}"]
        until(
            lambda: got and got[-1] and json.loads(got[-1])["seq"] >= seq,
            what=lambda: f"{stream} never reached seq {seq}: {got[-1:]}",
        )
        return json.loads(got[-1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.paho.disconnect()
        self.paho.loop_stop()
