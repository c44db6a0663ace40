"""How alike two sets of vectors of the same words are, whatever their widths. All take centred vectors."""

from collections.abc import Sequence

import numpy as np

from .components import principal_components

# Ridge penalties to choose from, in units of the mean eigenvalue.
PENALTIES = np.geomspace(1e-10, 1e6, 49)
BLOCK_CELLS = 2**23


def likeness(first: np.ndarray, second: np.ndarray, dims: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """The Procrustes error and the linear CKA of the first K columns, for each K in `dims`.

    The error is the least ‖s·XR − Y‖/‖Y‖ over rotations and reflections R and scales s, and is the same with
    X and Y swapped. The narrower of the two is filled up with zeros.
    """
    first, second = first[:, : dims[-1]], second[:, : dims[-1]]
    products = first.T @ second, first.T @ first, second.T @ second
    errors, alignments = [], []
    for dim in dims:
        across, mine, theirs = (each[:dim, :dim] for each in products)
        with np.errstate(invalid="ignore"):  # Columns that do not vary give NaN.
            matched = np.linalg.norm(across, "nuc") ** 2 / (mine.trace() * theirs.trace())
            errors.append(np.sqrt(np.maximum(1 - matched, 0)))
            alignments.append((across**2).sum() / (np.linalg.norm(mine) * np.linalg.norm(theirs)))
    return np.array(errors), np.array(alignments)


def explained(target: np.ndarray, source: np.ndarray, dims: Sequence[int]) -> np.ndarray:
    """The share of the variance of `target`'s first K columns that all of `source` explains linearly.

    Each word is predicted by a ridge regression on all other words, which has a closed form. The penalty is
    chosen once, by generalised cross-validation. Without any relation, the share is 0 or just below.
    """
    principal, size = principal_components(source), len(source)
    basis = principal.whitened(principal.rank) / size**0.5
    eigenvalues = principal.eigenvalues[: principal.rank]
    loadings = basis.T @ target
    held = (loadings**2).sum(1)
    dropped = 1 / (1 + eigenvalues / (PENALTIES[:, None] * eigenvalues.mean()))
    errors = max((target**2).sum() - held.sum(), 0) + dropped**2 @ held
    kept = 1 - dropped[np.argmin(errors / (size - 1 - len(held) + dropped.sum(1)) ** 2)]
    leverage = 1 / size + basis**2 @ kept
    target = target[:, : dims[-1]]
    missed = (target - basis @ (kept[:, None] * loadings[:, : dims[-1]])) / (1 - leverage[:, None])
    with np.errstate(invalid="ignore"):
        shares = 1 - (missed**2).sum(0).cumsum() / (target**2).sum(0).cumsum()
    return shares[np.minimum(dims, len(shares)) - 1]


def neighbours(units: np.ndarray, count: int) -> np.ndarray:
    """For each unit vector, the indices of the `count` others with the largest cosines, nearest first."""
    found, block = [], max(BLOCK_CELLS // len(units), 1)
    for start in range(0, len(units), block):
        distances = -units[start : start + block] @ units.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest = np.argpartition(distances, count - 1)[:, :count]
        found.append(np.take_along_axis(nearest, np.take_along_axis(distances, nearest, 1).argsort(1), 1))
    return np.concatenate(found)
