"""Scores any protocol from dot products, which grow from one wanted dimension to the next.

At each wanted dimension, the products of the prompts with the candidates give every candidate a merit, and
the candidates that tie for the best merit share the credit. `Stepwise` takes all candidates at once, and
supports any job. `Tiled` takes a large vocabulary one tile of words at a time.
"""

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from ..core.arrays import ceil_div, integers_like, matmul, pad_to, rows_at, unvmap_max
from ..core.choices import ProtocolName
from .kernels import COSMUL_EPSILON, Job, QuestionBlock, Space, descending, tie_tolerance

CPU_CELLS = 2**21
MAX_SPAN = 320
CPU_TILE = 512
ACCELERATOR_TILE = 4096
TILES_FROM = 4096  # words
SHORT_PRODUCT = 16  # dimensions
# The asked words' products with the candidates, the candidates' squared norms, and their own.
Sums = tuple[Array, Array, Array]
State = TypeVar("State")


def inverse_length(norms: Array, mean_norm: Array) -> Array:
    """Return what makes unit vectors of those with these squared norms, or 0 if they have no direction."""
    # Where a word's first coordinates are mere round-off beside its later ones, they have no direction.
    has_direction = norms > tie_tolerance(norms.dtype) ** 2 * mean_norm
    return jnp.where(has_direction, 1 / jnp.sqrt(jnp.where(has_direction, norms, 1)), 0)


def _similarities(
    protocol: ProtocolName, sums: Sums, mean_norm: Float[Array, ""], asked: Int[Array, " asked"]
) -> Float[Array, "asked word"]:
    """Return the cosines from dot products and squared norms, or for `nearest` what stands for them.

    A word's cosine with itself is NaN, which rules it out wherever it is asked. `asked` gives their places.
    """
    products, norms, asked_norms = sums
    if protocol == "nearest":
        # Combined as b − a + c, these are minus the squared distance, but for a term that all words share.
        return 2 * products - norms[None]

    asked_scales = inverse_length(asked_norms, mean_norm)
    cosines = products * asked_scales[:, None] * inverse_length(norms, mean_norm)[None]
    return cosines.at[jnp.arange(len(asked)), asked].set(jnp.nan, mode="drop", wrap_negative_indices=False)


def _tie_floor(protocol: ProtocolName, best: Array, mean_norm: Array) -> Array:
    """Return a merit below which no word ties with one of the merit `best`. It errs on the low side."""
    tolerance = tie_tolerance(best.dtype)
    if protocol == "cosmul":
        return best - tolerance / COSMUL_EPSILON * (2 + best)
    unit = mean_norm if protocol == "nearest" else 1
    return best - 2 * tolerance * unit - 1e-6 * jnp.abs(best)


class Ranking(NamedTuple):
    """Rates some candidate words as answers to a block of questions, at one dimension.

    Attributes:
        similarities: of the words that are asked to the candidates.
        prompts: each question's positions among the words that are asked. For `nearest`, that may be the one
            of b − a + c itself.
        variants: other spellings of a question's words, among the candidates. The cosine protocols rule them
            out.
        mean_norm: the mean squared norm of the whole vocabulary.
    """

    protocol: ProtocolName
    similarities: Array
    prompts: Array
    variants: Array
    mean_norm: Array

    def merits(self, words: Int[Array, "question n"] | None = None) -> tuple[Array, Array]:
        """Return the merit of each candidate or each of `words`, and the highest merit that it ties with."""
        if words is None:
            parts = [rows_at(self.similarities, rows) for rows in self.prompts.T]
            words = jnp.arange(self.similarities.shape[1], dtype=jnp.int32)[None]
        else:
            parts = [self.similarities.at[rows[:, None], words].get(mode="clip") for rows in self.prompts.T]
        tolerance = tie_tolerance(self.similarities.dtype)
        if self.protocol == "nearest":
            merit = parts[0] if len(parts) == 1 else parts[1] - parts[0] + parts[2]
            return merit, merit + tolerance * self.mean_norm
        a, b, c = parts
        slack = tolerance / 2  # Between unit vectors, squared distance is 2 − 2·cosine.
        if self.protocol == "cosadd":
            merit = b - a + c
            tie_limit = merit + slack
        else:
            merit = (1 + b) * (1 + c) / (1 + a + 2 * COSMUL_EPSILON)
            tie_limit = (1 + b + slack) * (1 + c + slack) / (1 + a - slack + 2 * COSMUL_EPSILON)
        is_other_word = [words != column[:, None] for column in self.variants.T]
        allowed = reduce(jnp.logical_and, is_other_word, ~jnp.isnan(merit))
        return jnp.where(allowed, merit, -jnp.inf), jnp.where(allowed, tie_limit, jnp.nan)


