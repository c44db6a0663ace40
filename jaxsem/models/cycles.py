"""Test whether words close into a cycle, or only follow each other along an open line.

Shuffles cannot tell the two apart, since neighbours are alike in both. So the cycle has to fit better than
every line that cutting it gives, and by more than it does for words that are drawn along the best such line.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from .factors import around, decay

DRAWN_LINES = 1000
# Every cut has its own covariances, so a larger cycle is tested on this many words, evenly spread.
MOST_WORDS = 48
# Wider vectors are drawn at this width. That adds noise, and so errs against the cycle.
MOST_WIDTH = 128
REACHES = 12
LONGEST_REACH = 30 * 180.0
# The variance of each word's own noise, as a multiple of what the kernel puts between neighbours.
NOISES = np.geomspace(0.01, 30, 12)
ROUND_OFF = 1e-9


class CycleTest(NamedTuple):
    """This holds the cycle's lead over the best line, its p-value, and that line's first word, by index."""

    lead: float
    p_value: float
    line_start: int


class _CovarianceFamily(NamedTuple):
    """This holds the covariances that one shape allows, each with determinant 1, and their inverses."""

    covariances: np.ndarray
    precisions: np.ndarray

    def log_likelihoods(self, grams: np.ndarray) -> np.ndarray:
        """Return the Gaussian log-likelihood of a coordinate at its best scale, by gram and covariance."""
        traces = grams.reshape(len(grams), -1) @ self.precisions.reshape(len(self.precisions), -1).T
        return -grams.shape[-1] / 2 * np.log(traces)


def compare_with_lines(gram: np.ndarray, angles: np.ndarray, seed: int) -> CycleTest:
    """Test the cycle of words at `angles`, in degrees, whose inner products are `gram`."""
    size = min(len(angles), MOST_WORDS)
    chosen = np.argsort(angles, kind="stable")[np.arange(size) * len(angles) // size]
    angles = angles[chosen]
    # In this basis of the vectors that sum to 0, centred matrices have full rank.
    basis = helmert(size)
    # A target's block can have negative eigenvalues, which no vectors reproduce.
    root = _matrix_sqrt(basis @ gram[np.ix_(chosen, chosen)] @ basis.T)
    gram = root @ root
    if not gram.any():
        return CycleTest(0.0, 1.0, int(chosen[0]))

    cycle = _covariance_family(around(_gaps(angles), 360), basis)
    lines = [_covariance_family(_gaps((angles - start) % 360), basis) for start in angles]

    def leads(grams: np.ndarray) -> np.ndarray:
        line_fits = [line.log_likelihoods(grams).max(1) for line in lines]
        return cycle.log_likelihoods(grams).max(1) - np.max(line_fits, 0)

    fits = np.array([line.log_likelihoods(gram[None])[0] for line in lines])
    start, best = np.unravel_index(fits.argmax(), fits.shape)
    width = _effective_width(np.roll(basis.T @ gram @ basis, -start, (0, 1)))
    noise = np.random.default_rng(seed).standard_normal((DRAWN_LINES, size - 1, width))
    drawn = _matrix_sqrt(lines[start].covariances[best]) @ noise
    lead = leads(gram[None])[0]
    reached = np.sum(leads(drawn @ drawn.mT) >= lead - ROUND_OFF)
    p_value = (1 + reached) / (1 + DRAWN_LINES)
    return CycleTest(float(lead) if abs(lead) > ROUND_OFF else 0.0, float(p_value), int(chosen[start]))


def _gaps(positions: np.ndarray) -> np.ndarray:
    return abs(positions[:, None] - positions)


def _covariance_family(distances: np.ndarray, basis: np.ndarray) -> _CovarianceFamily:
    """Make the covariances of a kernel plus noise, for each reach and each level of noise."""
    step = 360 / len(distances)
    reaches = np.geomspace(step / 2, LONGEST_REACH, REACHES)
    kernels = np.array([decay(distances, reach) / -np.expm1(-step / reach) for reach in reaches])
    values, modes = np.linalg.eigh(basis @ kernels @ basis.T)
    values = values[:, None, None] + NOISES[:, None, None]
    values /= np.exp(np.log(values).mean(-1, keepdims=True))
    modes = modes[:, None]
    covariances = (modes * values) @ modes.mT
    precisions = (modes / values) @ modes.mT
    return _CovarianceFamily(np.concatenate(covariances), np.concatenate(precisions))


def _matrix_sqrt(matrix: np.ndarray) -> np.ndarray:
    """Return the symmetric square root of the matrix's positive part."""
    values, modes = np.linalg.eigh(matrix)
    return (modes * np.sqrt(values.clip(0))) @ modes.T


def _effective_width(gram: np.ndarray) -> int:
    """Estimate in how many dimensions the words vary, from the steps between successive ones.

    Steps that share no word are nearly independent, and then their mean squared cosine is 1 / width.
    """
    steps = np.diff(np.diff(gram, axis=0), axis=1)
    rows, columns = np.triu_indices(len(steps), 2)
    lengths = abs(np.diag(steps))
    shared = np.sum(steps[rows, columns] ** 2)
    width = lengths[rows] @ lengths[columns] / shared if shared else MOST_WIDTH
    return int(np.clip(round(width), 1, MOST_WIDTH))
