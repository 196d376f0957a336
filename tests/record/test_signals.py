"""Signals, the terminal and job control work under judder record as they do without it."""
import ctypes
import json
import os
import resource
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support.harness import TIMEOUT_S, wait_until
from support.recorded import Session, notes, state_of, wait_for_report
from support.terminal import Terminal

AS_PROCESS_1 = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]


@pytest.fixture
def program(judder):
    return judder.build("signal_scenarios.c")


def record_command(judder, *command, flags=()):
    return [judder.program, "record", "-o", judder.capture, *flags, "--", *command]


def children_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def next_signal(process):
    return tuple(map(int, process.stdout.readline().split()))


def end_listing(process, recorder=None):
    """A second copy of any earlier signal would be listed before the last."""
    os.kill(recorder or process.pid, signal.SIGRTMAX)
    assert process.stdout.read() == f"{signal.SIGRTMAX:d} 0\n"
    assert process.wait(TIMEOUT_S) == 0


def start_listing(judder, program, scenario="lists_signals", **options):
    recorder = judder.start_recording(program, scenario, **options)
    assert recorder.stdout.readline().startswith("ready")
    return recorder


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_every_signal_arrives_once(either_way, program, send):
    recorder = start_listing(either_way, program)
    wait_for_report(either_way, "info", lambda info: info["threads"])
    for number in sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, signal.SIGUSR1, signal.SIGRTMAX}):
        send(recorder.pid, number)
        assert next_signal(recorder) == (number, 0)
    recorder.send_signal(signal.SIGUSR1)
    end_listing(recorder)
    assert {thread["name"] for thread in either_way.json("info")["threads"]} == {"signal_scenario"}


@pytest.mark.parametrize("numbers", [(signal.SIGCONT, signal.SIGTTOU), (signal.SIGTTOU, signal.SIGCONT)])
def test_a_stop_and_a_continue_that_cancel_each_other_are_not_sent_again(judder, program, numbers):
    """The second takes the first out of the queue of the witness, which a tracer holds up."""
    seize, interrupt, detach, ptrace = 0x4206, 0x4207, 17, ctypes.CDLL(None).ptrace
    recorder = start_listing(judder, program)
    witness, status = children_of(recorder.pid)[-1], Path(f"/proc/{recorder.pid}/status")
    assert ptrace(seize, witness, None, None) == ptrace(interrupt, witness, None, None) == 0
    os.waitpid(witness, 0)
    for number in numbers:
        wait_until(lambda: "ShdPnd:\t0000000000000000" in status.read_text(), "the recorder read its signals")
        os.killpg(recorder.pid, number)
        assert next_signal(recorder) == (number, 0)
    assert ptrace(detach, witness, None, None) == 0
    end_listing(recorder)


def test_real_time_signals_keep_their_number_and_values(either_way, program):
    recorder = start_listing(either_way, program)
    for value in range(1, 51):
        assert ctypes.CDLL(None).sigqueue(recorder.pid, signal.SIGRTMIN, ctypes.c_void_p(value)) == 0
        os.killpg(recorder.pid, signal.SIGRTMIN)
        os.kill(recorder.pid, signal.SIGRTMIN)
    values = [next_signal(recorder)[1] for _ in range(150)]
    assert [value for value in values if value] == list(range(1, 51))
    end_listing(recorder)


def test_signal_for_the_group_follows_a_program_that_has_left_it(either_way, program):
    recorder = start_listing(either_way, program, "leaves_the_group")
    os.killpg(recorder.pid, signal.SIGINT)
    assert next_signal(recorder) == (signal.SIGINT, 0)
    end_listing(recorder)


def test_signals_that_the_caller_ignored_or_blocked_are_passed_on(either_way, program):
    def ignore_and_block():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
    recorder = start_listing(either_way, program, preexec_fn=ignore_and_block)
    for number in signal.SIGHUP, signal.SIGTERM:
        recorder.send_signal(number)
        assert next_signal(recorder) == (number, 0)
    end_listing(recorder)


def test_signals_pass_while_the_viewer_is_served(either_way, program):
    recorder = start_listing(either_way, program, flags=["--live", "--no-open"])
    assert "the viewer is at" in recorder.stderr.readline() + (recorder.stderr.readline() if either_way.wrapper else "")
    for number in signal.SIGINT, signal.SIGUSR2, signal.SIGTERM:
        recorder.send_signal(number)
        assert next_signal(recorder) == (number, 0)
    end_listing(recorder)


def test_keys_reach_the_program_once_and_it_decides(either_way, program):
    terminal = Terminal(either_way, *record_command(either_way, program, "lists_signals"))
    terminal.wait_for("ready")
    for key, number in [("\x03", signal.SIGINT), ("\x1c", signal.SIGQUIT), ("\x1a", signal.SIGTSTP)] * 2:
        terminal.type(key)
        terminal.wait_for(f"{number:d} 0\r\n")
    terminal.process.send_signal(signal.SIGRTMAX)
    assert terminal.wait_for(f"{signal.SIGRTMAX:d} 0\r\n") == ""
    assert terminal.process.wait(TIMEOUT_S) == 0
    terminal.close()


