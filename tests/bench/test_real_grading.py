"""The grader of the benchmark `real` can give each grade, and for the right reasons."""
import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "bench"))
from real.grading import Evidence, Grade, Hitch, State, grade, read_causes  # noqa: E402
from real.truth import Truth, find_frames  # noqa: E402

SAVE = Hitch("save_game", State.WAITS, ["save_game", r"save\.dat"])
PATH = Hitch("find_path", State.COMPUTES, ["find_path"])
SAVED = "save_game waited 90 ms for save.dat"


def judge(hitch, *causes, after=""):
    """Each cause is its text, its frames, and perhaps its kind."""
    text = "".join(f"{number}. {cause[0]}\n\n" for number, cause in enumerate(causes, 1))
    groups = [{"frames": cause[1], "kind": cause[2] if cause[2:] else None} for cause in causes]
    evidence = Evidence(text + after, read_causes(text + after, groups),
                        {"save_game": {10, 30, 50}, "find_path": {20, 40}}, {"save_game": 30, "find_path": 30},
                        {"idler": "812"}, ["<idler>"])
    return grade(hitch, evidence).grade


@pytest.mark.parametrize("hitch, causes", [
    (SAVE, [(SAVED, [10, 30, 50, 77])]),
    (SAVE, [("noise", [5]), ("save_game cost 90 ms" + "\n   more" * 6 + "\n   save.dat, pid 8123", [10, 30])]),
    (SAVE, [(SAVED, [10, 30]), ("Not this program", [50], "preempted")]),
    (PATH, [("find_path cost 60 ms\n   It waited 20 ms for a processor.", [20, 40])])])
def test_right(hitch, causes):
    assert judge(hitch, *causes) == Grade.RIGHT


@pytest.mark.parametrize("causes", [
    [],
    [("save_game waited 90 ms", [10, 30, 50])],
    [("save_game cost 90 ms" + "\n   more" * 7 + "\n   save.dat", [10, 30, 50])],
    [(SAVED, [10])],
    [(SAVED, [10, 30]), (SAVED, [50])],
    [(SAVED, [10, 20, 30, 50])]])
def test_useless(causes):
    assert judge(SAVE, *causes, after="For save.dat, see elsewhere.") == Grade.USELESS


@pytest.mark.parametrize("hitch, cause", [
    (PATH, ("find_path waited 60 ms", [20, 40])),
    (PATH, ("find_path cost 60 ms\n   Besides, it slept for 16 ms.", [20, 40])),
    (PATH, ("save_game cost 60 ms", [20, 40])),
    (SAVE, ("save_game cost 90 ms\n   It computed for 30 ms in save.dat.", [10, 30, 50])),
    (SAVE, (SAVED + "\n   held by pid 812", [10, 30, 50]))])
def test_wrong(hitch, cause):
    assert judge(hitch, cause) == Grade.WRONG


def test_patterns():
    uneven = Hitch("find_path", State.COMPUTES, ["every second frame"], is_pattern=True)
    assert judge(uneven, ("Every second frame is slow", [])) == Grade.RIGHT
    assert judge(uneven, after="No spikes.") == Grade.USELESS
    assert judge(uneven, after="No spikes. At frame 9 the level changes.") == Grade.WRONG


def test_order():
    recurring = Hitch("find_path", State.COMPUTES, ["find_path"], outranks="save_game")
    causes = [("find_path cost 60 ms", [20, 40]), (SAVED, [10])]
    assert judge(recurring, *causes) == Grade.RIGHT
    assert judge(recurring, *reversed(causes)) == Grade.USELESS


def test_frames_are_found_on_another_clock_and_beside_noise():
    frames, start = {}, 0
    for index in range(40):
        end = start + {3: 300, 10: 60, 20: 70, 30: 60}.get(index, 16)
        frames[start, end], start = index, end
    starts = {index: span[0] + 999000 for span, index in frames.items()}
    lines = [f"{plant} {starts[index] + 2} {starts[index] + 55}" for plant, index in (("a", 10), ("b", 20), ("a", 30))]
    assert find_frames(Truth.parse("\n".join(lines)), frames) == {"a": {10, 30}, "b": {20}}


def test_a_hitch_as_long_as_an_ordinary_frame_is_laid_over_the_slow_one():
    frames = {(0, 17): 0, (17, 34): 1, (34, 67): 2, (67, 84): 3, (84, 101): 4}
    assert find_frames(Truth.parse("a 535 553"), frames) == {"a": {2}}
