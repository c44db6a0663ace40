"""What each single question earns, and the pairs of words that it is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np

from ..core.choices import ProtocolName, WordProtocol
from ..core.lookup import Lookup
from ..core.questions import Questions, one_family_each
from ..system.machine import require_memory
from .averaged import averaged_credits, encode_pairs
from .intervals import numbered
from .question_files import Question
from .scorer import score_on
from .word_questions import WordQuestions


class Credits(NamedTuple):
    """The answerable questions.

    Attributes:
        earned: by dimension and question, from 0 to 1.
        pairs: numbers for each question's two pairs. A question of one pair has its number twice.
        total: each family's questions, answerable or not.
        echoed: under "nearest", what the question's own words earn.
    """

    earned: np.ndarray
    family: np.ndarray
    pairs: np.ndarray
    total: np.ndarray
    echoed: np.ndarray | None = None

    @property
    def answered(self) -> np.ndarray:
        return np.bincount(self.family, minlength=len(self.total))

    def by_family(self, values: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.family, row, len(self.total)) for row in values], np.float32)


def pair_numbers(words: np.ndarray) -> np.ndarray:
    """From rows of four word indices."""
    return numbered(*words.reshape(-1, 2).T).reshape(-1, 2)


@dataclass(frozen=True)
class Examiner:
    """Puts questions to the first `dims` columns of any vectors of the words in `lookup`."""

    lookup: Lookup
    worded: WordQuestions
    protocol: WordProtocol
    progress: bool

    @cached_property
    def _questions(self) -> Questions:
        return self.worded.found_by(self.lookup)

    def credits(self, vectors: np.ndarray, dims: Sequence[int]) -> Credits:
        if self.protocol == "cosavg":
            pairs = encode_pairs(self.worded, self.lookup)
            numbers = pair_numbers(np.array([(pair.own[0], pair.answers[0]) * 2 for pair in pairs.asked]))
            family = np.array([pair.family for pair in pairs.asked])
            earned = averaged_credits(vectors, pairs, dims)
            return Credits(earned, family, numbers, pairs.total)
        questions = self._questions
        earned, echoed = self._each(vectors, questions, dims, self.protocol)
        family, total = np.asarray(questions.family), np.asarray(questions.total)
        numbers = pair_numbers(np.hstack([questions.prompts, questions.answers[:, :1]]))
        return Credits(earned, family, numbers, total, echoed)

    def _each(
        self, vectors: np.ndarray, questions: Questions, dims: Sequence[int], protocol: ProtocolName
    ) -> tuple[np.ndarray, np.ndarray | None]:
        count = len(questions.prompts)
        what = f"Scoring {count:,} questions at {len(dims):,} dimensions"
        require_memory(48 * count * len(dims), what, "Ask for fewer dimensions.")
        apart = one_family_each(questions)
        echoes, backend = protocol == "nearest", jax.default_backend()
        scores = score_on(backend, vectors, apart, list(dims), protocol, echoes, progress=self.progress)
        return np.asarray(scores.correct), None if scores.echoed is None else np.asarray(scores.echoed)

    def baselines(self, vectors: np.ndarray, dims: Sequence[int]) -> dict[str, np.ndarray]:
        """Linzen's (2016), for the questions of `credits`. Three are by cosine, without a, b and c."""
        assert self.protocol != "cosavg"
        questions = self._questions
        (a, b, c), variants = np.asarray(questions.prompts).T, np.asarray(questions.excluded)
        # A further vector of zeros drops a term from b − a + c. As a prompt, it is never an answer.
        zero, padded = np.full_like(a, len(vectors)), np.pad(vectors, [(0, 1), (0, 0)])

        def by_cosine(table: np.ndarray, *prompts: np.ndarray) -> np.ndarray:
            excluded = np.column_stack([a, b, variants])
            asked = Questions(np.column_stack(prompts), questions.answers, excluded=excluded)
            return self._each(table, asked, dims, "cosadd")[0]

        backward = _reversed(self.worded, self.lookup).found_by(self.lookup)
        return {
            "only_c": by_cosine(padded, zero, zero, c),
            "sum": by_cosine(padded, zero, b, c),
            "opposite": by_cosine(vectors, b, a, c),
            "reversed": self._each(vectors, backward, dims, self.protocol)[0],
        }


def _reversed(worded: WordQuestions, lookup: Lookup) -> WordQuestions:
    """b : a :: d : c, where d is the first answer that is known. The same questions stay answerable."""

    def turned(a: str, b: str, c: str, answers: tuple[str, ...]) -> Question:
        return b, a, next(filter(lookup.variants, ("/".join(answers), *answers)), answers[0]), (c,)

    return WordQuestions(
        {name: [turned(*each) for each in rows] for name, rows in worded.families.items()}, worded.casing
    )
