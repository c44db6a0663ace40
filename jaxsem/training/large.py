"""Fit skip-gram or GloVe to a large vocabulary, at a cost that follows the non-zero counts.

The method is alternating minimisation, as in alternating least squares. A step of `train` visits all V² pairs
of words, so it is used only for the most frequent words, which are called the *dense* words. Once the context
vectors are fixed, the loss of any other word is a small convex problem in that word's own vector. It depends
on the word's row of counts, and for skip-gram on its negatives, which a sample of contexts estimates.
A rare word has too few counts to fix its vector, so a Gaussian prior draws it towards the rarer dense words.

A fit has three parts:

1. `train` fits the dense words. `RowLoss.submatrix` cuts their rows and columns out of the table, and
   `SubmatrixObjective` is the objective for those.
2. `fit_rare_words` sweeps over the other words, from frequent to rare, and `row_solver` solves their rows.
   A sweep has stages. The contexts are updated after each, so that rarer words can use the vectors just
   solved.
3. `rebalanced` splits the scores between word and context vectors, with more weight on frequent words.

Two choices suit only a large vocabulary: solving dense words again, and the weights of the last part. Both
come in gradually as the vocabulary grows, so that one more word never changes the vectors by much.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeGuard, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import ArrayLike, PyTree
from scipy import linalg, sparse

from ..core.arrays import ceil_div, floats
from ..core.cooccurrence import Cooccurrence, sparse_counts
from ..core.types import Embedding
from ..errors import refuse_type
from ..linalg.operator import MatrixLike, SparseOperator
from ..system.machine import usable_cores
from ..system.progress import progress_bar
from .balancing import balanced
from .objective import Objective, Source
from .objectives import SGNS, GloVe, kept_shares
from .row_solver import (
    Block,
    Cells,
    Contexts,
    Derivatives,
    Logistic,
    RowBatch,
    Squared,
    pack,
    sampled_negatives,
    solve_blocks,
)


class Sweep(NamedTuple):
    """A sweep solves each row once, from frequent words to rare ones.

    Attributes:
        dense_share: The largest share of the dense words that it solves again. It takes the rarest.
        iterations: The steps of conjugate gradients for each row.
        negatives: The number of contexts in the sample that estimates the negatives.
        stages: How often the contexts are updated during the sweep.
    """

    dense_share: float
    iterations: int
    negatives: int
    stages: int


# These were chosen at 100,000 words, on every second family of Google's questions and on word similarity.
# The noise of the sampled negatives must stay below that of a word's own counts: 512 cost five points.
# In the second sweep every word also sees the rare contexts, which the first has solved.
SWEEPS = (Sweep(0.0, 5, 4096, 12), Sweep(0.8, 3, 8192, 6))
# The prior's precision is this multiple of the inverse covariance of the rarer half of the dense words.
PRIOR_WEIGHT = 0.25
# The word vectors get this power of each singular value, and the context vectors the rest. That changes no
# score, and helps word similarity.
WORD_POWER = 0.35
# Rare contexts have the more extreme scores, so they are drawn more often than their share.
SAMPLING_POWER = 0.75
BATCH_ROWS = 256
BATCH_BLOCKS = 8
# Vectors are padded to a multiple of this length, which fills the processor's SIMD registers.
SIMD_WIDTH = 16


class Submatrix(NamedTuple):
    """This holds the counts among some words, and the objective's terms there for the whole corpus."""

    counts: Cooccurrence
    cells: SparseOperator
    extras: PyTree


def _require_submatrix(source: object) -> Submatrix:
    if not isinstance(source, Submatrix):
        refuse_type(source, "the submatrix of a RowLoss.")
    return source


class SubmatrixObjective(Objective):
    """This objective lets `train` fit a `Submatrix`, with the loss of the `whole` objective."""

    whole: SGNS | GloVe

    @property
    def tied(self) -> bool:
        return self.whole.tied

    @property
    def biases(self) -> bool:
        return self.whole.biases

    def prepare(self, source: Source) -> tuple[SparseOperator, PyTree]:
        submatrix = _require_submatrix(source)
        return submatrix.cells, submatrix.extras

    def losses(self, scores: Array, cells: Array, rows: Array, extras: PyTree) -> Array:
        return self.whole.losses(scores, cells, rows, extras)

    def initial_bias(self, source: Source) -> ArrayLike:
        return self.whole.initial_bias(_require_submatrix(source).counts)

    def spectral_target(self, source: Source) -> MatrixLike:
        return self.whole.spectral_target(_require_submatrix(source).counts)


