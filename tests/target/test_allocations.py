"""`record --alloc` on programs whose allocations are known."""
import re
import subprocess

import pytest

from support.harness import PROGRAMS, SANITIZE, by_name
from support.recorded import COARSE_CLOCK, Session, losses, wait_for_report

JEMALLOC = {"LD_PRELOAD": "libjemalloc.so.2"}
FAMILY = {"by_malloc": (1, 1001), "by_calloc": (1, 1002), "by_realloc": (2, 1003), "by_reallocarray": (1, 1004),
          "by_posix_memalign": (1, 1005), "by_aligned_alloc": (1, 1024), "by_memalign": (1, 1007),
          "by_valloc": (1, 1008), "of_nothing": (1, 0), "outlives_failures": (1, 1010),
          "shrinks_to_nothing": (1, 1011), "before_main": (1, 1012), "ends_in_a_jump": (1, 1013)}
NEW = {"one_object": (1, 4001), "an_array": (1, 4002), "without_throwing": (1, 4003), "over_aligned": (1, 512),
       "after_throwing": (1, 4005)}


def scenarios(judder, *flags, **options):
    return judder.installation.build_unsanitized("alloc_scenarios.c", *flags, **options)


def record(judder, scenario, *flags, **options):
    judder.record(scenarios(judder), scenario, flags=["--alloc", "--lossless", *flags], **options)


def record_under(judder, env, *command):
    """A sanitized judder cannot start under another allocator, so there only the program gets it."""
    wrapper = ["env", *(f"{name}={value}" for name, value in env.items())] if SANITIZE else []
    judder.record(*wrapper, *command, flags=["--alloc"], env={} if SANITIZE else env)


def own(judder, names, *options, of="allocs"):
    """The count and the bytes that each of these functions allocated itself."""
    rows = by_name(judder.json("stats", "--of", of, *options))
    return {name: (rows[name]["count"], rows[name]["self"]) for name in names if name in rows}


@pytest.mark.parametrize("compiler, level, env", [("gcc", "-O2", {}), ("clang", "-O0", {}), ("gcc", "-O2", JEMALLOC)])
def test_the_whole_family_is_exact(judder, compiler, level, env):
    record_under(judder, env, scenarios(judder, level, compiler=compiler), "family")
    assert own(judder, FAMILY) == FAMILY
    assert own(judder, FAMILY, of="leaks") == {"outlives_failures": (1, 1010), "before_main": (1, 1012)}
    assert judder.json("stats", "--of", "allocs")["cut_stacks"] == 0
    assert losses(judder) == {}


@pytest.mark.parametrize("env", [{}, JEMALLOC])
def test_new_and_delete_count_once_at_their_callers(judder, env):
    record_under(judder, env, judder.build("alloc_new.cpp", packages=()))
    assert own(judder, NEW) == NEW
    assert own(judder, NEW, of="leaks") == {"after_throwing": (1, 4005)}
    assert losses(judder) == {}


def test_a_wrapper_that_sets_its_own_preload_hides_nothing(judder):
    wrapper = ["sh", "-c", 'LD_PRELOAD=libm.so.6 exec env LD_PRELOAD=libjemalloc.so.2 "$0" family']
    judder.record(*wrapper, scenarios(judder), flags=["--alloc"])
    assert own(judder, FAMILY) == FAMILY


def test_a_static_program_gets_a_warning_and_passes_no_check(judder):
    source = PROGRAMS.parents[1] / "bench" / "allocations.c"
    result = judder.record(judder.build(source, "-static", packages=()), "malloc", 10, flags=["--alloc"])
    assert "linked statically" in result.stderr
    assert "linked statically" in judder.run("check", judder.capture, "--budget", "total allocs<=5", status=3).stdout


def test_plugins_that_bring_cpp_and_take_each_others_place(judder):
    plugins = [judder.build("alloc_new.cpp", "-shared", "-fPIC", f"-DPLUGIN={name}", level, packages=())
               for name, level in (("first_plugin", "-O0"), ("second_plugin", "-O2"))]
    record(judder, "plugins", env={"PLUGINS": ":".join(map(str, plugins))})
    assert own(judder, ["first_plugin", "second_plugin", "after_throwing"]) == {
        "first_plugin": (1, 4006), "second_plugin": (1, 4006), "after_throwing": (2, 8010)}


