"""One choice among the word and context vectors that give the same scores."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import Array

from ..core.arrays import matmul
from ..core.spectrum import Embedding


@partial(jax.jit, static_argnames="power")
def balanced(embedding: Embedding, weights: Array | None = None, power: float = 0.5) -> Embedding:
    """The same scores from the vectors of least norm, with their coordinates in order of importance.

    A loss sees only wᵢ·cⱼ + bᵢ + b′ⱼ. So training is free to stretch word vectors against context vectors,
    and to shift both against the biases, which distorts the distances that analogies are scored by.

    Args:
        weights: positive, for each word's part in the mean and in the norm.
        power: of each singular value that goes to the word vectors. Only a half gives the least norm.
    """
    words, contexts, bias, context_bias = (
        embedding.vectors,
        embedding.context,
        embedding.bias,
        embedding.context_bias,
    )
    if contexts is None:
        return embedding
    if bias is not None and context_bias is not None:
        word_mean, context_mean = (jnp.average(each, 0, weights) for each in (words, contexts))
        bias = bias + matmul(words - word_mean / 2, context_mean)
        context_bias = context_bias + matmul(contexts - context_mean / 2, word_mean)
        words, contexts = words - word_mean, contexts - context_mean
    scale = 1 if weights is None else jnp.sqrt(weights / weights.mean())[:, None]
    (word_basis, word_part), (context_basis, context_part) = (
        jnp.linalg.qr(scale * each) for each in (words, contexts)
    )
    left, values, right = jnp.linalg.svd(matmul(word_part, context_part.T))
    # Relative values keep both kinds of vector at about the same size.
    roots, tilt = jnp.sqrt(values), jnp.where(values > 0, values / values.mean(), 1) ** (power - 0.5)
    return Embedding(
        matmul(word_basis, left * roots * tilt) / scale,
        matmul(context_basis, right.T * roots / tilt) / scale,
        bias,
        context_bias,
    )
