"""Finds the best answers to one analogy question."""

import numpy as np

from ..core.arrays import row_lengths, unit_rows
from ..core.lookup import Lookup
from ..core.parsing import Count
from ..scoring.kernels import COSMUL_EPSILON
from ..vectors.word_vectors import normalisation
from .call import Call
from .command import command
from .vector_inputs import Protocol, Reading, VectorsOption


@command
def query(
    vectors: VectorsOption,
    a: str,
    b: str,
    c: str,
    *,
    top: Count = 10,
    protocol: Protocol = "cosadd",
    reading: Reading,
    call: Call,
) -> list[tuple[str, float]]:
    """Find the best answers to "a is to b as c is to ?".

    Args:
        a: The first word of the known pair, such as man.
        b: The second word of the known pair, such as king.
        c: The word whose partner is sought, such as woman.
        top: How many answers to give.

    Returns:
        Pairs of a word and its score, best first. The score is the cosine with b − a + c under "cosadd", the
        product of 3CosMul under "cosmul", and the distance under "nearest".

    Examples:
        >>> import jaxsem
        >>> words = ["man", "woman", "king", "queen"]
        >>> vectors = jaxsem.WordVectors(words, [[-1, -1], [-1, 1], [1, -1], [1, 1]])
        >>> jaxsem.query(vectors, "man", "king", "woman", protocol="nearest", top=2)
        [('queen', 0.0), ('woman', 2.0)]
    """
    call.mark_unused(reading.unused_options(vectors))
    loaded = reading.load(vectors)
    lookup = Lookup(loaded.words, reading.fold_case, reading.casing, normalisation(loaded))
    prompt = (a, b, c)
    asked = [lookup.first(word) for word in prompt]
    table = np.asarray(loaded.embedding.vectors)
    signs = np.array([-1, 1, 1], np.float32)
    if protocol == "nearest":
        scores = row_lengths(table - signs @ table[asked])
        ranked = np.argsort(scores, kind="stable")
    else:
        table = unit_rows(table)
        if protocol == "cosadd":
            scores = table @ unit_rows(signs @ table[asked])
        else:
            to_a, to_b, to_c = (1 + table[asked] @ table.T) / 2
            scores = to_b * to_c / (to_a + COSMUL_EPSILON)
        ranked = np.argsort(-scores, kind="stable")
        excluded = [index for word in prompt for index in lookup.variants(word)]
        ranked = ranked[~np.isin(ranked, excluded)]
    return [(loaded.words[index], float(scores[index])) for index in ranked[:top]]
