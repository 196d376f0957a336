"""The viewer's routes, on captures with exact times."""
import json
import random
import socket
from pathlib import Path

import pytest

from support.harness import by_name, wait_until
from support.script import MS, US, Script
from support.viewer import boxes, view

HTML = "<img/src=x/onerror=alert(1)>\"&'"
SPIKES = {40: 50, 70: 30}


def write_game(judder, update_ms=4):
    """100 frames of 10 ms, but for SPIKES, in which `load` takes the rest."""
    script = Script()
    main, worker = script.thread("main"), script.thread("worker")
    main.mark()
    for frame in range(100):
        main.add("value", "enemies")
        with main.zone("update"):
            main.add("sample", "_start;main;update")
            main.work(HTML, update_ms * MS)
        if frame == 10:
            main.add("dropped")
        if frame in SPIKES:
            main.add("wait", f"{MS} 2 queue main;load")
            main.add("allocate", "1000 0 block main;load")
            main.work("load", (SPIKES[frame] - 10) * MS)
        main.work("render", 6 * MS)
        main.mark()
        main.add("flush")
    worker.work("stream", main.now)
    script.write(judder)


def test_the_navigator_moves_by_its_routes(judder):
    write_game(judder)
    viewer = view(judder)
    state = viewer.get("state")
    assert (state["source"], state["count"], state["spikes"], state["worst"]) == ("complete", 100, 2, 40)
    assert state["frame"] == {"index": 40, "start_ns": 400 * MS, "duration_ns": 50 * MS, "spike": True}
    assert state["typical"]["duration_ns"] == 10 * MS
    for move, index in [({"do": "next"}, 41), ({"do": "next-spike"}, 70), ({"do": "previous"}, 69),
                        ({"do": "previous-spike"}, 40), ({"go": 1000}, 99), ({"at": "25ms"}, 2), ({"do": "pause"}, 2),
                        ({"do": "worst"}, 40)]:
        moved = viewer.post("navigator", **move)
        assert (moved["mode"], moved["frame"]["index"]) == ("manual", index)
    assert viewer.get("state", after=state["version"]) == moved
    assert viewer.post("navigator", do="resume")["mode"] == "newest"

    changed = viewer.post("settings", frame_zone="load", budget="25ms")
    assert (changed["count"], changed["spikes"], changed["budget_ns"]) == (2, 1, 25 * MS)
    assert viewer.get("frames")["count"] == 2
    assert "it has" in viewer.post("settings", frame_zone="lode", status=400)["error"]
    assert viewer.get("state")["settings"] == {"frame-zone": "load", "budget": "25ms"}
    assert viewer.post("settings")["count"] == 100
    viewer.close()


def test_the_strip_and_the_timeline_show_what_was_planted(judder):
    write_game(judder)
    viewer = view(judder)
    strip = viewer.await_reply(lambda reply: "pending" not in str(reply), "strip", width=4)
    kinds = {frame: group["kind"] for group in judder.json("why")["groups"] for frame in group["frames"]}
    assert strip["columns"] == [[0, 10 * MS, 0, None], [40, 50 * MS, 400 * MS, kinds[40]],
                                [70, 30 * MS, 740 * MS, kinds[70]], [75, 10 * MS, 810 * MS, None]]
    assert [column[0] for column in viewer.get("strip", frames="98-500")["columns"]] == [98, 99]

    timeline = viewer.get("timeline", find="LOA")
    main, worker = timeline["tracks"]
    assert [boxes(timeline, row) for row in main["zones"]] == [
        [("update", 400 * MS, 404 * MS, 1), ("load", 404 * MS, 444 * MS, 1), ("render", 444 * MS, 450 * MS, 1)],
        [(HTML, 400 * MS, 404 * MS, 1)]]
    assert boxes(timeline, worker["zones"][0]) == [("stream", 0, 1060 * MS, 1)]
    assert [boxes(timeline, row)[0][0] for row in main["stacks"]] == ["main", "update"]
    assert boxes(timeline, main["states"])[0][0] == "running"
    assert boxes(timeline, main["locks"]) == [("queue", 404 * MS, 405 * MS, 1)]
    assert timeline["labels"][main["locks"][0][2]]["category"] == "worker"
    assert timeline["frames"] == [[40, 400 * MS, 450 * MS]]
    assert timeline["values"] == [{"name": "enemies", "points": [[400 * MS, 1]]}]
    assert timeline["found"] == {"count": 1, "total_ns": 40 * MS, "track": 1, "start_ns": 404 * MS, "end_ns": 444 * MS}
    assert [(gap["kind"], gap["start_ns"]) for gap in viewer.get("timeline", frames=10)["gaps"]] == [("lost", 104 * MS)]
    assert [track["name"] for track in viewer.get("timeline", thread="worker")["tracks"]] == ["worker"]

    for width in (1, 7, 100):
        row = viewer.get("timeline", time="0s-2s", width=width)["tracks"][0]["zones"][0]
        assert len(row) <= width + 1
        assert (sum(box[3] for box in row), sum(box[4] for box in row)) == (202, 1060 * MS)
    viewer.close()


