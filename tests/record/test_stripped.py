"""What a capture keeps of stripped code, and symbols that come later. Allocations give exact stacks."""
import ctypes.util
import json
import os
import re
import shutil
import subprocess
from collections import namedtuple

import pytest

from support.blocks import HEADER, TYPE, blocks_of, sealed
from support.harness import BUILD, TIMEOUT_S, wait_until

NOTES, END = 7, 11
PLANTED = ["load_level", "mix_audio", "save_game", "plan_moves"]
EXACT = ["--alloc", "--no-sample"]
Facts = namedtuple("Facts", "module path build_id own_name strings calls")


class Game:
    """A stripped program in the test's folder, with its debug file out of the recorder's sight."""

    def __init__(self, judder, *flags):
        self.whole = judder.build("stripped.c", *flags, packages=())
        self.path, self.debug = judder.folder / "game", judder.folder / "symbols" / "game.debug"
        self.debug.parent.mkdir(exist_ok=True)
        subprocess.run(["objcopy", "--only-keep-debug", self.whole, self.debug], check=True)
        subprocess.run(["objcopy", "--strip-all", f"--add-gnu-debuglink={self.debug}", self.whole, self.path],
                       check=True)
        notes = subprocess.check_output(["readelf", "-n", self.path], text=True)
        self.build_id = "".join(re.findall(r"Build ID: (\w+)", notes))
        table = [line.split() for line in subprocess.check_output(["nm", self.whole], text=True).splitlines()]
        self.names = {f"game+0x{int(words[0], 16):x}": words[2] for words in table if len(words) == 3}

    def facts(self, capture):
        """By the true name of each function."""
        lines = subprocess.run([BUILD / "tests" / "support" / "print_code_facts", capture], text=True,
                               capture_output=True).stdout.splitlines()
        return {self.names[row[0]]: Facts(*row[1:5], list(filter(None, row[5:8])), list(filter(None, row[8:])))
                for row in (line.split("\t") for line in lines) if row[0] in self.names}


def recorded(judder, *build_flags, flags=()):
    game = Game(judder, *build_flags)
    judder.record(game.path, flags=[*EXACT, *flags])
    return game


def rows(judder, view, capture=None, series="allocs"):
    return json.loads(judder.run("stats", capture or judder.capture, "--of", series, "--view", view,
                                 "--format", "json").stdout)["rows"]


def paths(judder, capture=None):
    """From `main` on."""
    return {tuple(path[path.index("main"):]) for path in (row["path"] for row in rows(judder, "tree", capture))
            if "main" in path}


def assert_named(judder, capture=None):
    assert {("main", name, "allocate") for name in PLANTED} <= paths(judder, capture)


def assert_hints(game, capture):
    facts = game.facts(capture)
    assert {facts[name][:3] for name in PLANTED} == {("game", str(game.path), game.build_id)}
    assert [facts[name].own_name for name in PLANTED] == ["load_level", "mix_audio", "", ""]
    for name in PLANTED[:2]:
        own_name, file = facts[name].strings
        assert own_name == name and file.endswith("programs/stripped.c")
    assert facts["save_game"].strings == ["cannot save the player's progress: %s", "slot %zu"]
    assert facts["plan_moves"].strings[0] in ("find_path", "plan_moves")
    assert [facts[name].calls for name in PLANTED] == [[], [], ["fdatasync"], []]


@pytest.mark.parametrize("flags", [[], ["-O0"], ["-fno-pie", "-no-pie"], ["-fno-plt"]],
                         ids=lambda flags: "".join(flags) or "default")
def test_hints_tell_stripped_functions_apart(judder, flags):
    game = recorded(judder, *flags)
    assert_hints(game, judder.capture)
    assert not {row["name"] for row in rows(judder, "flat")} & {*PLANTED, "main"}


def test_a_program_with_symbols_needs_no_hints(judder):
    game = Game(judder)
    judder.record(game.path, flags=[*EXACT, "--debug-folder", game.debug.parent])
    assert_named(judder)
    assert not game.facts(judder.capture)


@pytest.mark.parametrize("flags", [["--keep-slow", "1s"], ["--max-size", "4M"], []],
                         ids=["keep-slow", "max-size", "trim"])
def test_a_part_of_a_capture_keeps_hints_and_takes_symbols(judder, flags):
    game = recorded(judder, flags=flags)
    if not flags:
        judder.run("convert", judder.capture, "--time", "1ns-", "-o", "part.judder")
        (judder.folder / "part.judder").rename(judder.capture)
    assert_hints(game, judder.capture)
    judder.run("symbolize", judder.capture, "--symbols", game.debug)
    assert_named(judder)


