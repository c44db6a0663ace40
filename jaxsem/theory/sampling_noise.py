"""Compute the Gaussian noise that drawn pairs amount to in the binary model. The theory page derives it."""

import math
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from scipy import special

from ..core.arrays import Numbers, Values, check_values, namespace
from ..core.choices import MAX_PAIRS
from ..core.parsing import whole
from ..errors import require
from ..models.attribute import check_strengths
from ..models.count_slope import LARGEST_SUMMED_MEAN, SMALLEST_MEAN, SUMMED_TERMS
from ..models.modes import digits, place_values
from .noisy import accuracy_formula, one_model

PSEUDOCOUNT = 0.5
# For a Poisson count X of a large mean μ, these are the coefficients of 1, 1/μ, 1/μ², … in the mean and the
# variance of log((X + ½)/μ). They follow from Taylor's series and Poisson's central moments.
MEAN_SERIES = (0, 0, -1 / 24, -1 / 12, -223 / 960, -103 / 120, -32119 / 8064)
VARIANCE_SERIES = (0, 1, 1 / 2, 5 / 6, 9 / 4, 5999 / 720, 3757 / 96)
# The formula leaves out a bias, whose root mean square may be at most this share of the noise.
MOST_BIAS = 1 / 5
# The sums run over all 2^d cells of a row. With this many attributes, the counts alone fill 34 GB.
MOST_ATTRIBUTES = 16
# The search divides its range into so many steps, so many times. That finds the pairs to within 1e-5 of them.
SEARCH_STEPS = 48
SEARCH_ROUNDS = 4


def _checked(strengths: Numbers, name: str, value: Numbers) -> tuple[Array, Array]:
    strengths, value = one_model(strengths, name, value)
    require(
        len(strengths) <= MOST_ATTRIBUTES,
        f"The formula for drawn pairs sums over all 2^d words, so it takes at most {MOST_ATTRIBUTES} "
        f"attributes; got {len(strengths)}.",
    )
    check_strengths(strengths)
    return strengths, value


def equivalent_noise(
    strengths: Numbers, pairs: Numbers
) -> tuple[Float[Array, " attribute"], Float[Array, ""]]:
    r"""Find the model with Gaussian noise that acts as a corpus of drawn pairs, for `predicted_accuracy`.

    With N pairs, a cell is nearly a Poisson count X with the mean μ = 2N·P(i,j). Let m and v be the exact
    mean and variance of log(X + ½). With means over the cells of a row, and with no fitted constant,

    $$\sigma^2 = \langle v \rangle, \qquad s'_k = \tanh \langle m\, \alpha_{ik}\, \alpha_{jk} \rangle$$

    It describes the binary model at q = 1, with equally frequent words and the default pseudocount. What a
    constant and the attributes leave of m is a bias, which it does not describe. Both results are NaN where
    the root mean square of the bias passes σ/5, or its largest eigenvalue passes the threshold σ√V.
    `predicted_accuracy` then gives NaN too.

    Args:
        strengths: The strength of each attribute, for up to 16 attributes. They may be traced.
        pairs: The number of pairs N, from 1 to 10¹⁵. It may be traced, and need not be whole.

    Returns:
        The strengths s′, which shrink where counts are small, and the standard deviation σ of the noise.

    Examples:
        >>> from jaxsem import theory
        >>> strengths, noise = theory.equivalent_noise([0.5] * 8, pairs=1e7)
        >>> round(noise.item(), 2)
        0.18
        >>> round(theory.predicted_accuracy(strengths, noise, dims=32).item(), 2)
        0.99
    """
    strengths, pairs = _checked(strengths, "number of pairs", pairs)
    check_values(
        "pairs", pairs, lambda count: (count >= 1) & (count <= MAX_PAIRS), f"from 1 to {MAX_PAIRS:,}"
    )
    return _compiled_noise_formula(strengths, pairs)


def noise_formula(strengths: Values, pairs: Values) -> tuple[Values, Values]:
    """Return `equivalent_noise` of checked input. NumPy arrays stay on the host, and compile nothing."""
    xp = namespace(strengths)
    d = len(strengths)
    size = 2**d
    # Every row has the same cells, in another order. These are αᵢₖ·αⱼₖ in the first.
    bits = digits(xp.arange(size), [2] * d)
    signs = 1 - 2 * bits.astype(strengths.dtype)
    mean_count = 2 * pairs / float(size) ** 2
    rise, excess, variance = _log_count_moments(mean_count * xp.prod(1 + signs * strengths[None], 1))
    # log μ is exactly linear in the attributes. Where m is near it, their difference keeps more digits.
    is_dense = mean_count >= 1
    modes = _walsh_transform(xp.where(is_dense, excess, rise))
    bias = xp.where(bits.sum(1) > 1, modes, 0)
    signal = modes[place_values([2] * d)] + xp.where(is_dense, xp.arctanh(strengths), 0)
    # Round-off can take a strength of 0 below it.
    shrunk = xp.tanh(xp.where(signal < 0, 0, signal))
    noise = xp.sqrt(variance.mean())
    holds = (bias**2).sum() <= (MOST_BIAS * noise) ** 2
    # A mode of the bias that passes the threshold of the noise gets an eigenvector of its own.
    holds &= size * bias.max() <= noise * size**0.5
    return xp.where(holds, shrunk, xp.nan), xp.where(holds, noise, xp.nan)


