"""Slow graphics calls and GPU time, on Mesa's software drivers."""
import subprocess
from collections import Counter

import pytest

from support.harness import PROGRAMS, by_path
from support.recorded import marked_loops

COUNT = 3
GPU = ["--gpu"]
PASSES = [("GPU work", "world"), ("GPU work", "effects"), ("GPU work", "effects", "bloom")]
VALIDATION = {"VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation", "VK_LOADER_DEBUG": "layer"}


def gl_program(judder, *flags):
    return judder.build("graphics_gl.c", *flags, packages=["gl", "egl", "x11"])


def vulkan_command(judder):
    shader = judder.folder / "shader.spv"
    subprocess.run(["glslangValidator", "-V", PROGRAMS / "graphics_vulkan.comp", "-o", shader], check=True,
                   stdout=subprocess.DEVNULL)
    return judder.installation.build_unsanitized("graphics_vulkan.c", "-lvulkan"), shader


def hash_of(judder, name):
    return subprocess.check_output(["xxhsum", "-H64", judder.folder / name], text=True)[:8]


def calls(judder):
    """How often each call was made on each object."""
    rows = judder.json("stats", "--of", "graphics", "--by", "object", "--view", "stacks")["rows"]
    return Counter({(" > ".join(row["path"]), row["object"]): row["count"] for row in rows})


def first_draws(found):
    return {name: count for (call, name), count in found.items() if call == "glDrawArrays > [first draw]"}


def gpu_zones(judder):
    rows = by_path(judder.json("stats", "--of", "zones", "--view", "tree"))
    return {path: row["count"] for path, row in rows.items()}


def check_gl_calls(judder):
    vertex, plain, water = (hash_of(judder, name) for name in ("vertex", "plain", "water"))
    expected = {("glCompileShader", vertex): 2, ("glCompileShader", plain): 1, ("glCompileShader", water): 1,
                ("glLinkProgram", f"{vertex}+{plain}"): 1, ("glLinkProgram", "water"): 1,
                ("glTexImage2D", "2048 x 1024 (8.39 MB)"): COUNT, ("glBufferData", "3.00 MB"): COUNT,
                ("glReadPixels", "1024 x 512 (2.10 MB)"): COUNT}
    found = calls(judder)
    assert {key: found[key] for key in expected} == expected
    assert first_draws(found) == {f"{vertex}+{plain}": 1, "water": 1}


@pytest.mark.parametrize("api, flag", [
    ("glx", "-Wl,-z,lazy"), ("glx", "-fno-plt"), ("es", "-no-pie"), ("glx", '-DLOOK_UP="GetProcAddress"'),
    ("es", '-DLOOK_UP="GetProcAddress"'), ("es", '-DLOOK_UP="dlsym"')])
def test_opengl_calls_have_their_facts_however_they_are_found(judder, screen, api, flag):
    judder.record(gl_program(judder, flag), "calls", api, COUNT, env=screen)
    check_gl_calls(judder)


def test_opengl_calls_of_a_private_plugin(judder, screen):
    plugin = gl_program(judder, "-shared", "-fPIC")
    script = "import ctypes as c, sys; c.CDLL(sys.argv[1], 1).main(4, (c.c_char_p * 4)(b'', b'calls', b'glx', b'3'))"
    judder.record("/usr/bin/python3", "-c", script, plugin, env=screen)
    check_gl_calls(judder)


@pytest.mark.parametrize("api", ["glx", "es"])
def test_a_number_means_one_program_only_in_contexts_that_share(judder, screen, api):
    judder.record(gl_program(judder), "contexts", api, 0, env=screen)
    assert first_draws(calls(judder)) == {f"{hash_of(judder, 'vertex')}+{hash_of(judder, name)}": 1
                                          for name in ("shared", "apart")}


@pytest.mark.parametrize("scenario, api", [("calls", "glx"), ("calls", "es"), ("traps", "glx")])
def test_pixels_state_and_errors_stay_the_same(judder, screen, scenario, api):
    command = (gl_program(judder), scenario, api, COUNT)
    alone = judder.execute(*command, env=screen).stdout
    assert len(alone.splitlines()) == COUNT and "pixels 0 " not in alone
    assert ("error 501" in alone) == (scenario == "calls")
    for flags in [], GPU:
        assert judder.record(*command, flags=flags, env=screen).stdout == alone
    assert gpu_zones(judder)[("GPU work",)] >= COUNT


