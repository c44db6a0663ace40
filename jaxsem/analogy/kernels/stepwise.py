"""The kernel for any job."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from ...core.arrays import ceil_div, matmul, pad_to
from ..protocols import share, tied_nearest
from .base import Job, Kernel

Sums = tuple[Array, Array]  # the prompts' dot products with all words, and all words' squared norms


class Stepwise(Kernel):
    """Any protocol: add a span of dimensions to the prompts' dot products, then rank all words."""

    cpu_cells = 2**21
    reuses_words = True

    @staticmethod
    def supports(job: Job) -> bool:
        return True

    def __init__(self, job: Job, vectors: Array, shares: Array, live: Array, distinct: int) -> None:
        dims, self.shares = job.dims, shares
        self.dims, self.live = jnp.asarray((0, *dims), jnp.int32), live
        self.needed = jnp.maximum((self.dims[:-1] < live).sum(dtype=jnp.int32), 1)
        self.protocol, self.distinct, self.echoes = job.protocol, distinct, job.echoes
        self.outcome_shape = len(dims), 1 + job.echoes
        # One span width serves all gaps between dimensions, so compile time does not grow with their number.
        self.span = int(min(np.median(np.diff((0, *dims))), 128))
        self.columns = pad_to(vectors.T, vectors.shape[1] + self.span)

    def __call__(
        self, own_words: Array, answers: Array, horizon: Array
    ) -> Float[Array, "question dim outcome"]:
        prompts = own_words[:, :3]
        asked, positions = jnp.unique(prompts, size=self.distinct, return_inverse=True)
        positions = positions.reshape(prompts.shape)
        size, dtype = self.columns.shape[1], self.columns.dtype
        count = len(self.dims) - 1

        def score_dimension(index: Array, state: tuple[Sums, Array]) -> tuple[Sums, Array]:
            sums, outcomes = state
            start, stop = self.dims[index], jnp.minimum(self.dims[index + 1], self.live)

            def add_span(number: Array, sums: Sums) -> Sums:
                first = start + number * self.span
                part = lax.dynamic_slice_in_dim(self.columns, first, self.span)
                part = jnp.where((first + jnp.arange(self.span) < stop)[:, None], part, 0)
                return sums[0] + matmul(part[:, asked].T, part), sums[1] + (part**2).sum(0)

            sums = lax.fori_loop(0, ceil_div(stop - start, self.span), add_span, sums)
            tied = tied_nearest(self.protocol, sums[0], sums[1], self.shares, asked, positions, own_words)
            found = [share(tied, answers), share(tied, own_words)] if self.echoes else [share(tied, answers)]
            return sums, outcomes.at[index].set(jnp.stack(found, -1))

        sums = jnp.zeros((self.distinct, size), dtype), jnp.zeros(size, dtype)
        outcomes = jnp.zeros((count, len(prompts), 1 + self.echoes), jnp.float32)
        return lax.fori_loop(0, self.needed, score_dimension, (sums, outcomes))[1].swapaxes(0, 1)

    def rows(self) -> Int[Array, " dim"]:
        return jnp.minimum(jnp.arange(len(self.dims) - 1), self.needed - 1)


KERNEL = Stepwise
