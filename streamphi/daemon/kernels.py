"""Fills a cold kernel cache. Child processes do it, as the compiler keeps 130 MiB for good."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from streamphi.core import warming
from streamphi.core.kit.compiling import cached_kernels

# It ends with its parent, whose pipe then closes. Fewer collections save a tenth of its time.
_CHILD = """
import gc, os, sys, threading
gc.set_threshold(100_000)
threading.Thread(target=lambda: (os.read(0, 1), os._exit(0)), daemon=True).start()
from streamphi.core import warming
getattr(warming, sys.argv[1])()
os._exit(0)
"""
_TELL_SECONDS = 2.0


def compile_kernels(tell: Callable[[str], object]) -> None:
    """On two cores at once. A kernel that is left out compiles when called, or raises then."""
    (done, kernels), began = cached_kernels(), time.monotonic()
    with ExitStack() as stack:
        children = [
            stack.enter_context(_child(work.__name__))
            for work in (warming.warm_up, warming.warm_up_half)
            if done < kernels
        ]
        for child in children:
            while child.poll() is None:
                done, seconds = cached_kernels()[0], time.monotonic() - began
                tell(f"Compiling for a first start: {done} of {kernels} kernels, {seconds:.0f} s")
                with suppress(subprocess.TimeoutExpired):
                    child.wait(_TELL_SECONDS)


def _child(work: str) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-c", _CHILD, work]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL)
