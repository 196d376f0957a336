"""The viewer and the navigator on data that is still coming."""
import fcntl
import os
import pty
import select
import subprocess
import termios

import pytest

from support.harness import SOURCE, TIMEOUT_S, by_name, wait_until
from support.script import MS, Script
from support.viewer import Viewer, view


def play(process, text):
    process.stdin.write(text)
    process.stdin.flush()
    assert process.stdout.read(len(text)) == text


def record_live(judder, program, *flags):
    process = judder.start_recording(program, flags=["--live", "--no-open", *flags], stdin=subprocess.PIPE)
    return Viewer(process, next(line for line in process.stderr if "warning" not in line))


def set_paused(viewer, is_paused):
    """Returns once the capture shows it."""
    assert viewer.post("recording", do="pause" if is_paused else "resume")["recording"] == (
        "paused" if is_paused else "running")

    def is_shown(timeline):
        pauses = [gap for gap in timeline["gaps"] if gap["kind"] == "paused"]
        return pauses and (is_paused or pauses[0]["end_ns"] < timeline["end_ns"])
    return viewer.await_reply(is_shown, "timeline", time="0s-")["gaps"][-1]


def await_data(viewer):
    """Until the recorder has taken all that has happened so far."""
    goal_ns = viewer.get("state")["duration_ns"] + 150 * MS
    viewer.await_reply(lambda state: state["duration_ns"] > goal_ns, "state")


@pytest.mark.parametrize("has_probe", [True, False])
@pytest.mark.concurrent
def test_a_recording_is_followed_paused_and_resumed(judder, has_probe):
    program = judder.installation.build_unsanitized("viewed.c", *([] if has_probe else ["-DJUDDER_DISABLE"]))
    viewer = record_live(judder, program, "--alloc", *([] if has_probe else ["--frame-on", "tick"]))
    play(viewer.process, "aaaa")
    state = viewer.await_state(count=3)
    assert (state["source"], state["mode"], state["frame"]["index"]) == ("growing", "newest", 2)
    viewer.post("navigator", do="pause")
    timeline = viewer.await_reply(lambda reply: "blocked" in str(reply["labels"]), "timeline", time="0s-", width=8192)
    messages = {(message["kind"], message["text"]) for message in timeline["messages"]}
    assert messages == ({("warning", "<b>")} if has_probe else set())

    set_paused(viewer, True)
    play(viewer.process, "bbbbb")
    await_data(viewer)
    pause = set_paused(viewer, False)
    play(viewer.process, "ccc")
    assert viewer.await_state(count=5)["frame"]["index"] == 2
    viewer.process.stdin.close()
    assert viewer.process.wait(TIMEOUT_S) == 7
    assert viewer.process.stdout.read() == ""

    assert judder.json("frames")["left_out"] == 1
    during = ("--time", f"{pause['start_ns'] + MS}ns-{pause['end_ns'] - MS}ns")
    for series in ("samples", "waits", "allocs"):
        assert judder.json("stats", "--of", series, *during)["total"] == 0
    allocs = judder.json("stats", "--of", "allocs")
    assert (by_name(allocs)["tick"]["total"], allocs["lost"]["unknown_frees"]) == (4 * 1097 + 3 * 1099, 0)
    if has_probe:
        assert [entry["value"] for entry in judder.json("log", "--kind", "value")["entries"]] == list(b"aaaaccc")
        zones = judder.json("stats", "--view", "tree")
        assert {tuple(row["path"]): (row["count"], row["unfinished"]) for row in zones["rows"]} == {
            ("main",): (1, 1), ("main", "tick"): (4, 0), ("tick",): (3, 0)}
        assert zones["lost"]["stray_ends"] == 0


