"""What is kept when the program, the recorder, the disk or the file fails, or the program goes to extremes."""
import json
import os
import random
import resource
import shlex
import signal
import time
from subprocess import PIPE

import pytest

from support.blocks import (COUNT, ENTRIES, FILE_HEADER_BYTES, FIRST_NS, HEADER, HEAP, LAST_NS, MARKS, OPEN_ZONES,
                            TOTAL, TRACK, TYPE, ZONES, blocks_of, sealed)
from support.harness import SOURCE, TIMEOUT_S, by_name, wait_until
from support.recorded import ZONES_ONLY, Session, losses, notes, state_of, wait_for_report, zones
from support.script import MS, Script

STEPS_PER_FRAME, CALM_FRAMES, THREADS, DEPTH, NAMES = 50, 20, 2000, 10000, 1000000
EVERYTHING = "--alloc --locks --frame-on tick"
# "denied" is without perf events, and "attached" is with -p.
WAYS = [EVERYTHING, f"denied {EVERYTHING}", "attached"]
SEEDS = [1, 2]
REPORTS = [["info"], ["frames"], ["frames", "--frame-depth", "1"], ["why", "--budget", "1us"], ["stats"],
           ["stats", "--view", "tree", "--by", "thread"], ["log"]]


@pytest.fixture
def program(judder):
    return judder.build("record_scenarios.c")


def check_reports_survive(judder, case):
    for report, *options in REPORTS:
        result = judder.run(report, judder.capture, "--format", "json", *options, status=None)
        assert result.returncode in (0, 2), (case, report, options, result.stderr)
        if result.returncode == 0:
            assert "lost" in json.loads(result.stdout)
        else:
            assert result.stderr.startswith("judder: ")


def survivor(judder, *flags):
    return judder.installation.build_unsanitized("survivor.c", *flags)


def rows(judder, series, *options):
    return by_name(judder.json("stats", "--of", series, *options))


def frames_of(judder):
    return [(frame["start_ns"], frame["duration_ns"]) for frame in judder.json("frames")["frames"]]


class Game:
    """A recording of the scenario `plays`, a random while after its first frames have reached the file."""

    def __init__(self, judder, way, seed):
        self.judder, self.random = judder, random.Random(f"{way} {seed}")
        self.flags = [word for word in way.split() if word not in ("denied", "attached")]
        self.is_attached = "attached" in way
        if "denied" in way:
            judder.deny_perf()
        command = [survivor(judder, *["-finstrument-functions"] * ("--calls" in way)), "plays"]
        if self.is_attached:
            self.program = judder.start(*command, stdin=PIPE)
        else:
            self.program = self.recorder = judder.start_recording(*command, flags=self.flags, stdin=PIPE)
        self.pid = int(self.program.stdout.readline().split()[1])
        if self.is_attached:
            self.recorder = judder.start(judder.program, "record", "-o", judder.capture, *self.flags, "-p", self.pid)
        self.frames_seen = wait_for_report(judder, "frames", lambda frames: frames["count"] > 3)["frames"]
        time.sleep(self.random.uniform(0, 0.05))

    def progress(self):
        return int.from_bytes((self.judder.folder / "progress").read_bytes(), "little")

    def play_on(self):
        enough = self.progress() + CALM_FRAMES
        wait_until(lambda: self.progress() > enough, "the game go on")

    def finish(self):
        """Returns how many frames the program played, which only one that ends in good health tells."""
        return int(self.program.communicate(timeout=TIMEOUT_S)[0].split("played ")[1])

    def kept(self):
        """The numbers of the frames in the capture, which must have no hole."""
        numbers = [value for _, _, value in notes(self.judder)]
        assert numbers == list(range(numbers[0] if self.is_attached else 0, numbers[-1] + 1))
        assert self.judder.json("frames")["frames"][:len(self.frames_seen)] == self.frames_seen
        assert not losses(self.judder)
        return numbers

    def check_all_is_kept(self, begun, ended):
        """The program had begun at most, and ended at least, this many frames."""
        numbers, info, found = self.kept(), self.judder.json("info"), rows(self.judder, "zones")
        assert info["complete"] and ended <= numbers[-1] + 1 <= begun
        if self.is_attached:
            begun, ended = len(numbers) + 2, len(numbers) - 2
        assert ended <= found["update"]["count"] <= begun
        assert ended * STEPS_PER_FRAME <= found["step"]["count"] <= begun * STEPS_PER_FRAME
        assert ended - 1 <= info["frames"] and (self.is_attached or info["frames"] <= begun)
        if "--alloc" in self.flags and not self.is_attached:
            assert ended <= rows(self.judder, "allocs")["tick"]["count"] <= begun


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("way", WAYS)
def test_program_killed_at_a_random_moment(judder, way, seed):
    game = Game(judder, way, seed)
    os.kill(game.pid, signal.SIGKILL)
    game.program.wait(TIMEOUT_S)
    assert game.recorder.wait(TIMEOUT_S) == (0 if game.is_attached else -signal.SIGKILL)
    game.check_all_is_kept(game.progress() + 1, game.progress())


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("way", WAYS)
def test_recorder_killed_at_a_random_moment(judder, way, seed):
    game = Game(judder, way, seed)
    # A launched program shares the recorder's process group.
    (os.killpg if game.is_attached else os.kill)(game.recorder.pid, signal.SIGKILL)
    game.play_on()
    assert game.kept()[-1] < game.finish()
    assert not judder.json("info")["complete"]


