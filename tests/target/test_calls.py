"""--calls: a zone for each call of a program built with -finstrument-functions."""
import subprocess
from itertools import product

import pytest

from support.harness import PROGRAMS, by_name
from support.recorded import ZONES_ONLY, Session, losses, notes, wait_for_report, zones

CALLS = ["--calls", *ZONES_ONLY]
every_build = pytest.mark.parametrize("compiler, level", list(product(["gcc", "clang"], ["-O0", "-O2"])))
BRANCH = {"branch": 1, "branch/leaf": 3, "branch/leaf/tiny": 3, "branch/tiny": 1}


def build(judder, source="calls_scenarios.c", compiler="gcc", level="-O2", *flags):
    if source.endswith(".cpp"):
        compiler = {"gcc": "g++", "clang": "clang++"}[compiler]
    return judder.installation.build_unsanitized(source, "-finstrument-functions", level, *flags, compiler=compiler)


def plugin(judder, inner):
    return judder.build("calls_plugin.c", "-finstrument-functions", "-shared", "-fPIC", f"-DINNER={inner}", packages=())


def counts(judder, *options):
    return {path: count for path, (count, _) in zones(judder, *options).items()}


def below(paths, root):
    return {path.removeprefix(f"{root}/"): value for path, value in paths.items() if path.startswith(f"{root}/")}


def hits(judder):
    return {name: row["count"] for name, row in by_name(judder.json("stats", "--of", "zones")).items()}


def chain(name, *counts):
    """The paths of a recursion, with these counts at each depth."""
    return {"/".join([name] * (depth + 1)): count for depth, count in enumerate(counts)}


@every_build
def test_each_call_has_its_true_stack(judder, compiler, level):
    scenarios = ["plain", "jumps", "signals", "threads", "forks", "mixed", "exits"]
    result = judder.record(build(judder, "calls_scenarios.c", compiler, level), *scenarios, flags=CALLS, status=5)
    assert not result.stderr and not losses(judder)
    found = zones(judder)
    paths = {path: count for path, (count, _) in found.items()}

    assert below(paths, "plain") == {**{path: 5 * count for path, count in BRANCH.items()}, "resized": 1,
                                     "resized/tiny": 1, **chain("fibonacci", 1, 2, 4, 2)}
    assert below(paths, "jumps") == {
        "doomed": 5, "doomed/jump": 5, "roomy": 1, "compare": 1, "tiny": 1,
        **chain("recurse_and_land", 1, 1, 1, 1, 1), "recurse_and_land/" * 5 + "jump": 1}
    assert below(paths, "signals") == {
        "interrupted": 4, "interrupted/on_signal": 4, "interrupted/on_signal/tiny": 4, "interrupted/on_signal/jump": 2,
        "interrupted/tiny": 2, "roomy": 2}
    assert below(paths, "mixed") == {
        "block": 3, "block/open_zone": 3, "block/wrapped": 3, "block/wrapped/tiny": 3, "block/wrapped/close_zone": 3,
        "block/doomed_in_zone": 3, "block/doomed_in_zone/skipped": 3, "block/doomed_in_zone/skipped/jump": 3,
        "block/landed": 3, "tiny": 1}
    assert notes(judder) == [("annotation", "wrapped", 7)] * 3
    assert judder.json("frames")["count"] == 2

    assert paths["worker/leaf/tiny"] == 3000
    assert counts(judder, "--thread", "third") == {"worker": 1, "worker/leaf": 1000, "worker/leaf/tiny": 1000}
    assert paths["forks/split"] == paths["in_child/tiny"] == paths["exits/farewell/tiny"] == 1
    assert {path for path, (_, unfinished) in found.items() if unfinished} == {"exits", "quitter"}


@every_build
def test_exceptions_end_the_calls_that_they_leave(judder, compiler, level):
    program = build(judder, "calls_exceptions.cpp", compiler, level)
    # Compilers differ in whether they instrument the constructors that they write themselves.
    judder.record(program, flags=[*CALLS, *(f"--call-exclude={name}" for name in ("Task", "Load", "Save"))])
    load = {"": 1, "/loading": 1, "/loading/game::fail<int>": 1, "/loading/game::Guard::~Guard": 1}
    assert below(counts(judder), "main") == {
        "game::attempt": 1, "game::attempt/game::recover": 1, "game::run_all": 1,
        **{f"game::{caller}/game::Load::run{path}": 1 for caller in ("attempt", "run_all") for path in load},
        "game::run_all/game::Save::run": 3, "game::run_all/game::Save::run/game::fail<char>": 3,
        "game::Save::operator[]": 1}
    assert not losses(judder)


def test_signals_inside_the_hooks_lose_nothing(judder):
    result = judder.record(build(judder), "storm", flags=[*CALLS, "--alloc", "--lossless"])
    alarms, turns = map(int, result.stdout.split())
    assert hits(judder) == {"storm": 1, "on_alarm": alarms, "count_alarm": alarms, "turn": turns, "leaf": turns + 1,
                            "tiny": turns + 1}
    assert counts(judder)["storm/turn/leaf/tiny"] == turns
    assert not losses(judder)


def test_a_handler_may_jump_out_of_a_hook(judder):
    judder.record(build(judder), "timeouts", flags=[*CALLS, "--lossless"])
    paths = below(counts(judder), "timeouts")
    assert {path: count for path, count in paths.items() if path.startswith("branch")} == BRANCH
    assert hits(judder)["count_alarm"] == 300 and max(path.count("/") for path in paths) <= 3
    assert not losses(judder)


