"""Make one multinomial draw over many cells, by halving. It needs float64.

The cells are the leaves of a binary tree, and a binomial draw shares each node's count between its two
children. All the nodes of a level are independent, so they are drawn together. `jax.random.multinomial`
draws its cells in turn, and takes several times as long to compile and to run.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..core.arrays import ceil_div

# The nodes are drawn in windows of one width, so that one loop serves all levels. They fill about so many.
WINDOWS = 16
MOST_EXACT_COUNT = 2.0**53
# Below this mean a binomial is drawn by inversion, and from it on by rejection.
LEAST_REJECTION_MEAN = 10
# With a mean below that, a larger count has a probability under 1e-30.
MOST_INVERSION_STEPS = 70
# By z from 1, what log Γ(z) has beyond Stirling's formula. Past these, its series is exact to 3e-12.
STIRLING_REMAINDERS = np.array(
    [math.lgamma(z) - (z - 0.5) * math.log(z) + z - math.log(2 * math.pi) / 2 for z in range(1, 16)]
)


class BinomialSearch(NamedTuple):
    """This holds an inversion after some `steps`.

    `rest` is the uniform number less the probabilities so far.
    """

    steps: Array
    probability: Array
    rest: Array
    counts: Array


def multinomial(key: Array, count: Array, weights: Array) -> Array:
    """Return how many of `count` draws fall into each cell, whose probabilities follow the `weights`.

    All are NaN if there is no such draw, as for weights that overflow.
    """
    cells = len(weights)
    width = 2 ** (max(cells // WINDOWS, 1).bit_length() - 1)
    leaves = max(ceil_div(cells, width), 2) * width
    # Node n has the children 2n and 2n + 1. The first levels are narrower than a window, and get one each.
    first_levels = [2**level for level in range(width.bit_length() - 1)]
    starts = jnp.array([*first_levels, *range(width, leaves, width)], jnp.uint32)

    def children(tree: Array, start: Array) -> Array:
        return lax.dynamic_slice_in_dim(tree, 2 * start, 2 * width).reshape(-1, 2).T

    def add_up(masses: Array, start: Array) -> tuple[Array, None]:
        left, right = children(masses, start)
        return lax.dynamic_update_slice_in_dim(masses, left + right, start, 0), None

    masses, _ = lax.scan(add_up, jnp.pad(weights, (leaves, leaves - cells)), starts, reverse=True)

    def split_counts(state: tuple[Array, Array], start: Array) -> tuple[tuple[Array, Array], None]:
        counts, tries = state
        totals = lax.dynamic_slice_in_dim(counts, start, width)
        left, right = children(masses, start)
        # The lighter child is drawn, since a share near 1 would lose the other's to round-off.
        lighter = jnp.minimum(left, right)
        share = jnp.where(lighter > 0, lighter / (left + right), 0)
        drawn, tries = _binomial(key, tries, totals, share)
        to_left = jnp.where(left <= right, drawn, totals - drawn)
        shared = jnp.stack([to_left, totals - to_left], 1).ravel()
        return (lax.dynamic_update_slice_in_dim(counts, shared, 2 * start, 0), tries), None

    is_valid = jnp.isfinite(masses[1]) & (masses[1] > 0) & (count >= 0) & (count <= MOST_EXACT_COUNT)
    at_root = jnp.where(is_valid, jnp.floor(count), 0)
    tree = jnp.pad(at_root[None], (1, 2 * leaves - 2))
    (counts, _), _ = lax.scan(split_counts, (tree, jnp.uint32(0)), starts)
    return jnp.where(is_valid, counts[leaves : leaves + cells], jnp.nan)


def _binomial(key: Array, tries: Array, totals: Array, shares: Array) -> tuple[Array, Array]:
    """Draw a binomial for each total, with a share of at most ½. Also return the new number of `tries`.

    Each try folds its own number into the key. A count that has not been accepted yet is −1.
    """
    is_small = totals * shares < LEAST_REJECTION_MEAN
    invert = _inversion(totals, shares)
    propose = _rejection(totals, shares)

    def try_again(state: tuple[Array, Array]) -> tuple[Array, Array]:
        counts, tries = state
        first, second = jax.random.uniform(jax.random.fold_in(key, tries), (2, len(totals)), jnp.float64)
        is_open = counts < 0
        tried = jnp.where(is_small, invert(jnp.where(is_open & is_small, first, 0)), propose(first, second))
        return jnp.where(is_open, tried, counts), tries + 1

    return lax.while_loop(lambda state: (state[0] < 0).any(), try_again, (jnp.full_like(totals, -1), tries))


def _inversion(totals: Array, shares: Array) -> Callable[[Array], Array]:
    """Return the inverse of the distribution function, which takes a uniform number to a count."""
    odds = shares / (1 - shares)
    zero_probability = jnp.exp(totals * jnp.log1p(-shares))

    def step(search: BinomialSearch) -> BinomialSearch:
        probability = search.probability * odds * (totals - search.steps) / (search.steps + 1)
        counts = jnp.where(search.rest > 0, search.steps + 1, search.counts)
        return BinomialSearch(search.steps + 1, probability, search.rest - probability, counts)

    def is_searching(search: BinomialSearch) -> Array:
        return (search.steps < MOST_INVERSION_STEPS) & (search.rest > 0).any()

    def invert(uniform: Array) -> Array:
        start = BinomialSearch(
            jnp.float64(0), zero_probability, uniform - zero_probability, jnp.zeros_like(totals)
        )
        return jnp.minimum(lax.while_loop(is_searching, step, start).counts, totals)

    return invert


def _rejection(totals: Array, shares: Array) -> Callable[[Array, Array], Array]:
    """Return the function that gives the count which two uniform numbers propose, or −1 if it is rejected.

    This is the algorithm BTRS, with its constants, of Hörmann (1993), "The generation of binomial random
    variates".
    """
    mean = totals * shares
    spread = jnp.sqrt(mean * (1 - shares))
    b = 1.15 + 2.53 * spread
    a = -0.0873 + 0.0248 * b + 0.01 * shares
    mode = jnp.floor(mean + shares)
    below = mode + 1
    above = totals - mode + 1
    slope = jnp.log(shares / (1 - shares) * above / below)

    def propose(first: Array, second: Array) -> Array:
        centred = first - 0.5
        to_edge = 0.5 - jnp.abs(centred)
        # Near 10¹⁵, adding to the mean itself would round the offset to sixteenths.
        offset = jnp.floor((2 * a / to_edge + b) * centred + (mean - mode + 0.5))
        height = second * (2.83 + 5.1 / b) * spread / (a / to_edge**2 + b)
        # This is the log of the proposal's probability over that of the mode.
        log_ratio = offset * slope - _log_gamma_change(below, offset) - _log_gamma_change(above, -offset)
        is_accepted = (offset > -below) & (offset < above) & (jnp.log(height) <= log_ratio)
        return jnp.where(is_accepted, mode + offset, -1)

    return propose


def _log_gamma_change(z: Array, step: Array) -> Array:
    """Return log Γ(z + step) − log Γ(z) − step·log z, without the cancellation of those terms."""
    remainders = _stirling_remainder(z + step) - _stirling_remainder(z)
    return (z + step - 0.5) * jnp.log1p(step / z) - step + remainders


def _stirling_remainder(z: Array) -> Array:
    series = (1 / 12 - (1 / 360 - 1 / 1260 / z**2) / z**2) / z
    listed = jnp.take(STIRLING_REMAINDERS, z.astype(jnp.int32) - 1, mode="clip")
    return jnp.where(z <= len(STIRLING_REMAINDERS), listed, series)
