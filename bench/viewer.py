"""How quickly the viewer's server answers, on a large capture and while live. Times are a client's, and include
reading and parsing the reply."""
import http.client
import json
import random
import re
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlencode, urlsplit

from measure import BUILD, JUDDER, USER, Scoreboard, report, run

GAME = BUILD / "bench" / "busy-game"
FRAMES = 10_000
WIDTH = 1600
MOVES = 400
LIVE_FRAMES = 1200


class Client:
    def __init__(self, address: str) -> None:
        self.address = address
        self.connection = http.client.HTTPConnection(urlsplit(address).netloc)
        self.largest_bytes = 0

    def fetch(self, target: str, method: str = "GET") -> bytes:
        self.connection.request(method, target)
        response = self.connection.getresponse()
        body = response.read()
        if response.status != 200:
            raise SystemExit(f"{target}: {body.decode()}")
        return body

    def ask(self, route: str, method: str = "GET", **parameters: object) -> Any:
        body = self.fetch(f"/api/{route}?{urlsplit(self.address).query}&{urlencode(parameters)}", method)
        self.largest_bytes = max(self.largest_bytes, len(body))
        return json.loads(body)

    def timeline(self, **parameters: object) -> Any:
        return self.ask("timeline", "GET", width=WIDTH, **parameters)


@contextmanager
def serving(*arguments: object, output: IO[str] | None = None) -> Iterator[tuple[Client, int]]:
    """Gives a client and the server's pid."""
    with subprocess.Popen([str(word) for word in (JUDDER, *arguments)], stdout=output or subprocess.PIPE,
                          stderr=subprocess.PIPE, text=True, user=USER, group=USER) as process:
        try:
            lines: Iterable[str] = process.stdout or process.stderr or []
            yield Client(next(match[0] for line in lines if (match := re.search(r"http://\S+", line)))), process.pid
        finally:
            process.terminate()


@contextmanager
def in_background(address: str, requests: list[tuple[str, dict[str, object]]]) -> Iterator[None]:
    """Repeats slow requests meanwhile, each time for a slightly different selection, so that none is kept."""
    is_over = threading.Event()

    def repeat() -> None:
        client, count = Client(address), 0
        while not is_over.is_set():
            route, parameters = requests[count % len(requests)]
            client.ask(route, "GET", skip=f"{(count := count + 1)}ns", **parameters)
    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def ms_since(start_ns: int) -> float:
    return (time.monotonic_ns() - start_ns) / 1e6


