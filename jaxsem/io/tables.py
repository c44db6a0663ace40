"""Reads tables of text, and settles their separators, quotes, titles, header and empty rows."""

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
RowCells = list[str]
IsHeader = Callable[[RowCells, RowCells], bool]


def for_spreadsheet(cell: object) -> object:
    """Return the cell, with a leading apostrophe if a spreadsheet would run it as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def numbers(cells: RowCells) -> np.ndarray:
    """Parse numbers, which may have decimal commas or the minus sign −. Other text raises a ValueError."""
    text = "\n".join(cells).replace(",", ".").replace("−", "-")
    return np.array(text.split("\n"), np.float64)


def most(votes: Iterable[object]) -> bool:
    return sum(1 if vote else -1 for vote in votes) > 0


def counts_up(cells: RowCells) -> bool:
    """Return whether these cells number the columns, from 0 as pandas does, or from 1."""
    values = numbers(cells) if cells and all(map(is_number, cells)) else np.full(len(cells), np.nan)
    return any((values == first + np.arange(len(cells))).all() for first in (0, 1))


def split(line: str, separator: str, is_quoted: bool = True) -> RowCells:
    """Return a line's cells, without the empty ones at its end.

    Only ASCII separates them, since published words hold U+00A0 and U+0085.
    """
    line = line.rstrip(" \t" + separator)
    if separator == " ":
        line = line.replace("\t", " ")
    cells = line.split(separator)
    if is_quoted and '"' in line:
        with suppress(csv.Error):  # A quote that is not closed is text.
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True, strict=True))
    cells = list(filter(None, cells)) if separator == " " else [cell.strip(" \t") for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _count_numbers(cells: RowCells) -> int:
    return sum(map(bool, map(is_number, cells)))


def _separator(lines: Iterable[str]) -> str:
    """Choose among the separators that most lines have: a tab, or else the one that parts most numbers."""
    filled = [line for line in lines if line.strip(" \t,;|")]
    body = filled[min(MAX_TITLES, len(filled) // 2) :] or [""]
    usual = [mark for mark, sign in SEPARATORS.items() if most(re.search(sign, line) for line in body)]
    numbers_apart = {mark: median_low(_count_numbers(split(line, mark)) for line in body) for mark in usual}
    return "\t" if "\t" in usual else max(usual, key=numbers_apart.__getitem__)


def _has_usual_shape(shape: tuple[int, int], usual: tuple[int, int]) -> bool:
    """Return whether a row is shaped like most. In a table without numbers, the width decides."""
    width, number_count = shape
    usual_width, usual_count = usual
    if not usual_count or usual_width == 1:
        return width == usual_width
    return width >= min(usual_width, 3) and 2 * number_count >= usual_count


def uncommented(stream: Stream, limit: int) -> Lines:
    """Yield the lines that are no comments. #word is one, unless such words occur within lines too."""
    has_hashtags = re.search(r"(?m)^(?!# )\S.*[ \t,;|]#\w", stream.preview())
    comment = r'"?#(?!\w)' if has_hashtags else '"?#'
    for number, line in stream.lines(limit):
        line = line.lstrip("\ufeff")
        if not re.match(comment, line):
            yield number, line
        elif re.match(r"#\w", line):
            stream.skip_line("comment", number, line)


class TextTable:
    """Streams `rows` with their line numbers, and says what a `sample` of the first shows of the columns.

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
        filled_lines = ((number, line) for number, line in lines if line.strip(" \t"))
        first = dict(itertools.islice(filled_lines, SAMPLE_ROWS))
        self.name = stream.name
        self.separator = separator or _separator(first.values())
        # Between spaces and tabs, most writers never quote, and a word may start with a quotation mark.
        has_quotes = most(re.search(r'(^|[ \t])"[^"]+"([ \t]|$)', line) for line in first.values())
        self.is_quoted = has_quotes or self.separator not in " \t"

        # Find where the data start, and what stands above them.
        rows = list(self._split(first.items()))
        shapes = [(len(cells), _count_numbers(cells)) for _, cells in rows] or [(0, 0)]
        usual = mode(reversed(shapes))
        self.width = usual[0]
        has_names = [is_header(cells, after) for (_, cells), (_, after) in itertools.pairwise(rows)] + [False]
        starts = (
            at
            for at, shape in enumerate(shapes[: MAX_TITLES + 2])
            if not has_names[at] and (_has_usual_shape(shape, usual) or has_names[at - 1])
        )
        start = next(starts, 0)
        title_count = start - 1 if has_names[start - 1] else start
        for number, _ in rows[:title_count]:
            stream.skip_line("title", number, first[number])
        has_header = start and (has_names[start - 1] or shapes[start - 1][0] == self.width)
        self.header = rows[start - 1][1] if has_header else []
        self.sample = [row for _, row in rows[start:]]
        self.rows = itertools.chain(rows[start:], self._split(lines))

        # Sort the columns into indexes, numbers and text.
        leading = self.column(0)
        is_numbered = all(map(str.isdecimal, leading)) and all(np.diff(list(map(float, leading))) > 0)
        # R gives its row numbers no name, and spaces would part a name such as "Word 1".
        has_unnamed_index = is_numbered and 0 < len(self.header) == self.width - 1
        self.names = ["", *self.header] if has_unnamed_index else list(self.header)
        if self.separator == " " and len(self.names) > self.width:
            self.names = []
        first_is_index = is_numbered or self.names[:1] == [""]
        self.indexes = set(self.named(_is_index_name)) | ({0} if first_is_index else set())
        filled = [at for at in range(self.width) if self.column(at)]
        self.numeric = [at for at in filled if most(map(is_number, self.column(at)))]
        self.textual = sorted(set(filled) - set(self.numeric))

    def _split(self, lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, RowCells]]:
        for number, line in lines:
            cells = split(line, self.separator, self.is_quoted)
            is_lone_number = len(cells) == 1 and cells[0].isdecimal() and self.separator != " "
            if cells and (self.keeps_numbers or not is_lone_number):
                yield number, cells

    def column(self, at: int) -> RowCells:
        """Return the column's filled cells in the sample."""
        return [cells[at] for cells in self.sample if at < len(cells) and cells[at]]

    def named(self, matches: Callable[[str], object]) -> list[int]:
        return [at for at, name in enumerate(self.names) if matches(name)]

    def title(self, at: int) -> str:
        """Return a column's name, or else its number from 1."""
        return "".join(self.names[at : at + 1]) or str(at + 1)

    def take(self, cells: RowCells, columns: list[int], expected: str) -> RowCells:
        """Return a row's cells in these columns. A cell too many is refused, as it may have moved them."""
        taken = [cells[at] for at in columns if at < len(cells) and cells[at]]
        if len(taken) < len(columns) or len(cells) > max(self.width, len(self.names)):
            raise JaxsemError(f"expected {expected}; got {self.separator.join(cells)!r:.80}.")
        return taken

    def refuse(self, problem: str, remedy: str, error: type[JaxsemError] = JaxsemError) -> NoReturn:
        columns = [f"{self.title(at):.30} ({''.join(self.column(at)[:1])!r:.30})" for at in range(self.width)]
        listed = ", ".join(columns[:MOST_LISTED])
        if self.width > MOST_LISTED:
            listed += ", …"
        raise error(f"{self.name} {problem}. Its columns are {listed}. {remedy}")


def table_under_header(stream: Stream, lines: Lines, rank: Callable[[RowCells], int | None]) -> TextTable:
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
