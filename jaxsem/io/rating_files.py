"""Reads files of rated word pairs, such as WordSim-353."""

import math
import re
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from .question_files import MAX_LINE, MAX_QUESTIONS
from .streams import only_stream
from .tables import RowCells, TextTable, counts_up, is_number, numbers, uncommented

REMEDY = "Choose the two words and the rating with --similarity-columns A,B,SCORE, by name or by number."
_is_word_name = re.compile(r"(?i)(word|w|term|token|lemma)[ _.-]?([012ab]|one|two)?").fullmatch
_is_rating_name = re.compile(r"(?i)mean|average|avg|score|similarity|rating|relatedness|^sim(lex.*)?$").search
# One rater's rating, the spread or the number of the ratings, or a property of the words.
_is_other_name = re.compile(
    r"(?i)(rating|score)[ _]?\d\d?$|(\b|_)(s[de]|n|(std|dev|var|err|count|num|freq|conc|len)[a-z]*)(\b|_)"
).search


class Ratings(NamedTuple):
    pairs: list[tuple[str, str, float]]
    columns: str


def _is_header(cells: RowCells, _following: RowCells) -> bool:
    """Return whether a row is a header, in which raters may be headed by their numbers."""
    numbered = list(filter(is_number, cells))
    has_names = len(cells) > 2 and any(_is_word_name(cell) or _is_rating_name(cell) for cell in cells)
    return len(numbered) != 1 and counts_up(numbered) and (has_names or numbered == cells)


def _are_labels(cells: RowCells) -> bool:
    """Return whether a column holds codes, or a few tags such as parts of speech, rather than words."""
    are_codes = all(len(cell) == 1 or re.search(r"\d", cell) for cell in cells)
    return are_codes or len(set(cells)) <= min(len(cells) / 4, 5)


def _detected_columns(table: TextTable) -> list[int]:
    words = table.named(_is_word_name)
    if len(words) != 2:
        words = [at for at in table.textual if at not in table.indexes]
    if len(words) != 2:
        words = [at for at in words if not _are_labels(table.column(at))]
    if len(words) != 2:
        table.refuse(f"needs two columns that could hold the words, and has {len(words)}", REMEDY)
    figures = set(table.numeric) - set(words)
    named = set(table.named(_is_rating_name)) - set(table.named(_is_other_name))
    ratings = (figures & named) or (figures - table.indexes)
    if len(ratings) != 1:
        table.refuse(f"needs one column that could hold the rating, and has {len(ratings)}", REMEDY)
    return [*words, *ratings]


def _given_column(table: TextTable, wanted: str) -> int:
    matches = [int(wanted) - 1] if wanted.isdecimal() else table.named(lambda name: name.lower() == wanted)
    if len(matches) != 1 or not 0 <= matches[0] < table.width:
        table.refuse(f"has no single column {wanted!r}", REMEDY)
    return matches[0]


def read_ratings(path: PathLike, columns: Sequence[str] = ()) -> Ratings:
    def parsed(cells: RowCells) -> tuple[str, str, float]:
        # Columns that the user named are read even from a row with extra cells.
        cells = cells[: table.width] if columns else cells
        first, second, score = table.take(cells, chosen, "two words and a number")
        value = numbers([score]).item() if is_number(score) else math.nan
        if not math.isfinite(value):
            raise JaxsemError(f"expected a number in the column {table.title(chosen[2])}; got {score!r:.80}.")
        return first, second, value

    with only_stream(path) as stream:
        table = TextTable(stream, uncommented(stream, MAX_LINE), _is_header)
        require(table.sample, f"{path} holds no rated pairs. A line holds two words and a number.")
        chosen = [_given_column(table, column.lower()) for column in columns] or _detected_columns(table)
        require(len(set(chosen)) == 3, f"similarity_columns names a column of {path} twice.")
        pairs = [pair for _, pair in stream.parsed(islice(table.rows, MAX_QUESTIONS), parsed)]
        require(not next(table.rows, None), f"{path} is past the limit of {MAX_QUESTIONS:,} pairs.")
    return Ratings(pairs, ", ".join(map(table.title, chosen)))
