"""Frames from a named function, with perf events and without."""
import os
import shlex
import signal
from pathlib import Path
from subprocess import PIPE

import pytest

from support.harness import TIMEOUT_S, wait_until
from support.recorded import marked_loops

COUNT = 12
DENY_PTRACE = "frame_on_deny_ptrace.c"
# tick() returns by itself. step() ends in a tail call, which hides its return from perf events.
WAYS = [("--frame-on", "tick"), ("--frame-call", "tick"), ("--frame-call", "step")]
every_way = pytest.mark.parametrize("way", WAYS, ids=" ".join)
both_options = pytest.mark.parametrize("option", ["--frame-on", "--frame-call"])


class Recorder:
    """`judder record`, behind wrappers that take permissions away."""

    def __init__(self, judder, *wrappers):
        self.judder = judder
        self.command = [*(build(judder, wrapper) for wrapper in wrappers),
                        judder.program, "record", "-o", judder.capture]
        # A sanitized judder needs ptrace to look for its own leaks.
        self.env = {"ASAN_OPTIONS": "detect_leaks=0"} if DENY_PTRACE in wrappers else {}

    def run(self, *arguments, **options):
        return self.judder.execute(*self.command, *arguments, env=self.env, **options)

    def start(self, *arguments, **options):
        return self.judder.start(*self.command, *arguments, env=self.env, **options)


@pytest.fixture(params=[(), ("deny_perf.c",)], ids=["perf", "no perf"])
def recorder(request, judder):
    return Recorder(judder, *request.param)


def build(judder, source, *flags):
    return judder.build(source, *flags, packages=())


def scenarios(judder, *flags):
    return build(judder, "frame_on_scenarios.c", *(flags or ["-pie"]))


def calls(judder, linkage="-pie"):
    return build(judder, "frame_on_calls.cpp", linkage)


def host_and_plugin(judder):
    return build(judder, "frame_on_host.c"), build(judder, "frame_on_plugin.c", "-shared", "-fPIC")


def marks(judder, function):
    """The number on each thread that has any, least first."""
    loops = marked_loops(judder.json("info"))
    assert {loop["name"] for loop in loops} <= {function}
    return sorted(loop["marks"] for loop in loops)


def tracers(pid):
    statuses = [(task / "status").read_text() for task in Path(f"/proc/{pid}/task").iterdir()]
    return {int(status.split("TracerPid:")[1].split()[0]) for status in statuses}


def read_pid(process):
    return int(process.stdout.readline().split()[1])


def assert_unharmed(process, pid):
    """The program goes on calling the function untraced, and ends as usual."""
    wait_until(lambda: tracers(pid) == {0}, "the tracer leave")
    os.write(process.stdin.fileno(), b"\n")
    assert read_pid(process) == pid
    assert process.communicate(timeout=TIMEOUT_S)[0] == "unharmed\n"


def serve(judder):
    server = judder.start(scenarios(judder), "serves", stdin=PIPE)
    read_pid(server)
    return server


def attach(recorder, way, pid):
    def has_marks():
        recorder.run(*way, "-p", pid, "--duration", "50ms")
        return marks(recorder.judder, way[1])
    wait_until(has_marks, "a call in the running program")


# A static program gets breakpoints in place of jumps.
@every_way
@pytest.mark.parametrize("linkage", ["-pie", "-static"])
@pytest.mark.parametrize("scenario, expected", [
    ("threads", [COUNT] * 4),
    ("forks", [COUNT, 2 * COUNT]),
    ("outlives_its_first_thread", [COUNT]),
    ("handles_signals", [COUNT]),
    ("stops_a_job", [2 * COUNT]),
])
def test_every_call_counts_and_the_program_notices_nothing(judder, recorder, way, linkage, scenario, expected):
    recorder.run(*way, "--", scenarios(judder, linkage), scenario)
    assert marks(judder, way[1]) == expected


@every_way
@pytest.mark.parametrize("scenario, count", [("execs_on_a_thread", COUNT), ("execs_after_calls", 2 * COUNT)])
def test_the_first_calls_after_a_later_exec_count(judder, recorder, way, scenario, count):
    recorder.run(*way, "--", scenarios(judder), scenario)
    assert sum(marks(judder, way[1])) == count


@every_way
def test_perf_events_leave_a_blocked_sigtrap_alone(judder, way):
    Recorder(judder).run(*way, "--", scenarios(judder, "-static"), "blocks_signals")
    assert marks(judder, way[1]) == [COUNT]


@pytest.mark.parametrize("option, frames", [("--frame-on", COUNT - 1), ("--frame-call", COUNT)])
def test_frames_follow_each_other(judder, recorder, option, frames):
    recorder.run(option, "tick", "--", scenarios(judder), "plain")
    found = judder.json("frames")["frames"]
    assert len(found) == frames
    assert all(a["start_ns"] + a["duration_ns"] <= b["start_ns"] for a, b in zip(found, found[1:]))


