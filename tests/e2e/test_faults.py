"""What is left when the program, the recorder, the disk or the file fails."""
import ctypes
import json
import random
import resource
import signal
import struct

import pytest

from harness import SOURCE, TIMEOUT_S, by_name
from recorded import ZONES_ONLY, Session, losses, notes, wait_for_report, zones
from script import MS, Script

REPORTS = [["info"], ["frames"], ["frames", "--frame-depth", "1"], ["why", "--budget", "1us"], ["stats"],
           ["stats", "--view", "tree", "--by", "thread"], ["log"]]
FILE_HEADER_BYTES = 12
HEADER = struct.Struct("<4sHHIIqqqIIII")
TYPE, SERIES, PAYLOAD_BYTES, TRACK, FIRST_NS, LAST_NS, TOTAL, COUNT, OPEN_ZONES, PAYLOAD_CHECK = range(1, 11)
MARKS, ZONES = 5, 9


@pytest.fixture
def program(judder):
    return judder.build("record_scenarios.c")


def blocks_of(data):
    """Yields the offset, header fields and payload of each block, as docs/format.md describes them."""
    at = FILE_HEADER_BYTES
    while at < len(data):
        fields = list(HEADER.unpack_from(data, at))
        start = at + HEADER.size
        yield at, fields, data[start:start + fields[PAYLOAD_BYTES]]
        at = start + fields[PAYLOAD_BYTES]


def check_reports_survive(judder, case):
    for report, *options in REPORTS:
        result = judder.run(report, judder.capture, "--format", "json", *options, status=None)
        assert result.returncode in (0, 2), (case, report, options, result.stderr)
        if result.returncode == 0:
            assert "lost" in json.loads(result.stdout)
        else:
            assert result.stderr.startswith("judder: ")


@pytest.mark.parametrize("deadly", [signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT])
def test_dead_program_loses_nothing(judder, program, deadly):
    judder.record(program, "dies", env={"DEADLY_SIGNAL": str(deadly.value)}, status=128 + deadly)
    assert zones(judder) == {"doomed": (1, 1), "doomed/finished": (100000, 0), "doomed/work": (3, 0),
                             "doomed/innermost": (1, 1), "asleep": (1, 1), "pending": (1, 1)}
    assert notes(judder)[-1] == ("error", None, "dying")
    info = judder.json("info")
    assert info["complete"] and info["frames"] == 3 and not losses(judder)
    assert "Unfinished" in judder.text("stats")


@pytest.mark.parametrize("case", ["dropping", "lossless", "already waiting"])
def test_program_outlives_a_killed_recorder(judder, program, case):
    flags = [] if case == "dropping" else ["--lossless"]
    session = Session(judder, program, "outlasts_recording", flags=flags)
    session.reach("running")
    wait_for_report(judder, "log", lambda log: len(log["entries"]) == 3)
    wait_for_report(judder, "info", lambda info: info["frames"] == 3)
    wait_for_report(judder, "stats", lambda stats: stats["unfinished"] == 1 and stats["count"] == 4)
    if case == "already waiting":
        session.freeze_recorder()
        session.go_on_until_stalled()
    session.recorder.kill()
    session.recorder.wait(TIMEOUT_S)
    assert session.finish(status=-signal.SIGKILL) == ("gate 0\n", "")
    assert not judder.json("info")["complete"]
    assert zones(judder) == {"whole life": (1, 1), "whole life/work": (3, 0)}
    assert "cut short" in judder.run("stats", judder.capture).stderr


