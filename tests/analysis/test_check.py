"""`check`: budgets on exact and on real captures, and baselines on seeded runs with planted changes."""
import csv
import io
import json
import random

import pytest

from support.script import BLOCKED, MS, US, Script

STATUSES = {"pass": 0, "fail": 1, "inconclusive": 3}


def check(judder, *options, capture=None):
    result = judder.run("check", capture or judder.capture, "--format", "json", *options, status=None)
    assert result.returncode != 2, result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == STATUSES[report["verdict"]]
    return report


def budgets(judder, rules, *options):
    findings = check(judder, *(word for rule in rules for word in ("--budget", rule)), *options)["findings"]
    return {finding["rule"]: (finding["verdict"], finding["value"]) for finding in findings}


def hundred_frames(judder, extra=lambda main: None):
    """Frame i takes i + 1 ms: 100 us in `ns::step<3>`, which calls itself and `leaf`, and `load` in every tenth."""
    script = Script()
    main = script.thread("main")
    main.mark()
    for frame in range(100):
        start = main.now
        with main.zone("ns::step<3>"):
            main.work("ns::step<3>", 30 * US)
            main.work("leaf", 70 * US)
        if frame % 10 == 9:
            main.work("load", frame * US)
        main.now = start + (frame + 1) * MS
        main.mark()
    extra(main)
    script.write(judder)


def test_outer_scopes_may_be_left_out_of_a_name(judder):
    hundred_frames(judder, lambda main: [main.work(name, MS) for name in ("a.Game.save", "b::save", "autosave")])
    assert budgets(judder, ["step<3>: max <= 1ms", "Game.save: total <= 2ms"]) == {
        "step<3>: max <= 1ms": ("pass", 100 * US), "Game.save: total <= 2ms": ("pass", MS)}
    refusal = judder.run("check", judder.capture, "--budget", "save: total <= 2ms", status=2).stderr
    assert refusal.endswith("give one of them whole: a.Game.save, b::save\n")


def test_budgets_measure_exactly(judder):
    hundred_frames(judder)
    expected = {
        "p99<=99ms": ("pass", 99 * MS), "p99<99ms": ("fail", 99 * MS), "p99.5 <= 99 ms": ("fail", 100 * MS),
        "median<=1s": ("pass", 50 * MS), "mean<=50ms": ("fail", 50500 * US), "time>=1ms": ("pass", MS),
        "total<=6s": ("pass", 5050 * MS), "frames>=101": ("fail", 100), "ns::step<3>:max<=100us": ("pass", 100 * US),
        "ns::step<3>: mean self<=29us": ("fail", 30 * US), "ns::step<3>:calls<=1": ("fail", 2),
        "ns::step<3>:p50 call<=30us": ("pass", 30 * US), "load:p50<=1us": ("fail", 49 * US),
        "load:mean calls<=0.1": ("pass", 0.1), "load:total<=1ms": ("pass", 540 * US)}
    assert budgets(judder, expected) == expected
    assert budgets(judder, ["max<=20ms", "load:max<=1s"], "--frames", "10-15") == {
        "max<=20ms": ("pass", 16 * MS), "load:max<=1s": ("inconclusive", None)}
    finding, = check(judder, "--budget", "load:max<=90us")["findings"]
    assert (finding["name"], finding["frame"], finding["limit"], finding["unit"]) == ("load", 99, 90 * US, "ns")
    text = judder.run("check", judder.capture, "--budget", "max<=98ms", status=1).stdout
    assert "2 of 100 frames" in text and "--frame 99" in text and text.endswith("Verdict: fail\n")
    row, = csv.DictReader(io.StringIO(judder.text("check", "--budget", "max<=1s", "--format", "csv")))
    assert (row["verdict"], row["value"]) == ("pass", str(100 * MS))


