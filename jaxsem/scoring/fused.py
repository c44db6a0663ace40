"""Scores sweeps on an accelerator, by comparing every word with every answer.

One pass adds a group of dimensions to the squared distances from each b − a + c to each word. It notes in a
few bits whether any word beats the answer or ties with it, at each of these dimensions. XLA makes that pass
one kernel, which reads and writes each distance once.

The bits settle a question unless several words tie with its answer. Counting those takes a second pass. The
first group always gets it, since words crowd together in few dimensions. Later, only such questions do.

Small changes can make XLA split a pass and store its parts. `python -m experiments.gpu_compile` notices that.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from ..core.arrays import ceil_div, matmul, pad_to, rows_at, unvmap_max
from .kernels import (
    Job,
    QuestionBlock,
    Space,
    corners_of,
    descending,
    distances_after,
    own_word_horizons,
    reduce_together,
    running,
    tie_tolerance,
)

# The dimensions of one pass. Two bits for each fill an integer, and XLA splits a longer pass.
GROUP = 16
EVEN_BITS = np.uint32(0x55555555)
# From this many questions × words × dimensions, it pays to find out where each question's search may stop.
HORIZONS_FROM = 2**30
# So many recounts of ties would cover all questions of a block.
RECOUNTS = 32
Corners = Int[Array, "4 question"]
GroupCredits = Float[Array, "question place"]


class Distances(NamedTuple):
    """Holds the squared distances from each question's b − a + c, after some dimensions."""

    to_words: Float[Array, "question word"]
    to_answer: Float[Array, " question"]


class FusedSearch(NamedTuple):
    """Holds the state of a block's search after some groups.

    Attributes:
        unsettled: for each group and question, a bit for each dimension at which several words tie.
        totals: the settled credits, by group, family and place in the group.
    """

    distances: Distances
    unsettled: Array
    totals: Array


class OutcomeBits(NamedTuple):
    """Records how the rivals compare with each answer. The dimensions of a group take every second bit.

    Attributes:
        beaten: a word is nearer than the answer, by more than the tolerance.
        tied: a word ties with the answer.
        tied_twice: several words do.
    """

    beaten: Array
    tied: Array
    tied_twice: Array

    def unsettled(self) -> Array:
        return self.tied_twice & ~self.beaten

    def credits(self) -> GroupCredits:
        """Return what the settled questions earn. The others get 0."""
        share = jnp.where(_unpacked(self.tied), np.float32(0.5), np.float32(1))
        return jnp.where(_unpacked(self.beaten | self.tied_twice), 0, share)


