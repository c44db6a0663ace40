"""Files that list a vocabulary, with or without counts."""

import csv
import re

from ..core.errors import require
from ..core.parsing import PathLike
from ..files.skips import Skips
from ..files.streams import Stream, numbered_lines, open_streams, reading

MAX_LINE, MAX_TITLE_LINES = 10_000, 3
_COUNT = re.compile(r"\d+(\.\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_WORD_COLUMN = re.compile(r"(word|token|term|vocab)\w*", re.IGNORECASE)


def _rows(lines: list[str]) -> tuple[list[list[str]], bool]:
    """Each line's fields, and whether they are a table's. Words such as 1,000 make no table."""
    for mark in ";,":
        rows = [[cell.strip() for cell in next(csv.reader([line], delimiter=mark))] for line in lines]
        body = [
            [bool(_COUNT.fullmatch(cell)) for cell in row if cell]
            for row in rows[len(rows) // 2 :]
            if any(row)
        ]
        is_usual = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        if is_usual and all(len(row) > 1 and any(row) for row in body) and not all(map(all, body)):
            return rows, True
    return [line.split() for line in lines], False


def _words(stream: Stream, skips: Skips) -> list[str]:
    lines = {
        number: line for number, line in numbered_lines(stream.name, stream.text(), MAX_LINE) if line.strip()
    }
    rows, is_table = _rows(list(lines.values()))
    # GloVe puts a word before its count, `uniq -c` after it, and a table may start with row numbers.
    column = max(
        range(3), key=lambda at: sum(not _COUNT.fullmatch("".join(row[at : at + 1]) or "0") for row in rows)
    )
    words: list[str] = []
    for place, (number, row) in enumerate(zip(lines, rows, strict=True)):
        are_counts = [_COUNT.fullmatch(cell) for at, cell in enumerate(row) if at != column]
        if len(row) > column and row[column] and (any if is_table else all)(are_counts):
            words.append(row[column])
        elif any(row):
            where, line = f"{stream.name}, line {number}", lines[number].strip()
            is_title = not words and place < MAX_TITLE_LINES
            require(is_title, f"{where}: expected one word, with or without a count; got {line!r:.80}.")
            if not any(map(_WORD_COLUMN.fullmatch, row)):
                skips.add_title(stream.name, number, line)
    return words


def read_words(path: PathLike) -> list[str]:
    skips = Skips()
    with reading(path):
        words = [word for stream in open_streams(path) for word in _words(stream, skips)]
    skips.report()
    return words
