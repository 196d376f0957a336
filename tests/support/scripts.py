"""What the tests of all script runtimes share."""
import functools
import shutil
import subprocess
from pathlib import Path

from support.harness import PROGRAMS, SOURCE


@functools.cache
def conda_runtime(name):
    """The folder of a row in scripts/packages/runtimes.txt. Mark the test `optional_runtime`."""
    return Path(subprocess.check_output([SOURCE / "scripts" / "install-runtimes", name], text=True).strip()) / name


def script(judder, name):
    """A file of tests/programs/scripts, where the ordinary user can read it."""
    return Path(shutil.copy(PROGRAMS / "scripts" / name, judder.folder))


def stacks(judder, series="samples"):
    """Each stack from its root on, with its own time."""
    rows = judder.json("stats", "--of", series, "--view", "tree")["rows"]
    return {tuple(row["path"]): row["self"] for row in rows if row["self"]}


def tally(judder, runtime):
    """How many of the runtime's stacks were read, and how many were missed."""
    [counts] = (row for row in judder.json("info")["scripts"] if row["language"] == runtime)
    return counts["read"], counts["missed"]


def garble_reads(judder, seed):
    """From now on, some of what judder reads of another process's memory is wrong."""
    library = judder.build("garble_reads.c", "-shared", "-fPIC", packages=())
    judder.wrapper = [*judder.wrapper, "env", f"LD_PRELOAD={library}", f"GARBLE_SEED={seed}",
                      "ASAN_OPTIONS=verify_asan_link_order=0"]
