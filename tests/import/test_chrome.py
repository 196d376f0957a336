"""Chrome's trace events, planted and from real producers."""
import json
import random
from collections import Counter

import pytest

from support.harness import by_name
from support.imported import put, refusal, tree, warnings


def event(phase, name, ts, **rest):
    return {"ph": phase, "name": name, "ts": ts, "pid": 1, "tid": 1, **rest}


def whole(name, ts, dur, **rest):
    return event("X", name, ts, dur=dur, **rest)


def in_us(rows):
    return {path: (count, total / 1000, own / 1000) for path, (count, total, own) in rows.items()}


def random_zones(rng, shortest):
    """Returns their events in order, the zones, and the tree that they should give. Times often tie."""
    edges, zones, expected = [], [], {}

    def add(path, start):
        name, end, inside = path[-1], start, 0
        edges.append(event("B", name, start))
        for _ in range(rng.randrange(4) if len(path) < 5 else 0):
            child_start = end + rng.randrange(2)
            end = add([*path, f"{len(path)}{rng.choice('ab')}"], child_start)
            inside += end - child_start
        end += rng.randrange(2) if end - start > inside else rng.randrange(shortest, 2)
        edges.append(event("E", name, end))
        zones.append((name, start, end))
        count, total, own = expected.get("/".join(path), (0, 0, 0))
        expected["/".join(path)] = (count + 1, total + end - start, own + end - start - inside)
        return end

    now = 1000
    for _ in range(150):
        now = add(["frame"], now + rng.randrange(2))
    return edges, zones, expected


def test_any_order_and_any_mix_of_phases_nest_alike(judder):
    rng = random.Random(1)
    _, zones, expected = random_zones(rng, shortest=1)
    for share_of_pairs in 0, 0.5, 1:
        events = []
        for name, start, end in zones:
            is_pair = rng.random() < share_of_pairs
            events += [event("B", name, start), event("E", name, end)] if is_pair else [whole(name, start, end - start)]
        rng.shuffle(events)
        put(judder, events if share_of_pairs else {"traceEvents": events})
        assert in_us(tree(judder)) == expected
    assert warnings(judder) == [] and judder.json("frames")["count"] == 150


def test_begins_and_ends_in_order_keep_even_empty_zones_in_place(judder):
    edges, _, expected = random_zones(random.Random(2), shortest=0)
    for end_name in (lambda name: name), (lambda name: None), (lambda name: "other"):
        put(judder, [{**edge, "name": end_name(edge["name"])} if edge["ph"] == "E" else edge for edge in edges])
        assert in_us(tree(judder)) == expected


def test_times_are_exact_at_epoch_size(judder):
    put(judder, """[{"ph":"X","name":"frame","ts":1700000000000000.001,"dur":0.002},
                    {"ph":"X","name":"frame","ts":"1.700000000000000004e15","dur":16666.667},
                    {"ph":"X","name":"frame","ts":1700000000020000.0004,"dur":0.0004},
                    {"ph":"M","name":"thread_name","ts":0,"args":{"name":"main"}}]""")
    assert [(frame["start_ns"], frame["duration_ns"]) for frame in judder.json("frames")["frames"]] == [
        (0, 2), (3, 16_666_667), (19_999_999, 1)]


def test_equal_zones_nest_in_file_order_and_overlapping_ones_move(judder):
    put(judder, [whole("outer", 0, 50), whole("inner", 0, 50), whole("late", 30, 60), whole("child", 60, 10),
                 whole("next", 100, 5)])
    assert in_us(tree(judder)) == {"outer": (1, 50, 0), "outer/inner": (1, 50, 50), "late": (1, 60, 50),
                                   "late/child": (1, 10, 10), "next": (1, 5, 5)}
    assert [track["name"] for track in judder.json("info")["tracks"]] == ["thread 1 (overlapping)"]
    [warning] = warnings(judder)
    assert "1 zone is only partly inside another" in warning


def test_unfinished_stray_and_impossible_zones_are_counted(judder):
    put(judder, [event("E", "before", 5), event("B", "open", 10), event("X", "no dur", 20), whole("perfetto", 30, -1),
                 whole("backwards", 40, -7), event("i", "last", 100), event("?", "odd", 50)])
    stats = judder.json("stats")
    assert {name: (row["total"], row["unfinished"]) for name, row in by_name(stats).items()} == {
        "open": (90_000, 1), "no dur": (80_000, 1), "perfetto": (70_000, 1)}
    assert (stats["lost"]["stray_ends"], stats["lost"]["bad_spans"]) == (1, 1)
    assert "1 event of an unknown phase" in warnings(judder)[0]


def test_threads_are_told_apart_by_pid_and_tid_of_any_type(judder):
    put(judder, [whole("a", 0, 1, pid="game", tid="io"), whole("a", 0, 1, pid=7, tid="io"), whole("a", 0, 1, pid=7),
                 whole("a", 2, 1, pid="7", tid="1"), whole("a", 0, 1, pid=7, tid=2**64 - 1),
                 event("M", "thread_name", 0, pid=7, args={"name": "main"}),
                 event("M", "process_name", 0, pid=7, tid=0, args={"name": "editor"})])
    assert [(thread["pid"], thread["tid"], thread["process"], thread["name"])
            for thread in judder.json("info")["threads"]] == [
        (None, None, "game", "io"), (7, None, "editor", "io"), (7, 1, "editor", "main"),
        (7, None, "editor", str(2**64 - 1))]


