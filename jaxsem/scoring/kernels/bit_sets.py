"""A set of words for each question, as a row of 32-bit masks."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Int, UInt32

from ...core.arrays import ceil_div, pad_to
from .groups import reduce_together

BITS = 32


def packed(is_member: Bool[Array, "question word"]) -> UInt32[Array, "question mask"]:
    padded = pad_to(is_member, ceil_div(is_member.shape[1], BITS) * BITS, axis=1)
    places = 1 << np.arange(BITS, dtype=np.uint32)[None, None]
    bits = jnp.where(padded.reshape(len(padded), -1, BITS), places, 0)
    return reduce_together([bits], np.uint32(0), lax.bitwise_or)[0]


def sizes(masks: UInt32[Array, "question mask"]) -> Int[Array, " question"]:
    return lax.population_count(masks).sum(1, dtype=jnp.int32)


def last(masks: UInt32[Array, "question mask"]) -> Int[Array, " question"]:
    """Each set's last word, or −1."""
    ends = BITS * jnp.arange(1, masks.shape[1] + 1, dtype=jnp.int32)[None]
    return jnp.where(masks > 0, ends - 1 - lax.clz(masks).astype(jnp.int32), -1).max(1)


def without(
    masks: UInt32[Array, "question mask"], word: Int[Array, " question"]
) -> UInt32[Array, "question mask"]:
    place = word[:, None] - BITS * jnp.arange(masks.shape[1], dtype=jnp.int32)[None]
    # XLA defines a shift past the width as 0, which leaves the other masks alone.
    return masks & ~(np.uint32(1) << place.astype(jnp.uint32))
