"""A V×V table that compiled code reads a block of rows at a time, so that training holds no more."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from ..core.arrays import ceil_div
from .operator import Operator, SparseOperator


class Table(eqx.Module):
    """Block b holds rows b, b + blocks, b + 2·blocks, …, so each mixes frequent and rare words.

    A sparse table has `places` and `values` for each block's cells that differ from `constant`.
    """

    values: Float[Array, "..."]
    places: Int[Array, "block cell"] | None
    constant: Float[Array, ""] | None
    size: int = eqx.field(static=True)
    blocks: int = eqx.field(static=True)

    def rows(self, block: Any) -> Int[Array, " row"]:
        """The block's rows. The last may lie past the end, as padding."""
        return block + self.blocks * jnp.arange(ceil_div(self.size, self.blocks))

    def cells(self, block: Any) -> Float[Array, "row word"]:
        rows = self.rows(block)
        if self.places is None or self.constant is None:
            return self.values if self.blocks == 1 else self.values[jnp.minimum(rows, self.size - 1)]
        cells = jnp.full(len(rows) * self.size, self.constant)
        return cells.at[self.places[block]].set(self.values[block], mode="drop").reshape(-1, self.size)


def as_table(operator: Operator, block_rows: int) -> Table:
    size = operator.size
    blocks = ceil_div(size, block_rows)
    if not isinstance(operator, SparseOperator):
        return Table(operator.matrix, None, None, size, blocks)
    lengths = np.diff(operator.offsets.indptr)
    width = max(int(lengths[block::blocks].sum()) for block in range(blocks))
    places = np.full((blocks, width), np.iinfo(np.int32).max, np.int32)
    values = np.zeros((blocks, width), operator.dtype)
    for block in range(blocks):
        part = operator.offsets[block::blocks]
        starts = np.arange(part.shape[0], dtype=np.int32) * size
        places[block, : part.nnz] = np.repeat(starts, np.diff(part.indptr)) + part.indices
        values[block, : part.nnz] = part.data + operator.constant
    return Table(
        jnp.asarray(values), jnp.asarray(places), jnp.asarray(operator.constant, operator.dtype), size, blocks
    )
