"""How far the top modes of some words are those that their distances predict, and how far by chance."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Array
from scipy.linalg import eigh, orthogonal_procrustes

from ..core.arrays import band_tolerance, matmul, rows_at
from .concepts import Concept
from .factors import centred, decay

# The reaches to choose from are as many as fit in so many cells.
FEWEST_REACHES, MOST_REACHES, KERNEL_CELLS = 32, 128, 2**26
LONGEST_REACH = 30  # times the largest distance. By then the kernel no longer changes its shape.
LANE_CELLS, MOST_BINS, NULL_LEVEL = 2**24, 40, 0.99
# A shuffle that only mirrors or turns the shape has the same overlap, up to this round-off.
SAME_OVERLAP = 1e-5


def _top(matrix: np.ndarray, count: int, dtype: type) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The top eigenvectors, the roots of their eigenvalues, and whether each is above the next and 0."""
    values, vectors = eigh(matrix, subset_by_index=(len(matrix) - count - 1, len(matrix) - 1))
    values = np.maximum(values[::-1], 0)
    is_apart = -np.diff(values) > band_tolerance(dtype) * values[0]
    return vectors[:, :0:-1], np.sqrt(values[:-1]), is_apart


@partial(jax.jit, static_argnums=0)
def _overlaps(
    lanes: int, orders: Array, gram: Array, modes: Array, kernels: Array, predicted: Array
) -> Array:
    """For each order of the words, the reach that fits best, and the overlap with its modes at each k."""
    rows, columns = np.array(np.triu_indices(len(gram), 1), np.int32)

    def fit(order: Array) -> tuple[Array, Array]:
        cells = rows_at(gram.ravel(), rows_at(order, rows) * len(gram) + rows_at(order, columns))
        best = matmul(kernels, cells).argmax()
        shared = (matmul(modes[order].T, predicted[best]) ** 2).cumsum(0).cumsum(1)
        return best, jnp.diagonal(shared) / np.arange(1, len(shared) + 1, dtype=np.float32)

    return jax.lax.map(fit, orders, batch_size=lanes)


def measure_shape(matrix: np.ndarray, concept: Concept, top: int, shuffles: int, seed: int) -> xr.Dataset:
    """`matrix` holds the words' inner products.

    The fit takes the reach whose centred kernel correlates best with the cells off the diagonal. All shuffles
    choose among the same reaches, so each kernel is solved only once.
    """
    size, gram, distances = len(matrix), centred(matrix), concept.distances
    count = min(top, size - 2)  # With all n − 1 modes, any words would overlap in full.
    rows, columns = np.triu_indices(size, 1)
    shortest = np.median(np.where(distances > 0, distances, np.inf).min(1)) / 2
    number = np.clip(KERNEL_CELLS // len(rows), FEWEST_REACHES, MOST_REACHES)
    reaches = np.geomspace(shortest, LONGEST_REACH * distances.max(), number)
    kernels, solved = np.empty((number, len(rows)), np.float32), []
    for row, reach in zip(kernels, reaches, strict=True):
        cells = (kernel := centred(decay(distances, reach)))[rows, columns]
        row[:] = (cells - cells.mean()) / (cells.std() or 1)
        solved.append(_top(kernel, count, np.float64))
    predicted, roots, is_apart = map(np.array, zip(*solved, strict=True))
    modes, own_roots, is_known = _top(gram, count, np.float32)  # Vectors are seldom more exact.

    orders = np.tile(np.arange(size, dtype=np.int32), (1 + shuffles, 1))
    orders[1:] = np.random.default_rng(seed).permuted(orders, axis=1)[1:]
    numbers = (each.astype("f", copy=False) for each in (gram / abs(gram).max(), modes, kernels, predicted))
    lanes = int(np.clip(LANE_CELLS // len(rows), 1, 1 + shuffles))
    best, overlaps = jax.device_get(_overlaps(lanes, orders, *numbers))
    has_value, reach = is_apart[best] & is_apart[best[0]] & is_known, reaches[best[0]]
    overlaps = pd.DataFrame(np.where(has_value, overlaps.clip(0, 1), np.nan))
    is_reached = (overlaps >= overlaps.iloc[0] - SAME_OVERLAP).astype(float).where(has_value)
    plane = _turned((predicted[best[0]] * roots[best[0]])[:, :2], concept.sketch)
    found = {
        "overlap": ("modes", overlaps.iloc[0]),
        "overlap_null": ("modes", overlaps[1:].quantile(NULL_LEVEL)),
        "p_value": ("modes", is_reached.mean()),
        "reach": reach if reach < reaches[-1] else np.inf,
        "unit": concept.unit,
        "words": size,
        "word": ("place", np.array(concept.words, object)),
        "link": ("place", concept.links),
        "points": (("place", "plane"), _turned((modes * own_roots)[:, :2], plane)),
        "predicted_points": (("place", "plane"), plane),
    }
    binned = _by_distance(distances[rows, columns], gram[rows, columns], kernels[best[0]])
    return xr.Dataset(found, {"modes": 1 + np.arange(count), "place": np.arange(size)}).merge(binned)


def _turned(points: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """Turned or mirrored in their plane, to lie nearest to the guide, and scaled to a mean square of 1."""
    return points @ orthogonal_procrustes(points, guide)[0] / (np.sqrt((points**2).sum(1).mean()) or 1)


def _by_distance(distances: np.ndarray, cells: np.ndarray, kernel: np.ndarray) -> xr.Dataset:
    """The `kernel` has mean 0 and variance 1, and is fitted to the cells by least squares."""
    fitted = cells.mean() + kernel * (kernel * cells).mean()
    bins = np.unique((distances / distances.max() * MOST_BINS).round(), return_inverse=True)[1]
    groups = pd.DataFrame({"distance": distances, "likeness": cells, "kernel": fitted}).groupby(bins)
    return groups.mean().assign(likeness_spread=groups["likeness"].std(ddof=0)).rename_axis("bin").to_xarray()