def test_overlapping_frames_keep_to_their_threads(judder):
    script = Script()
    for name, query_ns in ("a", MS), ("b", 2 * MS):
        worker = script.thread(name)
        for _ in range(5):
            with worker.zone("request"):
                worker.work("query", query_ns)
                worker.idle(3 * MS - query_ns)
    script.write(judder)
    assert budgets(judder, ["query:max<=2ms", "query:min>=1ms"], "--frame-zone", "request") == {
        "query:max<=2ms": ("pass", 2 * MS), "query:min>=1ms": ("pass", MS)}


def test_a_file_of_budgets_reads_as_it_was_saved(judder):
    hundred_frames(judder)
    file = judder.folder / "budgets"
    for text in (b"p99<=99ms\nload:max<=90us",
                 "\ufeff# Größe: p1<=0\r\n\r\n\tP99\u00a0≤ 99 MS  # why: x\r\n'\"load\" : max <= 90µs'\r\n".encode(),
                 "# Größe\rp99<=99ms\rload:max<=90us\r".encode("latin-1")):
        file.write_bytes(text)
        findings = check(judder, "--budget-file", file)["findings"]
        assert [(one["name"], one["limit"], one["verdict"]) for one in findings] == [
            ("", 99 * MS, "pass"), ("load", 90 * US, "fail")]
    for text, cause in (("p99<=1ms".encode("utf-16"), "UTF-16"), (b"# nothing\n", "no budget"),
                        (b"p99<=1ms\r\n\r\nmax<=16,7ms", "budgets:3:"), (b"\n" * (1 << 21), "1 MiB")):
        file.write_bytes(text)
        assert cause in judder.run("check", judder.capture, "--budget-file", file, status=2).stderr


def test_bad_rules_name_their_cause(judder):
    hundred_frames(judder)
    for rule, cause in {"p99": "quotes", "p99<=16": "unit", "p101<=1ms": "p99.9", "load<=1ms": "colon",
                        "lod:max<=1ms": "leaf, load", "max mean<=1ms": "statistic", "allocs<=1,000": "ambiguous",
                        "allocs<=1.000": "ambiguous", "allocs=3": "only for 0", "calls<=1": "name",
                        "p50<=1ms p99<=2ms": "one sign", "bytes<=1ms": "size", "allocs<=-1": "number"}.items():
        result = judder.run("check", judder.capture, "--budget", rule, status=2)
        assert cause in result.stderr and not result.stdout
    for options, cause in (([], "nothing to check"), (["--baseline", "absent"], "absent"), (["--drift", "5"], "%")):
        assert cause in judder.run("check", judder.capture, *options, status=2).stderr


def test_nothing_passes_for_lack_of_data(judder):
    def verdicts(*options, capture=None):
        return [one["verdict"] for one in check(judder, *options, capture=capture)["findings"]]

    hundred_frames(judder)
    whole = judder.capture.rename(judder.folder / "whole")
    assert verdicts("--baseline", whole, "--budget", "max<=1s", capture=whole) == ["pass", "pass"]
    for options in (["--budget", "leaf:allocs<=0"], ["--budget", "max<=1s", "--skip", "1h"],
                    ["--baseline", whole, "--frames", "0-5"], ["--baseline", whole, "--of", "samples"]):
        assert verdicts(*options, capture=whole) == ["inconclusive"]
    for spoil in (lambda: judder.capture.write_bytes(whole.read_bytes()[:-1]),
                  lambda: hundred_frames(judder, lambda main: main.add("dropped"))):
        spoil()
        assert verdicts("--budget", "max<=1s", "--budget", "max<=1ms", "--baseline", whole) == [
            "inconclusive", "fail", "inconclusive"]
        assert verdicts("--baseline", judder.capture, "--budget", "max<=1s", capture=whole) == ["pass", "inconclusive"]
    script = Script()
    script.thread("main").work("job", MS)
    script.write(judder)
    assert verdicts("--budget", "max<=1s", "--budget", "job:max<=1s", "--budget", "job:call<=1s", "--baseline",
                    whole) == ["inconclusive", "inconclusive", "pass", "inconclusive"]


