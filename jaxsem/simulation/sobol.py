"""Draws strengths from scrambled Sobol points, which cover their range more evenly than independent draws."""

from functools import cache

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ..models.priors import NormalPrior, UniformPrior
from ..montecarlo.moments import REPLICATES
from ..montecarlo.programs import realization_key

# From the second coordinate on: its primitive polynomial, and first direction numbers (Joe and Kuo, 2008).
_SEEDS = """
3:1 7:1,3 11:1,3,1 13:1,1,1 19:1,1,3,3 25:1,3,5,13 37:1,1,5,5,17 41:1,1,5,5,5 47:1,1,7,11,19 55:1,1,5,1,1
59:1,1,1,3,11 61:1,3,5,5,31 67:1,3,3,9,7,49 91:1,1,1,15,21,21 97:1,3,1,13,27,49 103:1,1,1,15,7,5
109:1,3,1,15,13,25 115:1,1,5,5,19,61 131:1,3,7,11,23,15,103 137:1,3,7,13,13,15,69 143:1,1,3,13,7,35,63
""".split()  # noqa: SIM905
MOST_ATTRIBUTES = 1 + len(_SEEDS)
BITS = 28  # A scramble has fewer than 2²⁷ points.


@cache
def _directions(count: int) -> np.ndarray:
    """Return for each coordinate the number that each bit of an index adds to it, without carries."""
    rows = [[1] * BITS]
    for polynomial, _, first in (seed.partition(":") for seed in _SEEDS[: count - 1]):
        row = list(map(int, first.split(",")))
        degree = len(row)
        while len(row) < BITS:
            terms = [
                row[-back] << back for back in range(1, degree + 1) if int(polynomial) >> degree - back & 1
            ]
            row.append(int(np.bitwise_xor.reduce([row[-degree], *terms])))
        rows.append(row)
    return np.array([[number << BITS - 1 - bit for bit, number in enumerate(row)] for row in rows], np.uint32)


def scrambled_point(key: Array, index: Array, count: int) -> Array:
    """Return this index's point in (0, 1)^count, under the key's nested uniform scramble (Owen, 1995)."""
    bits = np.arange(BITS, dtype=np.uint32)[None]
    digits = jnp.bitwise_xor.reduce(jnp.where(index >> bits & 1, _directions(count), 0), axis=1)[:, None]
    # Each digit is flipped by a coin that belongs to its coordinate and to the digits before it.
    before = np.uint32(1) << bits | digits >> BITS - bits
    coordinates = jax.random.split(key, count)
    coins = jax.vmap(jax.vmap(jax.random.fold_in, (None, 0)))(coordinates, before)
    flips = ((jax.random.key_data(coins)[..., 0] & 1) << BITS - 1 - bits).sum(1, dtype=jnp.uint32)
    # The middle of a cell of width 2⁻²³ is exact in float32.
    return (((digits[:, 0] ^ flips) >> BITS - 23).astype(jnp.float32) + 0.5) / 2**23


class SobolPrior(eqx.Module):
    """Draws strengths from a realization's own key. Consecutive realizations take the scrambles in turn.

    Attributes:
        sorts: whether a point gives the strengths in their order, from the weakest up, to be shuffled then.
            That has the same distribution, and gains more where the attributes are alike.
    """

    prior: UniformPrior | NormalPrior
    sorts: bool

    def __call__(self, key: Array, attributes: int) -> Array:
        seed, realization = jax.random.key_data(key)
        index, replicate = jnp.divmod(realization, np.uint32(REPLICATES))
        # No realization has a number as high as this.
        shares = scrambled_point(realization_key(seed, ~replicate), index, attributes)
        if self.sorts:
            gaps = jnp.log1p(-shares) / np.arange(attributes, 0, -1, dtype=np.float32)
            shares = jax.random.permutation(jax.random.split(key)[0], -jnp.expm1(jnp.cumsum(gaps)))
        return self.prior._quantile(shares)
