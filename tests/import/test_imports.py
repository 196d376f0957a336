"""What all imports share: compression, pipes, lines, limits and convert. Folded stacks are the example."""
import gzip
import json
import subprocess

import pytest

from support.harness import RELEASED
from support.imported import put, refusal, tree, warnings

FOLDED = b"main;tick;draw 5\nmain;tick 2\nmain;tick;draw 3\n"
TREE = {"main": (10, 10, 0), "main/tick": (10, 10, 2), "main/tick/draw": (8, 8, 8)}


def zstd(content):
    return subprocess.run(["zstd", "-1"], input=content, stdout=subprocess.PIPE, check=True).stdout


def in_two(compress):
    return lambda content: compress(content[:20]) + compress(content[20:])


@pytest.mark.parametrize("pack", [bytes, in_two(gzip.compress), in_two(zstd)], ids=["plain", "gzip", "zstd"])
def test_compression_and_pipes_change_nothing(judder, pack):
    for content in FOLDED, (RELEASED / "version-1.judder").read_bytes():
        put(judder, content)
        expected = judder.json("stats")["rows"]
        put(judder, pack(content))
        piped = judder.execute("sh", "-c", 'cat "$1" | "$0" stats - --format json', judder.program, judder.capture)
        assert judder.json("stats")["rows"] == json.loads(piped.stdout)["rows"] == expected and piped.stderr == ""


def test_the_way_that_lines_are_saved_changes_nothing(judder):
    lines = FOLDED.replace(b" ", b"\t ").replace(b"\n", b" \r\n").strip()
    put(judder, b"\xef\xbb\xbf# sampled at rate 99\r\n\r\n" + lines)
    assert tree(judder) == TREE and warnings(judder) == []


def test_folded_names_may_hold_blanks_numbers_and_array_types(judder):
    put(judder, "[unknown];hash<[u8; 16]> 6\n[unknown];Worker 2 5\n#define;[I;f 1\n 3\n")
    assert {name: row[2] for name, row in tree(judder).items() if row[2]} == {
        "[unknown]/hash<[u8; 16]>": 6, "[unknown]/Worker 2": 5, "#define/[I/f": 1, "[no stack]": 3}


def test_counts_have_64_bits(judder):
    put(judder, f"a {2**60 + 1}\nb {2**32}\n")
    assert tree(judder) == {"a": (2**60 + 1,) * 3, "b": (2**32,) * 3}
    assert judder.json("info")["series"][0]["count"] == 2**60 + 1 + 2**32


def test_weights_keep_their_fractions_and_a_series_may_lack_times(judder):
    old = put(judder, "main;a 6\nmain;b 1\n", "old")
    put(judder, "main;a 6\nmain;b 1.5\nmain;c 0.001\n")
    assert tree(judder) == {"main": (9, 7.501, 0), "main/a": (6, 6, 6), "main/b": (2, 1.5, 1.5),
                            "main/c": (1, 0.001, 0.001)}
    info = judder.json("info")
    assert (info["format"], info["series"][0]["total"]) == ("folded", 7.501)
    for first, second, delta in (old, judder.capture, 0.5), (judder.capture, old, -0.5):
        rows = json.loads(judder.run("diff", first, second, "--format", "json").stdout)["rows"]
        assert (rows[0]["name"], rows[0]["delta"]) == ("b", delta)
    assert "has no times" in judder.run("stats", judder.capture, "--skip", "1s", status=2).stderr


def test_a_cut_keeps_the_whole_lines(judder):
    stored = gzip.compress(FOLDED + b"main;lost 12345\n", compresslevel=0)
    for content in FOLDED + b"main;lo", stored[:stored.index(b"345")], zstd(FOLDED) + zstd(b"main;lost 1\n")[:-9]:
        put(judder, content)
        assert tree(judder) == TREE and not judder.json("info")["complete"]
        [warning] = judder.run("convert", judder.capture, "-o", "out").stderr.splitlines()
        assert "cut short" in warning and len(warnings(judder)) == 1


@pytest.mark.parametrize("content, message", [
    ("some words\n", "--from takes judder, "), ("\n\n", "is empty"), (FOLDED.decode().encode("utf-16"), "UTF-16"),
    (FOLDED + b"\nmain;tick\nmain 1\n", "line 5: a stack must end in a blank and its weight"),
    ("a 1\nb -1\n", "line 2: a weight is negative"), (f"a {2**60}\nb {2**60}\n", "line 2: the counts or weights"),
    ("a;" * 16_001 + " 1\n", "line 1: a stack is deeper than the limit of 16,000"),
    ("a 1\n" + "b" * (17 << 20), "line 2: the line is longer than the limit"),
    (gzip.compress(FOLDED)[:-8] + bytes(8), "its gzip data is damaged"),
    (zstd(FOLDED)[:-4] + bytes(4), "its zstd data is damaged")], ids=range(10))
def test_bad_input_is_refused_with_its_cause(judder, content, message):
    put(judder, content)
    assert message in refusal(judder)


def test_data_that_expands_without_end_is_refused(judder):
    put(judder, zstd(b"\0\4\0\0\xff\xff\xff\xff") + zstd(bytes(4 << 20)) * 1000)  # one chunk, which is skipped
    assert "expands past the limit of 1 GiB" in refusal(judder, "--from", "tharsis")


def test_from_overrides_the_content(judder):
    put(judder, "[] 4\n")
    assert tree(judder, "--from", "folded") == {"[]": (4, 4, 4)}
    assert "not a judder capture" in refusal(judder, "--from", "judder")
    assert "choose from: judder, " in judder.run("info", judder.capture, "--from", "nothing", status=2).stderr
    assert "several files" in judder.run("info", "input", "input", "--from", "folded", status=2).stderr


def test_convert_replaces_its_output_only_when_it_succeeds(judder):
    good, bad = put(judder, FOLDED, "good"), put(judder, FOLDED + b"bad\n", "bad")
    judder.capture = judder.folder / "out.judder"
    judder.run("convert", good, "-o", judder.capture)
    judder.run("convert", bad, "-o", judder.capture, status=2)
    judder.run("convert", judder.capture, "-o", judder.capture)
    assert tree(judder) == TREE
    assert sorted(path.name for path in judder.folder.iterdir()) == ["bad", "good", "out.judder", "out.judder.old"]
    assert judder.run("convert", good, "-o", "-", text=False).stdout == judder.capture.read_bytes()
    assert "No space left" in judder.run("convert", good, "-o", "/dev/full", status=2).stderr
    assert {row["name"]: row["delta"] for row in judder.json("diff", good)["rows"]}["draw"] == 0


def test_a_long_import_shows_progress(judder):
    process = judder.start(judder.program, "info", "-", stdin=subprocess.PIPE)
    feeder = judder.start("sh", "-c", "while echo 'a 1'; do sleep 0.1; done", stdout=process.stdin)
    assert process.stderr.readline().startswith("judder: importing: read ")
    feeder.kill()
    assert "samples" in process.communicate()[0]
