"""Refuses a gradient with a clear reason, where it would be wrong or JAX cannot take it."""

from functools import partial
from typing import NoReturn, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ..errors import JaxsemError

Tree = TypeVar("Tree")


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def without_derivative(reason: str, value: Array, source: Array) -> Array:
    """Return `value`, and refuse with `reason` a gradient that would pass through it to `source`.

    It is for a value that moves in steps, whose derivative of 0 would pass for the slope of its mean. A
    gradient of something else is not refused, so the value may be reported beside a loss. In forward mode,
    which computes the derivatives of all outputs, this one's is NaN.
    """
    return value


@without_derivative.defjvp
def _without_derivative_jvp(
    reason: str, primals: tuple[Array, Array], tangents: tuple[Array, Array]
) -> tuple[Array, Array]:
    value = without_derivative(reason, *primals)
    change = jnp.broadcast_to(tangents[1].sum().astype(value.dtype), value.shape)
    return value, _forward_only.bind(change, reason=reason, is_defined=False)


def without_gradient(reason: str, values: Tree) -> Tree:
    """Return `values` with their forward derivatives, and refuse with `reason` a gradient through them."""

    @jax.custom_jvp
    def marked(value: Array) -> Array:
        return value

    marked.defjvps(lambda change, *_: _forward_only.bind(change, reason=reason, is_defined=True))
    return jax.tree.map(
        lambda leaf: marked(leaf) if jnp.issubdtype(leaf.dtype, jnp.floating) else leaf, values
    )


def _forward(change: Array, *, reason: str, is_defined: bool) -> Array:
    return change if is_defined else jnp.full_like(change, jnp.nan)


def _refuse(cotangent: Array, change: Array, *, reason: str, is_defined: bool) -> NoReturn:
    raise JaxsemError(reason)


# JAX transposes this only if the gradient needs it. A `custom_vjp` would rule out forward mode altogether.
_forward_only = Primitive("forward_only")
_forward_only.def_impl(_forward)
_forward_only.def_abstract_eval(lambda change, **_: change)
mlir.register_lowering(_forward_only, mlir.lower_fun(_forward, multiple_results=False))
batching.defvectorized(_forward_only)
ad.deflinear2(_forward_only, _refuse)
