"""Skip-gram and GloVe at a cost that follows the non-zero counts.

The most frequent words are fitted densely. Then sweeps solve the others a row at a time, from frequent to
rare, under a Gaussian prior that is taken from the rarer half of the dense words. What suits a large
vocabulary comes in by degrees, so that one word more never changes the vectors by much.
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
    """It solves up to the share `redone` of the dense words again, and renews the contexts `stages` times."""

    redone: float
    iterations: int
    negatives: int
    stages: int


# These were chosen at 100,000 words, on every second family of Google's questions and on word similarity.
# The noise of the sampled negatives must stay below that of a word's own counts: 512 cost five points.
SWEEPS = (Sweep(0.0, 5, 4096, 12), Sweep(0.8, 3, 8192, 6))
PRIOR_WEIGHT = 0.25
WORD_POWER = 0.35
# Rare contexts have the more extreme scores, so they are drawn more often than their share.
DRAWING_POWER = 0.75
BATCH_ROWS = 256
BATCH_BLOCKS = 8
LANES = 16


class Corner(NamedTuple):
    """The counts among some of the words, and the objective's terms there, as the whole corpus sets them."""

    counts: Cooccurrence
    cells: SparseOperator
    extras: PyTree


def _require_corner(source: object) -> Corner:
    if not isinstance(source, Corner):
        refuse_type(source, "the corner of a RowLoss.")
    return source


class OnCorner(Objective):
    """Lets `train` fit a `Corner`."""

    whole: SGNS | GloVe

    @property
    def tied(self) -> bool:
        return self.whole.tied

    @property
    def biases(self) -> bool:
        return self.whole.biases

    def prepare(self, source: Source) -> tuple[SparseOperator, PyTree]:
        corner = _require_corner(source)
        return corner.cells, corner.extras

    def losses(self, scores: Array, cells: Array, rows: Array, extras: PyTree) -> Array:
        return self.whole.losses(scores, cells, rows, extras)

    def initial_bias(self, source: Source) -> ArrayLike:
        return self.whole.initial_bias(_require_corner(source).counts)

    def spectral_target(self, source: Source) -> MatrixLike:
        return self.whole.spectral_target(_require_corner(source).counts)


class RowLoss(NamedTuple):
    """Cell (i, j) expects `negatives[i] * noise[j]` negatives. Both are 0 for GloVe."""

    cells: sparse.csr_array
    derivatives: Derivatives
    negatives: np.ndarray
    noise: np.ndarray

    def corner(self, counts: Cooccurrence, words: np.ndarray) -> Source:
        """A source for `OnCorner`, from the counts among these words."""
        cells = self.cells[words][:, words]
        extras = None
        if isinstance(self.derivatives, Logistic):
            # Scaled as for a vocabulary of this size, so that the same learning rates suit it.
            share = len(words) / len(self.noise)
            cells *= share
            negatives = jnp.asarray(self.negatives[words]) * share / self.derivatives.unit
            extras = negatives, jnp.asarray(self.noise[words])
        # `train` only hands its source to the objective. A `Corner` stays out of the public type.
        return cast(Source, Corner(counts, SparseOperator(0.0, cells), extras))


def is_symmetric(objective: SGNS | GloVe) -> bool:
    """Whether the loss treats words and contexts alike."""
    return isinstance(objective, GloVe) or objective.smoothing == 1


def suits_rows(objective: Objective, source: Cooccurrence) -> TypeGuard[SGNS | GloVe]:
    """Return whether the objective can be fitted to the source a row at a time.

    A tied vector under an asymmetric loss has two roles, and its row holds only one of them.
    """
    return (
        isinstance(objective, SGNS | GloVe)
        and sparse_counts(source) is not None
        and (is_symmetric(objective) or not objective.tied)
    )


def row_loss(source: Cooccurrence, objective: SGNS | GloVe) -> RowLoss:
    operator, extras = objective.prepare(source)
    if not isinstance(operator, SparseOperator):
        refuse_type(source, "Counts, whose rows are sparse.")
    cells = operator.offsets
    if isinstance(objective, GloVe):
        zeros = np.zeros(source.size, cells.dtype)
        return RowLoss(cells, Squared(objective), zeros, zeros)
    kept = np.asarray(kept_shares(source, objective.subsample), float)
    unit = cells.dtype.type(kept @ (sparse_counts(source) @ kept) / source.size)
    return RowLoss(cells, Logistic(jnp.asarray(unit)), unit * np.asarray(extras[0]), np.asarray(extras[1]))


