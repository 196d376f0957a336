"""The build keeps the interface of the latest release, and the check of that notices a break."""
import re
import shutil
import subprocess
import sys

import pytest

from support.harness import BUILD, SOURCE

pytestmark = pytest.mark.unsanitized

MAPS = {"libjudder.so": "src/target/probe/judder.map", "libjudder-kit.so": "src/api/kit/judder-kit.map"}
END_OF_OPTIONS = r"(?s)(?<=struct judder_record_options \{)(.*?)\n\};"
ADDITIONS = [
    ("include/judder-kit.h", END_OF_OPTIONS, r"\1\nuint64_t later;\n};"),
    ("include/judder-kit.h", "JUDDER_STATE_BLOCKED = 2,", r"\g<0> JUDDER_STATE_LATER,"),
    ("include/judder.h", "JUDDER_API void judder_pause", r"JUDDER_API void judder_later(void);\n\g<0>"),
    ("include/judder.h", "#define JUDDER_END", r"#define JUDDER_LATER() judder_later()\n\g<0>"),
    ("src/target/probe/judder.map", r"\Z", "LATER { judder_later; };"),
    ("src/target/probe/table.h", r"\n\};(?=\s+/\* This copy's own)", "void (*later)(void); };"),
    ("src/wire/events.h", "WIRE_AGENT = 31,", r"WIRE_LATER = 30, \g<0>")]
BREAKS = {
    "libjudder.so judder_pause": ("src/target/probe/judder.map", "judder_pause;", ""),
    "libjudder.so judder_frame": ("include/judder.h", r"judder_frame\(const char \*name", r"\g<0>, int more"),
    "libjudder-kit.so judder_later": ("src/api/kit/judder-kit.map", "judder_version;", r"\g<0> judder_later;"),
    "version judder_resume": ("src/target/probe/judder.map", r"(?s)judder_resume;(.*)",
                              r"\1 LATER { judder_resume; };"),
    "struct judder_record_options.hz": ("include/judder-kit.h", "uint32_t hz;", r"uint32_t before; \g<0>"),
    "struct judder_record_options.before": None,
    "struct judder_site": ("include/judder.h", "uint32_t flags;", r"\g<0> uint64_t more;"),
    "struct wire_name.line": ("src/wire/arena.h", "uint32_t line;", "int32_t line;"),
    "struct probe_table.free_all": ("src/target/probe/table.h", r"void \(\*free_all\).*", ""),
    "constant JUDDER_CHECK_INCONCLUSIVE": ("include/judder-kit.h", "INCONCLUSIVE = 3", "INCONCLUSIVE"),
    "constant WIRE_STALL": ("src/wire/events.h", "WIRE_STALL = 6", "WIRE_STALL = 31"),
    "macro JUDDER_GATE_BLOCKS_": ("include/judder.h", "BLOCKS_ 4u", "BLOCKS_ 8u"),
    "inline judder_scope_end_": ("include/judder.h", r"\(\*began, 0\)", "(!*began, 0)"),
    "inline wire_hash": ("src/wire/control.h", "16777619u", "31u")}


def check(build):
    return subprocess.run([sys.executable, SOURCE / "tests" / "api" / "abi" / "abi.py", "check", build], text=True,
                          stderr=subprocess.PIPE)


def plant(tree, edits):
    for folder in "cmake", "include", "src/wire", "src/target/probe", "src/api/kit":
        shutil.copytree(SOURCE / folder, tree / folder)
    for path, pattern, replacement in filter(None, edits):
        text, count = re.subn(pattern, replacement, (tree / path).read_text(), count=1)
        assert count, pattern
        (tree / path).write_text(text)


def check_planted(tree, edits):
    """The libraries hold empty functions, as only their names and versions count."""
    plant(tree, edits)
    (tree / "CMakeCache.txt").write_text((BUILD / "CMakeCache.txt").read_text().replace(str(SOURCE), str(tree)))
    (tree / "lib").mkdir()
    for library, path in MAPS.items():
        code = "".join(f"void {name}(void) {{}}" for name in re.findall(r"(judder_\w+);", (tree / path).read_text()))
        subprocess.run(["gcc", "-shared", f"-Wl,-soname,{library}.1,--version-script={tree / path}", "-x", "c", "-",
                        "-o", tree / "lib" / library], input=code, text=True, check=True)
    return check(tree)


def test_this_build_keeps_the_released_interface():
    result = check(BUILD)
    assert result.returncode == 0, result.stderr


def test_additions_pass(tmp_path):
    result = check_planted(tmp_path, ADDITIONS)
    assert result.returncode == 0, result.stderr


def test_each_break_is_named(tmp_path):
    result = check_planted(tmp_path, BREAKS.values())
    named = {" ".join(line.split()[:2]) for line in result.stderr.splitlines()}
    assert result.returncode == 1 and not set(BREAKS) - named


def test_a_function_without_a_version_stops_the_build(tmp_path):
    plant(tmp_path, [edit for edit in ADDITIONS if edit[0] not in MAPS.values()])
    shutil.copy(SOURCE / "CMakeLists.txt", tmp_path)
    result = subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "build", "-DJUDDER_PROBE_ONLY=ON"],
                            capture_output=True, text=True)
    assert result.returncode and re.findall(r"(\w+) has no symbol version", result.stderr) == ["judder_later"]
