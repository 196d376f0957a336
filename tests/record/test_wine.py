"""Stacks of a Windows program under Wine. tests/native/test_windows.c has what needs no Wine."""
import os
import subprocess

import pytest

from support.harness import NOBODY, PROGRAMS, Judder, wait_until
from support.scripts import stacks
from support.waits import waits

# A prefix takes long to fill, so one process runs them all.
pytestmark = [pytest.mark.optional_runtime, pytest.mark.xdist_group("wine")]

STATUS = 7
START = ("RtlUserThreadStart", "BaseThreadInitThunk")
WAITS = {("with_scratch", "load_asset", "Sleep"), ("await_event", "WaitForSingleObject"),
         ("take_lock", "RtlEnterCriticalSection"), ("read_pipe", "ReadFile")}


def compile_for_windows(source, output, *flags):
    subprocess.run(["x86_64-w64-mingw32-gcc", "-O2", "-g", "-Wall", "-Wextra", "-Werror", *flags,
                    PROGRAMS / "windows" / source, "-o", output], check=True)


@pytest.fixture(scope="module")
def wine(installation):
    """The command that runs planted.exe, with a server that stays."""
    folder = installation.root / "wine"
    folder.mkdir()
    if os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)
    compile_for_windows("planted.c", folder / "planted.exe")
    for name in "first", "second":
        compile_for_windows("library.c", folder / f"{name}.dll", "-shared", f"-DINNER={name}_inner",
                            "-Wl,--image-base=0x10000000,--disable-dynamicbase")
    settings = ["env", "-u", "DISPLAY", f"WINEPREFIX={folder}", "WINEDEBUG=-all",
                "WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe="]
    owner, quiet = Judder(installation, folder), {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    owner.execute(*settings, "wineserver", "--persistent", **quiet)
    try:
        owner.execute(*settings, "wine", folder / "planted.exe", status=STATUS, **quiet)
        yield [*settings, "wine", folder / "planted.exe"]
    finally:
        owner.execute(*settings, "wineserver", "--kill")
        owner.execute(*settings, "wineserver", "--wait")


def below(function, paths):
    """What follows the function, in each path that has it."""
    return {path[path.index(function) + 1:] for path in paths if function in path}


def starts(paths):
    return {path[:length] for path in paths for length in range(len(path) + 1)}


def check_waits(judder):
    whole = [path for path in stacks(judder, "waits") if path[:2] == START]
    assert WAITS <= starts(below("compute_and_wait", whole))
    assert ("hold_up", "Sleep") in starts(path[2:] for path in whole)


def check_samples(judder):
    callers = {path[:path.index("rebuild_navmesh")] for path in stacks(judder) if "rebuild_navmesh" in path}
    assert (*START, "mainCRTStartup", "__tmainCRTStartup", "main", "compute_and_wait", "with_scratch") in callers


def test_samples_and_waits_reach_the_start_of_the_thread(either_way, wine):
    either_way.record(*wine, "stacks", status=STATUS)
    check_samples(either_way)
    check_waits(either_way)
    # The pipe through which Wine wakes a thread is not what that waits for.
    assert any(not wait.type for wait in waits(either_way) if "await_event" in wait.stack and wait.state == "blocked")


def test_wines_own_libraries_are_the_systems(judder, wine):
    judder.record(*wine, "stacks", status=STATUS)
    rows = judder.json("stats", "--of", "waits", "--view", "tree", "--fold-system")["rows"]
    inside = below("Sleep", (tuple(row["path"]) for row in rows))
    assert inside and not any("NtDelayExecution" in path for path in inside)


def test_a_running_program_is_recorded(either_way, wine):
    program = either_way.start(*wine, "stacks", "held", stdin=subprocess.PIPE)
    assert program.stdout.readline() == "ready\n"
    recorder = either_way.start(either_way.program, "record", "-o", either_way.capture, "-p", program.pid)
    wait_until(lambda: waits(either_way), "the recording begin")
    program.communicate("\n")
    assert (program.returncode, recorder.wait()) == (STATUS, 0)
    check_waits(either_way)
    if not either_way.wrapper:
        check_samples(either_way)


def test_time_on_the_unix_side_goes_to_the_right_caller(either_way, wine):
    either_way.record(*wine, "unix", status=STATUS)
    paths = stacks(either_way)
    assert ("ReadFile", "NtReadFile") in starts(below("read_world", paths))
    assert not any("NtQueryVirtualMemory" in path for path in below("ask_time", paths))
    assert not any("NtQueryPerformanceCounter" in path for path in below("ask_memory", paths))
    if either_way.wrapper:  # A timer copies both stacks at once, however short the call.
        assert any("clock_gettime" in path for path in below("ask_time", paths))


def test_a_library_takes_the_place_of_another(either_way, wine):
    first, second = either_way.record(*wine, "libraries", status=STATUS).stdout.split()
    assert first == second
    paths = stacks(either_way)
    assert ("work", "first_inner") in below("use_first", paths)
    assert ("work", "second_inner") in below("use_second", paths)
    assert not any("second_inner" in path for path in below("use_first", paths))
    assert not any("first_inner" in path for path in below("use_second", paths))


def test_exceptions_suspended_threads_and_fibers_work_as_ever(either_way, wine):
    result = either_way.record(*wine, "signals", status=STATUS)
    assert result.stdout == "20000 faults, 100 marks\n"
    assert "not sampled" not in result.stderr
    assert any(path[-1] == "run_fiber" for path in stacks(either_way))
