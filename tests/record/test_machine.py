"""Waits tell who had the processor and which wake-ups were late, and a capture tells when the machine ran short."""
import os
import subprocess
import time
from collections import namedtuple

import pytest

from support.harness import wait_until
from support.waits import listed, waits

pytestmark = pytest.mark.calm

Shortage = namedtuple("Shortage", "start length lost type")
HERE, THERE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
IN_NAMESPACE = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c"]
MS = 1_000_000


def contended(judder):
    return judder.build("contended.c", packages=())


def on(judder, processor, *arguments):
    return ["taskset", "-c", processor, contended(judder), *arguments]


def shortages(capture):
    return [Shortage(*map(int, row[:3]), row[3]) for row in listed(capture, "shortage")]


def preemptions(judder):
    return [wait for wait in waits(judder) if (wait.thread, wait.state) == ("victim", "preempted")]


def finish(judder, recorder):
    recorder.stdin.close()
    assert recorder.wait() == 0
    ends = {}
    for wait in sorted(waits(judder)):
        assert wait.start >= ends.get(wait.track, 0), "a thread's waits overlap"
        ends[wait.track] = wait.start + wait.length


def start_hog(judder, processor, name, scenario="greedy_hog"):
    hog = judder.start(*on(judder, processor, scenario, name), stdin=subprocess.PIPE)
    assert hog.stdout.readline().startswith("started")
    return hog


@pytest.mark.parametrize("scenario, is_attached", [("spinner", False), ("sleeper", False), ("spinner", True)])
def test_the_process_that_had_the_processor_is_named_and_no_other(either_way, scenario, is_attached):
    judder = either_way
    hog = start_hog(judder, HERE, "the-hog")
    if THERE != HERE:
        start_hog(judder, THERE, "bystander", "hog")
    if is_attached:
        program = judder.start(*on(judder, HERE, scenario), stdin=subprocess.PIPE)
        program.stdout.readline()
        recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", program.pid)
        recorder.stdin = program.stdin
    else:
        recorder = judder.start_recording(*on(judder, HERE, scenario), stdin=subprocess.PIPE)
    wait_until(lambda: sum(wait.pid == hog.pid for wait in preemptions(judder)) >= 5, "the hog")
    finish(judder, recorder)
    named = {(wait.type, wait.object, wait.pid) for wait in preemptions(judder)
             if wait.pid == hog.pid or wait.object == "bystander"}
    assert named == {("process", "the-hog", hog.pid)}


def test_so_is_one_among_more_processes_than_one_scan_reads(judder):
    judder.start(contended(judder), "crowd", 700, stdin=subprocess.PIPE).stdout.readline()
    hog = start_hog(judder, HERE, "the-hog")
    recorder = judder.start_recording(*on(judder, HERE, "spinner"), stdin=subprocess.PIPE)
    wait_until(lambda: any(wait.pid == hog.pid for wait in preemptions(judder)), "the hog")
    finish(judder, recorder)


def test_so_is_one_that_joins_a_steady_rival(either_way):
    judder = either_way
    recorder = judder.start_recording(*on(judder, HERE, "spinner"), stdin=subprocess.PIPE)
    for name, scenario in ("first", "hog"), ("second", "greedy_hog"):
        start_hog(judder, HERE, name, scenario)
        wait_until(lambda: any(wait.object == name for wait in preemptions(judder)), f"the {name} hog")
    finish(judder, recorder)


def test_so_are_processes_that_live_for_a_moment(either_way):
    judder = either_way
    recorder = judder.start_recording(*on(judder, HERE, "spinner"), stdin=subprocess.PIPE)
    judder.start(*on(judder, HERE, "brief_hogs", "mayfly"))
    wait_until(lambda: len({wait.pid for wait in preemptions(judder) if wait.object == "mayfly"}) >= 3, "three hogs")
    finish(judder, recorder)


@pytest.mark.concurrent
@pytest.mark.parametrize("scenario", ["siblings", "pool"])
def test_a_rival_within_the_recording_is_a_thread(either_way, scenario):
    judder = either_way
    recorder = judder.start_recording(*on(judder, HERE, scenario), stdin=subprocess.PIPE)
    wait_until(lambda: sum(wait.other == "sibling" for wait in preemptions(judder)) >= 5, "the sibling")
    finish(judder, recorder)
    assert not any(wait.other == "victim" or (wait.other and wait.type) for wait in preemptions(judder))


def write(judder, name, text):
    """In place and at once, since the file may be mounted somewhere and being read. It never gets shorter."""
    (judder.folder / name).parent.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(judder.folder / name, os.O_WRONLY | os.O_CREAT, 0o644)
    os.write(descriptor, text.encode())
    os.close(descriptor)


def record_in_pretended_cgroup(judder, mount, membership, *command, setup="true"):
    """The program seems to be in the cgroup /pod/game, of which /pod is mounted on the folder `cgroups`."""
    write(judder, "mountinfo", f"30 20 0:30 /pod {judder.folder}/cgroups rw shared:1 - {mount}\n")
    write(judder, "membership", f"7:cpuset:/elsewhere\n{membership}:/pod/game\n")
    return judder.start(*IN_NAMESPACE, f'{setup} && mount --bind mountinfo /proc/$$/mountinfo && exec "$@"', "sh",
                        judder.program, "record", "-o", judder.capture, "--", "sh", "-c",
                        'mount --bind membership /proc/$$/task/$$/cgroup && exec "$@"', "sh", *command,
                        stdin=subprocess.PIPE)


@pytest.mark.parametrize("mount, membership, file, none, limit, key, second", [
    ("cgroup2 cgroup2 rw", "0:", "cpu.max", "max 100000", "50000 100000", "throttled_usec", 10**6),
    ("cgroup cgroup rw,cpu,cpuacct", "3:cpu,cpuacct", "cpu.cfs_quota_us", "-1", "50000", "throttled_time", 10**9)],
    ids=["v2", "v1"])
