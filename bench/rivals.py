"""How often the process that took the processor is named, and what the search costs among many processes."""
import contextlib
import os
import subprocess
import time
from pathlib import Path

from measure import JUDDER, USER, Scoreboard, report, run, without_perf

ROOT = Path(__file__).parents[1]
PROCESSOR = max(os.sched_getaffinity(0))
CROWD = 3000
SETTLING_S, MEASURED_S = 0.3, 1.5
Process = subprocess.Popen[bytes]


def start(stack: contextlib.ExitStack, *command: object) -> Process:
    """It runs until the stack closes its input."""
    return stack.enter_context(subprocess.Popen([*map(str, command)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                                stderr=subprocess.DEVNULL, user=USER, group=USER))


def reader_ns(recorder: Process) -> int:
    return sum(int((thread / "schedstat").read_text().split()[0])
               for thread in Path(f"/proc/{recorder.pid}/task").iterdir()
               if (thread / "comm").read_text().strip() == "judder:sampler")


def record(folder: Path, wrapper: list[Path], has_hog: bool) -> float:
    """Returns the reader's share of a core in percent."""
    pinned: list[object] = ["taskset", "-c", PROCESSOR, folder / "contended"]
    with contextlib.ExitStack() as stack:
        if has_hog:
            start(stack, *pinned, "hog", "the-hog")
        recorder = start(stack, *wrapper, JUDDER, "record", "-o", folder / "rivals.judder", "--state", "blocked", "--",
                         *pinned, "spinner")
        time.sleep(SETTLING_S)
        start_ns, before_ns = time.monotonic_ns(), reader_ns(recorder)
        time.sleep(MEASURED_S)
        percent = 100 * (reader_ns(recorder) - before_ns) / (time.monotonic_ns() - start_ns)
    return percent


def named_percent(folder: Path) -> float:
    rows = report("stats", folder / "rivals.judder", "--of", "waits", "--by", "type", "--thread", "victim",
                  "--name", "*preempted]")["rows"]
    return float(100 * sum(row["total"] for row in rows if row["type"] == "the-hog") /
                 sum(row["total"] for row in rows))


def measure_beside(board: Scoreboard, folder: Path, company: str) -> None:
    wrappers: dict[str, list[Path]] = {"with perf events": [], "without": [without_perf(folder)]}
    for way, wrapper in wrappers.items():
        alone = record(folder, wrapper, has_hog=False)
        contended = record(folder, wrapper, has_hog=True)
        board.show(f"preempted time that names the hog, {company}, {way}", named_percent(folder), "%", at_least=80)
        board.show("  the reader's added cost", contended - alone, "% core", at_most=3, note=f"over {alone:.1f} %")


def measure(board: Scoreboard, folder: Path) -> None:
    board.heading("A thread that shares its processor with another process all the time")
    run("cc", "-O2", "-D_GNU_SOURCE", "-pthread", ROOT / "tests" / "programs" / "contended.c", "-o",
        folder / "contended")
    measure_beside(board, folder, "few processes")
    with contextlib.ExitStack() as stack:
        crowd = start(stack, folder / "contended", "crowd", CROWD)
        assert crowd.stdout and crowd.stdout.readline()
        measure_beside(board, folder, f"{CROWD:,} more")
