"""Eigenpairs, and the word vectors that they give."""

from typing import TYPE_CHECKING

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from .arrays import Numbers, floats, rank_tolerance
from .choices import ORDERS, Order
from .errors import one_of, require, whole


class Embedding(eqx.Module):
    """Word vectors, one a row. Training can add context vectors and biases."""

    vectors: Float[Array, "word dim"] = eqx.field(converter=floats)
    context: Float[Array, "word dim"] | None = None
    bias: Float[Array, " word"] | None = None
    context_bias: Float[Array, " word"] | None = None

    if TYPE_CHECKING:  # A type checker does not see the converter.

        def __init__(
            self,
            vectors: Numbers,
            context: Array | None = None,
            bias: Array | None = None,
            context_bias: Array | None = None,
        ) -> None: ...

    def __check_init__(self) -> None:
        require(self.vectors.ndim == 2, f"vectors must have shape (words, dim); got {self.vectors.shape}.")


class Spectrum(eqx.Module):
    """The leading eigenpairs of a target.

    Attributes:
        values: descending, by value or by magnitude as `order` says. Round-off is set to zero.
        vectors: unit eigenvectors, one a column.
        residuals: ‖Tv − λv‖ from the iterative solver; zero from direct methods.
        valid: False if the solver failed or did not converge.
    """

    values: Float[Array, " rank"]
    vectors: Float[Array, "word rank"]
    residuals: Float[Array, " rank"]
    valid: Bool[Array, ""]
    order: Order = eqx.field(static=True, default="value")

    def embedding(self, dim: int | None = None) -> Embedding:
        """The first `dim` coordinates √max(λ,0)·v, which minimise ‖T − WᵀW‖; √|λ|·v in magnitude order."""
        held = self.values.shape[-1]
        dim = held if dim is None else whole(f"With {held} eigenpairs, dim", dim, 1, held)
        weights = sort_key(self.values[:dim], self.order)
        # Two `where`s keep the gradient finite at zero.
        roots = jnp.where(weights > 0, jnp.sqrt(jnp.where(weights > 0, weights, 1)), 0)
        return Embedding(self.vectors[:, :dim] * roots)


def vectors_of(embedding: Embedding | Numbers, for_words: str) -> Array:
    """The word vectors of an embedding or an array. `for_words` is the function that takes `WordVectors`."""
    require(not isinstance(embedding, Spectrum), "Got a Spectrum. Give spectrum.embedding().")
    require(not hasattr(embedding, "words"), f"Got WordVectors. Give their .embedding, or use {for_words}.")
    return (embedding if isinstance(embedding, Embedding) else Embedding(embedding)).vectors


def sort_key(values: Array, order: Order) -> Array:
    return jnp.abs(values) if one_of("order", order, ORDERS) == "magnitude" else values


def leading(values: Array, k: int, order: Order) -> tuple[Float[Array, " k"], Int[Array, " k"]]:
    """The first k of `values`, with round-off set to zero, and where they stood."""
    negligible = jnp.abs(values) < rank_tolerance(values.dtype) * jnp.abs(values).max()
    values = jnp.where(negligible, 0, values)
    positions = jnp.argsort(-sort_key(values, order), stable=True)[:k]
    return values[positions], positions


def direct_spectrum(values: Array, vectors: Array, order: Order) -> Spectrum:
    """A spectrum from a direct method, whose only way to fail is NaN."""
    valid = jnp.isfinite(values).all() & jnp.isfinite(vectors.sum())
    return Spectrum(values, vectors, jnp.zeros_like(values), valid, one_of("order", order, ORDERS))
