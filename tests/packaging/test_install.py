import json
import subprocess

import pytest

from support.harness import PROGRAMS, SANITIZE, SOURCE, by_name


def build_with_cmake(judder, lines, *options):
    (judder.folder / "CMakeLists.txt").write_text("\n".join([
        "cmake_minimum_required(VERSION 3.21)", "project(user C)",
        f"add_executable(user {PROGRAMS / 'five_frames.c'})", *lines]))
    build = judder.folder / "build"
    subprocess.run(["cmake", "-S", judder.folder, "-B", build, *options], check=True)
    subprocess.run(["cmake", "--build", build], check=True)
    return build / "user"


@pytest.mark.parametrize("library", ["judder", "static"])
def test_the_cmake_package_of_a_moved_tree(judder, library):
    program = build_with_cmake(
        judder, ["find_package(judder 0.1 REQUIRED)", f"target_link_libraries(user judder::{library})"],
        f"-DCMAKE_PREFIX_PATH={judder.installation.prefix}")
    judder.record(program, status=7)
    assert judder.json("frames")["count"] == 5


@pytest.mark.unsanitized
def test_a_project_can_build_the_probe_from_source(judder):
    program = build_with_cmake(
        judder, [f"add_subdirectory({SOURCE} judder)", "target_link_libraries(user judder::judder)"])
    judder.record(program, status=7)
    assert judder.json("frames")["count"] == 5


def test_the_kit_records_and_reads(judder):
    user = judder.build("kit_user.c", packages=["judder-kit"])
    counts, error, stats = judder.execute(user, judder.build("five_frames.c")).stdout.split("\n", 2)
    assert counts == "7 5" and "yaml" in error
    assert by_name(json.loads(stats))["step"]["count"] == 5


@pytest.mark.parametrize("library", ["libjudder.so", "libjudder-kit.so"])
def test_libraries_export_only_their_own_names(judder, library):
    path = next(judder.installation.prefix.glob(f"**/{library}"))
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", "-j", path], text=True).split()
    ignored = ("__odr_asan",) if SANITIZE else ()
    assert symbols and not [name for name in symbols if not name.lower().startswith(("judder_", *ignored))]
