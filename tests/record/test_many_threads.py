"""Zones from sixteen threads at once. A frozen recorder finds so many that it drains them in shards."""
from pathlib import Path

import pytest

from support.harness import by_name, wait_until
from support.recorded import ZONES_ONLY, Session, losses, notes, wait_for_report, zones
from support.viewer import Viewer

THREADS, ITEMS, BLOCK_BYTES = 16, 1000, 7001
STEPS, JOBS = 2, 40
ALL_JOBS = THREADS * STEPS * JOBS


@pytest.fixture(scope="module")
def program(installation):
    return installation.build_unsanitized("many_threads.c")


def write_step(session):
    session.reach("ready")
    session.freeze_recorder()
    session.go_on()
    session.reach("written")
    session.thaw_recorder()


def shard_count(session):
    names = Path(f"/proc/{session.recorder.pid}/task").glob("*/comm")
    return sum(name.read_text() == "judder:drain\n" for name in names)


def most_sleeps(pid):
    return max(int(status.read_text().split("\nvoluntary_ctxt_switches:")[1].split()[0])
               for status in Path(f"/proc/{pid}/task").glob("*/status"))


def record_steps(judder, program, *flags):
    session = Session(judder, program, STEPS, JOBS, flags=flags)
    for step in range(STEPS):
        write_step(session)
        wait_for_report(judder, "frames", lambda frames: frames["count"] == step + 1)
        assert shard_count(session) > 1 or "--alloc" in flags  # which cuts a backlog into slices of time
        session.go_on()
    session.finish()
    assert not losses(judder)


def counted_zones(judder):
    found = zones(judder)
    return found["job"], found["job/item"], found["request"]


@pytest.mark.parametrize("flags", [pytest.param(ZONES_ONLY, marks=pytest.mark.concurrent), ["--alloc"], ["--calls"]],
                         ids=["zones", "alloc", "calls"])
def test_every_event_arrives_in_its_threads_order(judder, program, flags):
    record_steps(judder, program, *flags)
    assert counted_zones(judder) == ((ALL_JOBS, 0), (ALL_JOBS * ITEMS, 0), (ALL_JOBS, 0))
    assert zones(judder, "--thread", "worker 7")["job/item"] == (STEPS * JOBS * ITEMS, 0)
    found = notes(judder)
    for worker in range(THREADS):
        assert [value for _, name, value in found if name == f"worker {worker}"] == [*range(STEPS * JOBS)]
    if "--alloc" in flags:
        allocations = by_name(judder.json("stats", "--of", "allocs"))
        assert allocations["write_zones"]["total"] == ALL_JOBS * BLOCK_BYTES


@pytest.mark.concurrent
def test_a_thinned_recording_keeps_the_totals(judder, program):
    record_steps(judder, program, *ZONES_ONLY, "--keep-slow", "100s", "--lossless")
    stats = judder.json("stats")
    assert by_name(stats)["item"]["count"] == ALL_JOBS * ITEMS and by_name(stats)["job"]["count"] == ALL_JOBS


@pytest.mark.concurrent
def test_a_live_view_has_each_frames_zones_once_it_has_the_frame(judder, program):
    session = Session(judder, program, STEPS, JOBS, flags=[*ZONES_ONLY, "--live", "--no-open"])
    viewer = Viewer(session.recorder, next(line for line in session.recorder.stderr if "http" in line).strip())
    for step in range(STEPS):
        write_step(session)
        viewer.await_state(count=step + 1, error=None)
        assert by_name(viewer.get("stats", frames=f"{step}-{step}"))["item"]["count"] == THREADS * JOBS * ITEMS
        session.go_on()


@pytest.mark.concurrent
def test_lossless_threads_wait_for_the_shards(judder, program):
    jobs = 450  # more than the shared memory holds
    session = Session(judder, program, 1, jobs, flags=[*ZONES_ONLY, "--lossless"])
    session.reach("ready")
    session.freeze_recorder()
    session.go_on()
    wait_until(lambda: most_sleeps(session.pid) > 100, "a thread wait for the recorder")
    session.thaw_recorder()
    session.finish()
    assert not losses(judder) and judder.json("info")["lost"]["stalled_ns"] > 0
    assert counted_zones(judder) == ((THREADS * jobs, 0), (THREADS * jobs * ITEMS, 0), (THREADS * jobs, 0))
