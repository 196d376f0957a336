"""The all-night recorder: an hour's and a night's worth of frames at 120 Hz, run at full speed. Nothing is recorded
with --lossless, so a recorder that stalls shows as missing frames and zones."""
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from measure import BUILD, JUDDER, USER, Scoreboard, report, run
from viewer import load_first_picture, ms_since, serving

PROGRAM = BUILD / "bench" / "retention"
HOUR_FRAMES = 120 * 3600
NIGHT_FRAMES = 3_500_000


def own_memory_mb(pid: int) -> float:
    """Without the memory that it shares with the program, which has a fixed size."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(int(line.split()[1]) / 1000 for line in lines if line.startswith("RssAnon:"))


def record(capture: Path, frames: int, zones: int, *flags: str) -> tuple[dict[int, str], list[float], int]:
    """Gives the planted zones by frame, the recorder's memory over time, and the largest size that the file had."""
    command = list(map(str, (JUDDER, "record", *flags, "-o", capture, "--", PROGRAM, frames, zones)))
    memory_mb, largest_bytes = [], 0
    with tempfile.TemporaryFile("w+") as output:
        with subprocess.Popen(command, stdout=output, user=USER, group=USER) as recorder:
            while recorder.poll() is None:
                memory_mb.append(own_memory_mb(recorder.pid))
                largest_bytes = max(largest_bytes, capture.stat().st_size if capture.exists() else 0)
                time.sleep(0.02)
        if recorder.returncode:
            raise SystemExit(f"{command} ended with status {recorder.returncode}")
        output.seek(0)
        planted = {int(frame): zone for frame, zone in map(str.split, output)}
    return planted, memory_mb, max(largest_bytes, capture.stat().st_size)


def check_capture(board: Scoreboard, capture: Path, planted: dict[int, str], frames: int, zones: int) -> None:
    spikes = report("why", capture)["spikes"]
    blamed = {spike["frame"]: spike["causes"][0]["zone"] for spike in spikes if spike["causes"]}
    board.show("planted spikes explained", sum(blamed.get(frame) == zone for frame, zone in planted.items()), "of 20",
               at_least=20)
    info = report("info", capture)
    board.show("frames without a time", abs(frames - info["frames"]), "", at_most=0)
    board.show("zones missing from the totals", abs(frames * zones + len(planted) - info["series"][0]["count"]), "",
               at_most=0, note=f"{info['detail']['detailed_frames']:,} frames in detail")


def time_reading(board: Scoreboard, capture: Path) -> None:
    for name in ("why", "frames", "stats"):
        runs = [run(JUDDER, name, capture) for _ in range(3)]
        board.show(f"judder {name}", statistics.median(each.wall_ns for each in runs) / 1e6, "ms",
                   note=f"{runs[0].peak_mb:.0f} MB")
    start_ns = time.monotonic_ns()
    with serving("view", "--no-open", capture) as (client, _):
        load_first_picture(client)
        board.show("the viewer's first picture", ms_since(start_ns), "ms", at_most=1000)


def measure(board: Scoreboard, folder: Path) -> None:
    capture = folder / "hour.judder"
    board.heading(f"--keep-slow 20ms on {HOUR_FRAMES:,} frames of 1,000 zones")
    planted, memory_mb, largest_bytes = record(capture, HOUR_FRAMES, 1000, "--keep-slow", "20ms")
    check_capture(board, capture, planted, HOUR_FRAMES, 1000)
    board.show("file", largest_bytes / 1e6, "MB", at_most=20)
    quarter = len(memory_mb) // 4
    early_mb, late_mb = max(memory_mb[:2 * quarter]), max(memory_mb[2 * quarter:])
    board.show("most memory in the second half, against the first", late_mb / early_mb, "x", at_most=1.1,
               note=f"{early_mb:.0f} MB, then {late_mb:.0f} MB")
    time_reading(board, capture)


def measure_long(board: Scoreboard, folder: Path) -> None:
    capture = folder / "retention.judder"
    board.heading(f"--keep-slow 20ms on {NIGHT_FRAMES:,} frames of 10 zones")
    planted, _, largest_bytes = record(capture, NIGHT_FRAMES, 10, "--keep-slow", "20ms")
    check_capture(board, capture, planted, NIGHT_FRAMES, 10)
    board.show("file", largest_bytes / 1e6, "MB")
    time_reading(board, capture)

    board.heading("The same with --keep-slow auto --max-size 1M")
    capture = folder / "capped.judder"
    planted, _, largest_bytes = record(capture, NIGHT_FRAMES, 10, "--keep-slow", "auto", "--max-size", "1M")
    check_capture(board, capture, planted, NIGHT_FRAMES, 10)
    board.show("largest size seen, against the cap", largest_bytes / (1 << 20), "x", at_most=1)


def measure_cap(board: Scoreboard, folder: Path) -> None:
    capture, frames = folder / "capped.judder", HOUR_FRAMES // 2
    board.heading(f"--max-size 32M alone on {frames:,} frames of 1,000 zones")
    planted, memory_mb, largest_bytes = record(capture, frames, 1000, "--max-size", "32M")
    check_capture(board, capture, planted, frames, 1000)
    board.show("largest size seen, against the cap", largest_bytes / (32 << 20), "x", at_most=1)
    board.show("most memory", max(memory_mb), "MB")
