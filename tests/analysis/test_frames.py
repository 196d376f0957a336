import pytest

from support.script import MS, Script


def durations(judder, *options):
    return [frame["duration_ns"] for frame in judder.json("frames", *options)["frames"]]


def test_percentiles_are_nearest_rank_and_the_worst_is_the_earliest_of_equals(judder):
    script = Script()
    script.thread("main").frames([*range(1, 99), 500, 500])
    script.write(judder)
    report = judder.json("frames")
    assert [report[key] for key in ("count", "worst", "p50_ns", "p95_ns", "p99_ns", "max_ns")] == [
        100, 98, 50, 95, 500, 500]
    assert report["frames"][2] == {"index": 2, "start_ns": 3, "duration_ns": 3}
    assert "worst 500 ns (frame 98)" in judder.text("frames")


@pytest.mark.parametrize("marks", [0, 1])
def test_without_frames_the_figures_are_null(judder, marks):
    script = Script()
    main = script.thread("main")
    for _ in range(marks):
        main.mark()
    script.write(judder)
    report = judder.json("frames")
    assert (report["count"], report["frames"], report["worst"], report["p99_ns"]) == (0, [], None, None)
    assert judder.json("why")["spikes"] == []
    assert judder.text("frames").startswith("No ")


def test_the_best_source_on_its_busiest_thread_unless_the_user_picks(judder):
    script = Script()
    script.thread("loader").frames([7])
    script.thread("main").frames([10, 20])
    script.thread("audio").frames([3] * 9, "audio")
    render = script.thread("render")
    for _ in range(5):
        render.add("present")
        render.idle(4)
    script.write(judder)
    assert durations(judder) == durations(judder, "--thread", "loader") == [10, 20]
    assert durations(judder, "--frame-thread", "loader") == [7]
    assert durations(judder, "--frame-name", "audio") == [3] * 9
    assert durations(judder, "--frame-source", "present") == [4] * 4
    assert "audio" in judder.run("frames", judder.capture, "--frame-name", "sound", status=2).stderr


def test_ranges_and_warm_ups_keep_the_original_numbers(judder):
    script = Script()
    script.thread("main").frames([MS, 9 * MS, 2 * MS, 3 * MS, 4 * MS])
    script.write(judder)
    ranged = judder.json("frames", "--frames", "2-3")
    assert ([frame["index"] for frame in ranged["frames"]], ranged["worst"]) == ([2, 3], 3)
    assert [frame["index"] for frame in judder.json("frames", "--skip", "10ms")["frames"]] == [2, 3, 4]
    assert "0-4" in judder.run("frames", judder.capture, "--frames", "5-6", status=2).stderr


def test_a_frame_that_overlaps_a_pause_is_no_frame(judder):
    script = Script()
    main = script.thread("main")
    main.frames([10])
    for verb in ("pause", "resume"):
        main.idle(100)
        main.add(verb)
    main.frames([20])
    script.write(judder)
    assert durations(judder) == [10, 20]


def test_a_resume_in_a_damaged_block_hides_no_later_frames(judder):
    script = Script()
    main = script.thread("main")
    for verb in ("pause", "flush", "resume", "flush"):
        main.idle(100)
        main.add(verb)
    main.frames([20, 30])
    script.write(judder)
    data = bytearray(judder.capture.read_bytes())
    data[data.rindex(b"\x89BLK\x06\x00") + 56] ^= 0xff
    judder.capture.write_bytes(data)
    assert durations(judder) == [20, 30]


def test_zones_as_frames_are_numbered_by_their_ends(judder):
    script = Script()
    main = script.thread("main")
    with main.zone("frame"):
        main.work("step", 5)
        with main.zone("step"):
            main.work("step", 1)
            main.idle(2)
    main.work("frame", 30)
    script.write(judder)
    assert durations(judder) == durations(judder, "--frame-depth", "1") == [8, 30]
    assert durations(judder, "--frame-zone", "step") == [5, 1, 3]
    assert durations(judder, "--frame-zone", "step", "--frame-depth", "2") == [5, 3]


def test_a_pattern_picks_the_zones_unless_one_has_that_very_name(judder):
    script = Script()
    main = script.thread("main")
    names = ["Step#1", "Step#2", "pass0", "pass[0]", "operator*", "operator+", "World::tick", "draw", "Scene::draw"]
    for length, name in enumerate(names, 1):
        main.work(name, length)
    script.write(judder)
    for pattern, lengths in {"Step*": [1, 2], "Step#[2-9]": [2], "pass[0]": [4], "pass[01]": [3], "operator*": [5],
                             "operator?": [5, 6], "tick": [7], "draw": [8], "dra?": [8, 9]}.items():
        assert durations(judder, "--frame-zone", pattern) == lengths, pattern
    assert "no zone named 'Stop*'" in judder.run("frames", judder.capture, "--frame-zone", "Stop*", status=2).stderr


def test_lockstep_frames_span_every_thread_that_has_them(judder):
    script = Script()
    first, second = script.thread("first"), script.thread("second")
    script.thread("bystander").work("other", 1)
    for start, (a, b) in zip((0, 100), ((10, 20), (50, 5))):
        first.now, second.now = start, start + 3
        first.work("frame", a)
        second.work("frame", b)
    first.work("frame", 1)
    script.write(judder)
    assert durations(judder, "--lockstep") == [23, 50]
