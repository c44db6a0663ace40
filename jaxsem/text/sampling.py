"""Locate disjoint random parts of a corpus, and draw such parts of counts whose text is gone."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ..errors import require
from .counts import Counts


class Part(NamedTuple):
    """This is one of the equal `parts` of a shuffled corpus, or the share `filled` of it from its start."""

    place: int
    parts: int
    filled: float = 1.0

    @property
    def is_whole(self) -> bool:
        return self.parts == 1 and self.filled == 1


WHOLE = Part(0, 1)


def part_of_size(size: int, total: int, realization: int) -> Part | None:
    """Return where a realization takes `size` of the `total` tokens, or None if the corpus has too few.

    Realizations go to the two halves of the corpus in turn, and likewise within each half. So a realization
    starts at about the same place at every size, and its smaller sets tend to lie within its larger ones.
    """
    count = total // size
    if realization >= count:
        return None
    place = 0
    remaining = count
    while realization:
        realization, is_in_second_half = divmod(realization, 2)
        first_half = _first_half(remaining)
        place += first_half if is_in_second_half else 0
        remaining = remaining - first_half if is_in_second_half else first_half
    return Part(place, count, size * count / total)


def _first_half(count: int) -> int:
    return (count + 1) // 2


def require_thinnable(counts: Counts) -> None:
    """Refuse counts that are not numbers of pairs."""
    weighting = counts.settings.get("weighting") or "even"
    remedy = "Give the text itself, or count it with --weighting even."
    require(
        weighting == "even",
        f"Counts with {weighting} weights do not say how many pairs they hold, so they cannot be thinned. "
        f"{remedy}",
    )
    cells = counts.matrix.data
    require(
        cells.dtype.kind == "i" or not (cells % 1).any(),
        f"These counts are weighted: they are not whole numbers, so they cannot be thinned. {remedy}",
    )


def thinned(counts: Counts, part: Part, seed: int) -> Counts:
    """Return the counts of one part, if each pair falls into the parts independently of all others.

    The pairs are halved again and again, with draws that depend only on the range that is halved. So all
    parts of one seed agree on where each pair went, and none has to be kept.
    """
    if part.is_whole:
        return counts
    pairs = sparse.csr_array(sparse.triu(counts.matrix), dtype=np.int64)
    # jaxsem counts a word beside itself twice, and some other tools once.
    copies = 1 if (pairs.diagonal() % 2).any() else 2
    pairs = pairs - sparse.diags_array(pairs.diagonal() - pairs.diagonal() // copies, dtype=np.int64)

    def drawn(start: int, stop: int, share: float) -> np.ndarray:
        ends = [Fraction(end, part.parts).as_integer_ratio() for end in (start, stop)]
        return np.random.default_rng([seed, *ends[0], *ends[1]]).binomial(pairs.data, share)

    start = 0
    stop = part.parts
    while stop - start > 1:
        middle = start + _first_half(stop - start)
        in_first_half = drawn(start, stop, (middle - start) / (stop - start))
        if part.place < middle:
            pairs.data = in_first_half
            stop = middle
        else:
            pairs.data -= in_first_half
            start = middle
        pairs.eliminate_zeros()
    pairs.data = drawn(start, stop, part.filled)
    require(pairs.data.any(), "So small a part of the counts holds no pair. Ask for more --tokens.")
    repeated = sparse.diags_array((2 - copies) * pairs.diagonal(), dtype=np.int64)
    return counts._with_matrix(pairs + pairs.T - repeated)
