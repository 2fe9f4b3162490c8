import json
import os
import re
import signal
import socket
import subprocess
from collections import Counter
from itertools import islice

import pytest

from streamphi import Learner
from streamphi.demo.packaging_line import HABITS, simulate
from streamphi.reports.wording import habitual
from tests.e2e.servers import STREAMPHI, Daemon, clean_environment, free_port, streamphi


def test_the_line_is_seeded_and_follows_its_habits():
    events = list(islice(simulate(seed=5), 60_000))
    assert events[:500] == list(islice(simulate(5), 500)) != list(islice(simulate(6), 500))
    habit = ("reject", "inspect")
    after = Counter(y for i, y in enumerate(events) if tuple(events[i - 2 : i]) == habit)
    assert {y: n / after.total() for y, n in after.items()} == pytest.approx(
        HABITS[habit], abs=0.05
    )


def test_the_default_demo_switches_several_times_within_a_minute():
    learner, line = Learner(), simulate(seed=1)
    learner.learn_many(islice(line, 30 * 60))
    assert learner.totals().switches >= 3
    for more in (0, 50_000):
        learner.learn_many(islice(line, more))
        assert {tuple(state.context) for state in habitual(learner.report())} == HABITS.keys()


def test_without_a_terminal_it_prints_switches_serves_the_page_and_leaves_nothing(tmp_path):
    demo = Daemon("unused", tmp_path)
    foreign = {"STREAMPHI_STATE_DIR": str(tmp_path / "real"), "STREAMPHI_MQTT_URL": "bad://"}
    command = [*STREAMPHI, "demo", "--http", f"127.0.0.1:{demo.port}", "--rate", "1000"]
    demo.spawn(command, clean_environment(TMPDIR=str(tmp_path), **foreign))
    try:
        demo.wait_log("switched to")
        assert demo.url in demo.log
        assert demo.get("/")[0] == 200
        assert json.loads(demo.get("/api/streams")[1])["streams"][0]["stream"] == "simulated-line"
        assert demo.metric("streamphi_map_switches_total") >= 1
        assert list(tmp_path.iterdir())
    finally:
        status = demo.stop(signal.SIGINT)
    assert status == 0, demo.log
    assert re.search(r"Simulated line: [\d,]+ events", demo.log)
    assert not re.search("\x1b|Traceback|WARNING|ERROR", demo.log), demo.log
    assert list(tmp_path.iterdir()) == []


def test_in_a_terminal_it_draws_the_map_live_and_stops_when_told():
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    command = [*STREAMPHI, "demo", "--seconds", "2", "--rate", "1000", "--no-browser"]
    environment = clean_environment(TERM="xterm", COLUMNS="100", LINES="30", NO_COLOR="1")
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment) as demo:
        os.close(theirs)
        screen = b""
        try:
            while chunk := os.read(ours, 65536):
                screen += chunk
        except OSError:
            pass  # How Linux says that the other end was closed.
    os.close(ours)
    assert demo.returncode == 0, screen
    assert len(set(re.findall(rb"([\d,]+) events", screen))) >= 2
    assert all(text in screen.decode() for text in ("Active map", "Switches", "◀ now"))


def test_an_address_in_use_or_misspelt_gets_one_line():
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        for address in (f"127.0.0.1:{port}", "here"):
            done = streamphi("demo", "--http", address)
            assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
            assert "127.0.0.1:" in done.stderr
