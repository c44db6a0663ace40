"""Finds an embedding's principal components, and the independent ones among them, on the host."""

import warnings
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from ..core.arrays import Numbers, check_values
from ..core.gaussianity import SIGNIFICANT, noise_p_values
from ..core.parsing import whole
from ..core.types import Embedding, vectors_of
from ..errors import require
from ..system.machine import require_memory

BLOCK_ROWS = 2**14
# A component with less than this share of the first one's variance is the round-off of float32 vectors.
NO_VARIANCE = 1e-11
MAX_ITERATIONS = 500
TOLERANCE = 1e-4
# A component is stable if each of the starts finds one that correlates with it at least so well,
# and if it is significantly far from Gaussian.
STARTS = 5
STABLE = 0.9


class PrincipalComponents(NamedTuple):
    """Holds the centred vectors in their principal axes, and the sum of squares along each, largest first."""

    coordinates: np.ndarray
    eigenvalues: np.ndarray

    @property
    def rank(self) -> int:
        return int((self.eigenvalues > NO_VARIANCE * self.eigenvalues[0]).sum())

    def whitened(self, count: int) -> np.ndarray:
        """Return the first components, each with variance 1."""
        require(
            count <= self.rank,
            f"The centred vectors span only {self.rank:,} dimensions, so they hold no {count:,} components. "
            "Ask for fewer.",
        )
        return self.coordinates[:, :count] / np.sqrt(self.eigenvalues[:count] / len(self.coordinates))


class Components(NamedTuple):
    """Holds the independent components, with the stable ones first.

    Attributes:
        stability: a component's correlation with its best match, in the start that matches it worst.
        p_value: the chance that Gaussian noise has a component that is as far from Gaussian.
    """

    scores: np.ndarray
    stability: np.ndarray
    p_value: np.ndarray
    stable: np.ndarray


def is_stable(stability: np.ndarray, p_value: np.ndarray) -> np.ndarray:
    """Return which components are findings. In few dimensions, all starts also agree on a fluke of noise."""
    return (stability >= STABLE) & (p_value <= SIGNIFICANT)


def principal_components(vectors: np.ndarray) -> PrincipalComponents:
    """Return the principal components in the vectors' own precision. They are computed in float64."""
    size, width = vectors.shape
    require_memory(32 * width**2, f"The principal components of {width:,} dimensions", "Use --order file.")
    mean = vectors.mean(0, dtype=float)
    blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, size, BLOCK_ROWS)]
    centred_blocks = (vectors[block] - mean for block in blocks)
    scatter = sum(centred.T @ centred for centred in centred_blocks)
    eigenvalues, axes = np.linalg.eigh(scatter)
    coordinates = np.empty_like(vectors)
    axes = np.ascontiguousarray(axes[:, ::-1])
    for block in blocks:
        coordinates[block] = (vectors[block] - mean) @ axes
    return PrincipalComponents(coordinates, np.maximum(eigenvalues[::-1], 0))


def _ica_rotation(white: np.ndarray, seed: int) -> np.ndarray:
    """Return the rotation that one random start leads to."""
    from picard import picard

    # Each step alternates between NumPy's BLAS and SciPy's, whose threads would only get in each other's way.
    with warnings.catch_warnings(), threadpool_limits(1):
        # Components that have not settled differ between the starts, so their stability tells.
        warnings.filterwarnings("ignore", "Picard did not converge")
        # `extended` finds binary attributes, which have light tails, as well as sparse ones.
        search = {"ortho": True, "extended": True, "max_iter": MAX_ITERATIONS, "tol": TOLERANCE}
        return picard(white, whiten=False, random_state=seed, **search)[1]


def independent_components(principal: PrincipalComponents, count: int, seed: int) -> Components:
    """Search from several starts, and return the components of the one that agrees best with the others."""
    white = principal.whitened(count).T
    seeds = np.random.SeedSequence(seed).generate_state(STARTS)
    rotations = [_ica_rotation(white, int(start_seed)) for start_seed in seeds]
    # The components are white, so the correlation of two is the product of their directions.
    matches = np.array([[np.abs(one @ other.T).max(1) for other in rotations] for one in rotations])
    central = matches.sum((1, 2)).argmax()
    rotation = rotations[central]
    stability = np.minimum(matches[central].min(0), 1)
    scores = (rotation @ white).T
    variances = rotation**2 @ principal.eigenvalues[:count]
    scores *= np.where((scores**3).sum(0) < 0, -1, 1)
    p_value = noise_p_values(scores, count)
    stable = is_stable(stability, p_value)
    order = np.lexsort((-variances, ~stable))
    return Components(scores[:, order], stability[order], p_value[order], stable[order])


def find_attributes(embedding: Embedding | Numbers, count: int, *, seed: int = 0) -> np.ndarray:
    """Find an embedding's attributes, by independent component analysis.

    Eigenvectors mix attributes of like strength. This takes the first principal components, and turns them to
    the directions in which the words are least Gaussian, which undoes the mixing. It runs on the host, and
    not under `jit`.

    The search runs from five random starts. An attribute is returned only if all five find it, and if it is
    further from Gaussian than noise would be, at the level of 5% for all attributes together. `attributes`
    also gives the stability and the p-value of each.

    Args:
        embedding: An `Embedding`, or an array of shape (words, dim).
        count: How many attributes to look for, which is also how many principal components are used.
        seed: Fixes the starts of the search.

    Returns:
        Scores, with a row for each word and up to `count` columns. Each column has mean 0 and variance 1, and
        its longer tail is the positive one. A binary attribute is the sign of its score, or the opposite sign
        throughout. The columns that hold most of the embedding's variance come first.

    Examples:
        >>> import jaxsem
        >>> embedding = jaxsem.BinaryModel([0.5] * 6).spectrum("pmi", 6).embedding()
        >>> scores = jaxsem.find_attributes(embedding, 6)
        >>> scores.shape, bool(abs(abs(scores) - 1).max() < 0.01)  # Each is +1 or −1.
        ((64, 6), True)
    """
    vectors = np.asarray(vectors_of(embedding, "jaxsem.attributes"))
    check_values("Every coordinate", vectors, np.isfinite, "finite")
    count = whole("count", count, 1, vectors.shape[1])
    seed = whole("seed", seed, 0, 2**31 - 1)
    components = independent_components(principal_components(vectors.astype(float)), count, seed)
    return components.scores[:, components.stable]
