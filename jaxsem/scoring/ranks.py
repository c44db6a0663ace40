"""Computes the rank of each question's answer, its margin, and the word that wins."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import Numbers, at_least_float32, ceil_div, rows_at, unvmap_max
from ..core.choices import ProtocolName
from ..core.derivatives import without_derivative
from ..core.parsing import Several
from ..core.types import Embedding, Questions, Ranks
from .arguments import CheckedArguments, checked_arguments
from .kernels import Job, QuestionBlock, Space, descending
from .scorer import (
    BlockedJob,
    blocked_job,
    common_unit,
    for_each_part,
    in_blocks,
    prepared,
    sequential_if_large,
)
from .stepwise import CPU_CELLS, Ranking, Stepwise, inverse_length, max_and_count, tile_size

NO_DERIVATIVE = (
    "rank_answers has no gradient. Differentiate jaxsem.score(embedding, questions, temperature=0.05), "
    "which is smooth."
)
SEARCHED_AT_ONCE = 128  # questions


class HostRanks(NamedTuple):
    """Holds the fields of `Ranks` as NumPy arrays. The margins are float64, for any squared distance."""

    rank: np.ndarray
    margin: np.ndarray
    best: np.ndarray


def rank_answers(
    embedding: Embedding | Numbers,
    questions: Questions,
    dims: Several[int] | None = None,
    protocol: ProtocolName = "nearest",
) -> Ranks:
    r"""Rank each question's answer among all candidates, with the first K coordinates for each K in `dims`.

    The candidates and the ties are those of `score`. With a merit m for each candidate x, and d the best of
    the question's alternative answers,

    $$\mathrm{rank} = 1 + \lvert \{ x : m(x) > m(d) \} \rvert, \qquad
    \mathrm{margin} = m(d) - \max_{x \text{ is no answer}} m(x)$$

    Under "nearest", the merit is minus the squared distance to b − a + c, in the vectors' own units. Under
    "cosadd", it is the cosine to b − a + c of unit vectors. Under "cosmul", it is s(b)·s(c) / (s(a) + 0.001),
    where s is (1 + cosine) / 2. It works under `jit` and `vmap`.

    Args:
        embedding: An `Embedding`, or an array of shape (words, dim).
        questions: The `Questions`, from a model's `questions()` or from `read_questions(…).encode(words)`.
        dims: A number, a list, or text such as "1..64" or "all". By default, just the full width.
        protocol: "nearest" lets every word be the answer. "cosadd" and "cosmul" rule out a, b and c. An
            answer that is ruled out comes after all candidates, and never has the rank 1.

    Returns:
        The `Ranks`, whose `rank`, `margin` and `best` are each by dimension and question.

    Examples:
        >>> import jaxsem
        >>> vectors = [[0, 0], [2, 0], [0, 3], [3, 3], [2, 1]]
        >>> questions = jaxsem.Questions(prompts=[[0, 1, 2]], answers=[3])
        >>> ranks = jaxsem.rank_answers(vectors, questions, dims=[1, 2])
        >>> ranks.rank.tolist(), ranks.margin.tolist(), ranks.best.tolist()
        ([[3], [1]], [[-1.0], [3.0]], [[1], [3]])
    """
    checked = checked_arguments(embedding, questions, dims, protocol)
    blocked, positions = _planned(checked, questions)
    vectors = lax.stop_gradient(checked.vectors)
    ranks = _ranks(blocked, vectors, questions, positions, checked.exponent)
    return Ranks(ranks.rank, without_derivative(NO_DERIVATIVE, ranks.margin, checked.vectors), ranks.best)


def ranks_on_host(
    vectors: np.ndarray, questions: Questions, dims: Sequence[int], protocol: ProtocolName, progress: bool
) -> HostRanks:
    """Return what `rank_answers` does as NumPy arrays. With `progress`, show a bar if it takes long."""
    checked = checked_arguments(vectors, questions, list(dims), protocol)
    blocked, positions = _planned(checked, questions)
    space, block, _ = prepared(blocked.job, checked.vectors, questions)
    count = len(questions.prompts)
    parts: list[Ranks] = []

    def add_part(part: QuestionBlock) -> None:
        parts.append(jax.device_get(_scaled_ranks(blocked, space, part)))

    if progress and blocked.part < count:
        for_each_part("Ranking", block, blocked.part, add_part)
    else:
        add_part(block)
    ranks = jax.tree.map(lambda *fields: np.hstack(fields)[positions, :count], *parts)
    exponent = _margin_exponent(blocked.job, checked.vectors, questions, checked.exponent)
    return HostRanks(ranks.rank, np.ldexp(ranks.margin.astype(np.float64), int(exponent)), ranks.best)


def _planned(checked: CheckedArguments, questions: Questions) -> tuple[BlockedJob, np.ndarray]:
    """Return the job, and where each dimension that was asked for stands among the job's."""
    ordered, positions = np.unique(checked.dims, return_inverse=True)
    job = Job(
        dims=tuple(ordered.tolist()),
        protocol=checked.protocol,
        alternatives=questions.answers.shape[1],
        echoes=False,
        words=len(checked.vectors),
        backend=jax.default_backend(),
    )
    return blocked_job(Ranker, job, questions), positions


