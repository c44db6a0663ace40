"""Vectors as text: word2vec's and GloVe's formats, and tables with a column of words."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...core.errors import JaxsemError, require
from ...files.streams import Stream, numbered_lines
from .rows import NUMBER, Row, Table

MAX_LINE, SAMPLE_LINES, MAX_TITLE_LINES = 1 << 22, 50, 5
_HEADER = re.compile(r"\s*(\d{1,30})[ \t,;]+(\d{1,30})[\s,;]*")
_WORD_COLUMN = re.compile(
    r'"?(words?|tokens?|terms?|vocab\w*|keys?|labels?|names?|index|id|)"?', re.IGNORECASE
)
_WHOLE = re.compile(r"[-+]?[0-9]+")


def _split(line: str, separator: str) -> list[str]:
    """Only ASCII separates: published files have words with U+00A0 and U+0085 in them."""
    line = line.rstrip(f" \t\n{separator}")
    if separator == " ":
        return [field for field in line.replace("\t", " ").split(" ") if field]
    if separator == "\t":
        word, _, rest = line.partition("\t")
        # Numbers with points can have commas between them. Otherwise a comma is a decimal one.
        return [word.strip(" "), *filter(None, re.split("[ \t,]" if "." in rest else "[ \t]", rest))]
    try:
        return [field.strip(" ") for field in next(csv.reader([line], delimiter=separator))]
    except csv.Error:
        return [line]


def _numbers_at_end(fields: list[str]) -> int:
    return sum(1 for _ in itertools.takewhile(NUMBER.fullmatch, reversed(fields[1:])))


class RowFormat(NamedTuple):
    """`is_declared` if a header gave `dim`, and `is_numbered` if each line starts with its number."""

    separator: str
    dim: int
    is_declared: bool = False
    is_numbered: bool = False

    def parsed(self, line: str) -> tuple[str, np.ndarray]:
        """Raises a ValueError that ends the sentence "expected a word and so many numbers"."""
        if self.is_numbered:
            line = re.sub(r'^\s*"?\d+"?[ \t,;]', "", line)
        fields, dim = _split(line, self.separator), self.dim
        if len(fields) == dim and line[0] in " \t":
            fields.insert(0, "")
        word = fields[0] if fields else ""
        has_spaces = len(fields) > dim + 1 and self.separator == " "
        if has_spaces and (self.is_declared or not NUMBER.fullmatch(fields[-dim - 1])):
            # Splitting from the end keeps the word's own spaces as they are.
            word = re.split(r"[ \t]+", line.strip(" \t\n")[::-1], maxsplit=dim)[-1][::-1]
            fields = [word, *fields[-dim:]]
        if len(fields) != dim + 1:
            raise ValueError(f"; got {len(fields) - 1}")
        try:
            return word, np.array([field.replace(",", ".") for field in fields[1:]], np.float64)
        except ValueError as error:
            raise ValueError(f", but {error}") from None


def _separator(lines: list[str]) -> str:
    """The one that finds the most numbers. A tab after each word decides by itself."""
    body = lines[min(MAX_TITLE_LINES, len(lines) // 2) :]
    tabbed = [_split(line, "\t") for line in body]
    ends_words = [0 < _numbers_at_end(fields) >= len(fields) - 2 for fields in tabbed]
    if 2 * sum(ends_words) > len(body):
        return "\t"
    return max(" ;,", key=lambda mark: sum(_numbers_at_end(_split(line, mark)) for line in body))


def _names_columns(fields: list[str], later: list[list[str]], form: RowFormat) -> bool:
    """Whether a first row is a title, or a table's header. pandas numbers columns from 0, and R from 1."""
    if sum(bool(NUMBER.fullmatch(field)) for field in fields) < len(fields) / 2 and _numbers_at_end(
        fields
    ) < min(2, form.dim):
        return True
    numbers, labels = fields[-form.dim :], fields[: -form.dim]
    if not later or numbers not in ([str(first + n) for n in range(form.dim)] for first in (0, 1)):
        return False
    are_fractions = not all(_WHOLE.fullmatch(field) for row in later for field in row[-form.dim :])
    return all(map(_WORD_COLUMN.fullmatch, labels)) or (
        form.separator != " " and form.dim > 2 and are_fractions
    )


