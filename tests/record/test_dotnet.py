"""Stacks of C# on each version of .NET."""
import functools
import json
import os
import shutil
import subprocess

import pytest

from support.managed import SOURCE, ManagedTests, check_calls, folder_with_library, planted_stacks, record
from support.scripts import conda_runtime, stacks

pytestmark = pytest.mark.optional_runtime

SETTINGS = {"runtimeOptions": {"framework": {"name": "Microsoft.NETCore.App", "version": "8.0.0"},
                               "rollForward": "Major", "configProperties": {"System.Globalization.Invariant": True}}}


def dotnet(version):
    return conda_runtime(f"dotnet{version}") / "lib" / "dotnet" / "dotnet"


@functools.cache
def compiled(installation, symbols):
    """The compiler is called directly, which needs no NuGet."""
    program = folder_with_library(installation, f"dotnet-{symbols}") / "Planted.dll"
    root = dotnet(8).parent
    references = [f"-r:{file}" for file in root.glob("packs/Microsoft.NETCore.App.Ref/*/ref/*/*.dll")]
    subprocess.run([dotnet(8), next(root.glob("sdk/*/Roslyn/bincore/csc.dll")), "-nologo", "-unsafe", "-optimize",
                    f"-debug:{symbols}", "-nowarn:SYSLIB0024", *references, f"-out:{program}", SOURCE], check=True,
                   env={**os.environ, "DOTNET_CLI_TELEMETRY_OPTOUT": "1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1"})
    program.with_suffix(".runtimeconfig.json").write_text(json.dumps(SETTINGS))
    return program


@pytest.fixture(params=[8, 9, 10])
def planted(request, installation):
    return [dotnet(request.param), compiled(installation, "portable")]


class TestDotnet(ManagedTests):
    def test_threads_wait_for_the_server_collector_in_gc(self, judder, planted):
        record(judder, *planted, "collect", env={"DOTNET_gcServer": "1"})
        assert ("Main", "Frames", "Collect", "gc") in planted_stacks(judder, "waits")


def test_a_pdb_may_be_embedded(judder, installation):
    record(judder, dotnet(10), compiled(installation, "embedded"), "calls")
    check_calls(judder)


def test_an_unknown_version_gets_native_stacks_and_one_line(judder, installation):
    root = shutil.copytree(dotnet(10).parent, judder.folder / "dotnet")
    library = next(root.glob("shared/*/*/libcoreclr.so"))
    library.write_bytes(library.read_bytes().replace(b"@(#)Version 10.", b"@(#)Version 99."))
    result = judder.record(root / "dotnet", compiled(installation, "portable"), "calls")
    assert result.stderr.count(".NET 99 is not known") == 1
    names = {name for stack in stacks(judder) for name in stack}
    assert "native_work" in names and "Game.Planted.Work" not in names
