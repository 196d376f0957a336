"""Tharsis.prof's raw files and Despiker's stream."""
import json
import subprocess
import urllib.request

import pytest

from support.harness import by_name, wait_until
from support.imported import put, refusal, tree, warnings
from support.tharsis import Recorder, chunk

FROM = ("--from", "tharsis")
FRAMES = 6
SLOW = 4


def two_threads():
    """The frames of each thread. Thread 1 starts earlier, and in one frame thread 0's physics is slow."""
    main, audio = Recorder(), Recorder()
    threads = [], []
    for number in range(FRAMES):
        at, physics = 5000 + number * 200_000, 150_000 if number == SLOW else 10_000
        threads[0].append(main.checkpoint() + main.start(at, "frame") + main.start(at, "empty") + main.end(at)
                          + main.start(at, "physics") + main.end(at + physics) + main.end(at + physics + 7))
        threads[1].append(audio.checkpoint() + audio.start(at - 100, "frame") + audio.end(at + 50))
    return threads


def test_raw_files_and_the_stream_give_the_same(judder):
    threads = two_threads()
    paths = [put(judder, b"".join(frames), f"{index}.raw.prof") for index, frames in enumerate(threads)]
    stream = chunk(7, b"") + b"".join(chunk(1, audio) + chunk(0, main) for main, audio in zip(*threads))
    with put(judder, stream).open("rb") as piped:
        answers = [json.loads(judder.run("frames", *files, *FROM, "--format", "json", stdin=piped).stdout)
                   for files in (paths, ["-"])]
    assert answers[0] == answers[1] and answers[0]["worst"] == SLOW
    assert [(frame["start_ns"], frame["duration_ns"]) for frame in answers[0]["frames"]] == [
        (number * 20_000_000, 15_010_700 if number == SLOW else 1_010_700) for number in range(FRAMES)]
    assert tree(judder, *FROM, "--thread", "0") == {
        "frame": (6, 20_004_200, 4200), "frame/empty": (6, 0, 0), "frame/physics": (6, 20_000_000, 20_000_000)}
    assert judder.json("why", *FROM)["spikes"][0]["causes"][0]["name"] == "physics"
    assert [thread["tid"] for thread in judder.json("info", *FROM)["threads"]] == [0, 1]
    assert judder.json("frames", *FROM, "--no-lockstep")["count"] == 2 * FRAMES
    assert "tharsis" in refusal(judder)
    assert "give it alone" in judder.run("info", paths[0], judder.capture, *FROM, status=2).stderr


def test_the_viewer_follows_the_stream_and_a_thread_that_joins_late(judder):
    viewer = judder.start(judder.program, "view", *FROM, "-", "--no-open", "--frameInfo", "frame",
                          "--frameNestLevel", 1, stdin=subprocess.PIPE)
    address, token = viewer.stdout.readline().strip().split("?")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(route):
        with opener.open(f"{address}api/{route}?{token}") as reply:
            return json.load(reply)

    def send(index, frames):
        viewer.stdin.buffer.write(b"".join(chunk(index, frame) for frame in frames))
        viewer.stdin.flush()

    main, audio = two_threads()
    send(0, main)
    wait_until(lambda: get("state")["count"] == FRAMES, "the first thread's frames")
    assert by_name(get("stats"))["frame"]["count"] == FRAMES
    send(1, audio[:2])
    wait_until(lambda: get("state")["count"] == 2, "only the frames that both threads have finished")
    assert get("state")["source"] == "growing" and by_name(get("stats"))["frame"]["count"] == FRAMES + 2
    viewer.stdin.close()
    wait_until(lambda: get("state")["source"] == "complete", "the end")


def test_despikers_options_choose_the_frames(judder):
    put(judder, b"".join(two_threads()[0]))
    for name, level, count, longest in (("physics", 0, 6, 15_000_000), ("NULL", 2, 12, 15_000_000),
                                        ("frame", 1, 6, 15_000_700), ("NULL", 0, 18, 15_000_700)):
        frames = judder.json("frames", *FROM, "--frameInfo", name, "--frameNestLevel", level)
        assert (frames["count"], frames["max_ns"]) == (count, longest)


def test_variables_keep_their_types(judder):
    recorder = Recorder()
    assert Recorder().variable(0, "", "f", 59.5)[1:7] == bytes.fromhex("03c2dc818080")
    values = [("i", -1), ("I", 2**32 - 2), ("f", 59.5)]
    put(judder, b"".join(recorder.variable(10 + at, code, code, value) for at, (code, value) in enumerate(values)))
    assert [(entry["time_ns"], entry["name"], entry["value"]) for entry in judder.json("log", *FROM)["entries"]] == [
        (100 * at, code, value) for at, (code, value) in enumerate(values)]


def test_zones_span_chunks_and_open_ones_end_with_their_thread(judder):
    main, other = Recorder(), Recorder()
    start = main.start(10, "long")
    put(judder, chunk(2, start[:2]) + chunk(5000, b"anything") + chunk(2, main.checkpoint() + start[2:])
        + chunk(0, other.start(10, "other") + other.end(900))
        + chunk(2, main.checkpoint() + main.start(20, "inner") + main.end(50)))
    assert tree(judder, *FROM) == {"long": (1, 4000, 1000), "long/inner": (1, 3000, 3000), "other": (1, 89000, 89000)}
    assert len(judder.json("info", *FROM)["threads"]) == 3
    [warning] = warnings(judder, *FROM)
    assert "1 chunk with a thread index of 1024 or more" in warning


def test_a_cut_keeps_the_whole_events(judder):
    recorder = Recorder()
    whole = recorder.start(1, "a") + recorder.end(9)
    rest = recorder.start(5000, "lost")
    for content in (whole + rest[:2], whole + rest[:3], whole + rest[:-1], chunk(0, whole) + b"\0\0\0",
                    chunk(0, whole + rest)[:-len(rest)]):
        put(judder, content)
        assert tree(judder, *FROM) == {"a": (1, 800, 800)}
        [warning] = warnings(judder, *FROM)
        assert "cut short" in warning


@pytest.mark.parametrize("content, message", [
    (b"\x02\x05", "offset 1: Tharsis has no event of kind 5"),
    (b"\x02\x41\x81\x01", "offset 1: a byte of a time or value lacks its high bit"),
    (b"\x04\x09\x80\x80\x80\x80\x80", "offset 0: a variable has the unknown type 9"),
    (chunk(0, b"\x02\x41\x81") + chunk(0, b"\x02"), "offset 9: an event reaches past the end of its chunk"),
    (chunk(0, b"\x22\x89") + chunk(0, b"\x22\x81"), "offset 18: the thread's time goes back by 800 ns"),
    (b"\x01\x03\x01a" * 16_001, "deeper than the limit of 16,000")], ids=range(6))
def test_malformed_events_are_refused_with_their_offset(judder, content, message):
    put(judder, content)
    assert message in refusal(judder, *FROM)
