"""What `judder why` costs on a capture with very many spikes."""
import os
import random
import subprocess
from pathlib import Path
from statistics import median
from typing import Iterator

from measure import BUILD, JUDDER, Scoreboard, report, run

SPIKES = 100_000
FRAMES_PER_SPIKE = 10
MS = 1_000_000
ROUNDS = 3


def script() -> Iterator[str]:
    """Lines for write_capture. A frame has three zones, two samples and a wait. A spike has eight samples more."""
    chance, now_ns = random.Random(1), 0
    yield "thread 1 1 main\n"
    for frame in range(SPIKES * FRAMES_PER_SPIKE):
        yield f"mark 1 {now_ns} \n"
        is_spike = frame % FRAMES_PER_SPIKE == 5
        for zone, samples in ("update", 9 if is_spike else 1), ("draw", 1):
            callee = f"rare_{chance.randrange(20)}" if samples > 1 else f"usual_{chance.randrange(20)}"
            yield f"begin 1 {now_ns} {zone}\n"
            for _ in range(samples):
                yield f"spend 1 {now_ns + MS // 2} 0 {MS} 0 _start;main;tick;{zone};{callee}\n"
                now_ns += MS
            yield f"end 1 {now_ns} \n"
        yield f"begin 1 {now_ns} pace\nspend 1 {now_ns} 4 {MS} 0 _start;main;tick;_nanosleep;[clock_nanosleep]\n"
        now_ns += MS
        yield f"end 1 {now_ns} \n"
    yield f"mark 1 {now_ns} \n"


def measure(board: Scoreboard, folder: Path) -> None:
    board.heading(f"`why` on {SPIKES:,} spikes in {SPIKES * FRAMES_PER_SPIKE:,} frames, with zones, samples and waits")
    capture = folder / "spikes.judder"
    # In pieces, since a child's peak of memory is at least ours.
    with capture.open("wb") as output, subprocess.Popen([BUILD / "tests" / "support" / "write_capture"], text=True,
                                                        stdin=subprocess.PIPE, stdout=output) as writer:
        assert writer.stdin
        writer.stdin.writelines(script())
    groups = report("why", capture, "--limit", "20")["groups"]
    board.show("spikes in the groups that were planted",
               sum(len(group["frames"]) for group in groups if group["name"].startswith("rare_")), "", at_least=SPIKES)
    rounds = [run(JUDDER, "why", capture) for _ in range(ROUNDS)]
    seconds = median(each.cpu_ns for each in rounds) / 1e9
    board.show("memory", max(each.peak_mb for each in rounds), "MB", at_most=200, note=f"{seconds:.2f} s of CPU time")
    if earlier := os.environ.get("JUDDER_BENCH_EARLIER"):
        peer = run(earlier, "why", capture)
        board.show("time against release 0.2.0", seconds * 1e9 / peer.cpu_ns, "x", at_most=1 / 3,
                   note=f"which took {peer.cpu_ns / 1e9:.2f} s and {peer.peak_mb:.0f} MB")
