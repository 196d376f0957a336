"""Takes a capture apart into its blocks, and puts blocks together."""
import ctypes
import struct

FILE_HEADER_BYTES = 12
HEADER = struct.Struct("<4sHHIIqqqIIII")
TYPE, SERIES, PAYLOAD_BYTES, TRACK, FIRST_NS, LAST_NS, TOTAL, COUNT, OPEN_ZONES, PAYLOAD_CHECK = range(1, 11)
MARKS, GAPS, ZONES, WATERMARK, ENTRIES, HEAP = 5, 6, 9, 10, 15, 16


def blocks_of(data):
    """Yields the offset, header fields and payload of each block, as docs/internals/format.md describes them."""
    at = FILE_HEADER_BYTES
    while at < len(data):
        fields = list(HEADER.unpack_from(data, at))
        start = at + HEADER.size
        yield at, fields, data[start:start + fields[PAYLOAD_BYTES]]
        at = start + fields[PAYLOAD_BYTES]


def checksum(data):
    function = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    function.restype = ctypes.c_uint64
    return function(bytes(data), ctypes.c_size_t(len(data))) & 0xffffffff


def sealed(fields, payload):
    fields[PAYLOAD_CHECK] = checksum(payload)
    header = HEADER.pack(*fields)[:-4]
    return header + struct.pack("<I", checksum(header)) + payload
