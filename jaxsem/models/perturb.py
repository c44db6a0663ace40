"""Perturb a model. A sweep applies the perturbations in the order of this file."""

from typing import NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from ..core.arrays import ceil_div, check_not_negative, check_values, concrete, floats, is_traced, matmul
from ..core.choices import MAX_PAIRS, Target
from ..core.cooccurrence import HostOrDevice
from ..core.parsing import whole
from ..errors import JaxsemError, require
from .count_slope import with_slope
from .multinomial import multinomial


def _require_square(name: str, matrix: HostOrDevice) -> None:
    shape = getattr(matrix, "shape", None) or np.shape(matrix)
    require(len(shape) == 2 and shape[0] == shape[1], f"{name} must be a square matrix; got shape {shape}.")


def kept_count(size: int, fraction: float) -> int:
    require(0 < fraction <= 1, f"The kept fraction must be in (0, 1]; got {fraction:g}.")
    count = round(fraction * size)
    require(count >= 1, f"Keeping {fraction:g} of {size} words leaves none. Keep more.")
    return count


def keep_words(key: Array, size: int, fraction: float) -> Int[Array, " kept"]:
    """Choose a part of the vocabulary at random.

    Args:
        key: The random key.
        size: The number of words to choose from.
        fraction: The share to keep, in (0, 1].

    Returns:
        Exactly round(fraction·size) word indices, in ascending order.

    Examples:
        >>> import jax, jaxsem
        >>> words = jaxsem.keep_words(jax.random.key(0), 8, 0.5)
        >>> jaxsem.BinaryModel([0.9, 0.6, 0.3]).log_ratio(words, words).shape
        (4, 4)
    """
    shuffled = jax.random.permutation(key, jnp.arange(size, dtype=jnp.int32))
    return jnp.sort(shuffled[: kept_count(size, fraction)])


def draw_pairs(key: Array, joint: Float[Array, "word word"], pairs: ArrayLike) -> HostOrDevice:
    """Draw a corpus of word pairs from their probabilities, and count them.

    The draw needs float64, since float32 doubles its variance at 1e10 pairs. Under `jit` or `vmap`, call it
    within `jax.enable_x64()`. Outside them it switches by itself, and returns a NumPy array.

    Counts have no derivative, so `grad` through them is refused. `AnalogyTrial(pairs=…)` has one.

    Args:
        key: The random key.
        joint: The probabilities P(i,j), as a model's `joint()` gives them.
        pairs: How many pairs to draw, up to 10¹⁵.

    Returns:
        Symmetric counts. A pair adds 1 to both (i,j) and (j,i).

    Examples:
        >>> import jax, jaxsem
        >>> counts = jaxsem.draw_pairs(jax.random.key(0), jaxsem.BinaryModel([0.9, 0.5]).joint(), 1000)
        >>> int(counts.sum())
        2000
    """
    if (count := concrete(pairs)) is not None:
        whole("pairs", count, 1, MAX_PAIRS)
    _require_square("joint", joint)
    check_not_negative("Each probability", joint)
    if not jax.config.read("jax_enable_x64"):
        traced = any(concrete(value) is None for value in (jax.random.key_data(key), joint, pairs))
        require(not traced, "draw_pairs needs float64. Trace it inside `with jax.enable_x64():`.")
        with jax.enable_x64(True):
            return np.asarray(draw_pairs(key, joint, pairs))
    return _draw(key, jnp.asarray(joint, jnp.float64), jnp.asarray(pairs, jnp.float64))


@jax.custom_jvp
@jax.jit
def _draw(key: Array, joint: Array, pairs: Array) -> Array:
    # The pairs (i,j) and (j,i) count alike, so they share a cell.
    size = len(joint)
    places = _places_in_triangle(size)
    weights = (
        jnp.zeros((ceil_div(size, 2), size + 1), joint.dtype)
        .at[places]
        .add(joint, mode="promise_in_bounds", wrap_negative_indices=False)
    )
    counts = (
        multinomial(key, pairs, weights.ravel())
        .reshape(weights.shape)
        .at[places]
        .get(mode="promise_in_bounds", wrap_negative_indices=False)
    )
    return counts * (1 + jnp.eye(size, dtype=counts.dtype))


def _places_in_triangle(size: int) -> tuple[Array, Array]:
    """Return the row and the column at which each cell of a symmetric matrix is held.

    They index ⌈size/2⌉ rows of size + 1 numbers. Each holds one long and one short row of a triangle.
    """
    index = jnp.arange(size, dtype=jnp.int32)
    low = jnp.minimum(index[:, None], index[None])
    high = jnp.maximum(index[:, None], index[None])
    is_long = low < ceil_div(size, 2)
    rows = jnp.where(is_long, low, size - 1 - low)
    columns = jnp.where(is_long, high + 1, size - 1 - high)
    return rows, columns


