"""judder record, as a user's command and as a launcher's wrapper."""
import signal
import subprocess
from pathlib import Path

import pytest

from support.harness import TIMEOUT_S, wait_until
from support.recorded import ZONES_ONLY, Session, losses, notes, wait_for_report, zones
from support.terminal import Terminal

FLOOD_NOTES, FLOOD_ZONES = 55000, 8000000


@pytest.fixture
def program(judder):
    return judder.build("record_scenarios.c")


def start_on_terminal(judder, *command):
    return Terminal(judder, judder.program, "record", "-o", judder.capture, "--", *command)


def finish(terminal):
    terminal.wait_for("For more")
    status = terminal.process.wait(TIMEOUT_S)
    terminal.close()
    return status


def test_growing_capture_shows_what_quiet_threads_wrote(judder, program):
    session = Session(judder, program, "goes_quiet", flags=ZONES_ONLY)
    session.reach("quiet")
    wait_for_report(judder, "stats", lambda stats: stats["count"] == 5)
    info = wait_for_report(judder, "info", lambda info: info["frames"] == 3 and
                           "sleeper" in [thread["name"] for thread in info["threads"]])
    assert not info["complete"]
    assert zones(judder) == {"work": (3, 0), "asleep": (1, 1), "pending": (1, 1)}
    assert notes(judder)[0] == ("info", None, "last words")
    early_frames = judder.json("frames")["frames"]

    assert session.finish() == ("", "")
    assert judder.json("info")["complete"]
    assert judder.json("frames")["frames"][:3] == early_frames
    assert zones(judder) == {"work": (4, 0), "asleep": (1, 1), "pending": (1, 1)}


@pytest.mark.concurrent
def test_a_silent_program_wakes_the_recorder_when_it_goes_on(judder, program):
    session = Session(judder, program, "wakes_up", flags=ZONES_ONLY)
    session.reach("asleep")

    def sleeps_of_doorbell():
        """Nothing but a ring wakes that thread."""
        for thread in Path(f"/proc/{session.recorder.pid}/task").iterdir():
            status = (thread / "status").read_text()
            if "judder:doorbell" in status and "(sleeping)" in status:
                return int(status.split("\nvoluntary_ctxt_switches:")[1].split()[0])
        return 0
    before = wait_until(sleeps_of_doorbell, "the recorder rest")
    session.go_on()
    session.reach("awake")
    wait_until(lambda: sleeps_of_doorbell() > before, "the probe ring")
    assert session.finish() == ("", "")
    assert zones(judder) == {"work": (1, 0), "burst": (10000, 0)} and not losses(judder)


def test_existing_preload_is_kept(judder):
    script = 'echo "$LD_PRELOAD"; cat /proc/$$/maps'
    env = {"LD_PRELOAD": "libanl.so.1", "ASAN_OPTIONS": "verify_asan_link_order=0"}
    preload, maps = judder.record("sh", "-c", script, env=env).stdout.split("\n", 1)
    assert "libanl.so.1" in preload.split(":")
    assert "libanl" in maps and "libjudder-hooks" in maps


def test_quiet_about_32_bit_helpers(judder, program):
    helper = judder.build("five_frames.c", "-m32", "-DJUDDER_DISABLE",
                          f"-I{judder.installation.prefix}/include", packages=())
    result = judder.record("sh", "-c", f"{helper}; echo $?; {program} brief")
    assert (result.stdout, result.stderr) == ("7\n", "")
    assert judder.json("info")["frames"] == 3


def test_records_until_the_last_descendant_exits(judder, program):
    script = f"echo $$ >launcher; exec 3<&0; ({program} goes_quiet <&3 &); exit 5"
    session = Session(judder, "sh", "-c", script)
    session.reach("quiet")
    launcher = Path("/proc") / (judder.folder / "launcher").read_text().strip()
    wait_until(lambda: not launcher.exists(), "the launcher go")
    session.finish(status=5)
    assert zones(judder)["work"] == (4, 0)


