"""judder.h, in real programs whose right answers are planted."""
import subprocess

import pytest

from support.harness import PROGRAMS, SOURCE, by_name, by_path
from support.recorded import COARSE_CLOCK, ZONES_ONLY, losses, notes, zones

COMPILERS = [("probe_features.c", "gcc"), ("probe_features.c", "clang"),
             ("probe_features.cpp", "g++"), ("probe_features.cpp", "clang++")]
STRICT = ["-Wpedantic", "-Wshadow", "-Wconversion"]
ONCE, UNFINISHED = (1, 0), (1, 1)


def include_flag(judder):
    return f"-I{judder.installation.prefix}/include"


def build_with(judder, library, source, *flags, **options):
    """The archive comes first, so the linker has no use for the shared library."""
    archive = next(judder.installation.prefix.glob("**/libjudder.a"))
    linking = ["-Wl,--as-needed", archive] if library == "static" else []
    program = judder.build(source, *flags, *linking, **options)
    needs_shared = "libjudder.so" in subprocess.check_output(["readelf", "-d", program], text=True)
    assert needs_shared == (library == "shared")
    return program


def record(judder, scenario, *flags, **options):
    program = judder.build("probe_scenarios.c")
    return judder.record(program, scenario, flags=[*ZONES_ONLY, *flags], **options)


def threads_by_zone(judder):
    return {row["name"]: row["thread"] for row in judder.json("stats", "--by", "thread")["rows"]}