def test_allocation_budgets_on_a_real_program(judder):
    program = judder.installation.build_unsanitized("check_frames.c")
    judder.record(program, flags=["--alloc", "--lossless"])
    expected = {
        "mix:allocs<=0": ("pass", 0), "update:allocs=0": ("fail", 126), "shutdown:allocs<=0": ("fail", 1),
        "allocs<=9": ("pass", 9), "allocs<=8": ("fail", 9), "p50 allocs<=3": ("pass", 3),
        "load:bytes<=1K": ("pass", 900), "read_tiles:total bytes<=12kB": ("fail", 12700)}
    assert budgets(judder, expected) == expected
    finding, = check(judder, "--budget", "allocs<=8")["findings"]
    assert finding["frame"] == 7 and "read_tiles" in finding["detail"]
    judder.record(program, flags=["--alloc-interval", "1K"])
    assert budgets(judder, ["mix:allocs<=0"]) == {"mix:allocs<=0": ("inconclusive", None)}


def test_a_function_is_named_where_there_are_no_zones(judder):
    program = judder.build("check_frames.c")
    judder.record(program, 1, flags=["--hz", "4000"])
    baseline = judder.capture.rename(judder.folder / "old")
    judder.record(program, 8, flags=["--hz", "4000"])
    for options in [], ["--of", "samples"]:
        assert culprits(check(judder, "--baseline", baseline, *options))[0] == "simulate"


def culprits(report):
    return [one["name"] for one in report["findings"] if one["verdict"] == "fail" and one["name"]]


