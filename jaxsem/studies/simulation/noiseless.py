"""Scoring where no noise keeps eigenvalues or words apart, so that round-off could decide the result."""

from collections.abc import Callable
from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from ...analogy.protocols import tie_tolerance
from ...core.arrays import band_tolerance
from ...core.choices import ProtocolName
from ...core.questions import Questions, Scores

Scorer = Callable[[Array, tuple[int, ...]], Scores]
# The questions that are searched for false ties, and the most questions × words for that.
FEWEST_PROBES, MOST_PROBES, PROBE_CELLS = 8, 64, 2**24
# Words that truly coincide are no further apart than this share of the tolerance for ties.
TRUE_TIE = 1e-3
GOLDEN_RATIO = (1 + 5**0.5) / 2


def cuts_band(weights: Float[Array, " rank"], are_products: Array | bool) -> Bool[Array, " rank"]:
    """Whether each of the descending eigenvalues is positive and equals the next.

    A solver's error follows the largest eigenvalue. Small ones that are products of a few factors are known
    better than that.
    """
    scale = jnp.where(are_products, jnp.sqrt(jnp.abs(weights)) * jnp.sqrt(jnp.abs(weights[0])), weights[0])
    gaps = weights - jnp.append(weights[1:], -jnp.inf)
    return (weights > 0) & (gaps <= band_tolerance(weights.dtype) * scale)


def whole_bands(is_cut: Bool[Array, " rank"]) -> Int[Array, " rank"]:
    """For each K, the most dimensions up to K that cut no band. Only those have a unique embedding."""
    return jax.lax.cummax(jnp.where(is_cut, 0, jnp.arange(1, len(is_cut) + 1, dtype=jnp.int32)))


def scores_at(
    score: Scorer,
    vectors: Array,
    questions: Questions,
    protocol: ProtocolName,
    dims: tuple[int, ...],
    used: Int[Array, " dim"],
) -> Scores:
    """The scores at the traced dimensions `used`, each of which is at most its entry in `dims`."""

    def cut_to(dim: Array) -> Array:
        return jnp.where(jnp.arange(dims[-1], dtype=jnp.int32)[None] < dim, vectors, 0)

    scores = score(cut_to(used[-1]), dims)
    if len(dims) == 1:
        return scores
    scored = jnp.minimum(np.array(dims, np.int32), used[-1])
    places = (scored[None] < used[:, None]).sum(1)
    correct, is_missing = scores.correct[places], scored[places] != used
    if dims[-1] == len(dims):  # Only the dimension 0 can be missing, which needs no second scorer.
        guessed = _guessed(questions, len(vectors) - 3 * (protocol != "nearest"))
        return replace(scores, correct=jnp.where(is_missing[:, None], guessed[None], correct))

    def add_missing(state: tuple[Array, Array]) -> tuple[Array, Array]:
        correct, is_missing = state
        dim = used[is_missing.argmax()]
        found = score(cut_to(dim), dims[-1:]).correct
        return jnp.where((used == dim)[:, None], found, correct), is_missing & (used != dim)

    correct, _ = jax.lax.while_loop(lambda state: state[1].any(), add_missing, (correct, is_missing))
    return replace(scores, correct=correct)


def _guessed(questions: Questions, candidates: int) -> Float[Array, " family"]:
    """What each family earns if all candidates tie."""
    credits = questions.weight * (questions.answers >= 0).sum(1, dtype=jnp.float32) / max(candidates, 1)
    return jax.ops.segment_sum(credits, questions.family, len(questions.total))


def has_false_ties(vectors: Float[Array, "word dim"], questions: Questions) -> Bool[Array, " dim"]:
    """At each K, whether under "nearest" an answer ties with a word that is measurably nearer or further.

    The tolerance would then decide the accuracy. It looks at an even sample of the questions.
    """
    count = int(np.clip(PROBE_CELLS // len(vectors), FEWEST_PROBES, MOST_PROBES))
    # Uneven steps keep the sample from following the order of the questions.
    shares = ((np.arange(count) + np.arange(count) * GOLDEN_RATIO % 1) / count).astype(np.float32)
    asked = jnp.cumsum(questions.weight)
    rows = jnp.searchsorted(asked, shares * asked[-1], "right", method="scan_unrolled")
    (a, b, c), answers = questions.prompts[rows].T, questions.answers[rows].max(1)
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
