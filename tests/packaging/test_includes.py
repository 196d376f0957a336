"""The linter of the tree's layers."""
import subprocess

import pytest

from support.harness import SOURCE


@pytest.mark.parametrize("user, header, is_allowed", [
    ("analysis/check", "capture/read/reader.h", True), ("analysis/check", "import/core/import.h", False),
    ("target/probe", "wire/arena.h", True), ("target/probe", "base/units.h", False),
    ("base", "../app/cli/open.h", False), ("misc", "base/units.h", False)])
def test_includes_run_one_way(tmp_path, user, header, is_allowed):
    (tmp_path / user).mkdir(parents=True)
    (tmp_path / user / "part.c").write_text(f'#include <stdio.h>\n#include "{header}"\n')
    result = subprocess.run([SOURCE / "scripts" / "check-includes", tmp_path], text=True, stdout=subprocess.PIPE)
    complaint = f"{user}/part.c:2: {user.split('/')[0]} may not include {header}\n"
    assert (result.returncode, result.stdout) == ((0, "") if is_allowed else (1, complaint))


def test_only_its_own_folder_includes_a_runtime(tmp_path):
    for folder in "record/runtimes/jvm", "record/sources":
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "part.c").write_text('#include "record/runtimes/jvm/java_events.h"\n')
    result = subprocess.run([SOURCE / "scripts" / "check-includes", tmp_path], text=True, stdout=subprocess.PIPE)
    assert result.returncode == 1 and [line.split(":")[0] for line in result.stdout.splitlines()] == [
        "record/sources/part.c"]
