"""What a trial of unknown content costs, as far as its trace shows."""

import math

import jax
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn

DECOMPOSITIONS = ("eigh", "eig", "svd", "qr", "geqrf", "lu", "cholesky", "schur", "triangular_solve")
# An operation on one number takes as long as this many within a product of matrices.
ELEMENT_WORK, DECOMPOSITION_WORK = 20, 30
# A trace does not show how often a while loop turns, nor which arrays are held at once.
ASSUMED_TURNS, ASSUMED_ARRAYS = 100, 8


def _own_work(equation: JaxprEqn, sizes: list[int]) -> float:
    if equation.primitive.name == "dot_general":
        return 2 * math.sqrt(math.prod(sizes))
    largest = max(sizes, default=1)
    return (
        DECOMPOSITION_WORK * largest**1.5
        if equation.primitive.name in DECOMPOSITIONS
        else ELEMENT_WORK * largest
    )


def cost(program: Jaxpr) -> tuple[float, int]:
    """Very roughly, its floating-point operations, and the numbers that it holds at once."""
    work, cells = 1.0, 1
    for equation in program.eqns:
        sizes = [getattr(each.aval, "size", 1) for each in (*equation.invars, *equation.outvars)]
        parts = [each for each in jax.tree.leaves(equation.params) if isinstance(each, Jaxpr | ClosedJaxpr)]
        inner = [cost(getattr(each, "jaxpr", each)) for each in parts]  # type: ignore[arg-type]
        turns = ASSUMED_TURNS if equation.primitive.name == "while" else equation.params.get("length", 1)
        work += turns * sum(each for each, _ in inner) if inner else _own_work(equation, sizes)
        cells = max(cells, ASSUMED_ARRAYS * max(sizes, default=1), *(each for _, each in inner))
    return work, cells
