"""Real Go programs: frames that follow the goroutine, and the waits of parked ones."""
import functools
import os
import subprocess

import pytest

from support.harness import PROGRAMS, TIMEOUT_S, wait_until
from support.recorded import Session, losses, wait_for_report
from support.waits import waits

COUNT = 12


@functools.cache
def build_in(root, source, is_stripped):
    program = root / ("stripped" if is_stripped else "go") / source.removesuffix(".go")
    program.parent.mkdir(exist_ok=True)
    if is_stripped:
        subprocess.run(["strip", "-o", program, build_in(root, source, False)], check=True)
    else:
        subprocess.run(["go", "build", "-o", program, PROGRAMS / source], check=True,
                       env={**os.environ, "CGO_ENABLED": "1", "GOCACHE": str(root / "go-cache")})
    return program


def build(judder, source="goroutines.go", is_stripped=False):
    return build_in(judder.installation.root, source, is_stripped)


def mark_counts(judder):
    loops = judder.json("info")["loops"]
    assert all(loop["thread"].startswith("goroutine") for loop in loops)
    return [loop["marks"] for loop in loops]


def wait_in(judder, function):
    return next((wait for wait in waits(judder) if function in wait.stack and wait.length > 3e8), None)


@pytest.mark.parametrize("option, frames", [("--frame-on", COUNT - 1), ("--frame-call", COUNT)])
def test_a_loop_that_changes_its_thread_and_stack_in_every_call_is_one_loop(either_way, option, frames):
    judder = either_way
    assert judder.record(build(judder), "hop", flags=[option, "main.tick"]).stdout == "done\n"
    assert mark_counts(judder) == [COUNT]
    # A tracer that is itself kept waiting spoils frames.
    report = judder.json("frames")
    assert report["count"] + report["left_out"] == frames


def test_only_the_outermost_call_is_a_frame_also_when_stripped(either_way):
    judder = either_way
    judder.record(build(judder, is_stripped=True), "nest", flags=["--frame-call", "main.tick"])
    assert sum(mark_counts(judder)) == COUNT


@pytest.mark.parametrize("function, returns", [("main.fragile", 8), ("main.branchy", 10)])
def test_a_call_that_panics_makes_no_frame_and_hides_no_other(either_way, function, returns):
    """branchy has more `ret` instructions than there are breakpoints."""
    judder = either_way
    assert judder.record(build(judder), "panic", flags=["--frame-call", function]).stdout == "done\n"
    assert mark_counts(judder) == [returns]


def test_an_indirect_caller_is_learned_and_the_calls_until_then_are_counted_as_lost(either_way):
    judder = either_way
    session = Session(judder, build(judder), "indirect", flags=["--frame-call", "main.indirect"])
    session.reach("working")
    wait_for_report(judder, "frames", lambda report: report["count"] >= 5)
    session.go_on()
    assert session.finish()[0] == "done\n"
    assert len(mark_counts(judder)) == 1 and losses(judder)["events"] >= 1


def test_attaching_follows_the_goroutine_and_leaves_the_program_running(either_way):
    judder = either_way
    program = judder.start(build(judder), "hop", "wait", stdin=subprocess.PIPE)
    assert program.stdout.readline().startswith("ready")
    recorder = judder.start(judder.program, "record", "-o", judder.capture, "--frame-call", "main.tick", "-p",
                            program.pid)
    wait_until(lambda: waits(judder), "the recording begin")
    assert program.communicate("\n", timeout=TIMEOUT_S)[0] == "done\n" and program.returncode == 0
    assert recorder.wait(TIMEOUT_S) == 0
    assert mark_counts(judder) == [COUNT]


@pytest.mark.parametrize("is_stripped", [False, True])
def test_parked_goroutines_say_what_they_wait_for(either_way, is_stripped):
    judder = either_way
    session = Session(judder, build(judder, is_stripped=is_stripped), "park", flags=["--frame-call", "main.serve"])
    session.reach("parked")
    types = {"main.awaitResult": "channel", "main.awaitBytes": "pipe", "main.awaitTicker": "timer", "main.nap": "timer"}
    for function in *types, "main.lookup":
        wait = wait_until(functools.partial(wait_in, judder, function), f"a wait in {function}")
        assert wait.thread.startswith("goroutine ") and "[parked]" in wait.stack and "runtime.goexit" in wait.stack
        assert wait.type == types.get(function, wait.type)
    session.go_on()
    assert session.finish()[0] == "done\n"
    assert not any("runtime.forcegchelper" in wait.stack and "[parked]" in wait.stack for wait in waits(judder))
    [spike] = judder.json("why", "--frame", judder.json("frames")["worst"])["spikes"]
    [cause] = [cause for cause in spike["causes"] if cause["kind"] == "lock"]
    assert "main.lookup" in cause["stack"] and cause["thread"] == wait.thread
    assert cause["object"]["name"].startswith("0x" if is_stripped else "main.cacheLock")


def test_a_stripped_program_has_names_lines_and_whole_stacks(judder):
    session = Session(judder, build(judder, is_stripped=True), "crunch")
    session.reach("working")
    wait_until(lambda: "main.crunch" in judder.run("stats", judder.capture, status=None).stdout, "a sample")
    session.go_on()
    session.finish()
    rows = judder.json("stats", "--of", "samples", "--view", "tree")["rows"]
    [row] = [row for row in rows if row["path"] == ["runtime.goexit", "runtime.main", "main.main", "main.untilTold",
                                                    "main.crunch"]]
    lines = (PROGRAMS / "goroutines.go").read_text().splitlines()
    assert row["file"].endswith("goroutines.go") and 0 <= row["line"] - 1 - lines.index("func crunch() {") <= 4


def test_a_wait_inside_c_has_its_callers_in_go(either_way):
    judder = either_way
    recorder = judder.start_recording(build(judder, "goroutine_in_c.go"), stdin=subprocess.PIPE)
    wait = wait_until(lambda: wait_in(judder, "read_order"), "the wait")
    recorder.communicate("\n", timeout=TIMEOUT_S)
    assert recorder.returncode == 0 and "main.awaitOrder" in wait.stack
