import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.harness import by_name, wait_until

MS = 1_000_000


def bare(judder, *flags, **options):
    return judder.build("sampled.c", *flags, packages=(), **options)


def rows(judder, series, *options):
    return by_name(judder.json("stats", "--of", series, *options))


def paths(judder, series):
    return [row["path"] for row in judder.json("stats", "--of", series, "--view", "tree")["rows"]]


def runs_through(path, *names):
    remaining = iter(path)
    return all(name in remaining for name in names)


@pytest.mark.parametrize("compiler, level", [("gcc", "-O2"), ("clang", "-O0")])
@pytest.mark.concurrent
def test_every_thread_and_child_has_whole_stacks(either_way, compiler, level):
    judder = either_way
    judder.record(bare(judder, level, compiler=compiler), "family")
    found = paths(judder, "samples")
    for chain in (["main", "in_main"], ["run_thread", "in_thread"], ["main", "in_child"],
                  ["main", "raise", "on_signal", "in_handler"]):
        assert any(runs_through(path, *chain, "spin", "inlined_step") for path in found), chain
    threads = {row["name"]: (row["thread"], row["tid"]) for row in
               judder.json("stats", "--of", "samples", "--by", "thread")["rows"]}
    assert threads["in_thread"][0] == "helper" and threads["in_child"][1] != threads["in_main"][1]
    step = rows(judder, "samples")["inlined_step"]
    assert (Path(step["file"]).name, step["module"]) == ("sampled.c", "sampled") and step["line"] > 0


@pytest.mark.parametrize("hz", [100, 1000, 10000])
def test_samples_weigh_the_cpu_time_that_the_program_counted(either_way, hz):
    """Both sides are CPU time, so load on the machine does not change their ratio."""
    judder = either_way
    counted_ms = int(judder.record(bare(judder), "kernel", flags=["--hz", hz]).stdout)
    info = judder.json("info")
    samples = next(series for series in info["series"] if series["name"] == "samples")
    assert info["hz"] == hz or (judder.wrapper and info["hz"] < hz)
    assert samples["total"] + info["lost"]["samples"] * 1e9 / hz > 0.8 * counted_ms * MS
    found = rows(judder, "samples")
    assert found["in_main"]["total"] > 0 and found["[kernel]"]["self"] > 0


@pytest.mark.parametrize("pinning", [[], ["taskset", "-c", min(os.sched_getaffinity(0))]])
def test_kernel_time_and_faults_have_their_callers(either_way, pinning):
    """Pinned, the recorder runs only while the program is preempted."""
    judder = either_way
    judder.execute(*pinning, judder.program, "record", "--", bare(judder), "kernel")
    found = paths(judder, "samples")
    assert any(runs_through(path, "main", "in_kernel", "[kernel]") for path in found)
    assert any(runs_through(path, "main", "touch_pages", "[page fault]") for path in found)
    faults = judder.json("stats", "--of", "faults")
    assert faults["rows"][0]["name"] == "touch_pages" and 48_000 <= faults["total"] < 62_000


@pytest.mark.parametrize("stack_bytes, is_cut", [(24 << 10, False), (40 << 10, True)])
def test_a_stack_that_is_too_deep_is_marked_as_cut(either_way, stack_bytes, is_cut):
    judder = either_way
    judder.record(bare(judder), "stack", stack_bytes, 1024)
    roots = {path[0] for path in paths(judder, "samples") if "spin" in path}
    assert ("[cut]" in roots and judder.json("stats")["cut_stacks"] > 0) if is_cut else roots == {"_start"}


def test_stacks_go_on_past_pages_that_were_never_touched(judder):
    judder.record(bare(judder), "stack", 24 << 10, 24 << 10, flags=["--state", "running"])
    assert any(runs_through(path, "main", "with_stack", "spin") for path in paths(judder, "samples"))


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_wait_has_its_stack_and_system_call(either_way, level):
    judder = either_way
    judder.record(bare(judder, level), "states")
    naps = [row for row in judder.json("stats", "--of", "waits", "--view", "tree")["rows"]
            if runs_through(row["path"], "main", "nap", "usleep", "[clock_nanosleep]")]
    assert [row["count"] for row in naps] == [3]


@pytest.mark.parametrize("flags", [[], ["--keep-slow", "20ms"]])
def test_a_long_wait_is_one_call_of_its_whole_length(judder, flags):
    judder.record("sleep", "1.2", flags=flags)
    sleep = by_name(judder.json("stats", "--of", "waits", "--columns", "count,total,mean,max"))["[clock_nanosleep]"]
    assert sleep["count"] == 1 and sleep["mean"] == sleep["max"] == sleep["total"]


def test_a_sleeping_thread_is_never_woken(either_way):
    either_way.record(bare(either_way), "undisturbed")
    assert "usleep" in rows(either_way, "waits")


def test_no_call_is_interrupted_and_the_program_keeps_its_signals(either_way):
    either_way.record(bare(either_way), "interruptible")
    assert "spin" in rows(either_way, "samples")


@pytest.mark.parametrize("flags, series", [
    ([], ["samples", "waits", "faults"]), (["--state", "running"], ["samples", "faults"]),
    (["--state", "blocked"], ["waits"]), (["--no-sample"], [])])
