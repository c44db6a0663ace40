"""Builds the matrices that embeddings approximate."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from scipy import sparse

from ..core.arrays import concrete, floats, working_dtype
from ..core.choices import TARGETS, TEXT_EPSILON, Target
from ..core.cooccurrence import Cooccurrence, is_counted, sparse_counts
from ..core.parsing import fraction, number, one_of, positive
from ..errors import refuse_unused, require
from ..system.machine import device_memory, require_memory
from .operator import DenseOperator, FullOperator, SparseOperator


def from_log_ratio(target: Target, log_ratio: Array, epsilon: ArrayLike = 0.0) -> Array:
    """Return a target from log M, cell by cell. `epsilon` may be traced."""
    if target == "ratio":
        return jnp.exp(log_ratio)
    if target == "mstar":
        return 2 * jnp.tanh(log_ratio / 2)
    if target == "ppmi":
        return jnp.maximum(log_ratio, 0)
    if (known := concrete(epsilon)) is not None and known == 0:
        return log_ratio
    return _log_of_sum(log_ratio, jnp.asarray(epsilon, log_ratio.dtype))


@jax.custom_jvp
def _log_of_sum(log_ratio: Array, epsilon: Array) -> Array:
    return jnp.logaddexp(log_ratio, jnp.log(epsilon))


# Through log ε, the derivative at ε = 0 would be NaN.
_log_of_sum.defjvps(
    lambda change, value, log_ratio, epsilon: change * jnp.exp(log_ratio - value),
    lambda change, value, log_ratio, epsilon: change * jnp.exp(-value),
)


def from_ratio(target: Target, ratio: np.ndarray | float, epsilon: float) -> np.ndarray | float:
    """Return a target on the host from M, which may be 0, cell by cell."""
    if target == "ratio":
        return ratio
    if target == "mstar":
        return 2 * (ratio - 1) / (ratio + 1)
    return np.log(np.maximum(ratio, 1) if target == "ppmi" else ratio + epsilon)


def target_matrix(
    source: Cooccurrence,
    target: Target = "pmi",
    *,
    epsilon: float | None = None,
    shift: float = 1.0,
    smoothing: float = 1.0,
) -> FullOperator:
    r"""Build the matrix that an embedding is to approximate, from a model or from counts.

    Each target is a function of the ratio

    $$M(i,j) = \frac{P(i,j)}{P(i)\, P(j)}$$

    Args:
        source: A model or `Counts`.
        target: "ratio" is M, "pmi" is log(M + ε), "ppmi" is max(log(M/shift), 0) and "mstar" is
            2(M − 1)/(M + 1).
        epsilon: The ε of "pmi". By default it is 0 for a model, and 0.01 for counts, which have zeros.
        shift: The shift of "ppmi".
        smoothing: For "ppmi", both P(i) and P(j) are raised to this power, which keeps the target symmetric.

    Returns:
        An operator with `size`, `dtype`, `product(block)`, `rows(indices)` and `dense()`, which `np.array`
        turns into its matrix. For counts, it holds a constant and a sparse matrix where those are smaller
        than the dense one.

    Examples:
        >>> import jaxsem
        >>> target = jaxsem.target_matrix(jaxsem.Counts([[3, 1], [1, 3]]), "ratio")
        >>> target.dense().tolist()
        [[1.5, 0.5], [0.5, 1.5]]
    """
    require(
        hasattr(source, "log_ratio"),
        f"Expected a model or Counts; got {type(source).__name__}. Wrap an array of counts in jaxsem.Counts. "
        "A matrix that is a target already goes straight to eigenpairs.",
    )
    target = one_of("target", target, TARGETS)
    if epsilon is not None and concrete(epsilon) is not None:
        epsilon = number("epsilon", epsilon, 0)
    shift = positive("shift", shift)
    smoothing = fraction("smoothing", smoothing)
    for name, owner, is_set in (
        ("epsilon", "pmi", epsilon is not None),
        ("shift", "ppmi", shift != 1),
        ("smoothing", "ppmi", smoothing != 1),
    ):
        if is_set and target != owner:
            refuse_unused(name, f"on the target {target}: it applies to {owner}")
    return build_target(source, target, epsilon, shift, smoothing)


def build_target(
    source: Cooccurrence, target: Target, epsilon: float | None, shift: float = 1.0, smoothing: float = 1.0
) -> FullOperator:
    """Return what `target_matrix` does, from checked options. Each target reads only its own."""
    if target != "ppmi":
        shift = smoothing = 1.0
    if epsilon is None:
        epsilon = TEXT_EPSILON if is_counted(source) else 0.0
    if (counts := sparse_counts(source)) is not None:
        return _from_counts(counts, np.asarray(source.marginals), target, epsilon, shift, smoothing)
    require_memory(
        8 * source.size**2,
        f"A matrix of {source.size:,} words",
        "Use the model's closed-form spectrum.",
        device_memory(),
    )
    log_ratio = floats(source.log_ratio()) - float(np.log(shift))
    if smoothing != 1:
        smoothed = source.marginals**smoothing
        correction = jnp.log(source.marginals * smoothed.sum() / smoothed)
        log_ratio += correction[:, None] + correction[None]
    return DenseOperator(from_log_ratio(target, log_ratio, epsilon))


def scaled_cells(
    matrix: sparse.csr_array,
    weights: np.ndarray,
    transform: Callable[[np.ndarray], np.ndarray | float] = lambda cells: cells,
) -> sparse.csr_array:
    """Return transform(wᵢ·matrixᵢⱼ·wⱼ) in JAX's precision, computed in float64 a few rows at a time."""
    data = np.empty(matrix.nnz, working_dtype())
    first_rows = np.searchsorted(matrix.indptr, np.arange(0, matrix.nnz, 1 << 18))
    edges = np.unique([*first_rows, matrix.shape[0]])
    for first, last in zip(edges[:-1], edges[1:], strict=True):
        span = slice(matrix.indptr[first], matrix.indptr[last])
        factors = np.repeat(weights[first:last], np.diff(matrix.indptr[first : last + 1]))
        factors *= weights.take(matrix.indices[span])
        data[span] = transform(factors * matrix.data[span])
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def _from_counts(
    matrix: sparse.csr_array,
    marginals: np.ndarray,
    target: Target,
    epsilon: float,
    shift: float,
    smoothing: float,
) -> FullOperator:
    size = len(marginals)
    has_zeros = matrix.nnz < size**2
    require(
        target != "pmi" or epsilon > 0 or not has_zeros,
        f"The PMI would be infinite: {size**2 - matrix.nnz:,} pairs never occur. Use an epsilon above 0.",
    )
    constant = float(from_ratio(target, 0.0, epsilon)) if has_zeros else 0.0
    smoothed = marginals**smoothing
    inverse = np.divide(smoothed.sum(), smoothed, out=np.zeros(size), where=smoothed > 0)
    weights = inverse / np.sqrt(float(matrix.data.sum()) * shift)
    offsets = scaled_cells(matrix, weights, lambda ratio: from_ratio(target, ratio, epsilon) - constant)
    if target == "ppmi":
        offsets = offsets.copy()
        offsets.eliminate_zeros()
    operator = SparseOperator(constant, offsets)
    is_smaller = offsets.data.nbytes + offsets.indices.nbytes < size**2 * offsets.dtype.itemsize
    return operator if is_smaller else DenseOperator(operator.dense())
