"""Grades what `judder why` printed about a planted hitch."""
import re
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

LINES_READ = 8
WAITED = r"\b(waited|waits|slept|sleeps|blocked)\b"
COMPUTED = r"\b(computed|computes)\b|\(cpu\)"
# A thread that only computes may truly wait for these too.
INCIDENTAL = r"processor|run queue|vsync|refresh"
MS_IN = {"us": 0.001, "µs": 0.001, "ms": 1, "s": 1000}


class Grade(Enum):
    RIGHT = "right"
    USELESS = "useless"
    WRONG = "wrong"


class State(Enum):
    COMPUTES = auto()
    WAITS = auto()  # and nothing in the recording computes for it
    WAITS_FOR_WORK = auto()
    PREEMPTED = auto()
    STARVED = auto()  # preempted, or waiting for threads that are
    MIXED = auto()


@dataclass
class Hitch:
    """`facts` are regular expressions that must all match. In them, `<name>` stands for a value of the truth.

    `plant` is its name in the truth; where a function is at fault, it is that function's.
    `needs` names an ability that judder lacks so far. `outranks` is a plant whose cause must come later.
    """

    plant: str
    state: State
    facts: list[str]
    needs: str = ""
    is_pattern: bool = False
    outranks: str = ""
    spans_turns: bool = False  # so the report offers `--frame-source request`


@dataclass
class Cause:
    text: str
    kind: str
    frames: set[int]


@dataclass
class Evidence:
    """One recording: what `why` said, and what really happened."""

    text: str
    causes: list[Cause]
    frames: dict[str, set[int]]
    longest_ms: dict[str, float]
    values: dict[str, str]
    innocents: list[str]

    def says(self, pattern: str, cause: Cause) -> bool:
        filled = re.sub(r"<(\w+)>", lambda name: rf"\b{self.values[name[1]]}\b", pattern)
        return bool(re.search(filled, " ".join(cause.text.split()), re.IGNORECASE))


@dataclass
class Verdict:
    grade: Grade
    reason: str
    causes: list[Cause]


def read_causes(text: str, groups: list[dict[str, Any]]) -> list[Cause]:
    """The first lines of each numbered cause, with the frames of its group."""
    blocks = re.findall(r"^ ?\d+\. .*(?:\n(?:[ \t].*)?$)*", text, re.MULTILINE)
    return [Cause("\n".join(block.splitlines()[:LINES_READ]).rstrip(), group.get("kind") or "",
                  set(group.get("frames", []))) for block, group in zip(blocks, groups)]


def claims(verb: str, cause: Cause, at_least_ms: float) -> bool:
    """Whether the heading has the verb, or a later clause gives it that much time."""
    for number, line in enumerate(cause.text.splitlines()):
        for clause in re.split(r"[;.] ", line):
            if (found := re.search(verb, clause)) and not re.search(INCIDENTAL, clause):
                time = re.search(r"([\d.]+) (us|µs|ms|s)\b", clause[found.end():])
                if number == 0 or time and float(time[1]) * MS_IN[time[2]] >= at_least_ms:
                    return True
    return False


def falsehood(hitch: Hitch, cause: Cause, evidence: Evidence) -> str:
    length_ms = evidence.longest_ms[hitch.plant]
    if hitch.state in (State.COMPUTES, State.PREEMPTED):
        if cause.kind in ("blocked", "lock") or hitch.state == State.COMPUTES and claims(WAITED, cause, length_ms / 4):
            return "claims a wait that did not happen"
    if hitch.state in (State.WAITS, State.WAITS_FOR_WORK, State.PREEMPTED, State.STARVED):
        if cause.kind == "cpu" or hitch.state == State.WAITS and claims(COMPUTED, cause, length_ms / 2):
            return "claims computing where it waited"
    others = [rf"\b{plant}\b" for plant in evidence.frames if plant != hitch.plant]
    return next((f"blames {name}" for name in evidence.innocents + others if evidence.says(name, cause)), "")


def causes_of(hitch: Hitch, evidence: Evidence) -> tuple[list[Cause], set[int]]:
    """The causes that stand for the hitch, the one with most of its frames first, and the frames that count."""
    frames = evidence.frames.get(hitch.plant, set())
    if hitch.state not in (State.PREEMPTED, State.STARVED):
        # The machine may really have taken the processor in a few of them.
        disturbed = {frame for cause in evidence.causes if cause.kind == "preempted" for frame in cause.frames & frames}
        frames = frames - disturbed if 2 * len(disturbed) < len(frames) else frames
    causes = [cause for cause in evidence.causes if cause.frames & frames]
    if hitch.is_pattern and frames and not causes:
        causes = [cause for cause in evidence.causes if not cause.frames and evidence.says(hitch.facts[0], cause)]
    return sorted(causes, key=lambda cause: -len(cause.frames & frames)), frames


def shortcoming(hitch: Hitch, causes: list[Cause], frames: set[int], evidence: Evidence) -> str:
    cause = causes[0]
    if missing := [fact for fact in hitch.facts if not evidence.says(fact, cause)]:
        return "lacks " + " and ".join(f"/{fact}/" for fact in missing)
    if len(causes) > 1:
        return f"split over {len(causes)} causes"
    if not hitch.is_pattern and 2 * len(cause.frames & frames) < len(frames):
        return "lists under half of its frames"
    for plant, other_frames in evidence.frames.items():
        if plant != hitch.plant and cause.frames & other_frames - frames:
            return f"holds frames of {plant}"
    earlier = evidence.causes[:evidence.causes.index(cause)]
    if any(other.frames & evidence.frames.get(hitch.outranks, set()) for other in earlier):
        return f"comes after {hitch.outranks}"
    return ""


def grade(hitch: Hitch, evidence: Evidence) -> Verdict:
    causes, frames = causes_of(hitch, evidence)
    if not causes:
        if (hitch.is_pattern or not evidence.causes) and re.search(r"level changes|changes? of level", evidence.text):
            return Verdict(Grade.WRONG, "no cause, and a change of level that did not happen", [])
        return Verdict(Grade.USELESS, "no cause lists its frames" if frames else "no frame holds it", [])
    for cause in causes:
        if reason := falsehood(hitch, cause, evidence):
            return Verdict(Grade.WRONG, reason, causes)
    reason = shortcoming(hitch, causes, frames, evidence)
    return Verdict(Grade.USELESS if reason else Grade.RIGHT, reason, causes)
