"""Files of word pairs with ratings, such as WordSim-353."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..core.errors import require
from ..core.parsing import PathLike
from ..files.skips import Skips
from ..files.streams import only_stream
from ..files.tables import Table, counts_up, is_number, numbers, uncommented
from .question_files import MAX_LINE, MAX_QUESTIONS

REMEDY = "Choose the two words and the rating with --similarity-columns A,B,SCORE, by name or by number."
_is_word_name = re.compile(r"(?i)(word|w|term|token|lemma)[ _.-]?([012ab]|one|two)?").fullmatch
_is_mean_name = re.compile(r"(?i)mean|average|avg").search
_is_rating_name = re.compile(r"(?i)score|similarity|rating|relatedness|^sim(lex.*)?$").search
_is_spread_name = re.compile(r"(?i)(\b|_)(sd|se|std?(dev)?|dev\w*|var\w*|err\w*|count|n|num\w*)(\b|_)").search


class Ratings(NamedTuple):
    """Each pair of words with its rating, and the three columns that held them."""

    pairs: list[tuple[str, str, float]]
    columns: str


def _is_header(cells: list[str], _following: list[str]) -> bool:
    """Raters may be headed by their numbers."""
    numbered = list(filter(is_number, cells))
    has_names = any(_is_word_name(cell) or _is_mean_name(cell) or _is_rating_name(cell) for cell in cells)
    return len(numbered) != 1 and counts_up(numbered) and (has_names or numbered == cells)


def _are_labels(cells: list[str]) -> bool:
    """Whether a column holds codes, or a few tags such as parts of speech, rather than words."""
    are_codes = all(len(cell) == 1 or re.search(r"\d", cell) for cell in cells)
    return are_codes or len(set(cells)) <= min(len(cells) / 4, 5)


def _found_columns(table: Table) -> list[int]:
    words = table.named(_is_word_name)
    words = words if len(words) == 2 else [at for at in table.textual if at not in table.indexes]
    words = words if len(words) == 2 else [at for at in words if not _are_labels(table.column(at))]
    if len(words) != 2:
        table.refuse(f"has {len(words)} columns that could hold the words, and needs 2", REMEDY)
    figures = set(table.numeric) - set(words) - set(table.named(_is_spread_name))
    means, scores = (figures.intersection(table.named(each)) for each in (_is_mean_name, _is_rating_name))
    # The mean goes before the scores of single raters, but a mean of something else could stand beside a score.
    ratings = (
        means & scores or (means if len(scores) > 1 else means | scores) or scores or figures - table.indexes
    )
    if len(ratings) != 1:
        table.refuse(f"has {len(ratings)} columns that could hold the rating, and needs 1", REMEDY)
    return [*words, *ratings]


def _given_column(table: Table, wanted: str) -> int:
    found = (
        [int(wanted) - 1] if wanted.isdecimal() else table.named(lambda name: name.lower() == wanted.lower())
    )
    if len(found) != 1 or not 0 <= found[0] < table.width:
        table.refuse(f"has {'several columns' if len(found) > 1 else 'no column'} {wanted!r}", REMEDY)
    return found[0]


def read_ratings(path: PathLike, columns: Sequence[str] | None = None) -> Ratings:
    pairs, skips = [], Skips()
    with only_stream(path) as stream:
        table = Table(stream.name, uncommented(stream, stream.lines(MAX_LINE), skips), skips, _is_header)
        require(table.sample, f"{path} holds no rated pairs. A line holds two words and a number.")
        chosen = [_given_column(table, each) for each in columns] if columns else _found_columns(table)
        titles = ", ".join(map(table.title, chosen))
        require(len(set(chosen)) == 3, f"The columns {titles} of {stream.name} must be three different ones.")
        for row in table.rows:
            first, second, score = ("".join(row.cells[at : at + 1]) for at in chosen)
            pairs.append((first, second, numbers([score]).item() if is_number(score) else math.nan))
            # A cell too many has moved the others, unless the user vouches for the columns.
            is_wide = not columns and len(row.cells) > (len(table.names) or table.width)
            require(
                first and second and math.isfinite(pairs[-1][2]) and not is_wide,
                f"{stream.name}, line {row.line}: expected two words and a number in the columns {titles}; "
                f"got {row.text!r:.80}. If those are the wrong columns, give --similarity-columns.",
            )
            require(len(pairs) <= MAX_QUESTIONS, f"{path} is past the limit of {MAX_QUESTIONS:,} pairs.")
    skips.report()
    return Ratings(pairs, titles)
