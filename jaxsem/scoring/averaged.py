"""3CosAvg (Drozd et al., 2016): each pair is answered with the mean offset of its family's other pairs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.arrays import unit_rows
from ..core.lookup import Lookup
from .protocols import tie_tolerance
from .question_files import Question
from .word_questions import Unanswerable, WordQuestions

BLOCK_CELLS = 2**24


class AskedPair(NamedTuple):
    """`own` are the spellings of its first word. `is_example` says whether it is among `Pairs.examples`."""

    family: int
    own: list[int]
    answers: list[int]
    is_example: bool


class Pairs(NamedTuple):
    """The pairs that can be asked, each family's pairs that give an offset, and how many it has in all."""

    asked: list[AskedPair]
    examples: list[np.ndarray]
    total: np.ndarray


def distinct_pairs(questions: list[Question]) -> list[tuple[str, tuple[str, ...]]]:
    """Each first word with its answers. A pair is known by its first answer, since a prompt has no other."""
    pairs = {(a, b): (b,) for a, b, _, _ in questions} | {(c, ds[0]): ds for _, _, c, ds in questions}
    return [(word, answers) for (word, _), answers in pairs.items()]


def known_pairs(questions: list[Question], lookup: Lookup) -> np.ndarray:
    """The indices of each pair's first word and first answer, where both are known."""
    named = [(word, answers[0]) for word, answers in distinct_pairs(questions)]
    known = [list(map(lookup.first, pair)) for pair in named if all(map(lookup.variants, pair))]
    return np.array(known, int).reshape(-1, 2)


def encode_pairs(worded: WordQuestions, lookup: Lookup) -> Pairs:
    asked, examples, total = [], [], []
    for family, questions in enumerate(worded.families.values()):
        examples.append(known_pairs(questions, lookup))
        total.append(len(pairs := distinct_pairs(questions)))
        for word, alternatives in pairs:
            own, is_example = lookup.variants(word), bool(lookup.variants(alternatives[0]))
            answers = list(dict.fromkeys(lookup.answers(alternatives)))
            if own and answers and len(examples[-1]) > is_example:
                asked.append(AskedPair(family, own, answers, is_example))
    if not asked:
        raise Unanswerable(
            f"None of the {sum(total):,} pairs can be asked: cosavg needs two pairs of one family in the "
            "vocabulary. Use a larger vocabulary or corpus, or other questions."
        )
    return Pairs(asked, examples, np.array(total, np.int32))


def _targets(units: np.ndarray, pairs: Pairs) -> np.ndarray:
    sums = [(units[each[:, 1]] - units[each[:, 0]]).sum(0) for each in pairs.examples]

    def target(pair: AskedPair) -> np.ndarray:
        word, others = units[pair.own[0]], len(pairs.examples[pair.family]) - pair.is_example
        return word + (sums[pair.family] - pair.is_example * (units[pair.answers[0]] - word)) / others

    return np.array([target(pair) for pair in pairs.asked], units.dtype)


def averaged_credits(vectors: np.ndarray, pairs: Pairs, dims: Sequence[int]) -> np.ndarray:
    """By dimension and pair. All words but the pair's first are candidates, and tie as under cosadd."""
    earned, block = np.zeros((len(dims), len(pairs.asked)), np.float32), max(BLOCK_CELLS // len(vectors), 1)
    for row, dim in zip(earned, dims, strict=True):
        units = unit_rows(vectors[:, :dim])
        targets = _targets(units, pairs)
        for start in range(0, len(targets), block):
            for place, merits in enumerate(targets[start : start + block] @ units.T, start):
                pair = pairs.asked[place]
                merits[pair.own] = -np.inf
                is_tied = merits >= merits.max() - tie_tolerance(merits.dtype) / 2
                row[place] = is_tied[pair.answers].sum() / max(np.count_nonzero(is_tied), 1)
    return earned
