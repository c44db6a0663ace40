"""Converts what a user's function returns into arrays that a result can keep."""

from collections.abc import Mapping

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike

from ..errors import JaxsemError, require

EXACT_IN_FLOAT64 = 2**53


def output_array(name: str, output: ArrayLike, on_host: bool = False) -> Array | np.ndarray:
    """Return an output as an array of real numbers, of a type that NumPy can store."""
    require(
        not isinstance(output, Mapping),
        f"The output {name} is a dict, and outputs cannot be nested. Give each array its own name.",
    )
    try:
        array = np.asarray(output) if on_host else jnp.asarray(output)
    except (TypeError, ValueError, OverflowError) as error:
        cause = str(error).partition("\n")[0]
        raise JaxsemError(
            f"The output {name} must be a number or one array; got {type(output).__name__} ({cause:.200})."
        ) from error
    is_float = jax.dtypes.issubdtype(array.dtype, np.floating)
    is_whole = jax.dtypes.issubdtype(array.dtype, np.integer)
    require(
        (is_float or is_whole or array.dtype == bool) and array.size,
        f"The output {name} must hold real numbers; got {array.dtype} of the shape {array.shape}.",
    )
    if is_whole and isinstance(output, np.ndarray | np.integer):
        require(
            np.array_equal(output, np.asarray(output).astype(array.dtype)),
            f"The output {name} holds a whole number that does not fit in 32 bits. Give float64=True.",
        )
    # NumPy cannot read bfloat16 or the narrower types back. The wider ones hold all their values.
    if array.dtype.kind not in "biuf" or (is_float and array.dtype.itemsize < 4):
        return array.astype(np.float32 if is_float else np.int32)
    return array


def magnitude_of(whole_numbers: Array | np.ndarray) -> int:
    """Return the largest absolute value, which cannot overflow as a Python number."""
    values = np.asarray(whole_numbers)
    return max(int(values.max(initial=0)), -int(values.min(initial=0)))


def require_exact(outputs: Mapping[str, Array | np.ndarray]) -> None:
    """Refuse whole numbers that float64 would round."""
    for name, values in outputs.items():
        if values.dtype in (np.int64, np.uint64):
            require(
                magnitude_of(values) <= EXACT_IN_FLOAT64,
                f"The output {name} holds a whole number beyond 2^53, which a result would round. Return it "
                "as a float, or in two parts.",
            )
