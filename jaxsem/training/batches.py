"""Estimate a loss from drawn pairs, without bias, and at a cost that does not grow with V²."""

import math
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, DTypeLike, Float, Int, PyTree, UInt32

from ..core.arrays import ceil_div, check_not_negative, concrete, is_traced, rows_at
from ..core.types import Embedding
from ..errors import require
from ..linalg.operator import FullOperator, SparseOperator
from ..system.machine import device_memory, require_memory
from .alias_table import AliasTable, require_drawable
from .objective import Objective, Pairs
from .objectives import SGNS
from .problem import Problem, factors_of
from .steppers import DrawnLoss


def batch_bytes(objective: Objective, batch: int, dim: int, dtype: DTypeLike) -> int:
    """Estimate a step's memory: the vector of each drawn word, with two biases, and its gradient."""
    words = batch * (2 + math.ceil(objective._negatives_per_pair))
    return 2 * words * (dim + 2) * np.dtype(dtype).itemsize


def batch_remedy(objective: Objective) -> str:
    options = "--batch, --negatives" if isinstance(objective, SGNS) else "--batch"
    return f"Lower {options} or the dimension."


def require_batch_fits(objective: Objective, batch: int, dim: int, dtype: DTypeLike) -> None:
    needed = batch_bytes(objective, batch, dim, dtype)
    require_memory(needed, f"A batch of {batch:,} pairs", batch_remedy(objective), device_memory())


class DrawnCells(NamedTuple):
    """This holds a batch's cells, one over the probability of each, and random bits for their negatives."""

    rows: Int[Array, " pair"]
    columns: Int[Array, " pair"]
    cells: Float[Array, " pair"]
    inverse_probability: Float[Array, " pair"] | float
    bits: UInt32[Array, "pair negative"]


class WeightedSampler(NamedTuple):
    """This sampler draws listed cells in proportion to their weights."""

    table: AliasTable
    rows: Array
    columns: Array
    cells: Array

    def draw(self, key: Array, batch: int, negatives: int, size: int) -> DrawnCells:
        bits = jax.random.bits(key, (batch, 1 + negatives), jnp.uint32)
        chosen, inverse_probability = self.table.draw(bits[:, 0])
        rows, columns, cells = (rows_at(listed, chosen) for listed in (self.rows, self.columns, self.cells))
        return DrawnCells(rows, columns, cells, inverse_probability, bits[:, 1:])


class UniformSampler(NamedTuple):
    """This sampler draws all cells alike. `cells_at` takes rows and columns."""

    cells_at: Partial

    def draw(self, key: Array, batch: int, negatives: int, size: int) -> DrawnCells:
        rows, columns = jax.random.randint(key, (2, batch), 0, size, jnp.int32)
        bits = jax.random.bits(jax.random.fold_in(key, size), (batch, negatives), jnp.uint32)
        return DrawnCells(rows, columns, self.cells_at(rows, columns), float(size) ** 2, bits)


def _stored_cells(operator: SparseOperator) -> tuple[Array, Array, Array]:
    """Return the rows, columns and values of the cells that a sparse matrix stores, in order."""
    cells = operator.offsets.sorted_indices().tocoo()
    values = jnp.asarray(cells.data + operator.constant, operator.dtype)
    return jnp.asarray(cells.row, jnp.int32), jnp.asarray(cells.col, jnp.int32), values


def _sparse_cells(
    starts: Array, indices: Array, values: Array, constant: float, rows: Array, columns: Array
) -> Array:
    """Look cells up by bisection within each row."""
    low = starts[rows]
    ends = starts[rows + 1]
    for step in 1 << np.arange(len(starts).bit_length(), dtype=np.int32)[::-1]:
        can_advance = (low + step < ends) & (indices[low + step] <= columns)
        low = jnp.where(can_advance, low + step, low)
    return jnp.where((low < ends) & (indices[low] == columns), values[low], constant)


