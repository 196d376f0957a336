"""Mono's two formats: the old one as assembled from its description, and today's as Mono writes it."""
import re
import struct

import pytest

from support.harness import PROGRAMS, by_name
from support.imported import put, refusal, tree, warnings

MS = 1_000_000
START = 5_000_000_000
MAIN, TICK, STUB, LEAF = 1, 2, 3, 40


def fields(*values):
    def number(value):
        return bytes([value & 127]) + number(value >> 7) if value > 127 else bytes([value | 128])
    return b"".join(value if isinstance(value, bytes) else value.encode() + b"\0" if isinstance(value, str)
                    else number(value) for value in values)


def clock(ms):
    """The counter runs at 2 GHz."""
    return fields(START + 2 * MS * ms, 1_200_000_000_000_000 + 1000 * ms)


def block(code, *values):
    payload = fields(*values)
    return struct.pack("<HII", code, len(payload), 0) + payload


def event(kind, detail, *values):
    return fields(bytes([detail << 3 | kind]), *values)


def enter(method, after_ms, kind=1):
    return event(kind, method & 31, method >> 5, 2 * MS * after_ms)


def leave(method, after_ms):
    return enter(method, after_ms, kind=3)


def events(thread, *items):
    return block(6, clock(500), thread, START, *items, b"\0", clock(500))


def old_profile(*extra):
    ticks = [enter(TICK, 0) + leave(TICK, 50 if frame == 10 else 10) for frame in range(20)]
    native_chain = [1 << 3 | 3, 9, "memcpy", 3 << 3 | 5, LEAF << 3 | 1, 7, 0, 0, STUB << 3 | 1, MAIN << 3 | 1]
    return b"".join([
        block(1, 1, "mono", 0, clock(0)), block(10, clock(0), 1, 4, 5, 6, 0, clock(0)),
        block(4, b"\x0a", START, START, 7, 1, "demo, Version=1.0", "demo", 1, 0, 0, 0, "neutral", "null", 0),
        block(3, clock(0), 7, 1, 1, "App", 2, 1, "Node", 0, MAIN, 1, 0, "Main ()", TICK, 1, 0, "Tick ()",
              STUB, 1, 1, "Leaf ()", LEAF, 1, 0, "Leaf ()", 0, clock(0)),
        events(7, enter(MAIN, 0), *ticks, enter(STUB, 0), enter(LEAF, 1), event(4, 2, 0, 40, LEAF),
               event(5, 0, TICK, 0), event(5, 16, TICK, 2 * MS), event(6, 3, 2, 0, 1, 77),
               event(6, 3, 2, 2 * MS * 3, 2, 77), leave(MAIN, 5)),
        events(8, event(7, 2, 1 << 8 | 1, 2 * MS * 105), event(7, 16 | 2, 1 << 8 | 1, 2 * MS * 40),
               event(7, 9, 0, 2, TICK << 1, MAIN << 1), event(7, 8, 1, 24, 0)),
        block(7, clock(600), 7, 0, 1, 4096, 4096, 0, "/lib/libc.so.6", 0, *native_chain, 9 << 3 | 2, 1 << 3 | 4, 0x30,
              0, clock(600)),
        block(9, clock(700), 1, 0, clock(700)), block(99, "from a later writer"), *extra, block(2, 1, clock(1000))])


def test_every_block_of_the_old_format(judder):
    put(judder, old_profile())
    assert tree(judder, "--thread", "7") == {
        "App.Main ()": (1, 250 * MS, MS), "App.Main ()/App.Tick ()": (20, 240 * MS, 240 * MS),
        "App.Main ()/App.Leaf ()": (1, 9 * MS, 8 * MS), "App.Main ()/App.Leaf ()/jit": (1, MS, MS)}
    assert "App.Main ()/(wrapper) App.Leaf ()/App.Leaf ()" in tree(judder, "--show-hidden")
    assert tree(judder, "--of", "allocs", "--type", "Node")["App.Main ()/App.Leaf ()"] == (1, 40, 40)
    assert tree(judder, "--of", "allocs", "--type", "App")["App.Main ()/App.Tick ()"] == (1, 24, 24)
    assert tree(judder, "--of", "locks", "--lock", "Node")["App.Main ()/App.Leaf ()"] == (1, 3 * MS, 3 * MS)
    samples = tree(judder, "--of", "samples")
    assert {path for path, row in samples.items() if row[2]} == {
        "App.Main ()/App.Leaf ()/memcpy", "memcpy", "libc.so.6+0x30"}
    modules = {name: row["module"] for name, row in by_name(judder.json("stats", "--of", "samples")).items()}
    assert (modules["memcpy"], modules["App.Main ()"]) == ("libc.so.6", "demo")
    assert [line.split(": ")[-1] for line in warnings(judder)] == ["skipped 1 heap snapshot"]


