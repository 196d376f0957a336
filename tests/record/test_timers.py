"""Without perf events, a program is sampled from the inside, and must behave as it does alone."""
import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import PROGRAMS, SANITIZE, TIMEOUT_S, by_name, wait_until

LOSS = "some threads were not sampled to their end, because "


@pytest.fixture(autouse=True)
def denied(judder):
    judder.deny_perf()


def build(judder, name, *flags):
    return judder.build(f"timed_{name}.c", "-Wl,-z,now", "-lm", *flags, packages=())


def sandbox(judder):
    return build(judder, "sandbox", "-lseccomp")


def record_as_alone(judder, *command):
    """Returns what judder said."""
    alone, recorded = judder.execute(*command), judder.record(*command)
    assert recorded.stdout == alone.stdout
    return recorded.stderr


def paths(judder):
    return [row["path"] for row in judder.json("stats", "--of", "samples", "--view", "tree")["rows"]]


def has_whole_stack(judder, leaf):
    """clone3 has a name only in libc's debug file. Any stack that is not whole starts with [cut]."""
    starts = ("_start", "clone3", "__clone3", "clone", "__clone", "libc.so.6")
    return any(path[-1] == leaf and path[0].partition("+0x")[0] in starts for path in paths(judder))


@pytest.mark.parametrize("scenario", [
    "coroutines", "every_signal", "handlers", "small_stack", "hungry_handlers", "overflow", "libcs_own_signals",
    "thread_inside_libc", "c11_thread", "execs", "bare_mask"])
def test_signals_and_stacks_are_as_alone_and_sampling_goes_on(judder, scenario):
    assert LOSS not in record_as_alone(judder, build(judder, "signals"), scenario)
    assert has_whole_stack(judder, "afterwards")
    if scenario == "coroutines":
        assert any(path[-2:] == ["coroutine_body", "in_coroutine"] for path in paths(judder))
    if scenario == "small_stack":
        assert any(path[-1] == "in_handler" for path in paths(judder))


@pytest.mark.parametrize("scenario", ["resets_every_action", "disarming_stack"])
def test_sampling_ends_where_signals_leave_it_no_room(judder, scenario):
    assert LOSS + "the program handles signals" in record_as_alone(judder, build(judder, "signals"), scenario)
    assert has_whole_stack(judder, "afterwards")


@pytest.mark.parametrize("rules, then", [
    ("no_debugging", None), ("no_debugging_unseen", None), ("deny_list", None), ("no_timers_in_vfork", None),
    ("no_debugging", "none")])
def test_sampling_goes_on_under_a_filter_that_allows_it(judder, rules, then):
    program = sandbox(judder)
    assert judder.record(program, rules, *([program, then] if then else [])).stdout == "ok\n"
    assert has_whole_stack(judder, "in_sandbox")


@pytest.mark.parametrize("rules, then", [
    ("allow_list", None), ("no_timers", None), ("no_timers", "none"), ("no_timers_unseen", "none")])
def test_sampling_ends_before_a_filter_that_forbids_it(judder, rules, then):
    program = sandbox(judder)
    result = judder.record(program, rules, *([program, then] if then else []))
    assert result.stdout == "ok\n" and LOSS + "a seccomp filter" in result.stderr


@pytest.mark.parametrize("rules", ["no_debugging", "no_timers"])
def test_a_filter_that_kills_may_be_there_from_the_start(judder, rules):
    if SANITIZE and rules == "no_timers":
        pytest.skip("a sanitized recorder needs sigaltstack() itself")
    judder.wrapper = [*([] if rules == "no_debugging" else judder.wrapper), sandbox(judder), rules]
    result = judder.record(build(judder, "signals"), "coroutines", flags=["--state", "running"])
    assert (LOSS in result.stderr) == (rules == "no_timers")
    assert rules == "no_timers" or has_whole_stack(judder, "afterwards")


def test_cpu_time_without_samples_is_counted_as_missed(judder):
    judder.record("sh", "-c", 'exec env -u LD_PRELOAD "$0" unsampled', build(judder, "signals"))
    assert judder.json("stats", "--of", "samples")["lost"]["samples"] >= 25


