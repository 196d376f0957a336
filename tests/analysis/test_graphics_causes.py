"""`judder why` and `judder frames` on scripted captures with graphics calls and GPU time."""
import pytest

from support.script import KERNEL, MS, PREEMPTED, UNSEEN, US, Script
from support.spike import SLOW_FRAME, TICK, behind, explain, first_lines, summary

DRIVER = "_radeonsi_dri.so+0x100|radeonsi_dri.so"
WATER = ("shader", "water")
SWAP = f"{TICK};present;glXSwapBuffers|libjudder-hooks.so;{DRIVER};[ioctl]"


def call(name):
    return f"{TICK};draw_water;{name}|libjudder-graphics.so"


@pytest.mark.parametrize("name, on, activity, words", [
    ("glLinkProgram", WATER, "shader-compile", "compiling shaders, in glLinkProgram, for the shader water"),
    ("vkCreateGraphicsPipelines", ("pipeline", "sky"), "shader-compile", "for the pipeline sky"),
    ("glTextureSubImage2D", ("image", "4096 x 2048 (33.6 MB)"), "upload", "for an image of 4096 x 2048 (33.6 MB)"),
    ("glGetNamedBufferSubData", ("buffer", "2.00 MB"), "readback", "for a buffer of 2.00 MB"),
    ("glTexStorage2D", ("image", "8192 x 8192"), "gpu-memory", "the GPU's memory, in glTexStorage2D")])
def test_all_that_a_driver_does_in_a_call_is_one_cause_with_its_object(judder, name, on, activity, words):
    def slow_part(main, *_):
        with main.graphics_call(name, on):
            main.run(f"{call(name)};{DRIVER}", 10)
            main.run(f"{call(name)};{DRIVER};malloc|libc.so.6", 10)
            main.run(f"{call(name)};{DRIVER}", 10, KERNEL)
            main.run(f"[cut];{DRIVER};{DRIVER}", 10)
            main.run(TICK, 10, UNSEEN)
    [cause] = explain(judder, slow_part)
    assert summary([cause]) == [("draw_water", "cpu", 50)]
    assert (cause["activity"], cause["object"]) == (activity, {"type": on[0], "name": on[1]})
    assert words in first_lines(judder)


@pytest.mark.parametrize("upload_ms", [5, 0])
def test_the_memory_for_an_upload_is_a_part_of_it(judder, upload_ms):
    def slow_part(main, *_):
        for name, ms in ("glTexStorage2D", 40), ("glTexSubImage2D", upload_ms):
            with main.graphics_call(name, ("image", "4096 x 2048")):
                main.run(f"{call(name)};{DRIVER}", ms)
                main.idle(10 * US)
    assert [cause["activity"] for cause in explain(judder, slow_part)] == ["upload"]
    assert f"{40 + upload_ms}.0 ms uploading to the GPU, in glTexStorage2D, for an image" in first_lines(judder)


def test_a_first_draw_compiles_and_a_later_one_does_not(judder):
    def draw(stack):
        def slow_part(main, *_):
            with main.graphics_call(stack, WATER):
                main.run(f"{call('glDrawArrays')};{DRIVER}", 40)
        return explain(judder, slow_part)[0]
    assert draw("glDrawArrays")["activity"] is None
    assert draw("glDrawArrays;[first draw]")["title"] == "Shader compilation in draw_water"
    assert "in the first glDrawArrays, for the shader water" in first_lines(judder)


@pytest.mark.parametrize("leaf, activity", [("[futex]", "shader-compile"), ("[ioctl]", None)])
def test_a_first_draw_waits_for_the_compiler_or_for_the_gpu(judder, leaf, activity):
    def slow_part(main, worker, _):
        with main.graphics_call("glDrawArrays;[first draw]", WATER):
            main.wait(f"{call('glDrawArrays')};{DRIVER};{leaf}", 40)
        worker.run(f"_start_thread;{DRIVER}", 40)
    [cause] = explain(judder, slow_part)
    assert (cause["name"], cause["activity"]) == ("draw_water", activity)
    assert cause["kind"] == ("blocked" if activity else "gpu")
    assert (cause.get("behind") or {}).get("thread") == ("worker" if activity else None)