_compiled_noise_formula = jax.jit(noise_formula)


def _walsh_transform(row: Values) -> Values:
    """Return a row's coefficient on the product of each set of attributes, in Kronecker order.

    V times these are the eigenvalues of the matrix whose first row it is.
    """
    for _ in range(len(row).bit_length() - 1):
        first, second = row.reshape(2, -1)
        row = namespace(row).stack([first + second, first - second], 1).ravel() / 2
    return row


def _log_count_moments(means: Values) -> tuple[Values, Values, Values]:
    """Return how far the mean of log(X + ½) lies above log ½ and above log μ, and its variance."""
    xp = namespace(means)
    means = xp.where(means < SMALLEST_MEAN, SMALLEST_MEAN, means)
    is_summed = means < LARGEST_SUMMED_MEAN
    summed_rise, summed_variance = _summed_moments(xp.where(is_summed, means, LARGEST_SUMMED_MEAN))
    inverse = 1 / xp.where(is_summed, LARGEST_SUMMED_MEAN, means)
    excess = _series(MEAN_SERIES, inverse)
    log_means = xp.log(means / PSEUDOCOUNT)
    return (
        xp.where(is_summed, summed_rise, log_means + excess),
        xp.where(is_summed, summed_rise - log_means, excess),
        xp.where(is_summed, summed_variance, _series(VARIANCE_SERIES, inverse)),
    )


def _summed_moments(means: Values) -> tuple[Values, Values]:
    """Return the mean and the variance of log(1 + 2X). A row is short, so all terms are held at once."""
    xp = namespace(means)
    counts = np.arange(SUMMED_TERMS, dtype=means.dtype)[None]
    rises = np.log1p(counts / PSEUDOCOUNT)
    weights = xp.exp(counts * xp.log(means)[:, None] - means[:, None] - special.gammaln(counts + 1))
    total = weights.sum(1)
    mean = (weights * rises).sum(1) / total
    return mean, (weights * (rises - mean[:, None]) ** 2).sum(1) / total


def _series(coefficients: tuple[float, ...], variable: Values) -> Values:
    total = 0 * variable
    for coefficient in reversed(coefficients):
        total = total * variable + coefficient
    return total


def pairs_needed(strengths: Numbers, dim: int, accuracy: Numbers) -> Float[Array, ""]:
    r"""Find how many drawn pairs an accuracy needs, by inverting `equivalent_noise` and `predicted_accuracy`.

    Where counts are large, and K is well above d and well below V, that number grows as

    $$N \propto \frac{V\, (K - d)^2}{\gamma^2 \prod_k (1 - s_k^2)}, \qquad \gamma = \mathrm{artanh}(s)$$

    It is the number from which on the predicted accuracy stays at or above the wanted one. So if the curve
    passes that level more than once, the last time counts. It is NaN where the formulas cannot say:

    - at a K for which `predicted_accuracy` is NaN;
    - if the accuracy is already reached where `equivalent_noise` starts to hold for good, or with one pair;
    - if 10¹⁵ pairs do not reach it, as with a strength of 0.

    Args:
        strengths: The strength of each attribute, for up to 16 attributes. They may be traced.
        dim: The dimension K.
        accuracy: The wanted accuracy, above 0 and below 1. It may be traced.

    Returns:
        The number of pairs, which is not rounded, or NaN.

    Examples:
        >>> from jaxsem import theory
        >>> f"{theory.pairs_needed([0.5] * 8, dim=32, accuracy=0.9).item():.1e}"
        '4.6e+06'
    """
    strengths, accuracy = _checked(strengths, "accuracy", accuracy)
    check_values("accuracy", accuracy, lambda share: (share > 0) & (share < 1), "above 0 and below 1")
    return _pairs_needed(strengths, whole("dim", dim, 1, 2 ** len(strengths)), accuracy)


@partial(jax.jit, static_argnums=1)
def _pairs_needed(strengths: Array, dim: int, accuracy: Array) -> Array:
    def surplus(log_pairs: Array) -> Array:
        return accuracy_formula(*noise_formula(strengths, jnp.exp(log_pairs)), [dim])[0] - accuracy

    # The root's derivative follows from that of `surplus` there, so none passes through the search.
    log_pairs = jax.lax.custom_root(
        surplus,
        jnp.zeros_like(accuracy),
        _last_root,
        lambda slope, value: value / slope(jnp.ones_like(value)),
    )
    return jnp.exp(log_pairs)


def _last_root(surplus: Callable[[Array], Array], lowest: Array) -> Array:
    """Return the log pairs from which on `surplus` is at least 0, or NaN if it is not negative below."""

    def narrow(ends: Array, _: None) -> tuple[Array, Array]:
        places = jnp.linspace(ends[0], ends[1], SEARCH_STEPS + 1, dtype=ends.dtype)
        values = jax.lax.map(surplus, places)
        falls_short = ~(values[:-1] >= 0)
        last = jnp.where(falls_short, jnp.arange(SEARCH_STEPS), 0).max()
        return jax.lax.dynamic_slice(places, [last], [2]), jax.lax.dynamic_slice(values, [last], [2])

    widest = jnp.stack([lowest, jnp.full_like(lowest, math.log(MAX_PAIRS))])
    ends, values = jax.lax.scan(narrow, widest, length=SEARCH_ROUNDS)
    below, above = values[-1]
    return jnp.where((below < 0) & (above >= 0), ends.mean(), jnp.nan)
