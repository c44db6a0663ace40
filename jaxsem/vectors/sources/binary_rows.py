"""word2vec's binary format."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from ...core.errors import require
from ...files.streams import Stream, reading
from .rows import ENCODING_REMEDY, MAX_WORD_BYTES, NUMBER, Row, Table


def is_binary(stream: Stream, encoding: str | None) -> bool:
    header, _, body = stream.head.partition(b"\n")
    if not re.fullmatch(rb"\d{1,30} +\d{1,30}\s*", header):
        return False
    fields = body.lstrip().partition(b"\n")[0].decode("latin-1").split()
    dim = int(header.split()[1])
    if len(fields) > dim and all(NUMBER.fullmatch(field) for field in fields[-dim:]):
        return False
    # A damaged text file still reads as text, and should get a text file's error.
    return bool(re.search("[\0-\b\x0e-\x1f\ufffd]", body[:4096].decode(encoding or "utf-8", "replace")[:-1]))


def read_binary(stream: Stream, encoding: str | None) -> Table:
    declared, dim = map(int, stream.bytes.readline().split())

    def records() -> Iterator[Row]:
        buffer, start = b"", 0
        for number in itertools.count(1):
            if len(buffer) - start < MAX_WORD_BYTES + 4 * dim + 2:
                buffer, start = buffer[start:] + stream.bytes.read(1 << 20), 0
            space = buffer.find(b" ", start, start + MAX_WORD_BYTES + 2)
            if space < 0 and not buffer[start:].strip():
                return
            where = f"{stream.name}, record {number}"
            require(
                space >= 0,
                f"{where}: no word of up to {MAX_WORD_BYTES} bytes starts here. Is the header right?",
            )
            require(space + 4 * dim < len(buffer), f"{where} is cut short.")
            # Some writers end each vector with a newline.
            with reading(where, ENCODING_REMEDY):
                word = buffer[start:space].lstrip(b"\n").decode(stream.encoding(encoding or "utf-8"))
            yield f"record {number}", word, np.frombuffer(buffer, "<f4", dim, space + 1)
            start = space + 1 + 4 * dim

    return declared, dim, records()
