"""`log`, against a plain listing of seeded zones, and while a capture grows."""
import csv
import json
import random

import pytest

from support.harness import TIMEOUT_S
from support.recorded import ZONES_ONLY, Session, wait_for_report, zones
from support.script import Script

FRAME_NS = 1000


def tangle(judder, seed):
    """Three threads of nested zones and values, cut into blocks at random. Returns what the log must list."""
    numbers, script, entries = random.Random(seed), Script(), []
    threads = [(script.thread(name), name, []) for name in "abc"]
    for now in range(0, 20 * FRAME_NS + 1, 20):
        thread, name, open_zones = threads[0] if now % FRAME_NS == 0 else numbers.choice(threads)
        thread.now = now
        path = [zone["name"] for zone in open_zones]
        entry = {"time_ns": now, "frame": now // FRAME_NS, "thread": name, "unfinished": False}
        step = "mark" if now % FRAME_NS == 0 else numbers.choices(["begin", "end", "value", "flush"], [5, 5, 1, 1])[0]
        if step == "begin":
            label = numbers.choice("xyz")
            open_zones.append({**entry, "kind": "zone", "name": label, "path": [*path, label], "value": None})
            entries.append(open_zones[-1])
            thread.add(step, label)
        elif step == "value":
            entries.append({**entry, "kind": "value", "name": "v", "path": path, "value": 1, "duration_ns": None})
            thread.add(step, "v")
        elif step != "end" or open_zones:
            thread.add(step)
            if step == "end":
                zone = open_zones.pop()
                zone["duration_ns"] = now - zone["time_ns"]
    for _, _, open_zones in threads:
        for zone in open_zones:
            zone.update(duration_ns=20 * FRAME_NS - zone["time_ns"], unfinished=True)
    script.write(judder)
    return entries


@pytest.mark.parametrize("seed", range(3))
def test_entries_come_in_order_and_filters_only_leave_out(judder, seed):
    entries = tangle(judder, seed)
    path = max((entry["path"] for entry in entries), key=len)[:2]
    for options, keeps in [
            ([], lambda entry: True), (["--thread", "b"], lambda entry: entry["thread"] == "b"),
            (["--frames", "7-9"], lambda entry: 7 <= entry["frame"] <= 9),
            (["--time", "2.5us-11us"], lambda entry: 2500 <= entry["time_ns"] < 11000),
            (["--path", "/".join(path), "--skip", "1ns"], lambda entry: entry["path"][:2] == path),
            (["--kind", "zone", "--depth", "2"], lambda entry: entry["kind"] == "zone" and len(entry["path"]) <= 2),
            (["--name", "[vx]"], lambda entry: entry["name"] in "vx"),
            (["--hide", "y"], lambda entry: entry["name"] != "y"),
            (["--limit", "5"], lambda entry: entry in entries[:5])]:
        assert judder.json("log", *options)["entries"] == list(filter(keeps, entries)), options
    assert "in place of 'w' it has: " in judder.run("log", judder.capture, "--path", "w", status=2).stderr
    assert "annotation" in judder.run("log", judder.capture, "--kind", "zones", status=2).stderr


def test_the_log_and_the_statistics_agree_on_a_real_program(judder):
    judder.record(judder.build("probe_features.c"), flags=ZONES_ONLY)
    category = next(row["category"] for row in judder.json("stats", "--by", "category")["rows"] if row["category"])
    listed = {}
    for entry in judder.json("log", "--kind", "zone")["entries"]:
        count, unfinished = listed.get("/".join(entry["path"]), (0, 0))
        listed["/".join(entry["path"])] = count + 1, unfinished + entry["unfinished"]
    assert listed == zones(judder)
    assert {entry["name"] for entry in judder.json("log", "--kind", "zone", "--category", category)["entries"]} == {
        row["name"] for row in judder.json("stats", "--category", category)["rows"]}


def test_following_a_growing_copy_gives_every_entry_once(judder):
    entries = tangle(judder, 9)
    whole = judder.capture.read_bytes()
    judder.capture.write_bytes(whole[:len(whole) // 2])
    formats = ["text", "csv", "json"]
    followers = [judder.start(judder.program, "log", judder.capture, "--follow", "--format", form) for form in formats]
    waiting = judder.start(judder.program, "log", judder.capture, "--follow", "--format", "json", "--frames", "17-18")
    assert "waiting" in waiting.stderr.readline()
    first_lines = [follower.stdout.readline() for follower in followers]
    with judder.capture.open("ab") as growing:
        growing.write(whole[len(whole) // 2:])
    text, table, document = (first + follower.stdout.read() for first, follower in zip(first_lines, followers))
    assert [follower.wait(TIMEOUT_S) for follower in followers] == [0, 0, 0]
    followed = json.loads(document)["entries"]
    ends = [entry for entry in followed if entry["kind"] == "end"]
    # A zone's end is a row of its own if a follower looked while it was open, and each looks at its own moments.
    assert (sum("end" not in line.split() for line in text.splitlines()[1:])
            == sum(row["kind"] != "end" for row in csv.DictReader(table.splitlines())) == len(followed) - len(ends))
    assert ends
    for end in ends:
        followed.remove(end)
        begin, = (entry for entry in followed if entry["time_ns"] == end["time_ns"] - end["duration_ns"])
        assert (begin["duration_ns"], begin["path"]) == (None, end["path"])
        begin.update(duration_ns=end["duration_ns"], unfinished=end["unfinished"])
    assert followed == entries
    assert json.load(waiting.stdout)["entries"] == [entry for entry in entries if 17 <= entry["frame"] <= 18]


def test_following_ends_when_the_recorder_dies(judder):
    session = Session(judder, judder.build("record_scenarios.c"), "outlasts_recording", flags=ZONES_ONLY)
    session.reach("running")
    wait_for_report(judder, "log", lambda log: log["entries"])
    follower = judder.start(judder.program, "log", judder.capture, "--follow", "--format", "csv")
    assert any(",zone,," in line for line in follower.stdout), "a zone that is still open has no duration"
    session.recorder.kill()
    assert follower.wait(TIMEOUT_S) == 0 and "cut short" in follower.stderr.read()
