"""`judder why` on scripted goroutines, whose samples lie on the threads that ran them."""
import pytest

from support.script import LOCK, MS, PREEMPTED, US, Script
from support.spike import behind, summary

HANDLE = "_runtime.goexit;main.serve;main.handle"
SLOW_FRAME = 30


class Server:
    def __init__(self):
        self.script = Script()
        self.threads = [self.script.thread("server") for _ in range(3)]
        self.own, self.other, self.third = (self.script.goroutine(number) for number in (7, 8, 9))

    def run(self, goroutine, thread, stack, ms):
        thread = self.threads[thread]
        thread.now = goroutine.now
        thread.host(goroutine)
        thread.run(stack, ms)
        thread.host(None)
        goroutine.now = thread.now

    def explain(self, judder, slow_part):
        self.own.mark()
        for frame in range(2 * SLOW_FRAME):
            self.run(self.own, frame % 2, f"{HANDLE};main.parse", 4)
            if frame == SLOW_FRAME:
                for track in *self.threads, self.other, self.third:
                    track.now = self.own.now
                slow_part()
            self.own.mark()
        self.script.write(judder)
        [spike] = judder.json("why")["spikes"]
        assert spike["frame"] == SLOW_FRAME
        return spike["causes"]


@pytest.fixture
def server():
    return Server()


def test_a_frame_has_the_samples_and_waits_of_its_goroutine_on_every_thread_and_no_others(judder, server):
    def slow_part():
        server.run(server.other, 1, "_runtime.goexit;main.index", 15)
        server.run(server.own, 0, f"{HANDLE};main.render", 20)
        server.run(server.own, 1, f"{HANDLE};main.render", 20)
        thread = server.threads[2]
        thread.now = server.own.now
        thread.host(server.own)
        thread.wait(f"{HANDLE};main.save;_syscall.Fsync;[fsync]", 25)
        thread.host(None)
        server.own.now = thread.now
    causes = server.explain(judder, slow_part)
    assert summary(causes) == [("main.render", "cpu", 40), ("main.save", "blocked", 25)]
    assert {cause["thread"] for cause in causes} == {"goroutine 7"}


@pytest.mark.parametrize("state, kind, object_type", [(LOCK, "lock", "lock"), (4, "blocked", "channel")])
def test_the_goroutine_behind_a_wait_is_neither_the_collector_nor_the_scheduler(judder, server, state, kind,
                                                                                object_type):
    def slow_part():
        server.own.wait(f"{HANDLE};main.lookup;_runtime.gopark;[parked]", 30, state, on=(object_type, ""))
        server.other.idle(10 * MS)
        server.run(server.other, 0, "_runtime.goexit;main.refresh", 20)
        server.run(server.third, 1, "_runtime.goexit;runtime.gcBgMarkWorker;_runtime.scanobject", 30)
        server.threads[2].run("runtime.mcall;runtime.findRunnable;_runtime.stealWork", 30)
    [cause] = server.explain(judder, slow_part)
    assert summary([cause]) == [("main.lookup", kind, 30)]
    assert behind(cause) == ("goroutine 8", "main.refresh", "cpu", True)


def test_a_holder_that_sleeps_is_found_and_an_idle_goroutine_is_not(judder, server):
    def slow_part():
        server.own.wait(f"{HANDLE};main.lookup;_runtime.gopark;[parked]", 30, LOCK, on=("lock", ""))
        server.other.wait("_runtime.goexit;main.retry;time.Sleep;[parked]", 30, on=("timer", ""))
        server.third.wait("_runtime.goexit;main.worker;_runtime.chanrecv;[parked]", 60, on=("channel", ""))
    [cause] = server.explain(judder, slow_part)
    assert behind(cause) == ("goroutine 8", "main.retry", "blocked", True)


def test_a_wait_for_the_collector_blames_none_of_its_workers(judder, server):
    def slow_part():
        server.own.wait(f"{HANDLE};main.flush;runtime.GC;_runtime.gopark;[parked]", 30)
        server.run(server.other, 0, "_runtime.goexit;runtime.gcBgMarkWorker;_runtime.scanobject", 30)
    [cause] = server.explain(judder, slow_part)
    assert summary([cause]) == [("main.flush", "gc", 30)] and behind(cause) is None


def test_a_runnable_goroutine_names_the_collector_that_had_the_processor(judder, server):
    def slow_part():
        server.own.wait(f"{HANDLE};main.parse;[runnable]", 30, PREEMPTED, server.other)
        server.run(server.other, 0, "_runtime.goexit;runtime.gcBgMarkWorker;_runtime.scanobject", 30)
    [cause] = server.explain(judder, slow_part)
    assert cause["kind"] == "preempted" and behind(cause)[::2] == ("goroutine 8", "gc")
    assert cause["remedy"].startswith("Make less garbage")


def test_a_stopped_world_names_the_goroutine_that_was_slow_to_stop(judder, server):
    def slow_part():
        server.own.wait(f"{HANDLE};main.parse;[world stopped]", 30)
        server.run(server.other, 0, "_runtime.goexit;main.copyAll;_runtime.memmove", 30)
    [cause] = server.explain(judder, slow_part)
    assert behind(cause) == ("goroutine 8", "main.copyAll", "cpu", True)
    assert "while the runtime stopped the world" in judder.text("why")


def test_a_polled_wait_that_only_reaches_into_a_frame_is_not_its_cause(judder):
    script = Script()
    script.thread("server")
    own = script.goroutine(7)
    own.frames([100 * US] * 300)
    own.idle(-5 * MS)
    own.wait("_runtime.goexit;main.serve;_net.Read;[parked]", 5.9, on=("socket", ""))
    own.idle(100 * US)
    own.frames([100 * US] * 100)
    script.write(judder)
    [spike] = judder.json("why")["spikes"]
    assert [cause["kind"] for cause in spike["causes"]] == ["unknown"]
