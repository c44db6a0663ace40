"""Accuracy with a softmax in place of the nearest word, so that it has a gradient."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from ..core.arrays import at_least_float32, matmul, power_of_two
from ..core.choices import ProtocolName
from ..core.questions import Questions, Scores
from .protocols import COSMUL_EPSILON

BLOCK_CELLS = 2**22  # questions × words


def _merits(protocol: ProtocolName, vectors: Array, prompts: Array) -> Array:
    """How good an answer each word is. Except for cosmul, that is a constant less its squared distance."""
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
    """Each question earns the share of softmax(merit / temperature) that falls on its answers."""
    vectors = at_least_float32(vectors)
    lengths = jnp.abs(jax.lax.stop_gradient(vectors)).max(None if protocol == "nearest" else 1, keepdims=True)
    vectors, temperature = vectors / power_of_two(lengths), temperature.astype(vectors.dtype)
    size, width = vectors.shape
    own_words = jnp.hstack([questions.prompts, questions.excluded])

    def by_family(values: Array) -> Array:
        return jax.ops.segment_sum(values, questions.family, len(questions.total))

    def marked(words: Array) -> Array:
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
            allowed = None if protocol == "nearest" else ~marked(own)
            shares = jax.nn.softmax(_merits(protocol, scaled, own[:3]) / temperature, where=allowed)
            return jnp.where(marked(answers), shares, 0).sum()

        block = min(len(own_words), max(1, BLOCK_CELLS // size))
        credits = jax.lax.map(credit, (own_words, questions.answers), batch_size=block)
        return by_family(questions.weight.astype(credits.dtype) * credits)

    return Scores(jax.lax.map(correct, dims), by_family(questions.weight), questions.total)
