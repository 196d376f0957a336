"""A real server's requests are timed at its sockets, with no option."""
import json
import socket
import subprocess
import time

import pytest

from support.harness import wait_until

PYTHON = "/usr/bin/python3"
UPSTREAM = """
import socket, time
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
while True:
    with server.accept()[0] as line:
        line.recv(100)
        time.sleep(0.15)
        line.send(b"answer\\n")
"""
SERVER = """
import asyncio, sys

async def serve(reader, writer):
    while word := (await reader.readline()).strip():
        if word.startswith(b"upstream"):
            answers, questions = await asyncio.open_connection("127.0.0.1", int(sys.argv[1]))
            questions.write(b"question\\n")
            await answers.readline()
            questions.close()
        if word == b"download":
            for _ in range(10):
                writer.write(b"x" * 1000)
                await asyncio.sleep(0.03)
        if word != b"note":
            writer.write(b"reply\\n")
        if word.endswith(b"close"):
            break
    writer.close()

async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await asyncio.get_running_loop().run_in_executor(None, sys.stdin.read)

asyncio.run(main())
"""


class Client:
    """Keeps the longest time that it has waited for the start of a reply."""

    def __init__(self, port):
        self.port = port
        self.worst_ns = 0

    def connect(self):
        line = socket.create_connection(("127.0.0.1", self.port))
        line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return line

    def ask(self, line, word):
        start_ns = time.monotonic_ns()
        line.sendall(word + b"\n")
        reply = line.recv(65536)
        self.worst_ns = max(self.worst_ns, time.monotonic_ns() - start_ns)
        while not reply.endswith(b"\n"):
            reply = line.recv(65536)
            assert reply

    def chat(self, line):
        for _ in range(40):
            self.ask(line, b"quick")
            time.sleep(0.002)


class Recording:
    def __init__(self, judder, attaches=False):
        self.judder = judder
        self.upstream = judder.start(PYTHON, "-c", UPSTREAM)
        port = int(self.upstream.stdout.readline())
        self.peer = {"type": "socket", "name": f"127.0.0.1:{port}", "peer": "python3", "pid": self.upstream.pid}
        start = judder.start if attaches else judder.start_recording
        self.server = self.recorder = start(PYTHON, "-c", SERVER, port, stdin=subprocess.PIPE)
        self.client = Client(int(self.server.stdout.readline()))
        if attaches:
            self.recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", self.server.pid)

    def report(self, name, *options):
        result = self.judder.run(name, self.judder.capture, "--format", "json", *options, status=None)
        return json.loads(result.stdout) if result.returncode == 0 else {}

    def await_watching(self, line):
        """A server that sleeps is not asked whether it listens."""
        def is_watched():
            self.client.ask(line, b"quick")
            return "requests" in self.report("frames", "--limit", "1")
        wait_until(is_watched, "the server being watched")

    def peers(self):
        spikes = self.report("why", "--frame-source", "request").get("spikes", [])
        return [cause["object"] for spike in spikes for cause in spike["causes"]
                if cause.get("between_turns") and cause["object"]]

    def finish(self):
        self.server.stdin.close()
        assert self.recorder.wait() == 0


@pytest.mark.concurrent
@pytest.mark.parametrize("attaches, word", [(False, b"upstream"), (True, b"upstream-close")])
def test_a_request_that_waits_for_an_upstream_names_it(either_way, attaches, word):
    recording = Recording(either_way, attaches)
    client = recording.client
    asked = 0

    def names_the_peer():
        nonlocal asked
        asked += 1
        with client.connect() as own:
            client.ask(own, word)
            client.chat(line)
        return recording.peer in recording.peers()

    with client.connect() as line:
        recording.await_watching(line)
        client.chat(line)
        wait_until(names_the_peer, "a request that waited for the upstream")
    recording.finish()
    peers = recording.peers()
    assert 1 <= len(peers) <= asked and {peer["name"] for peer in peers} == {recording.peer["name"]}
    assert recording.report("why")["requests"]["outside_turns"] >= 1


def test_pauses_one_way_messages_and_downloads_are_no_slow_requests(judder):
    recording = Recording(judder)
    client = recording.client
    with client.connect() as line:
        recording.await_watching(line)
        client.chat(line)
        time.sleep(0.3)
        client.ask(line, b"download")
        client.chat(line)
        line.sendall(b"note\n")
        time.sleep(0.3)
        client.chat(line)
    with client.connect() as line:
        line.sendall(b"note\n")
        time.sleep(0.3)
    with client.connect() as line:
        client.chat(line)
    recording.finish()
    longest_tick_ns = 10_000_000
    assert (recording.report("why")["requests"]["max_ns"] or 0) <= client.worst_ns + 3 * longest_tick_ns


def test_a_program_that_only_makes_connections_is_left_alone(judder):
    port = int(judder.start(PYTHON, "-c", UPSTREAM).stdout.readline())
    program = f"""
import socket, sys
with socket.create_connection(("127.0.0.1", {port})) as line:
    line.send(b"?")
    print(line.recv(100), flush=True)
sys.stdin.read()
"""
    recorder = judder.start_recording(PYTHON, "-c", program, stdin=subprocess.PIPE)
    assert "answer" in recorder.stdout.readline()
    recorder.stdin.close()
    assert recorder.wait() == 0
    assert "requests" not in judder.json("why")
    assert "no recorded process was seen to listen" in judder.run("why", judder.capture, "--frame-source", "request",
                                                                  status=2).stderr
