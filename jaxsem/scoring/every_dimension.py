"""Scores sweeps on a CPU."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ..core.arrays import ceil_div, integers_like, matmul, pad_to, rows_at, unvmap_max
from .checkpoints import Checkpoints
from .kernels import (
    GROUP,
    Job,
    QuestionBlock,
    Space,
    corners_of,
    descending,
    distances_after,
    own_word_horizons,
    reduce_together,
    row_sums,
    tie_tolerance,
)
from .sieve import Sieve

CPU_CELLS = 2**17
# Below this many questions × words × dimensions, searching all words is as quick, and compiles sooner.
SIEVE_FROM = 2**24
LEVELS = 2**12  # for sorting questions
TIE_BATCHES = 4  # to count the ties of a whole block


class EveryDimensionSearch(NamedTuple):
    """Holds a block's search of all words, after some `groups` of dimensions.

    Attributes:
        rivals: the most words that are still within a question's bound.
        distances: to all words but the answer, without the last group, which `target` and `words` hold.
            Added ahead of its readers in the next iteration, that group needs no copy of the array.
        totals: the credits by group, family and place in the group.
    """

    groups: Array
    rivals: Array
    distances: Array
    target: Array
    words: Array
    to_answer: Array
    totals: Array

    def all_distances(self) -> Array:
        return distances_after(self.distances, self.target, self.words)[-1]


class EveryDimension:
    """Scores `nearest` with one answer a question, when most dimensions are wanted, as in sweeps.

    It searches all words for the nearest, a group of dimensions at a time, until so few can still win that
    the sieve takes over. Horizons count groups.
    """

    @staticmethod
    def supports(job: Job) -> bool:
        return job.backend == "cpu" and job.is_sweep

    @staticmethod
    def block(job: Job, questions: int) -> int:
        # However many words there are, the sieve's steps need many questions to be worth their overhead.
        wide_block = min(512 * job.words, 2**21)
        return job.block(questions, max(CPU_CELLS, wide_block), job.words)

    def __init__(self, job: Job, space: Space, questions: int, distinct: int) -> None:
        padded = pad_to(space.vectors, ceil_div(job.dims[-1], GROUP) * GROUP, axis=1)
        self.job = job
        self.live = jnp.maximum(space.live, 1)
        self.columns = padded.T.reshape(-1, GROUP, job.words)
        mean_norms = jnp.cumsum(matmul(space.shares, padded**2)).reshape(-1, GROUP)
        self.tolerances = tie_tolerance(padded.dtype) * mean_norms
        is_large = len(self.columns) > 2 and questions * padded.size >= SIEVE_FROM
        has_sieve = is_large and job.run_length == "long"
        self.stops_early = is_large and not has_sieve
        self.sieve = Sieve(job, self.columns, self.tolerances) if has_sieve else None
        self.checkpoints = Checkpoints(padded, self.tolerances[-1, -1], questions if has_sieve else 0)

    def arranged(self, block: QuestionBlock) -> QuestionBlock:
        """Return the questions with their horizons, in the order in which they are best split into blocks."""
        block = block._replace(horizon=jnp.minimum(block.horizon, ceil_div(self.live, GROUP)))
        if self.stops_early:
            vectors = self.columns.reshape(-1, self.job.words).T
            own_horizon = own_word_horizons(vectors, self.tolerances, corners_of(block))
            horizon = jnp.minimum(block.horizon, own_horizon)
            return block._replace(horizon=horizon).take(descending(horizon, len(self.columns)))
        if self.sieve is None:
            return block
        # The further b and c are from a, the longer a question lasts and the more rivals it has. Like
        # questions share a block.
        a, b, c = (rows_at(self.columns[0].T, words) for words in block.own_words.T[:3])
        a_to_b = row_sums((b - a) ** 2)
        a_to_c = row_sums((c - a) ** 2)
        lead = jnp.minimum(a_to_b, a_to_c)
        level = 1 + (LEVELS * lead / jnp.maximum(lead.max(), 1e-30)).astype(jnp.int32)
        order = descending(jnp.where(block.horizon > 0, level, 0), LEVELS)
        return block.take(order)

    def _search_group(
        self, block: QuestionBlock, corners: Array, bound: Array, search: EveryDimensionSearch
    ) -> EveryDimensionSearch:
        """Return the search after one more group of dimensions, with that group's credits added."""
        index = search.groups
        distances = search.all_distances()
        words = self.columns[index]
        tolerance = self.tolerances[index, :, None]
        a, b, c, answer = (rows_at(words.T, indices).T for indices in corners)
        target = b - a + c
        to_answer = search.to_answer[None] + matmul(np.tri(GROUP, dtype=words.dtype), (target - answer) ** 2)
        nearest, rivals = _minima(distances_after(distances, target, words), bound)

        def count_ties(state: tuple[Array, Array]) -> tuple[Array, Array]:
            may_tie, credit = state
            batch_size = ceil_div(len(may_tie), TIE_BATCHES)
            _, selected = lax.top_k(may_tie.astype(jnp.float32), batch_size)
            answer, least, targets = (
                rows_at(values.T, selected).T for values in (to_answer, nearest, target)
            )
            limit = jnp.minimum(least, answer) + tolerance
            by_place = distances_after(rows_at(distances, selected), targets, words)
            masks = [(distance <= limit[k, :, None]).astype(jnp.int32) for k, distance in enumerate(by_place)]
            tied = jnp.stack(reduce_together(masks, np.int32(0), lax.add)).astype(jnp.float32)
            shares = jnp.where(answer <= limit, 1 / (1 + tied), 0)
            return may_tie.at[selected].set(False), credit.at[:, selected].set(shares)

        # Under noise, few questions of a block have a tie, and only those are searched again.
        may_tie = (jnp.abs(nearest - to_answer) <= tolerance).any(0)
        start = may_tie, (to_answer < nearest).astype(jnp.float32)
        _, credit = lax.while_loop(lambda state: unvmap_max(state[0].any()), count_ties, start)
        totals = search.totals.at[index, block.family].add(credit.T * block.weight[:, None])
        open_rivals = jnp.where(block.horizon > index + 1, rivals, 0)
        most = unvmap_max(open_rivals.max().astype(jnp.int32))
        return EveryDimensionSearch(index + 1, most, distances, target, words, to_answer[-1], totals)

    def no_totals(self, families: int) -> tuple[Array, ...]:
        searched = jnp.zeros((len(self.columns), families, GROUP), jnp.float32)
        return (searched, self.sieve.no_totals(families)) if self.sieve else (searched,)

    def add_block(self, totals: tuple[Array, ...], block: QuestionBlock) -> tuple[Array, ...]:
        count = len(block.weight)
        size = self.job.words
        dtype = self.columns.dtype
        corners = corners_of(block)
        sieve = self.sieve
        if sieve is None:
            bound = jnp.zeros((count, 1), dtype)
        else:
            bounds = sieve.against_own_words(corners, ceil_div(self.live, GROUP))
            horizon = jnp.minimum(block.horizon, bounds.horizon)
            bound = self.checkpoints.bounds(corners, bounds.bound)
            block = block._replace(horizon=horizon)
            bounds = bounds._replace(horizon=horizon)
        max_horizon = unvmap_max(block.horizon.max())
        search_group = partial(self._search_group, block, corners, bound)
        is_answer = jnp.arange(size, dtype=jnp.int32)[None] == block.answers
        distances = jnp.where(is_answer, jnp.inf, 0).astype(dtype)
        start = EveryDimensionSearch(
            groups=jnp.int32(0),
            rivals=jnp.int32(0),
            distances=distances,
            target=jnp.zeros((GROUP, count), dtype),
            words=jnp.zeros((GROUP, size), dtype),
            to_answer=jnp.zeros(count, dtype),
            totals=totals[0],
        )
        if sieve is None:
            return (lax.while_loop(lambda search: search.groups < max_horizon, search_group, start).totals,)

        def search_and_sift(
            state: tuple[EveryDimensionSearch, Array, Array],
        ) -> tuple[EveryDimensionSearch, Array, Array]:
            search, min_groups, _ = state

            def should_continue(search: EveryDimensionSearch) -> Array:
                is_cheaper = sieve.is_cheaper(search.rivals, search.groups, max_horizon)
                can_stop = (search.groups >= min_groups) & is_cheaper
                return (search.groups < max_horizon) & ~can_stop

            search = lax.while_loop(should_continue, search_group, search)
            is_near = search.all_distances() <= bound
            outcome_bits = sieve.against_rivals(corners, bounds, is_near, search.groups)
            unsettled = unvmap_max(sieve.unsettled_groups(outcome_bits))
            # Past the deepest horizon, only questions without weight can be unsettled.
            return search, jnp.minimum(unsettled, max_horizon), outcome_bits

        # A second iteration is rare: it searches on through the ties that the sieve could not settle.
        state = start, jnp.minimum(max_horizon, 1), bounds.outcome_bits
        search, _, outcome_bits = lax.while_loop(
            lambda state: state[0].groups < state[1], search_and_sift, state
        )
        return search.totals, sieve.add_credits(totals[1], block, outcome_bits, search.groups)

    def outcomes(self, totals: tuple[Array, ...]) -> Float[Array, "1 dim family"]:
        credits = totals[0].swapaxes(1, 2).reshape(-1, totals[0].shape[1])
        if self.sieve:
            sieved = self.sieve.by_dimension(totals[1]).T
            credits = credits.at[GROUP:].add(sieved[: len(credits) - GROUP])
        return credits[None, jnp.minimum(jnp.asarray(self.job.dims, jnp.int32), self.live) - 1]


def _minima(distances: list[Array], bound: Array) -> tuple[Array, Array]:
    """Return each array's row minima, and how many in the last one's rows are within `bound`, in one pass."""
    # An integer minimum vectorises, where a float one checks for NaN. Floats from 0 up order like their bits.
    bits = integers_like(distances[0])
    *least, within = lax.reduce(
        [
            *(lax.bitcast_convert_type(at_place, bits) for at_place in distances),
            (distances[-1] <= bound).astype(bits),
        ],
        [*[bits.type(np.iinfo(bits).max)] * GROUP, bits.type(0)],
        lambda x, y: [*map(lax.min, x[:-1], y[:-1]), x[-1] + y[-1]],
        (1,),
    )
    return lax.bitcast_convert_type(jnp.stack(least), distances[0].dtype), within
