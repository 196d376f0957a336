import random

import pytest

from support.harness import SOURCE
from support.script import MS, US, Script


def game(judder, frames, vsync=0, **plants):
    """Writes a loop in which `plants` replace the usual cost or count of something in some frames."""
    chance = random.Random(1)
    script = Script()
    main = script.thread("main")
    main.mark()
    for frame in range(frames):
        def planted(name, usual):
            return plants.get(name, {}).get(frame, usual)
        start = main.now
        with main.zone("update"):
            for _ in range(planted("enemies", 10)):
                with main.zone("enemy"):
                    main.work("think", planted("think", 100 * US))
                    main.work("move", 100 * US)
            if planted("save", 0):
                with main.zone("save"):
                    main.work("pack", planted("save", 0) // 2)
                    main.work("write", planted("save", 0) // 2)
        with main.zone("render"):
            main.work("draw", planted("draw", 4 * MS) + chance.randrange(400 * US))
        main.idle(planted("gap", 0))
        if vsync:
            main.work("vsync", max(0, start + vsync - main.now))
        main.mark()
    script.write(judder)


def first_causes(report):
    return {spike["frame"]: (spike["causes"][0]["name"], spike["causes"][0]["how"]) for spike in report["spikes"]}


@pytest.mark.parametrize("vsync", [0, 16 * MS])
def test_names_the_zone_and_how_it_was_slow(judder, vsync):
    game(judder, 200, vsync, draw={20: 50 * MS, 150: 40 * MS}, enemies={60: 140, 130: 30}, save={90: 25 * MS},
         think={130: 900 * US}, gap={170: 21 * MS})
    report = judder.json("why")
    assert first_causes(report) == {
        20: ("draw", "slower"), 150: ("draw", "slower"), 60: ("enemy", "more_often"), 90: ("save", "new"),
        130: ("think", "both"), 170: ("(outside any zone)", None)}
    assert [spike["frame"] for spike in report["spikes"]] == [20, 150, 130, 60, 90, 170]
    cause = report["spikes"][0]["causes"][0]
    assert (cause["kind"], cause["path"], cause["zone"], cause["thread"]) == (
        "unknown", ["render", "draw"], "draw", "main")
    assert cause["excess_ns"] == pytest.approx(46 * MS, abs=400 * US)
    assert report["spikes"][-1]["causes"][0]["zone"] is None
    assert (report["groups"][0]["name"], report["groups"][0]["frames"]) == ("draw", [20, 150])
    assert report["typical_ns"] == judder.json("frames")["p50_ns"]


@pytest.mark.parametrize("period", [7 * MS, 16 * MS])
def test_the_wait_for_the_next_vsync_is_no_cause(judder, period):
    script = Script()
    main = script.thread("main")
    main.mark()
    for frame in range(60):
        main.work("draw", period - MS)
        if frame == 30:
            main.work("save", 2 * MS)
        main.work("vsync", period - main.now % period)
        main.mark()
    script.write(judder)
    [spike] = judder.json("why")["spikes"]
    assert ([cause["name"] for cause in spike["causes"]], spike["pacing_ns"]) == (["save"], period - 2 * MS)


def stray_samples(judder, spikes):
    """Each spike is 8 ms of which one sample, at 100 Hz, saw anything."""
    script = Script()
    main = script.thread("main")
    main.mark()
    for frame in range(400):
        main.idle(2 * MS)
        if frame % 5 == 0:
            main.add("sample", "main;tick;usual")
        if frame in spikes:
            main.idle(8 * MS)
            main.add("sample", f"main;tick;{spikes[frame]}")
        main.idle(US)
        main.mark()
    script.write(judder)
    return {spike["frame"]: (spike["causes"][0]["name"], spike["causes"][0]["kind"])
            for spike in judder.json("why")["spikes"]}


@pytest.mark.parametrize("usual", ["draw", "_memcpy"])
def test_a_spike_of_a_hundred_frames_is_not_blamed_on_its_everyday_callers(judder, usual):
    script = Script()
    main = script.thread("main")
    main.mark()
    for frame in range(100):
        for _ in range(300 if frame == 50 else 1):
            main.add("sample", "start;main;loop;tick;" + ("load;decode" if frame == 50 else usual))
            main.idle(10 * MS)
        main.mark()
    script.write(judder)
    assert judder.json("why")["groups"][0]["name"] == "load"


def test_a_rare_callee_is_named_below_a_caller_that_samples_seldom_catch(judder):
    script = Script()
    main = script.thread("main")
    main.mark()
    for frame in range(100):
        main.add("sample", "start;main;" + ("update" if frame == 40 else "draw"))
        main.idle(10 * MS)
        for _ in range(30 if frame == 50 else 0):
            main.add("sample", "start;main;update;save")
            main.idle(10 * MS)
        main.mark()
    script.write(judder)
    assert judder.json("why")["groups"][0]["name"] == "save"


def test_the_outermost_function_is_not_blamed_where_typical_frames_have_no_sample(judder):
    script = Script()
    main = script.thread("main")
    main.frames([50 * US] * 50)
    for _ in range(30):
        main.idle(10 * MS)
        main.add("sample", "start;main;loop;callback;load")
    main.idle(10 * MS)
    main.frames([50 * US] * 50)
    script.write(judder)
    assert judder.json("why")["groups"][0]["name"] == "load"


def test_too_little_evidence_is_unknown_until_spikes_pool_theirs(judder):
    assert stray_samples(judder, {51: "rare"}) == {51: ("(unknown)", "unknown")}
    pooled = stray_samples(judder, {51: "rare", 101: "rare", 151: "rare", 201: "other", 251: "usual"})
    assert pooled == {51: ("rare", "cpu"), 101: ("rare", "cpu"), 151: ("rare", "cpu"),
                      201: ("(unknown)", "unknown"), 251: ("(unknown)", "unknown")}


def test_two_causes_of_one_spike_come_largest_first(judder):
    game(judder, 50, draw={20: 14 * MS}, save={20: 30 * MS})
    assert [cause["name"] for cause in judder.json("why")["spikes"][0]["causes"]] == ["save", "draw"]


def test_a_steady_run_has_no_spikes(judder):
    game(judder, 300)
    assert judder.json("why")["spikes"] == []
    assert judder.text("why").startswith("No spikes in 300 frames")


def test_a_loading_phase_and_a_change_of_level_are_no_spikes(judder):
    slow = {frame: 30 * MS for frame in [*range(40), *range(200, 400)]}
    game(judder, 400, draw=slow, save={100: 10 * MS, 300: 40 * MS})
    report = judder.json("why")
    assert first_causes(report) == {100: ("save", "new"), 300: ("save", "new")}
    changes = [(change["frame"], change["causes"][0]["name"]) for change in report["level_changes"]]
    assert changes == [(40, "draw"), (200, "draw")]


def test_a_ragged_step_is_one_change_of_level(judder):
    stragglers = {44: 60 * MS, 47: 30 * MS, 50: 16 * MS, 53: 8 * MS}
    game(judder, 200, draw={**{frame: 120 * MS for frame in range(40)}, **stragglers})
    report = judder.json("why")
    [change] = report["level_changes"]
    assert change["from_ns"] > 120 * MS and change["causes"][0]["name"] == "draw"


def test_a_budget_replaces_the_neighbours(judder):
    game(judder, 100, draw={frame: 12 * MS for frame in range(50, 100)})
    assert judder.json("why")["spikes"] == []
    report = judder.json("why", "--budget", "10ms")
    assert first_causes(report) == {frame: ("draw", "slower") for frame in range(50, 100)}
    assert report["threshold_ns"] == 10 * MS
    assert len(judder.json("why", "--budget", "1ms")["spikes"]) == 100


def test_any_one_frame_is_explained(judder):
    game(judder, 50, draw={20: 5 * MS})
    assert first_causes(judder.json("why", "--frame", "20")) == {20: ("draw", "slower")}
    assert "no spike" in judder.text("why", "--frame", "20")
    assert "0-49" in judder.run("why", judder.capture, "--frame", "50", status=2).stderr


def test_text_shows_ten_causes_and_json_all_of_thousands_of_spikes(judder):
    script = Script()
    main = script.thread("main")
    main.mark()
    for frame in range(12_000):
        main.work("usual", MS)
        if frame % 10 == 5:
            main.work(f"rare{frame // 10 % 12}", (10 + frame // 10 % 12) * MS)
        main.mark()
    script.write(judder)
    report = judder.json("why")
    assert [(group["name"], len(group["frames"])) for group in report["groups"]] == [
        (f"rare{n}", 100) for n in reversed(range(12))]
    text = judder.text("why")
    assert "10. rare2" in text and "rare1 " not in text and "2 more causes" in text


def test_the_slow_job_is_behind_a_wait_and_bystanders_are_not(judder):
    script = Script()
    main, audio = script.thread("main"), script.thread("audio")
    workers = [script.thread(f"worker {n}") for n in range(3)]
    main.mark()
    for frame in range(60):
        main.work("draw", 30 * MS if frame == 40 else MS)
        for number, worker in enumerate(workers):
            worker.work("idle", main.now + US - worker.now)
            worker.work("job", 20 * MS if (frame, number) == (20, 1) else MS)
        main.work("wait", max(worker.now for worker in workers) + US - main.now)
        main.mark()
    while audio.now < main.now:
        audio.work("mix", 300 * US)
    script.write(judder)
    causes = {spike["frame"]: spike["causes"][0] for spike in judder.json("why")["spikes"]}
    assert (causes[40]["name"], "behind" in causes[40]) == ("draw", False)
    behind = causes[20]["behind"]
    assert (causes[20]["name"], behind["name"], behind["thread"], behind["inferred"]) == (
        "wait", "job", "worker 1", True)


def test_lockstep_names_the_slow_thread(judder):
    script = Script()
    threads = [script.thread("first"), script.thread("second")]
    for frame in range(40):
        start = max(thread.now for thread in threads)
        for thread in threads:
            thread.now = start
            with thread.zone("frame"):
                thread.work("step", 9 * MS if (frame, thread) == (7, threads[1]) else MS)
    script.write(judder)
    [spike] = judder.json("why", "--lockstep")["spikes"]
    assert (spike["frame"], [(cause["name"], cause["thread"]) for cause in spike["causes"]]) == (
        7, [("step", "second")])


def test_the_example_game_is_explained(judder):
    judder.record(judder.build(SOURCE / "examples" / "game.c"), flags=["--no-sample"])
    assert judder.json("frames")["count"] == 360
    spikes = {spike["frame"]: spike["causes"] for spike in judder.json("why", "--budget", "18ms")["spikes"]}
    for frame, name in {50: "load_texture", 350: "load_texture", 120: "find_path", 210: "wait_for_physics"}.items():
        assert name in [cause["name"] for cause in spikes[frame]]


def test_functions_are_proposed_where_there_are_no_frames(judder):
    judder.record(judder.build("unmarked_loop.c", packages=()), flags=["--hz", "5000"])
    lines = judder.text("why").splitlines()
    assert lines[0].startswith("No frames: no thread has a loop of eight turns or more with waits between them.")
    assert lines[1].endswith("a loop calls again and again: think or draw.")
    assert lines[3].startswith("Where it computed")
    assert "compute < think < main" in next(line for line in lines if " < " in line)
