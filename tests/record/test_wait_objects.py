"""Each wait of a real program has its object, and the process at the other end."""
import os
import subprocess

import pytest

from support.harness import wait_until
from support.waits import waits

NEIGHBOUR = """
import fcntl, os, socket, sys
lock = open("profile.lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
os.mkfifo("news.fifo")
fifo = os.open("news.fifo", os.O_RDWR)
tcp, unix = socket.create_server(("127.0.0.1", 0)), socket.socket(socket.AF_UNIX)
unix.bind("fonts.sock")
unix.listen()
print(tcp.getsockname()[1], flush=True)
lines = [server.accept()[0] for server in (tcp, tcp, unix)]
for line in lines:
    line.send(b"!")
sys.stdin.read()
"""


def awaits(judder):
    return judder.build("awaits.c", packages=())


@pytest.mark.concurrent
def test_every_wait_names_its_object_and_its_peer(either_way):
    judder = either_way
    neighbour = judder.start("/usr/bin/python3", "-c", NEIGHBOUR, stdin=subprocess.PIPE)
    port = int(neighbour.stdout.readline())
    recorder = judder.start_recording(awaits(judder), "everything", port, stdin=subprocess.PIPE)
    child, folder = int(recorder.stdout.readline()), judder.folder.resolve()
    expected = {
        ("pipe", "pipe", "pipe", child), ("fifo", "pipe", f"{folder}/news.fifo", neighbour.pid),
        ("tcp", "socket", f"127.0.0.1:{port}", neighbour.pid), ("unix", "socket", "fonts.sock", neighbour.pid),
        ("either", "descriptors", frozenset([f"127.0.0.1:{port}", "a pipe"]), 0),
        ("file lock", "lock", f"{folder}/profile.lock", neighbour.pid), ("mutex", "", "world_lock", 0),
        ("condition", "", "queue_changed", 0), ("child", "process", "awaits", child), ("timer", "timer", "timer", 0)}

    def found():
        return {(wait.thread, wait.type, frozenset(wait.object.split(" or ")) if " or " in wait.object
                 else wait.object.partition("+0x")[0], wait.pid) for wait in waits(judder)}
    wait_until(lambda: expected <= found(), "every object")
    recorder.stdin.close()
    assert recorder.wait() == 0


def await_file(judder, scenario, function, call):
    if subprocess.check_output(["stat", "-f", "-c", "%T", judder.folder], text=True).strip() in ("tmpfs", "ramfs"):
        pytest.skip("the temporary folder is on no disk")
    file = judder.folder.resolve() / "music.pak"
    file.write_bytes(os.urandom(1 << 20))
    recorder = judder.start_recording(awaits(judder), scenario, stdin=subprocess.PIPE)
    wait_until(lambda: any(wait.object == str(file) and function in wait.stack for wait in waits(judder)), "the file")
    recorder.stdin.close()
    assert recorder.wait() == 0
    assert {(wait.type, wait.object) for wait in waits(judder)
            if function in wait.stack and wait.stack[0] == call and wait.object} == {("file", str(file))}


def test_short_reads_from_the_disk_name_their_file(either_way):
    await_file(either_way, "cold_reads", "read_cold", "[pread64]")


def test_major_faults_name_their_file(judder):
    await_file(judder, "major_faults", "touch_cold", "[page fault]")
