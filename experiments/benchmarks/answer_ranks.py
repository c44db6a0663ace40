"""`jaxsem.rank_answers` against `jaxsem.score`, on 100,000 words and as many questions as Google's."""

import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial

import jax
import numpy as np

import jaxsem
from jaxsem.core.choices import PROTOCOLS

from .harness import Finding, Setup

# Every two pairs of a family make a question. Like Google's, these 14 have about 19,500 questions.
FAMILY_PAIRS = (23, 68, 30, 50, 23, 32, 29, 37, 34, 33, 41, 40, 37, 30)
# The words of real questions are mostly common ones, which spares `score` most of its second sweep.
COMMON_SHARE = 0.3


def _planted(words: int, width: int, families: tuple[int, ...]) -> tuple[jax.Array, jaxsem.Questions]:
    """Return random vectors, in which the pairs of each family have a noisy offset, and their questions."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((words, width), np.float32)
    chosen = rng.choice(int(COMMON_SHARE * words), (sum(families), 2), replace=False)
    rows = []
    for pairs in np.split(chosen, np.cumsum(families)[:-1]):
        first, second = pairs.T
        vectors[second] = (vectors[first] + rng.standard_normal(width) + 2 * vectors[second]) / 6**0.5
        rows += [[*one, *other] for one, other in itertools.permutations(pairs, 2)]
    corners = np.array(rows)
    return jax.device_put(vectors), jaxsem.Questions(corners[:, :3], corners[:, 3])


def _cpu_seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    jax.block_until_ready(work())
    return time.process_time() - began


def measure(setup: Setup) -> Iterator[Finding]:
    vectors, questions = _planted(*setup.size((100_000, 300, FAMILY_PAIRS), (99, 8, (4,))))
    yield Finding("Questions", len(questions.prompts))
    cases = [(protocol, [vectors.shape[1]]) for protocol in PROTOCOLS] + [("cosadd", [10, 30, 100, 300])]
    for protocol, dims in setup.size(cases, cases[:1]):
        works = [
            partial(work, vectors, questions, dims, protocol) for work in (jaxsem.score, jaxsem.rank_answers)
        ]
        rounds = [[_cpu_seconds(work) for work in works] for _ in range(setup.size(4, 2))]
        # The first round compiles.
        scoring, ranking = np.transpose(rounds[1:])
        yield Finding(f"{protocol} at K = {dims}, score, CPU s", np.median(scoring))
        yield Finding("rank_answers, CPU s", np.median(ranking))
        yield Finding("rank_answers over score", np.median(ranking / scoring), at_most=2)
