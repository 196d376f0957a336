"""What stack samples cost and how whole they are, beside `perf record --call-graph dwarf` at the same rate."""
from itertools import cycle, islice, permutations
from pathlib import Path
from statistics import median

from measure import BUILD, JUDDER, Scoreboard, report, run

ROUNDS = 60
SHORT_RUN = 20_000  # about a fifth of a second
LONG_RUN = 1_000_000


def workload(shape: str, length: int) -> list[object]:
    return [BUILD / "bench" / "deep-stack", shape, length]


def judder_record(folder: Path) -> list[object]:
    return [JUDDER, "record", "-o", folder / "samples.judder", "--"]


def perf_record(folder: Path) -> list[object]:
    return ["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", "dwarf",
            "--user-callchains", "-o", folder / "perf.data", "--"]


def measure_slowdown(board: Scoreboard, folder: Path, shape: str) -> None:
    wrappers: dict[str, list[object]] = {"bare": [], "judder": judder_record(folder), "perf": perf_record(folder)}
    # Every order comes equally often, so that none of the three always follows another's aftermath.
    rounds = [{name: int(run(*wrappers[name], *workload(shape, SHORT_RUN)).output) for name in order}
              for order in islice(cycle(permutations(wrappers)), ROUNDS)]
    slowdowns = {name: 100 * median(times[name] / times["bare"] - 1 for times in rounds) for name in wrappers}
    board.show("slowdown under perf", slowdowns["perf"], "%")
    # Of the padded stack perf copies only a third, and so unwinds none.
    at_most = slowdowns["perf"] if shape == "slim" else None
    board.show("slowdown under judder", slowdowns["judder"], "%", at_most=at_most)


def measure_files(board: Scoreboard, folder: Path, shape: str) -> None:
    capture, data = folder / "samples.judder", folder / "perf.data"
    run(*judder_record(folder), *workload(shape, LONG_RUN))
    run(*perf_record(folder), *workload(shape, LONG_RUN))
    stats = report("stats", capture, "--of", "samples")
    in_main = next(row["count"] for row in stats["rows"] if row["name"] == "main")
    perf_stacks = run("perf", "script", "-i", data, "-F", "ip,sym", "--no-inline").output.strip().split("\n\n")
    perf_in_main = sum(" main\n" in stack + "\n" for stack in perf_stacks)
    board.show("stacks that reach main, perf", 100 * perf_in_main / len(perf_stacks), "%")
    board.show("stacks that reach main, judder", 100 * in_main / stats["count"], "%", at_least=99)
    board.show("size, perf", data.stat().st_size / len(perf_stacks), "B/sample")
    board.show("size, judder", capture.stat().st_size / stats["count"], "B/sample", at_most=12)
    ours = median(run(JUDDER, "stats", capture, "--of", "samples").wall_ns for _ in range(5)) / stats["count"]
    theirs = median(run("perf", "report", "-i", data, "--stdio", "--no-inline").wall_ns for _ in range(3))
    board.show("stats, against perf report", theirs / len(perf_stacks) / ours, "x as fast", at_least=10)


def measure_switches(board: Scoreboard, folder: Path) -> None:
    program = BUILD / "bench" / "ping-pong"
    rounds = [(int(run(program).output), int(run(*judder_record(folder), program).output)) for _ in range(11)]
    board.heading(f"Two threads that do nothing but wake each other; medians of {len(rounds)} rounds")
    board.show("a switch", median(bare for bare, _ in rounds), "ns")
    board.show("added by recording waits", median(ours - bare for bare, ours in rounds), "ns")


def measure_watched_calls(board: Scoreboard, folder: Path) -> None:
    program = BUILD / "bench" / "watched-calls"
    board.heading("A watched call of a one-line function in a launched program; medians of 5 rounds")
    for option in ("--frame-on", "--frame-call"):
        record = [JUDDER, "record", "-o", folder / "calls.judder", "--no-sample", option, "tick", "--"]
        added = [float(run(*record, program).output) - float(run(program).output) for _ in range(5)]
        board.show(f"added by {option}", median(added), "ns", at_most=1000)
        board.show("calls that were lost", report("info", folder / "calls.judder")["lost"]["events"], "", at_most=0)


def measure(board: Scoreboard, folder: Path) -> None:
    for shape, stack in (("slim", "a small stack"), ("padded", "24 KB of stack")):
        board.heading(f"1,000 Hz, 30 calls deep without frame pointers, {stack}; medians of {ROUNDS} rounds")
        measure_slowdown(board, folder, shape)
        measure_files(board, folder, shape)
    measure_switches(board, folder)
    measure_watched_calls(board, folder)
