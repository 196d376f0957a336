"""A case is one recording with its planted hitches. Also the facts that several cases share."""
from dataclasses import dataclass, field
from typing import Callable

from real.grading import Hitch
from real.stage import Stage

SCRIPT_NAMES = "script names"

# An activity counts if it is put in words, or if a function is named that any programmer would know it by.
COLLECTOR = r"garbage|collector|\bgc\b|rb_gc|PyGC_|gc_collect|MarkCompact"
IMAGE_DECODING = r"image.decod|decod\w* (of )?(an? |the )?(image|png|jpeg)|png_read|IMG_Load|jpeg_read"
COMPRESSION = r"\bcompress|deflate"
DECOMPRESSION = r"decompress|inflate"
HASHING = r"\bhash|sha-?(256|512)|EVP_Digest"
SYNCING = r"(?<![av])sync|flush|disk"
DISK = r"disk|storage"
GIL = r"\bGIL\b|interpreter lock|take_gil"
ALTERNATING = r"alternat|every (second|other|2nd) frame|every 2 frames"
BURSTS = r"burst|runs? of \d+|\d+ frames in (a row|each|every)"
BYSTANDERS = ["crash-watch", "await_crash", "heartbeat"]


@dataclass
class Case:
    """`innocents` are regular expressions for what no cause of a planted hitch may name."""

    name: str
    record: Callable[[Stage], None]
    hitches: list[Hitch]
    innocents: list[str] = field(default_factory=list)
    has_client: bool = False  # which measures the hitches
    period_ns: int = 0  # that judder should find by itself
