"""Makes captures with exact times, for the arithmetic that a real program's noise would blur."""
import contextlib
import subprocess

from harness import BUILD

US = 1000
MS = 1000 * US


class Thread:
    def __init__(self, script, number):
        self.script = script
        self.number = number
        self.now = 0

    def add(self, verb, text=""):
        self.script.lines.append(f"{verb} {self.number} {self.now} {text}\n")

    def mark(self, name=""):
        self.add("mark", name)

    def idle(self, ns):
        self.now += ns

    @contextlib.contextmanager
    def zone(self, name):
        self.add("begin", name)
        yield
        self.add("end")

    def work(self, name, ns):
        with self.zone(name):
            self.idle(ns)

    def frames(self, durations, name=""):
        self.mark(name)
        for duration in durations:
            self.idle(duration)
            self.mark(name)


class Script:
    def __init__(self):
        self.lines = []
        self.thread_count = 0

    def thread(self, name):
        self.thread_count += 1
        thread = Thread(self, self.thread_count)
        thread.add("thread", name)
        return thread

    def write(self, judder, keep_slow=0, max_size=0):
        thinning = [judder.capture, str(keep_slow), str(max_size)] if keep_slow or max_size else []
        with judder.capture.open("w+b") as capture:
            subprocess.run([BUILD / "tests" / "tools" / "write_capture", *thinning], stdout=capture, check=True,
                           input="".join(self.lines).encode(errors="surrogateescape"))