class RowLoss(NamedTuple):
    """This holds a loss in the form that the row solver takes.

    Cell (i, j) expects `negatives[i] * noise[j]` negatives. Both are 0 for GloVe.
    """

    cells: sparse.csr_array
    derivatives: Derivatives
    negatives: np.ndarray
    noise: np.ndarray

    def submatrix(self, counts: Cooccurrence, words: np.ndarray) -> Source:
        """Return a source for `SubmatrixObjective`, from the counts among these words."""
        cells = self.cells[words][:, words]
        extras = None
        if isinstance(self.derivatives, Logistic):
            # Scaled as for a vocabulary of this size, so that the same learning rates suit it.
            share = len(words) / len(self.noise)
            cells *= share
            negatives = jnp.asarray(self.negatives[words]) * share / self.derivatives.unit
            extras = negatives, jnp.asarray(self.noise[words])
        # `train` only hands its source to the objective. A `Submatrix` stays out of the public type.
        return cast(Source, Submatrix(counts, SparseOperator(0.0, cells), extras))


def is_symmetric(objective: SGNS | GloVe) -> bool:
    """Return whether the loss treats words and contexts alike."""
    return isinstance(objective, GloVe) or objective.smoothing == 1


def supports_row_solver(objective: Objective, source: Cooccurrence) -> TypeGuard[SGNS | GloVe]:
    """Return whether the objective can be fitted to the source a row at a time.

    A tied vector under an asymmetric loss has two roles, and its row holds only one of them.
    """
    return (
        isinstance(objective, SGNS | GloVe)
        and sparse_counts(source) is not None
        and (is_symmetric(objective) or not objective.tied)
    )


def row_loss(source: Cooccurrence, objective: SGNS | GloVe) -> RowLoss:
    """Return the objective's loss on sparse counts, for the row solver."""
    operator, extras = objective.prepare(source)
    if not isinstance(operator, SparseOperator):
        refuse_type(source, "Counts, whose rows are sparse.")
    cells = operator.offsets
    if isinstance(objective, GloVe):
        zeros = np.zeros(source.size, cells.dtype)
        return RowLoss(cells, Squared(objective), zeros, zeros)
    kept = np.asarray(kept_shares(source, objective.subsample), float)
    unit = cells.dtype.type(kept @ (sparse_counts(source) @ kept) / source.size)
    negatives, noise = map(np.asarray, extras)
    return RowLoss(cells, Logistic(jnp.asarray(unit)), unit * negatives, noise)


@dataclass
class Side:
    """A side holds the words or the contexts. A row of `table` is a vector, a bias and a 1."""

    table: np.ndarray
    negatives: np.ndarray
    noise: np.ndarray


def inclusion_sample(shares: np.ndarray, count: int, offset: float) -> tuple[np.ndarray, np.ndarray]:
    """Return distinct indices, and weights by which a sum over them estimates the sum by `shares` over all.

    This is systematic sampling with Horvitz–Thompson weights. `offset` is its uniform number in [0, 1).
    """
    if np.count_nonzero(shares) <= count:
        return np.flatnonzero(shares), shares[shares > 0]
    weights = shares.astype(float) ** SAMPLING_POWER
    # The heaviest indices are certain to be drawn, and the others share the remaining places.
    tail_sums = np.cumsum(np.sort(weights))[::-1][:count]
    places_left = count - np.arange(count)
    scale = (places_left / tail_sums).max()
    probabilities = np.minimum(scale * weights, 1)
    edges = np.cumsum(probabilities)
    points = (np.arange(count) + offset) * edges[-1] / count
    chosen = np.searchsorted(edges, points)
    return chosen, (shares[chosen] / probabilities[chosen]).astype(shares.dtype)


