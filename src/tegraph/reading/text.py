"""A text file's bytes as UTF-8, which for most files takes no copy, and their lines."""

import bz2
import codecs
import gzip
import io
import lzma
import re
from collections.abc import Callable
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from tegraph.errors import InputError
from tegraph.limits import check_memory

_BYTES_IN_CACHE = 2**18
_LINE_END = re.compile(rb"\r\n?|\n")
_COPIES_HELD = 3
_CHUNK = 2**24
_COMPRESSED: dict[str, Callable] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def as_utf8(path: Path, encoding: str) -> memoryview:
    content = _content(path)
    stream = pa.transcoding_input_stream(pa.BufferReader(content), encoding, "utf-8")
    data = memoryview(stream.read_buffer()).cast("B")
    data = data[len(codecs.BOM_UTF8) * (data[:3] == codecs.BOM_UTF8) :]
    if b"\0" in bytes(data[:_BYTES_IN_CACHE]):
        if bytes(content[:2]) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise InputError(f"{path} is not text in {encoding}; pass encoding='utf-16'")
        raise InputError(
            f"{path} is not a text table; give it the extension of its format, or save it as CSV"
        )
    if not re.search(rb"\S", data):
        raise InputError(f"{path} is empty; check that it was saved whole")
    return data


def _content(path: Path) -> pa.Buffer | bytes:
    size, what, remedy = path.stat().st_size, f"reading {path}", "use a part of the data"
    check_memory(_COPIES_HELD * size, what, remedy)
    if size and path.suffix.lower() not in _COMPRESSED:
        with pa.memory_map(str(path)) as mapped:
            return mapped.read_buffer()
    chunks: list[bytes] = []
    with _COMPRESSED.get(path.suffix.lower(), open)(path, "rb") as file:
        while chunk := file.read(_CHUNK):
            # The size of a compressed file shows only as it unfolds.
            check_memory(_COPIES_HELD * len(chunks) * _CHUNK, what, remedy)
            chunks.append(chunk)
    return b"".join(chunks)


def after_lines(data: memoryview, start: int, count: int) -> int:
    ends = [found.end() for found in islice(_LINE_END.finditer(data, start), count)]
    return [start, *ends][-1] if len(ends) == count else len(data)


def count_lines(text: memoryview) -> int:
    first = _LINE_END.search(text)
    codes, mark = np.frombuffer(text, np.uint8), first[0][-1] if first else 0
    parts = np.split(codes, range(_BYTES_IN_CACHE, len(codes), _BYTES_IN_CACHE))
    return 1 + sum(int(np.count_nonzero(part == mark)) for part in parts)


def decoded(data: memoryview | pa.Buffer) -> str:
    return io.TextIOWrapper(io.BytesIO(data), "utf-8").read()
