"""`judder why` on scripted samples and waits: the orders and proportions that a live run leaves to the scheduler."""
import pytest

from support.script import FAULT, KERNEL, LOCK, MS, PREEMPTED, Script
from support.spike import JOB, SLOW_FRAME, TICK, behind, explain, summary


def test_causes_rank_by_their_excess(judder):
    def slow_part(main, *_):
        main.run(f"{TICK};parse", 20)
        main.wait(f"{TICK};load;_read;[read]", 40)
        main.run(f"{TICK};grow;[page fault]", 30, FAULT)
        main.run(f"{TICK};flush;_write;[kernel]", 15, KERNEL)
    assert summary(explain(judder, slow_part)) == [
        ("load", "blocked", 40), ("grow", "faults", 30), ("parse", "cpu", 20), ("flush", "kernel", 15)]


@pytest.mark.parametrize("preempted_ms", [25, 35])
def test_a_preemption_by_a_stranger_ranks_like_any_cause_and_blames_no_thread(judder, preempted_ms):
    def slow_part(main, worker, _):
        main.run(f"{TICK};parse", 30)
        main.wait(f"{TICK};parse;[preempted]", preempted_ms, PREEMPTED)
        worker.run(f"{JOB};compress", 30 + preempted_ms)
    causes = explain(judder, slow_part)
    assert summary(causes) == sorted([("parse", "cpu", 30), ("parse", "preempted", preempted_ms)], key=lambda c: -c[2])
    assert [behind(cause) for cause in causes if cause["kind"] == "preempted"] == [None]


def test_a_thread_that_its_own_worker_preempts(judder):
    def slow_part(main, worker, _):
        main.wait(f"{TICK};start_job;[preempted]", 40, PREEMPTED, worker)
        worker.run(f"{JOB};compress", 40)
    [cause] = explain(judder, slow_part)
    assert summary([cause]) == [("start_job", "preempted", 40)]
    assert behind(cause) == ("worker", "compress", "cpu", False)


def test_a_wait_that_begins_as_a_preemption_and_goes_on_blocked(judder):
    def slow_part(main, worker, _):
        main.wait(f"{TICK};start_job;[preempted]", 15, PREEMPTED, worker)
        main.wait(f"{TICK};start_job;_cond_wait;[futex]", 25)
        worker.run(f"{JOB};compress", 40)
    causes = explain(judder, slow_part)
    assert summary(causes) == [("start_job", "blocked", 25), ("start_job", "preempted", 15)]
    assert [behind(cause) for cause in causes] == [("worker", "compress", "cpu", is_inferred)
                                                   for is_inferred in (True, False)]


def test_a_thread_that_passed_the_processor_on_is_not_blamed(judder):
    [cause] = explain(judder, lambda main, worker, _: main.wait(f"{TICK};draw;[preempted]", 40, PREEMPTED, worker))
    assert (cause["kind"], behind(cause)) == ("preempted", None)


@pytest.mark.parametrize("kind, doing", [
    ("cpu", lambda holder: holder.run(f"{JOB};save;rebuild_index", 40)),
    ("blocked", lambda holder: holder.wait(f"{JOB};save;rebuild_index;_fsync;[fsync]", 40)),
    ("preempted", lambda holder: holder.wait(f"{JOB};save;rebuild_index;[preempted]", 40, PREEMPTED))])
def test_a_lock_names_its_holder_whatever_that_was_doing(judder, kind, doing):
    def slow_part(main, holder, bystander):
        stack = f"{TICK};draw_world;_pthread_mutex_lock"
        main.add("wait", f"{40 * MS} {holder.number} world_lock {stack}\t{JOB};save;_pthread_mutex_unlock")
        main.wait(f"{stack};[futex]", 40, LOCK, holder)
        doing(holder)
        bystander.run(f"{JOB};compress", 40)
    [cause] = explain(judder, slow_part)
    assert (*summary([cause])[0], cause["lock"]) == ("draw_world", "lock", 40, "world_lock")
    assert behind(cause) == ("worker", "save", kind, False)
    assert "rebuild_index" in cause["behind"]["stack"] and "save" in cause["behind"]["released_in"]


