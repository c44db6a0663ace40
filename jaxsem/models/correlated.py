"""Define attributes that interact across words (appendix A5 of the NeurIPS version of Korchinski et al.)."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import block_diag
from jaxtyping import Array, Float

from ..core.arrays import Numbers, check_not_negative, check_values, concrete, floats, matmul
from ..errors import require
from .attribute import AttributeModel, ModelKind, check_strengths

MAX_SPREAD = 0.5


class CorrelatedModel(AttributeModel):
    r"""In this binary model, each attribute of one word also acts on the other attributes of another.

    $$M(i,j) = \prod_{k,l} \left(1 + S_{kl}\, \alpha_{ik}\, \alpha_{jl}\right)$$

    The rows of this M have different sums. So the words of `joint` are not equally frequent, and `pmi`
    differs from `log_ratio` by a term for each word.

    Args:
        strengths: The diagonal of S, in [0, 1).
        coupling: The rest of S, in (−1, 1). Give one value, or a symmetric matrix whose diagonal is ignored.

    Examples:
        >>> import jaxsem
        >>> model = jaxsem.CorrelatedModel([0.5, 0.2], coupling=0.1)
        >>> round(model.ratio()[0, 0].item(), 3)  # 1.5 × 1.2 × 1.1²
        2.178
    """

    strengths: Float[Array, " attribute"]
    coupling: Float[Array, "attribute attribute"]

    def __init__(self, strengths: Numbers, coupling: Numbers = 0.0) -> None:
        self.strengths = floats(strengths)
        given = floats(coupling, self.strengths.dtype)
        d = self.strengths.size
        require(given.shape in ((), (d, d)), f"coupling must be one value or {d}×{d}; got {given.shape}.")
        self.coupling = jnp.where(np.eye(d, dtype=bool), 0, given)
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

    def _row_sum_formula(self) -> Array:
        core = self.pmi_core()
        field = matmul(self.attributes(), core[1:, 1:])
        return jnp.exp(core[0, 0] + jnp.logaddexp(field, -field).sum(-1))


def _check_spread(spread: np.ndarray) -> None:
    check_not_negative("coupling", spread)
    require(spread <= MAX_SPREAD, f"coupling must be at most {MAX_SPREAD}.")


def _draw(key: Array, d: int, spread: Array) -> Array:
    draws = jnp.triu(jax.random.normal(key, (d, d), jnp.float32), 1).astype(spread.dtype)
    return jnp.clip(spread * (draws + draws.T), -0.99, 0.99)


def _from_free(d: int, free: Array) -> tuple[Array, Array]:
    entries = jnp.tanh(free / 2)
    upper = jnp.zeros((d, d), free.dtype).at[np.triu_indices(d, 1)].set(entries[d:])
    return entries[:d], upper + upper.T


CORRELATED = ModelKind(
    CorrelatedModel,
    "coupling",
    default=0.02,
    help="In the correlated model, the standard deviation of the random couplings between attributes.",
    per_attribute=False,
    check=_check_spread,
    from_free=_from_free,
    has_exact_ties=lambda spread: bool(spread == 0),
    free_count=lambda d: d * (d + 1) // 2,
    draw=_draw,
)
