"""What the tests of importers share."""
import json

from support.harness import by_path


def put(judder, content, name="input"):
    """Writes bytes or text, or anything else as JSON."""
    content = content if isinstance(content, (bytes, str)) else json.dumps(content)
    judder.capture = judder.folder / name
    judder.capture.write_bytes(content if isinstance(content, bytes) else content.encode())
    return judder.capture


def tree(judder, *options):
    """The count, total and self of each path, as in "frame/draw"."""
    rows = by_path(judder.json("stats", "--view", "tree", *options))
    return {"/".join(path): (row["count"], row["total"], row["self"]) for path, row in rows.items()}


def warnings(judder, *options):
    return judder.run("stats", judder.capture, *options).stderr.splitlines()


def refusal(judder, *options):
    """The message, after checking that nothing else came out."""
    before = sorted(judder.folder.iterdir())
    result = judder.run("convert", judder.capture, "-o", "out.judder", *options, status=2)
    assert result.stdout == "" and sorted(judder.folder.iterdir()) == before
    assert str(judder.capture) in result.stderr and len(result.stderr.splitlines()) == 1
    return result.stderr
