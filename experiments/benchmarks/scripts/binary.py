"""The binary model, its questions and their accuracy, in NumPy."""

from collections.abc import Iterable
from itertools import combinations

import numpy as np


def pmi(strengths: np.ndarray) -> np.ndarray:
    d = len(strengths)
    signs = 1 - 2 * (np.arange(2**d)[:, None] >> np.arange(d)[::-1] & 1)
    return np.log1p(-(strengths**2)).sum() / 2 + (signs * np.arctanh(strengths)) @ signs.T


def questions(d: int) -> np.ndarray:
    """Return the rows a, b, c and the answer."""
    families = combinations(2 ** np.arange(d), 2)
    corners = [(x + k + j, x + j, x + k, x) for k, j in families for x in range(2**d) if not x & (k + j)]
    return np.array(corners).T


def embed(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(matrix)
    return vectors[:, ::-1] * np.sqrt(np.maximum(values[::-1], 0))


def accuracy(vectors: np.ndarray, corners: np.ndarray, dims: Iterable[int]) -> list[float]:
    a, b, c, answer = corners
    accuracies = []
    for dim in dims:
        words = vectors[:, :dim]
        distances = (words**2).sum(1) - 2 * (words[b] - words[a] + words[c]) @ words.T
        accuracies.append((distances.argmin(1) == answer).mean())
    return accuracies