def test_programs_of_every_linkage_behind_a_script(judder, recorder):
    programs = [scenarios(judder, *flags) for flags in [(), ("-no-pie",), ("-static",), ("-static-pie",)]]
    script = "; ".join(f"{shlex.quote(str(program))} plain" for program in programs)
    recorder.run("--frame-on", "tick", "--", "sh", "-c", f"{script}; exit 5", status=5)
    assert marks(judder, "tick") == [COUNT] * 4


@both_options
def test_a_plugin_that_is_loaded_again_and_again(judder, recorder, option):
    recorder.run(option, "plugin_tick", "--", *host_and_plugin(judder))
    assert marks(judder, "plugin_tick") == [3, 3 * 4]


@pytest.mark.parametrize("linkage", ["-pie", "-static"])
@pytest.mark.parametrize("function, count", [
    ("branching", COUNT), ("tail_calling", COUNT), ("recursive", COUNT),
    ("escaping", 2 * COUNT * 2 // 3 + COUNT), ("escaping_by_tail", 2 * COUNT * 2 // 3 + COUNT),
])
def test_only_outermost_calls_that_return_are_frames(judder, recorder, linkage, function, count):
    recorder.run("--frame-call", function, "--", calls(judder, linkage), status=7)
    assert marks(judder, function) == [count, count]


@every_way
def test_leak_sanitizer_still_works(judder, recorder, way):
    for wrapper in [(), ("env", "-i")]:
        recorder.run(*way, "--no-sample", "--", *wrapper, scenarios(judder, "-fsanitize=leak"), "threads")
        assert marks(judder, way[1]) == [COUNT] * 4


def test_too_many_matches_are_listed(judder, recorder):
    recorder.run("--frame-on", "crowded", "--", calls(judder), status=7)
    assert marks(judder, "crowded") == [6, 6]
    stderr = recorder.run("--frame-on", "crowded", "--", calls(judder, "-static"), status=7).stderr
    assert "matches 6 functions" in stderr and stderr.count("crowded<") == 2
    assert marks(judder, "crowded") == [4, 4]


def test_inlined_copies_are_reported(judder, recorder):
    stderr = recorder.run("--frame-on", "partly_inlined", "--", calls(judder), status=7).stderr
    assert "inlined into: call_all" in stderr
    assert marks(judder, "partly_inlined") == [COUNT, COUNT]
    stderr = recorder.run("--frame-on", "only_inlined", "--", calls(judder), status=2).stderr
    assert "exists only inlined" in stderr and "call_all" in stderr


def test_an_unknown_name_ends_a_closed_program_before_main(judder, recorder):
    result = recorder.run("--frame-on", "branchin", "--", calls(judder), status=2)
    assert result.stdout == "" and "nearest names: branching" in result.stderr


def test_an_unknown_name_may_still_come_with_a_plugin(judder):
    process = Recorder(judder).start("--frame-on", "plugin_tik", "--", *host_and_plugin(judder), stdin=PIPE)
    assert any("no frames yet" in line for line in process.stderr)
    stderr = process.communicate(timeout=TIMEOUT_S)[1]
    assert process.returncode == 2 and "nearest names: plugin_tick" in stderr


@every_way
def test_attaching_again_and_again(judder, recorder, way):
    server = serve(judder)
    assert "tick" in recorder.run(way[0], "tik", "-p", server.pid, status=2).stderr
    for _ in range(5):
        attach(recorder, way, server.pid)
    assert_unharmed(server, server.pid)


@every_way
def test_the_program_outlasts_the_duration(judder, recorder, way):
    process = recorder.start(*way, "--duration", "200ms", "--", scenarios(judder), "serves", stdin=PIPE)
    pid = read_pid(process)
    assert process.wait(TIMEOUT_S) == 0
    assert_unharmed(process, pid)


@every_way
@pytest.mark.parametrize("linkage", ["-pie", "-static"])
def test_the_program_outlasts_a_killed_recorder(judder, recorder, way, linkage):
    process = recorder.start(*way, "--", scenarios(judder, linkage), "serves", stdin=PIPE)
    pid = read_pid(process)
    process.send_signal(signal.SIGKILL)
    assert_unharmed(process, pid)


def test_perf_events_alone_watch_a_running_program(judder):
    server = serve(judder)
    recorder = Recorder(judder, DENY_PTRACE)
    attach(recorder, ("--frame-on", "tick"), server.pid)
    attach(recorder, ("--frame-call", "tick"), server.pid)
    assert "only with ptrace" in recorder.run("--frame-call", "step", "-p", server.pid, status=2).stderr
    assert_unharmed(server, server.pid)


def test_with_neither_the_refusal_names_both(judder):
    recorder = Recorder(judder, "deny_perf.c", DENY_PTRACE)
    result = recorder.run("--frame-on", "tick", "--", scenarios(judder, "-static"), "serves", status=2)
    assert result.stdout == "" and "neither perf events" in result.stderr and "ptrace" in result.stderr
