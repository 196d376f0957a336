"""Records the cases with perf events allowed and denied, and puts their grades on the board."""
import os
import shutil
import textwrap
from collections import Counter
from pathlib import Path

from measure import JUDDER, Scoreboard, hand_to_ordinary_user, report, run, without_perf
from real import assets, finding, games, loops, servers
from real.case import Case
from real.grading import Evidence, Grade, Hitch, Verdict, grade, read_causes
from real.stage import Stage, Way
from real.truth import Truth, find_frames

CASES = {case.name: case for case in games.CASES + servers.CASES + loops.CASES}
MODES = {"perf": ("allowed", 90), "denied": ("denied", 80)}


def chosen(variable: str, names: list[str]) -> list[str]:
    wanted = os.environ.get(variable, "").replace(",", " ").split()
    if unknown := set(wanted) - set(names):
        raise SystemExit(f"{variable} has no {', '.join(unknown)}. Choose from: {' '.join(names)}")
    return wanted or names


def record(case: Case, mode: str, way: Way, capture: Path, folder: Path) -> None:
    programs = folder / "programs"
    if not programs.exists():
        assets.prepare(programs)
    with Stage(programs, capture, [without_perf(folder)] if mode == "denied" else [], way) as stage:
        case.record(stage)
    shutil.copyfile(stage.truth, capture.with_suffix(".truth"))
    capture.chmod(0o644)


def gather(case: Case, capture: Path, *options: str) -> Evidence:
    truth = Truth.parse(capture.with_suffix(".truth").read_text())
    frames = {(row["start_ns"], row["start_ns"] + row["duration_ns"]): row["index"]
              for row in report("frames", capture, *options)["frames"]}
    text = run(JUDDER, "why", capture, *options).output
    longest_ms = {plant: max(end - start for start, end in spans) / 1e6 for plant, spans in truth.spans.items()}
    return Evidence(text, read_causes(text, report("why", capture, *options)["groups"]), find_frames(truth, frames),
                    longest_ms, truth.values, case.innocents)


def explain(capture: Path, hitch: Hitch, verdict: Verdict, evidence: Evidence) -> None:
    level = int(os.environ.get("JUDDER_BENCH_VERBOSE") or 0)
    if level < (3 if verdict.grade == Grade.RIGHT else 2 if hitch.needs else 1):
        return
    frames = sorted(evidence.frames.get(hitch.plant, []))
    tag = f" (needs {hitch.needs})" if hitch.needs else ""
    print(f"{verdict.grade.name} {capture.stem} {hitch.plant}{tag}, frames {frames[:8]}: {verdict.reason}")
    said = "\n".join(cause.text for cause in verdict.causes) or evidence.text.partition("\n")[0]
    print(textwrap.indent(said, "    | "), flush=True)


def show(board: Scoreboard, mode: str, due: Counter[Grade], every: Counter[Grade], has_targets: bool) -> None:
    state, target = MODES[mode]
    for kind in Grade:
        board.show(f"{kind.value}, with perf events {state}", 100 * due[kind] / max(due.total(), 1), "%",
                   at_least=target if kind == Grade.RIGHT and has_targets else None,
                   at_most=0 if kind == Grade.WRONG else None,
                   note=f"{due[kind]} of {due.total()}; with the tagged ones {every[kind]} of {every.total()}"
                        f" ({100 * every[kind] / every.total():.0f} %)")


def measure_way(board: Scoreboard, way: Way, mode: str, captures: Path, folder: Path) -> None:
    due: Counter[Grade] = Counter()
    every: Counter[Grade] = Counter()
    found = finding.Findings()
    for name in chosen("JUDDER_BENCH_CASES", list(CASES)):
        case, capture = CASES[name], captures / f"{name}-{way.value}-{mode}.judder"
        if way != Way.NAMED and case in games.CASES:  # Those need no option anyway.
            continue
        if not os.environ.get("JUDDER_BENCH_GRADE"):
            record(case, mode, way, capture, folder)
        if way != Way.NAMED:
            found.add(case, capture)
        if way == Way.ATTACHED and mode == "denied":  # There are no samples to name a function by.
            continue
        by_default = gather(case, capture)
        for hitch in case.hitches:
            is_offered = hitch.spans_turns and "--frame-source request" in by_default.text
            evidence = gather(case, capture, "--frame-source", "request") if is_offered else by_default
            verdict = grade(hitch, evidence)
            explain(capture, hitch, verdict, evidence)
            every[verdict.grade] += 1
            due[verdict.grade] += not hitch.needs
    if found.cases:
        found.show(board, f"with perf events {MODES[mode][0]}")
    if every:
        show(board, mode, due, every, way == Way.NAMED)


def measure(board: Scoreboard, folder: Path) -> None:
    recorded = os.environ.get("JUDDER_BENCH_GRADE")
    captures = Path(recorded or os.environ.get("JUDDER_BENCH_KEEP") or folder).resolve()
    if not captures.exists() and not recorded:
        captures.mkdir(parents=True)
        hand_to_ordinary_user(captures)
    for way in map(Way, chosen("JUDDER_BENCH_WAYS", [way.value for way in Way])):
        board.heading("What `why` says of hitches planted in real programs" if way == Way.NAMED
                      else f"Frames with no option in real servers and loops, {way.value}")
        for mode in chosen("JUDDER_BENCH_MODES", list(MODES)):
            measure_way(board, way, mode, captures, folder)
