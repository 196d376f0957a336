"""Very short functions take turns, each with callees of its own, so that a stale or torn read pairs them wrongly."""
import ctypes
import sys
import time
import zlib

DATA = bytes(range(256)) * 8
libc = ctypes.CDLL(None)


def under_first():
    return 1


def under_second():
    return 2


def first():
    return under_first()


def second():
    return under_second()


def passed_to_third():
    return 3


def passed_to_fourth():
    return 4


def third(callback):
    return callback()


def fourth(callback):
    return callback()


def sums():
    return zlib.crc32(DATA)


def adds():
    return zlib.adler32(DATA)


def compare(one, other):
    return 0


COMPARE = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
ITEMS = (ctypes.c_int * 4)()


def sorts():
    libc.qsort(ITEMS, 4, 4, COMPARE)


def yields():
    while True:
        yield under_first()


def main():
    generator = yields()
    end = time.process_time() + float(sys.argv[1])
    while time.process_time() < end:
        for _ in range(100):
            for _ in range(8):
                first()
                second()
                third(passed_to_third)
                fourth(passed_to_fourth)
                next(generator)
            sums()
            adds()
            sorts()


main()
