"""One loop that moves between threads, against threads that each run their own."""
import random

import pytest

from support.script import BLOCKED, MS, PREEMPTED, Script

FRAMES = 120
SLOW_FRAME = 70


def take_turns(script, order, away=(BLOCKED, ("condition", ""))):
    """Each frame ends with its mark. A thread waits as `away` says while it has no frame."""
    threads = [script.thread("worker") for _ in range(max(order) + 1)]
    now = 0
    for frame, number in enumerate(order, -1):
        thread = threads[number]
        if thread.now < now:
            thread.wait("work;_wait;[futex]", (now - thread.now) / MS, away[0], on=away[1])
        thread.run("work;tick;draw", 10)
        if frame == SLOW_FRAME:
            thread.run("work;tick;load", 30)
        thread.mark()
        now = thread.now


def orders():
    chance = random.Random(1)
    return {"in rotation": [frame % 4 for frame in range(FRAMES + 1)],
            "by chance": [chance.randrange(3) for _ in range(FRAMES + 1)],
            "now and then": [frame // 25 % 2 for frame in range(FRAMES + 1)],
            "once": [int(frame > 50) for frame in range(FRAMES + 1)],
            "a thread for each frame": list(range(FRAMES + 1))}


@pytest.mark.parametrize("order", orders())
def test_threads_that_mark_one_after_another_are_one_loop(judder, order):
    script = Script()
    take_turns(script, orders()[order])
    script.write(judder)
    frames = judder.json("frames")
    assert frames["source"] == "JUDDER_FRAME() on one thread after another"
    assert [frame["duration_ns"] // MS for frame in frames["frames"]] == [
        40 if frame == SLOW_FRAME else 10 for frame in range(FRAMES)]
    why = judder.json("why")
    assert [(spike["frame"], spike["causes"][0]["name"]) for spike in why["spikes"]] == [(SLOW_FRAME, "load")]
    assert "--frame-thread" not in judder.text("why")


@pytest.mark.parametrize("order, away", [("now and then", (PREEMPTED, None)),
                                         ("in rotation", (BLOCKED, ("timer", "")))])
def test_loops_that_only_share_a_processor_or_sleep_in_turn_stay_apart(judder, order, away):
    script = Script()
    take_turns(script, orders()[order], away)
    script.write(judder)
    assert judder.json("frames")["source"] == "JUDDER_FRAME() on worker"


@pytest.mark.parametrize("second_ms, offset_ms", [(16, 0), (16, 3), (16, 11), (10, 0), (33, 5), (100, 8)])
def test_loops_that_run_at_the_same_time_stay_apart(judder, second_ms, offset_ms):
    script = Script()
    first, second = script.thread("first"), script.thread("second")
    first.frames([16 * MS] * FRAMES)
    second.idle(offset_ms * MS)
    second.frames([second_ms * MS] * (16 * FRAMES // second_ms - 1))
    script.write(judder)
    assert {frame["duration_ns"] for frame in judder.json("frames")["frames"]} == {min(16, second_ms) * MS}


def test_without_waits_nothing_tells_a_shared_processor_from_a_shared_loop(judder):
    script = Script()
    threads = [script.thread("first"), script.thread("second")]
    for frame, number in enumerate(orders()["now and then"]):
        threads[number].now = frame * 10 * MS
        threads[number].mark()
    script.write(judder)
    assert judder.json("frames")["source"] == "JUDDER_FRAME() on first"


def test_a_loop_that_is_started_anew_later_makes_no_frame_of_the_gap(judder):
    script = Script()
    first, second = script.thread("first"), script.thread("second")
    first.frames([16 * MS] * FRAMES)
    second.idle(first.now + 500 * MS)
    second.frames([16 * MS] * 50)
    script.write(judder)
    assert judder.json("frames")["max_ns"] == 16 * MS