def test_the_state_picks_the_series(judder, flags, series):
    judder.record(bare(judder), "states", flags=flags)
    assert [found["name"] for found in judder.json("info")["series"]] == series
    assert judder.json("stats")["of"] == (series or ["zones"])[0]
    assert "no series 'locks'" in judder.run("stats", judder.capture, "--of", "locks", status=2).stderr


@pytest.mark.parametrize("flags", [["--hz", "0"], ["--hz", "10001"], ["--hz", "fast"], ["--state", "asleep"]])
def test_impossible_options_are_refused_before_the_program_runs(judder, flags):
    result = judder.record("echo", "ran", flags=flags, status=2)
    assert flags[0] in result.stderr and not result.stdout and not judder.capture.exists()


def test_a_mistyped_function_leaves_the_previous_capture(either_way):
    program = either_way.build("spin_wait.c", packages=())
    either_way.record("true")
    previous = either_way.capture.read_bytes()
    assert "tick" in either_way.record(program, flags=["--frame-on", "tik"], status=2).stderr
    assert either_way.capture.read_bytes() == previous


@pytest.mark.concurrent
def test_libraries_that_take_each_others_place_keep_their_names(either_way):
    judder = either_way
    plugins = [judder.build("sampled_plugin.c", "-shared", "-fPIC", f"-DNAME={name}", packages=())
               for name in ("in_first", "in_second")]
    judder.record(bare(judder), "plugins", *plugins, *plugins)
    found, totals = paths(judder, "samples"), rows(judder, "samples")
    for name in ("in_first", "in_second"):
        assert any(runs_through(path, "main", "run", name, "spin") for path in found), (name, found)
        # Each ran twice for 100 ms of CPU time, so any more is the other's.
        assert totals[name]["total"] < 250e6


def test_a_wait_in_a_library_that_came_after_the_last_sample_has_its_stack(either_way):
    judder = either_way
    plugin = judder.build("sampled_plugin.c", "-shared", "-fPIC", packages=())
    judder.record(bare(judder), "late", plugin, flags=["--state", "blocked"])
    assert any(runs_through(path, "main", "run", "in_plugin", "usleep") for path in paths(judder, "waits"))


def test_a_stripped_function_is_one_row_and_a_debug_file_names_it(judder):
    program, symbols = judder.folder / "stripped", judder.folder / "symbols"
    symbols.mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", bare(judder), symbols / "stripped.debug"], check=True)
    subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={symbols / 'stripped.debug'}", bare(judder),
                    program], check=True)
    start = re.search(r"0*(\w+) t spin\n", subprocess.check_output(["nm", bare(judder)], text=True))[1]
    judder.record(program, "states")
    assert judder.json("stats")["rows"][0]["name"] == f"stripped+0x{start}"
    judder.record(program, "states", flags=["--debug-folder", symbols])
    assert judder.json("stats")["rows"][0]["name"] == "inlined_step"


def test_jit_code_is_named_by_a_map_that_comes_late(judder):
    os.unlink(judder.record(bare(judder), "jit").stdout.split()[0])
    assert judder.json("stats")["rows"][0]["name"] == "compiled loop"


