"""The kernel of sweeps."""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from ...core.arrays import ceil_div, matmul, pad_to
from ..protocols import TIE_TOLERANCE
from .base import Job, Kernel

GROUP = 8  # dimensions for one sweep over the distances; their running minima fit in registers


class EveryDimension(Kernel):
    """`nearest` with one answer a question, when most dimensions are wanted: the hot path of sweeps.

    It keeps the squared distance to every word but the answer, and needs only their minimum. Ties are
    counted just where that minimum comes within tolerance of the answer's distance.
    """

    cpu_cells = 2**15

    @staticmethod
    def supports(job: Job) -> bool:
        wants_most = job.dims[-1] <= GROUP * (len(job.dims) + 3)
        return job.protocol == "nearest" and job.alternatives == 1 and not job.echoes and wants_most

    def __init__(self, job: Job, vectors: Array, shares: Array, live: Array, distinct: int) -> None:
        (size, width), dims = vectors.shape, job.dims
        padded = pad_to(vectors, ceil_div(width, GROUP) * GROUP, axis=1)
        self.dims, self.live, self.outcome_shape = dims, jnp.maximum(live, 1), (padded.shape[1], 1)
        self.vectors, self.columns = padded, padded.T.reshape(-1, GROUP, size)
        self.tolerances = TIE_TOLERANCE * jnp.cumsum((shares[:, None] * padded**2).sum(0)).reshape(-1, GROUP)

    def _corners(self, corners: Int[Array, "4 question"], group: Array) -> Float[Array, "4 question dim"]:
        return lax.dynamic_slice_in_dim(self.vectors, group * GROUP, GROUP, 1).at[corners].get(mode="clip")

    def horizons(self, prompts: Array, answers: Array) -> Int[Array, " question"] | None:
        """For each question, the groups of dimensions after which b or c always beats the answer.

        In high dimensions most questions are lost to their own words, and that takes no search to see.
        """
        if self.dims[-1] <= 4 * GROUP:
            return None
        corners = jnp.hstack([prompts, answers]).T

        def check_group(index: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            leads, horizon = state
            a, b, c, answer = self._corners(corners, index)
            steps = jnp.stack([c - a, b - a]) ** 2 - (b - a + c - answer) ** 2
            leads = leads[..., None] + _cumulative(steps)
            # Twice the tolerance leaves room for round-off.
            has_chance = (jnp.minimum(*leads) >= -2 * self.tolerances[index]).any(1)
            return leads[..., -1], jnp.where(has_chance, index + 1, horizon)

        state = jnp.zeros((2, len(prompts)), self.vectors.dtype), jnp.zeros(len(prompts), jnp.int32)
        return lax.fori_loop(jnp.int32(0), ceil_div(self.live, GROUP), check_group, state)[1]

    def __call__(self, own_words: Array, answers: Array, horizon: Array) -> Float[Array, "question dim 1"]:
        count, (groups, _, size), dtype = len(own_words), self.columns.shape, self.vectors.dtype
        corners = jnp.hstack([own_words[:, :3], answers]).T

        def score_group(index: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            distances, last_target, last_words, to_answer_so_far, credits = state
            # The group before is added only now: updated ahead of its readers, the array needs no copy.
            squares = (last_target**2).sum(1)[:, None] + (last_words**2).sum(0)
            distances = distances + (squares + matmul(-2 * last_target, last_words))
            words, tolerance = self.columns[index], self.tolerances[index]
            a, b, c, answer = self._corners(corners, index)
            target = b - a + c
            to_answer = to_answer_so_far[:, None] + _cumulative((target - answer) ** 2)
            rival = _minima(_running(distances, target, words))

            def count_ties(_: tuple[Array, Array]) -> tuple[Array, Array]:
                limit = jnp.minimum(rival, to_answer) + tolerance
                running = enumerate(_running(distances, target, words))
                tied = _counts([distance <= limit[:, k, None] for k, distance in running])
                return jnp.array(False), jnp.where(to_answer <= limit, 1 / (1 + tied.astype(jnp.float32)), 0)

            # A loop of at most one turn, since under `vmap` a `cond` would always count.
            unsettled = (jnp.abs(rival - to_answer) <= tolerance).any()
            _, credit = lax.while_loop(
                lambda s: s[0], count_ties, (unsettled, (to_answer < rival).astype(jnp.float32))
            )
            return distances, target, words, to_answer[:, -1], credits.at[:, index].set(credit)

        state: tuple[Array, ...] = (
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


def _reduce_together(
    arrays: list[Array], start: np.generic, combine: Callable[[Array, Array], Array]
) -> Array:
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


KERNEL = EveryDimension
