"""Real Python programs. Each runs until the capture shows what is expected, so a busy machine only delays that."""
import json
import re
import subprocess

import pytest

from support.harness import PROGRAMS, wait_until
from support.scripts import conda_runtime, garble_reads, script, stacks, tally
from support.waits import waits

SYSTEMS = "/usr/bin/python3"
VERSIONS = ["system", *(pytest.param(version, marks=pytest.mark.optional_runtime)
                        for version in ("3.9", "3.10", "3.12", "3.13", "3.14", "3.14t", "3.15"))]
PLANTED = [("main", "__init__", "spin"), ("main", "größe", "spin"), ("main", "numbers", "spin"), ("serve", "spin"),
           ("main", "pack", "deflate"), ("main", "sort", "ffi_call", "compare", "spin"), ("main", "sweep", "gc"),
           ("main", *["descend"] * 201, "spin"), ("main", "in_child", "spin")]


@pytest.fixture(params=VERSIONS)
def python(request):
    return SYSTEMS if request.param == "system" else conda_runtime(f"python{request.param}") / "bin" / "python"


def functions(stack):
    """From 3.11 on, a method has its class."""
    return [name.rpartition(".")[2] if "+0x" not in name else name for name in stack]


def holds(stack, path):
    remaining = iter(functions(stack))
    return all(name in remaining for name in path)


def await_paths(judder, paths):
    def has_all():
        result = judder.run("stats", judder.capture, "--of", "samples", "--view", "tree", "--format", "json",
                            status=None)
        rows = [] if result.returncode else json.loads(result.stdout)["rows"]
        return all(any(holds(row["path"], path) for row in rows) for path in paths)
    wait_until(has_all, paths)


def end(*processes):
    processes[0].stdin.close()
    assert [process.wait() for process in processes] == [0] * len(processes)


