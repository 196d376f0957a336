"""What a thinned capture keeps, held against the whole capture of the same scripted run."""
import json
import random

import pytest

from support.blocks import GAPS, HEADER, LAST_NS, TYPE, WATERMARK, blocks_of
from support.harness import TIMEOUT_S, by_name, by_path
from support.script import MS, US, Script
from support.viewer import view

FRAMES = 1500
SPIKES = {200: 30, 500: 90, 506: 45, 900: 60, 1300: 75}  # milliseconds
SUMS = ("count", "total", "self", "unfinished", "min", "mean", "max", "live", "live_count", "net")


def game(frames=FRAMES, spikes=SPIKES, saves=(), marks=True, entities=2):
    """Frames of about 10 ms. A worker's jobs, the lock waits and the blocks all reach across their edges."""
    script, chance = Script(), random.Random(7)
    main, worker = script.thread("main"), script.thread("worker")
    main.add("begin", "main")
    for frame in range(frames):
        if marks:
            main.mark()
        start = main.now
        with main.zone("frame"):
            main.add("value", "entities")
            main.add("sample", "main;update")
            main.add("allocate", f"{100 + frame} 0 Particle main;spawn")
            if frame >= 7 and frame % 5:
                main.add("free", frame - 7)
            for _ in range(entities):
                main.work("entity", 8 * MS // entities + chance.randrange(400 * US // entities))
            for _ in range(spikes.get(frame, 0) // 15):
                with main.zone(f"load {frame}"):
                    main.add("sample", "main;load")
                    main.idle(15 * MS)
            main.add("wait", f"{3 * MS} 2 assets main;draw")
            main.work("draw", 2 * MS)
        script.lines += [f"span 1 {start + MS} {MS} shadows\n", f"span 1 {start} {5 * MS} gpu\n"]
        while worker.now + 37 * MS < main.now:
            worker.work("job", 33 * MS)
            worker.idle(4 * MS)
        if frame in saves:
            main.add("save")
        if frame % 4 == 3:
            main.add("round")
    if marks:
        main.mark()
    main.add("end")
    return script


def sums(judder, *options):
    report = judder.json("stats", "--view", "tree", *options)
    return {(row.get("thread"), *row["path"]): [row.get(key) for key in SUMS] for row in report["rows"]}


def frame_times(judder):
    return [(frame["start_ns"], frame["duration_ns"]) for frame in judder.json("frames")["frames"]]


def detailed(judder):
    return {frame["index"] for frame in judder.json("frames")["frames"] if frame["detail"]}


def causes(judder):
    return {spike["frame"]: spike["causes"][0]["zone"] for spike in judder.json("why")["spikes"] if spike["causes"]}


def everything(judder, *options):
    return [sums(judder, "--of", series, "--by", "thread", *options)
            for series in ("zones", "samples", "locks", "allocs")]


@pytest.mark.parametrize("marks, keep_slow", [(True, 20 * MS), (False, -1)])
def test_times_totals_and_slow_frames_equal_those_of_the_whole_capture(judder, marks, keep_slow):
    def read():
        return (frame_times(judder), everything(judder), everything(judder, "--frames", "495-509"), causes(judder),
                judder.json("info")["series"], judder.json("log", "--frames", "900-900")["entries"][1:])
    script = game(marks=marks)
    script.write(judder)
    whole, size = read(), judder.capture.stat().st_size
    script.write(judder, keep_slow)
    assert read() == whole and whole[3] == {frame: f"load {frame}" for frame in SPIKES}
    assert len(detailed(judder)) < FRAMES / 8 and judder.capture.stat().st_size < size / 2


def test_a_save_fills_in_around_what_was_kept(judder):
    script = game(saves=[1000, 1010])
    script.write(judder)
    whole = everything(judder, "--frames", "100-1010"), judder.json("log", "--frames", "190-210")["entries"]
    script.write(judder, 20 * MS)
    assert (everything(judder, "--frames", "100-1010"), judder.json("log", "--frames", "190-210")["entries"]) == whole
    assert not judder.json("info")["lost"]["damaged_blocks"] and 1100 not in detailed(judder)


@pytest.mark.parametrize("kind", ["value", "zone"])
def test_a_followed_log_counts_what_a_save_fills_in_behind_it(judder, kind):
    game(saves=[1000]).write(judder, 20 * MS)
    options = ["--kind", kind, "--name", "entities" if kind == "value" else "draw", "--format", "csv"]
    frames = [int(row.split(",")[1]) for row in judder.text("log", *options).splitlines()[1:]]
    whole, passed_ns = judder.capture.read_bytes(), frame_times(judder)[930][0]
    cut = next(at + HEADER.size for at, fields, _ in blocks_of(whole)
               if fields[TYPE] == WATERMARK and fields[LAST_NS] > passed_ns)
    judder.capture.write_bytes(whole[:cut])
    early = [int(row.split(",")[1]) for row in judder.text("log", *options).splitlines()[1:]]
    follower = judder.start(judder.program, "log", judder.capture, "--follow", *options)
    rows = [follower.stdout.readline() for _ in range(1 + len(early))]
    with judder.capture.open("ab") as growing:
        growing.write(whole[cut:])
    followed = [int(row.split(",")[1]) for row in [*rows[1:], *follower.stdout]]
    assert follower.wait(TIMEOUT_S) == 0 and 900 in early and 800 in set(frames) - set(early)
    assert followed == early + [frame for frame in frames if frame > early[-1]]
    assert f"are left out ({len(frames) - len(followed)})" in follower.stderr.read()


def test_a_cut_file_has_the_notes_and_spans_of_all_that_it_calls_kept(judder):
    game(300, {}, saves=[250]).write(judder, 20 * MS)
    whole = judder.capture.read_bytes()
    for cut in [at + HEADER.size + len(payload) for at, fields, payload in blocks_of(whole) if fields[TYPE] == GAPS]:
        judder.capture.write_bytes(whole[:cut])
        entries = judder.json("log", "--name", "entities", "--name", "gpu")["entries"]
        for name in ("entities", "gpu"):
            assert detailed(judder) <= {entry["frame"] for entry in entries if entry["name"] == name}
    assert 200 in detailed(judder)


def test_every_report_says_what_was_left_out(judder):
    game().write(judder, 20 * MS)
    kept = detailed(judder)
    for report, options, covers in [
            ("info", [], "totals"), ("frames", [], "frames"), ("why", [], "frames"), ("stats", [], "totals"),
            ("stats", ["--skip", "1s"], "kept"), ("stats", ["--columns", "p99"], "kept"), ("log", [], "kept"),
            ("heap", [], "kept"), ("diff", [judder.capture], "totals"),
            ("diff", ["--old-frames", "0-700", "--new-frames", "701-1499"], "kept"),
            ("check", ["--budget", "p50<=11ms"], "frames")]:
        detail = judder.json(report, *options)["detail"]
        assert (detail["covers"], detail["left_out_ns"] > 0) == (covers, True), (report, options)
        assert detail["kept_ns"] == sum(stretch["end_ns"] - stretch["start_ns"] for stretch in detail["kept"])
        assert "Detail was left out of" in judder.text(report, *options)
        assert "Detail was left out of" in judder.run(report, judder.capture, *options, "--format", "csv").stderr
    assert judder.json("frames")["detail"]["detailed_frames"] == len(kept)
    assert "in the whole run" in judder.text("stats") and "that was kept" in judder.text("stats", "--skip", "1s")
    assert {group["frame"] for group in judder.json("stats", "--by", "frame")["groups"]} == kept
    assert judder.json("heap")["whole_run"]["count"] == FRAMES > judder.json("heap")["count"]
    missing = min(set(range(FRAMES)) - kept)
    assert judder.json("why", "--frame", missing)["spikes"][0]["lacks_detail"]
    folded = judder.run("convert", judder.capture, "--to", "folded", "-o", "-", "--of", "samples")
    assert f"main;update {FRAMES * 10 * MS}\n" in folded.stdout and "left out" not in folded.stdout
    assert "left out" in judder.run("convert", judder.capture, "-o", "trace.json").stderr


def test_a_check_counts_all_frames_and_passes_nothing_that_it_cannot_know(judder):
    game().write(judder, 20 * MS)
    rules = {"p99<=11ms": "pass", "frames>=1500": "pass", "max<=50ms": "fail", "draw:max<=3ms": "inconclusive",
             "draw:max<=1ms": "fail", "frame:p50<=1ms": "inconclusive"}
    result = judder.run("check", judder.capture, "--format", "json", "--baseline", judder.capture,
                        *(f"--budget={rule}" for rule in rules), status=1)
    assert {each["rule"]: each["verdict"] for each in json.loads(result.stdout)["findings"]} == {
        **rules, "baseline": "inconclusive"}


def test_a_trimmed_one_still_says_what_it_lacks(judder):
    game().write(judder, 20 * MS)
    kept, times = detailed(judder), frame_times(judder)
    judder.run("convert", judder.capture, "--frames", "400-999", "-o", "part.judder")
    judder.capture = judder.folder / "part.judder"
    assert frame_times(judder) == times[400:1000] and detailed(judder) == kept & set(range(400, 1000))
    assert set(causes(judder)) == {500, 506, 900} and judder.json("stats")["detail"]["covers"] == "kept"


def test_the_viewer_shows_every_frame_and_which_have_detail(judder):
    game().write(judder, 50 * MS)
    kept, viewer = detailed(judder), view(judder)
    state = viewer.await_state(source="complete", count=FRAMES)
    assert state["frame"]["index"] == 500 and state["frame"]["detail"] and state["typical"]["index"] in kept
    columns = viewer.await_reply(lambda strip: strip["columns"][500][3] != "pending", "strip", width=FRAMES)["columns"]
    assert {column[0] for column in columns if column[4]} == kept and columns[200][3] == "left_out"
    assert [gap["kind"] for gap in viewer.get("timeline", frames="200-200")["gaps"]] == ["left_out"]
    assert not viewer.get("timeline", frames="500-500")["gaps"]
    (line,) = viewer.get("plot", of="zone", name="draw", width=FRAMES)["lines"]
    assert {point[0] for point in line["points"]} == kept
    viewer.close()


@pytest.mark.parametrize("keep_slow", [0, 20 * MS])
def test_under_a_cap_the_worst_spikes_are_the_last_to_go(judder, keep_slow):
    chance = random.Random(3)
    spikes = dict(zip(range(20, 600, 10), chance.sample(range(30, 900, 15), 58)))
    script = game(600, spikes, entities=200)
    script.write(judder)
    times, total = frame_times(judder), judder.json("info")["series"]
    script.write(judder, keep_slow, 64 << 10)
    assert judder.capture.stat().st_size <= 64 << 10
    assert frame_times(judder) == times and judder.json("info")["series"] == total
    explained = causes(judder)
    assert all(explained[frame] == f"load {frame}" for frame in sorted(spikes, key=spikes.get)[-5:])
    assert len(explained) < len(spikes) and not judder.json("info")["lost"]["damaged_blocks"]


@pytest.mark.parametrize("marks", [True, False])
def test_frame_times_that_outgrow_the_cap_are_averaged_but_for_the_longest(judder, marks):
    script, chance = Script(), random.Random(5)
    main = script.thread("main")
    durations = [MS + chance.randrange(200 * US) + (frame % 5000 == 77) * (30 * MS + frame) for frame in range(30000)]
    for frame, duration in enumerate(durations):
        if marks:
            main.mark()
        main.work("tick" if marks else "frame", duration)
        if frame % 40 == 39:
            main.add("round")
    if marks:
        main.mark()
    script.write(judder, 20 * MS, 64 << 10)
    report = judder.json("frames")
    frames = report["frames"]
    assert judder.capture.stat().st_size <= 64 << 10 and len(frames) == len(durations)
    assert all(frame["averaged"] or frame["duration_ns"] == duration for frame, duration in zip(frames, durations))
    assert 0 <= sum(durations) - sum(frame["duration_ns"] for frame in frames) < len(frames)
    assert report["detail"]["averaged_frames"] > 15000 and not frames[-1]["averaged"]
    assert set(causes(judder)) == set(range(77, 30000, 5000)) and "only their mean time" in judder.text("frames")
    judder.run("check", judder.capture, "--budget", "p99<=2ms", status=3)
    judder.run("check", judder.capture, "--budget", "max<=40ms")


def test_names_that_outgrow_the_cap_are_summed_as_others(judder):
    script = Script()
    main = script.thread("main")
    for frame in range(20000):
        if frame % 10 == 0:
            main.mark()
            main.add("round")
        with main.zone("tick"):
            main.work(f"name {frame * 2654435761 % 2 ** 32}", 50 * MS if frame == 4321 else 100 * US)
    script.write(judder, 20 * MS, 64 << 10)
    stats = judder.json("stats", "--view", "tree")
    assert (stats["count"], stats["total"], by_path(stats)[("tick",)]["total"]) == (40000, main.now, main.now)
    assert by_path(stats)["tick", "[others]"]["count"] > 15000 and judder.capture.stat().st_size <= 64 << 10
    assert causes(judder) == {432: f"name {4321 * 2654435761 % 2 ** 32}"}


def test_a_long_hang_keeps_its_start_glimpses_and_its_end(judder):
    script = Script()
    main = script.thread("main")
    main.frames([10 * MS] * 40)
    with main.zone("retry"):
        for _ in range(1200):
            main.work("poll", 100 * MS)
            main.add("round")
    main.frames([10 * MS] * 5)
    script.write(judder, 20 * MS)
    assert 15_000 * MS < judder.json("info")["detail"]["kept_ns"] < 20_000 * MS
    (spike,) = judder.json("why")["spikes"]
    assert (spike["frame"], spike["causes"][0]["zone"]) == (40, "poll") and spike["explained_ns"] < 11_000 * MS
    assert by_name(judder.json("stats"))["poll"]["count"] == 1200


def test_pauses_that_outgrow_the_cap_are_joined(judder):
    script, chance = Script(), random.Random(9)
    main = script.thread("main")
    for turn in range(6000):
        main.frames([MS + chance.randrange(MS), 90 * MS if turn == 50 else MS + chance.randrange(MS)])
        main.add("pause")
        main.idle(100 * MS + chance.randrange(MS))
        main.add("resume")
        main.idle(US)
        main.add("round")
    script.write(judder, 20 * MS, 64 << 10)
    frames = judder.json("frames")
    assert judder.capture.stat().st_size <= 64 << 10 and frames["max_ns"] == 90 * MS
    assert frames["frames"][frames["worst"]]["detail"] and frames["count"] + frames["left_out"] == 3 * 6000 - 1


def test_threads_that_outgrow_the_cap_give_way_to_the_spike(judder):
    script = Script()
    main = script.thread("main")
    for frame in range(2000):
        main.mark()
        worker = script.thread(f"worker {frame * 2654435761 % 2 ** 32}")
        worker.now = main.now
        worker.work("job", MS)
        main.work("load" if frame == 50 else "tick", 50 * MS if frame == 50 else MS)
        if frame % 20 == 19:
            main.add("round")
    script.write(judder, max_size=64 << 10)
    assert causes(judder) == {50: "load"} and judder.json("stats")["count"] == 4000
    assert judder.capture.stat().st_size <= 64 << 10
    assert all(thread["name"].startswith(("main", "worker")) for thread in judder.json("info")["threads"])


def test_loops_side_by_side_keep_their_spikes_but_not_a_leisurely_pace(judder):
    script = Script()
    busy, calm, leisurely = (script.thread(name) for name in ("busy", "calm", "leisurely"))
    for turn in range(200):
        for thread, count in ((busy, 50), (calm, 5), (leisurely, 1)):
            is_slow = (thread, turn) in ((calm, 100), (leisurely, 150))
            for _ in range(1 if is_slow else count):
                if (thread, turn) not in ((leisurely, 151), (leisurely, 152)):
                    thread.mark()
                thread.work("load" if is_slow else "tick", 50 * MS // (1 if is_slow else count))
        busy.add("round")
    script.write(judder, 20 * MS)
    for name in ("calm", "leisurely"):
        (spike,) = judder.json("why", "--frame-thread", name)["spikes"]
        assert spike["explained_ns"] == spike["duration_ns"]
    why = judder.json("why")
    assert [(loop["thread"], loop["spikes"]) for loop in why["other_loops"]] == [("leisurely", 1), ("calm", 1)]
    assert why["detail"]["kept_ns"] < why["detail"]["left_out_ns"]


def test_a_spike_with_little_detail_ranks_by_its_whole_time(judder):
    script = Script()
    main = script.thread("main")
    for name, turns in (("short", 40), ("long", 1200)):
        main.frames([10 * MS] * 40)
        for _ in range(turns):
            main.work(name, 100 * MS)
            main.add("round")
    for _ in range(4):
        main.frames([10 * MS] * 40)
        main.work("short", 4000 * MS)
        main.add("round")
    main.frames([10 * MS] * 5)
    script.write(judder, 20 * MS)
    first, second = judder.json("why")["groups"]
    assert (first["name"], second["name"]) == ("long", "short") and first["excess_ns"] < second["excess_ns"]
    assert "1. long cost at least" in judder.text("why")


def test_a_chrome_trace_tells_which_frames_lack_detail(judder):
    game().write(judder, 20 * MS)
    before = detailed(judder), judder.json("why")["groups"]
    trace = judder.folder / "trace.json"
    judder.run("convert", judder.capture, "-o", trace)
    judder.capture = trace
    assert detailed(judder) == before[0]
    assert [group["frames"] for group in judder.json("why")["groups"]] == [group["frames"] for group in before[1]]


def test_no_zone_reaches_past_the_last_detail_of_an_unfinished_capture(judder):
    game(700).write(judder, 20 * MS)
    judder.capture.write_bytes(judder.capture.read_bytes()[:judder.capture.stat().st_size * 9 // 10])
    zones = judder.json("log", "--kind", "zone")["entries"]
    assert zones and max(zone["duration_ns"] for zone in zones if zone["name"] != "main") < 150 * MS
