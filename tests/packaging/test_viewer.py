"""What the viewer's lockfile must allow, so that the page builds on other systems."""
import json
import re

from support.harness import SOURCE

PACKAGES = json.loads((SOURCE / "viewer" / "package-lock.json").read_text())["packages"]


def test_node_12_gets_every_package_of_the_build():
    # npm silently leaves out an optional package, such as esbuild's program, that asks for a newer Node.
    needs = {name: package["engines"]["node"] for name, package in PACKAGES.items()
             if "engines" in package and not package.get("dev")}
    assert "node_modules/@esbuild/linux-x64" in needs
    assert {name: need for name, need in needs.items() if int(re.search(r"\d+", need)[0]) > 12} == {}


def test_no_package_is_tied_to_a_registry():
    assert [name for name, package in PACKAGES.items() if "resolved" in package] == []
