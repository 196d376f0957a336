"""perf script, pprof, gperftools, V8 and speedscope: planted files, and files from the real producers."""
import json
import re
import struct

import pytest

from support.harness import by_name
from support.imported import put, refusal, tree, warnings

LEAVES = ["two_leaves.c", "-O1", "-fno-omit-frame-pointer"]


def series(judder):
    return {one["name"]: (one["unit"], one["count"], one["total"]) for one in judder.json("info")["series"]}


def threads(judder):
    return [(thread["name"], thread["tid"]) for thread in judder.json("info")["threads"]]


def is_cut(judder):
    [warning] = warnings(judder)
    return "cut short" in warning


PERF = """\
# cmdline : perf record -g ./game 12 3.5: x
# mix: 48 501/504 [001] 10.001000:          7 page-faults:u: \n\
\t          401000 boot+0x1 (/opt/game (deleted))

Job Worker 2 501/502 [001] 10.002000: 5000000000 cycles:u: \n\
\t          401000 dot+0x10 (inlined)
  math.h:4
\t          401000 run(int, char) const+0x10 (/opt/game)
  game[1300]
\t          401010 main+0x20 (/opt/game)

"""
PERF_TREE = {"main": (1, 5 * 10**9, 0), "main/run(int, char) const": (1, 5 * 10**9, 0),
             "main/run(int, char) const/dot": (1, 5 * 10**9, 5 * 10**9)}


def test_perf_keeps_events_apart_whatever_threads_are_called(judder):
    for text in (PERF, PERF.rstrip(), "\ufeff" + PERF.replace("\n", "\r\n"), PERF.replace("\n", "\n\n# note\n")):
        put(judder, text)
        assert tree(judder) == PERF_TREE and not warnings(judder)
    assert series(judder) == {"cycles:u": ("count", 1, 5 * 10**9), "page-faults:u": ("count", 1, 7)}
    assert threads(judder) == [("# mix: 48", 504), ("Job Worker 2", 502)]
    assert by_name(judder.json("stats", "--columns", "line"))["dot"]["line"] == 4
    for tail in ("game 50", "game 501 10.003000: 1 cycles:u: \n\t          401000 dot+0x10 (/op"):
        put(judder, PERF + tail)
        assert tree(judder) == PERF_TREE and is_cut(judder)
    put(judder, PERF + "Warning: something went wrong\n")
    assert "line 12: 'Warning" in refusal(judder)
    put(judder, PERF.partition("\n")[2].replace("\n", "\r"))
    assert "CR alone" in refusal(judder)
    put(judder, "Thread 12: main;tick 3\n")
    assert tree(judder)["Thread 12: main/tick"] == (3, 3, 3)


def test_perf_script_in_every_usual_form(judder):
    def planted_counts():
        """What a stray sample without a symbol is called depends on the fields."""
        return {path: row[0] for path, row in tree(judder).items() if path.endswith(("heavy", "light"))}

    program = judder.build(*LEAVES, packages=())
    for options, leaf in (["-g", "--user-callchains"], "main/heavy"), ([], "heavy"):
        if judder.execute("perf", "record", "-qN", "--no-bpf-event", "-F499", "-ecpu-clock:u", "-operf.data", *options,
                          program, status=None).returncode:
            pytest.skip("perf events are denied")
        assert "perf script" in judder.run("stats", "perf.data", status=2).stderr
        text = judder.execute("perf", "script").stdout
        periods = [int(period) for period in re.findall(r"(\d+) cpu-clock:u:", text)]
        put(judder, text)
        assert series(judder) == {"cpu-clock:u": ("ns", len(periods), sum(periods))}
        counts = planted_counts()
        assert judder.json("stats")["rows"][0]["name"] == "heavy" and any(path.endswith(leaf) for path in counts)
        for fields in (["-F+pid,+misc", "--ns", "--header", "--show-mmap-events"], ["-Fcomm,tid,ip,sym"],
                       ["-Fip,sym,dso"], ["-Ftid,period,event,ip,sym"], ["-Fcomm,time,period,ip,sym,symoff,dso"]):
            put(judder, judder.execute("perf", "script", *fields).stdout)
            assert planted_counts() == counts, fields


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """Takes a field's number, then its value, and so on."""
    return b"".join(varint(key << 3) + varint(value) if isinstance(value, int)
                    else varint(key << 3 | 2) + varint(len(value)) + value
                    for key, value in zip(fields[::2], fields[1::2]))