@dataclass
class Side:
    """The words or the contexts. A row of `table` is a vector, a bias and a 1."""

    table: np.ndarray
    negatives: np.ndarray
    noise: np.ndarray


def inclusion_sample(shares: np.ndarray, count: int, offset: float) -> tuple[np.ndarray, np.ndarray]:
    """Distinct indices, and weights with which a sum over them estimates one over all, by `shares`."""
    if np.count_nonzero(shares) <= count:
        return np.flatnonzero(shares), shares[shares > 0]
    wishes = shares.astype(float) ** DRAWING_POWER
    ranked = np.sort(wishes)[::-1]
    # The most wanted are certain, and the others share the remaining places.
    scale = ((count - np.arange(count)) / np.cumsum(ranked[::-1])[::-1][:count]).max()
    chances = np.minimum(scale * wishes, 1)
    edges = np.cumsum(chances)
    chosen = np.searchsorted(edges, (np.arange(count) + offset) * edges[-1] / count)
    return chosen, (shares[chosen] / chances[chosen]).astype(shares.dtype)


def _frame(
    typical: np.ndarray, features: np.ndarray, weights: np.ndarray, biases: bool
) -> tuple[np.ndarray, np.ndarray]:
    """The solver's axes, as rows, and the prior's precision along each. Spare axes fill the vector lanes."""

    def regular(matrix: np.ndarray) -> np.ndarray:
        return matrix + (1e-4 * matrix.trace() / free + 1e-8) * np.eye(free)

    free = typical.shape[1] - 2 + biases
    spread = np.atleast_2d(np.cov(typical[:, :free].T, bias=True))
    # The biases of rare words lie beyond those of the typical ones.
    spread[-1, -1] += biases
    moments = (features[:, :free].T * weights.astype(float)) @ features[:, :free] / weights.sum()
    values, directions = linalg.eigh(PRIOR_WEIGHT * np.linalg.inv(regular(spread)), regular(moments))
    axes = np.zeros((LANES * ceil_div(free + 1, LANES), typical.shape[1]), typical.dtype)
    axes[:free, :free] = directions.T
    axes[-1] = typical.mean(0)
    return axes, np.pad(values, (0, len(axes) - free), constant_values=1).astype(typical.dtype)


def _in_batches(work: Callable[[np.ndarray], object], items: np.ndarray, size: int) -> None:
    """All batches have one size, so the last repeats an item. A call keeps only one core busy."""
    places = np.minimum(np.arange(size * ceil_div(len(items), size)), len(items) - 1)
    with ThreadPoolExecutor(usable_cores()) as pool:
        list(pool.map(work, items[places].reshape(-1, size)))


