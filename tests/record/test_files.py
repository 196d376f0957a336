"""judder overwrites only its own output, keeps the previous capture, and keeps command lines private."""
import os
import signal
import stat
from pathlib import Path

import pytest

from support.harness import TIMEOUT_S, wait_until
from support.recorded import Session

FORMATS = ["judder", "chrome", "pprof", "folded", "speedscope", "svg"]


@pytest.fixture
def program(judder):
    return judder.build("signal_scenarios.c")


def put(judder, name, content):
    path = judder.folder / name
    path.write_bytes(content)
    os.chown(path, judder.folder.stat().st_uid, -1)
    return path


def names(judder):
    return sorted(path.name for path in judder.folder.iterdir())


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("content", [
    b"int main(void)\n{\n}\n", b'{"displayTimeUnit":"ns","traceEvents":[{"name":"theirs"}]}',
    b'<?xml version="1.0"?>\n<svg><style>a{}</style></svg>\n',
    b"\x1f\x8b\x08\0\0\0\0\0\0\x03K\x04\0C\xbe\xb7\xe8\1\0\0\0"])
def test_users_file_is_not_overwritten(judder, program, content):
    judder.record(program, "plays")
    notes = put(judder, "notes.c", content)
    (judder.folder / "link").symlink_to(notes)
    for name in "notes.c", "link":
        result = judder.run("record", "-o", name, "--", "echo", "ran", status=2)
        assert result.stdout == "" and f"{name} is not a capture" in result.stderr
    for kind in FORMATS:
        assert "not judder's own" in judder.run("convert", judder.capture, "--to", kind, "-o", notes, status=2).stderr
    assert notes.read_bytes() == content and names(judder) == ["capture.judder", "link", "notes.c"]


def test_exports_are_replaced_and_private_if_they_hold_the_command(judder, program):
    judder.record(program, "plays", "hunter2")
    for kind in FORMATS:
        path = put(judder, kind, b"")
        for _ in range(2):
            judder.run("convert", judder.capture, "--of", "zones", "--to", kind, "-o", path)
            assert mode_of(path) == (0o600 if b"hunter2" in path.read_bytes() or kind == "judder" else 0o644)
    assert names(judder) == sorted([*FORMATS, "judder.old", "capture.judder"])
    assert "not a capture" in judder.run("record", "-o", "svg", "--", "true", status=2).stderr


def test_previous_capture_is_kept(either_way):
    judder, old = either_way, either_way.folder / "capture.judder.old"
    judder.record("true")
    first = judder.capture.read_bytes()
    judder.capture.chmod(0o644)
    judder.record("false", status=1)
    assert old.read_bytes() == first and mode_of(judder.capture) == 0o600
    judder.record("no-such-program", status=2)
    assert old.read_bytes() == first and names(judder) == ["capture.judder", "capture.judder.old"]
    second = judder.capture.read_bytes()
    (judder.folder / "other.judder").write_bytes(first)
    judder.run("convert", "other.judder", "-o", judder.capture)
    assert old.read_bytes() == second

    old.write_text("mine")
    assert "capture.judder.old is not a capture" in judder.record("true", status=2).stderr
    assert old.read_text() == "mine"


def test_capture_that_is_mounted_into_a_container_is_kept_too(judder):
    judder.record("true")
    first = judder.capture.read_bytes()
    script = f"mount --bind {judder.capture} {judder.capture} && {judder.program} record -- echo second"
    judder.execute("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script)
    assert (judder.folder / "capture.judder.old").read_bytes() == first and "echo second" in judder.text("info")


def test_empty_files_pipes_and_devices_are_usable(judder):
    put(judder, "capture.judder", b"")
    judder.record("true")
    assert mode_of(judder.capture) == 0o600 and names(judder) == ["capture.judder"]
    judder.run("record", "-o", "/dev/null", "--", "true")
    judder.run("convert", judder.capture, "-o", "/dev/null")
    script = f"{judder.program} record -o /dev/stdout -- true | {judder.program} info -"
    assert "complete" in judder.execute("sh", "-c", script).stdout


@pytest.mark.parametrize("flags", [[], ["--max-size", "64K"]])
def test_capture_in_use_is_not_replaced(either_way, program, flags):
    either_way.run("record", "-o", "other", "--", "true")
    session = Session(either_way, program, "plays", flags=flags)
    session.reach("playing")
    assert "another recorder" in either_way.run("convert", "other", "-o", either_way.capture, status=2).stderr
    session.finish()
    assert either_way.json("info")["frames"] == 40 and mode_of(either_way.capture) == 0o600


@pytest.mark.parametrize("flags", [[], ["--max-size", "64K"]])
def test_deletion_is_told_at_once(either_way, program, flags):
    session = Session(either_way, program, "plays", flags=flags)
    session.reach("playing")
    wait_until(lambda: either_way.capture.stat().st_size, "the capture's start")
    either_way.capture.unlink()
    assert any("was deleted" in line and "the program runs on" in line for line in session.recorder.stderr)
    output, errors = session.finish(status=2)
    assert output.startswith("played") and "was deleted" in errors and names(either_way) == []


def test_recorder_that_is_killed_in_a_compaction_leaves_only_the_capture(judder):
    recorder = judder.start_recording(judder.build("signal_scenarios.c"), "floods", flags=["--max-size", "1M"])
    first = wait_until(lambda: judder.capture.exists() and judder.capture.stat(), "the capture")
    wait_until(lambda: judder.capture.stat().st_ino != first.st_ino, "a compaction")

    def is_frozen_with_a_draft():
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        has_draft = any(str(link.readlink()).startswith(str(judder.folder)) and not link.stat().st_nlink
                        for link in Path(f"/proc/{recorder.pid}/fd").iterdir())
        return has_draft or recorder.send_signal(signal.SIGCONT)
    wait_until(is_frozen_with_a_draft, "the next compaction")
    recorder.kill()
    recorder.wait(TIMEOUT_S)
    assert names(judder) == ["capture.judder"] and mode_of(judder.capture) == 0o600


def test_self_profile_follows_the_same_rules(judder):
    saver = judder.build("save_profile.c", packages=("judder-kit",))
    notes = put(judder, "notes.c", b"int x;\n")
    assert "not a capture" in judder.execute(saver, notes, status=2).stderr and notes.read_text() == "int x;\n"
    for _ in range(2):
        judder.execute(saver, judder.capture)
    assert names(judder) == ["capture.judder", "capture.judder.old", "notes.c"] and mode_of(judder.capture) == 0o600


def test_convert_does_not_replace_its_input_with_the_earlier_output(judder):
    judder.record("echo", "first")
    judder.record("echo", "second")
    old = judder.folder / "capture.judder.old"
    before = old.read_bytes(), judder.capture.read_bytes()
    assert "would replace" in judder.run("convert", old.name, "-o", judder.capture, status=2).stderr
    assert (old.read_bytes(), judder.capture.read_bytes()) == before
