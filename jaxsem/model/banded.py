"""The top of a noisy PMI's spectrum, drawn without its matrix.

The law of Gaussian noise G does not change under rotation, if its diagonal has variance 2. Block Lanczos from
the r columns of Q then turns T = QΘQᵀ + σG into a band matrix whose entries have known laws (Bloemendal and
Virág, Limits of spiked random matrices II). Its top eigenvectors live in its first rows, and the rest of its
basis is uniformly random.
"""

import math

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, ArrayLike, Float

from ..core.arrays import matmul, rank_tolerance
from ..core.batching import in_turn_on_cpu
from ..core.choices import Order
from ..core.spectrum import Spectrum, leading
from ..linalg.solvers.eigh import dense_eigh

# The residual that cutting the band short may leave, as a fraction of σ√V.
TOLERANCE = 1e-3


def rows_needed(size: int, rank: int, k: int) -> int:
    """The top eigenvectors die out within V^⅓ rows or so. The last term keeps a margin at small V."""
    reach = size ** (1 / 3) * (2.9 * k ** (2 / 3) + 4 * rank ** (2 / 3))
    return min(size, max(math.ceil(reach), k) + 4 * rank + 16)


def draw_band(key: Array, size: int, rank: int, rows: int, dtype: jnp.dtype) -> Float[Array, "row band"]:
    """Entry (i, j) is the cell (i + j, i) of G's band form. More rows leave the earlier ones as they are."""

    def draw_row(row: Array) -> Array:
        normal_key, chi_key = jax.random.split(jax.random.fold_in(key, row))
        freedom = (size - rank - row).astype(jnp.float32)
        chi = jnp.sqrt(jax.random.chisquare(chi_key, jnp.maximum(freedom, 1), dtype=jnp.float32))
        entries = jnp.append(jax.random.normal(normal_key, (rank,), jnp.float32).at[0].multiply(2**0.5), chi)
        return jnp.where(row + jnp.arange(rank + 1) < size, entries, 0)

    return jax.vmap(draw_row)(jnp.arange(rows, dtype=jnp.int32)).astype(dtype)


def _lower_block(band: Array, rows: Array, columns: Array) -> Array:
    below = rows[:, None] - columns
    return jnp.where((below >= 0) & (below < band.shape[1]), band.at[columns, below].get(mode="clip"), 0)


def _lifted(key: Array, basis: Array, coordinates: Array) -> Array:
    """The vectors with these coordinates along `basis`, and then along random directions orthogonal to it."""
    size, rank = basis.shape

    def draw_direction(number: Array) -> Array:
        return (
            jax.random.normal(jax.random.fold_in(key, number), (size,), jnp.float32).astype(basis.dtype)
            / size**0.5
        )

    drawn = lax.map(draw_direction, jnp.arange(len(coordinates) - rank, dtype=jnp.int32)).T
    if size < 4 * len(coordinates):
        return matmul(_qr(jnp.hstack([basis, drawn]))[0], coordinates)
    # So few columns are nearly orthogonal, and Cholesky's method does as well, with no copy of them.
    across = matmul(basis.T, drawn)
    products = jnp.block([[matmul(basis.T, basis), across], [across.T, matmul(drawn.T, drawn)]])
    weights = matmul(in_turn_on_cpu(_inverse_root)(products), coordinates)
    return matmul(basis, weights[:rank]) + matmul(drawn, weights[rank:])


def _inverse_root(products: Array) -> Array:
    triangle = jnp.linalg.cholesky(products, upper=True)
    return jax.scipy.linalg.solve_triangular(triangle, jnp.eye(len(triangle), dtype=triangle.dtype))


def _qr(columns: Array) -> tuple[Array, Array]:
    """With no negative entry on the triangle's diagonal. Only so is a frame from Gaussian columns uniform."""
    frame, triangle = in_turn_on_cpu(jnp.linalg.qr)(columns)
    signs = jnp.where(jnp.diagonal(triangle) < 0, -1, 1)
    return frame * signs, triangle * signs[:, None]


def banded_spectrum(
    key: Array,
    basis: Float[Array, "word feature"],
    core: Float[Array, "feature feature"],
    noise: ArrayLike,
    k: int,
    order: Order,
) -> Spectrum:
    """The top k ≤ V − r eigenpairs of a draw of QΘQᵀ + σG. `valid` says whether the rows were enough."""
    (size, rank), (band_key, frame_key) = basis.shape, jax.random.split(key)
    rows = rows_needed(size, rank, k)
    band, index = (
        draw_band(band_key, size, rank, rows, basis.dtype) * noise,
        jnp.arange(rows, dtype=jnp.int32),
    )
    every_value, vectors = dense_eigh(_lower_block(band, index, index).at[:rank, :rank].add(core))
    values, chosen = leading(every_value, k, order)
    # Their signs decide how they meet the random directions, and must not be left to the device.
    vectors = vectors[:, chosen] * jnp.where(vectors[:, chosen].sum(0) < 0, -1, 1)

    # The rows that were left out see the last entries only.
    residuals = jnp.linalg.norm(
        matmul(_lower_block(band, rows + index[:rank], index[-rank:]), vectors[-rank:]), axis=0
    )
    allowed = TOLERANCE * noise * size**0.5 + 4 * rank_tolerance(values.dtype) * jnp.abs(every_value).max()
    # Past its first r, the band's basis is uniformly random, so only the angles between the rests matter.
    lifted = _lifted(frame_key, basis, jnp.vstack([vectors[:rank], _qr(vectors[rank:])[1]]))
    return Spectrum(
        values, lifted, residuals, (residuals <= allowed).all() & jnp.isfinite(every_value).all(), order
    )
