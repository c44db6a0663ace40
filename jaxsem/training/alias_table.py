"""Draw from a fixed discrete distribution, at a cost that does not grow with its size."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from ..core.arrays import pad_to, rows_at
from ..errors import require

BITS = 30
MOST_CELLS = 2**27


def require_drawable(cells: int) -> None:
    require(cells <= MOST_CELLS, f"Pairs are drawn from up to {MOST_CELLS:,} cells. Lower --vocab.")


class AliasTable(NamedTuple):
    """In Walker's alias method, a draw takes a slot, and there either its own item or its `alias`.

    The probabilities are whole multiples of 2⁻³⁰, which add up without error.
    """

    keep: Int[Array, " slot"]
    alias: Int[Array, " slot"]
    inverse_probability: Float[Array, " slot"]

    @classmethod
    def of(cls, weights: Array) -> "AliasTable":
        require_drawable(len(weights))
        slots = 1 << (len(weights) - 1).bit_length()
        height = 2**BITS // slots
        shares = pad_to(weights / weights.sum(), slots)
        mass = jnp.ceil(shares * (0.999 * 2**BITS - slots)).astype(jnp.int32)
        mass = mass.at[mass.argmax()].add(2**BITS - mass.sum(dtype=jnp.int32))
        # Lay the slots' gaps end to end, and the surpluses likewise. A gap is filled by the surplus under its
        # start, and an item that thereby gives too much is filled up by the next.
        gaps = jnp.maximum(height - mass, 0)
        has_surplus = mass > height
        needed = jnp.cumsum(gaps, dtype=jnp.int32)
        spare = jnp.cumsum(jnp.maximum(mass - height, 0), dtype=jnp.int32)
        keep = jnp.where(has_surplus, height + spare - needed[jnp.searchsorted(needed, spare)], mass)
        alias = jnp.searchsorted(spare, jnp.where(has_surplus, spare, needed - gaps), "right")
        alias = alias.astype(jnp.int32)
        inverse_probability = 2**BITS / jnp.maximum(mass, 1).astype(weights.dtype)
        return cls(keep, alias, inverse_probability)

    def draw(self, bits: Array) -> tuple[Array, Array]:
        """Return an item for each 32 random bits, and one over its probability."""
        number = (bits >> (32 - BITS)).astype(jnp.int32)
        coin_bits = BITS - (len(self.keep) - 1).bit_length()
        slot = number >> coin_bits
        coin = number & ((1 << coin_bits) - 1)
        items = jnp.where(coin < rows_at(self.keep, slot), slot, rows_at(self.alias, slot))
        return items, rows_at(self.inverse_probability, items)
