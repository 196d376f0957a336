"""Samples stay true among short threads, idle threads and many processors."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from support.harness import SOURCE, by_name, wait_until

JOBS_NS = 500_000_000
IN_NAMESPACE = ["unshare", "--user", "--map-root-user", "--pid", "--fork"]


def crowds(judder, *flags):
    return judder.build("crowds.c", *flags, packages=())


def stolen_ns():
    """A hypervisor takes this from running threads. It is in perf's samples, and the kernel charges nobody."""
    return int(Path("/proc/stat").read_text().split()[8]) * 1e9 / os.sysconf("SC_CLK_TCK")


def record_and_add_up(judder, *command, **options):
    before_ns = stolen_ns()
    charged_ns = 1000 * int(judder.record(*command, **options).stdout)
    samples = judder.json("stats", "--of", "samples")
    assert 0.95 * charged_ns <= samples["total"] <= 1.05 * charged_ns + stolen_ns() - before_ns
    return by_name(samples)


@pytest.mark.parametrize("job_us", [300, 800, 3000])
@pytest.mark.concurrent
def test_short_threads_have_their_time_under_their_start_function(either_way, job_us):
    rows = record_and_add_up(either_way, crowds(either_way), "threads", job_us)
    assert rows["job"]["total"] > 0.9 * JOBS_NS
    assert rows["steady"]["total"] > 0.5 * JOBS_NS / 2


def test_so_have_those_of_c11(either_way):
    assert record_and_add_up(either_way, crowds(either_way), "c11_threads", 500)["c11_job"]["total"] > 0.9 * JOBS_NS


def test_so_have_those_in_another_pid_namespace(either_way):
    rows = record_and_add_up(either_way, *IN_NAMESPACE, crowds(either_way), "threads", 2000)
    assert rows["job"]["total"] > 0.9 * JOBS_NS and rows["steady"]["total"] > 0


@pytest.mark.parametrize("scenario, job_us", [("forks", 500), ("execs", 500), ("execs", 20000), ("pipeline", 100),
                                              ("exec_from_thread", 20000)])
def test_samples_add_up_across_forks_and_execs(either_way, scenario, job_us):
    record_and_add_up(either_way, crowds(either_way), scenario, job_us)


def test_so_they_do_where_forks_take_over_their_parents_timer(judder):
    record_and_add_up(judder, "taskset", "-c", max(os.sched_getaffinity(0)), crowds(judder), "execs", 500)


def test_threads_that_take_turns_get_no_kernel_time_for_each_others_samples(judder):
    rows = record_and_add_up(judder, crowds(judder), "take_turns", 300)
    assert rows["answer"]["total"] > 0.7 * JOBS_NS and rows["steady"]["total"] > 0.7 * JOBS_NS / 2
    assert rows["spin"]["self"] > 0.75 * 1.5 * JOBS_NS


def test_a_program_that_ends_unwatched_is_not_counted_twice(either_way):
    script = '"$0" threads 20000 & sleep 0.2; kill -STOP $PPID; wait; kill -CONT $PPID'
    record_and_add_up(either_way, "sh", "-c", script, crowds(either_way))


def test_a_static_programs_time_is_there_without_a_stack(either_way):
    rows = record_and_add_up(either_way, crowds(either_way, "-static"), "threads", 500)
    assert rows["[no stack]"]["self"] > 0.9 * JOBS_NS


def count_resting(judder):
    result = judder.run("stats", judder.capture, "--format", "json", "--of", "waits", "--by", "thread",
                        "--name", "*pause]", status=None)
    return 0 if result.returncode else len(json.loads(result.stdout)["rows"])


@pytest.mark.concurrent
def test_idle_threads_hide_no_wait_of_a_busy_or_a_sleepy_one(either_way):
    recorder = either_way.start_recording(crowds(either_way), "idle_crowd", stdin=subprocess.PIPE)
    assert recorder.stdout.readline().startswith("started")
    wait_until(lambda: count_resting(either_way) == 2000, "every idle thread")
    [sampler] = (task.name for task in Path(f"/proc/{recorder.pid}/task").iterdir()
                 if (task / "comm").read_text() == "judder:sampler\n")
    print(sampler, file=recorder.stdin, flush=True)
    assert recorder.wait() == 0
    tree = either_way.json("stats", "--of", "waits", "--view", "tree")["rows"]
    sleeps = {name: row["count"] for row in tree for name in ("stall", "first_nap", "second_nap")
              if name in row["path"] and row["path"][-1] in ("[clock_nanosleep]", "[futex]")}
    assert sleeps == {"stall": 10, "first_nap": 1, "second_nap": 1}


def pretend(judder, processors, files):
    """From now on judder sees that many processors, and may open that many files (soft:hard)."""
    if not {0, 1} <= os.sched_getaffinity(0):
        pytest.skip("the pretence needs processors 0 and 1")
    library = judder.build(SOURCE / "bench" / "pretend_processors.c", "-shared", "-fPIC", packages=())
    judder.wrapper = ["prlimit", f"--nofile={files}", "taskset", "-c", "0", "env", f"LD_PRELOAD={library}",
                      f"PRETENDED_PROCESSORS={processors}", "ASAN_OPTIONS=verify_asan_link_order=0"]


def doctors_samples(judder, *wrapper):
    checks = json.loads(judder.execute(*wrapper, judder.program, "doctor", "--format", "json").stdout)["checks"]
    return next(check for check in checks if check["name"] == "samples")


@pytest.mark.parametrize("processors, files, sampler", [
    (32, "1024:1024", "perf events"), (32, "64:1024", "perf events"), (256, "256:256", "polling")])
def test_many_processors_get_perf_events_or_else_timers(judder, processors, files, sampler):
    program = judder.build("sampled.c", packages=())
    pretend(judder, processors, files)
    result = judder.record("sh", "-c", 'ulimit -Sn; exec "$0" kernel', program)
    assert result.stdout.split()[0] == files.partition(":")[0]
    assert judder.json("info")["sampler"] == sampler
    assert {"in_main", "in_kernel", "touch_pages"} <= set(by_name(judder.json("stats", "--of", "samples")))
    assert judder.json("stats", "--of", "faults")["rows"][0]["name"] == "touch_pages"
    check = doctors_samples(judder)
    if sampler == "polling":
        assert check["state"] == "reduced" and "ulimit -n" in check["remedy"] and check["remedy"] in result.stderr
    else:
        assert check["state"] == "ok" and not result.stderr


@pytest.mark.parametrize("paranoid, capability", [(2, "--cap-add PERFMON"), (3, "--cap-add SYS_ADMIN"),
                                                  (4, "--cap-add SYS_ADMIN")])
def test_in_a_container_the_doctor_names_the_capability_that_this_kernel_wants(judder, paranoid, capability):
    (judder.folder / "level").write_text(f"{paranoid}\n")
    judder.deny_perf()
    script = 'mount --bind level /proc/sys/kernel/perf_event_paranoid && exec "$@"'
    check = doctors_samples(judder, "unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    assert capability in check["remedy"]
