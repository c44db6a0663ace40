"""Defines what a model and a corpus have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol, TypeAlias, cast

import numpy as np
from scipy import sparse

from ..errors import require

if TYPE_CHECKING:  # Counting needs no JAX.
    from jax import Array

HostOrDevice: TypeAlias = "np.ndarray | Array"
# Indices of words, or a mask over the vocabulary. None means all words.
Words: TypeAlias = "np.ndarray | Array | Sequence[int] | None"


class Cooccurrence(Protocol):
    """Gives the statistics of word pairs, as models and counts both do."""

    @property
    def size(self) -> int:
        """Return the number of words, V."""

    @property
    def marginals(self) -> HostOrDevice:
        """Return P(i)."""

    def joint(self, rows: Words = None, columns: Words = None) -> HostOrDevice:
        """Return P(i,j)."""

    def log_ratio(self, rows: Words = None, columns: Words = None) -> HostOrDevice:
        """Return log M(i,j), from which all targets are made."""


def is_counted(source: object) -> bool:
    """Return whether these are counts, which have zeros, rather than a model's probabilities."""
    return sparse.issparse(getattr(source, "matrix", None))


def sparse_counts(source: object) -> sparse.csr_array | None:
    """Return the counts, if they alone define the source: a subclass may have redefined its statistics."""
    definitions = sum(bool({"joint", "log_ratio"} & vars(base).keys()) for base in type(source).__mro__)
    return source.matrix if is_counted(source) and definitions <= 1 else None  # type: ignore[attr-defined]


def word_indices(words: Words, size: int) -> HostOrDevice:
    """Return indices from 0. A mask gives the words that it marks, and −1 is the last word, as in NumPy."""
    if words is None:
        return np.arange(size)
    try:
        chosen = np.asarray(words)
    except TypeError:  # Traced values cannot be checked.
        is_mask = getattr(words, "dtype", None) == np.bool_
        require(not is_mask, "Under jit or vmap, a mask of words has no known size. Give their indices.")
        return cast(HostOrDevice, words)
    if chosen.dtype == np.bool_:
        require(chosen.shape == (size,), f"A mask of words must have {size} entries; got {chosen.shape}.")
        return np.flatnonzero(chosen)
    require(chosen.dtype.kind in "iu" or not chosen.size, f"Words are given by index; got {words!r:.60}.")
    chosen = chosen.astype(np.int64)
    outside = chosen[(chosen < -size) | (chosen >= size)]
    require(not outside.size, f"There is no word {outside[:1].sum()}: the vocabulary has {size:,}.")
    return chosen % size