@pytest.mark.concurrent
def test_a_wide_timeline_fills_in_and_counts_every_zone(judder):
    judder.record(judder.build(Path(__file__).parents[2] / "bench" / "zones.c", "-DWITH_PROBE"), "empty", 2_500_000,
                  flags=["--no-sample", "--lossless"])
    viewer = view(judder)
    assert viewer.get("timeline", time="0s-", width=200)["pending"]
    timeline = viewer.await_reply(lambda reply: not reply["pending"], "timeline", time="0s-", width=200)
    rows = timeline["tracks"][0]["zones"]
    assert sum(box[3] for row in rows for box in row) == 2_500_000
    assert all(len(row) <= 201 and all(a[1] <= b[0] for a, b in zip(row, row[1:])) for row in rows)
    viewer.close()


def test_reports_and_plots_agree_with_the_commands(judder):
    write_game(judder)
    viewer = view(judder)
    for report in ("info", "frames", "why", "heap"):
        assert viewer.get(report) == judder.json(report)
    assert viewer.get("log", frames=3) == judder.json("log", "--frames", 3)
    values = judder.json("log", "--kind", "value")["entries"]
    assert viewer.get("log", kind="value", limit=7, last="")["entries"] == values[-7:]
    assert viewer.get("why", frame=40)["places"][0]["time_ns"] in range(404 * MS, 444 * MS)

    for options in ({"view": "tree"}, {"by": "thread"}, {"view": "callers", "name": "update"}, {"sort": "p99"},
                    {"of": "samples", "frames": "3-5"}):
        words = [word for name, value in options.items() for word in (f"--{name}", value)]
        download = viewer.ask("stats", format="csv", **options)
        assert download.body.decode() == judder.text("stats", "--format", "csv", *words)
        assert "attachment" in download.getheader("Content-Disposition")
        assert len(viewer.get("stats", **options)["order"]) == len(download.body.splitlines()) - 1
    top = viewer.get("stats", view="tree", sort="self", limit=4)
    assert ([row["name"] for row in top["rows"]], top["row_count"]) == (["stream", "render", "update", HTML], 5)

    flame = viewer.get("flame", thread="main", width=10)["nodes"]
    assert [(node["name"], node["total"]) for node in flame] == [
        ("", 1060 * MS), ("render", 600 * MS), ("update", 400 * MS), (HTML, 400 * MS)]
    zoomed = viewer.get("flame", frames=3, root=flame[2]["id"])["nodes"]
    assert [node["name"] for node in zoomed] == ["", "update", HTML]

    def points(**parameters):
        return viewer.get("plot", **parameters)["lines"][0]["points"]
    assert points(of="zone", name="load", width=2) == [[0, 0, 40 * MS], [50, 0, 20 * MS]]
    assert points(of="zone", name="stream", frames="39-40") == [[39, 10 * MS, 10 * MS], [40, 50 * MS, 50 * MS]]
    assert points(of="heap") == [[0, 0, 0], [404 * MS, 1000, 1000], [744 * MS, 2000, 2000]]
    assert points(of="heap", time="500ms-600ms") == [[500 * MS, 1000, 1000]]
    assert len(points(of="values")) == 100
    assert [point[1] for point in points(of="durations", width=4)] == [98, 0, 1, 1]
    viewer.close()


