"""Real Node programs. Most run until the capture shows what is expected, so a busy machine only delays that."""
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.harness import PROGRAMS, wait_until
from support.scripts import conda_runtime, garble_reads, script, stacks, tally
from support.waits import waits

SYSTEMS = shutil.which("node")
VERSIONS = ["system", *(pytest.param(version, marks=pytest.mark.optional_runtime)
                        for version in ("22", "24", "25", "26"))]
MISSED = "[JavaScript]"


@pytest.fixture(params=VERSIONS)
def node(request):
    return SYSTEMS if request.param == "system" else conda_runtime(f"node{request.param}") / "bin" / "node"


def has_maglev(node):
    return int(subprocess.check_output([node, "--version"], text=True)[1:].split(".")[0]) >= 24


def marked_line(file, name):
    lines = (PROGRAMS / "scripts" / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"// ({name})"))


def holds(stack, path):
    remaining = iter(stack)
    return all(any(re.fullmatch(pattern, name) for name in remaining) for pattern in path)


def await_paths(judder, paths):
    def has_all():
        result = judder.run("stats", judder.capture, "--of", "samples", "--view", "stacks", "--format", "json",
                            status=None)
        rows = [] if result.returncode else json.loads(result.stdout)["rows"]
        missing[:] = [path for path in missing if not any(holds(row["path"], path) for row in rows)]
        return not missing
    missing = list(paths)
    wait_until(has_all, missing)


def await_idle_worker(judder):
    wait_until(lambda: any(holds(wait.stack[::-1], ["<planted.mjs>", "awaitJob", r"\[futex\]"])
                           for wait in waits(judder)), "the idle worker")


def end(*processes):
    processes[0].stdin.close()
    assert [process.wait() for process in processes] == [0] * len(processes)


PLANTED = [("tick", "Level", "spin"), ("tick", "get größe𐐷", "spin"), ("tick", "numbers", "spin"), ("later", "spin"),
           ("tick", r"handlers\.inferred", "spin"), ("tick", "crowded", "spin"), ("serve", "spin"),
           ("tick", "forEach", f"<planted.mjs:{marked_line('planted.mjs', 'anonymous')}>", "spin"),
           ("tick", "pack", "processChunkSync", ".*deflate"), ("tick", "parse", ".*JsonParse"),
           ("tick", "match", "<regexp>"), ("tick", "fill", "readSync", r"\[kernel\]"), ("tick", "sweep", "gc"),
           ("uv_run", "tick", *["descend"] * 41, "spin")]


@pytest.mark.concurrent
def test_each_kind_of_call_has_its_function_file_and_line(either_way, node):
    judder = either_way
    file = script(judder, "planted.mjs")
    recorder = judder.start_recording(node, "--expose-gc", file, stdin=subprocess.PIPE)
    await_paths(judder, PLANTED)
    await_idle_worker(judder)
    end(recorder)
    row = max(judder.json("stats", "--view", "lines", "--name", "spin")["rows"], key=lambda row: row["self"])
    assert (row["module"], row["file"], row["line"]) == ("JavaScript", str(file), marked_line(file.name, "spin"))
    for stack in stacks(judder):
        assert not holds(stack, ["tick", r"Builtins_.*|v8::internal::Heap::.*"]), stack
    assert tally(judder, "JavaScript")[0] >= len(PLANTED)


def test_attaching_names_samples_and_the_waits_that_had_begun(either_way):
    judder = either_way
    program = judder.start(SYSTEMS, "--expose-gc", script(judder, "planted.mjs"), stdin=subprocess.PIPE)
    assert program.stdout.readline() == "ready\n"
    recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", program.pid)
    await_paths(judder, [] if judder.wrapper else [("tick", "Level", "spin"), ("tick", "sweep", "gc")])
    await_idle_worker(judder)
    end(program, recorder)


