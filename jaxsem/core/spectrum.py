"""Eigenpairs, and the word vectors that they give."""

from typing import TYPE_CHECKING

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from ..errors import one_of, require, whole
from .arrays import Numbers, Readable, floats, rank_tolerance
from .choices import ORDERS, Order


class Embedding(Readable):
    """A vector for each word. Training can add context vectors and biases.

    Attributes:
        vectors: The word vectors, with a row for each word.
        context: The context vectors, or None if the word vectors serve as these too.
        bias: Each word's bias, or None.
        context_bias: Each context's bias, or None.

    Examples:
        >>> import jaxsem
        >>> jaxsem.Embedding([[1, 0], [0, 1], [1, 1]]).vectors.shape
        (3, 2)
    """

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


class Spectrum(Readable):
    """The leading eigenpairs of a target. `eigenpairs` and a model's `spectrum` return it.

    Attributes:
        values: The eigenvalues, largest first by `order`. Those that are mere round-off are set to zero.
        vectors: The unit eigenvectors, as columns.
        residuals: ‖Tv − λv‖ for each pair if the solver iterates, and otherwise zero.
        valid: False if the solver failed or did not converge.
        order: Whether the eigenvalues are ranked by "value" or by "magnitude".

    Examples:
        >>> import jaxsem
        >>> spectrum = jaxsem.eigenpairs([[4.0, 0.0], [0.0, 9.0]])
        >>> spectrum.values.tolist()
        [9.0, 4.0]
        >>> abs(spectrum.embedding(1).vectors).tolist()
        [[0.0], [3.0]]
    """

    values: Float[Array, " rank"]
    vectors: Float[Array, "word rank"]
    residuals: Float[Array, " rank"]
    valid: Bool[Array, ""]
    order: Order = eqx.field(static=True, default="value")

    def embedding(self, dim: int | None = None) -> Embedding:
        r"""The word vectors whose inner products come nearest to the target.

        $$w_{ik} = \sqrt{\max(\lambda_k, 0)}\; v_{ik}$$

        In the order "magnitude", |λ| takes the place of max(λ, 0).

        Args:
            dim: How many coordinates to keep. By default there is one for each eigenpair.

        Returns:
            An `Embedding` with `dim` columns.
        """
        held = self.values.shape[-1]
        dim = held if dim is None else whole(f"With {held} eigenpairs, dim", dim, 1, held)
        weights = sort_key(self.values[:dim], self.order)
        # Two `where`s keep the gradient finite at zero.
        roots = jnp.where(weights > 0, jnp.sqrt(jnp.where(weights > 0, weights, 1)), 0)
        vectors = self.vectors[:, :dim] * roots[None]
        # A word that is all round-off has no direction for a cosine to use. Its gradient is real, and stays.
        lengths = jnp.abs(vectors).max(1, keepdims=True)
        is_nil = lengths < rank_tolerance(vectors.dtype) * lengths.max()
        return Embedding(vectors - jnp.where(is_nil, jax.lax.stop_gradient(vectors), 0))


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