@pytest.mark.parametrize("clock", ["auto", "coarse"])
def test_frames_zones_peak_leaks_and_temporaries(either_way, clock):
    judder = either_way
    if clock == "auto":
        record(judder, "game")
    else:
        judder.record(scenarios(judder, *COARSE_CLOCK), "game", flags=["--alloc", "--lossless", "--clock", "monotonic"])
    planted = ["load_level", "unpack", "format_text"]
    assert own(judder, planted, "--frames", "2-2") == {
        "load_level": (100, 1000000), "unpack": (50, 5000000), "format_text": (2000, 80000)}
    assert own(judder, planted, of="peak") == {"load_level": (100, 1000000), "unpack": (50, 5000000)}
    assert own(judder, planted, "--frames", "5-9", of="peak") == {"load_level": (100, 1000000)}
    assert own(judder, planted, of="leaks") == {"load_level": (10, 100000)}
    assert own(judder, planted, "--frames", "3-9", of="leaks") == {}
    assert own(judder, planted, of="temporary") == {"format_text": (20000, 800000)}
    rows = judder.json("stats", "--of", "allocs", "--by", "zone")["rows"]
    zoned = {(row["name"], row["zone"], row["count"]) for row in rows if row["name"] in ("format_text", "by_malloc")}
    assert zoned == {("format_text", "text", 20000), ("by_malloc", None, 20000)}

    heap = judder.json("heap", "--frames", "0-9")
    assert (heap["count"], heap["temporary"]["count"], heap["leaked"]) == (40150, 40000, {"count": 10, "bytes": 100000})
    assert heap["peak"]["frame"] == 3 and heap["peak"]["bytes"] == max(size["largest"] for size in heap["sizes"])
    assert [(row["name"], row["bytes"]) for row in heap["holders"][:2]] == [
        ("unpack", 5000000), ("load_level", 1000000)]
    assert heap["sizes"][-1]["last"] - judder.json("heap", "--frames", "0-0")["sizes"][-1]["last"] == 100000
    assert {"/".join(row["path"]): (row["growth"], row["self"]) for row in heap["zones"]} == {
        "text": (0, 0), "world": (100000, -5000000), "world/load": (6000000, 6000000),
        "world/unload": (-900000, -900000)}
    assert re.search(r"100 kB +10 +load_level \(alloc_scenarios.c:\d+\)", judder.text("heap"))


@pytest.mark.concurrent
def test_blocks_that_cross_threads_or_outlive_them(judder):
    record(judder, "threads")
    assert own(judder, ["swap_blocks"]) == {"swap_blocks": (200001, 3 * (33333 * 48 + 16667 * 2024))}
    assert own(judder, ["swap_blocks", "live_briefly"], of="leaks") == {}
    assert by_name(judder.json("stats", "--of", "allocs"))["live_briefly"]["count"] >= 150
    assert len(judder.json("info")["threads"]) == 304
    assert losses(judder) == {}


def test_each_process_has_its_own_heap(judder):
    record(judder, "forks")
    planted = {"in_parent": (1, 2001), "in_child": (1, 2002), "before_exec": (1, 2003)}
    assert own(judder, planted) == planted
    assert own(judder, planted, of="leaks").keys() == {"in_parent", "in_child"}
    assert losses(judder) == {}


def test_unknown_frees_are_counted_and_a_pause_hides_only_allocations(judder):
    record(judder, "unknown_frees")
    planted = ["in_parent", "in_child", "by_malloc"]
    assert own(judder, planted) == {"in_parent": (1, 2001), "by_malloc": (1, 1001)}
    assert own(judder, planted, of="leaks") == {}
    assert losses(judder) == {"unknown_frees": 3}


def test_pools_go_by_type(judder):
    record(judder, "pools")
    rows = judder.json("stats", "--of", "allocs", "--by", "type", "--name", "pools")["rows"]
    assert {row["type"]: (row["count"], row["total"], row["live"], row["live_count"]) for row in rows} == {
        "Particle": (10, 320, 96, 3), "frame arena": (4, 400, 0, 0)}
    assert own(judder, ["spawn", "sketch"], "--type", "frame arena") == {"sketch": (4, 400)}
    assert own(judder, ["spawn", "sketch"], of="leaks") == {"spawn": (3, 96)}
    assert judder.json("heap", "--type", "Particle")["peak"]["bytes"] == 320
    assert losses(judder) == {}


def test_without_the_option_pools_record_nothing(judder):
    judder.record(scenarios(judder), "pools")
    assert "record with --alloc" in judder.run("heap", judder.capture, status=2).stderr
    assert losses(judder) == {}


def test_attaching_sees_pools_and_says_what_it_lacks(judder):
    program = judder.start(scenarios(judder), "pools_on_request", stdin=subprocess.PIPE)
    program.stdout.readline()
    recorder = judder.start(judder.program, "record", "-o", judder.capture, "--alloc", "-p", program.pid)
    wait_for_report(judder, "info", lambda info: info["duration_ns"])
    program.communicate("\n\n")
    assert "only the blocks of JUDDER_ALLOC" in recorder.communicate()[1]
    assert judder.json("heap")["bytes"] == 720


