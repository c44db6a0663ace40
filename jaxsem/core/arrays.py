"""Sets the project's conventions for arrays, and keeps loops cheap and LAPACK safe under `vmap`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import TypeAlias, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike, DTypeLike

from ..errors import BadArgument, JaxsemError

Numbers: TypeAlias = ArrayLike | Sequence["Numbers"]
Count = TypeVar("Count", int, Array, np.ndarray)
# For a formula that runs on either kind of array, through `namespace`.
Values = TypeVar("Values", Array, np.ndarray)
Given = TypeVar("Given")
Result = TypeVar("Result")


def matmul(left: ArrayLike, right: ArrayLike) -> Array:
    """Return a product at full precision. By default GPUs round float32 to TF32, and TPUs to bfloat16."""
    return jnp.matmul(left, right, precision="highest")


@contextmanager
def full_precision() -> Iterator[None]:
    """Keep the plain `@` of a user's code from being rounded. It also works as a decorator."""
    with jax.default_matmul_precision("highest"):
        yield


class Readable(eqx.Module):
    """Gives a module a repr that shows its numbers, where Equinox shows only their shapes."""

    def __repr__(self) -> str:
        with np.printoptions(precision=4, threshold=32, edgeitems=2):
            return eqx.tree_pformat(self, short_arrays=False)


def is_traced(tree: object) -> bool:
    """Return whether any leaf of the tree is under `jit`, `vmap` or `grad`."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def concrete(value: Numbers) -> np.ndarray | None:
    """Return the value on the host, or None under `jit`, `vmap` or `grad`, where it cannot be checked."""
    return None if isinstance(value, jax.core.Tracer) else np.asarray(value)


def namespace(array: Array | np.ndarray) -> ModuleType:
    """Return NumPy for an array on the host, where a formula need not be compiled, and else `jax.numpy`."""
    return np if isinstance(array, np.ndarray | np.generic) else jnp


def floats(value: Numbers, dtype: DTypeLike | None = None) -> Array:
    try:
        array = jnp.asarray(value, dtype)
    except (TypeError, ValueError):
        raise BadArgument(f"Got {type(value).__name__}, and expected an array of numbers.") from None
    if jnp.iscomplexobj(array):
        raise BadArgument("Got complex numbers, and expected real ones.")
    return array if jnp.issubdtype(array.dtype, jnp.floating) else array.astype(float)


def floats_alike(first: Numbers, second: Numbers) -> list[Array]:
    """Return both in the precision of the first, and broadcast to one shape."""
    leading = floats(first)
    return list(jnp.broadcast_arrays(leading, floats(second).astype(leading.dtype)))


def at_least_float32(array: Array) -> Array:
    return array.astype(jnp.float32) if array.dtype.itemsize < 4 else array


def working_dtype() -> np.dtype:
    return np.dtype(jax.dtypes.canonicalize_dtype(float))


def check_values(
    name: str, value: Numbers, allowed: Callable[[np.ndarray], np.ndarray], expected: str
) -> None:
    """Raise unless `allowed(value)` holds everywhere. Traced values pass unchecked."""
    values = concrete(value)
    if values is None:
        return
    is_allowed = allowed(values)
    if not np.all(is_allowed):
        raise JaxsemError(f"{name} must be {expected}; got {values[~is_allowed].flat[0]:g}.")


def check_not_negative(name: str, value: Numbers) -> None:
    check_values(name, value, lambda values: np.isfinite(values) & (values >= 0), "finite and at least 0")


def rank_tolerance(dtype: DTypeLike) -> float:
    """Return the fraction of the largest eigenvalue below which others count as zero.

    The usual V·eps would drop real attributes from d = 12 on.
    """
    return 1e-12 if np.dtype(dtype) == np.float64 else 2e-6


def band_tolerance(dtype: DTypeLike) -> float:
    """Return the fraction of the largest eigenvalue within which two count as equal."""
    return 4 * rank_tolerance(dtype)


def power_of_two(magnitude: Array) -> Array:
    """Return a power of two near `magnitude`. Dividing by it keeps squares in range, and rounds nothing."""
    info = jnp.finfo(magnitude.dtype)
    bits = integers_like(magnitude)
    bounded = jnp.where(magnitude > 0, jnp.clip(magnitude, info.tiny, 1 / info.tiny), 1)
    # Clearing the mantissa compiles far faster than `frexp` and `ldexp`.
    cleared = jax.lax.bitcast_convert_type(bounded, bits) & bits.type(-1 << info.nmant)
    return jax.lax.bitcast_convert_type(cleared, magnitude.dtype)


def ceil_div(count: Count, size: int) -> Count:
    return -(-count // size)


def quotient(counts: Array, totals: Array) -> Array:
    """Return `counts / totals`, correctly rounded. XLA would use a reciprocal, and 41/41 would not be 1."""
    return counts / jax.lax.optimization_barrier(jnp.broadcast_to(totals, counts.shape))


def pad_to(array: Array, size: int, axis: int = 0) -> Array:
    """Append zeros along `axis` up to `size`."""
    if array.shape[axis] == size:
        return array
    widths = [(0, 0)] * array.ndim
    widths[axis] = (0, size - array.shape[axis])
    return jnp.pad(array, widths)


def extent(mask: Array) -> Array:
    """Return the length of `mask` up to its last True, along the last axis."""
    lengths = 1 + jax.lax.broadcasted_iota(jnp.int32, mask.shape, mask.ndim - 1)
    return jnp.where(mask, lengths, 0).max(-1)


def rows_at(table: Array, indices: Array) -> Array:
    """Return `table[indices]` for indices known to be in range, without the checks that slow a gather."""
    return table.at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def row_at(table: Array, index: Array) -> Array:
    """Return `table[index]` for one index that is not negative, with less to trace and to compile."""
    return jax.lax.dynamic_index_in_dim(table, index, keepdims=False, allow_negative_indices=False)


def integers_like(array: Array) -> np.dtype:
    """Return the integer type as wide as the array's floats."""
    return np.dtype(f"int{8 * array.dtype.itemsize}")


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """Return the vectors scaled to length 1. A vector of zeros stays as it is."""
    lengths = row_lengths(vectors)[..., None].astype(vectors.dtype)
    return vectors / np.where(lengths > 0, lengths, 1)


