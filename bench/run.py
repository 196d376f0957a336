"""Runs the benchmarks named on the command line, or all of them. Exits with 1 if a target is missed."""
import argparse
import tempfile
from pathlib import Path

import allocations
import causes
import check
import crowds
import forks
import graphics
import idle
import imports
import jvm
import many_spikes
import retention
import rivals
import sampling
import script_stacks
import views
import viewer
import zone_threads
import zones
from measure import Scoreboard, hand_to_ordinary_user
from real import score

BENCHMARKS = {"zones": zones.measure, "views": views.measure,
              "zone-threads": zone_threads.measure,
              "sampling": sampling.measure, "scripts": script_stacks.measure,
              "thread-starts": crowds.measure_thread_starts, "idle-crowd": crowds.measure_idle_crowd,
              "replay": crowds.measure_replay, "redis": crowds.measure_redis,
              "idle": idle.measure, "rivals": rivals.measure,
              "allocations": allocations.measure, "locks": allocations.measure_locks,
              "check": check.measure, "check-pure": check.measure_pure, "check-functions": check.measure_functions,
              "jvm": jvm.measure_slowdown, "jvm-shares": jvm.measure_shares,
              "jvm-attach": jvm.measure_attaching, "jvm-javac": jvm.measure_compiler,
              "forks": forks.measure, "graphics": graphics.measure,
              "imports": imports.measure,
              "viewer": viewer.measure, "viewer-live": viewer.measure_live,
              "retention": retention.measure, "retention-long": retention.measure_long,
              "retention-cap": retention.measure_cap,
              "many-spikes": many_spikes.measure,
              "causes": causes.measure,
              "causes-without-perf": causes.measure_without_perf,
              "real": score.measure}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=BENCHMARKS)
    board = Scoreboard()
    for name in parser.parse_args().only or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="judder-bench-") as folder:
            hand_to_ordinary_user(Path(folder))
            BENCHMARKS[name](board, Path(folder))
    if board.missed:
        raise SystemExit("\nMissed: " + "; ".join(board.missed))


if __name__ == "__main__":
    main()
