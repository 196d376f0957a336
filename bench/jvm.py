"""What the JVM's agent costs and how right it is, beside the JDK's Flight Recorder at the same rate."""
import json
import random
import shutil
import subprocess
from collections import Counter
from pathlib import Path
from statistics import median

from measure import BUILD, JUDDER, USER, Scoreboard, report, run

ROUNDS = 11
SHORT_RUN = 500  # about a second
LONG_RUN = 15_000  # 2,500 samples or more, so that chance moves a share by about one point
CYCLES = 200
PLANTED = {"large": 60, "medium": 30, "small": 10}
PACKAGES, CLASSES, METHODS = 20, 50, 12
COMPILER = "com.sun.tools.javac.main.JavaCompiler."
PHASES = ("parseFiles", "enterTrees", "attribute", "flow", "desugar", "generate")


def java(folder: Path, program: str) -> list[object]:
    source = shutil.copy(Path(__file__).with_name(f"{program}.java"), folder)
    run("javac", source)
    return ["java", "-cp", folder, program]


def judder_record(capture: Path, hz: int | None = None) -> list[object]:
    return [JUDDER, "record", "-o", capture, "--jvm", *(["--hz", hz] if hz else [])]


def under_flight_recorder(command: list[object], file: Path) -> list[object]:
    """Its settings "profile" sample every 10 ms."""
    return [command[0], f"-XX:StartFlightRecording=settings=profile,filename={file}", "-Xlog:jfr+startup=off",
            *command[1:]]


def measure_slowdown(board: Scoreboard, folder: Path) -> None:
    bare = [*java(folder, "Shares"), SHORT_RUN]
    commands = {"bare": bare, "Flight Recorder": under_flight_recorder(bare, folder / "flight.jfr"),
                "judder": [*judder_record(folder / "java.judder"), "--", *bare],
                "judder with frames": [*judder_record(folder / "java.judder"), "--frame-on", "Shares.round", "--",
                                       *bare]}
    rounds = [{name: int(run(*command).output) for name, command in commands.items()} for _ in range(ROUNDS)]
    board.heading(f"A Java loop after its warm-up, with each tool's default rate; medians of {ROUNDS} rounds")
    for name in list(commands)[1:]:
        slowdown = 100 * median(times[name] / times["bare"] - 1 for times in rounds)
        board.show(f"slowdown under {name}", slowdown, "%", at_most=3 if name == "judder" else None)


def show_shares(board: Scoreboard, tool: str, counts: Counter[str], at_most: float | None) -> None:
    total = sum(counts[name] for name in PLANTED)
    shares = {name: 100 * counts[name] / total for name in PLANTED}
    board.show(f"largest error, {tool}", max(abs(shares[name] - PLANTED[name]) for name in PLANTED), "points",
               at_most=at_most, note=", ".join(f"{share:.1f}" for share in shares.values()) + f" % of {total} samples")


def measure_shares(board: Scoreboard, folder: Path) -> None:
    bare, capture, flight = [*java(folder, "Shares"), LONG_RUN], folder / "java.judder", folder / "flight.jfr"
    board.heading("Methods planted to take 60, 30 and 10 %, at each tool's default rate")
    run(*under_flight_recorder(bare, flight))
    events = json.loads(run("jfr", "print", "--json", "--events", "jdk.ExecutionSample", flight).output)
    show_shares(board, "Flight Recorder", Counter(frame["method"]["name"] for event in events["recording"]["events"]
                                                  for frame in event["values"]["stackTrace"]["frames"]), None)
    run(*judder_record(capture), "--", *bare)
    rows = report("stats", capture, "--of", "samples")["rows"]
    show_shares(board, "judder", Counter({row["name"].removeprefix("Shares."): row["count"] for row in rows}), 3)


def measure_attaching(board: Scoreboard, folder: Path) -> None:
    capture, whole = folder / "java.judder", 0
    with subprocess.Popen([str(word) for word in java(folder, "Churn")], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, user=USER, group=USER, cwd=folder) as jvm:
        assert jvm.stdout and jvm.stdout.readline() == "ready\n"
        try:
            for _ in range(CYCLES):
                run(*judder_record(capture, 1000), "--alloc", "--locks", "--duration", "100ms", "-p", jvm.pid)
                rows = report("stats", capture, "--of", "samples")["rows"]
                whole += any(row["name"].startswith("Churn") for row in rows)
        finally:
            has_ended_well = jvm.communicate("\n")[0] == "done\n" and not jvm.returncode
    board.heading("Attaching with --alloc and --locks to a JVM that churns threads, objects, locks and classes")
    board.show("cycles with Java stacks, the JVM unharmed", whole * has_ended_well, "cycles", at_least=CYCLES)


def generate_sources(root: Path) -> list[Path]:
    """Generic classes with lambdas, streams and switches, which use each other."""
    chance, files = random.Random(1), []
    for package in range(PACKAGES):
        (root / f"p{package}").mkdir(parents=True)
        for number in range(CLASSES):
            lines = [f"package p{package};", "import java.util.*;", "import java.util.stream.*;",
                     f"public class C{number}<T extends Comparable<T>> {{"]
            for method in range(METHODS):
                other = f"p{chance.randrange(PACKAGES)}.C{chance.randrange(CLASSES)}"
                lines += [f"  public Map<String, List<T>> m{method}(List<T> items, int depth) {{",
                          f"    if (depth > {method}) return new {other}<T>().m{chance.randrange(METHODS)}(items, 0);",
                          "    int sum = 0;",
                          "    for (T item : items)",
                          "      switch (item.hashCode() % 3) { case 0 -> sum++; case 1 -> sum *= 2; default -> {} }",
                          '    String label = "sum " + sum + " of " + items.size();',
                          "    return items.stream().filter(item -> item.compareTo(items.get(0)) > 0).sorted()",
                          "        .collect(Collectors.groupingBy(item -> label + item));",
                          "  }"]
            files.append(root / f"p{package}" / f"C{number}.java")
            files[-1].write_text("\n".join([*lines, "}", ""]))
    return files


def measure_compiler(board: Scoreboard, folder: Path) -> None:
    files, capture, picture = generate_sources(folder / "sources"), folder / "javac.judder", folder / "javac.svg"
    recorded = run(*judder_record(capture), "--", "javac", "-d", folder / "classes", *files)
    run(JUDDER, "convert", capture, "--of", "samples", "-o", picture)
    shutil.copy(picture, BUILD)
    stats = report("stats", capture, "--of", "samples", "--thread", "main")
    shares = {row["name"]: 100 * row["total"] / stats["total"] for row in stats["rows"]}
    board.heading(f"javac on {len(files):,} generated classes; its flame graph is {BUILD / picture.name}")
    board.show("CPU time in samples, of all that was used", 100 * report("stats", capture, "--of", "samples")["total"]
               / recorded.cpu_ns, "%", at_least=70, at_most=100, note="the rest is judder's own")
    board.show("main thread: stacks that reach javac's main", shares["com.sun.tools.javac.Main.main"], "%", at_least=85)
    board.show("main thread: no stack", shares.get("[no stack]", 0), "%")
    for phase in PHASES:
        board.show(f"main thread: {phase}", shares.get(COMPILER + phase, 0), "%",
                   at_least=40 if phase == "attribute" else 0.1)
