"""Solve the vectors of many words at once, while the context vectors are fixed.

Each word then has a convex loss with three terms: the non-zero cells of its row, its negatives in the empty
cells, and a Gaussian prior. The first is computed exactly. The second is estimated once, from a sample of
contexts, and extrapolated from there. A few steps of preconditioned nonlinear conjugate gradients lower the
sum. Rows differ in length, so `pack` arranges them in blocks of one shape, which share one compiled program.

Vectors are in coordinates where the prior is centred and diagonal, and the contexts are whitened. Their last
coordinate stays 1, and picks up each context's score at the prior's mean.
"""

from functools import partial
from typing import NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import ceil_div, matmul
from .objectives import GloVe

# A row's cells are cut into segments of this length, so that rows of any length share one program.
SEGMENT = 32
BLOCK_SEGMENTS = 512
BLOCK_ROWS = 128
# The quadratic model of a logistic loss is trusted for so large a change of a score.
TRUST_RADIUS = 3.0
# This weighs GloVe's counts against the prior. Accuracy is level from 0.1 to 1, and similarity best below.
GLOVE_CURVATURE = 0.2


class Logistic(eqx.Module):
    """This gives the derivatives of skip-gram's loss. `unit` turns its scaled cells back into counts."""

    unit: Array

    def __call__(self, scores: Array, cells: Array, expected: Array) -> tuple[Array, Array]:
        positives = self.unit * cells
        probability = jax.nn.sigmoid(scores)
        predicted = (positives + expected) * probability
        return predicted - positives, predicted * (1 - probability)


class Squared(eqx.Module):
    """This gives the derivatives of GloVe's loss, in which one count has the curvature `GLOVE_CURVATURE`."""

    objective: GloVe

    def __call__(self, scores: Array, cells: Array, expected: Array) -> tuple[Array, Array]:
        weights = GLOVE_CURVATURE * jnp.minimum(cells, self.objective.x_max) ** self.objective.power
        log_counts = jnp.log(jnp.where(cells > 0, cells, 1))
        return weights * (scores - log_counts), weights


# From scores, counts and expected negatives to the first and second derivatives of the cells' losses.
Derivatives: TypeAlias = Logistic | Squared


class Block(NamedTuple):
    """A block holds rows that are cut into segments. Rows that are not `filled` are padding.

    Each segment has an owner among `rows`, a first cell and a length.
    """

    rows: np.ndarray
    filled: np.ndarray
    owners: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray


class Cells(NamedTuple):
    """These are the columns and values of a CSR matrix."""

    columns: Array
    counts: Array


class Contexts(NamedTuple):
    """This holds what stays fixed during a solve: the contexts' `features`, and the prior's `precision`.

    `noise` is each context's share of the negatives, and `drawn` is its weight in a sample of them.
    """

    features: Array
    noise: Array
    drawn: Array
    precision: Array


class RowBatch(NamedTuple):
    """A batch holds each row's starting vector, its expected negatives, and its `sampled_negatives`."""

    block: Block
    start: Array
    negatives: Array
    sampled: Array


def pack(row_starts: np.ndarray, rows: np.ndarray) -> Block:
    """Return the rows in blocks of one shape, stacked along the first axis. No row is split."""
    cell_starts = row_starts[rows]
    cell_ends = row_starts[rows + 1]
    segment_counts = ceil_div(cell_ends - cell_starts, SEGMENT)
    capacity = max(BLOCK_SEGMENTS, segment_counts.max())
    segment_ends = np.cumsum(segment_counts)
    slots = np.arange(BLOCK_ROWS)
    blocks = []
    first = 0
    while first < len(rows):
        segments_before = segment_ends[first] - segment_counts[first]
        first_too_many = int(np.searchsorted(segment_ends, segments_before + capacity, "right"))
        stop = min(first_too_many, first + BLOCK_ROWS)
        owners = np.repeat(np.arange(stop - first), segment_counts[first:stop])
        index_in_row = np.arange(len(owners)) - np.searchsorted(owners, owners)
        starts = cell_starts[first + owners] + SEGMENT * index_in_row
        lengths = np.minimum(cell_ends[first + owners] - starts, SEGMENT)
        segments = np.pad([owners, starts, lengths], ((0, 0), (0, capacity - len(owners))))
        block_rows = rows[np.minimum(first + slots, stop - 1)]
        filled = slots < stop - first
        blocks.append((block_rows, filled, *segments))
        first = stop
    return Block(*map(np.stack, zip(*blocks, strict=True)))


@jax.jit
def sampled_negatives(vectors: Array, features: Array, weights: Array) -> Array:
    """Return Σⱼ weightⱼ·σ(score)·featuresⱼ for each word, with Σⱼ weightⱼ·σ(score) as the last entry."""
    probabilities = jax.nn.sigmoid(matmul(vectors, features.T))
    return matmul(probabilities, weights[:, None] * features.at[:, -1].set(1))