@pytest.mark.parametrize("way", WAYS)
def test_stopped_recorder_holds_nothing_up_and_catches_up(judder, way):
    game = Game(judder, way, 1)
    game.recorder.send_signal(signal.SIGSTOP)
    wait_until(lambda: state_of(game.recorder.pid) == "T", "the recorder stop")
    game.play_on()
    game.recorder.send_signal(signal.SIGCONT)
    played = game.finish()
    assert game.recorder.wait(TIMEOUT_S) == 0
    game.check_all_is_kept(played, played)


@pytest.mark.parametrize("deadly", [signal.SIGKILL, signal.SIGSEGV, signal.SIGABRT])
def test_dead_program_loses_nothing(judder, program, deadly):
    judder.record(program, "dies", env={"DEADLY_SIGNAL": str(deadly.value)}, status=-deadly)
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


def test_file_system_that_fills_up(either_way):
    judder, room = either_way, 16384
    (judder.folder / "small").mkdir()
    record = shlex.join(map(str, [judder.program, "record", "-o", "small/all", *EVERYTHING.split(), survivor(judder)]))
    script = f"mount -t tmpfs -o size={room} none small; {record} plays; echo $?; cp small/all {judder.capture}"
    recorder = judder.start("unshare", "--user", "--map-root-user", "--mount", "sh", "-c", script,
                            stdin=PIPE)
    assert "No space left on device" in next(line for line in recorder.stderr if "the program runs on" in line)
    *_, played, status = recorder.communicate(timeout=TIMEOUT_S)[0].split()
    assert status == "2" and judder.capture.stat().st_size == room
    numbers = [value for _, _, value in notes(judder)]
    assert numbers == list(range(len(numbers))) and 3 < len(numbers) < int(played)
    assert not judder.json("info")["complete"] and not losses(judder)


def test_limit_on_files_is_survived_without_perf_events(judder):
    """It applies to the memory that timers deliver their samples through."""
    judder.deny_perf()
    result = judder.record(survivor(judder), "calm_frames",
                           preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)))
    assert "there are no CPU samples" in result.stderr and zones(judder)["update"] == (CALM_FRAMES, 0)


