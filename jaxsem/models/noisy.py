"""The spectrum and the accuracy of the binary model's noisy PMI. The manual's theory page derives both."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import log_ndtr
from jax.scipy.stats import norm
from jaxtyping import Array, Float

from ..core.arrays import Numbers, check_not_negative, floats
from ..core.parsing import Several, dimensions_as_given
from ..errors import require, whole
from .attribute import check_size, check_strengths

# Noise spreads d equal eigenvalues by 2σ√d, which the formulas leave out. This share of one is the most.
MOST_SPREAD = 0.1
# An overlap needs its attribute so far above the threshold, and at most this share mixed with the others.
LEAST_MARGIN, MOST_MIXING = 1.5, 0.05
NODES = 12  # of Gauss–Hermite quadrature, for each of two variables
# Noise of at least this share of the signal keeps the result and its gradient finite at σ = 0.
NOISE_FLOOR = 1e-7
# With fewer attributes, the formula is within 0.05 of Monte Carlo only up to this share of all dimensions.
MANY_ATTRIBUTES, FEW_DIMS = 10, 1 / 8


class NoisySpectrum(NamedTuple):
    """The expected top of a noisy PMI's spectrum. `noisy_spectrum` returns it.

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


def _checked(strengths: Numbers, noise: Numbers) -> tuple[Array, Array]:
    strengths = floats(strengths)
    noise = floats(noise, strengths.dtype)
    require(
        strengths.ndim == 1 and strengths.size >= 2 and noise.ndim == 0,
        f"Give the strengths of at least 2 attributes, and one noise; got shapes {strengths.shape} and "
        f"{noise.shape}. For several models, use jax.vmap.",
    )
    check_size(2, strengths.size)
    check_strengths(strengths)
    check_not_negative("noise", noise)
    return strengths, noise


def _semicircle(size: int, count: int) -> np.ndarray:
    """The expected top `count` eigenvalues of noise on `size` words, in units of σ√size."""
    # A share (φ − sin φ cos φ)/π of them lies above 2 cos φ. For symmetric noise the j-th has j − ¾ above.
    angles = np.linspace(0, np.pi, 2**14)
    shares = (angles - np.sin(angles) * np.cos(angles)) / np.pi
    return 2 * np.cos(np.interp((np.arange(count) + 0.25) / size, shares, angles))


