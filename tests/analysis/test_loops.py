"""Frames that judder finds by itself, on scripted captures."""
import json
import random

import pytest

from support.script import KERNEL, LATE, LOCK, MS, PREEMPTED, US, Script
from support.viewer import view

EPOLL = "main;run_loop;_epoll_wait;[epoll_wait]"
SLEEP = "main;pace;_clock_nanosleep;[clock_nanosleep]"
UNSEEN = "[no stack]"
TIMER = ("timer", "")
CLIENT = ("socket", "port 80, from 127.0.0.1")


def serve(thread, count, idle=EPOLL, gaps=(2, 9), **wait):
    """Requests of 100 µs, each after a wait."""
    rng = random.Random(thread.now)
    for _ in range(count):
        thread.wait(idle, rng.uniform(*gaps), **wait)
        thread.idle(100 * US)


def durations(judder, *options):
    return [row["duration_ns"] for row in judder.json("frames", *options)["frames"]]


def causes(judder, *options):
    spikes = sorted(judder.json("why", *options)["spikes"], key=lambda spike: spike["frame"])
    return [(spike["duration_ns"], spike["causes"][0]["name"], spike["causes"][0]["kind"]) for spike in spikes]


def event_loop(rounds=False):
    script = Script()
    main = script.thread("server")
    main.run("main;load_settings", 30)
    stalls = [lambda: main.run("main;run_loop;report", 20),
              lambda: main.wait("main;run_loop;commit;_fsync;[fsync]", 30, on=("file", "/db/journal")),
              lambda: main.wait("main;run_loop;lookup;_pthread_mutex_lock;[futex]", 40, LOCK),
              lambda: main.wait("main;run_loop;convert;_waitpid;[wait4]", 50, on=("process", "gzip", "gzip", 7)),
              lambda: main.wait("main;run_loop;query;await_row;_epoll_wait;[epoll_wait]", 60)]
    for stall in stalls:
        for _ in range(6):
            serve(main, 50)
            if rounds:
                main.add("round")
        stall()
        main.wait(EPOLL, 300)
        main.idle(100 * US)
    serve(main, 50)
    main.wait(EPOLL, 5)
    return script


STALLS = [(20 * MS + 100 * US, "report", "cpu"), (30 * MS + 100 * US, "commit", "blocked"),
          (40 * MS + 100 * US, "lookup", "lock"), (50 * MS + 100 * US, "convert", "blocked"),
          (60 * MS + 100 * US, "await_row", "blocked")]


def test_a_frame_is_a_busy_stretch_with_all_its_other_waits(judder):
    event_loop().write(judder)
    assert sorted(durations(judder)) == [100 * US] * 1550 + [stall[0] for stall in STALLS]
    assert causes(judder) == STALLS


@pytest.mark.parametrize("report", [["why"], ["frames"], ["info"], ["check", "--budget", "max<1s"], ["stats", "--slow"],
                                    ["diff", "--old-frames", "0-600", "--new-frames", "601-"]])
def test_each_report_says_what_it_took_for_a_frame(judder, report):
    event_loop().write(judder)
    assert judder.text(*report).count("the busy stretches of server, between waits in run_loop > epoll_wait") == 1


def test_budgets_hold_found_frames(judder):
    event_loop().write(judder)
    verdicts = [judder.run("check", judder.capture, "--budget", budget, status=None).returncode
                for budget in ("max<61ms", "max<60ms", "p99<1ms")]
    assert verdicts == [0, 1, 0]


@pytest.mark.parametrize("thinning", [{"keep_slow": 10 * MS}, {"keep_slow": -1}, {"max_size": 1 << 20}])
def test_a_thinned_recording_keeps_all_found_frames_and_the_causes(judder, thinning):
    event_loop().write(judder)
    whole = judder.json("frames")
    event_loop(rounds=True).write(judder, **thinning)
    thinned = judder.json("frames")
    assert [(row["start_ns"], row["duration_ns"]) for row in thinned["frames"]] == [
        (row["start_ns"], row["duration_ns"]) for row in whole["frames"]]
    assert thinned["source"] == whole["source"] and causes(judder) == STALLS
    assert "max_size" in thinning or sum(row["detail"] for row in thinned["frames"]) < 300


def test_a_trimmed_capture_keeps_the_numbers_of_found_frames(judder):
    event_loop().write(judder)
    before = judder.json("frames", "--frames", "550-700")["frames"]
    judder.run("convert", judder.capture, "--frames", "550-700", "-o", "part.judder")
    judder.capture = judder.folder / "part.judder"
    assert judder.json("frames")["frames"] == before and causes(judder) == STALLS[1:2]


