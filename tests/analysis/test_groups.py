"""`judder why` on scripted captures: what heads a cause, which spikes are one group, and the rhythm of a group."""
import random

import pytest

from support.script import KERNEL, MS, US, Script
from support.spike import TICK, explain, first_lines

PYTHON = "_start;main;_PyEval_EvalFrameDefault|python3.11;PyObject_Vectorcall|python3.11"
PACE = f"{TICK};pace;_nanosleep;[clock_nanosleep]"


def play(judder, extra, count=200, refresh_ms=0, usual=f"{TICK};draw"):
    """Frames work for 10 ms, and `extra` gets the thread and the number of each. Returns the report."""
    script = Script()
    main = script.thread("main")
    for frame in range(count):
        main.mark()
        main.run(usual, 10)
        extra(main, frame)
        if refresh_ms:
            main.wait(PACE, refresh_ms - main.now % (refresh_ms * MS) / MS)
    main.mark()
    script.write(judder)
    return judder.json("why")


def plant(judder, stacks, **options):
    """`stacks` maps a frame to where it spends 30 ms more."""
    return play(judder, lambda main, frame: frame in stacks and main.run(stacks[frame], 30), **options)


def groups_of(report):
    return sorted((group["frames"], group["title"]) for group in report["groups"])


@pytest.mark.parametrize("stack, title, activity", [
    (f"{TICK};load_level;png_read_image|libpng.so;inflate|libz.so", "Image decoding in load_level", "image-decode"),
    (f"{PYTHON};IMG_LoadPNG_RW|libSDL2_image.so;libpng.so+0x1230|libpng.so", "Image decoding", "image-decode"),
    (f"{TICK};game+0x4010|game;deflate|libz.so", "Compression", "compress"),
    (f"{TICK};water;_swrast_dri.so+0x10|swrast_dri.so;LLVMRunPasses|libLLVM.so", "Shader compilation in water",
     "shader-compile"),
    (f"{TICK};plan;LLVMRunPasses|libLLVM.so", "Compilation in plan", "compile"),
    (f"{TICK};snapshot;fork|libc.so.6", "Forking in snapshot", "fork"),
    (f"{TICK};plugins;dlopen|libc.so.6", "Dynamic linking in plugins", "dynamic-link"),
    (f"{TICK};check;EVP_DigestUpdate|libcrypto.so", "Hashing in check", "hash"),
    (f"{PYTHON};PyGC_Collect|python3.11", "Garbage collection", "gc"),
    (f"{PYTHON};python3.11+0x4000|python3.11", "Python code", None),
    (f"{TICK};game+0x4010|game;sort_tuples;game+0x5000|game", "sort_tuples", None),
    (f"{TICK};game+0x4010|game;memcpy|libc.so.6", "Stripped code under tick", None),
    (f"{TICK};recalibrate;now", "recalibrate", None)])
def test_a_cause_is_headed_by_what_a_person_can_use(judder, stack, title, activity):
    [cause] = explain(judder, lambda main, *_: main.run(stack, 40))
    assert (cause["title"], cause["activity"]) == (title, activity)
    assert first_lines(judder).startswith(f"{title} cost 40.0 ms")
    assert (cause["remedy"] or "symbolize") in first_lines(judder) or not (activity or "Stripped" in title)


def test_a_zone_heads_a_cause_in_stripped_code(judder):
    def slow_part(main, *_):
        with main.zone("autosave"):
            main.run(f"{TICK};game+0x4010|game", 40)
    [cause] = explain(judder, slow_part)
    assert (cause["name"], cause["title"], cause["stack"][-1]) == ("autosave", "autosave", "game+0x4010")


@pytest.mark.parametrize("dispatcher, jobs", [
    ("run_job", ["emit_sparks", "poll_devices"]), ("game+0x10|game", ["game+0x20|game", "game+0x30|game"])])
def test_two_jobs_of_one_dispatcher_are_two_groups(judder, dispatcher, jobs):
    report = plant(judder, {frame: f"{TICK};{dispatcher};{jobs[frame // 30 % 2]}" for frame in (30, 60, 90, 120)})
    assert sorted((group["frames"], group["name"]) for group in report["groups"]) == [
        ([30, 90], jobs[1].partition("|")[0]), ([60, 120], jobs[0].partition("|")[0])]


def test_one_cause_by_two_ways_is_one_group(judder):
    report = plant(judder, {frame: f"{TICK};game+0x{frame}|game;game+0x99|game;deflate|libz.so" for frame in (30, 60)})
    assert groups_of(report) == [([30, 60], "Compression")]


