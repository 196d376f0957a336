"""`judder why` on real programs that nobody instrumented.

A busy machine adds waits for a processor to any frame, a busy host stalls the processor itself, and those are true
causes. They do not change the order of the program's own. test_waits.py has the cases whose proportions
are the scheduler's to decide.
"""
import subprocess
import sys

import pytest

from support import doom
from support.harness import PROGRAMS, SOURCE
from support.script import MS

sys.path.append(str(SOURCE / "bench"))
from planted import generate  # noqa: E402

pytestmark = pytest.mark.calm

PLANTED_MS = 70
# The kernel's own account of the main thread's waits for a processor, before each frame.
PRINT_SCHEDSTAT = """{ char text[64]; int fd = open("/proc/thread-self/schedstat", O_RDONLY);
                       sink = write(1, text, read(fd, text, sizeof text)); close(fd); }"""


def causes_of(judder, frame, *options):
    [spike] = judder.json("why", "--frame", frame, *options)["spikes"]
    return spike["causes"]


def is_the_hosts(cause):
    """While its processor stands still, a thread's timers are late, and it seems to run without giving a sample."""
    return cause["kind"] == "late" or (cause["name"] == "(unknown)" and cause["kind"] in ("kernel", "unknown"))


def first_own_cause(judder, frame, *options):
    return next(cause for cause in causes_of(judder, frame, *options)
                if cause["kind"] != "preempted" and not is_the_hosts(cause))


def identity(cause):
    return cause["name"], cause["kind"]


def behind(cause):
    return (cause["behind"]["name"], cause["behind"]["inferred"]) if "behind" in cause else None


def plant(seed, ways, vsync=False):
    return generate(seed, ways, vsync, least_ms=PLANTED_MS, most_ms=PLANTED_MS + 10)


def build(judder, program, compiler="gcc", level="-O2"):
    subprocess.run(program.compile_command(judder.folder, compiler, level), check=True)
    return judder.folder / "planted"


def change(program, old, new):
    assert old in program.source
    program.source = program.source.replace(old, new)


@pytest.mark.parametrize("vsync", [False, True])
@pytest.mark.parametrize("ways, compiler, level", [
    (["rare", "sleep", "lock"], "gcc", "-O2"), (["often", "read", "worker"], "clang", "-O0"),
    (["copy", "syscall", "faults"], "clang", "-O3")])
def test_each_planted_spike_has_its_function_and_kind_first(either_way, ways, compiler, level, vsync):
    judder = either_way
    program = plant(7, ways, vsync)
    # With a caller that every frame samples, burn() is plainly a utility, and never the answer.
    change(program, f"{program.tick}();", f"{PRINT_SCHEDSTAT} {program.tick}(); burn(2000);")
    program.source = program.source.replace("wait_for_vsync(", "wait_for_vsync(2000 + ")
    output = judder.record(build(judder, program, compiler, level), flags=["--frame-on", program.tick]).stdout
    ready_ns = [int(line.split()[1]) for line in output.splitlines()]
    for planted in program.plants:
        for frame in planted.frames:
            [spike] = judder.json("why", "--frame", frame)["spikes"]
            causes, unplanted_ns = spike["causes"], spike["duration_ns"] - PLANTED_MS * MS // 2
            while causes[0]["kind"] == "preempted" or is_the_hosts(causes[0]):
                room_ns = unplanted_ns if is_the_hosts(causes[0]) else 2 * (ready_ns[frame + 2] - ready_ns[frame])
                assert causes.pop(0)["excess_ns"] < room_ns
            assert identity(causes[0]) == (planted.function, planted.kind)
            assert behind(causes[0]) == (planted.behind and (planted.behind, planted.way == "worker"))


def test_a_thread_that_shares_its_processor_with_a_crowd(either_way):
    judder = either_way
    judder.record(judder.build("crowded_core.c", packages=()), flags=["--frame-on", "tick"])
    assert identity(causes_of(judder, 30)[0]) == ("mix_audio", "preempted")