def line_of(text):
    lines = (PROGRAMS / "probe_features.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def check_features(judder, program, *flags):
    result = judder.record(program, flags=[*ZONES_ONLY, *flags])
    assert (result.stdout, result.stderr) == ("1 evaluated\n", "")
    assert zones(judder) == {
        "physics": ONCE, "physics/body 0": (2, 0), "physics/body 0/early": (2, 0),
        "physics/body 0/early/late": ONCE, "physics/body 1": ONCE, "physics/body 1/early": ONCE,
        "physics/io": ONCE, "physics/io/read": ONCE, "physics/io/read/seek": ONCE,
        "physics/io/read/seek/spin": ONCE, "physics/solve": ONCE,
        "shadows": ONCE, "load": ONCE, "moved": ONCE}
    rows = by_name(judder.json("stats"))
    assert {name: row["category"] for name, row in rows.items() if row["category"]} == {
        "physics": "sim", "solve": "sim", "read": "disk", "spin": "disk"}
    for name in "physics", "io", "seek", "solve", "shadows":
        assert rows[name]["file"] == str(PROGRAMS / "probe_features.c")
        assert rows[name]["line"] == line_of(f'"{name}"')
    assert rows["shadows"]["total"] == 1234
    assert notes(judder) == [
        ("annotation", "physics", -7), ("annotation", "physics", 0.5), ("annotation", "io", "level.map"),
        ("value", "lowest", -2**63), ("value", "highest", 2**63 - 1), ("value", "bits", 5),
        ("value", "real", 0.1), ("value", "long real", 2.5), ("value", "once", 1),
        ("info", None, "grüße"), ("warning", None, ""), ("error", None, 'two\n"lines"')]
    info = judder.json("info")
    assert info["complete"] and info["frames"] == 2 and not losses(judder)
    assert [(loop["name"], loop["marks"]) for loop in info["loops"]] == [(None, 3), ("audio", 2)]
    assert [thread["name"] for thread in info["threads"]] == ["probe_features", "loader"]
    assert {(track["kind"], track["name"]) for track in info["tracks"]} == {
        ("spans", "gpu"), ("async", "async"), ("fiber", "job")}


@pytest.mark.parametrize("library", ["shared", "static"])
@pytest.mark.parametrize("source, compiler", COMPILERS)
def test_every_feature(judder, source, compiler, library):
    # Linked apart, because a library that GCC has sanitized needs GCC's runtime.
    compiled = judder.build(source, "-c", include_flag(judder), *STRICT, packages=(), compiler=compiler)
    linker = "g++" if source.endswith(".cpp") else "gcc"
    check_features(judder, build_with(judder, library, compiled, compiler=linker))


def test_program_without_a_loader(judder):
    sources = sorted((SOURCE / "src" / "target" / "probe").glob("*.c"))
    flags = ["-static", "-O0", include_flag(judder), f"-I{SOURCE}/src", *sources]
    check_features(judder, judder.build("probe_features.c", *flags, packages=()))


def test_monotonic_clock(judder):
    check_features(judder, judder.build("probe_features.c"), "--clock", "monotonic")
    assert judder.json("info")["clock"] == "monotonic"


@pytest.mark.parametrize("source, compiler", COMPILERS)
def test_disabled_probe_needs_no_library_and_evaluates_nothing(judder, source, compiler):
    program = judder.build(source, "-DJUDDER_DISABLE", include_flag(judder), *STRICT, packages=(),
                           compiler=compiler)
    assert judder.record(program, flags=ZONES_ONLY).stdout == "0 evaluated\n"
    info = judder.json("info")
    assert info["threads"] == info["series"] == []


@pytest.mark.parametrize("arena", [None, "", "fd:1:1:1", "fd:", "nonsense:7"])
def test_idle_when_not_recorded(judder, arena):
    env = {} if arena is None else {"JUDDER_ARENA": arena}
    result = judder.execute(judder.build("probe_scenarios.c"), "idle", env=env)
    assert (result.stdout, result.stderr) == ("1 thread, descriptor 3, gate 0\n", "")
    assert judder.execute(judder.build("probe_features.c"), env=env).stdout == "0 evaluated\n"
    assert not list(judder.folder.iterdir())


def test_recording_adds_no_thread_and_takes_no_low_descriptor(judder):
    assert record(judder, "idle").stdout == "1 thread, descriptor 3, gate 1\n"
    assert zones(judder) == {"unseen": (1000000, 0)}


@pytest.mark.concurrent
def test_thousands_of_short_threads(judder):
    record(judder, "short_threads")
    assert threads_by_zone(judder) == {f"worker {i}": f"worker {i}" for i in range(3000)}
    assert len(judder.json("info")["threads"]) == 3000
    assert set(zones(judder).values()) == {ONCE} and not losses(judder)


def test_thread_names_come_from_the_system_unless_given(judder):
    record(judder, "names")
    assert threads_by_zone(judder) == {"system": "renamed late", "inherited": "probe_scenarios",
                                       "given": "a name longer than the system allows"}


@pytest.mark.parametrize("library", ["shared", "static"])
def test_zones_outside_main(judder, library):
    program = build_with(judder, library, "probe_scenarios.c")
    judder.record(program, "outside_main", flags=ZONES_ONLY, env={"OUTSIDE_MAIN": "1"})
    assert zones(judder) == {"constructor": ONCE, "atexit": ONCE, "destructor": ONCE,
                             "left open": UNFINISHED, "left open/key destructor": ONCE}
    assert len(judder.json("info")["threads"]) == 2


def test_objects_templates_and_exceptions(judder):
    judder.record(judder.build("probe_objects.cpp"), flags=ZONES_ONLY)
    assert zones(judder) == {
        "global made": ONCE, "global destroyed": ONCE, "local made": ONCE, "local destroyed": ONCE,
        "lambda": ONCE, "throws": ONCE, "throws/made": ONCE, "throws/unwound": ONCE, "catches": ONCE,
        "catches/template": (3, 0)}
    assert [value for _, _, value in notes(judder)] == [3, 1, 1.5]
    assert len(judder.json("info")["threads"]) == 2


@pytest.mark.parametrize("preloaded", [True, False])
@pytest.mark.parametrize("in_plugin", ["shared", "static"])
@pytest.mark.parametrize("in_host", ["shared", "static", None])
def test_plugins_that_are_closed(judder, in_host, in_plugin, preloaded):
    one, two = (build_with(judder, in_plugin, "probe_plugin.c", "-shared", "-fPIC", f'-DPLUGIN="{name}"')
                for name in ("one", "two"))
    if in_host:
        host = build_with(judder, in_host, "probe_host.c")
    else:
        host = judder.build("probe_host.c", "-DJUDDER_DISABLE", "-Wl,--as-needed")
    command = [host, one, two, one]
    judder.execute(*command)
    judder.record(*([] if preloaded else ["env", "-u", "LD_PRELOAD"]), *command, flags=ZONES_ONLY)
    root = "host/" if in_host else ""
    assert zones(judder) == {**({"host": (3, 0)} if in_host else {}),
                             f"{root}one works": (2, 0), f"{root}one unloads": (2, 0),
                             f"{root}two works": ONCE, f"{root}two unloads": ONCE}
    assert len(judder.json("info")["threads"]) == 3 and not losses(judder)


def test_fork_gives_the_child_its_own_track(judder):
    parent, child = map(int, record(judder, "forks").stdout.split())
    assert [(t["pid"], t["tid"]) for t in judder.json("info")["threads"]] == [(parent, parent), (child, child)]
    assert zones(judder, "--thread", parent) == {"around": ONCE, "around/within": (2000, 0), "after": ONCE}
    assert zones(judder, "--thread", child) == {"within": (3000, 0), "after": ONCE}
    assert not losses(judder)


def test_exec_starts_a_new_track(judder):
    pid = int(record(judder, "execs").stdout)
    threads = judder.json("info")["threads"]
    assert [(t["pid"], t["process"]) for t in threads] == [(pid, "probe_scenarios"), (pid, "second")]
    assert zones(judder) == {"old image": UNFINISHED, "hello": ONCE}


def test_wrapper_script(judder):
    program = judder.build("probe_scenarios.c")
    closing_descriptors = "import subprocess, sys; subprocess.run(sys.argv[1:], close_fds=True)"
    script = judder.folder / "start.sh"
    script.write_text(f'"$@"\ncd /\n/usr/bin/python3 -c "{closing_descriptors}" "$@"\nexec "$@"\n')
    script.chmod(0o755)
    pids = judder.record(script, program, "hello", flags=ZONES_ONLY).stdout.split()
    assert [str(thread["pid"]) for thread in judder.json("info")["threads"]] == pids
    assert zones(judder) == {"hello": (3, 0)}


@pytest.mark.concurrent
def test_fibers_carry_their_zones_between_threads(judder):
    record(judder, "fibers")
    assert zones(judder, "--thread", "first") == {
        "job": ONCE, "job/on main": ONCE, "job/on second": ONCE, "abandoned": UNFINISHED}
    assert zones(judder, "--thread", "second") == {"other job": ONCE}
    assert zones(judder, "--thread", "probe_scenarios") == {
        "scheduler": ONCE, "scheduler/done": ONCE, "second thread": ONCE, "second thread/own again": ONCE}
    assert not losses(judder)


def test_async_spans_pair_by_name_and_id(judder):
    record(judder, "async_spans")
    assert zones(judder) == {"request": (100, 0), "never ends": UNFINISHED}
    assert losses(judder) == {"stray_ends": 1}


def test_supplied_spans_keep_their_times_and_nest(judder):
    record(judder, "supplied_spans")
    rows = by_path(judder.json("stats", "--view", "tree"))
    assert {path: (row["total"], row["self"]) for path, row in rows.items()} == {
        ("pass",): (1000, 699), ("pass", "shadows"): (301, 301), ("upload",): (107, 107)}
    assert threads_by_zone(judder) == {"pass": "gpu", "shadows": "gpu", "upload": "copy"}
    assert losses(judder) == {"bad_spans": 3}


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_supplied_times_and_marks_share_a_clock(judder, clock):
    record(judder, "one_clock", "--clock", clock)
    assert zones(judder, "--frames", "3-3") == {"fourth": ONCE}


def test_values_keep_their_zone_and_frame_though_the_clock_stands_still(judder):
    program = judder.build("probe_scenarios.c", *COARSE_CLOCK)
    judder.record(program, "close_neighbours", flags=[*ZONES_ONLY, "--clock", "monotonic"])
    entries = judder.json("log", "--kind", "value", "--limit", "1000")["entries"]
    assert [(entry["name"], entry["value"], entry["frame"], entry["path"]) for entry in entries] == [
        (name, frame, frame, path) for frame in range(300)
        for name, path in (("before", []), ("inside", ["zone"]), ("after", []))]


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_pause(judder, clock):
    record(judder, "pauses", "--clock", clock)
    assert zones(judder) == {"cut": UNFINISHED, "quiet": UNFINISHED, "async": UNFINISHED,
                             "resumed": ONCE, "woken": ONCE}
    info = judder.json("info")
    assert (info["loops"][0]["marks"], info["frames"]) == (5, 3)
    assert notes(judder) == [] and not losses(judder)


def test_zones_past_the_depth_limit_are_dropped_and_counted(judder):
    record(judder, "too_deep")
    rows = by_name(judder.json("stats"))
    assert {name: (row["count"], row["unfinished"]) for name, row in rows.items()} == {
        "outermost": ONCE, "nested": (15999, 0)}
    assert notes(judder) == [("annotation", "outermost", "back")]
    assert losses(judder) == {"events": 10}


def test_end_without_a_begin_is_counted_and_reported(judder):
    judder.record(judder.build("record_scenarios.c"), "stray_ends")
    assert zones(judder) == {"balanced": (1, 0), "later": (1, 0)}
    assert losses(judder) == {"stray_ends": 3}
    assert "3 ends without a begin" in judder.run("stats", judder.capture).stderr


def test_long_texts_are_cut_between_characters(judder):
    record(judder, "long_texts")
    name = "x" + "é" * 511
    assert zones(judder) == {name: ONCE, f"{name}/(unnamed)": ONCE}
    assert [value for _, _, value in notes(judder)] == ["x" + "é" * 8191, r"not \xff UTF-8", ""]
    assert judder.json("info")["threads"][0]["name"] == "é" * 127


def test_names_past_the_limit_share_one(judder):
    record(judder, "many_names")
    assert zones(judder) == {name: ONCE for name in [*map(str, range(70000)), "fixed", "(too many names)"]}


@pytest.mark.parametrize("flags", [[], ["--lossless"]])
def test_streams_past_the_limit_drop_and_count(judder, flags):
    record(judder, "many_fibers", *flags)
    kept, _ = zones(judder)["waits"]
    assert 8192 <= kept < 8704
    # The scheduler's own thread may lose some of its 17,000 switches too.
    assert 17000 - kept <= losses(judder)["events"] <= 2 * 17000 - kept
