"""A frame that holds a stop of the program is shown as that, and is no spike."""
import pytest

from support.script import MS, Script
from support.viewer import view

STOP_NS = 5000 * MS


def write_game(judder, has_marks=True, **thinning):
    """Frame 150 is a real spike, and the one after frame 99 holds the stop."""
    script = Script()
    main = script.thread("main")
    for number in range(200):
        if has_marks:
            main.mark()
        with main.zone("frame"), main.zone("update"):
            main.idle(40 * MS if number == 151 else 10 * MS)
            if number == 100:
                main.add("stop", STOP_NS)
                main.idle(STOP_NS + MS)
        main.add("round")
    if has_marks:
        main.mark()
    script.write(judder, **thinning)
    return [{"start_ns": 1010 * MS, "duration_ns": STOP_NS}]


@pytest.mark.parametrize("has_marks, options", [(True, []), (False, []), (False, ["--lockstep"])])
def test_stop_is_no_spike(judder, has_marks, options):
    stops = write_game(judder, has_marks)
    frames, why = judder.json("frames", *options), judder.json("why", *options)
    assert (frames["count"], frames["left_out"], frames["max_ns"], frames["stops"]) == (199, 1, 40 * MS, stops)
    assert [spike["frame"] for spike in why["spikes"]] == [150]
    result = judder.run("check", judder.capture, "--budget", "max<=50ms", "--budget", "update: max<=50ms", *options)
    assert "the program was stopped once, at 1.01 s, for 5.00 s" in result.stderr


def test_stop_survives_trimming_and_is_in_the_viewer(judder):
    write_game(judder)
    judder.run("convert", judder.capture, "--frames", "90-110", "-o", "part.judder")
    judder.capture = judder.folder / "part.judder"
    assert judder.json("frames")["max_ns"] == 10 * MS
    viewer = view(judder)
    gaps = viewer.get("timeline", time="0s-7s")["gaps"]
    assert [(gap["kind"], gap["start_ns"], gap["end_ns"]) for gap in gaps] == [("stopped", 1010 * MS, 6010 * MS)]
    viewer.close()


def test_stop_deserves_no_detail(judder):
    stops = write_game(judder, keep_slow=20 * MS)
    why = judder.json("why")
    assert [spike["frame"] for spike in why["spikes"]] == [150] and why["stops"] == stops
    assert not [stretch for stretch in why["detail"]["kept"] if stretch["start_ns"] < 3000 * MS < stretch["end_ns"]]


@pytest.mark.parametrize("before_ns, hang_ns", [(5 * MS, None), (2000 * MS, 2000 * MS)])
def test_last_frame_hangs_only_until_the_stop(judder, before_ns, hang_ns):
    script = Script()
    main = script.thread("main")
    main.frames([10 * MS] * 20)
    main.idle(before_ns)
    main.add("stop", STOP_NS)
    main.idle(STOP_NS)
    main.add("round")
    script.write(judder)
    assert (judder.json("why").get("hang") or {}).get("duration_ns") == hang_ns


@pytest.mark.parametrize("has_marks, thinning", [(True, {}), (False, {}), (True, {"keep_slow": 20 * MS})])
def test_a_short_stop_hides_no_spike(judder, has_marks, thinning):
    script = Script()
    main = script.thread("main")
    for number in range(200):
        if has_marks:
            main.mark()
        with main.zone("frame"):
            main.work("update", 10 * MS)
            if number in (50, 150):
                main.add("stop", 4 * MS)
                main.work("load", (200 if number == 150 else 4) * MS)
        main.add("round")
    script.write(judder, **thinning)
    [spike] = judder.json("why")["spikes"]
    assert (spike["duration_ns"], spike["causes"][0]["name"]) == (210 * MS, "load")
    assert judder.json("frames")["left_out"] == 1
    judder.run("check", judder.capture, "--budget", "max<=50ms", status=1)
