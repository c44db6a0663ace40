"""Predict the spectrum and the accuracy of the binary model's noisy PMI. The theory page derives both."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr
from jaxtyping import Array, Float
from scipy import special

from ..core.arrays import Numbers, Values, check_not_negative, floats, is_traced, namespace
from ..core.parsing import Several, dimensions_as_given, whole
from ..errors import require
from ..models.attribute import check_size, check_strengths

# Noise spreads d equal eigenvalues by 2σ√d, which the formulas leave out. This share of one is the most.
MOST_SPREAD = 0.1
# An overlap needs its attribute so far above the threshold, and at most this share mixed with the others.
LEAST_MARGIN = 1.5
MOST_MIXING = 0.05
QUADRATURE = np.polynomial.hermite_e.hermegauss(12)  # Its nodes and weights serve each of two variables.
# Noise of at least this share of the signal keeps the result and its gradient finite at σ = 0.
NOISE_FLOOR = 1e-7
# With fewer attributes, the formula is within 0.05 of Monte Carlo only up to this share of all dimensions.
MANY_ATTRIBUTES = 10
FEW_DIMS = 1 / 8


class NoisySpectrum(NamedTuple):
    """This holds the expected top of a noisy PMI's spectrum. `noisy_spectrum` returns it.

    Attributes:
        values: The eigenvalues in descending order.
        overlaps: The squared cosine between each eigenvector and each attribute.

    Examples:
        >>> from jaxsem import theory
        >>> theory.noisy_spectrum([0.9, 0.6, 0.3], noise=0.1, k=5).overlaps.shape
        (5, 3)
    """

    values: Float[Array, " rank"]
    overlaps: Float[Array, "rank attribute"]


def one_model(strengths: Numbers, name: str, value: Numbers) -> tuple[Array, Array]:
    """Return the strengths of one model and the single number called `name`, in the same precision."""
    strengths = floats(strengths)
    value = floats(value, strengths.dtype)
    require(
        strengths.ndim == 1 and strengths.size >= 2 and value.ndim == 0,
        f"Give the strengths of at least 2 attributes, and one {name}; got shapes {strengths.shape} and "
        f"{value.shape}. For several models, use jax.vmap.",
    )
    return strengths, value


def _checked(strengths: Numbers, noise: Numbers) -> tuple[Array, Array]:
    strengths, noise = one_model(strengths, "noise", noise)
    check_size(2, strengths.size)
    # Where `equivalent_noise` does not hold, all that it gives is NaN, and so is all that follows from it.
    is_unknown = not is_traced((strengths, noise)) and np.isnan(noise) and np.isnan(strengths).all()
    if not is_unknown:
        check_strengths(strengths)
        check_not_negative("noise", noise)
    return strengths, noise


def holds_under_noise(d: int, dims: Sequence[int]) -> np.ndarray:
    """Return at which of these dimensions `predicted_accuracy` has a value, if there is any noise."""
    has_enough_words = (d >= MANY_ATTRIBUTES) | (np.array(dims) <= FEW_DIMS * 2**d)
    return (np.array(dims) >= d) & has_enough_words


@lru_cache(maxsize=8)
def _semicircle(size: int, count: int) -> np.ndarray:
    """Return the expected top `count` eigenvalues of noise on `size` words, in units of σ√size."""
    # A share (φ − sin φ cos φ)/π of them lies above 2 cos φ. For symmetric noise the j-th has j − ¾ above.
    angles = np.linspace(0, np.pi, 2**14)
    shares = (angles - np.sin(angles) * np.cos(angles)) / np.pi
    return 2 * np.cos(np.interp((np.arange(count) + 0.25) / size, shares, angles))


def noisy_spectrum(strengths: Numbers, noise: Numbers, k: int | None = None) -> NoisySpectrum:
    r"""Predict the top eigenvalues of log M + noise in the binary model at q = 1, by random matrix theory.

    With V words, an attribute of strength s has the signal θ = V·artanh(s), and the noise has the scale
    e = σ√V. If θ > e, the attribute has an eigenvalue λ of its own (Baik, Ben Arous and Péché):

    $$\lambda = \theta + \frac{e^2}{\theta}, \qquad \text{overlap} = 1 - \frac{e^2}{\theta^2}$$

    Otherwise it is lost at the edge 2e. The other eigenvalues follow the semicircle law.

    The formulas become exact as V grows, and give NaN where V is too small for them. Everything is NaN if
    2σ√d is above a tenth of an attribute's eigenvalue, which can happen only for d < 10. The overlaps are NaN
    for an attribute with θ < 1.5 e, and for an eigenvector that mixes attributes of nearly equal strength.

    Args:
        strengths: The strength of each attribute.
        noise: The standard deviation σ of the noise on log M.
        k: How many eigenvalues to give. The default, V − 1, leaves out only the constant mode, which lies far
            below all others.

    Returns:
        A `NoisySpectrum` with the eigenvalues, and their vectors' overlaps with the attributes.

    Examples:
        >>> from jaxsem import theory
        >>> values = theory.noisy_spectrum([0.6] * 8, noise=1.0, k=9).values
        >>> round(values[7].item()), round(values[8].item())  # the last attribute, and the first noise
        (179, 31)
    """
    strengths, noise = _checked(strengths, noise)
    d = len(strengths)
    size = 2**d
    k = whole("k", size - 1 if k is None else k, 1, size - 1)
    values, overlaps = _limit_spectrum(strengths, noise, max(k, d))
    signal = size * jnp.arctanh(strengths)
    is_clear = signal >= LEAST_MARGIN * noise * size**0.5
    gaps = jnp.where(np.eye(d, dtype=bool), jnp.inf, signal[:, None] - signal[None])
    is_alone = ((noise / gaps) ** 2).sum(1) <= MOST_MIXING
    is_known = (
        jnp.ones(len(values), bool).at[:d].set((is_clear & is_alone)[jnp.argsort(-signal, stable=True)])
    )
    holds = 2 * noise * d**0.5 <= MOST_SPREAD * values[d - 1]
    return NoisySpectrum(
        jnp.where(holds, values, jnp.nan)[:k],
        jnp.where(holds & is_known[:, None] & is_clear[None], overlaps, jnp.nan)[:k],
    )


def _limit_spectrum(strengths: Values, noise: Values, k: int) -> tuple[Values, Values]:
    """Return the values and overlaps of `noisy_spectrum`, whether or not each single number holds."""
    xp = namespace(strengths)
    d = len(strengths)
    size = 2**d
    # In units of V. The floor keeps the ratio and its gradient finite when both are 0.
    signal = xp.arctanh(strengths)
    scale = noise / size**0.5
    seen = xp.maximum(xp.maximum(signal, scale), 1e-12)
    ranking = xp.argsort(-signal, stable=True)
    spikes = (seen + scale**2 / seen)[ranking]
    spike_overlaps = xp.diag(xp.where(signal > scale, 1 - (scale / seen) ** 2, 0))[ranking]

    rest = size - d - 1
    bulk = (_semicircle(rest, max(k - d, 0)) * (rest / size) ** 0.5).astype(strengths.dtype)
    # What an attribute lacks of its own mode is spread over the others, most of it near the edge.
    theta = (signal / seen)[None]
    e = (scale / seen)[None]
    spread = e**2 / (size * xp.maximum(theta**2 - bulk[:, None] * theta * e + e**2, 1e-12))
    return (
        size * xp.concatenate([spikes, bulk * scale])[:k],
        xp.vstack([spike_overlaps, spread / (1 + spread.sum(1, keepdims=True))])[:k],
    )


class SkewedSum(NamedTuple):
    """This holds three cumulants of a sum of squares, whose cube root is nearly normal (Wilson–Hilferty)."""

    mean: Array
    variance: Array
    third: Array

    @property
    def skewness(self) -> Array:
        return self.third / self.variance / namespace(self.mean).sqrt(self.variance)

    def at(self, normal: Array) -> Array:
        """Return the value at the same quantile as the standard normal one."""
        xp = namespace(normal)
        root = xp.maximum(1 + self.skewness * normal / 6 - self.skewness**2 / 36, 0)
        return self.mean + 2 * xp.sqrt(self.variance) * (root**3 - 1) / self.skewness

    def lead(self, value: Array) -> Array:
        """Return z, such that the sum exceeds `value` with the probability Φ(z)."""
        xp = namespace(value)
        standard = (self.mean - value) / xp.sqrt(self.variance)
        root = xp.cbrt(xp.maximum(1 - self.skewness * standard / 2, 1e-6))
        # Past 30 nothing changes but the risk of overflow.
        return xp.clip(3 * standard / (root**2 + root + 1) - self.skewness / 6, -30, 30)


def _log_cdf(lead: Array) -> Array:
    return special.log_ndtr(lead) if namespace(lead) is np else log_ndtr(lead)


def _hazard(lead: Array, log_cdf: Array) -> Array:
    return namespace(lead).exp(-(lead**2 + math.log(2 * math.pi)) / 2 - log_cdf)


def _accuracy(noise: Float[Array, "3"], signal: Float[Array, "3 attribute"]) -> Array:
    """Return the expected accuracy, from sums over the K coordinates.

    `noise` has those of τ², τ⁴ and τ⁶, and `signal` those of m², m²τ² and m²τ⁴ for each attribute.
    """
    xp = namespace(noise)
    nodes, weights = (xp.asarray(part, noise.dtype) for part in QUADRATURE)
    first, second = np.triu_indices(signal.shape[1], 1)
    s1, s2, s3 = noise
    # η is the noise of b − a + c. Given η, the distances of all other words to that point are independent.
    length = SkewedSum(3 * s1, 18 * s2, 216 * s3).at(nodes[:, None, None])
    growth = length / (3 * s1)

    def distance(kept: float, spread: float, offset: Array) -> SkewedSum:
        """Return the law of ‖kept·η + 2m + √spread·ξ‖², where m is the signal in which a rival differs."""
        m0, m1, m2 = offset.reshape(3, 1, 1, -1)
        shared = 3 * kept**2 * growth
        return SkewedSum(
            4 * m0 + (shared + spread) * s1,
            spread * (2 * spread + 4 * shared) * s2 + 16 * (spread + shared) * m1,
            spread**2 * (8 * spread + 24 * shared) * s3 + 96 * spread * (spread + 2 * shared) * m2,
        )

    answer = distance(1, 1, xp.zeros(3, noise.dtype)).at(nodes[None, :, None])
    flipped = distance(1, 1, signal)
    flip_lead = flipped.lead(answer)
    single = _log_cdf(flip_lead)
    hazard = _hazard(flip_lead, single)
    # Where a single flip has lost, η leans less toward it, so the double flips with it are further too.
    link = 48 * growth * signal[1].reshape(1, 1, -1) / xp.sqrt(flipped.variance)
    shift = link * hazard
    known = link**2 * xp.clip(hazard * (hazard + flip_lead), 0, 1)
    both = distance(1, 1, signal[:, first] + signal[:, second])
    both = both._replace(
        mean=both.mean + shift[..., first] + shift[..., second],
        variance=both.variance - known[..., first] - known[..., second],
    )
    double = _log_cdf(both.lead(answer))
    # The noise of b and of c is part of η. That brings them closer, and ties their distances together.
    prompt = distance(2 / 3, 2 / 3, signal)
    lead = prompt.lead(answer)
    covariance = (2 - 16 * growth) / 9 * s2
    beats_prompt = _log_cdf(lead)
    pull = _hazard(lead, beats_prompt) / xp.sqrt(prompt.variance)
    gain = beats_prompt - single
    together = xp.minimum(covariance, 0) * pull[..., first] * pull[..., second]
    # In a family, b and c stand for two single flips, and a, which hardly ever wins, for one double flip.
    others = single.sum(-1, keepdims=True) + double.sum(-1, keepdims=True) - double
    wins = xp.exp(xp.minimum(others + gain[..., first] + gain[..., second] + together, 0)).mean(-1)
    return (xp.outer(weights, weights) * wins).sum() / weights.sum() ** 2


def predicted_accuracy(strengths: Numbers, noise: Numbers, dims: Several[int]) -> Float[Array, " dim"]:
    r"""Return the expected accuracy of the binary model's noisy PMI, by formula and with no Monte Carlo.

    `noisy_spectrum` gives each coordinate's signal and noise. From these the formula finds the probability
    that the answer is nearer to b − a + c than b, c and every word that differs from the answer in one or two
    attributes. No constant is fitted.

    It describes q = 1, the whole vocabulary, the target "pmi" and the protocol "nearest". It gives NaN where
    it does not hold:

    - below K = d;
    - above K = V/8, if there is noise and d is below 10;
    - without noise, if a strength is 0;
    - if the noise and all strengths are NaN, as from `equivalent_noise` where that does not hold.

    Args:
        strengths: The strength of each attribute. They may be traced.
        noise: The standard deviation σ of the noise on log M. It may be traced.
        dims: The dimensions K, as a number, a list, or text such as "10..64" or "all".

    Returns:
        The accuracy at each of `dims`, or NaN.

    Examples:
        >>> from jaxsem import theory
        >>> accuracy = theory.predicted_accuracy([0.5] * 10, noise=1.0, dims=[10, 28, 100])
        >>> [round(value, 1) for value in accuracy.tolist()]
        [1.0, 0.4, 0.0]
    """
    strengths, noise = _checked(strengths, noise)
    return accuracy_formula(strengths, noise, dimensions_as_given("dims", dims, 2 ** len(strengths)))


def accuracy_formula(strengths: Values, noise: Values, dims: Sequence[int]) -> Values:
    """Return `predicted_accuracy` of checked input. NumPy arrays stay on the host, and compile nothing."""
    xp = namespace(strengths)
    d = len(strengths)
    # The second half of the noise's eigenvalues are negative, and add nothing to an embedding.
    rows, places = np.unique(np.minimum(dims, (2**d + d + 1) // 2) - 1, return_inverse=True)
    spectrum = _limit_spectrum(strengths, noise, int(rows[-1]) + 1)
    if xp is np:
        accuracy = xp.array([_accuracy(*sums) for sums in zip(*_sums(spectrum, rows), strict=True)])
    else:
        accuracy = _predicted(spectrum, rows)
    holds_without_noise = (np.array(dims) >= d) & (strengths.min() > 0)
    holds = xp.where(noise > 0, holds_under_noise(d, dims), holds_without_noise)
    return xp.where(holds, accuracy[places], xp.nan)


@jax.jit
def _predicted(spectrum: tuple[Array, Array], rows: Array) -> Array:
    return jax.lax.map(jax.checkpoint(lambda sums: _accuracy(*sums)), _sums(spectrum, rows))


def _sums(spectrum: tuple[Values, Values], rows: Array | np.ndarray) -> tuple[Array, Array]:
    """Return the sums that `_accuracy` takes, over the coordinates up to each of these rows."""
    values, overlaps = spectrum
    xp = namespace(values)
    d = overlaps.shape[1]
    power = xp.maximum(values, 0) / xp.maximum(values[0], 1e-30)
    noise = power * xp.maximum(1 - overlaps.sum(1), 0)
    noise = xp.where(xp.arange(len(noise)) < d, noise + NOISE_FLOOR, noise)
    # In units of the noisiest coordinate, no power of τ underflows.
    signal = power[:, None] * overlaps / noise.max()
    noise = noise / noise.max()
    powers = xp.stack([xp.ones_like(noise), noise, noise**2], 1)
    squares, fourths, sixths = xp.cumsum(noise[:, None] * powers, 0)[rows].T
    # Eigenvectors are orthonormal, so V words' noise fluctuates a little less than independent noise would.
    noises = xp.stack([squares, fourths - squares**2 / 2**d, sixths], 1)
    return noises, xp.cumsum(signal[:, None] * powers[..., None], 0)[rows]
