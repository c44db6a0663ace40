"""Checks the arguments of `score` and `rank_answers`, and brings them into their standard forms."""

from typing import NamedTuple

import numpy as np
from jax import Array

from ..core.arrays import Numbers, check_values
from ..core.choices import PROTOCOLS, ProtocolName
from ..core.parsing import Several, dimensions_as_given, one_of
from ..core.types import Embedding, Questions, vectors_of
from ..errors import require_type


class CheckedArguments(NamedTuple):
    """Holds the arguments of `score` or `rank_answers`, in their standard forms.

    Attributes:
        dims: in the order in which they were given, and with any repeats.
        exponent: under "nearest", the vectors that were given are 2 to this power times `vectors`.
    """

    vectors: Array
    dims: tuple[int, ...]
    protocol: ProtocolName
    exponent: int


def checked_arguments(
    embedding: Embedding | Numbers, questions: Questions, dims: Several[int] | None, protocol: ProtocolName
) -> CheckedArguments:
    """Return the arguments in their standard forms, and refuse any that cannot be scored."""
    protocol = one_of("protocol", protocol, PROTOCOLS)
    embedding = embedding.vectors if isinstance(embedding, Embedding) else embedding
    exponent = 0
    if isinstance(embedding, np.ndarray) and embedding.dtype == np.float64 and embedding.ndim == 2:
        embedding, exponent = _scaled_for_float32(embedding, protocol)
    vectors = vectors_of(embedding, "jaxsem.evaluate")
    require_type(questions, Questions, "Questions: model.questions(), or read_questions(…).encode(words).")
    size, width = vectors.shape
    wanted = dimensions_as_given("A dimension", width if dims is None else dims, width)
    check_values("Every coordinate", vectors, np.isfinite, "finite")
    check_values("A prompt", questions.prompts, lambda i: (i >= 0) & (i < size), f"a word index below {size}")
    check_values(
        "An answer", questions.answers, lambda i: (i >= -1) & (i < size), f"a word index below {size}"
    )
    families = len(questions.total)
    check_values(
        "A family", questions.family, lambda i: (i >= 0) & (i < families), f"from 0 to {families - 1}"
    )
    return CheckedArguments(vectors, wanted, protocol, exponent)


def _scaled_for_float32(vectors: np.ndarray, protocol: ProtocolName) -> tuple[np.ndarray, int]:
    """Return the vectors scaled by powers of two, which changes no score, so that float32 can hold them.

    The second result is the exponent by which all were divided, or 0 if each has its own.
    """
    lengths = np.abs(vectors).max(1, keepdims=True, initial=0)
    if protocol != "nearest" or not (lengths > 0).any():
        _, exponents = np.frexp(lengths)
        return np.ldexp(vectors, -exponents), 0
    median = np.median(lengths[lengths > 0])
    exponent = int(np.frexp(median)[1])
    return np.ldexp(vectors, -exponent), exponent
