"""Frame marks in programs that nobody changed."""
import shutil
import subprocess

import pytest

from support import doom
from support.harness import PROGRAMS
from support.recorded import marked_loops

COUNT = 12
DUMMY = {"SDL_VIDEODRIVER": "dummy", "SDL_AUDIODRIVER": "dummy"}
SHARED = ("-shared", "-fPIC")
SDL3 = (f"-Wl,--version-script={PROGRAMS / 'present_library.map'}",)


def marks(judder):
    return [(loop["source"], loop["marks"]) for loop in marked_loops(judder.json("info"))]


def build(judder, name, *flags, packages=(), **options):
    return judder.build(f"present_{name}.c", *flags, packages=packages, **options)


def library(judder, *flags, identity=1):
    return build(judder, "library", *SHARED, f"-DIDENTITY={identity}", *flags)


@pytest.mark.parametrize("how", ["render", "surface", "rects"])
def test_sdl2_without_a_display(judder, how):
    judder.record(build(judder, "sdl", packages=["sdl2"]), how, COUNT, env=DUMMY)
    assert marks(judder) == [("present", COUNT)]


@pytest.mark.parametrize("how, env", [("gl", {}), ("gl", {"SDL_VIDEO_X11_FORCE_EGL": "1"}), ("gl-lookup", {}),
                                      ("render", {"SDL_RENDER_DRIVER": "opengl"})])
def test_sdl2_over_gl_counts_once(judder, screen, how, env):
    judder.record(build(judder, "sdl", packages=["sdl2"]), how, COUNT, env={**screen, **env})
    assert marks(judder) == [("present", COUNT)]


@pytest.mark.parametrize("call, how", [
    *(("glXSwapBuffers", how) for how in ["linked", "handle", "default", "next", "glXGetProcAddress",
                                          "glXGetProcAddressARB", "*glXGetProcAddressARB"]),
    *(("eglSwapBuffers", how) for how in ["linked", "handle", "eglGetProcAddress"]),
    ("eglSwapBuffersWithDamageKHR", "eglGetProcAddress"),
    ("eglSwapBuffersWithDamageEXT", "*eglGetProcAddress")])
def test_glx_and_egl(judder, screen, call, how):
    judder.record(build(judder, "gl", packages=["gl", "egl", "x11"]), call, how, COUNT, env=screen)
    assert marks(judder) == [("present", COUNT)]


@pytest.mark.parametrize("frames", [
    "a b ab ab ab", "a b c abc abc", "a a a b b b c c", "a b ab ab b b b",
    "a a b a a ab a a ab a", "a b b ba b b ba b"])
def test_a_turn_that_presents_to_several_windows_is_one_frame(judder, frames):
    presents = frames.replace(" ", "") + "z"
    judder.record(build(judder, "windows", library(judder), packages=["judder"]), presents)
    found = [""] * judder.json("frames")["count"]
    for entry in judder.json("log", "--kind", "value")["entries"][:-1]:
        found[entry["frame"]] += presents[entry["value"]]
    assert found == frames.split()


def test_own_marks_outrank_present_calls(judder):
    program = build(judder, "sdl", "-DOWN_MARKS", packages=["sdl2", "judder"])
    judder.record(program, "render", COUNT, env={**DUMMY, "ASAN_OPTIONS": "detect_leaks=0"})  # SDL's own
    frames = judder.json("frames")
    assert frames["source"].startswith("JUDDER_FRAME()")
    assert frames["count"] == COUNT // 4 - 1
    assert marks(judder)[1:] == [("present", COUNT)]