def test_a_quota_is_named_once_it_throttles(either_way, mount, membership, file, none, limit, key, second):
    judder = either_way
    write(judder, f"cgroups/game/{file}", none)
    write(judder, f"cgroups/{file}", limit)
    write(judder, "cgroups/cpu.stat", f"nr_periods 9\n{key} {second}\n")
    start_hog(judder, HERE, "the-hog")
    recorder = record_in_pretended_cgroup(judder, mount, membership, *on(judder, HERE, "spinner"))
    assert recorder.stdout.readline().startswith("started"), recorder.stderr.read()
    wait_until(lambda: any(wait.object == "the-hog" for wait in preemptions(judder)), "the hog")
    assert not any(wait.type == "quota" for wait in waits(judder))
    seconds = iter(range(2, 10**6))

    def throttle():
        write(judder, "cgroups/cpu.stat", f"nr_periods 9\n{key} {next(seconds) * second}\n")
        return {wait.object for wait in preemptions(judder) if wait.type == "quota"}
    assert wait_until(throttle, "the quota") == {"/pod"}
    finish(judder, recorder)


def test_sleeping_past_any_kind_of_deadline_is_late(either_way):
    judder = either_way
    sleeps = {"in_nanosleep", "in_relative", "in_absolute", "in_real_time", "in_futex", "in_futex_until", "in_poll",
              "in_ppoll", "in_select", "in_epoll"}
    recorder = judder.start_recording(contended(judder), "oversleep", stdin=subprocess.PIPE)
    wait_until(lambda: sleeps <= {name for wait in waits(judder) if wait.state == "late" and wait.length > 10 * MS
                                  for name in wait.stack}, "every late sleep")
    finish(judder, recorder)
    found = waits(judder)
    by_end = {(wait.track, wait.start + wait.length): wait for wait in found}
    for late in (wait for wait in found if wait.state == "late"):
        sleep = by_end[late.track, late.start]
        assert (late.thread, late.count) == ("oversleeper", 1)
        assert (sleep.state, sleep.stack, sleep.type) == ("blocked", late.stack, late.type)
    polls = [wait for wait in found if "in_poll" in wait.stack and wait.stack[0] in ("[poll]", "[ppoll]")]
    rows = judder.json("stats", "--of", "waits", "--view", "tree")["rows"]
    assert sum(row["count"] for row in rows if "in_poll" in row["path"] and row["path"][-1] in ("[poll]", "[ppoll]")) \
        == sum(wait.count for wait in polls if wait.state == "blocked")


def test_many_short_waits_add_up(either_way):
    judder = either_way

    def parked_in(*calls):
        return next((wait for wait in waits(judder) if "main" in wait.stack and wait.stack[0] in calls), None)
    recorder = judder.start_recording(contended(judder), "naps", stdin=subprocess.PIPE)
    recorder.stdout.readline()
    before = wait_until(lambda: parked_in("[read]"), "the wait before the naps")
    print(file=recorder.stdin, flush=True)
    count = int(recorder.stdout.readline())
    after = wait_until(lambda: parked_in("[poll]", "[ppoll]"), "the wait after the naps")
    finish(judder, recorder)
    naps = [wait for wait in waits(judder) if before.start < wait.start < after.start and wait.stack != before.stack
            and wait.state != "preempted"]
    assert 0.9 * count <= sum(wait.count for wait in naps if wait.state != "late") <= count + 5
    assert sum(wait.length for wait in naps) >= 0.8 * count * MS / 10
    assert all("nap" in wait.stack and wait.type == "timer" for wait in naps if wait.stack[0] == "[clock_nanosleep]")


def test_steal_time_and_memory_pressure_are_noted_and_are_no_loss(judder):
    def set_sums(step):
        write(judder, "stat", "".join(f"cpu{name} 1 2 3 4 5 6 7 {900 + step * ticks} 0 0\n"
                                      for name, ticks in [(" ", 3), (0, 1), (1, 2)]) + "intr 0\n")
        write(judder, "cgroups/game/memory.pressure",
              f"some avg10=0.00 total={step * 17_000}\nfull avg10=0.00 total={step * 6_000}\n")
    set_sums(0)
    recorder = record_in_pretended_cgroup(judder, "cgroup2 cgroup2 rw", "0:", contended(judder), "sleeper",
                                          setup="mount --bind stat /proc/stat")
    wait_until(lambda: any(wait.start > 1200 * MS for wait in waits(judder)), "the recording under way")
    # At its start the program was still in the real cgroup.
    quiet_from = 1200 * MS
    assert not [shortage for shortage in shortages(judder.capture) if shortage.type == "hypervisor"]
    steps = iter(range(1, 10**6))

    def run_short():
        set_sums(next(steps))
        time.sleep(0.1)
        return {shortage.type for shortage in shortages(judder.capture) if shortage.start > quiet_from} \
            == {"hypervisor", "memory"}
    wait_until(run_short, "both shortages")
    finish(judder, recorder)
    found = shortages(judder.capture)
    for shortage in (shortage for shortage in found if shortage.start > quiet_from):
        step_ns = {"hypervisor": 2 * 10**9 // os.sysconf("SC_CLK_TCK"), "memory": 17 * MS}[shortage.type]
        assert shortage.lost == shortage.length or (shortage.lost < shortage.length and shortage.lost % step_ns == 0)
    assert not any(judder.json("info")["lost"].values())
    judder.run("convert", judder.capture, "-o", "copy.judder", "--time", "0s-1000s")
    assert shortages(judder.folder / "copy.judder") == found
