"""--keep-slow and --max-size on real programs. test_thinned.py has the arithmetic."""
import json
import os
import signal
import subprocess

import pytest

from support.harness import SOURCE, TIMEOUT_S, by_name, wait_until
from support.recorded import Session, notes, wait_for_report
from support.viewer import Viewer

SLOW = ["--keep-slow", "70ms"]
SOURCES = {"marks": [], "zones": [], "presents": [], "entries": ["--frame-on", "play_frame"],
           "calls": ["--frame-call", "play_frame"]}


@pytest.fixture(scope="module")
def program(installation):
    library = installation.build("present_library.c", "-shared", "-fPIC", packages=())
    return installation.build_unsanitized("retention_scenarios.c", library)


def detailed(judder):
    return {frame["index"] for frame in judder.json("frames")["frames"] if frame.get("detail", True)}


def zones_blamed(why):
    return {spike["frame"]: {cause["zone"] for cause in spike["causes"]} for spike in why["spikes"]}


def check_spiky(judder, count):
    blamed, kept = zones_blamed(judder.json("why")), detailed(judder)
    assert "load" in blamed[150] and "load" in blamed[301]
    assert judder.json("frames")["count"] == count
    assert kept >= {*range(146, 155), *range(297, 306)} and len(kept) < count / 2
    assert by_name(judder.json("stats"))["update"]["count"] == 352


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_of_frames_keeps_its_spikes(judder, program, source):
    judder.record(program, "spiky", source, flags=[*SLOW, *SOURCES[source]])
    check_spiky(judder, 352 if source in ("zones", "calls") else 351)


def test_a_running_program_is_thinned_too(judder, program):
    process = judder.start(program, "attachable", stdin=subprocess.PIPE)
    assert process.stdout.readline().startswith("ready")
    recorder = judder.start(judder.program, "record", "-o", judder.capture, *SLOW, "-p", process.pid)
    wait_for_report(judder, "info", lambda info: info["duration_ns"])
    process.communicate(timeout=TIMEOUT_S)
    assert recorder.wait(TIMEOUT_S) == 0
    check_spiky(judder, 351)


@pytest.mark.concurrent
def test_a_slow_frame_keeps_every_series(judder, program):
    judder.record(program, "spiky", flags=["--keep-slow", "auto", "--alloc", "--locks"])
    only = ("--frames", "150-150")
    for series in ("samples", "waits", "locks", "allocs"):
        stats = judder.json("stats", "--of", series, *only)
        assert by_name(stats)["load_level"]["total"] > 0 and stats["detail"]["left_out_ns"] == 0
    assert ("value", "number", 150) in notes(judder)
    (lock, *_) = (cause for cause in judder.json("why", "--frame", "150")["spikes"][0]["causes"] if "lock" in cause)
    assert (lock["lock"], lock["behind"]["name"]) == ("assets", "hold_assets")
    allocs = by_name(judder.json("stats", "--of", "allocs"))["play_frame"]
    assert allocs["total"] >= 352 * 24 + 2 * 70001 and allocs["count"] >= 354


@pytest.mark.parametrize("source", ["marks", "zones", "calls"])
def test_a_hang_is_named_while_it_lasts_and_outlives_the_recorder(judder, program, source):
    session = Session(judder, program, "hanging", source, flags=[*SLOW, *SOURCES[source]])
    session.reach("hanging")
    hang = wait_for_report(judder, "why", lambda why: "wait_for_server" in why["hang"]["causes"][0].get("stack", [])
                           if "hang" in why else False)["hang"]
    assert (hang["frame"], hang["causes"][0]["zone"], hang["causes"][0]["kind"]) == (201, "connect", "blocked")
    session.recorder.kill()
    session.recorder.wait()
    assert "load" in zones_blamed(judder.json("why"))[100]
    assert judder.text("why").startswith("Frame 201 hangs") and "wait_for_server" in judder.text("why", "--frame", 201)


