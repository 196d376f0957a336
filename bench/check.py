"""How often `judder check` fails an unchanged program, and how often it names a part that does a fifth more work."""
import json
import subprocess
from collections import Counter
from pathlib import Path

from measure import BUILD, JUDDER, Scoreboard, run

PARTS = ["physics", "find_paths", "sort_sprites", "draw", "mix_audio", "run_scripts"]
# A baseline is this many rounds older than the run, since the machine changes little from one run to the next.
AGE = 7


def outcome(capture: Path, baseline: Path, slower: str | None = None) -> str:
    command = [str(word) for word in (JUDDER, "check", capture, "--baseline", baseline, "--format", "json")]
    result = json.loads(subprocess.run(command, capture_output=True).stdout)
    failed = [finding["name"] for finding in result["findings"] if finding["verdict"] == "fail" and finding["name"]]
    return "named" if failed[:1] == [slower] else str(result["verdict"])


def score(board: Scoreboard, folder: Path, pairs: int, program: str, frames: int, mix: str, *flags: str,
          has_targets: bool = False) -> None:
    def record(seed: int, *slower: str) -> Path:
        capture = folder / f"{seed}.judder"
        run(JUDDER, "record", "-o", capture, *flags, "--", BUILD / "bench" / program, frames, seed, mix, *slower)
        return capture

    parts = [PARTS[pair % len(PARTS)] for pair in range(pairs)]
    rounds = [(record(2 * pair), record(2 * pair + 1, part)) for pair, part in enumerate(parts)]
    unchanged = Counter(outcome(rounds[pair][0], rounds[pair - AGE][0]) for pair in range(pairs))
    changed = Counter(outcome(rounds[pair][1], rounds[pair - AGE][0], parts[pair]) for pair in range(pairs))
    board.show("unchanged pairs that fail", 100 * unchanged["fail"] / pairs, "%", at_most=2 if has_targets else None,
               note=f"of {pairs}; {unchanged['inconclusive']} inconclusive")
    board.show("slower parts that fail and are named first", 100 * changed["named"] / pairs, "%",
               at_least=90 if has_targets else None,
               note=f"of {pairs}; {changed['inconclusive']} inconclusive, {changed['pass']} passed")


def measure(board: Scoreboard, folder: Path) -> None:
    board.heading("check against one baseline: six zones of blended work, in 400 frames of about 1 ms")
    score(board, folder, 100, "steady-game", 400, "blended", has_targets=True)


def measure_pure(board: Scoreboard, folder: Path) -> None:
    board.heading("The hardest case: each zone leans on one unit of the processor, and so drifts in its own way")
    score(board, folder, 48, "steady-game", 400, "pure")


def measure_functions(board: Scoreboard, folder: Path) -> None:
    board.heading("Blended work without zones: functions that share their helpers, from about 8,000 samples")
    score(board, folder, 24, "steady-game-without-zones", 800, "blended", "--hz", "10000")
