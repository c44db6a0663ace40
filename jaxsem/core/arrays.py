"""Small numerical helpers with the project's conventions built in."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from .errors import JaxsemError


def matmul(left: Any, right: Any) -> Array:
    """A product at full precision. By default GPUs round float32 to TF32, and TPUs to bfloat16."""
    return jnp.matmul(left, right, precision="highest")


def concrete(value: Any) -> np.ndarray | None:
    """The value on the host, or None under `jit`, `vmap` or `grad`, where it cannot be checked."""
    return None if isinstance(value, jax.core.Tracer) else np.asarray(value)


def floats(value: Any, dtype: Any = None) -> Array:
    array = jnp.asarray(value, dtype)
    return array if jnp.issubdtype(array.dtype, jnp.floating) else array.astype(float)


def check_values(name: str, value: Any, allowed: Any, expected: str) -> None:
    """Raise unless `allowed(value)` holds everywhere. Traced values pass unchecked."""
    values = concrete(value)
    if values is not None and not np.all(fine := allowed(values)):
        raise JaxsemError(f"{name} must be {expected}; got {values[~fine].flat[0]:g}.")


def rank_tolerance(dtype: Any) -> float:
    """Eigenvalues below this fraction of the largest count as zero.

    The usual V·eps would drop real attributes from d = 12 on.
    """
    return 1e-12 if np.dtype(dtype) == np.float64 else 2e-6


def ceil_div(count: Any, size: int) -> Any:
    return -(-count // size)


def pad_to(array: Any, size: int, axis: int = 0) -> Array:
    """Append zeros along `axis` up to `size`."""
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, size - array.shape[axis])
    return jnp.pad(array, widths)
