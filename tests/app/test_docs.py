"""The manual's links, and the pages that the sources point to."""
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized

ROOT = Path(__file__).resolve().parents[2]
MANUAL = sorted(ROOT.glob("docs/**/*.md"))
PAGES = sorted(ROOT.glob("*.md")) + MANUAL
SOURCE_FOLDERS = ["bench", "cmake", "examples", "include", "scripts", "src", "tests", "viewer/src", "viewer/tests"]


def prose(page):
    return re.sub(r"^```.*?^```$", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    """Those that GitHub makes of the headings, without the numbers that it gives to repeated ones."""
    headings = re.findall(r"^#+ (.*)", prose(page), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Yields each relative link's text as written, its file and its anchor."""
    for link in re.findall(r"\]\(([^)]*)\)", re.sub(r"`[^`]*`", "", prose(page))):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def test_every_link_and_anchor_resolves():
    found = [(page, *link) for page in PAGES for link in links(page)]
    assert found
    assert [f"{page.relative_to(ROOT)}: {link}" for page, link, target, anchor in found
            if not target.exists() or anchor and anchor not in anchors(target)] == []


def test_the_index_lists_every_page():
    index = ROOT / "docs" / "README.md"
    assert set(MANUAL) - {target for _, target, _ in links(index)} == {index}


def test_every_page_that_a_source_names_exists():
    sources = [path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")
               if path.is_file() and not {"node_modules", "__pycache__"} & set(path.relative_to(ROOT).parts)]
    named = [(source, page.decode()) for source in sources
             for page in re.findall(rb"\bdocs/[\w/-]+\.md\b", source.read_bytes())]
    assert named
    assert [f"{source.relative_to(ROOT)}: {page}" for source, page in named if not (ROOT / page).is_file()] == []
