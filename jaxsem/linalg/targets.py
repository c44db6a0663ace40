"""The matrices that embeddings approximate."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from ..core.arrays import concrete, floats
from ..core.cooccurrence import Cooccurrence, SparseCooccurrence
from ..core.errors import number, one_of, positive, require
from ..system.machine import require_memory
from .operator import DenseOperator, Operator, SparseOperator

TARGETS = ("ratio", "pmi", "ppmi", "mstar")
TEXT_EPSILON = 0.01


def from_log_ratio(target: str, log_ratio: Array, epsilon: Any = 0.0) -> Array:
    """A target from log M, cell by cell. `epsilon` may be traced."""
    if target == "ratio":
        return jnp.exp(log_ratio)
    if target == "mstar":
        return 2 * jnp.tanh(log_ratio / 2)
    if target == "ppmi":
        return jnp.maximum(log_ratio, 0)
    if (known := concrete(epsilon)) is not None and known == 0:
        return log_ratio
    return jnp.logaddexp(log_ratio, jnp.log(jnp.asarray(epsilon, log_ratio.dtype)))


def from_ratio(target: str, ratio: Any, epsilon: float) -> Any:
    """The same on the host, from M, which may be 0."""
    if target == "ratio":
        return ratio
    if target == "mstar":
        return 2 * (ratio - 1) / (ratio + 1)
    return np.log(np.maximum(ratio, 1) if target == "ppmi" else ratio + epsilon)


def check_target(target: str, epsilon: float | None, shift: float, smoothing: float) -> str:
    if epsilon is not None:
        number("epsilon", epsilon, 0)
    positive("shift", shift)
    require(0 < smoothing <= 1, f"smoothing must be in (0, 1]; got {smoothing}.")
    return one_of("target", target, TARGETS)


def target_matrix(
    source: Cooccurrence,
    target: str = "pmi",
    *,
    epsilon: float | None = None,
    shift: float = 1.0,
    smoothing: float = 1.0,
) -> Operator:
    """The target of a model or of counts, as an operator with `size`, `product`, `rows` and `dense`.

    Counts give a constant plus a sparse matrix where that is smaller than the dense one.

    Args:
        target: "ratio" is M, "pmi" is log(M + ε), "ppmi" is max(log(M/shift), 0) and "mstar" is
            2(M − 1)/(M + 1).
        epsilon: for "pmi". By default 0 for a model and 0.01 for counts.
        shift: for "ppmi".
        smoothing: for "ppmi". Both marginals are raised to this power, which keeps the target symmetric.
    """
    known = epsilon is None or concrete(epsilon) is not None
    target = check_target(target, epsilon if known else None, shift, smoothing)
    if target != "ppmi":
        shift = smoothing = 1.0
    if isinstance(source, SparseCooccurrence):
        return _from_counts(source, target, TEXT_EPSILON if epsilon is None else epsilon, shift, smoothing)
    require_memory(
        8 * source.size**2, f"A matrix of {source.size:,} words", "Use the model's closed-form spectrum."
    )
    log_ratio = floats(source.log_ratio()) - float(np.log(shift))
    if smoothing != 1:
        smoothed = source.marginals**smoothing
        correction = jnp.log(source.marginals * smoothed.sum() / smoothed)
        log_ratio += correction[:, None] + correction
    return DenseOperator(from_log_ratio(target, log_ratio, 0.0 if epsilon is None else epsilon))


def scaled_cells(matrix: Any, weights: np.ndarray, dtype: Any, transform: Any = lambda cells: cells) -> Any:
    """A CSR array of transform(wᵢ·matrixᵢⱼ·wⱼ), computed in float64 a few rows at a time."""
    data = np.empty(matrix.nnz, dtype)
    edges = np.unique([*np.searchsorted(matrix.indptr, np.arange(0, matrix.nnz, 1 << 18)), matrix.shape[0]])
    for first, last in zip(edges[:-1], edges[1:], strict=True):
        span = slice(matrix.indptr[first], matrix.indptr[last])
        factors = np.repeat(weights[first:last], np.diff(matrix.indptr[first : last + 1]))
        factors *= weights.take(matrix.indices[span])
        data[span] = transform(factors * matrix.data[span])
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)


def working_dtype() -> Any:
    return jax.dtypes.canonicalize_dtype(float)


def _from_counts(counts: Any, target: str, epsilon: float, shift: float, smoothing: float) -> Operator:
    matrix, size = counts.matrix, counts.size
    has_zeros = matrix.nnz < size**2
    require(
        target != "pmi" or epsilon > 0 or not has_zeros,
        f"The PMI would be infinite: {size**2 - matrix.nnz:,} pairs never occur. Use an epsilon above 0.",
    )
    constant = float(from_ratio(target, 0.0, epsilon)) if has_zeros else 0.0
    smoothed = counts.marginals**smoothing
    inverse = np.divide(smoothed.sum(), smoothed, out=np.zeros(size), where=smoothed > 0)
    weights = inverse / np.sqrt(float(matrix.data.sum()) * shift)
    offsets = scaled_cells(
        matrix, weights, working_dtype(), lambda m: from_ratio(target, m, epsilon) - constant
    )
    if target == "ppmi":
        offsets = offsets.copy()
        offsets.eliminate_zeros()
    operator = SparseOperator(constant, offsets)
    is_smaller = offsets.data.nbytes + offsets.indices.nbytes < size**2 * offsets.dtype.itemsize
    return operator if is_smaller else DenseOperator(operator.dense())


def as_operator(target: Any) -> Operator:
    """An operator as it is, or a user's matrix once it has been checked."""
    if isinstance(target, Operator):
        return target
    require(
        not hasattr(target, "log_ratio"),
        "Expected a matrix. Make one with jaxsem.target_matrix(source, target).",
    )
    shape = np.shape(target)
    require(len(shape) == 2 and shape[0] == shape[1], f"A target must be a square matrix; got shape {shape}.")
    is_sparse = sparse.issparse(target)
    values: Any = sparse.csr_array(target, dtype=working_dtype()) if is_sparse else concrete(target)
    if values is not None:
        largest = abs(values).max()
        require(np.isfinite(largest), "The target holds NaN or infinity. For a PMI, use an epsilon above 0.")
        require(
            abs(values - values.T).max() <= 1e-5 * largest, "The target must be symmetric. Use (T + T.T) / 2."
        )
    return SparseOperator(0.0, values) if is_sparse else DenseOperator(floats(target))
