"""Writes Tharsis.prof's events and Despiker's chunks. Times are ticks of 100 ns."""
import struct


def groups(value, count):
    return bytes(0x80 | value >> 7 * i & 0x7f for i in range(count))


def chunk(index, events):
    return struct.pack("<II", index, len(events)) + events


class Recorder:
    """Each method returns the bytes of its events."""

    def __init__(self):
        self.now = 0

    def event(self, kind, ticks):
        gap, self.now = ticks - self.now, ticks
        count = (gap.bit_length() + 6) // 7
        return bytes([count << 5 | kind]) + groups(gap, count)

    def checkpoint(self):
        return b"\0" + groups(self.now, 8)

    def start(self, ticks, name):
        return self.event(1, ticks) + bytes([3, len(name)]) + name.encode()

    def end(self, ticks):
        return self.event(2, ticks)

    def variable(self, ticks, name, code, value):
        bits = int.from_bytes(struct.pack(">" + code, value), "little")
        return (self.event(4, ticks) + bytes([" iIf".index(code)]) + groups(bits, 5) + bytes([3, len(name)])
                + name.encode())