def test_does_not_wait_for_children_that_are_not_the_programs(judder, program):
    # The shell makes `cat` a child of the recorder, and `cat` ends only when the recorder has.
    script = f"exec {judder.program} record -- sh -c '{program} brief & exit 4' 2> >(cat)"
    judder.execute("bash", "-c", script, status=4)
    assert judder.json("info")["frames"] == 3


@pytest.mark.parametrize("script, status", [
    ("exit 0", 0), ("exit 2", 2), ("exit 255", 255), ("kill -KILL $$", -9), ("kill -TERM $$", -15),
    ("kill -PIPE $$", -13)])
def test_status_is_passed_on(judder, script, status):
    assert judder.record("sh", "-c", script, status=status).stderr == ""
    assert judder.json("info")["complete"]


def test_status_survives_a_launcher_that_ignores_children(judder):
    judder.record("sh", "-c", "exit 9", status=9,
                  preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))


def test_input_output_and_arguments_are_untouched(judder):
    data = bytes(range(256)) * 1000
    recorder = judder.start_recording("sh", "-c", 'cat; printf "[%s]" "$@" >&2', "sh", "-o", "", "a b", "--",
                                      stdin=subprocess.PIPE, text=False)
    assert recorder.communicate(data, timeout=TIMEOUT_S) == (data, b"[-o][][a b][--]")


def test_signal_settings_are_untouched(judder):
    def ignore_and_block():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert (judder.record(*command, preexec_fn=ignore_and_block).stdout ==
            judder.execute(*command, preexec_fn=ignore_and_block).stdout)


def test_works_with_its_standard_descriptors_closed(judder, program):
    judder.execute("sh", "-c", f"exec {judder.program} record -- {program} brief <&- >&- 2>&-")
    assert judder.json("info")["frames"] == 3 and not losses(judder)


def test_duration_leaves_the_program_running(judder, program):
    session = Session(judder, program, "outlasts_recording", flags=["--duration", "1s", "--lossless"])
    session.reach("running")
    assert session.recorder.wait(TIMEOUT_S) == 0
    info = judder.json("info")
    assert info["complete"] and info["duration_ns"] >= 990_000_000
    assert zones(judder) == {"whole life": (1, 1), "whole life/work": (3, 0)}
    assert session.finish() == ("gate 0\n", "")


def test_control_c_records_the_shutdown(judder, program):
    terminal = start_on_terminal(judder, program, "shuts_down")
    terminal.wait_for("running")
    terminal.type("\x03\n")
    assert finish(terminal) == 0
    assert notes(judder)[-1] == ("value", "signal", signal.SIGINT)
    assert zones(judder) == {"work": (3, 0), "shutdown": (1, 0)}


def test_control_c_that_kills_the_program_completes_the_capture(judder, program):
    terminal = start_on_terminal(judder, program, "goes_quiet")
    terminal.wait_for("quiet")
    terminal.type("\x03")
    assert finish(terminal) == -signal.SIGINT
    info = judder.json("info")
    assert info["complete"] and info["frames"] == 3


def test_signal_for_the_wrapper_reaches_the_program(judder, program):
    session = Session(judder, program, "shuts_down")
    session.reach("running")
    session.recorder.terminate()
    session.finish()
    assert notes(judder)[-1] == ("value", "signal", signal.SIGTERM)


def flood_frozen_recorder(judder, program, scenario):
    """Returns once the recorder has caught up, so that whatever follows finds room."""
    session = Session(judder, program, scenario, flags=ZONES_ONLY)
    session.reach("ready")
    session.freeze_recorder()
    session.go_on()
    session.reach("flooded")
    session.thaw_recorder()
    wait_for_report(judder, "info", lambda info: info["lost"]["events"])
    session.finish()


