"""Goes through kinds of work again and again, until its input ends. A comment marks each line that tests expect."""
import asyncio
import ctypes
import gc
import os
import queue
import select
import sys
import threading
import zlib

DATA = os.urandom(1 << 19)
libc = ctypes.CDLL(None)


def spin(count=150000):
    while count: count -= 1  # noqa: E701 (spin)


class World:
    def __init__(self):
        spin()  # (__init__)

    def größe(self):
        spin()


def numbers():
    spin()
    yield 1


async def serve():
    spin()


def pack():
    zlib.compress(DATA)  # (pack)


def compare(one, other):
    spin()
    return 0


def sort():
    libc.qsort((ctypes.c_int * 2)(), 2, 4, ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare))


def sweep():
    gc.collect()


def descend(depth):
    return descend(depth - 1) if depth else spin()


def await_job():
    queue.Queue().get()


def in_child():
    spin(600000)
    os._exit(0)


def main():
    kept = [[] for _ in range(100000)]
    threading.Thread(target=await_job, name="a name of more than 16 bytes ☃", daemon=True).start()
    print("ready", flush=True)
    while kept and not select.select([sys.stdin], [], [], 0)[0]:
        World().größe()
        sum(numbers())
        asyncio.run(serve())
        pack()
        sort()
        sweep()
        descend(200)
        os.waitpid(os.fork() or in_child(), 0)


main()
