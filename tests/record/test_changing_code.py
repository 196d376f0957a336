"""Names are those of the code that was there at the time."""
import json
import os
import subprocess

import pytest

from support.harness import TIMEOUT_S, wait_until
from support.recorded import Session, zones

ROUNDS = {"first_round": "in_plugin_a", "second_round": "in_plugin_b"}
HOOKS = ["--alloc", "--locks", "--calls"]
WAYS = ["deleted", "memfd", "overwritten"]


def program(judder, has_probe=False):
    # Only a frame pointer leads out of generated code.
    return judder.build("changing_code.c", "-fno-ipa-icf", "-fno-ipa-cp", "-fno-omit-frame-pointer",
                        *["-DWITH_PROBE"] * has_probe, packages=("judder",) * has_probe)


def plugins(judder, *flags):
    return [judder.build("changing_plugin.c", "-shared", "-fPIC", "-Wl,-Bsymbolic", f"-DNAME={name}", *flags,
                         packages=()) for name in ROUNDS.values()]


def paths(judder, series):
    """Of a capture that may still be growing."""
    result = judder.run("stats", judder.capture, "--format", "json", "--of", series, "--view", "tree", status=None)
    return [] if result.returncode else [row["path"] for row in json.loads(result.stdout)["rows"]]


def named_rounds(judder, series):
    return {(caller, name) for path in paths(judder, series) for caller in ROUNDS for name in ROUNDS.values()
            if caller in path and name in path}


def await_names(judder, caller, *all_series):
    for series in all_series:
        wait_until(lambda: (caller, ROUNDS[caller]) in named_rounds(judder, series), f"{series} in {caller}")


def lead_to_work(session, is_frozen=False):
    """A frozen recorder learns of a library only when its file is gone."""
    session.reach("empty")
    if is_frozen:
        session.freeze_recorder()
    session.go_on()
    session.reach("loaded")
    session.thaw_recorder()
    session.go_on()
    session.reach("worked")


def assert_both_rounds(judder, session, *all_series, is_frozen=False):
    for caller in ROUNDS:
        lead_to_work(session, is_frozen)
        await_names(judder, caller, *all_series)
        session.go_on()
    session.finish()
    for series in all_series:
        assert named_rounds(judder, series) == set(ROUNDS.items()), series


class Attached(Session):
    """The recorder comes once the program has reached its first step."""

    def __init__(self, judder, *command):
        self.program = judder.start(*command, stdin=subprocess.PIPE)
        self.first_step = self.program.stdout.readline()
        self.recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", self.program.pid)
        wait_until(lambda: any("reach" in path for path in paths(judder, "waits")), "the first wait")

    def reach(self, step):
        assert (self.first_step or self.program.stdout.readline()).split()[0] == step
        self.first_step = None

    def go_on(self):
        self.program.stdin.write("\n")
        self.program.stdin.flush()

    def finish(self):
        assert self.program.wait(TIMEOUT_S) == 0
        assert "root" not in super().finish()[1]


def series_of_attached(judder):
    return ["waits"] if judder.wrapper else ["samples", "waits"]


@pytest.mark.concurrent
@pytest.mark.parametrize("way", WAYS)
def test_a_reloaded_library_has_the_names_of_each_build(either_way, way):
    judder = either_way
    session = Session(judder, program(judder), "reload", way, *plugins(judder))
    assert_both_rounds(judder, session, "samples", "waits", is_frozen=True)


@pytest.mark.parametrize("way", WAYS)
def test_hooks_name_each_build_too(judder, way):
    session = Session(judder, program(judder), "reload", way, *plugins(judder, "-finstrument-functions"),
                      flags=[*HOOKS, "--no-sample"])
    assert_both_rounds(judder, session, "allocs", "locks", is_frozen=True)
    assert [path for path in paths(judder, "zones") if len(path) > 1] in (
        [["run", first], ["run", second]] for first, second in (ROUNDS.values(), reversed(ROUNDS.values())))


@pytest.mark.parametrize("way", WAYS)
def test_a_recorder_that_misses_a_build_does_not_give_it_the_names_of_the_next(either_way, way):
    judder = either_way
    session = Session(judder, program(judder), "reload", way, *plugins(judder), flags=["--alloc", "--hz", 100])
    session.reach("empty")
    session.freeze_recorder()
    for step in ("loaded", "worked", "empty", "loaded"):
        session.go_on()
        session.reach(step)
    session.thaw_recorder()
    session.go_on()
    session.reach("worked")
    await_names(judder, "second_round", "samples", "allocs")
    session.finish()
    assert not any("in_plugin_b" in path and "second_round" not in path
                   for series in ("samples", "allocs") for path in paths(judder, series))


def test_a_memfd_that_is_kept_open_gives_lines(judder):
    session = Session(judder, program(judder), "reload", "open-memfd", *plugins(judder))
    assert_both_rounds(judder, session, "samples")
    assert {os.path.basename(row["file"]) for row in judder.json("stats")["rows"]
            if row["name"] in ROUNDS.values()} == {"changing_plugin.c"}


@pytest.mark.concurrent
@pytest.mark.parametrize("way", [[], ["rewrites"]], ids=["appends", "rewrites"])
def test_a_jit_address_that_is_used_twice_has_two_names(either_way, way):
    judder = either_way
    assert_both_rounds(judder, Session(judder, program(judder), "jit", *way), "samples", "waits")


@pytest.mark.parametrize("scenario", [["copy_text", "mmap"], ["copy_text", "mremap"], ["move_library"]], ids="-".join)
@pytest.mark.parametrize("start", [Session, Attached])
def test_code_that_is_moved_keeps_its_names(either_way, start, scenario):
    judder = either_way
    session = start(judder, program(judder), *scenario, plugins(judder)[0])
    # Nothing announces mremap(), so it takes a stack that leads nowhere to find it.
    for step in ("loaded", "worked", "loaded"):
        session.reach(step)
        wait_until(lambda: step == "loaded" or any("work" in path for path in paths(judder, "waits")), "the work")
        session.go_on()
    session.reach("worked")
    await_names(judder, "first_round", *(series_of_attached(judder) if start is Attached else ["samples", "waits"]))
    session.go_on()
    session.finish()


def test_a_program_is_named_after_its_main_thread_has_left(either_way):
    judder = either_way
    session = Session(judder, program(judder), "leave_and_reload", "deleted", *plugins(judder), flags=HOOKS[:2])
    assert_both_rounds(judder, session, "samples", "waits", "allocs", "locks")


def test_attaching_works_after_the_main_thread_has_left(either_way):
    judder = either_way
    session = Attached(judder, program(judder, has_probe=True), "leave_and_reload", "deleted", *plugins(judder))
    assert_both_rounds(judder, session, *series_of_attached(judder))
    assert zones(judder) == {"round": (2, 0)}
    assert "leave_and_reload" in judder.text("info")
