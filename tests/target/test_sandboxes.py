"""Events get out of a sandbox that closes descriptors, and where they cannot, `record` says so."""
import os
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

from support.harness import NOBODY, SOURCE, by_name, wait_until
from support.recorded import Session, marked_loops, zones

FRAMES = 20
SILENT = "did not arrive"
BWRAP = ["bwrap", "--dev-bind", "/", "/", "--proc", "/proc"]
APART = ["--unshare-user", "--unshare-ipc", "--unshare-net"]


@pytest.fixture(autouse=True)
def namespaces(judder):
    if judder.execute(*BWRAP, "--unshare-all", "true", status=None).returncode:
        pytest.skip("user namespaces are denied")


def game(judder):
    return judder.installation.build_unsanitized("sandbox_game.c")


def plain_game(judder, *flags):
    return judder.build("sandbox_game.c", "-DJUDDER_DISABLE", f"-I{SOURCE / 'include'}", *flags, packages=())


def launcher(judder, *steps, is_static=False):
    """judder sees nothing of what a static one does."""
    return [judder.build("sandbox_launcher.c", *["-static"] * is_static, packages=()), *steps, "--"]


def marks(judder):
    return sum(loop["marks"] for loop in marked_loops(judder.json("info")))


def assert_played(judder):
    assert marks(judder) == FRAMES and zones(judder) == {"update": (FRAMES, 0)}


def has_samples(judder):
    return "tick" in by_name(judder.json("stats", "--of", "samples"))


@pytest.mark.parametrize("options", [["--unshare-user"], APART, ["--unshare-all"]], ids=["user", "apart", "all"])
@pytest.mark.parametrize("closes_inside", [False, True])
def test_zones_frames_and_samples_get_out(either_way, options, closes_inside):
    judder = either_way
    close, sandbox = launcher(judder, "close"), [*BWRAP, *options]
    result = judder.record(*(sandbox + close if closes_inside else close + sandbox), game(judder))
    assert_played(judder)
    assert SILENT not in result.stderr
    assert has_samples(judder)


def test_a_launcher_that_has_no_hooks_as_in_steam(either_way):
    judder = either_way
    script = 'hooks=$LD_PRELOAD; unset LD_PRELOAD; exec "$@" --setenv LD_PRELOAD "$hooks" "$0"'
    judder.record("sh", "-c", script, game(judder), *launcher(judder, "close"), *BWRAP, "--unshare-user")
    assert_played(judder)
    assert has_samples(judder)


def test_a_probe_that_comes_after_every_way_is_closed(judder):
    plugin = judder.installation.build_unsanitized("sandbox_game.c", "-shared", "-fPIC")
    judder.record(judder.build("sandbox_late_plugin.c", packages=()), plugin)
    assert_played(judder)
    assert all(thread["tid"] == thread["pid"] for thread in judder.json("info")["threads"])


def test_networks_within_networks(judder):
    judder.record("unshare", "--map-root-user", "--net", *launcher(judder, "close"), "unshare", "--net", game(judder))
    assert_played(judder)


def test_jumps_are_written_in_a_sandbox(either_way):
    judder = either_way
    result = judder.record(*BWRAP, "--unshare-all", *launcher(judder, "close"), plain_game(judder),
                           flags=["--frame-on", "tick"])
    assert marks(judder) == FRAMES and "is watched with" not in result.stderr


def test_a_filter_that_is_seen_to_allow_sockets(either_way):
    judder = either_way
    judder.record(*BWRAP, "--unshare-user", *launcher(judder, "close", "forbid_reboot"), game(judder))
    assert_played(judder)
    assert has_samples(judder)


def test_flatpaks_filter_is_trusted_unseen(judder):
    root = [word for path in Path("/").iterdir() for word in ("--dev-bind-try", path, path)]
    judder.record("bwrap", "--unshare-user", "--unshare-pid", *root, "--proc", "/proc", "--ro-bind", "/dev/null",
                  "/.flatpak-info", *launcher(judder, "close", "forbid_reboot", is_static=True), game(judder))
    assert_played(judder)


def warnings_after_a_while(judder, *command, **options):
    """The program stays until the recorder has had the time for several looks."""
    session = Session(judder, *command, **options)
    session.reach("played")
    for _ in range(5):
        size = judder.capture.stat().st_size
        wait_until(lambda: judder.capture.stat().st_size > size, "a flush")
    return [line for line in session.finish()[1].splitlines() if SILENT in line]


