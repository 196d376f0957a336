"""Builds the programs and the files that the cases need."""
import base64
import contextlib
import os
import random
import shutil
import sqlite3
import struct
import zlib
from pathlib import Path

from measure import USER, run

COMPILE = ["cc", "-O1", "-D_GNU_SOURCE", "-pthread"]
LIBRARIES = {"files": "-lsqlite3", "peers": "-lcurl", "libraries": "-ljpeg -lvorbisfile -lzstd -lcrypto",
             "rhythm": "", "control": "", "neighbour": "", "server": "", "filter": "", "mixer": "-ljack"}


def noisy_png(width: int, height: int) -> bytes:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    dim = bytes(value % 8 for value in range(256))
    rows = b"".join(b"\4" + random.randbytes(4 * width).translate(dim) for _ in range(height))
    chunks = [b"IHDR" + struct.pack(">II5B", width, height, 8, 6, 0, 0, 0), b"IDAT" + zlib.compress(rows, 1), b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def write_data(folder: Path) -> None:
    level = noisy_png(1536, 1024)
    for place in ".", "love", "godot":
        (folder / place / "level3.png").write_bytes(level)
    (folder / "big.txt").write_bytes(base64.encodebytes(random.randbytes(1300000)))
    (folder / "photo.ppm").write_bytes(b"P6 512 512 255\n" + random.randbytes(3 * 512 * 512))
    (folder / "jingle.raw").write_bytes(random.randbytes(400000))
    for name in "music.pak", "voices.pak", "terrain.map":
        with open(folder / name, "wb") as file:
            file.write(random.randbytes(1 << 16) * 700)
            file.flush()
            os.fsync(file.fileno())  # Only clean pages can be dropped from the cache.
    with contextlib.closing(sqlite3.connect(folder / "scores.db")) as scores, scores:
        scores.execute("create table scores (points)")
        scores.executemany("insert into scores values (?)", ((points,) for points in range(130000)))


def prepare(folder: Path) -> None:
    shutil.copytree(Path(__file__).parent / "programs", folder)
    write_data(folder)
    if USER:
        for path in folder, *folder.rglob("*"):
            os.chown(path, USER, USER)
    for name, libraries in LIBRARIES.items():
        run(*COMPILE, "-g", folder / f"{name}.c", "-o", folder / name, *libraries.split())
    # Like a shipped game, it exports only the function that marks frames.
    run(*COMPILE, "-s", "-Wl,--export-dynamic-symbol=tick", folder / "rhythm.c", "-o", folder / "shipped")
    run("x86_64-w64-mingw32-gcc", "-O1", "-g", folder / "windows.c", "-o", folder / "windows.exe", "-lopengl32",
        "-lgdi32")
    run("cjpeg", "-outfile", folder / "photo.jpg", folder / "photo.ppm")
    run("oggenc", "--quiet", "--raw", "-o", folder / "jingle.ogg", folder / "jingle.raw")
    run("zstd", "--quiet", folder / "big.txt")
    run("env", f"GOCACHE={folder}/go-cache", f"GOPATH={folder}/go", "go", "build", "-o", folder / "service",
        folder / "service.go")
    run("javac", folder / "Shop.java")
