"""A sweep in NumPy. It breaks ties by the words' order, and it neither saves nor plots."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from . import binary


def draw_strengths(rng: np.random.Generator, prior: str, d: int) -> np.ndarray:
    law, parameters = prior.split(":")
    return getattr(rng, law)(*map(float, parameters.split(",")), d).clip(0, 0.999)


def estimated_pmi(rng: np.random.Generator, pmi: np.ndarray, pairs: float) -> np.ndarray:
    joint = np.exp(pmi) / np.exp(pmi).sum()
    ordered = rng.multinomial(int(pairs), joint.ravel()).reshape(joint.shape)
    counts = ordered + ordered.T + 0.5
    return np.log(counts * counts.sum() / np.outer(counts.sum(1), counts.sum(1)))


def main(
    attributes: Sequence[int],
    target: Sequence[str],
    noise: Sequence[float],
    dims: Sequence[int],
    realizations: int,
    strengths: str = "uniform:0,1",
    keep: Sequence[float] = (1.0,),
    pairs: Sequence[float] = (0,),
) -> np.ndarray:
    """Return the accuracy by point, realization and dimension."""
    rng = np.random.default_rng(0)
    accuracies = []
    for d in attributes:
        all_corners = binary.questions(d)
        for share, count, name, sigma, _ in product(keep, pairs, target, noise, range(realizations)):
            matrix = binary.pmi(draw_strengths(rng, strengths, d))
            corners = all_corners
            if share < 1:
                words = np.sort(rng.permutation(2**d)[: round(share * 2**d)])
                matrix = matrix[np.ix_(words, words)]
                corners = np.searchsorted(words, corners[:, np.isin(corners, words).all(0)])
            if count:
                matrix = estimated_pmi(rng, matrix, count)
            if sigma:
                upper = np.triu(rng.normal(0, sigma, matrix.shape))
                matrix = matrix + upper + np.triu(upper, 1).T
            vectors = binary.embed(np.exp(matrix) if name == "ratio" else matrix)
            accuracies.append(binary.accuracy(vectors, corners, dims))
    return np.reshape(accuracies, (-1, realizations, len(dims)))
