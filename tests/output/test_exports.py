"""judder convert: each format against an independent reader, and against importing it again."""
import json
import re
from xml.etree import ElementTree

import jsonschema
import pytest

from support.harness import BUILD
from support.imported import put, tree
from support.script import MS, Script

SCHEMA = BUILD / "tests/peers/node_modules/speedscope/dist/release/file-format-schema.json"
SVG = "{http://www.w3.org/2000/svg}"
ODD = "<b>&\"é\" ]]>"


def write_game(judder, has_marks=True, slow_ms=30):
    """Frame 13 is slow in physics. Zones start and end exactly on the frames' edges."""
    script = Script()
    main, audio = script.thread("main"), script.thread("audio")
    for frame in range(24):
        if has_marks:
            main.mark()
        main.add("sample", "main;tick")
        main.add("allocate", f"{100 + frame} 0 Node main;grow")
        main.add("value", "entities")
        with main.zone("tick"), main.zone("update"):
            main.work("physics", (slow_ms if frame == 13 else 4) * MS)
            main.add("free", str(frame))
            main.work(ODD, MS)
        audio.work("mix", 3 * MS)
        audio.now = main.now
    if has_marks:
        main.mark()
    script.write(judder)
    return judder.capture


def selves(judder, *options):
    return {path: row[2] for path, row in tree(judder, *options).items() if row[2]}


def convert(judder, source, name, *options):
    result = judder.run("convert", source, "-o", name, *options)
    assert result.stderr == ""
    judder.capture = judder.folder / name
    return judder.capture


@pytest.mark.parametrize("selection", [[], ["--frames", "12-14", "--thread", "main"], ["--time", "7ms-21500us"],
                                       ["--of", "samples", "--frames", "3-4"], ["--of", "allocs", "--slow"]])
def test_export_then_import_keeps_every_stack(judder, selection):
    game = write_game(judder)
    expected = selves(judder, *selection)
    for name in ("out.judder", "out.json", "out.pb.gz", "out.folded", "out.speedscope.json"):
        convert(judder, game, name, *selection)
        assert selves(judder) == expected != {}, name


@pytest.mark.parametrize("options", [[], ["--frame-zone", "tick"], ["--frame-depth", "1", "--lockstep"]])
def test_a_trimmed_capture_keeps_its_frames_and_their_numbers(judder, options):
    game = write_game(judder, has_marks=not options)

    def reports(*selection):
        return (judder.json("frames", *selection)["frames"], tree(judder, *selection),
                tree(judder, "--of", "allocs", *selection), tree(judder, "--of", "samples", *selection))

    for selection in (["--slower-than", "10ms"], ["--frames", "10-15", "--thread", "audio"], ["--frames", "10-15"]):
        judder.capture = game
        expected = reports(*options, *selection)
        trimmed = convert(judder, game, "part", *options, *selection)
        assert reports() == reports(*options) == expected
    [spike] = judder.json("why")["spikes"]
    assert (spike["frame"], spike["causes"][0]["name"], spike["causes"][0]["excess_ns"]) == (13, "physics", 26 * MS)
    assert "frame 3 was trimmed" in judder.run("why", trimmed, "--frame", "3", status=2).stderr
    convert(judder, trimmed, "smaller", "--frames", "13-20")
    assert [frame["index"] for frame in judder.json("frames")["frames"]] == [13, 14, 15]


def test_chrome_nests_equal_zones_and_names_everything(judder):
    game = write_game(judder)

    def reports():
        samples = judder.json("stats", "--of", "samples")
        return tree(judder), judder.json("frames")["frames"], [samples[key] for key in ("unit", "count", "total")]
    expected = reports()
    assert "compress" in judder.run("convert", game, "-o", "out.json.gz", status=2).stderr
    events = json.loads(convert(judder, game, "out", "--to", "chrome").read_text())["traceEvents"]
    assert reports() == expected
    assert [event["args"]["name"] for event in events if event["name"] == "thread_name"] == ["main", "audio"]
    assert [event["ts"] for event in events if event["name"] == "frame 2"] == [10000]
    assert sum(event["ph"] == "C" and event["name"] == "entities" for event in events) == 24


