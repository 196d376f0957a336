"""The manual page, the command reference, and completion in real shells, against what --help says."""
import json
import os
import pty
import re
import select
import tty

import pytest

from support.harness import BUILD, SOURCE, TIMEOUT_S

pytestmark = pytest.mark.unsanitized

REFERENCE = BUILD / "src" / "app" / "docgen" / "commands.md"
# Each shell's command, and the line that loads the completion from under `share`.
SHELLS = {
    "bash": (["bash", "--norc", "-i"], "source {share}/bash-completion/completions/judder"),
    "zsh": (["zsh", "-fi"], "fpath+=({share}/zsh/site-functions); autoload compinit; compinit -uD"),
    "fish": (["fish", "--no-config", "-i"], "source {share}/fish/vendor_completions.d/judder.fish")}
# What is typed, and the arguments that come of it. Shells differ in whether they put = before a value.
TYPED = {
    "sta\t--vie\tbot\t": "stats|--view|bottom-up",
    "help conv\t": "help|convert",
    "why my\t--format=j\t": "why|my game.judder|--format|json",
    "why --format js\t--frame-thread a\t": "why|--format|json|--frame-thread|all",
    "stats --columns +self,unfin\t": "stats|--columns|+self,unfinished",
    "check --of s\t--baseline my\t": "check|--of|samples|--baseline|my game.judder",
    "convert --to spe\t--from thar\t-o my\t": "convert|--to|speedscope|--from|tharsis|-o|my game.judder",
    "columns unfin\t": "columns|unfinished",
    "record --debug-folder m\tx": "record|--debug-folder|maps/x",
    "record -p idle-g\t": "record|-p|idle-game",
    "record --frame-on World::tick --lossl\t-- idle-g\tmy\t":
        "record|--frame-on|World::tick|--lossless|--|idle-game|my game.judder",
    "record --hz 100 ./idle-game --lossl\t": "record|--hz|100|./idle-game|--lossl",
    "record --hz my\t": "record|--hz|my",
    "doctor my\t": "doctor|my"}


def help_tables(judder):
    """Maps each command to its options, and each of those to its meaning."""
    commands = re.findall(r"^  (\w+)  ", judder.run("--help").stdout, re.M)
    return {command: dict(re.findall(r"^  (?:-\w, )?(--\S+) \S*  +(.*)", judder.run("help", command).stdout, re.M))
            for command in commands}


def test_the_manual_page_holds_the_help(judder):
    result = judder.execute("man", "--warnings=w", "judder",
                            env={"PATH": f"{judder.program.parent}:/usr/bin", "MANWIDTH": "1000", "MANPATH": ""})
    assert result.stderr == ""
    sections = dict(re.findall(r"^   judder (\w+) (.*?)(?=^ {0,3}\w)", result.stdout, re.M | re.S))
    shared = result.stdout.split("\nSHARED OPTIONS\n")[1]
    tables = help_tables(judder)
    assert list(sections) == list(tables) and {"record", "columns", "check"} <= set(tables)
    for command, options in tables.items():
        for option, meaning in options.items():
            assert re.search(rf"{option}\b", sections[command])
            assert re.search(rf"{option}( \S+)?\s+{re.escape(meaning)}\n", sections[command] + shared)


def offered(judder, *words):
    script = ('source "$0"; compopt() { :; }; COMP_WORDS=(judder "$@"); COMP_CWORD=$#; _judder judder "${!#}"; '
              'echo "${COMPREPLY[@]}"')
    completion = judder.installation.prefix / "share" / "bash-completion" / "completions" / "judder"
    return set(judder.execute("bash", "-uc", script, completion, *words).stdout.split())


def test_completion_offers_what_the_help_lists(judder):
    tables = help_tables(judder)
    assert offered(judder, "") == {*tables, "help", "--help", "--version"}
    for command, options in tables.items():
        assert offered(judder, command, "--") == {*options, "--help"}
    for command, option in [("stats", "--of"), ("stats", "--view"), ("stats", "--by"), ("log", "--kind"),
                            ("why", "--frame-source"), ("convert", "--to")]:
        listed = set(re.findall(r"([\w-]+)(?= \(|,| or | and )|(?:(?<= or )|(?<= and ))([\w-]+)",
                                tables[command][option]))
        assert offered(judder, command, option, "") == {"".join(pair) for pair in listed}


