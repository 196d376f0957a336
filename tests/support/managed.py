"""The tests that .NET and Mono share, on tests/programs/scripts/Planted.cs. A subclass gives the fixture `planted`,
which is the command that runs it."""
import os
import shutil
import subprocess

import pytest

from support.harness import PROGRAMS, TIMEOUT_S, wait_until
from support.scripts import garble_reads, stacks

SOURCE = PROGRAMS / "scripts" / "Planted.cs"
NATIVE = {"native_work", "native_wait", "native_call_back", "native_left", "native_right"}
COLLECTING_FRAMES = {9, 26, 43, 60}


def folder_with_library(installation, name):
    folder = installation.root / name
    folder.mkdir(exist_ok=True)
    library = installation.build_unsanitized("scripts/planted_native.c", "-shared", "-fPIC")
    shutil.copy(library, folder / "libplanted.so")
    return folder


def planted_stacks(judder, series="samples"):
    """The whole stacks, with only what the program itself has defined, and `gc`."""
    kept = (tuple(name.removeprefix("Game.").removeprefix("Planted.") for name in stack
                  if name.startswith(("Game.", "Emitted")) or name in NATIVE or name == "gc")
            for stack in stacks(judder, series) if "[.NET]" not in stack and stack[0] != "[cut]")
    return {stack for stack in kept if stack}


def line_of(comment):
    return next(number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
                if line.endswith(f"// {comment}"))


def lines(judder, series):
    rows = judder.json("stats", "--of", series, "--view", "lines")["rows"]
    return {(row["name"], row["file"], row["line"]) for row in rows}


def wait_for_waits(judder, *names):
    def are_all_there():
        text = judder.run("stats", judder.capture, "--of", "waits", "--view", "tree", "--format", "json",
                          status=None).stdout
        return all(name in text for name in names)
    wait_until(are_all_there, f"waits in {names}")


def finish(judder, program):
    """Ends the program once judder has unwound all that came before its rest."""
    wait_for_waits(judder, '"Game.Planted.Rest","native_wait"', '"Game.Planted.Rest","System.Threading.Thread.Sleep"')
    stdout, stderr = program.communicate(timeout=TIMEOUT_S)
    assert (program.returncode, stdout) == (0, "done\n"), stderr


def record(judder, *command, **options):
    finish(judder, judder.start_recording(*command, stdin=subprocess.PIPE, **options))


def check_calls(judder):
    assert {("Main", "Update", "Work"), ("Main", "Update", "native_work"),
            ("Main", "Update", "native_call_back", "CalledBack", "Work"),
            ("Main", "Update", "Box`1.Lid.Open", "Work")} <= planted_stacks(judder)
    assert ("Game.Planted.Work", str(SOURCE), line_of("computes")) in lines(judder, "samples")


def gc_causes(judder):
    return [cause for spike in judder.json("why")["spikes"] if spike["frame"] in COLLECTING_FRAMES
            for cause in spike["causes"] if cause["kind"] == "gc"]


class ManagedTests:
    def test_methods_have_names_and_lines_among_native_functions(self, either_way, planted):
        judder = either_way
        record(judder, *planted, "calls")
        check_calls(judder)
        assert {("Game.Planted.Rest", str(SOURCE), line_of("calls native_wait"))} <= lines(judder, "waits")
        samples = stacks(judder)
        assert ("Game.Planted.Main", "Game.Planted.Update", "native_work") in {stack[-3:] for stack in samples}
        # The library's generic code, compiled for a type of the program's.
        assert any("System.Collections.Generic.ArraySortHelper`1.IntroSort" in stack for stack in samples)
        planted = planted_stacks(judder)
        assert ("Main", "Emit", "Emitted", "Work") in planted
        if not judder.wrapper:  # the timers' few samples can miss the collections
            assert ("Main", "Allocate", "gc") in planted
        assert {("Handle", "InFinally", "Work"), ("Handle", "InCatch", "Work")} <= {stack[-3:] for stack in planted}

    def test_a_running_program_needs_nothing_more(self, either_way, planted):
        judder = either_way
        program = judder.start(*planted, "attached", stdin=subprocess.PIPE)
        assert program.stdout.readline() == "ready\n"
        recorder = judder.start(judder.program, "record", "-o", judder.capture, "--pid", program.pid)
        wait_for_waits(judder, "Game.Planted.Main")
        (judder.folder / "go").touch()
        finish(judder, program)
        assert recorder.wait(TIMEOUT_S) == 0
        assert ("Main", "Rest", "native_wait") in planted_stacks(judder, "waits")
        if not judder.wrapper:  # without perf events, a running program's samples have no stacks
            check_calls(judder)

    def test_short_methods_are_never_paired_wrongly(self, judder, planted):
        record(judder, *planted, "alternate", flags=["--hz", "5000"])
        calls = {"Main": {"Alternate"}, "Alternate": {"Left.Run", "Right.Run"},
                 "Left.Run": {"Left.LeftLeaf", "Left.LeftBuffer", "native_left"}, "Left.LeftBuffer": {"Left.LeftLeaf"},
                 "Right.Run": {"Right.RightSwitch", "Right.RightLeaf", "native_right"},
                 "Right.RightSwitch": {"Right.RightLeaf"}}
        seen = {pair for stack in planted_stacks(judder)
                if any(name.startswith(("Left.", "Right.", "native_left", "native_right")) for name in stack)
                and not any("ctor" in name for name in stack)
                for pair in zip(("", *stack), stack) if pair[1] != "gc"}
        assert seen <= {("", "Main")} | {(caller, callee) for caller in calls for callee in calls[caller]}
        assert {("Left.Run", "Left.LeftBuffer"), ("Right.Run", "Right.RightSwitch")} <= seen

    @pytest.mark.calm
    def test_why_blames_the_collector_on_the_thread_that_set_it_off(self, judder, planted):
        record(judder, *planted, "collect")
        assert "Game.Planted.Collect" in {cause["name"] for cause in gc_causes(judder)}

    @pytest.mark.calm
    def test_why_blames_the_collector_on_a_thread_that_was_stopped(self, either_way, planted):
        judder = either_way
        record(judder, *planted, "stopped")
        assert any("Game.Planted.Frames" in cause["stack"] and "Game.Planted.Collect" not in cause["stack"]
                   for cause in gc_causes(judder))

    def test_garbled_memory_does_no_harm(self, judder, planted):
        garble_reads(judder, int(os.environ.get("GARBLE_SEED", 1)))
        assert judder.record(*planted, "calls").stdout == "done\n"
        assert stacks(judder)
