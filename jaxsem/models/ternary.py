"""Define attributes that may also be neutral (Korchinski et al. 2025, appendix A3)."""

from typing import ClassVar, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from ..core.arrays import Numbers, check_values, floats, matmul
from ..core.cooccurrence import Words
from .attribute import AttributeModel, ModelKind, check_strengths, per_attribute

Values = TypeVar("Values", Array, np.ndarray)


def check_neutral(neutral: Numbers) -> None:
    check_values(
        "neutral", neutral, lambda f: (f >= 0) & (f < 1), "in [0, 1), since at 1 the PMI is infinite"
    )


def _contrasts(attributes: Values) -> tuple[Values, Values]:
    """Return polarity and neutrality, each with mean 0 and variance 1 over the three levels."""
    return 1.5**0.5 * attributes, (3 * attributes**2 - 2) / 2**0.5


class TernaryModel(AttributeModel):
    r"""In this model, the attributes take the values +1, −1 and 0 (neutral), all equally often.

    $$M = \bigotimes_{k=1}^{d} \left(1 + s_k\, u u^\top + \frac{f_k}{2}\, v v^\top\right)$$

    Here u = (1, −1, 0) and v = (1, 1, −2). Each factor has the eigenvalues 3, 2s and 3f.

    Args:
        strengths: The strength s of each attribute, in [0, 1).
        neutral: How strongly neutral words keep to each other: f in [0, 1). Give one value, or one for each
            attribute.

    Examples:
        >>> import jaxsem
        >>> model = jaxsem.TernaryModel([0.5], neutral=0.1)
        >>> [round(value, 2) for value in model.spectrum("ratio").values.tolist()]
        [3.0, 1.0, 0.3]
    """

    strengths: Float[Array, " attribute"]
    neutral: Float[Array, " attribute"]
    levels: ClassVar[tuple[int, ...]] = (1, -1, 0)

    def __init__(self, strengths: Numbers, neutral: Numbers = 0.1) -> None:
        self.strengths = floats(strengths)
        self.neutral = per_attribute("neutral", neutral, self.strengths)
        check_strengths(self.strengths)
        check_neutral(self.neutral)

    def _attribute_marginals(self) -> Array:
        return jnp.full((self.n_attributes, 3), 1 / 3, self.strengths.dtype)

    def factors(self) -> Array:
        polarity = np.outer([1, -1, 0], [1, -1, 0])[None].astype(self.strengths.dtype)
        neutrality = (np.outer([1, 1, -2], [1, 1, -2]) / 2)[None].astype(self.strengths.dtype)
        return 1 + self.strengths[:, None, None] * polarity + self.neutral[:, None, None] * neutrality

    def _features(self, attributes: Array) -> Array:
        return jnp.hstack([jnp.ones_like(attributes[:, :1]), *_contrasts(attributes)])

    def features(self, words: Words = None) -> Array:
        """Return a constant, each attribute's polarity, and each attribute's neutrality."""
        return self._features(self.attributes(words))

    def _has_orthogonal_features(self) -> bool:
        return True

    def pmi_core(self) -> Array:
        basis = np.stack([np.ones(3), *_contrasts(np.array(self.levels))]).astype(self.strengths.dtype) / 3
        parts = matmul(basis, matmul(jnp.log(self.factors()), basis.T))
        neutrality = 1 + self.n_attributes + np.arange(self.n_attributes)
        core = jnp.diag(jnp.hstack([parts[:, 0, 0].sum(), parts[:, 1, 1], parts[:, 2, 2]]))
        # Swapping +1 and −1 changes no factor, so polarity mixes with nothing.
        return core.at[0, neutrality].set(parts[:, 0, 2]).at[neutrality, 0].set(parts[:, 0, 2])

    def interaction(self, left: Array, right: Array) -> Array:
        return matmul(matmul(self._features(left), self.pmi_core()), self._features(right).T)

    def _row_sum_formula(self) -> Array:
        return jnp.full(self.size, self.size, self.strengths.dtype)


def _from_free(d: int, free: Array) -> tuple[Array, Array]:
    polar, neutral = free.reshape(2, d)
    neutral = 1.5 * jax.nn.sigmoid(neutral - float(np.log(2))) - 0.5
    return (1 + neutral / 2) * jnp.tanh(polar / 2), neutral


TERNARY = ModelKind(
    TernaryModel,
    "neutral",
    default=0.1,
    help="In the ternary model, how strongly neutral words keep to each other, in [0, 1). Give one value, or "
    "one for each attribute.",
    per_attribute=True,
    check=check_neutral,
    from_free=_from_free,
    has_exact_ties=lambda f: False,
    default_attributes=5,
)