def noisy_spectrum(strengths: Numbers, noise: Numbers, k: int | None = None) -> NoisySpectrum:
    r"""The top eigenvalues of log M + noise in the binary model at q = 1, by random matrix theory.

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


def _limit_spectrum(strengths: Array, noise: Array, k: int) -> NoisySpectrum:
    """The formulas of `noisy_spectrum`, whether or not each single number holds."""
    d = len(strengths)
    size = 2**d
    # In units of V. The floor keeps the ratio and its gradient finite when both are 0.
    signal, scale = jnp.arctanh(strengths), noise / size**0.5
    seen = jnp.maximum(jnp.maximum(signal, scale), 1e-12)
    ranking = jnp.argsort(-signal, stable=True)
    spikes = (seen + scale**2 / seen)[ranking]
    spike_overlaps = jnp.diag(jnp.where(signal > scale, 1 - (scale / seen) ** 2, 0))[ranking]

    rest = size - d - 1
    bulk = (_semicircle(rest, max(k - d, 0)) * (rest / size) ** 0.5).astype(strengths.dtype)
    # What an attribute lacks of its own mode is spread over the others, most of it near the edge.
    theta, e = (signal / seen)[None], (scale / seen)[None]
    spread = e**2 / (size * jnp.maximum(theta**2 - bulk[:, None] * theta * e + e**2, 1e-12))
    return NoisySpectrum(
        size * jnp.concatenate([spikes, bulk * scale])[:k],
        jnp.vstack([spike_overlaps, spread / (1 + spread.sum(1, keepdims=True))])[:k],
    )


class Skewed(NamedTuple):
    """A sum of squares, by its first three cumulants. Its cube root is nearly normal (Wilson–Hilferty)."""

    mean: Array
    variance: Array
    third: Array

    @property
    def skewness(self) -> Array:
        return self.third / self.variance / jnp.sqrt(self.variance)

    def at(self, normal: Array) -> Array:
        """The value at the same quantile as the standard normal one."""
        root = jnp.maximum(1 + self.skewness * normal / 6 - self.skewness**2 / 36, 0)
        return self.mean + 2 * jnp.sqrt(self.variance) * (root**3 - 1) / self.skewness

    def lead(self, value: Array) -> Array:
        """z, such that the sum exceeds `value` with the probability Φ(z)."""
        standard = (self.mean - value) / jnp.sqrt(self.variance)
        root = jnp.cbrt(jnp.maximum(1 - self.skewness * standard / 2, 1e-6))
        # Past 30 nothing changes but the risk of overflow.
        return jnp.clip(3 * standard / (root**2 + root + 1) - self.skewness / 6, -30, 30)


def _hazard(lead: Array) -> Array:
    return jnp.exp(norm.logpdf(lead) - log_ndtr(lead))


def _accuracy(noise: Float[Array, "3"], signal: Float[Array, "3 attribute"]) -> Array:
    """From the sums over K coordinates of τ², τ⁴ and τ⁶, and of m², m²τ² and m²τ⁴ for each attribute."""
    nodes, weights = (jnp.asarray(each, noise.dtype) for each in np.polynomial.hermite_e.hermegauss(NODES))
    first, second = np.triu_indices(signal.shape[1], 1)
    s1, s2, s3 = noise
    # η is the noise of b − a + c. Given η, the distances of all other words to that point are independent.
    length = Skewed(3 * s1, 18 * s2, 216 * s3).at(nodes[:, None, None])
    growth = length / (3 * s1)

    def distance(kept: float, spread: float, offset: Array) -> Skewed:
        """‖kept·η + 2m + √spread·ξ‖², where m is the signal of the attributes in which a rival differs."""
        m0, m1, m2 = offset.reshape(3, 1, 1, -1)
        shared = 3 * kept**2 * growth
        return Skewed(
            4 * m0 + (shared + spread) * s1,
            spread * (2 * spread + 4 * shared) * s2 + 16 * (spread + shared) * m1,
            spread**2 * (8 * spread + 24 * shared) * s3 + 96 * spread * (spread + 2 * shared) * m2,
        )

    answer = distance(1, 1, jnp.zeros(3, noise.dtype)).at(nodes[None, :, None])
    flipped = distance(1, 1, signal)
    flip_lead = flipped.lead(answer)
    single, hazard = log_ndtr(flip_lead), _hazard(flip_lead)
    # Where a single flip has lost, η leans less toward it, so the double flips with it are further too.
    link = 48 * growth * signal[1].reshape(1, 1, -1) / jnp.sqrt(flipped.variance)
    shift, known = link * hazard, link**2 * jnp.clip(hazard * (hazard + flip_lead), 0, 1)
    both = distance(1, 1, signal[:, first] + signal[:, second])
    both = both._replace(
        mean=both.mean + shift[..., first] + shift[..., second],
        variance=both.variance - known[..., first] - known[..., second],
    )
    double = log_ndtr(both.lead(answer))
    # The noise of b and of c is part of η. That brings them closer, and ties their distances together.
    prompt = distance(2 / 3, 2 / 3, signal)
    lead, covariance = prompt.lead(answer), (2 - 16 * growth) / 9 * s2
    pull, gain = _hazard(lead) / jnp.sqrt(prompt.variance), log_ndtr(lead) - single
    together = jnp.minimum(covariance, 0) * pull[..., first] * pull[..., second]
    # In a family, b and c stand for two single flips, and a, which hardly ever wins, for one double flip.
    others = single.sum(-1, keepdims=True) + double.sum(-1, keepdims=True) - double
    wins = jnp.exp(jnp.minimum(others + gain[..., first] + gain[..., second] + together, 0)).mean(-1)
    return (jnp.outer(weights, weights) * wins).sum() / weights.sum() ** 2


def predicted_accuracy(strengths: Numbers, noise: Numbers, dims: Several[int]) -> Float[Array, " dim"]:
    r"""The expected accuracy of the binary model's noisy PMI, by formula and with no Monte Carlo.

    `noisy_spectrum` gives each coordinate's signal and noise. From these the formula finds the probability
    that the answer is nearer to b − a + c than b, c and every word that differs from the answer in one or two
    attributes. No constant is fitted.

    It describes q = 1, the whole vocabulary, the target "pmi" and the protocol "nearest". It gives NaN where
    it does not hold:

    - below K = d;
    - above K = V/8, if there is noise and d is below 10;
    - without noise, if a strength is 0.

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
    d = len(strengths)
    size = 2**d
    wanted = dimensions_as_given("dims", dims, size)
    # The second half of the noise's eigenvalues are negative, and add nothing to an embedding.
    rows, places = np.unique(np.minimum(wanted, (size + d + 1) // 2) - 1, return_inverse=True)
    accuracy = _predicted(_limit_spectrum(strengths, noise, int(rows[-1]) + 1), rows)[places]
    has_enough_words = (d >= MANY_ATTRIBUTES) | (np.array(wanted) <= FEW_DIMS * size)
    holds = (np.array(wanted) >= d) & jnp.where(noise > 0, has_enough_words, strengths.min() > 0)
    return jnp.where(holds, accuracy, jnp.nan)


@jax.jit
def _predicted(spectrum: tuple[Array, Array], rows: Array) -> Array:
    values, overlaps = spectrum
    d = overlaps.shape[1]
    power = jnp.maximum(values, 0) / jnp.maximum(values[0], 1e-30)
    noise = (power * jnp.maximum(1 - overlaps.sum(1), 0)).at[:d].add(NOISE_FLOOR)
    # In units of the noisiest coordinate, no power of τ underflows.
    signal, noise = power[:, None] * overlaps / noise.max(), noise / noise.max()
    powers = jnp.stack([jnp.ones_like(noise), noise, noise**2], 1)
    noises = jnp.cumsum(noise[:, None] * powers, 0)[rows]
    # Eigenvectors are orthonormal, so V words' noise fluctuates a little less than independent noise would.
    noises = noises.at[:, 1].add(-(noises[:, 0] ** 2) / 2**d)
    signals = jnp.cumsum(signal[:, None] * powers[..., None], 0)[rows]
    return jax.lax.map(jax.checkpoint(lambda sums: _accuracy(*sums)), (noises, signals))
