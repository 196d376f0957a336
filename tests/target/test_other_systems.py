"""Programs whose C library or root is not that of the machine that built judder."""
import re
import shutil
import subprocess

import pytest

from support.harness import SOURCE, wait_until

WAYS = ["execve", "execv", "execvp", "execvpe", "execl", "execlp", "execle", "fexecve", "execveat", "posix_spawn",
        "posix_spawnp", "system", "popen"]
USERS_ENV = {"LD_PRELOAD": "libm.so.6", "KEPT": "kept", "PATH": "/bin", "ASAN_OPTIONS": "verify_asan_link_order=0"}


def readelf(option, path):
    return subprocess.check_output(["readelf", "--wide", option, path], text=True)


def symbols(library):
    """Rows of binding, section and name."""
    return re.findall(r"(?m)^ *\d+: \S+ +\S+ \S+ +(GLOBAL|WEAK) +\S+ +(\S+) (\S+)", readelf("--dyn-syms", library))


def moved_into_libc():
    """The functions that other libraries had before glibc 2.34. Each got a new version, or has no default one."""
    libc = subprocess.check_output(["gcc", "-print-file-name=libc.so.6"], text=True).strip()
    names = [name for _, section, name in symbols(libc) if section != "UND"]
    stayed = {name.partition("@")[0] for name in names if re.search(r"@@(?!GLIBC_2\.3[234]$)", name)}
    return {name.partition("@")[0] for name in names} - stayed


def test_injected_libraries_need_nothing_that_glibc_2_31_lacks(judder):
    libraries = list(judder.installation.prefix.glob("lib*/**/judder/x86_64/*.so"))
    assert len(libraries) >= 5
    ours = {name for library in libraries for _, section, name in symbols(library)
            if section != "UND" and name.startswith("judder_")}
    for library in libraries:
        needs = readelf("--version-info", library).partition("Version needs")[2]
        for version in re.findall(r"Name: (\S+)", needs):
            # The libc.so.6 of 2.31 has no version of its own number.
            assert re.fullmatch(r"GLIBC_2\.(\d|[12]\d|30)(\.\d)?", version), library
        assert "GLIBC_2.2.5" in needs
        assert {name for binding, section, name in symbols(library)
                if (binding, section) == ("GLOBAL", "UND") and "@" not in name} <= ours, library
        dynamic = readelf("--dynamic", library)
        needed = set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) - {"ld-linux-x86-64.so.2", "libpthread.so.0"}
        parts = {"libc.so.6", "libdl.so.2", "librt.so.1"}  # the old librt brings libpthread
        if library.name in ("libjudder-hooks.so", "libjudder-jumps.so", "libjudder-timers.so"):
            assert needed == {"libc.so.6"}, library
            strong = {name.partition("@")[0] for binding, section, name in symbols(library)
                      if (binding, section) == ("GLOBAL", "UND")}
            assert not strong & moved_into_libc(), f"{library}: see old_glibc/separate_functions.c"
        else:
            assert needed == parts, library
        assert "RELR" not in dynamic and "PATH" not in dynamic


def test_each_version_of_posix_spawn_keeps_its_meaning(judder):
    script = judder.folder / "script"
    script.write_text("true\n")
    script.chmod(0o755)
    command = judder.build("spawn_script.c", packages=()), script
    assert judder.record(*command).stdout == judder.execute(*command).stdout == "Success\nExec format error\n"


@pytest.fixture
def root(judder):
    """Has a shell and its libraries, and nothing of judder."""
    if judder.execute("unshare", "--user", "true", status=None).returncode:
        pytest.skip("no user namespace")
    folder = judder.folder / "root"
    libraries = subprocess.check_output(["ldd", "/bin/sh"], env={"LD_PRELOAD": "libm.so.6"}, text=True)
    for path in ["/bin/sh", *re.findall(r"/\S+", libraries)]:
        (folder / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / path[1:])
    return folder


def warnings(stderr):
    """All that was printed, but for the note that perf events are denied."""
    return [line for line in stderr.splitlines() if "perf events" not in line]


@pytest.mark.parametrize("flags, missing", [([], "frame marks"), (["--alloc", "--locks"], "allocations, locks and")])
def test_a_chroot_is_quiet_however_its_programs_start(judder, either_way, root, flags, missing):
    result = judder.record(judder.build("start_shells.c", packages=()), root, *WAYS, flags=flags, env=USERS_ENV)
    assert result.stdout.splitlines() == [f"{way} libm.so.6 kept" for way in WAYS]
    [warning] = warnings(result.stderr)
    assert "as in a chroot" in warning and missing in warning
    if flags:
        judder.run("check", judder.capture, "--budget", "total allocs<=1000000", status=3)


def test_a_program_that_fails_to_start_in_a_chroot_is_not_missed(judder, root):
    assert warnings(judder.record(judder.build("start_shells.c", packages=()), root, "missing").stderr) == []


def test_outside_a_chroot_every_way_passes_the_libraries_on(judder):
    result = judder.record(judder.build("start_shells.c", packages=()), "/", *WAYS, env=USERS_ENV)
    assert [re.sub(r" \S+libjudder-hooks.so\S*:", " ours:", line) for line in result.stdout.splitlines()] == [
        f"{way} ours:libm.so.6 kept" for way in WAYS]
    assert warnings(result.stderr) == []


def test_a_mount_that_hides_the_libraries(judder, root):
    script = f'mount -t tmpfs none {judder.installation.prefix}; sh -c \'echo "${{LD_PRELOAD-unset}}"\''
    result = judder.record("unshare", "--map-root-user", "--mount", "sh", "-c", script)
    assert result.stdout == "unset\n"
    assert len(warnings(result.stderr)) == 1


@pytest.mark.parametrize("launcher, flags", [([], []), (["sh", "-c", '"$0"; exit'], ["--alloc", "--calls"])])
def test_a_program_on_musl_runs_as_it_does_alone(judder, either_way, launcher, flags):
    program = judder.build("until_told.c", compiler="musl-gcc", packages=())
    recorder = judder.start_recording(*launcher, program, flags=flags, stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "running\n"
    wait_until(lambda: "until_told" in judder.run("stats", judder.capture, "--of", "waits", "--by", "thread",
                                                  status=None).stdout, "its wait")
    stdout, stderr = recorder.communicate("")
    assert (recorder.returncode, stdout) == (7, "")
    [warning] = [line for line in warnings(stderr) if "-finstrument-functions" not in line]
    assert "until_told runs on musl" in warning
    assert ("allocations, calls and" in warning, "CPU samples" in warning) == (bool(flags), bool(judder.wrapper))


def test_a_program_on_musl_has_all_its_frames_and_no_wrong_name(either_way):
    judder = either_way
    program = judder.build("one_stall.c", "-DJUDDER_DISABLE", f"-I{SOURCE / 'include'}", compiler="musl-gcc",
                           packages=())
    judder.record(program, flags=["--frame-on", "tick"])
    assert [loop["marks"] for loop in judder.json("info")["loops"]] == [13]
    names = {row["name"] for row in judder.json("stats", "--of", "waits")["rows"]}
    assert "[poll]" in names and not [name for name in names if name.startswith("mem")]