@pytest.mark.parametrize("kind, waiting", [
    ("blocked", lambda main: main.wait(f"{TICK};wait_for_jobs;_cond_wait;[futex]", 40)),
    ("cpu", lambda main: main.run(f"{TICK};wait_for_jobs", 40))])
def test_without_a_waker_the_work_that_ended_with_the_wait_is_inferred(judder, kind, waiting):
    def slow_part(main, worker, bystander):
        waiting(main)
        worker.run(f"{JOB};slow_job", 40)
        bystander.run(f"{JOB};compress", 60)
    [cause] = explain(judder, slow_part)
    assert summary([cause]) == [("wait_for_jobs", kind, 40)]
    assert behind(cause) == ("worker", "slow_job", "cpu", True)


def test_a_known_waker_beats_a_likelier_guess(judder):
    def slow_part(main, worker, bystander):
        main.wait(f"{TICK};wait_for_save;_pthread_join;[futex]", 40, waker=worker)
        worker.wait(f"{JOB};save_game;_nanosleep;[clock_nanosleep]", 40)
        bystander.run(f"{JOB};compress", 40)
    [cause] = explain(judder, slow_part)
    assert behind(cause) == ("worker", "save_game", "blocked", False)


@pytest.mark.parametrize("call, busy_ms", [("_read;[read]", 0), ("_nanosleep;[clock_nanosleep]", 40)])
def test_nobody_is_behind_a_sleep_or_a_wait_among_idle_threads(judder, call, busy_ms):
    def slow_part(main, worker, _):
        main.wait(f"{TICK};load;{call}", 40)
        worker.run(f"{JOB};compress", busy_ms)
    [cause] = explain(judder, slow_part)
    assert (summary([cause]), behind(cause)) == ([("load", "blocked", 40)], None)


def test_a_wait_keeps_its_kind_when_a_usual_one_below_it_vanishes(judder):
    script = Script()
    main = script.thread("main")
    for frame in range(2 * SLOW_FRAME):
        main.mark()
        main.run(f"{TICK};parse", 31 if frame == SLOW_FRAME else 1)
        with main.zone("render"):
            main.wait(f"{TICK};draw;_read;[read]", 9 if frame == SLOW_FRAME else 1)
            if frame != SLOW_FRAME:
                main.wait(f"{TICK};draw;pace;_nanosleep;[clock_nanosleep]", 10)
    main.mark()
    script.write(judder)
    [spike] = judder.json("why")["spikes"]
    assert summary(spike["causes"]) == [("parse", "cpu", 30), ("draw", "blocked", 8)]
    assert "draw was blocked for" in judder.text("why")


@pytest.mark.parametrize("has_samples", [True, False])
def test_a_storm_of_allocations_is_a_cause_and_one_block_is_not(judder, has_samples):
    script = Script()
    main = script.thread("main")
    for frame in range(2 * SLOW_FRAME):
        main.mark()
        main.add("allocate", f"64 0 malloc {TICK};update_list;make_node")
        main.idle(MS)
        if frame == 10:
            main.add("allocate", f"32 0 malloc {TICK};load_sound")
            main.idle(8 * MS)
        if frame == SLOW_FRAME:
            for _ in range(20000):
                main.add("allocate", f"64 0 malloc {TICK};rebuild_tree;make_node")
            main.run(f"{TICK};rebuild_tree;make_node", 6) if has_samples else main.idle(6 * MS)
    main.mark()
    script.write(judder)
    spikes = {spike["frame"]: spike["causes"] for spike in judder.json("why")["spikes"]}
    [storm] = spikes[SLOW_FRAME]
    assert summary([storm]) == [("rebuild_tree", "alloc", 6)] and [cause["kind"] for cause in spikes[10]] == ["unknown"]
    found = storm["allocations"]
    assert (found["site"], found["count"], found["bytes"], found["typical_count"]) == ("make_node", 20000, 1280000, 0)
    assert "20,000 allocations of 1.28 MB" in judder.text("why")
