"""Builds programs and runs the installed judder on them, as an ordinary user."""
import hashlib
import json
import os
import shlex
import subprocess
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
PROGRAMS = SOURCE / "tests" / "programs"
RELEASED = SOURCE / "tests" / "capture" / "released"
BUILD = Path(os.environ.get("JUDDER_BUILD", SOURCE / "build")).resolve()
SANITIZE = (BUILD / "CMakeCache.txt").read_text().split("JUDDER_SANITIZE:STRING=")[1].split("\n")[0]
SANITIZED_PACKAGES = {"": (), "thread": ("judder-kit",)}.get(SANITIZE, ("judder", "judder-kit"))
NOBODY = 65534
TIMEOUT_S = 120


def wait_until(condition, what):
    """Returns the condition's first true result."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, f"never saw {what}"
        time.sleep(0.01)
    return result


def by_name(report):
    return {row["name"]: row for row in report["rows"]}


def by_path(report):
    return {tuple(row["path"]): row for row in report["rows"]}


class Installation:
    """judder, installed and then moved, and the programs built against it."""

    def __init__(self, root):
        self.root = root
        self.prefix = root / "prefix"
        subprocess.run(["cmake", "--install", BUILD, "--prefix", root / "first"], check=True,
                       stdout=subprocess.DEVNULL)
        (root / "first").rename(self.prefix)
        self.program = self.prefix / "bin" / "judder"

    def flags(self, package):
        folder = next(self.prefix.glob("**/pkgconfig"))
        words = subprocess.check_output(["pkg-config", "--cflags", "--libs", package], text=True,
                                        env={**os.environ, "PKG_CONFIG_PATH": str(folder)})
        is_sanitized = package in SANITIZED_PACKAGES
        return shlex.split(words) + ([f"-fsanitize={SANITIZE}"] if is_sanitized else [])

    def build_unsanitized(self, source, *flags, **options):
        """For a program that must keep its allocator, which a sanitized probe would replace."""
        if "judder" not in SANITIZED_PACKAGES:
            return self.build(source, *flags, **options)
        first, *rest = sorted((SOURCE / "src" / "target" / "probe").glob("*.c"))
        headers = [f"-I{SOURCE / 'src'}", f"-I{SOURCE / 'include'}"]
        probe = self.build(first, *rest, *headers, "-O0", "-shared", "-fPIC", "-fvisibility=hidden", packages=())
        return self.build(source, *flags, *headers, probe, packages=(), **options)

    def build(self, source, *flags, packages=("judder",), compiler=None):
        """Compiles a file of tests/programs, or any other by its full path, once for each set of flags."""
        source = PROGRAMS / source
        is_cpp = source.suffix == ".cpp"
        command = [compiler or ("g++" if is_cpp else "gcc"), "-std=c++17" if is_cpp else "-std=c11",
                   "-D_GNU_SOURCE", "-O2", "-g", "-Wall", "-Wextra", "-Werror", "-pthread", str(source),
                   *map(str, flags), *(flag for package in packages for flag in self.flags(package))]
        output = self.root / hashlib.sha256(repr(command).encode()).hexdigest()[:12] / source.stem
        if not output.exists():
            output.parent.mkdir(exist_ok=True)
            subprocess.run([*command, "-o", output], check=True)
        return output


class Judder:
    """One test's view of the installation, with a folder of its own."""

    def __init__(self, installation, folder):
        self.installation = installation
        self.program = installation.program
        self.build = installation.build
        self.folder = folder
        self.capture = folder / "capture.judder"
        self.started = []
        self.wrapper = []

    def deny_perf(self):
        """From now on, whatever is started cannot open perf events."""
        self.wrapper = [self.build("deny_perf.c", packages=())]

    def start(self, *command, env=None, **options):
        """Starts any command in a session of its own, which is killed after the test."""
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        defaults = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE,
                    "text": True, "cwd": self.folder, "start_new_session": True, **user}
        process = subprocess.Popen([str(word) for word in (*self.wrapper, *command)], **{**defaults, **options},
                                   env={**os.environ, "HOME": str(self.folder), **(env or {})})
        self.started.append(process)
        return process

    def execute(self, *command, status=0, **options):
        """Runs any command to its end. With `status=None` any exit status will do."""
        process = self.start(*command, **options)
        stdout, stderr = process.communicate(timeout=TIMEOUT_S)
        assert status in (None, process.returncode), f"status {process.returncode}: {stderr}"
        return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)

    def run(self, *arguments, **options):
        return self.execute(self.program, *arguments, **options)

    def record(self, *command, flags=(), **options):
        return self.run("record", "-o", self.capture, *flags, "--", *command, **options)

    def start_recording(self, *command, flags=(), **options):
        return self.start(self.program, "record", "-o", self.capture, *flags, "--", *command, **options)

    def text(self, report, *arguments):
        return self.run(report, self.capture, *arguments).stdout

    def json(self, report, *arguments):
        return json.loads(self.text(report, "--format", "json", *arguments))
