"""Computes what each single question earns, and the pairs of words that it is made of."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import jax
import numpy as np

from ..core.arrays import unit_rows
from ..core.choices import ProtocolName, WordProtocol
from ..core.lookup import Lookup
from ..core.types import Questions, one_family_each
from ..io.question_files import Question
from ..system.machine import require_memory
from .intervals import numbered
from .kernels import tie_tolerance
from .lacking import without_lacking_words
from .ranks import HostRanks, ranks_on_host
from .scorer import score_on
from .word_questions import Unanswerable, WordQuestions

BLOCK_CELLS = 2**24


class Credits(NamedTuple):
    """Holds the credits of the answerable questions.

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


def distinct_pairs(questions: list[Question]) -> list[tuple[str, tuple[str, ...]]]:
    """Return each first word with its answers. A pair is known by its first answer, as in a prompt."""
    pairs = {(a, b): (b,) for a, b, _, _ in questions} | {(c, ds[0]): ds for _, _, c, ds in questions}
    return [(word, answers) for (word, _), answers in pairs.items()]


def known_pairs(questions: list[Question], lookup: Lookup) -> np.ndarray:
    """Return the indices of each pair's first word and first answer, where both are known."""
    named = [(word, answers[0]) for word, answers in distinct_pairs(questions)]
    known = [list(map(lookup.first, pair)) for pair in named if all(map(lookup.variants, pair))]
    return np.array(known, int).reshape(-1, 2)


def pair_numbers(words: np.ndarray) -> np.ndarray:
    """Return a number for each of a question's two pairs, from rows of four word indices."""
    return numbered(*words.reshape(-1, 2).T).reshape(-1, 2)


@dataclass(frozen=True)
class QuestionScorer:
    """Puts questions to the first `dims` columns of any vectors of the words in `lookup`."""

    lookup: Lookup
    worded: WordQuestions
    protocol: WordProtocol
    progress: bool

    @cached_property
    def questions(self) -> Questions:
        return self.worded.encode_with(self.lookup)

    def credits(self, vectors: np.ndarray, dims: Sequence[int], lacking: np.ndarray | None = None) -> Credits:
        """Return what each question earns. It earns nothing if it needs a word that `lacking` marks."""
        if self.protocol == "cosavg":
            return _averaged_credits(vectors, self.worded, self.lookup, dims)
        questions = self.questions
        scored = without_lacking_words(vectors, questions, lacking, self.protocol)
        earned, echoed = self._score_per_question(*scored, dims, self.protocol)
        family = np.asarray(questions.family)
        total = np.asarray(questions.total)
        numbers = pair_numbers(np.hstack([questions.prompts, questions.answers[:, :1]]))
        return Credits(earned, family, numbers, total, echoed)

    @cached_property
    def question_numbers(self) -> np.ndarray:
        """Return the place of each answerable question among all of `worded`, counted from 0."""
        return self.worded.answerable_indices(self.lookup)

    def ranks(self, vectors: np.ndarray, dims: Sequence[int], lacking: np.ndarray | None = None) -> HostRanks:
        """Return the rank, the margin and the best word by dimension, for the questions of `credits`.

        A question that needs a `lacking` word has an infinite rank, and neither a margin nor a best word.
        """
        assert self.protocol != "cosavg"
        _require_result_memory("Ranking", self.questions, dims)
        vectors, questions = without_lacking_words(vectors, self.questions, lacking, self.protocol)
        ranks = ranks_on_host(vectors, questions, dims, self.protocol, self.progress)
        if lacking is None:
            return ranks
        is_asked = np.asarray(questions.weight) > 0
        fields = zip(ranks, (np.inf, np.nan, -1), strict=True)
        return HostRanks(*(np.where(is_asked, field, otherwise) for field, otherwise in fields))

    def _score_per_question(
        self, vectors: np.ndarray, questions: Questions, dims: Sequence[int], protocol: ProtocolName
    ) -> tuple[np.ndarray, np.ndarray | None]:
        _require_result_memory("Scoring", questions, dims)
        apart = one_family_each(questions)
        echoes = protocol == "nearest"
        backend = jax.default_backend()
        scores = score_on(backend, vectors, apart, list(dims), protocol, echoes, progress=self.progress)
        return np.asarray(scores.correct), None if scores.echoed is None else np.asarray(scores.echoed)

    def baselines(self, vectors: np.ndarray, dims: Sequence[int]) -> dict[str, np.ndarray]:
        """Return Linzen's (2016) baselines for the questions of `credits`.

        Three use cosines, without a, b and c.
        """
        assert self.protocol != "cosavg"
        questions = self.questions
        a, b, c = np.asarray(questions.prompts).T
        variants = np.asarray(questions.excluded)
        # A further vector of zeros drops a term from b − a + c. As a prompt, it is never an answer.
        zero = np.full_like(a, len(vectors))
        padded = np.pad(vectors, [(0, 1), (0, 0)])

        def by_cosine(table: np.ndarray, *prompts: np.ndarray) -> np.ndarray:
            excluded = np.column_stack([a, b, variants])
            asked = Questions(np.column_stack(prompts), questions.answers, excluded=excluded)
            return self._score_per_question(table, asked, dims, "cosadd")[0]

        backward = _reversed(self.worded, self.lookup).encode_with(self.lookup)
        return {
            "only_c": by_cosine(padded, zero, zero, c),
            "sum": by_cosine(padded, zero, b, c),
            "opposite": by_cosine(vectors, b, a, c),
            "reversed": self._score_per_question(vectors, backward, dims, self.protocol)[0],
        }


