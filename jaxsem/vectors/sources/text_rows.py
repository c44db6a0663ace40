"""word2vec's and GloVe's text formats."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...core.errors import JaxsemError, require
from ...files.streams import Stream, numbered_lines
from .rows import ENCODING_REMEDY, MAX_WORD_BYTES, NUMBER, Row, Table

MAX_LINE = 1 << 22
_HEADER = re.compile(r"\s*(\d{1,30})[ \t,;]+(\d{1,30})[\s,;]*")


def _fields(line: str, separator: str) -> list[str]:
    # Only ASCII separates: published files have words with U+00A0 and U+0085 in them.
    if separator == " ":
        return [field for field in line.replace("\t", " ").rstrip("\n").split(" ") if field]
    fields = [
        field.strip(" ") for field in next(csv.reader([line.rstrip(f"\n {separator}")], delimiter=separator))
    ]
    return fields[:1] + [field.replace(",", ".") for field in fields[1:]]


def _numbers_at_end(fields: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(NUMBER.fullmatch, reversed(fields[1:])))


def read_text(stream: Stream, encoding: str | None) -> Table:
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

    def records() -> Iterator[Row]:
        for number, line in itertools.chain(first[skipped:], lines):
            yield f"line {number}", *_record(_fields(line, separator), dim, f"{stream.name}, line {number}")

    return declared, dim, records()


def _is_title(fields: list[str], numbers: int) -> bool:
    """Words, as against a row that lacks some numbers or has a bad one."""
    return sum(bool(NUMBER.fullmatch(field)) for field in fields) < len(fields) / 2 and numbers <= 1


def _record(fields: list[str], dim: int, where: str) -> tuple[str, np.ndarray]:
    too_long = len(fields) > dim + 1 and NUMBER.fullmatch(fields[-dim - 1])
    require(
        len(fields) > dim and not too_long,
        f"{where}: expected a word and {dim} numbers; got {len(fields) - 1}.",
    )
    word = " ".join(fields[:-dim])
    require(not re.search("[\udc80-\udcff]", word), f"{where}: {word!r} cannot be decoded. {ENCODING_REMEDY}")
    require(
        len(word.encode()) <= MAX_WORD_BYTES,
        f"{where}: a word is past the limit of {MAX_WORD_BYTES:,} bytes.",
    )
    try:
        with np.errstate(over="ignore"):
            return word, np.array(fields[-dim:], "<f4")
    except ValueError as error:
        raise JaxsemError(f"{where}: expected a word and {dim} numbers, but {error}.") from None
