"""Every view of a random capture, against a calculation that looks at one event at a time."""
import collections
import csv
import io
import math
import random
import statistics

import pytest

from support.script import Script

FRAME_NS, FRAMES = 3000, 12
NAMES = ["a|fast", "b|slow", "c|fast", "a|slower", "_x|libc", "_y|libc", "/s/ship|fast", "/s/ship/hull|slow", "/s|slow"]
COLUMNS = "sums,call,frame,frame_self,frame_count"
# `stack` holds "NAME|CATEGORY". A zone's `pieces` are the stretches in which it is innermost.
Event = collections.namedtuple("Event", "thread stack start end pieces weight groups freed")


def random_events(chance, script):
    events = collections.defaultdict(list)
    script.thread("clock").frames([FRAME_NS] * FRAMES)
    steps = []

    def add_entries(thread, zones):
        stack = tuple(chance.choices(NAMES[:6], k=chance.randrange(1, 6)))
        weight, label, now = chance.randrange(1, 300) * 10, chance.choice("LM"), thread.now
        zone = zones[-1].split("|")[0]
        freed = chance.choice([math.inf, now + 10, now + chance.randrange(1, 999) * 10])
        events["samples"].append(Event(thread.name, stack, now, now, None, 10**7, {"zone": zone}, now))
        own_depth = max((depth for depth in range(2, len(stack) + 1) if stack[depth - 1][0] != "_"), default=None)
        events["locks"].append(Event(thread.name, stack[:own_depth], now, now + weight, [(now, now + weight)], weight,
                                     {"lock": label, "holder": "clock"}, now))
        events["allocs"].append(Event(thread.name, stack, now, now, None, weight, {"type": label, "zone": zone}, freed))
        thread.add("sample", ";".join(stack))
        thread.add("wait", f"{weight} 1 {label} {';'.join(stack)}")
        steps.append((now, len(steps), thread.number, f"{weight} 0 {label} {';'.join(stack)}", freed))

    def grow(thread, stack):
        start, pieces = thread.now, []
        with thread.zone(stack[-1]):
            while True:
                pieces.append((thread.now, thread.now + chance.choice([0, 10, 100, 500])))
                if pieces[-1][1] > thread.now and chance.random() < 0.5:
                    add_entries(thread, stack)
                thread.now = pieces[-1][1]
                if len(stack) == 5 or chance.random() < 0.45:
                    break
                grow(thread, (*stack, chance.choice(NAMES)))
            if chance.random() < 0.05:
                thread.add("flush")
        events["zones"].append(Event(thread.name, stack, start, thread.now, pieces, thread.now - start, {}, start))

    for name in "main", "worker":
        thread = script.thread(name)
        thread.name = name
        while thread.now < FRAME_NS * FRAMES:
            grow(thread, (chance.choice(NAMES[:2]),))
            thread.idle(chance.choice([0, 0, 100]))
    heap = []
    for number, (now, _, track, text, freed) in enumerate(sorted(steps)):
        heap += [(now, number, f"allocate {track} {now} {text}\n"), (freed, number, f"free {track} {freed} {number}\n")]
    script.lines += [line for time, _, line in sorted(heap) if time < math.inf]
    return events


def name_of(site):
    return site.split("|")[0]


def shown_stack(stack, options):
    """Returns the stack as the options leave it, and whether its leaf is still there."""
    kept = [at for at, site in enumerate(stack)
            if name_of(site) != options.get("hide") and site.endswith(options.get("category", ""))
            and not ("fold-system" in options and at and site[0] == stack[at - 1][0] == "_")
            and (options.get("view") != "objects" or site[0] == "/")]
    kept = kept[:int(options.get("depth", 99))]
    return tuple(stack[at] for at in kept), len(stack) - 1 in kept


def keys_of(stack, options):
    """The rows that a stack ends in."""
    names = tuple(map(name_of, stack))
    view, path = options.get("view", "flat"), tuple(filter(None, options.get("path", "").split("/")))
    if names[:len(path)] != path:
        return []
    if view == "callers":
        own = [("self", "a"), ("caller", ("[top]", *names)[-2])] if names[-1] == "a" else []
        return own + ([("callee", names[-1])] if names[-2:-1] == ("a",) else [])
    if view == "objects":
        parts = tuple(names[-1].split("/")[1:])
        return [parts[:depth + 1] for depth in range(len(parts))]
    return {"flat": [names[-1]], "tree": [names], "stacks": [names], "lines": [(names[-1], len(stack[-1]))],
            "bottom-up": [names[at:] for at in range(len(names))]}[view]


def key_of_row(row, view):
    return (tuple(row["path"]) if "path" in row else (row["relation"], row["name"]) if view == "callers"
            else (row["name"], row["line"]) if view == "lines" else row["name"])


def calculate(events, options, start, end, selection_end):
    rows = collections.defaultdict(lambda: collections.defaultdict(int, calls=[]))
    is_zones, is_objects = options["of"] == "zones", options.get("view") == "objects"
    for event in events:
        stack, has_leaf = shown_stack(event.stack, options)
        if not stack or event.thread != options.get("thread", event.thread):
            continue
        begins = start <= event.start < end
        amount = sum(max(0, min(b, end) - max(a, start)) for a, b in event.pieces or []) + (
            event.weight * begins if event.pieces is None else 0)
        count = begins and (has_leaf or not is_zones)

        def keys(depth):
            groups = {"thread": event.thread, "category": stack[depth - 1].split("|")[1], **event.groups}
            return {(groups.get(options.get("by")), key) for key in keys_of(stack[:depth], options)}

        own, above = keys(len(stack)), set().union(*map(keys, range(1, len(stack))))
        for key in own:
            is_leaf = not is_objects or "/".join(("", *key[1])) == name_of(stack[-1])
            rows[key]["self"] += amount * is_leaf
            rows[key]["hits"] += count * is_leaf
        for key in own if is_objects else own | above:
            rows[key]["total"] += amount
            rows[key]["count"] += count and (key in own or not is_zones)
            rows[key]["live"] += event.weight * (begins and event.freed >= selection_end)
            if count and event.end <= end and (not is_zones or is_objects or key not in above):
                rows[key]["calls"].append(event.weight)
    return rows


