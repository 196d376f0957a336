"""Whatever threads do, `judder why` claims only states that occurred, and no more time in them than there was."""
import random
from collections import Counter

import pytest

from support.script import BLOCKED, FAULT, KERNEL, LATE, LOCK, MS, PREEMPTED, RUNNING, UNSEEN, Script

FRAMES = 150
# The kind that time has, its state, how its stack ends, and its object.
WAYS = [("cpu", RUNNING, "", None), ("cpu", RUNNING, ";wait_for_jobs", None), ("alloc", RUNNING, ";malloc", None),
        ("kernel", KERNEL, ";_write;[kernel]", None), ("kernel", UNSEEN, "", None),
        ("faults", FAULT, ";[page fault]", None), ("blocked", BLOCKED, ";_read;[read]", ("file", "/a")),
        ("blocked", BLOCKED, ";_write;[write]", ("pipe", "")), ("blocked", BLOCKED, ";_cond_wait;[futex]", None),
        ("blocked", BLOCKED, ";_nanosleep;[clock_nanosleep]", ("timer", "")), ("blocked", BLOCKED, None, None),
        ("lock", LOCK, ";_pthread_mutex_lock;[futex]", ("lock", "world")), ("gpu", BLOCKED, ";glFinish;[ioctl]", None),
        ("preempted", PREEMPTED, ";[preempted]", None),
        ("preempted", PREEMPTED, ";[preempted]", ("process", "x", "x", 9)),
        ("late", LATE, ";_nanosleep;[clock_nanosleep]", ("timer", ""))]


class Truth:
    """What each thread did from when to when: a kind, a stack and an object."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.script = Script()
        self.threads = {name: self.script.thread(name, name == "child") for name in ("main", "one", "two", "child")}
        self.done = {name: [] for name in self.threads}

    def pick(self):
        names = ["update", "draw", "load", "game+0x10|game"]
        callers = ";".join(self.chance.choices(names, k=self.chance.randrange(3)))
        return f"_start;main;{callers}".rstrip(";"), self.chance.choice(WAYS)

    def spend(self, name, place, ms):
        thread, (callers, (kind, state, end, on)) = self.threads[name], place
        stack, start = "[no stack]" if end is None else callers + end, thread.now
        if state < BLOCKED:
            thread.run(stack, ms, state)
        else:
            other = self.chance.choice([None, *self.threads.values()]) if state in (LOCK, PREEMPTED) else None
            thread.wait(stack, ms, state, None if other is thread or on and on[0] == "process" else other, on)
        self.done[name].append((start, thread.now, kind, [part.partition("|")[0] for part in stack.split(";")], on))

    def within(self, name, start, end):
        return [(min(until, end) - max(since, start), *rest) for since, until, *rest in self.done[name]
                if since < end and until > start]


def write_run(truth):
    chance, main = truth.chance, truth.threads["main"]
    usual = [(truth.pick(), chance.randint(1, 4)) for _ in range(4)]
    for _ in range(FRAMES):
        main.mark()
        is_slow = chance.random() < 0.2
        parts = [part for part in usual if not is_slow or chance.random() < 0.7]
        parts += [(chance.choice([truth.pick(), chance.choice(usual)[0]]), chance.randint(1, 30))
                  for _ in range(is_slow * chance.randint(1, 4))]
        for place, ms in parts:
            truth.spend("main", place, ms)
    main.mark()
    for name in "one", "two", "child":
        while truth.threads[name].now < main.now:
            truth.spend(name, truth.pick(), chance.choice([1, 2, 10, 30]))


def check_culprit(culprit, done):
    alike = [(ns, stack, on) for ns, kind, stack, on in done if kind == culprit["kind"]]
    assert 0 < culprit["excess_ns"] <= sum(ns for ns, _, _ in alike)
    if "stack" in culprit and culprit["kind"] != "preempted":
        assert any(stack[:len(culprit["stack"])] == culprit["stack"] for _, stack, _ in alike)
    if culprit["object"] and culprit["object"]["name"]:
        assert any(on and on[1] == culprit["object"]["name"] for _, _, on in alike)


@pytest.mark.parametrize("seed", range(24))
def test_every_claim_is_borne_out(judder, seed):
    truth = Truth(seed)
    write_run(truth)
    truth.script.write(judder)
    starts = [frame["start_ns"] for frame in judder.json("frames")["frames"]]
    spikes = judder.json("why")["spikes"]
    assert len(spikes) >= 10
    for spike in spikes:
        start = starts[spike["frame"]]
        end = start + spike["duration_ns"]
        had, claimed = Counter(), Counter()
        for ns, kind, _, _ in truth.within("main", start, end):
            had[kind] += ns
        assert spike["pacing_ns"] <= had["blocked"] + had["gpu"] + had["cpu"] * any(
            "wait_for_jobs" in stack for _, _, stack, _ in truth.within("main", start, end))
        for cause in spike["causes"]:
            claimed[cause["kind"]] += cause["excess_ns"]
            if cause["kind"] == "unknown":
                assert cause["excess_ns"] <= spike["duration_ns"] - spike["typical_ns"]
                continue
            if cause["kind"] == "blocked" and "stack" not in cause:
                assert cause["object"] is None and "behind" not in cause
            if cause["kind"] in ("cpu", "kernel", "alloc", "faults") and "behind" in cause:
                assert "wait_for_jobs" in cause["stack"]
            while cause:
                check_culprit(cause, truth.within(cause["thread"], start, end))
                cause = cause.get("behind")
        assert all(claimed[kind] <= had[kind] for kind in claimed if kind != "unknown")


def test_a_wait_without_a_stack_is_held_against_the_usual_ones(judder):
    script = Script()
    main = script.thread("main")
    for frame in range(60):
        main.mark()
        main.run("_start;main;draw", 2)
        main.wait(*(("[no stack]", 21) if frame == 30 else ("_start;main;pace;_nanosleep;[clock_nanosleep]", 9)))
    main.mark()
    script.write(judder)
    [[cause]] = (spike["causes"] for spike in judder.json("why")["spikes"])
    assert (cause["kind"], cause["excess_ns"] / MS, "stack" in cause) == ("blocked", 12, False)
    assert "nanosleep" not in judder.text("why")