def test_full_disk_keeps_what_was_written(judder, program):
    limit = 200000
    session = Session(judder, program, "fills_the_disk", flags=[*ZONES_ONLY, "--lossless"],
                      preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    session.reach("ready")
    wait_for_report(judder, "stats", lambda stats: stats["count"] == 3)
    session.go_on()
    session.reach("full")
    warning = session.recorder.stderr.readline()
    assert f"cannot write {judder.capture}: File too large" in warning and "the program runs on" in warning
    assert session.recorder.poll() is None, "a launcher would take the recorder's end for the program's"
    session.finish(status=2)
    assert judder.capture.stat().st_size == limit
    info = judder.json("info")
    assert not info["complete"] and info["frames"] == 3 and not losses(judder)
    assert zones(judder) == {"work": (3, 0)}


def test_disk_that_is_full_from_the_start(judder):
    result = judder.run("record", "-o", "/dev/full", "--", "echo", "ran", status=2)
    assert result.stdout == "ran\n" and "cannot write /dev/full: No space left on device" in result.stderr


def test_end_without_a_begin_is_counted_and_reported(judder, program):
    judder.record(program, "stray_ends")
    assert zones(judder) == {"balanced": (1, 0), "later": (1, 0)}
    assert losses(judder) == {"stray_ends": 3}
    assert "3 ends without a begin" in judder.run("stats", judder.capture).stderr


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("part", ["chunks", "links", "slots", "bits", "names", "header", "counts", "all"])
def test_recorder_distrusts_shared_memory(judder, part, seed):
    scribbler = judder.build("record_scribbler.c", f"-I{SOURCE}/src")
    session = Session(judder, scribbler, part, seed, flags=[*ZONES_ONLY, *["--lossless"] * (seed % 2)])
    session.reach("ready")
    wait_for_report(judder, "log", lambda log: log["entries"])
    assert session.finish() == ("", "")
    info = judder.json("info")
    assert info["complete"] and not info["lost"]["damaged_blocks"] and info["lost"]["events"] >= 0
    assert ("info", None, "still sane") in notes(judder)
    if part in ("chunks", "header", "counts"):
        assert "overwrote judder's shared memory" in judder.run("info", judder.capture).stderr
    if part == "counts":
        assert info["lost"]["events"] == 0
    check_reports_survive(judder, (part, seed))


@pytest.mark.parametrize("place", ["header", "payload"])
def test_damaged_marks_make_no_false_frame(judder, program, place):
    session = Session(judder, program, "three_bursts", flags=ZONES_ONLY)
    for marks in 4, 8, 12:
        session.reach("quiet")
        wait_for_report(judder, "info", lambda info: info["frames"] == marks - 1)
        session.go_on()
    session.finish()
    frames = [(frame["start_ns"], frame["duration_ns"]) for frame in judder.json("frames")["frames"]]
    data = bytearray(judder.capture.read_bytes())
    fifth_mark_ns = frames[4][0]
    at = next(at for at, fields, _ in blocks_of(data)
              if (fields[TYPE], fields[FIRST_NS]) == (MARKS, fifth_mark_ns))
    data[at + (8 if place == "header" else HEADER.size)] ^= 1
    judder.capture.write_bytes(data)

    left = [(frame["start_ns"], frame["duration_ns"]) for frame in judder.json("frames")["frames"]]
    assert set(frames[:3] + frames[8:]) <= set(left) < set(frames)
    assert losses(judder) == {"damaged_blocks": 1}
    assert "skipped 1 damaged block" in judder.run("frames", judder.capture).stderr
    assert zones(judder) == {"work": (9, 0)}


def test_damaged_zones_cost_only_their_block(judder):
    script = Script()
    thread = script.thread("main")
    with thread.zone("outer"):
        for _ in range(100000):
            thread.work("inner", MS)
    script.write(judder)
    data = bytearray(judder.capture.read_bytes())
    at, fields, _ = [block for block in blocks_of(data) if block[1][TYPE] == ZONES][1]
    data[at + HEADER.size] ^= 1
    judder.capture.write_bytes(data)
    assert zones(judder) == {"outer": (1, 0), "outer/inner": (100000 - fields[COUNT], 0)}
    assert losses(judder) == {"damaged_blocks": 1}
    # A range is read without checking the zones outside it.
    before, across = (judder.json("stats", "--time", span) for span in ("0s-1s", "0s-101s"))
    assert before["lost"]["damaged_blocks"] == 0 and by_name(before)["inner"]["count"] == 1000
    assert across["lost"]["damaged_blocks"] == 1 and across["rows"] == judder.json("stats")["rows"]


@pytest.fixture
def rich_capture(judder):
    judder.record("sh", "-c", '"$0"; "$1" pauses; "$1" fibers; "$1" async_spans',
                  judder.build("probe_features.c"), judder.build("probe_scenarios.c"))
    return judder.capture.read_bytes()


def test_damage_and_truncation_crash_no_report(judder, rich_capture):
    for seed in range(30):
        rng = random.Random(seed)
        data = bytearray(rich_capture)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(FILE_HEADER_BYTES, len(data))
            data[at:at + rng.choice([0, 1, 100])] = rng.randbytes(rng.choice([0, 1, 100]))
        judder.capture.write_bytes(data[:rng.randrange(len(data))] if seed % 2 else data)
        check_reports_survive(judder, seed)


def checksum(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return function(bytes(data), ctypes.c_size_t(len(data))) & 0xffffffff


def sealed(fields, payload):
    fields[PAYLOAD_CHECK] = checksum(payload)
    header = HEADER.pack(*fields)[:-4]
    return header + struct.pack("<I", checksum(header)) + payload


def test_nonsense_with_right_checksums_crashes_no_report(judder, rich_capture):
    start = rich_capture[:FILE_HEADER_BYTES]
    assert start + b"".join(sealed(*block[1:]) for block in blocks_of(rich_capture)) == rich_capture
    for seed in range(40):
        rng = random.Random(seed)
        data = bytearray(start)
        for _, fields, payload in blocks_of(rich_capture):
            payload = bytearray(payload)
            if payload and rng.random() < 0.4:
                payload[rng.randrange(len(payload))] = rng.choice([0, 1, 2, 0x7f, 0xff, rng.randrange(256)])
            if rng.random() < 0.1:
                field, largest = rng.choice([(TYPE, 12), (TRACK, 2**18), (FIRST_NS, 2**61), (LAST_NS, 2**61),
                                             (TOTAL, 2**63 - 1), (COUNT, 2**32 - 1), (OPEN_ZONES, 2**32 - 1)])
                fields[field] = rng.choice([0, rng.randrange(12), largest])
            data += sealed(fields, payload) * rng.choice([0, 2, *[1] * 20])
        judder.capture.write_bytes(data)
        check_reports_survive(judder, seed)


@pytest.mark.parametrize("content, cause", [
    (None, "No such file"), (b"", "is empty"), (b"some text that goes on", "not a judder capture"),
    (b"\x89JUDD", "cut short"), (b"\x89JUDDER\n\x63\0\0\0", "version 99"), ("folder", "Is a directory")])
def test_wrong_missing_or_empty_file_names_the_cause(judder, content, cause):
    if content == "folder":
        judder.capture.mkdir()
    elif content is not None:
        judder.capture.write_bytes(content)
    for report in "info", "frames", "why", "stats", "log":
        result = judder.run(report, judder.capture, status=2)
        assert result.stdout == "" and cause in result.stderr and str(judder.capture) in result.stderr
