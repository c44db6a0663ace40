"""Computes a smooth accuracy, in which a softmax over the candidates replaces the choice of the best one."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..core.arrays import at_least_float32, matmul, power_of_two
from ..core.choices import ProtocolName
from ..core.types import Questions, Scores
from .kernels import COSMUL_EPSILON

SMOOTH_CELLS = 2**22  # questions × words in one block


def _merits(protocol: ProtocolName, vectors: Array, prompts: Array) -> Array:
    """Return how good an answer each word is.

    Except for cosmul, that is a constant less its squared distance.
    """
    a, b, c = vectors[prompts]
    if protocol == "nearest":
        return 2 * matmul(vectors, b - a + c) - (vectors**2).sum(1)
    if protocol == "cosadd":
        return 2 * matmul(vectors, b - a + c)
    to_a, to_b, to_c = 1 + matmul(vectors[prompts], vectors.T)
    return to_b * to_c / (to_a + 2 * COSMUL_EPSILON)


@partial(jax.jit, static_argnums=0)
def smooth_scores(
    protocol: ProtocolName, vectors: Array, questions: Questions, dims: Array, temperature: Array
) -> Scores:
    """Return scores in which each question earns its answers' share of softmax(merit / temperature)."""
    vectors = at_least_float32(vectors)
    axis = None if protocol == "nearest" else 1
    lengths = jnp.abs(lax.stop_gradient(vectors)).max(axis, keepdims=True)
    vectors = vectors / power_of_two(lengths)
    temperature = temperature.astype(vectors.dtype)
    size, width = vectors.shape
    own_words = jnp.hstack([questions.prompts, questions.excluded])

    def by_family(values: Array) -> Array:
        return jax.ops.segment_sum(values, questions.family, len(questions.total))

    def as_mask(words: Array) -> Array:
        return jnp.zeros(size, bool).at[words].set(True, mode="drop", wrap_negative_indices=False)

    # Checkpoints keep the memory of a gradient to that of one block at one dimension.
    @jax.checkpoint
    def correct(dim: Array) -> Array:
        kept = jnp.where(jnp.arange(width, dtype=dim.dtype)[None] < dim, vectors, 0)
        norms = (kept**2).sum(1, keepdims=True)
        unit = norms.mean() if protocol == "nearest" else norms
        scaled = kept / jnp.sqrt(jnp.where(unit > 0, unit, 1))

        @jax.checkpoint
        def credit(question: tuple[Array, Array]) -> Array:
            own, answers = question
            allowed = None if protocol == "nearest" else ~as_mask(own)
            merits = _merits(protocol, scaled, own[:3])
            shares = jax.nn.softmax(merits / temperature, where=allowed)
            return jnp.where(as_mask(answers), shares, 0).sum()

        block = min(len(own_words), max(1, SMOOTH_CELLS // size))
        credits = lax.map(credit, (own_words, questions.answers), batch_size=block)
        return by_family(questions.weight.astype(credits.dtype) * credits)

    return Scores(lax.map(correct, dims), by_family(questions.weight), questions.total)
