"""Frames from the present calls of programs that lack the hooks."""
import json
import os
import select
import shutil
import signal
import time
from pathlib import Path
from subprocess import PIPE

import pytest

from support.harness import TIMEOUT_S, wait_until
from support.recorded import marked_loops

COUNT = 12
FOREVER = 10 ** 9
DUMMY = {"SDL_VIDEODRIVER": "dummy"}


class Session:
    """A program that presents when told to, and its recorder."""

    def __init__(self, judder, *command, env=None, launcher=None):
        self.judder = judder
        self.start_ns = time.monotonic_ns()
        options = {"env": {**(env or {}), "PRESENT_PACED": "1"}, "stdin": PIPE}
        if launcher:
            self.recorder = self.program = judder.start_recording(*launcher, *command, **options)
        else:
            self.program = judder.start(*command, **options)
        assert self.program.stdout.read(1) == "!"
        if not launcher:
            self.start_ns = time.monotonic_ns()
            self.recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", self.program.pid)
        wait_until(self.info, "the recording begin")

    def info(self):
        result = self.judder.run("info", self.judder.capture, "--format", "json", status=None)
        return {} if result.returncode else json.loads(result.stdout)

    def marks(self):
        loops = marked_loops(self.info())
        assert {loop["source"] for loop in loops} <= {"present"}
        return [loop["marks"] for loop in loops]

    def present(self, letters):
        os.write(self.program.stdin.fileno(), letters.encode())
        assert self.program.stdout.read(len(letters)) == "." * len(letters)

    def catch_up(self):
        """Returns the marks, once all that has happened is in the capture."""
        elapsed_ns = time.monotonic_ns() - self.start_ns
        wait_until(lambda: self.info()["duration_ns"] > elapsed_ns, "the recorder catch up")
        return self.marks()

    def present_until_marked(self, letter="a"):
        before = sum(self.marks())
        wait_until(lambda: self.present(letter) or sum(self.marks()) > before, "a mark")
        return self.catch_up()

    def finish(self):
        """Returns what the recorder has said."""
        if self.recorder is not self.program:
            self.recorder.send_signal(signal.SIGINT)
        errors = self.recorder.communicate(timeout=TIMEOUT_S)[1]
        if self.recorder is not self.program:
            self.program.communicate(timeout=TIMEOUT_S)
        assert (self.recorder.returncode, self.program.returncode) == (0, 0), errors
        return errors

    def assert_one_mark_for_each_present(self):
        [before] = self.present_until_marked()
        self.present("a" * COUNT)
        errors = self.finish()
        assert "present" not in errors and "graphics" not in errors
        assert self.marks() == [before + COUNT]
        frames = self.judder.run("frames", self.judder.capture, "--format", "json")
        assert json.loads(frames.stdout)["count"] == before + COUNT - 1

    def frames(self):
        """The bytes that present_paced.c has recorded in each frame."""
        found = [""] * self.judder.json("frames")["count"]
        for entry in self.judder.json("log", "--kind", "value")["entries"]:
            if entry["frame"] is not None:
                found[entry["frame"]] += chr(entry["value"])
        return found


def sdl(judder):
    return judder.build("present_sdl.c", packages=["sdl2"])


def library(judder):
    return judder.build("present_library.c", "-shared", "-fPIC", "-DIDENTITY=1", packages=())


def paced(judder, **options):
    """The library is known by its name."""
    named = judder.installation.root / "libSDL2-stand-in.so"
    if not named.exists():
        shutil.copy(library(judder), named)
    return Session(judder, judder.build("present_paced.c", named), **options)


def static_launcher(judder):
    return [judder.build("present_launcher.c", "-static", packages=())]


@pytest.mark.parametrize("how, env", [("surface", DUMMY), ("gl", {}), ("gl-lookup", {}),
                                      ("render", {"SDL_RENDER_DRIVER": "opengl"})])
def test_sdl2_counts_once(judder, screen, how, env):
    Session(judder, sdl(judder), how, FOREVER, env={**screen, **env}).assert_one_mark_for_each_present()


@pytest.mark.parametrize("call, how", [("glXSwapBuffers", "linked"), ("eglSwapBuffers", "eglGetProcAddress")])
def test_glx_and_egl(judder, screen, call, how):
    program = judder.build("present_gl.c", packages=["gl", "egl", "x11"])
    Session(judder, program, call, how, FOREVER, env=screen).assert_one_mark_for_each_present()


