"""Loops that are found in the waits of goroutines, and not in those of the threads that run them."""
from support.script import LOCK, MS, Script

SERVE = "_runtime.goexit;main.serve"
SLOW_TURN = 40


def serve(judder, slow_part):
    script = Script()
    thread, own, holder = script.thread("server"), script.goroutine(7), script.goroutine(8)
    for turn in range(100):
        own.wait(f"{SERVE};_net.Read;[parked]", 3 + turn % 7, on=("socket", "TCP port 8080"))
        thread.wait("runtime.mcall;runtime.schedule;_runtime.netpoll;[epoll_pwait]", (own.now - thread.now) / MS)
        thread.host(own)
        thread.run(f"{SERVE};main.handle", 1)
        thread.host(None)
        own.now = holder.now = thread.now
        if turn == SLOW_TURN:
            slow_part(thread, own, holder)
    script.write(judder)
    return judder.json("why")["spikes"]


def test_a_wait_for_a_mutex_is_inside_the_turn_and_the_holders_work_is_no_turn(judder):
    def slow_part(thread, own, holder):
        own.wait(f"{SERVE};main.handle;main.lookup;_runtime.gopark;[parked]", 30, LOCK, on=("lock", ""))
        thread.host(holder)
        thread.run("_runtime.goexit;main.refresh", 30)
        thread.host(None)
    [spike] = serve(judder, slow_part)
    assert (spike["frame"], spike["duration_ns"]) == (SLOW_TURN, 31 * MS)
    assert [(cause["name"], cause["kind"], cause["thread"]) for cause in spike["causes"]] == [
        ("main.lookup", "lock", "goroutine 7")]
    assert "goroutine 8, where main.refresh" in judder.text("why") and "Another loop" not in judder.text("why")


def test_time_in_which_nobody_looked_or_the_goroutine_had_ended_is_no_turn(judder):
    def slow_part(_, own, __):
        own.wait("[not seen]", 30)
        own.idle(MS)
        own.wait("[ended]", 30)
    assert not serve(judder, slow_part)