def test_two_captures_are_compared(judder):
    write_game(judder)
    old = judder.capture.rename(judder.folder / "old.judder")
    write_game(judder, update_ms=5)
    viewer = view(judder, old, judder.capture)
    assert viewer.get("state")["old"]["file"] == str(old)
    expected = json.loads(judder.run("diff", old, judder.capture, "--format", "json").stdout)
    assert [row["delta"] for row in viewer.get("diff")["rows"]] == [row["delta"] for row in expected["rows"]]
    assert by_name(viewer.get("diff"))["update"]["delta"] == MS
    node = viewer.get("flame", diff="")["nodes"][-1]
    assert (node["name"], node["old"], node["new"]) == (HTML, 4 * MS, 5 * MS)
    lines = viewer.get("plot", of="durations", width=30)["lines"]
    assert [(line["name"], line["points"][0][1]) for line in lines] == [("new", 0), ("old", 98)]
    viewer.close()


def test_a_file_without_frames_or_times_has_a_flame_graph(judder):
    (judder.folder / "stacks.txt").write_text("main;a 3\nmain;b 5\n")
    viewer = view(judder, "stacks.txt")
    state = viewer.post("navigator", do="worst")
    assert (state["count"], state["frame"], viewer.get("strip")["columns"]) == (0, None, [])
    nodes = viewer.get("flame")["nodes"][1:]
    assert [(node["name"], node["total"]) for node in nodes] == [("main", 8), ("a", 3), ("b", 5)]
    assert viewer.get("timeline")["frames"] == []
    viewer.close()


def test_spans_that_overlap_get_rows_of_their_own(judder):
    events = [{"ph": phase, "cat": "io", "name": "read", "id": number, "pid": 1, "tid": 1, "ts": 10 * number + delay}
              for number in range(3) for phase, delay in (("b", 0), ("e", 15))]
    (judder.folder / "trace.json").write_text(json.dumps(events))
    viewer = view(judder, "trace.json")
    rows = [row for track in viewer.get("timeline")["tracks"] for row in track["zones"]]
    assert [[box[0] for box in row] for row in rows] == [[0, 20 * US], [10 * US]]
    viewer.close()


def test_only_the_page_with_its_token_gets_data(judder):
    write_game(judder)
    viewer, other = view(judder), view(judder)
    sockets = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    listening = [local for _, local, _, state, *_ in sockets if local.endswith(f":{viewer.port:04X}") and state == "0A"]
    assert listening == [f"0100007F:{viewer.port:04X}"]
    for token in ("", "token", *(f"token={text}" for text in ("", other.token, viewer.token[:-1], viewer.token + "0"))):
        for route in ("state", "timeline", "stats", "nothing"):
            assert viewer.send(f"/api/{route}?{token}").status == 403

    own = f"127.0.0.1:{viewer.port}"
    for headers, status in [({"Host": "example.test"}, 403), ({"Host": f"localhost.example.test:{viewer.port}"}, 403),
                            ({"Host": f"{own}@example.test"}, 403), ({"Origin": "null"}, 403),
                            ({"Origin": f"http://127.0.0.1:{other.port}"}, 403), ({"Origin": f"https://{own}"}, 403),
                            ({"Origin": f"http://{own}"}, 200), ({"Host": f"localhost:{viewer.port}"}, 200)]:
        for target in ("/", f"/api/state?token={viewer.token}"):
            assert viewer.send(target, headers=headers).status == status, headers

    for target in ("/", "/app.js", "/app.css", "/missing", f"/api/state?token={viewer.token}"):
        response = viewer.send(target)
        policy = dict(rule.split(" ", 1) for rule in response.getheader("Content-Security-Policy").split("; "))
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert set(" ".join(policy.values()).split()) == {"'none'", "'self'", "data:"}
        assert response.getheader("X-Content-Type-Options") == "nosniff"
        assert response.body and viewer.token.encode() not in response.body
    viewer.close()
    other.close()


