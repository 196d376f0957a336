"""A watched function gets a jump where that is harmless, and any other way of watching is announced."""
import os
import re
import signal
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from support.harness import TIMEOUT_S, by_path, wait_until
from support.recorded import marked_loops, state_of

COUNT = 12
both_options = pytest.mark.parametrize("option", ["--frame-on", "--frame-call"])
every_way = pytest.mark.parametrize("way", ["--frame-on tick", "--frame-call tick", "--frame-call step"])


def build(judder, source, *flags):
    return judder.build(source, *flags, packages=())


def scenarios(judder, *flags):
    return build(judder, "jumps_scenarios.cpp", *flags)


def marks(judder):
    return sum(loop["marks"] for loop in marked_loops(judder.json("info")))


def record_by_jump(judder, way, *command):
    stderr = judder.record(*command, flags=way.split()).stderr
    assert "is watched with" not in stderr, stderr
    return marks(judder)


def watcher_of(judder):
    def is_ours(process):
        try:
            program, folder = (process / "exe").readlink(), (process / "cwd").readlink()
            return program.name == "frame-watcher" and folder == judder.folder
        except OSError:
            return False
    return min(int(process.name) for process in Path("/proc").glob("[0-9]*") if is_ours(process))


@every_way
@pytest.mark.parametrize("scenario", ["writes", "keeps_sigtrap", "unwinds", "is_sandboxed",
                                      "ticks_on_a_thread_in_a_sandbox"])
def test_the_program_notices_nothing(either_way, way, scenario):
    count = record_by_jump(either_way, way, "sh", "-c", '"$0" "$1"; exit', scenarios(either_way), scenario)
    assert count == COUNT + (scenario == "unwinds" and "--frame-on" in way)


@both_options
def test_calls_in_strict_mode_count_as_dropped(judder, option):
    assert record_by_jump(judder, f"{option} tick", scenarios(judder), "ticks_in_strict_mode") == 0
    assert judder.json("info")["lost"]["events"] >= COUNT


@both_options
def test_a_signal_handler_may_call_the_function_too(judder, option):
    assert record_by_jump(judder, f"{option} step --no-sample", scenarios(judder), "is_interrupted") > 500


@both_options
@pytest.mark.parametrize("function", ["by_rip", "branches", "calls_first", "only_jumps", "tiny", "marked",
                                      "leaves_all_alone", "ten", "hands_on", "by_value", "on_a_fiber"])
def test_instructions_registers_and_arguments_survive(judder, option, function):
    assert record_by_jump(judder, f"{option} {function} --no-sample", build(judder, "jumps_shapes.c")) == COUNT


@pytest.mark.parametrize("function", ["hands_on", "on_a_fiber"])
def test_a_caller_bounds_the_arguments_without_debug_information(judder, function):
    assert record_by_jump(judder, f"--frame-call {function}", build(judder, "jumps_shapes.c", "-g0")) == COUNT


@pytest.mark.parametrize("way, obstacle", [
    ("--frame-on cramped", "no room"), ("--frame-on loops_early", "a branch leads into"),
    ("--frame-on shares_code", "a branch leads into"), ("--frame-call variadic", "unknown size"),
    ("--frame-call minds_caller", "return address"), ("--frame-call ends_in_minding", "return address"),
])
def test_another_way_is_announced_before_the_program_starts(either_way, way, obstacle):
    before = either_way.record(build(either_way, "jumps_shapes.c"), flags=way.split()).stderr.split("started\n")[0]
    method = "ptrace" if either_way.wrapper or "ends_in" in way else "hardware breakpoints"
    assert f"is watched with {method}" in before and obstacle in before and " µs" in before
    assert marks(either_way) == COUNT


def test_a_static_program_is_not_traced_where_perf_events_work(judder):
    result = judder.record(scenarios(judder, "-static", "-Wl,--no-warnings"), "keeps_sigtrap",
                           flags=["--frame-on", "tick"])
    assert "hardware breakpoints, since the program is statically linked" in result.stderr
    assert marks(judder) == COUNT


def test_a_program_that_has_lost_the_environment_is_watched_all_the_same(either_way):
    result = either_way.record("env", "-i", scenarios(either_way), "plain", flags=["--frame-on", "tick"])
    assert "has not loaded judder's library" in result.stderr and marks(either_way) == COUNT


@pytest.mark.parametrize("policy", ["denies_writable_code", "denies_writes_to_proc"])
def test_either_way_of_writing_code_is_enough(judder, policy):
    judder.wrapper = [scenarios(judder), policy]
    result = judder.record(scenarios(judder), "plain", flags=["--frame-on", "tick"])
    judder.wrapper = []
    assert "is watched with" not in result.stderr and marks(judder) == COUNT


