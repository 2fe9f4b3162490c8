"""Commands write UTF-8, whatever encoding the system gives their standard output."""

import os
import subprocess
import sys

import pytest

from tests.cli.replaying import written


@pytest.mark.slow
def test_every_letter_reaches_an_output_that_is_cp1252(tmp_path):
    def printed(*args):
        command = [sys.executable, "-m", "streamphi", *args]
        done = subprocess.run(
            command, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    stored = ("--state-dir", tmp_path / "state")
    events = written(tmp_path, "开\n关\n" * 200, "door.txt")
    assert "after 开 → 关 100%" in printed("replay", events, "--stream", "门", *stored)
    assert "门" in printed("inspect", *stored)
    assert "开" in printed("check", written(tmp_path, "streamphi/events/门 开", "messages"))
