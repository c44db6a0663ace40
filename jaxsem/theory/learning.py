"""Predict when plain gradient descent on ‖T − WWᵀ‖²/V learns each mode of T (Saxe et al., 2014)."""

from typing import TypeAlias

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from ..core.arrays import Numbers, band_tolerance, check_values, floats, matmul
from ..core.types import Embedding, Spectrum, vectors_of
from ..errors import require, require_type

StartVectors: TypeAlias = Embedding | Numbers
# The start slows a mode by about the share of its eigenvalue that a column's squared norm has.
LARGEST_START = 0.05
# A mode has a rival for its direction if the weaker of the two can reach this share of its eigenvalue early.
RIVAL_SHARE = 0.1
LARGEST_STEP = 0.25  # A mode that grows by more in one step follows no smooth curve.


def _logistic(spectrum: Spectrum, learning_rate: Numbers, start: StartVectors) -> tuple[Array, Array]:
    """Return each mode's half-way step, or NaN, and how much its log odds grow with a step."""
    require_type(spectrum, Spectrum, "a Spectrum, such as model.spectrum('pmi').")
    vectors = vectors_of(start, "jaxsem.align").astype(spectrum.values.dtype)
    values = spectrum.values
    require(spectrum.order == "value", 'The spectrum must have the order "value".')
    require(len(vectors) == len(spectrum.vectors), "The start and the spectrum must have the same words.")
    check_values("learning_rate", learning_rate, lambda rate: rate > 0, "above 0")
    rate = 4 * floats(learning_rate, values.dtype) / len(vectors)
    count = min(vectors.shape[1], len(values))
    overlaps = matmul(vectors.T, spectrum.vectors)
    growth_rates = 2 * jnp.log1p(rate * jnp.maximum(values, 0))
    # Stronger modes take their directions first, so a mode grows from what they leave of its start.
    free_weights = jnp.diagonal(jnp.linalg.qr(overlaps[:, :count], mode="r")) ** 2
    steps = jnp.log(values[:count] / free_weights - 1) / growth_rates[:count]
    # What the rest of a weaker mode's start can have grown to, when a stronger one is half learned.
    contested = abs((overlaps**2).sum(0).at[:count].add(-free_weights))
    odds = (values / contested - 1)[None] * jnp.exp(-jnp.outer(steps, growth_rates))
    weights = jnp.triu(jnp.where(values[None] > 0, values[None] / (1 + odds), 0), 1)
    are_equal = jnp.triu(values[:count, None] - values[None] <= band_tolerance(values.dtype) * values[0], 1)
    is_hindered = (are_equal | (weights > RIVAL_SHARE * values[:count, None])).any(1)
    is_early = (are_equal | (weights > RIVAL_SHARE * values[None])).any(0)[:count]
    is_valid = ~is_hindered & ~is_early & (rate * values[0] < 1) & (rate * values[:count] < LARGEST_STEP)
    is_valid &= (vectors**2).sum(0).mean() < LARGEST_START * values[:count]
    return jnp.where(is_valid, steps, jnp.nan), growth_rates[:count]


def half_learned_step(
    spectrum: Spectrum, learning_rate: Numbers, start: StartVectors
) -> Float[Array, " rank"]:
    r"""Return the step at which "sgd" on a tied `L2` has learned half of each mode. No constant is fitted.

    $$n_k = \frac{\ln(\lambda_k / a_k - 1)}{2 \ln(1 + 4 \eta \lambda_k / V)}$$

    A mode's weight is ‖uᵀW‖² for its eigenvector u. It starts from a: the part that stronger modes leave
    free. The step is NaN for a mode whose eigenvalue is not positive, or so near another that the two compete
    for a direction, or under 20 times the start's mean squared column. It is NaN too if 4ηλ/V is above ¼,
    or the rate unstable.

    Args:
        spectrum: The target's leading eigenpairs. Give more than the start has columns, to show any rivals.
        learning_rate: The rate η, as `train` takes it.
        start: The vectors before the first step, such as the `start` of a `Training`.

    Returns:
        A step for each of the start's columns, strongest mode first.

    Examples:
        >>> import jaxsem
        >>> spectrum = jaxsem.eigenpairs([[4.0, 0.0], [0.0, 1.0]])
        >>> jaxsem.theory.half_learned_step(spectrum, 0.01, [[0.001, 0], [0, 0.001]]).round().tolist()
        [99.0, 349.0]
    """
    return _logistic(spectrum, learning_rate, start)[0]


def learning_curves(spectrum: Spectrum, learning_rate: Numbers, start: StartVectors, steps: Numbers) -> Array:
    r"""Return each mode's weight over its eigenvalue, during "sgd" on a tied `L2`.

    $$\frac{1}{1 + (1 + 4 \eta \lambda_k / V)^{2 (n_k - n)}}$$

    Args:
        spectrum: The target's leading eigenpairs.
        learning_rate: The rate η, as `train` takes it.
        start: The vectors before the first step.
        steps: The steps n.

    Returns:
        A row for each step. A mode is NaN where `half_learned_step` is.

    Examples:
        >>> import jaxsem
        >>> curves = jaxsem.theory.learning_curves(jaxsem.eigenpairs([[4.0]]), 0.01, [[0.001]], [40, 51, 60])
        >>> [round(share, 1) for share in curves[:, 0].tolist()]
        [0.0, 0.5, 0.9]
    """
    halfway, growth_rates = _logistic(spectrum, learning_rate, start)
    column = floats(steps, growth_rates.dtype).reshape(-1, 1)
    return jax.nn.sigmoid(growth_rates[None] * (column - halfway[None]))
