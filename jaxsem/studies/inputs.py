"""What the studies of text take as input: counts, a counts file, or a corpus to count."""

import dataclasses
import os
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, cast

from ..core.options import Record
from ..core.parsing import PathLike
from ..errors import require
from ..io.output import array_names
from ..io.streams import as_path
from ..text.counting import count_corpus
from ..text.counts import Counts
from ..text.rules import Rules

if TYPE_CHECKING:
    from ..scoring.word_questions import WordQuestions


def _counts_files(source: object) -> list[PathLike]:
    paths = cast(list[PathLike], source if isinstance(source, list | tuple) else [source])
    is_path = isinstance(source, str) or all(isinstance(path, os.PathLike) for path in paths)
    if not (is_path and all(map(array_names, paths))):
        return []
    return list({os.path.realpath(as_path(path)): path for path in paths}.values())


def whole_counts(
    source: object, rules: Rules, progress: bool, most_dims: object = None, **defaults: object
) -> Counts:
    """Several counts files are merged, each of them once.

    Args:
        most_dims: lets a dimension above the vocabulary fail before the counting.
        defaults: for the rules that were not set.
    """
    chosen: Record = rules.set_among(Rules)
    if (files := _counts_files(source)) or isinstance(source, Counts):
        rules.refuse(chosen, "applies to text, and these are counts already. Count the text again.")
        return source if isinstance(source, Counts) else reduce(add, map(Counts.load, files))
    if isinstance(most_dims, int) and isinstance(rules.vocab, int | str) and str(rules.vocab).isdecimal():
        size = int(rules.vocab)
        require(most_dims <= size, f"The dimension {most_dims:,} is above the vocabulary of {size:,} words.")
    return count_corpus(source, Rules(**defaults | chosen), progress, chosen)  # type: ignore[arg-type]


def as_counts(
    source: object, rules: Rules, progress: bool, most_dims: object = None, **defaults: object
) -> Counts:
    """Those of `whole_counts`, less the words without a pair, whose vectors would be made up."""
    return whole_counts(source, rules, progress, most_dims, **defaults)._without_unseen_words()


def cased_as(counts: Counts, questions: "WordQuestions") -> "WordQuestions":
    """Questions about counts fold their letter case as the counting did."""
    is_turkish = counts.settings.get("casing") == "turkish"
    return dataclasses.replace(questions, casing="turkish") if is_turkish else questions