@pytest.mark.parametrize("how", ["plain", "lookup"])
def test_vulkan(judder, screen, how):
    program = judder.build("present_vulkan.c", library(judder), packages=["vulkan", "x11"])
    Session(judder, program, how, FOREVER, env=screen).assert_one_mark_for_each_present()


@pytest.mark.parametrize("launcher", ["static", "cleared", "no arena", "shell"])
def test_behind_a_launcher_that_replaces_the_preloads(judder, launcher):
    """The shell's own hooks put them back, so then nothing may be watched."""
    words = {"static": static_launcher(judder), "cleared": ["env", "-i", "PRESENT_PACED=1", "SDL_VIDEODRIVER=dummy"],
             "no arena": ["env", "-u", "JUDDER_ARENA"],
             "shell": ["sh", "-c", 'LD_PRELOAD=libm.so.6 "$@"', "sh"]}[launcher]
    Session(judder, sdl(judder), "render", FOREVER, env=DUMMY, launcher=words).assert_one_mark_for_each_present()


def test_a_mark_is_made_as_the_call_returns(judder):
    session = paced(judder)
    session.present_until_marked("F")
    session.present("-F")
    session.finish()
    assert session.frames()[-1] == "-F"


def test_several_windows_make_the_frames_that_they_make_with_hooks(judder):
    session = paced(judder)
    session.present_until_marked("a")
    session.present("aaba" "aaba" "aaba" "z")
    session.finish()
    assert session.frames()[-9:] == "a a b a a ab a a ab a".split()[1:]


def test_no_frame_holds_two_presents_from_however_many_places(judder):
    session = paced(judder)
    [before] = session.present_until_marked("0")
    for _ in range(4):
        session.present("1234")
        session.catch_up()
    session.present("01234" * 4)
    session.finish()
    assert session.marks() == [before + 36]
    assert {len(frame) for frame in session.frames()} == {1}


def test_a_return_address_that_other_code_passes_loses_its_breakpoint(judder):
    session = paced(judder)
    session.present_until_marked("F")
    session.present("H")
    [before] = session.catch_up()
    session.present("H" * 100 + "F" * COUNT)  # more hits than the ring has room for
    session.finish()
    assert session.marks() == [before + COUNT]


def test_another_function_is_found_and_the_change_makes_no_frame(judder):
    session = paced(judder)
    session.present_until_marked("a")
    session.present_until_marked("F")
    session.present("F" * COUNT)
    session.finish()
    frames = session.frames()
    assert set(frames) <= {"a", "F"} and frames[-COUNT:] == ["F"] * COUNT


def test_another_thread_is_found(judder):
    session = paced(judder)
    session.present_until_marked("a")
    before = session.present_until_marked("T")
    session.present("T" * COUNT)
    session.finish()
    assert len(before) == 2 and sum(session.marks()) == sum(before) + COUNT


def test_a_program_that_presents_too_often_gets_a_rest_that_makes_no_frame(judder):
    session = paced(judder)
    session.present_until_marked("0")
    errors = session.recorder.stderr
    wait_until(lambda: session.present("B") or select.select([errors], [], [], 0)[0], "a warning")
    assert "presents over 3000 times a second" in errors.readline()
    session.catch_up()
    session.present_until_marked("0")
    session.present("0" * COUNT)
    session.finish()
    assert max(map(len, session.frames())) == 1
    assert session.frames()[-COUNT:] == ["0"] * COUNT


def test_the_program_outlasts_a_killed_recorder_and_is_never_traced(judder):
    session = paced(judder)
    session.present_until_marked()
    assert "TracerPid:\t0\n" in Path(f"/proc/{session.program.pid}/status").read_text()
    session.recorder.kill()
    session.recorder.wait()
    session.present("a" * COUNT)
    session.program.communicate(timeout=TIMEOUT_S)
    assert session.program.returncode == 0


def test_without_perf_events_one_line_names_the_option(judder):
    judder.deny_perf()
    session = paced(judder)
    session.catch_up()
    [line] = [line for line in session.finish().splitlines() if "present" in line]
    assert "`--frame-on SDL_" in line
    assert session.marks() == []


def test_a_program_that_only_links_a_graphics_library_hears_nothing(either_way):
    judder = either_way
    program = judder.start(judder.build("until_told.c", "-Wl,--no-as-needed", packages=["sdl2"]), stdin=PIPE)
    assert program.stdout.readline() == "running\n"
    errors = judder.run("record", "-o", judder.capture, "-p", program.pid, "--duration", "200ms").stderr
    assert "present" not in errors
    assert marked_loops(judder.json("info")) == []
