"""Vectors as text: word2vec's and GloVe's formats, and tables with a column of words."""

import itertools
import re
from collections.abc import Iterator
from statistics import mode

import numpy as np

from ..core.errors import JaxsemError, require
from ..files.skips import Skips
from ..files.streams import Stream
from ..files.tables import Row, Table, counts_up, is_number, numbers

MAX_LINE = 1 << 22
# Where it stands; the word, with bytes that cannot be decoded as surrogates; and the vector, or its fault.
Entry = tuple[str, str, np.ndarray | JaxsemError]
Entries = tuple[int | None, int, Iterator[Entry]]  # how many the header declares, their width, and they
_is_word_name = re.compile(r"(?i)words?|tokens?|terms?|vocab\w*|keys?|labels?|names?").fullmatch
_is_whole = re.compile(r"[-+]?[0-9]+").fullmatch


def _sizes(cells: list[str]) -> tuple[int, int] | None:
    """The numbers of words and of dimensions, if this is word2vec's header."""
    found = re.fullmatch(r"(\d{1,30}) +(\d{1,30})", " ".join(cells))
    return (int(found[1]), int(found[2])) if found else None


def _is_header(cells: list[str], following: list[str]) -> bool:
    if sizes := _sizes(cells):
        return not _sizes(following) and (len(following) > 2 or sizes[1] == 1)
    labels = list(itertools.takewhile(lambda cell: not is_number(cell), cells))
    is_named = all(_is_word_name(label) or re.fullmatch(r"(?i)|id|index|v\d+", label) for label in labels)
    has_fractions = not all(map(_is_whole, following[len(labels) :]))
    return counts_up(cells[len(labels) :]) and (is_named or (len(cells) > len(labels) + 3 and has_fractions))


def _tabbed(line: str) -> str:
    """After a word and a tab, spaces may part the numbers. So may commas, if the numbers have points."""
    word, tab, rest = line.rpartition("\t")
    cells = re.split("[ ,]+" if "." in rest else " +", rest.strip(" ")) if tab else []
    return (
        "\t".join([word, *cells]) if len(cells) > 1 and is_number(cells[0]) and is_number(cells[-1]) else line
    )


def _are_fractions(cells: list[str]) -> bool:
    return all(map(is_number, cells)) and 2 * sum(not _is_whole(cell) for cell in cells) > len(cells) > 1


def read_text(stream: Stream, encoding: str | None, skips: Skips) -> Entries:
    """The word is in the column so named, or else in the first of text. All others but an index are numbers."""
    # Undecodable bytes are let through as surrogates, so that only their own line is lost.
    lines = ((number, _tabbed(line)) for number, line in stream.lines(MAX_LINE, encoding, "surrogateescape"))
    table = Table(stream.name, lines, skips, _is_header)
    require(table.sample, f"{stream.name} is empty.")
    sizes, is_spaced = _sizes(table.header), table.separator == " "
    word = next(iter(table.named(_is_word_name) or sorted(table.textual, key=table.indexes.__contains__)), 0)
    word = 0 if sizes or (is_spaced and (word > 1 or 0 not in table.indexes)) else word
    left_out = {word} | (set() if sizes else table.indexes)

    def ordered(row: Row) -> list[str]:
        if left_out == {0}:
            return (
                [""] if is_spaced and row.text[0] == " " and len(row.cells) < table.width else []
            ) + row.cells
        return row.cells[word : word + 1] + [cell for at, cell in enumerate(row.cells) if at not in left_out]

    rows = list(map(ordered, table.sample))
    ends = [len(list(itertools.takewhile(is_number, reversed(cells[1:])))) for cells in reversed(rows)]
    declared, dim = sizes or (None, mode(ends))
    if not any(ends) or (not is_spaced and len(set(table.textual) - left_out) > 0):
        table.refuse("is no vector file", "A line holds one word and its numbers, and nothing else.")
    # Every row of these tables could be read, but wrongly.
    before, first, last = (
        [cells[at] for cells in rows if len(cells) > dim > 0] for at in (-dim - 1, -dim, -1)
    )
    if _are_fractions(before) and (not sizes or mode(ends) > dim):
        problem = f"has more numbers than the {dim} of its header" if sizes else "has no column of words"
        table.refuse(problem, "Put each word before its numbers, as `paste metadata.tsv vectors.tsv` does.")
    if not sizes and any(
        all(map(_is_whole, one)) and _are_fractions(other) for one, other in ((first, last), (last, first))
    ):
        remedy = "Remove it, or start the file with a line that gives the numbers of words and of dimensions."
        table.refuse("has a column of whole numbers, which could be counts or coordinates", remedy)

    def parsed(cells: list[str]) -> tuple[str, np.ndarray | JaxsemError]:
        has_spaces = is_spaced and len(cells) > dim and (sizes or not is_number(cells[-dim - 1]))
        try:
            require(len(cells) == dim + 1 or has_spaces, f"got {len(cells) - 1}")
            return " ".join(cells[:-dim]), numbers(cells[-dim:])
        except ValueError as error:
            return "", JaxsemError(f"expected a word and {dim} numbers; {error}.")

    return declared, dim, ((f"line {row.line}", *parsed(ordered(row))) for row in table.rows)
