"""`judder why` on programs that nobody instrumented. Noise may add causes to a frame, but takes none away."""
import os
import subprocess
import sys

import pytest

from harness import PROGRAMS, SOURCE

sys.path.append(str(SOURCE / "bench"))
from planted import generate  # noqa: E402


def causes_of(judder, frame, *options):
    [spike] = judder.json("why", "--frame", frame, *options)["spikes"]
    return {(cause["name"], cause["kind"]): cause for cause in spike["causes"]}


@pytest.mark.parametrize("vsync", [False, True])
@pytest.mark.parametrize("ways, compiler, level", [
    (["rare", "sleep", "lock"], "gcc", "-O2"), (["often", "read", "worker"], "clang", "-O0"),
    (["copy", "syscall", "faults"], "clang", "-O3"), (["preempted"], "gcc", "-O1")])
def test_planted_spikes_get_their_function_and_kind(either_way, ways, compiler, level, vsync):
    judder = either_way
    program = generate(7, ways, vsync, least_ms=35, most_ms=45)
    subprocess.run(program.compile_command(judder.folder, compiler, level), check=True)
    judder.record(judder.folder / "planted", flags=["--frame-on", program.tick])
    for plant in program.plants:
        causes = [cause for frame in plant.frames for cause in causes_of(judder, frame).values()]
        # At the timers' rate, the last sample before a preemption seldom lies in the same function.
        is_any_name = plant.way == "preempted" and judder.wrapper
        found = [cause for cause in causes
                 if cause["kind"] == plant.kind and (is_any_name or cause["name"] == plant.function)]
        assert found, (plant, [(cause["name"], cause["kind"]) for cause in causes])
        if plant.behind:
            assert (plant.behind, plant.way == "worker") in [
                (cause["behind"]["name"], cause["behind"]["inferred"]) for cause in found if "behind" in cause]
        elif plant.way != "preempted":
            assert not [cause for cause in found if "behind" in cause]


def test_a_cpp_program(judder):
    judder.record(judder.build("spiky.cpp", packages=()), flags=["--frame-on", "World::tick"])
    computing = [name for name, kind in causes_of(judder, 30) if kind == "cpu"]
    assert computing[0].startswith("game::Inventory<unsigned int>::reorder")
    [lock] = [cause for (name, kind), cause in causes_of(judder, 60).items() if kind == "lock"]
    assert lock["name"].startswith("game::draw") and lock["behind"]["name"].startswith("game::load_assets")


def test_a_rust_program(judder):
    program = judder.folder / "spiky"
    subprocess.run(["rustc", "-O", "-g", "-Dwarnings", PROGRAMS / "spiky.rs", "-o", program], check=True)
    judder.record(program, flags=["--frame-on", "tick"])
    assert ("spiky::rebuild_index", "cpu") in causes_of(judder, 30)
    behind = causes_of(judder, 60)["spiky::wait_for_save", "blocked"]["behind"]
    assert (behind["name"], behind["inferred"]) == ("spiky::save_game", False)


def test_zones_and_stacks_are_joined(judder):
    judder.record(judder.build(SOURCE / "examples" / "game.c"))
    swarm = causes_of(judder, 120)["find_path", "cpu"]
    assert (swarm["zone"], swarm["count"], swarm["typical_count"]) == ("find_path", 250, pytest.approx(8))
    assert causes_of(judder, 50)["load_texture", "blocked"]["stack"][-1] == "[clock_nanosleep]"
    assert causes_of(judder, 210)["wait_for_physics", "blocked"]["behind"]["name"] == "solve_contacts"


def test_a_spinning_wait_and_a_slow_present(judder):
    judder.record(judder.build("spin_wait.c", packages=()), flags=["--frame-on", "tick"])
    behind = causes_of(judder, 30)["wait_for_jobs", "cpu"]["behind"]
    assert (behind["name"], behind["inferred"]) == ("slow_job", True)
    assert ("show_frame", "gpu") in causes_of(judder, 60)


def test_the_frame_function_is_never_new_even_without_samples(judder):
    program = generate(3, ["sleep"], False, least_ms=35, most_ms=45)
    subprocess.run(program.compile_command(judder.folder, "gcc", "-O2"), check=True)
    judder.record(judder.folder / "planted", flags=["--frame-on", program.tick, "--state", "blocked"])
    [plant] = program.plants
    assert (plant.function, "blocked") in causes_of(judder, plant.frames[0])


def test_a_thread_that_its_own_worker_preempts(judder):
    program = generate(3, ["worker"], False, least_ms=35, most_ms=45)
    program.source = program.source.replace("set_up(0);", "set_up(0); sched_setscheduler(0, SCHED_IDLE, "
                                            "&(struct sched_param){0});")
    subprocess.run(program.compile_command(judder.folder, "gcc", "-O2"), check=True)
    judder.record("taskset", "-c", min(os.sched_getaffinity(0)), judder.folder / "planted",
                  flags=["--frame-on", program.tick])
    [plant] = program.plants
    # The scheduler may let it run long enough to block, and only a preemption tells for certain who was behind it.
    found = {(name, kind, cause["behind"]["inferred"]) for frame in plant.frames
             for (name, kind), cause in causes_of(judder, frame).items()
             if cause.get("behind", {}).get("name") == plant.behind}
    assert found and found <= {(plant.function, "preempted", False), (plant.function, "blocked", True)}


def test_doom_sleeps_through_its_screen_wipe(judder):
    judder.record("/usr/games/chocolate-doom", "-iwad", "freedoom1.wad", "-timedemo", "demo1", "-nogui", "-nosound",
                  "-window", "-geometry", "640x480", env={"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"},
                  status=255)
    [wipe] = [cause for (_, kind), cause in causes_of(judder, 20, "--budget", "10ms").items() if kind == "blocked"]
    assert wipe["name"].startswith("chocolate-doom+0x") and wipe["stack"][-1] == "[clock_nanosleep]"


@pytest.mark.parametrize("flags", [[], ["--keep-slow", "10ms"]])
def test_a_dispatcher_is_not_blamed_for_a_slow_command(judder, flags):
    judder.record(judder.build("dispatcher.c"), flags=flags)
    assert [name for name, kind in causes_of(judder, 3000) if kind == "cpu"] == ["list_keys"]
    assert ("save", "blocked") in causes_of(judder, 6000)
