"""The probe and the capture code, built for aarch64 and run by qemu-user."""
import fcntl
import platform
import shutil
import subprocess

import pytest

from support.harness import RELEASED, BUILD, SOURCE, Judder
from target import test_probe

pytestmark = [pytest.mark.unsanitized,
              pytest.mark.skipif(platform.machine() == "aarch64", reason="the other tests run there natively")]

SYSROOT, CROSS_BUILD = BUILD / "aarch64" / "sysroot", BUILD / "aarch64" / "build"
# The hooks that the recorder preloads are for the host.
QEMU = ["qemu-aarch64", "-cpu", "cortex-a53", "-L", SYSROOT, "-U", "LD_PRELOAD"]


@pytest.fixture(scope="module", autouse=True)
def cross_build():
    with (BUILD / "aarch64.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run([SOURCE / "scripts" / "fetch-sysroot", SYSROOT], check=True)
        if not (CROSS_BUILD / "build.ninja").exists():
            subprocess.run(["cmake", "-S", SOURCE, "-B", CROSS_BUILD, "-G", "Ninja", f"-DCMAKE_SYSROOT={SYSROOT}",
                            "--toolchain", SOURCE / "cmake" / "aarch64-linux-gnu.cmake", "-DJUDDER_CAPTURE_ONLY=ON",
                            "-DJUDDER_TESTS=ON", "-DJUDDER_WERROR=ON", "-DCMAKE_BUILD_TYPE=None",
                            "-DCMAKE_C_FLAGS=-O1"], check=True)
        subprocess.run(["cmake", "--build", CROSS_BUILD], check=True)


class Emulating(Judder):
    """Builds programs for aarch64, and records them with the host's judder through the memory that both share."""

    def __init__(self, judder):
        super().__init__(judder.installation, judder.folder)
        self.started = judder.started
        self.build = self.cross_compile

    def cross_compile(self, source, library="libjudder.so"):
        return self.installation.build(
            source, "--target=aarch64-linux-gnu", f"--sysroot={SYSROOT}", "-fuse-ld=lld", f"-I{SOURCE}/include",
            CROSS_BUILD / "lib" / library, f"-Wl,-rpath,{CROSS_BUILD}/lib", compiler="clang", packages=())

    def start(self, *command, **options):
        """Stays this user, as another may not be let into the build folder."""
        return super().start(*command, user=None, group=None, extra_groups=None, **options)

    def record(self, program, *arguments, flags=(), **options):
        emulator = self.folder / program.name  # threads take their names from it
        emulator.symlink_to(shutil.which(QEMU[0]))
        flags = [*flags, "--clock", "monotonic"]  # the guest cannot read the host's counter
        return super().record(emulator, *QEMU[1:], program, *arguments, flags=flags, **options)


def test_the_unit_tests_of_the_capture_code():
    subprocess.run(["ctest", "--test-dir", CROSS_BUILD, "--output-on-failure", "--no-tests=error"], check=True)


@pytest.mark.parametrize("library", ["libjudder.so", "libjudder.a"])
def test_every_feature_of_the_probe(judder, library):
    emulating = Emulating(judder)
    test_probe.check_features(emulating, emulating.build("probe_features.c", library))


@pytest.mark.parametrize("check", [
    test_probe.test_thread_names_come_from_the_system_unless_given,
    test_probe.test_fork_gives_the_child_its_own_track,
    test_probe.test_fibers_carry_their_zones_between_threads,
    test_probe.test_async_spans_pair_by_name_and_id,
    test_probe.test_supplied_spans_keep_their_times_and_nest,
    test_probe.test_zones_past_the_depth_limit_are_dropped_and_counted,
    test_probe.test_long_texts_are_cut_between_characters])
def test_the_probe(judder, check):
    check(Emulating(judder))


@pytest.mark.parametrize("check", [test_probe.test_pause, test_probe.test_supplied_times_and_marks_share_a_clock])
def test_the_clock_of_the_probe(judder, check):
    check(Emulating(judder), "monotonic")


@pytest.mark.parametrize("fixture, series", [("version-1", ["zones", "samples", "waits"]),
                                             ("version-1-heaps-and-locks", ["allocs", "leaks", "locks"])])
def test_a_capture_from_x86_64_is_read_and_written_there_and_reads_the_same_here(judder, fixture, series):
    def contents():
        table = ["--view", "tree", "--by", "thread", "--columns", "count,total,self,file"]
        return ([judder.json("stats", "--of", name, *table)["rows"] for name in series],
                judder.json("frames"), judder.json("log"))

    original = RELEASED / f"{fixture}.judder"
    judder.capture.write_bytes(original.read_bytes())
    before = contents()
    with judder.capture.open("wb") as copy:
        subprocess.run([*QEMU, CROSS_BUILD / "tests" / "support" / "copy_capture", original], stdout=copy, check=True)
    assert all(before[0]) and contents() == before
