"""What the studies of text take as input: counts, a counts file, or a corpus to count."""

import dataclasses
import os
from functools import reduce
from operator import add
from typing import TYPE_CHECKING, cast

from ..core.errors import require
from ..core.options import Record
from ..core.parsing import PathLike
from ..corpus.counting import count_corpus
from ..corpus.counts import Counts
from ..corpus.rules import Rules
from ..files.archives import array_names
from ..files.output import as_path

if TYPE_CHECKING:
    from ..analogy.word_questions import WordQuestions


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
    return count_corpus(source, Rules(**defaults | chosen), progress)  # type: ignore[arg-type]


def as_counts(
    source: object, rules: Rules, progress: bool, most_dims: object = None, **defaults: object
) -> Counts:
    """Those of `whole_counts`, less the words without a pair, whose vectors would be made up."""
    return whole_counts(source, rules, progress, most_dims, **defaults)._without_unseen_words()


def counting_line(settings: object) -> str:
    """How counts were made, in a line."""
    known = settings if isinstance(settings, dict) else {}
    rules = [
        f"--{name} {known[name]}"
        for name in ("window", "weighting", "tokenizer", "unknown")
        if known.get(name)
    ]
    if not rules or "tokens" not in known:
        return "The counts were made by another tool"
    line = f"{known['tokens']:,} tokens, counted with {' '.join(rules)}"
    if wrapped := known.get("wrapped_files"):
        files = f"{wrapped:,} files have" if wrapped > 1 else "1 file has"
        line += (
            f". {files} wrapped lines, so paragraphs were taken as the documents. --document line takes lines"
        )
    return line


def cased_as(counts: Counts, questions: "WordQuestions") -> "WordQuestions":
    """Questions about counts fold their letter case as the counting did."""
    is_turkish = counts.settings.get("casing") == "turkish"
    return dataclasses.replace(questions, casing="turkish") if is_turkish else questions
