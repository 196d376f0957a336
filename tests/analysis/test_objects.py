"""`judder why` on scripted captures: what a thread waited for, who was behind it, and who had its processor."""
import csv

import pytest

from support.script import FAULT, LATE, LOCK, MS, PREEMPTED, UNSEEN
from support.spike import JOB, TICK, behind, chain, explain, first_lines, summary

MUSIC = ("file", "/data/music.pak")


def test_many_short_waits_are_one_cause(judder):
    def slow_part(main, *_):
        for read in range(700):
            if read % 20:
                main.wait("[no stack]", 0.05)
            else:
                main.wait(f"{TICK};stream_music;_read;[read]", 0.05, on=MUSIC)
    [cause] = explain(judder, slow_part)
    assert summary([cause]) == [("stream_music", "blocked", 35)]
    assert (cause["object"], cause["waits"]) == ({"type": "file", "name": "/data/music.pak"}, 700)
    assert "for the disk, about 700 times, in reads of /data/music.pak" in first_lines(judder)
    [row] = csv.DictReader(judder.text("why", "--format", "csv").splitlines())
    assert (row["object_type"], row["object"]) == MUSIC


def test_one_wait_with_a_stack_does_not_speak_for_those_without(judder):
    def slow_part(main, *_):
        main.wait(f"{TICK};stream_music;_read;[read]", 1, on=MUSIC)
        for _ in range(30):
            main.wait("[no stack]", 1)
    [cause] = explain(judder, slow_part)
    assert (summary([cause]), cause["object"], "stack" in cause) == ([("(unknown)", "blocked", 30)], None, False)


def test_a_major_fault_names_its_file(judder):
    [cause] = explain(judder, lambda main, *_: main.wait(f"{TICK};touch;[page fault]", 30, FAULT, on=MUSIC))
    assert (cause["name"], cause["kind"], cause["object"]["name"]) == ("touch", "faults", "/data/music.pak")


def test_a_pipe_behind_a_lock(judder):
    def slow_part(main, loader, bystander, unpack):
        main.wait(f"{TICK};find_mesh;_pthread_mutex_lock;[futex]", 40, LOCK, loader, on=("lock", "meshes"))
        loader.wait(f"{JOB};fetch_mesh;_read;[read]", 40, on=("pipe", "", "unpack", unpack.pid))
        unpack.run("_start;main;decode_block", 40)
        bystander.run(f"{JOB};compress", 40)
    [cause] = explain(judder, slow_part, ["loader", "bystander"], ["unpack"])
    assert chain(cause) == [("loader", "fetch_mesh", "blocked", False), ("unpack", "decode_block", "cpu", False)]
    behind = cause["behind"]
    assert (cause["lock"], behind["object"]["type"], behind["behind"]["pid"]) == ("meshes", "pipe", 103)
    text = first_lines(judder)
    assert all(word in text for word in ("the lock meshes", "held by loader", "unpack (pid 103)", "decode_block"))
    assert "bystander" not in text and "Inferred" not in text


def test_the_nearest_of_a_chain_that_wakes_at_once_is_inferred(judder):
    def slow_part(main, builder, loader):
        main.wait(f"{TICK};await_scene;_cond_wait;[futex]", 40)
        builder.wait(f"{JOB};build;_pthread_mutex_lock;[futex]", 39.9, LOCK, loader)
        loader.wait(f"{JOB};fetch_mesh;_fsync;[fsync]", 39.8, on=MUSIC)
    [cause] = explain(judder, slow_part, ["builder", "loader"])
    assert chain(cause) == [("builder", "build", "lock", True), ("loader", "fetch_mesh", "blocked", False)]


@pytest.mark.parametrize("woken_ms, expected", [(39.9, ("holder", "nap", "blocked", True)), (41, None)])
def test_a_process_is_behind_another_only_if_it_was_awake_in_time(judder, woken_ms, expected):
    def slow_part(main, holder):
        main.wait(f"{TICK};wait_for_row;_epoll_wait;[epoll_wait]", 40)
        holder.wait("_start;main;nap;_epoll_wait;[epoll_wait]", woken_ms)
    [cause] = explain(judder, slow_part, [], ["holder"])
    assert behind(cause) == expected


def test_of_two_that_woke_at_once_neither_is_blamed(judder):
    def slow_part(main, first, second):
        main.wait(f"{TICK};wait_for_row;_epoll_wait;[epoll_wait]", 40)
        first.wait("_start;main;nap;_epoll_wait;[epoll_wait]", 39.9)
        second.wait("_start;main;listen;_recv;[recvfrom]", 39.9)
    assert behind(explain(judder, slow_part, [], ["first", "second"])[0]) is None


@pytest.mark.parametrize("call, on", [
    ("_read;[read]", MUSIC), ("_recv;[recvfrom]", ("socket", "10.0.0.7:443")), ("_poll;[poll]", ("timer", "")),
    ("_write;[write]", ("pipe", "/run/log.fifo", "tee", 812)), ("[no stack]", None)])