def game(judder, seed, machine=1.0, jitter=0.02, frames=120, hitch_ns=0, period_ns=0, inner=None, **factors):
    """A run whose zones wander, alike in neighbouring frames. Returns its path."""
    numbers, wander = random.Random(seed), {}
    script = Script()
    main = script.thread("main")

    def time_of(name, ns):
        wander[name] = 0.9 * wander.get(name, numbers.gauss(0, jitter / 0.44)) + numbers.gauss(0, jitter)
        return int(ns * machine * factors.get(name, 1) * (1 + wander[name]))

    main.mark()
    for frame in range(frames):
        with main.zone("update"):
            main.work("physics", time_of("physics", 3 * MS))
            main.work("ai", time_of("ai", MS))
            main.idle(time_of("update", MS))
        with main.zone("render"):
            if inner:
                main.work(inner, time_of("render", 2 * MS))
            else:
                main.idle(time_of("render", 2 * MS))
        main.work("audio", time_of("audio", MS // 2) + (hitch_ns if frame % 15 == 3 else 0))
        main.idle(time_of("outside", MS // 2))
        if period_ns:
            main.work("vsync", period_ns - main.now % period_ns)
        main.mark()
    script.write(judder)
    return judder.capture.rename(judder.folder / f"run-{seed}")


@pytest.mark.parametrize("change, verdict, names", [
    ({}, "pass", []), ({"machine": 1.1}, "pass", []), ({"machine": 0.7}, "pass", []),
    ({"physics": 0.5}, "pass", []), ({"inner": "shadows"}, "pass", []), ({"ai": 1.05}, "pass", []),
    ({"machine": 1.3}, "inconclusive", []), ({"physics": 1.2}, "fail", ["physics"]),
    ({"audio": 1.2, "machine": 1.3}, "fail", ["audio"]), ({"ai": 1.2, "machine": 0.8}, "fail", ["ai"]),
    ({"physics": 2, "render": 1.5}, "fail", ["physics", "render"]), ({"update": 1.3}, "fail", ["update"]),
    ({"outside": 2}, "fail", ["(outside zones)"]), ({"hitch_ns": 10 * MS}, "fail", ["audio"]),
    ({"inner": "shadows", "render": 3}, "fail", ["shadows"]), ({"physics": 1.2, "frames": 200}, "fail", ["physics"])])
def test_a_baseline_tells_change_from_drift(judder, change, verdict, names):
    report = check(judder, "--baseline", game(judder, 1, jitter=0.01), capture=game(judder, 2, jitter=0.01, **change))
    assert (report["verdict"], culprits(report)) == (verdict, names), report


def test_dependent_frames_raise_no_false_alarm(judder):
    """Each zone's mean wanders by about 3 %, which is four standard errors if frames counted as independent."""
    runs = [game(judder, seed, jitter=0.06, frames=300) for seed in range(6)]
    verdicts = [check(judder, "--baseline", old, capture=new)["verdict"] for old in runs for new in runs if old != new]
    assert verdicts.count("fail") <= 1


def test_baselines_show_how_much_runs_drift(judder):
    def verdict(machine, baselines, *options):
        paths = [game(judder, seed, machine=speed) for seed, speed in enumerate(baselines, 1)]
        words = [word for path in paths for word in ("--baseline", path)]
        return check(judder, *words, *options, capture=game(judder, 0, machine=machine))["verdict"]

    assert verdict(2, [1]) == verdict(1.35, [1] * 5) == verdict(1.2, [1], "--drift", "0%") == "fail"
    assert verdict(1.35, [1]) == verdict(1.35, [0.8, 0.9, 1, 1.2, 1.4]) == "inconclusive"
    assert verdict(1.35, [1], "--tolerance", "50%") == "pass"


def test_a_wait_for_the_next_frame_can_be_ignored(judder):
    options = ["--baseline", game(judder, 1, period_ns=20 * MS), "--ignore", "vsync"]
    assert check(judder, *options, capture=game(judder, 2, period_ns=20 * MS, physics=0.2))["verdict"] == "pass"
    assert culprits(check(judder, *options, capture=game(judder, 3, period_ns=20 * MS, ai=1.5))) == ["ai"]
    assert check(judder, *options, capture=game(judder, 4, period_ns=20 * MS, machine=2))["verdict"] == "fail"


def test_a_wait_fails_only_if_frames_got_longer(judder):
    def run(name, work_ms, disk_ms, period_ms=0):
        script = Script()
        main = script.thread("main")
        main.mark()
        for _ in range(30):
            main.work("draw", work_ms * MS)
            for zone, ms in ("disk", disk_ms), ("vsync", max(period_ms - work_ms - disk_ms, 0)):
                main.add("spend", f"{BLOCKED} {ms * MS} 0 ")
                main.work(zone, ms * MS)
            main.mark()
        script.write(judder)
        return judder.capture.rename(judder.folder / name)

    assert culprits(check(judder, "--baseline", run("old", 6, 5), capture=run("new", 6, 6))) == ["disk"]
    paced = ["--baseline", run("old", 6, 5, 16)]
    assert check(judder, *paced, capture=run("new", 2, 5, 16))["verdict"] == "pass"
    assert check(judder, *paced, capture=run("new", 6, 8, 16))["verdict"] == "inconclusive"
    assert culprits(check(judder, *paced, "--ignore", "vsync", capture=run("new", 6, 8, 16))) == ["disk"]


def test_the_kit_checks_as_the_command_does(judder):
    old, new = game(judder, 1), game(judder, 2, ai=2)
    result = judder.execute(judder.build("check_user.c", packages=("judder-kit",)), new, "budget", "p99<=1s", "budget",
                            "p99", "budget", "allocs<=0", "baseline", old, status=1)
    error, *findings = result.stdout.splitlines()
    assert error.startswith("--budget: in 'p99'") and findings == ["0 p99<=1s ", "3 allocs<=0 ", "1 baseline ai"]
    assert result.stderr == judder.run("check", new, "--budget", "p99<=1s", "--budget", "allocs<=0", "--baseline", old,
                                       status=1).stdout