def marked_line(name):
    lines = (PROGRAMS / "scripts" / "planted.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"({name})"))


def await_idle_thread(judder):
    path = ["_bootstrap", "run", "await_job", "get", "wait", "[futex]"]
    wait_until(lambda: any(holds(wait.stack[::-1], path) for wait in waits(judder)), "the idle thread")


@pytest.mark.concurrent
def test_each_kind_of_call_has_its_function_file_and_line(either_way, python):
    judder = either_way
    recorder = judder.start_recording(python, script(judder, "planted.py"), stdin=subprocess.PIPE)
    await_paths(judder, PLANTED)
    await_idle_thread(judder)
    end(recorder)
    rows = judder.json("stats", "--view", "tree")["rows"]
    for name in "spin", "__init__", "pack":
        row = max((row for row in rows if functions(row["path"][-2:]) in (["main", name], ["größe", name])),
                  key=lambda row: row["total"])
        assert (row["module"], row["file"], row["line"]) == ("Python", f"{judder.folder}/planted.py", marked_line(name))
    for stack in stacks(judder):
        assert not holds(stack, ["<module>", "_PyEval_EvalFrameDefault"])
        assert holds(stack, ["pack", "deflate"]) or "deflate" not in stack or "[Python]" in stack
    assert "a name of more than 16 bytes ☃" in {thread["name"] for thread in judder.json("info")["threads"]}
    assert tally(judder, "Python")[0] >= len(PLANTED)


def test_attaching_names_samples_and_the_waits_that_had_begun(either_way):
    """Without perf events, an attached program's samples have no native functions."""
    judder = either_way
    program = judder.start(SYSTEMS, script(judder, "planted.py"), stdin=subprocess.PIPE)
    assert program.stdout.readline() == "ready\n"
    recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", program.pid)
    await_paths(judder, [*PLANTED[:4], ("main", "pack")])
    await_idle_thread(judder)
    end(program, recorder)


def test_very_short_functions_never_get_anothers_callees(judder, python):
    judder.record(python, script(judder, "hostile.py"), 1)
    callers = {"under_first": {"first", "yields"}, "under_second": {"second"}, "passed_to_third": {"third"},
               "passed_to_fourth": {"fourth"}, "crc32_z": {"sums"}, "adler32_z": {"adds"}, "ffi_call": {"sorts"},
               "compare": {"ffi_call"},
               **{name: {"main"} for name in "first second third fourth sums adds sorts yields".split()}}
    checked = 0
    for stack in stacks(judder):
        known = [name for name in stack if name in callers or name in ("main", "[Python]")]
        for caller, callee in zip(known, known[1:]):
            is_past_cut = stack[0] == "[cut]" and (caller, callee) == ("sorts", "compare")
            assert callee not in callers or caller in callers[callee] | {"[Python]"} or is_past_cut, stack
            checked += caller != "[Python]"
    assert checked


def test_a_function_in_a_freed_ones_place_has_its_own_name(judder, python):
    recorder = judder.start_recording(python, script(judder, "replaced.py"), stdin=subprocess.PIPE)

    def pairs():
        return [(name, wait.stack[0]) for wait in waits(judder) for name in ("naps", "poll")
                if wait.state == "blocked" and holds(wait.stack, [wait.stack[0], name, "<module>", "<module>"])
                and wait.stack[0] != "[page fault]"]
    wait_until(lambda: len(found := pairs()) >= 40 and len(set(found)) >= 2, "forty waits")
    end(recorder)
    assert {(name, "poll" in call) for name, call in pairs()} == {("naps", False), ("poll", True)}


def test_a_wait_for_the_gil_has_its_holder(either_way, python):
    judder = either_way
    recorder = judder.start_recording(python, script(judder, "gil.py"), stdin=subprocess.PIPE,
                                      env={"PYTHON_GIL": "1"})
    wait = wait_until(lambda: next((wait for wait in waits(judder) if wait.other == "indexer"
                                    and holds(wait.stack, ["[futex]", "take_gil", "tick"])), None), "the wait")
    end(recorder)
    assert (wait.state, wait.type, wait.object) == ("lock", "lock", "GIL")


def host(judder, linking):
    flags = subprocess.check_output([f"{SYSTEMS}-config", "--includes", "--embed", "--ldflags"], text=True).split()
    library = next(flag for flag in flags if flag.startswith("-lpython"))
    # Debian 13's archive lacks the code behind its module for SHA-2, which the host does not import.
    static = ["-no-pie", "-Wl,--as-needed,--unresolved-symbols=ignore-in-object-files", "-Wl,-Bstatic", library,
              "-Wl,-Bdynamic", "-lexpat", "-lz"]
    first = {"shared": [], "static": static, "stripped": [*static, "-s"]}[linking]
    return judder.build(PROGRAMS / "scripts" / "embed_python.c", *first, *flags, packages=())


@pytest.mark.parametrize("linking", ["shared", "static", "stripped"])
def test_a_hosts_functions_stay_above_and_below_the_scripts(judder, linking):
    path = ("<module>", "on_tick")
    path = path if linking == "stripped" else ("main", "host_tick", *path, "call_host", "host_work")
    recorder = judder.start_recording(host(judder, linking), stdin=subprocess.PIPE)
    await_paths(judder, [path])
    end(recorder)
    assert any(stack[at:at + len(path)] == path for stack in stacks(judder) for at in range(len(stack)))


def test_the_interpreters_functions_can_be_kept(judder):
    recorder = judder.start_recording(SYSTEMS, script(judder, "planted.py"), stdin=subprocess.PIPE,
                                      flags=["--keep-interpreter"])
    await_paths(judder, [("Py_BytesMain", "_PyEval_EvalFrameDefault", "main", "_PyEval_EvalFrameDefault", "numbers")])
    end(recorder)


def test_an_unknown_version_gets_native_stacks_and_one_line(judder):
    future = judder.build(PROGRAMS / "scripts" / "future_python.c", "-rdynamic", packages=())
    result = judder.record(future)
    assert re.findall(r".*Python.*", result.stderr) == [
        "judder: warning: this build of Python 3.99 is not known, so its stacks have only native functions"]
    assert any("PyEval_EvalFrameEx" in stack for stack in stacks(judder))
    assert judder.json("info")["scripts"] == []


def test_frame_on_a_scripts_function_says_how_to_get_frames(judder):
    program = judder.start(SYSTEMS, script(judder, "planted.py"), stdin=subprocess.PIPE)
    assert program.stdout.readline() == "ready\n"
    result = judder.run("record", "-o", judder.capture, "--frame-on", "sweep", "-p", program.pid, status=2)
    assert "a Python function cannot make frames; record without --frame-on" in result.stderr


@pytest.mark.parametrize("seed", [1, 2])
def test_garbled_memory_harms_nothing(judder, python, seed):
    garble_reads(judder, seed)
    judder.record(python, script(judder, "hostile.py"), 0.7)
    assert judder.json("info")["complete"] and sum(tally(judder, "Python"))
