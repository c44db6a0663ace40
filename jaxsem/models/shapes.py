"""Measure how far the top modes of some words are those that their distances predict, against chance."""

from contextlib import suppress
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
from .cycles import compare_with_lines
from .factors import centred, decay

# The reaches to choose from are as many as fit in so many cells.
FEWEST_REACHES = 32
MOST_REACHES = 128
KERNEL_CELLS = 2**26
# In units of the largest distance. By then the kernel no longer changes its shape.
LONGEST_REACH = 30
# Cells whose spread is below this share of their size differ only by round-off.
FLAT = 1e-9
BATCH_CELLS = 2**24
MOST_BINS = 40
NULL_LEVEL = 0.99
SIGNIFICANCE = 0.05
# A shuffle that only mirrors or turns the shape has the same overlap and correlation, up to this round-off.
ROUND_OFF = 1e-5


def _candidate_reaches(distances: np.ndarray) -> np.ndarray:
    """Return the reaches to try, on a log scale from half the usual distance between nearest words."""
    pairs = len(distances) * (len(distances) - 1) // 2
    shortest = np.median(np.where(distances > 0, distances, np.inf).min(1)) / 2
    number = np.clip(KERNEL_CELLS // pairs, FEWEST_REACHES, MOST_REACHES)
    return np.geomspace(shortest, LONGEST_REACH * distances.max(), number)


def _unit_cells(cells: np.ndarray) -> np.ndarray:
    """Give the last axis mean 0 and length 1, so that products are correlations. Equal cells become 0."""
    deviations = cells - cells.mean(-1, keepdims=True)
    length = np.linalg.norm(deviations, axis=-1, keepdims=True)
    is_flat = length <= FLAT * np.linalg.norm(cells, axis=-1, keepdims=True)
    return deviations / np.where(is_flat, np.inf, length)


def _largest_eigenpairs(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the `count` largest eigenvalues in rising order, and their eigenvectors."""
    # LAPACK's faster solver for a subset fails, or finds too few, where the subset cuts many equal values.
    with suppress(np.linalg.LinAlgError):
        values, vectors = eigh(matrix, subset_by_index=(len(matrix) - count, len(matrix) - 1))
        if len(values) == count:
            return values, vectors
    values, vectors = eigh(matrix, driver="evd")
    return values[-count:], vectors[:, -count:].copy()


def _top(matrix: np.ndarray, count: int, dtype: type) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the top eigenvectors, their eigenvalues' roots, and whether each is above the next and 0."""
    values, vectors = _largest_eigenpairs(matrix, count + 1)
    values = np.maximum(values[::-1], 0)
    is_apart = -np.diff(values) > band_tolerance(dtype) * values[0]
    return vectors[:, :0:-1], np.sqrt(values[:-1]), is_apart


@partial(jax.jit, static_argnums=0)
def _fit_orders(
    batch_size: int, orders: Array, gram: Array, modes: Array, kernels: Array, predicted: Array
) -> tuple[Array, Array, Array]:
    """Return for each order of the words the best reach, its correlation, and the overlap at each k."""
    rows, columns = np.array(np.triu_indices(len(gram), 1), np.int32)

    def fit(order: Array) -> tuple[Array, Array, Array]:
        cells = rows_at(gram.ravel(), rows_at(order, rows) * len(gram) + rows_at(order, columns))
        correlations = matmul(kernels, cells)
        best = correlations.argmax()
        shared = (matmul(modes[order].T, predicted[best]) ** 2).cumsum(0).cumsum(1)
        overlaps = jnp.diagonal(shared) / np.arange(1, len(shared) + 1, dtype=np.float32)
        return best, correlations.max(), overlaps

    return jax.lax.map(fit, orders, batch_size=batch_size)


def measure_shape(matrix: np.ndarray, concept: Concept, top: int, shuffles: int, seed: int) -> xr.Dataset:
    """Measure and test the shape of the words whose inner products `matrix` holds.

    The fit takes the reach whose centred kernel correlates best with the cells off the diagonal. All shuffles
    choose among the same reaches, so each kernel is solved only once.
    """
    size = len(matrix)
    gram = centred(matrix)
    count = min(top, size - 2)  # With all n − 1 modes, any words would overlap in full.
    upper = np.triu_indices(size, 1)
    reaches = _candidate_reaches(concept.distances)
    kernels = np.empty((len(reaches), len(upper[0])), np.float32)
    solved = []
    for row, reach in zip(kernels, reaches, strict=True):
        kernel = centred(decay(concept.distances, reach))
        row[:] = _unit_cells(kernel[upper])
        solved.append(_top(kernel, count, np.float64))
    predicted, roots, is_apart = map(np.array, zip(*solved, strict=True))
    modes, own_roots, is_known = _top(gram, count, np.float32)  # Vectors are seldom more exact.

    # The first order is the true one.
    orders = np.tile(np.arange(size, dtype=np.int32), (1 + shuffles, 1))
    orders[1:] = np.random.default_rng(seed).permuted(orders, axis=1)[1:]
    unit_gram = np.zeros((size, size), np.float32)
    unit_gram[upper] = _unit_cells(gram[upper])
    arrays = (array.astype("f", copy=False) for array in (unit_gram + unit_gram.T, modes, kernels, predicted))
    batch_size = int(np.clip(BATCH_CELLS // len(upper[0]), 1, 1 + shuffles))
    best, correlations, overlaps = jax.device_get(_fit_orders(batch_size, orders, *arrays))
    overlaps = pd.DataFrame(np.where(is_apart[best] & is_known, overlaps.clip(0, 1), np.nan))
    concept_p_value = _concept_p_value(overlaps, pd.Series(correlations))

    chosen = best[0]
    has_value = overlaps.notna() & overlaps.iloc[0].notna()
    is_reached = (overlaps >= overlaps.iloc[0] - ROUND_OFF).astype(float).where(has_value)
    # In a star, all reaches give one kernel up to its scale.
    has_reach = np.linalg.norm(kernels[0] - kernels[-1]) > ROUND_OFF
    reach = reaches[chosen] if chosen < len(reaches) - 1 else np.inf
    plane = _procrustes_aligned((predicted[chosen] * roots[chosen])[:, :2], concept.sketch)
    variables = {
        "overlap": ("modes", overlaps.iloc[0]),
        "overlap_null": ("modes", overlaps.where(has_value)[1:].quantile(NULL_LEVEL)),
        "p_value": ("modes", is_reached.mean()),
        "concept_p_value": concept_p_value,
        "correlation": float(correlations[0]),
        **_cycle_variables(gram, concept, concept_p_value, seed),
        "reach": reach if has_reach else np.nan,
        "unit": concept.unit,
        "words": size,
        "word": ("place", np.array(concept.words, object)),
        "link": ("place", concept.links),
        "points": (("place", "plane"), _procrustes_aligned((modes * own_roots)[:, :2], plane)),
        "predicted_points": (("place", "plane"), plane),
    }
    binned = _by_distance(concept.distances[upper], gram[upper], kernels[chosen])
    return xr.Dataset(variables, {"modes": 1 + np.arange(count), "place": np.arange(size)}).merge(binned)


def _concept_p_value(overlaps: pd.DataFrame, correlations: pd.Series) -> float:
    """Return the share of all orders whose best k stands out as far as that of the first, true order.

    Each order is scored by its largest standardised overlap, or by its standardised correlation if it has no
    overlap at any k. All orders are scored alike, so the test is exact.
    """

    def scores(margin: float) -> pd.Series:
        by_overlap = (overlaps + margin - overlaps.mean()) / overlaps.std().clip(lower=ROUND_OFF)
        by_correlation = (correlations + margin - correlations.mean()) / max(correlations.std(), ROUND_OFF)
        return by_overlap.max(axis=1).fillna(by_correlation)

    return float((scores(ROUND_OFF) >= scores(0).iloc[0]).mean())


def _cycle_variables(
    gram: np.ndarray, concept: Concept, concept_p_value: float, seed: int
) -> dict[str, float | str | bool]:
    """Return the comparison of a cycle with an open line, or blanks for a concept of another shape."""
    if concept.angles is None:
        return {"cycle_lead": np.nan, "cycle_p_value": np.nan, "line_start": "", "is_cycle": False}
    test = compare_with_lines(gram, concept.angles, seed)
    return {
        "cycle_lead": test.lead,
        "cycle_p_value": test.p_value,
        "line_start": concept.words[test.line_start],
        "is_cycle": test.lead > 0 and max(concept_p_value, test.p_value) <= SIGNIFICANCE,
    }


def _procrustes_aligned(points: np.ndarray, guide: np.ndarray) -> np.ndarray:
    """Return the points turned or mirrored to lie nearest to the guide, and scaled to a mean square of 1."""
    rotation = orthogonal_procrustes(points, guide)[0]
    scale = np.sqrt((points**2).sum(1).mean()) or 1
    return points @ rotation / scale


def _by_distance(distances: np.ndarray, cells: np.ndarray, kernel: np.ndarray) -> xr.Dataset:
    """Bin the cells by distance, beside the least-squares fit of a `kernel` of mean 0 and length 1."""
    fitted = cells.mean() + kernel * (kernel @ cells)
    bins = np.unique((distances / distances.max() * MOST_BINS).round(), return_inverse=True)[1]
    groups = pd.DataFrame({"distance": distances, "likeness": cells, "kernel": fitted}).groupby(bins)
    return groups.mean().assign(likeness_spread=groups["likeness"].std(ddof=0)).rename_axis("bin").to_xarray()
