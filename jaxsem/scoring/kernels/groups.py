"""Running sums, reductions and sorting, in the forms that XLA makes fastest."""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import accumulate

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

GROUP = 8  # dimensions for one pass; their running results fit in registers


def running(start: Array, steps: Iterable[Array]) -> list[Array]:
    """The sum after each step."""
    return list(accumulate(steps, initial=start))[1:]


def row_sums(steps: Array) -> Array:
    # XLA hands a plain sum to a library that is slow on short rows.
    return reduce(jnp.add, steps.T)


def reduce_together(
    arrays: list[Array], start: np.generic, combine: Callable[[Array, Array], Array]
) -> list[Array]:
    """Reduce each array along its last axis."""
    return lax.reduce(
        arrays, [start] * len(arrays), lambda x, y: list(map(combine, x, y)), (arrays[0].ndim - 1,)
    )


def distances_after(start: Array, targets: Array, words: Array) -> list[Array]:
    """The squared distances from targets to words after each further dimension, the first axis of both."""
    return running(
        start, ((target[:, None] - word[None]) ** 2 for target, word in zip(targets, words, strict=True))
    )


def descending(keys: Array, most: int) -> Array:
    """An order of integer keys from 0 to `most`, in which larger ones count as `most`.

    Sorting numbers that hold both key and index is several times as fast as `argsort`.
    """
    count, ranks = len(keys), most - jnp.clip(keys, 0, most)
    if (most + 1) * count >= 2**31:
        return jnp.argsort(ranks).astype(jnp.int32)
    return jnp.sort(ranks * count + jnp.arange(count, dtype=jnp.int32)) % count
