"""Vector files of other tools: word2vec text and binary, and GloVe text."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from ..core.errors import JaxsemError, require
from ..files.output import PathLike, atomic
from ..files.streams import Stream, numbered_lines, open_streams, reading
from ..system.machine import require_memory

MAX_DIM = 1 << 16
MAX_LINE = 1 << 22
MAX_WORD_BYTES = 2048
_ENCODING_REMEDY = "Give its encoding, as in --encoding latin-1, which accepts any bytes."
_HEADER = re.compile(r"\s*(\d{1,30})[ \t,;]+(\d{1,30})[\s,;]*")
_NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_LOOKALIKES = (
    (
        rb"\x80[\x02-\x05]|ccopy_reg\n",
        "a pickle, which jaxsem never opens. Export it with save_word2vec_format",
    ),
    (rb"\xba\x16\x4f\x2f|(?s:..\0\0){4}", "a fastText model. Give the .vec file that comes with it"),
    (rb"\x93NUMPY", "a NumPy array, which has no words. Use jaxsem.WordVectors(words, array)"),
)
Record = tuple[str, str, np.ndarray]  # where it stands, the word, the vector


def check_words(words: tuple[str, ...]) -> None:
    for word in words:
        require(
            word and not re.search(r"[ \t\r\n]", word) and len(word.encode()) <= MAX_WORD_BYTES,
            f"The word {word!r:.80} is empty, too long or holds white space, so a word2vec file with it "
            "could not be read back. Save as .npz.",
        )


def write(path: PathLike, words: tuple[str, ...], vectors: np.ndarray, binary: bool) -> None:
    # Nine digits give a float32 back exactly.
    layout = " ".join(["%.9g"] * vectors.shape[1])
    with atomic(path) as partial, open(partial, "wb") as file:
        file.write(b"%d %d\n" % vectors.shape)
        for word, vector in zip(words, vectors.astype("<f4"), strict=True):
            numbers = vector.tobytes() if binary else (layout % tuple(vector.tolist())).encode()
            file.write(word.encode() + b" " + numbers + b"\n")


def read(path: PathLike, restrict: int | None, encoding: str | None) -> tuple[list[str], np.ndarray]:
    require(not Path(path).is_dir(), f"{path} is a folder. Give a vector file.")
    with reading(path, _ENCODING_REMEDY), closing(open_streams(path)) as streams:
        stream = next(streams, None)
        if stream is None:
            raise JaxsemError(f"{path} holds no files.")
        result = _collect(stream, restrict, encoding)
        require(next(streams, None) is None, f"{path} holds several files. Unpack the one that you want.")
    return result


def _collect(stream: Stream, restrict: int | None, encoding: str | None) -> tuple[list[str], np.ndarray]:
    if not stream.encoding(encoding).startswith("utf-32"):
        for signature, description in _LOOKALIKES:
            require(not re.match(signature, stream.head), f"{stream.name} looks like {description}.")
    reader = _binary if _is_binary(stream, encoding) else _text
    declared, dim, records = reader(stream, encoding)
    require(
        1 <= dim <= MAX_DIM, f"{stream.name}: vectors must have 1 to {MAX_DIM:,} dimensions; got {dim:,}."
    )
    if declared is not None:
        require(
            stream.length is None or 2 * declared * dim <= stream.length,
            f"{stream.name}: its header promises {declared:,} vectors of {dim:,} numbers, more than the "
            "file could hold. It is cut short, or the header is wrong.",
        )
        wanted = min(declared, restrict or declared)
        require_memory(
            8 * wanted * dim, f"{stream.name}, by its header,", "Read fewer words with --restrict."
        )

    # Nothing is allocated on the header's word alone.
    places: dict[str, str] = {}
    data = bytearray()
    for place, word, vector in itertools.islice(records, restrict):
        where = f"{stream.name}, {place}"
        require(word not in places, f"{where}: {word!r} is already at {places.get(word)}. Keep one.")
        require(np.isfinite(vector).all(), f"{where}: the vector of {word!r} holds NaN or infinity.")
        places[word] = place
        data += vector.tobytes()
    words = list(places)
    require(words, f"{stream.name} holds no vectors.")
    if declared is not None and len(words) != restrict:
        # GloVe's header leaves out the row that it adds for unknown words.
        allowed = (declared, declared + (words[-1] == "<unk>"))
        require(
            len(words) in allowed,
            f"{stream.name}: its header promises {declared:,} vectors, and it holds {len(words):,}.",
        )
    return words, np.frombuffer(data, "<f4").reshape(-1, dim)


def _is_binary(stream: Stream, encoding: str | None) -> bool:
    header, _, body = stream.head.partition(b"\n")
    if not re.fullmatch(rb"\d{1,30} +\d{1,30}\s*", header):
        return False
    fields = body.lstrip().partition(b"\n")[0].decode("latin-1").split()
    dim = int(header.split()[1])
    if len(fields) > dim and all(_NUMBER.fullmatch(field) for field in fields[-dim:]):
        return False
    # A damaged text file still reads as text, and should get a text file's error.
    return bool(re.search("[\0-\b\x0e-\x1f\ufffd]", body[:4096].decode(encoding or "utf-8", "replace")[:-1]))


def _binary(stream: Stream, encoding: str | None) -> tuple[int | None, int, Iterator[Record]]:
    declared, dim = map(int, stream.bytes.readline().split())

    def records() -> Iterator[Record]:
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
            with reading(where, _ENCODING_REMEDY):
                word = buffer[start:space].lstrip(b"\n").decode(stream.encoding(encoding or "utf-8"))
            yield f"record {number}", word, np.frombuffer(buffer, "<f4", dim, space + 1)
            start = space + 1 + 4 * dim

    return declared, dim, records()


def _fields(line: str, separator: str) -> list[str]:
    # Only ASCII separates: published files have words with U+00A0 and U+0085 in them.
    if separator == " ":
        return [field for field in line.replace("\t", " ").rstrip("\n").split(" ") if field]
    fields = [
        field.strip(" ") for field in next(csv.reader([line.rstrip(f"\n {separator}")], delimiter=separator))
    ]
    return fields[:1] + [field.replace(",", ".") for field in fields[1:]]


def _numbers_at_end(fields: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(_NUMBER.fullmatch, reversed(fields[1:])))


def _text(stream: Stream, encoding: str | None) -> tuple[int | None, int, Iterator[Record]]:
    # Undecodable bytes are let through as surrogates, so that the error can name their line.
    numbered = numbered_lines(stream.name, stream.text(encoding, "surrogateescape"), MAX_LINE)
    lines = (entry for entry in numbered if entry[1].strip(" \t\n,;"))
    first = list(itertools.islice(lines, 20))
    require(first, f"{stream.name} is empty.")
    try:
        widths = {mark: [_numbers_at_end(_fields(line, mark)) for _, line in first] for mark in " ;,"}
    except csv.Error:
        widths = {" ": [_numbers_at_end(_fields(line, " ")) for _, line in first]}
    separator = max(widths, key=lambda mark: sum(widths[mark]))
    usual = Counter(width for width in reversed(widths[separator]) if width).most_common(1)
    require(usual, f"{stream.name} is no vector file: its lines do not hold a word and then numbers.")
    declared, dim = None, usual[0][0]

    skipped = 0
    for (_, line), width in zip(first[:5], widths[separator], strict=False):
        header = _HEADER.fullmatch(line)
        if header and declared is None and (dim > 1 or int(header[2]) == 1 or len(first) == 1):
            declared, dim = int(header[1]), int(header[2])
        elif declared is not None or width == dim or not _is_title(_fields(line, separator), width):
            break
        skipped += 1

    def records() -> Iterator[Record]:
        for number, line in itertools.chain(first[skipped:], lines):
            yield f"line {number}", *_record(_fields(line, separator), dim, f"{stream.name}, line {number}")

    return declared, dim, records()


def _is_title(fields: list[str], numbers: int) -> bool:
    """Words, as against a row that lacks some numbers or has a bad one."""
    return sum(bool(_NUMBER.fullmatch(field)) for field in fields) < len(fields) / 2 and numbers <= 1


def _record(fields: list[str], dim: int, where: str) -> tuple[str, Any]:
    too_long = len(fields) > dim + 1 and _NUMBER.fullmatch(fields[-dim - 1])
    require(
        len(fields) > dim and not too_long,
        f"{where}: expected a word and {dim} numbers; got {len(fields) - 1}.",
    )
    word = " ".join(fields[:-dim])
    require(
        not re.search("[\udc80-\udcff]", word), f"{where}: {word!r} cannot be decoded. {_ENCODING_REMEDY}"
    )
    try:
        with np.errstate(over="ignore"):
            return word, np.array(fields[-dim:], "<f4")
    except ValueError as error:
        raise JaxsemError(f"{where}: expected a word and {dim} numbers, but {error}.") from None
