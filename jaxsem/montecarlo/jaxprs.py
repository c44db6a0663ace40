"""Reads from the trace of a user's function a hash of all that it computes, and roughly its cost."""

import hashlib
import math
import re
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, Var

# These run code that no trace shows.
CALLBACKS = ("pure_callback", "io_callback", "buffer_callback", "ffi_call")
DECOMPOSITIONS = ("eigh", "eig", "svd", "qr", "geqrf", "lu", "cholesky", "schur", "triangular_solve")
# An operation on one number takes as long as this many within a product of matrices.
ELEMENT_WORK = 20
DECOMPOSITION_WORK = 30
# A trace does not show how often a while loop turns, nor which arrays are held at once.
ASSUMED_ITERATIONS = 100
ASSUMED_ARRAYS = 8


def hash_of(value: object) -> str | None:
    """Return a hash of jaxprs, arrays and plain values, or None if they do not show all that is computed."""
    checksum = hashlib.sha256()
    for part in _serialized(value):
        if part is None:
            return None
        checksum.update(b"%d:%b" % (len(part), part))
    return checksum.hexdigest()[:16]


def _serialized(value: object) -> Iterator[bytes | None]:
    """Yield all that decides what `value` computes. None stands for something that cannot be read."""
    if isinstance(value, Jaxpr | ClosedJaxpr):
        yield from _serialized(tuple(getattr(value, "consts", ())))
        yield from _equations(_open(value))
    elif isinstance(value, tuple | list):
        yield b"%d items" % len(value)
        for item in value:
            yield from _serialized(item)
    elif isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        yield from _serialized(jax.random.key_data(value))
    elif hasattr(value, "shape") and hasattr(value, "__array__"):
        array = np.asarray(value)
        yield f"{array.dtype}{array.shape}".encode() + array.tobytes()
    elif isinstance(value, jax.Ref):
        yield None
    elif not callable(value):  # Functions here are rules for derivatives and batching, which change no value.
        yield re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)).encode()


def _open(jaxpr: Jaxpr | ClosedJaxpr) -> Jaxpr:
    return jaxpr if isinstance(jaxpr, Jaxpr) else jaxpr.jaxpr


def _equations(jaxpr: Jaxpr) -> Iterator[bytes | None]:
    numbers: dict[Var, int] = {}

    def numbered(variables: Sequence[Var | Literal]) -> list[object]:
        described: list[object] = []
        for variable in variables:
            value = (
                variable.val if isinstance(variable, Literal) else numbers.setdefault(variable, len(numbers))
            )
            described.append((value, str(variable.aval)))
        return described

    yield from _serialized(numbered([*jaxpr.constvars, *jaxpr.invars]))
    for equation in jaxpr.eqns:
        primitive = equation.primitive.name
        # A callback that returns nothing, such as one that logs, changes no number.
        if primitive in CALLBACKS and equation.outvars:
            yield None
        settings = sorted((name, value) for name, value in equation.params.items() if name != "name")
        yield from _serialized((primitive, numbered(equation.invars), settings, numbered(equation.outvars)))
    yield from _serialized(numbered(jaxpr.outvars))


def uses_last_input(jaxpr: Jaxpr) -> bool:
    """Return whether any equation or output reads the last of the inputs."""
    read = [*jaxpr.outvars, *(variable for equation in jaxpr.eqns for variable in equation.invars)]
    return any(variable is jaxpr.invars[-1] for variable in read)


def cost_of(jaxpr: Jaxpr) -> tuple[float, int]:
    """Return roughly the floating-point operations of a jaxpr and the numbers that it holds at once."""
    work = 1.0
    cells = 1
    for equation in jaxpr.eqns:
        primitive = equation.primitive.name
        sizes = [getattr(variable.aval, "size", 1) for variable in (*equation.invars, *equation.outvars)]
        largest = max(sizes, default=1)
        bodies = [
            value for value in jax.tree.leaves(equation.params) if isinstance(value, Jaxpr | ClosedJaxpr)
        ]
        inner_costs = [cost_of(_open(body)) for body in bodies]
        if inner_costs:
            iterations = ASSUMED_ITERATIONS if primitive == "while" else equation.params.get("length", 1)
            work += iterations * sum(inner_work for inner_work, _ in inner_costs)
        elif primitive == "dot_general":
            work += 2 * math.sqrt(math.prod(sizes))
        elif primitive in DECOMPOSITIONS:
            work += DECOMPOSITION_WORK * largest**1.5
        else:
            work += ELEMENT_WORK * largest
        cells = max(cells, ASSUMED_ARRAYS * largest, *(inner_cells for _, inner_cells in inner_costs))
    return work, cells
