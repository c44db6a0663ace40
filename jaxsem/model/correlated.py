"""Attributes that interact across words (appendix A5 of the NeurIPS version of Korchinski et al.)."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Float

from ..core.arrays import check_values, concrete, floats, matmul
from ..core.errors import require
from .base import AttributeModel
from .binary import check_strengths


class CorrelatedModel(AttributeModel):
    """M(i,j) = Πₖₗ (1 + Sₖₗ αᵢₖ αⱼₗ), so that log M = δ + A artanh(S) Aᵀ.

    The rows of this M do not sum alike. `joint` is M normalised, so its marginals are not uniform, and its
    PMI differs from `log_ratio` by a term for each word.

    Args:
        strengths: the diagonal of S, in [0, 1).
        coupling: the rest of S, in (−1, 1): one value, or a symmetric matrix whose diagonal is ignored.
    """

    strengths: Float[Array, " attribute"]
    coupling: Float[Array, "attribute attribute"]

    def __init__(self, strengths: Any, coupling: Any = 0.0) -> None:
        self.strengths = floats(strengths)
        coupling = floats(coupling, self.strengths.dtype)
        d = self.strengths.size
        require(
            coupling.shape in ((), (d, d)), f"coupling must be one value or {d}×{d}; got {coupling.shape}."
        )
        self.coupling = jnp.where(np.eye(d, dtype=bool), 0, coupling)
        check_strengths(self.strengths)
        check_values("A coupling", self.coupling, lambda c: np.abs(c) < 1, "in (-1, 1)")
        if (values := concrete(self.coupling)) is not None:
            require(np.allclose(values, values.T), "The coupling matrix must be symmetric.")

    def pmi_core(self) -> Array:
        matrix = jnp.diag(self.strengths) + (self.coupling + self.coupling.T) / 2
        return block_diag(jnp.log1p(-(matrix**2)).sum() / 2, jnp.arctanh(matrix))

    def interaction(self, left: Array, right: Array) -> Array:
        core = self.pmi_core()
        return core[0, 0] + matmul(matmul(left, core[1:, 1:]), right.T)

    def row_sums(self) -> Array:
        core = self.pmi_core()
        field = matmul(self.attributes(), core[1:, 1:])
        return jnp.exp(core[0, 0] + jnp.logaddexp(field, -field).sum(-1))