def _solve_block(
    derivatives: Derivatives, cells: Cells, contexts: Contexts, iterations: Array, batch: RowBatch
) -> Array:
    block, start, negatives, sampled = batch
    owners = block.owners
    precision = contexts.precision[None]
    offsets = jnp.arange(SEGMENT, dtype=block.starts.dtype)[None]
    cell_indices = block.starts[:, None] + offsets
    is_cell = offsets < block.lengths[:, None]
    columns = jnp.where(is_cell, cells.columns.at[cell_indices].get(mode="clip"), 0)
    counts = jnp.where(is_cell, cells.counts.at[cell_indices].get(mode="clip"), 0)
    features = contexts.features.at[columns].get(mode="promise_in_bounds")
    expected = jnp.where(is_cell, negatives[owners, None] * contexts.noise[columns], 0)
    drawn = jnp.where(is_cell, negatives[owners, None] * contexts.drawn[columns], 0)

    def sum_by_row(values: Array) -> Array:
        return jax.ops.segment_sum(values, owners, BLOCK_ROWS)

    def scores_of(vectors: Array) -> Array:
        return jnp.einsum("sck,sk->sc", features, vectors[owners], precision="highest")

    def sum_of_features(weights: Array) -> Array:
        return sum_by_row(jnp.einsum("sc,sck->sk", weights, features, precision="highest"))

    def dot(left: Array, right: Array) -> Array:
        return (left * right)[:, :-1].sum(1)

    # The non-zero cells are exact, so they leave the sample. What remains stands for the empty cells, whose
    # loss near the start is taken as mass·exp(centre·δ + ‖δ‖²/2), as it would be for Gaussian contexts.
    scores = scores_of(start)
    stored_mass = drawn * jax.nn.sigmoid(scores)
    total_mass = negatives * sampled[:, -1]
    mass = total_mass - sum_by_row(stored_mass.sum(1))
    mass = jnp.where(mass > 1e-4 * total_mass, mass, 0)
    first_moment = negatives[:, None] * sampled - sum_of_features(stored_mass)
    centre = jnp.where(mass[:, None] > 0, first_moment / mass[:, None], 0)

    def conjugate_step(_: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        vectors, scores, direction, last_preconditioned, last_slope = carry
        slopes, curvatures = derivatives(scores, counts, expected)
        displacement = vectors - start
        empty_loss = mass * jnp.exp(dot(displacement, centre + displacement / 2))
        tilted_centre = centre + displacement
        gradient = sum_of_features(slopes) + empty_loss[:, None] * tilted_centre + precision * vectors
        diagonal = (sum_by_row(curvatures.sum(1)) + empty_loss)[:, None] + precision
        preconditioned = (gradient / diagonal).at[:, -1].set(0)
        slope = dot(gradient, preconditioned)
        # This is the rule of Polak and Ribière, which restarts where its coefficient is negative.
        beta = jnp.where(last_slope > 0, (slope - dot(gradient, last_preconditioned)) / last_slope, 0)
        direction = jnp.maximum(beta, 0)[:, None] * direction - preconditioned

        # Newton's step along the direction is clipped to where the quadratic model holds.
        changes = scores_of(direction)
        drift = dot(tilted_centre, direction)
        squared_length = dot(direction, direction)
        line_curvature = sum_by_row((curvatures * changes**2).sum(1))
        line_curvature += dot(precision * direction, direction)
        line_curvature += empty_loss * (drift**2 + squared_length)
        largest_in_segment = jnp.where(is_cell, jnp.abs(changes), 0).max(1)
        largest_change = jax.ops.segment_max(largest_in_segment, owners, BLOCK_ROWS)
        limit = TRUST_RADIUS / jnp.maximum(largest_change, 2 * jnp.sqrt(drift**2 + squared_length))
        newton_step = -dot(gradient, direction) / line_curvature
        step_size = jnp.where(line_curvature > 0, jnp.clip(newton_step, -limit, limit), 0)
        vectors = vectors + step_size[:, None] * direction
        scores = scores + step_size[owners, None] * changes
        return vectors, scores, direction, preconditioned, slope

    zeros = jnp.zeros_like(start)
    initial = (start, scores, zeros, zeros, zeros[:, 0])
    return lax.fori_loop(0, iterations, conjugate_step, initial)[0]


@eqx.filter_jit
def solve_blocks(
    derivatives: Derivatives, cells: Cells, contexts: Contexts, iterations: Array, batch: RowBatch
) -> Array:
    """Return better vectors for the rows of each block, by conjugate gradients with Newton's step sizes."""
    return lax.map(partial(_solve_block, derivatives, cells, contexts, iterations), batch)