@partial(jax.jit, static_argnums=0)
def _ranks(
    blocked: BlockedJob, vectors: Array, questions: Questions, positions: Array, exponent: int
) -> Ranks:
    space, block, is_finite = prepared(blocked.job, vectors, questions)
    ranks = sequential_if_large(blocked, partial(_scaled_ranks, blocked))(space, block)
    margin = jnp.ldexp(ranks.margin, _margin_exponent(blocked.job, vectors, questions, exponent))
    is_scored = (is_finite & (questions.weight > 0))[None]
    return Ranks(
        jnp.where(is_scored, ranks.rank[positions], 0),
        jnp.where(is_scored, margin[positions], jnp.nan),
        jnp.where(is_scored, ranks.best[positions], -1),
    )


@partial(jax.jit, static_argnums=0)
def _margin_exponent(job: Job, vectors: Array, questions: Questions, exponent: int) -> Array:
    """Return the power of two that takes a margin from the kernel's units to those of the given vectors."""
    if job.protocol != "nearest":
        return jnp.int32(0)
    lengths = jnp.abs(at_least_float32(vectors[:, : job.dims[-1]])).max(1)
    # `frexp` writes a power of two as one half times the next.
    _, unit_exponent = jnp.frexp(common_unit(lengths, questions))
    return 2 * (unit_exponent - 1 + exponent)


@partial(jax.jit, static_argnums=0)
def _scaled_ranks(blocked: BlockedJob, space: Space, block: QuestionBlock) -> Ranks:
    """Return the ranks at the job's dimensions, with margins in the units of `space`."""
    count = len(block.weight)
    ranker = Ranker(blocked.job, space, count, blocked.distinct)
    by_block = lax.map(ranker.ranks, in_blocks(block, blocked.block))

    def by_question(field: Array) -> Array:
        joined = field.swapaxes(0, 1).reshape(field.shape[1], -1)
        return joined[:, :count]

    return jax.tree.map(by_question, by_block)


class BestWord(NamedTuple):
    """Holds the best of some words so far. Its merit is −inf and its index −1 until there is one."""

    merit: Array
    word: Array

    def better_of(self, other: "BestWord") -> "BestWord":
        """Return the better of the two for each question, and this one if they are equal."""
        return jax.tree.map(partial(jnp.where, other.merit > self.merit), other, self)


class RankState(NamedTuple):
    """Holds what the tiles so far have shown of each question.

    Attributes:
        rival: the best candidate that is no answer.
        to_beat: the highest merit that still ties with an answer.
        ahead: the number of candidates above that.
    """

    answer: BestWord
    rival: BestWord
    to_beat: Array
    ahead: Array


