import fcntl
import json
import os
import pty
import struct
import subprocess
import termios

import pytest

from support.harness import by_name, by_path
from support.script import MS, Script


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


@pytest.fixture
def game(judder):
    """Frames of 4 ms, but for number 2, in which `ai` takes 19 ms and not 1."""
    script = Script()
    main = script.thread("a thread with a rather long name")
    for frame in range(40):
        main.mark()
        with main.zone("update"):
            main.idle(MS)
            main.work("ai", (19 if frame == 2 else 1) * MS)
        main.work("/scene/ship|draw", MS)
        main.work("/scene/ship/hull|physics", MS)
        main.add("allocate", "2500 0 Mesh main;load")
    main.mark()
    script.write(judder)
    return judder


def test_slow_frames_units_and_the_choice_of_rows(game):
    assert figures(by_name(game.json("stats", "--slow"))["ai"]) == (1, 19 * MS, 19 * MS)
    assert game.json("stats", "--slower-than", "22ms")["rows"] == []
    in_ms, in_percent = (game.json("stats", "--frames", "0-1", "--unit", unit) for unit in ("ms", "percent"))
    assert (in_ms["unit"], in_ms["total"], figures(by_name(in_ms)["update"])) == ("ms", 8, (2, 4, 2))
    assert (in_percent["unit"], figures(by_name(in_percent)["update"])) == ("percent", (2, 50, 25))
    assert game.text("stats", "--columns", "max, count", "--sort", "max", "--reverse", "--name", "[au]*",
                     "--limit", "1", "--format", "csv") == "name,max,count\nai,19000000,40\n"
    assert [row["name"] for row in game.json("stats", "--sort", "name")["rows"]] == [
        "/scene/ship", "/scene/ship/hull", "ai", "update"]
    around = game.json("stats", "--view", "callers", "--name", "*", "--limit", "2")["rows"]
    assert [row["relation"] for row in around] == ["caller", "self"]
    assert "100 kB" in game.text("stats", "--type", "Mesh")


def test_objects_have_a_column_for_each_category(game):
    assert game.text("stats", "--view", "objects", "--frames", "0-0").splitlines()[2:] == [
        "Count    Total     Self  Total %     draw  physics  Name",
        "    2  2.00 ms     0 ns   100.0%  1.00 ms  1.00 ms  /scene",
        "    2  2.00 ms  1.00 ms   100.0%  1.00 ms  1.00 ms    ship",
        "    1  1.00 ms  1.00 ms    50.0%           1.00 ms      hull"]
    hull, = game.json("stats", "--view", "objects", "--path", "/scene/ship/hull")["rows"]
    assert (hull["name"], hull["category.physics"]) == ("/scene/ship/hull", 40 * MS)


def test_a_zone_s_net_growth_is_what_it_allocated_less_what_it_freed(judder):
    script = Script()
    main = script.thread("main")
    for name, verb, text in ("load", "allocate", "500 0 T f"), ("load", "allocate", "70 0 T f"), ("drop", "free", "0"):
        with main.zone(name):
            main.add(verb, text)
            main.idle(100)
    script.write(judder)
    groups = judder.json("stats", "--of", "allocs", "--by", "zone")["groups"]
    assert [(row["zone"], row["net"], row["live"], row["live_count"]) for row in groups] == [
        ("load", 570, 70, 1), ("drop", -500, 0, 0)]
    assert judder.json("stats", "--of", "peak")["total"] == 570


@pytest.mark.parametrize("options, choice", [
    ("--columns count,p98", "p99"), ("--sort nope", "self"), ("--unit parsec", "percent"), ("--view pie", "bottom-up"),
    ("--of allocs --unit ms", "auto, percent"), ("--path update/nope", "it has: ai"), ("--path nope", "update"),
    ("--category nope", "physics"), ("--view callers --name nope", "update"), ("--view callers", "--name"),
    ("--type Nope", "Mesh"), ("--of nope", "temporary"), ("--by nope", "holder"), ("--time 2s-1s", "after")])
def test_an_unknown_choice_gets_the_valid_ones(game, options, choice):
    result = game.run("stats", game.capture, *options.split(), status=2)
    assert choice in result.stderr and not result.stdout


