"""How true and how dear the stacks of scripts are. The programs in scripts/ measure their own time and shares."""
import json
import shutil
import subprocess
from collections import Counter
from dataclasses import dataclass
from itertools import cycle, islice, permutations
from os import environ
from pathlib import Path
from statistics import median
from typing import Callable

from measure import JUDDER, Scoreboard, report, run, without_perf

SOURCE = Path(__file__).resolve().parents[1]
FUNCTIONS = ("heavy", "medium", "light")
ROUNDS = 24
SHORT_RUN, LONG_RUN = 200, 4000  # rounds of about 1 ms


@dataclass
class Runtime:
    language: str
    prepare: Callable[[Path], list[object]]  # gives the command, but for its number of rounds


def conda(name: str) -> Path:
    return Path(subprocess.check_output([SOURCE / "scripts" / "install-runtimes", name], text=True).strip()) / name


def program(folder: Path, name: str) -> Path:
    return Path(shutil.copy(SOURCE / "bench" / "scripts" / name, folder))


def interpreted(source: str, *command: object) -> Callable[[Path], list[object]]:
    return lambda folder: [*command, program(folder, source)]


def for_mono(folder: Path) -> list[object]:
    run("mcs", "-optimize", "-debug", f"-out:{folder / 'Shares.exe'}", program(folder, "Shares.cs"))
    return ["mono", folder / "Shares.exe"]


def for_dotnet(folder: Path) -> list[object]:
    """The compiler is called directly, which needs no NuGet."""
    root, output = conda("dotnet8") / "lib" / "dotnet", folder / "Shares.dll"
    environ.update(DOTNET_CLI_TELEMETRY_OPTOUT="1", DOTNET_SYSTEM_GLOBALIZATION_INVARIANT="1")
    references = [f"-r:{file}" for file in root.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")]
    run(root / "dotnet", next(root.glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo", "-optimize", "-debug:portable",
        *references, f"-out:{output}", program(folder, "Shares.cs"))
    output.with_suffix(".runtimeconfig.json").write_text(
        json.dumps({"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"}}}))
    return [root / "dotnet", output]


RUNTIMES = {
    "python": Runtime("Python", interpreted("shares.py", "/usr/bin/python3")),
    "luajit": Runtime("Lua", interpreted("shares.lua", "luajit")),
    "luajit-interpreted": Runtime("Lua", interpreted("shares.lua", "luajit", "-joff")),
    "lua": Runtime("Lua", interpreted("shares.lua", "lua5.4")),
    "node": Runtime("JavaScript", interpreted("shares.js", "node")),
    "dotnet": Runtime(".NET", for_dotnet),
    "mono": Runtime(".NET", for_mono),
}


def recorder(folder: Path, *options: str) -> list[object]:
    return [JUDDER, "record", "-o", folder / "script.judder", *options, "--"]


def py_spy(folder: Path) -> list[object]:
    return [conda("py-spy") / "bin" / "py-spy", "record", "--rate", 1000, "--format", "raw", "--nolineno",
            "--output", folder / "spy.txt", "--"]


def figures(*command: object) -> list[float]:
    """py-spy writes to the same output, and may end with a complaint that its child is gone."""
    output = run("sh", "-c", '"$@" || [ "${1##*/}" = py-spy ]', "sh", *command).output
    return [float(word) for word in next(line for line in output.splitlines() if line[:1].isdigit()).split()]


def largest_error(times: Counter[str], truth: list[float]) -> float:
    total = sum(times[name] for name in FUNCTIONS)
    return max(abs(100 * times[name] / total - share) for name, share in zip(FUNCTIONS, truth))


def measure_stacks(board: Scoreboard, folder: Path, runtime: Runtime, command: list[object], is_denied: bool) -> None:
    wrapper: list[object] = [without_perf(folder)] if is_denied else []
    truth = figures(*wrapper, *recorder(folder), *command, LONG_RUN * (2 if is_denied else 1))[1:]
    rows = report("stats", folder / "script.judder", "--of", "samples", "--view", "tree")["rows"]
    times: Counter[str] = Counter()
    missed = found = 0
    for row in rows:
        times[row["name"].rpartition(".")[2].lower()] += row["total"]
    scripts = {row["name"] for row in rows if row["module"] == runtime.language and row["file"]}
    for row in rows:
        is_missed = f"[{runtime.language}]" in row["path"]
        missed += row["self"] * is_missed
        found += row["self"] * (not is_missed and bool(scripts.intersection(row["path"])))
    suffix = ", without perf events" if is_denied else ""
    board.show(f"largest error of a share{suffix}", largest_error(times, truth), "points", at_most=3)
    board.show(f"script's samples with its stack{suffix}", 100 * found / (found + missed), "%", at_least=98)


def measure_py_spy(board: Scoreboard, folder: Path, command: list[object]) -> None:
    truth = figures(*py_spy(folder), *command, LONG_RUN)[1:]
    times: Counter[str] = Counter()
    for line in (folder / "spy.txt").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        times.update({function.partition(" ")[0]: int(count) for function in stack.split(";")})
    board.show("largest error of a share, py-spy", largest_error(times, truth), "points")


def measure_slowdown(board: Scoreboard, folder: Path, command: list[object], has_py_spy: bool) -> None:
    wrappers: dict[str, list[object]]
    wrappers = {"bare": [], "native": recorder(folder, "--no-scripts"), "judder": recorder(folder)}
    wrappers |= {"py-spy": py_spy(folder)} if has_py_spy else {}
    rounds = [{name: figures(*wrappers[name], *command, SHORT_RUN)[0] for name in order}
              for order in islice(cycle(permutations(wrappers)), ROUNDS)]

    def points_over(name: str, other: str) -> float:
        return 100 * median((times[name] - times[other]) / times["bare"] for times in rounds)
    if has_py_spy:
        board.show("slowdown under py-spy", points_over("py-spy", "bare"), "%")
    board.show("slowdown under judder", points_over("judder", "bare"), "%",
               at_most=points_over("py-spy", "bare") if has_py_spy else None)
    board.show("slowdown over native sampling", points_over("judder", "native"), "points", at_most=1)


def measure(board: Scoreboard, folder: Path) -> None:
    for name in environ.get("JUDDER_BENCH_RUNTIMES", "").replace(",", " ").split() or RUNTIMES:
        board.heading(f"Functions of 60, 30 and 10 % in {name}, at 1,000 Hz; slowdowns are medians of {ROUNDS} rounds")
        has_conda = shutil.which("micromamba") is not None
        if name in ("python", "dotnet") and not has_conda:
            board.show("programs from conda-forge, which need micromamba", 0, "", at_least=1)
        if name == "dotnet" and not has_conda:
            continue
        command = RUNTIMES[name].prepare(folder)
        for is_denied in False, True:
            measure_stacks(board, folder, RUNTIMES[name], command, is_denied)
        if name == "python" and has_conda:
            measure_py_spy(board, folder, command)
        measure_slowdown(board, folder, command, name == "python" and has_conda)