class Ranker(Stepwise):
    """Ranks the answers of a block of questions, which meets the words a tile at a time.

    The first tiles hold just the block's answers, so that one scan of the vocabulary can count the words that
    beat them. One loop takes all tiles, so an answer rounds as a word with the same vector does.
    """

    @staticmethod
    def block(job: Job, questions: int) -> int:
        return job.block(questions, CPU_CELLS, max(tile_size(job), job.alternatives))

    def ranks(self, block: QuestionBlock) -> Ranks:
        """Return the ranks of one block, with margins in the units of the kernel's vectors."""
        state = jax.tree.map(lambda field: field[self._visited()], self._scan_tiles(block))
        answer, rival, to_beat, ahead = state
        is_candidate = answer.word >= 0
        lead = answer.merit - rival.merit
        is_tie = (ahead == 0) & (lead <= to_beat - answer.merit)
        margin = jnp.where(is_tie, 0, lead / self._merit_units(block))
        return Ranks(
            1 + jnp.where(is_candidate, ahead, jnp.maximum(ahead, 1)),
            jnp.where(is_candidate, margin, -jnp.inf),
            jnp.where(is_candidate & (ahead == 0), answer.word, rival.word),
        )

    def _merit_units(self, block: QuestionBlock) -> Array | float:
        """Return how much of the kernel's merit makes one unit of a margin."""
        if self.job.protocol == "nearest":
            return 1.0
        if self.job.protocol == "cosmul":
            return 2.0  # The kernel does not halve its three factors 1 + cosine.
        corners = rows_at(self.vectors, block.own_words[:, :3].T)
        columns = lax.broadcasted_iota(jnp.int32, corners.shape, 2)

        def target_lengths(at: tuple[Array, Array]) -> Array:
            dim, mean_norm = at
            kept = jnp.where(columns < dim, corners, 0)
            a, b, c = kept * inverse_length((kept**2).sum(2, keepdims=True), mean_norm)
            return jnp.linalg.norm(b - a + c, axis=1)

        return lax.map(target_lengths, (self.dims[1:], self.mean_norms))

    def _scan_tiles(self, block: QuestionBlock) -> RankState:
        """Return the state by dimension and question, after the answers' tiles and the vocabulary's."""
        size = self.job.words
        tile = tile_size(self.job)
        ruled_out = block.own_words[:, :0] if self.job.protocol == "nearest" else block.own_words
        is_ruled_out = (block.answers[:, :, None] == ruled_out[:, None]).any(2)
        answers = jnp.where(is_ruled_out, -1, block.answers)
        no_rivals = jnp.hstack([answers, ruled_out])

        # The distinct answers come first, and then `size` as the padding.
        padded = jnp.where(answers >= 0, answers, size)
        listed = jnp.unique(padded, size=min(answers.size, size), fill_value=size)
        answer_places = jnp.where(answers >= 0, jnp.searchsorted(listed, answers).astype(jnp.int32), -1)
        answer_tiles = unvmap_max(ceil_div((listed < size).sum(dtype=jnp.int32), tile))

        # `Ranking` can rule words out only in a run of the vocabulary, so here a mask does that.
        prompts = self._prompts(block)
        prompts = prompts._replace(words=jnp.full_like(prompts.words, -1), variants=prompts.variants[:, :0])

        def add_tile(number: Array, state: RankState) -> RankState:
            holds_answers = number < answer_tiles
            start = tile * jnp.where(holds_answers, number, number - answer_tiles)
            places = start + jnp.arange(tile, dtype=jnp.int32)
            words = jnp.where(holds_answers, listed.at[places].get(mode="clip"), places)
            tile_answers = jnp.where(holds_answers, answer_places - start, -1)
            is_rival = _all_but(no_rivals - start, (places < size) & ~holds_answers)

            def visit(index: Array, ranking: Ranking, state: RankState) -> RankState:
                at_dim = jax.tree.map(lambda field: field[index], state)
                at_dim = _with_answers(at_dim, ranking, tile_answers, answers)
                at_dim = _with_rivals(at_dim, ranking, is_rival, start)
                return jax.tree.map(lambda field, row: field.at[index].set(row), state, at_dim)

            candidates = rows_at(self.vectors, jnp.minimum(words, size - 1))
            return self._each_dimension(prompts, candidates, 0, visit, state)

        shape = len(self.job.dims), len(answers)
        lowest = jnp.full(shape, -jnp.inf, self.vectors.dtype)
        no_word = BestWord(lowest, jnp.full(shape, -1, jnp.int32))
        empty = RankState(no_word, no_word, lowest, jnp.zeros(shape, jnp.int32))
        return lax.fori_loop(jnp.int32(0), answer_tiles + ceil_div(size, tile), add_tile, empty)