def test_neither_perf_events_nor_ptrace_are_needed(judder):
    judder.deny_perf()
    judder.wrapper.append(build(judder, "frame_on_deny_ptrace.c"))
    judder.record(scenarios(judder), "plain", flags=["--frame-call", "step"], env={"ASAN_OPTIONS": "detect_leaks=0"})
    judder.wrapper = []
    assert marks(judder) == COUNT


@both_options
def test_a_linked_library_calls_it_from_its_constructor(either_way, option):
    library = build(either_way, "frame_on_plugin.c", "-shared", "-fPIC")
    program = scenarios(either_way, "-Wl,--no-as-needed", library)
    assert record_by_jump(either_way, f"{option} plugin_tick", program, "plain") == 1


def test_threads_in_a_pid_namespace_keep_their_own_ids(either_way):
    apart = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if either_way.execute(*apart, "true", status=None).returncode:
        pytest.skip("user namespaces are denied")
    assert record_by_jump(either_way, "--frame-call tick", *apart, scenarios(either_way), "writes") == COUNT
    assert all(thread["tid"] > 1 for thread in either_way.json("info")["threads"])


def test_whole_calls_of_an_instrumented_function(either_way):
    program = scenarios(either_way, "-finstrument-functions", "-finstrument-functions-exclude-file-list=/usr")
    assert record_by_jump(either_way, "--frame-call tick --calls", program, "plain") == COUNT
    paths = by_path(either_way.json("stats", "--of", "zones", "--view", "tree"))
    assert paths["main", "plain", "step", "tick"]["count"] == COUNT


@both_options
def test_stacks_are_whole_and_show_no_detour(either_way, option):
    program = scenarios(either_way, "-fno-optimize-sibling-calls")
    record_by_jump(either_way, f"{option} tick --alloc --alloc-interval 1", program, "works_and_waits")
    for series in ["samples", "waits", "allocs"]:
        paths = by_path(either_way.json("stats", "--of", series, "--view", "stacks", "--limit", "1000"))
        assert not [path for path in paths if any("jit" in name or "judder-jump:" in name for name in path)]
        inside = [path for path in paths if any(re.fullmatch(r"tick|judder_\w+_call", name) for name in path)]
        assert inside and not [path for path in inside if "main" not in path], series
        assert all(path[path.index("tick") - 1] == "step" for path in inside if "tick" in path)


@pytest.mark.parametrize("deed", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_the_program_does_not_need_the_watcher(either_way, deed):
    recorder = either_way.start_recording(scenarios(either_way), "carries_on", flags=["--frame-call", "step"],
                                          stdin=PIPE)
    assert recorder.stdout.readline().startswith("ready")
    watcher = watcher_of(either_way)
    os.kill(watcher, deed)
    try:
        os.write(recorder.stdin.fileno(), b"\n")
        assert recorder.stdout.readline().startswith("unharmed")
    finally:
        if deed == signal.SIGSTOP:
            os.kill(watcher, signal.SIGCONT)
    recorder.communicate(timeout=TIMEOUT_S)
    assert recorder.returncode == (2 if deed == signal.SIGKILL else 0)
    if deed == signal.SIGSTOP:
        assert marks(either_way) + either_way.json("info")["lost"]["events"] == 10001 * COUNT


@both_options
def test_a_slow_tracer_makes_no_spike(judder, option):
    judder.deny_perf()
    recorder = judder.start_recording(scenarios(judder, "-static", "-Wl,--no-warnings"), "sleeps_in_tick",
                                      flags=[option, "tick"], stdin=PIPE)
    assert recorder.stdout.readline() == "ready\n"
    watcher = watcher_of(judder)
    os.kill(watcher, signal.SIGSTOP)
    try:
        wait_until(lambda: state_of(watcher) == "T", "the watcher stop")
        time.sleep(0.2)
    finally:
        os.kill(watcher, signal.SIGCONT)
    recorder.communicate("\n", timeout=TIMEOUT_S)
    assert recorder.returncode == 0
    report = judder.json("frames")
    stop = max(report["stops"], key=lambda stop: stop["duration_ns"])
    middle_ns = stop["start_ns"] + stop["duration_ns"] // 2
    assert stop["duration_ns"] > 150e6
    assert not [frame for frame in report["frames"] if 0 <= middle_ns - frame["start_ns"] <= frame["duration_ns"]]