def test_a_function_is_one_group_whichever_of_its_parts_is_larger(judder):
    def save(main, frame):
        if frame in (30, 60):
            main.run(f"{TICK};save;_write;[kernel]", frame // 2, KERNEL)
            main.wait(f"{TICK};save;_fsync;[fsync]", 22, on=("file", f"/saves/{frame}.dat"))
    [group] = play(judder, save)["groups"]
    assert (group["name"], group["frames"], round(group["excess_ns"] / MS)) == ("save", [30, 60], 89)


def test_one_wait_for_two_peers_is_two_groups(judder):
    def ask(main, frame):
        if frame in (30, 60, 90):
            peer = "10.0.0.7:80" if frame == 60 else "10.0.0.8:80"
            main.wait(f"{TICK};ask;_recv;[recvfrom]", 30, on=("socket", peer))
    assert [frames for frames, _ in groups_of(play(judder, ask))] == [[30, 90], [60]]


def test_a_waiter_names_a_wait_in_short_frames_unless_all_frames_use_it(judder):
    script = Script()
    main = script.thread("main")
    main.run(f"{TICK};start", 5)  # which tells that samples are rarer than frames
    rare = {40: "load;sleep_until;_nanosleep;[clock_nanosleep]", 80: "update;row_wait;_recv;[recvfrom]"}
    for frame in range(130):
        main.mark()
        main.wait(f"{TICK};pace;sleep_until;_nanosleep;[clock_nanosleep]", 0.5)
        if frame in rare:
            main.wait(f"{TICK};{rare[frame]}", 30)
    main.mark()
    script.write(judder)
    assert [spike["causes"][0]["name"] for spike in judder.json("why")["spikes"]] == ["load", "row_wait"]


def test_a_start_up_frame_comes_after_hitches_that_recur(judder):
    def extra(main, frame):
        for name, frames, ms in ("load_world", [0], 500), ("poll", [50, 100], 20), ("save", [150], 15):
            main.run(f"{TICK};{name}", ms * (frame in frames))
    groups = play(judder, extra)["groups"]
    assert [(group["name"], group["start_up"]) for group in groups] == [
        ("poll", False), ("load_world", True), ("save", False)]


@pytest.mark.parametrize("is_slow, rhythm, words", [
    (lambda frame: frame % 2, {"period_frames": 2}, "in every second frame"),
    (lambda frame: frame % 3, {"period_frames": 3}, "every 3 frames"),
    (lambda frame: 60 <= frame % 120 < 80, {"burst_frames": 20}, "3 bursts of 20 frames"),
    (lambda frame: 60 <= frame % 120 < 65, {"burst_frames": 5}, "3 bursts of 5 frames"),
    (lambda frame: frame % 80 == 40, {"period_ns": 815 * MS, "period_frames": 80}, "every 80 frames, or every 815 ms")])
def test_a_pattern_gets_its_cause_and_its_rhythm(judder, is_slow, rhythm, words):
    report = play(judder, lambda main, frame: main.run(f"{TICK};shadows", 15 * bool(is_slow(frame))), 400)
    [group] = report["groups"]
    assert (group["name"], group["frames"]) == ("shadows", [frame for frame in range(400) if is_slow(frame)])
    assert rhythm.items() <= group["rhythm"].items() and words in first_lines(judder)
    assert report["level_changes"] == [] and group["rhythm"]["missed_refreshes"] is None


def test_a_sleep_of_a_fixed_length_misses_no_refresh(judder):
    def extra(main, frame):
        main.run(f"{TICK};save", 32 * (frame in (20, 50, 90, 160)))
        main.wait(PACE, 6)
    [group] = play(judder, extra)["groups"]
    assert (group["name"], group["rhythm"]["missed_refreshes"]) == ("save", None)


def test_refreshes_that_half_the_frames_miss(judder):
    slow = sorted(random.Random(1).sample(range(200), 95))
    [group] = play(judder, lambda main, frame: main.run(f"{TICK};crowd", 9 * (frame in slow)), refresh_ms=16)["groups"]
    assert (group["name"], group["frames"], group["rhythm"]["missed_refreshes"]) == ("crowd", slow, 95)
    assert "missed 95 refreshes of 16.0 ms" in first_lines(judder) and group["rhythm"]["period_ns"] is None


def test_noise_has_no_pattern(judder):
    chance = random.Random(2)
    report = play(judder, lambda main, _: main.idle(chance.randrange(12_000) * US), 2000)
    assert (report["spikes"], report["groups"]) == ([], [])


def test_a_frame_of_two_beats_that_never_waits_keeps_all_its_causes(judder):
    script = Script()
    main = script.thread("main")
    for frame in range(130):
        main.mark()
        main.run(f"{TICK};physics", 1 if frame % 30 else 17)
        main.wait(PACE, 15) if frame % 30 else main.run(f"{TICK};spawn", 15)
    main.mark()
    script.write(judder)
    for spike in judder.json("why")["spikes"]:
        causes = [(cause["name"], cause["excess_ns"] // MS) for cause in spike["causes"]]
        assert causes == [("physics", 16), ("spawn", 15)]
    assert not any(word in judder.text("why") for word in ("wait", "refresh")) and "5 spikes" in judder.text("why")


def test_spikes_have_the_time_of_the_recording_machines_clock(judder):
    def extra(main, frame):
        if not frame:
            main.add("wall_clock", f"0 {1772370127 * 10**9} 3600;{1000 * MS} {1772370187 * 10**9} -19800;")
        main.run(f"{TICK};save", 30 * (frame in (31, 150)))
    assert [spike["time"] for spike in play(judder, extra)["spikes"]] == [
        "2026-03-01T14:02:07.310+01:00", "2026-03-01T07:33:08.530-05:30"]
    assert "Frame 31, at 14:02:07.310, took" in judder.text("why")


def test_frames_gives_the_slowest_thousandth_and_hundredth(judder):
    script = Script()
    script.thread("main").frames([10 * MS] * 1980 + [20 * MS] * 17 + [30 * MS, 40 * MS, 90 * MS])
    script.write(judder)
    report = judder.json("frames")
    assert (report["p99_ns"], report["p999_ns"], report["low_1_percent_ns"]) == (10 * MS, 30 * MS, 25 * MS)
    assert "p99.9 30.0 ms" in judder.text("frames") and "1 % low 40.0 fps" in judder.text("frames")