def test_kept_and_dropped_notes_add_up(judder, program):
    flood_frozen_recorder(judder, program, "note_flood")
    kept = [note for note in notes(judder) if note[1] != "frame"]
    mark_end_and_begin = 3
    assert losses(judder) == {"events": FLOOD_NOTES - len(kept) + mark_end_and_begin}
    assert zones(judder) == {
        "throughout": (1, 0), "throughout/ends unseen": (1, 1), "throughout/ends unseen/work": (2, 0),
        "throughout/begins unseen": (1, 0), "throughout/begins unseen/work": (3, 0)}
    result = judder.run("frames", judder.capture)
    assert "dropped" in result.stderr and "--lossless" in result.stderr
    assert judder.json("frames")["count"] == 2 + 3, "the marks around a lost one bound no frame"


@pytest.mark.concurrent
def test_kept_and_dropped_zones_add_up(judder, program):
    flood_frozen_recorder(judder, program, "zone_flood")
    found = zones(judder)
    begun, unfinished = found.pop("throughout/flood")
    assert losses(judder) == {"events": 2 * FLOOD_ZONES - (2 * begun - unfinished)}
    assert found == {"throughout": (1, 0), "throughout/work": (1, 0), "throughout/afterwards": (1, 0)}


@pytest.mark.parametrize("shift", "012")
def test_dropped_resume_does_not_hide_later_frames(judder, program, shift, monkeypatch):
    monkeypatch.setenv("SHIFT", shift)
    flood_frozen_recorder(judder, program, "resume_without_room")
    assert judder.json("frames")["count"] == 3


@pytest.mark.concurrent
def test_lossless_waits_and_says_so(judder, program):
    session = Session(judder, program, "zone_flood", flags=["--lossless"])
    session.reach("ready")
    session.freeze_recorder()
    session.go_on_until_stalled()
    session.thaw_recorder()
    session.finish()
    assert zones(judder)["throughout/flood"] == (FLOOD_ZONES, 0)
    assert not losses(judder) and judder.json("info")["lost"]["stalled_ns"] > 0


def test_terminal_shows_a_summary(judder, program):
    terminal = start_on_terminal(judder, program, "goes_quiet")
    terminal.type("\n")
    terminal.wait_for("judder: recorded ")
    summary = terminal.wait_for(f"in the browser: judder view {judder.capture}\r\n")
    assert terminal.process.wait(TIMEOUT_S) == 0
    terminal.close()
    assert f" to {judder.capture} " in summary and " in 5 frames. A typical frame takes " in summary


def test_summary_counts_what_came_last(judder, program):
    terminal = start_on_terminal(judder, program, "brief")
    assert finish(terminal) == 0
    assert " 3 zones" in terminal.shown and "3 frames" in terminal.shown


@pytest.mark.parametrize("name, cause", [
    ("no-such-program", "No such file"), ("plain.txt", "Permission denied"), ("/", "Permission denied")])
def test_program_that_cannot_run_leaves_the_output_alone(judder, name, cause):
    (judder.folder / "plain.txt").write_text("text")
    (judder.folder / "closed").mkdir(0)
    message = judder.record(name, status=2, env={"PATH": f"{judder.folder}/closed::/bin"}).stderr
    assert f"cannot run {name}: {cause}" in message and not judder.capture.exists()
    judder.record("true")
    earlier = judder.capture.read_bytes()
    judder.record(name, status=2)
    assert judder.capture.read_bytes() == earlier


@pytest.mark.parametrize("path, cause", [
    ("missing/out.judder", "No such file"), (".", "Is a directory"), ("locked/out.judder", "Permission denied"),
    ("", "No such file"), ("-", "standard output belongs to the program")])
def test_bad_output_path_runs_nothing(judder, path, cause):
    (judder.folder / "locked").mkdir(0o555)
    result = judder.run("record", "-o", path, "--", "echo", "ran", status=2)
    assert result.stdout == "" and cause in result.stderr


def test_two_recorders_do_not_share_a_file(judder, program):
    session = Session(judder, program, "goes_quiet")
    session.reach("quiet")
    assert "another recorder is writing" in judder.record("true", status=2).stderr
    session.finish()
    assert judder.json("info")["frames"] == 5 and not losses(judder)


def test_longer_capture_is_replaced_whole(judder, program):
    judder.record(program, "fills_the_disk")
    judder.record(program, "brief")
    assert len(notes(judder)) == 3 and not losses(judder)