def test_hangup_of_its_own_terminal_reaches_the_program(either_way):
    """The kernel tells only the session's leader."""
    terminal = Terminal(either_way, *record_command(either_way, "sh", "-c", "echo ready; exec sleep 100"))
    terminal.wait_for("ready")
    terminal.close()
    assert terminal.process.wait(TIMEOUT_S) == -signal.SIGHUP


def test_slow_shutdowns_are_recorded_to_their_end(either_way, program):
    """Alone, as process 1, and under a script that dies at once. They run side by side, to save time."""
    judder, game = either_way, [program, "saves_slowly"]
    commands = {"alone": game, "first": game, "script": ["sh", "-c", f"{program} saves_slowly; true"]}
    runs = {name: judder.start(*AS_PROCESS_1 * (name == "first"), judder.program, "record", "-o", name, "--", *command)
            for name, command in commands.items()}
    for run in runs.values():
        assert run.stdout.readline().startswith("ready"), run.stderr.read()
    runs["alone"].send_signal(signal.SIGINT)
    runs["alone"].send_signal(signal.SIGTERM)
    os.kill(*children_of(runs["first"].pid), signal.SIGTERM)
    os.killpg(runs["script"].pid, signal.SIGTERM)
    assert [run.wait(TIMEOUT_S) for run in runs.values()] == [7, 7, -signal.SIGTERM]
    for name in runs:
        judder.capture = judder.folder / name
        assert notes(judder) == [("info", None, "saved")]


def test_process_1_outlives_its_duration(either_way, program):
    command = record_command(either_way, program, "lists_signals", flags=["--duration", "50ms"])
    run = either_way.start(*AS_PROCESS_1, *command)
    assert run.stdout.readline().startswith("ready")
    wait_for_report(either_way, "info", lambda info: info["complete"])
    end_listing(run, *children_of(run.pid))


def test_process_1_tells_of_a_death_by_its_status(either_way):
    either_way.execute(*AS_PROCESS_1, *record_command(either_way, "sh", "-c", "kill -TERM $$"), status=143)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGSEGV, signal.SIGUSR1, signal.SIGRTMIN])
def test_dies_as_the_program_did_without_a_core(either_way, number):
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (resource.getrlimit(resource.RLIMIT_CORE)[1],) * 2)
    recorder = either_way.start_recording("sh", "-c", f"ulimit -c 0; kill -{number:d} $$", preexec_fn=allow_cores)
    ending = os.waitid(os.P_PID, recorder.pid, os.WEXITED | os.WNOWAIT)
    assert (ending.si_code, ending.si_status) == (os.CLD_KILLED, number)
    assert either_way.json("info")["complete"]


def test_control_c_ends_a_loop_of_the_shell(either_way):
    loop = f"for i in 1 2; do {either_way.program} record -- sh -c 'echo ready; exec sleep 100'; done"
    terminal = Terminal(either_way, "bash", "-c", loop)
    terminal.wait_for("ready")
    terminal.type("\x03")
    assert terminal.process.wait(TIMEOUT_S) == -signal.SIGINT
    terminal.close()


def test_control_c_leaves_daemons_running(either_way):
    script = "setsid sleep 100 & echo $! $$ ready; exit 5"
    terminal = Terminal(either_way, *record_command(either_way, "sh", "-c", script))
    daemon, launcher = terminal.wait_for(" ready").split()[-2:]
    wait_until(lambda: not Path("/proc", launcher).exists() and os.getsid(int(daemon)) == int(daemon), "it detach")
    terminal.type("\x03")
    assert terminal.process.wait(TIMEOUT_S) == 5
    wait_until(lambda: state_of(daemon) == "S", "the daemon sleep on")
    assert either_way.json("info")["complete"]
    os.kill(int(daemon), signal.SIGKILL)
    terminal.close()


def test_library_passes_a_request_on_and_spares_its_caller(either_way):
    kit = either_way.build("signal_kit.c", packages=("judder-kit",))
    caller = either_way.start(kit, either_way.capture, "sh", "-c", "echo ready; exec sleep 100")
    assert caller.stdout.readline() == "ready\n"
    caller.terminate()
    assert caller.communicate(timeout=TIMEOUT_S)[0] == "status 143\n" and caller.returncode == 0


def test_no_process_outlives_a_killed_recorder_but_the_program(judder, program):
    recorder = start_listing(judder, program)
    game, witness = children_of(recorder.pid)
    gone = os.pidfd_open(witness)
    recorder.kill()
    assert select.select([gone], [], [], TIMEOUT_S)[0]
    wait_until(lambda: state_of(game) == "S", "the program sleep on")
    os.close(gone)


def test_nothing_is_drawn_over_a_prompt(either_way):
    terminal = Terminal(either_way, *record_command(either_way, "sh", "-c", "printf 'Delete? '; read a; echo done"))
    terminal.wait_for("Delete? ")
    wait_for_report(either_way, "info", lambda info: info["duration_ns"] > 600_000_000)
    terminal.type("n\n")
    assert terminal.wait_for("done") == "n\r\n"
    terminal.wait_for("For more")
    assert "\033" not in terminal.shown
    terminal.close()


