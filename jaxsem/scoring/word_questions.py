"""Holds analogy questions in words, and finds their indices in a vocabulary."""

import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias, get_args

import numpy as np

from ..core.choices import Casing
from ..core.lookup import Lookup
from ..core.parsing import PathLike, one_of
from ..core.types import Questions
from ..errors import JaxsemError, require
from ..io.question_files import Question, as_question, read_families
from ..io.streams import resolve

SHOWN_WORDS = 5


class Unanswerable(JaxsemError):
    """The vocabulary answers none of the questions."""


@dataclass(frozen=True)
class WordQuestions:
    """Holds questions (a, b, c, alternative answers), by family."""

    families: dict[str, list[Question]]
    casing: Casing = "default"

    def __repr__(self) -> str:
        count = sum(map(len, self.families.values()))
        families = "1 family" if len(self.families) == 1 else f"{len(self.families):,} families"
        return f"WordQuestions({count:,} question{'s' * (count != 1)} in {families})"

    def lookup(
        self, words: Sequence[str], fold_case: bool = True, normalisation: Sequence[str] = ()
    ) -> Lookup:
        return Lookup(words, fold_case, self.casing, normalisation)

    def encode(self, words: Sequence[str], fold_case: bool = True) -> Questions:
        """Return the questions that these words can answer, as indices. `total` still counts them all."""
        require(not isinstance(words, str), "Give the words as a list, not as one string.")
        return self.encode_with(self.lookup(list(words), fold_case))

    def _answerable(self, lookup: Lookup) -> Iterator[tuple[int, int, list[list[int]], list[int]]]:
        """Yield each answerable question's number and family, and the rows of its own words and answers."""
        questions = (
            (family, question) for family, rows in enumerate(self.families.values()) for question in rows
        )
        for number, (family, (a, b, c, alternatives)) in enumerate(questions):
            own = [lookup.variants(word) for word in (a, b, c)]
            accepted = lookup.answers(alternatives)
            if all(own) and accepted:
                yield number, family, own, accepted

    def answerable_indices(self, lookup: Lookup) -> np.ndarray:
        """Return the index of each answerable question among all, counted from 0 through the families."""
        return np.array([number for number, *_ in self._answerable(lookup)], int)

    def encode_with(self, lookup: Lookup) -> Questions:
        prompts = []
        answers = []
        excluded = []
        families = []
        for _, family, own, accepted in self._answerable(lookup):
            prompts.append([variants[0] for variants in own])
            excluded.append([index for variants in own for index in variants[1:]])
            answers.append(accepted)
            families.append(family)
        total = [len(questions) for questions in self.families.values()]
        if not prompts:
            start = ", ".join(repr(str(word)) for word in lookup.words[:SHOWN_WORDS])
            raise Unanswerable(
                f"None of the {sum(total):,} questions can be answered: each has a word outside the "
                f"vocabulary of {len(lookup.words):,}, which starts with {start:.200}. Use a larger "
                "vocabulary or corpus, or other questions."
            )
        return Questions(prompts, _padded(answers), families, None, total, _padded(excluded))

    def pairs(self, words: Sequence[str]) -> list[np.ndarray]:
        """Return for each family the distinct pairs (a, b) and (c, answer) that are in the vocabulary."""
        lookup = self.lookup(words)

        def known(questions: list[Question]) -> np.ndarray:
            named = {(a, b) for a, b, _, _ in questions} | {(c, d) for _, _, c, ds in questions for d in ds}
            spellings = (itertools.product(lookup.variants(x), lookup.variants(y)) for x, y in named)
            return np.array(sorted(set().union(*spellings)), int).reshape(-1, 2)

        return [known(questions) for questions in self.families.values()]


def _padded(rows: list[list[int]]) -> np.ndarray:
    columns = list(itertools.zip_longest(*rows, fillvalue=-1))
    return np.array(columns, np.int32).reshape(-1, len(rows)).T


QuestionSource: TypeAlias = PathLike | WordQuestions | Mapping[str, Sequence[Sequence[str]]]


def read_questions(source: QuestionSource = "google", *, casing: Casing | None = None) -> WordQuestions:
    """Read analogy questions that are written in words.

    Args:
        source: "google" for the questions of Mikolov et al., which are downloaded once. Or a file, folder or
            archive in Google's format (a line ": family", then lines "a b c d") or in that of BATS (a file
            for each family, with lines "a b/alternative"). Or a mapping from family names to lists of
            questions of four words.
        casing: Words match in any letter case. "turkish" pairs I with ı and İ with i.

    Returns:
        An object whose `families` maps each family's name to its questions. Given a vocabulary, its method
        `encode(words)` makes the `Questions` that `score` takes, and `pairs(words)` gives the word indices of
        each family's pairs.

    Examples:
        >>> import jaxsem
        >>> asked = jaxsem.read_questions({"gender": [("man", "woman", "king", "queen")]})
        >>> asked.encode(["queen", "king", "woman", "man"]).prompts.tolist()
        [[3, 2, 1]]
    """
    if casing is not None:
        return WordQuestions(read_questions(source).families, one_of("casing", casing, get_args(Casing)))
    if isinstance(source, WordQuestions):
        return source
    if isinstance(source, Mapping):
        families = {}
        for name, rows in source.items():
            fit = (len(row) == 4 and not isinstance(row, str) and isinstance(row[3], str) for row in rows)
            require(all(fit), f"{name}: a question has 4 words.")
            families[str(name)] = [as_question(row) for row in rows]
    elif isinstance(source, str | os.PathLike):
        families = read_families(resolve(source, "google"))
    else:
        raise JaxsemError(
            f"Cannot read questions from {type(source).__name__}. Give a file, or a mapping from families to "
            "questions of four words. Questions that are word indices already go to jaxsem.score."
        )
    require(any(families.values()), f"{source} holds no questions.")
    return WordQuestions(families)
