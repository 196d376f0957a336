"""A pygame loop that plants the hitches named on the command line in turn."""
import gc
import importlib
import os
import queue
import sys
import threading
import time
from pathlib import Path
from typing import Callable

pygame = importlib.import_module("pygame")  # It has no type stubs where only the linters are installed.
names = sys.argv[1:]
truth = open("truth.txt", "a", buffering=1)
world = [[i] for i in range(900000 if {"collect_garbage", "grow_world"} & set(names) else 0)]
saved_state = bytes(8 << 20)
chunks: queue.Queue[int] = queue.Queue()
saves: queue.Queue[int] = queue.Queue()
packing = threading.Semaphore(0)
collection_start_ns = 0


def find_path() -> None:
    cost = 0
    for i in range(1000000):
        cost = (cost + i) % 1009


def update_ai() -> None:
    mood = 0
    for i in range(1000000):
        mood = (mood * 3 + i) % 977


def collect_garbage() -> None:
    gc.collect()


def load_level() -> None:
    pygame.image.load("level3.png")


def save_game() -> None:
    with open("save.dat", "wb", buffering=0) as file:
        end_s = time.monotonic() + 0.05  # However fast the disk is.
        while time.monotonic() < end_s:
            file.write(saved_state)
            os.fsync(file.fileno())


def stream_music() -> None:
    with open("music.pak", "rb", buffering=0) as file:
        for advice in os.POSIX_FADV_DONTNEED, os.POSIX_FADV_RANDOM:
            os.posix_fadvise(file.fileno(), 0, 0, advice)
        for piece in range(700):
            os.pread(file.fileno(), 4096, piece << 16)


def build_chunk() -> None:
    height = 0
    for i in range(1000000):
        height += i * i


def await_chunk() -> None:
    chunks.put(1)
    chunks.join()


def pack_state() -> None:
    packing.release()
    sum(range(5000000))  # One call into C, which keeps the GIL.


def start_autosave() -> None:
    saves.put(1)
    packing.acquire()


def serve(name: str, jobs: queue.Queue[int], work: Callable[[], None]) -> None:
    Path("/proc/thread-self/comm").write_text(name)
    while jobs.get():
        work()
        jobs.task_done()


def note_collection(phase: str, details: dict[str, int]) -> None:
    global collection_start_ns
    if phase == "start":
        collection_start_ns = time.monotonic_ns()
    elif details["generation"] == 2:
        print("full_collection", collection_start_ns, time.monotonic_ns(), file=truth)


def main() -> None:
    for worker in ("chunks", chunks, build_chunk), ("autosave", saves, pack_state):
        threading.Thread(target=serve, args=worker, name=worker[0], daemon=True).start()
    pygame.display.init()
    screen, clock = pygame.display.set_mode((160, 120)), pygame.time.Clock()
    grows = names == ["grow_world"]
    if grows:
        gc.callbacks.append(note_collection)
    for frame in range(-20, 130 if grows else 30 * len(names)):
        pygame.event.pump()
        if grows:
            world.extend([i] for i in range(6000))
        elif frame >= 0 and frame % 10 == 0:
            name, start_ns = names[frame // 10 % len(names)], time.monotonic_ns()
            globals()[name]()
            print(name, start_ns, time.monotonic_ns(), file=truth)
        screen.fill((frame % 256, 0, 0))
        clock.tick(60)
        pygame.display.flip()
    os._exit(0)  # Spares the time to free the world.


main()
