"""Holds a build against the interface of the latest release, as baseline.txt lists it.

    abi.py check BUILD    names each break, and fails if there is any
    abi.py renew BUILD    makes this build the baseline, at a release

The facts come from the compiler's view of the headers, because debug information lacks macros and unused constants.
"""
import json
import re
import subprocess
import sys
from pathlib import Path

BASELINE = Path(__file__).with_name("baseline.txt")
LIBRARIES = ["libjudder.so", "libjudder-kit.so"]
# Copies of the probe from different releases meet in table.h. The timers' ring is no promise.
HEADERS = ["include/*.h", "src/wire/arena.h", "src/target/probe/table.h"]
OURS = re.compile(r"(judder|JUDDER|wire|WIRE)_|(probe_table|caller)$")
# The rest of the inline functions only serve one side, and may change.
SHARED_FUNCTIONS = {"judder_scope_end_", "wire_hash", "wire_category_bit", "wire_chunk", "wire_chunk_words"}
# Zeroes follow them in shared memory, and the place of whatever comes after those is a fact of its own.
ROOMY_STRUCTS = {"struct wire_control", "struct wire_header", "struct wire_wishes"}


def header_facts(source):
    text = "".join(f'#include "{path}"\n' for pattern in HEADERS for path in sorted(source.glob(pattern)))

    def clang(*flags):
        return subprocess.check_output(["clang", "-std=c11", "-D_GNU_SOURCE", f"-I{source}/include", f"-I{source}/src",
                                        "-w", *flags, "-x", "c", "-"], input=text, text=True)

    for name, parameters, body in re.findall(r"^#define (\w+)(\S*) (.+)", clang("-E", "-dM"), re.M):
        if OURS.match(name):
            yield f"macro {name}", f"{parameters} {body}".strip()
    text = clang("-E", "-P")
    yield from struct_facts(clang("-fsyntax-only", "-Xclang", "-fdump-record-layouts-complete"))
    for node in json.loads(clang("-fsyntax-only", "-Xclang", "-ast-dump=json"))["inner"]:
        if node["kind"] == "EnumDecl":
            yield from constant_facts(node)
        elif node["kind"] == "FunctionDecl" and node["name"] in SHARED_FUNCTIONS:
            body = next(part["range"] for part in node["inner"] if part["kind"] == "CompoundStmt")
            yield f"inline {node['name']}", " ".join(text[body["begin"]["offset"]:body["end"]["offset"] + 1].split())
        elif node["kind"] in ("FunctionDecl", "VarDecl"):
            yield f"declared {node['name']}", node["type"]["qualType"]


def struct_facts(layouts):
    for name, fields, size in re.findall(r"^ +0 \| struct (\w+)\n(.*?)\[sizeof=(\d+)", layouts, re.M | re.S):
        if OURS.match(name):
            yield f"struct {name}", f"{size} bytes"
            for offset, kind, field in re.findall(r"^ *(\S+) \|   (\S.*) (\w+)$", fields, re.M):
                if field != "reserved":
                    yield f"struct {name}.{field}", f"{kind} at {offset}"


def constant_facts(enum):
    def value_in(node):
        return int(node["value"]) if "value" in node else value_in(node["inner"][0])

    value = -1
    for constant in enum.get("inner", []):
        if constant["kind"] == "EnumConstantDecl":
            value = value_in(constant) if "inner" in constant else value + 1
            if OURS.match(constant["name"]):
                yield f"constant {constant['name']}", str(value)


def facts_of(source, build):
    """Maps each subject, such as "struct judder_site.line", to what is true of it."""
    headers = dict(header_facts(source))
    facts = {subject: fact for subject, fact in headers.items() if not subject.startswith("declared ")}
    for library in LIBRARIES:
        listing = subprocess.check_output(["objdump", "-pT", next(build.glob(f"lib*/**/{library}"))], text=True)
        facts[f"soname {library}"] = re.search(r"SONAME +(\S+)", listing)[1]
        for version, name in re.findall(r"^\w+ g .*\s(\S+) +(judder_\w+)$", listing, re.M):
            facts[f"{library} {name}"] = headers.get(f"declared {name}", "in no header")
            if version != "Base":
                facts[f"version {name}"] = version
    return facts


def breaks(old, new):
    for subject, fact in old.items():
        may_grow = subject in ROOMY_STRUCTS or old.get(f"{subject}.size") == "size_t at 0"
        if subject not in new:
            yield f"{subject} is gone"
        elif new[subject] != fact and not (may_grow and int(new[subject].split()[0]) > int(fact.split()[0])):
            yield f"{subject} was `{fact}` and is `{new[subject]}`"
    released_nodes = {new.get(f"version {subject.split()[1]}") for subject in old if subject.split()[0] in LIBRARIES}
    for subject, fact in new.items():
        kind, name = subject.split()
        struct = subject.split(".")[0]
        if subject in old:
            continue
        if kind in LIBRARIES and new.get(f"version {name}") in released_nodes:
            yield f"{subject} is new, so it belongs in a version node that has not been released"
        if old.get(f"{struct}.size") == "size_t at 0" and int(fact.split()[-1]) < int(old[struct].split()[0]):
            yield f"{subject} is new, so it belongs after the {old[struct]} that older programs pass"


def read_baseline():
    return dict(line.split(": ", 1) for line in BASELINE.read_text().splitlines() if not line.startswith("#"))


def main(verb, build):
    cache = (build / "CMakeCache.txt").read_text()
    source, version = (re.search(rf"^{key}:\w+=(.*)", cache, re.M)[1]
                       for key in ("CMAKE_HOME_DIRECTORY", "CMAKE_PROJECT_VERSION"))
    facts = facts_of(Path(source), build)
    if verb == "renew":
        # Fields stay in their order.
        subjects = sorted(facts, key=lambda subject: subject.split(".")[0] if subject.startswith("struct") else subject)
        BASELINE.write_text(f"# What judder {version} promises. `make abi-baseline` renews this at a release.\n"
                            + "".join(f"{subject}: {facts[subject]}\n" for subject in subjects))
    elif found := list(breaks(read_baseline(), facts)):
        sys.exit("\n".join(["These would break programs that were built against the latest release:", *found]))


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[1] not in ("check", "renew"):
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]))
