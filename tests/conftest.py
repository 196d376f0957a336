import contextlib
import os
import re
import signal
import tempfile
from pathlib import Path

import pytest

from harness import NOBODY, SANITIZE, Installation, Judder


@pytest.fixture(scope="session")
def installation():
    # Not pytest's own folder, which an ordinary user cannot enter when root runs the tests.
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="judder-tests-") as root:
        os.chmod(root, 0o755)
        yield Installation(Path(root))


@pytest.fixture
def judder(installation):
    with tempfile.TemporaryDirectory(dir=installation.root) as folder:
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
        runner = Judder(installation, Path(folder))
        yield runner
        for process in runner.started:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@pytest.fixture(params=["perf", "denied"])
def either_way(request, judder):
    """The same, once with perf events and once under a seccomp filter that denies them."""
    if request.param == "denied":
        judder.deny_perf()
    return judder


def pytest_configure(config):
    config.addinivalue_line("markers", "unsanitized: a sanitized build would learn nothing from it, and skips it")


def pytest_runtest_setup(item):
    # Building the recorded program in yet another way shows the sanitizers nothing that tests/symbols does not.
    is_variant = re.search(r"\[.*(clang|-O[013])", item.name)
    if SANITIZE and (is_variant or item.get_closest_marker("unsanitized")):
        pytest.skip("runs without sanitizers only")