def test_a_growing_capture_has_hints_but_takes_no_symbols(judder):
    game = Game(judder)
    recorder = judder.start_recording(game.path, flags=EXACT, stdin=subprocess.PIPE)
    wait_until(lambda: set(PLANTED) <= set(game.facts(judder.capture)), "the hints")
    assert_hints(game, judder.capture)
    for output in [[], ["-o", "named.judder"]]:
        result = judder.run("symbolize", judder.capture, "--symbols", game.debug, *output, status=2)
        assert "is still being recorded" in result.stderr
    recorder.communicate(timeout=TIMEOUT_S)
    assert recorder.returncode == 0 and judder.json("info")["complete"]


@pytest.mark.parametrize("source", ["debug file", "unstripped copy", "link", "build id"])
@pytest.mark.parametrize("is_rebuilt", [False, True], ids=["kept", "rebuilt"])
def test_late_symbols_give_what_early_ones_would_have(judder, source, is_rebuilt):
    def lines():
        return sorted((row["name"], row["count"]) for row in rows(judder, "lines") if "stripped.c" in json.dumps(row))

    game = Game(judder)
    judder.record(game.path, flags=[*EXACT, "--debug-folder", game.debug.parent])
    expected = paths(judder), lines()
    assert expected[1]
    judder.record(game.path, flags=EXACT)
    assert not paths(judder)
    earlier = (judder.folder / "capture.judder.old").read_bytes()
    judder.capture.chmod(0o640)
    if is_rebuilt:
        shutil.copy(judder.build("stripped.c", "-DOTHER_BUILD", packages=()), game.path)
    if source == "build id":
        folder = game.debug.parent / ".build-id" / game.build_id[:2]
        folder.mkdir(parents=True)
        game.debug.rename(folder / f"{game.build_id[2:]}.debug")
    options = {"debug file": ["--symbols", game.debug], "unstripped copy": ["--symbols", game.whole]}
    output = judder.run("symbolize", judder.capture, *options.get(source, ["--debug-folder", game.debug.parent])).stdout
    assert re.search(r"^game: named (\d+) of \1 functions, \d+ with lines, from /", output, re.M)
    assert (paths(judder), lines()) == expected
    assert not game.facts(judder.capture)
    assert judder.json("info")["complete"] and not judder.json("info")["lost"]["damaged_blocks"]
    assert [fields[TYPE] for _, fields, _ in blocks_of(judder.capture.read_bytes())][-1] == END
    assert (judder.folder / "capture.judder.old").read_bytes() == earlier
    assert judder.capture.stat().st_mode & 0o777 == 0o640


def test_another_build_never_gives_names(judder):
    game = recorded(judder)
    before = judder.capture.read_bytes()
    other = judder.build("stripped.c", "-DOTHER_BUILD", packages=())
    shutil.copy(other, game.debug)
    for _ in ("stripped", "replaced"):
        output = judder.run("symbolize", judder.capture, "--debug-folder", game.debug.parent).stdout
        assert f"still unnamed; found no symbols for {game.path}, build id {game.build_id}\n" in output
        shutil.copy(other, game.path)
    result = judder.run("symbolize", judder.capture, "--symbols", game.debug, status=2)
    assert "is of another build" in result.stderr and game.build_id in result.stderr
    assert judder.capture.read_bytes() == before


def test_without_a_build_id_only_a_given_file_gives_names(judder):
    game = recorded(judder, "-Wl,--build-id=none")
    assert "give the file with --symbols" in judder.run("symbolize", judder.capture, "--debug-folder", "symbols").stdout
    shutil.copy(judder.build("stripped.c", "-DOTHER_BUILD", "-O1", packages=()), judder.folder / "game-new")
    assert "start elsewhere" in judder.run("symbolize", judder.capture, "--symbols", "game-new", status=2).stderr
    assert "as in game.debug" in judder.run("symbolize", judder.capture, "--symbols", game.whole, status=2).stderr
    assert not paths(judder)
    judder.run("symbolize", judder.capture, "--symbols", game.debug)
    assert_named(judder)


def test_traced_calls_take_symbols(judder):
    game = recorded(judder, "-finstrument-functions", flags=["--calls"])
    assert game.facts(judder.capture)["load_level"].own_name == "load_level"
    judder.run("symbolize", judder.capture, "--symbols", game.debug)
    assert set(PLANTED) <= {row["name"] for row in rows(judder, "flat", series="zones")}