def test_disk_that_is_full_from_the_start(judder):
    result = judder.run("record", "-o", "/dev/full", "--", "echo", "ran", status=2)
    assert result.stdout == "ran\n" and "cannot write /dev/full: No space left on device" in result.stderr


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("part", ["chunks", "links", "slots", "bits", "names", "header", "control", "counts", "all"])
def test_recorder_distrusts_shared_memory(judder, part, seed):
    scribbler = judder.build("record_scribbler.c", f"-I{SOURCE}/src")
    session = Session(judder, scribbler, part, seed, flags=[*ZONES_ONLY, *["--lossless"] * (seed % 2)])
    session.reach("ready")
    wait_for_report(judder, "log", lambda log: log["entries"])
    assert session.finish() == ("", "")
    info = judder.json("info")
    assert info["complete"] and not info["lost"]["damaged_blocks"] and info["lost"]["events"] >= 0
    assert ("info", None, "still sane") in notes(judder)
    if part in ("chunks", "header", "control", "counts"):
        assert "overwrote judder's shared memory" in judder.run("info", judder.capture).stderr
    if part == "counts":
        assert info["lost"]["events"] == 0
    check_reports_survive(judder, (part, seed))


def test_sampler_distrusts_shared_memory(judder):
    judder.deny_perf()
    judder.record(judder.build("record_scribbler.c", f"-I{SOURCE}/src"), "timers", 1)
    assert zones(judder)["outer"] == (4000, 0)
    samples = judder.json("stats", "--of", "samples")
    assert samples["count"] and not samples["lost"]["damaged_blocks"] and judder.json("info")["complete"]


def test_program_that_closes_every_descriptor(either_way):
    """It goes on with a thread, a forked child and another program."""
    judder = either_way
    judder.record(survivor(judder), "closes_descriptors", flags=EVERYTHING.split())
    frames = 5 * CALM_FRAMES
    assert zones(judder) == {"update": (frames, 0), "update/step": (frames * STEPS_PER_FRAME, 0)}
    assert sum(loop["marks"] for loop in judder.json("info")["loops"] if loop["name"] == "tick") == frames
    assert rows(judder, "allocs")["tick"]["count"] == frames and "afterwards" in rows(judder, "samples")
    assert not losses(judder) and not (judder.folder / "own").read_bytes()


def test_program_with_a_sigprof_handler_of_its_own(either_way):
    """It checks that it gets its signals, and no others."""
    judder = either_way
    judder.record(survivor(judder), "handles_signals", flags=["--frame-on", "tick"])
    assert {"with_own_profiler", "afterwards"} <= set(rows(judder, "samples"))
    assert judder.json("frames")["count"] == 2 * CALM_FRAMES - 1 and not losses(judder)


def test_two_thousand_threads_at_once(either_way):
    judder = either_way
    judder.record(survivor(judder), "starts_a_crowd", flags=["--alloc"])
    workers = {f"worker {i}" for i in range(THREADS)}
    assert sorted(thread["name"] for thread in judder.json("info")["threads"]) == sorted([*workers, "survivor"])
    found = rows(judder, "zones", "--by", "thread", "--name", "worker *")
    assert {name: (row["thread"], row["count"]) for name, row in found.items()} == {name: (name, 1) for name in workers}
    assert rows(judder, "allocs")["join_crowd"]["count"] == THREADS and not losses(judder)


def test_recording_ends_though_a_look_at_all_threads_outlasts_a_frame(judder):
    judder.deny_perf()
    game = judder.start(survivor(judder), "starts_a_crowd", stdin=PIPE, env={"CROWD_PLAYS": "1"})
    game.stdout.readline()
    judder.run("record", "-o", judder.capture, "--frame-on", "tick", "--duration", "500ms", "-p", game.pid)
    info = judder.json("info")
    assert info["complete"] and len(info["threads"]) == THREADS + 1
    assert "played" in game.communicate(timeout=TIMEOUT_S)[0]


def test_recursion_ten_thousand_deep(judder):
    judder.record(survivor(judder), "recurses", flags=["--alloc"])
    level = rows(judder, "zones")["level"]
    assert (level["count"], level["unfinished"]) == (DEPTH, 0) and level["total"] == level["self"]
    assert judder.json("frames", "--frame-depth", DEPTH)["count"] == 1 and not losses(judder)
    for series in "samples", "waits", "allocs":
        stacks = [row["path"] for row in judder.json("stats", "--of", series, "--view", "stacks")["rows"]]
        assert any(stack[:200] == ["[cut]", *["descend"] * 199] for stack in stacks), "the innermost calls are kept"
    causes = judder.json("why", "--frame", CALM_FRAMES - 1)["spikes"][0]["causes"]
    assert ("cpu", "level") in [(cause["kind"], cause["zone"]) for cause in causes]