def without_repeats(words: Int[Array, "question n"]) -> Int[Array, "question n"]:
    """Return the words with −1 in place of the repeats in each row."""
    if words.shape[1] > 8:  # Sorting finds the repeats among many, where comparing all pairs costs n².
        words = jnp.sort(words, 1)
        is_repeat = jnp.diff(words, axis=1, prepend=-1) == 0
    else:
        is_equal = words[:, :, None] == words[:, None, :]
        is_repeat = jnp.tril(is_equal, -1).any(-1)
    return jnp.where(is_repeat, -1, words)


class Prompts(NamedTuple):
    """Holds a block's distinct words, their vectors as columns, and each question's places among them."""

    words: Array
    columns: Array
    positions: Array
    variants: Array


class Stepwise:
    """Scores any protocol. It adds a span of dimensions to the dot products, and then ranks all words."""

    @staticmethod
    def supports(job: Job) -> bool:
        return True

    @staticmethod
    def block(job: Job, questions: int) -> int:
        return job.block(questions, CPU_CELLS, max(job.words, job.alternatives))

    def __init__(self, job: Job, space: Space, questions: int, distinct: int) -> None:
        """Prepare for blocks whose prompts hold at most `distinct` words."""
        self.job = job
        self.distinct = distinct
        self.vectors = space.vectors
        self.dims = jnp.asarray((0, *job.dims), jnp.int32)
        self.live = unvmap_max(space.live)
        nonzero_steps = (self.dims[:-1] < self.live).sum(dtype=jnp.int32)
        self.needed = jnp.maximum(nonzero_steps, 1)
        mean_squares = matmul(space.shares, space.vectors**2)
        self.mean_norms = jnp.cumsum(mean_squares)[np.array(job.dims) - 1]
        # One span width serves all gaps between dimensions, so compile time does not grow with their number.
        gap = int(np.median(np.diff((0, *job.dims))))
        spans_per_gap = ceil_div(gap, MAX_SPAN)
        self.span = ceil_div(gap, spans_per_gap)

    def _columns(self, vectors: Array) -> Array:
        """Return the vectors as columns, with room for the last span to run past the end."""
        padding = self.span if len(self.job.dims) > 1 else 0
        return pad_to(vectors.T, vectors.shape[1] + padding)

    def _prompts(self, block: QuestionBlock) -> Prompts:
        prompts = block.own_words[:, :3]
        # Where questions share few words, or products are short, b − a + c itself costs less than its parts.
        is_direct = self.distinct > len(prompts) or self.job.dims[-1] <= SHORT_PRODUCT
        if self.job.protocol == "nearest" and is_direct:
            a, b, c = (rows_at(self.vectors, words) for words in prompts.T)
            rows = jnp.arange(len(prompts), dtype=jnp.int32)
            return Prompts(rows, self._columns(b - a + c), rows[:, None], block.own_words[:, 3:])
        words, positions = jnp.unique(prompts, size=self.distinct, return_inverse=True)
        columns = self._columns(rows_at(self.vectors, words))
        return Prompts(words, columns, positions.reshape(prompts.shape), block.own_words[:, 3:])

    def _each_dimension(
        self,
        prompts: Prompts,
        candidates: Array,
        start: Array | int,
        visit: Callable[[Array, Ranking, State], State],
        state: State,
    ) -> State:
        """Visit each dimension's index, with the ranking there of `candidates`, the words from `start`."""
        columns = self._columns(candidates)
        size = len(candidates)
        protocol = self.job.protocol

        def ranking_at(index: Array | int, sums: Sums) -> Ranking:
            table = _similarities(protocol, sums, self.mean_norms[index], prompts.words - start)
            return Ranking(
                protocol, table, prompts.positions, prompts.variants - start, self.mean_norms[index]
            )

        def add_dimension(index: Array, carry: tuple[Sums, State]) -> tuple[Sums, State]:
            sums, state = carry
            low = self.dims[index]
            high = jnp.minimum(self.dims[index + 1], self.live)

            def add_span(number: Array, sums: Sums) -> Sums:
                first = low + number * self.span
                is_wanted = (first + jnp.arange(self.span, dtype=jnp.int32) < high)[:, None]
                left, right = (
                    jnp.where(is_wanted, lax.dynamic_slice_in_dim(matrix, first, self.span), 0)
                    for matrix in (prompts.columns, columns)
                )
                return jax.tree.map(jnp.add, sums, _sums(left, right))

            sums = lax.fori_loop(0, ceil_div(high - low, self.span), add_span, sums)
            return sums, visit(index, ranking_at(index, sums), state)

        if len(self.job.dims) == 1:
            return visit(jnp.int32(0), ranking_at(0, _sums(prompts.columns, columns)), state)
        shapes = (len(prompts.words), size), size, len(prompts.words)
        sums = tuple(jnp.zeros(shape, columns.dtype) for shape in shapes)
        return lax.fori_loop(0, self.needed, add_dimension, (sums, state))[1]

    def _credited_words(self, block: QuestionBlock) -> list[Array]:
        """Return the words that earn each outcome."""
        credited = [block.answers, block.own_words] if self.job.echoes else [block.answers]
        return [without_repeats(words) for words in credited]

    def _counts(self, block: QuestionBlock) -> Float[Array, "dim count question"]:
        """Return how many words tie for best, and then how many of them earn each outcome."""
        credited = self._credited_words(block)

        def count(index: Array, ranking: Ranking, counts: Array) -> Array:
            merit, tie_limit = ranking.merits()
            tied = tie_limit >= merit.max(1, keepdims=True)
            hits = (jnp.take_along_axis(tied, jnp.maximum(words, 0), 1) & (words >= 0) for words in credited)
            sizes = [mask.sum(1, dtype=jnp.float32) for mask in (tied, *hits)]
            return counts.at[index].set(jnp.stack(sizes))

        return self._each_dimension(self._prompts(block), self.vectors, 0, count, self._no_counts(block))

    def _no_counts(self, block: QuestionBlock) -> Array:
        return jnp.zeros((len(self.job.dims), 2 + self.job.echoes, len(block.weight)), jnp.float32)

    def arranged(self, block: QuestionBlock) -> QuestionBlock:
        return block

    def no_totals(self, families: int) -> Array:
        return jnp.zeros((families, len(self.job.dims), 1 + self.job.echoes), jnp.float32)

    def add_block(self, totals: Array, block: QuestionBlock) -> Array:
        counts = self._counts(block)
        tied = jnp.maximum(counts[:, :1], 1)
        credits = counts[:, 1:] / tied * block.weight[None, None]
        return totals.at[block.family].add(credits.transpose(2, 0, 1))

    def outcomes(self, totals: Array) -> Float[Array, "outcome dim family"]:
        return totals.T[:, self._visited()]

    def _visited(self) -> Array:
        """Return for each dimension the index of the one that stands for it. Zero columns are not visited."""
        return jnp.minimum(jnp.arange(len(self.job.dims), dtype=jnp.int32), self.needed - 1)


