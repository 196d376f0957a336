"""What recording allocations costs, beside heaptrack, and what `--locks` adds to a lock that nobody else wants."""
import re
from pathlib import Path
from statistics import median

from measure import BUILD, JUDDER, Run, Scoreboard, report, run

PAIRS = 5_000_000
LOCKINGS = 10_000_000
ROUNDS = 7


def workload(kind: str, pairs: int) -> list[object]:
    return [BUILD / "bench" / "allocations", kind, pairs]


def result_of(finished: Run) -> list[int]:
    """The nanoseconds of the loop, and the program's peak memory in kB."""
    return [int(number) for number in re.findall(r"result (\d+) (\d+)", finished.output)[0]]


def record(capture: Path, command: list[object], *flags: str) -> Run:
    return run(JUDDER, "record", "-o", capture, *flags, "--", *command)


def measure_round(folder: Path) -> dict[str, float]:
    command, capture, theirs = workload("malloc", PAIRS), folder / "allocs.judder", folder / "heaptrack.zst"
    bare_ns = result_of(run(*command))[0]
    sampled = record(capture, command, "--alloc-interval", "512K")
    ours_ns = result_of(record(capture, command, "--alloc"))[0] - bare_ns
    theirs_ns = result_of(run("heaptrack", "-o", theirs.with_suffix(""), *command))[0] - bare_ns
    their_report_ns = run("heaptrack_print", theirs).wall_ns
    made = next(row["count"] for row in report("stats", capture, "--of", "allocs")["rows"] if row["name"] == "level_0")
    return {"bare": bare_ns / PAIRS, "ours": ours_ns / PAIRS, "theirs": theirs_ns / PAIRS, "added": ours_ns / theirs_ns,
            "sampled": (result_of(sampled)[0] - bare_ns) / PAIRS, "miscounted": abs(made - PAIRS),
            "dropped": report("info", capture)["lost"]["events"], "our size": capture.stat().st_size / PAIRS,
            "their size": theirs.stat().st_size / PAIRS,
            "stats": their_report_ns / run(JUDDER, "stats", capture, "--of", "allocs").wall_ns,
            "heap": their_report_ns / run(JUDDER, "heap", capture).wall_ns}


def measure_memory(board: Scoreboard, folder: Path) -> None:
    capture = folder / "long.judder"
    for pairs in (PAIRS, 10 * PAIRS):
        recorded = record(capture, workload("malloc", pairs), "--alloc")
        board.show(f"memory of the program, {pairs:,} pairs", result_of(recorded)[1] / 1000, "MB", at_most=64)
        board.show("  of the recorder", recorded.peak_mb, "MB")
        board.show("  of the report", run(JUDDER, "heap", capture).peak_mb, "MB")


def measure(board: Scoreboard, folder: Path) -> None:
    rounds = [measure_round(folder) for _ in range(ROUNDS)]
    middle = {name: median(figures[name] for figures in rounds) for name in rounds[0]}
    board.heading(f"{PAIRS:,} pairs of malloc and free, 20 calls deep under 32 stacks; medians of {ROUNDS} rounds")
    board.show("a pair", middle["bare"], "ns")
    board.show("added by heaptrack", middle["theirs"], "ns")
    board.show("added by judder", middle["ours"], "ns")
    board.show("  against heaptrack", middle["added"], "x", at_most=0.4)
    board.show("  with --alloc-interval 512K", middle["sampled"], "ns")
    board.show("dropped or miscounted in all rounds",
               sum(figures["dropped"] + figures["miscounted"] for figures in rounds), "events", at_most=0)
    board.show("size, heaptrack", middle["their size"], "B/pair")
    board.show("size, judder", middle["our size"], "B/pair", at_most=middle["their size"])
    board.show("stats, against heaptrack_print", middle["stats"], "x as fast", at_least=3)
    board.show("heap, against heaptrack_print", middle["heap"], "x as fast", at_least=3)
    measure_memory(board, folder)


def measure_locks(board: Scoreboard, folder: Path) -> None:
    command, capture = workload("locks", LOCKINGS), folder / "locks.judder"
    rounds = [(result_of(record(capture, command))[0], result_of(record(capture, command, "--locks"))[0])
              for _ in range(3 * ROUNDS)]
    board.heading(f"Locking and unlocking a mutex that nobody else wants; medians of {len(rounds)} rounds")
    board.show("without --locks", median(plain for plain, _ in rounds) / LOCKINGS, "ns")
    board.show("added by --locks", median(ours - plain for plain, ours in rounds) / LOCKINGS, "ns", at_most=5)