def test_a_million_distinct_names(judder):
    judder.record(survivor(judder), "invents_names", flags=[*ZONES_ONLY, "--lossless"])
    log = judder.json("log", "--name", "entity *9999", "--name", "(*")
    assert [entry["name"] for entry in log["entries"]] == [f"entity {i}" for i in range(9999, NAMES, 10000)]
    assert sum(fields[COUNT] for _, fields, _ in blocks_of(judder.capture.read_bytes()) if fields[TYPE] == ZONES) == (
        NAMES + 2 * CALM_FRAMES * (1 + STEPS_PER_FRAME))


def test_check_counts_names_past_its_limit_as_one(judder):
    for path, late_ns in (judder.folder / "old.judder", MS), (judder.capture, 2 * MS):
        script = Script()
        thread = script.thread("main")
        for frame in range(60):
            thread.mark()
            for i in range(100000 * (frame == 0)):
                thread.work(f"entity {i}", 1)
            thread.work("late", late_ns)
        script.write(judder)
        judder.capture.rename(path)
    result = judder.run("check", judder.capture, "--baseline", "old.judder", "--format", "json", status=1)
    assert json.loads(result.stdout)["findings"][0]["name"] == "(too many names)"


def test_capture_cut_or_flipped_at_random_offsets(judder):
    judder.record(survivor(judder), "handles_signals", flags=["--alloc"])
    sound, frames, rng = judder.capture.read_bytes(), frames_of(judder), random.Random(1)
    blocks = [(at, at + HEADER.size + len(payload), fields) for at, fields, payload in blocks_of(sound)]

    def count(some_blocks, *types):
        return sum(fields[COUNT] for _, _, fields in some_blocks if fields[TYPE] in types)

    def check(whole_blocks, is_complete, damaged_blocks):
        info = judder.json("info")
        assert (info["complete"], info["lost"]["damaged_blocks"]) == (is_complete, damaged_blocks)
        assert sum(series["count"] for series in info["series"]) == count(whole_blocks, ZONES, ENTRIES, HEAP)
        assert sum(row["count"] for row in judder.json("stats", "--view", "tree")["rows"]) == count(whole_blocks, ZONES)

    # Further up stand the series, without which entries mean nothing.
    start = next(end for _, end, fields in blocks if fields[TYPE] == ZONES)
    for offset in (rng.randrange(start, blocks[-1][0]) for _ in range(15)):
        judder.capture.write_bytes(sound[:offset])
        before = [block for block in blocks if block[1] <= offset]
        check(before, False, 0)
        assert frames_of(judder) == frames[:max(count(before, MARKS) - 1, 0)]

        flipped = sound[offset] ^ 1 << rng.randrange(8)
        judder.capture.write_bytes(sound[:offset] + bytes([flipped]) + sound[offset + 1:])
        check([block for block in blocks if not block[0] <= offset < block[1]], True, 1)
        assert set(frames_of(judder)) <= set(frames)


@pytest.mark.parametrize("place", ["header", "payload"])
def test_damaged_marks_make_no_false_frame(judder, program, place):
    session = Session(judder, program, "three_bursts", flags=ZONES_ONLY)
    for marks in 4, 8, 12:
        session.reach("quiet")
        wait_for_report(judder, "info", lambda info: info["frames"] == marks - 1)
        session.go_on()
    session.finish()
    frames = frames_of(judder)
    data = bytearray(judder.capture.read_bytes())
    fifth_mark_ns = frames[4][0]
    at = next(at for at, fields, _ in blocks_of(data)
              if (fields[TYPE], fields[FIRST_NS]) == (MARKS, fifth_mark_ns))
    data[at + (8 if place == "header" else HEADER.size)] ^= 1
    judder.capture.write_bytes(data)

    left = frames_of(judder)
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
