"""Define a derivative for drawn counts, which have none of their own, although their expectation has.

A cell of the target, such as L = log(X + ½), is a function of a Poisson count X. Write it as m(μ) + √v(μ)·z,
where m and v are its exact mean and variance. Holding z at its drawn value gives the derivative of a variable
with the right mean and variance.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ..core.choices import Target
from ..linalg.targets import from_log_ratio

# Past this mean, X = μ + √μ·z gives the same slope. Up to it, so many terms hold all of Poisson's law.
LARGEST_SUMMED_MEAN = 20.0
SUMMED_TERMS = 64
# A smaller mean has the same slope, and the square of this one does not vanish in float32.
SMALLEST_MEAN = 1e-15
Cell = Callable[[Array], Array]
Copies = tuple[Array, Array]
PoissonSums = tuple[Array, Array, Array, Array]


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def with_slope(
    target: Target, counts: Array, joint: Array, pairs: Array, pseudocount: Array, epsilon: Array
) -> Copies:
    """Return the drawn `counts` twice, as they are, with derivatives in `joint` and `pairs`.

    The derivative of the first copy suits the cells of the `target`. That of the second suits sums of counts.
    """
    return counts, counts


@with_slope.defjvp
def _with_slope_jvp(
    target: Target, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Copies, Copies]:
    _, joint, pairs, pseudocount, epsilon = primals
    cells, summands = with_slope(target, *primals)
    means, change = jax.jvp(_expected_counts, (joint, pairs), tangents[1:3])
    means = jnp.maximum(means, SMALLEST_MEAN)
    rows = (means + pseudocount).sum(1)
    independent = jnp.outer(rows, rows) / rows.sum()
    # A pair of equal words adds 2 to its cell, so half of that cell is the Poisson count.
    steps = 1 + jnp.eye(len(cells), dtype=cells.dtype)

    def cell(count: Array) -> Array:
        return from_log_ratio(target, jnp.log((steps * count + pseudocount) / independent), epsilon)

    cell_slope = _count_slope(cell, cells / steps, means / steps)
    return (cells, summands), (cell_slope * change, _normal_slope(summands, means) * change)


def _expected_counts(joint: Array, pairs: Array) -> Array:
    return pairs * (joint + joint.T) / joint.sum()


def _normal_slope(counts: Array, means: Array) -> Array:
    """Return dX/dμ for X = μ + √μ·z."""
    return 1 + (counts - means) / (2 * means)


def _count_slope(cell: Cell, counts: Array, means: Array) -> Array:
    """Return dX/dμ for Poisson counts X, with the z of `cell(X)` held fixed."""
    summed = jnp.minimum(means, LARGEST_SUMMED_MEAN)
    moments, slopes = jax.jvp(partial(_moments, cell), (summed,), (jnp.ones_like(summed),))
    rise, steepness = _rise(cell, counts)
    # The slope is a straight function of the rise, under which both moments change as they should. Where ppmi
    # is flat, no derivative passes, so the other counts have to carry all of it.
    centre = _quotient(moments.first, moments.steep_share)
    tilt = _quotient(slopes.second / 2 - centre * slopes.first, moments.second - centre * moments.first)
    cell_slope = _quotient(slopes.first, moments.steep_share) + tilt * (rise - centre)
    return jnp.where(
        means < LARGEST_SUMMED_MEAN, _quotient(cell_slope, steepness), _normal_slope(counts, means)
    )


def _rise(cell: Cell, counts: Array) -> tuple[Array, Array]:
    """Return how far the cells lie above those of no count, and their derivative in the count."""
    values, steepness = jax.jvp(cell, (counts,), (jnp.ones_like(counts),))
    return values - cell(jnp.zeros_like(counts)), steepness


class CellMoments(NamedTuple):
    """These are the means of a cell's rise and of its square, and the probability that it is not flat."""

    first: Array
    second: Array
    steep_share: Array


def _moments(cell: Cell, means: Array) -> CellMoments:
    """Sum over Poisson's law with these means, a term at a time, so that little memory is needed."""

    def add_term(sums: PoissonSums, count: Array) -> tuple[PoissonSums, None]:
        probability, first, second, steep_share = sums
        rise, steepness = _rise(cell, count)
        first += probability * rise
        second += probability * rise**2
        steep_share += jnp.where(steepness > 0, probability, 0)
        return (probability * means / (count + 1), first, second, steep_share), None

    zeros = jnp.zeros_like(means)
    counts = jnp.arange(SUMMED_TERMS, dtype=means.dtype)
    (_, first, second, steep_share), _ = jax.lax.scan(
        add_term, (jnp.exp(-means), zeros, zeros, zeros), counts
    )
    return CellMoments(first, second, steep_share)


def _quotient(numerator: Array, denominator: Array) -> Array:
    """Divide, and give 0 where the denominator is 0."""
    is_positive = denominator > 0
    return jnp.where(is_positive, numerator / jnp.where(is_positive, denominator, 1), 0)
