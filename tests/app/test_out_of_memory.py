"""A lack of memory, in judder's own code or in a library, is an error with status 2: no crash and no other result."""
import itertools
import shutil
import signal
from pathlib import Path

import pytest

from support.harness import RELEASED, SOURCE, TIMEOUT_S
from support.recorded import Session, state_of, wait_for_report

# A sanitizer brings an allocator of its own, and needs terabytes of addresses.
pytestmark = pytest.mark.unsanitized
SEEDS = SOURCE / "tests" / "fuzz" / "seeds"
CAPTURE = RELEASED / "version-1.judder"


@pytest.mark.parametrize("file, command", [
    (CAPTURE, "why"), (CAPTURE, "stats --view tree --format json"), (CAPTURE, "log --format csv"),
    (CAPTURE, "convert --to pprof -o /dev/null"), (SEEDS / "chrome" / "object.json", "stats"),
    (SEEDS / "folded" / "stacks.gz", "stats"), (SEEDS / "folded" / "stacks.zst", "stats"),
    (SEEDS / "pprof" / "inlined.pb", "stats"), (SEEDS / "speedscope" / "both.json", "stats")],
    ids=lambda value: getattr(value, "name", value))
def test_each_place_that_allocates_may_be_refused(judder, file, command):
    words = [*command.split(), shutil.copy(file, judder.folder)]
    library = judder.build("failing_malloc.c", "-shared", "-fPIC", packages=())
    whole, refused, errors = judder.run(*words), judder.folder / "refused", 0
    for place in itertools.count():
        # The viewer's HTTP library loads GnuTLS, which judder never uses, and which allocates before main.
        env = {"LD_PRELOAD": str(library), "FAILING_PLACE": str(place), "GNUTLS_NO_IMPLICIT_INIT": "1"}
        result = judder.run(*words, env=env, status=None)
        if result.returncode:
            assert (result.returncode, "memory" in result.stderr) == (2, True), result.stderr
            errors += 1
        else:
            assert (result.stdout, result.stderr) == (whole.stdout, whole.stderr)
        if not refused.exists():
            break
        refused.unlink()
    assert errors >= 3


def test_a_limit_on_addresses(judder):
    (judder.folder / "wide.folded").write_text("".join(f"main;f{i} 1\n" for i in range(400_000)))
    result = judder.execute("prlimit", "--as=100000000", judder.program, "stats", "wide.folded", status=2)
    assert "out of memory" in result.stderr


def test_a_recorder_without_memory_still_stands_for_its_program(either_way):
    judder = either_way
    session = Session(judder, judder.build("alloc_scenarios.c"), "hoards", flags=["--alloc", "--lossless"])
    session.reach("ready")
    wait_for_report(judder, "info", lambda info: info["duration_ns"])
    pages = int(Path(f"/proc/{session.recorder.pid}/statm").read_text().split()[0])
    judder.execute("prlimit", f"--pid={session.recorder.pid}", f"--as={pages * 4096}")
    session.go_on()
    session.reach("hoarded")
    assert any("out of memory" in line for line in session.recorder.stderr)
    assert "the program runs on" in session.recorder.stderr.readline()
    assert session.recorder.poll() is None and state_of(session.pid) != "Z"
    session.recorder.send_signal(signal.SIGTERM)
    assert session.recorder.wait(TIMEOUT_S) == 2 and not Path(f"/proc/{session.pid}").exists()
    assert not judder.json("info")["complete"]