def test_another_output_leaves_the_capture_alone(judder):
    game = recorded(judder)
    before = judder.capture.read_bytes()
    judder.run("symbolize", judder.capture, "--symbols", game.debug, "-o", "named.judder")
    assert_named(judder, "named.judder")
    piped = judder.run("symbolize", judder.capture, "--symbols", game.debug, "-o", "-", text=False)
    assert piped.stdout == (judder.folder / "named.judder").read_bytes() and b"game: named" in piped.stderr
    notes = judder.folder / "notes.txt"
    notes.write_text("mine")
    notes.chmod(0o666)
    assert "does not overwrite" in judder.run("symbolize", judder.capture, "-o", notes, status=2).stderr
    assert notes.read_text() == "mine" and judder.capture.read_bytes() == before


def test_a_capture_that_was_cut_short_takes_symbols(judder):
    game = recorded(judder)
    os.truncate(judder.capture, judder.capture.stat().st_size - 9)
    judder.run("symbolize", judder.capture, "--symbols", game.debug)
    assert_named(judder)
    assert not judder.json("info")["complete"] and not judder.json("info")["lost"]["damaged_blocks"]


def test_a_damaged_capture_keeps_hints_and_takes_symbols(judder):
    game = recorded(judder)
    data = bytearray(judder.capture.read_bytes())
    data[next(blocks_of(data))[0] + HEADER.size] ^= 1
    judder.capture.write_bytes(data)
    assert_hints(game, judder.capture)
    judder.run("symbolize", judder.capture, "--symbols", game.debug)
    assert_named(judder)
    assert judder.json("info")["lost"]["damaged_blocks"] == 1


def test_names_that_were_lost_do_not_become_new_ones(judder):
    def note_names():
        return [entry["name"] for entry in judder.json("log", "--kind", "value")["entries"]]

    game = recorded(judder)
    data = judder.capture.read_bytes()
    end = list(blocks_of(data))[-1][0]
    # Integers that are named by each of the first 127 strings, of which the capture has far fewer.
    column = b"".join(bytes([4, 48, 1, 0, string]) for string in range(1, 128))
    payload = bytes([len(column) & 127 | 128, len(column) >> 7]) * 2 + column
    notes = sealed([b"\x89BLK", NOTES, 0, len(payload), 0, 0, 0, 0, 127, 0, 0, 0], payload)
    judder.capture.write_bytes(data[:end] + notes[:-1] + b"?" + notes + data[end:])
    before = note_names()
    judder.run("symbolize", judder.capture, "--symbols", game.debug)
    assert_named(judder)
    assert "(name lost)" in before and note_names() == before


@pytest.mark.skipif(not ctypes.util.find_library("debuginfod"), reason="libdebuginfod is optional")
def test_a_server_is_asked_only_on_request(judder):
    game = recorded(judder)
    served = judder.folder / "server" / "buildid" / game.build_id
    served.mkdir(parents=True)
    game.debug.rename(served / "debuginfo")
    game.path.unlink()
    env = {"DEBUGINFOD_URLS": f"file://{judder.folder}/server", "DEBUGINFOD_CACHE_PATH": str(judder.folder / "cache")}
    judder.run("symbolize", judder.capture, env=env)
    assert not paths(judder) and not (judder.folder / "cache").exists()
    judder.run("symbolize", judder.capture, "--debuginfod", env=env)
    assert_named(judder)


def test_what_is_no_capture_or_has_no_symbols_is_refused(judder):
    game = recorded(judder)
    judder.run("convert", judder.capture, "--of", "allocs", "-o", "stacks.folded")
    folded = (judder.folder / "stacks.folded").read_bytes()
    for arguments, message in [(["stacks.folded"], "is not a judder capture"), (["none.judder"], "cannot open"),
                               (["/dev/null"], "is not a plain file"), ([], "name one capture"),
                               ([judder.capture, "--symbols", game.path], "has no symbols"),
                               ([judder.capture, "--symbols", "stacks.folded"], "is not an ELF file"),
                               ([judder.capture, "--debuginfod"], "set DEBUGINFOD_URLS")]:
        assert message in judder.run("symbolize", *arguments, status=2, env={"DEBUGINFOD_URLS": ""}).stderr
    assert (judder.folder / "stacks.folded").read_bytes() == folded