STRINGS = [b"", b"objects", b"count", b"space", b"bytes", b"delay", b"milliseconds", b"main", b"dot"]
TABLES = message(1, message(1, 1, 2, 2), 1, message(1, 3, 2, 4), 1, message(1, 5, 2, 6),
                 5, message(1, 70, 2, 7), 5, message(1, 2**40, 2, 8),
                 4, message(1, 9, 4, message(1, 2**40), 4, message(1, 70)), 4, message(1, 5, 3, 0x7f00),
                 *(part for text in STRINGS for part in (6, text)))
SAMPLE = message(2, message(1, 5, 1, 9, 2, varint(3) + varint(2**55 + 1) + varint(2)))


def test_pprof_has_a_series_for_each_type(judder):
    put(judder, SAMPLE + TABLES)
    assert series(judder) == {"objects": ("count", 3, 3), "space": ("bytes", 3, 2**55 + 1), "delay": ("ns", 3, 2000000)}
    assert judder.json("stats")["of"] == "delay"
    put(judder, TABLES + message(14, 3) + SAMPLE + SAMPLE[:-1])
    assert tree(judder)["main/dot/0x7f00"] == (3, 2**55 + 1, 2**55 + 1) and is_cut(judder)
    for bad, cause in ((message(2, message(1, 6, 2, b"\1\1\1")), "location 6 is used but not defined"),
                       (message(2, message(2, 1)), "the sample has 1 value for 3"),
                       (message(2, message(2, 1, 2, -1, 2, 1)), "a value is negative"),
                       (message(4, b"\x22\x7f"), "a record of field 4 is malformed")):
        put(judder, TABLES + bad)
        assert f"offset {len(TABLES)}: {cause}" in refusal(judder)


def words(layout, *values):
    return struct.pack(layout[0] + layout[1] * len(values), *values)


def test_gperftools_in_its_three_forms(judder):
    records = (2, 2, 0x10, 0x21, 1, 2, 0x10, 0x21, 0, 1, 0)
    for layout in ("<Q", ">Q", "<I", ">I"):
        put(judder, words(layout, 0, 3, 0, 500, 0, *records))
        assert tree(judder)["0x20/0x10"] == (3, 1500000, 1500000)
    put(judder, judder.capture.read_bytes()[:-15])
    assert tree(judder)["0x20/0x10"][0] == 2 and is_cut(judder)
    put(judder, words("<Q", 0, 3, 1, 500, 0, *records) + b" 0x10 a.B.f (B.java:6)\n 0x00021 a.B.main (B.java:2)\n")
    assert tree(judder)["a.B.main/a.B.f"][0] == 3
    put(judder, b"--- symbol\nbinary=x\n0x10 f--operator--\n0x21 main\n---\n--- profile\n"
        + words("<Q", 0, 3, 0, 1, 0, *records))
    assert tree(judder)["main/f/operator--"] == (3, 3, 3)
    put(judder, words("<Q", 0, 3, 0, 500, 0, 1, 2**40))
    assert "offset 40: a stack is deeper" in refusal(judder)


def test_gperftools_is_named_from_the_program_while_that_is_there(judder):
    program = judder.folder / "leaves"
    judder.execute("cp", judder.build(*LEAVES, packages=()), program)
    told = judder.execute(program, env={"LD_PRELOAD": "libprofiler.so.0", "CPUPROFILE": "cpu.prof"}).stderr
    count = int(re.search(r"bytes = (\d+)/", told)[1])
    judder.capture = judder.folder / "cpu.prof"
    assert series(judder) == {"samples": ("ns", count, count * 10**7)}
    rows = by_name(judder.json("stats"))
    assert rows["main"]["count"] >= rows["heavy"]["count"] > rows["light"]["count"] > 0
    program.unlink()
    assert "leaves" in "".join(warnings(judder)) and "heavy" not in by_name(judder.json("stats"))


