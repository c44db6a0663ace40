"""The one reader of tables, for ratings, questions, word lists and vectors.

It settles the separator, the quotes, titles, the header and empty rows. Each use then chooses its columns.
"""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from statistics import median_low
from typing import NamedTuple, NoReturn

import numpy as np

from ..core.errors import JaxsemError
from .skips import Skips
from .streams import Lines, Stream

SAMPLE_ROWS, MAX_TITLES, MOST_LISTED = 50, 5, 12
is_number = re.compile(r"(?ia)[-+−]?((\d+([.,]\d*)?|\.\d+)(e[-+−]?\d+)?|nan|inf(inity)?)").fullmatch
is_index_name = re.compile(r"(?i)|#|(\w+[ _])?id|index|idx|no\.?|nr|row|rank|unnamed: \d+").fullmatch


class Row(NamedTuple):
    line: int
    text: str
    cells: list[str]


def numbers(cells: list[str]) -> np.ndarray:
    """Takes decimal commas, and the minus sign of spreadsheets. Raises a ValueError for any other text."""
    return np.array("\n".join(cells).replace(",", ".").replace("−", "-").split("\n"), np.float64)


def counts_up(cells: list[str]) -> bool:
    """Whether these number the columns, from 0 as pandas does, or from 1."""
    return any(cells == [str(first + step) for step in range(len(cells))] for first in (0, 1))


def split(line: str, separator: str, is_quoted: bool = True) -> list[str]:
    """Without the empty cells at the end. Only ASCII separates: published words hold U+00A0 and U+0085."""
    line = line.replace("\t", " ") if separator == " " else line
    cells = line.split(separator)
    if is_quoted and '"' in line:
        with suppress(csv.Error):  # A quote that is not closed is text.
            cells = next(
                csv.reader([line.rstrip(" ")], delimiter=separator, skipinitialspace=True, strict=True)
            )
    cells = list(filter(None, cells)) if separator == " " else [cell.strip(" \t") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _separator(lines: list[str]) -> str:
    """A tab if most lines have one. Else that of most lines which sets the most numbers apart, or a space."""
    # Where there are spaces, a comma between digits belongs to its number.
    patterns = {"\t": r"\S *\t.*\S", ";": ";", "|": r"\|", ",": r"\D,|,\D|^\S*,\S*$", " ": ""}
    usual = [
        mark
        for mark, each in patterns.items()
        if 2 * sum(bool(re.search(each, line)) for line in lines) > len(lines)
    ]
    if usual[0] == "\t":
        return "\t"
    return max(usual, key=lambda mark: median_low(sum(_shape(split(line, mark))) for line in lines))


def _shape(cells: list[str]) -> tuple[bool, ...]:
    return tuple(map(bool, map(is_number, cells)))


def _fits(shape: tuple[bool, ...], usual: tuple[bool, ...]) -> bool:
    """Whether a row has most of the usual numbers, from either end. Without numbers, its width decides."""
    if len(usual) < 2 or not any(usual):
        return len(shape) == len(usual)
    return any(2 * sum(map(min, shape[::way], usual[::way])) > sum(usual) for way in (1, -1))


def uncommented(stream: Stream, lines: Lines, skips: Skips) -> Lines:
    """Without the lines that start with #, unless words within the file's lines start with it too."""
    has_tags = re.search(r"(?m)^(?!# )\S.*[ \t,;|]#\w", stream.preview())
    for number, line in lines:
        if not re.match(r'"?#(?!\w)' if has_tags else '"?#', line := line.lstrip("\ufeff")):
            yield number, line
        elif re.match(r"#\w", line):
            skips.add(
                "comment", stream.name, f"{stream.name}, line {number}: took {line!r:.80} for a comment."
            )


class Table:
    """A table's `rows` of data, as a stream, and what the first of them show about its columns.

    The rows before the first that is shaped like most are titles. The last of those is the `header` if it
    is as wide as the table, or if `is_header` says so, which is given a row's cells and the next row's.
    """

    def __init__(
        self, name: str, lines: Lines, skips: Skips, is_header: Callable[[list[str], list[str]], bool]
    ) -> None:
        lines = (entry for entry in lines if entry[1].strip(" \t"))
        first = list(itertools.islice(lines, SAMPLE_ROWS))
        body = [line for _, line in first[min(MAX_TITLES, len(first) // 2) :]]
        self.name, self.separator = name, _separator(body) if body else " "
        # Between spaces and tabs, most writers never quote, and a word may start with a quotation mark.
        quoted = sum(bool(re.search(r'(^|[ \t])"[^"]+"([ \t]|$)', line)) for _, line in first)
        self.is_quoted = self.separator not in " \t" or 2 * quoted > len(first)
        sample = list(self._filled(iter(first)))
        shapes = [_shape(row.cells) for row in sample]
        usual = max(reversed(shapes), key=Counter(shapes).__getitem__, default=())
        named = [is_header(row.cells, after.cells) for row, after in itertools.pairwise(sample)] + [False]
        starts = (
            at for at, shape in enumerate(shapes[: MAX_TITLES + 2]) if _fits(shape, usual) and not named[at]
        )
        start, self.width = next(starts, 0), len(usual)
        has_header = start > 0 and (named[start - 1] or len(shapes[start - 1]) == self.width)
        for row in sample[: start - has_header]:
            skips.add_title(name, row.line, row.text)
        self.header, self.sample = sample[start - 1].cells if has_header else [], sample[start:]
        self.rows = itertools.chain(self.sample, self._filled(lines))

        leading = self.column(0)
        is_numbered = all(map(str.isdecimal, leading)) and (np.diff(list(map(float, leading))) > 0).all()
        # R gives its row numbers no name, and spaces would part a name such as "Word 1".
        self.names = [""] * bool(is_numbered and 0 < len(self.header) == self.width - 1) + self.header
        self.names = [] if self.separator == " " and len(self.names) > self.width else self.names
        self.indexes = set(self.named(is_index_name)) | ({0} if is_numbered else set())
        filled = [at for at in range(self.width) if self.column(at)]
        self.numeric = [at for at in filled if 2 * sum(_shape(self.column(at))) > len(self.column(at))]
        self.textual = sorted(set(filled) - set(self.numeric))

    def _filled(self, lines: Lines) -> Iterator[Row]:
        for number, line in lines:
            cells = split(line, self.separator, self.is_quoted)
            holds_only_its_number = len(cells) == 1 and self.separator != " " and cells[0].isdecimal()
            if cells and not (holds_only_its_number and self.separator in line):
                yield Row(number, line, cells)

    def column(self, at: int) -> list[str]:
        """Its filled cells in the first rows."""
        return [row.cells[at] for row in self.sample if at < len(row.cells) and row.cells[at]]

    def named(self, matches: Callable[[str], object]) -> list[int]:
        return [at for at, name in enumerate(self.names) if matches(name)]

    def title(self, at: int) -> str:
        """A column's name, or else its number from 1."""
        return "".join(self.names[at : at + 1]) or str(at + 1)

    def refuse(self, problem: str, remedy: str, error: type[JaxsemError] = JaxsemError) -> NoReturn:
        """Lists the columns, each with its number, its name and a cell."""
        found = [
            f"{at + 1}: "
            + "".join(f"{name:.30} = " for name in self.names[at : at + 1] if name)
            + f"{''.join(self.column(at)[:1])!r:.30}"
            for at in range(min(self.width, MOST_LISTED))
        ]
        raise error(
            f"{self.name} {problem}. Its columns are {', '.join(found + ['…'] * (self.width > MOST_LISTED))}. {remedy}"
        )
