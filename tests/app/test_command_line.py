import csv
import io
import json
import subprocess

import pytest

from support.script import MS, Script

REPORTS = ["info", "frames", "why", "stats", "log"]
HOSTILE_NAMES = ["=1+1", "@sum", 'a,"b"', "\x1b[2Jwipe", "back\u202ewards", "caf\udce9", "%s%n", "日本語"]


@pytest.fixture
def hostile(judder):
    script = Script()
    main = script.thread("\x1b]0;title\x07")
    main.mark()
    for frame in range(100):
        main.work(HOSTILE_NAMES[frame // 12] if frame % 12 == 5 else "usual", (9 if frame % 12 == 5 else 1) * MS)
        main.mark()
    script.write(judder)
    return judder


@pytest.mark.parametrize("report", REPORTS)
def test_names_stay_text_in_every_format(hostile, report):
    for output in (hostile.text(report), hostile.text(report, "--format", "csv")):
        assert not set(output) & set("\x1b\x07\u202e")
    rows = list(csv.reader(io.StringIO(hostile.text(report, "--format", "csv"))))
    assert len({len(row) for row in rows}) == 1
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]
    assert hostile.json(report)["lost"]["events"] == 0


def test_json_keeps_names_exact(hostile):
    names = {row["name"] for row in hostile.json("stats")["rows"]}
    assert names == {"usual", "caf\\xe9", *HOSTILE_NAMES} - {"caf\udce9"}
    assert len(hostile.json("stats", "--limit", "2")["rows"]) == 2


def test_a_capture_can_come_through_a_pipe(hostile):
    piped = hostile.execute("sh", "-c", 'cat "$1" | "$0" frames - --format json', hostile.program, hostile.capture)
    assert json.loads(piped.stdout) == hostile.json("frames")


def test_a_suggested_command_runs_as_printed(hostile):
    awkward = hostile.capture.rename(hostile.folder / "my $game's run.judder")
    last_line = hostile.run("why", awkward, "--frame-depth", "1").stdout.splitlines()[-1]
    command = last_line.split(": ", 1)[1]
    answer = hostile.execute("/bin/sh", "-c", command, env={"PATH": str(hostile.program.parent)})
    assert answer.stdout.startswith("Frame 5 took 9")


@pytest.mark.parametrize("options, cause", [
    (["--frames", "9-2"], "--frames"), (["--frames", "x"], "--frames"), (["--skip", "5"], "unit"),
    (["--format", "xml"], "json"), (["--thread", "nobody"], "nobody"), (["--budget", "0ms"], "--budget"),
    (["--frame-depth", "0"], "--frame-depth"), (["--frame-zone", "nothing"], "nothing"), (["--nope"], "--nope"),
    (["-x"], "-x"), (["--budget"], "needs a value"), (["--lockstep=1"], "no value"), (["--bud", "1ms"], "--budget"),
    (["second.judder"], "one capture"), (["--view", "tree"], "--view")])
def test_bad_usage_names_its_cause(hostile, options, cause):
    result = hostile.run("why", hostile.capture, *options, status=2)
    assert cause in result.stderr and not result.stdout


def test_help_and_unknown_commands(judder):
    overview = judder.run("--help").stdout
    for command in ["record", *REPORTS]:
        assert f"  {command} " in overview
        assert judder.run(command, "--help").stdout.startswith(f"Usage: judder {command} ")
        assert judder.run(command, status=2).stderr.startswith("judder: name a ")
    assert "  doctor " in overview
    assert "'wy'" in judder.run("wy", status=2).stderr


def test_a_result_that_cannot_be_written_is_an_error(hostile):
    with open("/dev/full", "w") as full:
        result = hostile.run("frames", hostile.capture, stdout=full, stderr=subprocess.PIPE, status=2)
    assert "No space left" in result.stderr