def _all_but(places: Array, is_word: Array) -> Array:
    """Return `is_word` for each question, with False at those of its `places` that lie in the tile."""
    questions = lax.broadcasted_iota(jnp.int32, places.shape, 0)
    mask = jnp.broadcast_to(is_word, (len(places), len(is_word)))
    return mask.at[questions, places].set(False, mode="drop", wrap_negative_indices=False)


def _with_answers(state: RankState, ranking: Ranking, places: Array, answers: Array) -> RankState:
    """Return the state after those `answers` whose `places` lie in the tile."""
    is_in_tile = (places >= 0) & (places < ranking.similarities.shape[1])
    merit, tie_limit = (jnp.where(is_in_tile, values, -jnp.inf) for values in ranking.merits(places))
    most = merit.max(1)
    word = jnp.take_along_axis(answers, merit.argmax(1)[:, None], 1)[:, 0]
    return state._replace(
        answer=state.answer.better_of(BestWord(most, word)),
        to_beat=jnp.maximum(state.to_beat, tie_limit.max(1)),
    )


def _with_rivals(state: RankState, ranking: Ranking, is_rival: Array, start: Array) -> RankState:
    """Return the state after the rivals in the tile that begins with the word `start`."""
    merit = jnp.where(is_rival, ranking.merits()[0], -jnp.inf)
    most, ahead = max_and_count(merit, merit > state.to_beat[:, None])
    places = _best_places(ranking, is_rival, most, is_wanted=most > state.rival.merit)
    return state._replace(
        rival=state.rival.better_of(BestWord(most, start + places)),
        ahead=state.ahead + ahead.astype(jnp.int32),
    )


def _best_places(ranking: Ranking, is_rival: Array, most: Array, is_wanted: Array) -> Array:
    """Return the place in the tile of the first rival that ties with `most`, for the questions that want it.

    Finding a place costs more than finding a maximum, and in most tiles few questions get a new best rival.
    """
    count, tile = is_rival.shape
    size = min(SEARCHED_AT_ONCE, count)
    wanted_first = descending(is_wanted.astype(jnp.int32), 1)
    columns = jnp.arange(tile, dtype=jnp.int32)[None]

    def search(number: Array, places: Array) -> Array:
        rows = lax.dynamic_slice_in_dim(wanted_first, number * size, size)
        selected = ranking._replace(
            prompts=rows_at(ranking.prompts, rows), variants=rows_at(ranking.variants, rows)
        )
        is_best = rows_at(is_rival, rows) & (selected.merits()[1] >= rows_at(most, rows)[:, None])
        return places.at[rows].set(jnp.where(is_best, columns, tile).min(1))

    batches = unvmap_max(ceil_div(is_wanted.sum(dtype=jnp.int32), size))
    return lax.fori_loop(jnp.int32(0), batches, search, jnp.zeros(count, jnp.int32))
