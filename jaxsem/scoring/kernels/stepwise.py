"""The kernel for any job."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ...core.arrays import ceil_div, matmul, pad_to, rows_at
from ...core.batching import most_of_any_lane
from ..protocols import Ranking, each_once, similarities
from .base import Asked, Job, Kernel, Space

CPU_CELLS = 2**21
MAX_SPAN = 320
# The asked words' products with the candidates, the candidates' squared norms, and their own.
Sums = tuple[Array, Array, Array]
State = TypeVar("State")


class Prompts(NamedTuple):
    """A block's distinct words with their vectors as columns, and each question's positions among them."""

    words: Array
    columns: Array
    positions: Array
    variants: Array


class Stepwise(Kernel):
    """Any protocol: add a span of dimensions to the prompts' dot products, then rank all words."""

    reuses_words = True

    @staticmethod
    def supports(job: Job) -> bool:
        return True

    @staticmethod
    def block(job: Job, questions: int) -> int:
        return job.block(questions, CPU_CELLS, max(job.words, job.alternatives))

    def __init__(self, job: Job, space: Space, questions: int, distinct: int) -> None:
        self.job, self.distinct, self.vectors = job, distinct, space.vectors
        self.dims, self.live = jnp.asarray((0, *job.dims), jnp.int32), most_of_any_lane(space.live)
        self.needed = jnp.maximum((self.dims[:-1] < self.live).sum(dtype=jnp.int32), 1)
        self.mean_norms = jnp.cumsum(matmul(space.shares, space.vectors**2))[np.array(job.dims) - 1]
        # One span width serves all gaps between dimensions, so compile time does not grow with their number.
        gap = int(np.median(np.diff((0, *job.dims))))
        self.span = ceil_div(gap, ceil_div(gap, MAX_SPAN))

    def _columns(self, vectors: Array) -> Array:
        """With room for the last span to run past the end."""
        return pad_to(vectors.T, vectors.shape[1] + self.span * (len(self.job.dims) > 1))

    def _prompts(self, asked: Asked) -> Prompts:
        prompts = asked.own_words[:, :3]
        if self.job.protocol == "nearest" and self.distinct > len(prompts):
            # The questions share few words, so b − a + c itself takes fewer products than its parts.
            a, b, c = (rows_at(self.vectors, words) for words in prompts.T)
            rows = jnp.arange(len(prompts), dtype=jnp.int32)
            return Prompts(rows, self._columns(b - a + c), rows[:, None], asked.own_words[:, 3:])
        words, positions = jnp.unique(prompts, size=self.distinct, return_inverse=True)
        columns = self._columns(rows_at(self.vectors, words))
        return Prompts(words, columns, positions.reshape(prompts.shape), asked.own_words[:, 3:])

    def _each_dimension(
        self,
        prompts: Prompts,
        start: Array | int,
        size: int,
        visit: Callable[[Array, Ranking, State], State],
        state: State,
    ) -> State:
        """Visit each dimension's index, with the ranking there of the `size` words from `start`."""
        columns = self._columns(lax.dynamic_slice_in_dim(self.vectors, start, size))
        protocol = self.job.protocol

        def ranking_at(index: Array | int, sums: Sums) -> Ranking:
            table = similarities(protocol, *sums, self.mean_norms[index], prompts.words - start)
            return Ranking(
                protocol, table, prompts.positions, prompts.variants - start, self.mean_norms[index]
            )

        def add_dimension(index: Array, carry: tuple[Sums, State]) -> tuple[Sums, State]:
            low, high = self.dims[index], jnp.minimum(self.dims[index + 1], self.live)

            def add_span(number: Array, sums: Sums) -> Sums:
                first = low + number * self.span
                is_wanted = (first + jnp.arange(self.span, dtype=jnp.int32) < high)[:, None]
                left, right = (
                    jnp.where(is_wanted, lax.dynamic_slice_in_dim(each, first, self.span), 0)
                    for each in (prompts.columns, columns)
                )
                return jax.tree.map(jnp.add, sums, _sums(left, right))

            sums = lax.fori_loop(0, ceil_div(high - low, self.span), add_span, carry[0])
            return sums, visit(index, ranking_at(index, sums), carry[1])

        if len(self.job.dims) == 1:
            return visit(jnp.int32(0), ranking_at(0, _sums(prompts.columns, columns)), state)
        shapes = (len(prompts.words), size), size, len(prompts.words)
        sums = tuple(jnp.zeros(shape, columns.dtype) for shape in shapes)
        return lax.fori_loop(0, self.needed, add_dimension, (sums, state))[1]

    def _sought(self, asked: Asked) -> list[Array]:
        """The words that earn each outcome."""
        return [each_once(words) for words in (asked.answers, asked.own_words)[: 1 + self.job.echoes]]

    def _counts(self, asked: Asked) -> Float[Array, "dim count question"]:
        """How many words tie for best, and then how many of them earn each outcome."""
        sought = self._sought(asked)

        def count(index: Array, ranking: Ranking, counts: Array) -> Array:
            merit, lenient = ranking.merits()
            tied = lenient >= merit.max(1, keepdims=True)
            hits = (jnp.take_along_axis(tied, jnp.maximum(words, 0), 1) & (words >= 0) for words in sought)
            return counts.at[index].set(jnp.stack([each.sum(1, dtype=jnp.float32) for each in (tied, *hits)]))

        return self._each_dimension(self._prompts(asked), 0, self.job.words, count, self._no_counts(asked))

    def _no_counts(self, asked: Asked) -> Array:
        return jnp.zeros((len(self.job.dims), 2 + self.job.echoes, len(asked.weight)), jnp.float32)

    def no_totals(self, families: int) -> tuple[Array, ...]:
        return (jnp.zeros((families, len(self.job.dims), 1 + self.job.echoes), jnp.float32),)

    def add_block(self, totals: tuple[Array, ...], asked: Asked) -> tuple[Array, ...]:
        counts = self._counts(asked)
        credits = counts[:, 1:] / jnp.maximum(counts[:, :1], 1) * asked.weight[None, None]
        return (totals[0].at[asked.family].add(credits.transpose(2, 0, 1)),)

    def outcomes(self, totals: tuple[Array, ...]) -> Float[Array, "outcome dim family"]:
        return totals[0].T[:, jnp.minimum(jnp.arange(len(self.job.dims), dtype=jnp.int32), self.needed - 1)]


def _sums(asked: Array, candidates: Array) -> Sums:
    return matmul(asked.T, candidates), (candidates**2).sum(0), (asked**2).sum(0)


KERNEL = Stepwise
