"""What each view of the statistics costs, as ratios to the floor of the same round; that a range of frames and an
update cost what they cover, not what the file holds; and the memory that a million names take."""
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

from measure import BUILD, JUDDER, Scoreboard, run
from zones import ZONES, loop_ns, workload

ROUNDS = 3
PIECES = 40
NAMES = 1_000_000
RANGE = "1000-1199"
VIEWS = ["--view flat", "--view tree", "--view bottom-up", "--view callers --name *", "--view lines", "--view objects",
         "--view stacks --by thread", "--by category", "--by frame", "--hide *1 --depth 2", "--slower-than 1us",
         "--columns call", "--columns frame", "--view tree --by thread --columns all"]


def measure_views(board: Scoreboard, capture: Path, most_floors: float) -> None:
    commands = {view: ["stats", capture, *view.split()] for view in VIEWS}
    commands["diff of its halves"] = ["diff", capture, "--old-frames", "0-9999", "--new-frames", "10000-"]
    ratios, peaks = defaultdict(list), defaultdict(list)
    for _ in range(ROUNDS):
        floor_ns = loop_ns(run(*workload("floor", "empty")))
        for name, command in commands.items():
            result = run(JUDDER, *command)
            ratios[name].append(result.wall_ns / floor_ns)
            peaks[name].append(result.peak_mb)
    for name in commands:
        board.show(name, median(ratios[name]), "x floor", at_most=most_floors, note=f"{max(peaks[name]):.0f} MB")
    board.show("most memory of any view", max(max(each) for each in peaks.values()), "MB", at_most=256)


def update_times(capture: Path, pieces: int, *options: str) -> list[int]:
    return [int(line) for line in run(BUILD / "bench" / "updates", capture, pieces, *options).output.split()]


def measure_range(board: Scoreboard, long: Path, short: Path) -> None:
    board.heading(f"Frames {RANGE} of {ZONES:,} zones, against the same of a tenth as many")
    opened = [median(update_times(capture, 1, "frames", RANGE)[0] for _ in range(9)) for capture in (long, short)]
    board.show("in an open capture", opened[0] / opened[1], "x", at_most=1.5, note=f"{opened[0] / 1e6:.1f} ms")
    walls = [median(run(JUDDER, "stats", capture, "--frames", RANGE).wall_ns for _ in range(9))
             for capture in (long, short)]
    board.show("the whole command", walls[0] / walls[1], "x", at_most=1.5, note=f"{walls[0] / 1e6:.1f} ms")


def measure_updates(board: Scoreboard, capture: Path) -> None:
    board.heading(f"Updates as {ZONES:,} zones arrive in {PIECES} pieces: the last quarter against the first")
    for options in (("view", "tree"), ("columns", "all")):
        rounds = [update_times(capture, PIECES, *options) for _ in range(ROUNDS)]
        times = [median(piece) for piece in zip(*rounds)]
        first, last = fmean(times[:PIECES // 4]), fmean(times[-PIECES // 4:])
        board.show("--{} {}".format(*options), last / first, "x", at_most=1.5, note=f"{last / 1e6:.1f} ms")


def measure_names(board: Scoreboard, folder: Path) -> None:
    old, new = folder / "old.judder", folder / "new.judder"
    for capture in (old, new):
        run(JUDDER, "record", "--no-sample", "--lossless", "-o", capture, "--", BUILD / "bench" / "names", NAMES)
    board.heading(f"Captures of {NAMES:,} zones, each with a name of its own")
    for name, captures, most_mb in (("stats", [new], None), ("diff", [old, new], 500)):
        result = run(JUDDER, name, *captures)
        if f"--limit {NAMES} shows all" not in result.output:
            raise SystemExit(f"{name} has not one row for each name:\n{result.output}")
        board.show(f"memory of {name}", result.peak_mb, "MB", at_most=most_mb, note=f"in {result.wall_ns / 1e9:.1f} s")


def measure(board: Scoreboard, folder: Path) -> None:
    irregular, paths, short = (folder / f"{name}.judder" for name in ("irregular", "paths", "short"))
    for capture, shape, zones in ((irregular, "irregular", ZONES), (paths, "paths", ZONES),
                                  (short, "irregular", ZONES // 10)):
        run(JUDDER, "record", "--no-sample", "--lossless", "-o", capture, "--", *workload("probe", shape, zones))
    board.heading(f"Views of {ZONES:,} zones under four names; medians of {ROUNDS} rounds")
    measure_views(board, irregular, 1)
    board.heading("The same under 5,219 paths in random order")
    measure_views(board, paths, 2)
    measure_range(board, irregular, short)
    measure_updates(board, irregular)
    measure_names(board, folder)