def describe(prefix, values):
    ranks = {"min": 0, "p25": 25, "p50": 50, "p75": 75, "p90": 90, "p95": 95, "p99": 99, "max": 100}
    if not values:
        return {prefix + name: None for name in (*ranks, "mean", "stddev")}
    return {**{prefix + name: sorted(values)[max(-(-len(values) * rank // 100), 1) - 1]
               for name, rank in ranks.items()},
            prefix + "mean": pytest.approx(statistics.fmean(values), abs=0.501),
            prefix + "stddev": pytest.approx(statistics.stdev(values) if values[1:] else 0, abs=0.501)}


CASES = [
    *({"of": series, "view": view} for series in ("zones", "locks") for view in ("flat", "tree", "bottom-up", "lines")),
    {"of": "zones", "view": "callers", "name": "a"}, {"of": "samples", "view": "callers", "name": "a", "by": "zone"},
    {"of": "zones", "view": "objects"}, {"of": "zones", "view": "objects", "by": "thread", "frames": "2-8"},
    {"of": "zones", "by": "thread", "depth": "3"}, {"of": "samples", "view": "stacks", "by": "thread", "depth": "3"},
    {"of": "zones", "view": "tree", "frames": "3-6", "hide": "c"}, {"of": "zones", "by": "category", "thread": "main"},
    {"of": "zones", "category": "fast", "view": "tree"}, {"of": "zones", "path": "a/b", "time": "1500ns-30us"},
    {"of": "samples", "fold-system": None, "view": "tree", "path": "a"},
    {"of": "locks", "by": "lock", "frames": "1-4"}, {"of": "locks", "by": "holder"},
    {"of": "allocs", "by": "type"}, {"of": "allocs", "by": "zone", "frames": "2-7"}, {"of": "allocs", "view": "tree"}]


def words(options):
    return [word for option, value in options.items() for word in (f"--{option}", value) if word]


@pytest.mark.parametrize("seed", range(2))
def test_views_match_a_plain_calculation(judder, seed):
    script = Script()
    events = random_events(random.Random(seed), script)
    script.write(judder)
    for options in CASES[seed::2]:
        first, last = map(int, options.get("frames", "1-9" if "time" in options else f"0-{FRAMES - 1}").split("-"))
        start, end = ((1500, 30000) if "time" in options else (first * FRAME_NS, (last + 1) * FRAME_NS)
                      if "frames" in options else (0, math.inf))
        whole = calculate(events[options["of"]], options, start, end, end)
        frames = {frame: calculate(events[options["of"]], options, frame * FRAME_NS, (frame + 1) * FRAME_NS, end)
                  for frame in range(first, last + 1)}
        sums = ["count", "hits", "total", "self", *(["live"] if options["of"] == "allocs" else [])]

        def is_listed(row):
            return row["hits"] if options.get("view") == "stacks" else row["count"] or row["total"]

        expected = {}
        for key, row in whole.items():
            if is_listed(row):
                expected[key] = {**{column: row[column] for column in sums}, **describe("", row["calls"])}
                for prefix, column in ("frame_", "total"), ("frame_self_", "self"), ("frame_count_", "count"):
                    expected[key].update(describe(prefix, [frame[key][column] for frame in frames.values()]))
        rows = judder.json("stats", *words(options), "--columns", f"+{COLUMNS}")["rows"]
        found = {(row.get(options.get("by")), key_of_row(row, options.get("view"))): row for row in rows}
        assert len(expected) > 2 and found.keys() == expected.keys(), options
        for key, row in expected.items():
            assert {column: found[key][column] for column in row} == row, (options, key)

        if "by" not in options:
            rows = judder.json("stats", *words(options), "--by", "frame")["rows"]
            assert {(row["frame"], key_of_row(row, options.get("view"))): [row[column] for column in sums]
                    for row in rows if is_listed(row)} == {
                (number, key[1]): [row[column] for column in sums]
                for number, frame in frames.items() for key, row in frame.items() if is_listed(row)}, options


@pytest.mark.parametrize("series", ["zones", "samples"])
def test_cells_add_up_by_thread_by_stack_and_by_function(judder, series):
    script = Script()
    random_events(random.Random(7), script)
    script.write(judder)
    options = ["--of", series, "--by", "thread", "--depth", "3", "--hide", "b"]
    stacks, functions = judder.json("stats", *options, "--view", "stacks"), judder.json("stats", *options)

    def summed(rows, key):
        sums = collections.Counter()
        for row in rows:
            sums.update({(str(row[key]), "hits"): row["hits"], (str(row[key]), "self"): row["self"]})
        return +sums

    assert summed(stacks["rows"], "thread") == summed(functions["rows"], "thread") == summed(stacks["groups"], "thread")
    assert summed(stacks["rows"], "name") == summed(functions["rows"], "name") == summed(functions["overall"], "name")
    assert summed(stacks["rows"], "path") == summed(stacks["overall"], "path")
    assert sum(row["self"] for row in stacks["rows"]) == stacks["total"]
    assert stacks["total"] == judder.json("stats", "--of", series)["total"]

    table = csv.DictReader(io.StringIO(judder.text("stats", *options, "--format", "csv")))
    assert list(table) == [{key: "" if value is None else str(value) for key, value in row.items()}
                           for row in functions["rows"]]