@pytest.mark.parametrize("source", ["marks", "entries"])
def test_a_restarted_program_keeps_its_spikes_and_its_hang(judder, program, source):
    session = Session(judder, "sh", "-c", f"{program} spiky {source}; {program} brief {source}; exit $?",
                      flags=[*SLOW, *SOURCES[source]])
    session.reach("hanging")
    wait_for_report(judder, "frames", lambda frames: frames["other_loops"][0]["stuck"]
                    if "other_loops" in frames else False)
    os.kill(session.pid, signal.SIGKILL)
    session.finish(137)
    why = judder.json("why", "--frame-thread", session.pid)
    assert "load" in zones_blamed(why)[30] and why["hang"]["causes"][0]["zone"] == "connect" and why["hang"]["stuck"]
    for report in ("why", "frames"):
        assert "then a hang of" in (text := judder.text(report)) and f"--frame-thread {session.pid}" in text
    assert "another process hung" in judder.run("check", judder.capture, "--budget", "max<=999ms", status=3).stdout


@pytest.mark.parametrize("ending", ["exit", "kill", "interrupt"])
def test_how_the_program_ends_tells_a_hang_from_a_shutdown(judder, program, ending):
    session = Session(judder, program, "brief")
    session.reach("hanging")
    wait_for_report(judder, "frames", lambda frames: "hang" in frames)
    if is_stuck := ending != "exit":
        os.kill(session.pid if ending == "kill" else session.recorder.pid, signal.SIGTERM)
        session.recorder.wait(TIMEOUT_S)
    session.finish(-signal.SIGTERM if is_stuck else 0)
    assert judder.json("frames")["hang"]["stuck"] == judder.text("why").startswith("Frame 31 never ended") == is_stuck
    assert judder.text("frames").startswith("Frame 31 never ended")
    for budget, status in (("max<=999ms", 1), ("p50<=999ms", 3), ("max<=100s", 0)):
        judder.run("check", judder.capture, "--budget", budget, status=status * is_stuck)


def test_a_call_that_others_overtake_is_stuck_whatever_the_exit(judder, program):
    session = Session(judder, program, "pool", "calls", flags=SOURCES["calls"])
    assert session.recorder.wait(TIMEOUT_S) == 0
    assert "frame 30 hung" in judder.run("check", judder.capture, "--budget", "max<=999ms", status=1).stdout


def test_the_frames_of_a_later_run_overtake_no_shutdown(judder, program):
    judder.record("sh", "-c", f"{program} quitting calls; {program} saving calls", flags=SOURCES["calls"])
    assert not judder.json("frames")["hang"]["stuck"]
    judder.run("check", judder.capture, "--budget", "max<=999ms")


def test_a_function_that_is_never_called_is_named(judder, program):
    process = judder.start(program, "brief", "entries", stdin=subprocess.PIPE)
    assert process.stdout.readline().startswith("hanging")
    recorded = judder.run("record", "-o", judder.capture, "-p", process.pid, *SOURCES["entries"], "--duration", "300ms")
    assert "play_frame was never called" in recorded.stderr
    assert "no call of play_frame" in (why := judder.text("why")) and "--of waits --view stacks" in why


def test_a_signal_to_save_is_harmless_where_all_is_kept(judder, program):
    session = Session(judder, program, "brief")
    session.reach("hanging")
    session.recorder.send_signal(signal.SIGUSR1)
    session.finish()


def test_the_program_saves_its_last_frames(judder, program):
    judder.record(program, "saving", flags=SLOW)
    kept = detailed(judder)
    assert kept >= set(range(302)) and not kept >= set(range(320, 590))
    assert ("info", None, "the player fell through the floor") in notes(judder)
    stats = judder.json("stats", "--frames", "0-299")
    assert by_name(stats)["update"]["count"] == 300 and not stats["lost"]["damaged_blocks"]


def test_a_save_needs_no_probe_when_that_is_disabled(judder):
    library = judder.build("present_library.c", "-shared", "-fPIC", packages=())
    bare = judder.build("retention_scenarios.c", library, "-DJUDDER_DISABLE", f"-I{SOURCE / 'include'}", packages=())
    judder.execute(bare, "saving")


