"""Checksums of what a user's functions compute, with every array that they close over."""

import hashlib
import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import equinox as eqx
import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal, Var
from jaxtyping import PyTree

from ..io.output import versions

# A function that calls back into Python computes something that no trace shows.
OPAQUE = "opaque"
# A function and its arguments. The arrays in both are traced.
Traceable = tuple[Callable[..., PyTree], tuple[PyTree, ...]]


def fingerprints(calls: Mapping[str, Sequence[Traceable]]) -> dict[str, str]:
    """A checksum for each name, from its function traced on each set of abstract arguments."""
    # Another JAX may trace the same function differently, and another jaxsem may pass it other arguments.
    found = {"traced_by": "jax {jax}, jaxsem {jaxsem}".format(**versions())}
    for name, traced in calls.items():
        checksums = {_checksum(function, arguments) for function, arguments in traced}
        found[name] = OPAQUE if OPAQUE in checksums else _hashed(sorted(checksums))
    return found


def _hashed(value: object) -> str:
    parts = list(_parts(value))
    framed = b"".join(b"%d:%b" % (len(part), part) for part in parts if part is not None)
    return OPAQUE if None in parts else hashlib.sha256(framed).hexdigest()[:16]


def _checksum(function: Callable[..., PyTree], arguments: tuple[PyTree, ...]) -> str:
    # JAX remembers its trace of a function, and would miss that an array which it reads has changed.
    fresh = eqx.filter_make_jaxpr(lambda function, *arguments: function(*arguments))
    program, arrays, constants = fresh(function, *arguments)
    return _hashed([program, str(jax.tree.structure(arrays)), jax.tree.leaves(constants)])


def source_checksum(function: Callable[..., PyTree]) -> str:
    """Of a function's own code, and the numbers and arrays that it holds or names. It needs no arguments."""
    held: list[object] = [function.args, function.keywords] if isinstance(function, partial) else [function]
    inner = function.func if isinstance(function, partial) else function
    inner = inner if inspect.isroutine(inner := inspect.unwrap(inner)) else type(inner).__call__
    if code := getattr(inner, "__code__", None):
        named = inspect.getclosurevars(inner)
        constants = [each for each in code.co_consts if not inspect.iscode(each)]
        held += [str(code.co_code), code.co_names, constants, inner.__defaults__]
        held += [list(named.nonlocals.values()), list(named.globals.values())]
    leaves = [
        each for each in jax.tree.leaves(held) if isinstance(each, str | int | float | np.ndarray | jax.Array)
    ]
    return _hashed(leaves)


def changed_functions(stored: object, fresh: object) -> list[str] | None:
    """The names whose fingerprints differ, or None if these two sets cannot tell."""
    if not isinstance(fresh, dict):
        return []
    if not isinstance(stored, dict):
        return None
    names = [name for name in fresh if name != "traced_by" and name in stored]
    changed = [name for name in names if stored[name] != fresh[name]]
    if changed:
        return changed if stored.get("traced_by") == fresh["traced_by"] else None
    return None if OPAQUE in fresh.values() else []


def _parts(value: object) -> Iterator[bytes | None]:
    """All that decides what `value` computes. None stands for something that cannot be read."""
    if isinstance(value, Jaxpr | ClosedJaxpr):
        yield from _parts(tuple(getattr(value, "consts", ())))
        yield from _equations(getattr(value, "jaxpr", value))  # type: ignore[arg-type]
    elif isinstance(value, tuple | list):
        yield b"%d items" % len(value)
        for item in value:
            yield from _parts(item)
    elif hasattr(value, "shape") and hasattr(value, "__array__"):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)  # type: ignore[attr-defined]
        array = np.asarray(jax.random.key_data(value) if is_key else value)  # type: ignore[arg-type]
        yield f"{array.dtype}{array.shape}".encode() + array.tobytes()
    elif isinstance(value, jax.Ref):
        yield None
    elif not callable(value):  # Functions here are rules for derivatives and batching, which change no value.
        yield re.sub(r" at 0x[0-9a-fA-F]+", "", repr(value)).encode()


def _equations(program: Jaxpr) -> Iterator[bytes | None]:
    numbers: dict[Var, int] = {}

    def named(variables: Sequence[Var | Literal]) -> list[object]:
        return [
            (
                each.val if isinstance(each, Literal) else numbers.setdefault(each, len(numbers)),
                str(each.aval),
            )
            for each in variables
        ]

    yield from _parts(named([*program.constvars, *program.invars]))
    for equation in program.eqns:
        primitive = equation.primitive.name
        if primitive in ("pure_callback", "io_callback", "buffer_callback", "ffi_call"):
            yield None
        settings = sorted((name, value) for name, value in equation.params.items() if name != "name")
        yield from _parts((primitive, named(equation.invars), settings, named(equation.outvars)))
    yield from _parts(named(program.outvars))
