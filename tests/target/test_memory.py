"""What judder maps into a program, and how that gets on with mlockall(), `ulimit -v` and seccomp filters."""
import resource
import select
import subprocess

import pytest

from support.harness import TIMEOUT_S, by_name, wait_until
from support.recorded import ZONES_ONLY, Session, losses, marked_loops

FRAMES, BURST_ZONES, NAMES = 20, 2_000_000, 40_000
LOCK_LIMIT = ["prlimit", f"--memlock={8192 << 10}"]
EVERYTHING = ["--alloc", "--locks", "--calls"]


def build(judder, has_probe=True, *flags):
    display = judder.build("present_library.c", "-shared", "-fPIC", packages=())
    flags = ("-Wl,--no-as-needed", display, *flags)
    if has_probe:
        return judder.installation.build_unsanitized("memory_steps.c", "-DWITH_PROBE", *flags)
    return judder.build("memory_steps.c", *flags, packages=())


def counts(judder, series="zones"):
    return {name: row["count"] for name, row in by_name(judder.json("stats", "--of", series)).items()}


def marks(judder):
    return sum(loop["marks"] for loop in marked_loops(judder.json("info")))


def sizes_kb(output):
    """What each step `measure` found to be mapped, and to be locked."""
    return [tuple(map(int, line.split())) for line in output.splitlines() if line[0].isdigit()]


def go_on_while_stopped(session):
    """The recorder stands still from one step `await` to the next. Returns the sizes after that."""
    session.reach("await")
    session.freeze_recorder()
    session.go_on()
    assert select.select([session.recorder.stdout], [], [], TIMEOUT_S / 4)[0], "the program has died"
    session.reach("await")
    session.thaw_recorder()
    return sizes_kb(session.finish()[0])


def play_to_stopped_recorder(judder, *command, **options):
    return go_on_while_stopped(Session(judder, *command, flags=ZONES_ONLY, **options))


class Attached(Session):
    """A program that waits at its first step `await`, with a recorder attached."""

    def __init__(self, judder, *command):
        self.judder = judder
        self.program = judder.start(*command, stdin=subprocess.PIPE)
        self.await_program()
        self.recorder = judder.start(judder.program, "record", "-o", judder.capture, "-p", self.program.pid)
        wait_until(lambda: judder.run("info", judder.capture, status=None).returncode == 0, "the capture")

    def await_program(self):
        assert self.program.stdout.readline().startswith("await"), self.program.stderr.read()

    def take_steps(self):
        self.program.stdin.write("\n")
        self.program.stdin.flush()
        self.await_program()

    def end_program(self):
        output, errors = self.program.communicate()
        assert self.program.returncode == 0, errors
        return sizes_kb(output)


@pytest.mark.parametrize("has_probe", [False, True])
def test_a_process_that_records_nothing_maps_under_a_megabyte_more(either_way, has_probe):
    judder = either_way
    program = build(judder, has_probe)
    [(alone, _)] = sizes_kb(judder.execute(build(judder, False), "measure").stdout)
    [(recorded, _)] = sizes_kb(judder.record(program, "measure").stdout)
    [(unrecorded, _)] = sizes_kb(judder.execute(program, "measure").stdout)
    assert unrecorded - alone < 150 and 0 < recorded - unrecorded < 1000


@pytest.mark.parametrize("has_probe", [False, True])
def test_mlockall_succeeds_before_and_after_frames(either_way, has_probe):
    judder = either_way
    judder.record(*LOCK_LIMIT, build(judder, has_probe), "lock", "frames", "lock", "pass_six_arguments", "frames")
    assert marks(judder) == 2 * FRAMES and not losses(judder)
    assert not has_probe or counts(judder) == {"zone": 2 * FRAMES}


@pytest.mark.parametrize("sampling", [[], ["--alloc-interval", "1"]])
def test_mlockall_succeeds_with_allocations_locks_and_calls(either_way, sampling):
    judder = either_way
    judder.record(*LOCK_LIMIT, build(judder, True, "-finstrument-functions"), *["lock", "frames", "contend"] * 2,
                  flags=[*EVERYTHING, *sampling])
    assert not losses(judder) and marks(judder) == 2 * FRAMES
    assert counts(judder)["update"] == counts(judder)["zone"] == counts(judder, "allocs")["update"] == 2 * FRAMES
    assert counts(judder, "locks")["wait_in_vain"] == 2


def test_recording_takes_none_of_the_allowance_that_mlockall_left(judder):
    program = build(judder, True, "-finstrument-functions")
    session = Session(judder, *LOCK_LIMIT, program, "lock", "measure", "await", "frames", "contend", "burst", "await",
                      "measure", flags=[*ZONES_ONLY, *EVERYTHING])
    [(_, locked_before)] = sizes_kb(session.recorder.stdout.readline())
    [(mapped, locked)] = go_on_while_stopped(session)
    (_, alone_before), (_, alone) = sizes_kb(judder.execute(
        *LOCK_LIMIT, program, "lock", "measure", "frames", "contend", "measure").stdout)
    assert mapped > 16_000 and locked_before - alone_before < 1000
    assert (locked - locked_before) - (alone - alone_before) < 32
    assert counts(judder)["burst"] == BURST_ZONES and not losses(judder)


def test_mlockall_succeeds_after_a_burst(judder):
    play_to_stopped_recorder(judder, *LOCK_LIMIT, build(judder), "await", "burst", "lock", "burst", "await")
    assert counts(judder) == {"burst": 2 * BURST_ZONES} and not losses(judder)


