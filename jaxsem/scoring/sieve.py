"""Following each question through the later dimensions with only the words that can still win it.

Distances only grow with K. So take the answer's distance at the last K where it still beats b and c. A word
that is further away than that after the first few dimensions can never win, nor tie. Few rivals are left, and
each question meets one of them in each round.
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

STRETCH = 16  # groups of dimensions for one pass
RIVAL_COST = 8  # A rival costs about as much as this many words of a full search.
MAX_RIVALS = 256
CPU_PLAYERS = 150  # questions in one round
BITS = 32  # Each question's set of rivals is a row of masks, with a bit for each word.
# A question's verdict on a group has three bytes, with a bit for each place in the group. They mark where a
# rival beats the answer, where one ties with it, and where several do.
BEATEN = 0
TIED = 8
TIED_AGAIN = 16
LOST = 0xFF << BEATEN
State = TypeVar("State")
Masks = UInt32[Array, "question mask"]


class ScoreBounds(NamedTuple):
    """How questions stand against their own b and c.

    Attributes:
        verdicts: by stretch, question and group.
        horizon: the groups after which one of the two always beats the answer.
        bound: the answer's squared distance by then, with room for a tie.
    """

    verdicts: Array
    horizon: Array
    bound: Array


class Sieve:
    """Holds the dimensions after the first group in stretches, ordered by place and then by group.

    With the groups side by side, a running sum adds whole vectors, where one along a row would be serial.
    Arrays named `corners` have the rows a, b, c and the answer.

    Args:
        columns: the vectors, of shape (group, place, word).
        tolerances: for ties, of shape (group, place).
    """

    def __init__(self, job: Job, columns: Array, tolerances: Array) -> None:
        self.job = job
        self.size = job.words
        self.first = columns[0].T
        self.most_rivals = min(ceil_div(self.size, RIVAL_COST), MAX_RIVALS)
        self.width = min(STRETCH, len(columns) - 1)
        stretches = ceil_div(len(columns) - 1, self.width)
        self.groups = 1 + jnp.arange(stretches * self.width, dtype=jnp.int32).reshape(stretches, self.width)
        self.table = self._in_stretches(columns).transpose(0, 3, 2, 1).reshape(-1, GROUP * self.width)
        self.tolerances = self._in_stretches(tolerances).swapaxes(1, 2)

    def _in_stretches(self, groups: Array) -> Array:
        return pad_to(groups[1:], self.groups.size).reshape(*self.groups.shape, *groups.shape[1:])

    def _through(self, horizon: Array, add_stretch: Callable[[Array, State], State], state: State) -> State:
        stretches = unvmap_max(ceil_div(horizon - 1, self.width))
        return lax.fori_loop(jnp.int32(0), stretches, add_stretch, state)

    def _stretch(self, corners: Array, stretch: Array) -> tuple[Array, Array]:
        """b − a + c in a stretch, and what each dimension adds to the answer's squared distance."""
        return _target_and_squares(self.table, corners + stretch * self.size)

    def _running(self, before: Array, steps: Array) -> tuple[list[Array], Array]:
        """The sums of a stretch's steps up to each place in each group, and up to its end."""
        places = jnp.split(steps, GROUP, -1)
        # Each column sums the groups before it, but for the first, which sums them all.
        earlier = np.roll(np.triu(np.ones((self.width, self.width), steps.dtype)), 1, 1)
        sums = matmul(reduce(jnp.add, places), earlier)
        starts = before[:, None] + jnp.where(np.arange(self.width)[None] > 0, sums, 0)
        return running(starts, places), before + sums[:, 0]

    def _first_margins(self, corners: Array, rival: Array) -> Array:
        """By how much each rival is further than the answer after the first group. −1 is infinitely far."""
        target, to_answer = _target_and_squares(self.first, corners)
        margins = row_sums((target - rows_at(self.first, jnp.maximum(rival, 0))) ** 2 - to_answer)
        return jnp.where(rival >= 0, margins, jnp.inf)

    def _play(
        self,
        stretch: Array,
        terms: tuple[Array, Array],
        rivals: Array,
        before: Array,
        rounds: Array,
        verdicts: Array,
    ) -> tuple[Array, Array]:
        """Add each round's verdicts on a stretch, and give the rivals' margins after it."""
        (target, to_answer) = terms
        tolerances = self.tolerances[stretch, :, None]
        rows = jnp.maximum(rivals, 0) + stretch * self.size

        def play_round(number: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            steps = (target - rows_at(self.table, rows[number])) ** 2 - to_answer
            margins, after = self._running(before[number], steps)
            old = state[0]
            new = _verdict(margins, tolerances)
            again = ((old & new) >> TIED & 0xFF) << TIED_AGAIN
            return old | new | again, _put(state[1], number, after)

        return lax.fori_loop(jnp.int32(0), rounds, play_round, (verdicts, jnp.zeros_like(before)))

    def against_own_words(self, corners: Array, live: Array) -> ScoreBounds:
        _, b, c, answer = corners
        rivals = jnp.stack([jnp.where(b != answer, b, -1), jnp.where((c != answer) & (c != b), c, -1)])

        def add_stretch(stretch: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            verdicts, last, bound, margins, distance = state
            terms = self._stretch(corners, stretch)
            groups = self.groups[stretch][None]
            start = jnp.broadcast_to(jnp.where(groups < live, 0, np.int32(LOST)), last.shape)
            found, margins = self._play(stretch, terms, rivals, margins, jnp.int32(2), start)
            distances, distance = self._running(distance, terms[1])
            has_chance = found & LOST != LOST
            farthest = distances[-1] * ROUND_OFF + self.tolerances[stretch, -1][None]
            bound = jnp.where(has_chance, farthest, bound)
            last = jnp.where(has_chance, groups + 1, last)
            return _put(verdicts, stretch, found), last, bound, margins, distance

        shape = (len(answer), self.width)
        distance = row_sums(_target_and_squares(self.first, corners)[1])
        state: tuple[Array, ...] = (
            jnp.full((len(self.groups), *shape), LOST, jnp.int32),
            jnp.ones(shape, jnp.int32),
            jnp.zeros(shape, distance.dtype),
            jax.vmap(partial(self._first_margins, corners))(rivals),
            distance,
        )
        verdicts, last, bound, *_ = self._through(live, add_stretch, state)
        return ScoreBounds(verdicts, last.max(1), bound.max(1))

    def pays(self, rivals: Array, searched: Array, horizon: Array) -> Array:
        """Whether following that many rivals costs less than searching on to the horizon."""
        followed, each, left = (
            count.astype(jnp.float32)
            for count in (ceil_div(horizon - 1, self.width) * self.width, rivals, horizon - searched)
        )
        listing = self.size / BITS / GROUP
        costs_less = RIVAL_COST * (followed + listing) * each < self.size * left
        return costs_less & (rivals <= self.most_rivals)

    def against_rivals(
        self, corners: Array, prospects: ScoreBounds, is_near: Array, searched: Array
    ) -> Array:
        """The verdicts with those of the words that are near, for the groups past the `searched` ones."""
        masks = reduce(_without, corners[1:3], _packed(is_near))
        is_open = prospects.horizon > searched
        counts = jnp.where(is_open, lax.population_count(masks).sum(1, dtype=jnp.int32), 0)
        # Questions with about as many rivals play together, so that few sit out a round.
        size = self.job.block(len(counts), CPU_PLAYERS, 1)
        order = descending(counts, self.most_rivals)
        teams = jnp.pad(order, (0, -len(order) % size), "edge").reshape(-1, size)

        def add_team(index: Array, verdicts: Array) -> Array:
            team = teams[index]
            players = rows_at(corners.T, team).T
            rounds = unvmap_max(counts[team[0]])
            horizon = rows_at(prospects.horizon, team).max()
            found = self._follow(players, rows_at(masks, team), rounds, horizon, prospects.verdicts[:, team])
            return verdicts.at[:, team].set(found)

        needed = unvmap_max(ceil_div((counts > 0).sum(dtype=jnp.int32), size))
        return lax.fori_loop(jnp.int32(0), needed, add_team, prospects.verdicts)

    def _follow(self, corners: Array, masks: Array, rounds: Array, horizon: Array, verdicts: Array) -> Array:
        def list_round(number: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            rivals, margins, masks = state
            rival = _last(masks)
            margin = self._first_margins(corners, rival)
            return _put(rivals, number, rival), _put(margins, number, margin), _without(masks, rival)

        def add_stretch(stretch: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
            verdicts, margins = state
            terms = self._stretch(corners, stretch)
            found, margins = self._play(stretch, terms, rivals, margins, rounds, verdicts[stretch])
            return _put(verdicts, stretch, found), margins

        shape = self.most_rivals, len(masks)
        empty = jnp.zeros(shape, jnp.int32), jnp.zeros(shape, self.table.dtype), masks
        rivals, margins, _ = lax.fori_loop(jnp.int32(0), rounds, list_round, empty)
        return self._through(horizon, add_stretch, (verdicts, margins))[0]

    def unclear(self, verdicts: Array) -> Array:
        """The groups up to the last in which several rivals tie, so that it matters which is nearest."""
        is_unclear = verdicts >> TIED_AGAIN & ~(verdicts >> BEATEN) & 0xFF
        return jnp.where(is_unclear != 0, self.groups[:, None] + 1, 0).max()

    def no_totals(self, families: int) -> Array:
        return jnp.zeros((len(self.groups), families, GROUP, self.width), jnp.float32)

    def add_credits(self, totals: Array, asked: QuestionBlock, verdicts: Array, searched: Array) -> Array:
        """Add the credits past the `searched` groups to each family's totals."""

        def add_stretch(stretch: Array, totals: Array) -> Array:
            weight = jnp.where(self.groups[stretch][None, None] >= searched, asked.weight[:, None, None], 0)
            verdict = verdicts[stretch, :, None] >> np.arange(GROUP, dtype=np.int32)[None, :, None]
            is_beaten, is_tied = (verdict & 1 << place != 0 for place in (BEATEN, TIED))
            credit = jnp.where(is_beaten, 0, jnp.where(is_tied, weight / 2, weight))
            return totals.at[stretch, asked.family].add(credit)

        return self._through(asked.horizon.max(), add_stretch, totals)

    @staticmethod
    def by_dimension(totals: Array) -> Array:
        """Each family's totals from the second group on."""
        return totals.transpose(1, 0, 3, 2).reshape(totals.shape[1], -1)


def _target_and_squares(table: Array, corners: Array) -> tuple[Array, Array]:
    a, b, c, answer = (rows_at(table, words) for words in corners)
    target = b - a + c
    return target, (target - answer) ** 2


def _put(rows: Array, index: Array, row: Array) -> Array:
    return lax.dynamic_update_index_in_dim(rows, row, index, 0)


def _verdict(margins: list[Array], tolerances: Array) -> Array:
    """`margins` say by how much a rival is further than the answer, at each place."""
    bits = [
        jnp.where(
            margin <= tolerance, jnp.where(margin < -tolerance, 1 << BEATEN + place, 1 << TIED + place), 0
        )
        for place, (margin, tolerance) in enumerate(zip(margins, tolerances, strict=True))
    ]
    return reduce(jnp.bitwise_or, bits).astype(jnp.int32)


def _packed(is_member: Bool[Array, "question word"]) -> Masks:
    padded = pad_to(is_member, ceil_div(is_member.shape[1], BITS) * BITS, axis=1)
    places = 1 << np.arange(BITS, dtype=np.uint32)[None, None]
    bits = jnp.where(padded.reshape(len(padded), -1, BITS), places, 0)
    return reduce_together([bits], np.uint32(0), lax.bitwise_or)[0]


def _last(masks: Masks) -> Int[Array, " question"]:
    """Each set's last word, or −1."""
    ends = BITS * jnp.arange(1, masks.shape[1] + 1, dtype=jnp.int32)[None]
    return jnp.where(masks > 0, ends - 1 - lax.clz(masks).astype(jnp.int32), -1).max(1)


def _without(masks: Masks, word: Int[Array, " question"]) -> Masks:
    place = word[:, None] - BITS * jnp.arange(masks.shape[1], dtype=jnp.int32)[None]
    # XLA defines a shift past the width as 0, which leaves the other masks alone.
    return masks & ~(np.uint32(1) << place.astype(jnp.uint32))