@pytest.mark.parametrize("is_drivers", [True, False])
def test_a_fence_waits_for_the_drivers_compiler_but_not_for_a_loaders(judder, is_drivers):
    compiling = f"{DRIVER};LLVMRunPasses|libLLVM.so"

    def slow_part(main, worker, _):
        with main.graphics_call("vkCreateComputePipelines", ("pipeline", "sparks")):
            main.idle(10 * US)
        with main.graphics_call("vkWaitForFences", ("fence", "done")):
            main.wait(f"{call('vkWaitForFences')};{DRIVER};[ioctl]", 40)
        if is_drivers:
            worker.run(f"_start_thread;{compiling}", 30)
        else:
            with worker.graphics_call("vkCreateGraphicsPipelines"):
                worker.run(f"_start_thread;load;vkCreateGraphicsPipelines;{compiling}", 30)
    [cause] = explain(judder, slow_part)
    assert (cause["kind"], cause["activity"]) == ("gpu", "shader-compile" if is_drivers else None)
    assert ("the pipeline sparks" in first_lines(judder)) == is_drivers


def test_what_a_thread_does_beside_the_call_is_not_the_calls(judder):
    def slow_part(main, *_):
        with main.graphics_call("glLinkProgram", WATER):
            main.run(f"{call('glLinkProgram')};{DRIVER}", 20)
        main.run(f"{TICK};plan", 40)
    causes = explain(judder, slow_part)
    assert [(cause["name"], cause["object"]) for cause in causes] == [
        ("plan", None), ("draw_water", {"type": "shader", "name": "water"})]


def play(judder, bloom_ms=2, display_ms=1, is_measured=True, is_lost=False):
    """Each frame computes for 4 ms, waits for the GPU, is preempted for 1 ms, and waits for the display."""
    script = Script()
    main, gpu = script.thread("main"), is_measured and script.gpu_queue()
    for frame in range(2 * SLOW_FRAME):
        bloom, display = (bloom_ms, display_ms) if frame == SLOW_FRAME else (2, 1)
        main.mark()
        main.run(f"{TICK};draw", 4)
        if gpu:
            gpu.render("world", 3, main.now - MS)
            gpu.render(*(("[not measured]", 0) if is_lost and frame == SLOW_FRAME else ("bloom", bloom)), main.now - MS)
        with main.graphics_call("glXSwapBuffers"):
            main.wait(SWAP, 2 + bloom)
            main.wait(SWAP, 1, PREEMPTED)
            main.wait(SWAP, display)
    main.mark()
    script.write(judder)
    [spike] = judder.json("why")["spikes"]
    assert spike["frame"] == SLOW_FRAME
    return spike["causes"]


def test_the_gpu_bound_the_frame_and_one_pass_grew(judder):
    [cause] = play(judder, bloom_ms=42)
    assert (cause["kind"], cause["bound"], behind(cause)) == ("gpu", "gpu", ("GPU queue 0", "bloom", "unknown", False))
    assert "bloom ran more slowly: 42.0 ms, not 2.00 ms" in first_lines(judder)


def test_the_display_bound_the_frame(judder):
    [cause] = play(judder, display_ms=41)
    assert (cause["kind"], cause["bound"], behind(cause)) == ("gpu", "display", None)
    assert "for the display" in first_lines(judder) and "--gpu" not in first_lines(judder)


def test_work_that_was_not_measured_is_not_taken_for_the_display(judder):
    [cause] = play(judder, bloom_ms=42, is_lost=True)
    assert (cause["kind"], cause.get("bound")) == ("gpu", None)
    frame = judder.json("frames")["frames"][SLOW_FRAME]
    assert [frame[key] for key in ("cpu_ns", "gpu_ns", "gpu_wait_ns", "display_wait_ns")] == [4 * MS, None, None, None]


def test_without_gpu_time_neither_is_blamed_and_the_option_is_named(judder):
    [cause] = play(judder, bloom_ms=42, is_measured=False)
    assert (cause["kind"], cause.get("bound")) == ("gpu", None)
    assert "the GPU or the display" in first_lines(judder) and "--gpu" in first_lines(judder)
    assert "gpu_ns" not in judder.json("frames")["frames"][0]


def test_frames_tell_the_processor_the_gpu_and_the_display_apart(judder):
    play(judder, bloom_ms=42, display_ms=7)
    rows = [[frame[key] / MS for key in ("cpu_ns", "gpu_ns", "gpu_wait_ns", "display_wait_ns")]
            for frame in judder.json("frames")["frames"]]
    assert rows == [[4, 5, 4, 1]] * SLOW_FRAME + [[4, 45, 44, 7]] + [[4, 5, 4, 1]] * (SLOW_FRAME - 1)
    assert "CPU 4.00 ms, GPU 5.00 ms, waiting for the GPU 4.00 ms, waiting for the display 1.00 ms" in \
        judder.text("frames")
