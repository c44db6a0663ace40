"""Spectra of Kronecker products and of low-rank matrices, from their small parts."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..core.arrays import matmul, pad_to, rank_tolerance
from ..core.batching import in_turn_on_cpu
from ..core.choices import Order
from ..core.spectrum import Spectrum, direct_spectrum, leading
from ..linalg.solvers.eigh import dense_eigh
from . import grid


@jax.custom_jvp
def small_eigh(matrix: Float[Array, "n n"]) -> tuple[Float[Array, " n"], Float[Array, "n n"]]:
    """`eigh`, descending, with each vector's first large entry positive.

    Its derivative stays finite at repeated eigenvalues, by holding the basis of their band fixed.
    """
    values, vectors = dense_eigh(-(matrix + matrix.T) / 2)
    # A diagonal matrix keeps the unit vectors on every backend, even where its entries repeat.
    diagonal = jnp.diagonal(matrix)
    is_diagonal = (matrix == jnp.diag(diagonal)).all()
    ranking = jnp.argsort(-diagonal, stable=True)
    values = jnp.where(is_diagonal, diagonal[ranking], -values)
    vectors = jnp.where(is_diagonal, jnp.eye(len(matrix), dtype=matrix.dtype)[:, ranking], vectors)
    pivot = jnp.argmax(jnp.abs(vectors) > 0.3 * jnp.abs(vectors).max(0), axis=0)
    return values, vectors * jnp.sign(jnp.take_along_axis(vectors, pivot[None], 0))


@small_eigh.defjvp
def _small_eigh_jvp(
    primals: tuple[Array], tangents: tuple[Array]
) -> tuple[tuple[Array, Array], tuple[Array, Array]]:
    values, vectors = small_eigh(*primals)
    change = matmul(vectors.T, matmul(tangents[0], vectors))
    gaps = values - values[:, None]
    apart = jnp.abs(gaps) > rank_tolerance(values.dtype) * jnp.abs(values).max()
    rotation = jnp.where(apart, change / jnp.where(apart, gaps, 1), 0)
    return (values, vectors), (jnp.diagonal(change), matmul(vectors, rotation))


def kronecker(parts: Float[Array, "attribute level ..."]) -> Float[Array, "word ..."]:
    """The Kronecker product of one vector an attribute, for each index of the trailing axes."""
    product = parts[0]
    for part in parts[1:]:
        product = (product[:, None] * part).reshape(-1, *part.shape[1:])
    return product


def kronecker_spectrum(factors: Array, k: int, order: Order) -> Spectrum:
    attributes, levels, _ = factors.shape
    factor_values, factor_vectors = jax.vmap(small_eigh)(factors)
    values, chosen = leading(kronecker(factor_values), k, order)
    columns = grid.digits(chosen, levels, attributes).T
    return direct_spectrum(values, kronecker(jnp.take_along_axis(factor_vectors, columns[:, None], 2)), order)


def on_orthonormal_basis(features: Array, core: Array, orthogonal: bool) -> tuple[Array, Array]:
    """Q and Θ such that F C Fᵀ = Q Θ Qᵀ. `orthogonal` promises FᵀF = V·I, which saves a QR decomposition."""
    size = len(features)
    if orthogonal:
        return features / size**0.5, core * size
    # The basis holds no parameter, so it needs no derivative, which a rank-deficient QR lacks.
    basis, triangle = in_turn_on_cpu(jnp.linalg.qr)(jax.lax.stop_gradient(features))
    return basis, matmul(triangle, matmul(core, triangle.T))


def low_rank_spectrum(basis: Array, core: Array, k: int, order: Order) -> Spectrum:
    """The spectrum of Q Θ Qᵀ, for orthonormal columns Q."""
    size = len(basis)
    values, vectors = small_eigh(core)
    padded = min(size, len(values) + k)
    values, chosen = leading(pad_to(values, padded), k, order)
    return direct_spectrum(values, matmul(basis, pad_to(vectors, padded, axis=1)[:, chosen]), order)