class Fused:
    """Scores `nearest` with one answer a question, when most dimensions are wanted. Horizons count groups."""

    @staticmethod
    def supports(job: Job) -> bool:
        return job.backend != "cpu" and job.is_sweep

    @staticmethod
    def block(job: Job, questions: int) -> int:
        return job.block(questions, 0, job.words)

    def __init__(self, job: Job, space: Space, questions: int, distinct: int) -> None:
        self.job = job
        self.live = jnp.maximum(space.live, 1)
        self.vectors = pad_to(space.vectors, ceil_div(job.dims[-1], GROUP) * GROUP, axis=1)
        self.columns = self.vectors.T.reshape(-1, GROUP, job.words)
        mean_norms = jnp.cumsum(matmul(space.shares, self.vectors**2)).reshape(-1, GROUP)
        self.tolerances = tie_tolerance(self.vectors.dtype) * mean_norms

    def arranged(self, block: QuestionBlock) -> QuestionBlock:
        """Return the questions with their horizons. Those that stop together share a block."""
        horizon = jnp.minimum(block.horizon, ceil_div(self.live, GROUP))
        if len(horizon) * self.vectors.size < HORIZONS_FROM:
            return block._replace(horizon=horizon)
        own_horizon = own_word_horizons(self.vectors, self.tolerances, corners_of(block))
        horizon = jnp.minimum(horizon, own_horizon)
        return block._replace(horizon=horizon).take(descending(horizon, len(self.columns)))

    def no_totals(self, families: int) -> Array:
        return jnp.zeros((len(self.columns), families, GROUP), jnp.float32)

    def add_block(self, totals: Array, block: QuestionBlock) -> Array:
        corners = corners_of(block)
        distances, credits = self._count_ties(0, corners, self._no_distances(len(block.weight)))
        totals = _add_credits(totals, 0, block, credits)
        if len(self.columns) == 1:
            return totals

        def search_group(group: Array, search: FusedSearch) -> FusedSearch:
            steps = self._distances_in(group, corners, search.distances)
            outcome_bits = _outcome_bits(steps, self.tolerances[group])
            totals = _add_credits(search.totals, group, block, outcome_bits.credits())
            return FusedSearch(steps[-1], search.unsettled.at[group].set(outcome_bits.unsettled()), totals)

        # The answer is no rival of itself.
        is_answer = jnp.arange(self.job.words, dtype=jnp.int32)[None] == block.answers
        distances = distances._replace(to_words=jnp.where(is_answer, jnp.inf, distances.to_words))
        nothing_unsettled = jnp.zeros((len(self.columns), len(block.weight)), jnp.uint32)
        start = FusedSearch(distances, nothing_unsettled, totals)
        max_horizon = unvmap_max(block.horizon.max())
        with jax.named_scope("search"):
            search = lax.fori_loop(jnp.int32(1), max_horizon, search_group, start)
        with jax.named_scope("recount"):
            return self._recount(search.totals, block, search.unsettled)

    def outcomes(self, totals: Array) -> Float[Array, "1 dim family"]:
        credits = totals.swapaxes(1, 2).reshape(-1, totals.shape[1])
        return credits[None, jnp.minimum(jnp.asarray(self.job.dims, jnp.int32), self.live) - 1]

    def _no_distances(self, questions: int) -> Distances:
        dtype = self.columns.dtype
        return Distances(jnp.zeros((questions, self.job.words), dtype), jnp.zeros(questions, dtype))

    def _distances_in(self, group: Array | int, corners: Corners, before: Distances) -> list[Distances]:
        """Return the distances after each dimension of a group."""
        words = self.columns[group]
        a, b, c, answer = (rows_at(words.T, indices).T for indices in corners)
        # Rows that are computed one by one all come from one small kernel, and need no copy.
        targets = [b[place] - a[place] + c[place] for place in range(GROUP)]
        to_answer = running(
            before.to_answer, ((targets[place] - answer[place]) ** 2 for place in range(GROUP))
        )
        return list(map(Distances, distances_after(before.to_words, targets, words), to_answer))

    def _count_ties(
        self, group: Array | int, corners: Corners, before: Distances
    ) -> tuple[Distances, GroupCredits]:
        """Return the distances after a group, and its credits, however many words tie."""
        steps = self._distances_in(group, corners, before)
        infinity = before.to_words.dtype.type(np.inf)
        nearest = reduce_together([step.to_words for step in steps], infinity, lax.min)
        limits = [least + tolerance for least, tolerance in zip(nearest, self.tolerances[group], strict=True)]

        # Without the barrier, XLA would store the distances at every dimension for the second pass.
        corners, limits = lax.optimization_barrier((corners, limits))
        steps = self._distances_in(group, corners, before)
        sign_bit = 8 * self.columns.dtype.itemsize - 1
        is_beyond = [
            _bits_of(limit[:, None] - step.to_words) >> sign_bit
            for step, limit in zip(steps, limits, strict=True)
        ]
        beyond = reduce_together(is_beyond, is_beyond[0].dtype.type(0), lax.add)
        tied = [jnp.maximum(self.job.words - count.astype(jnp.float32), 1) for count in beyond]
        credits = [
            jnp.where(step.to_answer <= limit, 1 / count, 0)
            for step, limit, count in zip(steps, limits, tied, strict=True)
        ]
        return steps[-1], jnp.stack(credits, 1)

    def _recount(
        self, totals: Array, block: QuestionBlock, unsettled: UInt32[Array, "group question"]
    ) -> Array:
        """Add the credits that the bits left unsettled, by searching a few questions at a time again."""
        size = ceil_div(len(block.weight), RECOUNTS)
        groups = jnp.arange(len(unsettled), dtype=jnp.int32)[:, None]
        needs_recount = (unsettled != 0) & (groups < block.horizon[None])
        depths = jnp.where(needs_recount, groups + 1, 0).max(0)

        def recount_batch(state: tuple[Array, Array]) -> tuple[Array, Array]:
            depths, totals = state
            own_depths, chosen = lax.top_k(depths, size)
            selected = block.take(chosen)
            corners = corners_of(selected)

            def recount_group(group: Array, state: tuple[Distances, Array]) -> tuple[Distances, Array]:
                distances, credits = self._count_ties(group, corners, state[0])
                is_due = _unpacked(unsettled[group, chosen]) & (group < own_depths)[:, None]
                return distances, _add_credits(state[1], group, selected, jnp.where(is_due, credits, 0))

            start = self._no_distances(size), totals
            _, totals = lax.fori_loop(jnp.int32(0), unvmap_max(own_depths[0]), recount_group, start)
            return depths.at[chosen].set(0), totals

        def any_is_left(state: tuple[Array, Array]) -> Array:
            return unvmap_max(state[0].any())

        return lax.while_loop(any_is_left, recount_batch, (depths, totals))[1]


