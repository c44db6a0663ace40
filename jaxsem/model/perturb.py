"""Ways to damage a model. A sweep applies them in the order of this file."""

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int

from ..core.arrays import ceil_div, check_not_negative, check_values, concrete, floats, matmul
from ..core.choices import MAX_PAIRS
from ..core.cooccurrence import HostOrDevice
from ..core.errors import require, whole


def _require_square(name: str, matrix: HostOrDevice) -> None:
    shape = getattr(matrix, "shape", None) or np.shape(matrix)
    require(len(shape) == 2 and shape[0] == shape[1], f"{name} must be a square matrix; got shape {shape}.")


def kept_count(size: int, fraction: float) -> int:
    require(0 < fraction <= 1, f"The kept fraction must be in (0, 1]; got {fraction:g}.")
    count = round(fraction * size)
    require(count >= 1, f"Keeping {fraction:g} of {size} words leaves none. Keep more.")
    return count


def keep_words(key: Array, size: int, fraction: float) -> Int[Array, " kept"]:
    """Exactly round(fraction·size) word indices at random, in order."""
    shuffled = jax.random.permutation(key, jnp.arange(size, dtype=jnp.int32))
    return jnp.sort(shuffled[: kept_count(size, fraction)])


def draw_pairs(key: Array, joint: Float[Array, "word word"], pairs: ArrayLike) -> HostOrDevice:
    """Symmetric counts of `pairs` word pairs drawn from `joint`. A pair adds to both (i,j) and (j,i).

    The draw needs float64: in float32 its variance is doubled at 1e10 pairs. So under `jit` or `vmap`,
    call it within `jax.enable_x64()`. Outside them it sees to that itself, and returns a NumPy array.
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


@jax.jit
def _draw(key: Array, joint: Array, pairs: Array) -> Array:
    # Rows first, then within rows: 2V vectorised steps where one flat draw takes V² scalar ones.
    row_key, cell_key = jax.random.split(key)
    row_weights = joint.sum(1)
    rows = jax.random.multinomial(row_key, pairs, row_weights / row_weights.sum())
    ordered = jax.random.multinomial(
        cell_key, rows, joint / jnp.where(row_weights > 0, row_weights, 1)[:, None]
    )
    return ordered + ordered.T


def estimate_log_ratio(counts: Array) -> Array:
    """log M from counts, with half a count added to each cell so that it is finite."""
    smoothed = counts + 0.5
    rows = smoothed.sum(1)
    return jnp.log(smoothed * rows.sum() / (rows[:, None] * rows))


def add_noise(
    key: Array, log_ratio: Float[Array, "word word"], noise: ArrayLike
) -> Float[Array, "word word"]:
    """Multiply M by exp(ξ), where ξ is symmetric and every entry, the diagonal too, is N(0, noise²)."""
    check_not_negative("noise", noise)
    _require_square("log_ratio", log_ratio)
    log_ratio, size = floats(log_ratio), len(log_ratio)
    half = (size + 1) // 2
    # Only a triangle is needed, so each drawn row serves one long and one short row of it. A loop over blocks
    # bounds the generator's scratch memory, and keeps XLA from fusing it into code that it cannot vectorise.
    blocks = max(2, ceil_div(half, 256))
    shape = ceil_div(half, blocks), size + 1
    drawn = jax.lax.map(
        lambda part: jax.random.normal(part, shape, jnp.float32), jax.random.split(key, blocks)
    )
    # Looking each cell up, where a transpose would copy the matrix, lets XLA add the noise in place.
    index = jnp.arange(size, dtype=jnp.int32)
    low, high = jnp.minimum(index[:, None], index), jnp.maximum(index[:, None], index)
    row, column = jnp.where(low < half, low, size - 1 - low), jnp.where(low < half, high + 1, size - 1 - high)
    standard = (
        drawn.reshape(-1, size + 1).at[row, column].get(mode="promise_in_bounds", wrap_negative_indices=False)
    )
    return log_ratio + jnp.asarray(noise, log_ratio.dtype) * standard.astype(log_ratio.dtype)


def prune_pairs(
    log_ratio: Array, attributes: Float[Array, "word attribute"], attribute: Array | int
) -> Array:
    """Set M = 1 for the pairs of words that differ only in `attribute`, counted from 1."""
    size, d = attributes.shape
    require(
        log_ratio.shape == (size, size),
        f"Got attributes of {size} words, and log M of shape {log_ratio.shape}.",
    )
    check_values("The pruned attribute", attribute, lambda k: (k >= 1) & (k <= d), f"from 1 to {d}")
    chosen = attributes[:, attribute - 1]
    others = jnp.where(jnp.arange(d) == attribute - 1, 0, attributes)
    norms = (others**2).sum(1)
    same_otherwise = norms[:, None] + norms - 2 * matmul(others, others.T) < 0.5
    return jnp.where(same_otherwise & (chosen[:, None] != chosen), 0, log_ratio)