def test_binaries_are_found_in_another_mount_namespace(judder):
    (judder.folder / "inside").mkdir()
    script = 'mount -t tmpfs none inside && cp "$0" inside/hidden && inside/hidden states'
    judder.record("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, bare(judder))
    assert rows(judder, "samples")["in_main"]["module"] == "hidden"


@pytest.mark.concurrent
def test_each_sample_knows_its_frame_and_zone_and_a_pause_covers_them(either_way):
    judder = either_way
    judder.record(judder.build("sampled_zones.c"))
    threads = judder.json("info")["threads"]
    assert [thread["name"] for thread in threads if thread["tid"] == threads[0]["pid"]] == ["main"]
    # Time that a hypervisor took gets the stack of the samples around it, so each function's main zone counts.
    steps = judder.json("stats", "--of", "samples", "--by", "zone", "--name", "*_step")["rows"]
    zones = {row["name"]: row["zone"] for row in sorted(steps, key=lambda row: row["total"]) if row["count"] > 3}
    assert zones == {"first_step": "first", "second_step": "second", "fiber_step": "on a fiber"}
    assert {"first_step", "second_step"} & set(rows(judder, "samples", "--frames", "1-1")) == {"second_step"}
    assert "usleep" not in rows(judder, "waits")


def test_samples_that_the_recorder_missed_are_counted_and_are_no_kernel_time(judder):
    recorder = judder.start_recording("sh", "-c", 'kill -STOP $PPID; "$0" states; kill -CONT $PPID', bare(judder),
                                      flags=["--hz", "10000"])
    assert recorder.wait() == 0
    stats = judder.json("stats")
    assert stats["lost"]["samples"] > stats["count"] / 4
    assert "samples were missed" in judder.run("stats", judder.capture).stderr


def test_one_line_says_what_is_reduced_and_the_doctor_says_more(either_way):
    judder = either_way
    warnings = judder.record("true").stderr.splitlines()
    checks = {check["name"]: check for check in json.loads(judder.run("doctor", "--format", "json").stdout)["checks"]}
    if judder.wrapper:
        assert len(warnings) == 1 and f"{judder.json('info')['hz']} Hz" in warnings[0]
        assert checks["samples"]["state"] == "reduced" and checks["samples"]["remedy"] in warnings[0]
    else:
        assert not warnings and checks["samples"]["state"] == "ok"


def serve(judder):
    program = judder.folder / "a-rather-long-server-name"
    program.symlink_to(judder.build("sampled_zones.c"))
    server = judder.start(program, "serve", stdin=subprocess.PIPE)
    assert server.stdout.readline() == "ready\n"
    return server


def attach_until_frames(judder, target):
    judder.capture.unlink(missing_ok=True)
    recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", target)
    wait_until(lambda: re.search(r"^Frames +\d\d", judder.run("info", judder.capture, status=None).stdout, re.M),
               "ten frames")
    return recorder


def test_attaching_again_and_again_leaves_the_program_unharmed(either_way):
    judder = either_way
    server = serve(judder)
    for target, stop in ((server.pid, signal.SIGINT), ("a-rather-long-server-name", signal.SIGKILL),
                         (server.pid, signal.SIGTERM)):
        recorder = attach_until_frames(judder, target)
        wait_until(lambda: "poll" in rows(judder, "waits"), "a wait's name")
        wait_until(lambda: judder.wrapper or "first_step" in rows(judder, "samples"), "a sample's name")
        recorder.send_signal(stop)
        assert recorder.wait() == (-stop if stop == signal.SIGKILL else 0)
        assert "serve" in rows(judder, "zones")
        assert ("there are no CPU samples" in recorder.stderr.read()) == bool(judder.wrapper)
    assert [thread["name"] for thread in judder.json("info")["threads"]] == ["main", "sleeper"]
    assert "sleep_for_good" in rows(judder, "waits")
    recorder = attach_until_frames(judder, server.pid)
    server.stdin.close()
    assert (server.wait(), recorder.wait()) == (0, 0)


def test_a_later_attach_takes_the_addresses_of_an_earlier_one(judder):
    server, mapped_bytes = serve(judder), []
    for rest_s in 0, 1.05, 0:
        recorder = attach_until_frames(judder, server.pid)
        time.sleep(rest_s)
        recorder.terminate()
        assert recorder.wait() == 0 and "serve" in rows(judder, "zones")
        ranges = re.findall(r"^(\w+)-(\w+) .*judder-control", Path(f"/proc/{server.pid}/maps").read_text(), re.M)
        mapped_bytes.append(sum(int(end, 16) - int(start, 16) for start, end in ranges))
    assert mapped_bytes[0] < mapped_bytes[1] == mapped_bytes[2]


def test_a_second_recorder_gets_what_remains(judder):
    server = serve(judder)
    attach_until_frames(judder, server.pid)
    second = ["record", "-o", "second.judder", "-p", server.pid, "--duration", "100ms"]
    assert "another recorder" in judder.run(*second).stderr
    assert "nothing can be recorded" in judder.run(*second, "--no-sample", status=2).stderr


def test_attaching_is_refused_with_a_reason(judder):
    (judder.folder / "twin").symlink_to("/bin/sleep")
    twins = [judder.start(judder.folder / "twin", "60") for _ in range(2)]
    closed = judder.start("python3", "-c", "import ctypes, time; ctypes.CDLL(None).prctl(4, 0); print(flush=True); "
                          "time.sleep(60)", env={"PATH": "/usr/bin"})
    closed.stdout.readline()
    for target, reason in (("no-such-name", "no running process"), ("4194999", "no running process"),
                           ("twin", str(twins[1].pid)), (closed.pid, "nothing can be recorded")):
        assert reason in judder.run("record", "-p", target, status=2).stderr
    assert "not both" in judder.run("record", "-p", closed.pid, "--", "true", status=2).stderr
    assert not judder.capture.exists()


@pytest.mark.concurrent
def test_a_program_profiles_itself(either_way):
    judder = either_way
    profiles = {}
    for section in judder.execute(judder.build("self_profile.c", packages=["judder-kit"])).stdout.split("# ")[1:]:
        heading, *lines = section.splitlines()
        title, duration_ns, hz, samples, _ = heading.split()
        stacks = [line.split(" ", 2) for line in lines]
        assert sum(int(count) for count, _, _ in stacks) == int(samples) and int(hz) == 200
        assert int(duration_ns) >= 200 * MS
        assert not [stack for _, _, stack in stacks if "sampler_" in stack or "namer" in stack or "_round" in stack]
        profiles[title] = {(state, name) for _, state, stack in stacks for name in stack.split(";")}
    busy, asleep, caller = ("1", "keep_busy"), ("2", "run_asleep"), ("2", "main")
    assert {title: found & {busy, asleep, caller} for title, found in profiles.items()} == {
        "any": {busy, asleep}, "running": {busy}, "blocked": {asleep},
        "polled": {busy, asleep, caller}, "cancelled": {busy, asleep, caller}}
