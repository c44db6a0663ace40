"""Count the pairs within a window, by sorting. Memory follows the non-zero counts."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from time import process_time
from timeit import repeat

import numpy as np
import polars as pl
from scipy import sparse

from ..system.machine import in_threads
from .rules import CountingOptions

BATCH_PAIRS = 1 << 23
# Among word indices, the end of a document and the place of an unknown word.
BOUNDARY = -1
GAP = -2
Sort = Callable[[np.ndarray], np.ndarray]


def _numpy_sort(keys: np.ndarray) -> np.ndarray:
    keys.sort()
    return keys


def _polars_sort(keys: np.ndarray) -> np.ndarray:
    return pl.Series(keys).sort().to_numpy()


@cache
def _faster_sort() -> Sort:
    """Return the faster of two sorts on this machine.

    NumPy's wins on most processors, but its AVX-512 code is six times slower on AMD's Zen 4.
    """
    keys = np.random.default_rng(0).integers(1 << 30, size=1 << 17, dtype=np.uint32)

    def seconds(sort: Sort) -> float:
        return min(repeat(lambda: sort(keys.copy()), timer=process_time, number=1, repeat=3))

    return min(_numpy_sort, _polars_sort, key=seconds)


def distance_weights(counting: CountingOptions) -> tuple[np.ndarray, int]:
    """Return the weight of each distance, as numerators and a denominator.

    Whole numerators add up exactly in any order. Harmonic ones are whole up to a distance of 16.
    """
    distances = np.arange(1, counting.window + 1)
    if counting.weighting == "even":
        return np.ones(counting.window, np.int64), 1
    if counting.weighting == "linear":
        return counting.window + 1 - distances, counting.window
    denominator = math.lcm(*range(1, min(counting.window, 16) + 1))
    return denominator / distances, denominator


def batch_tokens(counting: CountingOptions) -> int:
    """Return how many tokens to count at a time."""
    return max(BATCH_PAIRS // counting.window, 1)


def count_pairs(batches: Iterable[np.ndarray], size: int, counting: CountingOptions) -> sparse.csr_array:
    """Return the upper triangle of the counts, in units of the numerators of `distance_weights`."""
    weights = distance_weights(counting)[0]
    total = recent = sparse.csr_array((size, size), dtype=weights.dtype)
    count_batch = partial(_count_batch, size=size, weights=weights, sort=_faster_sort())
    for part in in_threads(count_batch, _overlapping(batches, counting.window)):
        # Adding costs as much as the larger term, so small parts are gathered first.
        recent = recent + part if recent.nnz else part
        if 3 * recent.nnz > total.nnz:
            total = total + recent
            recent = sparse.csr_array((size, size), dtype=weights.dtype)
    return total + recent


def _overlapping(batches: Iterable[np.ndarray], window: int) -> Iterator[np.ndarray]:
    """Yield each batch behind the `window` tokens before it, so that no pair is lost at a seam."""
    tokens = np.full(window, BOUNDARY, np.int32)
    for batch in batches:
        tokens = np.concatenate([tokens[-window:], batch])
        yield tokens


def _count_batch(tokens: np.ndarray, size: int, weights: np.ndarray, sort: Sort) -> sparse.csr_array:
    window = len(weights)
    # A key packs a pair and, in its low bits if weights differ, the distance.
    bits = 0 if (weights == weights[0]).all() else (window - 1).bit_length()
    dtype: type[np.uint32 | np.uint64] = np.uint32 if size**2 << bits < 2**32 else np.uint64
    discard = np.iinfo(dtype).max
    unsigned: np.ndarray = tokens.astype(dtype)
    is_word = tokens >= 0
    is_inside = tokens != BOUNDARY
    right = unsigned[window:]
    reachable = is_word[window:].copy()
    table = np.empty((window, len(right)), dtype)
    for distance, row in enumerate(table, 1):
        left = slice(window - distance, -distance)
        reachable &= is_inside[left]
        np.minimum(unsigned[left], right, out=row)
        row *= size
        row += np.maximum(unsigned[left], right)
        if bits:
            row <<= bits
            row += distance - 1
        row[~(reachable & is_word[left])] = discard
    keys = sort(table.ravel())
    keys = keys[: np.searchsorted(keys, dtype(discard))]

    is_first = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
    starts = np.flatnonzero(is_first)
    repeats = np.diff(starts, append=len(keys))
    keys = keys[starts]
    values = repeats * weights[keys & ((1 << bits) - 1)] if bits else repeats.astype(weights.dtype)
    keys >>= bits
    row_starts = np.searchsorted(keys, np.arange(size + 1, dtype=dtype) * size).astype(np.int32)
    part = sparse.csr_array((values, (keys % size).astype(np.int32), row_starts), (size, size))
    part.sum_duplicates()
    return part
