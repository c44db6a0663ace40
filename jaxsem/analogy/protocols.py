"""How each protocol ranks candidate words, and how tied words share the credit."""

from functools import reduce

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ..core.choices import ProtocolName

# Words tie when their squared distances differ by less than this fraction of the mean squared norm.
TIE_TOLERANCE = 1e-5
COSMUL_EPSILON = 1e-3  # Levy and Goldberg's


def tied_nearest(
    protocol: ProtocolName,
    products: Float[Array, "asked word"],
    norms: Float[Array, " word"],
    shares: Float[Array, " word"],
    asked: Int[Array, " asked"],
    prompts: Int[Array, "question 3"],
    own_words: Int[Array, "question own"],
) -> Array:
    """For each question, a mask of the words that tie for nearest.

    Args:
        products: dot products of the words in `asked` with all words.
        norms: all words' squared norms.
        shares: their weights in the mean squared norm.
        prompts: positions in `asked`.
        own_words: each question's own words, which the cosine protocols rule out.
    """
    mean_norm = (shares * norms).sum()
    if protocol == "nearest":
        a, b, c = (products[column] for column in prompts.T)
        cost = norms - 2 * (b - a + c)
        return cost <= cost.min(1, keepdims=True) + TIE_TOLERANCE * mean_norm

    # A vector that is all round-off has no direction.
    has_direction = norms > TIE_TOLERANCE**2 * mean_norm
    inverse = jnp.where(has_direction, 1 / jnp.sqrt(jnp.where(has_direction, norms, 1)), 0)
    cosines = products * inverse[asked][:, None] * inverse
    a, b, c = (cosines[column] for column in prompts.T)
    slack = TIE_TOLERANCE / 2  # between unit vectors, squared distance is 2 − 2·cosine
    if protocol == "cosadd":
        similarity = b - a + c
        lenient = similarity + slack
    else:
        similarity = (1 + b) * (1 + c) / (1 + a + 2 * COSMUL_EPSILON)
        lenient = (1 + b + slack) * (1 + c + slack) / (1 + a - slack + 2 * COSMUL_EPSILON)
    allowed = reduce(jnp.logical_and, [jnp.arange(len(norms)) != column[:, None] for column in own_words.T])
    return allowed & (lenient >= jnp.where(allowed, similarity, -jnp.inf).max(1, keepdims=True))


def share(tied: Array, words: Int[Array, "question n"]) -> Float[Array, " question"]:
    """The fraction of each question's tied words that are among `words`; −1 and repeats are ignored."""
    if words.shape[1] > 8:  # Sorting finds the repeats among many, where comparing all pairs costs n².
        words = jnp.sort(words, 1)
        repeated = jnp.diff(words, axis=1, prepend=-1) == 0
    else:
        repeated = jnp.tril(words[:, :, None] == words[:, None, :], -1).any(-1)
    hits = jnp.take_along_axis(tied, jnp.maximum(words, 0), 1) & (words >= 0) & ~repeated
    return hits.sum(1, dtype=jnp.float32) / jnp.maximum(tied.sum(1, dtype=jnp.float32), 1)
