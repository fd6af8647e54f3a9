"""A check of the tags in a level 5 MATLAB file.

SciPy trusts them: a damaged shape makes it fill the memory, and a damaged type crashes Python.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path

from tegraph.limits import check_memory

_HEADER = 128
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}
_CELL, _STRUCT, _OBJECT, _SPARSE, _FUNCTION, _OPAQUE = 1, 2, 3, 5, 16, 17
_COMPLEX = 0x800
_REMEDY = "save fewer variables in it"


def check_tags(path: Path) -> None:
    check_memory(path.stat().st_size, f"reading {path}", _REMEDY)
    data = memoryview(path.read_bytes())
    order = "<" if data[_HEADER - 2 : _HEADER] == b"IM" else ">"
    unpacked = 0
    for kind, content in _elements(data[_HEADER:], order):
        if kind == _COMPRESSED:
            stream = zlib.decompressobj()
            _, size = struct.unpack(f"{order}II", stream.decompress(content, 8))
            check_memory(unpacked := unpacked + size, f"reading {path}", _REMEDY)
            content = memoryview(stream.decompress(stream.unconsumed_tail, size or 1))
        _check_matrix(content, order)


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    at = 0
    while at + 8 <= len(data):
        kind, size = struct.unpack_from(f"{order}II", data, at)
        if kind >> 16:  # up to four bytes lie within the tag itself
            yield kind & 0xFFFF, data[at + 4 : at + 4 + (kind >> 16)]
            at += 8
        else:
            yield kind, data[at + 8 : at + 8 + size]
            at += 8 + size + (0 if kind == _COMPRESSED else -size % 8)


def _check_matrix(data: memoryview, order: str) -> None:
    if not data:
        return
    parts = list(_elements(data, order))
    (flags,) = struct.unpack_from(f"{order}I", parts[0][1])
    kind, dimensions = flags & 0xFF, parts[1][1]
    if kind not in (_SPARSE, _OPAQUE):
        shape = struct.unpack(f"{order}{len(dimensions) // 4}I", dimensions)
        if math.prod(shape) > len(data):
            raise ValueError(f"an array shaped {shape} has only {len(data)} bytes")
    if kind in (_CELL, _STRUCT, _OBJECT, _FUNCTION, _OPAQUE):
        for inner, content in parts:
            if inner == _MATRIX:
                _check_matrix(content, order)
        return
    n_parts = (6 if kind == _SPARSE else 4) + bool(flags & _COMPLEX)
    if len(parts) < n_parts or not _PLAIN_TYPES.issuperset(inner for inner, _ in parts):
        raise ValueError("an array is cut short, or of no known type")