@dataclass
class Sweeper:
    """With one side, contexts mirror the words: a context's vector is its word's times `signs`."""

    loss: RowLoss
    cells: Cells
    sides: list[Side]
    signs: np.ndarray
    dense: np.ndarray
    biases: bool

    def features(self, side: Side, rows: np.ndarray | slice) -> np.ndarray:
        """What a row of the opposite table is multiplied by, to give its scores."""
        table = side.table[rows]
        return np.column_stack([table[:, :-2] * self.signs, table[:, -1], table[:, -2]])

    def stages(self, side: Side, other: Side, sweep: Sweep, blocks: Block, offset: float) -> Iterator[int]:
        """Solve the rows of `side` in place, and yield how many blocks each stage did."""
        typical = side.table[self.dense[len(self.dense) // 2 :]]
        weights = side.noise[self.dense]
        weights = weights if weights.any() else np.ones_like(weights)
        axes, precision = _frame(typical, self.features(other, self.dense), weights, self.biases)
        vectors = side.table @ np.linalg.pinv(axes.astype(float)).astype(axes.dtype)
        vectors[:, -1] = 1
        features = self.features(other, slice(None)) @ axes.T
        sampled = np.zeros_like(vectors)
        drawn, drawn_weights = inclusion_sample(side.noise, sweep.negatives, offset)
        by_context = np.bincount(drawn, drawn_weights, len(vectors)).astype(axes.dtype)
        constants, iterations = jax.device_put(((side.noise, by_context, precision), sweep.iterations))
        # A scoped setting does not reach other threads.
        precise = partial(jax.enable_x64, axes.dtype == np.float64)

        def sample(drawn_features: Array, rows: np.ndarray) -> None:
            with precise():
                sampled[rows] = sampled_negatives(vectors[rows], drawn_features, drawn_weights)

        def solve(contexts: Contexts, chosen: np.ndarray) -> None:
            block = Block(*(part[chosen] for part in blocks))
            batch = RowBatch(block, *(each[block.rows] for each in (vectors, side.negatives, sampled)))
            with precise():
                found = solve_blocks(self.loss.derivatives, self.cells, contexts, iterations, batch)
            vectors[block.rows[block.filled]] = np.asarray(found)[block.filled]

        for stage in np.array_split(np.arange(len(blocks.rows)), sweep.stages):
            rows = blocks.rows[stage][blocks.filled[stage]]
            if len(drawn):
                _in_batches(partial(sample, jnp.asarray(features[drawn])), rows, BATCH_ROWS)
            _in_batches(partial(solve, Contexts(jnp.array(features), *constants)), stage, BATCH_BLOCKS)
            side.table[rows] = vectors[rows] @ axes
            yield len(stage)
            features[rows] = self.features(other, rows) @ axes.T


def _sides(loss: RowLoss, fit: Embedding, dense: np.ndarray, mirrored: bool) -> tuple[list[Side], np.ndarray]:
    def table(vectors: np.ndarray, bias: np.ndarray) -> np.ndarray:
        known = np.column_stack([vectors, bias, np.ones_like(bias)])
        whole = np.tile(known[len(known) // 2 :].mean(0), (len(loss.noise), 1))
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
    return [
        Side(table(words, bias), loss.negatives, loss.noise),
        Side(table(contexts, context_bias), loss.noise, loss.negatives),
    ], np.ones_like(words[0])


def _largeness(size: int, dense: int) -> float:
    """0 if all words are dense, and 1 from ten times as many words on."""
    return min(float(np.log10(size / dense)), 1)


def extend(
    loss: RowLoss, fit: Embedding, order: np.ndarray, mirrored: bool, key: Array, progress: bool
) -> Embedding:
    """Vectors for all words, from the balanced `fit` of the first words in `order`.

    Args:
        mirrored: whether the loss treats words and contexts alike. Then one solve gives both.
    """
    dense = order[: len(fit.vectors)]
    sides, signs = _sides(loss, fit, dense, mirrored)
    cells = Cells(jnp.asarray(loss.cells.indices, jnp.int32), jnp.asarray(loss.cells.data))
    sweeper = Sweeper(loss, cells, sides, signs, dense, fit.bias is not None)
    # GloVe's dense words only lose by being solved again.
    most = len(dense) * _largeness(len(order), len(dense)) if isinstance(loss.derivatives, Logistic) else 0
    firsts = [len(dense) - int(sweep.redone * most) for sweep in SWEEPS]
    packed = [pack(loss.cells.indptr, order[first:]) for first in firsts]
    offsets = jax.random.uniform(key, (len(SWEEPS),), jnp.float32).tolist()
    total = len(sides) * sum(len(blocks.rows) for blocks in packed)
    with progress_bar("Solving rows", total, progress) as advance:
        for sweep, blocks, offset in zip(SWEEPS, packed, offsets, strict=True):
            pairs = zip(sides, reversed(sides), strict=True)
            for done in zip(*(sweeper.stages(*pair, sweep, blocks, offset) for pair in pairs), strict=True):
                advance(sum(done))
    words = sides[0].table
    contexts = sides[-1].table
    solved = Embedding(
        jnp.asarray(words[:, :-2]),
        None if fit.context is None else jnp.asarray(contexts[:, :-2] * signs),
        None if fit.bias is None else jnp.asarray(words[:, -2]),
        None if fit.context_bias is None else jnp.asarray(contexts[:, -2]),
    )
    # Mirroring changed the dense words too, so those that no sweep solved get their own fit back.
    kept = min(firsts)
    return jax.tree.map(lambda whole, part: whole.at[dense[:kept]].set(part[:kept]), solved, fit)


def rebalanced(embedding: Embedding, marginals: np.ndarray, dense: int) -> Embedding:
    """In a large vocabulary most words are rare, and without weights their noise would set the axes."""
    largeness = _largeness(len(marginals), dense)
    weights = np.maximum(marginals, marginals[marginals > 0].min()) ** (largeness / 2)
    power = 0.5 + largeness * (WORD_POWER - 0.5)
    return balanced(embedding, floats(weights, embedding.vectors.dtype), power)
