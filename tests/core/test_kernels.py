"""How kernels are compiled: all before the first event, anew after any edit, and within bounds."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from streamphi.core.kit import compiling
from streamphi.core.symbols.engine import stepping

ROOT = Path(__file__).parents[2]
COMPILES_NOTHING_LATE = """
import gc, sys
import numba
import pytest
from streamphi.core.kit.compiling import cached_kernels
from streamphi.core.warming import warm_up
from streamphi.daemon.kernels import compile_kernels

def compiled():
    kernels = [k for k in gc.get_objects() if isinstance(k, numba.core.dispatcher.Dispatcher)]
    return {k.__name__: len(k.signatures) for k in kernels if k.targetoptions.get("nogil")}

told = []
assert cached_kernels()[0] == 0
compile_kernels(told.append)
done, kernels = cached_kernels()
assert done == kernels and len(set(told)) > 1 and f"0 of {kernels} kernels" in told[0]
compile_kernels(sys.exit)
warm_up()
before = compiled()
status = pytest.main(["-q", "-x", "tests/core/test_promises.py", "tests/core/test_snapshots.py"])
late = [name for name, count in compiled().items() if count != before[name]]
status = status or pytest.main(["-q", "-x", "tests/core/test_growth.py"])
sys.exit(status or (late and f"compiled in mid-stream: {late}") or 0)
"""


@pytest.mark.slow
def test_no_kernel_leaves_its_arrays_or_compiles_after_warming_up(tmp_path):
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-c", COMPILES_NOTHING_LATE]
    done = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_cache_is_keyed_on_all_that_a_kernel_imports_and_no_more():
    names = {file.stem for file in compiling.sources_of(stepping.__name__)}
    assert {"stepping", "blend", "hashing", "lanes"} <= names  # The last two, indirectly.
    assert not names & {"learner", "options", "values"}
    stamp = stepping.learn_events._cache._cache_file._source_stamp
    assert stamp == compiling._stamp(stepping.__name__)


RELEASE = """
from pathlib import Path
from typing import NamedTuple
from streamphi.core.kit import compiling
compiling._ROOT = Path()

class {name}(NamedTuple):
    count: int

@compiling.kernel
def twice(tables):
    return 2 * tables.count

print(twice({name}(21)))
"""


def test_a_cache_of_another_release_may_name_a_class_that_is_gone(tmp_path):
    for name in ("Before", "Afterwards"):
        (tmp_path / "release.py").write_text(RELEASE.format(name=name))
        command = [sys.executable, "-c", "import release"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.stdout == "42\n", done.stderr