def test_async_spans_nest_only_within_their_operation(judder):
    def span(name, start, end, phases="be", end_pid=1, **rest):
        return [event(phases[0], name, start, **{"cat": "io", **rest}),
                event(phases[1], name, end, **{"cat": "io", "pid": end_pid, "tid": 2, **rest})]

    crowd = [edge for n in range(40)
             for edge in span("request", n, 200 - n, id=f"r{n}") + span("step", 50, 51 + n % 2, id=f"r{n}")]
    put(judder, span("read", 20, 50, id=0) + span("load", 10, 90, id=0) + span("other id", 21, 22, id=1)
        + span("other category", 23, 24, id=0, cat="net") + span("other scope", 25, 26, id=0, scope="s")
        + span("other process", 27, 28, id=0, pid=2, end_pid=2) + span("travels", 30, 35, id2={"global": 9}, end_pid=3)
        + span("old", 11, 13, "SF", id=0) + span("older", 10, 15, "SF", id=0) + crowd)
    assert in_us(tree(judder)) == {
        "load": (1, 80, 50), "load/read": (1, 30, 30), "travels": (1, 5, 5), "old": (1, 2, 2), "older": (1, 5, 5),
        **{f"other {what}": (1, 1, 1) for what in ("id", "category", "scope", "process")},
        "request": (40, 6440, 6380), "request/step": (40, 60, 60)}
    assert warnings(judder) == []


def test_instants_counters_and_arguments_reach_the_log(judder):
    put(judder, [event("i", "hit", 1, s="g", args={"data": {"at": [1, 2]}}), event("I", "old", 2),
                 event("C", "heap", 3, id=7, args={"used": 2**60, "share": 0.25, "text": "no number"}),
                 event("C", "fps", 4, args={"value": "60"}), whole("parse", 5, 1, args={"detail": "a.h"}),
                 event("s", "flow", 6, id=1)])
    assert [(entry["time_ns"], entry["name"], entry["value"]) for entry in judder.json("log")["entries"]
            if entry["value"] is not None] == [
        (0, None, "hit: data.at=1, 2"), (1000, None, "old"), (2000, "heap[7].used", 2**60),
        (2000, "heap[7].share", 0.25), (3000, "fps", 60), (4000, "parse", "detail=a.h")]
    assert warnings(judder) == []


def test_samples_may_precede_their_stacks(judder):
    put(judder, {"samples": [{"tid": 1, "ts": 3, "name": "cycles", "sf": 2, "weight": 5_000_000_000},
                             {"tid": 1, "ts": 4, "name": "cycles", "sf": "1", "weight": 7}],
                 "traceEvents": [event("P", "x", 1, sf=2), event("P", "x", 2, stack=["main", "0x1"]),
                                 event("P", "idle", 3)],
                 "stackFrames": {"2": {"name": "tick", "parent": "1"}, "1": {"name": "main", "category": "game"}}})
    assert tree(judder, "--of", "cycles") == {"main": (2, 5_000_000_007, 7),
                                              "main/tick": (1, 5_000_000_000, 5_000_000_000)}
    assert tree(judder, "--of", "samples") == {"main": (2, 2, 0), "main/tick": (1, 1, 1), "main/0x1": (1, 1, 1),
                                               "idle": (1, 1, 1)}
    assert len(judder.json("info")["threads"]) == 1


def test_v8_samples_last_until_the_next_whatever_the_order_of_chunks(judder):
    def chunk(ts, nodes, samples, deltas):
        nodes = [{"callFrame": {"functionName": name}, "id": id, "parent": parent} for name, id, parent in nodes]
        return event("P", "ProfileChunk", ts, tid=9, id="0x1",
                     args={"data": {"cpuProfile": {"nodes": nodes, "samples": samples}, "timeDeltas": deltas}})

    put(judder, [chunk(900, [("", 3, 2)], [3, 2, 3], [20, -5, 45]),
                 chunk(800, [("(root)", 1, None), ("f", 2, 1)], [2], [10]),
                 event("P", "Profile", 101, id="0x1", args={"data": {"startTime": 100}})])
    assert in_us(tree(judder, "--thread", "1")) == {"f": (4, 100, 60), "f/(anonymous)": (2, 40, 40)}