@pytest.mark.parametrize("is_seen", [False, True])
def test_a_filter_that_kills_for_sockets_is_survived_and_named(judder, is_seen):
    [warning] = warnings_after_a_while(judder, *BWRAP, "--unshare-user",
                                       *launcher(judder, "close", "forbid_sockets", is_static=not is_seen),
                                       game(judder))
    assert "sandbox_game, process" in warning and "its zones did" in warning and "seccomp filter" in warning


def test_a_network_that_was_made_unseen_is_named(either_way):
    judder = either_way
    [warning] = warnings_after_a_while(judder, "env", "-u", "LD_PRELOAD", *launcher(judder, "close"), *BWRAP, *APART,
                                       game(judder))
    assert "sandbox_game" in warning and "a network of its own" in warning
    assert ("its zones and CPU samples did" if judder.wrapper else "its zones did") in warning


def test_a_cleared_environment_is_named(judder):
    [warning] = warnings_after_a_while(judder, "sh", "-c", 'env -i "$0"; exit', game(judder), flags=["--no-sample"])
    assert "sandbox_game" in warning and "without judder's environment" in warning


@pytest.mark.parametrize("start, flags, cause", [
    ([], [], None), (["env", "-i"], [], "environment"), (["env", "-u", "LD_PRELOAD"], [], "in LD_PRELOAD"),
    ([], ["-static"], "linked statically")])
def test_a_program_without_zones_is_named_only_if_it_loses_samples(either_way, start, flags, cause):
    warnings = warnings_after_a_while(either_way, *start, plain_game(either_way, *flags))
    assert len(warnings) == bool(cause and either_way.wrapper)
    assert all("its CPU samples did" in warning and cause in warning for warning in warnings)


class Locator:
    """That of a recording whose program waits for a line."""

    def __init__(self, judder):
        self.recorder = judder.start_recording("sh", "-c", 'echo "$JUDDER_ARENA"; read line', stdin=subprocess.PIPE)
        self.text = self.recorder.stdout.readline().strip()
        name, self.secret, _, _ = (int(word, 16) for word in self.text.partition("@")[2].split(":"))
        self.name = f"judder-socket--{name:016x}"

    def descriptors_for(self, secret, user):
        own = os.geteuid()
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as line:
            os.seteuid(user)
            try:
                line.connect("\0" + self.name)
            finally:
                os.seteuid(own)
            try:
                line.send(struct.pack("Q", secret))
                fds = socket.recv_fds(line, 8, 1)[1]
            except ConnectionError:
                return 0
        for fd in fds:
            os.close(fd)
        return len(fds)


def test_only_the_same_user_with_the_secret_gets_the_memory(judder):
    locator, user = Locator(judder), os.geteuid() or NOBODY
    assert locator.descriptors_for(locator.secret ^ 1, user) == 0
    if os.geteuid() == 0:
        assert locator.descriptors_for(locator.secret, NOBODY - 1) == 0
    assert locator.descriptors_for(locator.secret, user) == 1


def test_a_program_starts_beside_a_stopped_or_killed_recorder_and_nothing_stays(judder):
    locator = Locator(judder)
    command = [*BWRAP, "--unshare-user", game(judder)]
    assert locator.name in Path("/proc/net/unix").read_text()
    for number in signal.SIGSTOP, signal.SIGKILL:
        locator.recorder.send_signal(number)
        assert judder.execute(*command, env={"JUDDER_ARENA": locator.text}).stdout.startswith("played")
    assert locator.name not in Path("/proc/net/unix").read_text()


def test_the_recorder_lets_go_of_a_network_that_the_program_has_left(judder):
    def sockets():
        links = subprocess.run(["ls", "-l", f"/proc/{session.recorder.pid}/fd"], capture_output=True, text=True)
        return links.stdout.count("socket:")
    session = Session(judder, "sh", "-c", '"$0"; unshare --map-root-user --net "$0"; "$0"', plain_game(judder))
    session.reach("played")
    before = sockets()
    for more in 1, 0:
        session.go_on()
        session.reach("played")
        wait_until(lambda: sockets() == before + more, "the listener come and go")
    session.finish()
