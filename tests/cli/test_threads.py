"""A command leaves no idle threads spinning beside its own."""

import os
import subprocess
import sys

import pytest

from tests.cli.replaying import written

COUNTING = """
import atexit, os, sys
from streamphi.cli import main
atexit.register(lambda: print(len(os.listdir("/proc/self/task")), file=sys.stderr))
main()
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="threads are counted in /proc")
def test_numpy_starts_no_pool_of_threads(tmp_path):
    command = [sys.executable, "-c", COUNTING, "replay", written(tmp_path, "on\noff\n" * 200)]
    unset = {name: text for name, text in os.environ.items() if not name.endswith("_NUM_THREADS")}
    done = subprocess.run(command, env=unset, capture_output=True, text=True, check=True)
    assert done.stderr.split()[-1] == "1"
