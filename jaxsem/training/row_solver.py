"""With the contexts held still, each word's loss is convex. This solves many such small problems at once.

Vectors are in coordinates where the prior is centred and diagonal, and the contexts are white. Their last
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
TRUSTED_CHANGE = 3.0
# This weighs GloVe's counts against the prior. Accuracy is level from 0.1 to 1, and similarity best below.
GLOVE_CURVATURE = 0.2


class Logistic(eqx.Module):
    """`unit` turns the objective's scaled cells back into counts."""

    unit: Array

    def __call__(self, scores: Array, cells: Array, expected: Array) -> tuple[Array, Array]:
        positives = self.unit * cells
        chance = jax.nn.sigmoid(scores)
        both = (positives + expected) * chance
        return both - positives, both * (1 - chance)


class Squared(eqx.Module):
    """GloVe's loss, scaled so that a single count has the curvature `GLOVE_CURVATURE`."""

    objective: GloVe

    def __call__(self, scores: Array, cells: Array, expected: Array) -> tuple[Array, Array]:
        weights = GLOVE_CURVATURE * jnp.minimum(cells, self.objective.x_max) ** self.objective.power
        return weights * (scores - jnp.log(jnp.where(cells > 0, cells, 1))), weights


# From scores, counts and expected negatives to the first and second derivatives of the cells' losses.
Derivatives: TypeAlias = Logistic | Squared


class Block(NamedTuple):
    """Each segment has an owner among `rows`, a first cell and a length. Rows not `filled` are padding."""

    rows: np.ndarray
    filled: np.ndarray
    owners: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray


class Cells(NamedTuple):
    """The columns and values of a CSR matrix."""

    columns: Array
    counts: Array


class Contexts(NamedTuple):
    """`noise` is each context's share of the negatives, and `drawn` its weight in a sample of them."""

    features: Array
    noise: Array
    drawn: Array
    precision: Array


class RowBatch(NamedTuple):
    """For each row of some blocks: its vector, how many negatives it expects, and its `sampled_negatives`."""

    block: Block
    start: Array
    negatives: Array
    sampled: Array


def pack(row_starts: np.ndarray, rows: np.ndarray) -> Block:
    """The rows in blocks of one shape, stacked along the first axis. No row is split between blocks."""
    first = row_starts[rows]
    last = row_starts[rows + 1]
    needed = ceil_div(last - first, SEGMENT)
    room = max(BLOCK_SEGMENTS, needed.max())
    ends = np.cumsum(needed)
    blocks = []
    at = 0
    while at < len(rows):
        stop = min(int(np.searchsorted(ends, ends[at] - needed[at] + room, "right")), at + BLOCK_ROWS)
        owners = np.repeat(np.arange(stop - at), needed[at:stop])
        starts = first[at + owners] + SEGMENT * (np.arange(len(owners)) - np.searchsorted(owners, owners))
        lengths = np.minimum(last[at + owners] - starts, SEGMENT)
        segments = np.pad([owners, starts, lengths], ((0, 0), (0, room - len(owners))))
        places = np.arange(BLOCK_ROWS)
        blocks.append((rows[np.minimum(at + places, stop - 1)], places < stop - at, *segments))
        at = stop
    return Block(*map(np.stack, zip(*blocks, strict=True)))


@jax.jit
def sampled_negatives(vectors: Array, features: Array, weights: Array) -> Array:
    """Σⱼ weightⱼ·σ(score)·(featuresⱼ, 1) for each word, with the plain sum in the last coordinate."""
    return matmul(jax.nn.sigmoid(matmul(vectors, features.T)), weights[:, None] * features.at[:, -1].set(1))


def _solve_block(
    derivatives: Derivatives, cells: Cells, contexts: Contexts, iterations: Array, batch: RowBatch
) -> Array:
    block, start, negatives, sampled = batch
    owners = block.owners
    precision = contexts.precision[None]
    steps = jnp.arange(SEGMENT, dtype=block.starts.dtype)[None]
    places = block.starts[:, None] + steps
    is_cell = steps < block.lengths[:, None]
    columns, counts = (jnp.where(is_cell, each.at[places].get(mode="clip"), 0) for each in cells)
    features = contexts.features.at[columns].get(mode="promise_in_bounds")
    expected, drawn = (
        jnp.where(is_cell, negatives[owners, None] * each[columns], 0)
        for each in (contexts.noise, contexts.drawn)
    )

    def by_row(values: Array) -> Array:
        return jax.ops.segment_sum(values, owners, BLOCK_ROWS)

    def scores_of(vectors: Array) -> Array:
        return jnp.einsum("sck,sk->sc", features, vectors[owners], precision="highest")

    def combined(weights: Array) -> Array:
        return by_row(jnp.einsum("sc,sck->sk", weights, features, precision="highest"))

    def dot(left: Array, right: Array) -> Array:
        return (left * right)[:, :-1].sum(1)

    # The non-zero cells are exact, so they leave the sample. What remains stands for the empty cells, whose
    # loss near the start is taken as mass·exp(centre·δ + ‖δ‖²/2), as it would be for Gaussian contexts.
    scores = scores_of(start)
    counted = drawn * jax.nn.sigmoid(scores)
    whole = negatives * sampled[:, -1]
    mass = whole - by_row(counted.sum(1))
    mass = jnp.where(mass > 1e-4 * whole, mass, 0)
    pull = negatives[:, None] * sampled - combined(counted)
    centre = jnp.where(mass[:, None] > 0, pull / mass[:, None], 0)

    def conjugate_step(_: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
        vectors, scores, direction, last_scaled, last_slope = carry
        slopes, curvatures = derivatives(scores, counts, expected)
        moved = vectors - start
        empty = mass * jnp.exp(dot(moved, centre + moved / 2))
        tilted = centre + moved
        gradient = combined(slopes) + empty[:, None] * tilted + precision * vectors
        scaled = (gradient / ((by_row(curvatures.sum(1)) + empty)[:, None] + precision)).at[:, -1].set(0)
        slope = dot(gradient, scaled)
        share = jnp.where(last_slope > 0, (slope - dot(gradient, last_scaled)) / last_slope, 0)
        direction = jnp.maximum(share, 0)[:, None] * direction - scaled

        changes = scores_of(direction)
        drift = dot(tilted, direction)
        length = dot(direction, direction)
        bend = by_row((curvatures * changes**2).sum(1)) + dot(precision * direction, direction)
        bend += empty * (drift**2 + length)
        largest = jax.ops.segment_max(jnp.where(is_cell, jnp.abs(changes), 0).max(1), owners, BLOCK_ROWS)
        limit = TRUSTED_CHANGE / jnp.maximum(largest, 2 * jnp.sqrt(drift**2 + length))
        size = jnp.where(bend > 0, jnp.clip(-dot(gradient, direction) / bend, -limit, limit), 0)
        vectors = vectors + size[:, None] * direction
        scores = scores + size[owners, None] * changes
        return vectors, scores, direction, scaled, slope

    zeros = jnp.zeros_like(start)
    return lax.fori_loop(0, iterations, conjugate_step, (start, scores, zeros, zeros, zeros[:, 0]))[0]


@eqx.filter_jit
def solve_blocks(
    derivatives: Derivatives, cells: Cells, contexts: Contexts, iterations: Array, batch: RowBatch
) -> Array:
    """Better vectors for the rows of each block, by conjugate gradients with Newton's step sizes."""
    return lax.map(partial(_solve_block, derivatives, cells, contexts, iterations), batch)
