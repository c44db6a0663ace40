"""Keeping loops cheap, and LAPACK safe, under `vmap`."""

from collections.abc import Callable
from typing import TypeVar

import jax
from jax import Array

Given = TypeVar("Given")
Result = TypeVar("Result")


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


def in_turn_on_cpu(function: Callable[[Given], Result]) -> Callable[[Given], Result]:
    """Under `vmap` on a CPU, `function` takes one lane at a time. Its derivative is left as it is."""

    @jax.custom_jvp
    def in_turn(array: Given) -> Result:
        # The lambda hides any default arguments, which `custom_vmap` would take for arrays.
        return jax.lax.platform_dependent(
            array, cpu=jax.custom_batching.sequential_vmap(lambda lane: function(lane)), default=function
        )

    in_turn.defjvp(lambda primals, tangents: jax.jvp(function, primals, tangents))
    return in_turn
