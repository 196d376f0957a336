import json
import random

import pytest

from support.harness import by_name, by_path
from support.script import MS, US, Script


def play(main, chance, frames, ai_us, extra, spike=None):
    for frame in range(frames):
        with main.zone("update"):
            main.work("ai", (ai_us + chance.randrange(-40, 41)) * US)
            main.work("noisy", chance.randrange(2000) * US)
        main.work("render", (50 if frame == spike else 2) * MS)
        main.work(extra, 300 * US)
        main.mark()


@pytest.fixture
def pair(judder):
    """The new side is shorter, has a slower `ai` and one spike, and `fog` in place of `rain`."""
    for name, thread_count, *scene in ("old", 1, 200, 1000, "rain"), ("new", 2, 100, 1200, "fog", 7):
        script = Script()
        main = [script.thread("main" if left == 1 else "idle") for left in range(thread_count, 0, -1)][-1]
        main.work("startup", 90 * MS)
        main.mark()
        play(main, random.Random(name), *scene)
        script.write(judder)
        judder.capture.rename(judder.folder / name)
    judder.diff = lambda *options: json.loads(judder.run("diff", "old", "new", "--format", "json", *options).stdout)
    return judder


def test_old_and_new_are_means_per_frame_and_noise_is_not_marked(pair):
    diff = pair.diff()
    rows = by_name(diff)
    assert (diff["diff"], diff["per_frame"], diff["unit"]) == (True, True, "ns")
    assert [abs(row["self_delta"]) for row in diff["rows"]] == sorted(
        (abs(row["self_delta"]) for row in diff["rows"]), reverse=True)
    for side, frames in ("old", 200), ("new", 100):
        own = json.loads(pair.run("frames", side, "--format", "json").stdout)
        total = by_name(json.loads(pair.run("stats", side, "--format", "json").stdout))["ai"]["total"]
        assert rows["ai"][side] == round(total / frames)
        assert (diff[side]["title"], diff[side]["frames"], diff[side]["p99_ns"]) == (side, frames, own["p99_ns"])
        assert sum(each[side] for each in diff["histogram"]) == frames
    assert rows["ai"]["percent"] == pytest.approx(100 * (rows["ai"]["new"] - rows["ai"]["old"]) / rows["ai"]["old"])
    assert [rows["fog"][key] for key in ("old", "new", "delta", "percent", "only")] == [
        0, 300 * US, 300 * US, None, "new"]
    assert [rows["rain"][key] for key in ("delta", "percent", "only")] == [-300 * US, -100, "old"]
    assert rows["render"]["delta"] == 480 * US and "startup" not in rows
    assert {name for name in ("ai", "noisy", "render", "fog", "rain") if rows[name]["significant"]} == {
        "ai", "fog", "rain"}
    marked = [line.split()[-1] for line in pair.run("diff", "old", "new").stdout.splitlines() if "  *  " in line]
    assert {"ai", "fog", "rain"} <= set(marked) and "render" not in marked


def test_any_view_and_any_column(pair):
    flat = by_name(pair.diff())["ai"]["delta"]
    assert by_path(pair.diff("--view", "tree"))["update", "ai"]["delta"] == flat
    assert by_path(pair.diff("--view", "bottom-up", "--path", "update/ai"))["update", "ai"]["delta"] == flat
    assert by_name(pair.diff("--view", "callers", "--name", "ai"))["update"]["delta"] == flat
    assert [(row["thread"], row["delta"]) for row in pair.diff("--by", "thread", "--name", "ai")["rows"]] == [
        ("main", flat)]
    worst = pair.diff("--compare", "max")["rows"][0]
    assert [worst[key] for key in ("name", "old", "new", "significant")] == ["render", 2 * MS, 50 * MS, None]
    assert by_name(pair.diff("--columns", "count"))["fog"] == {
        "name": "fog", "count_old": 0, "count_new": 1, "count_delta": 1, "count_percent": None}
    assert "total" in pair.run("diff", "old", "new", "--compare", "nope", status=2).stderr


def test_two_ranges_of_one_capture(pair):
    diff = json.loads(pair.run("diff", "new", "--old-frames", "8-", "--new-frames", "7", "--format", "json").stdout)
    assert [diff["rows"][0][key] for key in ("name", "delta", "significant")] == ["render", 48 * MS, True]
    assert "--old-frames" in pair.run("diff", "new", status=2).stderr


def test_without_frames_totals_are_compared(judder):
    for name, count in ("old", 2), ("new", 3):
        script = Script()
        main = script.thread("main")
        for _ in range(count):
            main.add("sample", "main;=work\x1b")
        script.write(judder)
        judder.capture.rename(judder.folder / name)
    diff = json.loads(judder.run("diff", "old", "new", "--format", "json").stdout)
    assert not diff["per_frame"] and diff["old"]["p50_ns"] is None
    assert [diff["rows"][0][key] for key in ("old", "new", "percent", "significant")] == [20 * MS, 30 * MS, 50, None]
    assert "\n'=work\\x1b," in judder.run("diff", "old", "new", "--format", "csv").stdout
    assert "\x1b" not in judder.run("diff", "old", "new").stdout
