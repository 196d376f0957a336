"""Runs commands for the benchmarks, and prints each figure beside its target."""
import json
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BUILD = Path(os.environ.get("JUDDER_BUILD", Path(__file__).resolve().parents[1] / "build")).resolve()
JUDDER = BUILD / "bin" / "judder"
# Root gets kernel samples, which would flatter the figures.
USER = 65534 if os.geteuid() == 0 else None


def hand_to_ordinary_user(folder: Path) -> None:
    if USER:
        os.chown(folder, USER, USER)
    os.environ["HOME"] = str(folder)


@dataclass
class Run:
    """`cpu_ns` covers the command and its children, and `peak_mb` is that of the largest of them."""

    output: str
    wall_ns: int
    cpu_ns: float
    peak_mb: float


def run(*command: object) -> Run:
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start_ns = time.monotonic_ns()
        process = subprocess.Popen([str(word) for word in command], stdout=output, stderr=errors,
                                   user=USER, group=USER)
        _, status, usage = os.wait4(process.pid, 0)
        wall_ns = time.monotonic_ns() - start_ns
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise SystemExit(f"{process.args!r} ended with status {process.returncode}:\n{errors.read()}")
        return Run(output.read(), wall_ns, (usage.ru_utime + usage.ru_stime) * 1e9, usage.ru_maxrss / 1000)


def without_perf(folder: Path) -> Path:
    """A wrapper that denies perf events to its command."""
    wrapper = folder / "deny_perf"
    if not wrapper.exists():
        run("cc", Path(__file__).parents[1] / "tests" / "programs" / "deny_perf.c", "-o", wrapper)
    return wrapper


def report(name: str, capture: Path, *options: str) -> Any:
    return json.loads(run(JUDDER, name, capture, "--format", "json", *options).output)


class Scoreboard:
    def __init__(self) -> None:
        self.missed: list[str] = []

    def heading(self, title: str) -> None:
        print(f"\n{title}")

    def show(self, what: str, value: float, unit: str, *, at_most: float | None = None,
             at_least: float | None = None, note: str = "") -> None:
        target = ""
        if at_most is not None or at_least is not None:
            is_met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
            bound = f"<= {at_most:.3g}" if at_most is not None else f">= {at_least:.3g}"
            target = f"{bound:<8} {'met' if is_met else 'MISSED'}"
            self.missed += [] if is_met else [what]
        print(f"  {what:<50} {value:8.2f} {unit:<8} {target:<16} {note}".rstrip(), flush=True)
