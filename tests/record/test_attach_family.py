"""Attaching to a process covers the descendants that it has already, and those that come later."""
import json
import os
import shutil
import signal
from pathlib import Path
from subprocess import PIPE

import pytest

from support.harness import TIMEOUT_S, by_name, wait_until

COUNT = 12
WORKERS = ["execed", "forked", "grandchild"]
# The shell has neither the function nor the probe.
behind_a_shell = pytest.mark.parametrize("launcher", [(), ("sh", "-c", '"$0"; exit $?')], ids=["master", "shell"])


def start_server(judder, *launcher, with_probe=False):
    program = judder.build("prefork.c", "-DWITH_PROBE") if with_probe else judder.build("prefork.c", packages=())
    server = judder.start(*launcher, program, stdin=PIPE)
    assert server.stdout.readline() == "ready\n"
    return server


def serve(server, line="\n"):
    os.write(server.stdin.fileno(), line.encode())
    assert server.stdout.readline() == "served\n"


def info_so_far(judder):
    result = judder.run("info", judder.capture, "--format", "json", status=None)
    return {} if result.returncode else json.loads(result.stdout)


def attach(judder, process, *flags):
    recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", process, *flags)
    wait_until(lambda: recorder.poll() is not None or info_so_far(judder), "the recording begin")
    return recorder


def finish(recorder, server):
    recorder.send_signal(signal.SIGINT)
    errors = recorder.communicate(timeout=TIMEOUT_S)[1]
    assert recorder.returncode == 0, errors
    serve(server)
    server.communicate(timeout=TIMEOUT_S)
    assert server.returncode == 0
    return errors


def marks(info):
    return {loop["thread"]: loop["marks"] for loop in info.get("loops", [])}


@pytest.mark.parametrize("option", ["--frame-on", "--frame-call"])
def test_a_function_is_watched_once_in_each_worker(either_way, option):
    judder = either_way
    server = start_server(judder)
    recorder = attach(judder, server.pid, option, "serve")
    serve(server)
    serve(server, "f\n")
    finish(recorder, server)
    assert marks(judder.json("info")) == {**dict.fromkeys(WORKERS, 2 * COUNT), "late": COUNT}


def test_only_descendants_need_have_the_function(either_way):
    judder = either_way
    server = start_server(judder, "sh", "-c", '"$0"; exit $?')
    refusal = judder.run("record", "-o", judder.capture, "-p", server.pid, "--frame-on", "serv", status=None)
    assert refusal.returncode and "the nearest names: serve" in refusal.stderr
    recorder = attach(judder, server.pid, "--frame-on", "serve")
    serve(server)
    finish(recorder, server)
    assert marks(judder.json("info")) == dict.fromkeys(WORKERS, COUNT)


@behind_a_shell
@pytest.mark.parametrize("flags", [(), ("--no-sample",)], ids=["sampled", "unsampled"])
def test_each_worker_gives_its_zones_and_marks(judder, launcher, flags):
    server = start_server(judder, *launcher, with_probe=True)
    recorder = attach(judder, server.pid, *flags)
    serve(server)
    serve(server, "f\n")
    assert "no zones" not in finish(recorder, server)
    assert marks(judder.json("info")) == {**dict.fromkeys(WORKERS, 2 * COUNT), "late": COUNT}
    assert by_name(judder.json("stats", "--of", "zones"))["serve"]["count"] == 7 * COUNT


def test_the_probe_of_a_later_program_is_found(either_way):
    judder = either_way
    server = start_server(judder, with_probe=True)
    recorder = attach(judder, server.pid)
    serve(server, "x\n")
    wait_until(lambda: serve(server) or "late-execed" in marks(info_so_far(judder)), "the new worker's marks")
    finish(recorder, server)
    assert sorted(marks(judder.json("info"))) == [*WORKERS, "late-execed"]


def test_all_probes_learn_that_the_recorder_was_killed(judder):
    """A probe that missed it would wait for room in a lossless recording for ever."""
    server = start_server(judder, with_probe=True)
    recorder = attach(judder, server.pid, "--lossless")
    serve(server)
    family = [server.pid]
    for pid in family:
        family += map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    recorder.kill()
    recorder.wait()
    serve(server)

    def gate(pid):
        page = next(fd for fd in Path(f"/proc/{pid}/fd").iterdir() if "judder-control" in os.readlink(fd))
        with open(page, "rb") as file:
            return int.from_bytes(file.read(24)[16:], "little")
    workers = [pid for pid in family if Path(f"/proc/{pid}/comm").read_text().strip() in WORKERS]
    assert [gate(pid) for pid in workers] == [0] * len(WORKERS)


def test_a_name_means_the_master_and_all_workers_are_sampled(either_way):
    judder = either_way
    program = shutil.copy(judder.build("prefork.c", packages=()), judder.folder / judder.folder.name)
    server = judder.start(program, stdin=PIPE)
    assert server.stdout.readline() == "ready\n"
    recorder = attach(judder, program.name)

    def has_waits_of_all():
        serve(server)
        table = judder.run("stats", judder.capture, "--of", "waits", "--by", "thread", status=None).stdout
        return {program.name, *WORKERS} <= set(table.split("\n", 1)[-1].split())
    wait_until(has_waits_of_all, "a wait of each process")
    finish(recorder, server)
