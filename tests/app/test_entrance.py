"""The browser is opened without the token in its command line."""
import os
from urllib.parse import urlsplit

import pytest

from support.harness import wait_until
from support.script import US, Script
from support.viewer import Viewer

FETCH = """import socket, sys
line = socket.socket(getattr(socket, sys.argv[1]))
line.connect(("127.0.0.1" if sys.argv[1] == "AF_INET" else "::ffff:127.0.0.1", int(sys.argv[2])))
line.sendall(f"GET {sys.argv[3]} HTTP/1.0\\r\\nHost: 127.0.0.1\\r\\n\\r\\n".encode())
print(line.makefile().read())"""


def open_viewer(judder, *command):
    """Returns the viewer, and what the browser was told to fetch from it."""
    opener, opened = judder.folder / "xdg-open", judder.folder / "opened"
    opener.write_text('#!/bin/sh\necho "$@" > "$HOME/opened"\n')
    opener.chmod(0o755)
    process = judder.start(judder.program, *command, env={"PATH": str(judder.folder)})
    lines = process.stdout if command[0] == "view" else process.stderr
    viewer = Viewer(process, next(line for line in lines if "http://" in line))
    words = wait_until(lambda: opened.exists() and opened.read_text(), "the browser")
    address = urlsplit(words.strip())
    assert viewer.token not in words and address.port == viewer.port
    return viewer, f"{address.path}?{address.query}"


def view_script(judder):
    script = Script()
    script.thread("main").frames([US])
    script.write(judder)
    return open_viewer(judder, "view", judder.capture)


def fetch(judder, viewer, target, family="AF_INET", **options):
    return judder.execute("/usr/bin/python3", "-c", FETCH, family, viewer.port, target, **options).stdout


@pytest.mark.parametrize("family", ["AF_INET", "AF_INET6"])
def test_link_leads_the_browser_to_the_address_once(judder, family):
    viewer, target = view_script(judder)
    assert " 403 " in fetch(judder, viewer, target + "0")
    assert viewer.send(f"/api/state?token={target.split('=')[1]}").status == 403
    reply = fetch(judder, viewer, target, family)
    assert " 303 " in reply and f"Location: /?token={viewer.token}\n" in reply
    assert " 403 " in fetch(judder, viewer, target)
    viewer.close()


def test_live_recording_opens_the_same_way(either_way):
    viewer, target = open_viewer(either_way, "record", "--live", "--", "/bin/sleep", "100")
    assert viewer.token in fetch(either_way, viewer, target)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")
def test_link_is_of_no_use_to_another_user(judder):
    viewer, target = view_script(judder)
    reply = fetch(judder, viewer, target, user=65533, group=65533, cwd="/")
    assert " 403 " in reply and viewer.token not in reply
    assert viewer.token in fetch(judder, viewer, target)
    viewer.close()
