"""Real Lua programs. Each runs until the capture shows what is expected, so a busy machine only delays that."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.harness import PROGRAMS, wait_until
from support.scripts import conda_runtime, garble_reads, script, stacks, tally
from support.waits import waits

DEBIANS = ["luajit", "luajit -joff", "lua5.1", "lua5.2", "lua5.3", "lua5.4"]
NEWEST = [pytest.param(name, marks=pytest.mark.optional_runtime) for name in ("conda luajit", "conda lua5.5")]
MAIN = "main chunk <planted.lua>"


def marked_line(mark):
    lines = (PROGRAMS / "scripts" / "planted.lua").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"-- ({mark})"))


PLANTED = [(MAIN, *path) for path in [
    ("global_function", "spin"), ("local_function", "spin"), ("varying", "spin"), ("Game.update", "spin"),
    ("think", "spin"), ("pcall", "protected", "spin"), ("table.sort", "compare", "spin"),
    (f"function <planted.lua:{marked_line('has no name')}>", "spin"), (*["descend"] * 101, "spin"),
    ("coroutine.resume", "body", "in_coroutine", "spin"), ("hot_loop", "inlined"), ("sweep", "collectgarbage", "gc"),
    ("litter", "gc"), ("passes_on", "local_function", "spin"), ("__add", "spin")]]
AFTER_YIELD = ("yielding", "pcall", "after_yield", "spin")


def command(name):
    if name.startswith("conda "):
        return [conda_runtime(name.split()[1]) / "bin" / re.sub(r"conda |[\d.]", "", name)]
    return name.split()


def holds(stack, path):
    """With nothing between."""
    return any(tuple(stack[at:at + len(path)]) == tuple(path) for at in range(len(stack)))


def shows(judder, paths):
    result = judder.run("stats", judder.capture, "--of", "samples", "--view", "tree", "--format", "json", status=None)
    rows = [] if result.returncode else json.loads(result.stdout)["rows"]
    return all(any(holds(row["path"], path) for row in rows) for path in paths)


def shows_wait(judder, path):
    return any(holds(wait.stack[::-1], path) for wait in waits(judder))


def repeat_until(program, condition, what):
    """Lets a script do round after round, and leaves it waiting for the next."""
    def is_done():
        assert program.stdout.readline() == "waiting\n"
        if condition():
            return True
        print(file=program.stdin, flush=True)
    wait_until(is_done, what)


def end(*processes):
    processes[0].stdin.close()
    assert [process.wait() for process in processes] == [0] * len(processes)


def check_planted(judder, lua):
    recorder = judder.start_recording(*command(lua), script(judder, "planted.lua"), 0.015, stdin=subprocess.PIPE)
    paths = PLANTED if lua == "lua5.1" else [*PLANTED, AFTER_YIELD]
    repeat_until(recorder, lambda: shows(judder, paths), paths)
    wait_until(lambda: shows_wait(judder, [MAIN, "await_input", "io.read"]), "the wait for input")
    end(recorder)
    assert tally(judder, "Lua")[0] >= len(paths)


@pytest.mark.parametrize("lua", [*DEBIANS, *NEWEST])
def test_each_kind_of_call_has_its_function_file_and_line(judder, lua):
    check_planted(judder, lua)
    rows = judder.json("stats", "--of", "waits", "--view", "tree")["rows"]
    row = max((row for row in rows if row["name"] == "await_input"), key=lambda row: row["total"])
    assert (row["module"], row["file"]) == ("Lua", f"{judder.folder}/planted.lua")
    lines = judder.json("stats", "--view", "lines", "--name", MAIN)["rows"]
    assert {marked_line("calls Game.update"), marked_line("has no name")} <= {row["line"] for row in lines}


@pytest.mark.concurrent
@pytest.mark.parametrize("lua", ["luajit", "lua5.4"])
def test_without_perf_events_too(judder, lua):
    judder.deny_perf()
    check_planted(judder, lua)


@pytest.mark.parametrize("lua", ["luajit", "lua5.4"])
def test_attaching_names_samples_and_the_wait_that_had_begun(either_way, lua):
    judder = either_way
    program = judder.start(lua, script(judder, "planted.lua"), 0.01, stdin=subprocess.PIPE)
    assert program.stdout.readline() == "waiting\n"
    recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", program.pid)
    wait_until(lambda: shows_wait(judder, [MAIN, "await_input", "io.read"]), "the wait for input")
    print(file=program.stdin, flush=True)
    repeat_until(program, lambda: shows(judder, [*PLANTED[:4], PLANTED[9]]), "the samples")
    end(program, recorder)


@pytest.mark.parametrize("lua, mode", [*((lua, "math") for lua in DEBIANS), ("luajit -joff", "ffi"), ("luajit", "ffi")])
def test_very_short_functions_never_get_anothers_callees(judder, lua, mode):
    judder.record(*command(lua), script(judder, "alternating.lua"), 0.4, mode)
    calls = {"red": "sin", "green": "exp", "blue": "tan", "white": "acos", "black": "log"}
    checked = 0
    for stack in stacks(judder):
        owners = [owner for name in stack for owner, call in calls.items()
                  if re.fullmatch(rf"{owner}(_leaf)?|(math\.|__(ieee754_)?)?{call}(_\w+)?", name)]
        assert len(set(owners)) <= 1, " > ".join(stack)
        # Traces hide what they inline, and the loader runs a part of each library function.
        if lua != "luajit" and "main chunk <alternating.lua>" in stack and "[Lua]" not in stack:
            assert all(owner in stack for owner in owners), " > ".join(stack)
        checked += len(owners)
    assert checked


@pytest.mark.parametrize("lua", ["luajit", "lua5.4"])
def test_a_function_in_a_freed_ones_place_has_its_own_name(judder, lua):
    recorder = judder.start_recording(lua, script(judder, "replaced.lua"), stdin=subprocess.PIPE)

    def pairs():
        return [(name, call) for wait in waits(judder) for name in ("reads", "runs") for call in ("[read]", "[wait4]")
                if all(any(text in function for function in wait.stack) for text in (name, call))]
    repeat_until(recorder, lambda: len(found := pairs()) >= 10 and len(set(found)) >= 2, "ten waits")
    end(recorder)
    assert set(pairs()) == {("reads", "[read]"), ("runs", "[wait4]")}


@pytest.mark.parametrize("library", ["luajit-5.1", "lua5.4"])
@pytest.mark.parametrize("linking", ["shared", "static", "stripped"])
def test_a_hosts_functions_stay_above_and_below_the_scripts(judder, library, linking):
    flags = [f"-l{library}" if linking == "shared" else f"-l:lib{library}.a", *["-s"] * (linking == "stripped")]
    flags += ["-DWITH_LUAJIT"] * ("jit" in library)
    host = judder.build(PROGRAMS / "scripts" / "embed_lua.c", *flags, "-lm", packages=())
    recorder = judder.start_recording(host, script(judder, "embedded.lua"), stdin=subprocess.PIPE)
    above, below = ([], []) if linking == "stripped" else (["main"], ["host_sleep", "usleep"])
    wait_until(lambda: shows(judder, [[*above, "update", "find_path"], ["update", "litter", "gc"]]), "the samples")
    wait_until(lambda: shows_wait(judder, [*above, "update", "rest", "host_sleep", *below]), "the sleep")
    end(recorder)


def test_an_unknown_version_gets_native_stacks_and_one_line(judder):
    future = Path(shutil.copy(shutil.which("lua5.4"), judder.folder / "future"))
    future.write_bytes(future.read_bytes().replace(b"Lua 5.4", b"Lua 5.9"))
    result = judder.record(future, script(judder, "alternating.lua"), 0.3)
    assert re.findall(r".*Lua.*", result.stderr) == [
        "judder: warning: Lua 5.9 is not known, so its stacks have only native functions"]
    assert any("lua_pcallk" in stack for stack in stacks(judder))


@pytest.mark.parametrize("lua", ["luajit", "lua5.1", "lua5.4"])
def test_garbled_memory_harms_nothing(judder, lua):
    garble_reads(judder, int(os.environ.get("GARBLE_SEED", 1)))
    judder.record(*command(lua), script(judder, "planted.lua"), 0.03)
    assert judder.json("info")["complete"] and sum(tally(judder, "Lua"))