def _sums(asked: Array, candidates: Array) -> Sums:
    return matmul(asked.T, candidates), (candidates**2).sum(0), (asked**2).sum(0)


def tile_size(job: Job) -> int:
    """Return how many candidates a block of questions meets at once."""
    # Each tile looks up every answer, so many answers want wide tiles.
    widest = max(CPU_TILE if job.backend == "cpu" else ACCELERATOR_TILE, 16 * job.alternatives)
    return min(widest, job.words)


class TileScan(NamedTuple):
    """Holds what a scan over tiles finds, for each dimension and question.

    Attributes:
        tile_best: the best merit in each tile.
        best_answer_score: the highest merit that one of the words that earn credit would tie with.
        counts: how many words tie for best, and then how many of them earn each outcome.
    """

    tile_best: Array
    best_answer_score: Array
    counts: Array


class Tiled(Stepwise):
    """Scores a large vocabulary, by comparing thousands of questions with one tile of words at a time.

    The questions share their few words, so a tile's products stay in the cache, and no score is ever stored.
    One scan finds each question's best merit. A second counts the words that tie with it, in the few tiles
    that hold any for a question that earns credit.
    """

    @staticmethod
    def supports(job: Job) -> bool:
        return job.words >= TILES_FROM

    @staticmethod
    def block(job: Job, questions: int) -> int:
        tile = tile_size(job)
        tile_maxima = len(job.dims) * ceil_div(job.words, tile)
        return job.block(questions, CPU_CELLS, max(tile, tile_maxima // 8))

    def _scan_tiles(
        self,
        prompts: Prompts,
        credited: list[Array],
        tiles: Array,
        count: Array,
        best: Array,
        empty: TileScan,
    ) -> TileScan:
        """Go through the first `count` of these tiles. The words that tie with `best` are counted."""
        tile = tile_size(self.job)

        def add_tile(place: Array, scan: TileScan) -> TileScan:
            number = tiles[place]
            # The last tile ends with the vocabulary, so it starts with words that the one before holds.
            start = jnp.minimum(number * tile, self.job.words - tile)
            repeated = number * tile - start

            def visit(index: Array, ranking: Ranking, scan: TileScan) -> TileScan:
                merit, tie_limit = ranking.merits()
                level = best[index, :, None]
                is_new = jnp.arange(tile, dtype=jnp.int32)[None] >= repeated
                most, *counts = max_and_count(merit, (tie_limit >= level) & is_new)
                best_answer_score = scan.best_answer_score[index]
                for words in credited:
                    places = words - start
                    is_in_tile = (places >= repeated) & (places < tile)
                    _, tie_limit = ranking.merits(places)
                    tie_limit = jnp.where(is_in_tile, tie_limit, jnp.nan)
                    counts.append((tie_limit >= level).sum(1, dtype=jnp.float32))
                    tie_limit = jnp.where(jnp.isnan(tie_limit), -jnp.inf, tie_limit)
                    best_answer_score = jnp.maximum(best_answer_score, tie_limit.max(1))
                return TileScan(
                    scan.tile_best.at[number, index].set(most),
                    scan.best_answer_score.at[index].set(best_answer_score),
                    scan.counts.at[index].add(jnp.stack(counts)),
                )

            candidates = lax.dynamic_slice_in_dim(self.vectors, start, tile)
            return self._each_dimension(prompts, candidates, start, visit, scan)

        return lax.fori_loop(jnp.int32(0), count, add_tile, empty)

    def _counts(self, block: QuestionBlock) -> Float[Array, "dim count question"]:
        prompts = self._prompts(block)
        credited = self._credited_words(block)
        tiles = ceil_div(self.job.words, tile_size(self.job))
        lowest = jnp.full((len(self.job.dims), len(block.weight)), -jnp.inf, self.vectors.dtype)
        empty = TileScan(jnp.broadcast_to(lowest, (tiles, *lowest.shape)), lowest, self._no_counts(block))

        # Both scans are iterations of one loop, so that they compile once and round alike.
        def scan_once(_: Array, state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            is_needed, best, _ = state
            count = unvmap_max(is_needed.sum(dtype=jnp.int32))
            needed_first = descending(is_needed.astype(jnp.int32), 1)
            scan = self._scan_tiles(prompts, credited, needed_first, count, best, empty)
            best = scan.tile_best.max(0)
            least = _tie_floor(self.job.protocol, best, self.mean_norms[:, None])
            earns = (scan.best_answer_score >= best) & (best > -jnp.inf) & (block.weight > 0)[None]
            may_hold_tie = earns[None] & (scan.tile_best >= least[None])
            return may_hold_tie.any((1, 2)), best, scan.counts

        start = jnp.ones(tiles, bool), lowest, empty.counts
        _, _, counts = lax.fori_loop(0, 2, scan_once, start)
        return counts


def max_and_count(values: Array, mask: Array) -> tuple[Array, Array]:
    """Return each row's maximum and its count of True in `mask`, in one pass that XLA can fuse."""
    # An integer maximum vectorises, where a float one checks for NaN.
    bits = integers_like(values)
    info = np.iinfo(bits)

    def flipped(integers: Array) -> Array:
        """Reverse the order of the negative floats' bits, so that all floats order like their bits."""
        sign_mask = integers >> (info.bits - 1)
        return integers ^ (sign_mask & info.max)

    most, count = lax.reduce(
        [flipped(lax.bitcast_convert_type(values, bits)), mask.astype(bits)],
        [bits.type(info.min), bits.type(0)],
        lambda x, y: [lax.max(x[0], y[0]), x[1] + y[1]],
        (1,),
    )
    return lax.bitcast_convert_type(flipped(most), values.dtype), count.astype(jnp.float32)
