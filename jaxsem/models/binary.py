"""Define the binary attribute model of Korchinski et al. (2025)."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.arrays import Numbers, check_values, floats, floats_alike, matmul
from ..core.cooccurrence import Words
from .attribute import AttributeModel, ModelKind, check_strengths, per_attribute


def check_asymmetry(asymmetry: Numbers) -> None:
    check_values("An asymmetry", asymmetry, lambda q: (q > 0) & (q <= 1), "in (0, 1]")


def pmi_coefficients(strength: Numbers, asymmetry: Numbers = 1.0) -> tuple[Array, Array, Array]:
    r"""Return one binary attribute's part of the PMI, for two words with the values a and b (appendix A2).

    $$\log M^{(k)}(a, b) = \delta + \eta\,(a + b) + \gamma\, a b$$

    Args:
        strength: The attribute's strength s.
        asymmetry: Its asymmetry q.

    Returns:
        δ, η and γ, each with the shape of the arguments. At q = 1, η is 0 and γ is artanh(s).

    Examples:
        >>> from jaxsem import theory
        >>> [round(part.item(), 3) for part in theory.pmi_coefficients(0.6)]
        [-0.223, 0.0, 0.693]
    """
    strength, asymmetry = floats_alike(strength, asymmetry)
    plus = jnp.log1p(strength)
    minus = jnp.log1p(asymmetry**2 * strength)
    mixed = jnp.log1p(-asymmetry * strength)
    # At q = 1, η must be exactly 0 however the two logarithms round: that keeps the core diagonal.
    eta = jnp.log1p((1 - asymmetry**2) * strength / (1 + asymmetry**2 * strength)) / 4
    delta = (plus + minus + 2 * mixed) / 4
    gamma = (plus + minus - 2 * mixed) / 4
    return delta, eta, gamma


class BinaryModel(AttributeModel):
    r"""In the model of Korchinski et al. (2025), a word is d independent attributes of ±1.

    $$M = \bigotimes_k \begin{pmatrix} 1 + s_k & 1 - q_k s_k \\ 1 - q_k s_k & 1 + q_k^2 s_k \end{pmatrix}$$

    Args:
        strengths: The strength s of each attribute, in [0, 1). The larger it is, the more often words that
            agree on the attribute occur together.
        asymmetry: The odds q of the value +1 against −1, in (0, 1]. Give one value, or one for each
            attribute.

    Examples:
        >>> import jaxsem
        >>> model = jaxsem.BinaryModel([0.5, 0.2])
        >>> [round(value, 2) for value in model.ratio()[0].tolist()]
        [1.8, 1.2, 0.6, 0.4]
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
        word_terms = matmul(left, eta)[:, None] + matmul(right, eta)[None] + delta.sum()
        return matmul(left * gamma[None], right.T) + word_terms

    def pmi_core(self) -> Array:
        delta, eta, gamma = pmi_coefficients(self.strengths, self.asymmetry)
        return jnp.block([[delta.sum(), eta], [eta[:, None], jnp.diag(gamma)]])

    def factors(self) -> Array:
        contrast = jnp.stack([jnp.ones_like(self.asymmetry), -self.asymmetry], -1)
        return 1 + self.strengths[:, None, None] * contrast[:, :, None] * contrast[:, None, :]

    def log_weights(self, words: Words = None) -> Array:
        is_plus = self.attributes(words) > 0
        odds = jax.lax.broadcast_to_rank(self.asymmetry, is_plus.ndim)
        return (jnp.where(is_plus, jnp.log(odds), 0) - jnp.log1p(odds)).sum(-1)

    def _row_sum_formula(self) -> Array:
        return jnp.exp(self.log_weights())

    def _attribute_marginals(self) -> Array:
        odds = jnp.stack([self.asymmetry, jnp.ones_like(self.asymmetry)], -1)
        return odds / odds.sum(-1, keepdims=True)

    def _copy_probabilities(self) -> Array:
        return jnp.sqrt(self.asymmetry * self.strengths)


def _from_free(d: int, free: Array) -> tuple[Array, Array]:
    """Return the parameters, from the log odds of the pairs (+1, +1) and (−1, −1) against (+1, −1)."""
    both_plus, both_minus = jnp.exp(free.reshape(2, d))
    strengths = (both_plus * both_minus - 1) / (both_plus + 1) ** 2
    asymmetry = (both_plus + 1) / (both_minus + 1)
    return strengths, asymmetry


BINARY = ModelKind(
    BinaryModel,
    "asymmetry",
    default=1.0,
    help="In the binary model, the odds q in (0, 1] of +1 against −1. Give one value, or one for each "
    "attribute.",
    per_attribute=True,
    check=check_asymmetry,
    from_free=_from_free,
    has_exact_ties=lambda q: bool(np.all(q == 1)),
)