def test_chocolate_doom(judder):
    clock = judder.build("doom_clock.c", *SHARED, packages=())
    doom.record_demo(judder, tics=500, launcher=["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD $0" exec "$@"', clock])
    assert judder.json("frames")["count"] == 500 + doom.WIPE_FRAMES


@pytest.mark.parametrize("how", ["linked", "swap", "nested", "longjmp", "pending-error", "default", "handle"])
def test_results_errno_and_dlerror_are_kept(judder, how):
    judder.record(build(judder, "caller", library(judder)), how, COUNT)
    assert marks(judder) == [("present", COUNT)]


@pytest.mark.parametrize("how", ["render", "versioned"])
def test_symbols_with_the_version_of_sdl3(judder, how):
    judder.record(build(judder, "caller", library(judder, *SDL3)), how, COUNT)
    assert marks(judder) == [("present", COUNT)]


def test_library_with_the_older_hash_table(judder):
    judder.record(build(judder, "caller", library(judder, "-Wl,--hash-style=sysv")), "linked", COUNT)
    assert marks(judder) == [("present", COUNT)]


def test_one_sdl_on_top_of_another(judder):
    compatible = library(judder, f'-DBELOW="{library(judder, *SDL3)}"')
    judder.record(build(judder, "caller", compatible), "render", COUNT)
    assert marks(judder) == [("present", COUNT)]


def test_sdl2_in_a_private_plugin(judder):
    plugin = build(judder, "sdl", *SHARED, packages=["sdl2"])
    judder.record(build(judder, "host"), 3, "render", COUNT, plugin, env=DUMMY)
    assert marks(judder) == [("present", 3 * 2 * COUNT)]


@pytest.mark.parametrize("how", ["linked", "default", "handle"])
def test_each_plugin_reaches_its_own_library_through_many_reloads(judder, how):
    plugins = [build(judder, "caller", *SHARED, library(judder, identity=identity)) for identity in (1, 2)]
    assert judder.record(build(judder, "host"), 20, how, COUNT, *plugins).stdout == ""
    assert marks(judder) == [("present", 20 * 2 * 2 * COUNT)]


@pytest.mark.parametrize("flags", [(), ("-Wl,-z,now",), ("-fsanitize=address",), ("-fsanitize=thread",)])
def test_probing_finds_what_it_finds_unrecorded(judder, flags):
    # ThreadSanitizer cannot start under the widest randomisation of addresses.
    command = ["setarch", "-R"] * ("-fsanitize=thread" in flags) + [build(judder, "probe", *flags)]
    recorded = judder.record(*command).stdout
    assert recorded == judder.execute(*command).stdout
    assert recorded.endswith("weak: 0 0\n")
    assert marks(judder) == []


def test_probing_from_a_plugin_sees_the_scope_of_the_plugin(judder):
    plugin = build(judder, "probe", *SHARED, "-Wl,--no-as-needed", library(judder))
    command = (build(judder, "host"), 1, "", 0, plugin)
    recorded = judder.record(*command).stdout
    assert recorded == judder.execute(*command).stdout
    assert f"library_identity: {library(judder)}" in recorded and "weak: 0 0\n" in recorded
    assert marks(judder) == []


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_lookups_under_address_sanitizer(judder, compiler):
    program = build(judder, "caller", library(judder), "-fsanitize=address", compiler=compiler)
    judder.record(program, "handle", COUNT)
    assert marks(judder) == [("present", COUNT)]


@pytest.mark.parametrize("flags", [(), ("-DOWN_DLSYM",), ("-DOWN_DLSYM", "-fno-optimize-sibling-calls")])
@pytest.mark.parametrize("preload", ["{}:$LD_PRELOAD", "$LD_PRELOAD:{}"])
def test_beside_another_preloaded_library(judder, preload, flags):
    script = f'LD_PRELOAD={preload.format(build(judder, "overlay", *SHARED, *flags))} exec "$@"'
    program = build(judder, "caller", library(judder))
    result = judder.record("sh", "-c", script, "sh", program, "default", COUNT)
    assert result.stdout == "." * COUNT
    assert marks(judder) == [("present", COUNT)]


def test_hooks_come_before_what_the_user_preloads(judder):
    overlay = build(judder, "overlay", *SHARED)
    env = {"LD_PRELOAD": str(overlay), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    preload = judder.record("printenv", "LD_PRELOAD", env=env).stdout
    assert preload.endswith(f"libjudder-hooks.so:{overlay}\n")


def test_32_bit_program_stays_quiet(judder):
    program = build(judder, "caller", "-m32", library(judder, "-m32"))
    result = judder.record("sh", "-c", '"$@" 2>&1', "sh", program, "linked", COUNT)
    assert result.stdout == ""
    assert marks(judder) == []


def test_vkcube(judder, screen):
    judder.record("vkcube", "--c", COUNT, env=screen)
    assert marks(judder) == [("present", COUNT)]


def test_vkcube_keeps_the_layers_of_the_user_and_the_system(judder, screen):
    env = {**screen, "VK_INSTANCE_LAYERS": "VK_LAYER_MESA_overlay", "VK_LOADER_DEBUG": "layer",
           "VK_LAYER_PATH": "/usr/share/vulkan/explicit_layer.d", "XDG_DATA_DIRS": ""}
    log = judder.record("vkcube", "--c", COUNT, env=env).stderr
    for layer in "MESA_overlay", "MESA_device_select", "JUDDER_frames":
        assert f'Insert instance layer "VK_LAYER_{layer}"' in log
    assert marks(judder) == [("present", COUNT)]


def test_search_paths_of_the_user_come_first(judder):
    env = {"XDG_DATA_DIRS": "/a:/b", "VK_IMPLICIT_LAYER_PATH": "/c"}
    folder = next(judder.installation.prefix.glob("**/vulkan")).parent
    assert judder.record("printenv", *env, env=env).stdout.split() == [
        f"/a:/b:{folder}", f"/c:{folder}/vulkan/implicit_layer.d"]


def test_layer_can_be_turned_off(judder, screen):
    judder.record("vkcube", "--c", 2, env={**screen, "JUDDER_NO_VULKAN_LAYER": "1"})
    assert marks(judder) == []


def test_layer_without_preloading_in_a_moved_tree(judder, screen):
    moved = shutil.copytree(judder.installation.prefix, judder.folder / "moved", symlinks=True)
    judder.program = moved / "bin" / "judder"
    judder.record("env", "-u", "LD_PRELOAD", "vkcube", "--c", COUNT, env=screen)
    assert marks(judder) == [("present", COUNT)]


@pytest.mark.parametrize("how", ["plain", "nested"])
def test_vulkan_calls_pass_through_functions_of_their_own_name(judder, screen, how):
    program = build(judder, "vulkan", library(judder), packages=["vulkan", "x11"])
    lines = judder.record(program, how, COUNT, env=screen).stdout.splitlines()
    places = {tuple(line.split()) for line in lines}
    assert marks(judder) == [("present", 2 * COUNT)]
    assert len(places) == 7
    for name, module, offset in places:
        code = subprocess.check_output(["objdump", f"--disassemble={name}", module], text=True)
        assert module.endswith("libjudder-graphics.so")
        assert f"{int(offset):016x} <{name}>:" in code
        assert "call   *" in code and "jmp    *" not in code