def _outcome_bits(steps: list[Distances], tolerances: Array) -> OutcomeBits:
    """Compare all words with the answers at all dimensions of a group, in one pass."""
    # In these units, a margin ties if its size is below 2. Its two top bits then say all that matters: the
    # sign, and whether it is too large to tie.
    units = 2 / jnp.maximum(tolerances, 2 * np.finfo(tolerances.dtype).tiny)
    bits = _bits_of(jnp.zeros_like(steps[0].to_words))
    number = bits.dtype.type
    top = 8 * bits.dtype.itemsize - 2
    for place, (step, unit) in enumerate(zip(steps, units, strict=True)):
        margins = (step.to_words - step.to_answer[:, None]) * unit
        bits |= (_bits_of(margins) & number(0b11 << top)) >> number(top - 2 * place)
    is_negative = (bits >> 1) & number(EVEN_BITS)
    is_apart = bits & number(EVEN_BITS)
    bits = ((is_negative & is_apart) << 1) | (is_apart ^ number(EVEN_BITS))

    def combine(left: tuple[Array, Array], right: tuple[Array, Array]) -> tuple[Array, Array]:
        return left[0] | right[0], left[1] | right[1] | (left[0] & right[0])

    reduced = lax.reduce((bits, jnp.zeros_like(bits)), (number(0), number(0)), combine, (1,))
    once, twice = (mask.astype(jnp.uint32) for mask in reduced)
    return OutcomeBits((once >> 1) & EVEN_BITS, once & EVEN_BITS, twice & EVEN_BITS)


def _bits_of(values: Array) -> Array:
    """Return floats as unsigned integers of the same width.

    These stand in for comparisons, since XLA would rather store anything narrower than fuse a whole pass.
    """
    return lax.bitcast_convert_type(values, np.dtype(f"uint{8 * values.dtype.itemsize}"))


def _unpacked(bits: UInt32[Array, " question"]) -> Bool[Array, "question place"]:
    place_bits = 1 << (2 * np.arange(GROUP, dtype=np.uint32))
    return (bits[:, None] & place_bits[None]) != 0


def _add_credits(totals: Array, group: Array | int, block: QuestionBlock, credits: GroupCredits) -> Array:
    return totals.at[group, block.family].add(credits * block.weight[:, None])
