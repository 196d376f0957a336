"""Stacks of C# on Mono."""
import subprocess

import pytest

from support.managed import SOURCE, ManagedTests, folder_with_library, lines, record


@pytest.fixture(scope="module")
def planted(installation):
    program = folder_with_library(installation, "mono") / "Planted.exe"
    subprocess.run(["mcs", "-unsafe", "-optimize", "-debug", f"-out:{program}", SOURCE], check=True)
    return ["mono", program]


class TestMono(ManagedTests):
    def test_other_domains_are_read_too(self, judder, planted):
        record(judder, *planted, "domain")
        names = {name for name, file, line in lines(judder, "samples") if file == str(SOURCE) and line}
        assert "Game.Planted.Work" in names

    def test_symbols_of_another_build_give_no_lines(self, judder, planted, installation):
        program = folder_with_library(installation, "mono-rebuilt") / "Planted.exe"
        subprocess.run(["mcs", "-unsafe", f"-out:{program}", SOURCE], check=True)
        program.with_suffix(".exe.mdb").write_bytes(planted[1].with_suffix(".exe.mdb").read_bytes())
        record(judder, "mono", program, "calls")
        assert {(file, line or 0) for name, file, line in lines(judder, "samples")
                if name == "Game.Planted.Work"} == {("Planted.exe", 0)}