def test_the_committed_reference_is_current():
    committed = SOURCE / "docs" / "reference" / "commands.md"
    assert committed.read_text() == REFERENCE.read_text(), f"{committed} is stale: run `make docs` and commit it"


def reference_sections():
    """Maps each heading's anchor to the text under it."""
    sections = re.findall(r"^#+ (.*?)\n(.*?)(?=^#|\Z)", REFERENCE.read_text(), re.M | re.S)
    return {heading.lower().replace(" ", "-"): text for heading, text in sections}


def table_rows(section):
    """The cells as they show, without the heading's."""
    rows = [re.split(r"(?<!\\)\|", line)[1:-1] for line in section.splitlines() if line.startswith("|")]
    return [[re.sub(r"\\(.)|`", r"\1", cell.strip()) for cell in row] for row in rows[2:]]


def test_the_reference_holds_the_help_and_the_choices(judder):
    sections = reference_sections()
    assert set(re.findall(r"\]\(#(.*?)\)", REFERENCE.read_text())) <= set(sections)
    for command, options in help_tables(judder).items():
        section = sections[f"judder-{command}"]
        rows = table_rows(section)
        for anchor, names in re.findall(r"^- \[.*\]\(#(.*)\): (.*)", section, re.M):
            rows += [row for row in table_rows(sections[anchor]) if f"`{row[0]}`" in names]
        listed = {names.split()[-1]: (value, text) for names, value, text in rows}
        assert len(rows) == len(options) and set(listed) == set(options)
        for option, (value, text) in listed.items():
            assert text.split("<br>")[0] == options[option].replace("`", "")
            if value and value != "PID|NAME" and "(#columns)" not in text:
                assert offered(judder, command, option, "") <= set(re.findall(r"[\w-]+", f"{value} {text}"))
    assert REFERENCE.read_text().count("| `--frames` |") == 1
    assert r"such as 'World::\*'" in sections["judder-record"] and r"'p99\<=16.7ms'" in sections["judder-check"]


def test_the_reference_holds_the_columns(judder):
    columns = json.loads(judder.run("columns", "--format", "json").stdout)["columns"]
    assert table_rows(reference_sections()["columns"]) == [
        [column[key] or "" for key in ("name", "unit", "category", "meaning")] for column in columns]


@pytest.mark.parametrize("shell", SHELLS)
def test_a_shell_completes(judder, shell):
    (judder.folder / "my game.judder").touch()
    (judder.folder / "maps").mkdir()
    (judder.folder / "idle-game").symlink_to("/bin/sleep")
    (judder.folder / "judder").write_text('#!/bin/sh\nIFS="|"; echo "<<$*>>"\n')
    (judder.folder / "judder").chmod(0o755)
    judder.start("./idle-game", TIMEOUT_S)
    command, loading = SHELLS[shell]
    keyboard, terminal = pty.openpty()
    tty.setraw(terminal)  # or it would edit what is typed while the shell is busy
    os.fchmod(terminal, 0o666)
    judder.start("setsid", "--ctty", "--wait", *command, stdin=terminal, stdout=terminal, stderr=terminal,
                 env={"PATH": f"{judder.folder}:/usr/bin", "TERM": "vt100", "LC_ALL": "C.UTF-8"})
    os.close(terminal)
    with open(keyboard, "r+b", buffering=0) as user:
        user.write(f"{loading.format(share=judder.installation.prefix / 'share')}\n".encode())
        for typed, expected in TYPED.items():
            user.write(f"judder {typed}\n".encode())
            screen = b""
            while not (arguments := re.search(rb"<<(.*)>>", screen)):
                assert select.select([user], [], [], 20)[0], screen
                screen += user.read(4096)
            assert arguments[1].decode().replace("=", "|") == expected, screen