def test_pprof_reads_exports_and_diffs(judder):
    def flat_ms(*options):
        top = judder.execute("go", "tool", "pprof", "-top", "-unit=ms", *options, judder.capture).stdout
        return {name: float(flat) for flat, name in re.findall(r"^ *(-?[\d.]+)ms .*%  (.+)$", top, re.M)}

    old = write_game(judder, slow_ms=6).rename(judder.folder / "old")
    game = write_game(judder)
    convert(judder, game, "out", "--to", "pprof")
    assert flat_ms() == {"physics": 122, ODD: 24, "mix": 72}
    assert flat_ms("-tagfocus=thread=audio") == {"mix": 72}
    assert tree(judder, "--thread", "audio") == {"mix": (24, 72 * MS, 72 * MS)}
    convert(judder, game, "diff.pprof", "--baseline", old)
    assert flat_ms() == {"physics": 1}


def test_speedscope_exports_follow_its_schema(judder):
    game = write_game(judder)
    for options, names in ([], ["audio", "main"]), (["--baseline", game, "--by", "thread", "--thread", "main"],
                                                    ["old: main", "new: main"]):
        exported = json.loads(convert(judder, game, "out", "--to", "speedscope", *options).read_text())
        jsonschema.validate(exported, json.loads(SCHEMA.read_text()))
        assert [profile["name"] for profile in exported["profiles"]] == names
        assert all(sum(profile["weights"]) == pytest.approx(profile["endValue"]) for profile in exported["profiles"])


def test_the_flame_graph_is_to_scale_and_keeps_names_as_text(judder):
    source = put(judder, f"main;{ODD} 3\nmain;\x1b\uffff 1\n")
    root = ElementTree.parse(convert(judder, source, "out.svg")).getroot()
    boxes = {box.findtext(SVG + "text"): box.find(SVG + "rect").attrib for box in root.iter(SVG + "g")}
    assert len(boxes) == 4 and float(boxes[ODD]["width"]) == 0.75 * float(boxes["main"]["width"])
    assert float(boxes[ODD]["y"]) < float(boxes["main"]["y"])
    assert {element.tag[len(SVG):] for element in root.iter()} == {"svg", "style", "g", "title", "rect", "text"}
    diff = convert(judder, source, "diff.svg", "--baseline", put(judder, f"main;{ODD} 2\n", "old"))
    assert f"{ODD} (2 to 3, +50.0%)" in [title.text for title in ElementTree.parse(diff).iter(SVG + "title")]


def test_fractions_survive_or_are_rounded_with_a_warning(judder):
    source = put(judder, "a;b 1.5\na;c 1.25\na;hash<[u8; 16]> 0.25\n")
    assert convert(judder, source, "out.folded").read_text() == "a;b 1.5\na;c 1.25\na;hash<[u8: 16]> 0.25\n"
    assert "rounded" in judder.run("convert", source, "-o", "out.pprof").stderr
    judder.capture = judder.folder / "out.pprof"
    assert judder.json("stats")["total"] == 3


def test_bad_requests_write_nothing(judder):
    game = write_game(judder)
    for options, cause in ((["--to", "png"], "speedscope"), (["--of", "nothing"], "it has: zones"),
                           (["--baseline", game], "one timeline"), (["--hide", "mix"], "shape stacks"),
                           (["--to", "svg", "--thread", "nobody"], "audio"), (["--skip", "9s"], "covers nothing")):
        assert cause in judder.run("convert", game, "-o", "out", *options, status=2).stderr
    assert list(judder.folder.iterdir()) == [game]


def test_the_kit_exports_captures_and_diffs(judder):
    lines = judder.execute(judder.build("export_user.c", packages=("judder-kit",)), write_game(judder)).stdout
    stacks = [("mix", 3 * MS), (f"tick;update;{ODD}", MS), ("tick;update;physics", 4 * MS)]
    assert lines.splitlines() == [
        *(f"{stack} {ns}" for stack, ns in stacks),
        "only statistics with the view tree and the column self can be written as stacks",
        *(f"{stack} {ns} {ns}" for stack, ns in stacks)]
