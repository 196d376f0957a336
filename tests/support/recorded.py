"""What the tests of the probe and the recorder share: short forms of reports, and leading a program."""
import json
import os
import signal
import subprocess
from pathlib import Path

from support.harness import PROGRAMS, TIMEOUT_S, wait_until

ZONES_ONLY = ["--no-sample"]
COARSE_CLOCK = [PROGRAMS / "coarse_clock.c", "-rdynamic"]  # for a build, which is then recorded with that clock
NOTES = ["--kind", "value,message,annotation"]


def zones(judder, *options):
    """Maps each path, as "outer/inner", to its count and how many of those are unfinished."""
    rows = judder.json("stats", "--of", "zones", "--view", "tree", *options)["rows"]
    return {"/".join(row["path"]): (row["count"], row["unfinished"]) for row in rows}


def marked_loops(info):
    """Where there are no marks, `info` lists the loops that it finds in waits, and a busy machine makes some."""
    return [loop for loop in info["loops"] if loop["source"] != "loop"]


def notes(judder):
    return [(entry["kind"], entry["name"], entry["value"]) for entry in judder.json("log", *NOTES)["entries"]]


def losses(judder):
    """The kinds of loss that there are, but for those that depend on the machine's load."""
    lost = judder.json("info")["lost"]
    return {kind: count for kind, count in lost.items() if count and kind not in ("samples", "stalled_ns")}


def wait_for_report(judder, report, condition):
    """Reads a capture that may not have its header yet, until the report meets the condition."""
    series = {"stats": ["--of", "zones"], "log": NOTES}.get(report, [])

    def attempt():
        result = judder.run(report, judder.capture, "--format", "json", *series, status=None)
        return result.returncode == 0 and condition(found := json.loads(result.stdout)) and found
    return wait_until(attempt, f"the expected {report}")


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()[0]


class Session:
    """A recording of a program that waits at each reach() of scenarios.h."""

    def __init__(self, judder, *command, **options):
        self.recorder = judder.start_recording(*command, stdin=subprocess.PIPE, **options)

    def reach(self, step):
        reached, pid = self.recorder.stdout.readline().split()
        assert reached == step
        self.pid = int(pid)

    def go_on(self):
        self.recorder.stdin.write("\n")
        self.recorder.stdin.flush()

    def freeze_recorder(self):
        os.kill(self.recorder.pid, signal.SIGSTOP)
        wait_until(lambda: state_of(self.recorder.pid) == "T", "the recorder stop")

    def thaw_recorder(self):
        os.kill(self.recorder.pid, signal.SIGCONT)

    def go_on_until_stalled(self):
        """Only a thread that polls for a free chunk gives up the processor again and again."""
        def sleeps():
            status = Path(f"/proc/{self.pid}/status").read_text()
            return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])
        before = sleeps()
        self.go_on()
        wait_until(lambda: sleeps() > before + 100, "the program wait for the recorder")

    def finish(self, status=0):
        """Lets the program run to its end, and returns the rest of the output and the errors."""
        outputs = self.recorder.communicate(timeout=TIMEOUT_S)
        assert self.recorder.returncode == status, outputs
        return outputs
