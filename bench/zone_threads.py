"""Whether the drain keeps up with many threads that write nothing but zones."""
import os
from pathlib import Path
from statistics import median

from measure import BUILD, JUDDER, Scoreboard, report, run

PROGRAM = BUILD / "bench" / "zone-threads"
ZONES_IN_BURST = 80_000
BURSTS = 640  # of all threads together
THREADS = 16
ROUNDS = 5
RECORDINGS: dict[str, list[str]] = {"by default": [], "without sampling": ["--no-sample"]}


def dropped(capture: Path) -> int:
    return int(BURSTS * ZONES_IN_BURST - report("info", capture)["series"][0]["count"])


def record(capture: Path, *options: str) -> int:
    capture.unlink(missing_ok=True)
    run(JUDDER, "record", *options, "-o", capture, "--", PROGRAM, THREADS, BURSTS // THREADS)
    return dropped(capture)


def replay(capture: Path, threads: int) -> tuple[float, float]:
    """Returns the share of the time for which the drain would be busy, with its shards and with one thread.

    The writer's thread waits for the shards, of which there is one for each of these threads."""
    capture.unlink(missing_ok=True)
    output = run(BUILD / "bench" / "drain-replay", capture, threads, BURSTS // threads, PROGRAM).output
    if dropped(capture):
        raise SystemExit(f"the replay of {threads} threads lost zones")
    program_ns, writer_ns, shards_ns = map(int, output.split())
    elapsed_ns = program_ns / threads
    return (writer_ns + shards_ns / threads) / elapsed_ns, (writer_ns + shards_ns) / elapsed_ns


def measure(board: Scoreboard, folder: Path) -> None:
    capture = folder / "threads.judder"
    board.heading(f"{BURSTS * ZONES_IN_BURST:,} zones from {THREADS} threads, "
                  f"on {len(os.sched_getaffinity(0))} real processors; {ROUNDS} rounds")
    for what, options in RECORDINGS.items():
        board.show(f"dropped in all rounds, {what}", sum(record(capture, *options) for _ in range(ROUNDS)), "zones",
                   at_most=0)
    board.heading("The same, replayed as if each thread and each shard had a processor; medians of 3 rounds")
    for threads in (1, 4, THREADS):
        rounds = [replay(capture, threads) for _ in range(3)]
        sharded, alone = median(pair[0] for pair in rounds), median(pair[1] for pair in rounds)
        board.show(f"the drain is busy, at {threads} of them", 100 * sharded, "%", at_most=100,
                   note=f"one thread would need {100 * alone:.0f} %")
