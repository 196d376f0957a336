"""The ways to get judder without installing a build: the .deb, the tarball, and the probe from a git URL."""
import os
import re
import shutil
import subprocess

import pytest

from support.harness import BUILD, PROGRAMS, SOURCE

pytestmark = pytest.mark.unsanitized


def assert_explains(judder, program, *flags):
    judder.record(program, flags=flags)
    spike = judder.json("why", "--frame", "6")["spikes"][0]
    assert next(cause["name"] for cause in spike["causes"] if cause["kind"] != "preempted") == "load_level"


def build_project(judder, lines, *options, **environment):
    """Makes the programs "judder" and "static" of a project, each with the target of that name, as an ordinary user."""
    shutil.copy(PROGRAMS / "one_stall.c", judder.folder)
    (judder.folder / "CMakeLists.txt").write_text("\n".join([
        "cmake_minimum_required(VERSION 3.21)", "project(game C)", *lines,
        "foreach(library judder static)", "add_executable(with_${library} one_stall.c)",
        "target_link_libraries(with_${library} judder::${library})", "endforeach()"]))
    judder.execute("cmake", "-B", "build", "-G", "Ninja", "--fresh", *options, env=environment)
    judder.execute("cmake", "--build", "build", env=environment)
    return [judder.folder / "build" / f"with_{library}" for library in ("judder", "static")]


def unpack(judder, generator):
    """Returns the package and its prefix."""
    made = judder.folder / "packages"
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake", "-G", generator, "-B", made], check=True)
    package = next(made.glob("judder*"))
    judder.execute(*(["dpkg-deb", "-x", package, "root"] if generator == "DEB" else ["tar", "xf", package]))
    shutil.rmtree(made / "_CPack_Packages")
    judder.program = next(judder.folder.glob("**/bin/judder"))
    return package, judder.program.parents[1]


def check_tree(judder, prefix):
    for path in prefix.glob("**/*"):
        assert path.exists() and path.stat().st_mode & 0o7666 == 0o644, path
        if path.is_file():
            # Our own folders, such as lib/judder/, are no trace of a checkout at /judder.
            traces = [rb"(?<!lib)(?<!doc)" + re.escape(os.fsencode(folder)) + b"/" for folder in (SOURCE, BUILD)]
            assert not [trace for trace in traces if re.search(trace, path.read_bytes())], path
    assert ".debug_" not in judder.execute("readelf", "-SW", *prefix.glob("lib*/**/lib*"), judder.program).stdout
    assert " vkWaitForFences\n" in judder.execute("nm", *prefix.glob("lib*/**/libjudder-graphics.so")).stdout
    assert_explains(judder, judder.build("one_stall.c", "-DJUDDER_DISABLE", "-Wl,--as-needed"), "--frame-on", "tick")


def test_the_deb(judder):
    package, prefix = unpack(judder, "DEB")
    check_tree(judder, prefix)
    needs = set(re.findall(r"(?:^|, )([a-z+-]+)", judder.execute("dpkg-deb", "-f", package, "Depends").stdout))
    assert {"libc", "libdw", "libzstd", "libzydis", "libmicrohttpd"} <= needs
    assert all("lib" in name for name in needs)
    assert judder.execute("dpkg-deb", "-I", package, "triggers").stdout == "activate-noawait ldconfig\n"
    for path in "man/man1/judder.1.gz", "zsh/vendor-completions/_judder", "doc/judder/copyright":
        assert (prefix / "share" / path).is_file()
    # On Debian, /lib leads to /usr/lib.
    (prefix.parent / "lib").symlink_to("usr/lib")
    for program in build_project(judder, ["find_package(judder 0.2 REQUIRED)"], f"-DCMAKE_PREFIX_PATH={prefix.parent}"):
        assert_explains(judder, program, "--no-sample")


def test_the_tarball(judder):
    _, prefix = unpack(judder, "TGZ")
    check_tree(judder, prefix)
    flags = judder.execute("pkg-config", "--cflags", "--libs", next(prefix.glob("**/judder.pc"))).stdout.split()
    assert_explains(judder, judder.build("one_stall.c", *flags, packages=()), "--no-sample")


def commit_the_sources(judder):
    """A repository of the files as they are now, whatever the state or depth of the checkout."""
    repository = judder.folder / "judder.git"
    judder.execute("mkdir", repository)
    shutil.copy(SOURCE / "CMakeLists.txt", repository)
    for folder in "cmake", "include", "src":
        shutil.copytree(SOURCE / folder, repository / folder)
    for command in ["init", "-b", "main"], ["add", "."], ["commit", "-m", "Add the sources"]:
        judder.execute("git", "-c", "user.name=test", "-c", "user.email=", *command, cwd=repository)
    return f"file://{repository}"


def test_fetch_content_needs_only_a_c_compiler_and_leaves_the_project_alone(judder):
    tools = judder.folder / "tools"
    tools.mkdir()
    # git's own scripts need the last few.
    for tool in "cmake", "ninja", "git", "cc", "as", "ld", "ar", "ranlib", "basename", "sed", "uname":
        (tools / tool).symlink_to(shutil.which(tool))
    programs = build_project(judder, [
        "add_compile_options(-Wall -Wextra -Wconversion -Werror -finstrument-functions)", "set(CMAKE_UNITY_BUILD ON)",
        "include(FetchContent)", "find_package(Git)", "get_cmake_property(before CACHE_VARIABLES)",
        f"FetchContent_Declare(judder GIT_REPOSITORY {commit_the_sources(judder)} GIT_TAG main)",
        "FetchContent_MakeAvailable(judder)", "get_cmake_property(after CACHE_VARIABLES)",
        "list(REMOVE_ITEM after ${before})", 'file(WRITE cached "${after}")', "install(FILES cached TYPE DATA)"],
        "-DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF", PATH=str(tools))
    for program in programs:
        assert_explains(judder, program, "--no-sample")
    assert "__cyg_profile" not in judder.execute("nm", next(judder.folder.glob("**/libjudder.a"))).stdout
    # CMake makes these for any project and any library.
    cached = (judder.folder / "cached").read_text().split(";")
    assert [name for name in cached if not name.startswith(("FETCHCONTENT_", "judder_"))] == []
    commands = judder.execute("ninja", "-C", "build", "-t", "commands").stdout.splitlines()
    own = next(command for command in commands if " -c " in command and "with_static" in command)
    assert re.findall(r" (-[DIfOWgsw]\S*)", own.replace(str(judder.folder), "")) == [
        "-I/build/_deps/judder-src/include", "-Wall", "-Wextra", "-Wconversion", "-Werror", "-finstrument-functions"]
    assert all("/probe/" in command or "with_" in command or "libjudder." in command for command in commands)
    judder.execute("cmake", "--install", "build", "--prefix", "installed")
    assert [path.name for path in judder.folder.glob("installed/**/*") if path.is_file()] == ["cached"]
