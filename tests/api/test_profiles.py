"""Programs that record themselves through judder-kit."""
import json
import re
import subprocess

import pytest

from support.harness import SOURCE, by_name, by_path

MS = 1_000_000
PROCESSES = "profile_processes.c"


def build(judder, source):
    return judder.build(source, packages=["judder", "judder-kit"])


def play(judder, scenario, source="profile_scenarios.c"):
    judder.execute(build(judder, source), scenario)


def read(judder, file, report, *arguments):
    result = judder.run(report, file, "--format", "json", *arguments)
    assert all("missed" in line or "a pause" in line for line in result.stderr.splitlines())
    return json.loads(result.stdout)


def counts(judder, file, *arguments):
    return {name: row["count"] for name, row in by_name(read(judder, file, "stats", *arguments)).items()}


def tree(judder, file):
    rows = by_path(read(judder, file, "stats", "--view", "tree"))
    return {" > ".join(path): row["count"] for path, row in rows.items()}


def notes(judder, file):
    return [(entry["name"], entry["value"]) for entry in read(judder, file, "log")["entries"]
            if entry["kind"] != "zone"]


def functions(judder, file):
    """Of the samples that were taken. Kernel time gets its caller from the samples around it, across any edge."""
    paths = by_path(read(judder, file, "stats", "--of", "samples", "--view", "stacks"))
    return {name for path in paths if path[-1] not in ("[kernel]", "[page fault]")
            for name in path if name.startswith("work_")}


def test_each_call_draws_an_exact_line(judder):
    play(judder, "boundaries")
    main = ("--thread", "main")
    assert counts(judder, "sliced", *main) == {"in": 300, "last": 1, "again": 5}
    assert counts(judder, "whole", *main) == {
        "first": 1, "cleared": 7, "in": 300, "paused": 200, "last": 1, "stopped": 2, "again": 5}
    assert read(judder, "sliced", "frames")["count"] == 305


def test_zones_that_are_open_at_a_call(judder):
    play(judder, "open_zones")
    midway = {"a", "b", "c", "cut by pause", "async cut", "whole", "async whole"}
    assert tree(judder, "midway") == dict.fromkeys(midway, 1)
    assert tree(judder, "open") == dict.fromkeys(midway | {"whole > d", "cut by stop"}, 1)
    rows = by_name(read(judder, "open", "stats"))
    assert {name for name, row in rows.items() if row["unfinished"]} == {"cut by pause", "async cut", "cut by stop"}


def test_each_profile_gets_exactly_its_series_and_categories(judder):
    play(judder, "categories")
    assert tree(judder, "gated") == {"step": 4, "step > solve": 4, "straddles": 1, "straddles > mix": 1}
    assert tree(judder, "noted") == {"step": 1, "step > solve": 1, "step > plain": 1}
    assert not notes(judder, "gated")
    assert notes(judder, "noted") == [("bodies", 3), ("solve", "of solve")]
    assert notes(judder, "notes") == [("bodies", 3)] and not read(judder, "notes", "info")["series"]


def test_titles_copies_and_files(judder):
    play(judder, "copies")
    assert {file: (read(judder, file, "info")["title"], read(judder, file, "frames")["count"], counts(judder, file))
            for file in ("empty", "original", "copy", "continued")} == {
        "empty": ("漢字漢字", 0, {}),
        "original": ("original", 3, {"both": 2, "original only": 1}),
        "copy": ("copy", 3, {"both": 2}),
        "continued": ("continued", 7, {"both": 2, "more": 4})}


def test_a_loaded_capture_loses_nothing_when_it_goes_on(judder):
    judder.record(judder.build("probe_features.c"), flags=["--alloc", "--hz", "5000"])
    play(judder, "goes_on")
    trees = [("stats", "--view", "tree", "--by", "thread", "--columns", "count,total,self", "--of", series["name"])
             for series in judder.json("info")["series"]]
    for report in (("log",), ("frames",), *trees):
        before, after = (sorted(judder.run(*report, file, "--format", "csv").stdout.splitlines())
                         for file in (judder.capture, "rewritten"))
        assert before == after


def test_another_profilers_file_can_be_loaded(judder):
    judder.capture.write_text("main;load 3\n")
    play(judder, "goes_on")
    assert tree(judder, "rewritten") == {"main": 3, "main > load": 3}


def test_supplied_events_go_where_they_are_sent(judder):
    play(judder, "supplied")
    totals = {file: {name: row["total"] for name, row in by_name(read(judder, file, "stats")).items()}
              for file in ("all", "disk")}
    assert totals == {"all": {"read": 5 * MS, "counted": 7 * MS}, "disk": {"read": 7 * MS}}
    assert counts(judder, "all", "--thread", "gpu") == {"counted": 1}
    assert {entry["name"] for entry in read(judder, "all", "log")["entries"] if entry["kind"] == "zone"} == {"read"}


def test_own_numbers_stand_in_for_the_statistics_until_they_are_taken_back(judder):
    play(judder, "numbers")
    assert counts(judder, "numbers") == {"recorded": 3}


def test_a_free_counts_whenever_its_allocation_did(judder):
    play(judder, "blocks")
    rows = read(judder, "blocks", "stats", "--of", "allocs", "--by", "type")["rows"]
    assert {row["type"]: (row["total"], row["live"]) for row in rows} == {
        "mesh": (110, 100), "sound": (1000, 0), "text": (100000, 100000)}
    assert not read(judder, "plain", "info")["series"]