@pytest.mark.parametrize("steps", [["lock", "await", "frames", "contend"], ["await", "frames", "lock", "contend"]])
def test_an_attached_program_locks_its_memory(either_way, steps):
    judder = either_way
    attached = Attached(judder, *LOCK_LIMIT, build(judder), *steps, "await", "burst", "await", "measure")
    attached.take_steps()
    attached.freeze_recorder()
    attached.take_steps()
    attached.thaw_recorder()
    [(mapped, locked)] = attached.end_program()
    attached.finish()
    assert mapped > 16_000 and locked < 4000
    assert counts(judder) == {"zone": FRAMES, "waiting": 1, "burst": BURST_ZONES} and not losses(judder)


def test_a_program_gets_its_addresses_back_when_the_recorder_leaves(judder):
    attached = Attached(judder, *LOCK_LIMIT, build(judder), "await", "burst", "await", "frames", "lock")
    attached.freeze_recorder()
    attached.take_steps()
    attached.thaw_recorder()
    attached.recorder.terminate()
    attached.finish()
    attached.end_program()
    assert counts(judder) == {"burst": BURST_ZONES}


@pytest.mark.parametrize("step", ["close_all", "go_on_in_child", "forbid_mremap", "forbid_munmap", "forbid_others"])
def test_a_burst_is_absorbed_whatever_the_program_has_given_up(judder, step):
    play_to_stopped_recorder(judder, *LOCK_LIMIT, build(judder), "lock", step, "await", "burst", "burst",
                             "contend", "await")
    assert counts(judder) == {"burst": 2 * BURST_ZONES, "waiting": 1} and not losses(judder)


def test_only_a_filter_that_forbids_mapping_makes_a_recording_process_map_ahead(judder):
    for has_probe, step in (True, "forbid_others"), (False, "forbid_mremap"):
        result = judder.record(build(judder, has_probe), "measure", step, "measure", "frames", flags=ZONES_ONLY)
        (before, _), (after, _) = sizes_kb(result.stdout)
        assert after - before < 500 and marks(judder) == FRAMES


def test_a_program_that_forbids_futexes_does_not_wake_the_recorder_with_one(judder):
    judder.record(build(judder), "nap", "forbid_futex", "nap", "frames", flags=ZONES_ONLY)
    assert marks(judder) == FRAMES


def limit_files():
    """The arena is then a System V segment."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (64 << 20, 64 << 20))


def test_a_system_v_segment_is_mapped_in_parts_too(judder):
    [(mapped, _)] = play_to_stopped_recorder(judder, *LOCK_LIMIT, build(judder), "lock", "await", "burst", "await",
                                             "measure", preexec_fn=limit_files)
    assert mapped < 64_000 and counts(judder) == {"burst": BURST_ZONES} and not losses(judder)


def test_a_system_v_segment_that_cannot_be_mapped_is_reported(judder):
    result = judder.record("prlimit", f"--as={8 << 20}", build(judder), "frames", flags=ZONES_ONLY,
                           preexec_fn=limit_files)
    assert "cannot map memory" in result.stderr and losses(judder)["events"]


def test_names_stay_whole_and_single_across_windows(judder):
    judder.record(build(judder), "names", flags=[*ZONES_ONLY, "--lossless"])
    assert counts(judder) == {f"name number {number} of many": 2 for number in range(NAMES)}


def test_a_tight_limit_on_addresses_loses_nothing_in_a_steady_program(either_way):
    judder = either_way
    judder.record("prlimit", f"--as={8 << 20}", build(judder, True, "-finstrument-functions"), "frames", "contend",
                  flags=EVERYTHING)
    assert counts(judder)["zone"] == marks(judder) == FRAMES and not losses(judder)


def test_a_burst_leaves_the_program_most_of_its_addresses_and_counts_the_loss(judder):
    play_to_stopped_recorder(judder, "prlimit", f"--as={28 << 20}", build(judder), "await", "burst", "map_16_mb",
                             "await")
    row = by_name(judder.json("stats", "--of", "zones"))["burst"]
    assert row["count"] > BURST_ZONES // 4
    assert losses(judder) == {"events": 2 * BURST_ZONES - (2 * row["count"] - row["unfinished"])}


def test_lossless_waits_for_the_chunks_that_could_be_mapped(judder):
    judder.record(build(judder), "frames", "limit", "burst", flags=[*ZONES_ONLY, "--lossless"])
    assert counts(judder) == {"zone": FRAMES, "burst": BURST_ZONES} and not losses(judder)


@pytest.mark.parametrize("flags", [[], ["--lossless"]])
@pytest.mark.parametrize("has_probe", [False, True])
def test_without_any_memory_each_event_is_counted(judder, has_probe, flags):
    judder.record(build(judder, has_probe), "limit", "frames", flags=[*ZONES_ONLY, *flags])
    assert losses(judder) == {"events": (3 if has_probe else 1) * FRAMES}


def test_an_attached_probe_without_memory_is_reported(judder):
    attached = Attached(judder, build(judder), "limit", "await", "frames", "await")
    attached.take_steps()
    attached.end_program()
    assert "cannot map memory" in attached.finish()[1] and losses(judder)["events"]


def test_a_program_without_the_probe_finds_only_the_inherited_descriptor(either_way):
    listing = either_way.record("sh", "-c", "ls -l /proc/$$/fd/; ls -l /proc/self/fd/").stdout
    assert listing.count("judder-arena") == 2 and "judder-control" not in listing