def test_switches_tell_which_thread_took_the_processor(judder):
    judder.record(judder.build("crowded_core.c", packages=()), flags=["--frame-on", "tick"])
    rows = judder.json("stats", "--of", "waits", "--by", "holder", "--frames", "30-30")["rows"]
    holders = {row["holder"] for row in rows if row["name"] == "[preempted]"}
    assert "crowd" in holders and "bystander" not in holders


def test_a_cpp_program(judder):
    judder.record(judder.build("spiky.cpp", packages=()), flags=["--frame-on", "World::tick"])
    sorting, lock = first_own_cause(judder, 30), first_own_cause(judder, 60)
    assert sorting["name"].startswith("game::Inventory<unsigned int>::reorder") and sorting["kind"] == "cpu"
    assert lock["name"].startswith("game::draw") and lock["kind"] == "lock"
    assert lock["behind"]["name"].startswith("game::load_assets")


def test_a_rust_program(judder):
    program = judder.folder / "spiky"
    subprocess.run(["rustc", "-O", "-g", "-Dwarnings", PROGRAMS / "spiky.rs", "-o", program], check=True)
    judder.record(program, flags=["--frame-on", "tick"])
    assert identity(first_own_cause(judder, 30)) == ("spiky::rebuild_index", "cpu")
    joining = first_own_cause(judder, 60)
    assert (identity(joining), behind(joining)) == (("spiky::wait_for_save", "blocked"), ("spiky::save_game", False))


def test_zones_and_stacks_are_joined(judder):
    judder.record(judder.build(SOURCE / "examples" / "game.c"))
    texture, swarm, pile_up = (first_own_cause(judder, frame) for frame in (50, 120, 210))
    assert (identity(texture), texture["stack"][-1]) == (("load_texture", "blocked"), "[clock_nanosleep]")
    assert identity(swarm) == ("find_path", "cpu")
    assert (swarm["zone"], swarm["count"], swarm["typical_count"]) == ("find_path", 250, pytest.approx(8))
    assert (identity(pile_up), pile_up["behind"]["name"]) == (("wait_for_physics", "blocked"), "solve_contacts")


def test_a_spinning_wait_and_a_slow_present(judder):
    judder.record(judder.build("spin_wait.c", packages=()), flags=["--frame-on", "tick"])
    spinning = first_own_cause(judder, 30)
    # Whether the job's end can be told from the samples is the scheduler's choice, so test_waits.py scripts that.
    assert identity(spinning) == ("wait_for_jobs", "cpu") and behind(spinning) in (("slow_job", True), None)
    assert identity(first_own_cause(judder, 60)) == ("show_frame", "gpu")


def test_the_frame_function_is_never_new_even_without_samples(judder):
    program = plant(3, ["sleep"])
    judder.record(build(judder, program), flags=["--frame-on", program.tick, "--state", "blocked"])
    [planted] = program.plants
    for frame in planted.frames:
        assert identity(first_own_cause(judder, frame)) == (planted.function, "blocked")


def test_doom_sleeps_through_its_screen_wipe(judder):
    doom.record_demo(judder, tics=500)
    wipe = first_own_cause(judder, 20, "--budget", "10ms")
    assert wipe["name"].startswith("chocolate-doom+0x")
    assert (wipe["kind"], wipe["stack"][-1]) == ("blocked", "[clock_nanosleep]")


@pytest.mark.parametrize("flags", [[], ["--keep-slow", "10ms"]])
def test_a_dispatcher_is_not_blamed_for_a_slow_command(judder, flags):
    judder.record(judder.build("dispatcher.c"), flags=flags)
    assert [cause["name"] for cause in causes_of(judder, 3000) if cause["kind"] == "cpu"] == ["list_keys"]
    assert identity(first_own_cause(judder, 6000)) == ("save", "blocked")