def test_a_refusal_loses_nothing(judder):
    play(judder, "refusals")
    assert counts(judder, "kept") == {"kept": 2}


def test_profiles_share_one_sampler(either_way):
    judder = either_way
    play(judder, "sampling", PROCESSES)
    assert functions(judder, "fast") == functions(judder, "midway") == {"work_sampled"}
    assert functions(judder, "slow") == {"work_sampled", "work_in_pause", "work_at_last"}
    assert counts(judder, "fast") == {"work_unsampled": 1, "work_sampled": 1}
    fast, slow = read(judder, "fast", "info"), read(judder, "slow", "info")
    assert sorted(thread["name"] for thread in fast["threads"]) == ["given name", "sleeper"]
    assert fast["hz"] > slow["hz"] == 100 and [series["name"] for series in slow["series"]] == ["samples"]
    assert slow["series"][0]["total"] >= slow["series"][0]["count"] * 8 * MS
    waits = by_name(read(judder, "midway", "stats", "--of", "waits", "--thread", "sleeper"))
    assert 30 * MS < waits["sleep_throughout"]["total"] < fast["duration_ns"] - 3 * 25 * MS
    assert "(name lost)" not in counts(judder, "midway", "--of", "samples")


def test_a_forked_child_starts_afresh(either_way):
    judder = either_way
    play(judder, "forking", PROCESSES)
    assert {file: counts(judder, file) for file in ("parent", "child", "done", "inherited", "later")} == {
        "parent": {"before fork": 1, "after fork": 1}, "child": {"work_sampled": 1},
        "done": {"early": 1}, "inherited": {"early": 1}, "later": {"later": 1}}
    assert functions(judder, "child") == {"work_sampled"} and not functions(judder, "parent")
    assert read(judder, "done", "info")["title"] == "done"


def test_a_recorded_program_can_only_sample_itself(either_way):
    judder = either_way
    judder.record(build(judder, PROCESSES), "while_recorded")
    assert counts(judder, judder.capture) == {"before": 2, "tried": 1, "work_sampled": 1, "after": 1}
    assert functions(judder, judder.capture) == functions(judder, "own") == {"work_sampled"}


def test_a_recorder_gets_the_probe_once_the_profiles_have_stopped(judder):
    program = judder.start(build(judder, PROCESSES), "before_attaching", stdin=subprocess.PIPE)
    assert program.stdout.readline().startswith("active")
    attach = ("record", "-o", judder.capture, "-p", program.pid)
    assert "another recorder has its probe" in judder.run(*attach, "--duration", "20ms").stderr
    print(file=program.stdin, flush=True)
    assert program.stdout.readline().startswith("idle")
    recorder = judder.start(judder.program, *attach, "--no-sample")
    print(file=program.stdin, flush=True)
    assert program.wait(60) == recorder.wait(60) == 0
    assert counts(judder, "own") == {"own": 2} and counts(judder, judder.capture) == {"foreign": 3}


@pytest.mark.concurrent
def test_threads_may_do_anything_at_once(judder):
    play(judder, "threads", PROCESSES)
    for name in ("t0", "t1", "t2", "t3"):
        assert counts(judder, name)[name] == 3000
    assert read(judder, "shared", "info")["complete"]


def test_no_descriptor_takes_the_place_of_a_closed_standard_one(judder):
    play(judder, "without_standard_files", PROCESSES)
    assert counts(judder, "daemon") == {"once": 1}


def test_many_short_profiles_leave_nothing_behind(judder):
    play(judder, "cycles", PROCESSES)
    assert counts(judder, "cycle") == {"once": 1}


EXAMPLES = {
    "control": r"1. Profile 1: recording, 10 frames\n.*paused, 10 frames\n"
               r"1. The castle,\\x0aseco…: stopped, 15 frames\n.*stopped, 0 frames\n",
    "options": r"everything\nname,count\nmix,12\nmove,36\nupdate,12\nphysics, then audio\nname,count\nmix,2\nmove,30\n",
    "files": r"1. level: recording, 6 frames\n2. level: stopped, 4 frames\n3. level: stopped, 5 frames\n",
    "statistics": r"frames 0 to 19\nmove: 30 calls, 60 % of all; the most is 30\n.*\nmove,update > move,30\n"
                  r"(.*\n)+ +10 .* update\n(.*\n)+",
    "events": r"(.*\n)+1,000  40.0 ms .* decode a texture\n +1  12.0 ms .* read the map\n\nThe log:\n.*\n"
              r".* 12.0 ms +read the map\n.* 30.0 ms +connected\n",
    "numbers": r"2. geometry: stopped, 100 frames\nthe ship has 75 %\nGeometry, frames 100-199\n(.*\n)+ +1,000 +sea\n",
    "sampling": r"[1-9]\d* samples .* main play update.*\n[1-9]\d* samples .* load_level.*\n",
}


@pytest.mark.parametrize("example", sorted(SOURCE.glob("examples/profiles/*.c")), ids=lambda path: path.stem)
def test_the_examples(judder, example):
    result = judder.execute(build(judder, example))
    assert re.fullmatch(EXAMPLES[example.stem], result.stdout), result.stdout
