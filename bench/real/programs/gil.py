"""A loop at 200 Hz, and a thread that keeps the GIL from it now and then."""
import random
import threading
import time
from pathlib import Path

words = [random.random() for _ in range(250000)]
truth = open("truth.txt", "a", buffering=1)


def rebuild_index() -> None:
    sorted(words)


def keep_index() -> None:
    Path("/proc/thread-self/comm").write_text("indexer")
    while not threading.Event().wait(0.5):
        start_ns = time.monotonic_ns()
        rebuild_index()
        print("rebuild_index", start_ns, time.monotonic_ns(), file=truth)


threading.Thread(target=keep_index, name="indexer", daemon=True).start()
for _ in range(380):
    sum(range(2000))
    time.sleep(0.005)