@_draw.defjvp
def _refuse_derivative(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> NoReturn:
    raise JaxsemError(
        "Drawn counts have no derivative. A target that is estimated from them has one, so use "
        "AnalogyTrial(pairs=…).run(key), with a pseudocount above 0, however small. To hold the counts "
        "fixed, draw them from jax.lax.stop_gradient(joint)."
    )


def estimate_from_pairs(
    key: Array, joint: Array, pairs: ArrayLike, pseudocount: ArrayLike, target: Target, epsilon: ArrayLike
) -> tuple[Array, Array]:
    """Draw pairs, add the `pseudocount` to each cell, and return the log M and log weights of those counts.

    M is 0 in an empty cell, also for a word that never occurs, as on text. The `target` that will be made of
    it, with its `epsilon`, decides only the derivative.
    """
    if concrete(pseudocount) == 0:  # No derivative can pass through the −∞ of an empty cell.
        cells = summands = jnp.asarray(draw_pairs(key, joint, pairs))
    else:
        # Under `jit`, `stop_gradient` would hide a known number from its check.
        number = jax.lax.stop_gradient(pairs) if is_traced(pairs) else pairs
        counts = jnp.asarray(draw_pairs(key, jax.lax.stop_gradient(joint), number))
        numbers = [jnp.asarray(value, counts.dtype) for value in (joint, pairs, pseudocount, epsilon)]
        added = jnp.asarray(pseudocount, counts.dtype)
        cells, summands = (copy + added for copy in with_slope(target, counts, *numbers))
    rows = summands.sum(1)
    divisors = jnp.where(rows > 0, rows, 1)
    log_ratio = jnp.log(cells * rows.sum() / jnp.outer(divisors, divisors))
    return log_ratio, jnp.log(summands.mean(1) / jnp.asarray(pairs, rows.dtype))


def add_noise(
    key: Array, log_ratio: Float[Array, "word word"], noise: ArrayLike
) -> Float[Array, "word word"]:
    r"""Add symmetric Gaussian noise to log M.

    $$\log M'(i,j) = \log M(i,j) + \xi_{ij}, \qquad \xi_{ij} = \xi_{ji} \sim N(0, \sigma^2)$$

    Args:
        key: The random key.
        log_ratio: The square matrix log M.
        noise: The standard deviation σ of every entry, on the diagonal too.

    Returns:
        The noisy log M.

    Examples:
        >>> import jax, jaxsem
        >>> clean = jaxsem.BinaryModel([0.5] * 6).log_ratio()
        >>> round((jaxsem.add_noise(jax.random.key(0), clean, 0.3) - clean).std().item(), 1)
        0.3
    """
    check_not_negative("noise", noise)
    _require_square("log_ratio", log_ratio)
    log_ratio = floats(log_ratio)
    size = len(log_ratio)
    half = (size + 1) // 2
    # Only a triangle is needed. A loop over blocks bounds the generator's scratch memory, and keeps XLA from
    # fusing it into code that it cannot vectorise.
    blocks = max(2, ceil_div(half, 256))
    shape = ceil_div(half, blocks), size + 1
    block_keys = jax.random.split(key, blocks)
    drawn = jax.lax.map(lambda block_key: jax.random.normal(block_key, shape, jnp.float32), block_keys)
    # Looking each cell up, where a transpose would copy the matrix, lets XLA add the noise in place.
    standard = (
        drawn.reshape(-1, size + 1)
        .at[_places_in_triangle(size)]
        .get(mode="promise_in_bounds", wrap_negative_indices=False)
    )
    return log_ratio + jnp.asarray(noise, log_ratio.dtype) * standard.astype(log_ratio.dtype)


def prune_pairs(
    log_ratio: Array, attributes: Float[Array, "word attribute"], attribute: Array | int
) -> Array:
    """Set M = 1 for the pairs of words that differ in one given attribute and in no other.

    This erases what the text says of pairs such as king and queen, to see whether their analogies survive.

    Args:
        log_ratio: The square matrix log M.
        attributes: Each word's attribute values, as a model's `attributes()` gives them.
        attribute: The attribute whose pairs are pruned, counted from 1.

    Returns:
        log M, with 0 in the cells of those pairs.

    Examples:
        >>> import jaxsem
        >>> model = jaxsem.BinaryModel([0.9, 0.5])
        >>> (jaxsem.prune_pairs(model.log_ratio(), model.attributes(), 2)[0] == 0).tolist()
        [False, True, False, False]
    """
    size, d = attributes.shape
    require(
        log_ratio.shape == (size, size),
        f"Got attributes of {size} words, and log M of shape {log_ratio.shape}.",
    )
    check_values("The pruned attribute", attribute, lambda k: (k >= 1) & (k <= d), f"from 1 to {d}")
    chosen = attributes[:, attribute - 1]
    others = jnp.where(jnp.arange(d, dtype=jnp.result_type(attribute)) == attribute - 1, 0, attributes)
    norms = (others**2).sum(1)
    same_otherwise = norms[:, None] + norms[None] - 2 * matmul(others, others.T) < 0.5
    return jnp.where(same_otherwise & (chosen[:, None] != chosen[None]), 0, log_ratio)
