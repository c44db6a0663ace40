"""The spectrum of the binary model's noisy PMI, by random matrix theory."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.arrays import Numbers, check_not_negative, floats
from ..errors import require, whole
from .attribute import check_size
from .binary import check_strengths

# Noise spreads d equal eigenvalues by 2σ√d, which the formulas leave out. This share of one is the most.
MOST_SPREAD = 0.1
# An overlap needs its attribute so far above the threshold, and at most this share mixed with the others.
LEAST_MARGIN, MOST_MIXING = 1.5, 0.05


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


def checked(strengths: Numbers, noise: Numbers) -> tuple[Array, Array]:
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
    strengths, noise = checked(strengths, noise)
    d = len(strengths)
    size = 2**d
    k = whole("k", size - 1 if k is None else k, 1, size - 1)
    values, overlaps = limit_spectrum(strengths, noise, max(k, d))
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


def limit_spectrum(strengths: Array, noise: Array, k: int) -> NoisySpectrum:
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
