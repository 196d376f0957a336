import collections
import random

import pytest

from harness import by_name, by_path
from script import Script


def figures(row):
    return row["count"], row["total"], row["self"]


def test_a_recursive_name_is_totalled_once(judder):
    script = Script()
    main = script.thread("main")
    with main.zone("walk"):
        main.idle(1)
        with main.zone("walk"):
            main.idle(2)
            main.work("leaf", 40)
    script.thread("other").work("leaf", 5)
    script.write(judder)
    flat = judder.json("stats")
    assert [(row["name"], *figures(row)) for row in flat["rows"]] == [("leaf", 2, 45, 45), ("walk", 2, 43, 3)]
    assert (flat["count"], flat["total"]) == (4, 48)
    assert judder.json("info")["series"] == [{"name": "zones", "unit": "ns", "count": 4, "total": 48}]
    assert figures(by_path(judder.json("stats", "--view", "tree"))["walk", "walk"]) == (1, 42, 2)
    assert figures(by_name(judder.json("stats", "--thread", "other"))["leaf"]) == (1, 5, 5)
    assert [(row["name"], row["thread"]) for row in judder.json("stats", "--by", "thread")["rows"]] == [
        ("leaf", "main"), ("leaf", "other"), ("walk", "main")]


def test_a_zone_gives_each_frame_its_share_and_its_count_to_the_first(judder):
    script = Script()
    script.thread("main").frames([100, 100, 100])
    worker = script.thread("worker")
    worker.idle(70)
    worker.work("load", 150)
    script.write(judder)
    shares = [figures(judder.json("stats", "--frames", f"{n}-{n}")["rows"][0]) for n in range(3)]
    assert shares == [(1, 30, 30), (0, 100, 100), (0, 20, 20)]


@pytest.mark.parametrize("seed", range(4))
def test_random_trees_match_a_plain_sum(judder, seed):
    chance = random.Random(seed)
    script = Script()
    script.thread("clock").frames([400_000] * 20)
    main = script.thread("main")
    zones = []

    def grow(path):
        start = main.now
        with main.zone(path[-1]):
            while main.idle(chance.choice([0, 3, 90, 700])) or (len(path) < 5 and chance.random() < 0.6):
                grow((*path, chance.choice("abc")))
                if chance.random() < 0.003:
                    main.add("flush")
        zones.append((path, start, main.now))

    while main.now < 4_000_000:
        grow((chance.choice("ab"),))
        main.idle(chance.randrange(50))
    script.write(judder)
    for options, first, last in (((), 0, 1 << 60), (("--frames", "2-6"), 800_000, 2_800_000)):
        expected = collections.defaultdict(lambda: [0, 0, 0])
        for path, start, end in zones:
            share = max(0, min(end, last) - max(start, first))
            expected[path][0] += first <= start < last
            expected[path][1] += share
            expected[path][2] += share
            expected[path[:-1]][2] -= share
        found = by_path(judder.json("stats", "--view", "tree", *options))
        assert {path: list(figures(row)) for path, row in found.items()} == {
            path: sums for path, sums in expected.items() if path and any(sums)}