def test_cpuprofile_in_both_layouts(judder):
    nodes = [{"id": 7, "callFrame": {"functionName": "f"}, "hitCount": 2},
             {"id": 1, "callFrame": {"functionName": "(root)"}, "children": [3]},
             {"id": 3, "callFrame": {"functionName": ""}, "children": [7], "hitCount": 1}]
    profile = {"nodes": nodes, "startTime": 10**15, "samples": [7, 3, 7], "timeDeltas": [5, 10, 20]}
    head = {"functionName": "(root)", "children": [{"children": [{"functionName": "f", "id": 7}], "id": 3}], "id": 1}
    for content in profile, {"head": head, "samples": [7, 3, 7], "timestamps": [0, 5, 15, 35]}:
        put(judder, content)
        assert tree(judder) == {"(anonymous)": (3, 50000, 20000), "(anonymous)/f": (2, 30000, 30000)}
    put(judder, {"nodes": nodes})
    assert tree(judder) == {"(anonymous)": (3, 3, 1), "(anonymous)/f": (2, 2, 2)}
    put(judder, json.dumps(profile)[:-3])
    assert tree(judder)["(anonymous)"][0] == 2 and is_cut(judder)
    for change, cause in (({"samples": [7, 3, 8]}, "node 8, which is not defined"), ({"samples": [7]}, "but 3 times"),
                          ({"nodes": [{"id": 7, "parent": 3}, {"id": 3, "parent": 7}]}, "its own ancestor")):
        put(judder, {**profile, **change})
        assert cause in refusal(judder)


def test_cpuprofile_from_node(judder):
    judder.execute("node", "--cpu-prof", "--cpu-prof-name=run.cpuprofile", "-e",
                   "function busy() { for (const end = Date.now() + 80; Date.now() < end;); } busy()")
    judder.capture = judder.folder / "run.cpuprofile"
    profile = json.loads(judder.capture.read_text())
    [busy] = [node["id"] for node in profile["nodes"] if node["callFrame"]["functionName"] == "busy"]
    assert series(judder)["samples"][1] == len(profile["samples"])
    assert by_name(judder.json("stats"))["busy"]["hits"] == profile["samples"].count(busy) > 0


def test_speedscope_gives_zones_and_samples(judder):
    def events(*steps):
        return {"type": "evented", "name": "main", "unit": "seconds",
                "events": [{"type": kind, "frame": frame, "at": 1800000000 + at} for kind, frame, at in steps]}

    def file(*profiles):
        return {"profiles": profiles, "shared": {"frames": [{"name": "tick"}, {"name": "draw"}]}}

    sampled = {"type": "sampled", "name": "heap", "unit": "bytes", "startValue": 0, "endValue": 7,
               "samples": [[0], [0, 1]], "weights": [2, 5]}
    put(judder, file(events(("O", 0, 0), ("O", 1, 0.25), ("C", 1, 0.75), ("C", 0, 2)), sampled))
    assert tree(judder) == {"tick": (1, 2 * 10**9, 15 * 10**8), "tick/draw": (1, 5 * 10**8, 5 * 10**8)}
    assert tree(judder, "--of", "samples") == {"tick": (2, 7, 2), "tick/draw": (1, 5, 5)}
    assert ["startValue" in warning for warning in warnings(judder)] == [True]
    put(judder, json.dumps(file(sampled))[:-10])
    assert tree(judder)["tick"] == (2, 7, 2) and is_cut(judder)
    for profile, cause in (({**sampled, "weights": [1, 2, 3]}, "profile 'heap' has 2 samples but 3 weights"),
                           ({**sampled, "samples": [[0], [2]]}, "frame 2 is used"),
                           (events(("O", 0, 0), ("C", 1, 1)), "not the innermost")):
        put(judder, file(profile))
        assert cause in refusal(judder)
