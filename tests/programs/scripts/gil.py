"""One thread keeps the GIL in a library until the input ends, while the other wants it."""
import ctypes
import threading

getchar = ctypes.PyDLL(None).getchar
has_ended = False


def rebuild_index():
    global has_ended
    getchar()
    has_ended = True


def tick():
    threading.Thread(target=rebuild_index, name="indexer").start()
    while not has_ended:
        pass


tick()
