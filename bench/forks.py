"""What a default recording adds to the start of a process, beside `perf record --call-graph dwarf`."""
from pathlib import Path
from statistics import median

from measure import BUILD, JUDDER, Scoreboard, run, without_perf

ROUNDS = 8


def measure(board: Scoreboard, folder: Path) -> None:
    deny = without_perf(folder)
    record: list[object] = [JUDDER, "record", "-o", folder / "forks.judder", "--"]
    perf: list[object] = ["perf", "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "1000", "--call-graph", "dwarf",
                          "--user-callchains", "-o", folder / "perf.data", "--"]
    # The filter that denies perf events has a cost of its own, so it gets a floor of its own.
    ways: list[tuple[str, list[object]]] = [("bare", []), ("judder", record), ("perf", perf), ("denied", [deny]),
                                            ("timers", [deny, *record])]
    rounds = [{name: int(run(*wrapper, BUILD / "bench" / "forks").output) for name, wrapper in ways[::order]}
              for order in (1, -1) * (ROUNDS // 2)]

    def ratio(name: str, floor: str) -> float:
        return median(times[name] / times[floor] for times in rounds)

    board.heading(f"500 forks and execs of /bin/true; medians of {ROUNDS} rounds")
    board.show("bare", median(times["bare"] for times in rounds) / 1e6, "ms")
    board.show("forks under perf", ratio("perf", "bare"), "x bare")
    board.show("forks under judder", ratio("judder", "bare"), "x bare", at_most=1.4)
    board.show("forks under judder, perf events denied", ratio("timers", "denied"), "x bare", at_most=1.4)
