"""The one reader of tables. It settles separators, quotes, titles, the header and empty rows."""

import csv
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from statistics import median_low, mode
from typing import NoReturn

import numpy as np

from ..errors import JaxsemError, require
from .streams import Lines, Stream

SAMPLE_ROWS = 50
MAX_TITLES = 5
MOST_LISTED = 12
# What shows each separator in a line. A single comma within a number is a decimal one.
SEPARATORS = {"\t": r"\S *\t.*\S", ";": ";", "|": r"\|", ",": r"[^\d\s.+−-]\d*,|(?<!\d),|,\D|,\S*,", " ": ""}
is_number = re.compile(r"(?ia)[-+−]?((\d+([.,]\d*)?|\.\d+)(e[-+−]?\d+)?|nan|inf(inity)?)").fullmatch
_is_index_name = re.compile(r"(?i)#|(\w+[ _])?id|index|idx|no\.?|nr|row|rank|unnamed: \d+").fullmatch
Cells = list[str]
IsHeader = Callable[[Cells, Cells], bool]


def for_spreadsheet(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def numbers(cells: Cells) -> np.ndarray:
    """Takes decimal commas, and the minus sign of spreadsheets. Raises a ValueError for any other text."""
    return np.array("\n".join(cells).replace(",", ".").replace("−", "-").split("\n"), np.float64)


def most(votes: Iterable[object]) -> bool:
    return sum(1 if vote else -1 for vote in votes) > 0


def counts_up(cells: Cells) -> bool:
    """Whether these number the columns, from 0 as pandas does, or from 1."""
    values = numbers(cells) if cells and all(map(is_number, cells)) else np.full(len(cells), np.nan)
    return any((values == first + np.arange(len(cells))).all() for first in (0, 1))


def split(line: str, separator: str, is_quoted: bool = True) -> Cells:
    """Without the empty cells at the end. Only ASCII separates: published words hold U+00A0 and U+0085."""
    line = line.rstrip(" \t" + separator)
    cells = (line := line.replace("\t", " ") if separator == " " else line).split(separator)
    if is_quoted and '"' in line:
        with suppress(csv.Error):  # A quote that is not closed is text.
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    cells = list(filter(None, cells)) if separator == " " else [cell.strip(" \t") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _count_numbers(cells: Cells) -> int:
    return sum(map(bool, map(is_number, cells)))


def _separator(lines: Iterable[str]) -> str:
    """Of those that most lines have, a tab wins, and then the one that sets most numbers apart."""
    filled = [line for line in lines if line.strip(" \t,;|")]
    body = filled[min(MAX_TITLES, len(filled) // 2) :] or [""]
    usual = [mark for mark, sign in SEPARATORS.items() if most(re.search(sign, line) for line in body)]
    numbers_apart = {mark: median_low(_count_numbers(split(line, mark)) for line in body) for mark in usual}
    return "\t" if "\t" in usual else max(usual, key=numbers_apart.__getitem__)


def _fits(shape: tuple[int, int], usual: tuple[int, int]) -> bool:
    """Each is a row's width and its count of numbers. In a table without numbers, the width decides."""
    if not usual[1] or usual[0] == 1:
        return shape[0] == usual[0]
    return shape[0] >= min(usual[0], 3) and 2 * shape[1] >= usual[1]


def uncommented(stream: Stream, limit: int) -> Lines:
    """The lines that do not start with #, unless words within the file's lines start with it too."""
    comment = r'"?#(?!\w)' if re.search(r"(?m)^(?!# )\S.*[ \t,;|]#\w", stream.preview()) else '"?#'
    for number, line in stream.lines(limit):
        if not re.match(comment, line := line.lstrip("\ufeff")):
            yield number, line
        elif re.match(r"#\w", line):
            stream.skip_line("comment", number, line)


class TextTable:
    """A stream of `rows`, each with its line's number, and what a `sample` of the first shows of the columns.

    The data start at the first row that is shaped like most, or after a `header`. `is_header` knows that by
    its cells and the next row's. Earlier rows are titles, and the last names the columns if it has enough.
    A row that holds just a whole number counts as empty, except with `keeps_numbers`.
    """

    def __init__(
        self,
        stream: Stream,
        lines: Lines,
        is_header: IsHeader,
        separator: str = "",
        keeps_numbers: bool = False,
    ) -> None:
        self.keeps_numbers = keeps_numbers
        first = dict(itertools.islice((entry for entry in lines if entry[1].strip(" \t")), SAMPLE_ROWS))
        self.name = stream.name
        self.separator = separator or _separator(first.values())
        # Between spaces and tabs, most writers never quote, and a word may start with a quotation mark.
        has_quotes = most(re.search(r'(^|[ \t])"[^"]+"([ \t]|$)', line) for line in first.values())
        self.is_quoted = has_quotes or self.separator not in " \t"

        # Find where the data start, and what stands above them.
        rows = list(self._split(first.items()))
        shapes = [(len(cells), _count_numbers(cells)) for _, cells in rows] or [(0, 0)]
        self.width, _ = usual = mode(reversed(shapes))
        has_names = [is_header(cells, after) for (_, cells), (_, after) in itertools.pairwise(rows)] + [False]
        starts = (
            at
            for at, shape in enumerate(shapes[: MAX_TITLES + 2])
            if not has_names[at] and (_fits(shape, usual) or has_names[at - 1])
        )
        start = next(starts, 0)
        for number, _ in rows[: start - has_names[start - 1]]:
            stream.skip_line("title", number, first[number])
        has_header = start and (has_names[start - 1] or shapes[start - 1][0] == self.width)
        self.header = rows[start - 1][1] if has_header else []
        self.sample = [row for _, row in rows[start:]]
        self.rows = itertools.chain(rows[start:], self._split(lines))

        # Sort the columns into indexes, numbers and text.
        leading = self.column(0)
        is_numbered = all(map(str.isdecimal, leading)) and all(np.diff(list(map(float, leading))) > 0)
        # R gives its row numbers no name, and spaces would part a name such as "Word 1".
        self.names = [""] * (is_numbered and 0 < len(self.header) == self.width - 1) + self.header
        self.names = [] if self.separator == " " and len(self.names) > self.width else self.names
        first_is_index = is_numbered or self.names[:1] == [""]
        self.indexes = set(self.named(_is_index_name)) | ({0} if first_is_index else set())
        filled = [at for at in range(self.width) if self.column(at)]
        self.numeric = [at for at in filled if most(map(is_number, self.column(at)))]
        self.textual = sorted(set(filled) - set(self.numeric))

    def _split(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, Cells]]:
        for number, line in lines:
            cells = split(line, self.separator, self.is_quoted)
            is_lone_number = len(cells) == 1 and cells[0].isdecimal() and self.separator != " "
            if cells and (self.keeps_numbers or not is_lone_number):
                yield number, cells

    def column(self, at: int) -> Cells:
        """Its filled cells in the sample."""
        return [cells[at] for cells in self.sample if at < len(cells) and cells[at]]

    def named(self, matches: Callable[[str], object]) -> list[int]:
        return [at for at, name in enumerate(self.names) if matches(name)]

    def title(self, at: int) -> str:
        """A column's name, or else its number from 1."""
        return "".join(self.names[at : at + 1]) or str(at + 1)

    def take(self, cells: Cells, columns: list[int], expected: str) -> Cells:
        """A row's cells in these columns. A cell too many may have moved the others."""
        taken = [cells[at] for at in columns if at < len(cells) and cells[at]]
        if len(taken) < len(columns) or len(cells) > max(self.width, len(self.names)):
            raise JaxsemError(f"expected {expected}; got {self.separator.join(cells)!r:.80}.")
        return taken

    def refuse(self, problem: str, remedy: str, error: type[JaxsemError] = JaxsemError) -> NoReturn:
        found = [f"{self.title(at):.30} ({''.join(self.column(at)[:1])!r:.30})" for at in range(self.width)]
        listed = ", ".join(found[:MOST_LISTED]) + ", …" * (self.width > MOST_LISTED)
        raise error(f"{self.name} {problem}. Its columns are {listed}. {remedy}")


def table_under_header(stream: Stream, lines: Lines, rank: Callable[[Cells], int | None]) -> TextTable:
    """Read a table that must have a header. `rank` is lowest for the likeliest, and None for other rows.

    The header shows the separator, where a row such as 1900,1 could be one number.
    """
    filled = (entry for entry in lines if entry[1].strip(" \t,;|"))
    first = list(itertools.islice(filled, MAX_TITLES + 1))
    candidates = []
    for separator, (at, (_, line)) in itertools.product(SEPARATORS, enumerate(first)):
        cells = split(line, separator)
        if len(cells) > 1 and (header_rank := rank(cells)) is not None:
            # Spaces come last, since they would also part the words of a title.
            candidates.append((separator == " ", header_rank, -len(cells), at, separator))
    if not candidates:
        return TextTable(stream, itertools.chain(first, filled), lambda cells, _: not _count_numbers(cells))
    *_, start, separator = min(candidates)
    for number, line in first[:start]:
        stream.skip_line("title", number, line)
    header = split(first[start][1], separator)
    rest = itertools.chain(first[start:], filled)
    table = TextTable(stream, rest, lambda cells, _: cells == header, separator, keeps_numbers=True)
    require(table.header, f"{stream.name} holds no rows under its header.")
    return table
