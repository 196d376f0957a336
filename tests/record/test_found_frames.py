"""A real program with no marks, recorded with no option."""
import subprocess
import time

import pytest

from support.harness import TIMEOUT_S, wait_until

pytestmark = pytest.mark.concurrent


def ask(server, request):
    server.stdin.write(request + "\n")
    server.stdin.flush()
    assert server.stdout.readline() == "done\n"


@pytest.mark.parametrize("way", ["launched", "attached", "thinned"])
def test_a_stall_is_found_and_idle_time_is_not(either_way, way):
    judder = either_way
    program = judder.build("line_server.c", packages=())
    if way == "attached":
        server = judder.start(program, stdin=subprocess.PIPE)
        ask(server, "fork")
        recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", server.pid)
    else:
        flags = ["--keep-slow", "200ms"] if way == "thinned" else []
        server = recorder = judder.start_recording(program, flags=flags, stdin=subprocess.PIPE)
    ask(server, "quick")
    wait_until(lambda: judder.run("info", judder.capture, status=None).returncode == 0, "the capture")

    def has_frames():
        for _ in range(10):
            time.sleep(0.02)
            ask(server, "quick")
        return judder.json("frames")["count"] >= 20

    wait_until(has_frames, "frames")
    ask(server, "slow")
    time.sleep(0.7)
    ask(server, "quick")
    time.sleep(0.05)
    server.stdin.close()
    assert server.wait(TIMEOUT_S) == recorder.wait(TIMEOUT_S) == 0
    why = judder.json("why", "--budget", "250ms")
    assert why["source"].endswith("between waits in main > read")
    waits = [cause["name"] for spike in why["spikes"] for cause in spike["causes"]
             if cause["kind"] == "blocked" and cause["excess_ns"] > 200_000_000]
    assert waits == ["save_order"]