def _solver_coordinates(
    typical: np.ndarray, features: np.ndarray, weights: np.ndarray, biases: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return the solver's axes, as rows, and the prior's precision along each.

    The prior has the mean and the covariance of the `typical` rows. The axes make it diagonal, and whiten the
    contexts' `features`. The last axis is the prior's mean, and those just before it are padding.
    """

    def with_ridge(matrix: np.ndarray) -> np.ndarray:
        return matrix + (1e-4 * matrix.trace() / free_dim + 1e-8) * np.eye(free_dim)

    free_dim = typical.shape[1] - 2 + biases
    covariance = np.atleast_2d(np.cov(typical[:, :free_dim].T, bias=True))
    # The biases of rare words lie beyond those of the typical ones.
    covariance[-1, -1] += biases
    second_moments = (
        (features[:, :free_dim].T * weights.astype(float)) @ features[:, :free_dim] / weights.sum()
    )
    prior_precision = PRIOR_WEIGHT * np.linalg.inv(with_ridge(covariance))
    values, directions = linalg.eigh(prior_precision, with_ridge(second_moments))
    padded_dim = SIMD_WIDTH * ceil_div(free_dim + 1, SIMD_WIDTH)
    axes = np.zeros((padded_dim, typical.shape[1]), typical.dtype)
    axes[:free_dim, :free_dim] = directions.T
    axes[-1] = typical.mean(0)
    precision = np.pad(values, (0, padded_dim - free_dim), constant_values=1)
    return axes, precision.astype(typical.dtype)


def _in_batches(work: Callable[[np.ndarray], object], items: np.ndarray, size: int) -> None:
    """Call `work` on batches of the items, in threads, since one call keeps only one core busy.

    All batches have one size, so the last repeats an item.
    """
    padded_length = size * ceil_div(len(items), size)
    indices = np.minimum(np.arange(padded_length), len(items) - 1)
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(work, items[indices].reshape(-1, size)))


@dataclass
class Sweeper:
    """A sweeper holds the tables that the sweeps update.

    With only one side, contexts mirror the words: a context's vector is its word's times `signs`.
    """

    loss: RowLoss
    cells: Cells
    sides: list[Side]
    signs: np.ndarray
    dense: np.ndarray
    biases: bool

    def features(self, side: Side, rows: np.ndarray | slice) -> np.ndarray:
        """Return what a row of the opposite table is multiplied by, to give its scores."""
        table = side.table[rows]
        return np.column_stack([table[:, :-2] * self.signs, table[:, -1], table[:, -2]])

    def stages(self, side: Side, other: Side, sweep: Sweep, blocks: Block, offset: float) -> Iterator[int]:
        """Solve the rows of `side` in place, and yield how many blocks each stage did."""
        typical = side.table[self.dense[len(self.dense) // 2 :]]
        weights = side.noise[self.dense]
        weights = weights if weights.any() else np.ones_like(weights)
        axes, precision = _solver_coordinates(typical, self.features(other, self.dense), weights, self.biases)
        vectors = side.table @ np.linalg.pinv(axes.astype(float)).astype(axes.dtype)
        vectors[:, -1] = 1
        features = self.features(other, slice(None)) @ axes.T
        negative_sums = np.zeros_like(vectors)
        drawn, drawn_weights = inclusion_sample(side.noise, sweep.negatives, offset)
        weight_by_context = np.bincount(drawn, drawn_weights, len(vectors)).astype(axes.dtype)
        constants = jax.device_put((side.noise, weight_by_context, precision))
        iterations = jax.device_put(sweep.iterations)
        # A scoped setting does not reach other threads.
        precision_scope = partial(jax.enable_x64, axes.dtype == np.float64)

        def sample(drawn_features: Array, rows: np.ndarray) -> None:
            with precision_scope():
                negative_sums[rows] = sampled_negatives(vectors[rows], drawn_features, drawn_weights)

        def solve(contexts: Contexts, chosen: np.ndarray) -> None:
            block = Block(*(part[chosen] for part in blocks))
            batch = RowBatch(
                block, vectors[block.rows], side.negatives[block.rows], negative_sums[block.rows]
            )
            with precision_scope():
                solved = solve_blocks(self.loss.derivatives, self.cells, contexts, iterations, batch)
            vectors[block.rows[block.filled]] = np.asarray(solved)[block.filled]

        for stage in np.array_split(np.arange(len(blocks.rows)), sweep.stages):
            rows = blocks.rows[stage][blocks.filled[stage]]
            if len(drawn):
                _in_batches(partial(sample, jnp.asarray(features[drawn])), rows, BATCH_ROWS)
            contexts = Contexts(jnp.array(features), *constants)
            _in_batches(partial(solve, contexts), stage, BATCH_BLOCKS)
            side.table[rows] = vectors[rows] @ axes
            yield len(stage)
            features[rows] = self.features(other, rows) @ axes.T


def _initial_sides(
    loss: RowLoss, fit: Embedding, dense: np.ndarray, mirrored: bool
) -> tuple[list[Side], np.ndarray]:
    """Return the sides and their signs. Dense words start at their fit, and others at the prior's mean."""

    def table(vectors: np.ndarray, bias: np.ndarray) -> np.ndarray:
        known = np.column_stack([vectors, bias, np.ones_like(bias)])
        prior_mean = known[len(known) // 2 :].mean(0)
        whole = np.tile(prior_mean, (len(loss.noise), 1))
        whole[dense] = known
        return whole

    words = np.asarray(fit.vectors)
    contexts = words if fit.context is None else np.asarray(fit.context)
    bias = np.zeros_like(words[:, 0]) if fit.bias is None else np.asarray(fit.bias)
    context_bias = bias if fit.context_bias is None else np.asarray(fit.context_bias)
    if mirrored:
        signs = np.where((words * contexts).sum(0) < 0, -1, 1).astype(words.dtype)
        mean = table((words + signs * contexts) / 2, (bias + context_bias) / 2)
        return [Side(mean, loss.negatives, loss.noise)], signs
    word_side = Side(table(words, bias), loss.negatives, loss.noise)
    context_side = Side(table(contexts, context_bias), loss.noise, loss.negatives)
    return [word_side, context_side], np.ones_like(words[0])


def _large_vocabulary_ramp(size: int, dense: int) -> float:
    """Return 0 if all words are dense, rising to 1 at ten times as many words."""
    return min(float(np.log10(size / dense)), 1)


def fit_rare_words(
    loss: RowLoss, fit: Embedding, order: np.ndarray, mirrored: bool, key: Array, progress: bool
) -> Embedding:
    """Return vectors for all words, from a fit of the most frequent ones.

    Args:
        loss: The loss of the whole vocabulary.
        fit: The balanced embedding of the dense words.
        order: The indices of all words, from frequent to rare. The dense words come first.
        mirrored: Whether the loss treats words and contexts alike. Then one solve gives both.
        key: The random key for the samples of negatives.
        progress: Whether to show progress on stderr.
    """
    dense = order[: len(fit.vectors)]
    sides, signs = _initial_sides(loss, fit, dense, mirrored)
    cells = Cells(jnp.asarray(loss.cells.indices, jnp.int32), jnp.asarray(loss.cells.data))
    sweeper = Sweeper(loss, cells, sides, signs, dense, fit.bias is not None)
    # GloVe's dense words only lose by being solved again.
    is_skip_gram = isinstance(loss.derivatives, Logistic)
    refittable = len(dense) * _large_vocabulary_ramp(len(order), len(dense)) if is_skip_gram else 0
    first_ranks = [len(dense) - int(sweep.dense_share * refittable) for sweep in SWEEPS]
    packed = [pack(loss.cells.indptr, order[first:]) for first in first_ranks]
    offsets = jax.random.uniform(key, (len(SWEEPS),), jnp.float32).tolist()
    total = len(sides) * sum(len(blocks.rows) for blocks in packed)
    with progress_bar("Solving rows", total, progress) as advance:
        for sweep, blocks, offset in zip(SWEEPS, packed, offsets, strict=True):
            pairs = zip(sides, reversed(sides), strict=True)
            solvers = [sweeper.stages(side, other, sweep, blocks, offset) for side, other in pairs]
            # The sides take turns, a stage at a time.
            for blocks_done in zip(*solvers, strict=True):
                advance(sum(blocks_done))
    words = sides[0].table
    contexts = sides[-1].table
    solved = Embedding(
        jnp.asarray(words[:, :-2]),
        None if fit.context is None else jnp.asarray(contexts[:, :-2] * signs),
        None if fit.bias is None else jnp.asarray(words[:, -2]),
        None if fit.context_bias is None else jnp.asarray(contexts[:, -2]),
    )
    # Mirroring changed the dense words too, so those that no sweep solved get their own fit back.
    kept = min(first_ranks)
    return jax.tree.map(lambda whole, part: whole.at[dense[:kept]].set(part[:kept]), solved, fit)


def rebalanced(embedding: Embedding, marginals: np.ndarray, dense: int) -> Embedding:
    """Balance the embedding with weights that favour frequent words.

    In a large vocabulary most words are rare, and without weights their noise would set the axes.
    """
    ramp = _large_vocabulary_ramp(len(marginals), dense)
    rarest = marginals[marginals > 0].min()
    weights = np.maximum(marginals, rarest) ** (ramp / 2)
    power = 0.5 + ramp * (WORD_POWER - 0.5)
    return balanced(embedding, floats(weights, embedding.vectors.dtype), power)
