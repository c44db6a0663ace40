"""word2vec's binary format."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from ..errors import require
from ..io.streams import Stream
from ..io.tables import is_number

MAX_WORD_BYTES = 2048
# Characters of UTF-8, other than spaces and controls, and then a space.
_WORD = rb"(?:[!-~]|[\xc2-\xf4][\x80-\xbf]{1,3})* "
_REST_OF_WORD, _NEXT_WORD = re.compile(_WORD), re.compile(rb"\n?(?:%b|\Z)" % _WORD)


def binary_sizes(stream: Stream, encoding: str | None) -> tuple[int, int] | None:
    """The header's numbers of words and of dimensions, if the file is in this format."""
    if not (header := re.match(rb"(\d{1,30}) +(\d{1,30})[ \r]*\n", stream.head)):
        return None
    # A damaged text file still reads as text, and should get a text file's error.
    body, dim = stream.head[header.end() :][:4096].decode(encoding or "utf-8", "replace"), int(header[2])
    fields = body.lstrip().partition("\n")[0].split()
    is_text = (len(fields) >= dim > 0 and all(map(is_number, fields[-dim:]))) or not re.search(
        "[\0-\b\x0e-\x1f\ufffd]", body[:-1]
    )
    return None if is_text else (int(header[1]), dim)


def _is_in_step(buffer: bytes, start: int, dim: int) -> bool:
    """Whether a vector seems to start here. Out of step, its numbers are absurd, or no word follows it."""
    if start + 4 * dim > len(buffer) or not _NEXT_WORD.match(buffer, start + 4 * dim):
        return False
    with np.errstate(invalid="ignore"):
        sizes = np.abs(np.frombuffer(buffer, "<f4", dim, start))
        return bool(((sizes == 0) | ((sizes > 1e-9) & (sizes < 1e7))).all())


def _word_goes_on(buffer: bytes, start: int, dim: int) -> bool:
    """Whether the vector at `start` is in truth the rest of a word with a space, and then the vector."""
    place = start
    while rest := _REST_OF_WORD.match(buffer, place):
        if _is_in_step(buffer, place := rest.end(), dim):
            return not _is_in_step(buffer, start, dim)
    return False


def binary_records(stream: Stream, dim: int, encoding: str) -> Iterator[tuple[int, tuple[str, np.ndarray]]]:
    require(" ".encode(encoding) == b" ", f"{stream.name} is binary, and its words cannot be in {encoding}.")
    stream.bytes.readline()
    buffer, start = b"", 0
    for number in itertools.count(1):
        if len(buffer) - start < 2 * MAX_WORD_BYTES + 4 * dim + 2:
            buffer, start = buffer[start:] + stream.bytes.read(1 << 20), 0
        space, where = buffer.find(b" ", start, start + MAX_WORD_BYTES + 2), f"{stream.name}, record {number}"
        if space < 0 and not buffer[start:].strip():
            return
        require(space >= 0, f"{where}: no word of up to {MAX_WORD_BYTES} bytes is here. Is the header right?")
        require(space + 4 * dim < len(buffer), f"{where} is cut short.")
        # Some writers end each vector with a newline.
        word = buffer[start:space].lstrip(b"\n").decode(encoding, "surrogateescape")
        require(
            not _word_goes_on(buffer, space + 1, dim),
            f"{where}: the word that starts with {word!r} holds a space. Save the vectors as text.",
        )
        yield number, (word, np.frombuffer(buffer, "<f4", dim, space + 1))
        start = space + 1 + 4 * dim
