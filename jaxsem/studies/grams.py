"""Computes the inner products among a concept's words, from their vectors or from counts."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.choices import Target
from ..linalg.eigen import eigenpairs
from ..linalg.operator import FullOperator, without_words
from ..text.counts import Counts
from .inputs import TargetShape
from .pruning import without_cells

# It takes the indices of some words.
Gram = Callable[[np.ndarray], np.ndarray]


def centred_gram(vectors: np.ndarray, words: np.ndarray) -> np.ndarray:
    """Return the inner products of these words' vectors, about their mean."""
    own = vectors[words].astype(float)
    own -= own.mean(0)
    return own @ own.T


@dataclass(frozen=True, eq=False)
class CountedGram:
    """Gives the block of a target, or with a `dim` the inner products of its spectral vectors."""

    counts: Counts
    shape: TargetShape
    target: Target
    dim: int | None
    prune_within: bool

    def __call__(self, words: np.ndarray) -> np.ndarray:
        if self.dim is None:
            return np.asarray(self._operator.rows(words))[:, words]
        if not self.prune_within:
            return centred_gram(self._vectors, words)
        own_pairs = np.array(list(itertools.combinations_with_replacement(words, 2)))
        return centred_gram(self._vectors_of(without_cells(self.counts, own_pairs)), words)

    @cached_property
    def _operator(self) -> FullOperator:
        return self.shape.build(self.counts, self.target)

    @cached_property
    def _vectors(self) -> np.ndarray:
        return self._vectors_of(self.counts)

    def _vectors_of(self, counts: Counts) -> np.ndarray:
        target = without_words(self.shape.build(counts, self.target), counts.marginals == 0)
        return np.asarray(eigenpairs(target, self.dim).embedding().vectors)