def test_calls_beyond_the_deepest_are_counted_as_lost(judder):
    judder.record(build(judder), "deep", flags=CALLS)
    assert hits(judder) == {"deep": 1, "descend": 15999, "leaf": 1, "tiny": 1}
    assert losses(judder) == {"events": 2 * (20000 - 15999)}


def test_libraries_that_share_an_address_keep_their_names(judder):
    plugins = {"FIRST_PLUGIN": str(plugin(judder, "first")), "SECOND_PLUGIN": str(plugin(judder, "other"))}
    judder.record(build(judder), "plugins", flags=CALLS, env=plugins)
    assert below(counts(judder), "plugins") == {"run_plugin": 3, "run_plugin/first": 2, "run_plugin/other": 1}


def test_a_program_at_a_fixed_address_without_unwind_tables(judder):
    program = build(judder, "calls_scenarios.c", "gcc", "-O2", "-fno-pie", "-no-pie", "-fno-asynchronous-unwind-tables")
    judder.record(program, "plain", "jumps", flags=[*CALLS, "--clock", "monotonic"])
    paths = counts(judder)
    assert paths["plain/branch/leaf/tiny"] == 15 and paths["plain/fibonacci/fibonacci/fibonacci"] == 4
    assert paths["jumps/tiny"] == 1


def test_fibers_and_pauses(judder):
    judder.record(build(judder), "fibers", "pauses", flags=CALLS)
    assert zones(judder) == {"fibers": (1, 0), "fibers/switch_to": (3, 0), "in_fiber": (1, 1), "in_fiber/tiny": (3, 0),
                             "in_fiber/switch_to": (3, 1), "pauses": (1, 1), "pauses/pause_and_return": (1, 1),
                             "tiny": (1, 0), "leaf": (1, 0), "leaf/tiny": (1, 0)}
    assert not losses(judder)


@pytest.mark.concurrent
def test_why_names_the_call_among_samples_and_allocations(judder):
    judder.record(build(judder), "game", flags=["--calls", "--alloc", "--frame-on", "tick"])
    [spike] = judder.json("why", "--frame", 20)["spikes"]
    assert next(cause["zone"] for cause in spike["causes"] if cause["kind"] != "preempted") == "load_level"
    assert hits(judder)["tick"] == 30
    assert by_name(judder.json("stats", "--of", "allocs"))["load_level"]["self"] == 70001

    row = by_name(judder.json("stats", "--of", "zones"))["load_level"]
    lines = (PROGRAMS / "calls_scenarios.c").read_text().split("\n")
    assert row["file"].endswith("calls_scenarios.c") and "load_level(void)" in lines[row["line"] - 2]


@pytest.mark.parametrize("filters, expected", [
    (["--call-exclude", "leaf", "--call-exclude", "[gl]*"], {"tick": 30, "tick/branch": 30, "tick/branch/tiny": 120}),
    (["--call-include", "t*", "--call-include", "leaf", "--call-exclude", "tiny"], {"tick": 30, "tick/leaf": 90}),
    (["--call-depth", "2"], {"game": 1, "game/tick": 30}),
    (["--call-min", "50ms"], {"game": 1, "game/tick": 1, "game/tick/load_level": 1}),
], ids=["exclude", "include", "depth", "duration"])
def test_filtered_calls_hand_their_time_to_their_caller(judder, filters, expected):
    assert not judder.record(build(judder), "game", flags=[*ZONES_ONLY, *filters]).stderr
    assert counts(judder) == expected
    rows = by_name(judder.json("stats"))
    assert rows.get("load_level", rows["tick"])["self"] >= 60e6


def test_the_program_stops_reporting_an_excluded_function(judder):
    """With the recorder frozen, the calls would fill the shared memory twice over."""
    session = Session(judder, build(judder), "plain", "waits", "hot", flags=[*CALLS, "--call-exclude", "tiny"])
    session.reach("waiting")
    wait_for_report(judder, "stats", lambda stats: "waits" in by_name(stats))
    session.freeze_recorder()
    session.go_on()
    session.reach("cooled")
    session.thaw_recorder()
    session.finish()
    assert not losses(judder) and "tiny" not in hits(judder) and hits(judder)["hot"] == 1


def test_a_long_call_survives_the_least_duration_and_a_kill(judder):
    session = Session(judder, build(judder), "waits", flags=[*ZONES_ONLY, "--call-min", "1ms"])
    session.reach("waiting")
    wait_for_report(judder, "stats", lambda stats: "reach" in by_name(stats))
    judder.execute("kill", "-KILL", session.pid)
    session.finish(-9)
    assert zones(judder) == {"waits": (1, 1), "waits/reach": (1, 1)}


def test_the_kit_takes_the_filters(judder):
    judder.execute(judder.build("calls_kit.c", packages=["judder-kit"]), build(judder), "game")
    assert counts(judder) == {"tick": 1, "tick/load_level": 1}


def test_a_stripped_program_has_offsets_for_names(judder):
    subprocess.run(["strip", build(judder), "-o", judder.folder / "bare"], check=True)
    judder.record("./bare", "game", flags=CALLS)
    assert sorted(hits(judder).values()) == [1, 1, 30, 30, 90, 120]
    assert all(name.startswith("bare+0x") for name in hits(judder))


def test_mistakes_are_pointed_out(judder):
    assert "-finstrument-functions" in judder.record("true", flags=CALLS).stderr
    warnings = judder.record(build(judder), "plain", flags=[*CALLS, "--call-include", "laef"]).stderr
    assert "--call-include laef matched no function" in warnings and "-finstrument" not in warnings
    assert "must launch" in judder.run("record", "--calls", "-p", "no-such-program", status=2).stderr
    assert "--call-depth" in judder.record("true", flags=["--call-depth", "0"], status=2).stderr
