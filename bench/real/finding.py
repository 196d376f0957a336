"""Holds the frames that judder found by itself against what the client or the program measured."""
import os
from dataclasses import dataclass
from pathlib import Path

from measure import Scoreboard, report
from real.case import Case
from real.truth import Span, Truth, best_match, find_shift

LEAST_STALL_NS = 10_000_000


def spans_of(capture: Path, *options: str) -> list[Span]:
    return [(row["start_ns"], row["start_ns"] + row["duration_ns"])
            for row in report("frames", capture, *options)["frames"]]


def complain(capture: Path, what: str) -> None:
    if os.environ.get("JUDDER_BENCH_VERBOSE"):
        print(f"MISSED {capture.stem}: {what}", flush=True)


@dataclass
class Findings:
    cases: int = 0
    framed: int = 0
    periods: int = 0
    right_periods: int = 0
    stalls: int = 0
    found_stalls: int = 0
    pauses: int = 0
    spiking_pauses: int = 0

    def add(self, case: Case, capture: Path) -> None:
        truth = Truth.parse(capture.with_suffix(".truth").read_text())
        summary = report("frames", capture, "--limit", "1")
        self.cases += 1
        self.framed += summary["count"] >= 50
        if summary["count"] < 50:
            complain(capture, f"{summary['count']} frames")
        if case.period_ns:
            period_ns = summary.get("loop", {}).get("period_ns") or 0
            self.periods += 1
            self.right_periods += abs(period_ns - case.period_ns) <= case.period_ns / 10
            if abs(period_ns - case.period_ns) > case.period_ns / 10:
                complain(capture, f"a period of {period_ns} ns")
        if case.has_client:
            self.add_stalls(truth, capture, summary)

    def add_stalls(self, truth: Truth, capture: Path, summary: dict[str, object]) -> None:
        spikes = spans_of(capture, "--slow") if summary["count"] else []
        shift_ns = find_shift(truth, spans_of(capture))[0] if spikes else 0
        if "requests" in summary:  # The report offers these.
            spikes += spans_of(capture, "--slow", "--frame-source", "request")
        for plant, spans in truth.spans.items():
            for start, end in (span for span in spans if span[1] - span[0] > LEAST_STALL_NS):
                first, last = best_match((start, end), shift_ns, spikes)[1]
                is_found = abs((last - first) - (end - start)) <= (end - start) / 10
                self.stalls += 1
                self.found_stalls += is_found
                if not is_found:
                    complain(capture, f"{plant} took {(end - start) / 1e6:.1f} ms, not {(last - first) / 1e6:.1f} ms")
        for pause in truth.pauses:
            is_spike = best_match(pause, shift_ns, spikes)[0] > 0.25
            self.pauses += 1
            self.spiking_pauses += is_spike
            if is_spike:
                complain(capture, "idle time is a spike")

    def show(self, board: Scoreboard, suffix: str) -> None:
        for what, count, total, least, most in (
                ("programs that get frames", self.framed, self.cases, 100, None),
                ("periods within 10 %", self.right_periods, self.periods, 100, None),
                ("clients' stalls within 10 %", self.found_stalls, self.stalls, 100, None),
                ("idle times that are spikes", self.spiking_pauses, self.pauses, None, 0)):
            if total:
                board.show(f"{what}, {suffix}", 100 * count / total, "%", at_least=least, at_most=most,
                           note=f"{count} of {total}")
