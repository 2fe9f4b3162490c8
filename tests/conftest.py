"""How the suite runs, and fixtures that any test may use."""

import os
import signal

import pytest

from tests.e2e.servers import MOSQUITTO, ROOT


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, and children inherit that. They don't
    # inherit a handler, so with this one the commands under test get Ctrl-C as in a terminal.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda *_: None)


def pytest_sessionstart(session):
    """Compile the kernels before xdist starts its workers, or each would compile them."""
    if session.config.pluginmanager.has_plugin("dsession"):
        from streamphi.daemon.kernels import compile_kernels

        compile_kernels(print)


@pytest.hookimpl(tryfirst=True)  # Before `-m` selects by the markers.
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.is_relative_to(ROOT / "tests" / "e2e"):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _no_outside_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("STREAMPHI_"):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def real_streams():
    """The folder of real event streams, which lies beside the checkout."""
    folder = ROOT.parent / "shared" / "streams"
    if not folder.is_dir():
        pytest.skip("needs the real streams in ../shared/streams")
    return folder


@pytest.fixture(scope="session")
def mosquitto():
    """Skips a test for which the embedded broker won't do."""
    if not MOSQUITTO:
        pytest.skip("needs Mosquitto")
