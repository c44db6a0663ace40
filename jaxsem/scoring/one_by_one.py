"""Scores tiny sweeps on a CPU."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ..core.arrays import matmul, row_at, rows_at, unvmap_max
from .kernels import Job, QuestionBlock, Space, corners_of, tie_tolerance

CPU_CELLS = 2**16


class OneByOneSearch(NamedTuple):
    """Holds a block's search after some dimensions. `totals` has the credits by dimension and family."""

    distances: Array
    mean_norm: Array
    totals: Array


class OneByOne:
    """Scores `nearest` with one answer a question, by a search of all words after each dimension.

    It compiles in half the time of `EveryDimension`, and runs half as fast.
    """

    @staticmethod
    def supports(job: Job) -> bool:
        return job.backend == "cpu" and job.is_sweep and job.run_length == "tiny"

    @staticmethod
    def block(job: Job, questions: int) -> int:
        return job.block(questions, CPU_CELLS, job.words)

    def __init__(self, job: Job, space: Space, questions: int, distinct: int) -> None:
        self.job = job
        self.space = space
        self.columns = space.vectors.T

    def arranged(self, block: QuestionBlock) -> QuestionBlock:
        return block

    def no_totals(self, families: int) -> Array:
        return jnp.zeros((len(self.columns), families), jnp.float32)

    def add_block(self, totals: Array, block: QuestionBlock) -> Array:
        corners = corners_of(block)
        count = len(block.weight)
        dtype = self.columns.dtype
        is_member = block.family[:, None] == np.arange(totals.shape[1], dtype=np.int32)[None]
        weights = jnp.where(is_member, block.weight[:, None], 0)
        answer_cells = corners[3] + np.arange(count, dtype=np.int32) * self.job.words

        def add_dimension(index: Array, search: OneByOneSearch) -> OneByOneSearch:
            words = row_at(self.columns, index)
            a, b, c = rows_at(words, corners[:3])
            distances = search.distances + ((b - a + c)[:, None] - words[None]) ** 2
            mean_norm = search.mean_norm + (self.space.shares * words**2).sum()
            limit = distances.min(1) + tie_tolerance(dtype) * mean_norm
            tied = (distances <= limit[:, None]).sum(1, dtype=jnp.float32)
            credits = jnp.where(rows_at(distances.ravel(), answer_cells) <= limit, 1 / tied, 0)
            row = row_at(search.totals, index) + matmul(credits, weights)
            totals = lax.dynamic_update_index_in_dim(
                search.totals, row, index, 0, allow_negative_indices=False
            )
            return OneByOneSearch(distances, mean_norm, totals)

        start = OneByOneSearch(jnp.zeros((count, self.job.words), dtype), jnp.zeros((), dtype), totals)
        live = unvmap_max(jnp.maximum(self.space.live, 1))
        return lax.fori_loop(jnp.int32(0), live, add_dimension, start).totals

    def outcomes(self, totals: Array) -> Float[Array, "1 dim family"]:
        last = jnp.minimum(np.array(self.job.dims, np.int32), jnp.maximum(self.space.live, 1)) - 1
        return rows_at(totals, last)[None]
