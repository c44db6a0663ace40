"""The scorer's two inner loops. Each takes a block of questions through the dimensions once.

Both stop after the last column that is not all zero (`live`), and return one row for each dimension.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from ..core.arrays import ceil_div, matmul, pad_to
from .protocols import TIE_TOLERANCE, share, tied_nearest

GROUP = 8  # dimensions for one sweep over the distances; their running minima fit in registers


class Stepwise:
    """Any protocol: add a span of dimensions to the prompts' dot products, then rank all words."""

    def __init__(
        self, vectors: Array, live: Array, dims: tuple[int, ...], protocol: str, distinct: int, echoes: bool
    ) -> None:
        self.dims, self.live = jnp.asarray((0, *dims), jnp.int32), live
        self.needed = jnp.maximum((self.dims[:-1] < live).sum(dtype=jnp.int32), 1)
        self.protocol, self.distinct, self.echoes = protocol, distinct, echoes
        # One span width serves all gaps between dimensions, so compile time does not grow with their number.
        self.span = int(min(np.median(np.diff((0, *dims))), 128))
        self.columns = pad_to(vectors.T, vectors.shape[1] + self.span)

    def __call__(self, prompts: Array, answers: Array, own: Array) -> Float[Array, "dim question outcome"]:
        asked, positions = jnp.unique(prompts, size=self.distinct, return_inverse=True)
        positions = positions.reshape(prompts.shape)
        size, dtype = self.columns.shape[1], self.columns.dtype
        count = len(self.dims) - 1

        def score_dimension(index: Array, state: Any) -> Any:
            sums, outcomes = state
            start, stop = self.dims[index], jnp.minimum(self.dims[index + 1], self.live)

            def add_span(number: Array, sums: Any) -> Any:
                first = start + number * self.span
                part = lax.dynamic_slice_in_dim(self.columns, first, self.span)
                part = jnp.where((first + jnp.arange(self.span) < stop)[:, None], part, 0)
                return sums[0] + matmul(part[:, asked].T, part), sums[1] + (part**2).sum(0)

            sums = lax.fori_loop(0, ceil_div(stop - start, self.span), add_span, sums)
            tied = tied_nearest(self.protocol, *sums, asked, positions, own)
            found = [share(tied, answers), share(tied, own)] if self.echoes else [share(tied, answers)]
            return sums, outcomes.at[index].set(jnp.stack(found, -1))

        sums = jnp.zeros((self.distinct, size), dtype), jnp.zeros(size, dtype)
        outcomes = jnp.zeros((count, len(prompts), 1 + self.echoes), jnp.float32)
        return lax.fori_loop(0, self.needed, score_dimension, (sums, outcomes))[1]

    def rows(self) -> Int[Array, " dim"]:
        """For each requested dimension, the row of the outcomes that holds it."""
        return jnp.minimum(jnp.arange(len(self.dims) - 1), self.needed - 1)


class EveryDimension:
    """`nearest` with one answer a question, when most dimensions are wanted: the hot path of sweeps.

    It keeps the squared distance to every word but the answer, and needs only their minimum. Ties are
    counted just where that minimum comes within tolerance of the answer's distance.
    """

    def __init__(self, vectors: Array, live: Array, dims: tuple[int, ...]) -> None:
        size, width = vectors.shape
        padded = pad_to(vectors, ceil_div(width, GROUP) * GROUP, axis=1)
        self.dims, self.live = dims, jnp.maximum(live, 1)
        self.vectors = padded
        self.groups = padded.T.reshape(-1, GROUP, size)
        self.group_norms = (self.groups**2).sum(1)
        self.tolerances = TIE_TOLERANCE * jnp.cumsum((padded**2).mean(0)).reshape(-1, GROUP)

    def __call__(self, prompts: Array, answers: Array, _own: Array) -> Float[Array, "dim question 1"]:
        count, (groups, _, size) = len(prompts), self.groups.shape
        a, b, c = (self.vectors[column] for column in prompts.T)
        targets = (b - a + c).T.reshape(groups, GROUP, count)
        misses = (targets - self.vectors[answers[:, 0]].T.reshape(groups, GROUP, count)) ** 2
        triangle = np.tril(np.ones((GROUP, GROUP), self.vectors.dtype))

        def score_group(index: Array, state: Any) -> Any:
            distances, own_so_far, credits = state
            words, target, tolerance = self.groups[index], targets[index], self.tolerances[index][:, None]
            own = own_so_far + matmul(triangle, misses[index])
            rival = _minima(_running(distances, target, words))
            unsettled = (jnp.abs(rival - own) <= tolerance).any()

            def count_ties(_: Any) -> Any:
                limit = jnp.minimum(rival, own) + tolerance
                within = [
                    d <= edge[:, None]
                    for d, edge in zip(_running(distances, target, words), limit, strict=True)
                ]
                return False, jnp.where(own <= limit, 1 / (1 + _counts(within).astype(jnp.float32)), 0)

            # A loop of at most one turn, since under `vmap` a `cond` would always count.
            _, credit = lax.while_loop(
                lambda s: s[0], count_ties, (unsettled, (own < rival).astype(jnp.float32))
            )
            step = self.group_norms[index] + (target**2).sum(0)[:, None] - 2 * matmul(target.T, words)
            # Cancellation can leave a tiny negative, which `_minima` cannot order.
            return jnp.abs(distances + step), own[-1], credits.at[index].set(credit)

        dtype = self.vectors.dtype
        distances = jnp.where(jnp.arange(size) == answers, jnp.inf, 0).astype(dtype)
        state = distances, jnp.zeros(count, dtype), jnp.zeros((groups, GROUP, count), jnp.float32)
        return lax.fori_loop(0, ceil_div(self.live, GROUP), score_group, state)[2].reshape(-1, count, 1)

    def rows(self) -> Int[Array, " dim"]:
        return jnp.minimum(jnp.asarray(self.dims), self.live) - 1


def _running(distances: Array, target: Array, words: Array) -> list[Array]:
    """The distances after each further dimension. XLA fuses them into the reduction that follows."""
    running = []
    for coordinate, column in zip(target, words, strict=True):
        distances = distances + (coordinate[:, None] - column) ** 2
        running.append(distances)
    return running


def _reduce_together(arrays: list[Array], start: Any, combine: Any) -> Array:
    return jnp.stack(lax.reduce(arrays, [start] * len(arrays), lambda x, y: list(map(combine, x, y)), (1,)))


def _minima(distances: list[Array]) -> Array:
    # Non-negative floats order like their bits. An integer minimum vectorises; a float one checks for NaN.
    dtype = distances[0].dtype
    bits = np.dtype(f"int{8 * dtype.itemsize}")
    as_integers = [lax.bitcast_convert_type(distance, bits) for distance in distances]
    return lax.bitcast_convert_type(
        _reduce_together(as_integers, bits.type(np.iinfo(bits).max), lax.min), dtype
    )


def _counts(masks: list[Array]) -> Array:
    return _reduce_together([mask.astype(jnp.int32) for mask in masks], np.int32(0), lax.add)
