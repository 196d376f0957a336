"""What the recorder costs beside a program that sleeps, and beside it `perf record`."""
import subprocess
import time
from pathlib import Path

from measure import BUILD, JUDDER, USER, Scoreboard, report, run, without_perf

ROOT = Path(__file__).parents[1]
SETTLING_S, MEASURED_S = 1, 2


def cpu_ns(pid: int) -> int:
    """Of all threads of a process and of its descendants."""
    threads = list(Path(f"/proc/{pid}/task").iterdir())
    return sum(int((thread / "schedstat").read_text().split()[0]) +
               sum(cpu_ns(int(child)) for child in (thread / "children").read_text().split()) for thread in threads)


def percent_of_core(*recorder: object) -> float:
    """The program sleeps in a read, until its input is closed."""
    with subprocess.Popen([*map(str, recorder), "--", "cat"], stdin=subprocess.PIPE, stderr=subprocess.DEVNULL,
                          user=USER, group=USER) as process:
        time.sleep(SETTLING_S)
        start_ns, before_ns = time.monotonic_ns(), cpu_ns(process.pid)
        time.sleep(MEASURED_S)
        percent = 100 * (cpu_ns(process.pid) - before_ns) / (time.monotonic_ns() - start_ns)
    if process.returncode:
        raise SystemExit(f"{process.args!r} ended with status {process.returncode}")
    return percent


def dropped_after_sleep(folder: Path) -> int:
    """The program sleeps until its input is closed, and then makes eight million zones as fast as it can."""
    program, capture = folder / "flood", folder / "flood.judder"
    run("cc", "-O2", "-D_GNU_SOURCE", f"-I{ROOT / 'include'}", ROOT / "tests" / "programs" / "record_scenarios.c",
        BUILD / "lib" / "libjudder.a", "-pthread", "-o", program)
    run(JUDDER, "record", "-o", capture, "--no-sample", "--", "sh", "-c", f"sleep {SETTLING_S} | {program} zone_flood")
    return int(report("info", capture)["lost"]["events"])


def measure(board: Scoreboard, folder: Path) -> None:
    judder: list[object] = [JUDDER, "record", "-o", folder / "idle.judder"]
    board.heading(f"The recorder and its helpers beside a sleeping program, over {MEASURED_S} s")
    board.show("perf record, which serves no live reader",
               percent_of_core("perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-o", folder / "perf.data"), "% core")
    board.show("judder with --no-sample", percent_of_core(*judder, "--no-sample"), "% core", at_most=0.15)
    board.show("judder", percent_of_core(*judder), "% core", at_most=0.3)
    board.show("judder, where perf events are denied", percent_of_core(without_perf(folder), *judder), "% core",
               at_most=0.3)
    board.show("events dropped in a flood after a sleep", dropped_after_sleep(folder), "", at_most=0)