def test_the_viewer_follows_found_frames_as_they_come(judder):
    event_loop(rounds=True).write(judder)
    whole, count = judder.capture.read_bytes(), judder.json("frames")["count"]
    judder.capture.write_bytes(whole[:len(whole) // 2])
    viewer = view(judder)
    early = viewer.await_reply(lambda state: state["count"], "state")
    assert 300 < early["count"] < count and early["origin"].startswith("the busy stretches of server")
    with judder.capture.open("ab") as growing:
        growing.write(whole[len(whole) // 2:])
    viewer.await_state(count=count, spikes=len(STALLS))
    viewer.close()


def test_workers_are_pooled_across_processes(judder):
    script = Script()
    master = script.thread("master")
    master.wait("main;_waitpid;[wait4]", 2000)
    busy, holder, idler = (script.thread(f"backend-{number}", is_process=True) for number in range(3))
    serve(busy, 200)
    # This one alone would seem to be idle in its naps.
    for _ in range(6):
        serve(holder, 1)
        for _ in range(3):
            holder.wait("main;run_loop;execute;nap;_epoll_wait;[epoll_wait]", 20)
    idler.wait(EPOLL, 2000)
    for thread in busy, holder:
        thread.wait(EPOLL, 5)
    script.write(judder)
    assert sorted(durations(judder)) == [100 * US] * 200 + [60 * MS + 100 * US] * 6
    assert "3 processes like backend-" in judder.json("frames")["source"]
    assert len(durations(judder, "--frame-thread", "backend-1")) == 6


def test_a_script_is_idle_only_when_it_waits_for_its_client(judder):
    script = Script()
    thread = script.thread("python3")
    receive = "_Py_RunMain;_PyEval_EvalFrameDefault;_recv;[recvfrom]"
    for _ in range(40):
        serve(thread, 1, receive, on=CLIENT)
        for _ in range(5):
            thread.wait(receive, 4, on=("socket", "127.0.0.1:5432", "postgres", 7))
    thread.wait(receive, 5, on=CLIENT)
    script.write(judder)
    assert durations(judder) == [20 * MS + 100 * US] * 40


def test_a_server_without_threads_is_idle_in_accept_and_in_read(judder):
    script = Script()
    main = script.thread("server")
    for _ in range(5):
        serve(main, 1, "main;_accept;[accept]", gaps=(200, 200), on=("socket", "TCP port 80"))
        serve(main, 20, "main;session;_read;[read]", on=CLIENT)
    script.write(judder)
    assert durations(judder) == [100 * US] * 104


def test_a_thread_for_each_request_is_a_frame(judder):
    script = Script()
    main = script.thread("server")
    for number in range(60):
        serve(main, 1, "main;_accept;[accept]", on=("socket", "TCP port 80"))
        task = script.task("server", main.now)
        task.wait("start;handle;query;_read;[read]", 80 if number == 30 else 2, on=("socket", "127.0.0.1:5432"))
        task.run("start;handle", 1)
        task.add("exit")
    serve(main, 2, "main;_accept;[accept]", gaps=(100, 100), on=("socket", "TCP port 80"))
    script.write(judder)
    assert sorted(durations(judder)) == [3 * MS] * 59 + [81 * MS]
    assert causes(judder) == [(81 * MS, "query", "blocked")]


def test_a_script_servers_named_and_unnamed_tasks_are_one_loop_without_its_helpers(judder):
    script = Script()
    main, watcher = script.thread("server"), script.thread("watcher")
    serve(watcher, 1)
    main.idle(20 * MS)
    helper = script.task("Thread-1 (sort_results)", 10 * MS)
    helper.wait("start;sort_results;_read;[read]", 300, on=("pipe", "results"))
    helper.add("exit")
    for number in range(100):
        serve(main, 1, "main;_accept;[accept]", on=("socket", "TCP port 80"))
        is_slow = number % 10 == 5
        task = script.task(f"Thread-{number} (handle)" if is_slow else "", main.now)
        task.run("start;handle;report" if is_slow else "start;handle", 40 if is_slow else 1)
        task.add("exit")
    serve(main, 2, "main;_accept;[accept]", gaps=(100, 100), on=("socket", "TCP port 80"))
    script.write(judder)
    assert sorted(durations(judder)) == [MS] * 90 + [40 * MS] * 10


@pytest.mark.parametrize("holder_is_idle", [True, False])
def test_workers_that_queue_for_the_right_to_wait_are_idle(judder, holder_is_idle):
    """One waits for a job under a lock, and the others wait for that lock. A lock that guards work is no such queue."""
    script = Script()
    workers = [script.thread("worker") for _ in range(3)]
    for number, worker in enumerate(workers):
        worker.idle(number * 10 * MS)
        for turn in range(30):
            stall_ms = 8 if (number, turn) == (1, 15) else 0
            lock_ms = 19 if holder_is_idle else 4
            worker.wait("start;work;take;_recv;[futex]", 29 - lock_ms)
            worker.run("start;work;job", 1 + stall_ms)
            worker.wait("start;work;_pthread_mutex_lock;[futex]", lock_ms - stall_ms * holder_is_idle, LOCK)
            worker.idle(10 * US)
    script.write(judder)
    usual_ns = MS if holder_is_idle else 5 * MS + 10 * US
    assert set(durations(judder)) == {usual_ns, usual_ns + 8 * MS}


def test_stalls_in_every_second_request_are_spikes(judder):
    script = Script()
    main = script.thread("server")
    for _ in range(40):
        serve(main, 2)
        main.run("main;run_loop;report", 30)
    main.wait(EPOLL, 5)
    script.write(judder)
    assert causes(judder) == [(30 * MS + 100 * US, "report", "cpu")] * 40 and not judder.json("why")["level_changes"]


def test_a_few_slow_tasks_stand_out_among_the_turns_that_started_the_unseen_ones(judder):
    script = Script()
    main = script.thread("server")
    for number in range(60):
        serve(main, 1, "main;_accept;[accept]", on=("socket", "TCP port 80"))
        if number % 20 == 5:
            task = script.task("server", main.now)
            task.run("start;handle;report", 30)
            task.add("exit")
    script.task("server", main.now).run("start;compact", 2000)
    main.wait("main;_accept;[accept]", 2000, on=("socket", "TCP port 80"))
    script.write(judder)
    assert [cause[1:] for cause in causes(judder)] == [("report", "cpu")] * 3 and "hang" not in judder.json("why")


def test_a_wait_without_a_stack_is_taken_for_the_seen_ones_that_are_like_it(judder):
    script = Script()
    main = script.thread("server")

    def serve_quickly():
        for number in range(100):
            main.wait(UNSEEN if number % 10 else EPOLL, 0.3)
            main.idle(100 * US)
        serve(main, 2)

    serve_quickly()
    for _ in range(2):
        main.run("main;run_loop;collect", 10)
        main.wait(UNSEEN, 0.3)
    main.run("main;run_loop;collect", 10)
    serve_quickly()
    for number in range(100):
        main.wait(UNSEEN if number % 10 != 5 else "main;run_loop;scan;_pread;[pread64]", 0.05)
        main.idle(150 * US)
    serve(main, 2)
    main.wait(EPOLL, 5)
    script.write(judder)
    assert sorted(durations(judder)) == [100 * US] * 204 + [20 * MS + 100 * US, 30 * MS + 700 * US]


def test_slow_requests_that_follow_each_other_closely_stay_apart(judder):
    script = Script()
    main = script.thread("server")
    for number in range(200):
        main.wait(UNSEEN if number % 20 else EPOLL, 0.05)
        main.run("main;run_loop;render", 5)
    main.wait(EPOLL, 5)
    script.write(judder)
    assert durations(judder) == [5 * MS] * 200


def test_under_full_load_only_stalls_are_frames(judder):
    script = Script()
    main = script.thread("server")
    rng = random.Random(1)

    def never_rest(ms):
        for share in (rng.random() for _ in range(ms)):
            main.run(*(("main;run_loop;_epoll_wait;[kernel]", 1, KERNEL) if share < 0.04 else
                       ("main;run_loop;reply;_write;[kernel]", 1, KERNEL) if share < 0.5 else
                       ("main;run_loop;dispatch;get", 1)))

    serve(main, 50)
    never_rest(3000)
    main.run("main;run_loop;dispatch;keys", 25)
    never_rest(40)
    main.wait(EPOLL, 0.05)
    never_rest(1000)
    main.wait("main;run_loop;commit;_fsync;[fsync]", 12)
    never_rest(1000)
    serve(main, 50)
    main.wait(EPOLL, 5)
    script.write(judder)
    assert causes(judder) == [(25 * MS, "keys", "cpu"), (12 * MS, "commit", "blocked")]
    assert judder.json("frames")["loop"]["full_load_ns"] == 5040 * MS + 100 * US
    assert "For 5.04 s the loop was too busy to wait between its turns." in judder.text("why")


def test_quick_turns_that_chance_has_joined_are_no_stall(judder):
    script = Script()
    main = script.thread("server")
    rng = random.Random(2)

    def work(samples):
        for _ in range(samples):
            main.run("main;run_loop;" + rng.choice(["receive", "reply", "dispatch;get"]), 1)

    for number in range(1, 3001):
        main.wait(UNSEEN if number % 8 else EPOLL, 0.05)
        main.idle(250 * US)
        if number % 4 == 0:
            main.add("spend", f"0 {MS} 0 main;run_loop;" + rng.choice(["receive", "reply", "dispatch;get"]))
            main.idle(10 * US)
        if number % 300 == 0:
            work(15)
        elif number % 300 == 150:
            main.run("main;run_loop;dispatch;keys", 400)
    main.wait(EPOLL, 5)
    script.write(judder)
    assert causes(judder) == [(400 * MS, "keys", "cpu")] * 10


def tick(thread, count, period_ms=1, work_ms=0.25, idle=SLEEP, **wait):
    for _ in range(count):
        thread.wait(idle, period_ms - work_ms, **wait)
        thread.idle(round(work_ms * MS))


def test_a_period_is_a_deadline_and_each_miss_is_split(judder):
    script = Script()
    main = script.thread("control")
    for late_ms, queue_ms, work_ms in (0, 0, 1.6), (5, 0, 0.25), (1, 2, 0.5), (0, 0, 0.95):
        tick(main, 200, on=TIMER)
        main.wait(SLEEP, 0.75, on=TIMER)
        if late_ms:
            main.wait(SLEEP, late_ms, LATE, on=TIMER)
        if queue_ms:
            main.wait("main;pace;[preempted]", queue_ms, PREEMPTED)
        main.idle(round(work_ms * MS))
    tick(main, 200, on=TIMER)
    script.write(judder)
    why = judder.json("why")
    assert why["loop"] == {"period_ns": MS, "misses": 3, "margin_ns": 750 * US, "full_load_ns": 0}
    parts = {spike["frame"]: (spike["timer_ns"], spike["run_queue_ns"], spike["work_ns"]) for spike in why["spikes"]}
    assert parts == {
        200: (0, 0, 1600 * US), 401: (5 * MS, 0, 250 * US), 602: (MS, 2 * MS, 500 * US)}
    assert "It missed its deadline by 2.50 ms: timer 1.00 ms, run queue 2.00 ms, work 500 us." in judder.text(
        "why", "--frame", "602")
    assert "3 frames missed it. Typical ones leave a margin of 750 us" in judder.text("frames")


@pytest.mark.parametrize("times_out", [False, True])
def test_only_a_loop_that_keeps_its_own_time_has_a_deadline(judder, times_out):
    """A steady client looks the same, but for the way in which the waits end."""
    script = Script()
    main = script.thread("server")
    tick(main, 100, 20, 2, EPOLL, times_out=times_out)
    script.write(judder)
    assert judder.json("frames")["loop"]["period_ns"] == (20 * MS if times_out else None)


def test_the_packets_between_the_ticks_of_a_game_server_are_no_frames(judder):
    script = Script()
    main = script.thread("server")
    for _ in range(100):
        serve(main, 4, gaps=(4.9, 4.9))
        main.wait(EPOLL, 18, times_out=True)
        main.run("main;run_loop;simulate", 12)
    main.wait(EPOLL, 5)
    script.write(judder)
    assert durations(judder) == [12 * MS] * 100 and judder.json("frames")["loop"]["period_ns"] == 50 * MS


def test_a_timerfd_among_the_descriptors_makes_a_loop_periodic(judder):
    script = Script()
    tick(script.thread("server"), 100, 20, 2, EPOLL, on=("descriptors", "UDP port 7777 or timerfd"))
    script.write(judder)
    assert judder.json("frames")["loop"]["period_ns"] == 20 * MS


def test_a_limiter_that_naps_has_the_period_of_its_frames(judder):
    script = Script()
    main = script.thread("game")
    for frame in range(100):
        tick(main, 12, 1, 0.01, on=TIMER)
        main.run("main;update", 30 if frame == 50 else 4)
    main.wait(SLEEP, 1, on=TIMER)
    script.write(judder)
    assert judder.json("frames")["loop"]["period_ns"] == 16 * MS and len(durations(judder)) == 100
    assert causes(judder) == [(30 * MS + 10 * US, "update", "cpu")]


def game(marks):
    script = Script()
    main, audio, heartbeat = script.thread("game"), script.thread("audio"), script.thread("heartbeat")
    for _ in range(120):
        if marks:
            main.mark()
        tick(main, 1, 16, 6, on=TIMER)
    for work_ms in 0.5, 7, 0.5:
        tick(audio, 100, 5, 0.5, "start;_run|libjack.so.0;_syscall;[futex]")
        audio.idle(round((work_ms - 0.5) * MS))
    tick(heartbeat, 900, 2, 0.01, "start;beat;_usleep;[clock_nanosleep]", on=TIMER)
    return script


@pytest.mark.parametrize("marks", [False, True])
def test_other_loops_are_told_in_a_line_and_can_be_chosen(judder, marks):
    game(marks).write(judder)
    assert set(durations(judder)) == {16 * MS if marks else 6 * MS}
    lines = judder.text("why").splitlines()
    assert [line for line in lines if line.startswith("Another loop")] == [
        "Another loop, audio, every 5.00 ms, had 1 missed deadline in 299 frames of up to 7.00 ms."]
    command = next(line for line in lines if line.startswith("To choose it: judder ")).split()[4:]
    assert [spike["frame"] for spike in json.loads(judder.run(*command, "--format", "json").stdout)["spikes"]] == [199]
    assert [loop["name"] for loop in judder.json("info", "--frame-source", "loop")["loops"]
            if loop["source"] == "loop"] == ["game", "audio", "heartbeat"]
    refusal = judder.run("why", judder.capture, "--frame-source", "loop", "--frame-name", "video", status=2)
    assert "it has: game, audio, heartbeat" in refusal.stderr


@pytest.mark.parametrize("pool_works", [False, True])
def test_a_pool_that_takes_the_requests_is_the_main_loop_and_a_runtime_s_own_threads_never(judder, pool_works):
    script = Script()
    poller, worker, compiler = script.thread("poller"), script.thread("worker"), script.thread("C2 CompilerThre")
    serve(poller, 200)
    tick(worker, 100 if pool_works else 10, 10, 0.2, "start;take;_pthread_cond_wait;[futex]")
    tick(compiler, 200, 5, 4, "start;_pthread_cond_wait;[futex]")
    script.write(judder)
    assert f"stretches of {'worker' if pool_works else 'poller'}," in judder.json("frames")["source"]


def test_the_helpers_of_a_batch_job_are_not_its_loop(judder):
    script = Script()
    script.thread("compiler").run("main;translate", 3000)
    helper, rng = script.thread("helper"), random.Random(1)
    for _ in range(100):
        helper.wait("start;_pthread_cond_wait;[futex]", rng.uniform(5, 40))
        helper.run("start;mark", 5)
    script.write(judder)
    assert judder.text("why").startswith("No frames: no thread has a loop") and "translate < main" in judder.text("why")


def test_a_heartbeat_is_not_the_loop_of_a_program_that_has_none(judder):
    script = Script()
    script.thread("encoder").run("main;encode", 3000)
    tick(script.thread("heartbeat"), 300, 10, 0.01, on=TIMER)
    script.write(judder)
    assert judder.text("why").startswith("No frames: no thread has a loop") and "encode < main" in judder.text("why")
    assert len(durations(judder, "--frame-thread", "heartbeat")) == 299


def test_zones_that_are_called_frame_win(judder):
    script = Script()
    main = script.thread("server")
    with main.zone("frame"):
        serve(main, 50)
    script.write(judder)
    assert len(durations(judder)) == 1 and len(durations(judder, "--frame-source", "loop")) == 49


def test_a_turn_that_never_ends_is_a_hang_but_an_idle_loop_is_none(judder):
    for stack, hangs in (EPOLL, False), ("main;run_loop;lookup;_pthread_mutex_lock;[futex]", True):
        script = Script()
        main = script.thread("server")
        serve(main, 50)
        main.wait(stack, 3000, *[LOCK] * hangs)
        main.add("round")
        script.write(judder)
        hang = judder.json("why").get("hang")
        assert (hang and hang["causes"][0]["name"]) == ("lookup" if hangs else None)
