"""What recording costs, and whether it stays true, with many threads, processors or requests."""
import os
import resource
import signal
import subprocess
import time
from itertools import cycle, islice, permutations
from pathlib import Path
from statistics import median

from measure import BUILD, JUDDER, USER, Scoreboard, report, run, without_perf
from sampling import judder_record, perf_record

PRETENDED_PROCESSORS = 64
REDIS_ROUNDS = 12


def start(*command: object) -> "subprocess.Popen[str]":
    return subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            stderr=subprocess.DEVNULL, text=True, user=USER, group=USER)


def measure_thread_starts(board: Scoreboard, folder: Path) -> None:
    pretence = ["env", f"LD_PRELOAD={BUILD / 'bench' / 'pretend-processors.so'}",
                f"PRETENDED_PROCESSORS={PRETENDED_PROCESSORS}"]
    # perf reads its list of processors from /sys.
    (folder / "processors").write_text(f"0-{PRETENDED_PROCESSORS - 1}\n")
    listed = ["unshare", "--user", "--map-root-user", "--mount", "sh", "-c",
              'for list in online possible; do mount --bind "$0" /sys/devices/system/cpu/$list; done; exec "$@"',
              folder / "processors"]
    perf, program = perf_record(folder), BUILD / "bench" / "thread-starts"
    commands: dict[str, list[object]] = {
        "bare": [program], "judder": [*judder_record(folder), program], "perf": [*perf, program],
        "judder without perf events": [without_perf(folder), *judder_record(folder), program],
        "pretended: one idle event for each processor": [program, PRETENDED_PROCESSORS],
        "pretended: perf": [*listed, *pretence, *perf[:-1], "-m", 16, "--", program],
        "pretended: judder": [*pretence, *judder_record(folder), program]}
    rounds = [{name: int(run(*command).output) for name, command in commands.items()} for _ in range(7)]
    ratios = {name: median(times[name] / times["bare"] for times in rounds) for name in commands}
    board.heading(f"Starting and joining a thread, on this machine and on {PRETENDED_PROCESSORS} pretended processors; "
                  f"medians of {len(rounds)} rounds")
    board.show("bare", median(times["bare"] for times in rounds) / 1000, "us")
    bounds = {"pretended: judder": min(4, ratios["pretended: perf"])}
    for name in list(commands)[1:]:
        board.show(name, ratios[name], "x bare", at_most=bounds.get(name))


def measure_idle_crowd(board: Scoreboard, folder: Path) -> None:
    board.heading("Ten sleeps of 15 ms beside 1,000 idle threads, without perf events")
    run(without_perf(folder), *judder_record(folder), BUILD / "bench" / "idle-crowd", 1000)
    tree = report("stats", folder / "samples.judder", "--of", "waits", "--view", "tree")["rows"]
    found = sum(row["count"] for row in tree if "stall" in row["path"] and row["path"][-1] == "[clock_nanosleep]")
    board.show("sleeps found with their stack", found, "", at_least=10)


def measure_replay(board: Scoreboard, folder: Path) -> None:
    board.heading("64 busy threads at 1,000 Hz, 30 calls deep, replayed into the rings of 64 pretended processors")
    capture, environment = folder / "replay.judder", ["env", f"REPLAY_FOLDER={folder}"]
    kernel = start(*environment, BUILD / "bench" / "replay-threads")
    assert kernel.stdout and kernel.stdout.readline() == "ready\n"
    recorder = start(*environment, f"LD_PRELOAD={BUILD / 'bench' / 'replay-rings.so'}", JUDDER, "record", "-o", capture,
                     "-p", kernel.pid)
    while recorder.poll() is None and b"pause" not in subprocess.run([JUDDER, "stats", capture, "--of", "waits"],
                                                                     capture_output=True, check=False).stdout:
        time.sleep(0.1)
    start_ns = time.monotonic_ns()
    written, dropped = map(int, kernel.communicate("\n")[0].split())
    wall_ns = time.monotonic_ns() - start_ns
    usage: resource.struct_rusage = os.wait4(recorder.pid, 0)[2]
    stats = report("stats", capture, "--of", "samples")
    whole = next(row["count"] for row in stats["rows"] if row["name"] == "copy_stack" and row["count"])
    board.show("samples written", written / wall_ns * 1e6, "k/s")
    board.show("samples missed", dropped + max(written - whole, 0), "", at_most=0)
    board.show("the recorder's CPU time", (usage.ru_utime + usage.ru_stime) * 1e9 / wall_ns, "cores", at_most=1)


def redis_throughput(folder: Path, wrapper: list[object]) -> float:
    socket = folder / "redis.socket"
    server = start(*wrapper, "redis-server", "--port", 0, "--unixsocket", socket, "--save", "", "--dir", folder)
    while not socket.exists() and server.poll() is None:
        time.sleep(0.01)
    time.sleep(0.2)
    rows = run("redis-benchmark", "-s", socket, "-t", "set,get", "-n", 100_000, "--csv").output.splitlines()[1:]
    server.send_signal(signal.SIGTERM)
    server.communicate()
    return len(rows) / sum(1 / float(row.split(",")[1].strip('"')) for row in rows)


def measure_redis(board: Scoreboard, folder: Path) -> None:
    wrappers: dict[str, list[object]] = {
        "bare": [], "with perf events": judder_record(folder),
        "without perf events": [without_perf(folder), *judder_record(folder)]}
    rounds = [{name: redis_throughput(folder, wrappers[name]) for name in order}
              for order in islice(cycle(permutations(wrappers)), REDIS_ROUNDS)]
    board.heading(f"redis under redis-benchmark, SET and GET from 50 clients; medians of {len(rounds)} rounds")
    board.show("bare", median(rates["bare"] for rates in rounds) / 1000, "k/s")
    for name in list(wrappers)[1:]:
        board.show(f"recorded {name}", 100 * median(rates[name] / rates["bare"] for rates in rounds), "%", at_least=95)
