"""Split an embedding's scores between word vectors, context vectors and biases."""

from functools import partial

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ..core.arrays import matmul, rank_tolerance, sequential_on_cpu
from ..core.types import Embedding

Decomposition = tuple[Array, Array, Array]


@partial(jax.jit, static_argnames="power")
def balanced(embedding: Embedding, weights: Array | None = None, power: float = 0.5) -> Embedding:
    """Return the vectors of least norm that give the same scores, with coordinates in order of importance.

    A loss sees only wᵢ·cⱼ + bᵢ + b′ⱼ. So training is free to stretch word vectors against context vectors,
    and to shift both against the biases, which distorts the distances that analogies are scored by.

    Args:
        weights: Positive weights, for each word's part in the mean and in the norm.
        power: The word vectors get the singular values to this power. Only a half gives the least norm.
    """
    embedding = _centred(embedding, weights)
    words = embedding.vectors
    contexts = embedding.context
    if contexts is None:
        return embedding
    scale = 1 if weights is None else jnp.sqrt(weights / weights.mean())[:, None]
    words, contexts, values = _balanced_factors(scale * words, scale * contexts)
    # Relative values keep both kinds of vector at about the same size.
    tilt = 1 if power == 0.5 else jnp.where(values > 0, values / values.mean(), 1)[None] ** (power - 0.5)
    return Embedding(
        words * tilt / scale,
        contexts / tilt / scale,
        embedding.bias,
        embedding.context_bias,
    )


def _svd_of_product(words: Array, contexts: Array) -> tuple[Array, Array, Array]:
    """Return U, V and the singular values of WCᵀ, without forming it."""
    word_basis, word_triangle = jnp.linalg.qr(words)
    context_basis, context_triangle = jnp.linalg.qr(contexts)
    left, values, right = jnp.linalg.svd(matmul(word_triangle, context_triangle.T))
    return matmul(word_basis, left), matmul(context_basis, right.T), values


@jax.custom_jvp
def _balanced_factors(words: Array, contexts: Array) -> tuple[Array, Array, Array]:
    """Return U√S, V√S and the diagonal of S, where WCᵀ = USVᵀ."""
    left, right, values = _svd_of_product(words, contexts)
    roots = jnp.sqrt(values)[None]
    return left * roots, right * roots, values


@_balanced_factors.defjvp
def _balanced_factors_jvp(
    primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Decomposition, Decomposition]:
    """Differentiate the SVD where JAX's rule gives NaN: at singular values that are equal, or that vanish.

    Between equal values the vectors are sheared and not rotated, which keeps the derivatives of all inner
    products exact. A column whose value vanishes has the derivative 0.
    """
    words, contexts = primals
    word_change, context_change = tangents
    left, right, values = _svd_of_product(words, contexts)
    roots = jnp.sqrt(values)
    tolerance = rank_tolerance(values.dtype) * values.max()

    def inverse(divisor: Array, is_usable: Array) -> Array:
        return jnp.where(is_usable, 1 / jnp.where(is_usable, divisor, 1), 0)

    # These are dZ·V and dZᵀ·U, for the change dZ of the product.
    on_right = matmul(word_change, matmul(contexts.T, right)) + matmul(words, matmul(context_change.T, right))
    on_left = matmul(context_change, matmul(words.T, left)) + matmul(contexts, matmul(word_change.T, left))
    change = matmul(left.T, on_right)

    gaps = values[None] - values[:, None]
    sums = values[None] + values[:, None]
    is_distinct = jnp.abs(gaps) > tolerance
    shear = inverse(roots[None] + roots[:, None], sums > tolerance)
    symmetric_part = (
        (change + change.T) / 2 * jnp.where(is_distinct, roots[None] * inverse(gaps, is_distinct), shear)
    )
    antisymmetric_part = (change - change.T) / 2 * roots[None] * inverse(sums, sums > tolerance)

    inverse_roots = inverse(roots, values > tolerance)[None]
    word_tangent = (
        matmul(left, symmetric_part + antisymmetric_part) + (on_right - matmul(left, change)) * inverse_roots
    )
    context_tangent = (
        matmul(right, symmetric_part - antisymmetric_part)
        + (on_left - matmul(right, change.T)) * inverse_roots
    )
    return (left * roots[None], right * roots[None], values), (
        word_tangent,
        context_tangent,
        jnp.diagonal(change),
    )


def _centred(embedding: Embedding, weights: Array | None) -> Embedding:
    """Move the mean vectors into the biases. Without biases, the means are part of the scores and stay."""
    if embedding.bias is None:
        return embedding

    def shifted(vectors: Array, bias: Array, others: Array) -> tuple[Array, Array]:
        mean = jnp.average(vectors, 0, weights)
        other_mean = jnp.average(others, 0, weights)
        return vectors - mean[None], bias + matmul(vectors - mean[None] / 2, other_mean)

    if embedding.context is None:
        words, bias = shifted(embedding.vectors, embedding.bias, embedding.vectors)
        return Embedding(words, None, bias)
    words, bias = shifted(embedding.vectors, embedding.bias, embedding.context)
    other_bias = embedding.bias if embedding.context_bias is None else embedding.context_bias
    contexts, context_bias = shifted(embedding.context, other_bias, embedding.vectors)
    return Embedding(words, contexts, bias, context_bias)


@jax.jit
@sequential_on_cpu  # Two batches that run at once can each wait for the other's core, for ever.
def balanced_if_finite(embedding: Embedding) -> Embedding:
    """Return `balanced`, or else the embedding as it is.

    LAPACK may print errors, or never return, when it is given NaN.
    """
    is_finite = jnp.isfinite(optax.tree.norm(embedding, squared=True))
    balanced_embedding = balanced(jax.tree.map(lambda leaf: jnp.where(is_finite, leaf, 0), embedding))
    return jax.tree.map(partial(jnp.where, is_finite), balanced_embedding, embedding)