@pytest.mark.parametrize("api", ["glx", "es"])
def test_opengl_debug_groups_are_zones_and_each_frame_has_its_gpu_time(either_way, screen, api):
    judder = either_way
    judder.record(gl_program(judder), "passes", api, 12, flags=GPU, env=screen)
    assert gpu_zones(judder) == {("GPU work",): 13, **dict.fromkeys(PASSES, 12)}
    assert [frame["gpu_ns"] is not None for frame in judder.json("frames")["frames"]] == [True] * 12 + [False]
    assert judder.text("stats").startswith("samples")


def test_vulkan_calls_and_gpu_time_pass_validation_and_change_no_result(either_way, screen):
    judder = either_way
    command, env = (*vulkan_command(judder), 12), {**screen, **VALIDATION}
    alone, recorded = judder.execute(*command, env=env), judder.record(*command, flags=GPU, env=env)
    assert 'Insert instance layer "VK_LAYER_KHRONOS_validation"' in recorded.stderr
    assert recorded.stdout.split()[::2] == alone.stdout.split()[::2] and len(alone.stdout.split()) == 2 * 12
    shader = hash_of(judder, "shader.spv")
    expected = {("vkCreateShaderModule", shader): 1, ("vkAllocateMemory", "4.00 MB"): 1,
                **{("vkCreateComputePipelines", name): 1 for name in ("batch of 2", shader, "waves")}}
    found = calls(judder)
    assert {key: found[key] for key in expected} == expected
    assert {name for call, name in found if call == "vkWaitForFences"} <= {"frame done"}
    assert gpu_zones(judder) == dict.fromkeys([("GPU work",), *PASSES], 13)
    # Its timestamps stand inside ours, on the same clock.
    for frame, own_ns in zip(judder.json("frames")["frames"], recorded.stdout.split()[1::2], strict=True):
        assert int(own_ns) - 10 <= frame["gpu_ns"] <= frame["duration_ns"]


def test_vkcube_passes_validation_with_labels_inside_its_render_pass(judder, screen):
    result = judder.record("vkcube", "--c", 5, "--validate", flags=GPU, env={**screen, "VK_LOADER_DEBUG": "layer"})
    assert 'Insert instance layer "VK_LAYER_KHRONOS_validation"' in result.stderr
    assert "VUID" not in result.stdout + result.stderr
    assert gpu_zones(judder)[("GPU work", "DrawBegin", "InsideRenderPass", "ActualDraw")] == 5
    assert calls(judder)[("vkCreateGraphicsPipelines", "cube.vert+cube.frag")] == 1


def test_beside_mangohud(judder, screen):
    env = {**screen, "MANGOHUD_CONFIG": "no_display"}
    result = judder.record("mangohud", "sh", "-c", 'grep -c MangoHud /proc/self/maps; exec "$@"', "sh",
                           gl_program(judder), "calls", "glx", COUNT, flags=GPU, env=env)
    assert int(result.stdout.split()[0])
    check_gl_calls(judder)
    assert [loop["marks"] for loop in marked_loops(judder.json("info"))] == [COUNT + 2]
    result = judder.record("mangohud", "vkcube", "--c", 5, flags=GPU, env={**env, "VK_LOADER_DEBUG": "layer"})
    assert 'Insert instance layer "VK_LAYER_MANGOHUD_overlay' in result.stderr
    assert [loop["marks"] for loop in marked_loops(judder.json("info"))] == [5]
    assert gpu_zones(judder)[("GPU work",)] >= 5


def test_gpu_time_says_what_it_needs(judder):
    assert "no GPU time was measured" in judder.record("true", flags=GPU).stderr
    sleeper = judder.start("sleep", 60)
    assert "--gpu must launch" in judder.run("record", "-o", judder.capture, "-p", sleeper.pid, *GPU, status=2).stderr