def test_a_signal_saves_the_last_frames(judder, program):
    session = Session(judder, program, "signalled", flags=["--keep-slow", "1000s"])
    session.reach("played")
    wait_for_report(judder, "frames", lambda frames: frames["count"] == 299)
    assert len(detailed(judder)) < 100
    session.recorder.send_signal(signal.SIGUSR1)
    wait_until(lambda: len(detailed(judder)) == 299, "the saved frames")
    session.finish()
    assert by_name(judder.json("stats", "--frames", "0-298"))["update"]["count"] == 299


def test_a_pause_is_no_slow_frame(judder, program):
    judder.record(program, "paused", flags=["--keep-slow", "59ms"])
    assert not detailed(judder) >= set(range(92, 99))


@pytest.mark.concurrent
def test_followers_move_on_to_each_compacted_file(judder, program):
    cap = 64 << 10
    navigator = judder.build("retention_kit.c", packages=["judder-kit"])
    session = Session(judder, program, "growing", flags=["--max-size", "64K", "--live", "--no-open", "--lossless"])
    viewer = Viewer(session.recorder, next(line for line in session.recorder.stderr if "http" in line).strip())
    session.reach("step")
    wait_for_report(judder, "frames", lambda frames: frames["count"] == 31)
    follower = judder.start(navigator, "follow", judder.capture)
    log = judder.start(judder.program, "log", judder.capture, "--follow", "--kind", "value", "--format", "csv")
    assert follower.stdout.readline() == "following\n" and log.stdout.readline()
    files = [judder.capture.open("rb")]
    for count in (432, 833):
        session.go_on()
        session.reach("step")
        viewer.await_state(count=count, error=None)
        files.append(judder.capture.open("rb"))
        assert by_name(viewer.get("stats", frames="30-30"))["load"]["count"] == 1
    assert "left_out" in {gap["kind"] for gap in viewer.get("timeline", time="0s-")["gaps"]}
    assert "another recorder" in judder.record("true", status=2).stderr
    session.finish()
    assert follower.communicate(timeout=TIMEOUT_S)[0] == "1233 30 1\n"
    numbers = [int(line.rsplit(",", 1)[1]) for line in log.stdout]
    assert numbers == sorted(set(numbers)) and numbers[30] == 30 and numbers[-1] > 833
    sizes = {os.fstat(file.fileno()).st_ino: os.fstat(file.fileno()).st_size for file in files}
    assert len(sizes) == 3 and max(*sizes.values(), judder.capture.stat().st_size) <= cap
    assert os.listdir(judder.folder) == ["capture.judder"]
    assert "load" in zones_blamed(judder.json("why"))[30]
    assert by_name(judder.json("stats"))["update"]["count"] == 33 + 1 + 3 * 400 * 500


def test_the_library_records_all_night_too(judder, program):
    user = judder.build("retention_kit.c", packages=["judder-kit"])
    assert judder.execute(user, "record", program, "spiky").stdout == "351 1 0 0 1\n"


def test_a_cap_that_is_never_reached_changes_nothing(judder, program):
    judder.record(program, "spiky", flags=["--max-size", "1G"])
    assert "detail" not in judder.json("info") and "left out" not in judder.text("why")
    assert len(json.loads(judder.text("log", "--kind", "value", "--format", "json"))["entries"]) == 352


@pytest.mark.parametrize("flags, message", [
    (["--keep-slow", "often"], "or give auto"), (["--keep-slow", "0ms"], "--keep-slow"),
    (["--max-size", "0"], "at least 64K"), (["--max-size", "lots"], "--max-size"),
    (["--save-last", "5s"], "goes with --keep-slow"), (["--max-size", "1M", "-o", "/dev/null"], "must be a file")])
def test_bad_options_are_refused(judder, flags, message):
    assert message in judder.record("true", flags=flags, status=2).stderr
    assert not judder.capture.exists()