def test_columns_can_be_listed_and_looked_up(game):
    def listed(*words):
        return json.loads(game.run("columns", *words, "--format", "json").stdout)["columns"]

    assert [column["name"] for column in listed("memory", "p99")] == ["live", "live_count", "net", "p99"]
    assert all(column["meaning"] and column["category"] for column in listed())
    assert game.json("stats", "--columns", "all")["rows"][0].keys() - {"name"} < {column["name"] for column in listed()}
    assert "p99" in game.run("columns", "p98", status=2).stderr


def test_text_fits_the_terminal(game):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 60, 0, 0))
    game.run("stats", game.capture, "--by", "thread", stdout=theirs)
    lines = os.read(ours, 4096).decode().splitlines()
    os.close(ours)
    os.close(theirs)
    assert max(map(len, lines)) <= 60 < max(map(len, game.text("stats", "--by", "thread").splitlines()))
    assert any(line.endswith(" /scene/ship/hull") for line in lines)


def test_the_kit_looks_rows_up_and_takes_a_program_s_own(game):
    user = game.build("stats_user.c", packages=("judder-kit",))
    assert game.execute(user, "look", game.capture.name).stdout.splitlines() == [
        f"2 1-2 2e+07 {100 * 20 / 26:g} 2.2e+07", "name,path,count", "ai,update > ai,2", "1 name,",
        "only statistics from judder_stats_new() can be changed", "1 capture.judder 9e+06", "live_count frame 1"]
    assert game.execute(user).stdout.splitlines() == [
        "Assets, frames 5-9", "", "   size  =cost  Name", "                sound", "4.00 kB   0.25    @boom",
        "                maps", "2.00 kB           e1m2", "1.00 kB           e1m1",
        "name,path,size,'=cost", "'@boom,sound > @boom,4000,0.25", "sound,sound,,", "57.1"]


@pytest.mark.parametrize("options", [
    "--frames 1-2", "--view tree", "--by thread", "--depth 1", "--hide ai", "--path update", "--time 0s-9ms",
    "--columns p99", "--sort p50 --limit 2", "--view callers --name ai", "--frames 0-0 --frames 1-2"])
def test_the_kit_writes_what_the_command_does_with_the_same_options(game, options):
    writer = game.build("stats_writer.c", packages=("judder-kit",))
    words = [*options.split(), "--format", "csv"]
    assert (expected := game.text("stats", *words)) != game.text("stats", "--format", "csv")
    for how in ("stats", "both"):
        assert game.execute(writer, game.capture, how, *words).stdout == expected
    assert game.execute(writer, game.capture, "diff", *words).stdout == game.text("diff", game.capture, *words)


@pytest.mark.parametrize("how", ["copy", "ids", "rows"])
def test_the_kit_refuses_options_that_it_cannot_honour(game, how):
    writer = game.build("stats_writer.c", packages=("judder-kit",))
    refusal = game.execute(writer, game.capture, how, "--frames", "1-2", status=1)
    assert (refusal.stdout, refusal.stderr.split(";")[0]) == ("", "--frames changes the figures")


def test_a_client_gets_only_the_rows_that_changed(judder):
    script = Script()
    main, worker = script.thread("main"), script.thread("worker")
    worker.work("load", 30)
    with main.zone("update"):
        main.work("ai", 50)
    main.add("flush")
    script.write(judder)
    complete = judder.capture.read_bytes()
    main.work("update", 7)
    script.write(judder)
    later = judder.capture.read_bytes()
    judder.capture.write_bytes(later[:len(os.path.commonprefix([complete, later]))])
    client = judder.start(judder.build("stats_user.c", packages=("judder-kit",)), "follow", judder.capture,
                          stdin=subprocess.PIPE)

    def changes():
        rows = [line.split("|") for line in iter(lambda: client.stdout.readline().strip() or "--", "--")]
        return {int(id): (kind, key, *map(int, numbers)) for id, kind, key, *numbers in rows}

    first = changes()
    ids = {(key, first[group][1] if group else ""): id for id, (_, key, _, group, *_) in first.items()}
    assert first[ids["update > ai", "main (101)"]] == (
        "path", "update > ai", ids["update", "main (101)"], ids["main (101)", ""], ids["update > ai", ""], 1, 50)
    print(file=client.stdin, flush=True)
    assert changes() == {}
    judder.capture.write_bytes(later)
    print(file=client.stdin, flush=True)
    second = changes()
    assert second.keys() == first.keys() - {ids["update > ai", ""], ids["load", ""]}
    assert second[ids["update", ""]][-1] == 57 and second[ids["load", "worker (102)"]][-2:] == (0, 30)
