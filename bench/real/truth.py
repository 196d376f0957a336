"""What a recorded program wrote down about its hitches, and which frames those were."""
from dataclasses import dataclass
from typing import Iterable

Span = tuple[int, int]
IDLE = "idle"  # is no hitch, but a time in which the client sent nothing


@dataclass
class Truth:
    """Lines are `PLANT START_NS END_NS`, on any one clock, or `NAME VALUE` for a port or a pid."""

    spans: dict[str, list[Span]]
    values: dict[str, str]
    pauses: list[Span]

    @classmethod
    def parse(cls, text: str) -> "Truth":
        truth = cls({}, {}, [])
        for name, *rest in map(str.split, text.splitlines()):
            if len(rest) == 1:
                truth.values[name] = rest[0]
            else:
                truth.spans.setdefault(name, []).append((int(rest[0]), int(rest[1])))
        truth.pauses = truth.spans.pop(IDLE, [])
        return truth


def longest(spans: Iterable[Span], count: int) -> list[Span]:
    return sorted(spans, key=lambda span: span[0] - span[1])[:count]


def best_match(span: Span, shift_ns: int, frames: list[Span]) -> tuple[float, Span]:
    """The frame that is most like the span, and their overlap as a share of their union."""
    start, end = span[0] + shift_ns, span[1] + shift_ns
    return max((((min(end, frame[1]) - max(start, frame[0])) / (max(end, frame[1]) - min(start, frame[0])), frame)
                for frame in frames if frame[0] < end and start < frame[1]), default=(0, (0, 0)))


def find_shift(truth: Truth, frames: Iterable[Span]) -> tuple[int, list[Span]]:
    """A capture counts time from its own start, so this seeks the one shift that lays all hitches best over frames.

    It also returns the frames that may be hitches.
    """
    spans = [span for plant in truth.spans.values() for span in plant]
    # A hitch may last about as long as an ordinary frame, so those are left out. Up to half of all frames are slow.
    durations = sorted(end - start for start, end in frames)
    candidates = [frame for frame in longest(frames, 400) if frame[1] - frame[0] > 1.5 * durations[len(durations) // 4]]
    shifts = [frame[side] - span[side] for span in longest(spans, 12) for frame in candidates[:30] for side in (0, 1)]
    return max(shifts, key=lambda shift: sum(best_match(span, shift, candidates)[0] for span in spans),
               default=0), candidates


def find_frames(truth: Truth, frames: dict[Span, int]) -> dict[str, set[int]]:
    """The numbers of each plant's frames."""
    shift_ns, candidates = find_shift(truth, frames)
    matches = {name: [best_match(span, shift_ns, candidates) for span in plant] for name, plant in truth.spans.items()}
    return {name: {frames[frame] for share, frame in found if share > 0.1} for name, found in matches.items()}