def _sampler(objective: Objective, operator: FullOperator) -> WeightedSampler | UniformSampler:
    """Return what draws the pairs. A sparse table stays sparse, unless its omitted cells have weight."""
    constant = operator.constant if isinstance(operator, SparseOperator) else 0
    with jax.ensure_compile_time_eval():
        weight_of_omitted = objective.pair_weights(jnp.full(1, constant, operator.dtype))

    if weight_of_omitted is None:
        if not isinstance(operator, SparseOperator) or not operator.offsets.nnz:
            return UniformSampler(
                Partial(lambda matrix, rows, columns: matrix[rows, columns], operator.dense())
            )
        _, columns, cells = _stored_cells(operator)
        starts = jnp.asarray(operator.offsets.indptr, jnp.int32)
        return UniformSampler(Partial(_sparse_cells, starts, columns, cells, float(constant)))

    if isinstance(operator, SparseOperator) and not np.any(concrete(weight_of_omitted) != 0):
        rows, columns, cells = _stored_cells(operator)
    else:
        require_drawable(operator.size**2)
        rows, columns = jnp.indices((operator.size, operator.size), jnp.int32).reshape(2, -1)
        cells = operator.dense().ravel()
    weights = jnp.asarray(objective.pair_weights(cells), cells.dtype)
    require(
        weights.shape == cells.shape, "pair_weights must return one weight for each cell that it is given."
    )
    check_not_negative("A weight from pair_weights", weights)
    require(is_traced(weights) or weights.any(), "The weights by which pairs are drawn cannot all be 0.")
    return WeightedSampler(jax.jit(AliasTable.of)(weights), rows, columns, cells)


class DrawnPairs(eqx.Module):
    """This estimates a loss from single pairs, by importance sampling."""

    objective: Objective
    extras: PyTree
    sampler: WeightedSampler | UniformSampler
    negative_table: AliasTable | None
    negative_weights: Array | None
    batch: int = eqx.field(static=True)

    def __call__(self, embedding: Embedding, key: Array) -> Array:
        words, contexts = factors_of(embedding, slice(None))
        negatives = math.ceil(self.objective._negatives_per_pair)
        drawn = self.sampler.draw(key, self.batch, negatives, len(words))

        columns = drawn.columns[:, None]
        negative_weights = jnp.zeros((self.batch, 0), words.dtype)
        if self.negative_table is not None and self.negative_weights is not None:
            others, inverse_probability = self.negative_table.draw(drawn.bits)
            columns = jnp.column_stack([columns, others])
            negative_weights = inverse_probability * rows_at(self.negative_weights, others)
        scores = (rows_at(words, drawn.rows)[:, None] * rows_at(contexts, columns)).sum(-1)

        pairs = Pairs(
            scores=scores[:, 0],
            cells=drawn.cells,
            rows=drawn.rows,
            columns=drawn.columns,
            size=len(words),
            negative_scores=scores[:, 1:],
            negative_weights=negative_weights / max(negatives, 1),
            words=words,
            contexts=contexts,
        )
        losses = self.objective.pair_losses(pairs, self.extras)
        require(jnp.shape(losses) == (self.batch,), "pair_losses must return one loss for each pair.")
        return (drawn.inverse_probability * losses).mean()


def _random_block_loss(problem: Problem, embedding: Embedding, key: Array) -> Array:
    blocks = problem.table.blocks
    block = jax.random.randint(key, (), 0, blocks, jnp.int32)
    return blocks * problem.block_loss(embedding, block)


def drawn_loss(objective: Objective, operator: FullOperator, extras: PyTree, batch: int) -> DrawnLoss:
    """Return the loss as a function of an embedding and a key, from what the objective prepared."""
    own_methods = vars(type(objective))
    if "pair_losses" not in own_methods:
        require(
            "pair_weights" not in own_methods,
            f"{type(objective).__name__}.pair_weights has no effect, unless that class defines pair_losses.",
        )
        # `losses` is defined for whole rows, so as many of those are drawn as hold the batch.
        rows = min(ceil_div(batch, operator.size), operator.size)
        return Partial(_random_block_loss, Problem(objective, operator.table(rows), extras))
    negative_weights = objective._negative_weights(extras)
    negative_table = None if negative_weights is None else jax.jit(AliasTable.of)(negative_weights)
    sampler = _sampler(objective, operator)
    return DrawnPairs(objective, extras, sampler, negative_table, negative_weights, batch)
