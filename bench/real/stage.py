"""Starts the processes of one recording as an ordinary user, and ends them all."""
import contextlib
import os
import signal
import socket
import subprocess
import time
from enum import Enum
from pathlib import Path
from typing import Iterator

from measure import JUDDER, USER

PATIENCE_S = 60
ON_ONE_PROCESSOR = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]


class Way(Enum):
    NAMED = "named"  # an option names the function whose calls are the frames
    LAUNCHED = "launched"
    ATTACHED = "attached"


class Stage(contextlib.ExitStack):
    """Programs run in `folder`, and append to its truth.txt."""

    def __init__(self, folder: Path, capture: Path, wrapper: list[Path], way: Way) -> None:
        super().__init__()
        self.folder, self.capture, self.wrapper, self.way = folder, capture, wrapper, way
        self.environment = {"PATH": os.environ["PATH"], "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder),
                            "LANG": "C.UTF-8", "MESA_SHADER_CACHE_DISABLE": "true"}
        self.truth = folder / "truth.txt"
        self.truth.write_text("")
        if USER:
            os.chown(self.truth, USER, USER)
        self.log = self.enter_context(open(capture.with_suffix(".log"), "w"))

    def tell(self, *words: object) -> None:
        with open(self.truth, "a") as truth:
            print(*words, file=truth)

    @contextlib.contextmanager
    def hitch(self, plant: str) -> Iterator[None]:
        start_ns = time.monotonic_ns()
        yield
        self.tell(plant, start_ns, time.monotonic_ns())

    def start(self, *command: object, output: int | None = None,
              source: int = subprocess.DEVNULL) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen([str(word) for word in command], cwd=self.folder, env=self.environment, user=USER,
                                   group=USER, extra_groups=[] if USER else None, process_group=0,
                                   stdin=source, stdout=output or self.log, stderr=self.log)
        self.callback(end_group, process)
        return process

    def finish(self, process: "subprocess.Popen[bytes]") -> None:
        if process.wait(PATIENCE_S):
            raise SystemExit(f"{process.args!r} ended with {process.returncode}:\n{Path(self.log.name).read_text()}")

    def start_display(self) -> None:
        server = self.start("Xvfb", "-displayfd", 1, "-screen", 0, "320x240x24", "-nolisten", "tcp",
                            output=subprocess.PIPE)
        assert server.stdout
        self.environment["DISPLAY"] = ":" + self.enter_context(server.stdout).readline().decode().strip()

    def start_neighbour(self, name: str, role: str, argument: object) -> None:
        """A process outside the recording; see neighbour.c."""
        program = self.folder / name
        if not program.exists():
            os.link(self.folder / "neighbour", program)
        self.tell(name.replace("-", "_"), self.start(*ON_ONE_PROCESSOR * (role == "hog"), program, role, argument).pid)

    def free_port(self, name: str) -> int:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port: int = probe.getsockname()[1]
        self.tell(name, port)
        return port

    def connect(self, port: int) -> socket.socket:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            try:
                return self.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE_S))
            except ConnectionRefusedError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)

    def start_recorder(self, options: str, *target: object) -> "subprocess.Popen[bytes]":
        words = (options if self.way == Way.NAMED else options.partition("--frame-")[0]).split()
        return self.start(*self.wrapper, JUDDER, "record", "-o", self.capture, *words, *target)

    def attach(self, options: str, program: "subprocess.Popen[bytes]") -> "subprocess.Popen[bytes]":
        self.capture.unlink(missing_ok=True)
        recorder = self.start_recorder(options, "-p", program.pid)
        while recorder.poll() is None and not (self.capture.exists() and self.capture.stat().st_size > 100):
            time.sleep(0.01)
        return recorder

    def record(self, options: str, *command: object) -> None:
        if self.way != Way.ATTACHED:
            self.finish(self.start_recorder(options, "--", *command))
            return
        program = self.start(*command)
        time.sleep(0.1)
        recorder = self.attach(options, program)
        self.finish(program)
        self.finish(recorder)

    @contextlib.contextmanager
    def record_server(self, options: str, port: int, *command: object) -> Iterator[None]:
        if self.way == Way.ATTACHED:
            server = self.start(*command)
            self.connect(port).close()
            time.sleep(0.2)  # for its workers
            recorder = self.attach(options, server)
        else:
            recorder = self.start_recorder(options, "--", *command)
        yield
        recorder.terminate()  # judder passes the signal on to a server that it launched, and ends with that.
        recorder.wait(PATIENCE_S)


def end_group(process: "subprocess.Popen[bytes]") -> None:
    for number in signal.SIGTERM, signal.SIGKILL:
        with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(5)
