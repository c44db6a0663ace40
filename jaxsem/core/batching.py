"""Keeping loops cheap under `vmap`."""

import jax
from jax import Array


@jax.custom_batching.custom_vmap
def most_of_any_lane(count: Array) -> Array:
    """`count`, or under `vmap` its maximum over the lanes, as one number that they share.

    A loop whose length differs between lanes runs as long as the longest anyway, and at each turn copies all
    that it carries, to hold the finished lanes still. Where further turns do no harm, this avoids the copies.
    """
    return count


@most_of_any_lane.def_vmap
def _over_lanes(lanes: int, is_batched: list[bool], count: Array) -> tuple[Array, bool]:
    return most_of_any_lane(count.max(0) if is_batched[0] else count), False
