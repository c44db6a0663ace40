"""Scores the later dimensions of a sweep by comparing each answer only with the words that can still beat it.

A full search compares every answer with every word at every dimension K. The sieve prunes it, using the fact
that a squared distance from b − a + c only grows with K. First, it compares each answer with the question's
own b and c. That gives the horizon, past which one of them always beats the answer, and a bound, which is the
answer's distance at the horizon. Second, the caller searches all words through the first dimensions. A word
that is already beyond the bound can never win or tie, so it is dropped. Third, the sieve compares the answer
with each of the few words that remain, its rivals, up to the horizon. Bits record where a rival beats the
answer or ties with it, and give the credits. Where several rivals tie, the caller's full search decides.

A group is `GROUP` consecutive dimensions, and a place is a dimension's position in its group. A chunk is up
to `CHUNK_GROUPS` groups, which one pass handles. A rival's margin is its squared distance less the answer's.
Arrays named `corners` have the word indices of a, b, c and the answer as their rows.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, UInt32

from ..core.arrays import ceil_div, matmul, pad_to, rows_at, unvmap_max
from .kernels import GROUP, ROUND_OFF, Job, QuestionBlock, descending, reduce_together, row_sums, running

CHUNK_GROUPS = 16  # groups of dimensions for one pass
RIVAL_COST = 8  # A rival costs about as much as this many words of a full search.
MAX_RIVALS = 256
CPU_QUESTIONS = 150  # questions in one block
BITS = 32  # Each question's set of rivals is a row of masks, with a bit for each word.
# A question's outcome bits for a group are three bytes, with a bit for each place. They mark where a
# rival beats the answer, where one ties with it, and where several do.
BEATEN = 0
TIED = 8
TIED_AGAIN = 16
LOST = 0xFF << BEATEN
State = TypeVar("State")
Masks = UInt32[Array, "question mask"]


class ScoreBounds(NamedTuple):
    """Holds the result of comparing each answer with its question's own b and c.

    Attributes:
        outcome_bits: by chunk, question and group.
        horizon: the groups after which one of the two always beats the answer.
        bound: the answer's squared distance by then, with room for a tie.
    """

    outcome_bits: Array
    horizon: Array
    bound: Array


class Sieve:
    """Holds the dimensions after the first group in chunks, ordered by place and then by group.

    With the groups side by side, a running sum adds whole vectors, where one along a row would be serial.

    Args:
        columns: the vectors, of shape (group, place, word).
        tolerances: for ties, of shape (group, place).
    """

    def __init__(self, job: Job, columns: Array, tolerances: Array) -> None:
        self.job = job
        self.size = job.words
        self.first = columns[0].T
        self.max_rivals = min(ceil_div(self.size, RIVAL_COST), MAX_RIVALS)
        self.width = min(CHUNK_GROUPS, len(columns) - 1)
        chunks = ceil_div(len(columns) - 1, self.width)
        groups = jnp.arange(chunks * self.width, dtype=jnp.int32)
        self.groups = 1 + groups.reshape(chunks, self.width)
        by_chunk_and_word = self._in_chunks(columns).transpose(0, 3, 2, 1)
        self.table = by_chunk_and_word.reshape(-1, GROUP * self.width)
        self.tolerances = self._in_chunks(tolerances).swapaxes(1, 2)

    def _in_chunks(self, groups: Array) -> Array:
        padded = pad_to(groups[1:], self.groups.size)
        return padded.reshape(*self.groups.shape, *groups.shape[1:])

    def _fold_chunks(self, horizon: Array, add_chunk: Callable[[Array, State], State], state: State) -> State:
        """Pass `state` through `add_chunk` for each chunk up to the horizon."""
        chunks = unvmap_max(ceil_div(horizon - 1, self.width))
        return lax.fori_loop(jnp.int32(0), chunks, add_chunk, state)

    def _chunk_terms(self, corners: Array, chunk: Array) -> tuple[Array, Array]:
        """Return b − a + c in a chunk, and what each dimension adds to the answer's squared distance."""
        return _target_and_squares(self.table, corners + chunk * self.size)

    def _cumulative_sums(self, before: Array, steps: Array) -> tuple[list[Array], Array]:
        """Return the sums of a chunk's steps up to each place in each group, and up to its end."""
        places = jnp.split(steps, GROUP, -1)
        # Each column sums the groups before it, but for the first, which sums them all.
        up_to_own = np.triu(np.ones((self.width, self.width), steps.dtype))
        earlier = np.roll(up_to_own, 1, axis=1)
        sums = matmul(reduce(jnp.add, places), earlier)
        is_later_group = np.arange(self.width)[None] > 0
        starts = before[:, None] + jnp.where(is_later_group, sums, 0)
        return running(starts, places), before + sums[:, 0]

    def _first_margins(self, corners: Array, rival: Array) -> Array:
        """Return each rival's margin after the first group. The rival −1 is infinitely far."""
        target, to_answer = _target_and_squares(self.first, corners)
        vectors = rows_at(self.first, jnp.maximum(rival, 0))
        margins = row_sums((target - vectors) ** 2 - to_answer)
        return jnp.where(rival >= 0, margins, jnp.inf)

    def _compare(
        self,
        chunk: Array,
        terms: tuple[Array, Array],
        rivals: Array,
        before: Array,
        rival_count: Array,
        outcome_bits: Array,
    ) -> tuple[Array, Array]:
        """Return a chunk's outcome bits with those of the rivals added, and their margins after it."""
        target, to_answer = terms
        tolerances = self.tolerances[chunk, :, None]
        rows = jnp.maximum(rivals, 0) + chunk * self.size

        def compare_rival(slot: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            old_bits, final_margins = state
            steps = (target - rows_at(self.table, rows[slot])) ** 2 - to_answer
            margins, after = self._cumulative_sums(before[slot], steps)
            new_bits = _outcome_bits(margins, tolerances)
            both_tie = ((old_bits & new_bits) >> TIED) & 0xFF
            tied_again = both_tie << TIED_AGAIN
            return old_bits | new_bits | tied_again, _with_row(final_margins, slot, after)

        start = outcome_bits, jnp.zeros_like(before)
        return lax.fori_loop(jnp.int32(0), rival_count, compare_rival, start)

    def against_own_words(self, corners: Array, live: Array) -> ScoreBounds:
        """Compare each answer with its question's b and c, through the first `live` groups."""
        _, b, c, answer = corners
        rival_b = jnp.where(b != answer, b, -1)
        rival_c = jnp.where((c != answer) & (c != b), c, -1)
        rivals = jnp.stack([rival_b, rival_c])

        def add_chunk(chunk: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            outcome_bits, last, bound, margins, distance = state
            terms = self._chunk_terms(corners, chunk)
            groups = self.groups[chunk][None]
            lost_past_end = jnp.where(groups < live, 0, np.int32(LOST))
            start = jnp.broadcast_to(lost_past_end, last.shape)
            chunk_bits, margins = self._compare(chunk, terms, rivals, margins, jnp.int32(2), start)
            distances, distance = self._cumulative_sums(distance, terms[1])
            has_chance = (chunk_bits & LOST) != LOST
            farthest = distances[-1] * ROUND_OFF + self.tolerances[chunk, -1][None]
            bound = jnp.where(has_chance, farthest, bound)
            last = jnp.where(has_chance, groups + 1, last)
            return _with_row(outcome_bits, chunk, chunk_bits), last, bound, margins, distance

        shape = (len(answer), self.width)
        _, squares = _target_and_squares(self.first, corners)
        distance = row_sums(squares)
        state: tuple[Array, ...] = (
            jnp.full((len(self.groups), *shape), LOST, jnp.int32),
            jnp.ones(shape, jnp.int32),
            jnp.zeros(shape, distance.dtype),
            jax.vmap(partial(self._first_margins, corners))(rivals),
            distance,
        )
        outcome_bits, last, bound, *_ = self._fold_chunks(live, add_chunk, state)
        return ScoreBounds(outcome_bits, last.max(1), bound.max(1))

    def is_cheaper(self, rivals: Array, searched: Array, horizon: Array) -> Array:
        """Return whether the sieve, with that many rivals, costs less than a full search to the horizon."""
        chunks = ceil_div(horizon - 1, self.width)
        sieved_groups = (chunks * self.width).astype(jnp.float32)
        remaining_groups = (horizon - searched).astype(jnp.float32)
        listing_cost = self.size / BITS / GROUP
        sieve_cost = RIVAL_COST * (sieved_groups + listing_cost) * rivals.astype(jnp.float32)
        costs_less = sieve_cost < self.size * remaining_groups
        return costs_less & (rivals <= self.max_rivals)

    def against_rivals(self, corners: Array, bounds: ScoreBounds, is_near: Array, searched: Array) -> Array:
        """Return the outcome bits with those of the near words added, for the groups past `searched`."""
        masks = reduce(_without, corners[1:3], _packed(is_near))
        is_open = bounds.horizon > searched
        near_words = lax.population_count(masks).sum(1, dtype=jnp.int32)
        counts = jnp.where(is_open, near_words, 0)
        # Group questions with similar numbers of rivals, so that little padding is computed.
        size = self.job.block(len(counts), CPU_QUESTIONS, 1)
        order = descending(counts, self.max_rivals)
        padding = -len(order) % size
        blocks = jnp.pad(order, (0, padding), "edge").reshape(-1, size)

        def add_block(index: Array, outcome_bits: Array) -> Array:
            block = blocks[index]
            block_corners = rows_at(corners.T, block).T
            rival_count = unvmap_max(counts[block[0]])
            horizon = rows_at(bounds.horizon, block).max()
            block_masks = rows_at(masks, block)
            own_bits = bounds.outcome_bits[:, block]
            block_bits = self._compare_listed(block_corners, block_masks, rival_count, horizon, own_bits)
            return outcome_bits.at[:, block].set(block_bits)

        with_rivals = (counts > 0).sum(dtype=jnp.int32)
        needed = unvmap_max(ceil_div(with_rivals, size))
        return lax.fori_loop(jnp.int32(0), needed, add_block, bounds.outcome_bits)

    def _compare_listed(
        self, corners: Array, masks: Array, rival_count: Array, horizon: Array, outcome_bits: Array
    ) -> Array:
        """List the words in `masks`, and return the outcome bits with theirs added, up to the horizon."""

        def list_rival(slot: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            rivals, margins, masks = state
            rival = _last_word(masks)
            margin = self._first_margins(corners, rival)
            return _with_row(rivals, slot, rival), _with_row(margins, slot, margin), _without(masks, rival)

        def add_chunk(chunk: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            outcome_bits, margins = state
            terms = self._chunk_terms(corners, chunk)
            chunk_bits, margins = self._compare(
                chunk, terms, rivals, margins, rival_count, outcome_bits[chunk]
            )
            return _with_row(outcome_bits, chunk, chunk_bits), margins

        shape = self.max_rivals, len(masks)
        empty = jnp.zeros(shape, jnp.int32), jnp.zeros(shape, self.table.dtype), masks
        rivals, margins, _ = lax.fori_loop(jnp.int32(0), rival_count, list_rival, empty)
        return self._fold_chunks(horizon, add_chunk, (outcome_bits, margins))[0]

    def unsettled_groups(self, outcome_bits: Array) -> Array:
        """Return the number of groups up to the last in which several rivals tie with an answer."""
        is_unsettled = (outcome_bits >> TIED_AGAIN) & ~(outcome_bits >> BEATEN) & 0xFF
        return jnp.where(is_unsettled != 0, self.groups[:, None] + 1, 0).max()

    def no_totals(self, families: int) -> Array:
        return jnp.zeros((len(self.groups), families, GROUP, self.width), jnp.float32)

    def add_credits(self, totals: Array, block: QuestionBlock, outcome_bits: Array, searched: Array) -> Array:
        """Add the credits past the `searched` groups to each family's totals."""

        def add_chunk(chunk: Array, totals: Array) -> Array:
            is_sieved = self.groups[chunk][None, None] >= searched
            weight = jnp.where(is_sieved, block.weight[:, None, None], 0)
            places = np.arange(GROUP, dtype=np.int32)[None, :, None]
            bits = outcome_bits[chunk, :, None] >> places
            is_beaten = (bits & (1 << BEATEN)) != 0
            is_tied = (bits & (1 << TIED)) != 0
            unless_beaten = jnp.where(is_tied, weight / 2, weight)
            credit = jnp.where(is_beaten, 0, unless_beaten)
            return totals.at[chunk, block.family].add(credit)

        return self._fold_chunks(block.horizon.max(), add_chunk, totals)

    @staticmethod
    def by_dimension(totals: Array) -> Array:
        """Return each family's totals from the second group on."""
        return totals.transpose(1, 0, 3, 2).reshape(totals.shape[1], -1)


def _target_and_squares(table: Array, corners: Array) -> tuple[Array, Array]:
    a, b, c, answer = (rows_at(table, words) for words in corners)
    target = b - a + c
    return target, (target - answer) ** 2


def _with_row(rows: Array, index: Array, row: Array) -> Array:
    return lax.dynamic_update_index_in_dim(rows, row, index, 0)


def _outcome_bits(margins: list[Array], tolerances: Array) -> Array:
    """Return one rival's outcome bits, from its margin at each place."""
    bits = []
    for place, (margin, tolerance) in enumerate(zip(margins, tolerances, strict=True)):
        ties_or_beats = margin <= tolerance
        bit = jnp.where(margin < -tolerance, 1 << (BEATEN + place), 1 << (TIED + place))
        bits.append(jnp.where(ties_or_beats, bit, 0))
    return reduce(jnp.bitwise_or, bits).astype(jnp.int32)


def _packed(is_member: Bool[Array, "question word"]) -> Masks:
    """Return each question's set of words with a bit for each word."""
    mask_count = ceil_div(is_member.shape[1], BITS)
    padded = pad_to(is_member, mask_count * BITS, axis=1)
    places = 1 << np.arange(BITS, dtype=np.uint32)[None, None]
    bits = jnp.where(padded.reshape(len(padded), -1, BITS), places, 0)
    return reduce_together([bits], np.uint32(0), lax.bitwise_or)[0]


def _last_word(masks: Masks) -> Int[Array, " question"]:
    """Return each set's last word, or −1."""
    ends = BITS * jnp.arange(1, masks.shape[1] + 1, dtype=jnp.int32)[None]
    highest = ends - 1 - lax.clz(masks).astype(jnp.int32)
    return jnp.where(masks > 0, highest, -1).max(1)


def _without(masks: Masks, word: Int[Array, " question"]) -> Masks:
    """Return the sets with one word removed from each."""
    place = word[:, None] - BITS * jnp.arange(masks.shape[1], dtype=jnp.int32)[None]
    # XLA defines a shift past the width as 0, which leaves the other masks alone.
    return masks & ~(np.uint32(1) << place.astype(jnp.uint32))
