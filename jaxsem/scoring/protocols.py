"""How each protocol ranks candidate words, and which of them tie."""

from functools import reduce
from typing import NamedTuple

import jax.numpy as jnp
from jax.typing import DTypeLike
from jaxtyping import Array, Float, Int

from ..core.arrays import rows_at
from ..core.choices import ProtocolName

COSMUL_EPSILON = 1e-3  # Levy and Goldberg's


def tie_tolerance(dtype: DTypeLike) -> float:
    """Words tie when their squared distances differ by less than this fraction of the mean squared norm."""
    return 1e-13 if jnp.dtype(dtype) == jnp.float64 else 1e-5


def similarities(
    protocol: ProtocolName,
    products: Float[Array, "asked word"],
    norms: Float[Array, " word"],
    asked_norms: Float[Array, " asked"],
    mean_norm: Float[Array, ""],
    asked: Int[Array, " asked"],
) -> Float[Array, "asked word"]:
    """From dot products and squared norms, the cosines, or for `nearest` what stands in their place.

    A word's cosine with itself is NaN, which rules it out wherever it is asked. `asked` gives their places.
    """
    if protocol == "nearest":
        # Combined as b − a + c, these are minus the squared distance, but for a term that all words share.
        return 2 * products - norms[None]

    def inverse_length(norms: Array) -> Array:
        # Where a word's first coordinates are mere round-off beside its later ones, they have no direction.
        has_direction = norms > tie_tolerance(norms.dtype) ** 2 * mean_norm
        return jnp.where(has_direction, 1 / jnp.sqrt(jnp.where(has_direction, norms, 1)), 0)

    cosines = products * inverse_length(asked_norms)[:, None] * inverse_length(norms)[None]
    return cosines.at[jnp.arange(len(asked)), asked].set(jnp.nan, mode="drop", wrap_negative_indices=False)


def least_that_ties(protocol: ProtocolName, best: Array, mean_norm: Array) -> Array:
    """No word of a lower merit ties with one of the merit `best`. It errs on the low side."""
    tolerance = tie_tolerance(best.dtype)
    if protocol == "cosmul":
        return best - tolerance / COSMUL_EPSILON * (2 + best)
    return best - 2 * tolerance * (mean_norm if protocol == "nearest" else 1) - 1e-6 * jnp.abs(best)


class Ranking(NamedTuple):
    """Some candidate words as answers to a block of questions, at one dimension.

    Attributes:
        similarities: of the words that are asked to the candidates.
        prompts: each question's positions among the words that are asked. For `nearest`, that may be the one
            of b − a + c itself.
        variants: other spellings of a question's words, among the candidates. The cosine protocols rule them
            out.
        mean_norm: the mean squared norm of the whole vocabulary.
    """

    protocol: ProtocolName
    similarities: Array
    prompts: Array
    variants: Array
    mean_norm: Array

    def merits(self, words: Int[Array, "question n"] | None = None) -> tuple[Array, Array]:
        """How good an answer each candidate or each of `words` is, and the best merit that it ties with."""
        if words is None:
            parts = [rows_at(self.similarities, rows) for rows in self.prompts.T]
            words = jnp.arange(self.similarities.shape[1], dtype=jnp.int32)[None]
        else:
            parts = [self.similarities.at[rows[:, None], words].get(mode="clip") for rows in self.prompts.T]
        tolerance = tie_tolerance(self.similarities.dtype)
        if self.protocol == "nearest":
            merit = parts[0] if len(parts) == 1 else parts[1] - parts[0] + parts[2]
            return merit, merit + tolerance * self.mean_norm
        (a, b, c), slack = parts, tolerance / 2  # between unit vectors, squared distance is 2 − 2·cosine
        if self.protocol == "cosadd":
            merit = b - a + c
            lenient = merit + slack
        else:
            merit = (1 + b) * (1 + c) / (1 + a + 2 * COSMUL_EPSILON)
            lenient = (1 + b + slack) * (1 + c + slack) / (1 + a - slack + 2 * COSMUL_EPSILON)
        allowed = reduce(
            jnp.logical_and, [words != column[:, None] for column in self.variants.T], ~jnp.isnan(merit)
        )
        return jnp.where(allowed, merit, -jnp.inf), jnp.where(allowed, lenient, jnp.nan)


def each_once(words: Int[Array, "question n"]) -> Int[Array, "question n"]:
    """With −1 in place of a word's repeats."""
    if words.shape[1] > 8:  # Sorting finds the repeats among many, where comparing all pairs costs n².
        words = jnp.sort(words, 1)
        return jnp.where(jnp.diff(words, axis=1, prepend=-1) == 0, -1, words)
    return jnp.where(jnp.tril(words[:, :, None] == words[:, None, :], -1).any(-1), -1, words)