def p95(values: list[float]) -> float:
    return sorted(values)[(len(values) * 95 + 99) // 100 - 1]


def load_first_picture(client: Client) -> Any:
    for file in ("/", "/app.js", "/app.css"):
        client.fetch(file)
    state = client.ask("state")
    while not state["count"]:
        state = client.ask("state", after=state["version"])
    client.ask("strip", width=WIDTH)
    client.timeline()
    return state


def time_moves(client: Client, duration_ns: int) -> dict[str, list[float]]:
    """Zooms go to any place, at any scale from 10 us to the whole capture, and each is followed by a pan."""
    chance = random.Random(1)
    times: dict[str, list[float]] = {"step": [], "zoom": [], "pan": []}
    for _ in range(MOVES):
        client.ask("navigator", "POST", go=chance.randrange(FRAMES))
        start_ns = time.monotonic_ns()
        client.ask("navigator", "POST", do="next")
        client.timeline()
        times["step"].append(ms_since(start_ns))
        length_ns = int(10_000 * (duration_ns / 10_000) ** chance.random())
        left_ns = chance.randrange(duration_ns - length_ns + 1)
        for move, shift_ns in (("zoom", 0), ("pan", length_ns // 4)):
            start_ns = time.monotonic_ns()
            client.timeline(time=f"{left_ns + shift_ns}ns-{left_ns + shift_ns + length_ns}ns")
            times[move].append(ms_since(start_ns))
    return times


def time_slow_routes(board: Scoreboard, client: Client) -> None:
    requests: list[tuple[str, str, dict[str, object]]] = [
        ("why of one frame", "why", {"frame": 96}), ("why of all spikes", "why", {}),
        ("flame graph of all", "flame", {}), ("table of all", "stats", {}),
        ("one zone across all frames", "plot", {"of": "zone", "name": "entity"}),
        ("values", "plot", {"of": "values"}), ("the end of the log", "log", {"last": ""})]
    for what, route, parameters in requests:
        start_ns = time.monotonic_ns()
        client.ask(route, "GET", **parameters)
        board.show(what, ms_since(start_ns), "ms")


def fill_whole_timeline(client: Client) -> None:
    """In few enough columns that both captures have more frames and values than fit."""
    while client.ask("timeline", time="0s-", width=WIDTH // 4)["pending"]:
        pass


def measure(board: Scoreboard, folder: Path) -> None:
    capture, tenth = folder / "large.judder", folder / "tenth.judder"
    for file, frames in ((capture, FRAMES), (tenth, FRAMES // 10)):
        run(JUDDER, "record", "--lossless", "-o", file, "--", GAME, frames)
    board.heading(f"The viewer on {report('info', capture)['series'][0]['count']:,} zones, {WIDTH} columns wide")
    start_ns = time.monotonic_ns()
    with serving("view", "--no-open", capture, "--frame-zone", "frame") as (client, _):
        state = load_first_picture(client)
        board.show("first picture, with zones as frames", ms_since(start_ns), "ms", at_most=1000)
        while state["source"] == "loading":
            state = client.ask("state", after=state["version"])
        board.show("all those frames", ms_since(start_ns), "ms")

    start_ns = time.monotonic_ns()
    with serving("view", "--no-open", capture) as (client, pid):
        duration_ns = load_first_picture(client)["duration_ns"]
        board.show("first picture, from the command's start", ms_since(start_ns), "ms", at_most=1000)
        for move, times in time_moves(client, duration_ns).items():
            board.show(f"{move}, p95", p95(times), "ms", at_most=50, note=f"worst {max(times):.0f} ms")
        with in_background(client.address, [("stats", {}), ("why", {})]):
            busy = [ms for times in time_moves(client, duration_ns).values() for ms in times]
        board.show("all three beside statistics and why, p95", p95(busy), "ms", at_most=50)
        time_slow_routes(board, client)
        board.show("largest reply", client.largest_bytes / 1000, "kB")
        peak = Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]
        board.show("the server's peak memory", int(peak) / 1000, "MB", at_most=512)

    sizes = []
    for file in (tenth, capture):
        with serving("view", "--no-open", file) as (client, _):
            start_ns = time.monotonic_ns()
            fill_whole_timeline(client)
            sizes.append(client.largest_bytes)
            filling_ms = ms_since(start_ns)
    board.show("the whole timeline, from outline to detail", filling_ms, "ms")
    board.show("its reply, against that of a tenth of the zones", sizes[1] / sizes[0], "x", at_most=1.5)


def measure_live(board: Scoreboard, folder: Path) -> None:
    """A frame's lag lasts from its end until the client has the pictures of it or of a later one."""
    seen: list[int] = []
    capture = folder / "live.judder"
    with tempfile.TemporaryFile("w+") as output:
        with serving("record", "--live", "--no-open", "-o", capture, "--", GAME, LIVE_FRAMES + 60, 120,
                     output=output) as (client, _):
            state = client.ask("state")
            while len(seen) < LIVE_FRAMES:
                state = client.ask("state", after=state["version"])
                client.ask("strip", width=WIDTH)
                client.timeline()
                seen += [time.monotonic_ns()] * (state["count"] - len(seen))
                client.ask("flame")
            time.sleep(1)
        output.seek(0)
        lags = [(seen_ns - int(line)) / 1e6 for seen_ns, line in zip(seen, output)]
    board.heading(f"The viewer, live, on {len(lags):,} frames of 10,000 zones at 120 Hz")
    board.show("lag, p95", p95(lags), "ms")
    board.show("lag, worst", max(lags), "ms", at_most=250)
    board.show("dropped", report("info", capture)["lost"]["events"], "events", at_most=0)