def test_a_collection_on_another_thread_is_blamed(judder):
    put(judder, old_profile())
    [spike] = judder.json("why", "--frame-zone", "App.Tick ()")["spikes"]
    assert [(cause["kind"], cause["name"], cause["excess_ns"]) for cause in spike["causes"]] == [
        ("gc", "gc of generation 1", 40 * MS)]


def test_bad_old_files(judder):
    whole = old_profile()
    put(judder, whole[:whole.index(b"/lib/libc")])
    assert tree(judder)["App.Main ()"][1] == 250 * MS and len(warnings(judder)) == 1
    put(judder, old_profile(events(7, event(2, 0, 0, 0))))
    assert re.search(r"offset \d+.*unknown type 2", refusal(judder))
    put(judder, old_profile(block(3, clock(0), 7, 5, 1, b"no end")))
    assert "ends in the middle" in refusal(judder)


def test_a_sample_in_a_method_is_the_methods_whatever_native_symbol_lies_there(judder):
    """Each event is its kind, a time and its fields. All numbers are below 64, and so take one byte."""
    method, symbol = b"\x43\0\1\x10\x20Game:Compute ()\0", b"\x17\0\x18\0junk\0"
    in_method, beyond_it = b"\x07\1\1\1\x20\0", b"\x07\1\1\1\x38\0"
    body = method + symbol + 2 * in_method + beyond_it
    put(judder, b"\1ZPM\3\0\x11".ljust(50, b"\0") + b"\1LPM" + struct.pack("<I5Q", len(body), 1, 0, 0, 0, 1) + body)
    rows = by_name(judder.json("stats", "--of", "samples"))
    assert {name: row["count"] for name, row in rows.items()} == {"Game:Compute ()": 2, "junk": 1}


def test_a_real_log_agrees_with_mprof_report(judder):
    # The profiler listens on a port, so it gets a network of its own.
    isolated = ["unshare", "--map-root-user", "--net"]
    if judder.execute(*isolated, "true", status=None).returncode:
        pytest.skip("no network namespace")
    judder.execute("mcs", "-out:game.exe", put(judder, (PROGRAMS / "managed.cs").read_text(), "game.cs"))
    logs = {"calls": "calls,alloc,monitor,gc", "samples": "alloc,sample=1000,counter,heapshot=5gc,zip"}
    folder = judder.folder
    for running in [judder.start(*isolated, "mono", f"--profile=log:{options},output={name}", "game.exe")
                    for name, options in logs.items()]:
        assert running.wait() == 0

    for name in logs:
        judder.capture = folder / name
        theirs = judder.execute("mprof-report", "--verbose", judder.capture).stdout
        allocations = judder.json("stats", "--of", "allocs")
        totals = re.search(r"Total memory allocated: (\d+) bytes in (\d+)d? objects", theirs)  # 6.12 prints a stray d
        assert (allocations["total"], allocations["count"]) == (int(totals[1]), int(totals[2]))
        assert tree(judder, "--of", "allocs", "--type", "Node")["Game:Main ()/Game:Tick (int)/Game:Spawn (int)"] == (
            4000, 128000, 128000)
        if name == "samples":
            samples = judder.json("stats", "--of", "samples")
            assert samples["count"] == sum(map(int, re.findall(r"(?:Unm|M)anaged hits: +(\d+)", theirs)))
            compute = by_name(samples)["Game:Compute (int)"]
            assert compute["module"] == "game.exe" and re.search(rf"\t *{compute['self']} +\S+ Game:Compute", theirs)
            continue
        calls = {name: row["count"] for name, row in by_name(judder.json("stats")).items() if name.startswith("Game:")}
        assert calls == {name: int(count) for count, name in re.findall(r"(?m)^ +\d+ +\d+ +(\d+) (Game:.*)", theirs)}
        assert calls["Game:Tick (int)"] == 40
        assert by_name(judder.json("stats", "--of", "locks"))["Game:Save ()"]["count"] == 1
        [spike] = judder.json("why", "--frame-zone", "Game:Tick (int)", "--frame", "20")["spikes"]
        assert "gc" in [cause["kind"] for cause in spike["causes"]]

    whole = (folder / "calls").read_bytes()
    put(judder, whole[:len(whole) * 9 // 10])
    assert judder.json("stats")["count"] and len(warnings(judder)) == 1
    put(judder, whole[:6] + b"\x0e" + whole[7:])
    assert "data version 14" in refusal(judder)
