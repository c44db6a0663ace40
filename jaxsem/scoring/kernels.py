"""Holds what the scoring kernels share: their inputs, the rule for ties, and fast sums and sorts.

A kernel takes a block of questions through the dimensions once, and adds their credits to their families.
It says which jobs it `supports`, and how large a `block` it wants. The scorer splits the `arranged` questions
into blocks, starts from `no_totals`, and calls `add_block` for each. From these totals, whose layout is the
kernel's own, `outcomes` gives the credit of the answers, and that of the questions' own words if wanted.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from ..core.arrays import ceil_div, extent, matmul, rows_at
from ..core.choices import ProtocolName, RunLength

ACCELERATOR_CELLS = 2**24
GROUP = 8  # dimensions for one pass; their running results fit in registers
COSMUL_EPSILON = 1e-3  # Levy and Goldberg's value
ROUND_OFF = 1 + 1e-4


def tie_tolerance(dtype: DTypeLike) -> float:
    """Return the fraction of the mean squared norm within which two squared distances tie."""
    return 1e-13 if jnp.dtype(dtype) == jnp.float64 else 1e-5


def is_sweep(dims: tuple[int, ...], protocol: ProtocolName) -> bool:
    """Return whether `nearest` is wanted at most of the dimensions up to the last.

    The kernels for that sum squared differences, so small distances keep their precision. The others take
    differences of dot products.
    """
    return protocol == "nearest" and dims[-1] <= GROUP * (len(dims) + 3)


def scoring_cells(questions: int, words: int) -> int:
    """Return about how many numbers the kernels hold at once, beside the vectors and the questions."""
    # On an accelerator, XLA may store the distances at several dimensions of a group.
    block, arrays = (2**21, 4) if jax.default_backend() == "cpu" else (ACCELERATOR_CELLS, 8)
    return arrays * min(questions * words, max(16 * words, block))


@dataclass(frozen=True)
class Job:
    """Describes what is to be scored. It is static: each job is compiled on its own.

    Attributes:
        dims: ascending.
        alternatives: the most answers that a question has.
        echoes: whether a second outcome is wanted, the credit of a question's own words.
        run_length: how long it will run, and so how much compiling it repays.
        may_drop_tolerance: whether it may be scored with no tolerance for ties, as only a sweep can be.
    """

    dims: tuple[int, ...]
    protocol: ProtocolName
    alternatives: int
    echoes: bool
    words: int
    backend: str
    run_length: RunLength = "long"
    may_drop_tolerance: bool = False

    @property
    def is_sweep(self) -> bool:
        """Return whether `is_sweep` holds, and each question has one answer and no echoes."""
        if len(self.dims) == 1 and not self.may_drop_tolerance:  # Dot products are several times as fast.
            return False
        return is_sweep(self.dims, self.protocol) and self.alternatives == 1 and not self.echoes

    def block(self, questions: int, cpu_cells: int, cells_per_question: int) -> int:
        """Return the size of even blocks of questions.

        A CPU wants a block in its cache, where an accelerator wants enough work to fill it.
        """
        cells = cpu_cells if self.backend == "cpu" else ACCELERATOR_CELLS
        largest = max(cells // cells_per_question, 16)
        blocks = ceil_div(questions, largest)
        return ceil_div(questions, blocks)


class Space(NamedTuple):
    """Holds the vectors as kernels take them.

    Attributes:
        shares: each word's weight in the mean squared norm, to which the tie tolerance is relative.
        live: the columns up to the last that is not all zero. A kernel stops there.
    """

    vectors: Array
    shares: Array
    live: Array


class QuestionBlock(NamedTuple):
    """Holds questions as kernels take them.

    Attributes:
        own_words: a, b, c and their other spellings.
        horizon: how far each question needs searching, in the kernel's own units. At 0 it earns nothing.
    """

    own_words: Array
    answers: Array
    family: Array
    weight: Array
    horizon: Array

    def take(self, rows: Array) -> "QuestionBlock":
        return QuestionBlock(*(rows_at(field, rows) for field in self))


def corners_of(block: QuestionBlock) -> Array:
    """Return the rows a, b, c and the answer, of questions that have one answer each."""
    corners = jnp.hstack([block.own_words[:, :3], block.answers])
    return jnp.maximum(corners.T, 0)


def own_word_horizons(vectors: Array, tolerances: Array, corners: Array) -> Array:
    """Return for each question the number of groups after which b or c always beats the answer.

    Args:
        tolerances: those for ties, by group of dimensions and place in the group.
    """
    groups, size = tolerances.shape
    a, b, c, answer = (rows_at(vectors, words) for words in corners)
    to_end = np.tri(groups, dtype=vectors.dtype).T.repeat(size, 0)
    to_start = to_end - np.eye(groups, dtype=vectors.dtype).repeat(size, 0)
    to_b = matmul((c - a) ** 2, to_end)
    to_c = matmul((b - a) ** 2, to_end)
    to_own = jnp.minimum(to_b, to_c)
    to_answer = matmul((b - a + c - answer) ** 2, to_start)
    return extent(to_answer <= to_own * ROUND_OFF + tolerances[None, :, -1])


def running(start: Array, steps: Iterable[Array]) -> list[Array]:
    """Return the sum after each step."""
    return list(accumulate(steps, initial=start))[1:]


def row_sums(steps: Array) -> Array:
    # XLA hands a plain sum to a library that is slow on short rows.
    return reduce(jnp.add, steps.T)


def reduce_together(
    arrays: list[Array], start: np.generic, combine: Callable[[Array, Array], Array]
) -> list[Array]:
    """Reduce each array along its last axis."""
    return lax.reduce(
        arrays, [start] * len(arrays), lambda x, y: list(map(combine, x, y)), (arrays[0].ndim - 1,)
    )


def distances_after(start: Array, targets: Iterable[Array], words: Array) -> list[Array]:
    """Return the squared distances from targets to words after each dimension, the first axis of both."""
    squares = ((target[:, None] - word[None]) ** 2 for target, word in zip(targets, words, strict=True))
    return running(start, squares)


def descending(keys: Array, most: int) -> Array:
    """Return the order that sorts integer keys from `most` down to 0. Larger ones count as `most`.

    Sorting numbers that hold both key and index is several times as fast as `argsort`.
    """
    count = len(keys)
    ranks = most - jnp.clip(keys, 0, most)
    if (most + 1) * count >= 2**31:
        return jnp.argsort(ranks).astype(jnp.int32)
    rank_and_index = ranks * count + jnp.arange(count, dtype=jnp.int32)
    return jnp.sort(rank_and_index) % count