def row_lengths(vectors: np.ndarray) -> np.ndarray:
    # In float32, the squares of very long or very short vectors would overflow or vanish.
    return np.sqrt(np.einsum("...k,...k->...", vectors, vectors, dtype=np.float64))


@jax.custom_batching.custom_vmap
def unvmap_max(count: Array) -> Array:
    """Return `count`, or under `vmap` its maximum over the batch, as one number that all members share.

    A loop whose length differs within a batch runs as long as the longest anyway, and each iteration copies
    its whole state, to hold the finished members still. Where more iterations do no harm, this avoids that.
    """
    return count


@unvmap_max.def_vmap
def _unvmap_max_batched(axis_size: int, is_batched: list[bool], count: Array) -> tuple[Array, bool]:
    return unvmap_max(count.max(0) if is_batched[0] else count), False


def sequential_on_cpu(function: Callable[[Given], Result]) -> Callable[[Given], Result]:
    """Return `function`, made sequential under `vmap` on a CPU. Its derivative is left as it is."""

    @jax.custom_jvp
    def sequential(array: Given) -> Result:
        # The lambda hides any default arguments, which `custom_vmap` would take for arrays.
        return jax.lax.platform_dependent(
            array, cpu=jax.custom_batching.sequential_vmap(lambda member: function(member)), default=function
        )

    sequential.defjvp(lambda primals, tangents: jax.jvp(function, primals, tangents))
    return sequential