def test_a_growing_file_is_viewed_until_its_recorder_dies_and_it_is_overwritten(judder):
    recorder = judder.start_recording(judder.build("viewed.c"), flags=["--no-sample"], stdin=subprocess.PIPE)
    play(recorder, "aaa")
    wait_until(lambda: judder.capture.stat().st_size, "the capture")
    viewer = view(judder)
    viewer.await_state(count=2, source="growing", recording=None)
    recorder.kill()
    assert viewer.await_state(source="cut")["count"] == 2
    judder.record("true")
    assert viewer.get("stats")["rows"], "a new recording leaves the viewed file whole"
    judder.execute("cp", judder.capture, f"{judder.capture}.old")
    assert "overwritten" in viewer.await_reply(lambda state: state["error"], "state")["error"]
    assert "overwritten" in viewer.get("stats", status=400)["error"]
    viewer.close()


def write_halves(judder):
    """Three frames with `early`, and then two with `late`, of which the first is the worst."""
    script = Script()
    main = script.thread("main")
    main.mark()
    for name, duration_ms in [("early", 10)] * 3 + [("late", 30), ("late", 10)]:
        main.work(name, duration_ms * MS)
        main.mark()
        main.add("flush")
    script.write(judder)
    whole = judder.capture.read_bytes()
    return whole[:whole.index(b"late")], whole[whole.index(b"late"):]


def test_a_pipe_is_followed_and_tables_get_only_their_changed_rows(judder):
    first, rest = write_halves(judder)
    reading, writing = os.pipe()
    viewer = view(judder, "-", stdin=reading)
    assert viewer.get("state")["count"] == 0
    os.write(writing, first)
    viewer.await_state(count=3, source="growing")
    table = viewer.get("stats")
    assert (table["reset"], [row["name"] for row in table["rows"]]) == (True, ["early"])
    assert viewer.get("stats", since=table["cursor"])["rows"] == []
    assert len(viewer.get("plot", of="zone", name="late")["lines"][0]["points"]) == 3

    os.write(writing, rest)
    assert viewer.await_state(source="complete")["frame"]["index"] == 4
    changed = viewer.get("stats", since=table["cursor"])
    assert (changed["reset"], [row["name"] for row in changed["rows"]]) == (False, ["late"])
    assert changed["order"] == [changed["rows"][0]["id"], table["rows"][0]["id"]]
    points = viewer.get("plot", of="zone", name="late")["lines"][0]["points"]
    assert [point[1] for point in points] == [0, 0, 0, 30 * MS, 10 * MS]
    viewer.close()

    garbled = judder.start(judder.program, "view", "--no-open", "-", stdin=subprocess.PIPE)
    assert "standard input" in garbled.communicate("\0\1\2", TIMEOUT_S)[1]
    assert garbled.returncode == 2


def test_the_terminal_example_follows_a_pipe(judder):
    first, rest = write_halves(judder)
    keyboard, terminal = pty.openpty()
    reading, writing = os.pipe()
    program = judder.build(SOURCE / "examples" / "navigate.c", packages=["judder-kit"])
    process = judder.start(program, "-", stdin=reading, stdout=terminal,
                           preexec_fn=lambda: fcntl.ioctl(1, termios.TIOCSCTTY, 0))

    def expect(*texts):
        screen = b""
        while not all(text in screen for text in texts):
            assert select.select([keyboard], [], [], TIMEOUT_S)[0], screen
            screen += os.read(keyboard, 65536)
    expect(b"No frames yet")
    os.write(writing, first)
    expect(b"Frame 2 of 3, 10.00 ms\r", b" 10.00 ms 100%  early")
    os.write(keyboard, b"hh")
    expect(b"Frame 1 of 3, 10.00 ms, paused")
    os.write(writing, rest)
    expect(b"Frame 1 of 5")
    os.write(keyboard, b"1")
    expect(b"Frame 3 of 5, 30.00 ms, paused", b"late")
    os.write(keyboard, b"q")
    assert process.wait(TIMEOUT_S) == 0


def test_a_program_navigates_its_own_profile(judder):
    output = judder.execute(judder.build("navigated_profile.c", packages=["judder", "judder-kit"])).stdout
    assert output.splitlines() == ["0 of 1: draw 0", "1 of 2: draw 1", "1 of 3: draw 1", "1 of 4: draw 1"]