@pytest.fixture
def timers_only(judder):
    """The environment of a process that is under no filter, and has only the timers."""
    recorder = judder.start_recording("sh", "-c", 'echo "$JUDDER_TIMER_RING $LD_PRELOAD"; read line',
                                      stdin=subprocess.PIPE)
    ring, preload = recorder.stdout.readline().split()
    judder.wrapper = []
    return {"JUDDER_TIMER_RING": ring, "LD_PRELOAD": next(name for name in preload.split(":") if "-timers" in name)}


def test_strict_mode_is_survived(judder, timers_only):
    assert judder.execute(sandbox(judder), "strict", env=timers_only).stdout == "ok\n"


def test_little_is_mapped_and_nothing_locked(judder, timers_only):
    def sizes(env):
        output = judder.execute(build(judder, "memory"), "sizes", env=env).stdout
        return [int(word) for word in output.split()]
    process_kb, thread_kb, locked_kb = (ours - bare for ours, bare in zip(sizes(timers_only), sizes({})))
    assert 256 < process_kb <= 400 and thread_kb <= 48 and locked_kb == 0


@pytest.mark.parametrize("threads, result", [(64, "0 1\n"), (128, "-1 0\n")])
def test_the_stacks_of_many_threads_do_not_decide_mlockall(judder, threads, result):
    command = ["prlimit", "--memlock=8388608", build(judder, "memory"), "locks_late"]
    env = {"THREAD_COUNT": str(threads)}
    assert judder.execute(*command, env=env).stdout == judder.record(*command, env=env).stdout == result


def test_no_timer_to_be_had_is_a_reported_loss(judder):
    result = judder.record(build(judder, "signals"), "c11_thread",
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_SIGPENDING, (0, 0)))
    assert result.stdout == "result: 7\n" and LOSS + "there was no room" in result.stderr


def test_many_threads_with_deep_stacks_outlast_a_stopped_recorder(judder):
    recorder = judder.start_recording(build(judder, "memory"), "crowd", stdin=subprocess.PIPE)
    assert recorder.stdout.readline().startswith("ready")
    recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: ") T " in Path(f"/proc/{recorder.pid}/stat").read_text(), "the recorder stop")
    print(file=recorder.stdin, flush=True)
    assert recorder.stdout.readline().startswith("done")
    recorder.send_signal(signal.SIGCONT)
    wait_until(lambda: judder.run("stats", judder.capture, status=None).stdout.count("on_deep_stack"), "samples")
    recorder.communicate("\n", timeout=TIMEOUT_S)
    stats = judder.json("stats", "--of", "samples")
    assert stats["lost"]["samples"] == 0 and stats["count"] > 8 and has_whole_stack(judder, "on_deep_stack")


def test_go_keeps_its_preemption_and_its_faults(judder):
    program = judder.folder / "timed_go"
    subprocess.run(["go", "build", "-o", program, PROGRAMS / "timed_go.go"], check=True,
                   env={**os.environ, "CGO_ENABLED": "1", "GOCACHE": str(judder.folder / "cache")})
    assert judder.record(program).stdout == "7 true <nil>\n"
    assert "main.count" in by_name(judder.json("stats", "--of", "samples"))


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitizer_still_reports_a_stack_overflow(judder, sanitizer):
    result = judder.record(build(judder, "signals", f"-fsanitize={sanitizer}"), "endless_recursion", status=None,
                           env={f"{sanitizer[0].upper()}SAN_OPTIONS": "symbolize=0"})
    assert "Sanitizer: stack-overflow" in result.stderr and "data race" not in result.stderr


def test_a_program_that_profiles_itself_is_as_safe(judder):
    if SANITIZE:
        pytest.skip("a sanitizer's own calls overrun the tiny stack")
    judder.execute(judder.build("timed_self.c", "-Wl,-z,now", packages=("judder-kit",)), judder.capture)
    assert any(path[-2:] == ["coroutine_body", "in_coroutine"] for path in paths(judder))


@pytest.mark.parametrize("arguments", [[], ["libc too"]])
def test_sampling_goes_on_under_syscall_user_dispatch_if_libc_is_exempt(judder, arguments):
    program = build(judder, "dispatch")
    if judder.execute(program, status=None).returncode == 77:
        pytest.skip("the kernel has no syscall user dispatch")
    assert (LOSS in record_as_alone(judder, program, *arguments)) == bool(arguments)
    assert arguments or has_whole_stack(judder, "guest_code")
