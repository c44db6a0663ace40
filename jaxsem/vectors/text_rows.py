"""Vectors as text: word2vec's and GloVe's formats, and tables with a column of words."""

import itertools
import re
from collections.abc import Callable
from statistics import mode

import numpy as np

from ..errors import JaxsemError, require
from ..io.tables import Cells, Table, counts_up, is_number, most, numbers

_is_word_name = re.compile(r"(?i)words?|tokens?|terms?|vocab\w*|keys?|labels?|names?").fullmatch
_is_whole = re.compile(r"[-+]?[0-9]+").fullmatch


def declared_sizes(cells: Cells) -> tuple[int, int] | None:
    """The numbers of words and of dimensions, if this is word2vec's header."""
    found = re.fullmatch(r"(\d{1,30}) +(\d{1,30})", " ".join(cells))
    return (int(found[1]), int(found[2])) if found else None


def is_header(cells: Cells, following: Cells) -> bool:
    if sizes := declared_sizes(cells):
        return not declared_sizes(following) and (len(following) > 2 or sizes[1] == 1)
    labels = list(itertools.takewhile(lambda cell: not is_number(cell), cells))
    are_names = any(_is_word_name(label) or label in ("", "V1") for label in labels) or not labels
    return counts_up(cells[len(labels) :]) and (
        are_names or (len(cells) > 4 and _are_fractions(following[1:]))
    )


def tabbed(line: str) -> str:
    """After a word and a tab, spaces may part the numbers. So may commas, if the numbers have points."""
    word, tab, rest = line.rpartition("\t")
    cells = re.split("[ ,]+" if "." in rest else " +", rest.strip(" ")) if tab else [""]
    return "\t".join([word, *cells]) if is_number(cells[0]) and is_number(cells[-1]) else line


def _are_fractions(cells: Cells) -> bool:
    return len(cells) > 1 and all(map(is_number, cells)) and not most(map(_is_whole, cells))


def row_parser(table: Table) -> tuple[int, Callable[[Cells], tuple[str, np.ndarray]]]:
    """The dimension, and what parses a row. The words are in the column so named, or the first of text."""
    sizes, is_spaced = declared_sizes(table.header), table.separator == " "
    left_out = set() if sizes else table.indexes & {0} if is_spaced else table.indexes
    texts = sorted(set(range(table.width)) - set(table.numeric) - left_out)
    word = next(iter(table.named(_is_word_name) or texts), 0) if left_out or not is_spaced else 0
    left_out = left_out | {word}

    def ordered(cells: Cells) -> Cells:
        return cells[word : word + 1] + [cell for at, cell in enumerate(cells) if at not in left_out]

    rows = list(map(ordered, table.sample))
    usual = mode(len(list(itertools.takewhile(is_number, reversed(cells[1:])))) for cells in reversed(rows))
    dim = sizes[1] if sizes else usual
    if not usual or (not is_spaced and set(texts) - left_out):
        table.refuse("is no vector file", "A line holds one word and its numbers, and nothing else.")
    # Every row of the next two kinds of table could be read, but wrongly.
    before, first, last = ([row[at] for row in rows if len(row) > dim > 0] for at in (-dim - 1, -dim, -1))
    if _are_fractions(before):
        problem = f"has more numbers than its header's {dim}" if sizes else "has no column of words"
        table.refuse(problem, "Put each word before its numbers, as `paste metadata.tsv vectors.tsv` does.")
    if not sizes and _are_fractions(last) and all(map(_is_whole, first)):
        remedy = "Remove it, or start the file with a line that gives the numbers of words and of dimensions."
        table.refuse("has a whole number after each word, which could be a count or a coordinate", remedy)

    def parsed(cells: Cells) -> tuple[str, np.ndarray]:
        cells = cells if left_out == {0} else ordered(cells)
        # Between spaces, a word can be blank, and only a header shows that it ends in a number.
        is_blank = len(cells) == dim and is_number(cells[0])
        is_phrase = len(cells) > dim and (sizes or not is_number(cells[-dim - 1]))
        try:
            require(len(cells) == dim + 1 or (is_spaced and (is_blank or is_phrase)), f"got {len(cells) - 1}")
            return " ".join(cells[:-dim]), numbers(cells[-dim:])
        except ValueError as error:
            raise JaxsemError(f"expected a word and {dim} numbers; {error}.") from None

    return dim, parsed
