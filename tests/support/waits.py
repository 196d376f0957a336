"""Every wait of a capture, one by one, as no report lists them."""
import subprocess
from collections import namedtuple

from support.harness import BUILD

Wait = namedtuple("Wait", "start length count track pid thread state other type object stack")


def listed(capture, kind):
    """A capture that is not there yet has none."""
    result = subprocess.run([BUILD / "tests" / "support" / "list_waits", capture], capture_output=True, text=True)
    return [line.split("\t")[1:] for line in result.stdout.splitlines() if line.startswith(kind)]


def waits(judder):
    return [Wait(*map(int, row[:5]), *row[5:10], row[10:]) for row in listed(judder.capture, "wait")]