def test_a_bad_request_gets_a_4xx(judder):
    write_game(judder)
    viewer = view(judder)
    token = f"token={viewer.token}"
    for target, method, status in [
            ("/../capture.judder", "GET", 404), ("/", "POST", 405), (f"/api/record?{token}", "GET", 404),
            (f"/api/navigator?{token}&do=next", "GET", 405), (f"/api/state?{token}", "DELETE", 405),
            (f"/api/recording?{token}&do=pause", "POST", 400), (f"/api/log?{token}&follow", "GET", 400),
            (f"/api/stats?{token}&name=%ff", "GET", 400), (f"/api/stats?{token}&of=zones%00", "GET", 400),
            (f"/api/strip?{token}&width=8193", "GET", 400), (f"/api/timeline?{token}&frames=100", "GET", 400),
            (f"/api/why?{token}&frame=100&format=csv", "GET", 400)]:
        response = viewer.send(target, method, body="x")
        assert (response.status, list(json.loads(response.body))) == (status, ["error"]), target
    assert viewer.send(f"/api/state?{token}&{'x' * 40_000}").status == 414
    for garbage in (b"\x00\xff\r\n\r\n", b"GET / HTTP/1.1\r\n\r\n", b"GET /api/st"):
        with socket.create_connection(("127.0.0.1", viewer.port)) as connection:
            connection.sendall(garbage)

    odd = ["", "0", "1", "40", "-1", "18446744073709551615", "9" * 30, "0-18446744073709551615", "99-", "1ns-2ns",
           "2000000000s-", "-2000000000s", "1e99", "*", "main", "load", "%s%n", HTML]
    shared = ["frames", "time", "thread", "limit", "skip", "slow"]
    table = [*shared, "sort", "path", "name", "depth", "hide", "columns", "since"]
    names = {"strip": ["frames", "width"], "timeline": ["time", "frames", "width", "depth", "find", "thread"],
             "settings": ["frame-zone", "frame-depth", "frame-thread", "lockstep", "budget"],
             "navigator": ["go", "at", "do"], "flame": [*shared, "root", "diff"],
             "plot": ["frames", "time", "width", "name"], "why": [*shared, "frame"], "log": [*shared, "last", "name"],
             "heap": shared, "frames": shared, "stats": table, "diff": [*table, "old-frames"]}
    chance = random.Random(1)
    for route in [*names] * 60:
        parameters = {name: chance.choice(odd) for name in chance.sample(names[route], chance.randint(1, 2))}
        parameters |= {"of": chance.choice(["values", "heap", "zone", "durations"])} if route == "plot" else {}
        response = viewer.ask(route, "POST" if route in ("navigator", "settings") else "GET", **parameters)
        assert (response.status, list(json.loads(response.body)) == ["error"]) in ((200, False), (400, True))
    viewer.close()


def test_the_command_names_its_mistakes_and_opens_the_browser(judder):
    script = Script()
    script.thread("main").frames([US])
    script.write(judder)
    opener = judder.folder / "xdg-open"
    opener.write_text('#!/bin/sh\necho "$@" > "$HOME/opened"\n')
    opener.chmod(0o755)
    path = {"PATH": str(judder.folder)}
    quiet = view(judder, env=path)
    for arguments, message in [([], "name a capture"), (["missing"], "cannot open missing"),
                               ([judder.capture] * 3, "one capture or two"), (["--port", "70000"], "--port"),
                               ([judder.capture, "--port", quiet.port], "already in use"),
                               ([judder.capture, "--frame-zone", "tick"], "no zone named")]:
        result = judder.run("view", *arguments, status=2, env=path)
        assert (result.stdout, message in result.stderr) == ("", True), result.stderr
    assert "go with --live" in judder.record("true", flags=["--no-open"], status=2).stderr
    quiet.close()
    opened = judder.folder / "opened"
    assert not opened.exists()

    process = judder.start(judder.program, "view", judder.capture, "--port", quiet.port, env=path)
    address = process.stdout.readline()
    assert address.startswith(f"http://127.0.0.1:{quiet.port}/?token=")
    assert wait_until(lambda: opened.exists() and opened.read_text(), "the browser").startswith(address.split("?")[0])
