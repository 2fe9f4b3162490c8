"""A real JobManager and two TaskManagers of one slot each, on free loopback ports.

Their memory and their state backend are those of the manifest in deploy/flink.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import quote

import yaml

from tests.e2e.servers import ROOT, Server, clean_environment, free_port, until
from tests.flink.kafka import CONNECTORS

HOME = Path(find_spec("pyflink").origin).parent


def manifest_options():
    """The manifest's options as Flink's operator hands them on, but for those of Kubernetes."""
    spec = next(yaml.safe_load_all((ROOT / "deploy/flink/deployment.yaml").read_text()))["spec"]
    options = spec["flinkConfiguration"]
    for process in ("jobManager", "taskManager"):
        options[f"{process.lower()}.memory.process.size"] = spec[process]["resource"]["memory"]
    return {name: value for name, value in options.items() if "high-availability" not in name}


def write_config(folder, options):
    lines = [f"{name}: {value}\n" for name, value in options.items()]
    (folder / "config.yaml").write_text("".join(lines))


class Cluster:
    """`quick` leaves out Java's slower compiler, which a short test never gains from.

    `package` is the folder from which the job imports streamphi.
    """

    def __init__(self, folder, quick=True, package=ROOT):
        self.port, self.workers, self._manager = free_port(), [], Server()
        for name in ("conf", "lib", "log", "tmp"):
            (folder / name).mkdir()
        # In lib/, as a TaskManager can load Python only once, and so for all its jobs.
        for jar in [*HOME.glob("lib/*.jar"), *HOME.glob("opt/flink-python*.jar"), *CONNECTORS]:
            (folder / "lib" / jar.name).symlink_to(jar)
        for logging in HOME.glob("conf/log4j*"):
            (folder / "conf" / logging.name).symlink_to(logging)
        java = re.search(r"all: (.*)", (HOME / "conf/config.yaml").read_text())[1]
        hosts = "rest.address rest.bind-address jobmanager.rpc.address jobmanager.bind-host"
        hosts += " taskmanager.host taskmanager.bind-host"
        options = manifest_options() | dict.fromkeys(hosts.split(), "127.0.0.1")
        options |= {
            "env.java.opts.all": java + " -XX:TieredStopAtLevel=1" * quick,
            "rest.port": self.port,
            "jobmanager.rpc.port": free_port(),
            "io.tmp.dirs": folder / "tmp",
            "heartbeat.interval": "1s",
            "metrics.fetcher.update-interval": "500ms",
            "resourcemanager.standalone.start-up-time": "10min",  # A job waits for a new worker.
            "restart-strategy.type": "fixed-delay",
            "restart-strategy.fixed-delay.attempts": 20,
            "execution.checkpointing.dir": (folder / "checkpoints").as_uri(),
            "execution.checkpointing.savepoint-dir": (folder / "savepoints").as_uri(),
            "execution.checkpointing.interval": "1s",
            "python.executable": sys.executable,
            "python.client.executable": sys.executable,
        }
        write_config(folder / "conf", options)
        self._environment = clean_environment(
            **{f"FLINK_{name.upper()}_DIR": str(folder / name) for name in ("conf", "lib", "log")},
            FLINK_HOME=str(HOME),
            FLINK_PID_DIR=str(folder),
            OPENBLAS_NUM_THREADS="1",  # As in the image.
            PYTHONPATH=os.pathsep.join([str(package), *filter(None, sys.path)]),
        )

    def __enter__(self):
        try:
            self._start(self._manager, "jobmanager.sh")
            self.add_worker()
            self.add_worker()
            self._manager.wait_until(self._ready, 400)
        except BaseException:
            self.__exit__()
            raise
        return self

    def _ready(self):
        time.sleep(0.2)
        with suppress(OSError):  # Refused at first, and then unavailable until it has a leader.
            return self.ask("overview")["slots-total"] == 2

    def __exit__(self, *_):
        for server in (*self.workers, self._manager):
            server.stop(signal.SIGKILL)

    def _start(self, server, script):
        server.spawn(["bash", HOME / "bin" / script, "start-foreground"], self._environment)

    def add_worker(self):
        self.workers.append(Server())
        self._start(self.workers[-1], "taskmanager.sh")

    def ask(self, path, body=None, method=None):
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{self.port}/{path}", data, method=method
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def submit(self, *arguments):
        """The job's id."""
        command = ["bash", HOME / "bin/flink", "run", "--detached", *map(str, arguments)]
        done = subprocess.run(
            command, env=self._environment, capture_output=True, text=True, timeout=300
        )
        found = re.search(r"JobID (\w+)", done.stdout)
        assert found, done.stdout + done.stderr
        return found[1]

    def state(self, job):
        return self.ask(f"jobs/{job}")["state"]

    def failures(self, job):
        history = self.ask(f"jobs/{job}/exceptions")["exceptionHistory"]["entries"]
        return [entry["stacktrace"] for entry in history]

    def wait(self, job, condition, seconds=400):
        def holds():
            assert self.state(job) != "FAILED", self.failures(job)[0]
            time.sleep(0.2)
            return condition()

        return until(holds, seconds, lambda: f"{self.state(job)}: {self.failures(job)[:1]}")

    def finish(self, job):
        self.wait(job, lambda: self.state(job) == "FINISHED")

    def stop(self, job, folder):
        """Stop with a savepoint, and give its path."""
        asked = self.ask(f"jobs/{job}/stop", {"targetDirectory": folder.as_uri()})["request-id"]
        path = f"jobs/{job}/savepoints/{asked}"
        return self.wait(job, lambda: self.ask(path).get("operation"))["location"]

    def total(self, job, ending):
        """The sum of the metrics whose names end so."""
        total = 0
        for vertex in self.ask(f"jobs/{job}")["vertices"]:
            path = f"jobs/{job}/vertices/{vertex['id']}/subtasks/metrics"
            for name in [each["id"] for each in self.ask(path) if each["id"].endswith(ending)]:
                total += sum(each["sum"] for each in self.ask(f"{path}?get={quote(name)}"))
        return total
