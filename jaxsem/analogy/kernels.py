"""The scorer's two inner loops. Each takes a block of questions through the dimensions once.

Both stop after the last column that is not all zero (`live`), and give each question's credit by dimension.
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
        self.outcome_shape = len(dims), 1 + echoes
        # One span width serves all gaps between dimensions, so compile time does not grow with their number.
        self.span = int(min(np.median(np.diff((0, *dims))), 128))
        self.columns = pad_to(vectors.T, vectors.shape[1] + self.span)

    def __call__(self, own: Array, answers: Array, _horizon: Array) -> Float[Array, "question dim outcome"]:
        prompts = own[:, :3]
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
            tied = tied_nearest(self.protocol, sums[0], sums[1], asked, positions, own)
            found = [share(tied, answers), share(tied, own)] if self.echoes else [share(tied, answers)]
            return sums, outcomes.at[index].set(jnp.stack(found, -1))

        sums = jnp.zeros((self.distinct, size), dtype), jnp.zeros(size, dtype)
        outcomes = jnp.zeros((count, len(prompts), 1 + self.echoes), jnp.float32)
        return lax.fori_loop(0, self.needed, score_dimension, (sums, outcomes))[1].swapaxes(0, 1)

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
        self.dims, self.live, self.outcome_shape = dims, jnp.maximum(live, 1), (padded.shape[1], 1)
        self.vectors, self.columns = padded, padded.T.reshape(-1, GROUP, size)
        self.tolerances = TIE_TOLERANCE * jnp.cumsum((padded**2).mean(0)).reshape(-1, GROUP)

    def _corners(self, corners: Int[Array, "4 question"], group: Array) -> Float[Array, "4 question dim"]:
        return lax.dynamic_slice_in_dim(self.vectors, group * GROUP, GROUP, 1).at[corners].get(mode="clip")

    def horizons(self, prompts: Array, answers: Array) -> Int[Array, " question"]:
        """For each question, the groups of dimensions after which b or c always beats the answer.

        In high dimensions most questions are lost to their own words, and that takes no search to see.
        """
        corners = jnp.hstack([prompts, answers]).T

        def check_group(index: Array, state: Any) -> Any:
            leads, horizon = state
            a, b, c, answer = self._corners(corners, index)
            steps = jnp.stack([c - a, b - a]) ** 2 - (b - a + c - answer) ** 2
            leads = leads[..., None] + _cumulative(steps)
            # Twice the tolerance leaves room for round-off.
            has_chance = (jnp.minimum(*leads) >= -2 * self.tolerances[index]).any(1)
            return leads[..., -1], jnp.where(has_chance, index + 1, horizon)

        state = jnp.zeros((2, len(prompts)), self.vectors.dtype), jnp.zeros(len(prompts), jnp.int32)
        return lax.fori_loop(jnp.int32(0), ceil_div(self.live, GROUP), check_group, state)[1]

    def __call__(self, own: Array, answers: Array, horizon: Array) -> Float[Array, "question dim 1"]:
        count, (groups, _, size), dtype = len(own), self.columns.shape, self.vectors.dtype
        corners = jnp.hstack([own[:, :3], answers]).T

        def score_group(index: Array, state: Any) -> Any:
            distances, last_target, last_words, own_so_far, credits = state
            # The group before is added only now: updated ahead of its readers, the array needs no copy.
            squares = (last_target**2).sum(1)[:, None] + (last_words**2).sum(0)
            distances = distances + (squares + matmul(-2 * last_target, last_words))
            words, tolerance = self.columns[index], self.tolerances[index]
            a, b, c, answer = self._corners(corners, index)
            target = b - a + c
            own = own_so_far[:, None] + _cumulative((target - answer) ** 2)
            rival = _minima(_running(distances, target, words))

            def count_ties(_: Any) -> Any:
                limit = jnp.minimum(rival, own) + tolerance
                running = enumerate(_running(distances, target, words))
                tied = _counts([distance <= limit[:, k, None] for k, distance in running])
                return False, jnp.where(own <= limit, 1 / (1 + tied.astype(jnp.float32)), 0)

            # A loop of at most one turn, since under `vmap` a `cond` would always count.
            unsettled = (jnp.abs(rival - own) <= tolerance).any()
            _, credit = lax.while_loop(
                lambda s: s[0], count_ties, (unsettled, (own < rival).astype(jnp.float32))
            )
            return distances, target, words, own[:, -1], credits.at[:, index].set(credit)

        state = (
            jnp.where(jnp.arange(size) == answers, jnp.inf, 0).astype(dtype),
            jnp.zeros((count, GROUP), dtype),
            jnp.zeros((GROUP, size), dtype),
            jnp.zeros(count, dtype),
            jnp.zeros((count, groups, GROUP), jnp.float32),
        )
        needed = jnp.minimum(horizon, ceil_div(self.live, GROUP))
        return lax.fori_loop(0, needed, score_group, state)[-1].reshape(count, -1, 1)

    def rows(self) -> Int[Array, " dim"]:
        return jnp.minimum(jnp.asarray(self.dims), self.live) - 1


def _cumulative(steps: Float[Array, "... dim"]) -> Array:
    return matmul(steps, np.triu(np.ones((GROUP, GROUP), steps.dtype)))


def _running(distances: Array, target: Array, words: Array) -> list[Array]:
    """The distances after each further dimension. XLA fuses them into the reduction that follows."""
    running = []
    for k, column in enumerate(words):
        distances = distances + (target[:, k, None] - column) ** 2
        running.append(distances)
    return running


def _reduce_together(arrays: list[Array], start: Any, combine: Any) -> Array:
    reduced = lax.reduce(arrays, [start] * len(arrays), lambda x, y: list(map(combine, x, y)), (1,))
    return jnp.stack(reduced, 1)


def _minima(distances: list[Array]) -> Array:
    # An integer minimum vectorises, where a float one checks for NaN. Floats order like their bits, but for
    # negative ones among themselves, and those are round-off.
    dtype = distances[0].dtype
    bits = np.dtype(f"int{8 * dtype.itemsize}")
    as_integers = [lax.bitcast_convert_type(distance, bits) for distance in distances]
    least = _reduce_together(as_integers, bits.type(np.iinfo(bits).max), lax.min)
    return lax.bitcast_convert_type(least, dtype)


def _counts(masks: list[Array]) -> Array:
    return _reduce_together([mask.astype(jnp.int32) for mask in masks], np.int32(0), lax.add)
