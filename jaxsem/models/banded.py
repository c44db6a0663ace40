"""Draw the top of a noisy PMI's spectrum, without forming its matrix.

The law of Gaussian noise G does not change under rotation, if its diagonal has variance 2. Block Lanczos from
the r columns of Q then turns T = QΘQᵀ + σG into a band matrix whose entries have known laws (Bloemendal and
Virág, Limits of spiked random matrices II). Its top eigenvectors live in its first rows, and the rest of its
basis is uniformly random.
"""

import math
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from ..core.arrays import ceil_div, matmul, rank_tolerance, sequential_on_cpu
from ..core.choices import Order
from ..core.types import Spectrum, leading
from ..linalg.eigen import dense_eigh

# The residual that an eigenpair may have in the whole band matrix, as a fraction of σ√V.
TOLERANCE = 1e-3


class BandMatrix(NamedTuple):
    """This holds a matrix with r bands on each side, in r×r blocks. `below[i]` is the block (i + 1, i)."""

    diagonal: Float[Array, "block r r"]
    below: Float[Array, "block r r"]

    @classmethod
    def of(cls, band: Array) -> "BandMatrix":
        """Return the matrix whose cell (i + j, i) is entry (i, j) of `band`, which holds whole blocks."""
        rank = band.shape[1] - 1
        columns = band.reshape(-1, rank, rank + 1)
        index = np.arange(rank)
        offset = index[:, None] - index
        diagonal = columns[:, np.minimum(index[:, None], index), abs(offset)]
        below = jnp.where(offset[None] <= 0, columns[:, index, np.minimum(rank + offset, rank)], 0)
        return cls(diagonal, below)

    def product(self, vectors: Array) -> Array:
        """Multiply the vectors. The result has one more block of rows, which the last of `below` reaches."""
        blocks = vectors.reshape(*self.diagonal.shape[:2], -1)
        level = matmul(self.diagonal, blocks)
        lower = matmul(self.below, blocks)
        level = level.at[:-1].add(matmul(self.below[:-1].mT, blocks[1:])).at[1:].add(lower[:-1])
        return jnp.vstack([level.reshape(vectors.shape), lower[-1]])

    def solve_past_first_block(self, shift: Array, vectors: Array) -> Array:
        """Return (shift − A)⁻¹ times the vectors, where A lacks the first block's rows and columns.

        The shift must lie outside A's spectrum, so that elimination needs no pivots between blocks.
        """
        blocks, rank, _ = self.diagonal.shape
        identity = jnp.eye(rank, dtype=vectors.dtype)
        zeros = jnp.zeros((rank, rank), vectors.dtype)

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
    """Return orthonormal columns: the first two blocks of unit vectors, and then a block for each shift.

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
            # Without the barriers, XLA folds the transposes into products that take four times as long.
            shares = lax.optimization_barrier(lax.optimization_barrier(matmul(basis, new)).T)
            new = jnp.linalg.qr(new - lax.optimization_barrier(matmul(shares, basis)).T)[0]
        return lax.dynamic_update_slice_in_dim(basis, new.T, (step + 2) * rank, 0)

    start = jnp.eye((len(shifts) + 2) * rank, blocks * rank, dtype=dtype).at[2 * rank :].set(0)
    return lax.fori_loop(0, len(shifts), extend, start).T


def rows_needed(size: int, rank: int, k: int) -> int:
    """Return how many rows of the band matrix hold its top k eigenvectors.

    They die out within V^⅓ rows or so. The constants keep a margin at small V and r.
    """
    reach = size ** (1 / 3) * (2.9 * k ** (2 / 3) + 4 * rank ** (2 / 3) + 6)
    return min(size, max(math.ceil(reach), k) + 4 * rank + 16)


def shifts_for(size: int, rank: int, k: int, order: Order) -> np.ndarray | None:
    """Return shifts past the edge of G's spectrum, or None where their space would save little.

    Most lie as far above the edge as the k-th eigenvalue lies below it. The others spread out to where a
    strong signal may put an eigenvalue. Their number has a margin over what reaches round-off.
    """
    edge = 2 * size**0.5
    spacing = size ** (-1 / 6)
    depth = spacing * (1.5 * np.pi * (k + 4 * rank)) ** (2 / 3)
    far = depth * 2.0 ** np.arange(1, np.log2(2 * edge / depth))
    shifts = edge + np.concatenate([np.full(12 + ceil_div(5 * k, rank), depth), far])
    shifts = np.concatenate([shifts, -shifts]) if order == "magnitude" else shifts
    return shifts if 1.6 * rank * (len(shifts) + 2) < rows_needed(size, rank, k) else None


def solved_size(size: int, rank: int, k: int, order: Order) -> int:
    """Return the size of the dense eigenproblem that a draw comes down to."""
    shifts = shifts_for(size, rank, k, order)
    return rows_needed(size, rank, k) if shifts is None else rank * (len(shifts) + 2)


def draw_band(key: Array, size: int, rank: int, rows: int, dtype: jnp.dtype) -> Float[Array, "row band"]:
    """Draw G's band form, whose cell (i + j, i) is entry (i, j). More rows leave earlier ones unchanged."""

    def draw_row(row: Array) -> Array:
        normal_key, chi_key = jax.random.split(jax.random.fold_in(key, row))
        freedom = (size - rank - row).astype(jnp.float32)
        chi = jnp.sqrt(jax.random.chisquare(chi_key, jnp.maximum(freedom, 1), dtype=jnp.float32))
        entries = jnp.append(jax.random.normal(normal_key, (rank,), jnp.float32).at[0].multiply(2**0.5), chi)
        return jnp.where(row + jnp.arange(rank + 1, dtype=jnp.int32) < size, entries, 0)

    return jax.vmap(draw_row)(jnp.arange(rows, dtype=jnp.int32)).astype(dtype)