def test_sampling_estimates_count_bytes_and_leaks(judder):
    record(judder, "mixed_sizes", "--alloc-interval", "8K")
    planted = {"many_small": (400000, 20000000), "many_kept": (20000, 20000000), "one_large": (1, 5000000)}
    # Each rests on some 2,400 samples, so this is six standard deviations.
    close = {name: pytest.approx(truth, rel=0.12) for name, truth in planted.items()}
    assert own(judder, planted) == close and own(judder, planted)["one_large"] == (1, 5000000)
    assert own(judder, planted, of="leaks") == {name: close[name] for name in ("many_kept", "one_large")}
    assert own(judder, planted, of="temporary") == {"many_small": close["many_small"]}
    assert "estimates" in judder.text("heap")
    assert "estimates" in judder.run("stats", judder.capture, "--of", "leaks").stderr


def test_odd_stacks_are_whole_or_marked_as_cut(judder):
    record(judder, "odd_stacks")
    paths = {row["self"]: row["path"] for row in judder.json("stats", "--of", "allocs", "--view", "tree")["rows"]}
    assert paths[3001][0] == "_start" and paths[3001].count("descend") == 21
    assert paths[3002] == ["[cut]"] + ["descend"] * 255
    assert paths[3003][-3:] == ["in_fiber", "descend", "descend"] and "[cut]" not in paths[3003]
    assert paths[3010][0] == "[cut]" and paths[3010][-1] == "on_signal"


def test_blocks_of_a_program_that_runs_on_are_no_leaks(judder):
    session = Session(judder, scenarios(judder), "stays", flags=["--alloc"])
    session.reach("allocated")
    wait_for_report(judder, "heap", lambda heap: heap["count"])
    session.finish()
    assert own(judder, ["in_parent"], of="leaks") == {"in_parent": (1, 2001)}
    recorder = judder.start_recording(scenarios(judder), "stays", flags=["--alloc", "--duration", "300ms"],
                                      stdin=subprocess.PIPE)
    recorder.wait()
    assert own(judder, ["in_parent"], of="leaks") == {}


def test_a_storm_lies_in_its_frames(judder):
    """Whether it is among a frame's causes depends on the machine's load, so test_waits.py scripts that."""
    record(judder, "storms")
    rows = judder.json("stats", "--of", "allocs", "--by", "frame", "--name", "rebuild_tree")["rows"]
    assert [(row["frame"], row["count"], row["total"]) for row in rows] == [(at, 100000, 6400000) for at in (20, 40)]


def test_agrees_with_heaptrack_on_a_real_program(judder):
    command = ["clang-format", PROGRAMS / "alloc_scenarios.c"]
    judder.record(*command, flags=["--alloc", "--lossless"])
    judder.execute("heaptrack", "-o", "theirs", *command)
    summary = judder.execute("heaptrack_print", "theirs.zst", "-H", "sizes").stdout
    sizes = [tuple(map(int, line.split())) for line in (judder.folder / "sizes").read_text().splitlines()]
    heap = judder.json("heap")
    # heaptrack stops before the destructors of the program's libraries run.
    late = by_name(judder.json("stats", "--of", "allocs")).get("__cxa_finalize", {"count": 0, "total": 0})
    assert heap["count"] - late["count"] == int(re.search(r"calls to allocation functions: (\d+)", summary)[1]) > 10000
    assert heap["bytes"] - late["total"] == sum(size * count for size, count in sizes)


@pytest.mark.parametrize("places, has_lines", [(3, False), (40, True)])
def test_a_system_library_gets_lines_once_it_is_used_widely(judder, places, has_lines):
    names = [f"part{number}" for number in range(places)]
    source, library = judder.folder / "parts.c", judder.folder / "libstd-parts.so"
    parts = "".join(f"void {name}(void) {{ free(malloc(1)); }}\n" for name in names)
    source.write_text(f"#include <stdlib.h>\n{parts}")
    judder.build(source, "-O0", "-fno-builtin", "-shared", "-fPIC", packages=()).rename(library)
    main = judder.folder / "main.c"
    main.write_text(f"int main(void) {{ {''.join(f'void {name}(void); {name}();' for name in names)} }}")
    judder.record(judder.build(main, library, packages=()), flags=["--alloc", "--no-sample"])
    rows = by_name(judder.json("stats", "--of", "allocs", "--view", "lines"))
    assert [rows[name]["line"] for name in names] == [number + 2 if has_lines else None for number in range(places)]


def test_a_block_whose_free_was_dropped_is_no_leak(judder):
    session = Session(judder, scenarios(judder), "drops", flags=["--alloc", "--no-sample"])
    session.reach("allocated")
    session.freeze_recorder()
    session.go_on()
    session.reach("flooded")
    session.thaw_recorder()
    wait_for_report(judder, "info", lambda info: info["lost"]["events"])
    session.finish()
    assert own(judder, ["freed_unseen", "leaks_later"], of="leaks") == {"leaks_later": (1, 3002)}
    assert "not known to have leaked" in judder.text("heap")
