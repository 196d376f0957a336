"""How often `judder why` gives the right function and kind first, over generated programs."""
import itertools
import os
import random
from collections import Counter
from pathlib import Path

from measure import JUDDER, Scoreboard, report, run, without_perf
from planted import WAYS, generate

PROGRAMS = int(os.environ.get("JUDDER_BENCH_PROGRAMS", "96"))
FIRST_SEED = int(os.environ.get("JUDDER_BENCH_SEED", "0"))
BUILDS = list(itertools.product(["gcc", "clang"], ["-O0", "-O1", "-O2", "-O3"]))


def judge(seed: int, folder: Path, wrapper: list[Path], planted: Counter[str], right: Counter[str]) -> None:
    compiler, level = BUILDS[seed % len(BUILDS)]
    program = generate(seed, random.Random(seed).sample(sorted(WAYS), k=3), vsync=bool(seed // len(BUILDS) % 2))
    run(*program.compile_command(folder, compiler, level))
    capture = folder / "planted.judder"
    run(*wrapper, JUDDER, "record", "-o", capture, "--frame-on", program.tick, "--", folder / "planted")
    spikes = {spike["frame"]: spike["causes"] for spike in report("why", capture)["spikes"]}
    for plant in program.plants:
        for frame in plant.frames:
            cause = (spikes.get(frame) or [{}])[0]
            outcomes = {plant.way: (cause.get("name"), cause.get("kind")) == (plant.function, plant.kind)}
            if plant.behind:
                outcomes["behind"] = cause.get("behind", {}).get("name") == plant.behind
            planted.update(outcomes.keys())
            right.update(what for what, is_right in outcomes.items() if is_right)
            if os.environ.get("JUDDER_BENCH_VERBOSE") and not all(outcomes.values()):
                print(f"seed {seed} {compiler} {level} frame {frame}: {plant.way} {plant.function}, not",
                      cause.get("kind"), cause.get("name"), cause.get("behind", {}).get("name"))


def score(board: Scoreboard, folder: Path, wrapper: list[Path], programs: int, at_least: float | None) -> None:
    planted: Counter[str] = Counter()
    right: Counter[str] = Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + programs):
        judge(seed, folder, wrapper, planted, right)
    for what in sorted(planted):
        board.show(f"  {what}", 100 * right[what] / planted[what], "%", note=f"of {planted[what]}")
    spikes = sum(planted[way] for way in WAYS)
    board.show("right function and kind", 100 * sum(right[way] for way in WAYS) / spikes, "%", at_least=at_least,
               note=f"of {spikes} spikes in {programs} programs")


def measure(board: Scoreboard, folder: Path) -> None:
    board.heading("The first cause of planted spikes of 5 to 20 ms; a spike that was not found counts as wrong")
    score(board, folder, [], PROGRAMS, at_least=95)


def measure_without_perf(board: Scoreboard, folder: Path) -> None:
    board.heading("The same where perf events are denied")
    score(board, folder, [without_perf(folder)], PROGRAMS // 3, at_least=95)
