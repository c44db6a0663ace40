"""The binary attribute model of Korchinski et al. (2025)."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.arrays import Numbers, check_values, floats, matmul
from ..core.cooccurrence import Words
from .attribute import AttributeModel, per_attribute
from .kind import ModelKind


def check_strengths(strengths: Numbers) -> None:
    check_values(
        "A strength", strengths, lambda s: (s >= 0) & (s < 1), "in [0, 1), since at 1 the PMI is infinite"
    )


def check_asymmetry(asymmetry: Numbers) -> None:
    check_values("An asymmetry", asymmetry, lambda q: (q > 0) & (q <= 1), "in (0, 1]")


def pmi_coefficients(strength: Numbers, asymmetry: Numbers = 1.0) -> tuple[Array, Array, Array]:
    """δ, η and γ in log P⁽ᵏ⁾(a,b) = δ + η(a+b) + γab (appendix A2), elementwise."""
    strength, asymmetry = floats(strength), floats(asymmetry)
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

    def __init__(self, strengths: Numbers, asymmetry: Numbers = 1.0) -> None:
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

    def log_weights(self, words: Words = None) -> Array:
        is_plus = self.attributes(words) > 0
        return (jnp.where(is_plus, jnp.log(self.asymmetry), 0) - jnp.log1p(self.asymmetry)).sum(-1)

    def _row_sum_formula(self) -> Array:
        return jnp.exp(self.log_weights())


def _from_free(d: int, free: Array) -> tuple[Array, Array]:
    """The free numbers are the log odds of the pairs (+1, +1) and (−1, −1) against (+1, −1)."""
    both_plus, both_minus = jnp.exp(free.reshape(2, d))
    return (both_plus * both_minus - 1) / (both_plus + 1) ** 2, (both_plus + 1) / (both_minus + 1)


KIND = ModelKind(
    BinaryModel, "asymmetry", 1.0, check_asymmetry, _from_free, has_exact_ties=lambda q: bool(np.all(q == 1))
)
