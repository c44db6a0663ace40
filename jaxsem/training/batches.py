"""Losses from drawn pairs. Their mean is the whole loss, and their cost does not grow with V²."""

import math
from functools import partial
from typing import NamedTuple, TypeGuard

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, DTypeLike, Float, Int, PyTree

from ..core.arrays import ceil_div, pad_to, rows_at
from ..core.types import Embedding
from ..errors import require
from ..linalg.operator import FullOperator, SparseOperator
from ..system.machine import device_memory, require_memory
from .descent import Problem, factors_of
from .objectives import L2, QWEM, SGNS, GloVe, Objective

BITS, MOST_CELLS = 30, 2**27


class Urn(NamedTuple):
    """Walker's alias method: a draw takes a slot, and there either its own item or its `alias`.

    The chances are whole numbers of 2⁻³⁰, which add up without error. `worth` is one over each of them.
    """

    keep: Int[Array, " slot"]
    alias: Int[Array, " slot"]
    worth: Float[Array, " slot"]

    @classmethod
    def of(cls, wishes: Array) -> "Urn":
        require(len(wishes) <= MOST_CELLS, f"Pairs are drawn from up to {MOST_CELLS:,} cells. Lower --vocab.")
        slots = 1 << (len(wishes) - 1).bit_length()
        height, shares = 2**BITS // slots, pad_to(wishes / wishes.sum(), slots)
        mass = jnp.ceil(shares * (0.999 * 2**BITS - slots)).astype(jnp.int32)
        mass = mass.at[mass.argmax()].add(2**BITS - mass.sum(dtype=jnp.int32))
        # Lay the slots' gaps end to end, and the surpluses likewise. A gap is filled by the surplus under its
        # start, and an item that thereby gives too much is filled up by the next.
        gaps, is_rich = jnp.maximum(height - mass, 0), mass > height
        needed, spare = (jnp.cumsum(each, dtype=jnp.int32) for each in (gaps, jnp.maximum(mass - height, 0)))
        keep = jnp.where(is_rich, height + spare - needed[jnp.searchsorted(needed, spare)], mass)
        alias = jnp.searchsorted(spare, jnp.where(is_rich, spare, needed - gaps), "right")
        return cls(keep, alias.astype(jnp.int32), 2**BITS / jnp.maximum(mass, 1).astype(wishes.dtype))

    def draw(self, bits: Array) -> tuple[Array, Array]:
        """An item for each 32 random bits, and its worth."""
        number, shift = (bits >> 32 - BITS).astype(jnp.int32), BITS - (len(self.keep) - 1).bit_length()
        slot, coin = number >> shift, number & (1 << shift) - 1
        items = jnp.where(coin < rows_at(self.keep, slot), slot, rows_at(self.alias, slot))
        return items, rows_at(self.worth, items)


def _negatives(objective: Objective) -> float:
    """Return how many negative samples each drawn pair brings."""
    return objective.negatives if isinstance(objective, SGNS) else int(isinstance(objective, QWEM))


def batch_bytes(objective: Objective, batch: int, dim: int, dtype: DTypeLike) -> int:
    """Estimate a step's memory: the vector of each drawn word, with two biases, and its gradient."""
    words = batch * (2 + math.ceil(_negatives(objective)))
    return 2 * words * (dim + 2) * np.dtype(dtype).itemsize


def batch_remedy(objective: Objective) -> str:
    options = "--batch, --negatives" if isinstance(objective, SGNS) else "--batch"
    return f"Lower {options} or the dimension."


def require_batch_fits(objective: Objective, batch: int, dim: int, dtype: DTypeLike) -> None:
    needed = batch_bytes(objective, batch, dim, dtype)
    require_memory(needed, f"A batch of {batch:,} pairs", batch_remedy(objective), device_memory())


def _scores(embedding: Embedding, rows: Int[Array, " pair"], columns: Int[Array, "pair other"]) -> Array:
    words, contexts = factors_of(embedding, slice(None))
    return (rows_at(words, rows)[:, None] * rows_at(contexts, columns)).sum(-1)