def test_no_thread_is_behind_a_wait_that_none_could_end(judder, call, on):
    def slow_part(main, worker, _):
        main.wait(f"{TICK};load;{call}" if on else call, 40, on=on)
        worker.run(f"{JOB};compress", 40)
    [cause] = explain(judder, slow_part)
    assert behind(cause) is None and (not on or on[1] in first_lines(judder))


def test_no_other_process_is_behind_a_condition(judder):
    def slow_part(main, other):
        main.wait(f"{TICK};wait_for_jobs;_cond_wait;[futex]", 40, on=("condition", ""))
        other.run("_start;main;compress", 40)
    assert behind(explain(judder, slow_part, [], ["other"])[0]) is None


def test_a_function_that_computes_is_not_said_to_wait(judder):
    def slow_part(main, worker, _):
        main.run(f"{TICK};sort_rows", 40)
        worker.run(f"{JOB};compress", 40)
    [cause] = explain(judder, slow_part)
    assert behind(cause) is None and "wait" not in judder.text("why")


def test_a_circle_of_locks_is_a_deadlock(judder):
    def slow_part(main, worker, _):
        main.wait(f"{TICK};draw_world;_pthread_mutex_lock;[futex]", 40, LOCK, worker)
        worker.wait(f"{JOB};save;_pthread_mutex_lock;[futex]", 40, LOCK, main)
    [cause] = explain(judder, slow_part)
    assert (chain(cause), cause["behind"]["deadlock"]) == ([("worker", "save", "lock", False)], True)


def test_threads_of_one_name_get_their_ids(judder):
    def slow_part(main, _, second):
        main.wait(f"{TICK};join;_pthread_join;[futex]", 40, waker=second)
        second.run(f"{JOB};compress", 40)
    [cause] = explain(judder, slow_part, ["worker", "worker"])
    assert cause["behind"]["tid"] == 103 and "worker (103)" in first_lines(judder) and "on main," in first_lines(judder)


def test_each_rival_is_a_cause(judder):
    def slow_part(main, *_):
        for pid in 812, 813:
            main.wait(f"{TICK};draw;[preempted]", 20, PREEMPTED, on=("process", "backupd", "backupd", pid))
        main.wait(f"{TICK};draw;[preempted]", 15, PREEMPTED, on=("quota", "/docker/game"))
        main.wait(f"{TICK};draw;[preempted]", 10, PREEMPTED)
    causes = explain(judder, slow_part)
    assert [(cause["title"], cause["excess_ns"] // MS) for cause in causes] == [
        ("Not this program: backupd (pid 812)", 40), ("Throttling by the CPU quota of the cgroup /docker/game", 15),
        ("Other threads or processes", 10)]


def test_a_pool_that_takes_turns_is_a_rival(judder):
    def slow_part(main, *pool):
        main.wait(f"{TICK};draw;[preempted]", 45, PREEMPTED, waker=pool[0])
        for turn in range(9):
            for thread in pool:
                if thread is pool[turn % 3]:
                    thread.run(f"{JOB};reindex", 5)
                else:
                    thread.wait(f"{JOB};reindex;[preempted]", 5, PREEMPTED, waker=pool[turn % 3])
    [cause] = explain(judder, slow_part, ["indexer"] * 3)
    assert (cause["kind"], cause["behind"]["name"], cause["behind"]["kind"]) == ("preempted", "reindex", "cpu")


def test_a_late_wake_up_is_the_timers_and_the_run_queues(judder):
    def slow_part(main, *_):
        main.wait(f"{TICK};pace;_nanosleep;[clock_nanosleep]", 20, LATE, on=("timer", ""))
        main.wait(f"{TICK};pace;_nanosleep;[preempted]", 10, PREEMPTED)
    assert summary(explain(judder, slow_part)) == [("pace", "late", 20), ("pace", "preempted", 10)]
    assert "timer fired late" in first_lines(judder) and "blocked" not in judder.text("why")


@pytest.mark.parametrize("resource, lost_ms, state, shortage", [
    ("hypervisor", 40, UNSEEN, "hypervisor"), ("hypervisor", 10, UNSEEN, None), ("hypervisor", 40, 0, None),
    ("memory", 30, FAULT, "memory"), ("memory", 30, 0, None)])
def test_a_shortage_accounts_only_for_what_it_can_have_caused(judder, resource, lost_ms, state, shortage):
    def slow_part(main, *_):
        main.add("shortage", f"{resource} {50 * MS} {lost_ms * MS}")
        main.run(f"{TICK};grow", 40, state)
    [cause] = explain(judder, slow_part)
    assert cause.get("shortage") == shortage
    assert first_lines(judder).startswith("Not this program: the hypervisor") == (shortage == "hypervisor")


def test_an_objects_name_stays_text(judder):
    explain(judder, lambda main, *_: main.wait(f"{TICK};load;_read;[read]", 40, on=("file", "/tmp/\x1b[2J%n")))
    assert "\x1b" not in judder.text("why") and "[2J%n" in judder.text("why")
