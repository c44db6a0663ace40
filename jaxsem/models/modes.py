"""Compute spectra of Kronecker products and of low-rank matrices, from their small parts."""

import math
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.arrays import matmul, pad_to
from ..core.choices import Order
from ..core.types import Spectrum, direct_spectrum, leading
from ..linalg.eigen import dense_eigh, differentiable

# A square matrix for each attribute: stacked, or in a tuple if their sizes differ.
Factors: TypeAlias = Array | tuple[Array, ...]


@differentiable
def small_eigh(matrix: Float[Array, "n n"]) -> tuple[Float[Array, " n"], Float[Array, "n n"]]:
    """Return the eigenpairs in descending order, with each vector's first large entry positive."""
    values, vectors = dense_eigh(-(matrix + matrix.T) / 2)
    # A diagonal matrix keeps the unit vectors on every backend, even where its entries repeat.
    diagonal = jnp.diagonal(matrix)
    is_diagonal = (matrix == jnp.diag(diagonal)).all()
    ranking = jnp.argsort(-diagonal, stable=True)
    values = jnp.where(is_diagonal, diagonal[ranking], -values)
    vectors = jnp.where(is_diagonal, jnp.eye(len(matrix), dtype=matrix.dtype)[:, ranking], vectors)
    pivot = jnp.argmax(jnp.abs(vectors) > 0.3 * jnp.abs(vectors).max(0, keepdims=True), axis=0)
    return values, vectors * jnp.sign(jnp.take_along_axis(vectors, pivot[None], 0))


def place_values(levels: Sequence[int]) -> np.ndarray:
    return (math.prod(levels) // np.cumprod(levels)).astype(np.int32)


def digits(words: Array, levels: Sequence[int]) -> Array:
    """Return the words' rows in each factor of a Kronecker product, along a last axis.

    The first varies slowest.
    """
    shape = (1,) * words.ndim + (len(levels),)
    places = np.array(place_values(levels), words.dtype).reshape(shape)
    sizes = np.array(levels, words.dtype).reshape(shape)
    return words[..., None] // places % sizes


def kronecker(parts: Array | Sequence[Array]) -> Float[Array, "word ..."]:
    """Return the Kronecker product of one vector an attribute, for each index of the trailing axes."""
    product = parts[0]
    for part in parts[1:]:
        product = (product[:, None] * part[None]).reshape(-1, *part.shape[1:])
    return product


def log_kronecker(factors: Factors, rows: Array, columns: Array) -> Array:
    """Return the logarithm of these cells of the factors' Kronecker product."""
    left, right = (digits(words, [len(factor) for factor in factors]).T for words in (rows, columns))
    return reduce(
        add, (jnp.log(factor)[u[:, None], v] for factor, u, v in zip(factors, left, right, strict=True))
    )


def factor_eigensystems(factors: Factors) -> tuple[Factors, Factors]:
    """Return each factor's eigenvalues, and each factor's eigenvectors."""
    if isinstance(factors, tuple):
        values, vectors = zip(*map(small_eigh, factors), strict=True)
        return values, vectors
    return jax.vmap(small_eigh)(factors)


def kronecker_spectrum(factors: Factors, k: int, order: Order) -> Spectrum:
    factor_values, factor_vectors = factor_eigensystems(factors)
    values, chosen = leading(kronecker(factor_values), k, order)
    columns = digits(chosen, [len(factor) for factor in factors]).T
    parts = [vectors[:, column] for vectors, column in zip(factor_vectors, columns, strict=True)]
    return direct_spectrum(values, kronecker(parts), order)


def low_rank_spectrum(basis: Array, core: Array, k: int, order: Order) -> Spectrum:
    """Return the spectrum of Q Θ Qᵀ, for orthonormal columns Q."""
    size = len(basis)
    values, vectors = small_eigh(core)
    padded = min(size, len(values) + k)
    values, chosen = leading(pad_to(values, padded), k, order)
    return direct_spectrum(values, matmul(basis, pad_to(vectors, padded, axis=1)[:, chosen]), order)