def _lift_to_words(key: Array, basis: Array, coordinates: Array) -> Array:
    """Return the vectors with these coordinates along `basis`, then along random orthogonal directions."""
    size, rank = basis.shape

    def draw_direction(number: Array) -> Array:
        entries = jax.random.normal(jax.random.fold_in(key, number), (size,), jnp.float32)
        return entries.astype(basis.dtype) / size**0.5

    drawn = lax.map(draw_direction, jnp.arange(len(coordinates) - rank, dtype=jnp.int32)).T
    if size < 4 * len(coordinates):
        return matmul(_qr(jnp.hstack([basis, drawn]))[0], coordinates)
    # So few columns are nearly orthogonal, and Cholesky's method does as well, with no copy of them.
    across = matmul(basis.T, drawn)
    products = jnp.block([[matmul(basis.T, basis), across], [across.T, matmul(drawn.T, drawn)]])
    weights = matmul(sequential_on_cpu(_inverse_root)(products), coordinates)
    return matmul(basis, weights[:rank]) + matmul(drawn, weights[rank:])


def _inverse_root(products: Array) -> Array:
    triangle = jnp.linalg.cholesky(products, upper=True)
    return jax.scipy.linalg.solve_triangular(triangle, jnp.eye(len(triangle), dtype=triangle.dtype))


def _qr(columns: Array) -> tuple[Array, Array]:
    """Return the QR factors, with no negative entry on R's diagonal. Only then is a Gaussian's Q uniform."""
    frame, triangle = sequential_on_cpu(jnp.linalg.qr)(columns)
    signs = jnp.where(jnp.diagonal(triangle) < 0, -1, 1)
    return frame * signs[None], triangle * signs[:, None]


def banded_spectrum(
    key: Array,
    basis: Float[Array, "word feature"],
    core: Float[Array, "feature feature"],
    noise: ArrayLike,
    k: int,
    order: Order,
) -> Spectrum:
    """Draw the top k ≤ V − r eigenpairs of QΘQᵀ + σG. `valid` says whether the rows were enough."""
    size, rank = basis.shape
    band_key, frame_key = jax.random.split(key)
    rows = rows_needed(size, rank, k)
    shifts = shifts_for(size, rank, k, order)
    padded = ceil_div(rows, rank) * rank
    matrix = BandMatrix.of(draw_band(band_key, size, rank, padded, basis.dtype))
    if shifts is None:
        space = jnp.eye(padded, rows, dtype=basis.dtype)
        noise_part = matrix.product(space)[:rows]
    else:
        space = sequential_on_cpu(partial(outer_space, shifts=shifts))(matrix)
        noise_part = matmul(space.T, matrix.product(space)[:padded])
    all_values, rotation = dense_eigh((noise_part * noise).at[:rank, :rank].add(core))
    values, chosen = leading(all_values, k, order)
    vectors = matmul(space, rotation[:, chosen])
    # Their signs decide how they meet the random directions, and must not be left to the device.
    vectors *= jnp.where(vectors.sum(0, keepdims=True) < 0, -1, 1)

    images = (matrix.product(vectors) * noise).at[:rank].add(matmul(core, vectors[:rank]))
    residuals = jnp.linalg.norm(images.at[:padded].add(-vectors * all_values[None, chosen]), axis=0)
    allowed = TOLERANCE * noise * size**0.5 + 4 * rank_tolerance(values.dtype) * jnp.abs(all_values).max()
    # Past its first r, the band's basis is uniformly random, so only the angles between the rests matter.
    lifted = _lift_to_words(frame_key, basis, jnp.vstack([vectors[:rank], _qr(vectors[rank:])[1]]))
    is_valid = (residuals <= allowed).all() & jnp.isfinite(all_values).all()
    return Spectrum(values, lifted, residuals, is_valid, order)