def test_attaching_shows_progress_only_on_a_terminal_of_its_own(either_way, program):
    game = either_way.start(program, "plays", stdin=subprocess.PIPE)
    game.stdout.readline()
    terminal = Terminal(either_way, either_way.program, "record", "-p", game.pid)
    terminal.wait_for(" marks, ")
    terminal.type("\x03")
    terminal.wait_for("\r\033[Kjudder: recorded ")
    assert terminal.process.wait(TIMEOUT_S) == 0 and game.poll() is None
    terminal.close()

    script = f"sleep 100 & {either_way.program} record --duration 600ms -p $!"
    terminal = Terminal(either_way, "sh", "-c", script)
    assert "\033" not in terminal.wait_for("judder: recorded ")
    terminal.close()


def check_stop(judder, frames, *options):
    """The program was stopped in the frame that waits for a line."""
    result = judder.run("frames", judder.capture, "--format", "json", *options)
    report = json.loads(result.stdout)
    assert "the program was stopped once" in result.stderr
    (stop,) = report["stops"]
    middle_ns = stop["start_ns"] + stop["duration_ns"] // 2
    assert not [frame for frame in report["frames"] if 0 <= middle_ns - frame["start_ns"] <= frame["duration_ns"]]
    assert report["left_out"] >= 1 and report["count"] + report["left_out"] == frames
    assert judder.json("why", *options)["stops"] == [stop]


def hold(pid):
    wait_until(lambda: state_of(pid) in "Tt", "the stop")
    time.sleep(0.4)


@pytest.mark.parametrize("scenario, flags, frames", [
    ("plays", [], 40), ("plays", ["--keep-slow", "300ms"], 40), ("plays_zones", ["--no-sample"], 41),
    ("plays_zones", ["--frame-call", "tick"], 41)])
def test_control_z_stops_the_job_and_is_no_spike(either_way, program, scenario, flags, frames):
    shell = Terminal(either_way, "bash", "--norc", "-i", env={"PS1": "PROMPT> ", "TERM": "dumb"})
    shell.type(" ".join(map(str, record_command(either_way, program, scenario, flags=flags))) + "\n")
    shell.wait_for("playing ")
    pid = int(shell.wait_for("\r"))
    shell.type("\x1a")
    shell.wait_for("Stopped")
    shell.type("echo status $?\n")
    shell.wait_for(f"status {128 + signal.SIGTSTP}")
    hold(pid)
    shell.type("fg; exit\n")
    wait_until(lambda: state_of(pid) == "S", "the program go on")
    shell.type("\n\n")
    assert shell.process.wait(TIMEOUT_S) == 0
    shell.close()
    check_stop(either_way, frames)


def test_recorder_goes_on_when_only_the_program_is_continued(either_way, program):
    terminal = Terminal(either_way, *record_command(either_way, program, "plays"))
    terminal.wait_for("playing ")
    pid = int(terminal.wait_for("\r"))
    os.kill(pid, signal.SIGSTOP)
    hold(terminal.process.pid)
    os.kill(pid, signal.SIGCONT)
    terminal.type("\n\n")
    assert terminal.process.wait(TIMEOUT_S) == 0
    terminal.close()
    check_stop(either_way, 40)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_sigstop_of_a_game_under_a_script_is_no_spike(either_way, program, send):
    session = Session(either_way, "sh", "-c", f"{program} plays; true")
    session.reach("playing")
    target = session.pid if send is os.kill else session.recorder.pid
    send(target, signal.SIGSTOP)
    hold(session.pid)
    if send is os.kill:
        wait_for_report(either_way, "frames", lambda report: "stops" in report)
    send(target, signal.SIGCONT)
    session.finish()
    check_stop(either_way, 40)


def test_stop_of_an_attached_program_is_noted(either_way, program):
    game = either_way.start(program, "plays", stdin=subprocess.PIPE)
    game.stdout.readline()
    recorder = either_way.start(either_way.program, "record", "-p", game.pid)
    wait_for_report(either_way, "info", lambda info: info["duration_ns"])
    game.stdin.write("\n")
    game.stdin.flush()
    game.stdout.readline()
    game.send_signal(signal.SIGSTOP)
    wait_for_report(either_way, "frames", lambda report: "stops" in report)
    recorder.terminate()
    assert recorder.wait(TIMEOUT_S) == 0 and state_of(game.pid) == "T"
    assert len(either_way.json("frames")["stops"]) == 1


def test_debugger_that_holds_the_program_makes_no_spike(either_way, program):
    seize, interrupt, detach = 0x4206, 0x4207, 17
    session = Session(either_way, program, "plays")
    session.reach("playing")
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, session.pid, None, None) == 0 and ptrace(interrupt, session.pid, None, None) == 0
    os.waitpid(session.pid, 0)
    wait_for_report(either_way, "frames", lambda report: "stops" in report)
    assert ptrace(detach, session.pid, None, None) == 0
    session.finish()
    check_stop(either_way, 40)