def _is_numbered(rows: list[list[str]], form: RowFormat) -> bool:
    """Whether a column of row numbers comes before the words."""
    if form.is_declared or not all(len(row) > form.dim + 1 and row[0].isdecimal() for row in rows):
        return False
    return form.separator != " " or (len(rows) > 2 and set(np.diff([int(row[0]) for row in rows])) == {1})


def _check_columns(name: str, rows: list[list[str]], form: RowFormat) -> None:
    """Refuse the tables whose every row could be read, but wrongly."""
    rows, dim = [row for row in rows if len(row) > form.dim], form.dim
    if len(rows) < 2:
        return

    def are_fractions(cells: list[str]) -> bool:
        return all(map(NUMBER.fullmatch, cells)) and 2 * sum(
            not _WHOLE.fullmatch(each) for each in cells
        ) > len(cells)

    if form.is_declared:
        require(
            not (all(len(row) > dim + 1 for row in rows) and are_fractions([row[-dim - 1] for row in rows])),
            f"{name}: its header gives {dim} dimensions, but its lines hold more numbers.",
        )
        return
    require(
        not (all(len(row) == dim + 1 for row in rows) and are_fractions([row[0] for row in rows])),
        f"{name} has no column of words. Put each word before its numbers, as `paste metadata.tsv "
        "vectors.tsv` does.",
    )
    others = [field for row in rows for field in row[len(row) - dim + 1 :]]
    firsts = [row[-dim] for row in rows]
    require(
        not (others and all(map(_WHOLE.fullmatch, firsts)) and not any(map(_WHOLE.fullmatch, others)))
        or form.separator != " ",
        f"{name}: a whole number follows each word. It could end the word, or be a count or a coordinate. "
        "Remove it, or start the file with a line that gives the numbers of words and of dimensions.",
    )


def read_text(stream: Stream, encoding: str | None) -> Table:
    # Undecodable bytes are let through as surrogates, so that only their own line is lost.
    numbered = numbered_lines(stream.name, stream.text(encoding, "surrogateescape"), MAX_LINE)
    lines = (entry for entry in numbered if entry[1].strip(" \t\n,;"))
    first = list(itertools.islice(lines, SAMPLE_LINES))
    require(first, f"{stream.name} is empty.")
    separator = _separator([line for _, line in first])
    rows = [_split(line, separator) for _, line in first]
    usual = Counter(filter(None, map(_numbers_at_end, reversed(rows)))).most_common(1)
    require(usual, f"{stream.name} is no vector file: its lines do not hold a word and then numbers.")

    form, declared, skipped = RowFormat(separator, usual[0][0]), None, 0
    for _, line in first[:MAX_TITLE_LINES]:
        header = _HEADER.fullmatch(line)
        if header and declared is None and (form.dim > 1 or int(header[2]) == 1 or len(first) == 1):
            declared, form = int(header[1]), RowFormat(separator, int(header[2]), True)
        elif declared is not None or not _names_columns(rows[skipped], rows[skipped + 1 :], form):
            break
        skipped += 1
    form = form._replace(is_numbered=_is_numbered(rows[skipped:], form))
    _check_columns(stream.name, rows[skipped:], form)

    def records() -> Iterator[Row]:
        for number, line in itertools.chain(first[skipped:], lines):
            try:
                yield f"line {number}", *form.parsed(line)
            except ValueError as error:
                yield f"line {number}", "", JaxsemError(f"expected a word and {form.dim} numbers{error}.")

    return declared, form.dim, records()
