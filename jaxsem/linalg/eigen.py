"""Eigenpairs of a target, from the solver that suits its size."""

import numpy as np

from ..core.arrays import concrete
from ..core.choices import ORDERS, Order
from ..core.spectrum import Spectrum
from ..errors import JaxsemError, one_of, positive, refuse_idle, require, whole
from ..system.machine import device_memory, require_memory
from .operator import MatrixLike, as_operator
from .solvers import SOLVERS

TOLERANCE = 1e-3


def choose_solver(name: str, size: int, k: int) -> str:
    name = one_of("solver", name, ("auto", *SOLVERS))
    if name == "auto":
        name = next((name for name, solver in SOLVERS.items() if solver.prefers(size, k)), list(SOLVERS)[-1])
    SOLVERS[name].check(size, k)
    return name


def eigenpairs(
    target: MatrixLike,
    k: int | None = None,
    *,
    order: Order = "value",
    solver: str = "auto",
    tolerance: float = TOLERANCE,
) -> Spectrum:
    """The top eigenpairs of a symmetric matrix or operator.

    If the solver fails or does not converge, this raises an error. Under `jit` or `vmap` it cannot raise, so
    check `valid` on the result.

    Args:
        target: A dense or sparse matrix, the result of `target_matrix`, or any object with `size`, `dtype`,
            `product(block)`, `rows(indices)` and `dense()`.
        k: How many eigenpairs to find. By default, all.
        order: "value" puts the most positive eigenvalues first. "magnitude" ranks them as an SVD does.
        solver: "eigh" solves the dense matrix, "lanczos" iterates for just the top k, and "auto" chooses by
            size.
        tolerance: "lanczos" stops once ‖Tv − λv‖ ≤ tolerance·|λ|, which bounds the error of each λ. The
            default is 0.001.

    Returns:
        A `Spectrum`, whose method `embedding` gives the word vectors.

    Examples:
        >>> import jaxsem
        >>> pmi = jaxsem.BinaryModel([0.6, 0.3]).log_ratio()
        >>> [round(value, 2) for value in jaxsem.eigenpairs(pmi).values.tolist()]
        [2.77, 1.24, 0.0, -1.08]
    """
    operator = as_operator(target)
    size = operator.size
    k = whole("The number of eigenpairs", size if k is None else k, 1, size)
    order, tolerance = one_of("order", order, ORDERS), positive("tolerance", tolerance)
    chosen = SOLVERS[choose_solver(solver, size, k)]
    if tolerance != TOLERANCE and solver != "auto" and not chosen.is_iterative:
        refuse_idle("tolerance", f"on the solver {solver}, which is exact")
    require_memory(
        chosen.cells(size, k, is_traced=False) * operator.dtype.itemsize,
        f"Finding {k:,} eigenpairs of {size:,} words",
        "Ask for fewer dimensions or words.",
        device_memory(),
    )
    spectrum = chosen.solve(operator, k, order, tolerance)
    if (valid := concrete(spectrum.valid)) is not None and not valid:
        require(
            np.isfinite(spectrum.values).all(), "The eigensolver failed: the target holds NaN or overflows."
        )
        raise JaxsemError(
            f"The eigensolver did not converge: its largest residual is {spectrum.residuals.max():.3g}. "
            "Raise the tolerance, or use the solver eigh."
        )
    return spectrum