def test_the_ways_in_which_programs_end_a_trace(judder):
    first, second = json.dumps(whole("a", 0, 1)), json.dumps(whole("a", 2, 1))
    for text in (f"[{first},{second}", f"[{first},\n{second},\n", f"[{first},{second},\n]", f"[{first},{second},{{}}]",
                 f'\ufeff// note\r\n{{"traceEvents":[\r\n{first},\r\n\r\n/* note */{second},],"x":{{"y":1,}},}}\r\n'):
        put(judder, text)
        result = judder.run("stats", judder.capture, "--format", "json")
        assert (json.loads(result.stdout)["count"], result.stderr) == (2, "")
    for text in f"[{first},{second[:-1]}", f'{{"traceEvents":[{first},{second[:9]}', f'{{"traceEvents":[{first}]':
        put(judder, text)
        result = judder.run("info", judder.capture, "--format", "json")
        info, [warning] = json.loads(result.stdout), result.stderr.splitlines()
        assert (info["series"][0]["count"], info["complete"]) == (1, False) and "cut short" in warning


MANY = "[\n" + '{"ph":"X","name":"a\\u00e9","ts":1,"dur":0},\n' * 20_000


@pytest.mark.parametrize("content, message", [
    ('[\n{"ph":"X" "ts":1}]', "line 2 (offset 13): this is not valid JSON"),
    (MANY + '{"ph":"B","ts":"soon"}]', f"line 20002 (offset {len(MANY)}): ts must be a number of microseconds"),
    (MANY + "oops," + MANY, f"line 20002 (offset {len(MANY)}): this is not valid JSON"),
    ('[{"ph":"B"}]', "the event has no ts"), ('[{"ph":"B","ts":1e30}]', "within range, not '1e30'"),
    ('[{"ph":"i","ts":1,"name":{}}]', "name must be a string or a number, not an object"),
    ('[{},7]', "an event must be an object, not a number"), ('[{"a":1}]', "no Chrome trace"),
    ('{"a":1}', "no traceEvents; judder reads judder, "), ("[] []", "more follows the end"),
    ([whole("a", -2e15, 1), whole("a", 2e15, 1)], "73 years"), ([whole("n" * 65_537, 0, 1)], "limit of 65,536 bytes"),
    ([whole("a", 0, 1)] * 16_001, "limit of 16,000"), ('{"a":' + "[" * 40_000, "limit of 40000"),
    ({"traceEvents": [event("P", "", 1, sf=1)], "stackFrames": {"1": {"parent": 1}}}, "its own parent")], ids=range(15))
def test_malformed_traces_are_refused_with_place_and_cause(judder, content, message):
    put(judder, content)
    assert message in refusal(judder)


def check_against_plain_sums(judder, name):
    """Returns the trace's events."""
    judder.capture = judder.folder / name
    trace = json.loads(judder.capture.read_text())
    events = trace if isinstance(trace, list) else trace["traceEvents"]
    counts = Counter(event["name"] for event in events if event["ph"] in "XBb")
    assert {name: row["count"] for name, row in by_name(judder.json("stats")).items()} == counts
    return events


def test_clang(judder):
    put(judder, "#include <stdio.h>\nint main(void) { return puts(\"\"); }\n", "main.c")
    judder.execute("clang", "-c", "-ftime-trace", "-ftime-trace-granularity=0", "main.c")
    events = check_against_plain_sums(judder, "main.json")
    [compiler] = [event for event in events if event["name"] == "ExecuteCompiler"]
    assert tree(judder)["ExecuteCompiler"][:2] == (1, compiler["dur"] * 1000)
    assert "stdio.h" in judder.text("log")


def test_cmake(judder):
    put(judder, "project(p NONE)\nfunction(outer)\nforeach(i 1 2 3)\nset(a 1)\nendforeach()\nendfunction()\nouter()\n",
        "CMakeLists.txt")
    judder.execute("cmake", "-B", "build", "-Wno-dev", "--profiling-format=google-trace", "--profiling-output=trace")
    check_against_plain_sums(judder, "trace")
    assert [count for path, (count, _, _) in tree(judder).items() if "outer/" in path and path.endswith("set")] == [3]
    assert warnings(judder) == []


def test_node(judder):
    script = """function busy() { for (const end = Date.now() + 100; Date.now() < end;); }
                const session = new (require("inspector").Session)();
                session.connect(); session.post("Profiler.enable"); session.post("Profiler.start");
                console.time("job"); busy(); console.timeEnd("job"); session.post("Profiler.stop");"""
    judder.execute("node", "--trace-event-categories", "node,v8,disabled-by-default-v8.cpu_profiler", "-e", script)
    events = check_against_plain_sums(judder, "node_trace.1.log")
    start, end = (event["ts"] for event in events if event["name"] == "time::job")
    assert by_name(judder.json("stats"))["time::job"]["total"] == (end - start) * 1000
    chunks = [(event["id"], event["args"]["data"].get("cpuProfile", {})) for event in events
              if event["name"] == "ProfileChunk"]
    busy = {(profile, node["id"]) for profile, chunk in chunks for node in chunk.get("nodes", [])
            if node["callFrame"]["functionName"] == "busy"}
    ids = [(profile, node) for profile, chunk in chunks for node in chunk.get("samples", [])]
    samples = judder.json("stats", "--of", "samples")
    assert (samples["count"], samples["unit"]) == (len(ids), "ns")
    assert by_name(samples)["busy"]["hits"] == sum(node in busy for node in ids)
