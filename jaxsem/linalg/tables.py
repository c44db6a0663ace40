"""A V×V table that compiled code reads a block of rows at a time, so that training holds no more."""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int
from scipy import sparse

from ..core.arrays import ceil_div


class Table(eqx.Module):
    """Block b holds rows b, b + blocks, b + 2·blocks, …, so each mixes frequent and rare words.

    A sparse table has `places` and `values` for each block's cells that differ from `constant`.
    """

    values: Float[Array, "..."]
    places: Int[Array, "block cell"] | None
    constant: Float[Array, ""] | None
    size: int = eqx.field(static=True)
    blocks: int = eqx.field(static=True)

    def rows(self, block: Array | int) -> Int[Array, " row"]:
        """The block's rows. The last may lie past the end, as padding."""
        places = jnp.arange(ceil_div(self.size, self.blocks))
        return jnp.asarray(block, places.dtype) + self.blocks * places

    def cells(self, block: Array | int) -> Float[Array, "row word"]:
        rows = self.rows(block)
        if self.places is None or self.constant is None:
            return self.values if self.blocks == 1 else self.values[jnp.minimum(rows, self.size - 1)]
        cells = jnp.full(len(rows) * self.size, self.constant)
        return cells.at[self.places[block]].set(self.values[block], mode="drop").reshape(-1, self.size)


def dense_table(matrix: Float[Array, "word word"], block_rows: int) -> Table:
    return Table(matrix, None, None, len(matrix), ceil_div(len(matrix), block_rows))


def sparse_table(constant: float, offsets: sparse.csr_array, block_rows: int) -> Table:
    size, dtype = offsets.shape[0], offsets.dtype
    blocks = ceil_div(size, block_rows)
    lengths = np.diff(offsets.indptr)
    width = max(int(lengths[block::blocks].sum()) for block in range(blocks))
    places = np.full((blocks, width), np.iinfo(np.int32).max, np.int32)
    values = np.zeros((blocks, width), dtype)
    for block in range(blocks):
        part = offsets[block::blocks]
        starts = np.arange(part.shape[0], dtype=np.int32) * size
        places[block, : part.nnz] = np.repeat(starts, np.diff(part.indptr)) + part.indices
        values[block, : part.nnz] = part.data + constant
    return Table(jnp.asarray(values), jnp.asarray(places), jnp.asarray(constant, dtype), size, blocks)