def test_each_compilers_code_has_its_inlined_functions_and_lines(judder, node):
    tiers = ["Ignition", "Sparkplug", "TurboFan", "TurboFanDropped", *["Maglev", "MaglevDropped"] * has_maglev(node)]
    file = script(judder, "tiers.js")
    recorder = judder.start_recording(node, "--allow-natives-syntax", "--expose-gc", file, *tiers,
                                      stdin=subprocess.PIPE)
    levels = ["call", "outer", "middle", "inner"]

    def found():
        chains = (wait.stack[wait.stack.index("rest") + 1:][:4][::-1] for wait in waits(judder)
                  if holds(wait.stack, [".*AtomicsWait", "rest"]) and MISSED not in wait.stack)
        return [tuple(chain) for chain in chains]
    expected = {tuple(level + tier for level in levels) for tier in tiers}
    wait_until(lambda: min(map(found().count, expected)) >= 4, "four waits in each tier")
    end(recorder)
    assert set(found()) == expected
    rows = judder.json("stats", "--of", "waits", "--view", "lines")["rows"]
    for level in levels[1:]:
        for tier in tiers:
            places = {(row["file"], row["line"]) for row in rows if row["name"] == level + tier}
            assert (str(file), marked_line(file.name, level)) in places, level + tier


@pytest.mark.parametrize("flags", ["--jitless", "--always-sparkplug --no-opt", "--no-turbo-inlining", ""])
def test_very_short_functions_never_get_anothers_callees(judder, node, flags):
    if has_maglev(node):
        flags = flags.replace("--no-opt", "--no-opt --no-maglev").replace("--no-turbo-inlining", "--no-turbofan")
    recorder = judder.start_recording(node, *flags.split(), script(judder, "alternate.js"), 500, stdin=subprocess.PIPE,
                                      flags=["--hz", "4000"])
    chains = [("play", "turn", color, *between, f"{color}Closure", f"{color}Middle", f"{color}Leaf", native)
              for color, between, native in [("red", ["call"], "v8::internal::Builtin_JsonStringify"),
                                             ("green", ["call"], "v8::internal::Builtin_JsonParse"),
                                             ("blue", [], "<regexp>")]]
    names = {name for chain in chains for name in chain}
    await_paths(judder, [chain[:-1] for chain in chains])
    end(recorder)
    for stack in stacks(judder):
        if "play" in stack and MISSED not in stack:
            known = tuple(name for name in stack[stack.index("play"):] if name in names)
            assert any(chain[:len(known)] == known for chain in chains), stack


def test_webassembly_gets_its_names_from_a_perf_map(judder, node):
    recorder = judder.start_recording(node, "--perf-basic-prof", script(judder, "wasm.js"), stdin=subprocess.PIPE)
    perf_map = Path(f"/tmp/perf-{int(recorder.stdout.readline())}.map")
    try:
        await_paths(judder, [("callWasm", ".*count_down.*")])
        end(recorder)
    finally:
        perf_map.unlink(missing_ok=True)


def test_v8s_own_functions_can_be_kept(judder):
    recorder = judder.start_recording(SYSTEMS, "--expose-gc", script(judder, "planted.mjs"), stdin=subprocess.PIPE,
                                      flags=["--keep-interpreter"])
    await_paths(judder, [("v8::Function::Call", "tick", "sweep", "v8::internal::Heap::CollectGarbage")])
    end(recorder)


def test_an_unknown_version_gets_native_stacks_and_one_line(judder):
    result = judder.record(judder.build(PROGRAMS / "scripts" / "future_v8.c", packages=()))
    assert re.findall(r".*V8.*", result.stderr) == [
        "judder: warning: V8 99.1 is not known, so its stacks have only native functions"]
    assert any("main" in stack for stack in stacks(judder))


def test_garbled_memory_harms_nothing(judder, node):
    garble_reads(judder, 1)
    judder.record(node, script(judder, "alternate.js"), 600)
    assert judder.json("info")["complete"] and sum(tally(judder, "JavaScript"))