def _listed(operator: FullOperator) -> tuple[Array, Array, Array]:
    """The rows, columns and values of all cells, or of those of a sparse matrix that it stores, in order."""
    if isinstance(operator, SparseOperator):
        cells = operator.offsets.sorted_indices().tocoo()
        return jnp.asarray(cells.row, jnp.int32), jnp.asarray(cells.col, jnp.int32), jnp.asarray(cells.data)
    rows, columns = jnp.indices((operator.size,) * 2, jnp.int32)
    return rows.ravel(), columns.ravel(), operator.dense().ravel()


def _by_counts(objective: SGNS | QWEM | GloVe, batch: int, data: PyTree, at: Embedding, key: Array) -> Array:
    """Pairs come by their weight in the loss. As in word2vec, a pair's word also meets its negatives."""
    urn, listed, negatives = data
    each_pair = _negatives(objective)
    bits = jax.random.bits(key, (batch, 1 + int(np.ceil(each_pair))), jnp.uint32)
    chosen, worth = urn.draw(bits[:, 0])
    rows, columns, cells = (rows_at(each, chosen) for each in listed)
    if isinstance(objective, GloVe):
        losses = objective.losses(_scores(at, rows, columns[:, None]), cells[:, None], rows, None)
        return (worth * losses[:, 0]).mean() / len(at.vectors)
    (expected, noise), noise_urn = negatives
    others, their_worth = noise_urn.draw(bits[:, 1:])
    scores = _scores(at, rows, jnp.column_stack([columns, others]))
    found, missed = objective._drawn_losses(scores, rows_at(expected, rows) * rows_at(noise, columns), cells)
    missed *= their_worth * rows_at(noise, others)
    return (worth * cells * (found + each_pair * missed.mean(1))).mean()


def _sparse_cells(starts: Array, indices: Array, values: Array, constant: float, *at: Array) -> Array:
    """By bisection within each row."""
    (rows, columns), low = at, starts[at[0]]
    ends = starts[rows + 1]
    for step in 1 << np.arange(len(starts).bit_length(), dtype=np.int32)[::-1]:
        low = jnp.where((low + step < ends) & (indices[low + step] <= columns), low + step, low)
    return constant + jnp.where((low < ends) & (indices[low] == columns), values[low], 0)


def _evenly(batch: int, cells: Partial, weights: Array | None, at: Embedding, key: Array) -> Array:
    rows, columns = jax.random.randint(key, (2, batch), 0, len(at.vectors), jnp.int32)
    squares = (_scores(at, rows, columns[:, None])[:, 0] - cells(rows, columns)) ** 2
    return len(at.vectors) * (squares if weights is None else weights[rows, columns] * squares).mean()


def _by_rows(problem: Problem, at: Embedding, key: Array) -> Array:
    blocks = problem.table.blocks
    return blocks * problem.block_loss(at, jax.random.randint(key, (), 0, blocks, jnp.int32))


def _draws_by_counts(objective: Objective) -> TypeGuard[SGNS | QWEM | GloVe]:
    """Return whether `_by_counts` gives this loss. A subclass may have redefined it."""
    return type(objective) in (SGNS, QWEM, GloVe)


def drawn_loss(objective: Objective, operator: FullOperator, extras: PyTree, batch: int) -> Partial:
    """A function of an embedding and a key. `operator` and `extras` are what the objective prepared."""
    size = operator.size
    if type(objective) is L2:
        if isinstance(operator, SparseOperator) and operator.offsets.nnz:
            starts, constant = jnp.asarray(operator.offsets.indptr, jnp.int32), float(operator.constant)
            cells = Partial(_sparse_cells, starts, *_listed(operator)[1:], constant)
        else:
            cells = Partial(lambda matrix, *at: matrix[at], operator.dense())
        return Partial(partial(_evenly, batch), cells, extras)
    if _draws_by_counts(objective):
        listed = _listed(operator)
        urn = jax.jit(Urn.of)(objective._weights(listed[2]) if isinstance(objective, GloVe) else listed[2])
        negatives = extras and (extras, jax.jit(Urn.of)(extras[1]))
        return Partial(partial(_by_counts, objective, batch), (urn, listed, negatives))
    # A user's own losses are defined for whole rows, so as many of those are drawn as hold the batch.
    return Partial(_by_rows, Problem(objective, operator.table(min(ceil_div(batch, size), size)), extras))
