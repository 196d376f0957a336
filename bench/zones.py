"""What a zone costs, as ratios to the floor: two clock reads and two stores, measured in the same rounds."""
import shutil
from collections import defaultdict
from pathlib import Path
from statistics import median

from measure import BUILD, JUDDER, Run, Scoreboard, report, run

ZONES = 20_000_000
TRACED_ZONES = 5_000_000  # uftrace writes 32 bytes for each
ROUNDS = 15
TRACED_ROUNDS = 7


def workload(variant: str, shape: str, zones: int = ZONES) -> list[object]:
    return [BUILD / "bench" / f"zones-{variant}", shape, zones]


def loop_ns(result: Run) -> int:
    return int(result.output.split()[0])


def record(capture: Path, shape: str, zones: int = ZONES) -> Run:
    capture.unlink(missing_ok=True)
    return run(JUDDER, "record", "--no-sample", "-o", capture, "--", *workload("probe", shape, zones))


def dropped(capture: Path, zones: int = ZONES) -> int:
    return int(zones - report("info", capture)["series"][0]["count"])


def measure_round(folder: Path) -> dict[str, float]:
    floor_ns = loop_ns(run(*workload("floor", "empty")))
    figures = {"floor": floor_ns / ZONES, "idle": loop_ns(run(*workload("probe", "empty"))) / ZONES}
    for shape in ("empty", "paths"):
        capture = folder / f"{shape}.judder"
        recorded = record(capture, shape)
        figures[f"{shape} thread"] = loop_ns(recorded) / floor_ns
        figures[f"{shape} cpu"] = recorded.cpu_ns / floor_ns
        figures[f"{shape} dropped"] = dropped(capture)
    figures["paths floor"] = loop_ns(run(*workload("floor", "paths"))) / floor_ns
    for shape in ("irregular", "paths"):
        stats = run(JUDDER, "stats", folder / f"{shape}.judder")
        figures[f"{shape} stats"] = stats.wall_ns / floor_ns
        figures[f"{shape} stats memory"] = stats.peak_mb
    figures["frames"] = run(JUDDER, "frames", folder / "irregular.judder").wall_ns / floor_ns
    return figures


def measure_calls_round(folder: Path) -> dict[str, float]:
    program, capture, data = workload("traced", "empty", TRACED_ZONES), folder / "calls.judder", folder / "uftrace.data"
    shutil.rmtree(data, ignore_errors=True)
    recorder = [JUDDER, "record", "--no-sample", "-o", capture, "--calls"]
    prefixes: dict[str, list[object]] = {"bare": [], "uftrace": ["uftrace", "record", "--no-libcall", "-d", data],
                                         "excluded": [*recorder, "--call-exclude", "*", "--"],
                                         "judder": [*recorder, "--"]}
    figures: dict[str, float] = {}
    for name, prefix in prefixes.items():
        result = run(*prefix, *program)
        figures[f"{name} thread"] = loop_ns(result) / TRACED_ZONES
        figures[f"{name} cpu"] = result.cpu_ns / TRACED_ZONES
    figures["dropped"] = dropped(capture, TRACED_ZONES)
    return figures


def measure_calls(board: Scoreboard, folder: Path) -> None:
    rounds = [measure_calls_round(folder) for _ in range(TRACED_ROUNDS)]
    middle = {name: median(figures[name] for figures in rounds) for name in rounds[0]}
    capture, data = folder / "calls.judder", folder / "uftrace.data"
    board.heading(f"{TRACED_ZONES:,} empty calls through -finstrument-functions; medians of {TRACED_ROUNDS} rounds")
    board.show("not recorded", middle["bare thread"], "ns")
    for key, what in (("thread", "in the thread"), ("cpu", "CPU of program and recorder")):
        own, peer = middle[f"judder {key}"], middle[f"uftrace {key}"]
        board.show(f"a call, {what}", own / peer, "x peer", at_most=0.4, note=f"{own:.1f} ns; uftrace {peer:.1f} ns")
    board.show("dropped in all rounds", sum(figures["dropped"] for figures in rounds), "calls", at_most=0)
    board.show("an excluded call, in the thread", middle["excluded thread"], "ns")
    board.show("size", capture.stat().st_size / TRACED_ZONES, "B/call",
               note=f"uftrace {sum(file.stat().st_size for file in data.iterdir()) / TRACED_ZONES:.1f}")
    board.show("stats", run(JUDDER, "stats", capture).wall_ns / TRACED_ZONES, "ns/call",
               note=f"uftrace report {run('uftrace', 'report', '-d', data).wall_ns / TRACED_ZONES:.1f}")


def measure_memory(board: Scoreboard, folder: Path) -> None:
    board.heading("Peak memory, shared memory included")
    capture = folder / "long.judder"
    for zones in (ZONES, 10 * ZONES):
        recorded = record(capture, "empty", zones)
        board.show(f"program, {zones:,} zones", int(recorded.output.split()[1]) / 1000, "MB", at_most=64)
        board.show(f"recorder, {zones:,} zones", recorded.peak_mb, "MB", at_most=128)
        board.show(f"dropped of {zones:,} zones", dropped(capture, zones), "zones", at_most=0)


def measure(board: Scoreboard, folder: Path) -> None:
    record(folder / "irregular.judder", "irregular")
    rounds = defaultdict(list)
    for _ in range(ROUNDS):
        for name, value in measure_round(folder).items():
            rounds[name].append(value)
    middle = {name: median(values) for name, values in rounds.items()}

    def bytes_each(shape: str) -> float:
        return (folder / f"{shape}.judder").stat().st_size / (ZONES - dropped(folder / f"{shape}.judder"))

    board.heading(f"{ZONES:,} zones under four names; medians of {ROUNDS} rounds")
    board.show("the floor", middle["floor"], "ns")
    board.show("not recorded", middle["idle"], "ns", at_most=1)
    board.show("in the thread", middle["empty thread"], "x floor", at_most=1.05)
    board.show("CPU of program and recorder", middle["empty cpu"], "x floor", at_most=1.3)
    board.show("dropped in all rounds", sum(rounds["empty dropped"]), "zones", at_most=0)
    board.show("size, irregular", bytes_each("irregular"), "B/zone", at_most=1)
    board.show("stats, irregular", middle["irregular stats"], "x floor", at_most=0.05)
    board.show("stats, memory", middle["irregular stats memory"], "MB", at_most=128)
    board.show("frames", middle["frames"], "x floor")
    board.heading("The same under 5,219 paths in random order")
    board.show("the floor with the choice of names", middle["paths floor"], "x floor")
    board.show("in the thread, with the choice of names", middle["paths thread"], "x floor")
    board.show("CPU of program and recorder", middle["paths cpu"], "x floor")
    board.show("dropped in all rounds", sum(rounds["paths dropped"]), "zones")
    board.show("size", bytes_each("paths"), "B/zone")
    board.show("stats", middle["paths stats"], "x floor")
    measure_memory(board, folder)
    measure_calls(board, folder)
