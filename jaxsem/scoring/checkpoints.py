"""Rules words out by their distances at a few dimensions, which tables of all pairs give cheaply.

Distances only grow with K. So a word can win or tie between two checkpoints only if, at the first, it is no
further away than the answer is at the second. The squared distance from b − a + c to a word x follows from
those between words: d(b,x) + d(c,x) − d(a,x) + d(a,b) + d(a,c) − d(b,c).
"""

from functools import reduce

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core.arrays import matmul, rows_at
from .kernels import GROUP

# Where the checkpoints lie among the dimensions. Those that come first add most to a distance.
POSITIONS = (0.08, 0.2, 0.4)
# A table pays only if each of its rows is used by several questions, and if it is about as small as the
# vectors. Those of a large model in few dimensions would dwarf all else that its trial holds.
MIN_QUESTIONS_PER_WORD = 2
MAX_WORDS_PER_DIMENSION = 2
# How many errors of a dot product may add up in a comparison of two distances.
ROUND_OFFS = 48


class Checkpoints:
    """Holds the squared distances between all words at each checkpoint. There may be none."""

    def __init__(self, vectors: Float[Array, "word dim"], tolerance: Array, questions: int) -> None:
        size, width = vectors.shape
        # Only half of the eigenvalues of noise are positive.
        dims = {round(share * min(width, size / 2)) for share in POSITIONS}
        is_worthwhile = questions >= MIN_QUESTIONS_PER_WORD * size and size <= MAX_WORDS_PER_DIMENSION * width
        ends = sorted(dim for dim in dims if dim > GROUP and is_worthwhile)
        self.tables = list[Array]()
        self.slack = tolerance
        for start, end in zip([0, *ends], ends, strict=False):
            part = vectors[:, start:end]
            norms = (part**2).sum(1)
            added = norms[:, None] + norms[None] - 2 * matmul(part, part.T)
            self.tables.append(self.tables[-1] + added if self.tables else added)
            self.slack += ROUND_OFFS * end * float(np.finfo(vectors.dtype).eps) * norms.max()

    def bounds(self, corners: Int[Array, "4 question"], bound: Array) -> Float[Array, "question #word"]:
        """Return how near each word must be, at any earlier K, to have a chance.

        `bound` holds for all words.
        """
        if not self.tables:
            return bound[:, None]
        a, b, c, answer = corners
        offsets = [_cells(table, a, b) + _cells(table, a, c) - _cells(table, b, c) for table in self.tables]
        answer_bounds = []
        for table, offset in zip(self.tables, offsets, strict=True):
            from_prompts = _cells(table, b, answer) + _cells(table, c, answer) - _cells(table, a, answer)
            answer_bounds.append(jnp.minimum(bound, from_prompts + offset + self.slack))
        first, *later = answer_bounds
        may_win = (
            rows_at(table, b) + rows_at(table, c) - rows_at(table, a) <= (most + self.slack - offset)[:, None]
            for table, offset, most in zip(self.tables, offsets, [*later, bound], strict=True)
        )
        return jnp.where(reduce(jnp.logical_or, may_win), bound[:, None], first[:, None])


def _cells(table: Array, rows: Array, columns: Array) -> Array:
    return table.at[rows, columns].get(mode="promise_in_bounds", wrap_negative_indices=False)
