"""Makes captures with exact times, for the arithmetic that a real program's noise would blur."""
import contextlib
import subprocess

from support.harness import BUILD

US = 1000
MS = 1000 * US
RUNNING, KERNEL, FAULT, UNSEEN, BLOCKED, LOCK, PREEMPTED, LATE = range(8)  # enum entry_state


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

    def run(self, stack, ms, state=RUNNING):
        """A sample in each millisecond. Functions are separated by semicolons, and the system's begin with _."""
        for _ in range(ms):
            self.idle(MS // 2)
            self.add("spend", f"{state} {MS} 0 {stack}")
            self.idle(MS // 2)

    def wait(self, stack, ms, state=BLOCKED, waker=None, on=None, times_out=False):
        """The waker is the thread that the recorder would know to have ended the wait, or to have had the processor.

        `on` is the object: its type and name, and perhaps its peer's name and pid.
        """
        label = "\t" + "|".join(map(str, (*on, "", 0)[:4])) if on else ""
        self.add("spend", f"{'+' * times_out}{state} {round(ms * MS)} {waker.number if waker else 0} {stack}{label}")
        self.idle(round(ms * MS))

    @contextlib.contextmanager
    def graphics_call(self, name, on=None):
        start = self.now
        yield
        label = "\t" + "|".join((*on, "", "0")) if on else ""
        self.script.lines.append(f"graphics {self.number} {start} {self.now - start} {name}{label}\n")

    def render(self, name, ms, submitted):
        """For a queue of the GPU."""
        self.now = max(self.now, submitted)
        self.add("gpu", f"{submitted} {round(ms * MS)} {name}")
        self.idle(round(ms * MS))

    def host(self, fiber):
        """From now on the thread is seen to run that goroutine, or with None no goroutine."""
        self.add("host", fiber.number if fiber else 0)

    def frames(self, durations, name=""):
        self.mark(name)
        for duration in durations:
            self.idle(duration)
            self.mark(name)


class Script:
    def __init__(self):
        self.lines = []
        self.thread_count = 0

    def thread(self, name, is_process=False):
        self.thread_count += 1
        thread = Thread(self, self.thread_count)
        thread.pid = 99 + (thread.number if is_process else 1)
        self.lines.append(f"thread {thread.number} {thread.pid - 99} {name}\n")
        return thread

    def task(self, name, start_ns):
        """A thread of the first process that starts during the recording."""
        self.thread_count += 1
        thread = Thread(self, self.thread_count)
        thread.now = start_ns
        thread.add("task", name)
        return thread

    def goroutine(self, number):
        """It belongs to the first process."""
        self.thread_count += 1
        self.lines.append(f"fiber {self.thread_count} 0 goroutine {number}\n")
        return Thread(self, self.thread_count)

    def gpu_queue(self):
        """It belongs to the first process."""
        self.thread_count += 1
        self.lines.append(f"queue {self.thread_count} 0 GPU queue 0\n")
        return Thread(self, self.thread_count)

    def write(self, judder, keep_slow=0, max_size=0):
        thinning = [judder.capture, str(keep_slow), str(max_size)] if keep_slow or max_size else []
        with judder.capture.open("w+b") as capture:
            subprocess.run([BUILD / "tests" / "support" / "write_capture", *thinning], stdout=capture, check=True,
                           input="".join(self.lines).encode(errors="surrogateescape"))
