"""Symmetric band matrices, and a small space that holds the eigenvectors at the ends of their spectra."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from ..core.arrays import matmul


class BandMatrix(NamedTuple):
    """A matrix with r bands on each side, in r×r blocks. `below[i]` is the block (i + 1, i)."""

    diagonal: Float[Array, "block r r"]
    below: Float[Array, "block r r"]

    @classmethod
    def of(cls, band: Array) -> "BandMatrix":
        """Entry (i, j) of `band` is the cell (i + j, i). Its rows make whole blocks."""
        rank = band.shape[1] - 1
        columns, index = band.reshape(-1, rank, rank + 1), np.arange(rank)
        offset = index[:, None] - index
        diagonal = columns[:, np.minimum(index[:, None], index), abs(offset)]
        return cls(
            diagonal, jnp.where(offset[None] <= 0, columns[:, index, np.minimum(rank + offset, rank)], 0)
        )

    def product(self, vectors: Array) -> Array:
        """With one more block of rows than the vectors have, which the last of `below` reaches."""
        blocks = vectors.reshape(*self.diagonal.shape[:2], -1)
        level, lower = matmul(self.diagonal, blocks), matmul(self.below, blocks)
        level = level.at[:-1].add(matmul(self.below[:-1].mT, blocks[1:])).at[1:].add(lower[:-1])
        return jnp.vstack([level.reshape(vectors.shape), lower[-1]])

    def solve_past_first_block(self, shift: Array, vectors: Array) -> Array:
        """(shift − A)⁻¹ times the vectors, where A lacks the first block's rows and columns.

        The shift must lie outside A's spectrum, so that elimination needs no pivots between blocks.
        """
        blocks, rank, _ = self.diagonal.shape
        identity, zeros = jnp.eye(rank, dtype=vectors.dtype), jnp.zeros((rank, rank), vectors.dtype)

        # From the bottom up, each block of the solution is written as slope × the one above + offset.
        def eliminate(under: Array, row: tuple[Array, ...]) -> tuple[Array, Array]:
            diagonal, left, below, given = row
            slope, offset = jnp.split(matmul(below.T, under), 2, 1)
            here = jnp.linalg.solve(shift * identity - diagonal - slope, jnp.hstack([left, given + offset]))
            return here, here

        def substitute(above: Array, row: Array) -> tuple[Array, Array]:
            here = matmul(row[:, :rank], above) + row[:, rank:]
            return here, here

        rows = self.diagonal[1:], self.below[:-1], self.below[1:], vectors.reshape(blocks, rank, rank)[1:]
        eliminated = lax.scan(eliminate, jnp.hstack([zeros, zeros]), rows, reverse=True)[1]
        return jnp.vstack([zeros, lax.scan(substitute, zeros, eliminated)[1].reshape(-1, rank)])


def outer_space(matrix: BandMatrix, shifts: np.ndarray) -> Float[Array, "row column"]:
    """Orthonormal columns: the first two blocks of unit vectors, and then a block for each shift.

    Whatever is added to the first block, the rest of an eigenvector is (λ − A)⁻¹ times the second block of
    unit vectors. This rational Krylov space holds that for every λ near the shifts, or between them.
    """
    blocks, rank, _ = matrix.diagonal.shape
    dtype = matrix.diagonal.dtype

    def extend(step: Array, basis: Array) -> Array:
        last = lax.dynamic_slice_in_dim(basis, (step + 1) * rank, rank).T
        new = matrix.solve_past_first_block(jnp.asarray(shifts, dtype)[step], last)
        # Most of it lies in the space already, so the first pass leaves round-off for a second.
        for _ in range(2):
            new = jnp.linalg.qr(new - matmul(matmul(basis, new).T, basis).T)[0]
        return lax.dynamic_update_slice_in_dim(basis, new.T, (step + 2) * rank, 0)

    start = jnp.eye((len(shifts) + 2) * rank, blocks * rank, dtype=dtype).at[2 * rank :].set(0)
    return lax.fori_loop(0, len(shifts), extend, start).T
