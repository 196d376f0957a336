"""How fast Chrome JSON becomes a capture, beside Node's JSON.parse, and how that grows with the file."""
import os
import random
from collections.abc import Callable
from pathlib import Path
from statistics import median

from measure import JUDDER, Run, Scoreboard, report, run

ROUNDS = 5
FILE_BYTES = 200_000_000
ERA = "@@@"  # the leading digits of every time, so that one stretch of events can be repeated later and later
PARSE = """const text = require("fs").readFileSync(process.argv[1], "utf8"), start = process.hrtime.bigint();
const events = JSON.parse(text).traceEvents;
console.log(String(process.hrtime.bigint() - start), events.length);"""

# Takes the thread, name, start and duration of a zone, and gives its events.
Style = Callable[[int, str, int, int], list[str]]


def like_chrome(tid: int, name: str, start: int, duration: int) -> list[str]:
    common = f'"cat":"toplevel,engine","name":"{name}","pid":4711,"tid":{tid}'
    if start % 4:
        arguments = f'"src_file":"../../engine/{name}.cc","items":{start % 97}' if start % 2 else ""
        return [f'{{"args":{{{arguments}}},{common},"ph":"X","ts":{ERA}{start:09},"dur":{duration},'
                f'"tts":{start // 2},"tdur":{duration}}}']
    return [f'{{"args":{{}},{common},"ph":"{phase}","ts":{ERA}{time:09},"tts":{time // 2}}}'
            for phase, time in (("B", start), ("E", start + duration))]


def bare(tid: int, name: str, start: int, duration: int) -> list[str]:
    return [f'{{"name":"{name}","ph":"X","ts":{ERA}{start:09},"dur":{duration},"pid":1,"tid":{tid}}}']


def write_trace(path: Path, style: Style, size: int) -> int:
    """Eight threads of zones three deep, each written when it ends. Returns how many zones there are."""
    rng = random.Random(1)
    zones: list[list[str]] = []

    def add_zone(tid: int, start: int, depth: int) -> int:
        end = start + rng.randrange(1, 30)
        for _ in range(rng.randrange(1, 6) if depth < 3 else 0):
            end = add_zone(tid, end, depth + 1) + rng.randrange(1, 5)
        zones.append(style(tid, f"step_{depth}_{rng.randrange(40)}", start, end - start))
        return end

    for frame in range(100):
        for tid in range(8):
            add_zone(4711 + tid, frame * 16_667, 1)
    stretch = "".join(f"{event},\n" for events in zones for event in events)
    repeats = -(-size // len(stretch))
    with path.open("w") as file:
        file.write('{"traceEvents":[\n')
        for era in range(repeats):
            file.write(stretch.replace(ERA, str(100 + era)))
        file.write("{}]}\n")
        file.flush()
        os.fsync(file.fileno())  # or the kernel writes it out during the measurement
    return repeats * len(zones)


def convert(trace: Path) -> Run:
    return run(JUDDER, "convert", trace, "-o", trace.with_suffix(".judder"))


def check_count(trace: Path, zones: int) -> None:
    found = report("info", trace.with_suffix(".judder"))["series"][0]["count"]
    if found != zones:
        raise SystemExit(f"{trace} has {zones} zones, but its capture has {found}")


def race_node(board: Scoreboard, trace: Path, style: Style) -> float:
    """Returns judder's time for a byte."""
    zones = write_trace(trace, style, FILE_BYTES)
    rounds = [(int(run("node", "-e", PARSE, trace).output.split()[0]), convert(trace)) for _ in range(ROUNDS)]
    check_count(trace, zones)
    wall_ns = median(ours.wall_ns for _, ours in rounds)
    board.show("JSON.parse, without reading the file", median(node_ns for node_ns, _ in rounds) / 1e9, "s")
    board.show("judder convert", wall_ns / 1e9, "s",
               note=f"{median(ours.cpu_ns for _, ours in rounds) / 1e9:.2f} s of CPU; {zones:,} zones")
    board.show(f"convert against JSON.parse, {style.__name__.replace('_', ' ')}",
               median(node_ns / ours.wall_ns for node_ns, ours in rounds), "x as fast", at_least=1.5)
    board.show("memory", max(ours.peak_mb for _, ours in rounds), "MB", at_most=256)
    return wall_ns / trace.stat().st_size


def measure(board: Scoreboard, folder: Path) -> None:
    trace = folder / "trace.json"
    board.heading(f"200 MB of the barest complete events; medians of {ROUNDS} rounds")
    race_node(board, trace, bare)
    board.heading(f"200 MB of events as Chrome writes them; medians of {ROUNDS} rounds")
    byte_ns = race_node(board, trace, like_chrome)
    board.heading("Ten times that file; median of 3 rounds")
    zones = write_trace(trace, like_chrome, 10 * FILE_BYTES)
    rounds = [convert(trace) for _ in range(3)]
    check_count(trace, zones)
    wall_ns = median(large.wall_ns for large in rounds)
    board.show("time, against the small file", wall_ns / byte_ns / trace.stat().st_size * 10, "x", at_most=12,
               note=", ".join(f"{large.wall_ns / 1e9:.1f} s" for large in rounds))
    board.show("memory for ten times the file", max(large.peak_mb for large in rounds), "MB", at_most=1000)
