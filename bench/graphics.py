"""What the wrappers of graphics calls cost, and how true the GPU's times are."""
import contextlib
import glob
import os
import shutil
import subprocess
from pathlib import Path
from statistics import median
from typing import Iterator

from measure import BUILD, JUDDER, Scoreboard, report, run

PROGRAMS = Path(__file__).parents[1] / "tests" / "programs"
ROUNDS, GLMARK_ROUNDS = 7, 40
# The scene that makes the most calls, in a window that leaves the rasterizer little to do.
GLMARK = ["glmark2", "--size", "128x128", "-b", "ideas:duration=1"]


@contextlib.contextmanager
def software_display() -> Iterator[None]:
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "640x480x24", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        os.environ.update(DISPLAY=":" + server.stdout.readline().strip(), LIBGL_ALWAYS_SOFTWARE="1",
                          VK_ICD_FILENAMES=":".join(glob.glob("/usr/share/vulkan/icd.d/lvp_icd*.json")))
        try:
            yield
        finally:
            server.terminate()


def recorded(folder: Path, *flags: str) -> list[object]:
    return [JUDDER, "record", "-o", folder / "capture.judder", *flags, "--"]


def measure_draws(board: Scoreboard, folder: Path, program: Path) -> None:
    command = [program, "draws", "glx", 20]
    alone, wrapped = zip(*((float(run(*command).output), float(run(*recorded(folder), *command).output))
                           for _ in range(ROUNDS)))
    board.show("added to a draw call", min(wrapped) - min(alone), "ns", at_most=30, note=f"to {min(alone):.0f} ns")


def measure_glmark(board: Scoreboard, folder: Path) -> None:
    """A copy of judder that lacks the wrappers' library samples and marks frames all the same."""
    for name in "bin", "lib":
        shutil.copytree(BUILD / name, folder / "copy" / name, symlinks=True,
                        ignore=shutil.ignore_patterns("libjudder-graphics.so", "*.a"))

    def frame_ns(judder: Path) -> int:
        run(judder, *recorded(folder)[1:], *GLMARK)
        return int(report("frames", folder / "capture.judder")["p50_ns"])

    ways = [JUDDER, folder / "copy" / "bin" / "judder"]
    ratios = []
    for number in range(GLMARK_ROUNDS):
        times = {way: frame_ns(way) for way in ways[::1 if number % 2 else -1]}
        ratios.append(times[ways[0]] / times[ways[1]])
    board.show("glmark2, beyond sampling", 100 * (median(ratios) - 1), "%", at_most=1,
               note=f"rounds from {100 * (min(ratios) - 1):.1f} to {100 * (max(ratios) - 1):.1f}")
    frame_ns(JUDDER)
    modules = report("stats", folder / "capture.judder", "--of", "samples", "--by", "category")
    own = sum(group["total"] for group in modules["groups"] if "libjudder" in (group["category"] or ""))
    board.show("its samples that end in judder's libraries", 100 * own / modules["total"], "%")


def measure_gpu_time(board: Scoreboard, folder: Path, api: str, command: list[object]) -> None:
    own = [int(line.split()[-1]) for line in run(*recorded(folder, "--gpu"), *command).output.splitlines()]
    ours = [frame["gpu_ns"] for frame in report("frames", folder / "capture.judder")["frames"]]
    for name, frames in ("heavy", range(10, len(own), 20)), ("all", range(len(own))):
        error = sum(ours[frame] for frame in frames) / sum(own[frame] for frame in frames) - 1
        board.show(f"{api}: GPU time against its own, {name} frames", 100 * abs(error), "%", at_most=5)


def measure(board: Scoreboard, folder: Path) -> None:
    board.heading("Graphics calls and GPU time, on Mesa's software drivers")
    gl, vulkan, shader = folder / "gl", folder / "vulkan", folder / "shader.spv"
    run("cc", "-O2", "-D_GNU_SOURCE", PROGRAMS / "graphics_gl.c", "-o", gl, "-lGL", "-lEGL", "-lX11")
    run("cc", "-O2", "-D_GNU_SOURCE", PROGRAMS / "graphics_vulkan.c", "-o", vulkan, "-lvulkan", "-ljudder",
        f"-I{PROGRAMS.parents[1] / 'include'}", f"-L{BUILD / 'lib'}", f"-Wl,-rpath,{BUILD / 'lib'}")
    run("glslangValidator", "-V", PROGRAMS / "graphics_vulkan.comp", "-o", shader)
    with software_display(), contextlib.chdir(folder):
        measure_draws(board, folder, gl)
        measure_gpu_time(board, folder, "OpenGL", [gl, "passes", "glx", 200])
        measure_gpu_time(board, folder, "Vulkan", [vulkan, shader, 200])
        measure_glmark(board, folder)