def _require_result_memory(doing: str, questions: Questions, dims: Sequence[int]) -> None:
    """Refuse work whose results for each question and dimension would not fit in memory."""
    count = len(questions.prompts)
    what = f"{doing} {count:,} questions at {len(dims):,} dimensions"
    require_memory(48 * count * len(dims), what, "Ask for fewer dimensions.")


def _reversed(worded: WordQuestions, lookup: Lookup) -> WordQuestions:
    """Return the questions b : a :: d : c, where d is the first known answer.

    The same ones stay answerable.
    """

    def reverse(a: str, b: str, c: str, answers: tuple[str, ...]) -> Question:
        spellings = "/".join(answers), *answers
        d = next(filter(lookup.variants, spellings), answers[0])
        return b, a, d, (c,)

    return WordQuestions(
        {name: [reverse(*question) for question in rows] for name, rows in worded.families.items()},
        worded.casing,
    )


def _averaged_credits(
    vectors: np.ndarray, worded: WordQuestions, lookup: Lookup, dims: Sequence[int]
) -> Credits:
    """Return the credits under 3CosAvg (Drozd et al., 2016).

    Each pair is answered with the mean offset of its family's other pairs. All words but the spellings of the
    pair's first are candidates, and tie as under cosadd.
    """
    named = [distinct_pairs(questions) for questions in worded.families.values()]
    examples = [known_pairs(questions, lookup) for questions in worded.families.values()]
    total = np.array([len(pairs) for pairs in named], np.int32)
    asked = []
    for number, pairs in enumerate(named):
        for word, alternatives in pairs:
            own = lookup.variants(word)
            answers = list(dict.fromkeys(lookup.answers(alternatives)))
            # A pair is among the examples only if its first answer is known.
            others = len(examples[number]) - bool(lookup.variants(alternatives[0]))
            if own and answers and others > 0:
                asked.append((number, own, answers, others))
    if not asked:
        raise Unanswerable(
            f"None of the {total.sum():,} pairs can be asked: cosavg needs two pairs of one family in the "
            "vocabulary. Use a larger vocabulary or corpus, or other questions."
        )

    earned = np.zeros((len(dims), len(asked)), np.float32)
    block = max(BLOCK_CELLS // len(vectors), 1)
    for row, dim in zip(earned, dims, strict=True):
        units = unit_rows(vectors[:, :dim])
        sums = [(units[known[:, 1]] - units[known[:, 0]]).sum(0) for known in examples]
        targets = np.empty((len(asked), units.shape[1]), units.dtype)
        for place, (number, own, answers, others) in enumerate(asked):
            own_offset = units[answers[0]] - units[own[0]] if others < len(examples[number]) else 0
            targets[place] = units[own[0]] + (sums[number] - own_offset) / others
        for start in range(0, len(asked), block):
            for place, merits in enumerate(targets[start : start + block] @ units.T, start):
                _, own, answers, _ = asked[place]
                merits[own] = -np.inf
                is_tied = merits >= merits.max() - tie_tolerance(merits.dtype) / 2
                row[place] = is_tied[answers].sum() / max(np.count_nonzero(is_tied), 1)
    corners = np.array([(own[0], answers[0]) * 2 for _, own, answers, _ in asked])
    return Credits(earned, np.array([number for number, *_ in asked]), pair_numbers(corners), total)
