"""The binary attribute model of Korchinski et al. (2025)."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float

from ..core.arrays import check_values, floats, matmul
from .base import AttributeModel, per_attribute


def check_strengths(strengths: Any) -> None:
    check_values(
        "A strength", strengths, lambda s: (s >= 0) & (s < 1), "in [0, 1), since at 1 the PMI is infinite"
    )


def check_asymmetry(asymmetry: Any) -> None:
    check_values("An asymmetry", asymmetry, lambda q: (q > 0) & (q <= 1), "in (0, 1]")


def pmi_coefficients(strength: Any, asymmetry: Any = 1.0) -> tuple[Array, Array, Array]:
    """δ, η and γ in log P⁽ᵏ⁾(a,b) = δ + η(a+b) + γab (appendix A2), elementwise."""
    plus = jnp.log1p(strength)
    minus = jnp.log1p(asymmetry**2 * strength)
    mixed = jnp.log1p(-asymmetry * strength)
    # At q = 1, η must be exactly 0 however the two logarithms round: that keeps the core diagonal.
    eta = jnp.log1p((1 - asymmetry**2) * strength / (1 + asymmetry**2 * strength)) / 4
    return (plus + minus + 2 * mixed) / 4, eta, (plus + minus - 2 * mixed) / 4


class BinaryModel(AttributeModel):
    """M = ⊗ₖ [[1 + s, 1 − qs], [1 − qs, 1 + q²s]].

    Args:
        strengths: s for each attribute, in [0, 1).
        asymmetry: q = p/(1 − p) in (0, 1], where p is the probability of +1. One value, or one each.

    >>> model = BinaryModel([0.9, 0.6, 0.3], asymmetry=0.5)
    >>> model.log_ratio().shape
    (8, 8)
    """

    strengths: Float[Array, " attribute"]
    asymmetry: Float[Array, " attribute"]

    def __init__(self, strengths: Any, asymmetry: Any = 1.0) -> None:
        self.strengths = floats(strengths)
        self.asymmetry = per_attribute("asymmetry", asymmetry, self.strengths)
        check_strengths(self.strengths)
        check_asymmetry(self.asymmetry)

    def interaction(self, left: Array, right: Array) -> Array:
        delta, eta, gamma = pmi_coefficients(self.strengths, self.asymmetry)
        return matmul(left * gamma, right.T) + (matmul(left, eta)[:, None] + matmul(right, eta) + delta.sum())

    def pmi_core(self) -> Array:
        delta, eta, gamma = pmi_coefficients(self.strengths, self.asymmetry)
        return jnp.block([[delta.sum(), eta], [eta[:, None], jnp.diag(gamma)]])

    def factors(self) -> Array:
        contrast = jnp.stack([jnp.ones_like(self.asymmetry), -self.asymmetry], -1)
        return 1 + self.strengths[:, None, None] * contrast[:, :, None] * contrast[:, None, :]

    def log_weights(self, words: Any = None) -> Array:
        is_plus = self.attributes(words) > 0
        return (jnp.where(is_plus, jnp.log(self.asymmetry), 0) - jnp.log1p(self.asymmetry)).sum(-1)

    def row_sums(self) -> Array:
        return jnp.exp(self.log_weights())
