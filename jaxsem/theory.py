"""The formulas of Korchinski et al. (2025), and our theory of their noisy model, as differentiable functions.

Whole spectra come from `Model.spectrum`. Where a printed formula is off, these follow the
mathematics; the manual's theory page lists those places.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from .core.arrays import Numbers, floats
from .core.errors import JaxsemError
from .model import grid, modes
from .model.base import Model, closed_forms
from .model.binary import pmi_coefficients
from .model.noisy import NoisySpectrum, noisy_spectrum
from .model.prediction import predicted_accuracy

__all__ = [
    "NoisySpectrum",
    "RatioModes",
    "breakdown_dimension",
    "factor_eigensystem",
    "marchenko_pastur_edges",
    "noise_edge",
    "noisy_spectrum",
    "pmi_coefficients",
    "predicted_accuracy",
    "ratio_modes",
    "weak_signal_eigensystem",
    "weyl_bound",
]


def _columns(first: tuple[Array, Array], second: tuple[Array, Array]) -> Array:
    return jnp.stack([jnp.stack(first, -1), jnp.stack(second, -1)], -1)


def factor_eigensystem(
    strength: Numbers, asymmetry: Numbers = 1.0
) -> tuple[Float[Array, "... 2"], Float[Array, "... 2 2"]]:
    """(λ₊, λ₋) and the unit eigenvectors, as columns, of the 2×2 factor (Eqs. 17 and 18)."""
    s, q = jnp.broadcast_arrays(floats(strength), floats(asymmetry))
    half_gap, mixed = s * (1 - q**2) / 2, 1 - q * s
    larger = 1 + s * (1 + q**2) / 2 + jnp.hypot(half_gap, mixed)
    # The determinant gives λ₋ without the cancellation that Eq. 17 suffers at small s.
    values = jnp.stack([larger, s * (1 + q) ** 2 / larger], -1)
    angle = jnp.arctan2(mixed, half_gap) / 2
    return values, _columns((jnp.cos(angle), jnp.sin(angle)), (jnp.sin(angle), -jnp.cos(angle)))


def weak_signal_eigensystem(
    strength: Numbers, asymmetry: Numbers = 1.0
) -> tuple[Float[Array, "... 2"], Float[Array, "... 2 2"]]:
    """`factor_eigensystem` to first order in s (Eqs. 9 and 10, with the tilt s(1 − q²)/4)."""
    s, q = jnp.broadcast_arrays(floats(strength), floats(asymmetry))
    tilt = s * (1 - q**2) / 4
    values = jnp.stack([2 + s * (1 - q) ** 2 / 2, s * (1 + q) ** 2 / 2], -1)
    return values, _columns((1 + tilt, 1 - tilt), (1 - tilt, -1 - tilt)) / 2**0.5


class RatioModes(NamedTuple):
    """The eigenvalues of M, labelled by mode.

    Attributes:
        values: the product of one eigenvalue from each factor.
        attributes: which one: 0 for a factor's largest, so non-zero marks the attributes in the mode.
        band: how many attributes the mode involves.
    """

    values: Float[Array, " mode"]
    attributes: Int[Array, "mode attribute"]
    band: Int[Array, " mode"]


def ratio_modes(model: Model) -> RatioModes:
    """All modes of M (Eq. 8), in Kronecker order. Unsorted, they have gradients at equal strengths too."""
    factors = closed_forms(model).get("ratio")
    if factors is None:
        raise JaxsemError(
            f"The ratio of {type(model).__name__} is no Kronecker product. Use jaxsem.eigenpairs."
        )
    attributes = grid.digits(jnp.arange(model.size), [len(factor) for factor in factors])
    values = modes.kronecker(modes.factor_eigensystems(factors)[0])
    return RatioModes(values, attributes, (attributes > 0).sum(-1))


def noise_edge(noise: Numbers, size: Numbers) -> Array:
    """2σ√V, where the spectrum of symmetric noise on V words ends (§7)."""
    return 2 * floats(noise) * jnp.sqrt(floats(size))


def weyl_bound(perturbation: Float[Array, "word word"]) -> Array:
    """‖Δ‖₂. Adding the symmetric Δ moves no eigenvalue further than this (§7)."""
    return jnp.abs(modes.small_eigh(floats(perturbation))[0]).max()


def breakdown_dimension(noise: Numbers, attributes: Numbers) -> Array:
    """2^(d/2)/σ, the scale of K at which noise modes break the analogies (appendix A4)."""
    return 2 ** (floats(attributes) / 2) / floats(noise)


def marchenko_pastur_edges(attributes: Numbers, kept: Numbers) -> tuple[Array, Array]:
    """(1 ∓ √(d/m))², the range of the eigenvalues of the attributes' covariance over m kept words (§8)."""
    root = jnp.sqrt(floats(attributes) / floats(kept))
    return (1 - root) ** 2, (1 + root) ** 2
