"""One choice among the word and context vectors that give the same scores."""

import jax
import jax.numpy as jnp

from ..core.arrays import matmul
from ..core.spectrum import Embedding


@jax.jit
def balanced(embedding: Embedding) -> Embedding:
    """The same scores from the vectors of least norm, with their coordinates in order of importance.

    A loss sees only wᵢ·cⱼ + bᵢ + b′ⱼ. So training is free to stretch word vectors against context vectors,
    and to shift both against the biases, which distorts the distances that analogies are scored by.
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
        word_mean, context_mean = words.mean(0), contexts.mean(0)
        bias = bias + matmul(words - word_mean / 2, context_mean)
        context_bias = context_bias + matmul(contexts - context_mean / 2, word_mean)
        words, contexts = words - word_mean, contexts - context_mean
    (word_basis, word_part), (context_basis, context_part) = jnp.linalg.qr(words), jnp.linalg.qr(contexts)
    left, values, right = jnp.linalg.svd(matmul(word_part, context_part.T))
    roots = jnp.sqrt(values)
    return Embedding(
        matmul(word_basis, left * roots), matmul(context_basis, right.T * roots), bias, context_bias
    )
