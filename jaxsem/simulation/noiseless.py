"""Finds where round-off would decide an accuracy, since no noise keeps eigenvalues or words apart."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from ..core.arrays import band_tolerance
from ..core.types import Questions
from ..scoring.kernels import tie_tolerance

# The questions that are searched for false ties, and the most questions × words for that.
FEWEST_PROBES = 8
MOST_PROBES = 64
PROBE_CELLS = 2**24
# Words that truly coincide are no further apart than this share of the tolerance for ties.
TRUE_TIE = 1e-3
GOLDEN_RATIO = (1 + 5**0.5) / 2


def cuts_band(weights: Float[Array, " rank"], own_share: Array | float = 0.0) -> Bool[Array, " rank"]:
    """Return whether each of the descending eigenvalues is positive and equals the next.

    An eigenvalue's error follows its own size to the power `own_share`, and the largest for the rest.
    """
    scale = jnp.abs(weights) ** own_share * jnp.abs(weights[0]) ** (1 - own_share)
    gaps = weights - jnp.append(weights[1:], -jnp.inf)
    return (weights > 0) & (gaps <= band_tolerance(weights.dtype) * scale)


def has_false_ties(vectors: Float[Array, "word dim"], questions: Questions) -> Bool[Array, " dim"]:
    """Return for each K whether "nearest" ties an answer with a word that is measurably nearer or further.

    The tolerance would then decide the accuracy. It looks at an even sample of the questions.
    """
    count = int(np.clip(PROBE_CELLS // len(vectors), FEWEST_PROBES, MOST_PROBES))
    # Uneven steps keep the sample from following the order of the questions.
    shares = ((np.arange(count) + np.arange(count) * GOLDEN_RATIO % 1) / count).astype(np.float32)
    asked = jnp.cumsum(questions.weight)
    rows = jnp.searchsorted(asked, shares * asked[-1], "right", method="scan_unrolled")
    (a, b, c) = questions.prompts[rows].T
    answers = questions.answers[rows].max(1)
    vectors = vectors / jnp.abs(vectors).max()
    tolerances = tie_tolerance(vectors.dtype) * jnp.cumsum((vectors**2).mean(0))

    def add_dimension(distances: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        column, tolerance = step
        distances += ((column[b] - column[a] + column[c])[:, None] - column[None]) ** 2
        nearest = distances.min(1, keepdims=True)
        is_tied = distances <= nearest + tolerance
        is_apart = jnp.sqrt(distances) > jnp.sqrt(nearest) + jnp.sqrt(TRUE_TIE * tolerance)
        return distances, (is_tied[np.arange(count), answers] & (is_tied & is_apart).any(1)).any()

    start = jnp.zeros((count, len(vectors)), vectors.dtype)
    return jax.lax.scan(add_dimension, start, (vectors.T, tolerances))[1]
