import contextlib
import glob
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.harness import NOBODY, SANITIZE, Installation, Judder


@pytest.fixture(scope="session")
def installation():
    # Not pytest's own folder, which an ordinary user cannot enter when root runs the tests.
    os.umask(0o022)
    with tempfile.TemporaryDirectory(prefix="judder-tests-") as root:
        os.chmod(root, 0o755)
        yield Installation(Path(root))


@pytest.fixture
def race_reports(monkeypatch):
    """ThreadSanitizer reports to files, since a test may ignore a process's status and output, or kill it."""
    if SANITIZE != "thread":
        yield None
        return
    with tempfile.TemporaryDirectory(prefix="judder-races-") as folder:
        os.chmod(folder, 0o1777)
        monkeypatch.setenv("TSAN_OPTIONS", f"log_path={folder}/report atexit_sleep_ms=0")
        yield Path(folder)
        if reports := "".join(path.read_text() for path in Path(folder).iterdir()):
            pytest.fail(reports, pytrace=False)


@pytest.fixture
def judder(installation, race_reports):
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


@pytest.fixture(scope="module")
def screen():
    """The environment of a program that draws with Mesa on a display of its own."""
    reading, writing = os.pipe()
    command = ["Xvfb", "-displayfd", str(writing), "-screen", "0", "640x480x24",
               "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, pass_fds=[writing], stderr=subprocess.DEVNULL) as server:
        os.close(writing)
        with open(reading) as pipe:
            number = pipe.readline().strip()
        assert number, "Xvfb did not start"
        yield {"DISPLAY": f":{number}", "SDL_VIDEODRIVER": "x11", "LIBGL_ALWAYS_SOFTWARE": "1",
               "VK_ICD_FILENAMES": ":".join(glob.glob("/usr/share/vulkan/icd.d/lvp_icd*.json"))}
        server.terminate()


def pytest_configure(config):
    config.addinivalue_line("markers", "unsanitized: it is about packages, documents or a lack of memory")
    config.addinivalue_line("markers", "concurrent: `make test-races` runs it under ThreadSanitizer too")
    config.addinivalue_line("markers", "calm: `make test` runs it after the others, with a processor to itself")
    config.addinivalue_line("markers", "optional_runtime: it needs Wine or conda-forge; `make test-runtimes` runs it")
    # A shell's & and nohup have these ignored, which every program of the tests would inherit.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_runtest_setup(item):
    if SANITIZE and item.get_closest_marker("unsanitized"):
        pytest.skip("runs without sanitizers only")
